//! `dunnage gaps`

use super::args::GapsArgs;
use super::output::columns;
use super::output::finding;
use super::{Exit, Invocation};
use crate::model::checks::gaps::Status;
use crate::model::checks::ids::IdRange;
use crate::model::checks::sequence::StreamRange;
use crate::model::error::Result;
use crate::model::text::{count, plural, some_of, visible};
use crate::ops::gaps::{self, Gaps};

pub async fn run(invocation: &Invocation, arguments: GapsArgs) -> Result<Exit> {
    let Invocation {
        context,
        job,
        output,
        ..
    } = invocation;
    let GapsArgs {
        table,
        search,
        accept,
        reason,
        reopen,
        save,
    } = arguments;
    let search = search.search()?;
    let mut cautions = Vec::new();
    if let Some(ranges) = [accept, reopen]
        .into_iter()
        .find(|ranges| !ranges.is_empty())
    {
        cautions = gaps::rule(context, &table, &search, &ranges, reason.as_deref(), job).await?;
        output.aside(&format!(
            "{} {}",
            if reason.is_some() {
                "Accepted"
            } else {
                "Reopened"
            },
            some_of(ranges)
        ));
    }
    let mut gaps = gaps::find(context, &table, &search, job, None).await?;
    gaps.findings.extend(cautions);
    if let Some(path) = &save {
        gaps.save(path).await?;
    }
    output.report(&gaps, || {
        let replay = (gaps.replayable_ids > 0)
            .then(|| context.command("replay", &gaps.table, search.flags()));
        text(&gaps)
            + &replay
                .map(|command| format!("To put them back:\n  {command}\n"))
                .unwrap_or_default()
    });
    Ok(Exit::found_if(!gaps.is_clean()))
}

fn text(gaps: &Gaps) -> String {
    // Ranges are left ungrouped, to be pasted into --range or --accept.
    let rows = gaps.listed().map(|gap| {
        let remark = if gap.status == Status::Replayable {
            some_of(&gap.files)
        } else {
            gaps.remark(gap)
        };
        [
            gap.range().to_string(),
            count(gap.id_count),
            gap.status.word().into(),
            remark,
        ]
    });
    let mut text = if gaps.ranges.is_empty() {
        String::new()
    } else {
        columns(["range", ">missing", "status", ""], rows)
    };
    if !gaps.duplicates.is_empty() {
        let repeats = gaps.duplicates.iter().map(|repeat| {
            let stream = StreamRange::of(&repeat.stream, IdRange::one(repeat.id))
                .stream
                .map(|label| label + ":");
            format!(
                "{}{} ({})",
                stream.unwrap_or_default(),
                repeat.id,
                plural(repeat.rows, "row")
            )
        });
        text += &format!(
            "Repeated: {}\n",
            visible(&repeats.take(10).collect::<Vec<String>>().join(", "))
        );
    }
    text.extend(gaps.findings.iter().map(finding));
    let window = if gaps.window.is_open() {
        String::new()
    } else {
        format!(" {}", gaps.window.describe())
    };
    format!("{text}{}{window}: {}\n", gaps.table, gaps.summary())
}
