//! The Verify step: the server's own word on the staged rows, independent of the client's.

use super::load::{GROUP, PLACE, STAGE, Writer, task, where_all};
use super::quote::{list, literal};
use crate::model::mode::{Delete, Write};
use crate::model::plan::{Action, Entry, Forecast, Side, Task};
use crate::model::table::Sample;
use crate::model::text::{count, some_of};

/// Past this, counting a table just to show its size would keep the operator waiting.
const WORTH_COUNTING: u64 = 20_000_000;

pub fn tasks(writer: Writer) -> Vec<Task> {
    let blueprint = writer.0;
    let mut tasks = vec![task(
        format!("All {} rows are staged", count(blueprint.rows)),
        Action::Check { expect: blueprint.rows, code: "row-count" },
        format!("SELECT count(*) FROM {STAGE}"),
    )];
    tasks.extend(value_checks(writer));
    tasks.extend(writer.in_scope(Side::Stage).map(|scope| {
        no_row(
            "Every row is in a partition that is being replaced",
            "outside-partition",
            format!("({scope}) IS NOT TRUE"),
        )
    }));
    if !blueprint.rules.key.is_empty() {
        tasks.extend(one_row_per_key(writer));
    }
    tasks.extend(unique_keys(writer));
    if blueprint.delete != Delete::Nothing {
        tasks.push(task("Count the incoming rows", Action::Census(Side::Stage), writer.census(Side::Stage)));
    }
    if blueprint.stepwise {
        tasks.extend(forecast(writer));
    }
    tasks
}

fn no_row(claim: impl Into<String>, code: &'static str, breach: String) -> Task {
    task(claim, Action::Check { expect: 0, code }, format!("SELECT count(*) FROM {STAGE} s\nWHERE {breach}"))
}

/// For each kind of rule one scan, however many columns have it.
fn value_checks(writer: Writer) -> Vec<Task> {
    let (rules, groups) = (&writer.0.rules, &writer.0.groups);
    let check = |claim: &str, code: &'static str, breach: &dyn Fn(usize) -> Option<String>| {
        let (names, breaches): (Vec<&str>, Vec<String>) = (writer.0.columns().into_iter())
            .filter_map(|index| Some((writer.column(index).name.as_str(), breach(index)?)))
            .unzip();
        (!names.is_empty()).then(|| no_row(format!("{claim}: {}", some_of(names)), code, breaches.join("\n   OR ")))
    };
    let too_long =
        |index: usize| Some(format!("char_length({}) > {}", writer.name(index), writer.column(index).ty.limit()?));
    let null = |index: usize| {
        // Rows from a file without the column are NULL here, and take the default later.
        let supplying: Vec<String> =
            (0..groups.len()).filter(|&group| groups[group].contains(&index)).map(|group| group.to_string()).collect();
        let only = if supplying.len() < groups.len() {
            format!(" AND {GROUP} IN ({})", list(supplying))
        } else {
            String::new()
        };
        rules.columns[index].required.then(|| format!("{} IS NULL{only}", writer.name(index)))
    };
    let unaccepted = |index: usize| {
        let accepted = &rules.columns[index].accepted;
        (!accepted.is_empty())
            .then(|| format!("{} NOT IN ({})", writer.staged(index), list(accepted.iter().map(|value| literal(value)))))
    };
    // The cast itself is the test: the server raises an error for what it cannot parse.
    let unparsed = |index: usize| {
        writer
            .column(index)
            .ty
            .is_cast_by_server()
            .then(|| format!("{} IS NULL AND {} IS NOT NULL", writer.staged(index), writer.name(index)))
    };
    [
        check("Every value fits", "overflow", &too_long),
        check("No NULL where none is allowed", "bad-record", &null),
        check("Only accepted values", "bad-record", &unaccepted),
        check("The server can read every value", "bad-record", &unparsed),
    ]
    .into_iter()
    .flatten()
    .collect()
}

fn one_row_per_key(writer: Writer) -> Vec<Task> {
    let rules = &writer.0.rules;
    let key = writer.staged_list(&rules.key);
    let mut tasks = Vec::new();
    if rules.latest_by.is_none() {
        let clashes = format!(
            "SELECT count(*) OVER (), min({PLACE}), max({PLACE})
FROM (SELECT *, count(*) OVER (PARTITION BY {key}) AS dunnage_copies FROM {STAGE} s) s
WHERE dunnage_copies > 1 GROUP BY {key}
HAVING count(DISTINCT ROW({GROUP}, {})::text) > 1 ORDER BY 2 LIMIT 3",
            writer.names(&writer.0.columns())
        );
        tasks.push(task(
            format!("No key ({}) has two different rows", rules.key_names().join(", ")),
            Action::FindDuplicates,
            clashes,
        ));
    }
    let latest = rules.latest_by.map_or(String::new(), |index| format!("{} DESC NULLS LAST, ", writer.staged(index)));
    let repeats = format!(
        "DELETE FROM {STAGE} WHERE {PLACE} IN (
  SELECT {PLACE} FROM (
    SELECT {PLACE}, row_number() OVER (PARTITION BY {key} ORDER BY {latest}{PLACE} DESC) AS rank
    FROM {STAGE} s) ranked
  WHERE rank > 1)"
    );
    tasks.push(task("Keep one staged row for each key", Action::Account(Entry::Duplicate), repeats));
    tasks
}

/// The table would refuse these too, but only in Publish, with its lock held.
fn unique_keys(writer: Writer) -> Vec<Task> {
    let rules = &writer.0.rules;
    let supplied = writer.0.columns();
    let checks = rules.table.keys.iter().filter_map(|key| {
        let columns: Vec<usize> = key
            .columns
            .iter()
            .map(|name| rules.table.position(name).filter(|index| supplied.contains(index)))
            .collect::<Option<_>>()?;
        let implied = !rules.key.is_empty() && rules.key.iter().all(|index| columns.contains(index));
        // Rows that will be skipped cannot clash.
        (!implied && writer.0.write != Write::AbsentKeys).then(|| {
            let known = where_all(columns.iter().map(|&index| format!("{} IS NOT NULL", writer.name(index))));
            task(
                format!("No value repeats in the table's unique key ({})", key.columns.join(", ")),
                Action::Check { expect: 0, code: "unique-key" },
                format!(
                    "SELECT count(*) FROM (SELECT FROM {STAGE} s{known}\nGROUP BY {} HAVING count(*) > 1) repeated",
                    writer.staged_list(&columns)
                ),
            )
        })
    });
    checks.collect()
}

fn forecast(writer: Writer) -> Vec<Task> {
    let blueprint = writer.0;
    let mut tasks = Vec::new();
    if blueprint.rules.table.summary.estimated_rows.unwrap_or(0) <= WORTH_COUNTING {
        tasks.push(task(
            "Count the table's rows",
            Action::Forecast(Forecast::RowsNow),
            format!("SELECT count(*) FROM {}", writer.table()),
        ));
    }
    if blueprint.delete != Delete::Nothing {
        tasks.push(task("Count the rows to be deleted", Action::Census(Side::Table), writer.census(Side::Table)));
    }
    if blueprint.write != Write::AllRows {
        tasks.extend(writer.key_matches().iter().map(|key| {
            task(
                "Count the keys that the table has already",
                Action::Forecast(Forecast::KeysPresent),
                writer.count_present(key, None),
            )
        }));
    }
    let values =
        blueprint.columns().into_iter().map(|index| format!("left({}::text, {})", writer.name(index), Sample::WIDTH));
    tasks.push(task("Read some staged rows", Action::Sample, format!("SELECT {}\nFROM {STAGE} LIMIT 5", list(values))));
    tasks
}
