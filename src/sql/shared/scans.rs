//! Questions about a table's rows: which IDs it has, and how its rows are spread. They only read.

use jiff::Timestamp;

use super::writer::where_all;
use crate::model::checks::clock::TimeColumn;
use crate::model::checks::ids::{IdRange, Step};
use crate::model::checks::periods::Interval;
use crate::model::checks::sequence::{Sequence, Stream};
use crate::model::checks::window::Window;
use crate::model::schema::table::Table;
use crate::model::schema::types::ColumnType;
use crate::sql::fragment::{Ident, Joined, list, quoted_table};
use crate::sql::rows::scans::{
    BreakRow, FreshnessRow, GroupCountRow, IdBoundsRow, IdTimeRow, IdWordRow, PeriodCountRow,
    TimeBoundsRow, TotalsRow,
};
use crate::sql::{Fragment, Query, Syntax};

/// Beyond this many, one range around them all is asked for, and the caller ignores what lies
/// between.
const MAX_SCOPES: usize = 200;
const INSTANT: &str = r#"'YYYY-MM-DD"T"HH24:MI:SS"Z"'"#;

fn name(table: &Table, column: usize) -> Fragment {
    Ident::new(&table.columns[column].name).into()
}

/// Sessions are in UTC, so one form compares rightly with dates and with both kinds of timestamp.
fn instant(time: Timestamp) -> Fragment {
    Fragment::trusted(format!(
        "'{}'::timestamp",
        time.strftime("%Y-%m-%d %H:%M:%S%.6f")
    ))
}

pub(super) fn during(table: &Table, time: Option<&TimeColumn>, window: Window) -> Vec<Fragment> {
    let Some(time) = time else { return Vec::new() };
    let Window { since, until } = time.stored_window(window);
    let ends = [(">=", since), ("<", until)].into_iter();
    ends.filter_map(|(sign, end)| {
        Some(sql!(
            "{} {sign} {}",
            name(table, time.index),
            instant(end?),
            sign
        ))
    })
    .collect()
}

fn group_by(keys: impl IntoIterator<Item = Fragment>) -> Fragment {
    Some(list(keys))
        .filter(|keys| !keys.is_empty())
        .map(|keys| sql!("\nGROUP BY {keys}", keys))
        .unwrap_or_default()
}

/// The columns that a row's [`Stream`] is read from, which follow a query's own.
fn spelled(syntax: &(impl Syntax + ?Sized), table: &Table, columns: &[usize]) -> Fragment {
    let aliased = |(nth, &index): (usize, &usize)| {
        let ty = &table.columns[index].ty;
        let text = syntax.as_text(&name(table, index), ty);
        // Files do not have the blanks that a CHAR is padded with.
        let text = if matches!(ty, ColumnType::Char(_)) {
            sql!("rtrim({text})", text)
        } else {
            text
        };
        sql!(", {text} AS stream_{nth}", text, nth)
    };
    columns.iter().enumerate().map(aliased).collect()
}

fn names(table: &Table, columns: &[usize]) -> impl Iterator<Item = Fragment> {
    columns.iter().map(|&index| name(table, index))
}

/// `None` for every row that has an ID.
type Scopes<'a> = Option<&'a [(&'a Stream, IdRange)]>;

fn within(
    syntax: &(impl Syntax + ?Sized),
    table: &Table,
    sequence: &Sequence,
    scopes: Scopes,
) -> Fragment {
    let id = name(table, sequence.id);
    let Some(scopes) = scopes else {
        return sql!("{id} IS NOT NULL", id);
    };
    let between =
        |IdRange { first, last }: IdRange| sql!("{id} BETWEEN {first} AND {last}", id, first, last);
    let scope = |&(stream, ids): &(&Stream, IdRange)| {
        let equal = names(table, &sequence.by)
            .zip(&stream.0)
            .map(|(column, value)| match value {
                Some(value) => sql!("{column} = {} AND ", syntax.literal(value), column),
                None => sql!("{column} IS NULL AND ", column),
            });
        equal.collect::<Fragment>() + &between(ids)
    };
    match scopes.iter().map(|(_, ids)| *ids).reduce(IdRange::hull) {
        Some(hull) if scopes.len() > MAX_SCOPES => between(hull),
        _ => scopes.iter().map(scope).joined(" OR "),
    }
}

impl<S: Syntax> ScanSql for S {}

/// The queries of `gaps` and `check`.
pub trait ScanSql: Syntax {
    /// For each stream, the lowest and the highest ID of the rows in `window`.
    fn id_bounds(&self, table: &Table, sequence: &Sequence, window: Window) -> Query<IdBoundsRow> {
        let id = name(table, sequence.id);
        sql!(
            "SELECT min({id}) AS lowest, max({id}) AS highest{} FROM {}{}{}",
            spelled(self, table, &sequence.by),
            quoted_table(table.name()),
            where_all([sql!("{id} IS NOT NULL", id)].into_iter().chain(during(
                table,
                sequence.time.as_ref(),
                window
            ))),
            group_by(names(table, &sequence.by)),
            id
        )
        .into()
    }

    /// Stream by stream and in order, each ID that is not one step after its predecessor.
    fn breaks(&self, table: &Table, sequence: &Sequence, scopes: Scopes) -> Query<BreakRow> {
        let from = quoted_table(table.name());
        let id = name(table, sequence.id);
        let filter = within(self, table, sequence, scopes);
        let by = list(names(table, &sequence.by));
        let (partition, carried) = if by.is_empty() {
            Default::default()
        } else {
            (sql!("PARTITION BY {by} ", by), sql!(", {by}", by))
        };
        let streams = spelled(self, table, &sequence.by);
        let order: Fragment = (0..sequence.by.len())
            .map(|nth| sql!("{}, ", nth + 3))
            .collect();
        // Neither form can overflow.
        let is_break = match sequence.step {
            Step::ONE => sql!(
                "CASE WHEN dunnage_before < dunnage_id THEN dunnage_before \
                 ELSE 0 END + 1 < dunnage_id\n   \
     OR dunnage_before = dunnage_id"
            ),
            step => sql!(
                "dunnage_id::numeric(38,0) - dunnage_before <> {}",
                step.size()
            ),
        };
        sql!(
            "SELECT dunnage_before, dunnage_id{streams}
FROM (SELECT {id} AS dunnage_id, lag({id}) OVER ({partition}ORDER BY {id}) AS \
    dunnage_before{carried} FROM {from} WHERE {filter}) ids
WHERE {is_break} OR dunnage_before IS NULL
UNION ALL SELECT max({id}), NULL{streams} FROM {from} WHERE {filter}{}
ORDER BY {order}2 NULLS LAST, 1 NULLS FIRST",
            group_by(names(table, &sequence.by)),
            streams,
            id,
            partition,
            carried,
            from,
            filter,
            is_break,
            order
        )
        .into()
    }

    /// Where the engine can, a faster way to the same holes, which sorts a 64th as much. IDs are
    /// gathered into words of 64 bits. It gives each word that is a stream's first or last, or is
    /// not whole, or does not follow a whole one.
    fn id_words(
        &self,
        table: &Table,
        sequence: &Sequence,
        scopes: Scopes,
    ) -> Option<Query<IdWordRow>> {
        let is_binary = matches!(
            table.columns[sequence.id].ty,
            ColumnType::SmallInt | ColumnType::Integer | ColumnType::BigInt
        );
        let settings = self
            .gathering()
            .filter(|_| is_binary && sequence.step == Step::ONE)?;
        let id = name(table, sequence.id);
        let by = list(names(table, &sequence.by));
        let (partition, carried) = if by.is_empty() {
            Default::default()
        } else {
            (sql!("PARTITION BY {by} ", by), sql!(", {by}", by))
        };
        // The planner takes every word for a group of one row, and would sort the table after all,
        // on one core. It has no statistics for a UNION, whose second half it then leaves out.
        let half = |is_read: bool| {
            sql!(
                "SELECT {id}{carried}, {is_read} AS dunnage_read FROM {}",
                quoted_table(table.name()),
                id,
                carried,
                is_read
            )
        };
        Some(
            sql!(
                "{settings};
SELECT dunnage_word, dunnage_bits, dunnage_rows, dunnage_earlier_word, dunnage_earlier_bits{}
FROM (SELECT *, lag(dunnage_word) OVER stream AS dunnage_earlier_word, \
    lag(dunnage_bits) OVER stream AS dunnage_earlier_bits,
             lead(dunnage_word) OVER stream AS dunnage_later_word
      FROM (SELECT {id}::bigint >> 6 AS dunnage_word, bit_or(1::bigint << ({id} & 63)::integer) \
          AS dunnage_bits,
                   count(*) AS dunnage_rows{carried}
            FROM ({} UNION ALL {}) ids
            WHERE dunnage_read AND ({}) GROUP BY 1{carried}) words
      WINDOW stream AS ({partition}ORDER BY dunnage_word)) neighbours
WHERE (dunnage_bits & dunnage_earlier_bits = -1 AND dunnage_rows = 64 \
    AND dunnage_earlier_word = dunnage_word - 1) IS NOT TRUE
   OR dunnage_later_word IS NULL
ORDER BY {}1",
                spelled(self, table, &sequence.by),
                half(true),
                half(false),
                within(self, table, sequence, scopes),
                (0..sequence.by.len())
                    .map(|nth| sql!("{}, ", nth + 6))
                    .collect::<Fragment>(),
                settings,
                id,
                carried,
                partition
            )
            .into(),
        )
    }

    /// The ID and the stored time of the rows that have one of `ids`.
    fn times_of(
        &self,
        table: &Table,
        sequence: &Sequence,
        time: usize,
        ids: &[i128],
    ) -> Query<IdTimeRow> {
        sql!(
            "SELECT {id} AS row_id, to_char({}::timestamp, {INSTANT}) AS stored_time{} FROM {} \
             WHERE {id} IN ({})",
            name(table, time),
            spelled(self, table, &sequence.by),
            quoted_table(table.name()),
            list(ids),
            id = name(table, sequence.id),
            INSTANT
        )
        .into()
    }

    /// The rows in each of the windows that a [`FreshnessRow`] names. The first begins earliest.
    fn window_counts(
        &self,
        table: &Table,
        time: &TimeColumn,
        windows: &[Window; 3],
    ) -> Query<FreshnessRow> {
        let count = |window: &Window| {
            sql!(
                "count(CASE WHEN {} THEN 1 END)",
                during(table, Some(time), *window).joined(" AND ")
            )
        };
        let all = Window {
            since: windows[0].since,
            until: None,
        };
        sql!(
            "SELECT {}\nFROM {}{}",
            list(
                windows
                    .iter()
                    .zip(["just_past", "just_ahead", "future_rows"])
                    .map(|(window, alias)| sql!("{} AS {alias}", count(window), alias))
            ),
            quoted_table(table.name()),
            where_all(during(table, Some(time), all))
        )
        .into()
    }

    /// The earliest and the latest stored time in `window`.
    fn time_bounds(
        &self,
        table: &Table,
        time: &TimeColumn,
        window: Window,
    ) -> Query<TimeBoundsRow> {
        let column = name(table, time.index);
        sql!(
            "SELECT to_char(min({column})::timestamp, {INSTANT}) AS earliest,\n  \
             to_char(max({column})::timestamp, {INSTANT}) AS latest FROM {}{}",
            quoted_table(table.name()),
            where_all(during(table, Some(time), window)),
            column,
            INSTANT
        )
        .into()
    }

    /// The stored time at which a period starts, and a group's rows in it.
    fn period_counts(
        &self,
        table: &Table,
        time: &TimeColumn,
        every: Interval,
        by: &[usize],
        window: Window,
    ) -> Query<PeriodCountRow> {
        let stored = sql!("{}::timestamp", name(table, time.index));
        let period = match (every, time.minutes_past_the_hour()) {
            (Interval::Hour, minutes @ 1..) => {
                sql!(
                    "date_trunc('hour', {stored} - interval '{minutes} minutes') + interval \
                     '{minutes} minutes'",
                    stored,
                    minutes
                )
            }
            _ => sql!("date_trunc('{}', {stored})", every.word(), stored),
        };
        sql!(
            "SELECT to_char({period}, {INSTANT}) AS period_start, count(*) AS row_count{} \
             FROM {}{}{}",
            spelled(self, table, by),
            quoted_table(table.name()),
            where_all(during(table, Some(time), window)),
            group_by([period.clone()].into_iter().chain(names(table, by))),
            period,
            INSTANT
        )
        .into()
    }

    /// Each group's rows.
    fn group_counts(&self, table: &Table, by: &[usize]) -> Query<GroupCountRow> {
        let groups = spelled(self, table, by);
        let from = quoted_table(table.name());
        sql!(
            "SELECT count(*) AS row_count{groups} FROM {from}{}",
            group_by(names(table, by)),
            groups,
            from
        )
        .into()
    }

    /// Each key that several rows in `window` have, and how many do.
    fn repeated_keys(
        &self,
        table: &Table,
        key: &[usize],
        time: Option<&TimeColumn>,
        window: Window,
    ) -> Fragment {
        sql!(
            "SELECT {}, count(*) AS dunnage_copies FROM {}{}{} HAVING count(*) > 1",
            list(names(table, key)),
            quoted_table(table.name()),
            where_all(during(table, time, window)),
            group_by(names(table, key))
        )
    }

    /// Each value that is not accepted, and how many rows in `window` have it.
    fn unaccepted(
        &self,
        table: &Table,
        column: usize,
        accepted: &[String],
        time: Option<&TimeColumn>,
        window: Window,
    ) -> Fragment {
        let column = name(table, column);
        let outside = sql!(
            "{column} NOT IN ({})",
            list(accepted.iter().map(|value| self.literal(value))),
            column
        );
        sql!(
            "SELECT {column}, count(*) AS dunnage_copies FROM {}{}\nGROUP BY {column}",
            quoted_table(table.name()),
            where_all([outside].into_iter().chain(during(table, time, window))),
            column
        )
    }

    /// How many results one of the last two queries has, and how many of the table's rows they
    /// stand for.
    fn totals_of(&self, query: &Fragment) -> Query<TotalsRow> {
        sql!(
            "SELECT count(*) AS result_count, coalesce(sum(dunnage_copies), \
            0) AS row_count\nFROM ({query}) found",
            query
        )
        .into()
    }
}
