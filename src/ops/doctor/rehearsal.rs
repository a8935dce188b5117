//! A real load in small: the same Inspect and the same statements, into a temporary table.

use super::super::load::{LoadOperation, LoadReport, LoadRequest, Operation, StepReport};
use crate::context::{Context, Job};
use crate::model::error::{Code, Error, Result};
use crate::model::load::load_id::NameTag;
use crate::model::load::mode::{Delete, Measure, Mode, Write};
use crate::model::load::plan::{Action, StepName};
use crate::model::load::rules::{LoadOptions, Rules};
use crate::model::load::undo::Retention;
use crate::model::schema::names::TableName;
use crate::model::schema::repertoire::Repertoire;
use crate::model::schema::table::{Column, Table};
use crate::model::schema::types::ColumnType;
use crate::model::source::snapshot::FileSelection;
use crate::pipeline::execute::Executor;
use crate::pipeline::execute::counters::LoadCounters;
use crate::pipeline::inspect::{Prepared, inspect};
use crate::pipeline::plan::Plan;
use crate::source::snapshot::Destination;
use crate::sql::{self, Cells};
use crate::warehouse::Session;
use crate::warehouse::catalog;

/// Each type that travels to a warehouse, with a value as it is written and as it reads back.
const VALUES: [(&str, &str); 13] = [
    ("smallint", "-32768"),
    ("integer", "2147483647"),
    ("bigint", "9223372036854775807"),
    ("numeric(38,10)", "1234567890123456789012345678.0123456789"),
    ("real", "1.5"),
    ("double precision", "0.25"),
    ("boolean", "true"),
    ("date", "2024-02-29"),
    ("timestamp", "2024-02-29 23:59:59.123456"),
    ("timestamptz", "1969-12-31 23:59:59.5+00"),
    ("time", "12:00:00.000001"),
    ("char(3)", "a'b"),
    ("jsonb", "[1]"),
];
const BYTES: &str = "00ff";
/// Text that has to be trimmed, in characters that the database can hold.
fn too_long(table: &Table) -> &'static str {
    if table.repertoire == Repertoire::Everything {
        "a中中中中中中中"
    } else {
        "abcdefgh"
    }
}

fn fault(message: String) -> Error {
    Error::new(Code::Probe, message)
}

pub async fn merge(context: &Context, session: &Session, job: &Job) -> Result<String> {
    let outcome = try_merge(&context.assigning(Vec::new())?, session, job).await;
    session.execute(sql::ROLLBACK).await?;
    outcome
        .map(|()| {
            "A merge with a trim and every type gives the right values, and its rollback \
             leaves none"
                .into()
        })
        .map_err(|failure| match failure.code {
            Code::Probe | Code::Warehouse | Code::RowCount | Code::Overflow | Code::Copy => fault(
                format!("a merge into a temporary table went wrong: {failure}"),
            )
            .hint(sql::DO_NOT_LOAD),
            _ => failure,
        })
}

async fn try_merge(context: &Context, session: &Session, job: &Job) -> Result<()> {
    let table = create_target(session).await?;
    let rows = || session.sql().probe_rows(&table);
    let before = session.fetch(&rows()).await?;
    let file = tempfile::Builder::new()
        .suffix(".csv")
        .tempfile()
        .map_err(unwritable)?;
    let note = too_long(&table);
    let values = VALUES.map(|(_, value)| value).join(",");
    let header = table
        .names(&Vec::from_iter(0..table.columns.len()))
        .join(",");
    let text = format!("{header}\n2,{note},\\x{BYTES},{values}\n3,{note},\\x{BYTES},{values}\n");
    tokio::fs::write(file.path(), text)
        .await
        .map_err(unwritable)?;

    let (request, plan, mut report) =
        plan(context, &table, file.path().display().to_string(), job).await?;
    let mut counters = LoadCounters::default();
    let steps = report.steps.len();
    let mut executor = Executor {
        context,
        request: &request,
        plan: &plan,
        session,
        counters: &mut counters,
        report: &mut report,
        job,
    };
    for step in 1..steps {
        executor.step(step).await?;
    }
    counters.balance(&plan)?;

    let loaded = |id: &str| -> Cells {
        let own = [id, table.unit.split(note, 7).0, BYTES];
        own.into_iter()
            .chain(VALUES.map(|(_, value)| value))
            .map(|value| Some(value.into()))
            .collect()
    };
    compare(
        &table,
        &session.fetch(&rows()).await?,
        &[before[0].clone(), loaded("2"), loaded("3")],
    )?;
    session.execute(sql::ROLLBACK).await?;
    compare(&table, &session.fetch(&rows()).await?, &before)
}

fn unwritable(cause: std::io::Error) -> Error {
    Error::new(
        Code::UnwritableFile,
        format!("cannot write a temporary file: {cause}"),
    )
    .hint("Check TMPDIR.")
}

/// It has the rows 1 and 2, with nothing else in them.
async fn create_target(session: &Session) -> Result<Table> {
    let engine = session.sql().engine();
    let own = [
        ("id".to_owned(), "bigint"),
        ("note".into(), "varchar(7)"),
        ("bytes".into(), "bytea"),
    ];
    let typed = VALUES
        .iter()
        .enumerate()
        .map(|(nth, (ty, _))| (format!("value_{nth}"), *ty));
    let column =
        |(name, ty): (String, &str)| Column::plain(name, engine.own_type(&ColumnType::parse(ty)));
    let columns: Vec<Column> = own.into_iter().chain(typed).map(column).collect();
    let name = sql::probe_table(NameTag::random());
    let (statements, place) = session.sql().create_probe_target(&name, &columns);
    for statement in statements {
        session.execute(&statement).await?;
    }
    let place = session.fetch_one(&place).await?;
    catalog::table(
        session,
        &(&TableName {
            schema: place,
            name: name.into(),
        })
            .into(),
    )
    .await
}

/// The load's steps, less whatever would touch the ledger or commit.
async fn plan(
    context: &Context,
    table: &Table,
    file: String,
    job: &Job,
) -> Result<(LoadRequest, Plan, LoadReport)> {
    let options = LoadOptions {
        mode: Some(Mode::Merge),
        key: vec!["id".into()],
        ..LoadOptions::default()
    };
    let rules = Rules::resolve(table.clone(), None, &options)?;
    let operation = LoadOperation {
        options,
        ..LoadOperation::of(FileSelection {
            locations: vec![file],
            ..FileSelection::default()
        })
    };
    let source = operation.source.clone();
    let request = LoadRequest {
        keep_undo: Some(Retention::NONE),
        ..LoadRequest::new(table.name().into(), Operation::Load(operation))
    };
    let mut report = LoadReport::new(table.name().to_string(), None);
    let destination = Destination {
        table: &request.table,
        spec: None,
        rules: Some(&rules),
    };
    let prepared = Prepared {
        id: report.begin(context, &request, &rules),
        snapshot: source.snapshot(context, destination, job).await?,
        rules,
        spec: None,
        source,
        opener: context.opener(None),
        delete: Delete::Nothing,
        write: Write::UpdateAndInsert,
        creates: false,
        measure: Measure::Local,
        reload: false,
        comparing: None,
        follows: None,
        findings: Vec::new(),
    };
    let plan = Box::pin(inspect(context, &request, prepared, &mut report, job)).await?;
    let mut plan = plan.ok_or_else(|| Error::internal("the doctor's load has nothing to do"))?;
    plan.logical.has_turnstile = false;
    report.steps.truncate(1);
    for mut step in sql::dialect(table.engine).steps(&plan.logical) {
        if step.name == StepName::Publish {
            step.tasks.retain(|task| {
                !matches!(
                    task.action,
                    Action::Recheck | Action::Record | Action::Commit
                )
            });
        }
        report.steps.push(StepReport::pending(step));
    }
    Ok((request, plan, report))
}

fn compare(table: &Table, found: &[Cells], expected: &[Cells]) -> Result<()> {
    if found.len() != expected.len() {
        return Err(fault(format!(
            "it has {} rows in place of {}",
            found.len(),
            expected.len()
        )));
    }
    let shown = |cell: &Option<String>| {
        cell.as_deref()
            .unwrap_or("NULL")
            .trim_start_matches("\\x")
            .to_owned()
    };
    let cells = found
        .iter()
        .flatten()
        .zip(expected.iter().flatten())
        .zip(table.columns.iter().cycle());
    let wrong: Vec<String> = cells
        .filter(|((found, expected), _)| shown(found) != shown(expected))
        .map(|((found, expected), column)| {
            format!(
                "{} holds `{}` in place of `{}`",
                column.ty,
                shown(found),
                shown(expected)
            )
        })
        .collect();
    if wrong.is_empty() {
        Ok(())
    } else {
        Err(fault(wrong.join("; ")))
    }
}
