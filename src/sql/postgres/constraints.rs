//! Trying incoming rows against a table's CHECKs, foreign keys and types, without touching it.

use super::Postgres;
use crate::model::schema::table::Column;
use crate::sql::fragment::{Ident, list};
use crate::sql::rows::catalog::ConstraintRow;
use crate::sql::shared::writer::GROUP;
use crate::sql::shared::writer::POSITION_COLUMN;
use crate::sql::{ConstraintTrial, Fragment, Query, Syntax};

const TRIED: &str = "pg_temp.dunnage_tried";

impl ConstraintTrial for Postgres {
    /// Left to Publish are those that cannot be tried faithfully here: on a whole row, under a
    /// collation of a column's own, or against a table that this user cannot see all of.
    fn constraints(&self, table_id: u32) -> Query<ConstraintRow> {
        sql!(
            "SELECT c.conname AS name, nullif(c.confrelid, 0)::regclass::text AS parent,
  json_agg(a.attname ORDER BY k.n)::text AS columns,
  coalesce(json_agg(p.attname) FILTER (WHERE c.confrelid = c.conrelid), '[]')::text
    AS own_referenced,
  CASE WHEN c.contype = 'c' THEN format('NOT (%s)', pg_get_expr(c.conbin, c.conrelid))
  ELSE format('%s AND NOT EXISTS (SELECT FROM %s p WHERE %s)'
      || CASE WHEN c.confrelid = c.conrelid
         THEN ' AND NOT EXISTS (SELECT FROM incoming p WHERE %3$s)' ELSE '' END,
    string_agg('s.' || quote_ident(a.attname) || ' IS NOT NULL', ' AND '), c.confrelid::regclass,
    string_agg('p.' || quote_ident(p.attname) || ' = s.' || quote_ident(a.attname), ' AND '))
  END AS condition
FROM pg_catalog.pg_constraint c
CROSS JOIN unnest(c.conkey, c.confkey) WITH ORDINALITY k (own, referenced, n)
LEFT JOIN pg_catalog.pg_attribute a ON a.attrelid = c.conrelid AND a.attnum = k.own
LEFT JOIN pg_catalog.pg_attribute p ON p.attrelid = c.confrelid AND p.attnum = k.referenced
LEFT JOIN pg_catalog.pg_type t ON t.oid = a.atttypid
WHERE c.conrelid = {table_id} AND to_jsonb(c) ->> 'conenforced' IS DISTINCT FROM 'false'
  AND (c.contype = 'c' OR (c.contype = 'f' AND NOT row_security_active(c.confrelid)
    AND NOT EXISTS (SELECT FROM pg_catalog.pg_constraint whole
                    WHERE whole.oid = c.conparentid AND whole.conrelid = c.conrelid)))
GROUP BY c.oid, c.conname, c.contype, c.conrelid, c.confrelid, pg_get_expr(c.conbin, c.conrelid)
HAVING bool_and(k.own > 0 AND a.attcollation = t.typcollation
  AND coalesce(has_column_privilege(p.attrelid, p.attnum, 'SELECT'), true))
UNION ALL
SELECT t.typname, NULL, json_build_array(a.attname)::text, '[]', NULL
FROM pg_catalog.pg_attribute a JOIN pg_catalog.pg_type t ON t.oid = a.atttypid
WHERE a.attrelid = {table_id} AND t.typtype = 'd'
ORDER BY 1",
            table_id
        )
        .into()
    }

    fn fill(&self, columns: &[&Column]) -> [Fragment; 2] {
        let definition = |column: &&Column| {
            let is_text = column.ty.is_text() || column.ty.is_cast_by_server();
            let ty = if is_text {
                sql!("text")
            } else {
                sql!("{}", &column.ty)
            };
            sql!("{} {ty}", Ident::new(&column.name), ty)
        };
        [
            sql!(
                "CREATE TEMP TABLE {TRIED} (\n  {POSITION_COLUMN} bigint, {GROUP} integer, {}, \
                 dunnage_deletes boolean)",
                list(columns.iter().map(definition)),
                GROUP,
                TRIED,
                POSITION_COLUMN
            ),
            sql!("COPY {TRIED} FROM STDIN (FORMAT binary)", TRIED),
        ]
    }

    fn unparsed(&self, column: &Column) -> (Fragment, Query<i64>) {
        let body = sql!(
            "BEGIN PERFORM CAST($1 AS {}); RETURN true; EXCEPTION WHEN OTHERS THEN RETURN false; \
             END",
            Fragment::trusted(column.declared.clone())
        );
        let function = sql!(
            "CREATE OR REPLACE FUNCTION pg_temp.dunnage_parses(text) RETURNS boolean\nLANGUAGE \
             plpgsql AS {}",
            self.literal(&body)
        );
        let query = sql!(
            "UPDATE {TRIED} SET {name} = NULL\nWHERE {name} IS NOT NULL AND NOT \
             pg_temp.dunnage_parses({name}::text)\nRETURNING {POSITION_COLUMN}",
            name = Ident::new(&column.name),
            TRIED,
            POSITION_COLUMN
        );
        (function, query.into())
    }

    fn breaking(
        &self,
        constraint: &ConstraintRow,
        columns: &[&Column],
        uncertain: &[&Column],
    ) -> Option<Query<i64>> {
        let typed = |column: &&Column| {
            sql!(
                "{name}::{} AS {name}",
                &column.ty,
                name = Ident::new(&column.name)
            )
        };
        let given = |column: &&Column| sql!(" AND s.{} IS NOT NULL", Ident::new(&column.name));
        let query = sql!(
            "WITH incoming AS (SELECT {POSITION_COLUMN}, {} FROM {TRIED} WHERE NOT dunnage_deletes)
SELECT {POSITION_COLUMN} FROM incoming s\nWHERE {}{}",
            list(columns.iter().map(typed)),
            Fragment::trusted(constraint.condition.clone()?),
            uncertain.iter().map(given).collect::<Fragment>(),
            POSITION_COLUMN,
            TRIED
        );
        Some(query.into())
    }
}
