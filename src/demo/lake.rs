//! The demo's files. But for the events' dates they are the same on every run, and all their text
//! is made up.

use std::error::Error;
use std::fs::{self, File};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use arrow_array::{
    ArrayRef, Int16Array, Int32Array, Int64Array, RecordBatch, StringArray, StructArray,
    TimestampMicrosecondArray,
};
use jiff::Timestamp;
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;

/// The month whose load failed this morning.
pub const WAITING_FEEDBACK: &str = "**/month=02/*";
/// Files that landed and were never loaded.
pub const MISSED_EVENTS: &str = "part-{0037,0038,0055}.parquet";

const JANUARY_FIRST: i64 = 1_704_067_200;
const DAY: i64 = 86_400;

const OPENINGS: [&str; 10] = [
    "Good",
    "Lovely terrace",
    "Quick delivery",
    "Très bon café",
    "Too noisy",
    "Größe passt",
    "おいしかった",
    "Friendly staff",
    "Fine",
    "A bit pricey",
];
const ENDINGS: [&str; 8] = [
    "",
    "",
    "!",
    ", thanks",
    ", will come back",
    " 👍",
    ", but the queue was long",
    " and easy to find, even in the rain",
];
const AFTERTHOUGHTS: [&str; 4] = [
    ", although the crème brûlée had run out by eight o'clock",
    ", and the second order arrived warm this time as well",
    " — la próxima vez pediré la tarta de manzana también",
    ", but please put the allergens on the menu itself, and not only on the website",
];
const LONGEST: &str = "Lovely terrace and the staff could not have been kinder; \
    the crème brûlée alone is worth \
     the detour, and we will be back in June. ありがとう 🙂🙂🙂";
const LONGEST_ID: i64 = 35_211;

/// Well-spread choices without a generator's state.
pub fn pick(id: i64, salt: u64, choices: usize) -> usize {
    let mixed = (id as u64 ^ salt << 40).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    ((mixed ^ mixed >> 29).wrapping_mul(0xbf58_476d_1ce4_e5b9) >> 33) as usize % choices
}

fn comment(id: i64, may_overflow: bool) -> Option<String> {
    let opening = OPENINGS[pick(id, 1, OPENINGS.len())];
    let ending = ENDINGS[pick(id, 4, ENDINGS.len())];
    match pick(id, 2, 100) {
        _ if id == LONGEST_ID => Some(LONGEST.into()),
        0..4 => None,
        4 if may_overflow => Some(format!(
            "{opening}{}{ending}",
            AFTERTHOUGHTS[pick(id, 3, AFTERTHOUGHTS.len())]
        )),
        _ => Some(format!("{opening}{ending}")),
    }
}

fn times(ids: &Range<i64>, seconds: impl Fn(i64) -> i64) -> ArrayRef {
    Arc::new(
        TimestampMicrosecondArray::from_iter_values(ids.clone().map(|id| seconds(id) * 1_000_000))
            .with_timezone("UTC"),
    )
}

fn feedback(ids: Range<i64>, february: bool) -> Vec<(&'static str, ArrayRef)> {
    let start = if february {
        JANUARY_FIRST + 31 * DAY - 20_000 * 80
    } else {
        JANUARY_FIRST
    };
    vec![
        ("id", Arc::new(Int64Array::from_iter_values(ids.clone()))),
        (
            "customer_id",
            Arc::new(StringArray::from_iter_values(
                ids.clone().map(|id| format!("{:03}", pick(id, 5, 1_000))),
            )),
        ),
        (
            "comment",
            Arc::new(StringArray::from_iter(
                ids.clone().map(|id| comment(id, february)),
            )),
        ),
        (
            "currency",
            Arc::new(StringArray::from_iter_values(ids.clone().map(|_| "USD"))),
        ),
        (
            "rating",
            Arc::new(Int16Array::from_iter_values(
                ids.clone().map(|id| pick(id, 6, 5) as i16 + 1),
            )),
        ),
        ("created_at", times(&ids, |id| start + id * 80)),
    ]
}

fn events(ids: Range<i64>, start: i64) -> Result<Vec<(&'static str, ArrayRef)>, Box<dyn Error>> {
    let choose = |salt: u64, words: &'static [&'static str]| -> ArrayRef {
        Arc::new(StringArray::from_iter_values(
            ids.clone().map(|id| words[pick(id, salt, words.len())]),
        ))
    };
    let millis: ArrayRef = Arc::new(Int32Array::from_iter_values(
        ids.clone().map(|id| pick(id, 7, 900) as i32),
    ));
    Ok(vec![
        ("id", Arc::new(Int64Array::from_iter_values(ids.clone()))),
        (
            "kind",
            choose(
                8,
                &[
                    "page_view",
                    "page_view",
                    "search",
                    "add_to_cart",
                    "checkout",
                ],
            ),
        ),
        (
            "details",
            Arc::new(StructArray::try_from(vec![
                ("device", choose(9, &["web", "ios", "android"])),
                ("millis", millis),
            ])?),
        ),
        (
            "created_at",
            times(&ids, |id| start + (id - 1) * DAY / 3_000),
        ),
    ])
}

fn write_file(
    folder: &Path,
    number: i64,
    columns: Vec<(&str, ArrayRef)>,
    hours_old: i64,
) -> Result<(), Box<dyn Error>> {
    fs::create_dir_all(folder)?;
    let batch = RecordBatch::try_from_iter(columns)?;
    let file = File::create(folder.join(format!("part-{number:04}.parquet")))?;
    let properties = WriterProperties::builder()
        .set_compression(Compression::SNAPPY)
        .set_max_row_group_row_count(Some(2_500))
        .build();
    let mut writer = ArrowWriter::try_new(&file, batch.schema(), Some(properties))?;
    writer.write(&batch)?;
    writer.close()?;
    Ok(file
        .set_modified(SystemTime::now() - Duration::from_secs(hours_old.unsigned_abs() * 3_600))?)
}

pub fn write(lake: &Path) -> Result<(), Box<dyn Error>> {
    for part in 0..10 {
        let february = part >= 4;
        let folder = lake.join(format!(
            "customer_feedback/year=2024/month={}",
            if february { "02" } else { "01" }
        ));
        write_file(
            &folder,
            part,
            feedback(part * 5_000 + 1..part * 5_000 + 5_001, february),
            if february { 3 } else { 29 * 24 },
        )?;
        File::create(folder.join("_SUCCESS"))?;
    }
    // Three weeks up to last midnight, so that windows and freshness mean something on any day.
    let start = (Timestamp::now().as_second() / DAY - 21) * DAY;
    for part in 0..63 {
        let day = Timestamp::from_second(start + part / 3 * DAY)?.strftime("%Y-%m-%d");
        let rows = events(part * 1_000 + 1..part * 1_000 + 1_001, start)?;
        let hours_old = (Timestamp::now().as_second() - start) / 3_600 - (part + 1) * 8;
        write_file(
            &lake.join(format!("events/day={day}")),
            part,
            rows,
            hours_old,
        )?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_longest_comment_has_139_characters_and_more_bytes() {
        assert_eq!(LONGEST.chars().count(), 139);
        assert!(LONGEST.len() > 139);
    }
}
