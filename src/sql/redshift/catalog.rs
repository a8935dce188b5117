//! Redshift's catalog. Leader-only tables and functions fail beside others, so no query mixes them.

use super::{Redshift, literal};
use crate::model::schema::names::TableName;
use crate::model::schema::names::TableRef;
use crate::model::schema::table::{TableKind, TableSummary};
use crate::sql::fragment::quoted_table;
use crate::sql::rows::catalog::{
    CatalogColumn, ColumnRow, FactRow, KeyRow, SideEffectRow, TableRow,
};
use crate::sql::{CatalogSql, ExternalCatalog, Fragment, LoadLog, Query};

/// The part of a [`ColumnRow`] that only PostgreSQL has anything to say about.
const NOT_ON_REDSHIFT: &str = "false AS is_parsed_by_server, '[]' AS labels, false AS is_generated,
  false AS is_constrained,
  NULL AS sequence_name, false AS identifies, false AS refuses_updates";

impl CatalogSql for Redshift {
    /// Ids and estimates come from `pg_class`: SVV_TABLE_INFO needs a grant, and omits empty
    /// tables.
    fn tables(&self, only: Option<&TableRef>) -> Vec<Query<TableRow>> {
        let (local, external) = match only {
            Some(TableRef {
                schema: Some(schema),
                name,
            }) => {
                let schema = literal(schema);
                let name = literal(name);
                (
                    sql!("n.nspname = {schema} AND c.relname = {name}", schema, name),
                    Some(sql!(
                        " AND schemaname = {schema} AND tablename = {name}",
                        schema,
                        name
                    )),
                )
            }
            // An external schema cannot be on the search path.
            Some(TableRef { schema: None, name }) => (
                sql!(
                    "c.relname = {} AND pg_table_is_visible(c.oid)",
                    literal(name)
                ),
                None,
            ),
            None => (
                "n.nspname !~ '^pg_' AND n.nspname NOT IN ('information_schema', \
                 'catalog_history')"
                    .into(),
                Some(Fragment::default()),
            ),
        };
        let local = sql!(
            "SELECT n.nspname AS schema_name, c.relname AS table_name, c.oid AS table_id,
  CASE WHEN c.relkind = 'r' THEN 'table' ELSE 'view' END AS kind,
  CASE WHEN c.relkind = 'r' AND c.reltuples > 0 THEN c.reltuples::bigint END AS estimated_rows,
  'SQL_ASCII' AS server_encoding
FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
WHERE c.relkind IN ('r', 'v') AND {local}
ORDER BY 1, 2",
            local
        );
        let external = external.map(|filter| {
            sql!(
                "SELECT schemaname AS schema_name, tablename AS table_name, 0 AS table_id,
  'foreign' AS kind, NULL AS estimated_rows, 'SQL_ASCII' AS server_encoding
FROM svv_external_tables
WHERE redshift_database_name = current_database(){filter}
ORDER BY 1, 2",
                filter
            )
        });
        [local]
            .into_iter()
            .chain(external)
            .map(Query::from)
            .collect()
    }

    fn facts(&self, table: &TableSummary) -> Vec<(&'static str, Query<FactRow>)> {
        let table_id = table.id;
        let own = sql!(
            "FROM svv_redshift_columns WHERE database_name = current_database()
  AND schema_name = {} AND table_name = {}",
            literal(&table.name.schema),
            literal(&table.name.name)
        );
        let columns = sql!(
            "SELECT 'encoding' AS kind, column_name AS name, encoding AS detail {own}
UNION ALL SELECT 'sort key', column_name, abs(sortkey)::varchar {own} AND sortkey <> 0
UNION ALL SELECT 'distribution', NULL, 'KEY(' || column_name || ')' {own} AND distkey",
            own
        );
        let info = sql!("FROM svv_table_info WHERE table_id = {table_id}", table_id);
        // It counts blocks of a megabyte, and omits empty tables.
        let storage = sql!(
            "SELECT 'size' AS kind, NULL AS name, (size * 1048576)::varchar AS detail {info}
UNION ALL SELECT 'unsorted', NULL, unsorted::varchar {info}
UNION ALL SELECT 'distribution', NULL, diststyle {info}",
            info
        );
        let catalog = sql!(
            "SELECT CASE WHEN d.objsubid = 0 THEN 'comment' ELSE 'column comment' END AS kind,
  a.attname::varchar AS name, d.description AS detail
FROM pg_catalog.pg_description d
LEFT JOIN pg_catalog.pg_attribute a ON a.attrelid = d.objoid AND a.attnum = d.objsubid
WHERE d.objoid = {table_id}
UNION ALL SELECT 'foreign key', conname::varchar, pg_get_constraintdef(k.oid)
FROM pg_catalog.pg_constraint k WHERE conrelid = {table_id} AND contype = 'f'
UNION ALL SELECT 'definition', NULL, pg_get_viewdef(v.oid, true)
FROM pg_catalog.pg_class v WHERE v.oid = {table_id} AND relkind = 'v'
UNION ALL SELECT DISTINCT 'view', n.nspname::varchar || '.' || c.relname::varchar, NULL
FROM pg_catalog.pg_depend d JOIN pg_catalog.pg_rewrite r ON r.oid = d.objid
JOIN pg_catalog.pg_class c ON c.oid = r.ev_class
JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
WHERE d.refobjid = {table_id} AND c.oid <> {table_id}",
            table_id
        );
        match table.kind {
            TableKind::Foreign => Vec::new(),
            TableKind::View => vec![("Its definition", catalog.into())],
            TableKind::Table => vec![
                ("Its comments, foreign keys and views", catalog.into()),
                ("Its encodings and keys", columns.into()),
                (
                    "Its size and unsorted share, in SVV_TABLE_INFO,",
                    storage.into(),
                ),
            ],
        }
    }

    fn all_columns(&self, most: usize) -> Query<CatalogColumn> {
        sql!(
            "SELECT table_schema AS schema_name, table_name, column_name FROM svv_columns
WHERE table_schema NOT IN ('pg_catalog', 'pg_internal', 'information_schema') LIMIT {most}",
            most
        )
        .into()
    }

    fn columns(&self, table: &TableSummary) -> Query<ColumnRow> {
        let schema = literal(&table.name.schema);
        let name = literal(&table.name.name);
        if table.kind == TableKind::Foreign {
            // Hive's `float` has four bytes, and its `string` no stated width.
            return sql!(
                "SELECT columnname AS column_name, external_type AS declared,
  CASE external_type WHEN 'string' THEN 'text' WHEN 'float' THEN 'real'
    WHEN 'tinyint' THEN 'smallint' ELSE external_type END AS underlying,
  true AS allows_null, CASE WHEN part_key > 0 THEN 'partition key' END AS default_value,
  true AS refuses_values, NULL AS collation_name,
  {NOT_ON_REDSHIFT}
FROM svv_external_columns
WHERE redshift_database_name = current_database() AND schemaname = {schema} AND tablename = {name}
ORDER BY columnnum",
                NOT_ON_REDSHIFT,
                schema,
                name
            )
            .into();
        }
        sql!(
            "SELECT column_name, declared, declared AS underlying, \
             is_nullable <> 'NO' AS allows_null,
  column_default AS default_value,
  coalesce(column_default LIKE '\"identity\"(%', false) AS refuses_values, collation_name,
  {NOT_ON_REDSHIFT}
FROM (
  SELECT column_name, ordinal_position, is_nullable, column_default, collation_name, data_type || \
             CASE
    WHEN data_type = 'numeric' THEN '(' || numeric_precision::varchar || ',' || \
        numeric_scale::varchar || ')'
    WHEN character_maximum_length > 0 AND data_type <> 'super' \
        THEN '(' || character_maximum_length::varchar || ')'
    ELSE '' END AS declared
  FROM svv_columns WHERE table_schema = {schema} AND table_name = {name}) described
ORDER BY ordinal_position",
            NOT_ON_REDSHIFT,
            schema,
            name
        )
        .into()
    }

    fn keys(&self, table_id: u32) -> Query<KeyRow> {
        sql!(
            "SELECT k.conname AS key_name, k.contype = 'p' AS is_primary, k.contype = 'f' AS \
             is_foreign, a.attname AS column_name
FROM pg_catalog.pg_constraint k JOIN pg_catalog.pg_attribute a ON a.attrelid = k.conrelid \
    AND a.attnum = ANY (k.conkey)
WHERE k.conrelid = {table_id} AND k.contype IN ('p', 'u', 'f')
ORDER BY 2 DESC, 1, a.attnum",
            table_id
        )
        .into()
    }

    fn protection_trial(&self, table: &TableName) -> Option<Fragment> {
        Some(sql!("SELECT * FROM {} LIMIT 0", quoted_table(table)))
    }

    /// It has no triggers, rules, cascades or inheritance.
    fn side_effects(&self, _: u32) -> Option<Query<SideEffectRow>> {
        None
    }

    fn external_catalog(&self, schema: &str) -> Option<ExternalCatalog> {
        let schema = literal(schema);
        let here = sql!(
            "WHERE redshift_database_name = current_database() AND schemaname = {schema}",
            schema
        );
        Some(ExternalCatalog {
            exists: sql!(
                "SELECT count(*) > 0 FROM svv_external_schemas WHERE schemaname = {schema}",
                schema
            )
            .into(),
            tables: sql!(
                "SELECT tablename AS table_name, location, input_format, serialization_lib
FROM svv_external_tables\n{here} ORDER BY 1",
                here
            )
            .into(),
            columns: sql!(
                "SELECT tablename AS table_name, columnname AS column_name,
  external_type AS hive_type, part_key
FROM svv_external_columns\n{here} ORDER BY 1, part_key, columnnum",
                here
            )
            .into(),
        })
    }

    /// The SYS views, unlike the STL tables, exist on Serverless too. Their text is padded.
    fn load_log(&self) -> Option<LoadLog> {
        Some(LoadLog {
            failures: sql!(
                "SELECT h.query_id,
  to_char(h.start_time, 'YYYY-MM-DD\"T\"HH24:MI:SS\"Z\"') AS started_at,
  trim(h.table_name) AS table_name, trim(h.data_source) AS data_source, e.table_id,
  trim(e.file_name) AS file_name, trim(e.column_name) AS column_name,
  trim(e.column_length) AS column_length, trim(e.error_message) AS error_message
FROM sys_load_history h LEFT JOIN sys_load_error_detail e ON e.query_id = h.query_id
WHERE trim(h.database_name) = current_database() AND h.table_name NOT LIKE '%dunnage_probe%'
  AND trim(h.status) NOT IN ('running', 'completed') AND h.start_time > getdate() - interval '7 \
    days'
ORDER BY h.start_time DESC, h.query_id DESC LIMIT {}",
                LoadLog::MAX_ROWS
            )
            .into(),
            sees_all: sql!(
                "SELECT superuser OR syslog_access = 'UNRESTRICTED' FROM svv_user_info WHERE \
                 user_name = current_user"
            )
            .into(),
        })
    }
}
