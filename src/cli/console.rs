//! `dunnage` and `dunnage demo`: the two ways into the console.

use std::io::IsTerminal;

use tokio_util::sync::CancellationToken;

use super::args::{DemoArgs, LookArgs};
use super::output::Output;
use super::{Exit, Invocation};
use crate::config::Overrides;
use crate::config::console::ConsoleFile;
use crate::context::{Context, Job};
use crate::demo::Sandbox;
use crate::model::error::{Code, Error, Result};
use crate::model::text::shell_word;
use crate::ops::load::Outcome;
use crate::tui::{self, Preferences, Start};

fn can_draw() -> bool {
    let is_dumb = std::env::var("TERM").is_ok_and(|term| term == "dumb");
    std::io::stdin().is_terminal() && std::io::stdout().is_terminal() && !is_dumb
}

fn preferences(look: LookArgs) -> Result<Preferences> {
    Preferences::new(ConsoleFile::find()?, look.theme, look.no_mouse)
}

pub async fn open(invocation: &Invocation, source: Option<String>, look: LookArgs) -> Result<Exit> {
    // A mistyped command arrives here as a path, and is better told so than shown an empty console.
    if let Some(path) = source.as_ref().filter(|source| !source.contains("://")) {
        let hint = "Check the path, or see `dunnage --help` for the commands.";
        invocation
            .context
            .resolve(path, &invocation.job)
            .await
            .map_err(|failure| failure.hint(hint))?;
    }
    if !can_draw() || invocation.output.json {
        return Err(Error::new(
            Code::NoTerminal,
            "the console needs a terminal, and one whose TERM is not `dumb`",
        )
        .hint("In a script, use one of the commands in `dunnage --help`."));
    }
    run(
        invocation.context.clone(),
        Start {
            source,
            note: None,
            preferences: preferences(look)?,
        },
        &invocation.cancel,
        &invocation.output,
    )
    .await
}

/// The console's screen vanishes with it, so what it did to any table is said again afterwards.
async fn run(
    context: Context,
    start: Start,
    cancel: &CancellationToken,
    output: &Output,
) -> Result<Exit> {
    output.meter.clear();
    let publishes = tui::run(context, start, cancel).await?;
    for report in &publishes {
        output.aside(&format!(
            "{} (load {})",
            report.conclusion(),
            report
                .load_id
                .as_ref()
                .map(ToString::to_string)
                .unwrap_or_default()
        ));
    }
    Ok(
        if publishes
            .iter()
            .any(|report| report.outcome == Outcome::Unknown)
        {
            Exit::Unknown
        } else {
            Exit::Done
        },
    )
}

pub async fn demo(
    arguments: DemoArgs,
    overrides: Overrides,
    job: &Job,
    cancel: &CancellationToken,
    output: &Output,
) -> Result<Exit> {
    if overrides.warehouse.is_some() || overrides.config.is_some() {
        return Err(Error::new(
            Code::Usage,
            "the demo brings its own warehouse and configuration",
        )
        .hint("Leave out --warehouse and --config."));
    }
    let preferences = preferences(arguments.look)?;
    output.aside("Starting a private PostgreSQL and writing the lake…");
    let sandbox = Sandbox::create(arguments.dir, job, cancel).await?;
    let context = sandbox.context(overrides)?;
    let dunnage = own_name();
    let dunnage = shell_word(&dunnage);
    let config = sandbox.config.display().to_string();
    let note = format!("{dunnage} --config {} tables", shell_word(&config));
    output.report(
        &serde_json::json!({ "config": config, "lake": sandbox.lake }),
        || {
            format!(
                "While the demo runs, point the commands at it from another terminal:
  alias dunnage={}
  dunnage profile {} --table customer_feedback
  dunnage load customer_feedback --dry-run
  dunnage gaps events
  dunnage check
",
                shell_word(&format!("{dunnage} --config {}", shell_word(&config))),
                shell_word(&sandbox.lake.join("customer_feedback").display().to_string())
            )
        },
    );
    let exit = if arguments.no_console || output.json || !can_draw() {
        output.aside("Press Ctrl-C to stop it.");
        cancel.cancelled().await;
        Exit::Done
    } else {
        run(
            context,
            Start {
                source: None,
                note: Some(note),
                preferences,
            },
            cancel,
            output,
        )
        .await?
    };
    drop(sandbox);
    output.aside("The demo's server has stopped.");
    Ok(exit)
}

/// How another terminal can run this very program.
fn own_name() -> String {
    let folders = std::env::var_os("PATH").unwrap_or_default();
    let on_path = std::env::split_paths(&folders)
        .find_map(|folder| folder.join("dunnage").canonicalize().ok());
    let elsewhere = std::env::current_exe()
        .ok()
        .filter(|own| Some(own) != on_path.as_ref());
    elsewhere.map_or("dunnage".into(), |own| own.display().to_string())
}
