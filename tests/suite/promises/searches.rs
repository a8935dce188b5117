//! Random lakes against a model that knows where every ID is. No status is ever false, and
//! replaying converges.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};

use crate::support::dice::{Dice, seeds};
use crate::support::files::{ints, parquet, times};
use crate::support::{Run, World};

/// One ID is made every three hours, and the last was made three days ago.
const IDS: i64 = 40;

fn hours_ago(id: i64) -> i64 {
    72 + (IDS - id) * 3
}

#[derive(Default)]
struct File {
    ids: BTreeSet<i64>,
    /// Those in records that cannot be read, or all if the file cannot.
    hidden: BTreeSet<i64>,
}

struct Lake<'a> {
    world: &'a World,
    now: Timestamp,
    files: BTreeMap<String, File>,
    story: String,
}

impl<'a> Lake<'a> {
    fn time_of(&self, id: i64) -> Timestamp {
        self.now - SignedDuration::from_hours(hours_ago(id))
    }

    /// IDs come on time, late, early, twice or never, and a batch of them is loaded whole, in part
    /// or not at all.
    fn new(world: &'a World, seed: u64, dice: &mut Dice) -> Self {
        let now = Timestamp::from_second(Timestamp::now().as_second()).unwrap();
        let mut lake = Self {
            world,
            now,
            files: BTreeMap::new(),
            story: format!("seed {seed}\n"),
        };
        _ = std::fs::remove_dir_all(world.path("in"));
        world.sql("DROP TABLE IF EXISTS t; CREATE TABLE t (id bigint, at timestamptz)");
        let mut batches: BTreeMap<i64, BTreeSet<i64>> = BTreeMap::new();
        for id in dice.within(1..3)..=IDS {
            for _ in 0..dice.pick([0, 1, 1, 1, 1, 1, 1, 1, 2]).unwrap() {
                let delay = dice.pick([0, 0, 0, 0, 0, 0, 0, -1, 1, 2, 5]).unwrap();
                batches.entry((id + 3) / 4 + delay).or_default().insert(id);
            }
        }
        let mut loaded = BTreeSet::new();
        for (batch, ids) in batches {
            let share = dice.pick([0, 1, 2, 2, 2]).unwrap();
            loaded.extend(ids.iter().filter(|_| dice.within(0..2) < share));
            lake.write(batch, ids, dice);
        }
        for id in loaded {
            world.sql(&format!(
                "INSERT INTO t VALUES ({id}, '{}')",
                lake.time_of(id)
            ));
        }
        lake
    }

    fn write(&mut self, batch: i64, ids: BTreeSet<i64>, dice: &mut Dice) {
        let line = |id: &i64| format!("{{\"id\":{id},\"at\":\"{}\"}}\n", self.time_of(*id));
        let mut file = File {
            ids,
            ..File::default()
        };
        let (ending, contents): (&str, Vec<u8>) = match dice.within(0..16) {
            0 => {
                file.hidden = std::mem::take(&mut file.ids);
                ("json.gz", b"\x1f\x8b\x08 and nothing more".into())
            }
            1 if file.ids.len() > 1 => {
                file.hidden.extend(file.ids.pop_first());
                (
                    "json",
                    (file.ids.iter().map(line).collect::<String>() + "{\"id\":\"?\"}\n").into(),
                )
            }
            2..6 => {
                let seconds = file.ids.iter().map(|id| self.time_of(*id).as_second());
                (
                    "parquet",
                    parquet([
                        ("id", ints(file.ids.iter().copied())),
                        ("at", times(seconds)),
                    ]),
                )
            }
            _ => ("json", file.ids.iter().map(line).collect::<String>().into()),
        };
        let name = format!("{batch}.{ending}");
        let folder = self.time_of(batch * 4).strftime("%Y/%m/%d/%H");
        self.world.write_aged(
            &format!("in/{folder}/{name}"),
            contents,
            hours_ago(batch * 4) as u64,
        );
        self.story += &format!("{name}: {:?}, hidden {:?}\n", file.ids, file.hidden);
        self.files.insert(name, file);
    }

    fn table(&self) -> Vec<i64> {
        self.world
            .sql("SELECT id FROM t ORDER BY id")
            .iter()
            .map(|id| id.parse().unwrap())
            .collect()
    }

    fn readable_ids(&self) -> BTreeSet<i64> {
        self.files
            .values()
            .flat_map(|file| file.ids.iter().copied())
            .collect()
    }

    /// Holds a run of `gaps` to the truth about these IDs, which are those of its window.
    fn judge(&self, run: &Run, in_window: std::ops::RangeInclusive<i64>) {
        let table = self.table();
        let case = format!(
            "{}table {table:?}, window {in_window:?}\n{}",
            self.story, run.stdout
        );
        let mut reported = BTreeSet::new();
        for range in run.json()["ranges"]
            .as_array()
            .unwrap_or_else(|| panic!("{case}"))
        {
            let named = range["files"].as_array().unwrap().iter();
            let named: Vec<&File> = named
                .map(|file| &self.files[file.as_str().unwrap().rsplit('/').next().unwrap()])
                .collect();
            for id in range["first"].as_i64().unwrap()..=range["last"].as_i64().unwrap() {
                assert!(
                    !table.contains(&id) && reported.insert(id),
                    "{id} is not missing: {case}"
                );
                let is_anywhere = self
                    .files
                    .values()
                    .any(|file| file.ids.contains(&id) || file.hidden.contains(&id));
                match range["status"].as_str().unwrap() {
                    "replayable" => {
                        assert!(
                            named.iter().any(|file| file.ids.contains(&id)),
                            "{id} is not there: {case}"
                        )
                    }
                    "absent" => assert!(!is_anywhere, "{id} is not absent: {case}"),
                    status => assert_eq!(status, "unchecked"),
                }
            }
        }
        let present: Vec<i64> = table
            .iter()
            .copied()
            .filter(|id| in_window.contains(id))
            .collect();
        let mut holes = present.windows(2).flat_map(|pair| pair[0] + 1..pair[1]);
        assert!(
            holes.all(|id| reported.contains(&id)),
            "a hole is not reported: {case}"
        );
        if run.json()["files_unread"] == 0 {
            let mut lacking = self
                .readable_ids()
                .into_iter()
                .filter(|id| in_window.contains(id) && !table.contains(id));
            assert!(
                lacking.all(|id| reported.contains(&id)),
                "an ID in a file is not reported: {case}"
            );
        } else {
            run.exits(1);
        }
    }
}

#[test]
fn no_status_is_false_and_replaying_converges() {
    let world = World::new("");
    world.write(
        "schemas/t.yaml",
        "table: t\nsource: in\ndated: '%Y/%m/%d/%H/'\nsequence: {id: id, time: at}",
    );
    let mut statuses = String::new();
    for seed in seeds(12, 1_000) {
        let mut dice = Dice::new(seed);
        let lake = Lake::new(&world, seed, &mut dice);
        // With no budget at all, a run reads one file of text.
        let budget = dice.pick([0, 0, 1]).unwrap();
        world.write(
            "dunnage.yaml",
            format!("environments:\n  test: {{large_scan_mb: {budget}}}"),
        );
        let cache = if dice.one_in(4) { "--no-cache" } else { "" };
        for _ in 0..6 {
            let first = dice.within(1..IDS);
            let last = dice.within(first..IDS + 1);
            let run = if dice.one_in(2) {
                let window = format!(
                    "--since {} --until {}",
                    lake.time_of(first),
                    lake.time_of(last + 1)
                );
                (
                    world.run(&format!("gaps t --json {cache} {window}")),
                    first..=last,
                )
            } else {
                (world.run(&format!("gaps t --json {cache}")), 1..=IDS)
            };
            lake.judge(&run.0, run.1);
            statuses += &run.0.ranges().concat();
        }

        let mut expected = lake.readable_ids();
        expected.extend(lake.table());
        let replay = || world.run(&format!("replay t --yes --json {cache}"));
        let last = std::iter::repeat_with(replay)
            .take(20)
            .find(|run| run.json()["outcome"] != "committed");
        assert_eq!(
            lake.table(),
            Vec::from_iter(expected),
            "{}{last:?}",
            lake.story
        );
    }
    assert!(
        ["replayable", "absent", "unchecked"]
            .iter()
            .all(|status| statuses.contains(status))
    );
}
