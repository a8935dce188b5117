//! Conforming one column: each value converted, and a remark on each that needs one.

use arrow_array::cast::AsArray;
use jiff::tz::TimeZone;
use std::borrow::Cow;

use arrow_array::{Array, ArrayRef, BinaryViewArray, StringArray, UInt32Array};
use arrow_buffer::OffsetBuffer;
use arrow_select::take::take;
use std::sync::Arc;

use super::convert::{Loss, convert};
use super::{Cut, Policy, build};
use crate::formats::value::Value;
use crate::formats::{json, time};
use crate::model::engine::{Engine, LARGEST_SUPER, WIDEST_TEXT};
use crate::model::error::{Error, Result};
use crate::model::lengths::Unit;
use crate::model::mapping::{Mapping, Origin};
use crate::model::rules::ColumnRule;
use crate::model::source_type::SourceType;
use crate::model::text::{self, plural};
use crate::model::types::ColumnType;

#[derive(Debug, Clone)]
pub enum Remark<'a> {
    Bad(String),
    /// Too long, and not to be trimmed.
    TooLong(String),
    Trimmed {
        length: u64,
        text: Cow<'a, str>,
        oversize: bool,
    },
    /// A document that fits its column, but no text column.
    Bulky,
    /// The row's own value is not the one that its partition folder spells.
    OffFolder,
    NulStripped,
    SubMicrosecond,
    Imprecise,
}

/// A value with a `Bad` or `TooLong` remark is NULL in the array.
pub struct Converted<'a> {
    pub array: ArrayRef,
    pub remarks: Vec<(usize, Remark<'a>)>,
}

pub struct Target<'a> {
    pub index: usize,
    pub rule: &'a ColumnRule,
    pub identifies: bool,
    pub ty: &'a ColumnType,
    unit: Unit,
    pub trimmable: bool,
    engine: Engine,
    cut: Cut,
    zone: Option<&'a TimeZone>,
    /// In the spelling that a converted value has.
    accepted: Vec<String>,
    /// Likewise, the value of the folder, for a column that the file has too.
    folder: Option<Option<String>>,
}

impl<'a> Target<'a> {
    pub fn new(policy: Policy<'a>, index: usize, mapping: &Mapping) -> Result<Self> {
        let (rule, column, unit) = (&policy.rules.columns[index], policy.rules.column(index), policy.rules.unit());
        let identifies = rule.identifies || mapping.folders.contains_key(&index);
        let canonical = |stated: &String| match convert(&Value::text(stated), &column.ty, unit, &mut None) {
            Ok(value) => Ok(comparable(&value, &column.ty)),
            Err(reason) => Err(Error::usage(
                "config",
                format!("`accepted:` of column {} holds `{stated}`, which {reason}", column.name),
            )
            .hint("Correct the schema file.")),
        };
        let accepted = rule.accepted.iter().map(canonical).collect::<Result<_>>()?;
        let in_file = matches!(mapping.inputs.get(&index), Some(Origin::File(..)));
        let spelled =
            |value: &Option<String>| value.as_ref().map(|value| canonical(value).unwrap_or_else(|_| value.clone()));
        let folder = mapping.folders.get(&index).filter(|_| in_file).map(spelled);
        let (trimmable, engine) = (mapping.is_prose(index) && rule.allows_trimming(), policy.rules.table.engine);
        Ok(Self {
            index,
            rule,
            identifies,
            ty: &column.ty,
            unit,
            trimmable,
            engine,
            cut: policy.cut,
            zone: policy.rules.text.timezone.as_ref(),
            accepted,
            folder,
        })
    }

    /// Whether text of this type can be wrong only in its length, its encoding or by being NULL.
    pub fn takes_any_prose(&self, ty: &SourceType) -> bool {
        matches!((ty, self.ty), (SourceType::Text, ColumnType::Varchar(_)))
            && self.accepted.is_empty()
            && self.folder.is_none()
    }

    pub fn convert_array<'v>(&self, array: &'v ArrayRef, ty: &'v SourceType) -> Converted<'v> {
        let unquestionable =
            self.accepted.is_empty() && self.folder.is_none() && !(self.rule.required && array.null_count() > 0);
        if unquestionable && build::is_already(array, self.ty) {
            return Converted { array: array.clone(), remarks: Vec::new() };
        }
        let is_prose = self.takes_any_prose(ty);
        let at_once =
            array.as_binary_view_opt().filter(|_| unquestionable && is_prose).and_then(|text| self.convert_prose(text));
        at_once.unwrap_or_else(|| self.convert_all((0..array.len()).map(|row| self.read(array, ty, row))))
    }

    /// Checks a batch's text as a whole, and looks singly only at what may be too long. `None` if any
    /// value is at fault, for the careful way to say which.
    fn convert_prose<'v>(&self, text: &'v BinaryViewArray) -> Option<Converted<'v>> {
        let limit = self.ty.limit().map_or(usize::MAX, |limit| limit as usize);
        let (mut bytes, mut remarks) = (Vec::with_capacity(text.len() * 16), Vec::new());
        let mut ends: Vec<i32> = Vec::with_capacity(text.len() + 1);
        ends.push(0);
        for (row, value) in text.iter().enumerate() {
            match value.unwrap_or_default() {
                value if value.len() <= limit => bytes.extend_from_slice(value),
                value => {
                    let value = Value::text(str::from_utf8(value).ok()?);
                    let value = self.convert_one(&value, &mut |remark| remarks.push((row, remark))).ok()?;
                    bytes.extend_from_slice(value.to_text()?.as_bytes());
                }
            }
            ends.push(bytes.len().try_into().ok()?);
        }
        memchr::memchr(0, &bytes).is_none().then_some(())?;
        let array = StringArray::try_new(OffsetBuffer::new(ends.into()), bytes.into(), text.nulls().cloned()).ok()?;
        Some(Converted { array: Arc::new(array), remarks })
    }

    fn read<'v>(&self, array: &'v ArrayRef, ty: &'v SourceType, row: usize) -> Value<'v> {
        let is_document = matches!(self.ty, ColumnType::Json | ColumnType::Jsonb | ColumnType::Super);
        match (ty, Value::read(array.as_ref(), ty, row)) {
            (_, Value::Null) => Value::Null,
            // A JSON string stays a string there, whatever its text looks like.
            (SourceType::Member(_), value) if is_document => {
                str::from_utf8(array.as_binary_view().value(row)).map_or(value, Value::Document)
            }
            // As it was written: `1e2` is not `100`.
            (SourceType::Member(_), value @ (Value::Integer(_) | Value::Decimal(_))) if self.ty.is_text() => {
                str::from_utf8(array.as_binary_view().value(row)).map_or(value, Value::Document)
            }
            // Only in text do blanks mean anything, and some writers quote even what is empty.
            (SourceType::Field(_), Value::Text(Cow::Borrowed(text))) if !self.ty.is_text() => {
                Some(text.trim()).filter(|text| !text.is_empty()).map_or(Value::Null, Value::text)
            }
            (_, value) => value,
        }
    }

    pub fn convert_constant<'v>(&self, value: Option<&'v str>, rows: usize) -> Result<Converted<'v>> {
        let one = self.convert_all([value.map_or(Value::Null, Value::text)].into_iter());
        let array = take(&one.array, &UInt32Array::from(vec![0; rows]), None).map_err(Error::internal)?;
        let remarks = one.remarks.iter().flat_map(|(_, remark)| (0..rows).map(|row| (row, remark.clone())));
        Ok(Converted { array, remarks: remarks.collect() })
    }

    fn convert_all<'v>(&self, values: impl Iterator<Item = Value<'v>>) -> Converted<'v> {
        let mut remarks = Vec::new();
        let converted = values.enumerate().map(|(row, value)| {
            let before = remarks.len();
            let converted = self.convert_one(&value, &mut |remark| remarks.push((row, remark)));
            if let (Ok(value), Some(folder)) = (&converted, &self.folder)
                && (!matches!(value, Value::Null)).then(|| comparable(value, self.ty)) != *folder
            {
                remarks.push((row, Remark::OffFolder));
            }
            converted.unwrap_or_else(|fault| {
                remarks.truncate(before);
                remarks.push((row, fault));
                Value::Null
            })
        });
        let array = build::array(self.ty, converted);
        Converted { array, remarks }
    }

    fn convert_one<'v>(
        &self,
        original: &Value<'v>,
        remark: &mut impl FnMut(Remark<'v>),
    ) -> std::result::Result<Value<'v>, Remark<'v>> {
        let about = |reason: &str| format!("`{}` {reason}", text::fit(&original.to_text().unwrap_or_default(), 40));
        if matches!(original, Value::Null) {
            return if self.rule.required { Err(Remark::Bad("NULL is not allowed".into())) } else { Ok(Value::Null) };
        }
        let mut loss = None;
        let local = match (original, self.zone, self.ty) {
            (Value::Text(text), Some(zone), ColumnType::TimestampTz(_)) => time::in_zone(text, zone),
            _ => None,
        };
        let local = local
            .transpose()
            .map_err(|reason| Remark::Bad(about(&reason)))?
            .map(|nanos| Value::Timestamp { nanos, utc: true });
        let mut value = convert(local.as_ref().unwrap_or(original), self.ty, self.unit, &mut loss)
            .map_err(|reason| Remark::Bad(about(&reason)))?;
        match loss {
            Some(Loss::SubMicrosecond) => remark(Remark::SubMicrosecond),
            Some(Loss::Imprecise) => remark(Remark::Imprecise),
            None => {}
        }
        if let Value::Text(text) = &mut value
            && text.as_bytes().contains(&0)
        {
            if !self.rule.strip_nul {
                return Err(Remark::Bad(about("holds a NUL character (`nul: strip` in the schema file removes them)")));
            }
            *text = text.replace('\0', "").into();
            remark(Remark::NulStripped);
        }
        if !self.accepted.is_empty() && !self.accepted.contains(&comparable(&value, self.ty)) {
            return Err(Remark::Bad(about("is not one of the accepted values")));
        }
        match (&value, self.ty) {
            (Value::Text(text), ColumnType::Char(_)) if self.engine.char_is_ascii() && !text.is_ascii() => {
                return Err(Remark::Bad(about("is not ASCII, which is all that this warehouse's CHAR holds")));
            }
            (Value::Text(text), ColumnType::Super) if text.len() > LARGEST_SUPER => {
                return Err(Remark::TooLong(about("is over 16 MB")));
            }
            (Value::Text(text), ColumnType::Super) if text.len() > WIDEST_TEXT as usize => {
                match json::long_string(text, WIDEST_TEXT as usize) {
                    Some(path) => return Err(Remark::TooLong(format!("the string at {path} is over 65,535 bytes"))),
                    None => remark(Remark::Bulky),
                }
            }
            (Value::Bytes(bytes), &ColumnType::Varbyte(Some(width))) if bytes.len() > width as usize => {
                return Err(Remark::TooLong(about(&format!("has {}", plural(bytes.len(), "byte")))));
            }
            _ => {}
        }
        if let (Value::Text(text), Some(limit)) = (&mut value, self.ty.limit()) {
            let kept = self.unit.split(text, limit).0.len();
            if kept < text.len() {
                let length = self.unit.length(text);
                let is_text = matches!(original, Value::Text(_) | Value::Bytes(_));
                if !self.trimmable || !is_text {
                    let why = if is_text { "" } else { ", and is not text in the file" };
                    return Err(Remark::TooLong(about(&format!("has {}{why}", plural(length, self.unit.noun())))));
                }
                let oversize = self.engine.widest_text().is_some_and(|widest| length > widest.into());
                remark(Remark::Trimmed { length, text: text.clone(), oversize });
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
        ColumnType::Numeric(None) if text.contains('.') => text.trim_end_matches('0').trim_end_matches('.').to_owned(),
        _ => text.into_owned(),
    }
}
