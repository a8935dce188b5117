//! The Verify step: the server's own word on the staged rows, independent of the client's.

use super::changes;
use super::diff;
use super::writer::{POSITION_COLUMN, Writer, task, where_all};
use super::{compare, merge};
use crate::model::error::Code;
use crate::model::load::mode::LoadKind;
use crate::model::load::mode::{Delete, Write};
use crate::model::load::plan::{Action, Forecast, RowOutcome, Side, Task};
use crate::model::schema::table::Sample;
use crate::model::schema::types::ColumnType;
use crate::model::text::{count, some_of};
use crate::sql::Fragment;
use crate::sql::fragment::{Joined, list};

/// Past this, counting a table just to show its size would keep the operator waiting.
const MAX_ROWS_COUNTED: u64 = 20_000_000;

/// What a warehouse does about staged rows with one key.
pub struct Repeats {
    /// The query of [`Action::FindDuplicates`].
    pub differing: Fragment,
    /// The ORDER BY that puts the row to keep first, where `latest_by` does not decide.
    pub preference: Fragment,
}

pub fn every_row(Writer { plan, stage, .. }: Writer) -> Task {
    task(
        match plan.is_counted {
            true => format!("The stage has every row: {}", count(plan.rows)),
            false => "The stage has every row that COPY counted".into(),
        },
        Action::Check {
            expect: plan.rows,
            code: Code::RowCount,
        },
        sql!("SELECT count(*) FROM {stage}", stage),
    )
}

pub fn tasks(writer: Writer, repeats: Repeats) -> Vec<Task> {
    let plan = writer.plan;
    if let Some(restoring) = plan.restoring() {
        return super::restore::verify(writer, restoring);
    }
    let mut tasks = vec![every_row(writer)];
    let writes = plan.rules.kind != LoadKind::Diff;
    if writes {
        tasks.extend(value_checks(writer));
    }
    tasks.extend(writer.in_scope(Side::Stage).map(|scope| {
        no_row(
            writer,
            "Every row is in a partition that is being replaced",
            Code::OutsidePartition,
            sql!("CASE WHEN {scope} THEN 0 ELSE 1 END = 1", scope),
        )
    }));
    if plan.rules.changes.is_some() {
        tasks.extend(changes::last_of_each_key(writer));
    } else if !plan.rules.key.is_empty() {
        tasks.extend(one_row_per_key(writer, repeats));
    }
    tasks.extend(
        plan.repeat_check
            .iter()
            .map(|check| compare::count_repeats(writer, check)),
    );
    if let Some(comparing) = &plan.comparing {
        tasks.extend(diff::verify(writer, comparing));
        return tasks;
    }
    tasks.extend(merge::count_overwritten(writer));
    // Rows that will be skipped cannot clash.
    if plan.write != Write::AbsentKeys {
        tasks.extend(
            writer
                .other_unique_keys(true)
                .iter()
                .map(|key| unique(writer, key)),
        );
    }
    if plan.delete != Delete::Nothing {
        tasks.push(task(
            "Count the incoming rows",
            Action::CountRowsInScope(Side::Stage),
            writer.count_in_scope(Side::Stage),
        ));
    }
    if plan.stepwise {
        tasks.extend(forecast(writer));
    }
    tasks
}

/// An UPDATE cannot set an identity that is GENERATED ALWAYS, so the rows have to agree in it
/// already.
pub fn identities_stay(writer: Writer) -> Option<Task> {
    let plan = writer.plan;
    let mut fixed = plan.columns();
    fixed.retain(|index| writer.column(*index).refuses_updates && !plan.rules.key.contains(index));
    (plan.write == Write::UpdateAndInsert && !fixed.is_empty()).then(|| {
        let differs = fixed
            .iter()
            .map(|&index| sql!("t.{} <> {}", writer.name(index), writer.staged(index)));
        task(
            format!(
                "No stored row would get another {}",
                some_of(plan.rules.table.names(&fixed))
            ),
            Action::Check {
                expect: 0,
                code: Code::IdentityColumn,
            },
            writer.count_matched(sql!("({})", differs.joined(" OR "))),
        )
    })
}

fn no_row(writer: Writer, claim: impl Into<String>, code: Code, breach: Fragment) -> Task {
    task(
        claim,
        Action::Check { expect: 0, code },
        sql!(
            "SELECT count(*) FROM {} s\nWHERE {breach}",
            writer.stage,
            breach
        ),
    )
}

/// For each kind of rule one scan, however many columns have it.
fn value_checks(writer: Writer) -> Vec<Task> {
    let rules = &writer.plan.rules;
    let check = |claim: &str, code: Code, breach: &dyn Fn(usize) -> Option<Fragment>| {
        let (names, breaches): (Vec<&str>, Vec<Fragment>) = (writer.plan.columns().into_iter())
            .filter_map(|index| Some((writer.column(index).name.as_str(), breach(index)?)))
            .unzip();
        (!names.is_empty()).then(|| {
            no_row(
                writer,
                format!("{claim}: {}", some_of(names)),
                code,
                breaches.joined("\n   OR "),
            )
        })
    };
    let too_long = |index: usize| {
        Some(sql!(
            "{} > {}",
            writer.syntax.length(&writer.name(index)),
            writer.column(index).ty.limit()?
        ))
    };
    let null = |index: usize| {
        // Rows that do not give the column are NULL here, and take the default or keep the stored
        // value later.
        let only = writer
            .gives(index)
            .or(writer.supplies(index))
            .map(|given| sql!(" AND {given}", given))
            .unwrap_or_default();
        let only = only + &changes::and_is_no_delete(writer);
        rules.columns[index]
            .required
            .then(|| sql!("{} IS NULL{only}", writer.name(index), only))
    };
    let unaccepted = |index: usize| {
        let accepted = &rules.columns[index].accepted;
        (!accepted.is_empty()).then(|| {
            sql!(
                "{} NOT IN ({})",
                writer.staged(index),
                list(accepted.iter().map(|value| writer.syntax.literal(value)))
            )
        })
    };
    // The cast itself is the test: the server raises an error for what it cannot parse.
    let unparsed = |index: usize| {
        writer.column(index).ty.is_cast_by_server().then(|| {
            sql!(
                "{} IS NULL AND {} IS NOT NULL",
                writer.staged(index),
                writer.name(index)
            )
        })
    };
    let multi_byte = |index: usize| {
        let restricted = rules.table.engine.char_is_ascii()
            && matches!(writer.column(index).ty, ColumnType::Char(_));
        restricted.then(|| {
            sql!(
                "octet_length({name}) > length({name})",
                name = writer.name(index)
            )
        })
    };
    [
        check("Every value fits", Code::Overflow, &too_long),
        check("No NULL where none is allowed", Code::BadRecord, &null),
        check("Only accepted values", Code::BadRecord, &unaccepted),
        check(
            "The server can read every value",
            Code::BadRecord,
            &unparsed,
        ),
        check("Only ASCII in CHAR", Code::BadRecord, &multi_byte),
    ]
    .into_iter()
    .flatten()
    .collect()
}

fn one_row_per_key(
    writer: Writer,
    Repeats {
        differing,
        preference,
    }: Repeats,
) -> Vec<Task> {
    let rules = &writer.plan.rules;
    let stage = writer.stage;
    let mut tasks = Vec::new();
    if rules.latest_by.is_none() {
        tasks.push(task(
            format!(
                "No key ({}) has two different rows",
                rules.key_names().join(", ")
            ),
            Action::FindDuplicates,
            differing,
        ));
    }
    let latest = rules.latest_by.map_or(Fragment::default(), |index| {
        sql!("{} DESC NULLS LAST, ", writer.staged(index))
    });
    let rank = sql!(
        "row_number() OVER (PARTITION BY {} ORDER BY {latest}{preference})",
        writer.staged_list(&rules.key),
        latest,
        preference
    );
    tasks.extend(merge::note_superseded(writer, &rank));
    let repeats = sql!(
        "DELETE FROM {stage} WHERE {POSITION_COLUMN} IN (
  SELECT {POSITION_COLUMN} FROM (
    SELECT {POSITION_COLUMN}, {rank} AS dunnage_rank
    FROM {stage} s) ranked
  WHERE dunnage_rank > 1)",
        stage,
        POSITION_COLUMN,
        rank
    );
    tasks.push(task(
        "Keep one staged row for each key",
        Action::Count(RowOutcome::Duplicate),
        repeats,
    ));
    // Counting is far quicker than sorting, and most files repeat no key. The table of superseded
    // rows has to exist either way.
    if writer.plan.partial.is_empty() {
        let key = writer.staged_list(&rules.key);
        let repeated = match rules.key[..] {
            // Whole numbers alone are sorted faster than they are grouped.
            [only]
                if writer.column(only).ty.is_whole_number() && !writer.plan.keys_have_nulls() =>
            {
                sql!(
                    "SELECT count(*) - count(DISTINCT {key}) FROM {stage} s",
                    key,
                    stage
                )
            }
            _ => sql!(
                "SELECT count(*) FROM (SELECT 1 AS one FROM {stage} s GROUP BY {key} HAVING \
                 count(*) > 1) repeated",
                key,
                stage
            ),
        };
        let purpose = format!("No key ({}) is staged twice", rules.key_names().join(", "));
        tasks.insert(
            0,
            task(
                purpose,
                Action::Gate { tasks: tasks.len() },
                writer.with_memory(repeated),
            ),
        );
    }
    tasks
}

/// PostgreSQL would refuse these only in Publish, with its lock held, and Redshift not at all.
fn unique(writer: Writer, key: &[usize]) -> Task {
    let known = where_all(
        key.iter()
            .map(|&index| sql!("{} IS NOT NULL", writer.name(index))),
    );
    task(
        format!(
            "No value repeats in the table's unique key ({})",
            some_of(key.iter().map(|&index| &writer.column(index).name))
        ),
        Action::Check {
            expect: 0,
            code: Code::UniqueKey,
        },
        sql!(
            "SELECT count(*) FROM (SELECT 1 AS one FROM {} s{known}\nGROUP BY {} HAVING count(*) \
             > 1) repeated",
            writer.stage,
            writer.staged_list(key),
            known
        ),
    )
}

fn forecast(writer: Writer) -> Vec<Task> {
    let plan = writer.plan;
    let mut tasks = Vec::new();
    if !plan.creates && plan.rules.table.summary.estimated_rows.unwrap_or(0) <= MAX_ROWS_COUNTED {
        tasks.push(task(
            "Count the table's rows",
            Action::Forecast(Forecast::RowsNow),
            sql!("SELECT count(*) FROM {}", writer.table()),
        ));
    }
    if plan.delete != Delete::Nothing {
        tasks.push(task(
            "Count the rows to be deleted",
            Action::CountRowsInScope(Side::Table),
            writer.count_in_scope(Side::Table),
        ));
    }
    if plan.applies_changes() {
        tasks.push(changes::count(writer, plan.ledger_has_changes));
    } else if plan.write != Write::AllRows {
        tasks.extend(writer.key_matches().iter().map(|&key| {
            task(
                "Count the keys that the table has already",
                Action::Forecast(Forecast::KeysPresent),
                writer.count_present(key, None),
            )
        }));
    }
    tasks.extend(writer.is_newer("t").map(|newer| {
        task(
            "Count the rows that are older than the table's",
            Action::Forecast(Forecast::RowsOlder),
            writer.count_matched(newer),
        )
    }));
    if plan.write == Write::AbsentKeys {
        tasks.extend(compare::count_differing(writer));
    }
    let value = |index: usize| {
        sql!(
            "left({}, {})",
            writer
                .syntax
                .as_text(&writer.name(index), &writer.column(index).ty),
            Sample::WIDTH
        )
    };
    let values = list(plan.columns().into_iter().map(value));
    tasks.push(task(
        "Read some staged rows",
        Action::Sample,
        sql!("SELECT {values}\nFROM {} LIMIT 5", writer.stage, values),
    ));
    tasks
}
