//! The console. This file is its only loop: input and job results go in as messages, `App::update`
//! answers with effects and does no I/O, and the frame is drawn from what is left.

mod app;
mod dialog;
mod jobs;
mod keymap;
mod screen;
mod screens;
mod terminal;
mod theme;
mod view;
mod widgets;

use std::time::Duration;

use crossterm::event::{Event, EventStream, KeyEventKind};
use futures_util::StreamExt;
use jiff::Timestamp;
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;

use self::app::{App, Effect, Environment, Message};
use self::jobs::Jobs;
use self::terminal::Terminal;
use crate::model::error::{Error, Result};
use crate::ops::Context;
use crate::ops::load::LoadReport;

/// How often the screen follows a running job. Keys are drawn at once.
const FRAME: Duration = Duration::from_millis(50);
/// Ages on the screen still have to move when nothing else does.
const IDLE_FRAME: Duration = Duration::from_secs(5);

pub struct Start {
    pub source: Option<String>,
    /// A command to show on the Overview.
    pub note: Option<String>,
}

/// Returns the report of every load that got as far as Publish.
pub async fn run(context: Context, start: Start, shutdown: &CancellationToken) -> Result<Vec<LoadReport>> {
    let settings = &context.settings;
    let environment = Environment {
        name: settings.env.clone(),
        warehouse: context.warehouse_label(),
        warehouse_name: context.warehouse_name(),
        protected: settings.protected,
        read_only: settings.read_only,
        has_slack: settings.slack_webhook_env.is_some(),
    };
    let (mut jobs, app) = (Jobs::new(context), App::new(environment, start));
    let outcome = converse(app, &mut jobs, shutdown).await;
    // Whatever ended the console, running statements are cancelled and a Publish is heard out.
    let publishes = jobs.finish().await;
    outcome.map(|()| publishes).map_err(|cause| Error::failed("terminal", format!("the terminal failed: {cause}")))
}

async fn converse(mut app: App, jobs: &mut Jobs, shutdown: &CancellationToken) -> std::io::Result<()> {
    let mut terminal = Terminal::enter()?;
    let mut input = EventStream::new();
    let mut message = Message::Tick(Timestamp::now());
    let mut next_frame = Instant::now();
    loop {
        let from_job = matches!(message, Message::Job(..));
        for effect in app.update(message) {
            match effect {
                Effect::Start(ticket, request) => jobs.start(ticket, *request),
                Effect::Cancel(ticket) => jobs.cancel(ticket),
                Effect::Copy(text) => terminal.copy(&text)?,
                Effect::Quit => return Ok(()),
            }
        }
        if !from_job {
            terminal.draw(|frame| view::draw(&mut app, frame))?;
            next_frame = Instant::now() + if app.is_busy() { FRAME } else { IDLE_FRAME };
        }
        message = tokio::select! {
            // In this order, so that a flood of results can hold up neither keys nor frames.
            biased;
            () = shutdown.cancelled() => return Ok(()),
            event = input.next() => match event.transpose()? {
                None => return Ok(()),
                Some(Event::Key(key)) if key.kind == KeyEventKind::Press => Message::Key(key),
                Some(Event::Paste(text)) => Message::Paste(text),
                Some(_) => Message::Tick(Timestamp::now()),
            },
            () = sleep_until(next_frame) => Message::Tick(Timestamp::now()),
            (ticket, news) = jobs.next() => Message::Job(ticket, news),
        };
    }
}
