//! Text that looks like SQL, or like a command to the terminal, stays text wherever it turns up.

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use crate::support::files::{ints, parquet, texts};
use crate::support::site::{Site, on_every_warehouse};
use crate::support::terminal::{ENTER, Terminal};

on_every_warehouse! {
    in_keys_partitions_names_and_cells_through_every_command("id bigint")
}

const HOSTILE: [&str; 6] = [
    "');DROP TABLE t;--",
    r"ends in \",
    r"\';SELECT 1/0;--",
    "\"q\" $$ $1 %s {0}",
    "\x1b]52;c;aGk=\x07\x1b[2J",
    "a\r\nb\t\u{202e}\u{9b}",
];
const COLUMN: &str = "n\";DROP TABLE t;--'\\\x1b[2J";

fn in_keys_partitions_names_and_cells_through_every_command(site: &Site) {
    let column = format!("\"{}\"", COLUMN.replace('"', "\"\""));
    if site.is_redshift {
        site.sql("SET enable_case_sensitive_identifier TO true");
    }
    site.sql(&format!(
        "DROP TABLE $t; CREATE TABLE $t (id bigint, k varchar(40), p varchar(40), {column} \
         varchar(40))"
    ));
    let whole = |text: &str| format!("{text}{}", "x".repeat(40));
    for (nth, text) in (0..).zip(HOSTILE) {
        let file = parquet([
            ("id", ints([nth * 2, nth * 2 + 1])),
            ("k", texts([text, "plain"])),
            (COLUMN, texts([whole(text), text.into()])),
        ]);
        site.put(
            &format!(
                "in/p={}/it's;\"{nth}\" \\ $x.parquet",
                utf8_percent_encode(text, NON_ALPHANUMERIC)
            ),
            file,
        );
    }
    let expected = |stored: &dyn Fn(&str) -> String| -> Vec<String> {
        let pair = |(nth, text): (i64, &str)| {
            [
                format!("{}|{text}|{text}|{}", nth * 2, stored(text)),
                format!("{}|plain|{text}|{text}", nth * 2 + 1),
            ]
        };
        (0..).zip(HOSTILE).flat_map(pair).collect()
    };
    let table = || site.sql("SELECT * FROM $t ORDER BY id");
    let trimmed = |text: &str| {
        let whole = whole(text);
        if site.is_redshift {
            whole[..40].to_owned()
        } else {
            whole.chars().take(40).collect()
        }
    };
    site.load("--from @in").commits([12, 0, 0]);
    site.load("--from @in").does_nothing();
    assert_eq!(table(), expected(&trimmed));
    site.sql("DELETE FROM $t WHERE id IN (4, 9)");
    site.run("replay $t --from @in --yes").exits(0);
    site.load("--from @in --mode merge --key k,p")
        .commits([12, 0, 0]);
    let last = site
        .load("--from @in --mode replace-partition --key k,p")
        .commits([12, 0, 0])
        .json();
    assert_eq!(table(), expected(&trimmed));

    // The advice is for pasting, so it has to run as it stands.
    site.sql(last["advice"][0].as_str().unwrap().trim_end_matches(';'));
    let id = last["load_id"].as_str().unwrap();
    site.run(&format!("restore {id} --yes"))
        .exits(0)
        .says("6 restored");
    assert_eq!(table(), expected(&whole));

    // Every run is searched for an escape character.
    for line in [
        "ls @in/",
        "schema @in/",
        "profile @in/ --table $t",
        "ddl @in/ --table made",
        "ddl @in/ --yaml",
        "tables $t",
        "gaps $t --by p --from @in",
        "load $t --from @in --mode replace-partition --dry-run",
        "load $t_made --from @in --create --yes",
        &format!("history {id}"),
        &format!("history {id} --handover"),
    ] {
        let run = site.run(line);
        assert!(
            matches!(run.code, Some(0 | 1))
                && !run.stdout.contains(['\x07', '\r', '\u{9b}', '\u{202e}']),
            "{line}: {run:?}"
        );
    }
    let mut console = Terminal::open(&site.world, &site.spelled("@in/"));
    console
        .see("6 files")
        .press("p")
        .see("DROP TABLE")
        .press("3")
        .see("rows (estimate)");
    console
        .press(&site.spelled("/$t\r"))
        .press(ENTER)
        .see("aGk=")
        .press("6")
        .see("restore")
        .press("j")
        .press(ENTER)
        .see("DROP TABLE");
    assert!(!console.transcript().contains("\x1b]52;c;aGk="));
}
