//! The three things that can be done about text that is too long, each with its cost in words.

use crate::model::collisions::Collisions;
use crate::model::lengths::{Lengths, Unit};
use crate::model::text::{count, percent, plural};

/// `rejected` is the rows that would be set aside, and all rows. What is `None` is not known yet.
pub fn describe(
    lengths: &Lengths,
    limit: u32,
    unit: Unit,
    collisions: Option<Collisions>,
    rejected: Option<(u64, u64)>,
) -> [(&'static str, String); 3] {
    let over = lengths.over(limit);
    let merged = match collisions {
        None => String::new(),
        Some(Collisions::Exactly(0)) => "; all stay distinct".into(),
        Some(Collisions::AtLeast(0)) => "; too many to compare".into(),
        Some(lost) => format!("; {} lost", lost.describe()),
    };
    let trim = match over {
        0 => "every value fits".into(),
        _ => format!(
            "{} ({}) cut by {}{merged}",
            plural(over, "value"),
            percent(over, lengths.values()),
            plural(lengths.beyond(limit), unit.noun())
        ),
    };
    let reject = rejected.map_or("not counted yet".into(), |(rejected, rows)| {
        format!(
            "{} ({}) lost, over all columns",
            plural(rejected, "row"),
            percent(rejected, rows)
        )
    });
    let [most, nearly_all, all] = [990, 999, 1_000].map(|share| count(lengths.width_for(share)));
    [
        ("trim", trim),
        ("reject", reject),
        (
            "widen",
            format!("{most} fits 99%, {nearly_all} fits 99.9%, {all} fits all"),
        ),
    ]
}
