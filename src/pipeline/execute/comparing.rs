//! The tasks of a diff and of a repair, and the guards that only their counts can answer.

use std::collections::BTreeMap;

use super::{Executor, Flow};
use crate::formats::conform::partition_of;
use crate::model::choice::Choice;
use crate::model::error::{Code, Error, Finding, Result, Setting, Waivable};
use crate::model::guards::{replacing, state};
use crate::model::load::compare::MAX_COLUMNS_SHOWN;
use crate::model::load::compare::{
    ColumnChanges, Comparing, Comparison, DiffCounts, Difference, Example, ExampleValue, Scope,
    Share,
};
use crate::model::load::mode::{Delete, LoadKind, describe_partition};
use crate::model::load::plan::{Detail, StepName, Task, Touches};
use crate::model::source::object::RowPosition;
use crate::model::text::{count, plural};
use crate::pipeline::plan::Plan;
use crate::source::snapshot::Destination;
use crate::sql::Query;
use crate::sql::rows::load::{ChangedColumnsRow, DifferenceCountRow, ExampleRow};

fn kind_of(word: &str) -> Result<Difference> {
    Difference::from_word(word).ok_or_else(|| Error::internal("an unknown kind of difference"))
}

fn comparing_of(plan: &Plan) -> Result<&Comparing> {
    plan.logical
        .comparing
        .as_ref()
        .ok_or_else(|| Error::internal("a comparison without a scope"))
}

/// A file's partition or, where no folder names a column, its folder below the others'.
fn partition_name(plan: &Plan, file: usize) -> Option<String> {
    let partition = partition_of(&plan.logical.rules, &plan.files.get(file)?.partition);
    if partition.is_empty() {
        plan.names
            .object(file)
            .rsplit_once('/')
            .map(|(folder, _)| folder.to_owned())
    } else {
        Some(describe_partition(&partition))
    }
}

/// A warehouse that copies several files at once cannot say which of them a row is from.
fn file_name(plan: &Plan, file: usize) -> String {
    let mut batches = plan
        .logical
        .copy_plan
        .iter()
        .flat_map(|copy_plan| &copy_plan.batches);
    let others = batches
        .find(|batch| batch.objects[0] == file)
        .map_or(0, |batch| batch.objects.len() - 1);
    let others = (others > 0).then(|| format!(" and {} more", count(others)));
    format!("{}{}", plan.names.object(file), others.unwrap_or_default())
}

/// `shares` are in the order of their names.
fn add_to(shares: &mut Vec<Share>, name: String, difference: Difference, rows: u64) {
    let at = shares
        .binary_search_by(|share| share.name.cmp(&name))
        .unwrap_or_else(|at| {
            shares.insert(
                at,
                Share {
                    name,
                    counts: DiffCounts::default(),
                },
            );
            at
        });
    shares[at].counts.add(difference, rows);
}

fn example(plan: &Plan, row: ExampleRow) -> Result<Example> {
    let rules = &plan.logical.rules;
    let kind = kind_of(&row.kind)?;
    let is_in_both = matches!(kind, Difference::Changed | Difference::Newer);
    let value = |(nth, index): (usize, usize)| ExampleValue {
        name: rules.column(index).name.clone(),
        file: row.in_file.0.get(nth).cloned().flatten(),
        table: row.in_table.0.get(nth).cloned().flatten(),
        differs: is_in_both && row.marks.as_bytes().get(nth) == Some(&b'x'),
        is_key: rules.key.contains(&index),
    };
    let place =
        row.row_position
            .map(RowPosition::unpack)
            .map(|position| match plan.logical.copy_plan {
                Some(_) => file_name(plan, position.object),
                None => plan.names.position(position),
            });
    Ok(Example {
        kind,
        place,
        columns: plan
            .logical
            .columns()
            .into_iter()
            .take(MAX_COLUMNS_SHOWN)
            .enumerate()
            .map(value)
            .collect(),
    })
}

/// The guard of a replace, with the rows that each scope has now worked out from its differences.
fn shrink(plan: &Plan, scope: &Scope, comparison: &Comparison) -> Option<Finding> {
    let now = |incoming: u64, counts: DiffCounts| {
        (incoming + counts.extra - counts.repeated).saturating_sub(counts.missing)
    };
    let table = plan.logical.rules.table.name();
    let Scope::Partitions(partitions) = scope else {
        let incoming = plan.logical.rows;
        return replacing::shrink(
            &Delete::All,
            table,
            &[now(incoming, comparison.counts)],
            &[incoming],
        );
    };
    let shares: BTreeMap<&str, DiffCounts> = comparison
        .by_partition
        .iter()
        .map(|share| (share.name.as_str(), share.counts))
        .collect();
    let incoming = plan.incoming_of(partitions);
    let existing = partitions
        .iter()
        .zip(&incoming)
        .map(|(partition, &incoming)| {
            now(
                incoming,
                shares
                    .get(describe_partition(partition).as_str())
                    .copied()
                    .unwrap_or_default(),
            )
        });
    replacing::shrink(
        &Delete::Partitions(partitions.clone()),
        table,
        &existing.collect::<Vec<u64>>(),
        &incoming,
    )
}

/// What stands in the way of a repair that has found these differences.
fn obstacles(plan: &Plan, comparing: &Comparing, comparison: &Comparison) -> Vec<Finding> {
    let counts = comparison.counts;
    let [inserted, updated, deleted] = counts.writes(comparing.deletes_extra);
    let touches = Touches {
        inserts: inserted > 0,
        updates: updated > 0,
        deletes: deleted > 0,
    };
    let mut findings = Vec::from_iter(state::side_effects(&plan.logical, touches));
    if counts.rivals > 0 {
        let message = format!(
            "the key ({}) is also that of {} with other values, which these files do not stand for",
            plan.logical.rules.key_names().join(", "),
            plural(counts.rivals, "row")
        );
        let hint = "Compare the whole source, or name columns that tell the rows apart.";
        findings.push(
            Finding::refusal(Code::RepeatedKey, message, hint).remedy(Setting::Key(Vec::new())),
        );
    }
    if comparing.may_be_outdated && updated > 0 {
        let message = format!(
            "{} would be changed, perhaps from what a later file has merged",
            plural(updated, "row")
        );
        let hint = "With `latest_by: COLUMN` in the schema file, the newer row stays.";
        findings.push(Finding::refusal(Waivable::LaterLoads, message, hint));
    }
    if deleted > counts.repeated {
        let rejected = plan.row_stats.rejected;
        let rejected =
            (rejected > 0).then(|| format!("{} would be rejected", plural(rejected, "row")));
        findings.extend(
            comparing
                .omissions
                .iter()
                .cloned()
                .chain(rejected)
                .map(replacing::partial_replace),
        );
        findings.extend(
            (plan.logical.rows == 0).then(|| replacing::no_rows(plan.logical.rules.table.name())),
        );
        findings.extend(shrink(plan, &comparing.scope, comparison));
    } else if counts.extra > deleted {
        let message = format!(
            "{} will stay, though no file has them",
            plural(counts.extra - deleted, "extra row")
        );
        findings.push(Finding::warning(Code::ExtraRows, message).remedy(Setting::DeleteExtra));
    }
    findings
}

impl Executor<'_> {
    /// In Verify, begins the report. In Publish, holds the repair to what Verify has shown.
    pub(super) async fn compare(&mut self, step: usize, task: &Task) -> Result<Flow> {
        let logical = &self.plan.logical;
        let comparing = comparing_of(self.plan)?;
        let mut counts = DiffCounts::default();
        for row in self
            .session
            .fetch::<DifferenceCountRow>(&Query::of_task(task))
            .await?
        {
            counts.add(kind_of(&row.kind)?, row.row_count);
        }
        if self.report.steps[step].name == StepName::Verify {
            let staged = logical.rows - self.counters.duplicates - self.counters.table.spent;
            self.report.comparison = Some(Comparison {
                scope: comparing
                    .scope
                    .describe(|index| logical.rules.column(index).name.clone()),
                has_every_file: comparing.has_every_file(),
                rows_same: staged.saturating_sub(counts.missing + counts.changed + counts.newer),
                counts,
                ..Comparison::default()
            });
            return Ok(Flow::Continue);
        }
        let due = |counts: &DiffCounts| (counts.writes(comparing.deletes_extra), counts.rivals);
        let (writes @ [_, _, deleted], _) = due(&counts);
        if writes == [0; 3] {
            return Ok(Flow::NothingToDo);
        }
        let shown = self
            .report
            .comparison
            .as_ref()
            .map(|shown| due(&shown.counts));
        let moved = (shown != Some(due(&counts))).then(|| {
            state::stale_plan(format!(
                "someone changed rows of {}",
                logical.rules.table.name()
            ))
        });
        self.counters.table.existing = vec![deleted];
        self.judge(step, moved).map(|()| Flow::Continue)
    }

    pub(super) async fn describe(&mut self, task: &Task, detail: Detail) -> Result<()> {
        let Self { plan, session, .. } = *self;
        let Some(comparison) = &mut self.report.comparison else {
            return Ok(());
        };
        match detail {
            Detail::ByFile => {
                let take = |row: DifferenceCountRow| {
                    let file: usize = row.part.parse().map_err(Error::internal)?;
                    let kind = kind_of(&row.kind)?;
                    add_to(
                        &mut comparison.by_file,
                        file_name(plan, file),
                        kind,
                        row.row_count,
                    );
                    if let Some(partition) = partition_name(plan, file) {
                        add_to(&mut comparison.by_partition, partition, kind, row.row_count);
                    }
                    Ok(())
                };
                session.fetch_each(&Query::of_task(task), take).await?;
            }
            Detail::ExtraByPartition => {
                let take = |row: DifferenceCountRow| {
                    add_to(
                        &mut comparison.by_partition,
                        row.part,
                        kind_of(&row.kind)?,
                        row.row_count,
                    );
                    Ok(())
                };
                session.fetch_each(&Query::of_task(task), take).await?;
            }
            Detail::ByColumn => {
                let names = plan.logical.rules.table.names(&plan.logical.columns());
                let columns = &mut comparison.by_column;
                columns.extend(names.into_iter().map(|name| ColumnChanges {
                    name,
                    rows_changed: 0,
                }));
                let take = |row: ChangedColumnsRow| {
                    let marked = columns
                        .iter_mut()
                        .zip(row.marks.bytes())
                        .filter(|(_, mark)| *mark == b'x');
                    marked.for_each(|(column, _)| column.rows_changed += row.row_count);
                    Ok(())
                };
                session.fetch_each(&Query::of_task(task), take).await?;
                columns.retain(|column| column.rows_changed > 0);
            }
            Detail::Examples => {
                for row in session.fetch(&Query::of_task(task)).await? {
                    comparison.examples.push(example(plan, row)?);
                }
            }
        }
        Ok(())
    }

    /// The end of Verify: a repair's guards, and what its Publish will do.
    pub(super) async fn conclude_comparison(&mut self, step: usize) -> Result<Flow> {
        let plan = self.plan;
        let comparing = comparing_of(plan)?;
        let comparison = self.report.comparison.clone().unwrap_or_default();
        if plan.logical.rules.kind == LoadKind::Diff {
            let doubts = comparing
                .omissions
                .iter()
                .filter(|_| comparison.counts.extra > comparison.counts.repeated);
            let doubt = |reason: &String| {
                Finding::warning(
                    Code::ExtraRows,
                    format!("the extra rows may be in other files, because {reason}"),
                )
            };
            self.report.steps[step].findings.extend(doubts.map(doubt));
            return Ok(Flow::Continue);
        }
        let writes @ [inserted, updated, deleted] =
            comparison.counts.writes(comparing.deletes_extra);
        self.say(
            step,
            format!("Compared {}: {}", comparison.scope, comparison.sentence()),
        );
        self.report.forecast = Some(format!(
            "Publish will insert {}, update {} and delete {}, in {}",
            plural(inserted, "row"),
            count(updated),
            count(deleted),
            comparison.scope
        ));
        let mut findings = obstacles(plan, comparing, &comparison);
        if deleted > comparison.counts.repeated {
            findings.extend(self.newer_file().await?);
        }
        self.judge(step, findings)?;
        Ok(if writes == [0; 3] {
            Flow::NothingToDo
        } else {
            Flow::Continue
        })
    }

    /// The rows of a file that came after the listing, and has been loaded since, would seem extra.
    async fn newer_file(&self) -> Result<Option<Finding>> {
        let Self {
            context,
            request,
            plan,
            job,
            ..
        } = *self;
        let spec = context
            .settings
            .schemas
            .of(&plan.logical.rules.table.name().into())?;
        let destination = Destination {
            table: &request.table,
            spec: spec.as_ref(),
            rules: Some(&plan.logical.rules),
        };
        let now = plan.source.snapshot(context, destination, job).await?;
        let newer = now
            .objects()
            .find(|object| plan.snapshot.position(&object.location).is_none());
        Ok(newer.map(|object| state::stale_plan(format!("{} arrived", object.location))))
    }
}
