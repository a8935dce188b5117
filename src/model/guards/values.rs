//! Guards on the data itself, from the tally of conforming it.

use crate::model::error::finding::{Finding, Waivable};
use crate::model::load::ledger::Trimmed;
use crate::model::load::mode::BadRecords;
use crate::model::load::row_stats::{Cases, RowStats};
use crate::model::load::rules::Rules;
use crate::model::schema::types::ColumnType;
use crate::model::source::object::ShortNames;
use crate::model::text::plural;

pub fn conformed(tally: &RowStats, rules: &Rules, names: &ShortNames) -> Vec<Finding> {
    let mut found = Vec::new();
    if tally.malformed.count > 0 {
        let examples: String = tally
            .malformed
            .first
            .iter()
            .map(|(place, why)| format!("\n{}: {why}", names.place(*place)))
            .collect();
        let records = plural(tally.malformed.count, "record");
        found.push(match rules.bad_records {
            BadRecords::Reject => Finding::warning(
                "rejected",
                format!("{records} set aside as malformed{examples}"),
            ),
            _ => Finding::refusal(
                "bad-record",
                format!("{records} cannot be taken apart{examples}"),
                "State how the files are written in the schema file, or set such records aside \
                 with --bad-records reject.",
            ),
        });
    }
    for (&index, column) in &tally.columns {
        let name = &rules.column(index).name;
        let ty = &rules.column(index).ty;
        let said = |count: u64, what: &str| {
            (count > 0).then(|| format!("column {name}: {} {what}", plural(count, "value")))
        };
        let located = |cases: &Cases, what: &str| {
            let examples = cases
                .first
                .iter()
                .map(|(place, reason)| format!("\n{}: {reason}", names.place(*place)));
            said(cases.count, what).map(|summary| summary + &examples.collect::<String>())
        };
        found.extend(
            located(&column.bad, &format!("cannot be loaded exactly as {ty}")).map(|message| {
                Finding::refusal(
                    "bad-record",
                    message,
                    "Fix the data or the column, or set such rows aside with --bad-records reject.",
                )
            }),
        );
        found.extend(
            located(
                &column.untrimmable,
                &format!("too long for {ty}, which may not be trimmed"),
            )
            .map(|message| {
                Finding::refusal(
                    "overflow",
                    message,
                    "Widen the column, or set such rows aside with --overflow reject.",
                )
            }),
        );
        let warnings = [
            (
                "rejected",
                located(&column.rejected, "set aside with the whole row"),
            ),
            ("nulled", located(&column.nulled, "loaded as NULL")),
            (
                "off-folder",
                located(
                    &column.off_folder,
                    "unlike the folder of the file; replacing their own partition would delete \
                     those rows",
                ),
            ),
            (
                "nul-stripped",
                said(column.nul_stripped, "stripped of NUL characters"),
            ),
            (
                "sub-microsecond",
                said(
                    column.sub_microsecond,
                    "with digits below a microsecond, which are dropped",
                ),
            ),
            (
                "imprecise-float",
                said(
                    column.imprecise,
                    "stored as a float too large to be exact; digits may already be lost",
                ),
            ),
        ];
        found.extend(
            warnings
                .into_iter()
                .filter_map(|(code, message)| Some(Finding::warning(code, message?))),
        );
        let notes = [
            said(
                column.omitted,
                "omitted, where the stored one stays; if that means NULL, state `missing: null`",
            ),
            said(
                column.unavailable,
                "sent as Debezium's placeholder, where the stored one stays",
            ),
        ];
        found.extend(
            notes
                .into_iter()
                .flatten()
                .map(|message| Finding::note("kept-values", message)),
        );
    }
    found
}

pub fn trimming(trim: &Trimmed, ty: &ColumnType) -> Finding {
    let values = plural(trim.rows, "value");
    let longest = plural(trim.longest, trim.unit.noun());
    Finding::warning(
        "trimmed",
        format!(
            "column {}: trimming {values} to fit {ty}; the longest has {longest}",
            trim.column
        ),
    )
}

pub fn skipped_different(rows: u64) -> Finding {
    let message = format!(
        "skipping {} with a key that the table has and values that differ from the table's; a \
         merge would apply them",
        plural(rows, "row")
    );
    Finding::warning("skipped-different", message)
}

pub fn skipped_older(rows: u64, latest_by: &str) -> Finding {
    Finding::warning(
        "skipped-older",
        format!(
            "skipping {} older by {latest_by} than the table's",
            plural(rows, "row")
        ),
    )
}

/// `examples` describe a few of the `keys`.
pub fn duplicate_keys(keys: u64, examples: &[String], rules: &Rules) -> Finding {
    Finding::refusal(
        Waivable::DuplicateKeys,
        format!(
            "key ({}) repeats with different rows for {}\n{}",
            rules.key_names().join(", "),
            plural(keys, "key"),
            examples.join("\n")
        ),
        "Say which row wins with `latest_by: COLUMN` in the schema file.",
    )
}
