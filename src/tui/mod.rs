//! The console. This file is its only loop: input and job results go in as messages, `App::update`
//! answers with effects and does no I/O, and the frame is drawn from what is left.

mod actions;
mod app;
mod dialog;
mod input;
mod jobs;
mod keymap;
pub mod preferences;
mod screen;
mod screens;
mod slot;
mod terminal;
mod theme;
#[cfg(test)]
mod trials;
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
use self::widgets::Pane;
use crate::context::Context;
use crate::model::error::{Code, Error, Result};
use crate::ops::load::LoadReport;

pub use self::preferences::Preferences;

/// How often the screen follows a running job. Keys are drawn at once.
const FRAME: Duration = Duration::from_millis(50);
/// Between the frames of a long list that is being filtered, time enough to hear from jobs.
const FILTER_PAUSE: Duration = Duration::from_millis(2);
/// Ages on the screen still have to move when nothing else does.
const IDLE_FRAME: Duration = Duration::from_secs(5);

/// What the console is opened with.
pub struct Start {
    pub source: Option<String>,
    /// A command to show on the Overview.
    pub note: Option<String>,
    pub preferences: Preferences,
}

/// Returns the report of every load that got as far as Publish.
pub async fn run(
    context: Context,
    start: Start,
    shutdown: &CancellationToken,
) -> Result<Vec<LoadReport>> {
    let environment = Environment::of(&context);
    let mut jobs = Jobs::new(context);
    let app = App::new(environment, start);
    let outcome = event_loop(app, &mut jobs, shutdown).await;
    // Whatever ended the console, running statements are cancelled and a Publish is heard out.
    let publishes = jobs.finish().await;
    outcome
        .map(|()| publishes)
        .map_err(|cause| Error::new(Code::Terminal, format!("the terminal failed: {cause}")))
}

async fn event_loop(
    mut app: App,
    jobs: &mut Jobs,
    shutdown: &CancellationToken,
) -> std::io::Result<()> {
    let mut terminal = Terminal::enter()?;
    terminal.take_mouse(app.preferences.mouse)?;
    let mut input = EventStream::new();
    let mut message = Message::Tick(Timestamp::now());
    let mut next_frame = Instant::now();
    loop {
        let from_job = matches!(message, Message::Job(..));
        let mut switched = None;
        for effect in app.update(message) {
            match effect {
                Effect::Start(ticket, request) => jobs.start(ticket, *request),
                Effect::Cancel(ticket) => jobs.cancel(ticket),
                Effect::Copy(text) => terminal.copy(&text)?,
                Effect::Mouse(taken) => terminal.take_mouse(taken)?,
                Effect::Switch(name) => {
                    switched = Some(jobs.switch_to(name).await.map(Environment::of))
                }
                Effect::Suspend => {
                    terminal.suspend()?;
                    terminal.take_mouse(app.preferences.mouse)?;
                }
                Effect::Repaint => terminal.forget_frame()?,
                Effect::Quit => return Ok(()),
            }
        }
        if let Some(outcome) = switched {
            message = Message::Switched(outcome);
            continue;
        }
        if !from_job {
            terminal.draw(|frame| view::draw(&mut app, frame))?;
            let is_arranging = app
                .shown()
                .panes()
                .into_iter()
                .filter_map(Pane::cursor)
                .any(|cursor| cursor.is_arranging());
            next_frame = Instant::now()
                + if is_arranging {
                    FILTER_PAUSE
                } else if app.is_busy() {
                    FRAME
                } else {
                    IDLE_FRAME
                };
        }
        message = tokio::select! {
            // In this order, so that a flood of results can hold up neither keys nor frames.
            biased;
            () = shutdown.cancelled() => return Ok(()),
            event = input.next() => match event.transpose()? {
                None => return Ok(()),
                Some(Event::Key(key)) if key.kind == KeyEventKind::Press => Message::Key(key),
                Some(Event::Mouse(event)) => Message::Mouse(event),
                Some(Event::Paste(text)) => Message::Paste(text),
                Some(_) => Message::Tick(Timestamp::now()),
            },
            () = sleep_until(next_frame) => Message::Tick(Timestamp::now()),
            (ticket, update) = jobs.next() => Message::Job(ticket, update),
        };
    }
}
