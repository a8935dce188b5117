//! Guards on the data itself, from the tally of conforming it.

use crate::model::finding::{Finding, Waivable};
use crate::model::object::{Place, ShortNames};
use crate::model::rules::Rules;
use crate::model::tally::{Cases, Tally};
use crate::model::text::plural;

pub fn conformed(tally: &Tally, rules: &Rules, names: &ShortNames) -> Vec<Finding> {
    let mut found = Vec::new();
    for (&index, column) in &tally.columns {
        let name = &rules.column(index).name;
        let ty = &rules.column(index).ty;
        let said =
            |count: u64, what: &str| (count > 0).then(|| format!("column {name}: {} {what}", plural(count, "value")));
        let located = |cases: &Cases, what: &str| {
            let examples = cases.first.iter().map(|(place, reason)| format!("\n{}: {reason}", names.place(*place)));
            said(cases.count, what).map(|summary| summary + &examples.collect::<String>())
        };
        found.extend(located(&column.bad, &format!("cannot be loaded exactly as {ty}")).map(|message| {
            Finding::refusal(
                "bad-record",
                message,
                "Fix the data or the column, or set such rows aside with --bad-records reject.",
            )
        }));
        found.extend(located(&column.untrimmable, &format!("too long for {ty}, which may not be trimmed")).map(
            |message| {
                Finding::refusal(
                    "overflow",
                    message,
                    "Widen the column, or set such rows aside with --overflow reject.",
                )
            },
        ));
        let trimming = (column.trimmed > 0).then(|| {
            let longest = plural(column.longest.length(), rules.unit().noun());
            format!(
                "column {name}: trimming {} to fit {ty}; the longest has {longest}",
                plural(column.trimmed, "value")
            )
        });
        let warnings = [
            ("trimmed", trimming),
            ("rejected", located(&column.rejected, "set aside with the whole row")),
            ("nulled", located(&column.nulled, "loaded as NULL")),
            ("nul-stripped", said(column.nul_stripped, "stripped of NUL characters")),
            ("sub-microsecond", said(column.sub_microsecond, "with digits below a microsecond, which are dropped")),
            (
                "imprecise-float",
                said(column.imprecise, "stored as a float too large to be exact; digits may already be lost"),
            ),
        ];
        found.extend(warnings.into_iter().filter_map(|(code, message)| Some(Finding::warning(code, message?))));
    }
    found
}

/// `clashes` holds, for a few of the `keys`, two of the rows that share it.
pub fn duplicate_keys(keys: u64, clashes: &[(Place, Place)], rules: &Rules, names: &ShortNames) -> Finding {
    let examples = clashes.iter().map(|&(first, last)| format!("\n{} and {}", names.place(first), names.place(last)));
    Finding::refusal(
        Waivable::DuplicateKeys,
        format!(
            "key ({}) repeats with different rows for {}{}",
            rules.key_names().join(", "),
            plural(keys, "key"),
            examples.collect::<String>()
        ),
        "Say which row wins with `latest_by: COLUMN` in the schema file.",
    )
}
