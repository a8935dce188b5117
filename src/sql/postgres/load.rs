//! A load's steps on PostgreSQL, to which the client streams rows by binary COPY.

use super::Postgres;
use super::session::DURABLE_COMMIT;
use crate::model::lengths::Unit;
use crate::model::load::plan::{Action, LogicalPlan, Route, Step, StepName, Task};
use crate::model::schema::engine::Engine;
use crate::model::schema::names::TableName;
use crate::model::schema::table::Column;
use crate::model::schema::types::ColumnType;
use crate::model::text::plural;
use crate::sql::fragment::{Ident, list, quoted_table};
use crate::sql::shared::publish;
use crate::sql::shared::verify::{self, Repeats};
use crate::sql::shared::writer::{GROUP, KEPT, POSITION_COLUMN, Writer, staged_steps, task};
use crate::sql::{Fragment, LoadSql};

/// Temporary, so that the server removes it however the session ends.
const STAGE: &str = "pg_temp.dunnage_stage";

impl LoadSql for Postgres {
    fn steps(&self, plan: &LogicalPlan) -> Vec<Step> {
        let writer = Writer {
            plan,
            syntax: self,
            stage: &STAGE.into(),
        };
        let opening = [
            // Under a snapshot taken before the lock was won, the rechecks would miss the previous
            // holder's rows.
            task(
                "Begin the one transaction",
                Action::Run,
                "BEGIN ISOLATION LEVEL READ COMMITTED",
            ),
            task(
                "Lock out other writers; readers carry on",
                Action::Lock,
                sql!("LOCK TABLE {} IN EXCLUSIVE MODE", writer.table()),
            ),
        ];
        let publish = |mut writes: Vec<Task>| {
            writes.push(task(
                "Have the commit wait for the disk",
                Action::Run,
                DURABLE_COMMIT,
            ));
            publish::tasks(writer, opening, writes)
        };
        match plan.route() {
            Route::Direct => vec![Step {
                name: StepName::Publish,
                tasks: publish(direct(writer)),
            }],
            Route::Staged => {
                let publish = publish(publish::from_stage(writer));
                staged_steps(
                    writer,
                    [
                        stage(writer),
                        trim(writer),
                        verify::tasks(writer, repeats(writer)),
                        publish,
                    ],
                )
            }
        }
    }

    fn widen(&self, table: &TableName, column: &Column, longest: u64) -> Fragment {
        let ty = Engine::Postgres.own_type(&ColumnType::Varchar((longest * 2).try_into().ok()));
        sql!(
            "ALTER TABLE {} ALTER COLUMN {} TYPE {ty};",
            quoted_table(table),
            Ident::new(&column.name),
            ty
        )
    }

    fn create_external_schema(&self, _: &str, _: &str) -> Option<Fragment> {
        None
    }

    fn copy_folder(&self, _: &TableName, _: &str, _: &str, _: &[&'static str]) -> Option<Fragment> {
        None
    }

    fn copy_probe(&self, _: &Fragment, _: &str, _: &str, _: bool) -> Option<Fragment> {
        None
    }
}

fn direct(writer: Writer) -> Vec<Task> {
    let purpose = if writer.plan.trims.is_empty() {
        "Stream the rows in"
    } else {
        "Stream the rows in, trimming on the way"
    };
    let copy = |(group, columns): (usize, &Vec<usize>)| {
        task(
            purpose,
            Action::Copy { group: Some(group) },
            sql!(
                "COPY {} ({})\nFROM STDIN (FORMAT binary)",
                writer.table(),
                writer.names(columns)
            ),
        )
    };
    writer.plan.groups.iter().enumerate().map(copy).collect()
}

fn stage(writer: Writer) -> Vec<Task> {
    let definitions = writer.plan.columns().into_iter().map(|index| {
        let ty = &writer.column(index).ty;
        let staged = if ty.is_text() || ty.is_cast_by_server() {
            sql!("text")
        } else {
            sql!("{ty}", ty)
        };
        sql!("{} {staged}", writer.name(index), staged)
    });
    let definitions = list(definitions) + &writer.and_marks_column();
    let create = sql!(
        "CREATE TEMP TABLE {STAGE} (\n  {POSITION_COLUMN} bigint, \
         {GROUP} integer,\n  {definitions})",
        STAGE,
        POSITION_COLUMN,
        GROUP,
        definitions
    );
    let mut tasks = vec![task(
        "Create a temporary table with room for text of any length",
        Action::Run,
        create,
    )];
    let columns = writer.names(&writer.plan.columns()) + &writer.and_marks(KEPT);
    let copy = sql!(
        "COPY {STAGE} ({POSITION_COLUMN}, {GROUP}, {columns})\nFROM STDIN (FORMAT binary)",
        STAGE,
        POSITION_COLUMN,
        GROUP,
        columns
    );
    tasks.push(task(
        "Stream the rows into it",
        Action::Copy { group: None },
        copy,
    ));
    tasks.push(task(
        "Let the planner see what arrived",
        Action::Run,
        // A tenth of the usual sample tells it enough.
        sql!(
            "SET LOCAL default_statistics_target = 10;\nANALYZE {STAGE}",
            STAGE
        ),
    ));
    tasks
}

pub fn shortened(text: &Fragment, limit: u32, unit: Unit) -> Fragment {
    match unit {
        Unit::Chars => sql!("left({text}, {limit})", text, limit),
        // An SQL_ASCII database takes each byte for a character. Keeping one byte too many and
        // dropping the last character, whole or partial, never splits one.
        Unit::Bytes => sql!(
            "CASE WHEN char_length({text}) <= {limit} THEN {text} \
                 ELSE regexp_replace(left({text}, {}), \
                 E'[^\\\\x80-\\\\xBF][\\\\x80-\\\\xBF]*$', '') END",
            limit + 1,
            text,
            limit
        ),
    }
}

fn trim(writer: Writer) -> Vec<Task> {
    let mut tasks = Vec::new();
    if writer.plan.trims_on_the_way() {
        return tasks;
    }
    for (index, trim) in writer.plan.trims.iter().enumerate() {
        let name = writer.name(trim.column);
        let summary = &trim.summary;
        let limit = summary.limit;
        let shortened = shortened(&name, limit, summary.unit);
        tasks.push(task(
            format!(
                "Shorten {} of {} to {}",
                plural(summary.rows, "value"),
                summary.column,
                plural(limit, summary.unit.noun())
            ),
            Action::Trim {
                index,
                repeats: false,
            },
            sql!(
                "UPDATE {STAGE} SET {name} = {shortened}\nWHERE char_length({name}) > {limit}",
                STAGE,
                name,
                shortened,
                limit
            ),
        ));
        if writer.plan.stepwise {
            let places = list(
                trim.examples
                    .iter()
                    .map(|example| example.position.packed()),
            );
            let read_back = sql!(
                "SELECT {POSITION_COLUMN} AS row_position, {name} AS shortened, \
                 NULL AS original\nFROM {STAGE}\nWHERE {POSITION_COLUMN} IN ({places})",
                POSITION_COLUMN,
                name,
                STAGE,
                places
            );
            tasks.push(task(
                "Read back the longest of them",
                Action::ShowTrim { index },
                read_back,
            ));
        }
    }
    tasks
}

fn repeats(writer: Writer) -> Repeats {
    let key = writer.staged_list(&writer.plan.rules.key);
    let differing = sql!(
        "SELECT count(*) OVER () AS key_count, min({POSITION_COLUMN}) AS first_position,
  max({POSITION_COLUMN}) AS last_position, NULL AS key_text
FROM (SELECT *, count(*) OVER (PARTITION BY {key}) AS dunnage_copies FROM {STAGE} s) s
WHERE dunnage_copies > 1 GROUP BY {key}
HAVING count(DISTINCT ROW({GROUP}, {})::text) > 1 ORDER BY 2 LIMIT 3",
        writer.names(&writer.plan.columns()) + &writer.and_marks(KEPT),
        POSITION_COLUMN,
        key,
        STAGE,
        GROUP
    );
    Repeats {
        differing,
        preference: sql!("{POSITION_COLUMN} DESC", POSITION_COLUMN),
    }
}
