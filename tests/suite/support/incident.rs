//! The failed morning, in S3: comments too long for their column, and events with holes.

use super::files::{ints, parquet, texts};
use super::{World, eventually};

pub const LONGEST: &str = "Très belle terrasse, and the staff could not have been kinder to us; \
    the crème brûlée alone \
     is worth the detour, so see you soon. ありがとう 🙂🙂🙂";

pub fn comment(id: i64) -> String {
    match id {
        1_211 => LONGEST.into(),
        _ if id > 1_000 && id % 250 == 0 => {
            format!(
                "Order {id}: 日本語のコメント, and then rather more words than there is room for"
            )
        }
        _ => "Good. ".repeat(id as usize % 8) + "Thanks",
    }
}

/// January (IDs to 1,000) is in the table; February (to 2,000, five too long) is not.
pub fn failed_morning() -> World {
    let world = World::new(
        "CREATE TABLE customer_feedback (id bigint PRIMARY KEY, customer_id varchar(3), \
         comment varchar(50), currency char(3));
         CREATE TABLE events (id bigint PRIMARY KEY, kind text NOT NULL DEFAULT 'view')",
    );
    world.bystander().sql(
        "INSERT INTO events SELECT id FROM generate_series(1, 900) id WHERE id NOT BETWEEN 201 \
         AND 300 AND id <> 777",
    );
    for (part, month) in [(0, "01"), (1, "01"), (2, "02"), (3, "02")] {
        let ids = part * 500 + 1..=part * 500 + 500;
        let file = parquet([
            ("id", ints(ids.clone())),
            (
                "customer_id",
                texts(ids.clone().map(|id| format!("{:03}", id % 997))),
            ),
            ("comment", texts(ids.clone().map(comment))),
            ("currency", texts(ids.map(|_| "USD"))),
        ]);
        world.put(
            &format!("customer_feedback/year=2024/month={month}/part-{part}.parquet"),
            file,
        );
    }
    world.put("customer_feedback/year=2024/month=02/_SUCCESS", []);
    world.write(
        "schemas/customer_feedback.yaml",
        format!(
            "table: public.customer_feedback
source: s3://{}/customer_feedback/
dated: year=%Y/month=%m/
mode: merge
key: [id]
columns:
  - {{name: id, type: bigint, nullable: false}}
  - {{name: customer_id, type: varchar(3), overflow: fail}}
  - {{name: comment, type: varchar(50)}}
  - {{name: currency, type: char(3), accepted: [USD]}}
",
            world.name
        ),
    );
    world.write("schemas/events.yaml", "table: events\nsequence: {id: id}\n");
    world
        .run("load customer_feedback --date 2024-01-31 --yes --json")
        .commits([1_000, 0, 0]);
    // A session reports its inserts as it ends. After ANALYZE they would be added to the estimates
    // again.
    let others = "SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND pid <> \
         pg_backend_pid()";
    eventually("the writers have gone", || world.sql(others).is_empty());
    world.sql("ANALYZE");
    world
}

#[track_caller]
pub fn assert_unchanged(world: &World) {
    assert_eq!(
        world.sql(
            "SELECT count(*), max(id), (SELECT count(*) FROM dunnage.loads) FROM customer_feedback"
        ),
        ["1000|1000|1"]
    );
}

/// Every row is there, and each comment is the first fifty characters of what was written.
#[track_caller]
pub fn assert_fixed(world: &World) {
    let expected: Vec<String> = (1..=2_000)
        .map(|id| comment(id).chars().take(50).collect())
        .collect();
    assert_eq!(
        world.sql("SELECT comment FROM customer_feedback ORDER BY id"),
        expected
    );
    assert_eq!(
        world.sql("SELECT column_name, width, longest, row_count FROM dunnage.trims"),
        ["comment|50|139|5"]
    );
}
