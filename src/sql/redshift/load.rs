//! A load's steps on Redshift. Its LOCK stops readers too, so all the slow work is done in a stage
//! first.

use super::{Redshift, stage};
use crate::model::error::Code;
use crate::model::load::mode::Mode;
use crate::model::load::mode::{Delete, Write};
use crate::model::load::plan::{Action, LogicalPlan, Step, StepName, Task};
use crate::model::schema::engine::MAX_TEXT_BYTES;
use crate::model::schema::names::TableName;
use crate::model::schema::table::Column;
use crate::model::schema::types::ColumnType;
use crate::model::text::some_of;
use crate::sql::SessionSql;
use crate::sql::fragment::{Ident, Joined, list, quoted_table};
use crate::sql::shared::publish;
use crate::sql::shared::verify::{self, Repeats};
use crate::sql::shared::writer::{GROUP, KEPT, POSITION_COLUMN, Writer, staged_steps, task};
use crate::sql::{BEGIN, Fragment, LoadSql, Syntax};

impl LoadSql for Redshift {
    fn steps(&self, plan: &LogicalPlan) -> Vec<Step> {
        let copy_plan = plan.copy_plan.as_ref().filter(|_| !plan.groups.is_empty());
        let name = plan
            .copy_plan
            .as_ref()
            .map(|copy_plan| sql!("dunnage_stage_{}", copy_plan.tag));
        let name = name.unwrap_or_default();
        let writer = Writer {
            plan,
            syntax: self,
            stage: &name,
        };
        // The lock has to come first, before anything takes the transaction's snapshot.
        let opening = [
            task("Begin the one transaction", Action::Run, BEGIN),
            lock(writer),
        ];
        let Some(copy_plan) = copy_plan else {
            return vec![Step {
                name: StepName::Publish,
                tasks: publish::tasks(writer, opening, Vec::new()),
            }];
        };
        let writes = publish::from_stage(writer)
            .into_iter()
            .chain(keys_stay_unique(writer))
            .collect();
        let verify = verify::tasks(writer, repeats(writer));
        let publish = publish::tasks(writer, opening, writes);
        staged_steps(
            writer,
            [
                stage::fill(writer, copy_plan),
                stage::trim(writer),
                verify,
                publish,
            ],
        )
    }

    fn widen(&self, table: &TableName, column: &Column, longest: u64) -> Fragment {
        let table = quoted_table(table);
        let name = Ident::new(&column.name);
        let width = (longest * 2).min(MAX_TEXT_BYTES.into());
        match column.ty {
            _ if column.ty.limit() >= Some(MAX_TEXT_BYTES) => {
                sql!(
                    "-- {table}.{name} is as wide as a VARCHAR can be; shorten the values where \
                     they are written.",
                    table,
                    name
                )
            }
            ColumnType::Varchar(_) if column.default.is_none() => {
                sql!(
                    "ALTER TABLE {table} ALTER COLUMN {name} TYPE varchar({width});",
                    table,
                    name,
                    width
                )
            }
            // ALTER COLUMN resizes only a VARCHAR without a default.
            _ => sql!(
                "-- {table}.{name} cannot be resized in place; replace it with a varchar({width}).",
                table,
                name,
                width
            ),
        }
    }

    fn create_external_schema(&self, schema: &str, iam_role: &str) -> Option<Fragment> {
        let name = Ident::new(schema);
        let database = super::literal(schema);
        let role = stage::role(iam_role);
        Some(sql!(
            "CREATE EXTERNAL SCHEMA {name} FROM DATA CATALOG DATABASE {database} IAM_ROLE {role};",
            name,
            database,
            role
        ))
    }

    fn copy_folder(
        &self,
        table: &TableName,
        folder: &str,
        iam_role: &str,
        format: &[&'static str],
    ) -> Option<Fragment> {
        let format = format.joined(" ");
        let table = quoted_table(table);
        let folder = super::literal(folder);
        let role = stage::role(iam_role);
        Some(sql!(
            "COPY {table} FROM {folder}\nIAM_ROLE {role}\nFORMAT AS {format};",
            table,
            folder,
            role,
            format
        ))
    }

    fn copy_probe(
        &self,
        table: &Fragment,
        manifest: &str,
        iam_role: &str,
        is_parquet: bool,
    ) -> Option<Fragment> {
        // Parquet is read by another route than text, which a bucket's policy can treat otherwise.
        let format = if is_parquet {
            "PARQUET MANIFEST"
        } else {
            "CSV MANIFEST NOLOAD"
        };
        Some(stage::copy(table, manifest, iam_role, &format.into()))
    }
}

/// An append without a key only has to keep dunnage's other writes off, so it lets the table's
/// readers be. A key could be repeated by anyone's insert, which only the table's own lock holds
/// off.
fn lock(writer: Writer) -> Task {
    let plan = writer.plan;
    let table = &plan.rules.table;
    let turnstile = Redshift
        .turnstile(&plan.ledger_schema, table.summary.id, table.name())
        .filter(|_| plan.has_turnstile);
    match turnstile {
        Some(turnstile)
            if plan.rules.is(Mode::Append)
                && plan.rules.key.is_empty()
                && table.keys.is_empty() =>
        {
            task(
                "Keep other loads off the table; its readers go on",
                Action::Lock,
                turnstile.lock,
            )
        }
        turnstile => task(
            "Lock the table; its readers wait until the commit",
            Action::Lock,
            sql!(
                "LOCK {}",
                list(
                    turnstile
                        .map(|it| it.name)
                        .into_iter()
                        .chain([writer.table()])
                )
            ),
        ),
    }
}

/// Redshift does not enforce keys, yet its planner trusts them, so a repeated one gives wrong
/// answers later.
fn keys_stay_unique(writer: Writer) -> Vec<Task> {
    // Only a load that matches its key against the table, or empties the table first, cannot repeat
    // it.
    let key_suffices = writer.plan.write != Write::AllRows || writer.plan.delete == Delete::All;
    let check = |key: &Vec<usize>| {
        let same: Vec<Fragment> = key
            .iter()
            .map(|&index| sql!("t.{} = {}", writer.name(index), writer.staged(index)))
            .collect();

        task(
            format!(
                "The table's unique key ({}) is still unique",
                some_of(key.iter().map(|&index| &writer.column(index).name))
            ),
            Action::Check {
                expect: 0,
                code: Code::UniqueKey,
            },
            writer.count_repeated_in_table(key, &same.joined(" AND ")),
        )
    };
    writer
        .other_unique_keys(key_suffices)
        .iter()
        .map(check)
        .collect()
}

/// COPY does not say which file or row a value came from. So clashes are named by their key, and
/// the row to keep is chosen by its values.
fn repeats(writer: Writer) -> Repeats {
    let key = &writer.plan.rules.key;
    let stage = writer.stage;
    let others: Vec<usize> = writer
        .plan
        .columns()
        .into_iter()
        .filter(|index| !key.contains(index))
        .collect();
    let is_document = |index: usize| writer.column(index).ty == ColumnType::Super;

    let value = |index: usize| match &writer.column(index).ty {
        ColumnType::Super => sql!("json_serialize({})", writer.staged(index)),
        ty if ty.is_text() => Redshift.exact(&writer.staged(index)),
        _ => writer.staged(index),
    };
    let keys = writer.staged_list(key);
    let values = others
        .iter()
        .map(|&index| sql!(", {} AS dunnage_{index}", value(index), index));
    let differing = sql!(
        "SELECT count(*) OVER () AS key_count, NULL AS first_position, NULL AS last_position,
  {spelled} AS key_text
FROM (SELECT DISTINCT {keys}, s.{GROUP}{values}
      FROM (SELECT *, count(*) OVER (PARTITION BY {keys}) AS dunnage_copies FROM {stage} s) s
      WHERE dunnage_copies > 1) s
GROUP BY {keys} HAVING count(*) > 1 ORDER BY 4 LIMIT 3",
        spelled = writer.spelled_key(|index| writer.staged(index)),
        values = values.collect::<Fragment>() + &writer.and_marks(KEPT),
        keys,
        GROUP,
        stage
    );
    let by_value = others
        .iter()
        .filter(|&&index| !is_document(index))
        .map(|&index| sql!("{} DESC NULLS LAST", writer.staged(index)));
    Repeats {
        differing,
        preference: list(by_value.chain([sql!("{POSITION_COLUMN} DESC", POSITION_COLUMN)])),
    }
}
