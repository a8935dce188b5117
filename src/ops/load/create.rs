//! `--create`: a table that is planned in Inspect, and made in the transaction that fills it.

use super::LoadRequest;
use crate::context::{Context, Job};
use crate::model::error::finding::Finding;
use crate::model::error::{Error, Result};
use crate::model::guards::state;
use crate::model::schema::engine::Engine;
use crate::model::schema::names::TableName;
use crate::model::schema::table::Table;
use crate::ops::ddl::design;
use crate::ops::ls::nothing_in;
use crate::ops::tables::Description;
use crate::pipeline::execute::Executor;
use crate::pipeline::inspect::pin::{self, Pinned};
use crate::source::open::Opener;
use crate::sql;
use crate::warehouse::{Session, catalog};

pub struct Planned {
    pub described: Description,
    /// The very objects that the table was sized for.
    pub pinned: Pinned,
    pub opener: Opener,
    pub findings: Vec<Finding>,
}

/// A schema is never created, since a mistyped one would look like success.
pub async fn name(session: &Session, request: &LoadRequest) -> Result<TableName> {
    let schema = match &request.table.schema {
        Some(schema) => schema.clone(),
        None => session
            .row(sql::CURRENT_SCHEMA)
            .await?
            .nullable(0)?
            .unwrap_or("public".into()),
    };
    if !session
        .row(&session.sql().ledger_exists(&schema))
        .await?
        .flag(0)
    {
        return Err(Error::usage(
            "no-such-schema",
            format!("there is no schema {schema} to create the table in"),
        )
        .hint("Check its name, or have it created first."));
    }
    Ok(TableName {
        schema,
        name: request.table.name.clone(),
    })
}

/// By the schema file's columns, or else by the data.
pub async fn plan(
    context: &Context,
    request: &LoadRequest,
    name: TableName,
    engine: Engine,
    job: &Job,
) -> Result<Planned> {
    let spec = context.settings.schemas.of(&(&name).into())?;
    let pinned = pin::pin(context, request, spec.as_ref(), None, job).await?;
    let opener = context.opener(spec.as_ref());
    let (table, findings): (Table, Vec<Finding>) =
        match spec.as_ref().filter(|spec| !spec.columns.is_empty()) {
            Some(spec) => (design::stated(spec, name, engine)?, Vec::new()),
            None => {
                let source = pinned
                    .roots
                    .first()
                    .map(|root| root.location())
                    .or(pinned.expected.first().map(|start| &start.path));
                let source = source.ok_or_else(|| Error::internal("a load without a source"))?;
                if pinned.listing.objects.is_empty() {
                    return Err(nothing_in(source));
                }
                design::measured(&opener, source, &pinned.listing.objects, name, engine, job)
                    .await?
            }
        };
    // Inspect says how the files were read, in its own words.
    let findings = findings
        .into_iter()
        .filter(|finding| finding.code.word() != "as-read")
        .collect();
    Ok(Planned {
        described: Description {
            table,
            spec,
            drift: Vec::new(),
        },
        pinned,
        opener,
        findings,
    })
}

pub async fn run(run: &mut Executor<'_>, step: usize, statement: &str) -> Result<()> {
    let name = run.plan.blueprint.rules.table.name();
    match run.session.execute(statement).await {
        // Of two that race, the second collides in the catalog's own index.
        Err(failure)
            if failure.code == "unique-violation" || failure.message.contains("already exists") =>
        {
            return Err(state::stale_plan(format!("someone else created {name}")).to_error());
        }
        created => created?,
    };
    run.account.table.created = Some(catalog::table(run.session, &name.into()).await?.summary.id);
    run.account.table.found_empty = true;
    run.say(step, format!("Created {name}"));
    Ok(())
}
