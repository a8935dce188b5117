//! The fault matrix. A load is run once to learn what it sends, and then again for each statement
//! and request, with that one going wrong.
//!
//! An ordinary run gives COMMIT every fault, and the rest one each in turn. A thorough one gives
//! all to all.

use std::sync::Arc;
use std::sync::atomic::AtomicI32;
use std::sync::atomic::Ordering::SeqCst;

use rustix::process::{Pid, Signal, kill_process};

use crate::support::dice::is_thorough;
use crate::support::files::notes;
use crate::support::saboteur::{Harm, Moment, Saboteur};
use crate::support::site::Site;
use crate::support::{RUNTIME, Run, S3, eventually, setting};

const COLUMNS: &str = "id bigint, note varchar(5), d integer";
const INCOMING: &str = "in/d=1/b";

fn incoming() -> Vec<u8> {
    notes(&[(2, "too long"), (3, "new")])
}

struct Trial {
    site: Site,
    line: String,
    /// The load that made the old rows, which is all that the ledger has before each try.
    first_load: String,
    old: Vec<String>,
    new: Vec<String>,
    process: Arc<AtomicI32>,
}

impl Trial {
    /// In `command`, `FIRST` is the id of the earlier load.
    fn new(site: Site, command: &str) -> Self {
        site.put("old/d=1/a", notes(&[(1, "old and long"), (2, "old")]));
        site.put("old/d=2/a", notes(&[(4, "old")]));
        site.put(INCOMING, incoming());
        let (flags, counts) = match command.split(' ').next() {
            Some("retry") => ("--overflow reject", [2, 1, 0]),
            Some("undo") => {
                site.sql("INSERT INTO $t VALUES (2, 'older', 1), (9, 'older', 2)");
                ("--mode replace --key id --keep-undo 1d", [3, 0, 0])
            }
            _ => ("", [3, 0, 0]),
        };
        let first_load = site
            .load(&format!("--from @old {flags}"))
            .commits(counts)
            .load_id();
        if command.contains("FIRST") {
            site.sql("ALTER TABLE $t ALTER COLUMN note TYPE varchar(50)");
        }
        site.sql("CREATE TABLE $t_before AS SELECT * FROM $t");
        let line = site.spelled(&format!(
            "{} --yes --json",
            command.replace("FIRST", &first_load)
        ));
        let mut trial = Self {
            site,
            line,
            first_load,
            old: Vec::new(),
            new: Vec::new(),
            process: Arc::default(),
        };
        trial.old = trial.rows();
        trial
    }

    /// Of `t`, and of the table that a load may create beside it.
    fn rows(&self) -> Vec<String> {
        let exists = !self
            .site
            .world
            .sql("SELECT 1 FROM pg_class WHERE relname = 't_made'")
            .is_empty();
        let made = exists.then(|| self.site.sql("SELECT 'made', count(*) FROM $t_made"));
        self.site
            .table()
            .into_iter()
            .chain(made.into_iter().flatten())
            .collect()
    }

    fn reset(&self) {
        for kept in self.kept_tables() {
            self.site.world.sql(&format!("DROP TABLE {kept}"));
        }
        let ledger = format!("{}_ledger", self.site.world.name);
        if self.line.contains("--keep-undo") {
            self.site
                .world
                .sql(&format!("DROP SCHEMA IF EXISTS {ledger}_undo"));
        }
        let first = &self.first_load;
        let forget = ["loads", "objects", "trims"]
            .map(|table| format!("DELETE FROM {ledger}.{table} WHERE load_id <> '{first}';"));
        self.site.world.sql(&self.site.spelled(&format!(
            "{} DELETE FROM {ledger}.restores; DROP TABLE IF EXISTS $t_made; DELETE FROM $t; \
             INSERT INTO $t SELECT * FROM $t_before",
            forget.concat()
        )));
    }

    /// Those of the command under trial.
    fn kept_tables(&self) -> Vec<String> {
        let first = self.first_load.rsplit('-').next().unwrap();
        self.site.world.sql(&format!(
            "SELECT oid::regclass FROM pg_class WHERE relkind = 'r' AND relname LIKE 'kept%' AND \
             relname NOT LIKE '%{first}%'"
        ))
    }

    /// Runs it unharmed, and returns what it sent.
    fn rehearse(&mut self, saboteur: &Saboteur) -> Vec<Moment> {
        assert_eq!(
            self.site.run(&self.line).exits(0).json()["outcome"],
            "committed"
        );
        self.new = self.rows();
        assert_ne!(self.new, self.old);
        self.reset();
        saboteur.relent()
    }

    fn signal(&self, signal: Signal) -> Harm {
        let process = self.process.clone();
        Harm::Meanwhile(Arc::new(move || {
            eventually("the process is known", || process.load(SeqCst) != 0);
            kill_process(Pid::from_raw(process.load(SeqCst)).unwrap(), signal).unwrap();
        }))
    }

    /// Holds one harmed run to the promises, and returns it. `repair` undoes harm that would last.
    fn suffer(
        &self,
        saboteur: &Saboteur,
        moment: &Moment,
        (name, harm, persists): Fault,
        repair: impl Fn(),
    ) -> Run {
        let site = &self.site;
        let world = &self.site.world;
        saboteur.plan(moment, harm, persists);
        self.process.store(0, SeqCst);
        let child = world.start(&self.line);
        self.process.store(child.id() as i32, SeqCst);
        let run = Run::finish(child);
        let case = format!("{name} at {moment:?}: {run:?}");
        assert!(
            saboteur.relent().contains(moment),
            "it never came to {case}"
        );
        repair();

        let stages = "SELECT 1 FROM pg_class WHERE relpersistence = 't'";
        eventually("its sessions and stage are gone", || {
            world.sessions("true") == 0 && world.sql(stages).is_empty()
        });
        let rows = self.rows();
        let committed = rows == self.new;
        assert!(committed || rows == self.old, "{rows:?} after {case}");
        let keeps = committed && self.line.contains("--keep-undo");
        assert_eq!(self.kept_tables().len(), usize::from(keeps), "{case}");
        let outcome = if committed {
            "committed"
        } else {
            "rolled_back"
        };
        match (run.code, committed) {
            (None, _) => assert_eq!(name, "SIGKILL", "{case}"),
            (Some(0), true) => assert_eq!(run.json()["outcome"], outcome, "{case}"),
            (Some(3 | 4 | 130), false) => {
                assert!(
                    run.json()["error"]["code"]
                        .as_str()
                        .is_some_and(|code| code != "internal"),
                    "{case}"
                )
            }
            _ => panic!("the exit code belies {outcome}, for {case}"),
        }
        match run
            .stderr
            .lines()
            .find_map(|line| line.strip_prefix("Publishing load "))
        {
            Some(id) => {
                assert_eq!(
                    world.run(&format!("history {id} --json")).exits(0).json()["outcome"],
                    outcome,
                    "{case}"
                )
            }
            None => assert!(!committed, "no id was printed for {case}"),
        }
        // This also finds scratch empty.
        site.run(&self.line).exits(0);
        assert_eq!(self.rows(), self.new, "a rerun after {case}");
        self.reset();
        run
    }
}

/// Its name, and whether it goes on happening.
type Fault = (&'static str, Harm, bool);

fn warehouse_faults(site: Site, command: &str) {
    let mut trial = Trial::new(site, command);
    let saboteur = trial.site.sabotage();
    let mut moments = trial.rehearse(&saboteur);
    // A second session looks for blockers only on a slow machine, and every session begins alike.
    let is_opening = |text: &str| text.starts_with("SET ") || text.starts_with("SELECT version()");
    let watches =
        |text: &str| text.starts_with("SELECT pid") || text.starts_with("SELECT DISTINCT holder");
    moments.retain(|(text, earlier)| !watches(text) && (*earlier == 0 || !is_opening(text)));
    let commit = moments
        .iter()
        .rposition(|(text, _)| text.starts_with("COMMIT"))
        .unwrap();
    let writing = moments
        .iter()
        .position(|(text, _)| text.starts_with("CREATE") || text.starts_with("BEGIN"))
        .unwrap();
    let faults: [Fault; 6] = [
        ("a refusal", Harm::Refuse(0), false),
        ("a cut before", Harm::CutBefore, false),
        ("SIGINT", trial.signal(Signal::INT), false),
        ("a cut after", Harm::CutAfter, false),
        ("SIGHUP", trial.signal(Signal::HUP), false),
        ("SIGKILL", trial.signal(Signal::KILL), false),
    ];
    for (nth, moment) in moments.iter().enumerate() {
        // Each command begins the turns elsewhere, and most statements are in several commands.
        // Inspect is much the same in all, and gets a third as many.
        let turn = (nth + command.len()) % (faults.len() * if nth < writing { 6 } else { 2 });
        for (_, fault) in faults
            .iter()
            .enumerate()
            .filter(|(at, _)| is_thorough() || nth == commit || *at == turn)
        {
            let run = trial.suffer(&saboteur, moment, fault.clone(), || {});
            if nth == commit && fault.0 == "a cut after" {
                run.exits(0).says("asking the ledger");
            }
        }
    }
}

fn s3_faults(mut site: Site, command: &str) {
    let saboteur = Saboteur::before_s3(&setting("DUNNAGE_TEST_S3_PORT"));
    site.world.set(
        "AWS_ENDPOINT_URL",
        &format!("http://127.0.0.1:{}", saboteur.port),
    );
    let mut trial = Trial::new(site, command);
    saboteur.relent();
    let moments = trial.rehearse(&saboteur);
    let object = |replacement: Option<Vec<u8>>| {
        let bucket = trial.site.world.name.clone();
        Harm::Meanwhile(Arc::new(move || match replacement.clone() {
            Some(bytes) => {
                _ = RUNTIME.block_on(
                    S3.put_object()
                        .bucket(&bucket)
                        .key(INCOMING)
                        .body(bytes.into())
                        .send(),
                )
            }
            None => _ = RUNTIME.block_on(S3.delete_object().bucket(&bucket).key(INCOMING).send()),
        }))
    };
    let faults: [Fault; 9] = [
        ("throttling", Harm::Refuse(503), false),
        (
            "a replaced object",
            object(Some(notes(&[(2, "forged!!"), (3, "bad")]))),
            false,
        ),
        ("lasting 500s", Harm::Refuse(500), true),
        ("a cut body", Harm::CutAfter, false),
        ("a deleted object", object(None), false),
        ("lasting throttling", Harm::Refuse(503), true),
        ("a 500", Harm::Refuse(500), false),
        ("lasting cut bodies", Harm::CutAfter, true),
        ("a stalled body", Harm::Stall, false),
    ];
    let is_read =
        |(request, _): &Moment| request.starts_with("GET") && request.contains("GetObject");
    let first_read = moments.iter().position(is_read).unwrap();
    let last_read = moments.iter().rposition(is_read).unwrap();
    for (nth, moment) in moments.iter().enumerate() {
        for (at, fault) in faults.iter().enumerate() {
            let changes = matches!(fault.1, Harm::Meanwhile(_));
            // Until it has been listed, an object is free to change. An answer without a body
            // cannot stall.
            let applies = (!changes || nth >= first_read)
                && (fault.0 != "a stalled body" || moment.0.starts_with("GET"));
            if applies && (is_thorough() || nth == last_read || (nth + command.len()) % 8 == at) {
                let run = trial.suffer(&saboteur, moment, fault.clone(), || {
                    trial.site.put(INCOMING, incoming())
                });
                match (changes, fault.2) {
                    (true, _) if is_read(moment) => _ = run.is_refused("stale-plan"),
                    (false, false) => _ = run.exits(0),
                    _ => {}
                }
            }
        }
    }
}

macro_rules! matrix {
    ($($name:ident: $faults:ident($site:ident, $command:expr))*) => {
        $(#[test] fn $name() { $faults(Site::$site(COLUMNS), $command) })*
    };
}

matrix! {
    postgres_direct_append: warehouse_faults(postgres, "load $t --from @in")
    postgres_direct_replace: warehouse_faults(postgres, "load $t --from @in --mode replace")
    postgres_direct_create: warehouse_faults(postgres, "load $t_made --from @in --create")
    postgres_staged_append: warehouse_faults(postgres, "load $t --from @in --key id")
    postgres_staged_merge: warehouse_faults(postgres, "load $t --from @in --mode merge --key id")
    postgres_staged_replace: warehouse_faults(
        postgres, "load $t --from @in --mode replace --key id"
    )
    postgres_staged_replace_partition: warehouse_faults(
        postgres, "load $t --from @in --mode replace-partition"
    )
    postgres_staged_replay: warehouse_faults(postgres, "replay $t --from @in")
    postgres_staged_restore: warehouse_faults(postgres, "restore FIRST --key id")
    postgres_kept_merge: warehouse_faults(
        postgres,
        "load $t --from @in --mode merge --key id --keep-undo 1d"
    )
    postgres_repair: warehouse_faults(postgres, "repair $t --from @in --key id --delete-extra")
    postgres_undo: warehouse_faults(postgres, "undo FIRST")
    postgres_retry: warehouse_faults(postgres, "retry FIRST")
    redshift_repair: warehouse_faults(
        stand_in,
        "repair $t --from @in --delete-extra --keep-undo 1d"
    )
    redshift_undo: warehouse_faults(stand_in, "undo FIRST")
    redshift_retry: warehouse_faults(stand_in, "retry FIRST")
    redshift_append: warehouse_faults(stand_in, "load $t --from @in")
    redshift_create: warehouse_faults(stand_in, "load $t_made --from @in --create")
    redshift_merge: warehouse_faults(stand_in, "load $t --from @in --mode merge --key id")
    redshift_replace: warehouse_faults(stand_in, "load $t --from @in --mode replace --measure \
        warehouse")
    redshift_replace_partition: warehouse_faults(
        stand_in, "load $t --from @in --mode replace-partition"
    )
    redshift_replay: warehouse_faults(stand_in, "replay $t --from @in")
    redshift_restore: warehouse_faults(stand_in, "restore FIRST --key id")
    s3_under_a_direct_load: s3_faults(postgres, "load $t --from @in/ --mode replace")
    s3_under_a_staged_load: s3_faults(postgres, "load $t --from @in/ --mode merge --key id")
    s3_under_redshift: s3_faults(stand_in, "load $t --from @in/ --mode replace")
}

#[test]
fn a_full_disk_for_the_rejects_file_changes_nothing() {
    for (site, flags) in [
        (Site::postgres(COLUMNS), ""),
        (Site::postgres(COLUMNS), "--key id"),
        (Site::stand_in(COLUMNS), ""),
    ] {
        site.put("in.csv", format!("id,note\n1,a\n{}", "bad,b\n".repeat(500)));
        let line = site.spelled(&format!(
            "load $t --from @in.csv --bad-records reject --rejects-dir aside --yes --json {flags}"
        ));
        // Past this size a write fails as it does on a full disk, which only root could arrange.
        let full = site.world.start_under("trap '' XFSZ; ulimit -f 8", &line);
        Run::finish(full)
            .fails(4, "rejects-file")
            .says("--rejects-dir");
        assert_eq!(
            (
                site.table().len(),
                site.world.path("aside").read_dir().unwrap().count()
            ),
            (0, 0)
        );
        site.run(&line).commits([1, 500, 0]);
    }
}

#[test]
fn only_what_a_long_dead_load_left_in_scratch_is_swept() {
    let site = Site::stand_in(COLUMNS);
    site.put("in", incoming());
    let recent = site.run("load $t --from @in --dry-run --json").json()["load_id"]
        .as_str()
        .unwrap()
        .to_owned();
    let kept = [
        "scratch/20240301-061500-4000-28565c9c/notes.txt".to_owned(),
        format!("scratch/{recent}/copy-1.manifest"),
        "scratch/theirs/copy-1.manifest".into(),
    ];
    let left = ["copy-1.manifest", "copy-1-part-2.parquet"]
        .map(|name| format!("scratch/20240301-061500-4000-28565c9c/{name}"));
    kept.iter().chain(&left).for_each(|key| site.put(key, "x"));
    site.world
        .run(&site.spelled("load $t --from @in --yes"))
        .exits(0);
    assert_eq!(site.keys("scratch/"), kept);
}
