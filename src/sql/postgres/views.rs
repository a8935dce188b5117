//! The views that stand in the way of `ALTER COLUMN … TYPE`, and how to make each one again.

use super::Postgres;
use crate::sql::fragment::list;
use crate::sql::rows::catalog::ViewRow;
use crate::sql::{Query, Syntax};

/// The server writes every statement itself, so it does the quoting.
const VIEW_STATEMENTS: &str = "
SELECT c.oid AS view_id, v.depth, format('DROP %s %s;', k.kind, k.name) AS drop_statement,
  to_json(ARRAY[
    format(E'CREATE %s %s%s AS\\n%s%s;', k.kind, k.name,
      ' WITH (' || array_to_string(c.reloptions, ', ') || ')', rtrim(pg_get_viewdef(c.oid), ';'),
      CASE WHEN NOT c.relispopulated THEN ' WITH NO DATA' END),
    format('ALTER %s %s OWNER TO %I;', k.kind, k.name, pg_get_userbyid(c.relowner))]
  || ARRAY(
    SELECT format('GRANT %s%s ON %s TO %s%s;', g.privilege_type, g.of_column, k.name,
      CASE g.grantee WHEN 0 THEN 'PUBLIC' ELSE quote_ident(pg_get_userbyid(g.grantee)) END,
      CASE WHEN g.is_grantable THEN ' WITH GRANT OPTION' END)
    FROM (SELECT '' AS of_column, p.* FROM aclexplode(c.relacl) p
      UNION ALL SELECT format(' (%I)', a.attname), p.*
      FROM pg_attribute a, aclexplode(a.attacl) p WHERE a.attrelid = c.oid) g
    WHERE g.grantee <> c.relowner ORDER BY 1)
  || ARRAY(
    SELECT format('COMMENT ON %s IS %L;',
      coalesce('COLUMN ' || k.name || '.' || quote_ident(a.attname), k.kind || ' ' || k.name),
      d.description)
    FROM pg_description d
    LEFT JOIN pg_attribute a ON a.attrelid = d.objoid AND a.attnum = d.objsubid
    WHERE d.objoid = c.oid AND d.classoid = 'pg_class'::regclass ORDER BY 1)
  || ARRAY(
    SELECT format('ALTER VIEW %s ALTER COLUMN %I SET DEFAULT %s;', k.name, a.attname,
      pg_get_expr(d.adbin, d.adrelid))
    FROM pg_attrdef d JOIN pg_attribute a ON a.attrelid = d.adrelid AND a.attnum = d.adnum
    WHERE d.adrelid = c.oid ORDER BY 1)
  || ARRAY(SELECT pg_get_indexdef(indexrelid) || ';' FROM pg_index WHERE indrelid = c.oid)
  || ARRAY(SELECT pg_get_triggerdef(t.oid) || ';' FROM pg_trigger t WHERE tgrelid = c.oid)
  || ARRAY(SELECT pg_get_ruledef(r.oid) FROM pg_rewrite r
    WHERE ev_class = c.oid AND rulename <> '_RETURN')) AS create_statements
FROM (SELECT id, max(depth) AS depth FROM readers GROUP BY id) v
JOIN pg_class c ON c.oid = v.id JOIN pg_namespace n ON n.oid = c.relnamespace,
LATERAL (SELECT format('%I.%I', n.nspname, c.relname) AS name,
  CASE c.relkind WHEN 'm' THEN 'MATERIALIZED VIEW' ELSE 'VIEW' END AS kind) k
ORDER BY v.depth, c.oid";

/// With an empty search path, the definitions name every schema, and so run anywhere. The setting
/// ends with the statement's own transaction.
pub fn dependent_views(table_id: u32, columns: &[&str]) -> Query<ViewRow> {
    sql!(
        "SET LOCAL search_path = '';
WITH RECURSIVE family (id) AS (
  SELECT {table_id}::oid UNION SELECT inhrelid FROM pg_inherits JOIN family ON inhparent = id),
reads AS (
  SELECT d.refobjid AS source, d.refobjsubid AS attnum, r.ev_class AS reader
  FROM pg_depend d JOIN pg_rewrite r ON r.oid = d.objid AND r.rulename = '_RETURN'
  WHERE d.classid = 'pg_rewrite'::regclass AND d.refclassid = 'pg_class'::regclass
    AND d.refobjid <> r.ev_class),
readers (id, depth) AS (
  SELECT reader, 1 FROM reads JOIN family ON source = family.id
  JOIN pg_attribute a ON a.attrelid = source AND a.attnum = reads.attnum WHERE a.attname IN ({})
  UNION SELECT reader, depth + 1 FROM reads JOIN readers ON source = id WHERE depth < 100)\
         {VIEW_STATEMENTS}",
        list(columns.iter().map(|column| Postgres.literal(column))),
        table_id,
        VIEW_STATEMENTS
    )
    .into()
}
