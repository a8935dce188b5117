//! Where a CSV file's header is and what separates its fields, unless the schema file says.

use super::TextFormat;
use super::csv::{Dialect, Record};
use super::input::Input;
use super::input::Origin;
use crate::formats::reader::unreadable;
use crate::model::error::Result;
use crate::model::schema::format::Header;
use crate::model::schema::format::Mark;
use crate::model::schema::spec::FormatSettings;
use crate::model::text::fit;

const DELIMITERS: [u8; 4] = *b",;\t|";
const MAX_TITLES: usize = 10;
const RECORDS_TRIED: usize = 200;

/// A CSV file's dialect, its column names and the line where its records begin.
#[derive(Debug, Clone)]
pub struct Layout {
    pub dialect: Dialect,
    /// Records that begin before this line are titles or the header.
    pub first_line: u64,
    pub names: Vec<String>,
    /// The lines above the header that were not blank.
    pub titles: usize,
    pub has_quoted_names: bool,
    /// Whether the first fields look like the numbers that a writer gives its rows.
    pub begins_with_row_numbers: bool,
    /// Whether empty fields beyond the last name are taken for padding.
    pub drops_padding: bool,
}

fn dialect(settings: &FormatSettings, is_copy_text: bool, delimiter: Mark) -> Dialect {
    let quote = settings
        .quote
        .map_or(Some(b'"'), |quote| quote.0)
        .filter(|_| !is_copy_text);
    Dialect {
        delimiter,
        quote,
        spaced: false,
        escape: settings
            .escape
            .and_then(|escape| escape.0)
            .filter(|&escape| Some(escape) != quote && !is_copy_text),
        is_copy_text,
        reads_empty_lines: false,
    }
}

/// One way of reading the start of the file.
struct LayoutCandidate {
    dialect: Dialect,
    records: Vec<Record>,
    /// The header, or where there is none, the first row.
    first: usize,
}

impl LayoutCandidate {
    fn of(input: &Input, dialect: Dialect, header: Option<&Header>) -> Self {
        let mut head = input.head();
        let mut record = Record::default();
        let mut records = Vec::new();
        // The start may end anywhere, even inside quotes.
        while records.len() < RECORDS_TRIED && record.read(&mut head, dialect).unwrap_or(false) {
            records.extend(
                (!record.is_blank() && !record.original.starts_with(b"sep="))
                    .then(|| record.clone()),
            );
        }
        // A sheet's title may stand in any column, and its row then ends before the table's do.
        let widest = records.iter().map(Record::width).max().unwrap_or(0);
        let is_title = |record: &Record| {
            let is_blank = |(field, _): &(&[u8], bool)| field.trim_ascii().is_empty();
            let may_be_indented = input.origin == Some(Origin::Workbook) && record.width() < widest;
            let fields = record
                .fields()
                .skip_while(|field| may_be_indented && is_blank(field));
            fields.skip(1).all(|field| is_blank(&field))
        };
        let first = match header {
            Some(Header::Present(_) | Header::Names(_)) => Some(0),
            Some(&Header::OnLine(line)) => records
                .iter()
                .position(|record| record.line >= line.into())
                .or(Some(records.len())),
            None => records.iter().position(|record| !is_title(record)),
        };
        // Titles are few, and stand above rows of several fields. Otherwise they are the rows.
        let below_titles = |&first: &usize| {
            let rows = records[first..]
                .iter()
                .skip(1)
                .filter(|record| record.width() > 1)
                .count();
            // `name,` is as much a header with an unnamed column as a padded title.
            let is_header = first == 1
                && records[0].width() == 2
                && records[first].line == records[0].line + 1
                && !records[0].original.contains(&b' ');
            header.is_some()
                || first == 0
                || (first <= MAX_TITLES
                    && !is_header
                    && rows * 2 >= records.len() - first
                    && rows > 0)
        };
        let first = first.filter(below_titles).unwrap_or(0);
        // Names do not begin with a blank, so a header shows what rows alone could not.
        let is_spaced = |names: &Record| {
            names.width() > 1
                && names
                    .fields()
                    .skip(1)
                    .all(|(name, quoted)| !quoted && name.starts_with(b" "))
        };
        if !dialect.spaced
            && !header.is_some_and(Header::is_absent)
            && records.get(first).is_some_and(is_spaced)
        {
            return Self::of(
                input,
                Dialect {
                    spaced: true,
                    ..dialect
                },
                header,
            );
        }
        Self {
            dialect,
            first,
            records,
        }
    }

    fn width(&self) -> usize {
        self.records.get(self.first).map_or(0, Record::width)
    }

    fn agreeing(&self) -> usize {
        let agrees = |record: &&Record| {
            let is_padded = record
                .fields()
                .skip(self.width())
                .all(|(field, _)| field.is_empty());
            record.width() >= self.width() && is_padded && record.flaw.is_none()
        };
        if self.width() > 1 {
            self.records[self.first..].iter().filter(agrees).count()
        } else {
            0
        }
    }
}

/// The delimiter under which the most records agree on their number of fields.
fn best_candidate(
    input: &Input,
    format: Option<TextFormat>,
    settings: &FormatSettings,
) -> Result<Option<LayoutCandidate>> {
    let delimiters: Vec<Mark> = match (settings.delimiter, input.ahead()) {
        _ if input.origin == Some(Origin::Workbook) => vec![b','.into()],
        (Some(stated), _) => vec![stated],
        _ if matches!(format, Some(TextFormat::Tsv | TextFormat::CopyText)) => vec![b'\t'.into()],
        // Excel's own way of saying.
        (_, &[b's', b'e', b'p', b'=', delimiter, b'\r' | b'\n', ..]) => vec![delimiter.into()],
        _ => DELIMITERS.map(Mark::from).into(),
    };
    let mut candidates: Vec<LayoutCandidate> = delimiters
        .into_iter()
        .map(|delimiter| {
            LayoutCandidate::of(
                input,
                dialect(settings, format == Some(TextFormat::CopyText), delimiter),
                settings.header.as_ref(),
            )
        })
        .collect();
    candidates.sort_by_key(|candidate| (std::cmp::Reverse(candidate.agreeing()), candidate.first));
    let best = &candidates[0];
    if format.is_none()
        && settings.delimiter.is_none()
        && (best.agreeing() == 0 || input.ahead().contains(&0))
    {
        return Ok(None);
    }
    if let Some(other) = candidates.get(1).filter(|other| {
        best.agreeing() > 0 && (other.agreeing(), other.first) == (best.agreeing(), best.first)
    }) {
        let [one, another] = [best, other]
            .map(|candidate| char::from(candidate.dialect.delimiter.first().unwrap_or_default()));
        let cause = format!("its fields could be separated by {one:?} or by {another:?}");
        return Err(unreadable(
            input.object,
            cause,
            "State the `delimiter` in the schema file",
        ));
    }

    Ok(candidates.into_iter().next())
}

/// The numbers of rows begin at 0 or 1, and those of a later chunk run on from a round one. Years,
/// ages and postal codes do neither.
fn are_numbered(rows: &[Record]) -> bool {
    let number = |row: &Record| {
        str::from_utf8(row.fields().next()?.0)
            .ok()?
            .trim()
            .parse()
            .ok()
    };
    let numbers: Vec<u64> = rows.iter().map_while(number).collect();
    let is_chunk = numbers
        .first()
        .is_some_and(|first| first % 100 <= 1 && !(1_900..=2_100).contains(first))
        && numbers
            .windows(2)
            .all(|pair| pair[1].checked_sub(pair[0]) == Some(1));
    is_chunk || numbers.iter().any(|number| *number <= 1)
}

/// The column names in `header`, unless it seems to be no header at all.
fn header_names(input: &Input, header: &Record, settings: &FormatSettings) -> Result<Vec<String>> {
    let wrong = |cause: &str, remedy: &str| {
        unreadable(
            input.object,
            format!("its header on line {} {cause}", header.line),
            remedy,
        )
    };
    if let Some(flaw) = &header.flaw {
        return Err(wrong(
            &format!("is malformed: {flaw}"),
            "State the `delimiter` in the schema file",
        ));
    }
    let names: std::result::Result<Vec<String>, _> = header
        .fields()
        .map(|(name, _)| str::from_utf8(name).map(|name| name.trim().to_owned()))
        .collect();
    let names = names.ok().filter(|names| !names.concat().contains('\0'));
    let names = names.ok_or_else(|| {
        wrong(
            "is not text in UTF-8",
            "State its `encoding` in the schema file",
        )
    })?;
    // Taking a row for the header would lose that row.
    let is_value = |name: &&String| {
        super::guess::of_field(name.as_bytes(), Default::default())
            != crate::model::schema::guess::Guess::Text
            && !name.is_empty()
    };
    if let Some(value) = names
        .first()
        .filter(is_value)
        .filter(|_| settings.header.is_none())
    {
        let remedy =
            "State `header: false`, `header: true` or the header's line in the schema file";
        return Err(wrong(
            &format!("begins with `{}`, which looks like a value", fit(value, 30)),
            remedy,
        ));
    }

    Ok(names)
}

/// The names of the `width` fields of a file without a header. DMS puts the kind of change first,
/// and leaves it out of a full load.
fn field_names(settings: &FormatSettings, width: usize) -> Vec<String> {
    let mut names = match &settings.header {
        Some(Header::Names(names)) => names.clone(),
        _ if settings.names.is_empty() => (1..=width).map(|nth| format!("column_{nth}")).collect(),
        _ => settings.names.clone(),
    };
    if let Some(changes) = &settings.changes {
        match names
            .iter()
            .position(|name| name.eq_ignore_ascii_case(&changes.op))
        {
            None if width == names.len() + 1 => names.insert(0, changes.op.clone()),
            Some(0) if width + 1 == names.len() => _ = names.remove(0),
            _ => {}
        }
    }
    names
}

/// `format` is what the schema file or the name says. `None` if nothing does, and it does not look
/// like CSV.
pub(super) fn find(
    input: &Input,
    format: Option<TextFormat>,
    settings: &FormatSettings,
) -> Result<Option<Layout>> {
    // A feed may have CSV files too, whose way of quoting is not that of a sheet.
    let of_sheet = FormatSettings {
        quote: None,
        escape: None,
        ..settings.clone()
    };
    let settings = if input.origin == Some(Origin::Workbook) {
        &of_sheet
    } else {
        settings
    };
    let Some(best) = best_candidate(input, format, settings)? else {
        return Ok(None);
    };
    let first = best.records.get(best.first);
    let dialect_for = |names: &[String]| Dialect {
        reads_empty_lines: names.len() == 1,
        ..best.dialect
    };
    if settings.header.as_ref().is_some_and(Header::is_absent) {
        let names = field_names(settings, best.width());
        let dialect = dialect_for(&names);
        // Without a header, a blank first line is a row as much as any other.
        let first_line = input.line + u64::from(input.ahead().starts_with(b"sep="));
        return Ok(Some(Layout {
            dialect,
            first_line,
            names,
            titles: 0,
            has_quoted_names: false,
            begins_with_row_numbers: false,
            drops_padding: true,
        }));
    }
    let Some(header) = first else {
        return Err(unreadable(
            input.object,
            "it has no header",
            "State `header`, `quote` or `escape` in the schema file",
        ));
    };

    let names = header_names(input, header, settings)?;
    let has_quoted_names = header.fields().any(|(_, quoted)| quoted);
    Ok(Some(Layout {
        dialect: dialect_for(&names),
        first_line: header.line + 1,
        names,
        titles: best.first,
        begins_with_row_numbers: are_numbered(&best.records[best.first + 1..]),
        has_quoted_names,
        drops_padding: true,
    }))
}
