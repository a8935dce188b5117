//! The runs of IDs that a table lacks.

use serde::Serialize;

use super::tables::{Description, describe_in};
use super::{Context, Job};
use crate::model::error::{Error, Result};
use crate::model::ids::IdRange;
use crate::model::names::{TableName, TableRef};
use crate::model::text::{count, plural};
use crate::warehouse::{Purpose, Row, Session};

/// The totals stay exact beyond this; only the list stops.
const MOST_RANGES: usize = 100_000;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct GapsRequest {
    pub table: TableRef,
    pub id: Option<String>,
    /// Where IDs are expected. Without any, between the table's lowest and highest.
    pub ranges: Vec<IdRange>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Gaps {
    pub table: TableName,
    pub id: String,
    /// From the lowest ID looked at to the highest; `None` for an empty table.
    pub span: Option<IdRange>,
    pub missing_ids: u128,
    /// IDs that more than one row has.
    pub duplicate_ids: u64,
    pub range_count: u64,
    pub ranges: Vec<Gap>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Gap {
    #[serde(flatten)]
    pub ids: IdRange,
    pub status: Status,
    pub files: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    /// No file was searched for these IDs.
    Unchecked,
}

impl Gaps {
    pub fn summary(&self) -> String {
        let Some(span) = self.span else { return format!("no row has a value in {}", self.id) };
        let mut summary = match self.missing_ids {
            0 => format!("no {} is missing from {}", self.id, span.describe()),
            missing => format!(
                "{} missing from {}, in {}",
                plural(missing, "ID"),
                span.describe(),
                plural(self.range_count, "range")
            ),
        };
        if self.range_count > self.ranges.len() as u64 {
            summary += &format!(" (the first {} are listed)", count(self.ranges.len()));
        }
        if self.duplicate_ids > 0 {
            summary += &format!("; {} repeated", plural(self.duplicate_ids, "ID"));
        }
        summary
    }

    fn add(&mut self, ids: IdRange) {
        self.missing_ids = self.missing_ids.saturating_add(ids.size());
        self.range_count += 1;
        if self.ranges.len() < MOST_RANGES {
            self.ranges.push(Gap { ids, status: Status::Unchecked, files: Vec::new() });
        }
    }
}

pub async fn find(context: &Context, request: &GapsRequest, job: &Job) -> Result<Gaps> {
    job.doing(format!("Reading the IDs of {}", request.table));
    let session = context.connect(Purpose::Read, job).await?;
    let described = describe_in(context, &session, &request.table).await?;
    find_in(&session, &described, request.id.as_deref(), &request.ranges).await
}

/// The named column, the schema file's, a one-column primary key, or one called `id`.
fn id_column(described: &Description, named: Option<&str>) -> Result<String> {
    let table = &described.table;
    let stated = described.spec.as_ref().and_then(|spec| Some(spec.sequence.as_ref()?.id.as_str()));
    let primary = table.primary_key().filter(|key| key.len() == 1).map(|key| key[0].as_str());
    let hint = "Name a column of whole numbers with --id, or with `sequence: {id: COLUMN}` in the schema file.";
    let Some(name) = named.or(stated).or(primary).or(table.position("id").map(|_| "id")) else {
        return Err(Error::usage("no-id", format!("{} has no obvious ID column", table.name())).hint(hint));
    };
    match &table.columns[table.require(name, "the ID column")?] {
        column if column.ty.is_whole_number() => Ok(column.name.clone()),
        column => {
            Err(Error::usage("no-id", format!("{} is {}, which does not count up by one", column.name, column.ty))
                .hint(hint))
        }
    }
}

pub(super) async fn find_in(
    session: &Session,
    described: &Description,
    id: Option<&str>,
    ranges: &[IdRange],
) -> Result<Gaps> {
    let (table, id) = (described.table.name(), id_column(described, id)?);
    let mut gaps = Gaps {
        table: table.clone(),
        id: id.clone(),
        span: None,
        missing_ids: 0,
        duplicate_ids: 0,
        range_count: 0,
        ranges: vec![],
    };
    let scopes: Vec<Option<IdRange>> =
        if ranges.is_empty() { vec![None] } else { IdRange::joined(ranges.to_vec()).into_iter().map(Some).collect() };
    for scope in scopes {
        let (mut lowest, mut highest, mut repeated): (Option<i128>, Option<i128>, Option<i128>) = (None, None, None);
        let fold = |row: Row| {
            match (row.nullable::<i128>(0)?, row.nullable::<i128>(1)?) {
                (None, Some(first)) => {
                    lowest = Some(first);
                    scope.and_then(|scope| scope.before(first)).into_iter().for_each(|ids| gaps.add(ids));
                }
                (Some(previous), Some(id)) if previous == id => {
                    gaps.duplicate_ids += u64::from(repeated.replace(id) != Some(id))
                }
                (Some(previous), Some(id)) => gaps.add(IdRange { first: previous + 1, last: id - 1 }),
                (last, None) => highest = last,
            }
            Ok(())
        };
        session.each_row(&session.sql().breaks(table, &id, scope), fold).await?;
        scope
            .and_then(|scope| highest.map_or(Some(scope), |highest| scope.after(highest)))
            .into_iter()
            .for_each(|ids| gaps.add(ids));
        let covered = scope.or(lowest.zip(highest).map(|(first, last)| IdRange { first, last }));
        gaps.span =
            covered.map(|covered| IdRange { first: gaps.span.map_or(covered.first, |span| span.first), ..covered });
    }
    Ok(gaps)
}
