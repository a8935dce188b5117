//! The console's state, and the one function that changes it. Nothing here performs I/O.

use crossterm::event::{KeyEvent, MouseEvent};
use jiff::Timestamp;
use ratatui::layout::Rect;
use std::cell::RefCell;
use std::collections::BTreeSet;

use super::actions::Action;
use super::dialog::Dialog;
use super::jobs::{Answer, JobUpdate, Request, Ticket};
use super::screen::{DialogTopic, Screen, ScreenCommand, Tab};
use super::screens::{Folder, HistoryList, LoadForm, Overview, SqlPad, TableList};
use super::slot::{Running, Slot, SlotId};
use super::theme::Theme;
use super::{Preferences, Start};
use crate::context::Context;
use crate::model::error::Code;
use crate::model::error::Result;

/// What screens may know of the settings.
#[derive(Debug, Clone, Default)]
pub struct Environment {
    pub name: Option<String>,
    /// All that the configuration has.
    pub names: Vec<String>,
    pub warehouse: Option<String>,
    pub warehouse_name: Option<String>,
    pub protected: bool,
    pub read_only: bool,
    pub has_slack: bool,
    pub has_config: bool,
    pub is_demo: bool,
}

impl Environment {
    pub fn of(context: &Context) -> Self {
        let settings = &context.settings;
        Self {
            name: settings.env.clone(),
            names: settings.environments.clone(),
            warehouse: context.warehouse_label(),
            warehouse_name: context.warehouse_name(),
            protected: settings.protected,
            read_only: settings.read_only,
            has_config: settings.has_config,
            is_demo: settings.is_sandbox,
            has_slack: settings.slack_webhook_env.is_some(),
        }
    }
}

/// Everything that can happen to the console.
pub enum Message {
    Key(KeyEvent),
    Mouse(MouseEvent),
    Paste(String),
    Tick(Timestamp),
    Job(Ticket, JobUpdate),
    Switched(Result<Environment>),
}

/// The I/O that [`App::update`] asks for.
pub enum Effect {
    Start(Ticket, Box<Request>),
    Cancel(Ticket),
    Copy(String),
    Mouse(bool),
    /// Has to be answered with [`Message::Switched`] before any other message.
    Switch(String),
    Suspend,
    Repaint,
    Quit,
}

/// A screen's tab, and its depth there.
pub type Address = (usize, usize);

/// The dialog on show.
pub struct OpenDialog {
    pub dialog: Dialog,
    /// The screen that gets the reply. Another may have come to the front since it asked.
    pub asker: SlotId,
    /// The job that fills its list.
    pub job: Option<Ticket>,
}

/// The whole state of the console.
pub struct App {
    pub environment: Environment,
    pub preferences: Preferences,
    pub now: Timestamp,
    pub tab: Tab,
    /// One for each tab, never empty.
    pub stacks: [Vec<Slot>; 7],
    pub dialog: Option<OpenDialog>,
    /// Shown until the next key.
    pub remark: Option<String>,
    /// The tabs and the footer's keys as they were last drawn, for the mouse.
    pub buttons: Vec<(Rect, Action)>,
    /// Those of the findings in the last frame.
    pub codes: RefCell<BTreeSet<Code>>,
    /// Whether the last frame was too small to show anything.
    pub is_too_small: bool,
    /// The tab that the present load was set up from.
    load_origin: Tab,
    note: Option<String>,
    tickets: u64,
    pub(super) effects: Vec<Effect>,
}

fn first_screens(source: Option<String>, note: Option<String>) -> [Vec<Slot>; 7] {
    let firsts: [Box<dyn Screen>; 7] = [
        Box::new(Overview::new(note)),
        Box::new(Folder::new(source)),
        Box::new(TableList::new(Tab::Tables)),
        Box::new(LoadForm::new(None, None)),
        Box::new(TableList::new(Tab::Gaps)),
        Box::new(HistoryList::default()),
        Box::new(SqlPad::default()),
    ];
    firsts.map(|screen| vec![Slot::new(screen)])
}

impl App {
    pub fn new(
        environment: Environment,
        Start {
            source,
            note,
            preferences,
        }: Start,
    ) -> Self {
        Self {
            environment,
            preferences,
            now: Timestamp::UNIX_EPOCH,
            tab: if source.is_some() {
                Tab::Lake
            } else {
                Tab::Overview
            },
            stacks: first_screens(source, note.clone()),
            dialog: None,
            remark: None,
            buttons: Vec::new(),
            codes: RefCell::default(),
            is_too_small: false,
            load_origin: Tab::Load,
            note,
            tickets: 0,
            effects: Vec::new(),
        }
    }

    pub fn theme(&self) -> Theme {
        self.preferences.themes[&self.preferences.theme].in_environment(self.environment.protected)
    }

    /// The address of the screen on show.
    pub(super) fn front(&self) -> Address {
        (self.tab as usize, self.stacks[self.tab as usize].len() - 1)
    }

    /// The address of the first screen of which `is_meant` holds.
    pub(super) fn find(&self, is_meant: impl Fn(&Slot) -> bool) -> Option<Address> {
        self.stacks
            .iter()
            .enumerate()
            .find_map(|(tab, stack)| Some((tab, stack.iter().position(&is_meant)?)))
    }

    pub fn shown(&mut self) -> &mut Slot {
        let (tab, depth) = self.front();
        &mut self.stacks[tab][depth]
    }

    pub fn is_busy(&self) -> bool {
        self.stacks
            .iter()
            .flatten()
            .any(|slot| slot.running.is_some())
            || self.dialog.as_ref().is_some_and(|open| open.job.is_some())
    }

    pub(super) fn has_load(&self) -> bool {
        self.stacks[Tab::Load as usize]
            .iter()
            .any(|slot| slot.screen.holds_load())
    }

    pub fn update(&mut self, message: Message) -> Vec<Effect> {
        match message {
            Message::Tick(now) => self.now = now,
            Message::Job(ticket, update) => self.receive(ticket, update),
            Message::Key(key) => self.press(key),
            Message::Mouse(event) => self.point(event),
            Message::Paste(text) => self.paste(&text),
            Message::Switched(Err(failure)) => self.remark = Some(failure.message),
            Message::Switched(Ok(environment)) => {
                // Nothing that was read or set up in one environment may be taken for the other's.
                Tab::ALL
                    .into_iter()
                    .for_each(|tab| self.close_from(tab as usize, 0));
                self.stacks = first_screens(None, self.note.clone());
                self.environment = environment;
                self.remark = self
                    .environment
                    .name
                    .as_ref()
                    .map(|name| format!("Switched to {name}."));
            }
        }
        // Screens open only when they are looked at, so an unvisited tab costs the servers nothing.
        self.shown().is_in_demo = self.environment.is_demo;
        let now = self.now;
        let reading = self.shown().catch_up(now).map(ScreenCommand::Run);
        self.grant(self.front(), reading);
        std::mem::take(&mut self.effects)
    }

    fn receive(&mut self, ticket: Ticket, update: JobUpdate) {
        if let Some(OpenDialog { dialog, job, .. }) =
            self.dialog.as_mut().filter(|open| open.job == Some(ticket))
        {
            match update {
                JobUpdate::Answer(Answer::Tables(tables)) => dialog.offer(Ok(tables
                    .iter()
                    .map(|table| (table.name.to_string(), String::new()))
                    .collect())),
                JobUpdate::Ended(outcome) => {
                    *job = None;
                    outcome
                        .err()
                        .into_iter()
                        .for_each(|failure| dialog.offer(Err(failure)));
                }
                _ => {}
            }
            return;
        }
        let holds = |slot: &Slot| {
            slot.running
                .as_ref()
                .is_some_and(|running| running.ticket == ticket)
        };
        if let Some((tab, depth)) = self.find(holds) {
            let command = self.stacks[tab][depth].receive(update, self.now);
            self.grant((tab, depth), command);
        }
    }

    fn launch(&mut self, request: Request) -> Ticket {
        self.tickets += 1;
        self.effects
            .push(Effect::Start(Ticket(self.tickets), Box::new(request)));
        Ticket(self.tickets)
    }

    /// Closes the screens of a tab from `depth` up, and cancels their jobs.
    fn close_from(&mut self, tab: usize, depth: usize) {
        let jobs = self.stacks[tab]
            .drain(depth..)
            .filter_map(|slot| slot.running);
        self.effects
            .extend(jobs.map(|running| Effect::Cancel(running.ticket)));
    }

    pub(super) fn grant(&mut self, (tab, depth): Address, command: Option<ScreenCommand>) {
        let Some(command) = command else { return };
        match command {
            ScreenCommand::Run(request) => {
                let running = Running {
                    holds_transaction: request.holds_transaction(),
                    ticket: self.launch(request),
                    event: None,
                    since: self.now,
                    cancelling: false,
                };
                let earlier = self.stacks[tab][depth].run(running);
                self.effects.extend(earlier.map(Effect::Cancel));
            }
            ScreenCommand::Push(screen) => self.stacks[tab].push(Slot::new(screen)),
            ScreenCommand::Show(tab, screen) => {
                self.close_from(tab as usize, 1);
                self.stacks[tab as usize].push(Slot::new(screen));
                self.tab = tab;
            }
            ScreenCommand::OpenSql(text) => {
                self.close_from(Tab::Sql as usize, 1);
                self.tab = Tab::Sql;
                self.stacks[Tab::Sql as usize][0].screen.reply(
                    DialogTopic::Query,
                    &text,
                    &self.environment,
                );
            }
            ScreenCommand::SetUpLoad(screens) => {
                if self.has_load() {
                    self.remark = Some(
                        "This load is under way. Finish it, or back out, before starting another."
                            .into(),
                    );
                } else {
                    self.load_origin = self.tab;
                    self.close_from(Tab::Load as usize, 0);
                    self.stacks[Tab::Load as usize].extend(screens.into_iter().map(Slot::new));
                }
                self.tab = Tab::Load;
            }
            ScreenCommand::Close | ScreenCommand::Return => {
                if matches!(command, ScreenCommand::Return) {
                    self.tab = self.load_origin;
                }
                if self.stacks[tab][depth].screen.holds_load() {
                    self.remark = Some("Backed out. Nothing was changed.".into());
                }
                self.close_from(tab, depth.max(1));
            }
            ScreenCommand::All(commands) => commands
                .into_iter()
                .for_each(|command| self.grant((tab, depth), Some(command))),
            ScreenCommand::Say(remark) => self.remark = Some(remark),
            // A job's answer must not take the place of a question that is being answered.
            ScreenCommand::Ask(_) if self.dialog.is_some() => {}
            ScreenCommand::Ask(dialog) => {
                let job =
                    (dialog.topic == DialogTopic::Table).then(|| self.launch(Request::Tables));
                self.dialog = Some(OpenDialog {
                    dialog,
                    asker: self.stacks[tab][depth].id,
                    job,
                });
            }
            ScreenCommand::Copy(text) => {
                self.remark = Some(format!(
                    "Copied: {}",
                    text.lines().next().unwrap_or_default()
                ));
                self.effects.push(Effect::Copy(text));
            }
            ScreenCommand::Changed => {
                // A form shows what the schema file says. A load under way never refreshes.
                self.stacks[Tab::Load as usize]
                    .iter_mut()
                    .for_each(Slot::mark_stale);
                for tab in [Tab::Overview, Tab::Tables, Tab::Gaps, Tab::History] {
                    self.stacks[tab as usize]
                        .iter_mut()
                        .for_each(Slot::mark_stale);
                }
            }
        }
    }
}
