//! Looking at the warehouse's tables, and at how they differ from their schema files.

use crate::context::{Context, Job};
use crate::model::error::Result;
use crate::model::load::undo::KeptTable;
use crate::model::schema::details::TableDetails;
use crate::model::schema::drift::{self, Drift};
use crate::model::schema::names::TableRef;
use crate::model::schema::spec::TableSpec;
use crate::model::schema::table::SideEffect;
use crate::model::schema::table::{Sample, Table, TableSummary};
use crate::warehouse::{Purpose, Session, catalog};

/// A table, its schema file if it has one, and how they differ.
#[derive(Debug, Clone)]
pub struct Description {
    pub table: Table,
    pub spec: Option<TableSpec>,
    pub drift: Vec<Drift>,
}

pub async fn list(context: &Context, job: &Job) -> Result<Vec<TableSummary>> {
    job.doing("Reading the catalog");
    list_in(context, &context.connect(Purpose::Read, job).await?).await
}

async fn list_in(context: &Context, session: &Session) -> Result<Vec<TableSummary>> {
    let mut tables = catalog::tables(session).await?;
    // The ledger is not what anyone came to see.
    let ledger = &context.settings.ledger_schema;
    let own = [ledger.clone(), KeptTable::schema(ledger)];
    tables.sort_by_key(|table| own.contains(&table.name.schema));
    Ok(tables)
}

/// The partitions come last, where only a search by name meets them.
pub async fn list_with_partitions(context: &Context, job: &Job) -> Result<Vec<TableSummary>> {
    job.doing("Reading the catalog");
    let session = context.connect(Purpose::Read, job).await?;
    let mut tables = list_in(context, &session).await?;
    tables.extend(catalog::partitions(&session).await?);
    Ok(tables)
}

/// Somebody is looking, so it does not wait long for a table that is locked.
pub async fn details(context: &Context, table: &Table, job: &Job) -> Result<TableDetails> {
    let purpose = Purpose::Inspect {
        lock_timeout: std::time::Duration::from_secs(1),
    };
    crate::warehouse::details::read(&context.connect(purpose, job).await?, &table.summary).await
}

pub async fn describe(context: &Context, table: &TableRef, job: &Job) -> Result<Description> {
    job.doing("Reading the catalog");
    describe_in(context, &context.connect(Purpose::Read, job).await?, table).await
}

/// For work that judges the table by its rows, and so has to know whether it sees them all.
pub async fn describe_to_judge(
    context: &Context,
    session: &Session,
    table: &TableRef,
) -> Result<Description> {
    let mut described = describe_in(context, session, table).await?;
    if catalog::has_hidden_policy(session, &described.table).await? {
        described
            .table
            .side_effects
            .push(SideEffect::row_security());
    }
    Ok(described)
}

pub async fn describe_in(
    context: &Context,
    session: &Session,
    table: &TableRef,
) -> Result<Description> {
    let table = catalog::table(session, table).await?;
    let mut spec = context.settings.schemas.of(&table.name().into())?;
    // A file that names no schema means the table that the server finds by that name, not its
    // namesakes.
    if let Some(unqualified) = spec
        .as_ref()
        .map(|spec| &spec.table)
        .filter(|named| named.schema.is_none())
        && catalog::find(session, unqualified)
            .await?
            .is_some_and(|found| found.summary.id != table.summary.id)
    {
        spec = None;
    }
    Ok(Description {
        drift: spec
            .as_ref()
            .map(|spec| drift::compare(spec, &table))
            .unwrap_or_default(),
        table,
        spec,
    })
}

pub async fn sample(context: &Context, table: &Table, job: &Job) -> Result<Sample> {
    job.doing("Reading rows");
    catalog::sample(&context.connect(Purpose::Read, job).await?, table).await
}
