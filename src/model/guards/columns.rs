//! Guards on names and types: the schema file against the table, and the files against the table.

use crate::model::drift::Drift;
use crate::model::finding::{Finding, Severity, Waivable};
use crate::model::mapping::Mismatch;
use crate::model::mode::Mode;
use crate::model::rules::Rules;
use crate::model::text;

pub fn schema_drift(drift: &Drift) -> Finding {
    match drift.severity {
        Severity::Refusal => {
            Finding::refusal(Waivable::SchemaDrift, drift.message.clone(), "Make the schema file and the table agree.")
        }
        _ => Finding::warning("schema-drift", format!("{}; the table decides", drift.message)),
    }
}

/// `files` are the names of the files that show the mismatch.
pub fn mismatch(mismatch: &Mismatch, files: &[&str], rules: &Rules) -> Finding {
    let table = rules.table.name();
    let files = text::some_of(files);
    match mismatch {
        Mismatch::Extra(column, _) => Finding::refusal(
            Waivable::ExtraColumn,
            format!("column {column} is not in {table}, but is in {files}"),
            "Add the column to the table first, or its values are left out.",
        ),
        Mismatch::Ambiguous(column, names) => Finding::refusal(
            "ambiguous-column",
            format!("{} would each feed column {column}, in {files}", names.join(" and ")),
            "Names are matched ignoring case, on their first 63 bytes. Rename one of them where the files are written.",
        ),
        Mismatch::Unsupported(column) => {
            let declared = rules.table.position(column).map_or("", |at| rules.column(at).declared.as_str());
            Finding::refusal(
                "unsupported-type",
                format!(
                    "column {column} is {declared}, which dunnage cannot fill with certainty that nothing is rounded or cut"
                ),
                "Load into a table where it is text or numeric, and convert it there.",
            )
        }
        Mismatch::Missing(column) => Finding::refusal(
            "missing-column",
            format!(
                "column {column} is part of the key, or NOT NULL without a default, and is not supplied by {files}"
            ),
            "Leave those files out with --exclude, choose another key, or give the column a default.",
        ),
        Mismatch::NothingMatches => Finding::refusal(
            "no-columns",
            format!("no column of {table} is in {files}"),
            "Check that this source belongs to this table.",
        ),
        Mismatch::Generated(column) => Finding::warning(
            "generated-column",
            format!("column {column} is computed by the table; its values in {files} are not used"),
        ),
        Mismatch::Bookkeeping(column) => {
            Finding::note("ignored-column", format!("column {column} is the writer's own bookkeeping and is left out"))
        }
        Mismatch::Defaulted(column) => {
            let rows = if rules.mode == Mode::Merge { "new rows take" } else { "it takes" };
            Finding::note("default-column", format!("column {column} is not in {files}; {rows} its default"))
        }
        Mismatch::Int96(column) => Finding::note(
            "sub-microsecond",
            format!("column {column} is INT96, which is read to the microsecond; any finer digits are dropped"),
        ),
    }
}
