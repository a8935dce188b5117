//! Random histories of files and commands. After each command the table equals the model's, or the
//! command has refused and changed nothing; and few refusals are without a good reason.

mod lake;
mod model;

use std::collections::BTreeMap;

use rustix::process::Signal;

use self::model::{Command, Model, NARROW};
use crate::support::dice::{Dice, seeds};
use crate::support::saboteur::Saboteur;
use crate::support::{Run, World, eventually, setting};

const COMMANDS: usize = 5;

/// How often each way of ending was seen.
type Endings = BTreeMap<String, u64>;

struct History<'a> {
    world: &'a World,
    saboteur: &'a Saboteur,
    endings: &'a mut Endings,
    dice: Dice,
    model: Model,
    /// What has happened, for the message of a failure.
    story: Vec<String>,
    /// The step and the id of each load that has committed.
    loads: Vec<(usize, String)>,
    /// The writes that stand, oldest first: each one's id, and the model before it and after it.
    undoable: Vec<(String, Model, Model)>,
    file_prefix: &'static str,
    uploads: u64,
    next_id: i64,
    has_lost_files: bool,
}

impl<'a> History<'a> {
    fn new(seed: u64, world: &'a World, saboteur: &'a Saboteur, endings: &'a mut Endings) -> Self {
        let mut dice = Dice::new(seed);
        let mut model = Model::default();
        model.is_keyed = dice.one_in(3);
        let key = if model.is_keyed {
            "key: [id]\nlatest_by: version\n"
        } else {
            ""
        };
        let sequence = if dice.one_in(2) {
            "sequence: {id: id}\n"
        } else {
            ""
        };
        world.write(
            "schemas/t.yaml",
            format!("table: t\nsource: in\n{key}{sequence}"),
        );
        _ = std::fs::remove_dir_all(world.path("in"));
        world.sql(&format!(
            "DROP TABLE IF EXISTS t; CREATE TABLE t (id bigint, version integer, note \
             varchar({NARROW}), d integer)"
        ));
        Self {
            world,
            saboteur,
            endings,
            model,
            story: vec![format!("seed {seed}: {key}{sequence}")],
            loads: Vec::new(),
            undoable: Vec::new(),
            file_prefix: dice.pick(["part", "events"]).unwrap(),
            dice,
            uploads: 0,
            next_id: 1,
            has_lost_files: false,
        }
    }

    fn step(&mut self, step: usize) {
        for _ in 0..self.dice.within(1..4) {
            self.change_lake();
        }
        let day = self
            .dice
            .pick(self.model.lake.values().map(|file| file.day))
            .unwrap_or(1);
        let command = match self.dice.within(0..16) {
            12 | 13 => {
                self.lose_rows();
                Command::Repair
            }
            14 | 15 if !self.undoable.is_empty() => return self.undo(step == COMMANDS - 1),
            0 => Command::Append { has_key: true },
            1 | 2 => Command::Merge { day },
            3 => Command::Replace,
            4 => Command::ReplacePartition { day },
            5 => {
                self.lose_rows();
                Command::Replay
            }
            6 if let Some((step, id)) = self.dice.pick(self.loads.clone()) => {
                return self.restore(step, &id);
            }
            _ => Command::Append { has_key: false },
        };
        if !self.load(command, step) && command == (Command::Append { has_key: false }) {
            // The way forward that such a refusal names has to lead somewhere.
            self.load(Command::Append { has_key: true }, step);
        }
    }

    /// Someone deletes rows, but never the last.
    fn lose_rows(&mut self) {
        let Some(spared) = self
            .dice
            .pick(self.model.table.iter().map(|stored| stored.row.id))
        else {
            return;
        };
        self.story
            .push(format!("delete the IDs above {spared} that 3 divides"));
        self.world
            .sql(&format!("DELETE FROM t WHERE id > {spared} AND id % 3 = 0"));
        self.model
            .table
            .retain(|stored| stored.row.id <= spared || stored.row.id % 3 != 0);
    }

    /// Returns false if it was refused.
    fn load(&mut self, command: Command, step: usize) -> bool {
        let line = match command {
            Command::Append { has_key: false } => "load t".to_owned(),
            Command::Append { has_key: true } => "load t --key id".to_owned(),
            Command::Merge { day } => format!("load t --mode merge --key id --partition d={day}"),
            Command::Replace => "load t --mode replace --allow shrink".to_owned(),
            Command::ReplacePartition { day } => {
                format!("load t --mode replace-partition --partition d={day} --allow shrink")
            }
            Command::Replay => "replay t".to_owned(),
            Command::Repair => "repair t --key id --delete-extra --allow shrink".to_owned(),
        };
        let (next, may_refuse) = self.model.after(command, step);
        if command == Command::Repair && next.printed() != self.model.printed() && !may_refuse {
            self.world.run("diff t --key id").exits(1);
        }
        let (run, committed) = self.run(&format!("{line} --keep-undo 1d"), may_refuse);
        self.undoable.extend(
            committed
                .clone()
                .map(|id| (id, self.model.clone(), next.clone())),
        );
        if committed.is_some() || run.code == Some(0) {
            self.model = next;
        }
        self.loads.extend(committed.map(|id| (step, id)));
        self.assert_table(&run);
        matches!(run.code, None | Some(0))
    }

    fn restore(&mut self, step: usize, id: &str) {
        self.world
            .sql("ALTER TABLE t ALTER COLUMN note TYPE varchar(50)");
        self.model.is_wide = true;
        let may_refuse = self.has_lost_files || self.model.has_repeated_ids();
        let (run, committed) =
            self.run(&format!("restore {id} --key id --keep-undo 1d"), may_refuse);
        let before = self.model.clone();
        if committed.is_some() || run.code == Some(0) {
            self.model = self.model.restored(step, &self.world.table());
        }
        self.undoable
            .extend(committed.map(|id| (id, before, self.model.clone())));
        self.assert_table(&run);
    }

    /// Undoes the latest write or, as the history's last command, any.
    fn undo(&mut self, is_last: bool) {
        let latest = self.undoable.len() - 1;
        let at = if is_last {
            self.dice.pick(0..=latest).unwrap()
        } else {
            latest
        };
        let (id, before, after) = self.undoable[at].clone();
        let next = self.model.undone(&before, &after);
        let may_refuse = at != latest || self.model.printed() != after.printed();
        let (run, committed) = self.run(&format!("undo {id}"), may_refuse);
        if committed.is_some() {
            self.model =
                next.unwrap_or_else(|| panic!("{}\nit lost a change", self.story.join("\n")));
            self.undoable.remove(at);
        }
        self.assert_table(&run);
    }

    /// Kills one command in six. Returns the load's id too, if it committed.
    fn run(&mut self, line: &str, may_refuse: bool) -> (Run, Option<String>) {
        let line = format!("{line} --yes --json");
        let run = if self.dice.one_in(6) {
            let moment = self
                .dice
                .pick([
                    "SELECT version()",
                    "COPY",
                    "LOCK",
                    "INSERT INTO",
                    "COMMIT",
                    "COMMIT",
                ])
                .unwrap();
            let url = format!(
                "postgresql://127.0.0.1:{}/{}",
                self.saboteur.port, self.world.name
            );
            let run = self.saboteur.signal_at(moment, Signal::KILL, || {
                self.world.start(&format!("{line} --warehouse {url}"))
            });
            eventually("its sessions are gone", || self.world.sessions("true") == 0);
            run
        } else {
            self.world.run(&line)
        };
        let id = run
            .stderr
            .lines()
            .find_map(|line| line.strip_prefix("Publishing load "));
        let has_committed = |id: &&str| match run.code {
            None => {
                self.world
                    .run(&format!("history {id} --json"))
                    .exits(0)
                    .json()["outcome"]
                    == "committed"
            }
            Some(_) => run.json()["outcome"] == "committed",
        };
        let committed = id.filter(has_committed).map(str::to_owned);
        let ending = match run.code {
            None if committed.is_some() => "killed, committed".to_owned(),
            None => "killed, rolled back".to_owned(),
            Some(0) => run.json()["outcome"].as_str().unwrap().to_owned(),
            Some(_) if may_refuse => {
                format!("refused with reason: {}", run.json()["error"]["code"])
            }
            Some(3) => format!("refused needlessly: {}", run.json()["error"]["code"]),
            Some(_) => panic!("{}\n{line}: {run:?}", self.story.join("\n")),
        };
        self.story.push(format!("{line}: {ending}"));
        *self.endings.entry(ending).or_default() += 1;
        (run, committed)
    }

    fn assert_table(&self, run: &Run) {
        assert_eq!(
            self.world.table(),
            self.model.printed(),
            "\n{}\n{}",
            self.story.join("\n"),
            run.stderr
        );
    }
}

#[test]
fn the_table_always_equals_the_model_and_refusals_are_few() {
    let world = World::new("");
    let saboteur = Saboteur::before_warehouse(&setting("DUNNAGE_TEST_PG_PORT"));
    let mut endings = Endings::new();
    for seed in seeds(30, 1_000) {
        if seed % 50 == 49 {
            world.sql("DROP SCHEMA IF EXISTS dunnage CASCADE");
        }
        let mut history = History::new(seed, &world, &saboteur, &mut endings);
        (0..COMMANDS).for_each(|step| history.step(step));
    }
    println!("{endings:#?}");
    let total = |start: &str| -> u64 {
        endings
            .iter()
            .filter(|(ending, _)| ending.starts_with(start))
            .map(|(_, times)| times)
            .sum()
    };
    assert!(
        total("refused needlessly") * 30 <= total(""),
        "{endings:#?}"
    );
    assert!(total("committed") * 2 >= total(""), "{endings:#?}");
}
