//! What a table's recent runs say: whether it is failing, whether it is overdue, and how much it
//! usually gets. Every list of runs here is one table's, newest first.

use jiff::{SignedDuration, Timestamp};

use super::run::{Outcome, Run};
use crate::model::choice::Choice;
use crate::model::load::mode::Mode;

/// Runs this much older than the newest belong to an earlier night.
const NIGHT: SignedDuration = SignedDuration::from_hours(20);
const DAY: SignedDuration = SignedDuration::from_hours(24);
/// Runs that are closer together than this are retries, and show no schedule.
const MIN_INTERVAL: SignedDuration = SignedDuration::from_mins(10);
const MIN_GRACE: SignedDuration = SignedDuration::from_hours(1);

/// The failure that somebody has to look at. A failed load comes before a later attempt to mend
/// the table, and a refused undo is none, since it has told its person and changed nothing.
pub fn open_failure(runs: &[Run]) -> Option<&Run> {
    let newest = runs.first().filter(|run| run.outcome.is_failure());
    let newest = newest.filter(|run| !(run.operation == "undo" && run.outcome == Outcome::Refused));
    let unknown = newest.filter(|run| run.outcome == Outcome::Unknown);
    unknown.or_else(|| failed_load(runs)).or(newest)
}

/// The newest failed load that no later run has put right. A replay or a restore does not stand in
/// for a load, and nor does a load of other days.
pub fn failed_load(runs: &[Run]) -> Option<&Run> {
    let is_open = |(at, run): &(usize, &Run)| {
        run.outcome.is_failure()
            && run.is_plain_load()
            && !runs[..*at].iter().any(|later| puts_right(later, run))
    };
    runs.iter().enumerate().find(is_open).map(|(_, run)| run)
}

/// Whether `later` went through, and took in all that `failed` was to load.
fn puts_right(later: &Run, failed: &Run) -> bool {
    if !later.is_plain_load() || later.outcome.is_failure() {
        return false;
    }
    let days = |run: &Run| {
        let stated = run.flag_values("--date").pop()?;
        let (first, last) = stated.split_once("..").unwrap_or((&stated, &stated));
        Some(first.to_owned()..=last.to_owned())
    };
    let is_commit = later.outcome == Outcome::Committed;
    let has_its_days = match (days(later), days(failed)) {
        (None, _) => true,
        (Some(_), None) => is_commit,
        (Some(later), Some(failed)) => {
            later.contains(failed.start()) && later.contains(failed.end())
        }
    };
    let chooses_alike = |flag: &str| {
        let chosen = later.flag_values(flag);
        chosen.is_empty() || chosen == failed.flag_values(flag)
    };
    // A commit from another place may well be the fix for a source that has moved.
    let has_its_files = chooses_alike("--partition") && (is_commit || chooses_alike("--from"));
    let replaces_all = later
        .commit
        .as_ref()
        .is_some_and(|load| load.mode == Mode::Replace.word());
    replaces_all || (has_its_days && has_its_files)
}

/// Each table's last run, counted.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct LastRun {
    pub committed: usize,
    pub failed: usize,
    pub idle: usize,
}

impl LastRun {
    /// A failure counts for as long as it is open, and a success only if it is of the last night.
    pub fn of<'a>(tables: impl Iterator<Item = &'a [Run]> + Clone) -> Self {
        let newest = tables
            .clone()
            .filter_map(|runs| Some(runs.first()?.ended_at))
            .max();
        let is_recent = |run: &&Run| newest.is_some_and(|newest| run.ended_at > newest - NIGHT);
        let mut counts = Self::default();
        for runs in tables {
            if let Some(run) = open_failure(runs).or(runs.first().filter(is_recent)) {
                counts.add(run.outcome);
            }
        }
        counts
    }

    pub fn add(&mut self, outcome: Outcome) {
        match outcome {
            Outcome::Committed => self.committed += 1,
            Outcome::Planned | Outcome::NothingToDo => self.idle += 1,
            Outcome::Refused | Outcome::RolledBack | Outcome::Unknown => self.failed += 1,
        }
    }

    /// `22 committed, 3 failed`, or `None` if nothing has run.
    pub fn sentence(self) -> Option<String> {
        let idle = (self.idle > 0).then(|| format!(", {} with nothing to do", self.idle));
        (self != Self::default()).then(|| {
            format!(
                "{} committed, {} failed{}",
                self.committed,
                self.failed,
                idle.unwrap_or_default()
            )
        })
    }
}

/// The longest that the table usually goes without a load, if its runs show a schedule. One long
/// pause is taken for an outage, and two for weekends.
fn usual_interval(loads: &[Timestamp]) -> Option<SignedDuration> {
    let pauses = loads.windows(2).map(|pair| pair[0].duration_since(pair[1]));
    let mut pauses: Vec<SignedDuration> = pauses.filter(|pause| *pause >= MIN_INTERVAL).collect();
    pauses.sort_unstable();
    match pauses.as_slice() {
        [] | [_] => None,
        [_, _, _, _, .., usual, _] => Some(*usual),
        [.., longest] => Some(*longest),
    }
}

/// When the last load was and how often one is usual, if the next is overdue. A table without a
/// schedule of its own is daily if `is_dated`, or once others have had a later night.
pub fn overdue(
    runs: &[Run],
    is_dated: bool,
    newest_of_all: Timestamp,
    now: Timestamp,
) -> Option<(Timestamp, SignedDuration)> {
    let loads = runs.iter().filter(|run| run.is_plain_load());
    let loads: Vec<Timestamp> = loads.map(|run| run.ended_at).collect();
    let last = *loads.first()?;
    let is_daily = is_dated || newest_of_all.duration_since(last) > NIGHT;
    let interval = usual_interval(&loads).or(is_daily.then_some(DAY))?;
    (now.duration_since(last) > interval + (interval / 12).max(MIN_GRACE))
        .then_some((last, interval))
}

/// The rows of the last committed load, and the median of those before it.
pub fn rows_against_usual(runs: &[Run]) -> Option<(u64, Option<u64>)> {
    let commits = runs.iter().filter(|run| run.is_plain_load());
    let mut rows = commits.filter_map(|run| Some(run.commit.as_ref()?.rows.loaded));
    let last = rows.next()?;
    let mut earlier: Vec<u64> = rows.collect();
    earlier.sort_unstable();
    Some((
        last,
        earlier
            .get(earlier.len() / 2)
            .copied()
            .filter(|usual| *usual > 0),
    ))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::load::load_id::{LoadId, NameTag};

    fn ago(hours: i64) -> Timestamp {
        Timestamp::UNIX_EPOCH + SignedDuration::from_hours(10_000 - hours)
    }

    fn run(operation: &str, outcome: Outcome, hours_ago: i64) -> Run {
        Run {
            load_id: LoadId::new(ago(hours_ago), 1, NameTag(1)),
            table: "t".into(),
            outcome,
            operation: operation.into(),
            started_at: ago(hours_ago),
            ended_at: ago(hours_ago),
            operator: String::new(),
            findings: Vec::new(),
            error: None,
            command: None,
            request: None,
            commit: None,
            new_columns: Vec::new(),
        }
    }

    #[test]
    fn only_a_later_load_closes_a_failed_one() {
        let is_open =
            |later: Run| open_failure(&[later, run("load", Outcome::Refused, 5)]).is_some();
        assert!(is_open(run("replay", Outcome::Committed, 1)));
        assert!(!is_open(run("load", Outcome::Committed, 1)));
        assert!(!is_open(run("load", Outcome::NothingToDo, 1)));
    }

    #[test]
    fn a_refused_undo_is_no_failure_and_no_mending_hides_a_failed_load() {
        let undo = || run("undo", Outcome::Refused, 1);
        assert!(open_failure(&[undo(), run("load", Outcome::Committed, 5)]).is_none());
        for later in [undo(), run("replay", Outcome::Refused, 1)] {
            let runs = [later, run("load", Outcome::Refused, 5)];
            assert_eq!(open_failure(&runs).unwrap().operation, "load");
        }
        let runs = [
            run("undo", Outcome::Unknown, 1),
            run("load", Outcome::Refused, 5),
        ];
        assert_eq!(open_failure(&runs).unwrap().operation, "undo");
    }

    #[test]
    fn the_last_run_leaves_out_old_successes_and_keeps_old_failures() {
        let tables = [
            [run("load", Outcome::Committed, 1)],
            [run("load", Outcome::Committed, 24)],
            [run("load", Outcome::Refused, 2)],
            [run("load", Outcome::RolledBack, 90)],
        ];
        let counts = LastRun::of(tables.iter().map(|runs| &runs[..]));
        assert_eq!(counts.sentence().unwrap(), "1 committed, 2 failed");
    }

    #[test]
    fn a_table_is_overdue_by_its_own_schedule() {
        let is_overdue = |hours: &[i64]| {
            let runs = hours
                .iter()
                .map(|&hours| run("load", Outcome::Committed, hours));
            overdue(&runs.collect::<Vec<Run>>(), false, ago(1), ago(0)).is_some()
        };
        assert!(!is_overdue(&[25, 49, 73]));
        assert!(is_overdue(&[27, 51, 75]));
        assert!(is_overdue(&[3, 4, 5]), "hourly");
        assert!(!is_overdue(&[100, 268, 436]), "weekly");
        assert!(
            !is_overdue(&[60, 84, 108, 180, 204, 228, 300]),
            "not at weekends"
        );
        assert!(
            is_overdue(&[30, 54, 78, 174, 198, 222, 246]),
            "after one outage"
        );
        assert!(is_overdue(&[30]), "the others have run since");
        assert!(!is_overdue(&[3, 3, 3]), "retries");
    }

    #[test]
    fn a_load_of_other_files_leaves_a_failure_open() {
        let is_open = |failed: &str, outcome: Outcome, later: &str| {
            let with = |flags: &str, run: Run| Run {
                command: Some(format!("dunnage load t {flags} --yes")),
                ..run
            };
            open_failure(&[
                with(later, run("load", outcome, 1)),
                with(failed, run("load", Outcome::Refused, 5)),
            ])
            .is_some()
        };
        for outcome in [Outcome::Committed, Outcome::NothingToDo] {
            assert!(is_open("--date 2024-03-02", outcome, "--date 2024-03-01"));
            assert!(is_open(
                "--date 2024-03-01..2024-03-02",
                outcome,
                "--date 2024-03-02"
            ));
            assert!(is_open("--partition d=1", outcome, "--partition d=2"));
            assert!(!is_open(
                "--date 2024-03-02",
                outcome,
                "--date 2024-03-01..2024-03-03"
            ));
            assert!(!is_open("--date 2024-03-02", outcome, ""));
        }
        assert!(is_open("", Outcome::NothingToDo, "--date 2024-03-01"));
        assert!(is_open("--from a", Outcome::NothingToDo, "--from b"));
        assert!(!is_open("--from a", Outcome::Committed, "--from b"));
    }
}
