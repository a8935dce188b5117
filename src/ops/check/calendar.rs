//! A table's rows by hour or day.

use jiff::Timestamp;

use super::holidays::Holidays;
use crate::context::{Context, Job};
use crate::model::checks::clock::TimeColumn;
use crate::model::checks::periods::{
    Anomaly, Counts, Granularity, Interval, Period, Volume, judge,
};
use crate::model::checks::sequence::grouping;
use crate::model::checks::window::Window;
use crate::model::error::{Code, Error, Result, Setting};
use crate::model::schema::names::TableRef;
use crate::model::schema::table::Table;
use crate::model::text::{count as grouped, plural};
use crate::ops::tables::{Description, describe_in};
use crate::sql::rows::scans::PeriodCountRow;
use crate::warehouse::{Purpose, Session};

const MAX_PERIODS: i64 = 10_000;
const MAX_GROUPS: usize = 1_000;
/// Without `--since`, this many weeks of days, or days of hours.
const CYCLES_JUDGED: i64 = 8;
/// And before those, four weeks show what is usual.
const HISTORY: jiff::SignedDuration = jiff::SignedDuration::from_hours(28 * 24);

/// Which periods of a table to count.
#[derive(Debug, Clone, Copy, Default)]
pub struct CalendarRequest {
    /// Without one, the schema file's, or days.
    pub every: Option<Interval>,
    pub window: Window,
    /// Whether the periods after the newest row are shown. A check leaves those to freshness.
    pub up_to_now: bool,
}

/// A table's row counts by period.
#[derive(Debug, Clone)]
pub struct Calendar {
    pub time: String,
    pub granularity: Granularity,
    pub by: Vec<String>,
    pub newest: Option<Timestamp>,
    pub periods: Vec<Period>,
    /// Whether the schema file says which folders hold which days.
    pub is_dated: bool,
}

impl Calendar {
    pub fn summary(&self) -> String {
        let (unit, Some((first, last))) = (
            self.granularity.every.word(),
            self.periods.first().zip(self.periods.last()),
        ) else {
            return match self.newest {
                None => format!("no row has a value in {}", self.time),
                Some(_) => format!(
                    "no {} has ended in the window",
                    self.granularity.every.word()
                ),
            };
        };
        let with = |fullness: Volume| {
            self.periods
                .iter()
                .filter(|period| period.fullness() == fullness)
                .count()
        };
        let odd = [
            Volume::Missing,
            Volume::Short,
            Volume::Doubled,
            Volume::Accepted,
        ]
        .into_iter()
        .filter(|odd| with(*odd) > 0);
        let odd: Vec<String> = odd
            .map(|fullness| format!("{} {}", grouped(with(fullness)), fullness.word()))
            .collect();
        format!(
            "{} from {} to {}, {}",
            plural(self.periods.len(), unit),
            self.granularity.label(first.number),
            self.granularity.label(last.number),
            if odd.is_empty() {
                "all complete".into()
            } else {
                odd.join(", ")
            }
        )
    }

    /// A sentence for each group that stands out in the period.
    pub fn describe(&self, period: &Period) -> Vec<String> {
        let sentence = |odd: &Anomaly| {
            let of = if odd.group.is_whole_table() {
                String::new()
            } else {
                format!(" {}={}", self.by.join(","), odd.group)
            };
            let usual = odd
                .usual
                .map(|usual| format!(", usually {}", grouped(usual)))
                .unwrap_or_default();
            let label = self.granularity.label(period.number);
            format!(
                "{label}{of} is {} ({}{usual})",
                odd.fullness.word(),
                plural(odd.rows, "row")
            )
        };
        period.anomalies.iter().map(sentence).collect()
    }
}

pub(in crate::ops) fn no_time(table: &Table) -> Error {
    Error::new(
        Code::NoTime,
        format!("{} has no obvious time column", table.name()),
    )
    .hint("Name one with `complete: {time: COLUMN}` in its schema file.")
}

pub(in crate::ops) fn stated_time(described: &Description) -> Result<Option<TimeColumn>> {
    let spec = described.spec.as_ref();
    let stated = spec.and_then(|spec| spec.complete.as_ref()?.time.as_ref());
    let name = stated.or(spec.and_then(|spec| spec.time_column()));
    name.map(|name| TimeColumn::named(&described.table, spec, name))
        .transpose()
}

/// The stated one, or else the table's first.
pub(in crate::ops) fn time_of(described: &Description) -> Result<TimeColumn> {
    let table = &described.table;
    match (
        stated_time(described)?,
        table.columns.iter().find(|column| column.ty.is_moment()),
    ) {
        (Some(stated), _) => Ok(stated),
        (None, Some(first)) => TimeColumn::named(table, described.spec.as_ref(), &first.name),
        (None, None) => Err(no_time(table)),
    }
}

/// The earliest and the latest stored time in `window`. Years before 2 and infinity are passed
/// over.
pub(in crate::ops) async fn time_bounds(
    session: &Session,
    table: &Table,
    time: &TimeColumn,
    window: Window,
) -> Result<Option<(Timestamp, Timestamp)>> {
    let window = Window {
        since: window.since.or("0002-01-01T00:00:00Z".parse().ok()),
        ..window
    };
    let row = session
        .fetch_one(&session.sql().time_bounds(table, time, window))
        .await?;
    Ok(row.earliest.zip(row.latest))
}

pub(super) async fn counts(
    session: &Session,
    table: &Table,
    (time, every, by): (&TimeColumn, Interval, &[usize]),
    window: Window,
) -> Result<Counts> {
    let mut counts = Counts::new();
    let granularity = time.granularity(every);
    let enter = |row: PeriodCountRow| {
        let period = granularity.number(time.instant(row.period_start));
        *counts
            .entry(row.stream)
            .or_default()
            .entry(period)
            .or_default() += row.row_count;
        if counts.len() <= MAX_GROUPS {
            return Ok(());
        }
        Err(Error::new(
            Code::Config,
            format!(
                "`by: [{}]` makes over 1,000 groups",
                table.names(by).join(", ")
            ),
        )
        .hint("Group by columns with few values, such as a region or a currency."))
    };
    session
        .fetch_each(
            &session.sql().period_counts(table, time, every, by, window),
            enter,
        )
        .await?;
    Ok(counts)
}

pub async fn calendar(
    context: &Context,
    table: &TableRef,
    request: &CalendarRequest,
    job: &Job,
) -> Result<Calendar> {
    job.doing(format!("Counting the rows of {table}"));
    let session = context.connect(Purpose::Read, job).await?;
    count(
        context,
        &session,
        &describe_in(context, &session, table).await?,
        request,
    )
    .await
}

/// Judges the periods that end in the window, so that the one still filling is left alone.
pub(super) async fn count(
    context: &Context,
    session: &Session,
    described: &Description,
    request: &CalendarRequest,
) -> Result<Calendar> {
    let table = &described.table;
    let stated = described
        .spec
        .as_ref()
        .and_then(|spec| spec.complete.as_ref());
    let time = time_of(described)?;
    let every = request
        .every
        .or(stated.and_then(|stated| stated.every))
        .unwrap_or(Interval::Day);
    let granularity = time.granularity(every);
    let by = grouping(table, stated.map_or(&[], |stated| &stated.by), "`complete`")?;

    let horizon = request
        .window
        .until
        .unwrap_or(Timestamp::MAX)
        .min(Timestamp::now());
    let bounds = time_bounds(
        session,
        table,
        &time,
        Window {
            since: None,
            until: Some(horizon),
        },
    )
    .await?;
    let period_of = |stored: Timestamp| granularity.number(time.instant(stored));
    let now = granularity.number(horizon);
    let reach = CYCLES_JUDGED * every.cycle();
    let judged = match (request.window.since, bounds) {
        (Some(since), _) => granularity.number(since)..now,
        (None, Some((first, last))) => {
            let last = period_of(last);
            let end = if request.up_to_now && now - last < reach / 2 {
                now
            } else {
                now.min(last + 1)
            };
            period_of(first).max(end - reach)..end
        }
        (None, None) => 0..0,
    };
    if judged.end - judged.start > MAX_PERIODS {
        return Err(Error::new(
            Code::Usage,
            format!("the window has over 10,000 {}s", every.word()),
        )
        .hint("Begin the window later.")
        .remedy(Setting::Since));
    }

    let seen = Window {
        since: granularity.start(judged.start).checked_sub(HISTORY).ok(),
        until: Some(granularity.start(judged.end)),
    };
    let mut counts = counts(session, table, (&time, every, &by), seen).await?;
    if every == Interval::Hour {
        share_repeated_hours(&mut counts, &time);
    }
    let mut periods = judge(
        &counts,
        every,
        judged,
        bounds.map(|(first, _)| period_of(first)),
    );
    let holidays = Holidays::read(context, session, table, &time).await?;
    for period in &mut periods {
        holidays
            .reason_for(granularity.window(period.number))
            .into_iter()
            .for_each(|reason| period.accept(reason));
    }
    Ok(Calendar {
        time: table.columns[time.index].name.clone(),
        by: table.names(&by),
        newest: bounds.map(|(_, newest)| time.end(newest).min(horizon)),
        periods,
        granularity,
        is_dated: described
            .spec
            .as_ref()
            .is_some_and(|spec| spec.dated.is_some()),
    })
}

/// When the clocks go back, the rows of two hours cannot be told apart. Each hour is given half.
fn share_repeated_hours(counts: &mut Counts, time: &TimeColumn) {
    let granularity = time.granularity(Interval::Hour);
    for hours in counts.values_mut() {
        let repeated = hours
            .iter()
            .filter(|(hour, _)| time.repeats_hour(granularity.start(**hour)));
        let halves: Vec<_> = repeated
            .flat_map(|(&hour, rows)| [(hour, rows.div_ceil(2)), (hour + 1, rows.div_ceil(2))])
            .collect();
        hours.extend(halves);
    }
}
