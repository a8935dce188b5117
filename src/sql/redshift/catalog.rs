//! Redshift's catalog. Leader-only tables and functions fail beside others, so no query mixes them.

use super::{Redshift, literal};
use crate::model::schema::names::TableRef;
use crate::model::schema::table::{TableKind, TableSummary};
use crate::sql::{CatalogSql, ExternalCatalog, LoadLog};

impl CatalogSql for Redshift {
    /// Ids and estimates come from `pg_class`: SVV_TABLE_INFO needs a grant, and omits empty
    /// tables.
    fn tables(&self, only: Option<&TableRef>) -> Vec<String> {
        let (local, external) = match only {
            Some(TableRef {
                schema: Some(schema),
                name,
            }) => {
                let schema = literal(schema);
                let name = literal(name);
                (
                    format!("n.nspname = {schema} AND c.relname = {name}"),
                    Some(format!(" AND schemaname = {schema} AND tablename = {name}")),
                )
            }
            // An external schema cannot be on the search path.
            Some(TableRef { schema: None, name }) => (
                format!(
                    "c.relname = {} AND pg_table_is_visible(c.oid)",
                    literal(name)
                ),
                None,
            ),
            None => (
                "n.nspname !~ '^pg_' AND n.nspname NOT IN ('information_schema', \
                 'catalog_history')"
                    .into(),
                Some(String::new()),
            ),
        };
        let local = format!(
            "SELECT n.nspname, c.relname, c.oid, CASE WHEN c.relkind = 'r' THEN 'table' ELSE 'view' END,
  CASE WHEN c.relkind = 'r' AND c.reltuples > 0 THEN c.reltuples::bigint END, true
FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
WHERE c.relkind IN ('r', 'v') AND {local}
ORDER BY 1, 2"
        );
        let external = external.map(|filter| {
            format!(
                "SELECT schemaname, tablename, 0, 'foreign', NULL, true FROM svv_external_tables
WHERE redshift_database_name = current_database(){filter}
ORDER BY 1, 2"
            )
        });
        [local].into_iter().chain(external).collect()
    }

    fn columns(&self, table: &TableSummary) -> String {
        let schema = literal(&table.name.schema);
        let name = literal(&table.name.name);
        if table.kind == TableKind::Foreign {
            // Hive's `float` has four bytes, and its `string` no stated width.
            return format!(
                "SELECT columnname, external_type,
  CASE external_type WHEN 'string' THEN 'text' WHEN 'float' THEN 'real' WHEN 'tinyint' THEN 'smallint' ELSE external_type END,
  false, true, CASE WHEN part_key > 0 THEN 'partition key' END, false, NULL, true
FROM svv_external_columns
WHERE redshift_database_name = current_database() AND schemaname = {schema} AND tablename = {name}
ORDER BY columnnum"
            );
        }
        format!(
            "SELECT column_name, declared, declared, false, is_nullable <> 'NO', column_default, false, NULL,
  coalesce(column_default LIKE '\"identity\"(%', false)
FROM (
  SELECT column_name, ordinal_position, is_nullable, column_default, data_type || CASE
    WHEN data_type = 'numeric' THEN '(' || numeric_precision::varchar || ',' || numeric_scale::varchar || ')'
    WHEN character_maximum_length > 0 AND data_type <> 'super' THEN '(' || character_maximum_length::varchar || ')'
    ELSE '' END AS declared
  FROM svv_columns WHERE table_schema = {schema} AND table_name = {name}) described
ORDER BY ordinal_position"
        )
    }

    fn keys(&self, table_id: u32) -> String {
        format!(
            "SELECT k.conname, k.contype = 'p', a.attname
FROM pg_catalog.pg_constraint k JOIN pg_catalog.pg_attribute a ON a.attrelid = k.conrelid AND a.attnum = ANY (k.conkey)
WHERE k.conrelid = {table_id} AND k.contype IN ('p', 'u')
ORDER BY 2 DESC, 1, a.attnum"
        )
    }

    /// It has no triggers, rules, cascades or inheritance.
    fn hazards(&self, _: u32) -> Option<String> {
        None
    }

    fn external_catalog(&self, schema: &str) -> Option<ExternalCatalog> {
        let schema = literal(schema);
        let here =
            format!("WHERE redshift_database_name = current_database() AND schemaname = {schema}");
        Some(ExternalCatalog {
            exists: format!(
                "SELECT count(*) > 0 FROM svv_external_schemas WHERE schemaname = {schema}"
            ),
            tables: format!(
                "SELECT tablename, location, input_format, serialization_lib FROM \
                 svv_external_tables\n{here} ORDER BY 1"
            ),
            columns: format!(
                "SELECT tablename, columnname, external_type, part_key FROM \
                 svv_external_columns\n{here} ORDER BY 1, part_key, columnnum"
            ),
        })
    }

    /// The SYS views, unlike the STL tables, exist on Serverless too. Their text is padded.
    fn load_log(&self) -> Option<LoadLog> {
        Some(LoadLog {
            failures: format!("SELECT h.query_id, to_char(h.start_time, 'YYYY-MM-DD\"T\"HH24:MI:SS\"Z\"'), trim(h.table_name), trim(h.data_source),
  e.table_id, trim(e.file_name), trim(e.column_name), trim(e.column_length), trim(e.error_message)
FROM sys_load_history h LEFT JOIN sys_load_error_detail e ON e.query_id = h.query_id
WHERE trim(h.status) NOT IN ('running', 'completed') AND h.start_time > getdate() - interval '7 days'
ORDER BY h.start_time DESC, h.query_id DESC LIMIT {}", LoadLog::MOST_ROWS),
            sees_all: "SELECT superuser OR syslog_access = 'UNRESTRICTED' FROM svv_user_info WHERE \
                 user_name = current_user".into(),
        })
    }
}
