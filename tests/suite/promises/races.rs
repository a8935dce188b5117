//! Several loads of one table at once, beside a writer that knows nothing of them and a reader.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

use crate::support::Run;
use crate::support::files::{ints, parquet, texts};
use crate::support::site::{Site, on_every_warehouse};

on_every_warehouse! {
    loads_and_replays_put_each_row_in_once_with_no_ledger_yet("id bigint, note varchar(5)")
    loads_and_replays_put_each_row_in_once_with_a_ledger("id bigint, note varchar(5)")
    a_reader_sees_one_replace_or_another_with_no_ledger_yet("id bigint, note varchar(5)")
    a_reader_sees_one_replace_or_another_with_a_ledger("id bigint, note varchar(5)")
}

const ROWS_EACH: i64 = 2_000;

fn file(nth: i64) -> Vec<u8> {
    let ids = nth * ROWS_EACH..(nth + 1) * ROWS_EACH;
    parquet([
        ("id", ints(ids.clone())),
        ("note", texts(ids.map(|_| format!("file{nth}, too long")))),
    ])
}

fn begin_ledger(site: &Site) {
    site.put("elsewhere", file(0));
    site.run("load $t_other --from @elsewhere --create --yes")
        .exits(0);
}

/// Starts every command at once. `breach` is a query that must never give a row. Returns how many
/// rows the outside writer put in, all with negative IDs.
fn race(site: &Site, commands: &[String], breach: &str) -> usize {
    let over = AtomicBool::new(false);
    let reader = site.bystander();
    let writer = site.bystander();
    std::thread::scope(|scope| {
        let running = || {
            std::iter::repeat_with(|| std::thread::sleep(std::time::Duration::from_millis(5)))
                .take_while(|()| !over.load(SeqCst))
        };
        let reading = scope.spawn(move || {
            running()
                .map(|()| assert_eq!(reader.sql(&site.spelled(breach)), [""; 0]))
                .count()
        });
        let writing = scope.spawn(move || {
            running()
                .zip(1..)
                .map(|((), id)| {
                    writer.sql(&site.spelled(&format!("INSERT INTO $t VALUES (-{id}, 'mine')")))
                })
                .count()
        });
        let start = |command: &String| {
            site.world
                .start(&site.spelled(&format!("{command} --yes --json")))
        };
        let children: Vec<_> = commands.iter().map(start).collect();
        let outputs: Vec<_> = children
            .into_iter()
            .map(|child| child.wait_with_output().unwrap())
            .collect();
        over.store(true, SeqCst);
        for run in outputs.into_iter().map(Run::of) {
            // One that finds some of its files taken meanwhile says so, and changes nothing.
            if run.code != Some(0) {
                run.is_refused("stale-plan");
            }
        }
        assert!(reading.join().unwrap() > 0);
        writing.join().unwrap()
    })
}

fn loads_and_replays_put_each_row_in_once_with_no_ledger_yet(site: &Site) {
    (0..5).for_each(|nth| site.put(&format!("in/{nth}"), file(nth)));
    let commands = [
        "load $t --from @in/0 --from @in/1 --key id",
        "load $t --from @in/1 --from @in/2 --key id",
        "load $t --from @in/2 --from @in/3 --key id --mode merge",
        "replay $t --from @in --range 0..9999",
        "replay $t --from @in --range 4000..9999",
        "load $t --from @in --key id",
    ];
    let partial =
        format!("SELECT note FROM $t WHERE id >= 0 GROUP BY 1 HAVING count(*) <> {ROWS_EACH}");
    let written = race(site, &commands.map(String::from), &partial);
    let counts = "SELECT count(*), count(DISTINCT id), count(CASE WHEN id < 0 THEN 1 END) FROM $t";
    assert_eq!(
        site.sql(counts),
        [format!("{all}|{all}|{written}", all = 10_000 + written)]
    );
    let inserted = format!(
        "SELECT sum(rows_loaded - rows_updated) FROM {}_ledger.loads WHERE table_name = '$t'",
        site.world.name
    );
    assert_eq!(site.sql(&inserted), ["10000"]);
}

fn loads_and_replays_put_each_row_in_once_with_a_ledger(site: &Site) {
    begin_ledger(site);
    loads_and_replays_put_each_row_in_once_with_no_ledger_yet(site);
}

fn a_reader_sees_one_replace_or_another_with_no_ledger_yet(site: &Site) {
    let old: Vec<String> = (0..ROWS_EACH).map(|id| format!("({id}, 'old')")).collect();
    site.sql(&format!("INSERT INTO $t VALUES {}", old.join(",")));
    let replace = |nth: i64| {
        site.put(&format!("in/{nth}/{nth}"), file(nth));
        format!(
            "load $t --from @in/{nth} --mode replace --allow shrink{}",
            if nth % 2 == 0 { " --key id" } else { "" }
        )
    };
    let mixed = format!(
        "SELECT count(*) FROM $t WHERE id >= 0 HAVING count(*) <> {ROWS_EACH} OR min(note) <> \
         max(note)"
    );
    race(site, &(0..4).map(replace).collect::<Vec<String>>(), &mixed);
    let ledger = format!("{}_ledger", site.world.name);
    let order = site.sql(&format!(
        "SELECT uri FROM {ledger}.loads JOIN {ledger}.objects USING (load_id) WHERE table_name = \
         '$t' ORDER BY ordinal"
    ));
    assert_eq!(order.len(), 4);
    assert_eq!(
        site.sql("SELECT DISTINCT note FROM $t WHERE id >= 0"),
        [format!("file{}", order[3].rsplit('/').next().unwrap())]
    );
}

fn a_reader_sees_one_replace_or_another_with_a_ledger(site: &Site) {
    begin_ledger(site);
    a_reader_sees_one_replace_or_another_with_no_ledger_yet(site);
}
