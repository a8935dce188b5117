//! The rows of the catalog's queries, and of those about sessions.

use crate::sql::typed::Json;

rows! {
/// A CHECK, a foreign key or a domain, which incoming rows have to meet.
pub struct ConstraintRow {
    pub name: String,
    /// For a foreign key, the table that it refers to.
    pub parent: Option<String>,
    /// Those that it is about.
    pub columns: Json<Vec<String>>,
    /// The columns that it refers to in its own table, whose values may be coming in as well.
    pub own_referenced: Json<Vec<String>>,
    /// What is true of a row `s` of `incoming` that breaks it. A domain has none.
    pub condition: Option<String>,
}
    /// What a server says of itself.
    pub struct GreetingRow {
        pub version: String,
        pub process_id: i32,
        pub user_name: String,
        pub database_name: String,
    }



    /// A session that holds a lock which another waits for.
    pub struct BlockerRow {
        pub process_id: i32,
        pub user_name: Option<String>,
        pub application: Option<String>,
        pub state: Option<String>,
        pub transaction_seconds: Option<u64>,
    }

    /// A table that was looked up by its id.
    pub struct TableNameRow {
        pub schema_name: String,
        pub table_name: String,
    }

    /// A table, a view or a foreign table.
    pub struct TableRow {
        pub schema_name: String,
        pub table_name: String,
        pub table_id: u32,
        /// `table`, `partitioned`, `partition`, `view`, `materialised view` or `foreign`.
        pub kind: String,
        pub estimated_rows: Option<u64>,
        /// PostgreSQL's name for it. In `SQL_ASCII`, widths count bytes.
        pub server_encoding: String,
    }

    /// One fact about a table. `warehouse/details.rs` lists the kinds.
    pub struct FactRow {
        pub kind: String,
        pub name: Option<String>,
        pub detail: Option<String>,
    }

    /// A column that a query could name.
    pub struct CatalogColumn {
        pub schema_name: String,
        pub table_name: String,
        pub column_name: String,
    }

    /// A column of a table.
    pub struct ColumnRow {
        pub column_name: String,
        pub declared: String,
        /// The type beneath any domain.
        pub underlying: String,
        /// An enum, or an extension's type.
pub is_parsed_by_server: bool,
pub is_constrained: bool,
        pub allows_null: bool,
        pub default_value: Option<String>,
        pub is_generated: bool,
        pub sequence_name: Option<String>,
        pub refuses_values: bool,
        pub refuses_updates: bool,
        pub collation_name: Option<String>,
        /// Whether it is part of a foreign key or a unique index.
        pub identifies: bool,
        /// An enum's values.
        pub labels: Json<Vec<String>>,
    }

    /// One column of a unique or a foreign key. A key's rows come together.
    pub struct KeyRow {
        pub key_name: String,
        pub is_primary: bool,
        pub is_foreign: bool,
        pub column_name: String,
    }

    /// A trigger, a rule, a cascade or the like.
    pub struct SideEffectRow {
        pub description: String,
        pub on_insert: bool,
        pub on_update: bool,
        pub on_delete: bool,
        pub watches: Json<Vec<String>>,
        /// The columns whose update can move a row to another partition.
        pub partition_key: Json<Vec<String>>,
    }

    /// A view, with the statements that remove it and bring it back as it was.
    pub struct ViewRow {
        pub view_id: u32,
        /// How many views lie between it and the table, at the most, and itself.
        pub depth: u32,
        pub drop_statement: String,
        pub create_statements: Json<Vec<String>>,
    }

    /// One error of a failed COPY. The log leaves any of the texts empty.
    pub struct FailedCopyRow {
        pub query_id: u64,
        pub started_at: String,
        pub table_name: Option<String>,
        pub data_source: Option<String>,
        pub table_id: Option<u32>,
        pub file_name: Option<String>,
        pub column_name: Option<String>,
        pub column_length: Option<String>,
        pub error_message: Option<String>,
    }

    /// A table of a Glue or Athena schema.
    pub struct ExternalTableRow {
        pub table_name: String,
        pub location: Option<String>,
        pub input_format: Option<String>,
        pub serialization_lib: Option<String>,
    }

    /// A column of such a table.
    pub struct ExternalColumnRow {
        pub table_name: String,
        pub column_name: String,
        pub hive_type: Option<String>,
        /// Its place among the partition keys, or 0.
        pub part_key: Option<u32>,
    }
}
