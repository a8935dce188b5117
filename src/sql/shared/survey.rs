//! Questions about a table's rows: which IDs it has, and how its rows are spread. They only read.

use jiff::Timestamp;

use super::quote::{self, list};
use super::writer::where_all;
use crate::model::checks::clock::TimeColumn;
use crate::model::checks::ids::{IdRange, Step};
use crate::model::checks::periods::Every;
use crate::model::checks::sequence::{Sequence, Stream};
use crate::model::checks::window::Window;
use crate::model::schema::table::Table;
use crate::model::schema::types::ColumnType;
use crate::sql::Syntax;

/// Beyond this many, one range around them all is asked for, and the caller ignores what lies
/// between.
const MOST_SCOPES: usize = 200;
const INSTANT: &str = r#"'YYYY-MM-DD"T"HH24:MI:SS"Z"'"#;

fn name(table: &Table, column: usize) -> String {
    quote::name(&table.columns[column].name)
}

/// Sessions are in UTC, so one form compares rightly with dates and with both kinds of timestamp.
fn instant(time: Timestamp) -> String {
    format!("'{}'::timestamp", time.strftime("%Y-%m-%d %H:%M:%S%.6f"))
}

fn during(table: &Table, time: Option<&TimeColumn>, window: Window) -> Vec<String> {
    let Some(time) = time else { return Vec::new() };
    let Window { since, until } = time.stored_window(window);
    let ends = [(">=", since), ("<", until)].into_iter();
    ends.filter_map(|(sign, end)| {
        Some(format!(
            "{} {sign} {}",
            name(table, time.index),
            instant(end?)
        ))
    })
    .collect()
}

fn group_by(keys: impl IntoIterator<Item = String>) -> String {
    Some(list(keys))
        .filter(|keys| !keys.is_empty())
        .map(|keys| format!("\nGROUP BY {keys}"))
        .unwrap_or_default()
}

/// `, a, b`: the columns that follow a query's own.
fn spelled(syntax: &(impl Syntax + ?Sized), table: &Table, columns: &[usize]) -> String {
    columns
        .iter()
        .map(|&index| {
            format!(
                ", {}",
                syntax.as_text(&name(table, index), &table.columns[index].ty)
            )
        })
        .collect()
}

fn names(table: &Table, columns: &[usize]) -> impl Iterator<Item = String> {
    columns.iter().map(|&index| name(table, index))
}

/// `None` for every row that has an ID.
type Scopes<'a> = Option<&'a [(&'a Stream, IdRange)]>;

fn within(
    syntax: &(impl Syntax + ?Sized),
    table: &Table,
    sequence: &Sequence,
    scopes: Scopes,
) -> String {
    let id = name(table, sequence.id);
    let Some(scopes) = scopes else {
        return format!("{id} IS NOT NULL");
    };
    let between = |IdRange { first, last }: IdRange| format!("{id} BETWEEN {first} AND {last}");
    let scope = |&(stream, ids): &(&Stream, IdRange)| {
        let equal = names(table, &sequence.by)
            .zip(&stream.0)
            .map(|(column, value)| match value {
                Some(value) => format!("{column} = {} AND ", syntax.literal(value)),
                None => format!("{column} IS NULL AND "),
            });
        equal.collect::<String>() + &between(ids)
    };
    match scopes.iter().map(|(_, ids)| *ids).reduce(IdRange::hull) {
        Some(hull) if scopes.len() > MOST_SCOPES => between(hull),
        _ => scopes
            .iter()
            .map(scope)
            .collect::<Vec<String>>()
            .join(" OR "),
    }
}

impl<S: Syntax> SurveySql for S {}

/// Where a query has streams or groups, their values are its last columns.
pub trait SurveySql: Syntax {
    /// For each stream, the lowest and the highest ID of the rows in `window`.
    fn id_bounds(&self, table: &Table, sequence: &Sequence, window: Window) -> String {
        let id = name(table, sequence.id);
        format!(
            "SELECT min({id}), max({id}){} FROM {}{}{}",
            spelled(self, table, &sequence.by),
            quote::table(table.name()),
            where_all([format!("{id} IS NOT NULL")].into_iter().chain(during(
                table,
                sequence.time.as_ref(),
                window
            ))),
            group_by(names(table, &sequence.by))
        )
    }

    /// Stream by stream and in order, each ID that is not one step after its predecessor: the
    /// predecessor (NULL for the first) and the ID. A stream's last row holds its highest ID and
    /// NULL.
    fn breaks(&self, table: &Table, sequence: &Sequence, scopes: Scopes) -> String {
        let from = quote::table(table.name());
        let id = name(table, sequence.id);
        let filter = within(self, table, sequence, scopes);
        let by = list(names(table, &sequence.by));
        let (partition, carried) = if by.is_empty() {
            Default::default()
        } else {
            (format!("PARTITION BY {by} "), format!(", {by}"))
        };
        let streams = spelled(self, table, &sequence.by);
        let order: String = (0..sequence.by.len())
            .map(|nth| format!("{}, ", nth + 3))
            .collect();
        // Neither form can overflow.
        let is_break = match sequence.step {
Step::ONE => "CASE WHEN dunnage_before < dunnage_id THEN dunnage_before ELSE 0 END + 1 < dunnage_id\n   \
     OR dunnage_before = dunnage_id".to_owned(),
step => format!("dunnage_id::numeric(38,0) - dunnage_before <> {}", step.size()),
};
        format!(
            "SELECT dunnage_before, dunnage_id{streams}
FROM (SELECT {id} AS dunnage_id, lag({id}) OVER ({partition}ORDER BY {id}) AS dunnage_before{carried} FROM {from} WHERE {filter}) ids
WHERE {is_break} OR dunnage_before IS NULL
UNION ALL SELECT max({id}), NULL{streams} FROM {from} WHERE {filter}{}
ORDER BY {order}2 NULLS LAST, 1 NULLS FIRST",
            group_by(names(table, &sequence.by))
        )
    }

    /// Where the engine can, a faster way to the same holes, which sorts a 64th as much. IDs are
    /// gathered into words of 64 bits. For each word that is a stream's first or last, or is not
    /// whole, or does not follow a whole one: its number, its bits, its rows, and the number and
    /// bits of the word before.
    fn id_words(&self, table: &Table, sequence: &Sequence, scopes: Scopes) -> Option<String> {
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
            (format!("PARTITION BY {by} "), format!(", {by}"))
        };
        // The planner takes every word for a group of one row, and would sort the table after all,
        // on one core. It has no statistics for a UNION, whose second half it then leaves out.
        let half = |is_read: bool| {
            format!(
                "SELECT {id}{carried}, {is_read} AS dunnage_read FROM {}",
                quote::table(table.name())
            )
        };
        Some(format!(
            "{settings};
SELECT dunnage_word, dunnage_bits, dunnage_rows, dunnage_earlier_word, dunnage_earlier_bits{}
FROM (SELECT *, lag(dunnage_word) OVER stream AS dunnage_earlier_word, lag(dunnage_bits) OVER stream AS dunnage_earlier_bits,
             lead(dunnage_word) OVER stream AS dunnage_later_word
      FROM (SELECT {id}::bigint >> 6 AS dunnage_word, bit_or(1::bigint << ({id} & 63)::integer) AS dunnage_bits,
                   count(*) AS dunnage_rows{carried}
            FROM ({} UNION ALL {}) ids
            WHERE dunnage_read AND ({}) GROUP BY 1{carried}) words
      WINDOW stream AS ({partition}ORDER BY dunnage_word)) neighbours
WHERE (dunnage_bits & dunnage_earlier_bits = -1 AND dunnage_rows = 64 AND dunnage_earlier_word = dunnage_word - 1) IS NOT TRUE
   OR dunnage_later_word IS NULL
ORDER BY {}1",
            spelled(self, table, &sequence.by),
            half(true),
            half(false),
            within(self, table, sequence, scopes),
            (0..sequence.by.len()).map(|nth| format!("{}, ", nth + 6)).collect::<String>()
        ))
    }

    /// The ID and the stored time of the rows that have one of `ids`.
    fn times_of(&self, table: &Table, sequence: &Sequence, time: usize, ids: &[i128]) -> String {
        format!(
            "SELECT {id}, to_char({}::timestamp, {INSTANT}){} FROM {} WHERE {id} IN ({})",
            name(table, time),
            spelled(self, table, &sequence.by),
            quote::table(table.name()),
            list(ids.iter().map(i128::to_string)),
            id = name(table, sequence.id)
        )
    }

    /// The rows in each of `windows`, of which only the first may begin earlier than the others.
    fn window_counts(&self, table: &Table, time: &TimeColumn, windows: &[Window]) -> String {
        let count = |window: &Window| {
            format!(
                "count(CASE WHEN {} THEN 1 END)",
                during(table, Some(time), *window).join(" AND ")
            )
        };
        let all = Window {
            since: windows.first().and_then(|first| first.since),
            until: None,
        };
        format!(
            "SELECT {}\nFROM {}{}",
            list(windows.iter().map(count)),
            quote::table(table.name()),
            where_all(during(table, Some(time), all))
        )
    }

    /// The earliest and the latest stored time in `window`.
    fn time_bounds(&self, table: &Table, time: &TimeColumn, window: Window) -> String {
        let column = name(table, time.index);
        format!(
            "SELECT to_char(min({column})::timestamp, {INSTANT}), \
             to_char(max({column})::timestamp, {INSTANT}) FROM {}{}",
            quote::table(table.name()),
            where_all(during(table, Some(time), window))
        )
    }

    /// The stored time at which a period starts, and a group's rows in it.
    fn period_counts(
        &self,
        table: &Table,
        time: &TimeColumn,
        every: Every,
        by: &[usize],
        window: Window,
    ) -> String {
        let stored = format!("{}::timestamp", name(table, time.index));
        let period = match (every, time.minutes_past_the_hour()) {
            (Every::Hour, minutes @ 1..) => {
                format!(
                    "date_trunc('hour', {stored} - interval '{minutes} minutes') + interval \
                     '{minutes} minutes'"
                )
            }
            _ => format!("date_trunc('{}', {stored})", every.word()),
        };
        format!(
            "SELECT to_char({period}, {INSTANT}), count(*){} FROM {}{}{}",
            spelled(self, table, by),
            quote::table(table.name()),
            where_all(during(table, Some(time), window)),
            group_by([period.clone()].into_iter().chain(names(table, by)))
        )
    }

    /// Each group's rows.
    fn group_counts(&self, table: &Table, by: &[usize]) -> String {
        let groups = spelled(self, table, by);
        let from = quote::table(table.name());
        format!(
            "SELECT count(*){groups} FROM {from}{}",
            group_by(names(table, by))
        )
    }

    /// Each key that several rows in `window` have, and how many do.
    fn repeated_keys(
        &self,
        table: &Table,
        key: &[usize],
        time: Option<&TimeColumn>,
        window: Window,
    ) -> String {
        format!(
            "SELECT {}, count(*) AS dunnage_copies FROM {}{}{} HAVING count(*) > 1",
            list(names(table, key)),
            quote::table(table.name()),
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
    ) -> String {
        let column = name(table, column);
        let outside = format!(
            "{column} NOT IN ({})",
            list(accepted.iter().map(|value| self.literal(value)))
        );
        format!(
            "SELECT {column}, count(*) AS dunnage_copies FROM {}{}\nGROUP BY {column}",
            quote::table(table.name()),
            where_all([outside].into_iter().chain(during(table, time, window)))
        )
    }

    /// How many results one of the last two queries has, and how many of the table's rows they
    /// stand for.
    fn totals_of(&self, query: &str) -> String {
        format!("SELECT count(*), coalesce(sum(dunnage_copies), 0) FROM ({query}) found")
    }
}
