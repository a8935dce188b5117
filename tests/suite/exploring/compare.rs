use std::collections::BTreeSet;

use super::without_warehouse;
use crate::support::Run;
use crate::support::dice::Dice;
use crate::support::dice::seeds;
use crate::support::terminal::Terminal;

/// What has gone wrong with a day.
#[derive(Clone, Copy, PartialEq)]
enum Fault {
    Nothing,
    HalfTheRows,
    Cents,
    NewCategory,
    Nulls,
    LongNotes,
    TextIds,
    LostColumn,
    Epoch,
}

/// A day of orders. The amounts and the notes have long tails, and one country in three is rare.
fn day(dice: &mut Dice, day: u64, rows: u64, fault: Fault) -> String {
    let rows = if fault == Fault::HalfTheRows {
        rows / 2
    } else {
        rows
    };
    let mut text = format!(
        "id,counter,batch,amount,quantity,status,country,note,at{}\n",
        if fault == Fault::LostColumn {
            ""
        } else {
            ",coupon"
        }
    );
    for row in 0..rows {
        let mut share = || dice.within(1..100_000) as f64 / 1e5;
        let id = format!(
            "{}{}",
            if fault == Fault::TextIds { "A-" } else { "" },
            day * 10_000 + row
        );
        let amount =
            (share() * 3.0 + share() * 3.0).exp() * if fault == Fault::Cents { 100.0 } else { 1.0 };
        let status = match share() {
            ..0.03 if fault == Fault::NewCategory => "disputed",
            ..0.1 => "refunded",
            ..0.4 => "open",
            _ => "paid",
        };
        let country = ((1.0 / share()) as u8).min(25);
        let length = (share() * 2.0 + share() * 2.0).exp() as usize
            * if fault == Fault::LongNotes { 5 } else { 1 };
        let note = format!("{row}{}", "x".repeat(length));
        let date = if fault == Fault::Epoch && row % 50 == 0 {
            "1970-01-01".into()
        } else {
            format!("2024-02-{day:02}")
        };
        let coupon = match share() {
            _ if fault == Fault::LostColumn => "",
            ..0.7 => ",",
            _ if fault == Fault::Nulls => ",",
            _ => ",SAVE",
        };
        text += &format!(
            "{id},{},b{day},{amount:.2},{},{status},{},{note},{date} {:02}:00:00{coupon}\n",
            day * rows + row,
            (1.0 / share().sqrt()) as u32,
            char::from(b'A' + country),
            row * 24 / rows
        );
    }
    text
}

fn changes(run: &Run) -> BTreeSet<String> {
    let report = run.json();
    let changes = report["changes"].as_array().unwrap();
    run.exits((!changes.is_empty()).into());
    changes
        .iter()
        .map(|change| {
            format!(
                "{} {}",
                change["column"].as_str().unwrap_or("*"),
                change["kind"].as_str().unwrap()
            )
        })
        .collect()
}

#[test]
fn each_fault_stands_out_alone() {
    let world = without_warehouse();
    let mut dice = Dice::new(1);
    world.write(
        "in/dt=2024-02-01/a.csv",
        day(&mut dice, 1, 600, Fault::Nothing),
    );
    for (fault, expected) in [
        (Fault::HalfTheRows, "* rows"),
        (Fault::Cents, "amount range"),
        (Fault::NewCategory, "status values"),
        (Fault::Nulls, "coupon nulls"),
        (Fault::LongNotes, "note lengths"),
        (Fault::TextIds, "id type"),
        (Fault::LostColumn, "coupon type"),
        (Fault::Epoch, "at range"),
    ] {
        world.write("in/dt=2024-02-02/a.csv", day(&mut dice, 2, 600, fault));
        assert_eq!(
            changes(&world.run("compare 2024-02-01 2024-02-02 --from in --json")),
            [expected.into()].into()
        );
    }
    world.write(
        "in/dt=2024-02-02/a.csv",
        day(&mut dice, 2, 600, Fault::NewCategory),
    );
    world
        .run("compare in/dt=2024-02-01 in/dt=2024-02-02")
        .exits(1)
        .says("status has 1 new value: disputed");
    world
        .run("compare 2024-02-01 2024-02-02 --json")
        .fails(2, "usage");

    let mut terminal = Terminal::open(&world, "in");
    terminal
        .see("dt=2024-02-02/")
        .see("2 files")
        .press("  ")
        .see("2 marked")
        .press("d")
        .see("1 change")
        .snapshot("side_by_side", &world);
}

/// docs/exploring.md states the rate, from the same test under DUNNAGE_THOROUGH.
#[test]
fn ordinary_days_are_quiet() {
    let world = without_warehouse();

    let mut alarms = Vec::new();
    for week in seeds(3, 60) {
        let mut dice = Dice::new(week);
        let usual = [60, 400, 2_000][week as usize % 3];
        for nth in 1..=7 {
            let rows = usual * dice.within(90..110) as u64 / if nth > 5 { 125 } else { 100 };
            world.write(
                &format!("{nth}.csv"),
                day(&mut dice, nth, rows, Fault::Nothing),
            );
        }
        alarms.extend(
            (1..7).map(|nth| {
                changes(&world.run(&format!("compare {nth}.csv {}.csv --json", nth + 1)))
            }),
        );
    }
    let pairs = alarms.len();
    alarms.retain(|changes| !changes.is_empty());
    println!(
        "{} false alarms in {pairs} pairs of days: {alarms:?}",
        alarms.len()
    );
    assert!(alarms.len() * 50 <= pairs, "{alarms:?}");
}
