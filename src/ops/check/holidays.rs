//! Days and hours that a person has accepted as empty, such as a holiday.

use jiff::{SignedDuration, Timestamp};
use rangemap::RangeInclusiveMap;

use super::calendar::time_of;
use crate::context::{Context, Job};
use crate::model::checks::clock::TimeColumn;
use crate::model::checks::ids::IdRange;
use crate::model::checks::periods::NamedPeriods;
use crate::model::checks::window::Window;
use crate::model::error::{Code, Error, Result};
use crate::model::load::ledger::DecidedRange;
use crate::model::schema::names::TableRef;
use crate::model::schema::table::Table;
use crate::model::text::some_of;
use crate::ops::gap_decisions;
use crate::ops::tables::describe_in;
use crate::warehouse::{Purpose, Session};

/// The reason for each accepted second since 1970.
pub struct Holidays(RangeInclusiveMap<i128, String>);

fn subject_of(table: &Table, time: &TimeColumn) -> String {
    format!("seconds of {}", table.columns[time.index].name)
}

impl Holidays {
    pub async fn read(
        context: &Context,
        session: &Session,
        table: &Table,
        time: &TimeColumn,
    ) -> Result<Self> {
        let (accepted, _) =
            gap_decisions::accepted(context, session, table, &subject_of(table, time)).await?;
        Ok(Self(accepted.into_values().next().unwrap_or_default()))
    }

    /// How much of the time between these two has been accepted.
    pub fn length_between(&self, start: Timestamp, end: Timestamp) -> SignedDuration {
        let Some(seconds) =
            IdRange::between(start.as_second().into(), i128::from(end.as_second()) - 1)
        else {
            return SignedDuration::ZERO;
        };
        let runs = self.0.overlapping(seconds.first..=seconds.last);
        let shared = runs.filter_map(|(run, _)| {
            seconds.shared_with(IdRange::between(*run.start(), *run.end())?)
        });
        SignedDuration::from_secs(shared.map(|run| run.size() as i64).sum())
    }

    /// `None` unless all of `period` has been accepted.
    pub fn reason_for(&self, period: Window) -> Option<String> {
        let (start, end) = period.since.zip(period.until)?;
        let reason = self.0.get(&start.as_second().into())?;
        (self.length_between(start, end) == end.duration_since(start)).then(|| reason.clone())
    }
}

/// Without a `reason`, reopens. A period can be accepted before it has come.
pub async fn rule(
    context: &Context,
    table: &TableRef,
    periods: &[NamedPeriods],
    reason: Option<&str>,
    job: &Job,
) -> Result<()> {
    let reason = gap_decisions::checked_reason(context, reason)?;
    let session = context.connect(Purpose::Read, job).await?;
    let described = describe_in(context, &session, table).await?;
    let table = &described.table;
    let time = time_of(&described)?;
    let seconds: Vec<IdRange> = periods
        .iter()
        .filter_map(|named| named.seconds(|every| time.granularity(every)))
        .collect();
    let Holidays(accepted) = Holidays::read(context, &session, table, &time).await?;
    if reason.is_none()
        && !seconds
            .iter()
            .any(|run| accepted.overlaps(&(run.first..=run.last)))
    {
        let calendar = "The console's calendar marks the periods that are.";
        return Err(Error::new(
            Code::Usage,
            format!(
                "no time in {} is accepted for {}",
                some_of(periods),
                table.name()
            ),
        )
        .hint(calendar));
    }
    let ruled = |ids: IdRange| DecidedRange {
        stream: String::new(),
        ids,
        reason: reason.map(str::to_owned),
    };
    gap_decisions::record(
        context,
        table,
        subject_of(table, &time),
        seconds.into_iter().map(ruled).collect(),
        job,
    )
    .await
}
