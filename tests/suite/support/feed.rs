//! An hourly feed of JSON that something other than dunnage has loaded, and of which a run may read
//! little.

use std::ops::RangeInclusive;

use jiff::{SignedDuration, Timestamp};

use super::World;

pub const ROWS_PER_HOUR: i64 = 100;
pub const HOURS: i64 = 30;

/// Its hours are numbered from 0, and the last ended two hours ago. It is over twice the budget of
/// 1 MB.
pub struct Feed {
    pub world: World,
    start: Timestamp,
}

pub fn ids_of(hours: RangeInclusive<i64>) -> RangeInclusive<i64> {
    hours.start() * ROWS_PER_HOUR + 1..=(hours.end() + 1) * ROWS_PER_HOUR
}

impl Feed {
    /// With every row in the table, and no file yet. `settings` are further lines of the schema
    /// file.
    pub fn new(settings: &str) -> Self {
        let world = World::new("CREATE TABLE t (id bigint, at timestamptz, note text)");
        world.write("dunnage.yaml", "environments:\n  test: {large_scan_mb: 1}");
        let spec = "table: t\nsource: in\ndated: '%Y/%m/%d/%H/'\nsequence: {id: id, time: at}";
        world.write("schemas/t.yaml", format!("{spec}\n{settings}"));
        let start =
            Timestamp::from_second((Timestamp::now().as_second() / 3_600 - HOURS - 2) * 3_600)
                .unwrap();
        world.sql(&format!(
            "INSERT INTO t SELECT id, '{start}'::timestamptz + (id - 1) * interval '36 seconds' \
             FROM generate_series(1, {}) id",
            HOURS * ROWS_PER_HOUR
        ));
        Self { world, start }
    }

    /// Each hour's rows in its own folder, apart from these hours'.
    pub fn on_time_but(self, hours: &[i64]) -> Self {
        (0..HOURS)
            .filter(|hour| !hours.contains(hour))
            .for_each(|hour| self.write(hour, "a", ids_of(hour..=hour)));
        self
    }

    /// Writes a file into an hour's folder, as that hour ends.
    pub fn write(&self, hour: i64, name: &str, ids: impl IntoIterator<Item = i64>) {
        self.write_aged(hour, name, ids, (HOURS + 1 - hour) as u64);
    }

    pub fn write_aged(
        &self,
        hour: i64,
        name: &str,
        ids: impl IntoIterator<Item = i64>,
        hours_old: u64,
    ) {
        let line = |id: i64| {
            let at = self.start + SignedDuration::from_secs((id - 1) * 36);
            format!(
                "{}\n",
                serde_json::json!({"id": id, "at": at, "note": "x".repeat(750)})
            )
        };
        let folder = (self.start + SignedDuration::from_hours(hour)).strftime("%Y/%m/%d/%H");
        self.world.write_aged(
            &format!("in/{folder}/{name}.json"),
            ids.into_iter().map(line).collect::<String>(),
            hours_old,
        );
    }

    pub fn lose(&self, ids: RangeInclusive<i64>) {
        self.world.sql(&format!(
            "DELETE FROM t WHERE id BETWEEN {} AND {}",
            ids.start(),
            ids.end()
        ));
    }
}
