//! Statements that both warehouses understand.

mod accepted;
pub mod changes;
mod compare;
mod diff;
mod keep;
mod ledger;
mod lineage;
mod merge;
pub mod publish;
mod rejects;
mod removal;
mod runs;
mod undo;

mod restore;
mod scans;
pub mod verify;
pub mod writer;

use self::accepted::AcceptedSql;
use self::keep::KeptSql;
use self::ledger::LedgerSql;
use self::lineage::LineageSql;
use self::rejects::RejectsSql;
use self::runs::RunsSql;
use self::scans::ScanSql;
use self::writer::Writer;
use super::Syntax;
use crate::model::load::plan::{LogicalPlan, Side};
use crate::model::schema::names::TableName;
use crate::model::schema::table::{Column, Sample, Table};
use crate::model::schema::types::ColumnType;
use crate::sql::fragment::{Ident, Joined, list, quoted_table};
use crate::sql::rows::catalog::TableNameRow;
use crate::sql::rows::load::ScopeCountRow;
use crate::sql::rows::load::UndoCountRow;
use crate::sql::{Cells, Fragment, Query};

/// A right on a table, a schema or the database.
pub struct Privilege {
    /// Whether the user has it.
    pub query: Query<bool>,
    pub grant: Fragment,
}

/// The statements that need nothing of a dialect but its [`Syntax`].
pub trait SharedSql:
    LedgerSql + RunsSql + LineageSql + AcceptedSql + ScanSql + KeptSql + RejectsSql
{
    /// Counts what an undo would do, and writes nothing. `None` for another kind of write.
    fn count_undo(&self, plan: &LogicalPlan) -> Option<Query<UndoCountRow>>;
    fn table_by_id(&self, table_id: u32) -> Query<TableNameRow>;

    /// The tables that have every one of these columns, whatever their case.
    fn tables_with(&self, columns: &[String]) -> Query<TableNameRow>;

    /// A few rows, every value as shortened text.
    fn sample(&self, table: &Table) -> Query<Cells>;

    fn is_empty(&self, table: &TableName) -> Query<bool>;

    /// Counts the table's rows in each scope that the load deletes.
    fn count_in_scope(&self, plan: &LogicalPlan) -> Query<ScopeCountRow>;

    /// Whether the column holds a value that its sequence has yet to give out.
    fn sequence_lags(&self, table: &TableName, column: &Column, sequence: &str) -> Query<bool>;

    /// The next two are for a person to run.
    fn advance_sequence(&self, table: &TableName, column: &Column, sequence: &str) -> Fragment;

    fn add_column(&self, table: &TableName, column: &str, ty: &ColumnType) -> Fragment;

    fn create_table(&self, table: &Table) -> Fragment;
    fn table_privileges(
        &self,
        table: &TableName,
        rights: &[&'static str],
        user: &str,
    ) -> Vec<Privilege>;

    fn database_privilege(&self, database: &str, right: &'static str, user: &str) -> Privilege;

    fn schema_privilege(&self, schema: &str, right: &'static str, user: &str) -> Privilege;

    fn create_probe_table(&self, table: &Fragment, ty: &ColumnType) -> Fragment;

    fn count_probe_table(&self, table: &Fragment) -> Query<u64>;
    fn drop_probe_table(&self, table: &Fragment) -> Fragment;
    /// Creates a temporary table with these columns, and rows whose `id` is 1 and 2. The query then
    /// gives its schema.
    fn create_probe_target(
        &self,
        name: &Fragment,
        columns: &[Column],
    ) -> ([Fragment; 2], Query<String>);
    /// Every value as text, in the order of the first column.
    fn probe_rows(&self, table: &Table) -> Query<Cells>;
}

impl<S: Syntax> SharedSql for S {
    fn count_undo(&self, plan: &LogicalPlan) -> Option<Query<UndoCountRow>> {
        let writer = Writer {
            plan,
            syntax: self,
            stage: &Fragment::default(),
        };
        Some(undo::preview(writer, plan.undoing()?).into())
    }
    fn tables_with(&self, columns: &[String]) -> Query<TableNameRow> {
        sql!(
            "SELECT n.nspname AS schema_name, c.relname AS table_name
FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
JOIN pg_catalog.pg_attribute a ON a.attrelid = c.oid
WHERE c.relkind IN ('r', 'p') AND n.nspname NOT IN ('pg_catalog', 'information_schema')
  AND c.relname NOT LIKE 'kept%until%' AND lower(a.attname) IN ({})
GROUP BY 1, 2 HAVING count(*) >= {} ORDER BY 1, 2",
            list(
                columns
                    .iter()
                    .map(|name| self.literal(&name.to_lowercase()))
            ),
            columns.len()
        )
        .into()
    }

    fn table_by_id(&self, table_id: u32) -> Query<TableNameRow> {
        sql!(
            "SELECT n.nspname AS schema_name, c.relname AS table_name \
             FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace \
             n ON n.oid = c.relnamespace WHERE c.oid = {table_id}",
            table_id
        )
        .into()
    }

    fn sample(&self, table: &Table) -> Query<Cells> {
        let value = |column: &Column| {
            sql!(
                "left({}, {})",
                self.as_text(&Ident::new(&column.name).into(), &column.ty),
                Sample::WIDTH
            )
        };
        sql!(
            "SELECT {} FROM {} LIMIT {}",
            list(table.columns.iter().map(value)),
            quoted_table(table.name()),
            Sample::ROWS
        )
        .into()
    }

    fn is_empty(&self, table: &TableName) -> Query<bool> {
        sql!(
            "SELECT count(*) = 0 FROM (SELECT 1 AS one FROM {} LIMIT 1) some_row",
            quoted_table(table)
        )
        .into()
    }

    fn count_in_scope(&self, plan: &LogicalPlan) -> Query<ScopeCountRow> {
        Writer {
            plan,
            syntax: self,
            stage: &Fragment::default(),
        }
        .count_in_scope(Side::Table)
        .into()
    }

    fn sequence_lags(&self, table: &TableName, column: &Column, sequence: &str) -> Query<bool> {
        let column = Ident::new(&column.name);
        let table = quoted_table(table);
        let sequence = Fragment::trusted(sequence.to_owned());
        sql!(
            "SELECT coalesce((SELECT max({column}) FROM {table}) > last_value - (NOT \
             is_called)::int, false) FROM {sequence}",
            column,
            table,
            sequence
        )
        .into()
    }

    fn advance_sequence(&self, table: &TableName, column: &Column, sequence: &str) -> Fragment {
        sql!(
            "SELECT setval({}, max({})) FROM {};",
            self.literal(sequence),
            Ident::new(&column.name),
            quoted_table(table)
        )
    }

    fn add_column(&self, table: &TableName, column: &str, ty: &ColumnType) -> Fragment {
        sql!(
            "ALTER TABLE {} ADD COLUMN {} {ty};",
            quoted_table(table),
            Ident::new(column),
            ty
        )
    }

    fn create_table(&self, table: &Table) -> Fragment {
        create_table(table)
    }

    fn table_privileges(
        &self,
        table: &TableName,
        rights: &[&'static str],
        user: &str,
    ) -> Vec<Privilege> {
        let usage = self.schema_privilege(&table.schema, "USAGE", user);
        let name = quoted_table(table);
        let user = Ident::new(user);
        let on_table = rights.iter().map(|right| Privilege {
            query: sql!(
                "SELECT has_table_privilege({}, '{right}')",
                self.literal(&name),
                right
            )
            .into(),
            grant: sql!("GRANT {right} ON {name} TO {user};", right, name, user),
        });
        [usage].into_iter().chain(on_table).collect()
    }

    fn database_privilege(&self, database: &str, right: &'static str, user: &str) -> Privilege {
        Privilege {
            query: sql!(
                "SELECT has_database_privilege({}, '{right}')",
                self.literal(database),
                right
            )
            .into(),
            grant: sql!(
                "GRANT {right} ON DATABASE {} TO {};",
                Ident::new(database),
                Ident::new(user),
                right
            ),
        }
    }

    fn schema_privilege(&self, schema: &str, right: &'static str, user: &str) -> Privilege {
        Privilege {
            query: sql!(
                "SELECT has_schema_privilege({}, '{right}')",
                self.literal(schema),
                right
            )
            .into(),
            grant: sql!(
                "GRANT {right} ON SCHEMA {} TO {};",
                Ident::new(schema),
                Ident::new(user),
                right
            ),
        }
    }

    fn count_probe_table(&self, table: &Fragment) -> Query<u64> {
        sql!("SELECT count(*) FROM {table}", table).into()
    }

    fn drop_probe_table(&self, table: &Fragment) -> Fragment {
        sql!("DROP TABLE IF EXISTS {table}", table)
    }

    fn create_probe_target(
        &self,
        name: &Fragment,
        columns: &[Column],
    ) -> ([Fragment; 2], Query<String>) {
        let definitions = list(
            columns
                .iter()
                .map(|column| sql!("{} {}", Ident::new(&column.name), column.ty)),
        );
        let found = sql!(
            "SELECT n.nspname FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid \
             = c.relnamespace WHERE c.relname = {}",
            self.literal(name)
        );
        let create = sql!(
            "CREATE TEMP TABLE {name} ({definitions})",
            name,
            definitions
        );
        (
            [
                create,
                sql!("INSERT INTO {name} (id) VALUES (1), (2)", name),
            ],
            found.into(),
        )
    }

    fn probe_rows(&self, table: &Table) -> Query<Cells> {
        let values = table
            .columns
            .iter()
            .map(|column| self.as_text(&Ident::new(&column.name).into(), &column.ty));
        sql!(
            "SELECT {} FROM {} ORDER BY 1",
            list(values),
            quoted_table(table.name())
        )
        .into()
    }

    fn create_probe_table(&self, table: &Fragment, ty: &ColumnType) -> Fragment {
        sql!("CREATE TEMP TABLE {table} (v {ty})", table, ty)
    }
}

fn create_table(table: &Table) -> Fragment {
    let line = |column: &Column| {
        sql!(
            "  {} {}{}",
            Ident::new(&column.name),
            column.ty,
            if column.nullable { "" } else { " NOT NULL" }
        )
    };
    let key = table.primary_key().map(|key| {
        sql!(
            "  PRIMARY KEY ({})",
            list(key.iter().map(|name| Ident::new(name)))
        )
    });
    let lines: Vec<Fragment> = table.columns.iter().map(line).chain(key).collect();
    sql!(
        "CREATE TABLE {} (\n{}\n)",
        quoted_table(table.name()),
        lines.joined(",\n")
    )
}
