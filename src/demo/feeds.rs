//! The demo's ten small daily feeds: a week that went well, and last night's files. All their text
//! is made up.

use std::fs;
use std::path::Path;

use jiff::{SignedDuration, Timestamp};

use super::lake::pick;
use crate::context::{Context, Job, operator};
use crate::model::error::Result;
use crate::model::load::ledger::{LoadRecord, LoadedObject, RowCounts};
use crate::model::load::load_id::{LoadId, NameTag};
use crate::warehouse::{Session, catalog};

pub const FEEDS: [&str; 10] = [
    "bookings",
    "deliveries",
    "invoices",
    "orders",
    "payments",
    "refunds",
    "returns",
    "sessions",
    "stock_moves",
    "tickets",
];
/// Last night's file of this feed was cut off while it was uploaded.
const WITH_CORRUPT_FILE: &str = "payments";
/// And this one has an amount that is no number.
const WITH_BAD_VALUE: &str = "deliveries";
/// This one has UUIDs, so no gap shows that someone has deleted most of a day.
const WITH_LOST_ROWS: &str = "tickets";
/// The last of them is last night's.
const DAYS: i64 = 8;
const DAY: SignedDuration = SignedDuration::from_hours(24);

/// One day's file of one feed.
struct DayFile {
    day: String,
    /// Each row's id, status, amount and time.
    rows: Vec<[String; 4]>,
}

fn uuid(id: i64) -> String {
    let bytes = std::array::from_fn(|nth| pick(id, nth as u64, 256) as u8);
    uuid::Builder::from_random_bytes(bytes)
        .into_uuid()
        .to_string()
}

fn day_files(feed: &str, now: Timestamp) -> Vec<DayFile> {
    let salt = FEEDS.iter().position(|name| *name == feed).unwrap_or(0) as u64;
    let mut last_id = 0;
    let day_file = |days_ago: i64| {
        let midnight = (now.as_second() / 86_400 - days_ago) * 86_400;
        let count = 40 + 15 * salt as i64 + pick(days_ago, salt, 9) as i64;
        let row = |nth: i64| {
            let id = last_id + nth + 1;
            let time = Timestamp::from_second(midnight + nth * 86_400 / count).unwrap_or(now);
            [
                if feed == WITH_LOST_ROWS {
                    uuid(id)
                } else {
                    id.to_string()
                },
                ["open", "done", "done", "void"][pick(id, salt, 4)].into(),
                format!("{}.{:02}", pick(id, 1, 200), pick(id, 2, 100)),
                time.to_string(),
            ]
        };
        let rows = (0..count).map(row).collect();
        last_id += count;
        let day = Timestamp::from_second(midnight)
            .unwrap_or(now)
            .strftime("%Y-%m-%d");
        DayFile {
            day: day.to_string(),
            rows,
        }
    };
    (1..=DAYS).rev().map(day_file).collect()
}

/// Writes the feeds' files and their schema files.
pub fn write(folder: &Path, now: Timestamp) -> std::io::Result<()> {
    for feed in FEEDS {
        let yaml = format!(
            "table: public.{feed}\nsource: lake/{feed}/\ndated: day=%Y-%m-%d/\nkey: [id]\n\
             complete: {{time: created_at, fresh_within: 50h}}\n"
        );
        fs::write(folder.join(format!("schemas/{feed}.yaml")), yaml)?;
        // An earlier demo in this folder had other days.
        _ = fs::remove_dir_all(folder.join("lake").join(feed));
        for (nth, mut file) in (1..).zip(day_files(feed, now)) {
            let day = folder.join(format!("lake/{feed}/day={}", file.day));
            fs::create_dir_all(&day)?;
            if nth == DAYS && feed == WITH_BAD_VALUE {
                file.rows[16][2] = "n/a".into();
            }
            if nth == DAYS && feed == WITH_CORRUPT_FILE {
                fs::write(day.join("part-1.parquet"), b"PAR1\x15\x04\x15")?;
            }
            let lines: String = file.rows.iter().map(|row| row.join(",") + "\n").collect();
            fs::write(
                day.join("part-0.csv"),
                format!("id,status,amount,created_at\n{lines}"),
            )?;
        }
    }
    Ok(())
}

/// Puts the week before last night into the tables and the ledger, as its loads would have.
pub async fn fill_week(
    context: &Context,
    session: &Session,
    lake: &Path,
    now: Timestamp,
    job: &Job,
) -> Result<()> {
    let ledger = context.ledger(session);
    session.execute("BEGIN").await?;
    for feed in FEEDS {
        session
            .execute(&format!(
                "CREATE TABLE public.{feed} (id {} PRIMARY KEY, status varchar(8), \
             amount numeric(8,2), created_at timestamptz, day date)",
                if feed == WITH_LOST_ROWS {
                    "uuid"
                } else {
                    "bigint"
                }
            ))
            .await?;
        let table = catalog::table(session, &format!("public.{feed}").parse()?).await?;
        let source = context
            .resolve(&lake.join(feed).display().to_string(), job)
            .await?;
        let objects = context.lake.objects_in(&[source]).await?;
        let week = day_files(feed, now)
            .into_iter()
            .zip(&objects)
            .zip((1..DAYS as i32).rev());
        for ((file, object), days_ago) in week {
            let values = file
                .rows
                .iter()
                .map(|row| format!("('{}', '{}')", row.join("', '"), file.day));
            let values: Vec<String> = values.collect();
            let rows = session
                .execute(&format!(
                    "INSERT INTO public.{feed} VALUES {}",
                    values.join(", ")
                ))
                .await?;
            let time = now - DAY * days_ago;
            let record = LoadRecord {
                load_id: LoadId::new(time, table.summary.id, NameTag::random()).to_string(),
                table: table.name().to_string(),
                table_id: table.summary.id,
                mode: "append".into(),
                key: vec!["id".into()],
                database_user: session.user.clone(),
                operator: operator(),
                found_empty: i64::from(days_ago) == DAYS - 1,
                rows: RowCounts {
                    read: rows,
                    loaded: rows,
                    ..RowCounts::default()
                },
                files: 1,
                command: context.command("load", table.name(), ["--yes".into()]),
                ..LoadRecord::default()
            };
            let loaded = LoadedObject {
                table: None,
                uri: object.location.to_string(),
                size: object.size,
                etag: object.etag.clone(),
                rows,
                partition: serde_json::json!([["day", file.day]]).to_string(),
            };
            ledger.record(&record, "", &[loaded]).await?;
            session
                .execute(&format!(
                    "UPDATE dunnage.loads SET committed_at = '{time}' WHERE load_id = '{}'",
                    record.load_id
                ))
                .await?;
        }
    }
    let day = (now - DAY * 4).strftime("%Y-%m-%d");
    session
        .execute(&format!(
            "DELETE FROM public.{WITH_LOST_ROWS} WHERE day = '{day}' AND status <> 'void';
         UPDATE public.{WITH_LOST_ROWS} SET amount = 0 WHERE day = '{day}' AND amount < 10"
        ))
        .await?;
    session.execute("COMMIT").await.map(drop)
}
