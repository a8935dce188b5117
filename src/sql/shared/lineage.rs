//! What the ledger says of the loads around a trimmed one.

use super::ledger::INSERTING_ROWS;
use super::ledger::{loads_into, stands};
use crate::model::load::ledger::Rereading;
use crate::model::load::load_id::LoadId;
use crate::model::schema::names::TableName;
use crate::model::schema::table::Table;
use crate::sql::fragment::Ident;
use crate::sql::rows::ledger::OtherLoadRow;
use crate::sql::rows::ledger::UndoneRow;
use crate::sql::{Query, Syntax};

impl<S: Syntax> LineageSql for S {}

/// The ledger's queries about which loads have written over which.
pub trait LineageSql: Syntax {
    fn undone_loads(&self, schema: &str, table: &Table) -> Query<UndoneRow> {
        sql!(
            "SELECT l.ordinal AS load_ordinal, u.ordinal AS undo_ordinal, l.rows_deleted > 0 AS \
             had_deleted
FROM (SELECT load_id, ordinal FROM {schema}.loads WHERE mode = 'undo' AND {}) u
JOIN {schema}.restores r ON r.restore_id = u.load_id
JOIN {schema}.loads l ON l.load_id = r.load_id",
            loads_into(self, table.summary.id, &table.name().to_string()),
            schema = Ident::new(schema)
        )
        .into()
    }
    /// The other loads that wrote rows to this one's table, oldest first. The table goes by its
    /// name, since widening may give it a new id.
    fn other_loads(&self, schema: &str, load: &LoadId) -> Query<OtherLoadRow> {
        sql!(
            "SELECT o.load_id, o.mode, o.found_empty,
  CASE WHEN o.table_id = l.table_id THEN o.ordinal > l.ordinal \
      ELSE o.committed_at >= l.committed_at END AS is_later,
  o.rows_rejected > 0 AS rejected_rows, o.rows_skipped > 0 AS skipped_rows
FROM {schema}.loads l JOIN {schema}.loads o ON o.table_name = l.table_name \
    AND o.load_id <> l.load_id
WHERE l.load_id = {} AND o.mode IN ({INSERTING_ROWS}) AND o.rows_loaded > 0
  AND o.{}
ORDER BY 4, o.committed_at, o.ordinal",
            self.literal(&load.to_string()),
            stands(&Ident::new(schema)),
            schema = Ident::new(schema),
            INSERTING_ROWS
        )
        .into()
    }

    /// The ids of the loads into `table` all of whose objects a later load has read again.
    fn reread_loads(&self, schema: &str, table: &TableName, rereading: Rereading) -> Query<String> {
        let (modes, version) = match rereading {
            Rereading::Overwriting => ("'merge', 'replace-partition', 'repair'", "uri"),
            Rereading::Appending => ("'append'", "etag"),
        };
        let schema = Ident::new(schema);
        let table = self.literal(&table.to_string());
        sql!(
            "SELECT l.load_id FROM {schema}.loads l JOIN {schema}.objects o ON o.load_id = l.load_id
LEFT JOIN (SELECT table_id, uri, {version} AS version, max(ordinal) AS latest \
    FROM {schema}.loads \
    JOIN {schema}.objects USING (load_id)
  WHERE table_name = {table} AND mode IN ({modes}) AND {stands}
  GROUP BY 1, 2, 3) again
  ON again.table_id = l.table_id AND again.uri = o.uri AND again.version = o.{version}
WHERE l.table_name = {table} GROUP BY 1 HAVING min(CASE WHEN again.latest > l.ordinal THEN 1 \
    ELSE 0 END) = 1", stands = stands(&schema), schema, table, modes, version)
        .into()
    }
}
