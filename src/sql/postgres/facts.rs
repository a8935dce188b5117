//! A table's indexes, constraints, views and partitions, for a person to read.

use crate::sql::Query;
use crate::sql::rows::catalog::FactRow;

/// This much needs no lock on the table.
pub fn of_catalog(table_id: u32) -> Query<FactRow> {
    sql!(
        "SELECT CASE WHEN d.objsubid = 0 THEN 'comment' ELSE 'column comment' END AS kind,
  a.attname::text AS name, d.description AS detail
FROM pg_catalog.pg_description d
LEFT JOIN pg_catalog.pg_attribute a ON a.attrelid = d.objoid AND a.attnum = d.objsubid
WHERE d.objoid = {table_id} AND d.classoid = 'pg_catalog.pg_class'::regclass
UNION ALL SELECT 'hidden', attname::text, NULL FROM pg_catalog.pg_attribute
WHERE attrelid = {table_id} AND attnum > 0 AND NOT attisdropped
  AND NOT has_column_privilege(attrelid, attnum, 'SELECT')
UNION ALL SELECT DISTINCT 'view', format('%I.%I', n.nspname, c.relname), NULL
FROM pg_catalog.pg_depend d JOIN pg_catalog.pg_rewrite r ON r.oid = d.objid
JOIN pg_catalog.pg_class c ON c.oid = r.ev_class AND c.relkind IN ('v', 'm')
JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
WHERE d.refobjid = {table_id} AND c.oid <> {table_id}
  AND d.classid = 'pg_catalog.pg_rewrite'::regclass
ORDER BY 1, 2",
        table_id
    )
    .into()
}

/// The server may wait for a lock to write these out.
pub fn definitions(table_id: u32) -> Query<FactRow> {
    sql!(
        "WITH RECURSIVE family (id) AS (
  SELECT {table_id}::oid
  UNION SELECT inhrelid FROM pg_catalog.pg_inherits JOIN family ON inhparent = id)
SELECT 'size' AS kind, NULL AS name, sum(pg_total_relation_size(id))::text AS detail
FROM family JOIN pg_catalog.pg_class ON oid = id AND relkind IN ('r', 'm')
UNION ALL SELECT 'index', c.relname::text, pg_get_indexdef(c.oid)
FROM pg_catalog.pg_index JOIN pg_catalog.pg_class c ON c.oid = indexrelid
WHERE indrelid = {table_id}
UNION ALL SELECT CASE contype WHEN 'f' THEN 'foreign key' ELSE 'check' END, conname::text,
  pg_get_constraintdef(oid, true)
FROM pg_catalog.pg_constraint WHERE conrelid = {table_id} AND contype IN ('f', 'c')
UNION ALL SELECT 'definition', NULL, pg_get_viewdef(oid, true)
FROM pg_catalog.pg_class WHERE oid = {table_id} AND relkind IN ('v', 'm')
UNION ALL SELECT 'partition key', NULL, pg_get_partkeydef({table_id})
UNION ALL SELECT CASE inhparent WHEN {table_id} THEN 'partition' ELSE 'partition of' END,
  format('%I.%I', n.nspname, other.relname), pg_get_expr(child.relpartbound, child.oid)
FROM pg_catalog.pg_inherits
JOIN pg_catalog.pg_class child ON child.oid = inhrelid AND child.relispartition
JOIN pg_catalog.pg_class other
  ON other.oid = CASE inhparent WHEN {table_id} THEN inhrelid ELSE inhparent END
JOIN pg_catalog.pg_namespace n ON n.oid = other.relnamespace
WHERE {table_id} IN (inhparent, inhrelid)
ORDER BY 1, 2",
        table_id
    )
    .into()
}
