//! Keeping rows for an undo: those that a write may touch, as they are before it and after it.

use super::compare::comparable;
use super::diff;
use super::writer::{Writer, task, where_all};
use crate::model::load::mode::{Delete, Write};
use crate::model::load::plan::{Action, Moment, Side, Task};
use crate::model::load::undo::{Keeping, KeptTable};
use crate::model::schema::types::ColumnType;
use crate::sql::fragment::{Ident, Joined, grantee, list, quoted_table};
use crate::sql::rows::catalog::TableNameRow;
use crate::sql::rows::load::KeptCountRow;
use crate::sql::{Fragment, Query, Syntax};

/// The kept table's own column, which says when the row was copied.
pub const SIDE: &str = "dunnage_side";
pub const FORMER: &str = "'before'";
pub const WRITTEN: &str = "'after'";

/// Whether the write touches just the rows that it replaces, or all, and needs no list of them.
fn goes_by_scope(writer: Writer) -> bool {
    let plan = writer.plan;
    plan.delete != Delete::Nothing || plan.creates || plan.identity().is_empty()
}

/// A key is compared as the load's own statements compare it.
fn identifying(writer: Writer, index: usize, value: Fragment) -> (Fragment, ColumnType) {
    if writer.plan.rules.key.is_empty() {
        comparable(writer, index, value)
    } else {
        (value, writer.column(index).ty.clone())
    }
}

/// Without a key, a row goes by all its values, and its twins in the table are kept with it. An
/// undo can then tell if someone has deleted one of them.
fn list_touched(writer: Writer) -> Task {
    let plan = writer.plan;
    let values = |value: &dyn Fn(usize) -> Fragment| {
        list(plan.identity().into_iter().map(|index| {
            sql!(
                "{} AS dunnage_{index}",
                identifying(writer, index, value(index)).0,
                index
            )
        }))
    };
    let staged = sql!(
        "SELECT DISTINCT {} FROM {} s",
        values(&|index| writer.staged(index)),
        writer.stage
    );
    let mut queries = vec![staged.clone()];
    if plan.write == Write::AbsentKeys {
        let absent = |&key| {
            let conditions = writer.staged_rows(None, key).into_iter();
            staged.clone() + &where_all(conditions.chain([sql!("NOT {}", writer.exists(key))]))
        };
        queries = writer.key_matches().iter().map(absent).collect();
    }
    queries.extend(plan.comparing.iter().map(|comparing| {
        sql!(
            "SELECT {} FROM {}",
            values(&|index| writer.name(index)),
            diff::to_delete(writer, comparing)
        )
    }));
    let create = sql!(
        "CREATE TEMP TABLE {} AS\n{}",
        writer.temporary("touched"),
        queries.joined("\nUNION ")
    );
    task(
        "List the rows that are about to be touched",
        Action::Run,
        writer.with_memory(create),
    )
}

fn copy(writer: Writer, keeping: &Keeping, side: &'static str) -> Fragment {
    let plan = writer.plan;
    let same = |index: usize| {
        let (stored, ty) = identifying(writer, index, sql!("t.{}", writer.name(index)));
        let may_be_null = plan.with_nulls.contains(&index)
            || (plan.comparing.is_some() && writer.column(index).nullable);
        writer.equals(&stored, &sql!("s.dunnage_{index}", index), &ty, may_be_null)
    };
    let rows = if goes_by_scope(writer) {
        where_all(writer.in_scope(Side::Table))
    } else {
        let same = plan.identity().into_iter().map(same);
        sql!(
            "\nJOIN {} s ON {}",
            writer.temporary("touched"),
            same.joined(" AND ")
        )
    };
    sql!(
        "INSERT INTO {}\nSELECT {side}, t.* FROM {} t{rows}",
        quoted_table(&keeping.table.name),
        writer.table(),
        side,
        rows
    )
}

pub fn before(writer: Writer, keeping: &Keeping) -> Vec<Task> {
    let plan = writer.plan;
    let create = sql!(
        "CREATE {}TABLE {} AS\nSELECT {FORMER}::varchar(6) AS {SIDE}, t.* FROM {} t WHERE false",
        if keeping.is_published {
            "UNLOGGED "
        } else {
            ""
        },
        quoted_table(&keeping.table.name),
        writer.table(),
        FORMER,
        SIDE
    );
    let mut tasks = vec![task(
        "Create a table for what an undo needs",
        Action::Run,
        create,
    )];
    let protections = writer
        .syntax
        .protect(keeping, &plan.rules.table)
        .into_iter();
    tasks.extend(protections.map(|statement| {
        task(
            "Open it only to those who may read the table",
            Action::Run,
            statement,
        )
    }));
    tasks.extend((!goes_by_scope(writer)).then(|| list_touched(writer)));
    if plan.write != Write::AbsentKeys {
        tasks.push(task(
            "Keep those rows as they are",
            Action::Keep(Moment::Before),
            copy(writer, keeping, FORMER),
        ));
    }
    tasks
}

pub fn after(writer: Writer, keeping: &Keeping) -> Task {
    task(
        "Keep the rows as they have been written",
        Action::Keep(Moment::After),
        copy(writer, keeping, WRITTEN),
    )
}

impl<S: Syntax> KeptSql for S {}

/// Finding, making room for and dropping tables of kept rows.
pub trait KeptSql: Syntax {
    fn kept_tables(&self, ledger_schema: &str) -> Query<TableNameRow> {
        sql!(
            "SELECT n.nspname AS schema_name, c.relname AS table_name FROM pg_catalog.pg_class c
JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
WHERE n.nspname IN ({}, {}) AND c.relkind = 'r' AND c.relname LIKE 'kept%'",
            self.literal(&KeptTable::schema(ledger_schema)),
            self.literal(ledger_schema)
        )
        .into()
    }

    fn create_kept_schema(&self, schema: &str) -> Fragment {
        sql!("CREATE SCHEMA {}", Ident::new(schema))
    }

    fn grant_kept_schema(&self, schema: &str, user: Option<&str>, may_keep: bool) -> Fragment {
        let rights = if may_keep { "USAGE, CREATE" } else { "USAGE" };
        sql!(
            "GRANT {rights} ON SCHEMA {} TO {}",
            Ident::new(schema),
            grantee(user),
            rights
        )
    }

    fn count_kept(&self, kept: &KeptTable) -> Query<KeptCountRow> {
        sql!(
            "SELECT count(CASE WHEN {SIDE} = {FORMER} THEN 1 END) AS former,
  count(CASE WHEN {SIDE} = {WRITTEN} THEN 1 END) AS written FROM {}",
            quoted_table(&kept.name),
            SIDE,
            FORMER,
            WRITTEN
        )
        .into()
    }

    fn drop_kept(&self, kept: &KeptTable) -> Fragment {
        sql!("DROP TABLE IF EXISTS {}", quoted_table(&kept.name))
    }
}
