//! Conforming one column: each value converted, and a remark on each that needs one.

use std::borrow::Cow;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, BinaryViewArray, StringArray, UInt32Array};
use arrow_buffer::OffsetBuffer;
use arrow_select::take::take;

use super::convert::{Conventions, Loss, convert};
use super::placeholder::{self, is_placeholder};
use super::usual;
use super::{Cut, Policy, build, bytes};
use crate::formats::value::spellings::Separators;
use crate::formats::value::{Value, calendar, json, time};
use crate::model::error::{Code, Error, Result};
use crate::model::load::mapping::{Mapping, Origin};
use crate::model::load::mode::{BadRecords, LoadKind};
use crate::model::load::plan::Kept;
use crate::model::load::rules::ColumnRule;
use crate::model::schema::engine::{MAX_SUPER_BYTES, MAX_TEXT_BYTES};
use crate::model::schema::reading::Parse;
use crate::model::schema::repertoire::Repertoire;
use crate::model::schema::source_type::{Coding, SourceType};
use crate::model::schema::spec::Missing;
use crate::model::schema::types::ColumnType;
use crate::model::text::{self, plural};

/// What conforming has to say of one value.
#[derive(Debug, Clone)]
pub enum ValueNote<'a> {
    Bad(String),
    /// A fault of the row, which a NULL in this column would not mend.
    BadRow(String),
    /// What it was, and what it has become.
    Rounded(String),
    /// Too long, and not to be trimmed.
    /// With the width that would hold it, or 0 if no width would.
    TooLong(String, u64),
    Trimmed {
        length: u64,
        text: Cow<'a, str>,
        oversize: bool,
    },
    /// A document that fits its column, but no text column.
    TooBigForText,
    /// The row's own value is not the one that its partition folder spells.
    OffFolder,
    NulStripped,
    SubMicrosecond,
    Imprecise,
    /// Another reader of the file would take it for a different time.
    Recoded,
    /// The record does not give the value, so the stored one stays.
    Kept(Kept),
}

impl ValueNote<'_> {
    pub const NO_NULL: &'static str = "NULL is not allowed";
}

/// What Debezium's placeholder is to a column.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Placeholder {
    Data,
    Bad,
    KeepsStored,
}

/// A value with a `Bad`, `TooLong` or `Kept` remark is NULL in the array.
pub struct Converted<'a> {
    pub array: ArrayRef,
    pub notes: Vec<(usize, ValueNote<'a>)>,
}

/// The table's column that an array is conformed to, with its rules.
pub struct Target<'a> {
    pub index: usize,
    pub rule: &'a ColumnRule,
    pub identifies: bool,
    pub ty: &'a ColumnType,
    conventions: Conventions<'a>,
    null_as: &'a [String],
    repertoire: Repertoire,
    pub trimmable: bool,
    cut: Cut,
    placeholder: Placeholder,
    /// Whether a record that omits the column leaves the stored value alone.
    keeps_omitted: bool,
    /// Whether its values come from a format that has no type for bytes.
    is_written_as_text: bool,
    /// In the spelling that a converted value has.
    accepted: Vec<String>,
    /// Likewise, the value of the folder, for a column that the file has too.
    folder: Option<Option<String>>,
}

impl<'a> Target<'a> {
    pub fn new(policy: Policy<'a>, index: usize, mapping: &Mapping) -> Result<Self> {
        let rules = policy.rules;
        let rule = &rules.columns[index];
        let column = rules.column(index);
        let conventions = Conventions::of(rules, index);
        let identifies = rule.identifies || mapping.folders.contains_key(&index);
        let canonical = |stated: &String| match convert(
            &Value::text(stated),
            &column.ty,
            conventions.outside_files(),
            &mut None,
        ) {
            Ok(value) => Ok(comparable(&value, &column.ty)),
            Err(reason) => Err(Error::new(
                Code::Config,
                format!(
                    "`accepted:` of column {} holds `{stated}`, which {reason}",
                    column.name
                ),
            )
            .hint("Correct the schema file.")),
        };
        let accepted = rule.accepted.iter().map(canonical).collect::<Result<_>>()?;
        let in_file = matches!(mapping.inputs.get(&index), Some(Origin::File(..)));
        let spelled = |value: &Option<String>| {
            value
                .as_ref()
                .map(|value| canonical(value).unwrap_or_else(|_| value.clone()))
        };
        let folder = mapping.folders.get(&index).filter(|_| in_file).map(spelled);
        let may_keep =
            (rules.merges || rules.kind == LoadKind::Restore) && !rules.matches_by(index);
        // Only the table knows whether the row is new, and by then it is too late to set it aside.
        let is_rejected = rules.needs_value(index) && rules.bad_records == BadRecords::Reject;
        Ok(Self {
            index,
            rule,
            identifies,
            ty: &column.ty,
            conventions: if in_file {
                conventions
            } else {
                conventions.outside_files()
            },
            null_as: rules.text.null_spellings(),
            repertoire: rules.table.repertoire,
            trimmable: mapping.is_free_text(index) && rule.allows_trimming(),
            cut: policy.cut,
            placeholder: match (rules.holds_state, may_keep) {
                (false, _) => Placeholder::Data,
                (true, false) => Placeholder::Bad,
                (true, true) => Placeholder::KeepsStored,
            },
            keeps_omitted: may_keep
                && rules.merges
                && rules.missing == Missing::Keep
                && !is_rejected,
            is_written_as_text: matches!(
                mapping.inputs.get(&index), Some(Origin::File(_, ty)) if ty.guess().is_some()
            ),
            accepted,
            folder,
        })
    }

    /// Whether text of this type can be wrong only in its length, its encoding or by being NULL.
    pub fn takes_free_text(&self, ty: &SourceType) -> bool {
        matches!(
            (ty, self.ty),
            (
                SourceType::Text | SourceType::Field(_),
                ColumnType::Varchar(_)
            )
        ) && self.conventions.parse.is_none()
            && self.accepted.is_empty()
            && self.folder.is_none()
            && self.null_as.is_empty()
            && self.repertoire == Repertoire::Everything
    }

    /// Whether a value of this many bytes needs a closer look than its length.
    pub fn may_be_placeholder(&self, has_length: impl Fn(usize) -> bool) -> bool {
        self.placeholder != Placeholder::Data
            && [placeholder::TEXT, placeholder::BASE64]
                .map(str::len)
                .into_iter()
                .any(has_length)
    }

    /// `explicit_nulls` are the rows of JSON that say `null`, in order.
    pub fn convert_array<'v>(
        &self,
        array: &'v ArrayRef,
        ty: &'v SourceType,
        explicit_nulls: &[usize],
    ) -> Converted<'v> {
        let needs_no_check = self.accepted.is_empty()
            && self.folder.is_none()
            && !(self.rule.required && array.null_count() > 0);
        let is_plain = !matches!(
            ty,
            SourceType::Coded(Coding::HybridCalendar { .. } | Coding::Spelled, _)
        );
        if needs_no_check && is_plain && build::is_already(array, self.ty) {
            return Converted {
                array: array.clone(),
                notes: Vec::new(),
            };
        }
        let is_json = matches!(ty, SourceType::Member(_));
        let can_omit = self.keeps_omitted && is_json;
        let is_omitted = |row: usize| {
            can_omit && array.is_null(row) && explicit_nulls.binary_search(&row).is_err()
        };
        let omits = can_omit && (0..array.len()).any(is_omitted);
        let at_once = array
            .as_binary_view_opt()
            .filter(|_| needs_no_check && !omits)
            .and_then(|texts| self.convert_at_once(texts, ty));
        let read = |row: usize| (!is_omitted(row)).then(|| self.read(array, ty, row));
        let mut converted = at_once.unwrap_or_else(|| self.convert_all((0..array.len()).map(read)));
        if !is_plain {
            let is_early = |row: &usize| match Value::read(array, ty.stored(), *row) {
                Value::Date(days) => calendar::is_early(days * time::NANOS_PER_DAY),
                Value::Timestamp { nanos, .. } => calendar::is_early(nanos),
                _ => false,
            };
            converted.notes.extend(
                (0..array.len())
                    .filter(is_early)
                    .map(|row| (row, ValueNote::Recoded)),
            );
        }
        converted
    }

    /// `None` unless every value is one that needs no remark but a trim.
    fn convert_at_once<'v>(
        &self,
        texts: &'v BinaryViewArray,
        ty: &SourceType,
    ) -> Option<Converted<'v>> {
        let is_json = matches!(ty, SourceType::Member(_));
        if self.takes_free_text(if is_json { &SourceType::Text } else { ty }) {
            return self.convert_free_text(texts, is_json);
        }
        let Conventions {
            zone,
            parse,
            separators,
            ..
        } = self.conventions;
        let is_unstated = zone.is_none()
            && parse.is_none()
            && separators == Separators::default()
            && self.null_as.is_empty();
        let is_written = is_json || matches!(ty, SourceType::Field(_));
        let array =
            (is_unstated && is_written).then(|| usual::convert(texts, is_json, self.ty))??;
        Some(Converted {
            array,
            notes: Vec::new(),
        })
    }

    /// Checks a batch's text as a whole, and looks singly only at what may be too long. `None` if
    /// any value is at fault, for the careful way to say which.
    fn convert_free_text<'v>(
        &self,
        text: &'v BinaryViewArray,
        is_json: bool,
    ) -> Option<Converted<'v>> {
        let limit = self.ty.limit().map_or(usize::MAX, |limit| limit as usize);
        let mut bytes = Vec::with_capacity(text.len() * 16);
        let mut notes = Vec::new();
        let mut ends: Vec<i32> = Vec::with_capacity(text.len() + 1);
        ends.push(0);
        for (row, value) in text.iter().enumerate() {
            let value: Cow<[u8]> = match value {
                None => Cow::Borrowed(&[]),
                Some(value) if !is_json => value.into(),
                Some([b'"', inner @ .., b'"']) if !inner.contains(&b'\\') => inner.into(),
                Some(json) => serde_json::from_slice::<String>(json)
                    .ok()?
                    .into_bytes()
                    .into(),
            };
            match value {
                value
                    if self.may_be_placeholder(|length| length == value.len())
                        && str::from_utf8(&value)
                            .is_ok_and(|text| is_placeholder(&Value::text(text))) =>
                {
                    return None;
                }
                value if value.len() <= limit => bytes.extend_from_slice(&value),
                value => {
                    let value = Value::Text(match value {
                        Cow::Borrowed(value) => str::from_utf8(value).ok()?.into(),
                        Cow::Owned(value) => String::from_utf8(value).ok()?.into(),
                    });
                    let value = self
                        .convert_one(&value, &mut |note| notes.push((row, note)))
                        .ok()?;
                    bytes.extend_from_slice(value.to_text()?.as_bytes());
                }
            }
            ends.push(bytes.len().try_into().ok()?);
        }
        memchr::memchr(0, &bytes).is_none().then_some(())?;
        let array = StringArray::try_new(
            OffsetBuffer::new(ends.into()),
            bytes.into(),
            text.nulls().cloned(),
        )
        .ok()?;
        Some(Converted {
            array: Arc::new(array),
            notes,
        })
    }

    fn read<'v>(&self, array: &'v ArrayRef, ty: &'v SourceType, row: usize) -> Value<'v> {
        let is_document = matches!(
            self.ty,
            ColumnType::Json | ColumnType::Jsonb | ColumnType::Super
        );
        let is_null = |text: &str| self.null_as.iter().any(|null| null == text);
        match (ty.stored(), Value::read(array.as_ref(), ty, row)) {
            (_, Value::Null) => Value::Null,
            (SourceType::Text, Value::Text(text)) if is_null(&text) => Value::Null,
            // pandas has NaN for a missing value of any type.
            (SourceType::Member(_), value @ Value::Double(_)) if self.ty.is_text() => {
                Value::unclear(
                    value.to_text().unwrap_or_default().into(),
                    "is a bare float, and may mean NULL",
                )
            }
            // A JSON string stays a string there, whatever its text looks like.
            (SourceType::Member(_), value) if is_document => {
                str::from_utf8(array.as_binary_view().value(row)).map_or(value, Value::Document)
            }
            // As it was written: `1e2` is not `100`.
            (SourceType::Member(_), value @ (Value::Integer(_) | Value::Decimal(_)))
                if self.ty.is_text() =>
            {
                str::from_utf8(array.as_binary_view().value(row)).map_or(value, Value::Document)
            }
            // Only the text knows whether a zero is negative.
            (SourceType::Member(_), value @ (Value::Integer(_) | Value::Decimal(_)))
                if self.ty.is_float() =>
            {
                str::from_utf8(array.as_binary_view().value(row)).map_or(value, Value::Document)
            }
            // Only in text do blanks mean anything, and some writers quote even what is empty.
            (SourceType::Field(_), Value::Text(Cow::Borrowed(text))) if !self.ty.keeps_blanks() => {
                match text.trim() {
                    trimmed if trimmed.is_empty() || is_null(trimmed) => Value::Null,
                    _ if *self.ty == ColumnType::Json
                        || (self.ty.is_binary()
                            && self.conventions.parse == Some(&Parse::Text)) =>
                    {
                        Value::text(text)
                    }
                    trimmed => Value::text(trimmed),
                }
            }
            (_, value) => value,
        }
    }

    pub fn convert_constant<'v>(
        &self,
        value: Option<&'v str>,
        rows: usize,
    ) -> Result<Converted<'v>> {
        let one = self.convert_all([Some(value.map_or(Value::Null, Value::text))].into_iter());
        let array =
            take(&one.array, &UInt32Array::from(vec![0; rows]), None).map_err(Error::internal)?;
        let notes = one
            .notes
            .iter()
            .flat_map(|(_, note)| (0..rows).map(|row| (row, note.clone())));
        Ok(Converted {
            array,
            notes: notes.collect(),
        })
    }

    /// `None` is a value that its record omits.
    fn convert_all<'v>(&self, values: impl Iterator<Item = Option<Value<'v>>>) -> Converted<'v> {
        let mut notes = Vec::new();
        let converted = values.enumerate().map(|(row, value)| {
            let value = match self.given(value) {
                Ok(value) => value,
                Err(note) => {
                    notes.push((row, note));
                    return Value::Null;
                }
            };
            let before = notes.len();
            let converted = self.convert_one(&value, &mut |note| notes.push((row, note)));
            if let (Ok(value), Some(folder)) = (&converted, &self.folder)
                && (!matches!(value, Value::Null)).then(|| comparable(value, self.ty)) != *folder
            {
                notes.push((row, ValueNote::OffFolder));
            }
            converted.unwrap_or_else(|fault| {
                notes.truncate(before);
                notes.push((row, fault));
                Value::Null
            })
        });
        let array = build::array(self.ty, converted);
        Converted { array, notes }
    }

    /// The value, or what to say of a record that does not really give one.
    fn given<'v>(&self, value: Option<Value<'v>>) -> std::result::Result<Value<'v>, ValueNote<'v>> {
        let value = value.ok_or(ValueNote::Kept(Kept::Omitted))?;
        match self.placeholder {
            Placeholder::KeepsStored if is_placeholder(&value) => {
                Err(ValueNote::Kept(Kept::Unavailable))
            }
            Placeholder::Bad if is_placeholder(&value) => Err(ValueNote::Bad(
                "it is Debezium's placeholder for a value that did not change, which only a \
                 merge can keep"
                    .into(),
            )),
            _ => Ok(value),
        }
    }

    fn convert_one<'v>(
        &self,
        original: &Value<'v>,
        note: &mut impl FnMut(ValueNote<'v>),
    ) -> std::result::Result<Value<'v>, ValueNote<'v>> {
        let about = |reason: &str| {
            format!(
                "`{}` {reason}",
                text::fit(&original.to_text().unwrap_or_default(), 40)
            )
        };
        if matches!(original, Value::Null) {
            return if self.rule.required {
                Err(ValueNote::Bad(ValueNote::NO_NULL.into()))
            } else {
                Ok(Value::Null)
            };
        }
        let mut loss = None;
        if let Value::Text(text) = original
            && self.ty.is_binary()
            && self.is_written_as_text
            && self.conventions.parse.is_none()
            && let Some(doubt) = bytes::doubt(text)
        {
            return Err(ValueNote::Bad(about(doubt)));
        }
        let mut value = convert(original, self.ty, self.conventions, &mut loss)
            .map_err(|reason| ValueNote::Bad(about(&reason)))?;
        match loss {
            Some(Loss::SubMicrosecond) => note(ValueNote::SubMicrosecond),
            Some(Loss::Imprecise) => note(ValueNote::Imprecise),
            Some(Loss::Rounded) => note(ValueNote::Rounded(about(&format!(
                "becomes {}",
                value.to_text().unwrap_or_default()
            )))),
            None => {}
        }
        if let Value::Text(text) = &mut value
            && text.as_bytes().contains(&0)
        {
            if !self.rule.strip_nul {
                return Err(ValueNote::Bad(about(
                    "holds a NUL character (`nul: strip` in the schema file removes them)",
                )));
            }
            *text = text.replace('\0', "").into();
            note(ValueNote::NulStripped);
        }
        if let Value::Text(text) = &value
            && let Some(lacked) = self.repertoire.lacks(text)
        {
            return Err(ValueNote::Bad(about(&format!(
                "holds `{lacked}`, which the database's encoding lacks"
            ))));
        }
        if !self.accepted.is_empty() && !self.accepted.contains(&comparable(&value, self.ty)) {
            return Err(ValueNote::Bad(about("is not one of the accepted values")));
        }
        match (&value, self.ty) {
            (Value::Text(text), ColumnType::Char(_))
                if self.conventions.engine.char_is_ascii() && !text.is_ascii() =>
            {
                return Err(ValueNote::Bad(about(
                    "is not ASCII, which is all that this warehouse's CHAR holds",
                )));
            }
            (Value::Text(text), ColumnType::Super) if text.len() > MAX_SUPER_BYTES => {
                return Err(ValueNote::TooLong(about("is over 16 MB"), 0));
            }
            (Value::Text(text), ColumnType::Super) if json::repeats_name(text) => {
                return Err(ValueNote::Bad(about(
                    "has one name twice in an object, which SUPER does not take",
                )));
            }
            (Value::Text(text), ColumnType::Super) if text.len() > MAX_TEXT_BYTES as usize => {
                match json::long_string(text, MAX_TEXT_BYTES as usize) {
                    Some(path) => {
                        return Err(ValueNote::TooLong(
                            format!("the string at {path} is over 65,535 bytes"),
                            0,
                        ));
                    }
                    None => note(ValueNote::TooBigForText),
                }
            }
            (Value::Bytes(bytes), &ColumnType::Varbyte(Some(width)))
                if bytes.len() > width as usize =>
            {
                return Err(ValueNote::TooLong(
                    about(&format!("has {}", plural(bytes.len(), "byte"))),
                    0,
                ));
            }
            _ => {}
        }
        if let (Value::Text(text), Some(limit)) = (&mut value, self.ty.limit()) {
            let kept = self.conventions.unit.split(text, limit).0.len();
            if kept < text.len() {
                let length = self.conventions.unit.length(text);
                let is_text = matches!(original, Value::Text(_) | Value::Bytes(_));
                if !self.trimmable || !is_text {
                    let why = if is_text {
                        ""
                    } else {
                        ", and is not text in the file"
                    };
                    return Err(ValueNote::TooLong(
                        about(&format!(
                            "has {}{why}",
                            plural(length, self.conventions.unit.noun())
                        )),
                        length,
                    ));
                }
                let oversize = self
                    .conventions
                    .engine
                    .widest_text()
                    .is_some_and(|widest| length > widest.into());
                note(ValueNote::Trimmed {
                    length,
                    text: text.clone(),
                    oversize,
                });
                if self.cut == Cut::All || (self.cut == Cut::Oversize && oversize) {
                    *text = text[..kept].to_owned().into();
                }
            }
        }
        Ok(value)
    }
}

pub fn comparable(value: &Value, ty: &ColumnType) -> String {
    let text = value.to_text().unwrap_or_default();
    match ty {
        ColumnType::Char(_) => text.trim_end_matches(' ').to_owned(),
        ColumnType::Numeric(None) if text.contains('.') => {
            text.trim_end_matches('0').trim_end_matches('.').to_owned()
        }
        _ => text.into_owned(),
    }
}
