//! What writers do to a lake between loads, done to the folder and to the model alike.

use std::collections::BTreeMap;

use super::History;
use super::model::{File, Row};
use crate::support::files::{ints, parquet, texts};

pub const DAYS: std::ops::Range<i64> = 1..4;

fn contents(rows: &[Row], ending: &str) -> Vec<u8> {
    let lines = |line: fn(&Row) -> String| rows.iter().map(line).collect::<String>();
    match ending {
        "csv" => format!(
            "id,version,note\n{}",
            lines(|row| format!("{},{},{}\n", row.id, row.version, row.note()))
        )
        .into(),
        "json" => lines(|row| {
            format!(
                "{}\n",
                serde_json::json!({"id": row.id, "version": row.version, "note": row.note()})
            )
        })
        .into(),
        _ => parquet([
            ("id", ints(rows.iter().map(|row| row.id))),
            ("version", ints(rows.iter().map(|row| row.version))),
            ("note", texts(rows.iter().map(|row| row.note()))),
        ]),
    }
}

impl History<'_> {
    pub(super) fn change_lake(&mut self) {
        let Some((path, file)) = self.dice.pick(self.model.lake.clone()) else {
            return self.arrive();
        };
        match self.dice.within(0..12) {
            0 => self.upload_as(path, file.day, file.rows),
            1 if file.rows.len() >= 10 => self.upload(file.day, file.rows, path.rsplit('.').next()),
            2 => self.rewrite(file.day, false),
            3 => self.rewrite(file.day, true),
            4 => self.remove(&path),
            5 | 6 if self.model.is_keyed => {
                let change = self.dice.pick([-1, 1, 2]).unwrap();
                let rows = file.rows.iter().step_by(2).map(|row| Row {
                    version: row.version + change,
                    ..*row
                });
                self.upload(file.day, rows.collect(), None);
            }
            _ => self.arrive(),
        }
    }

    /// New rows come for any day, so some are late. Some IDs never come.
    fn arrive(&mut self) {
        let first = self.next_id + self.dice.within(0..2);
        self.next_id = first + self.dice.within(1..16);
        let day = self.dice.within(DAYS);
        self.upload(
            day,
            (first..self.next_id)
                .map(|id| Row { id, version: 10 })
                .collect(),
            None,
        );
    }

    /// A compaction leaves a day's rows as they were, in one file. A rerun corrects them, and may
    /// write two.
    fn rewrite(&mut self, day: i64, is_rerun: bool) {
        let mut versions: BTreeMap<i64, i64> = BTreeMap::new();
        for (path, file) in self
            .model
            .lake
            .clone()
            .into_iter()
            .filter(|(_, file)| file.day == day)
        {
            for row in file.rows {
                versions.insert(
                    row.id,
                    row.version.max(versions.get(&row.id).copied().unwrap_or(0)),
                );
            }
            self.remove(&path);
        }
        let rows = versions.into_iter().map(|(id, version)| Row {
            id,
            version: version + i64::from(is_rerun),
        });
        let rows: Vec<Row> = rows.collect();
        for part in rows.chunks(if is_rerun {
            rows.len().div_ceil(2)
        } else {
            rows.len()
        }) {
            self.upload(day, part.to_vec(), None);
        }
    }

    fn upload(&mut self, day: i64, rows: Vec<Row>, ending: Option<&str>) {
        let ending = ending
            .or(self.dice.pick(["csv", "json", "parquet"]))
            .unwrap();
        let path = format!("in/d={day}/{}-{}.{ending}", self.file_prefix, self.uploads);
        self.upload_as(path, day, rows);
    }

    fn upload_as(&mut self, path: String, day: i64, rows: Vec<Row>) {
        self.story.push(format!(
            "write {path}: {:?}",
            rows.iter()
                .map(|row| (row.id, row.version))
                .collect::<Vec<_>>()
        ));
        // A clock too coarse to tell two writes apart would hide the second.
        self.world.write_aged(
            &path,
            contents(&rows, path.rsplit('.').next().unwrap()),
            1_000 - self.uploads,
        );
        self.has_lost_files |= self
            .model
            .lake
            .insert(
                path,
                File {
                    day,
                    rows,
                    upload: self.uploads,
                },
            )
            .is_some();
        self.uploads += 1;
    }

    fn remove(&mut self, path: &str) {
        self.story.push(format!("remove {path}"));
        std::fs::remove_file(self.world.path(path)).unwrap();
        self.model.lake.remove(path);
        self.has_lost_files = true;
    }
}
