//! The way back, by keys.

use super::describe;
use crate::support::site::{Site, on_every_warehouse};
use crate::support::terminal::{ENTER, ESC, Terminal};

on_every_warehouse! {
    a_table_without_a_sequence_is_compared_repaired_and_put_back(
        "id varchar(9) PRIMARY KEY, note varchar(9), d integer"
    )
    a_value_is_corrected_and_retried_on_another_machine("id bigint, amount integer")
}

/// From a plan whose next step is Stage, with nothing to trim.
fn confirm(console: &mut Terminal) -> &mut Terminal {
    for next in ["Next: Verify", "Next: Publish", "y yes"] {
        console.press(ENTER).see(next);
    }
    console.press("y")
}

fn snapshot(console: &mut Terminal, name: &str, site: &Site) {
    if !site.is_redshift {
        console.snapshot(name, &site.world);
    }
}

fn a_table_without_a_sequence_is_compared_repaired_and_put_back(site: &Site) {
    site.put("in/d=1/a.csv", "id,note\na,one\nb,two\nc,three\n");
    describe(site, "");
    site.load("").commits([3, 0, 0]);
    site.sql(
        "DELETE FROM $t WHERE id = 'a'; UPDATE $t SET note = 'tow' WHERE id = 'b'; \
         INSERT INTO $t VALUES ('z', 'stray', 1)",
    );
    let damaged = site.table();
    let mut console = Terminal::open(&site.world, "");
    console
        .see("1 table checked")
        .press("J")
        .see("gaps")
        .press("gaps")
        .press(ENTER)
        .see("d diff");
    console.press("d").see("1 missing, 1 changed");
    snapshot(&mut console, "diff", site);
    console
        .press("r")
        .see("Next: Stage")
        .press(ENTER)
        .see("Next: Verify")
        .press(ENTER)
        .see("1 extra row will stay");
    confirm(console.press("X").see("Next: Stage")).see("Committed");
    assert_eq!(site.table(), ["a|one|1", "b|two|1", "c|three|1"]);

    console
        .press(ESC)
        .press("6")
        .see("2 loads")
        .press("u")
        .see("Publish will delete 1 row");
    console
        .see("change 1 back")
        .press(ENTER)
        .see("cannot be undone")
        .press("y")
        .see("Committed");
    assert_eq!(site.table(), damaged);
    console.press(ESC).see("repair, undone");
}

fn a_value_is_corrected_and_retried_on_another_machine(site: &Site) {
    site.put("in/a.csv", "id,amount\n1,10\n2,2O\n3,n/a\n");
    describe(site, "");
    let load = site.load("--bad-records reject");
    std::fs::remove_file(
        load.commits([1, 2, 0]).json()["rejects_file"]
            .as_str()
            .unwrap(),
    )
    .unwrap();
    let mut console = Terminal::open(&site.world, "");
    console.see("2 rows set aside").press(ENTER).see("`2O`");
    console
        .press("e")
        .see("Correct amount")
        .press("\x1520")
        .press(ENTER)
        .see("→ 20");
    snapshot(&mut console, "rejects_corrected", site);
    confirm(console.press("t").see("Next: Stage")).see("1 loaded + 1 rejected");
    assert_eq!(site.table(), ["1|10", "2|20"]);
    let history = site.run("history --json").json();
    assert_eq!(
        history["loads"][0]["corrected"],
        serde_json::json!(["amount"])
    );

    console
        .press("x")
        .see("a dismiss")
        .press("a")
        .see("Why do these")
        .press("tests")
        .press(ENTER)
        .see("and dismissed");
    console.press("1").see("Nothing is waiting");
}
