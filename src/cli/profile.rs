//! `dunnage profile`

use serde_json::{Value, json};

use super::args::ProfileArgs;
use super::output::columns;
use super::{Exit, Invocation};
use crate::model::collisions::Collisions;
use crate::model::error::Result;
use crate::model::lengths::{Lengths, Unit};
use crate::model::text::{around_cut, bar, count, fit, plural, visible};
use crate::ops::profile::{self, ColumnProfile, CompareWith, Profile, ProfileRequest, choices};

const BUCKETS: usize = 8;
const BAR_CELLS: usize = 36;
const MAX_VALUES_SHOWN: usize = 3;

pub async fn run(invocation: &Invocation, arguments: ProfileArgs) -> Result<Exit> {
    let ProfileArgs {
        source,
        table,
        unit,
        sample,
        exclude,
    } = arguments;
    let request = ProfileRequest {
        sources: vec![source],
        unit,
        is_interactive: false,
        against: table.map_or(CompareWith::Nothing, CompareWith::Table),
        sample: sample.map(Into::into),
        exclusions: exclude,
    };
    let profile = profile::profile(&invocation.context, &request, &invocation.job, |_| {}).await?;
    let unit = unit.unwrap_or(profile.unit());
    invocation
        .output
        .report(&as_json(&profile, unit), || text(&profile, unit));
    Ok(Exit::found_if(
        profile.columns.iter().any(|column| column.over(unit) > 0),
    ))
}

fn as_json(profile: &Profile, unit: Unit) -> Value {
    let column = |column: &ColumnProfile| {
        let mut object = json!({
            "name": column.name, "type": column.type_name(), "nulls": profile.rows - column.present
        });
        if let Some(text) = &column.text {
            // Where the longest values are, and not what: this output ends up in logs.
            let longest = text.by(unit).longest.values().iter();
            let longest = longest.map(|value| {
                json!({
                    "length": value.length,
                    "file": profile.names.object(value.position.object),
                    "row": value.position.row
                })
            });
            object["max_bytes"] = text.by(Unit::Bytes).max().into();
            object["max_chars"] = text.by(Unit::Chars).max().into();
            object["total_bytes"] = text.by(Unit::Bytes).total().into();
            object["not_utf8"] = text.not_utf8.into();
            object["unit"] = json!(unit);
            object["histogram"] = json!(text.by(unit).histogram(column.limit, BUCKETS));
            object["longest"] = longest.collect();
            if profile.limits.is_some() {
                object["limit"] = column.limit.into();
                object["over_limit"] = column.over(unit).into();
                let collisions = collisions(profile, column, unit);
                object["collisions"] = collisions.count().into();
                object["collisions_estimated"] = (!collisions.is_exact()).into();
            }
        }
        object
    };
    let mut object = json!({
        "source": profile.source,
        "table": profile.limits.as_ref().map(|limits| &limits.table),
        "files": profile.files,
        "files_listed": profile.files_listed,
        "rows": profile.rows,
        "malformed_records": profile.malformed.count,
        "notes": profile.caveats(),
        "columns": profile.columns.iter().map(column).collect::<Vec<Value>>(),
    });
    if profile.limits.is_some() {
        object["rows_over_limit"] = profile.rows_over_limit().into();
    }
    object
}

/// Where nothing is trimmed, nothing collides.
fn collisions(profile: &Profile, column: &ColumnProfile, unit: Unit) -> Collisions {
    let costs = profile.costs_of(&column.name, unit);
    costs
        .and_then(|costs| costs.collisions)
        .unwrap_or(Collisions::Exactly(0))
}

/// What each choice would cost, for a column that overflows.
fn costs(profile: &Profile, column: &ColumnProfile, lengths: &Lengths, unit: Unit) -> String {
    let Some(limit) = column.limit.filter(|_| column.over(unit) > 0) else {
        return String::new();
    };
    let lost = collisions(profile, column, unit);
    let lines = choices::describe(
        lengths,
        limit,
        unit,
        Some(lost),
        Some((profile.rows_over_limit(), profile.rows)),
    );
    lines
        .map(|(choice, cost)| format!("  {choice:<7} {cost}\n"))
        .concat()
}

fn text(profile: &Profile, unit: Unit) -> String {
    let of = if profile.files < profile.files_listed {
        format!(" (a sample of {})", count(profile.files_listed))
    } else {
        String::new()
    };
    let against = profile
        .limits
        .as_ref()
        .map(|limits| format!(", against {}", limits.table))
        .unwrap_or_default();
    let mut text = format!(
        "{}\n{}{of}, {}; lengths in {}s{against}\n\n",
        visible(profile.source.as_str()),
        plural(profile.files, "file"),
        plural(profile.rows, "row"),
        unit.noun()
    );
    let rows = profile.columns.iter().map(|column| {
        [
            column.name.clone(),
            fit(&column.type_name(), 30),
            count(profile.rows - column.present),
            column
                .text
                .as_ref()
                .map(|text| count(text.by(unit).max()))
                .unwrap_or_default(),
            column.limit.map(count).unwrap_or_default(),
            column
                .limit
                .map(|_| count(column.over(unit)))
                .unwrap_or_default(),
        ]
    });
    text += &columns(
        ["column", "type", ">nulls", ">longest", ">limit", ">over"],
        rows,
    );
    text.extend(
        profile
            .caveats()
            .iter()
            .map(|caveat| format!("! {}\n", visible(caveat))),
    );
    // When something overflows, that is the news; otherwise every text column is.
    let any_over = profile.columns.iter().any(|column| column.over(unit) > 0);
    for column in profile.columns.iter().filter(|column| column.present > 0) {
        let Some(lengths) = &column.text else {
            continue;
        };
        if !any_over || column.over(unit) > 0 {
            text += &format!(
                "\n{}\n{}",
                visible(&column.name),
                chart(lengths.by(unit), column.limit)
            );
        }
        text += &costs(profile, column, lengths.by(unit), unit);
        if let Some(limit) = column.limit {
            for value in lengths
                .by(unit)
                .longest
                .values()
                .iter()
                .take(MAX_VALUES_SHOWN)
                .filter(|value| value.length > limit.into())
            {
                let (kept, lost) = unit.split(&value.text, limit);
                let (kept, lost) = around_cut(kept, lost, 72);
                text += &format!(
                    "  {} at {}\n    {kept}┃{lost}\n",
                    plural(value.length, unit.noun()),
                    visible(&profile.names.position(value.position))
                );
            }
        }
        if lengths.not_utf8 > 0 {
            text += &format!(
                "! {} has {} that cannot be read as UTF-8\n",
                visible(&column.name),
                plural(lengths.not_utf8, "value")
            );
        }
    }
    text
}

fn chart(lengths: &Lengths, limit: Option<u32>) -> String {
    let buckets = lengths.histogram(limit, BUCKETS);
    let most = buckets.iter().map(|bucket| bucket.count).max().unwrap_or(0);
    let line = |bucket: &crate::model::lengths::Bucket| {
        let rule = limit
            .filter(|&limit| bucket.to == u64::from(limit))
            .map(|limit| format!("  {:─^61}\n", format!(" limit {} ", count(limit))));
        format!(
            "  {:>11}  {:BAR_CELLS$}{:>12}\n{}",
            bucket.label(),
            bar(bucket.count, most, BAR_CELLS),
            count(bucket.count),
            rule.unwrap_or_default()
        )
    };
    buckets.iter().map(line).collect()
}
