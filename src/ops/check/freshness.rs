//! How old a table's newest row is, and whether rows from the future hide that.

use jiff::{SignedDuration, Timestamp};

use super::calendar::time_bounds;
use super::holidays::Holidays;
use crate::context::Context;
use crate::model::checks::clock::TimeColumn;
use crate::model::checks::window::{Window, minute};
use crate::model::error::Result;
use crate::model::schema::table::Table;
use crate::model::text::{plural, span};
use crate::sql::rows::scans::FreshnessRow;
use crate::warehouse::Session;

/// A row that is less far ahead than this comes from a clock that is a little fast.
const CLOCK_ERROR: SignedDuration = SignedDuration::from_mins(2);
/// No time zone is further ahead of another, daylight saving included.
const MAX_ZONE_OFFSET: SignedDuration = SignedDuration::from_hours(26);

/// A table's newest row and its age.
pub struct Freshness {
    /// The end of the newest row that is not from the future.
    pub newest: Option<Timestamp>,
    /// Without the time that has been accepted as empty.
    age: SignedDuration,
    holiday: SignedDuration,
    pub future_rows: u64,
    /// Rows run on past the present, as they do when local times are taken for UTC. Some row is
    /// then always new.
    is_ahead: bool,
}

impl Freshness {
    pub async fn measure(
        context: &Context,
        session: &Session,
        table: &Table,
        time: &TimeColumn,
    ) -> Result<Self> {
        let now = Timestamp::now();
        let future = time.first_after(now + CLOCK_ERROR);
        let bounds = time_bounds(
            session,
            table,
            time,
            Window {
                since: None,
                until: Some(future),
            },
        )
        .await?;
        let newest = bounds.map(|(_, newest)| time.end(newest).min(now));
        let windows = [
            Window {
                since: Some(now - SignedDuration::from_hours(1)),
                until: Some(future),
            },
            Window {
                since: Some(future),
                until: Some(future + MAX_ZONE_OFFSET),
            },
            Window {
                since: Some(future),
                until: None,
            },
        ];
        let FreshnessRow {
            just_past,
            just_ahead,
            future_rows,
        } = session
            .fetch_one(&session.sql().window_counts(table, time, &windows))
            .await?;
        let holidays = Holidays::read(context, session, table, time).await?;
        let holiday = holidays.length_between(newest.unwrap_or(now), now);
        Ok(Self {
            newest,
            age: now.duration_since(newest.unwrap_or(now)) - holiday,
            holiday,
            future_rows,
            is_ahead: just_past > 0 && just_ahead * 20 >= just_past,
        })
    }

    /// Whether the table is proved to have a row that is no older than `limit`.
    pub fn is_within(&self, limit: SignedDuration) -> bool {
        self.newest.is_some() && !self.is_ahead && self.age <= limit
    }

    pub fn age_sentence(&self, limit: SignedDuration) -> String {
        let in_words = |length: SignedDuration| span(length.as_secs().max(0) as u64);
        let Some(newest) = self.newest else {
            return "no row has a time that has come yet".into();
        };
        if self.is_ahead {
            return "its times run on into the future, which hides its age; if they are local, \
                state \
                 `timezone`"
                .into();
        }
        let holiday = self.holiday.is_positive().then(|| {
            format!(
                ", not counting {} accepted as empty",
                in_words(self.holiday)
            )
        });
        format!(
            "the newest row is {} old ({}){}; the limit is {}",
            in_words(self.age),
            minute(newest),
            holiday.unwrap_or_default(),
            in_words(limit)
        )
    }

    pub fn future_sentence(&self) -> Option<String> {
        (self.future_rows > 0)
            .then(|| format!("{} dated in the future", plural(self.future_rows, "row")))
    }
}
