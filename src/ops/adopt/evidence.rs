//! What a feed's samples suggest for `mode`, `sequence` and `complete`. Where they show nothing,
//! the proposal is the one that deletes nothing.

use std::collections::{BTreeSet, HashSet};

use jiff::{SignedDuration, Timestamp};

use super::Proposal;
use super::sample::{DaySample, FeedSample};
use crate::config::yaml::scalar;
use crate::formats::value::time::parse_timestamp;
use crate::model::error::{Code, Result};
use crate::model::schema::table::Table;
use crate::model::text::{count, plural, some_of};
use crate::warehouse::Session;

/// A larger table goes by the server's estimate.
const MAX_ROWS_COUNTED: u64 = 5_000_000;
/// Fewer IDs are in a row by chance.
const MIN_IDS: usize = 5;
const DAY: SignedDuration = SignedDuration::from_hours(24);

/// A table beside the samples of its feed.
pub struct Facts<'a> {
    table: &'a Table,
    feed: &'a FeedSample,
    /// The table's columns that the feed fills, each with its name there.
    supplied: Vec<(usize, &'a str)>,
    key: Vec<usize>,
    rows: Option<u64>,
}

fn proposal(
    setting: &'static str,
    value: impl Into<String>,
    evidence: impl Into<String>,
) -> Proposal {
    Proposal {
        setting,
        value: value.into(),
        evidence: evidence.into(),
    }
}

impl<'a> Facts<'a> {
    pub async fn gather(
        session: &Session,
        table: &'a Table,
        feed: &'a FeedSample,
        supplied: Vec<(usize, &'a str)>,
    ) -> Result<Self> {
        let mut rows = table
            .summary
            .estimated_rows
            .filter(|rows| *rows > MAX_ROWS_COUNTED);
        if rows.is_none() {
            rows = match session
                .fetch_one(&session.sql().group_counts(table, &[]))
                .await
            {
                Err(failure) if failure.code == Code::PermissionDenied => None,
                counted => Some(counted?.row_count),
            };
        }
        let is_given = |index: &usize| {
            supplied.iter().any(|(own, _)| own == index) && !table.columns[*index].nullable
        };
        let mut keys: Vec<_> = table.keys.iter().collect();
        keys.sort_by_key(|key| !key.primary);
        let key = keys.into_iter().find_map(|key| {
            key.columns
                .iter()
                .map(|name| table.position(name).filter(is_given))
                .collect()
        });
        Ok(Self {
            table,
            feed,
            key: key.unwrap_or_default(),
            supplied,
            rows,
        })
    }

    pub fn key_names(&self) -> Vec<String> {
        self.table.names(&self.key)
    }

    fn values(&self, day: &'a DaySample, column: usize) -> Vec<Option<&'a str>> {
        let name = self.supplied.iter().find(|(index, _)| *index == column);
        name.map(|(_, name)| day.values(name)).unwrap_or_default()
    }

    fn name(&self, column: usize) -> &str {
        &self.table.columns[column].name
    }

    fn given(&self) -> impl Iterator<Item = usize> {
        self.supplied.iter().map(|(index, _)| *index)
    }

    /// The columns that a row cannot do without, and that no file has.
    pub fn lacking(&self) -> Option<String> {
        let columns = self.table.columns.iter().enumerate();
        let needed = columns.filter(|(index, column)| {
            !column.nullable
                && column.default.is_none()
                && !column.generated
                && !column.is_numbered()
                && !self.given().any(|given| given == *index)
        });
        let names: Vec<&String> = needed.map(|(_, column)| &column.name).collect();
        (!names.is_empty()).then(|| format!("the files lack {}, which is NOT NULL", some_of(names)))
    }

    /// The key, or else a column that is called `id`.
    fn identity(&self) -> Vec<usize> {
        match self.key.is_empty() {
            true => Vec::from_iter(
                self.table
                    .position("id")
                    .filter(|id| self.given().any(|given| given == *id)),
            ),
            false => self.key.clone(),
        }
    }

    fn rows_of(&self, day: &'a DaySample, columns: &[usize]) -> HashSet<Vec<Option<&'a str>>> {
        let columns: Vec<_> = columns
            .iter()
            .map(|&column| self.values(day, column))
            .collect();
        let rows = columns.iter().map(Vec::len).max().unwrap_or(0);
        (0..rows)
            .map(|row| {
                columns
                    .iter()
                    .map(|values| values.get(row).copied().flatten())
                    .collect()
            })
            .collect()
    }

    /// Whether the table is about as large as one day of the feed, and not as all its days.
    fn is_size_of(&self, day: &DaySample) -> bool {
        self.rows
            .zip(day.rows)
            .is_some_and(|(table, day)| table > 0 && table * 4 >= day * 3 && table * 4 <= day * 5)
    }

    fn mode(&self) -> Vec<Proposal> {
        let rows = plural(self.rows.unwrap_or(0), "row");
        let [newest, earlier] = self.feed.days.as_slice() else {
            return vec![match &self.feed.days[0] {
                only if !self.feed.source.is_folder() && self.is_size_of(only) => proposal(
                    "mode",
                    "replace",
                    format!("it is one file, of about the table's {rows}"),
                ),
                _ => proposal(
                    "mode",
                    "append",
                    "there are no two days to compare, and an append deletes nothing",
                ),
            }];
        };
        let identity = self.identity();
        let whole: Vec<usize> = self.given().collect();
        let by = if identity.is_empty() {
            &whole
        } else {
            &identity
        };
        let before = self.rows_of(earlier, by);
        let again = before.intersection(&self.rows_of(newest, by)).count();
        let unchanged = self
            .rows_of(earlier, &whole)
            .intersection(&self.rows_of(newest, &whole))
            .count();
        let seen = format!(
            "{} of {} sampled {} again the next day",
            count(again),
            plural(before.len(), "row"),
            if again == 1 { "comes" } else { "come" }
        );
        let keeps_days = self
            .supplied
            .iter()
            .any(|(_, name)| self.feed.partitions.iter().any(|key| key == name));
        if again * 10 >= before.len() * 8
            && again > 0
            && !keeps_days
            && (self.is_size_of(newest) || self.is_size_of(earlier))
        {
            return vec![
                proposal(
                    "mode",
                    "replace",
                    format!("the table's {rows} are about one day's"),
                ),
                proposal("snapshots", "true", seen),
            ];
        }
        if self.key.is_empty() || again <= unchanged {
            let evidence = if again == 0 {
                format!(
                    "none of {} sampled comes again the next day",
                    plural(before.len(), "row")
                )
            } else if self.key.is_empty() {
                format!("{seen}, but the table has no key to merge by")
            } else {
                format!("{seen}, unchanged")
            };
            return vec![proposal("mode", "append", evidence)];
        }
        let says_change = |column: &usize| {
            self.table.columns[*column].ty.is_moment()
                && ["updat", "modif", "chang"]
                    .iter()
                    .any(|word| self.name(*column).to_lowercase().contains(word))
        };
        let latest_by = self.given().find(says_change).map(|column| {
            proposal(
                "latest_by",
                scalar(self.name(column)),
                "it is named as the time of a change",
            )
        });
        [proposal(
            "mode",
            "merge",
            format!("{seen}, with other values"),
        )]
        .into_iter()
        .chain(latest_by)
        .collect()
    }

    /// A column whose times are those of their folders.
    fn time(&self) -> Option<(usize, String)> {
        let is_of_folder = |column: usize| {
            let days = self
                .feed
                .days
                .iter()
                .filter_map(|day| Some((day.period?, self.values(day, column))));
            let within: Vec<bool> = days
                .flat_map(|(period, values)| {
                    values.into_iter().map(move |value| {
                        let time = value
                            .and_then(parse_timestamp)
                            .and_then(|nanos| Timestamp::from_nanosecond(nanos).ok());
                        time.is_some_and(|time| period.holds(time))
                    })
                })
                .collect();
            let inside = within.iter().filter(|is_within| **is_within).count();
            (inside > 0 && inside * 10 >= within.len() * 8).then(|| {
                (
                    column,
                    format!(
                        "{} is of its folder's days in {} of {} sampled",
                        self.name(column),
                        count(inside),
                        plural(within.len(), "row")
                    ),
                )
            })
        };
        self.given()
            .filter(|&column| self.table.columns[column].ty.is_moment())
            .find_map(is_of_folder)
    }

    fn sequence(&self, time: Option<usize>) -> Option<Proposal> {
        let [id] = self.identity()[..] else {
            return None;
        };
        let mut spans = Vec::new();
        let mut sampled = 0;
        for day in self
            .feed
            .days
            .iter()
            .filter(|_| self.table.columns[id].ty.is_whole_number())
        {
            let ids: BTreeSet<i128> = self
                .values(day, id)
                .into_iter()
                .filter_map(|id| id?.trim().parse().ok())
                .collect();
            spans.push((*ids.first()?, *ids.last()?));
            sampled += ids.len();
        }
        let room: i128 = spans.iter().map(|(first, last)| last - first + 1).sum();
        let counts_on = spans.windows(2).all(|pair| pair[0].0 > pair[1].1);
        let time = time
            .map(|time| format!(", time: {}", scalar(self.name(time))))
            .unwrap_or_default();
        (sampled >= MIN_IDS && counts_on && sampled as i128 * 10 >= room * 9).then(|| {
            proposal(
                "sequence",
                format!("{{id: {}{time}}}", scalar(self.name(id))),
                format!(
                    "{} sampled count up, with {} left out",
                    plural(sampled, "ID"),
                    count(room - sampled as i128)
                ),
            )
        })
    }

    fn complete(&self, time: usize, evidence: String) -> Option<Proposal> {
        let [newest, earlier] = self.feed.days.as_slice() else {
            return None;
        };
        let start = newest.period?.since?;
        let is_current = Timestamp::now().duration_since(start) < 3 * DAY;
        // A day's rows are loaded on the next, and a date stands for its midnight.
        let fresh = if is_current { ", fresh_within: 2d" } else { "" };
        let fresh = if self.table.columns[time].ty == crate::model::schema::types::ColumnType::Date
        {
            fresh.replace('2', "3")
        } else {
            fresh.into()
        };
        (start.duration_since(earlier.period?.since?) == DAY).then(|| {
            proposal(
                "complete",
                format!("{{time: {}, every: day{fresh}}}", scalar(self.name(time))),
                evidence,
            )
        })
    }

    pub fn proposals(&self) -> Vec<Proposal> {
        let mut proposals = self.mode();
        // Rows that are changed or replaced are of no one day, and leave their IDs in no order.
        if proposals[0].value == "append" {
            let time = self.time();
            proposals.extend(self.sequence(time.as_ref().map(|(column, _)| *column)));
            proposals.extend(time.and_then(|(column, evidence)| self.complete(column, evidence)));
        }
        proposals
    }
}
