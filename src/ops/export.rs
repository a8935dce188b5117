//! A query's whole result as CSV, JSON or Markdown. The query is run again, so that no row and no
//! part of a value is left out.

use std::io::Write;
use std::path::Path;

use strum::{IntoStaticStr, VariantArray};

use crate::context::{Context, Job};
use crate::model::choice::Choice;
use crate::model::error::{Code, Error, Result};
use crate::model::text::{plural, spreadsheet_text, visible};
use crate::sql::Cells;
use crate::warehouse::Purpose;
use crate::warehouse::query::{self, TypedQuery};

/// Terminals drop a clipboard that is much larger, and say nothing.
const MAX_COPIED_BYTES: usize = 700 << 10;

/// How a result is written out.
#[derive(Debug, Clone, Copy, PartialEq, Eq, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub enum ExportFormat {
    Csv,
    Json,
    Markdown,
}

impl Choice for ExportFormat {
    fn meaning(self) -> &'static str {
        match self {
            Self::Csv => "with a header; NULL is an empty field",
            Self::Json => "an array of objects, whose values are text or null",
            Self::Markdown => "a table",
        }
    }
}

fn csv_field(value: Option<&str>) -> String {
    let Some(text) = value.map(spreadsheet_text) else {
        return String::new();
    };
    // Quotes tell empty text from NULL.
    if text.is_empty() || text.contains([',', ';', '"', '\n', '\r']) {
        format!("\"{}\"", text.replace('"', "\"\""))
    } else {
        text.into_owned()
    }
}

fn markdown_cell(value: Option<&str>) -> String {
    let Some(text) = value else {
        return "*NULL*".into();
    };
    let escaped = |line: &str| -> String {
        let safe = visible(line);
        safe.chars()
            .flat_map(|c| {
                "\\|*_`<[&~"
                    .contains(c)
                    .then_some('\\')
                    .into_iter()
                    .chain([c])
            })
            .collect()
    };
    text.split('\n')
        .map(escaped)
        .collect::<Vec<String>>()
        .join("<br>")
}

/// An object holds a name once, so a repeated one is numbered.
fn json_object(columns: &[String], row: &Cells) -> String {
    let mut object = serde_json::Map::new();
    for (column, value) in columns.iter().zip(row) {
        let numbered = (2..)
            .map(|nth| format!("{column}_{nth}"))
            .filter(|name| !columns.contains(name));
        let name = [column.clone()]
            .into_iter()
            .chain(numbered)
            .find(|name| !object.contains_key(name));
        object.insert(name.unwrap_or_default(), value.clone().into());
    }
    serde_json::Value::Object(object).to_string()
}

impl ExportFormat {
    pub fn line<'a>(self, values: impl Iterator<Item = Option<&'a str>>) -> String {
        match self {
            Self::Markdown => format!(
                "| {} |\n",
                values
                    .map(markdown_cell)
                    .collect::<Vec<String>>()
                    .join(" | ")
            ),
            _ => values.map(csv_field).collect::<Vec<String>>().join(",") + "\n",
        }
    }

    fn start(self, columns: &[String]) -> String {
        let names = self.line(columns.iter().map(|name| Some(name.as_str())));
        match self {
            Self::Csv => names,
            Self::Json => "[".into(),
            Self::Markdown => format!("{names}|{}\n", "---|".repeat(columns.len())),
        }
    }

    fn row(self, columns: &[String], row: &Cells, is_first: bool) -> String {
        match self {
            Self::Json => format!(
                "{}\n{}",
                if is_first { "" } else { "," },
                json_object(columns, row)
            ),
            _ => self.line(row.iter().map(Option::as_deref)),
        }
    }
}

/// Returns the number of rows.
async fn export(
    context: &Context,
    typed: &TypedQuery,
    format: ExportFormat,
    job: &Job,
    mut write: impl FnMut(&str) -> Result<()> + Send,
) -> Result<u64> {
    job.doing("Running the query");
    let session = context.connect(Purpose::Read, job).await?;
    let mut rows = 0;
    let mut each = |columns: &[String], page: Vec<Cells>| {
        let mut text = if rows == 0 {
            format.start(columns)
        } else {
            String::new()
        };
        for row in &page {
            text += &format.row(columns, row, rows == 0);
            rows += 1;
        }
        job.doing(format!("Fetched {}", plural(rows, "row")));
        write(&text)
    };
    query::run(session, typed, usize::MAX, &mut each).await?;
    if format == ExportFormat::Json {
        write("\n]\n")?;
    }
    Ok(rows)
}

pub async fn text(
    context: &Context,
    typed: &TypedQuery,
    format: ExportFormat,
    job: &Job,
) -> Result<String> {
    let mut whole = String::new();
    let append = |text: &str| {
        whole += text;
        if whole.len() <= MAX_COPIED_BYTES {
            return Ok(());
        }
        Err(Error::new(
            Code::Usage,
            "the result is too large for the clipboard; save it to a file",
        ))
    };
    export(context, typed, format, job, append).await?;
    Ok(whole)
}

/// The file's ending says the format. It appears only once it is whole, and never over another.
pub async fn save(context: &Context, typed: &TypedQuery, path: &Path, job: &Job) -> Result<u64> {
    let ending = path
        .extension()
        .unwrap_or_default()
        .to_string_lossy()
        .to_lowercase();
    let format = ExportFormat::from_word(if ending == "md" { "markdown" } else { &ending })
        .ok_or_else(|| {
            Error::new(
                Code::Usage,
                format!("{} does not end in .csv, .json or .md", path.display()),
            )
        })?;
    if path.exists() {
        return Err(Error::new(
            Code::Exists,
            format!("{} exists already", path.display()),
        ));
    }
    let unwritable = |cause: std::io::Error| {
        Error::new(
            Code::UnwritableFile,
            format!("cannot write {}: {cause}", path.display()),
        )
    };
    let folder = path
        .parent()
        .filter(|folder| !folder.as_os_str().is_empty());
    let mut file =
        tempfile::NamedTempFile::new_in(folder.unwrap_or(Path::new("."))).map_err(unwritable)?;
    let rows = export(context, typed, format, job, |text| {
        file.write_all(text.as_bytes()).map_err(unwritable)
    })
    .await?;
    file.persist_noclobber(path)
        .map_err(|failure| unwritable(failure.error))?;
    Ok(rows)
}
