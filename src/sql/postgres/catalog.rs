//! PostgreSQL's catalog.

use super::{Postgres, literal};
use crate::model::schema::names::TableRef;
use crate::model::schema::table::TableSummary;
use crate::sql::ConstraintTrial;
use crate::sql::rows::catalog::{
    CatalogColumn, ColumnRow, FactRow, KeyRow, SideEffectRow, TableRow, ViewRow,
};
use crate::sql::rows::ledger::GrantRow;
use crate::sql::rows::ledger::KeepingFactRow;
use crate::sql::{CatalogSql, ExternalCatalog, Fragment, LoadLog, Query, Syntax};

/// A recursive query for the table and all that inherit from it.
fn family(table_id: u32) -> Fragment {
    sql!(
        "family (id) AS (\n  SELECT {table_id}::oid UNION SELECT inhrelid FROM \
         pg_catalog.pg_inherits JOIN family ON inhparent = id)",
        table_id
    )
}

/// Whether a stored expression reads a column. Number 0 stands for the whole row.
fn mentions(expression: &'static str, column: &'static str) -> Fragment {
    sql!(
        "{expression}::text ~ (':varattno (0|' || {column} || ') ')",
        expression,
        column
    )
}

/// Statistics only: asking for a table's size would queue behind whoever has it locked.
fn listed(filter: &Fragment) -> Query<TableRow> {
    sql!(
        "SELECT n.nspname AS schema_name, c.relname AS table_name, c.oid AS table_id,
  CASE WHEN c.relispartition AND c.relkind <> 'f' THEN 'partition'
    ELSE CASE c.relkind WHEN 'r' THEN 'table' WHEN 'p' THEN 'partitioned' WHEN 'f' THEN 'foreign'
    WHEN 'm' THEN 'materialised view' ELSE 'view' END END AS kind,
  CASE WHEN c.relkind = 'p' THEN (
         WITH RECURSIVE parts (id) AS (SELECT c.oid UNION SELECT inhrelid \
             FROM pg_catalog.pg_inherits JOIN parts ON inhparent = id)
         SELECT sum(greatest(pg_stat_get_live_tuples(id), reltuples::bigint))
         FROM parts JOIN pg_catalog.pg_class part ON part.oid = id AND part.relkind = 'r')
       WHEN pg_stat_get_live_tuples(c.oid) > 0 THEN pg_stat_get_live_tuples(c.oid)
       WHEN c.reltuples >= 0 AND c.relkind <> 'v' THEN c.reltuples::bigint END AS estimated_rows,
  current_setting('server_encoding') AS server_encoding
FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND {filter}
ORDER BY 1, 2",
        filter
    )
    .into()
}

impl CatalogSql for Postgres {
    fn tables(&self, only: Option<&TableRef>) -> Vec<Query<TableRow>> {
        let filter = match only {
            Some(TableRef {
                schema: Some(schema),
                name,
            }) => {
                sql!(
                    "n.nspname = {} AND c.relname = {}",
                    literal(schema),
                    literal(name)
                )
            }
            Some(TableRef { schema: None, name }) => {
                sql!(
                    "c.relname = {} AND pg_table_is_visible(c.oid)",
                    literal(name)
                )
            }
            None => {
                sql!(
                    "n.nspname !~ '^pg_' AND n.nspname <> 'information_schema' \
                     AND NOT c.relispartition"
                )
            }
        };
        vec![listed(&filter)]
    }

    fn partitions(&self) -> Option<Query<TableRow>> {
        Some(listed(&"c.relispartition".into()))
    }

    fn facts(&self, table: &TableSummary) -> Vec<(&'static str, Query<FactRow>)> {
        vec![
            ("Its comments and views", super::facts::of_catalog(table.id)),
            (
                "Its size, indexes, constraints and partitions",
                super::facts::definitions(table.id),
            ),
        ]
    }

    fn all_columns(&self, most: usize) -> Query<CatalogColumn> {
        sql!(
            "SELECT n.nspname AS schema_name, c.relname AS table_name, a.attname AS column_name
FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
JOIN pg_catalog.pg_attribute a ON a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped
WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND NOT c.relispartition
  AND n.nspname !~ '^pg_' AND n.nspname <> 'information_schema' LIMIT {most}",
            most
        )
        .into()
    }

    fn columns(&self, table: &TableSummary) -> Query<ColumnRow> {
        let table_id = table.id;
        let family = family(table_id);
        let in_index = mentions("indexprs", "attnum");
        let in_generated = mentions("d.adbin", "a.attnum");
        // The recursion looks through domains, which carry widths and NOT NULL of their own.
        // A unique index can be on one partition, on an expression, or on a column that is
        // generated from others.
        sql!(
            "WITH RECURSIVE layers (attnum, type, modifier, required) AS (
  SELECT attnum, atttypid, atttypmod, attnotnull FROM pg_catalog.pg_attribute
  WHERE attrelid = {table_id} AND attnum > 0 AND NOT attisdropped
  UNION ALL
  SELECT l.attnum, t.typbasetype, t.typtypmod, l.required OR t.typnotnull
  FROM layers l JOIN pg_catalog.pg_type t ON t.oid = l.type AND t.typtype = 'd'),
{family},
indexed (relid, attnum) AS (
  SELECT attrelid, attnum FROM pg_catalog.pg_index JOIN pg_catalog.pg_attribute \
      ON attrelid = indrelid
  WHERE indrelid IN (SELECT id FROM family) AND (indisunique OR indisexclusion)
    AND (attnum = ANY ((indkey::int2[])[0:indnkeyatts - 1]) OR {in_index})),
identifying (name) AS (
  SELECT attname FROM indexed i JOIN pg_catalog.pg_attribute a ON a.attrelid = i.relid
  LEFT JOIN pg_catalog.pg_attrdef d ON d.adrelid = i.relid AND d.adnum = i.attnum
  WHERE a.attnum = i.attnum OR {in_generated}
  UNION
  SELECT attname FROM pg_catalog.pg_constraint JOIN pg_catalog.pg_attribute \
      ON attrelid = conrelid AND attnum = ANY (conkey)
  WHERE conrelid IN (SELECT id FROM family) AND contype = 'f')
SELECT a.attname AS column_name, format_type(a.atttypid, a.atttypmod) AS declared,
  format_type(l.type, l.modifier) AS underlying, t.typtype = 'e' OR (t.typtype = 'b' AND \
             t.typcategory <> 'A' AND EXISTS (
    SELECT FROM pg_catalog.pg_depend
    WHERE classid = t.tableoid AND objid = t.oid AND deptype = 'e')) AS is_parsed_by_server,
  own.typtype = 'd' OR EXISTS (
    SELECT FROM pg_catalog.pg_constraint
    WHERE conrelid = a.attrelid AND contype IN ('c', 'f') AND a.attnum = ANY (conkey))
    AS is_constrained,
  NOT l.required AS allows_null,
  CASE WHEN a.attidentity <> '' THEN 'identity'
    ELSE coalesce(pg_get_expr(d.adbin, d.adrelid), own.typdefault) END AS default_value,
  a.attgenerated <> '' AS is_generated,
  pg_get_serial_sequence(a.attrelid::regclass::text, a.attname) AS sequence_name,
  false AS refuses_values, a.attidentity = 'a' AS refuses_updates, NULL AS collation_name, \
             a.attname IN (SELECT name FROM identifying) AS identifies,
  (SELECT coalesce(json_agg(enumlabel ORDER BY enumsortorder)::text, '[]')
   FROM pg_catalog.pg_enum WHERE enumtypid = t.oid) AS labels
FROM layers l
JOIN pg_catalog.pg_type t ON t.oid = l.type AND t.typtype <> 'd'
JOIN pg_catalog.pg_attribute a ON a.attrelid = {table_id} AND a.attnum = l.attnum
JOIN pg_catalog.pg_type own ON own.oid = a.atttypid
LEFT JOIN pg_catalog.pg_attrdef d ON d.adrelid = a.attrelid AND d.adnum = a.attnum
ORDER BY a.attnum",
            table_id,
            family,
            in_index,
            in_generated
        )
        .into()
    }

    fn keys(&self, table_id: u32) -> Query<KeyRow> {
        sql!(
            "SELECT indexrelid AS key_name, indisprimary AS is_primary, false AS is_foreign, \
             a.attname AS column_name
FROM pg_catalog.pg_index, unnest(indkey::int2[]) WITH ORDINALITY k (attnum, n), \
    pg_catalog.pg_attribute a
WHERE indrelid = {table_id} AND indisunique AND indisvalid AND indpred IS NULL AND indexprs IS NULL
  AND k.n <= indnkeyatts AND a.attrelid = indrelid AND a.attnum = k.attnum
ORDER BY 2 DESC, 1, k.n",
            table_id
        )
        .into()
    }

    fn side_effects(&self, table_id: u32) -> Option<Query<SideEffectRow>> {
        let family = family(table_id);
        let in_partition_key = mentions("partexprs", "attnum");
        // Before version 15 a trigger that a partition inherits is marked as internal, so the
        // server's own triggers are told by their constraints.
        Some(
            sql!(
                "WITH RECURSIVE {family}
SELECT *, (
  SELECT coalesce(json_agg(DISTINCT attname)::text, '[]')
  FROM pg_catalog.pg_partitioned_table JOIN pg_catalog.pg_attribute ON attrelid = partrelid
  WHERE partrelid IN (SELECT id FROM family) AND (attnum = ANY (partattrs::int2[]) \
      OR {in_partition_key})) AS partition_key
FROM (
SELECT 'trigger ' || tgname, tgtype & 4 <> 0, tgtype & 16 <> 0, tgtype & 8 <> 0, '[]'
FROM pg_catalog.pg_trigger WHERE tgrelid IN (SELECT id FROM family) AND tgenabled IN ('O', 'A')
  AND NOT EXISTS (SELECT FROM pg_catalog.pg_constraint c WHERE c.oid = tgconstraint \
      AND contype <> 't')
UNION
SELECT 'rule ' || rulename, ev_type = '3', ev_type = '2', ev_type = '4', '[]'
FROM pg_catalog.pg_rewrite WHERE ev_class = {table_id} AND ev_type <> '1' AND ev_enabled IN ('O', \
    'A')
UNION
SELECT 'a cascade to ' || conrelid::regclass, false, confupdtype NOT IN ('a', 'r'), \
    confdeltype NOT IN ('a', 'r'),
  (SELECT json_agg(attname ORDER BY attnum)::text FROM pg_catalog.pg_attribute \
      WHERE attrelid = confrelid AND attnum = ANY (confkey))
FROM pg_catalog.pg_constraint WHERE contype = 'f' AND confrelid IN (SELECT id FROM family)
  AND (confupdtype NOT IN ('a', 'r') OR confdeltype NOT IN ('a', 'r'))
UNION
SELECT 'row security', true, true, true, '[]' WHERE row_security_active({table_id}::oid)
UNION
SELECT 'child table ' || inhrelid::regclass, false, true, true, '[]'
FROM pg_catalog.pg_inherits JOIN pg_catalog.pg_class c ON c.oid = inhrelid
WHERE inhparent = {table_id} AND NOT c.relispartition) hazards (description, on_insert, \
    on_update, on_delete, watches)
ORDER BY 1, 5",
                family,
                in_partition_key,
                table_id
            )
            .into(),
        )
    }

    fn constraint_trial(&self) -> Option<&dyn ConstraintTrial> {
        Some(self)
    }

    fn external_catalog(&self, _: &str) -> Option<ExternalCatalog> {
        None
    }

    fn ledger_readers(&self, schema: &str) -> Option<Query<GrantRow>> {
        let query = sql!(
        "SELECT CASE WHEN p.grantee <> 0 THEN pg_catalog.pg_get_userbyid(p.grantee) END AS grantee,
  bool_or(p.privilege_type = 'INSERT') AS may_insert
FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace,
  pg_catalog.aclexplode(coalesce(c.relacl, pg_catalog.acldefault('r', c.relowner))) p
WHERE n.nspname = {} AND c.relname = 'loads' AND p.privilege_type IN ('SELECT', 'INSERT')
GROUP BY 1",
        self.literal(schema)
    );
        Some(query.into())
    }

    fn keeping_facts(&self, table_id: u32) -> Option<Query<KeepingFactRow>> {
        let query = sql!(
            "SELECT fact, CASE WHEN grantee <> 0 THEN pg_catalog.pg_get_userbyid(grantee) END AS \
             grantee
FROM (
  SELECT 'reader' AS fact, p.grantee FROM pg_catalog.pg_class c,
    pg_catalog.aclexplode(coalesce(c.relacl, pg_catalog.acldefault('r', c.relowner))) p
  WHERE c.oid = {table_id} AND p.privilege_type = 'SELECT'
  UNION SELECT 'default', p.grantee
  FROM pg_catalog.pg_default_acl, pg_catalog.aclexplode(defaclacl) p
  WHERE defaclobjtype = 'r' AND pg_catalog.pg_get_userbyid(defaclrole) = current_user
  UNION SELECT 'published', 0 FROM pg_catalog.pg_publication WHERE puballtables) facts
WHERE pg_catalog.pg_get_userbyid(grantee) <> current_user ORDER BY 1, 2",
            table_id
        );
        Some(query.into())
    }

    fn dependent_views(&self, table_id: u32, columns: &[&str]) -> Option<Query<ViewRow>> {
        Some(super::views::dependent_views(table_id, columns))
    }

    fn load_log(&self) -> Option<LoadLog> {
        None
    }
}
