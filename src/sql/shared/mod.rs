//! Statements that both warehouses understand.

mod accepted;
mod compare;
mod ledger;
mod lineage;
mod merge;
pub mod publish;
pub mod quote;
mod restore;
mod survey;
pub mod verify;
pub mod writer;

use self::accepted::AcceptedSql;
use self::ledger::LedgerSql;
use self::lineage::LineageSql;
use self::quote::list;
use self::survey::SurveySql;
use self::writer::Writer;
use super::Syntax;
use crate::model::load::plan::{LogicalPlan, Side};
use crate::model::schema::names::TableName;
use crate::model::schema::table::{Column, Sample, Table};
use crate::model::schema::types::ColumnType;

/// Something that a load relies on. The statements are run, and the query has to give `expected`.
pub struct Probe {
    pub claim: &'static str,
    pub statements: Vec<String>,
    pub query: String,
    pub expected: &'static str,
}

/// A right on a table, a schema or the database.
pub struct Privilege {
    /// Whether the user has it.
    pub query: String,
    pub grant: String,
}

pub trait SharedSql: LedgerSql + LineageSql + AcceptedSql + SurveySql {
    /// Schema and name.
    fn table_by_id(&self, table_id: u32) -> String;

    /// A few rows, every value as shortened text.
    fn sample(&self, table: &Table) -> String;

    fn is_empty(&self, table: &TableName) -> String;

    /// Counts the table's rows in each scope that the load deletes: scope index, rows.
    fn census(&self, blueprint: &LogicalPlan) -> String;

    /// Whether the column holds a value that its sequence has yet to give out.
    fn sequence_lags(&self, table: &TableName, column: &Column, sequence: &str) -> String;

    /// The next two are for a person to run.
    fn advance_sequence(&self, table: &TableName, column: &Column, sequence: &str) -> String;

    fn add_column(&self, table: &TableName, column: &str, ty: &ColumnType) -> String;

    fn create_table(&self, table: &Table) -> String;
    fn table_privileges(&self, table: &TableName, rights: &[&str], user: &str) -> Vec<Privilege>;

    fn database_privilege(&self, database: &str, right: &str, user: &str) -> Privilege;

    fn schema_privilege(&self, schema: &str, right: &str, user: &str) -> Privilege;

    fn create_probe_table(&self, table: &str, ty: &ColumnType) -> String;

    fn count_probe_table(&self, table: &str) -> String;
}

impl<S: Syntax> SharedSql for S {
    fn table_by_id(&self, table_id: u32) -> String {
        format!(
            "SELECT n.nspname, c.relname FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace \
             n ON n.oid = c.relnamespace WHERE c.oid = {table_id}"
        )
    }

    fn sample(&self, table: &Table) -> String {
        let value = |column: &Column| {
            format!(
                "left({}, {})",
                self.as_text(&quote::name(&column.name), &column.ty),
                Sample::WIDTH
            )
        };
        format!(
            "SELECT {} FROM {} LIMIT {}",
            list(table.columns.iter().map(value)),
            quote::table(table.name()),
            Sample::ROWS
        )
    }

    fn is_empty(&self, table: &TableName) -> String {
        format!(
            "SELECT count(*) = 0 FROM (SELECT 1 AS one FROM {} LIMIT 1) some_row",
            quote::table(table)
        )
    }

    fn census(&self, blueprint: &LogicalPlan) -> String {
        Writer {
            blueprint,
            syntax: self,
            stage: "",
        }
        .census(Side::Table)
    }

    fn sequence_lags(&self, table: &TableName, column: &Column, sequence: &str) -> String {
        let column = quote::name(&column.name);
        let table = quote::table(table);
        format!(
            "SELECT coalesce((SELECT max({column}) FROM {table}) > last_value - (NOT \
             is_called)::int, false) FROM {sequence}"
        )
    }

    fn advance_sequence(&self, table: &TableName, column: &Column, sequence: &str) -> String {
        format!(
            "SELECT setval({}, max({})) FROM {};",
            self.literal(sequence),
            quote::name(&column.name),
            quote::table(table)
        )
    }

    fn add_column(&self, table: &TableName, column: &str, ty: &ColumnType) -> String {
        format!(
            "ALTER TABLE {} ADD COLUMN {} {ty};",
            quote::table(table),
            quote::name(column)
        )
    }

    fn create_table(&self, table: &Table) -> String {
        create_table(table)
    }

    fn table_privileges(&self, table: &TableName, rights: &[&str], user: &str) -> Vec<Privilege> {
        let usage = self.schema_privilege(&table.schema, "USAGE", user);
        let name = quote::table(table);
        let user = quote::name(user);
        let on_table = rights.iter().map(|right| Privilege {
            query: format!(
                "SELECT has_table_privilege({}, '{right}')",
                self.literal(&name)
            ),
            grant: format!("GRANT {right} ON {name} TO {user};"),
        });
        [usage].into_iter().chain(on_table).collect()
    }

    fn database_privilege(&self, database: &str, right: &str, user: &str) -> Privilege {
        Privilege {
            query: format!(
                "SELECT has_database_privilege({}, '{right}')",
                self.literal(database)
            ),
            grant: format!(
                "GRANT {right} ON DATABASE {} TO {};",
                quote::name(database),
                quote::name(user)
            ),
        }
    }

    fn schema_privilege(&self, schema: &str, right: &str, user: &str) -> Privilege {
        Privilege {
            query: format!(
                "SELECT has_schema_privilege({}, '{right}')",
                self.literal(schema)
            ),
            grant: format!(
                "GRANT {right} ON SCHEMA {} TO {};",
                quote::name(schema),
                quote::name(user)
            ),
        }
    }

    fn count_probe_table(&self, table: &str) -> String {
        format!("SELECT count(*) FROM {table}")
    }

    fn create_probe_table(&self, table: &str, ty: &ColumnType) -> String {
        format!("CREATE TEMP TABLE {table} (v {ty})")
    }
}

/// The probes that hold for any warehouse.
pub fn common_probes(syntax: &dyn Syntax, table: &str) -> Vec<Probe> {
    let insert = |text: &str| format!("INSERT INTO {table} VALUES ({})", syntax.literal(text));
    let clear = format!("DELETE FROM {table}");
    vec![
        Probe {
            claim: "Quotes and backslashes stay text",
            statements: vec![clear.clone(), insert(r"a\'b")],
            query: format!("SELECT v FROM {table}"),
            expected: r"a\'b",
        },
        Probe {
            claim: "A rolled-back DELETE leaves its rows",
            statements: vec![super::BEGIN.into(), clear.clone(), super::ROLLBACK.into()],
            query: format!("SELECT count(*) FROM {table}"),
            expected: "1",
        },
        Probe {
            claim: "NULL keys match each other, and not empty text",
            statements: vec![
                clear,
                insert(""),
                format!("INSERT INTO {table} VALUES (NULL)"),
            ],
            query: format!(
                "SELECT count(*) FROM {table} a JOIN {table} b ON {}",
                syntax.null_safe_equals("a.v", "b.v", &ColumnType::Varchar(None))
            ),
            expected: "2",
        },
    ]
}

fn create_table(table: &Table) -> String {
    let line = |column: &Column| {
        format!(
            "  {} {}{}",
            quote::name(&column.name),
            column.ty,
            if column.nullable { "" } else { " NOT NULL" }
        )
    };
    let key = table.primary_key().map(|key| {
        format!(
            "  PRIMARY KEY ({})",
            list(key.iter().map(|name| quote::name(name)))
        )
    });
    let lines: Vec<String> = table.columns.iter().map(line).chain(key).collect();
    format!(
        "CREATE TABLE {} (\n{}\n)",
        quote::table(table.name()),
        lines.join(",\n")
    )
}
