//! The ledger's record of missing IDs that people have accepted. Later rows outrank earlier ones.

use super::ledger::{ROWS_PER_INSERT, loads_into};
use crate::model::checks::ids::IdRange;
use crate::model::load::ledger::{DecidedRange, GapDecision};
use crate::model::schema::table::Table;
use crate::sql::fragment::{Ident, list};
use crate::sql::rows::ledger::DecisionRow;
use crate::sql::{Fragment, Query, Syntax};

fn rows_of(
    syntax: &(impl Syntax + ?Sized),
    schema: &str,
    table: &Table,
    subject: &str,
) -> Fragment {
    sql!(
        "{}.accepted WHERE {} AND sequence_columns = {}",
        Ident::new(schema),
        loads_into(syntax, table.summary.id, &table.name().to_string()),
        syntax.literal(subject)
    )
}

impl<S: Syntax> AcceptedSql for S {}

/// Statements on the ledger's `accepted` table.
pub trait AcceptedSql: Syntax {
    /// Oldest first.
    fn decisions(&self, schema: &str, table: &Table, subject: &str) -> Query<DecisionRow> {
        let rows = rows_of(self, schema, table, subject);
        sql!(
            "SELECT stream, first_id, last_id, reason, ordinal FROM {rows} ORDER BY ordinal, \
             recorded_at",
            rows
        )
        .into()
    }

    fn record_decision(
        &self,
        schema: &str,
        table: &Table,
        decision: &GapDecision,
    ) -> Vec<Fragment> {
        let [name, columns, user, operator] = [
            &table.name().to_string(),
            &decision.subject,
            &decision.database_user,
            &decision.operator,
        ]
        .map(|text| self.literal(text));

        let table_id = table.summary.id;
        let ordinal = decision.ordinal;
        let now = self.now();
        let insert = |chunk: &[DecidedRange]| {
            let rows = chunk.iter().map(
                |DecidedRange {
                     stream,
                     ids: IdRange { first, last },
                     reason,
                 }| {
                    let reason = reason
                        .as_ref()
                        .map_or("NULL".into(), |reason| self.literal(reason));
                    let stream = self.literal(stream);
                    sql!(
                        "({name}, {table_id}, {columns}, {ordinal}, {stream}, {first}, {last}, \
                     {reason}, {now}, {user}, {operator})",
                        name,
                        table_id,
                        columns,
                        ordinal,
                        stream,
                        first,
                        last,
                        reason,
                        now,
                        user,
                        operator
                    )
                },
            );
            sql!(
                "INSERT INTO {}.accepted
  (table_name, table_id, sequence_columns, ordinal, stream, first_id, last_id, reason,
   recorded_at, database_user, operator)
VALUES {}",
                Ident::new(schema),
                list(rows)
            )
        };
        decision
            .ranges
            .chunks(ROWS_PER_INSERT)
            .map(insert)
            .collect()
    }
}
