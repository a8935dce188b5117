//! Which text a warehouse's COPY can be trusted to take apart as dunnage would.

use super::TextFormat;
use super::inference::InferredSchema;
use super::layout::Layout;
use super::rows::Syntax;
use crate::model::load::copy_plan::{TextCopy, TextSyntax};
use crate::model::schema::spec::FormatSettings;

/// The settings that COPY can be told, or that apply after it.
const UNDERSTOOD: [&str; 5] = ["format", "delimiter", "quote", "header", "ignore_columns"];

/// What the first bytes of a file show that COPY would misread.
pub fn oddity(start: &[u8], is_json: bool) -> Option<&'static str> {
    let first_end = start.iter().position(|byte| b"\r\n".contains(byte));
    match first_end.map(|at| &start[at..]) {
        _ if is_json && start.trim_ascii_start().starts_with(b"[") => {
            Some("it is one array, which COPY takes for one row")
        }
        Some([b'\r', next, ..]) if !is_json && *next != b'\n' => {
            Some("its lines end in a bare return")
        }
        _ => None,
    }
}

/// The error is the reason why it cannot.
pub(super) fn text_copy(
    inferred: &InferredSchema,
    settings: &FormatSettings,
) -> Result<TextCopy, String> {
    if matches!(inferred.format, TextFormat::Xml | TextFormat::Excel) {
        return Err(format!("it is {}", inferred.format.title()));
    }
    if let Some((key, _)) = settings
        .stated()
        .into_iter()
        .find(|(key, _)| !UNDERSTOOD.contains(&key.as_str()))
    {
        return Err(format!("COPY has nothing like `{key}`"));
    }
    if let Some(reading) = settings
        .readings
        .iter()
        .find(|reading| reading.parse.is_some() || reading.round)
    {
        return Err(format!(
            "column {} has a `parse` or a `round`",
            reading.name
        ));
    }
    if let Some(path) = settings.paths().first() {
        return Err(format!("`from` names the nested field {path}"));
    }
    if let Some(oddity) = inferred.oddity {
        return Err(oddity.into());
    }
    let compression = match inferred.layers[..] {
        [] => None,
        ["gzip"] => Some("GZIP"),
        ["zstd"] => Some("ZSTD"),
        ["bzip2"] => Some("BZIP2"),
        _ => {
            return Err(format!(
                "it is compressed with {}",
                inferred.layers.join(" and ")
            ));
        }
    };
    let syntax = match &inferred.syntax {
        Syntax::Json => TextSyntax::Json,
        Syntax::Lines(_) => return Err("it is a log".into()),
        Syntax::Delimited(layout) if layout.names.len() != inferred.columns.len() => {
            return Err("it has a column without a name".into());
        }
        Syntax::Delimited(layout) => csv_syntax(layout, settings)?,
    };
    Ok(TextCopy {
        syntax,
        compression,
        names: inferred
            .columns
            .iter()
            .map(|column| column.name.clone())
            .collect(),
    })
}

fn csv_syntax(layout: &Layout, settings: &FormatSettings) -> Result<TextSyntax, &'static str> {
    let dialect = layout.dialect;
    let has_header = !settings
        .header
        .as_ref()
        .is_some_and(|header| header.is_absent());
    match (dialect.delimiter.as_bytes(), dialect.quote) {
        _ if dialect.reads_empty_lines => Err("it has one column, whose blank lines are rows"),
        _ if layout.first_line != 1 + u64::from(has_header) => Err("it has lines above its header"),
        _ if dialect.spaced => Err("it has a blank after each delimiter"),
        (&[delimiter @ (b',' | b';' | b'\t' | b'|')], Some(quote @ (b'"' | b'\''))) => {
            Ok(TextSyntax::Csv {
                delimiter,
                quote,
                has_header,
            })
        }
        _ => Err("its delimiter or its quoting is unusual"),
    }
}
