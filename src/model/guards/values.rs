//! Guards on the data itself, from the row stats of conforming it.

use crate::model::error::{Code, Finding, Setting, Waivable};
use crate::model::load::ledger::Trimmed;
use crate::model::load::mode::{BadRecords, Overflow};
use crate::model::load::rejects::MaxRejects;
use crate::model::load::row_stats::{Cases, ColumnRowStats, RowStats};
use crate::model::load::rules::{ColumnRule, Rules};
use crate::model::schema::table::Column;
use crate::model::schema::types::ColumnType;
use crate::model::source::object::ShortNames;
use crate::model::text;
use crate::model::text::plural;

/// What conforming found, for the records as a whole and then column by column.
pub fn conformed(row_stats: &RowStats, rules: &Rules, names: &ShortNames) -> Vec<Finding> {
    let columns = row_stats.columns.iter().flat_map(|(&index, stats)| {
        of_column(rules.column(index), &rules.columns[index], stats, names)
    });
    malformed(&row_stats.malformed, rules, names)
        .into_iter()
        .chain(columns)
        .collect()
}

fn examples(cases: &Cases, names: &ShortNames) -> Vec<String> {
    cases
        .first
        .iter()
        .map(|(position, reason)| format!("{}: {reason}", names.position(*position)))
        .collect()
}

fn malformed(cases: &Cases, rules: &Rules, names: &ShortNames) -> Option<Finding> {
    let records = plural(cases.count, "record");
    let finding = match rules.bad_records {
        _ if cases.count == 0 => return None,
        BadRecords::Reject => {
            Finding::warning(Code::Rejected, format!("{records} set aside as malformed"))
        }
        _ => Finding::refusal(
            Code::BadRecord,
            format!("{records} cannot be taken apart"),
            "State how the files are written in the schema file.",
        )
        .remedy(Setting::BadRecords(BadRecords::Reject)),
    };
    Some(finding.examples(examples(cases, names)))
}

fn of_column(
    column: &Column,
    rule: &ColumnRule,
    stats: &ColumnRowStats,
    names: &ShortNames,
) -> Vec<Finding> {
    let Column { name, ty, .. } = column;
    let said = |count: u64, what: &str| {
        (count > 0).then(|| format!("column {name}: {} {what}", plural(count, "value")))
    };
    let mut found = Vec::new();

    let fault = match stats.breaches.is_empty() {
        true => format!("cannot be loaded exactly as {ty}"),
        false => format!("cannot be loaded: a row {}", text::some_of(&stats.breaches)),
    };
    if let Some(message) = said(stats.bad.count, &fault) {
        let refusal = Finding::refusal(Code::BadRecord, message, "Fix the data or the column.");
        found.push(
            refusal
                .examples(examples(&stats.bad, names))
                .remedy(Setting::BadRecords(BadRecords::Reject)),
        );
    }
    if let Some(message) = said(
        stats.untrimmable.count,
        &format!("too long for {ty}, which may not be trimmed"),
    ) {
        let mut refusal = Finding::refusal(Code::Overflow, message, "Widen the column.");
        if rule.could_allow_trimming() {
            refusal = refusal.remedy(Setting::Overflow(Overflow::Trim));
        }
        found.push(
            refusal
                .examples(examples(&stats.untrimmable, names))
                .remedy(Setting::Overflow(Overflow::Reject)),
        );
    }

    let with_examples = [
        (
            Code::Rejected,
            &stats.rejected,
            "set aside with the whole row",
        ),
        (Code::Nulled, &stats.nulled, "loaded as NULL"),
        (Code::Rounded, &stats.rounded, "rounded to fit"),
        (
            Code::OffFolder,
            &stats.off_folder,
            "unlike the folder of the file; replacing their own partition would delete those rows",
        ),
    ];
    for (code, cases, what) in with_examples {
        let warning = said(cases.count, what).map(|message| Finding::warning(code, message));
        found.extend(warning.map(|warning| warning.examples(examples(cases, names))));
    }
    let counted = [
        (
            Code::NulStripped,
            stats.nul_stripped,
            "stripped of NUL characters",
        ),
        (
            Code::SubMicrosecond,
            stats.sub_microsecond,
            "with digits below a microsecond, which are dropped",
        ),
        (
            Code::ImpreciseFloat,
            stats.imprecise,
            "stored as a float too large to be exact; digits may already be lost",
        ),
    ];
    for (code, count, what) in counted {
        found.extend(said(count, what).map(|message| Finding::warning(code, message)));
    }

    let notes = [
        said(
            stats.omitted,
            "omitted, where the stored one stays; if that means NULL, state `missing: null`",
        ),
        said(
            stats.unavailable,
            "sent as Debezium's placeholder, where the stored one stays",
        ),
    ];
    found.extend(
        notes
            .into_iter()
            .flatten()
            .map(|message| Finding::note(Code::KeptValues, message)),
    );
    found
}

pub fn trimming(trim: &Trimmed, ty: &ColumnType) -> Finding {
    let values = plural(trim.rows, "value");
    let longest = plural(trim.longest, trim.unit.noun());
    Finding::warning(
        Code::Trimmed,
        format!(
            "column {}: trimming {values} to fit {ty}; the longest has {longest}",
            trim.column
        ),
    )
}

pub fn skipped_different(rows: u64) -> Finding {
    let message = format!(
        "skipping {} with a key that the table has and values that differ from the table's; a \
         merge or a repair would apply them",
        plural(rows, "row")
    );
    Finding::warning(Code::SkippedDifferent, message)
}

pub fn skipped_older(rows: u64, latest_by: &str) -> Finding {
    Finding::warning(
        Code::SkippedOlder,
        format!(
            "skipping {} older by {latest_by} than the table's",
            plural(rows, "row")
        ),
    )
}

pub fn skipped_outdated(rows: u64) -> Finding {
    Finding::warning(
        Code::SkippedOlder,
        format!(
            "skipping {} that a later change of the same key has overtaken",
            plural(rows, "change")
        ),
    )
}
/// A value that is loaded as NULL is set aside too.
pub fn too_many_rejects(row_stats: &RowStats, most: MaxRejects) -> Option<Finding> {
    let read = row_stats.read - row_stats.unwanted;
    let set_aside = (row_stats.rejected + row_stats.nulled()).min(read);
    (!most.admits(set_aside, read)).then(|| {
        let message = format!(
            "{} of {} ({}) would be set aside, and the limit is {most}",
            text::count(set_aside),
            plural(read, "row"),
            text::percent(set_aside, read)
        );
        Finding::refusal(Code::TooManyRejects, message, "")
    })
}

/// `examples` describe a few of the `keys`.
pub fn duplicate_keys(keys: u64, examples: &[String], rules: &Rules) -> Finding {
    Finding::refusal(
        Waivable::DuplicateKeys,
        format!(
            "key ({}) repeats with different rows for {}",
            rules.key_names().join(", "),
            plural(keys, "key")
        ),
        "Say which row wins with `latest_by: COLUMN` in the schema file.",
    )
    .examples(examples.to_vec())
}
