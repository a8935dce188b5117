//! The statements of a restore. Its stage holds keys and whole values, from the files of every load
//! that could have written a trimmed row.

use super::writer::{GROUP, POSITION_COLUMN, Writer, task};
use crate::model::choice::Choice;
use crate::model::error::Code;
use crate::model::load::plan::{Action, Task};
use crate::model::load::restore::{RestoreOutcome, Restoring, Role, Widened};
use crate::model::text::count;
use crate::sql::Fragment;
use crate::sql::fragment::{Joined, list};

/// How many keys are named for each reason to skip.
const EXAMPLES: usize = 10;

#[derive(Clone, Copy)]
struct Restorer<'a> {
    writer: Writer<'a>,
    restoring: &'a Restoring,
}

pub fn verify(writer: Writer, restoring: &Restoring) -> Vec<Task> {
    let restorer = Restorer { writer, restoring };
    let Writer { plan, stage, .. } = writer;
    let trimmed: Vec<Fragment> = restoring
        .columns
        .iter()
        .map(|widened| restorer.was_trimmed(widened))
        .collect();
    let narrow = sql!(
        "DELETE FROM {stage} WHERE {POSITION_COLUMN} IN (
  SELECT {POSITION_COLUMN} FROM (
    SELECT {POSITION_COLUMN}, max(CASE WHEN {} THEN 1 ELSE 0 END) OVER (PARTITION BY {}) AS \
        dunnage_wanted
    FROM {stage} s) marked
  WHERE dunnage_wanted = 0)",
        trimmed.joined("\n      OR "),
        writer.staged_list(&plan.rules.key),
        stage,
        POSITION_COLUMN
    );
    let mut tasks = vec![
        super::verify::every_row(writer),
        task(
            "Keep only the keys that had a value trimmed",
            Action::Run,
            narrow,
        ),
        restorer.key_is_unique(),
    ];
    let forecasts = restoring.columns.iter().filter(|_| plan.stepwise);
    tasks.extend(forecasts.map(|widened| {
        restorer.count(
            widened,
            &sql!("({})", restorer.count_restore_outcomes(widened)),
        )
    }));
    tasks
}

pub fn writes(writer: Writer, restoring: &Restoring) -> Vec<Task> {
    let restorer = Restorer { writer, restoring };
    let of_column = |widened: &Widened| {
        let count_restore_outcomes = sql!("{}_verdicts_{}", writer.stage, widened.column);
        let name = writer.name(widened.column);
        let (table, target) = writer.updated_table();
        let update = sql!(
            "UPDATE {table}\nSET {name} = s.dunnage_whole\nFROM {count_restore_outcomes} s\nWHERE \
             s.dunnage_verdict = '{}' AND {}",
            RestoreOutcome::Restore.word(),
            writer.any_same_key(&target),
            table,
            name,
            count_restore_outcomes
        );
        let column = &writer.column(widened.column).name;
        [
            task(
                format!("Decide for each key whether {column} can be restored"),
                Action::Run,
                sql!(
                    "CREATE TEMP TABLE {count_restore_outcomes} AS\n{}",
                    restorer.count_restore_outcomes(widened),
                    count_restore_outcomes
                ),
            ),
            restorer.count(widened, &count_restore_outcomes),
            task(
                format!("Put back the whole values of {column}"),
                Action::Restore {
                    column: widened.column,
                },
                update,
            ),
        ]
    };
    [restorer.key_is_unique()]
        .into_iter()
        .chain(restoring.columns.iter().flat_map(of_column))
        .collect()
}

impl Restorer<'_> {
    /// Whether a staged row is from a file that has this column, and such a role.
    fn is_from(self, widened: &Widened, has_role: impl Fn(Role) -> bool) -> Fragment {
        let groups = self
            .writer
            .plan
            .groups
            .iter()
            .zip(&self.restoring.roles)
            .enumerate();
        let chosen = groups
            .filter(|(_, (columns, role))| columns.contains(&widened.column) && has_role(**role));
        let chosen = list(chosen.map(|(group, _)| group));
        if chosen.is_empty() {
            "false".into()
        } else {
            sql!("s.{GROUP} IN ({chosen})", GROUP, chosen)
        }
    }

    fn length(self, widened: &Widened) -> Fragment {
        self.writer
            .syntax
            .length(&sql!("s.{}", self.writer.name(widened.column)))
    }

    fn was_trimmed(self, widened: &Widened) -> Fragment {
        sql!(
            "{} AND {} > {}",
            self.is_from(widened, |role| role.is_own),
            self.length(widened),
            widened.was
        )
    }

    fn key_is_unique(self) -> Task {
        let writer = self.writer;
        let rules = &self.writer.plan.rules;
        let claim = format!(
            "The key ({}) tells the table's rows apart",
            rules.key_names().join(", ")
        );
        let query = writer.count_repeated_in_table(&rules.key, &writer.any_same_key("t"));
        task(
            claim,
            Action::Check {
                expect: 0,
                code: Code::RepeatedKey,
            },
            query,
        )
    }

    /// A row for each key that had this column trimmed: the key, its whole value, how many values,
    /// its outcome.
    fn count_restore_outcomes(self, widened: &Widened) -> Fragment {
        let writer = self.writer;
        let key = &self.writer.plan.rules.key;
        let name = writer.name(widened.column);
        let syntax = writer.syntax;
        let held = sql!("t.{name}", name);
        let whole = sql!("s.{name}", name);
        let fits = widened
            .is
            .map(|limit| sql!(" AND {} <= {limit}", self.length(widened), limit))
            .unwrap_or_default();
        let [restore, later, changed, ambiguous] = [
            RestoreOutcome::Restore,
            RestoreOutcome::Later,
            RestoreOutcome::Changed,
            RestoreOutcome::Ambiguous,
        ]
        .map(RestoreOutcome::word);
        sql!(
            "SELECT {names}, max(dunnage_whole) AS dunnage_whole, \
             count(dunnage_trimmed) AS dunnage_values,
  CASE WHEN count(dunnage_later) > 0 THEN '{later}'
    WHEN count(dunnage_whole) = 0 THEN '{changed}'
    WHEN min(dunnage_source) <> max(dunnage_source) THEN '{ambiguous}'
    ELSE '{restore}' END::varchar(16) AS dunnage_verdict
FROM (SELECT {keys},
    CASE WHEN {trimmed} THEN 1 END AS dunnage_trimmed,
    CASE WHEN {overwrote} AND {whole} IS NOT NULL THEN 1 END AS dunnage_later,
    CASE WHEN {is_cut} THEN {exact} END AS dunnage_source,
    CASE WHEN {trimmed}{fits} AND {is_cut} THEN {whole} END AS dunnage_whole
  FROM {stage} s LEFT JOIN {table} t ON {same_key}) candidates
GROUP BY {names} HAVING count(dunnage_trimmed) > 0",
            names = writer.names(key),
            keys = list(key.iter().map(|&index| sql!(
                "{} AS {}",
                writer.staged(index),
                writer.name(index)
            ))),
            trimmed = self.was_trimmed(widened),
            overwrote = self.is_from(widened, |role| role.overwrote),
            is_cut = syntax.is_trimmed_from(&held, &whole, widened, writer.plan.rules.unit()),
            exact = syntax.exact(&whole),
            stage = writer.stage,
            table = writer.table(),
            same_key = writer.any_same_key("t"),
            later,
            changed,
            ambiguous,
            restore,
            whole,
            fits
        )
    }

    fn count(self, widened: &Widened, count_restore_outcomes: &Fragment) -> Task {
        let writer = self.writer;
        let key = &self.writer.plan.rules.key;
        let restore = RestoreOutcome::Restore.word();
        let skipped = sql!(
            "SELECT dunnage_verdict AS outcome, dunnage_skipped AS value_count, \
             dunnage_key AS key_text
FROM (SELECT dunnage_verdict, {} AS dunnage_key,
    sum(dunnage_values - CASE WHEN dunnage_verdict = '{restore}' THEN 1 \
        ELSE 0 END) OVER (PARTITION BY dunnage_verdict) AS dunnage_skipped,
    row_number() OVER (PARTITION BY dunnage_verdict ORDER BY {}) AS dunnage_rank
  FROM {count_restore_outcomes} v WHERE dunnage_verdict <> '{restore}' \
      OR dunnage_values > 1) skipped
WHERE dunnage_rank <= {EXAMPLES} ORDER BY 1, dunnage_rank",
            writer.spelled_key(|index| writer.name(index)),
            writer.names(key),
            restore,
            count_restore_outcomes,
            EXAMPLES
        );
        task(
            format!(
                "Count what becomes of the values of {} that were over {}",
                self.writer.column(widened.column).name,
                count(widened.was)
            ),
            Action::CountRestoreOutcomes {
                column: widened.column,
            },
            skipped,
        )
    }
}
