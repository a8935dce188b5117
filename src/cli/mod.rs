//! The commands: arguments in; text or JSON, and an exit code, out.

mod args;
mod check;
mod compare;
mod console;
mod ddl;
mod diff;
mod doctor;
mod explain;
mod gaps;
mod help;
mod history;
mod init;
mod load;
mod ls;
mod manual;
mod nightly;
mod output;
mod profile;
mod progress;
mod rows;
mod runs;
mod schema;
mod steps;
mod tables;

use self::args::InitArgs;
use crate::model::source::upstream::without_password;
use clap::FromArgMatches;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use self::args::{Arguments, Command};
use self::output::Output;
use crate::config::{Overrides, Settings};
use crate::context::{Context, Job};
use crate::model::error::{Code, Error, ErrorKind, Result};

/// The exit codes, which scripts rely on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Exit {
    Done = 0,
    Found = 1,
    Usage = 2,
    Refused = 3,
    Failed = 4,
    Unknown = 5,
    Interrupted = 130,
}

impl Exit {
    fn found_if(found: bool) -> Self {
        if found { Self::Found } else { Self::Done }
    }
}

impl From<&Error> for Exit {
    fn from(error: &Error) -> Self {
        match error.kind() {
            ErrorKind::Usage => Self::Usage,
            ErrorKind::Refused => Self::Refused,
            ErrorKind::Failed => Self::Failed,
            ErrorKind::Unknown => Self::Unknown,
            ErrorKind::Interrupted => Self::Interrupted,
        }
    }
}

/// What a command works with.
struct Invocation {
    context: Context,
    job: Job,
    cancel: CancellationToken,
    output: Output,
}

pub async fn run() -> Exit {
    let parsed = help::command()
        .try_get_matches_from(std::env::args_os().map(concealed))
        .and_then(|matches| {
            let name = matches.subcommand_name().map(str::to_owned);
            Ok((Arguments::from_arg_matches(&matches)?, name))
        });
    let (arguments, name) = match parsed {
        Ok(parsed) => parsed,
        Err(mistake) => return misused(&mistake),
    };
    let output = Output {
        json: arguments.common.json,
        ..Output::default()
    };
    // A load's exit code says what became of the table, whatever became of its report.
    let is_load = matches!(
        arguments.command,
        Some(
            Command::Load(_)
                | Command::Replay(_)
                | Command::Restore(_)
                | Command::Repair(_)
                | Command::Undo(_)
                | Command::Retry(_)
                | Command::Baseline(_)
        )
    );
    let running = async {
        let is_console = matches!(arguments.command, None | Some(Command::Demo(_)));
        if let Some(path) = crate::log::start(is_console)? {
            output.aside(&format!("The log is in {}", path.display()));
        }
        tracing::info!(
            version = env!("CARGO_PKG_VERSION"),
            command = name,
            "starting"
        );
        dispatch(arguments, output.clone()).await
    };
    let exit = running.await.unwrap_or_else(|mut error| {
        tracing::error!(code = error.code.word(), "stopped at an error");
        error.hint.restrict(|remedy| {
            remedy
                .flag()
                .is_none_or(|flag| help::takes(name.as_deref(), flag))
        });
        output.failure(&error);
        Exit::from(&error)
    });
    tracing::info!(?exit, "ending");
    if !is_load
        && output
            .undelivered
            .load(std::sync::atomic::Ordering::Relaxed)
    {
        Exit::Failed
    } else {
        exit
    }
}

/// An argument without the password of any upstream table that it names.
fn concealed(argument: std::ffi::OsString) -> std::ffi::OsString {
    let text = argument.to_str().filter(|text| text.contains('#'));
    match text.and_then(|text| {
        Some(text.split_at(text.find("postgresql://").or(text.find("postgres://"))?))
    }) {
        Some((flag, source)) => format!("{flag}{}", without_password(source)).into(),
        None => argument,
    }
}

fn misused(mistake: &clap::Error) -> Exit {
    _ = mistake.print();
    if !mistake.use_stderr() {
        return Exit::Done;
    }
    if std::env::args_os().any(|argument| argument == "--json") {
        let rendered = mistake.to_string();
        let message = rendered
            .split("\n\n")
            .next()
            .unwrap_or_default()
            .trim_start_matches("error: ");
        let error = Error::new(Code::Usage, message).hint("See dunnage --help.");
        Output {
            json: true,
            ..Output::default()
        }
        .report(&serde_json::json!({ "error": error }), String::new);
    }
    Exit::Usage
}

/// A signal only asks: the job stops at a point where it can say what it left behind.
fn cancel_on_signals() -> Result<CancellationToken> {
    let cancel = CancellationToken::new();
    for kind in [
        SignalKind::interrupt(),
        SignalKind::terminate(),
        SignalKind::hangup(),
    ] {
        let mut signals = signal(kind).map_err(Error::internal)?;
        let cancel = cancel.clone();
        tokio::spawn(async move {
            signals.recv().await;
            cancel.cancel();
        });
    }
    Ok(cancel)
}

async fn dispatch(arguments: Arguments, output: Output) -> Result<Exit> {
    let Arguments {
        source,
        look,
        command,
        common,
    } = arguments;
    if let (Some(source), Some(_)) = (&source, &command) {
        return Err(
            Error::new(Code::Usage, format!("`{source}` stands before the command"))
                .hint("Write the command first."),
        );
    }
    let cancel = cancel_on_signals()?;
    let meter = output.meter.clone();
    let job = Job::new(cancel.clone(), move |event| meter.show(event));
    let listener = job.clone();
    let envs = common.env;
    let overrides = Overrides {
        env: envs.first().cloned(),
        ..common.overrides
    };
    if envs.len() > 1
        && (!matches!(command, Some(Command::Load(_))) || overrides.warehouse.is_some())
    {
        return Err(Error::new(Code::Usage, "--env is given more than once")
            .hint("Only `load` takes several environments, and then without --warehouse."));
    }
    // These make, must survive, or have no use for the configuration.
    let command = match command {
        Some(Command::Demo(arguments)) => {
            return console::demo(arguments, overrides, &job, &cancel, &output).await;
        }
        Some(Command::Check(arguments)) => {
            return check::run(arguments, overrides, &job, &output).await;
        }
        Some(Command::Init(InitArgs {
            from: None,
            editor_schemas,
            ..
        })) => {
            return init::start(&overrides, editor_schemas, &output).await;
        }
        Some(Command::Completions { shell }) => {
            output.script(&help::completions(shell));
            return Ok(Exit::Done);
        }
        Some(Command::Explain { code }) => return explain::run(code.as_deref(), &output),
        Some(Command::Man { out }) => return manual::run(&out, &output),
        command => command,
    };
    let context_of = |env: Option<&String>| {
        Settings::resolve(Overrides {
            env: env.cloned(),
            ..overrides.clone()
        })
        .map(|settings| Context::new(settings).telling(&listener))
    };
    let invocation = Invocation {
        context: context_of(envs.first())?,
        job,
        cancel,
        output,
    };
    match command {
        None
        | Some(
            Command::Demo(_)
            | Command::Check(_)
            | Command::Completions { .. }
            | Command::Explain { .. }
            | Command::Man { .. },
        ) => console::open(&invocation, source, look).await,
        Some(Command::Init(InitArgs {
            from, yes, dry_run, ..
        })) => init::adopt(&invocation, &from.unwrap_or_default(), yes, dry_run).await,
        Some(Command::Rows(arguments)) => rows::run(&invocation, arguments).await,
        Some(Command::Compare(arguments)) => compare::run(&invocation, arguments).await,
        Some(Command::Baseline(arguments)) => load::baseline(&invocation, arguments).await,
        Some(Command::Schema(arguments)) => schema::run(&invocation, arguments).await,
        Some(Command::Ls(arguments)) => ls::run(&invocation, arguments).await,
        Some(Command::Tables(arguments)) => tables::run(&invocation, arguments).await,
        Some(Command::Profile(arguments)) => profile::run(&invocation, arguments).await,
        Some(Command::Load(arguments)) => {
            let others = envs
                .iter()
                .enumerate()
                .filter(|(nth, env)| *nth > 0 && !envs[..*nth].contains(env));
            load::run(
                &invocation,
                others
                    .map(|(_, env)| context_of(Some(env)))
                    .collect::<Result<_>>()?,
                *arguments,
            )
            .await
        }
        Some(Command::Ddl(arguments)) => ddl::run(&invocation, arguments).await,
        Some(Command::Doctor) => doctor::run(&invocation).await,
        Some(Command::Gaps(arguments)) => gaps::run(&invocation, *arguments).await,
        Some(Command::Replay(arguments)) => load::replay(&invocation, *arguments).await,
        Some(Command::Restore(arguments)) => load::restore(&invocation, arguments).await,
        Some(Command::Diff(arguments)) => diff::run(&invocation, *arguments).await,
        Some(Command::Repair(arguments)) => load::repair(&invocation, *arguments).await,
        Some(Command::Undo(arguments)) => load::undo(&invocation, arguments).await,
        Some(Command::Retry(arguments)) => load::retry(&invocation, arguments).await,
        Some(Command::Runs(arguments)) => runs::list(&invocation, arguments).await,
        Some(Command::Handover(arguments)) => runs::handover(&invocation, arguments).await,
        Some(Command::History(arguments)) => history::run(&invocation, arguments).await,
    }
}
