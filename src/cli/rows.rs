//! `dunnage rows`. JSON and CSV are printed as the rows are found, so that any number fits.

use std::io::IsTerminal;

use serde_json::json;

use super::args::{FilterArgs, RowsArgs};
use super::output::{Output, aligned};
use super::{Exit, Invocation};
use crate::model::error::Result;
use crate::model::source::location::Location;
use crate::model::source::selection::Days;
use crate::model::source::snapshot::FileSelection;
use crate::model::text::{count, fit, plural, visible};
use crate::ops::explore::rows::{self, Page, RowSearch, Searched};
use crate::ops::export::ExportFormat;

const ROWS_IN_TABLE: usize = 100;
const CELL_WIDTH: usize = 40;

impl FilterArgs {
    pub fn of(&self, source: String, days: Option<Days>) -> FileSelection {
        FileSelection {
            locations: vec![source],
            partitions: self.partition.clone(),
            days,
            exclusions: self.exclude.clone(),
        }
    }
}

pub async fn run(invocation: &Invocation, arguments: RowsArgs) -> Result<Exit> {
    let RowsArgs {
        source,
        conditions,
        columns,
        limit,
        date,
        csv,
        filters,
    } = arguments;
    let Invocation {
        context,
        job,
        output,
        ..
    } = invocation;
    let is_table = !csv && !output.json;
    let search = RowSearch {
        files: filters.of(source, date),
        conditions: conditions.concat(),
        columns: columns.iter().map(|name| name.trim().into()).collect(),
        limit: limit.or(is_table.then_some(ROWS_IN_TABLE)),
        has_one_heading: csv,
    };
    if output.json {
        return as_json(invocation, search).await;
    }
    let mut pages = Vec::new();
    let mut has_heading = false;
    let take = |page: Page| match csv {
        true => write_csv(output, &page, std::mem::replace(&mut has_heading, true)),
        false => {
            pages.push(page);
            true
        }
    };
    let searched = rows::find(context, search, job, take).await?;
    if is_table {
        output.report(&(), || table(&pages));
    }
    output.aside(&conclusion(&searched));
    Ok(Exit::Done)
}

fn conclusion(searched: &Searched) -> String {
    let found = match searched.has_more {
        true => format!(
            "The first {}; --limit shows more.\n",
            plural(searched.found, "row")
        ),
        false => format!(
            "{} in {}.\n",
            plural(searched.found, "row"),
            plural(searched.files, "file")
        ),
    };
    searched
        .caveats()
        .iter()
        .fold(found, |text, caveat| format!("{text}! {caveat}\n"))
}

fn write_csv(output: &Output, page: &Page, has_heading: bool) -> bool {
    let heading = (!has_heading)
        .then(|| ExportFormat::Csv.line(page.columns.iter().map(|name| Some(name.as_str()))));
    let lines = page.rows.iter().map(|(_, cells)| {
        ExportFormat::Csv.line(cells.iter().map(|cell| Some(cell.as_ref()?.text.as_str())))
    });
    let text: String = heading.into_iter().chain(lines).collect();
    match std::io::stdout().is_terminal() {
        true => output.stream(
            &text
                .lines()
                .map(|line| format!("{}\n", visible(line)))
                .collect::<String>(),
        ),
        false => output.stream(&text),
    }
}

/// A failure halfway still ends the one object, with its `error`.
async fn as_json(invocation: &Invocation, search: RowSearch) -> Result<Exit> {
    let Invocation {
        context,
        job,
        output,
        ..
    } = invocation;
    let mut separator = "";
    output.stream("{\"rows\": [");
    let take = |page: Page| {
        let file = json!(page.file);
        let names: Vec<String> = page
            .columns
            .iter()
            .map(|name| json!(name).to_string())
            .collect();
        let mut text = String::new();
        for (row, cells) in &page.rows {
            let values = names.iter().zip(cells).map(|(name, cell)| {
                format!(
                    "{name}: {}",
                    cell.as_ref().map_or("null", |cell| &cell.json)
                )
            });
            let values = values.collect::<Vec<String>>().join(", ");
            text += &format!(
                "{separator}\n{{\"file\": {file}, \"row\": {row}, \"values\": {{{values}}}}}"
            );
            separator = ",";
        }
        output.stream(&text)
    };
    let (rest, exit) = match rows::find(context, search, job, take).await {
        Ok(searched) => (
            json!({
                "truncated": searched.has_more, "files": searched.files,
                "rows_read": searched.rows_read, "rows_skipped": searched.rows_skipped,
                "malformed_records": searched.malformed, "notes": searched.caveats(),
            }),
            Exit::Done,
        ),
        Err(error) => {
            output.explain(&error);
            (json!({ "error": error }), Exit::from(&error))
        }
    };
    output.stream(&format!("\n], {}\n", &rest.to_string()[1..]));
    Ok(exit)
}

fn table(pages: &[Page]) -> String {
    let Some(folder) = Location::common_folder(pages.iter().map(|page| &page.file)) else {
        return String::new();
    };
    let mut text = String::new();
    for same in pages.chunk_by(|a, b| a.columns == b.columns) {
        let heading = ["file", "row"]
            .map(String::from)
            .into_iter()
            .chain(same[0].columns.iter().cloned());
        let mut lines: Vec<Vec<String>> = vec![heading.collect()];
        for page in same {
            lines.extend(page.rows.iter().map(|(row, cells)| {
                let cells = cells.iter().map(|cell| {
                    cell.as_ref()
                        .map_or("NULL".into(), |cell| fit(&cell.text, CELL_WIDTH))
                });
                [
                    page.file.below(&folder).unwrap_or_default().into(),
                    count(row),
                ]
                .into_iter()
                .chain(cells)
                .collect()
            }));
        }
        let is_number: Vec<bool> = (0..lines[0].len()).map(|column| column == 1).collect();
        text += &aligned(&is_number, lines);
    }
    text
}
