//! The commands that write to a table: from their arguments to a request.

use std::num::NonZero;

use serde_json::json;

use super::args::{BaselineArgs, Each};
use super::args::{
    GuardingArgs, LoadArgs, PolicyArgs, RepairArgs, ReplayArgs, RestoreArgs, RetryArgs,
    SelectingArgs, UndoArgs, WritingArgs,
};
use super::steps::write;
use super::steps::{ask, has_terminal, is_yes};
use super::{Exit, Invocation};
use crate::context::Context;
use crate::model::error::{Code, Error, Result};
use crate::model::load::load_id::LoadId;
use crate::model::load::rules::{LoadOptions, Policies};
use crate::model::load::undo::Retention;
use crate::model::schema::names::TableRef;
use crate::model::source::snapshot::FileSelection;
use crate::ops::load::batch::{self, PlannedLoad};
use crate::ops::load::{
    self, LoadOperation, LoadRequest, Operation, RetryOperation, RunMode, earlier,
};

/// `others` are the environments after the first.
pub async fn run(
    invocation: &Invocation,
    others: Vec<Context>,
    arguments: LoadArgs,
) -> Result<Exit> {
    let LoadArgs {
        table,
        all: _,
        jobs,
        create,
        each,
        selecting,
        measure,
        reload,
        writing,
    } = arguments;
    let operation = Operation::Load(LoadOperation {
        measure,
        create,
        reload,
        ..selecting.load(writing.policies())
    });
    let request_for = |table: TableRef| writing.request(table, operation.clone());
    if let Some(table) = table
        .clone()
        .filter(|_| others.is_empty() && each.is_none())
    {
        return write(invocation, request_for(table)).await;
    }
    let plan = || {
        let planned = match table {
            Some(table) => vec![Ok(request_for(table))],
            None => batch::every_table(&invocation.context, request_for)?,
        };
        match each {
            Some(Each::Day) => batch::day_by_day(&invocation.context, planned),
            None => Ok(vec![planned]),
        }
    };
    several(invocation, others, jobs, &writing.guarding, plan).await
}

pub async fn baseline(invocation: &Invocation, arguments: BaselineArgs) -> Result<Exit> {
    let BaselineArgs {
        table,
        all: _,
        until,
        from,
        mut guarding,
    } = arguments;
    let operation = Operation::Baseline {
        locations: from,
        until,
    };
    if let Some(table) = table {
        return write(invocation, guarding.request(table, operation)).await;
    }
    let Invocation {
        context,
        job,
        output,
        ..
    } = invocation;
    let plan = |guarding: &GuardingArgs| {
        Ok(vec![batch::every_table(context, |table| {
            guarding.request(table, operation.clone())
        })?])
    };
    let at_once = NonZero::<usize>::MIN.saturating_add(3);
    if !guarding.yes && !guarding.dry_run && has_terminal() {
        let previews = plan(&GuardingArgs {
            dry_run: true,
            ..guarding.clone()
        })?;
        output.aside(&super::nightly::text(
            &batch::run(
                std::slice::from_ref(context),
                previews,
                at_once,
                true,
                job,
                |_| {},
            )
            .await?,
        ));
        let protected = context
            .settings
            .env
            .as_ref()
            .filter(|_| context.settings.protected);
        guarding.yes = match protected {
            Some(env) => ask(
                invocation,
                &format!("{env} is protected. Type {env} to go on: "),
            )
            .await
            .is_some_and(|typed| typed.trim() == env),
            None => is_yes(ask(invocation, "Record these files as loaded? [y/N] ").await),
        };
        if !guarding.yes {
            return Err(Error::new(Code::Interrupted, "nothing was recorded"));
        }
    }
    several(invocation, Vec::new(), at_once, &guarding, || {
        plan(&guarding)
    })
    .await
}

async fn several(
    invocation: &Invocation,
    others: Vec<Context>,
    jobs: NonZero<usize>,
    guarding: &GuardingArgs,
    plan: impl FnOnce() -> Result<Vec<Vec<PlannedLoad>>>,
) -> Result<Exit> {
    if !guarding.yes && !guarding.dry_run {
        return Err(Error::new(
            Code::Usage,
            "several loads at once cannot ask before each step",
        )
        .hint("Add --yes to load unattended, or --dry-run to see the plans."));
    }
    let contexts: Vec<Context> = [invocation.context.clone()]
        .into_iter()
        .chain(others)
        .collect();
    let reports = batch::run(
        &contexts,
        plan()?,
        jobs,
        guarding.dry_run,
        &invocation.job,
        |_| {},
    )
    .await?;
    Ok(super::nightly::conclude(&invocation.output, &reports))
}

pub async fn replay(invocation: &Invocation, arguments: ReplayArgs) -> Result<Exit> {
    let ReplayArgs {
        table,
        all: _,
        jobs,
        search,
        writing,
    } = arguments;
    let operation = Operation::Replay {
        search: search.search()?,
        policies: writing.policies(),
    };
    let request_for = |table: TableRef| writing.request(table, operation.clone());
    if let Some(table) = table {
        return write(invocation, request_for(table)).await;
    }
    let plan = || {
        Ok(vec![batch::every_sequence(
            &invocation.context,
            request_for,
        )?])
    };
    several(invocation, Vec::new(), jobs, &writing.guarding, plan).await
}

pub async fn repair(invocation: &Invocation, arguments: RepairArgs) -> Result<Exit> {
    let RepairArgs {
        table,
        selecting,
        delete_extra,
        writing,
    } = arguments;
    let operation = Operation::Repair {
        load: selecting.load(writing.policies()),
        delete_extra,
    };
    write(invocation, writing.request(table, operation)).await
}

pub async fn restore(invocation: &Invocation, arguments: RestoreArgs) -> Result<Exit> {
    let RestoreArgs {
        load_id,
        key,
        reload,
        keeping,
        guarding,
    } = arguments;
    let operation = |load| Operation::Restore { load, key, reload };
    follow(
        invocation,
        &load_id,
        &guarding,
        keeping.keep_undo,
        operation,
    )
    .await
}

pub async fn undo(invocation: &Invocation, arguments: UndoArgs) -> Result<Exit> {
    let UndoArgs { load_id, guarding } = arguments;
    follow(invocation, &load_id, &guarding, None, |load| {
        Operation::Undo { load }
    })
    .await
}

pub async fn retry(invocation: &Invocation, arguments: RetryArgs) -> Result<Exit> {
    let RetryArgs {
        load_id,
        overflow,
        bad_records,
        dismiss: _,
        reason,
        keeping,
        guarding,
    } = arguments;
    if let Some(reason) = reason {
        let id = earlier::id_of(&invocation.context, &load_id, &invocation.job).await?;
        let message =
            load::retry::dismiss(&invocation.context, &id, &reason, &invocation.job).await?;
        invocation
            .output
            .report(&json!({ "load_id": id, "message": message }), || {
                message.clone()
            });
        return Ok(Exit::Done);
    }
    let operation = |load| {
        Operation::Retry(RetryOperation {
            overflow,
            bad_records,
            ..RetryOperation::of(load)
        })
    };
    follow(
        invocation,
        &load_id,
        &guarding,
        keeping.keep_undo,
        operation,
    )
    .await
}

/// Runs an operation on an earlier load, whose table the ledger knows.
async fn follow(
    invocation: &Invocation,
    load_id: &str,
    guarding: &GuardingArgs,
    keep_undo: Option<Retention>,
    operation: impl FnOnce(LoadId) -> Operation,
) -> Result<Exit> {
    let load = earlier::id_of(&invocation.context, load_id, &invocation.job).await?;
    let table = earlier::table_of(&invocation.context, &load, &invocation.job).await?;
    write(
        invocation,
        LoadRequest {
            keep_undo,
            ..guarding.request(table, operation(load))
        },
    )
    .await
}

impl SelectingArgs {
    pub fn load(self, policies: Policies) -> LoadOperation {
        let files = FileSelection {
            locations: self.from,
            partitions: self.partition,
            days: self.date,
            exclusions: self.exclude,
        };
        let options = LoadOptions {
            mode: self.mode,
            key: self.key,
            policies,
            column_overflows: self.column_overflow,
        };
        LoadOperation {
            options,
            ..LoadOperation::of(files)
        }
    }
}

impl PolicyArgs {
    pub fn policies(&self) -> Policies {
        Policies {
            overflow: self.overflow,
            bad_records: self.bad_records,
            max_rejects: None,
        }
    }
}

impl WritingArgs {
    fn policies(&self) -> Policies {
        Policies {
            max_rejects: self.max_rejects,
            ..self.policies.policies()
        }
    }

    fn request(&self, table: TableRef, operation: Operation) -> LoadRequest {
        LoadRequest {
            keep_undo: self.keeping.keep_undo,
            ..self.guarding.request(table, operation)
        }
    }
}

impl GuardingArgs {
    fn request(&self, table: TableRef, operation: Operation) -> LoadRequest {
        let run = match self {
            Self { dry_run: true, .. } => RunMode::DryRun,
            Self { yes: true, .. } => RunMode::Unattended,
            _ => RunMode::Stepwise,
        };
        LoadRequest {
            run,
            allow: self.allow.clone(),
            lock_timeout: self.lock_timeout,
            ..LoadRequest::new(table, operation)
        }
    }
}
