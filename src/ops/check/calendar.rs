//! A table's rows by hour or day, and the files that hold one period's rows.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures_util::TryStreamExt;
use jiff::Timestamp;

use crate::model::error::{Error, Result};
use crate::model::ids::IdRange;
use crate::model::ledger::Standing;
use crate::model::names::TableRef;
use crate::model::object::Object;
use crate::model::periods::{Counts, Every, Fullness, Oddity, Period, judge};
use crate::model::selection::{Selection, dated_span};
use crate::model::sequence::{grouping, time_column};
use crate::model::table::Table;
use crate::model::text::{count as grouped, plural};
use crate::model::window::Window;
use crate::ops::columns::{Columns, plain_rules};
use crate::ops::scan::scan_each;
use crate::ops::tables::{Description, describe_in};
use crate::ops::{Context, Job};
use crate::warehouse::{Purpose, Row, Session, catalog};

const MOST_PERIODS: i64 = 10_000;
const MOST_GROUPS: usize = 1_000;
/// Without `--since`, this many weeks of days, or days of hours.
const CYCLES_JUDGED: i64 = 8;
/// And before those, four weeks show what is usual.
const HISTORY: jiff::SignedDuration = jiff::SignedDuration::from_hours(28 * 24);

#[derive(Debug, Clone, Copy, Default)]
pub struct CalendarRequest {
    /// Without one, the schema file's, or days.
    pub every: Option<Every>,
    pub window: Window,
    /// Whether the periods after the newest row are shown. A check leaves those to freshness.
    pub up_to_now: bool,
}

#[derive(Debug, Clone)]
pub struct Calendar {
    pub time: String,
    pub every: Every,
    pub by: Vec<String>,
    pub newest: Option<Timestamp>,
    pub periods: Vec<Period>,
}

impl Calendar {
    pub fn summary(&self) -> String {
        let (unit, Some((first, last))) = (self.every.word(), self.periods.first().zip(self.periods.last())) else {
            return match self.newest {
                None => format!("no row has a value in {}", self.time),
                Some(_) => format!("no {} has ended in the window", self.every.word()),
            };
        };
        let with = |fullness: Fullness| self.periods.iter().filter(|period| period.fullness() == fullness).count();
        let odd = [Fullness::Missing, Fullness::Short, Fullness::Doubled].into_iter().filter(|odd| with(*odd) > 0);
        let odd: Vec<String> = odd.map(|fullness| format!("{} {}", grouped(with(fullness)), fullness.word())).collect();
        format!(
            "{} from {} to {}, {}",
            plural(self.periods.len(), unit),
            self.every.label(first.number),
            self.every.label(last.number),
            if odd.is_empty() { "all complete".into() } else { odd.join(", ") }
        )
    }

    /// A sentence for each group that stands out in the period.
    pub fn describe(&self, period: &Period) -> Vec<String> {
        let sentence = |odd: &Oddity| {
            let of = if odd.group.is_whole_table() {
                String::new()
            } else {
                format!(" {}={}", self.by.join(","), odd.group)
            };
            let usual = odd.usual.map(|usual| format!(", usually {}", grouped(usual))).unwrap_or_default();
            let label = self.every.label(period.number);
            format!("{label}{of} is {} ({}{usual})", odd.fullness.word(), plural(odd.rows, "row"))
        };
        period.oddities.iter().map(sentence).collect()
    }
}

pub(super) fn no_time(table: &Table) -> Error {
    Error::usage("no-time", format!("{} has no obvious time column", table.name()))
        .hint("Name one with `complete: {time: COLUMN}` in its schema file.")
}

pub(in crate::ops) fn stated_time(described: &Description) -> Result<Option<usize>> {
    let stated = described.spec.as_ref().and_then(|spec| spec.complete.as_ref()?.time.as_ref());
    let name = stated.or(described.spec.as_ref().and_then(|spec| spec.time_column()));
    name.map(|name| time_column(&described.table, name)).transpose()
}

/// The stated one, or else the table's first.
fn time_of(described: &Description) -> Result<usize> {
    let first = described.table.columns.iter().position(|column| column.ty.is_moment());
    stated_time(described)?.or(first).ok_or_else(|| no_time(&described.table))
}

/// The earliest and the latest time in `window`. Years before 1 and infinity are passed over.
async fn time_bounds(
    session: &Session,
    table: &Table,
    time: usize,
    window: Window,
) -> Result<Option<(Timestamp, Timestamp)>> {
    let window = Window { since: window.since.or("0001-01-01T00:00:00Z".parse().ok()), ..window };
    let row = session.row(&session.sql().time_bounds(table, time, window)).await?;
    Ok(row.nullable(0)?.zip(row.nullable(1)?))
}

/// Rows further ahead than a clock could be wrong would make a stale table look fresh for ever.
pub(in crate::ops) async fn newest(session: &Session, table: &Table, time: usize) -> Result<Option<Timestamp>> {
    let until = Timestamp::now().checked_add(jiff::SignedDuration::from_mins(15)).ok();
    Ok(time_bounds(session, table, time, Window { since: None, until }).await?.map(|(_, newest)| newest))
}

pub(super) async fn counts(
    session: &Session,
    table: &Table,
    (time, every, by): (usize, Every, &[usize]),
    window: Window,
) -> Result<Counts> {
    let mut counts = Counts::new();
    let enter = |row: Row| {
        counts.entry(row.stream(table, by)).or_default().insert(every.number(row.get(0)?), row.get(1)?);
        if counts.len() <= MOST_GROUPS {
            return Ok(());
        }
        Err(Error::usage("config", format!("`by: [{}]` makes over 1,000 groups", table.names(by).join(", ")))
            .hint("Group by columns with few values, such as a region or a currency."))
    };
    session.each_row(&session.sql().period_counts(table, time, every, by, window), enter).await?;
    Ok(counts)
}

pub async fn calendar(context: &Context, table: &TableRef, request: &CalendarRequest, job: &Job) -> Result<Calendar> {
    job.doing(format!("Counting the rows of {table}"));
    let session = context.connect(Purpose::Read, job).await?;
    count(&session, &describe_in(context, &session, table).await?, request).await
}

/// Judges the periods that end in the window, so that the one still filling is left alone.
pub(super) async fn count(session: &Session, described: &Description, request: &CalendarRequest) -> Result<Calendar> {
    let (table, stated) = (&described.table, described.spec.as_ref().and_then(|spec| spec.complete.as_ref()));
    let (time, every) = (time_of(described)?, request.every.or(stated.and_then(|s| s.every)).unwrap_or(Every::Day));
    let by = grouping(table, stated.map_or(&[], |stated| &stated.by), "`complete`")?;
    let horizon = request.window.until.unwrap_or(Timestamp::MAX).min(Timestamp::now());
    let bounds = time_bounds(session, table, time, Window { since: None, until: Some(horizon) }).await?;
    let (now, reach) = (every.number(horizon), CYCLES_JUDGED * every.cycle());
    let judged = match (request.window.since, bounds.map(|(first, last)| (every.number(first), every.number(last)))) {
        (Some(since), _) => every.number(since)..now,
        (None, Some((first, last))) => {
            let end = if request.up_to_now && now - last < reach / 2 { now } else { now.min(last + 1) };
            first.max(end - reach)..end
        }
        (None, None) => 0..0,
    };
    if judged.end - judged.start > MOST_PERIODS {
        return Err(Error::usage("usage", format!("the window has over 10,000 {}s", every.word()))
            .hint("Choose a later --since."));
    }
    let seen =
        Window { since: every.start(judged.start).checked_sub(HISTORY).ok(), until: Some(every.start(judged.end)) };
    let counts = counts(session, table, (time, every, &by), seen).await?;
    Ok(Calendar {
        time: table.columns[time].name.clone(),
        every,
        by: table.names(&by),
        newest: bounds.map(|(_, newest)| newest),
        periods: judge(&counts, every, judged, bounds.map(|(first, _)| every.number(first))),
    })
}

#[derive(Debug, Clone)]
pub struct PeriodFile {
    pub object: Object,
    /// Its rows in the period, or why they could not be counted.
    pub rows: Result<u64>,
    pub standing: Standing,
}

/// The files with rows in `period`, by the rows' own times. `dated` folders and footers narrow the search.
pub async fn files_of(context: &Context, table: &TableRef, period: Window, job: &Job) -> Result<Vec<PeriodFile>> {
    let described = describe_in(context, &context.connect(Purpose::Read, job).await?, table).await?;
    let Some((spec, source)) = described.spec.as_ref().and_then(|spec| Some((spec, spec.source.as_ref()?))) else {
        return Err(Error::usage("no-source", format!("there is no source for {table}"))
            .hint("Name one with `source:` in the table's schema file."));
    };
    let (root, time) = (context.resolve(source, job).await?, time_of(&described)?);
    let mut objects =
        context.gather(std::slice::from_ref(&root), &Selection::excluding(Some(spec), &[]), job).await?.objects;
    // A folder is named after its rows' arrival, which can be a little after their time.
    let near = period.widened(jiff::SignedDuration::from_hours(1));
    objects.retain(|object| {
        let folder = spec.dated.as_ref().zip(object.location.below(root.location()));
        folder.and_then(|(pattern, path)| dated_span(pattern, path)).is_none_or(|span| span.overlaps(near))
    });
    job.doing(format!("Reading the times in {}", plural(objects.len(), "file")));
    let rules = Arc::new(plain_rules(&described)?);
    let [since, until] = [period.since.unwrap_or(Timestamp::MIN), period.until.unwrap_or(Timestamp::MAX)];
    let nanos = IdRange { first: since.as_nanosecond(), last: until.as_nanosecond() - 1 };
    let mut counted = scan_each(
        &context.opener(Some(spec)),
        objects.iter().cloned().enumerate().collect(),
        job,
        move |part, emit| {
            let columns = Columns::of(part, &rules, &[time], None)?;
            if columns.stated_span(time).is_some_and(|span| span.shared_with(nanos).is_none()) {
                return Ok(());
            }
            columns.read(|rows| {
                let times = (0..rows.count()).filter_map(|row| rows.cells(time)?.moment(row));
                emit(times.filter(|time| period.holds(*time)).count() as u64)
            })
        },
    );
    let mut found: BTreeMap<usize, Result<u64>> = BTreeMap::new();
    while let Some((index, rows)) = counted.try_next().await? {
        let sum = found.remove(&index).unwrap_or(Ok(0)).and_then(|sum| Ok(sum + rows?));
        found.insert(index, sum);
    }
    let session = context.connect(Purpose::Read, job).await?;
    let memory = context.recall(&session, &plain_rules(&described)?, Some(&objects)).await?;
    let is_empty = catalog::is_empty(&session, described.table.name()).await?;
    let file = |(index, rows): (usize, Result<u64>)| {
        let object = objects[index].clone();
        PeriodFile { standing: memory.standing(&object, is_empty), object, rows }
    };
    Ok(found.into_iter().filter(|(_, rows)| *rows != Ok(0)).map(file).collect())
}
