//! `dunnage gaps`

use super::args::GapsArgs;
use super::output::columns;
use super::{Exit, Invocation};
use crate::model::error::Result;
use crate::model::text::count;
use crate::ops::gaps::{self, GapsRequest};

pub async fn run(invocation: &Invocation, arguments: GapsArgs) -> Result<Exit> {
    let request = GapsRequest { table: arguments.table, id: arguments.id, ranges: arguments.range };
    let gaps = gaps::find(&invocation.context, &request, &invocation.job).await?;
    invocation.output.report(&gaps, || {
        // IDs are left ungrouped, to be pasted into --range or SQL.
        let rows =
            gaps.ranges.iter().map(|gap| [gap.ids.first.to_string(), gap.ids.last.to_string(), count(gap.ids.size())]);
        let list = if gaps.ranges.is_empty() { String::new() } else { columns([">first", ">last", ">missing"], rows) };
        format!("{list}{}: {}\n", gaps.table, gaps.summary())
    });
    Ok(Exit::found_if(gaps.missing_ids > 0))
}
