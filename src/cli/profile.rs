//! `dunnage profile`

use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::args::ProfileArgs;
use super::output::columns;
use super::{Exit, Invocation};
use crate::model::collisions::Collisions;
use crate::model::error::Result;
use crate::model::lengths::{Lengths, Unit};
use crate::model::text::{around_cut, bar, count, fit, plural, visible};
use crate::ops::explore::values::{self, ColumnSummary, Origin, Scalar, Summary};
use crate::ops::profile::{self, ColumnProfile, CompareWith, Profile, ProfileRequest, choices};

const BUCKETS: usize = 8;
const BAR_CELLS: usize = 36;
const MAX_VALUES_SHOWN: usize = 3;

pub async fn run(invocation: &Invocation, arguments: ProfileArgs) -> Result<Exit> {
    let ProfileArgs {
        source,
        table,
        unit,
        stats,
        sample,
        exclude,
    } = arguments;
    let request = ProfileRequest {
        sources: vec![source],
        unit,
        is_interactive: false,
        with_values: stats,
        against: table.map_or(CompareWith::Nothing, CompareWith::Table),
        sample: sample.map(Into::into),
        exclusions: exclude,
    };
    let profile = profile::profile(&invocation.context, &request, &invocation.job, |_| {}).await?;
    let unit = unit.unwrap_or(profile.unit());
    invocation.output.report(
        &with_values(as_json(&profile, unit), profile.values.as_deref()),
        || text(&profile, unit),
    );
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

/// The report, whose numbers from the data keep every digit.
#[derive(Serialize)]
struct Report {
    #[serde(flatten)]
    rest: Value,
    columns: Vec<ReportedColumn>,
}

#[derive(Serialize)]
struct ReportedColumn {
    #[serde(flatten)]
    lengths: Value,
    #[serde(flatten)]
    values: Option<ReportedValues>,
}

#[derive(Serialize)]
struct ReportedValues {
    min: Option<Box<RawValue>>,
    max: Option<Box<RawValue>>,
    distinct: u64,
    /// Otherwise `distinct` is an estimate, and the counts of `top` may be too low.
    exact: bool,
    top: Vec<TopValue>,
}

#[derive(Serialize)]
struct TopValue {
    value: Option<Box<RawValue>>,
    count: u64,
}

fn reported(column: &ColumnSummary) -> ReportedValues {
    let raw = |value: &Scalar| RawValue::from_string(value.json()).ok();
    let end = |nth: usize| raw(&column.spread().ends.as_ref()?[nth]);
    let top = column
        .frequencies
        .ranked()
        .into_iter()
        .take(values::TOP_VALUES);
    ReportedValues {
        min: end(0),
        max: end(1),
        distinct: column.distinct(),
        exact: column.frequencies.is_exact(),
        top: top
            .map(|(value, count)| TopValue {
                value: raw(value),
                count,
            })
            .collect(),
    }
}

fn with_values(mut rest: Value, summary: Option<&Summary>) -> Report {
    let of_files = rest
        .as_object_mut()
        .and_then(|rest| rest.shift_remove("columns"));
    let mut columns: Vec<Value> = of_files
        .and_then(|columns| serde_json::from_value(columns).ok())
        .unwrap_or_default();
    if let Some(summary) = summary {
        let others = summary
            .columns
            .iter()
            .filter(|column| column.origin != Origin::File);
        columns.extend(others.map(|column| json!({
            "name": column.name, "type": column.type_name(), "nulls": column.nulls(summary.rows),
            "partition": column.origin == Origin::Folder,
        })));
    }
    let column = |lengths: Value| ReportedColumn {
        values: summary
            .and_then(|summary| summary.column(lengths["name"].as_str()?))
            .map(reported),
        lengths,
    };
    Report {
        rest,
        columns: columns.into_iter().map(column).collect(),
    }
}

fn values_table(summary: &Summary) -> String {
    let row = |column: &ColumnSummary| {
        let [lowest, highest] = values::ends(column).map(|end| fit(&end, 27));
        [
            column.name.clone(),
            values::distinct(column),
            lowest,
            highest,
            values::commonest(column, 3),
        ]
    };
    let table = columns(
        ["column", ">distinct", "lowest", "highest", "commonest"],
        summary.columns.iter().map(row),
    );
    let caveat = values::caveats(summary)
        .pop()
        .filter(|_| summary.is_cut_short);
    format!(
        "\n{table}{}",
        caveat
            .map(|caveat| format!("! {caveat}\n"))
            .unwrap_or_default()
    )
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
    text.extend(profile.values.as_deref().map(values_table));
    // When something overflows, that is the news; otherwise every text column is.
    let any_over = profile.columns.iter().any(|column| column.over(unit) > 0);
    for column in profile.columns.iter().filter(|column| column.present > 0) {
        let Some(lengths) = &column.text else {
            continue;
        };
        if (!any_over && profile.values.is_none()) || column.over(unit) > 0 {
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
