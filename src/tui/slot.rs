//! A screen, with what the console keeps for every screen alike: its job, its failure and its
//! focus.

use std::sync::atomic::{AtomicU64, Ordering};

use jiff::{SignedDuration, Timestamp};

use super::actions::Action;
use super::dialog::Dialog;
use super::jobs::{Answer, JobUpdate, Request, Ticket};
use super::screen::{Screen, ScreenCommand};
use super::widgets::Pane;
use crate::context::Event;
use crate::model::error::{Code, Error};

/// A screen that refreshes itself waits at least this long.
const MIN_REFRESH_PAUSE: SignedDuration = SignedDuration::from_secs(30);
/// And this many times as long as its last reading took, to keep the servers mostly idle.
const REFRESH_PAUSE_FACTOR: i32 = 10;

/// A screen's job while it runs.
pub struct Running {
    pub ticket: Ticket,
    pub event: Option<Event>,
    /// When the present kind of event began, for a rate.
    pub since: Timestamp,
    pub cancelling: bool,
    /// Whether it may have a transaction open.
    pub holds_transaction: bool,
}

/// Tells one slot from every other that there has been, wherever it stands.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct SlotId(u64);

/// What a screen is to do the next time that it is in front.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Due {
    Opening,
    Refresh,
    Nothing,
}

/// A screen in a tab's stack.
pub struct Slot {
    pub id: SlotId,
    pub screen: Box<dyn Screen>,
    pub running: Option<Running>,
    pub failure: Option<Error>,
    /// Whether this is the demo, where a key runs the ALTERs.
    pub is_in_demo: bool,
    due: Due,
    /// When its last job began.
    began: Timestamp,
    /// When it is to refresh itself.
    refresh_at: Option<Timestamp>,
    pub generation: u64,
}

impl Slot {
    pub fn new(screen: Box<dyn Screen>) -> Self {
        static SLOTS: AtomicU64 = AtomicU64::new(0);
        let id = SlotId(SLOTS.fetch_add(1, Ordering::Relaxed));
        Self {
            id,
            screen,
            running: None,
            failure: None,
            is_in_demo: false,
            due: Due::Opening,
            began: Timestamp::UNIX_EPOCH,
            refresh_at: None,
            generation: 0,
        }
    }

    pub fn mark_stale(&mut self) {
        if self.due == Due::Nothing {
            self.due = Due::Refresh;
        }
    }

    /// Opens or refreshes the screen, if either is due.
    pub fn catch_up(&mut self, now: Timestamp) -> Option<Request> {
        if self.refresh_at.take_if(|due| *due <= now).is_some() {
            self.mark_stale();
        }
        match std::mem::replace(&mut self.due, Due::Nothing) {
            Due::Opening => self.screen.open(),
            Due::Refresh => self.screen.refresh(),
            Due::Nothing => None,
        }
    }

    /// Returns the job that this one takes the place of.
    pub fn run(&mut self, running: Running) -> Option<Ticket> {
        self.failure = None;
        self.generation += 1;
        self.began = running.since;
        self.refresh_at = None;
        self.running.replace(running).map(|earlier| earlier.ticket)
    }

    pub fn receive(&mut self, update: JobUpdate, now: Timestamp) -> Option<ScreenCommand> {
        match update {
            JobUpdate::Event(event) => {
                let running = self.running.as_mut()?;
                if !matches!(
                    (&running.event, &event),
                    (Some(Event::Progress(_)), Event::Progress(_))
                ) {
                    running.since = now;
                }
                running.event = Some(event);
            }
            JobUpdate::Ended(outcome) => {
                self.running = None;
                self.failure = outcome.err();
                // A refused login must not be tried over and over, nor a job that was cancelled.
                let may_pass =
                    |failure: &Error| [Code::Connect, Code::ConnectionLost].contains(&failure.code);
                if self.screen.refreshes_itself() && self.failure.as_ref().is_none_or(may_pass) {
                    let pause = now.duration_since(self.began) * REFRESH_PAUSE_FACTOR;
                    self.refresh_at = now.checked_add(pause.max(MIN_REFRESH_PAUSE)).ok();
                }
            }
            JobUpdate::Answer(Answer::Done(remark)) => return Some(ScreenCommand::Say(remark)),
            JobUpdate::Answer(Answer::Clipboard(text)) => return Some(ScreenCommand::Copy(text)),
            JobUpdate::Answer(Answer::Altered) => {
                let remark =
                    "The administrator has run the script. Try the load again, or restore.".into();
                return Some(ScreenCommand::All(vec![
                    ScreenCommand::Changed,
                    ScreenCommand::Say(remark),
                ]));
            }
            JobUpdate::Answer(Answer::Copied { title, text }) => {
                let shown = Dialog::detail(title, vec![(String::new(), text.clone())]);
                return Some(ScreenCommand::All(vec![
                    ScreenCommand::Copy(text),
                    ScreenCommand::Ask(shown),
                ]));
            }
            JobUpdate::Answer(answer) => {
                // These come by the thousand, and move no row that is there.
                self.generation +=
                    u64::from(!matches!(answer, Answer::Entries(_) | Answer::Totals(_)));
                return self.screen.answer(answer);
            }
        }
        None
    }

    /// None while there is nothing to draw. Exactly one has the focus.
    pub fn panes(&mut self) -> Vec<Pane<'_>> {
        let mut panes = if self.screen.is_blank() {
            Vec::new()
        } else {
            self.screen.panes()
        };
        let focus = panes
            .iter_mut()
            .position(|pane| pane.viewport().focused)
            .unwrap_or(0);
        panes
            .iter_mut()
            .enumerate()
            .for_each(|(nth, pane)| pane.viewport().focused = nth == focus);
        panes
    }

    pub fn focused(&mut self) -> Option<Pane<'_>> {
        self.panes()
            .into_iter()
            .find_map(|mut pane| pane.viewport().focused.then_some(pane))
    }

    /// `choose` is given the pane that has the focus now.
    pub fn focus(&mut self, choose: impl FnOnce(usize) -> usize) {
        let mut panes = self.panes();
        let chosen = panes
            .iter_mut()
            .position(|pane| pane.viewport().focused)
            .map(|now| choose(now) % panes.len());
        panes
            .iter_mut()
            .enumerate()
            .for_each(|(nth, pane)| pane.viewport().focused = Some(nth) == chosen);
    }

    /// The screen's own actions and its pane's, most useful first. Esc undoes one thing at a time:
    /// a running job, then a filter, then the screen.
    pub fn offers(&mut self) -> Vec<Action> {
        let mut offers = self.screen.offers();
        if let Some(at) = offers
            .iter()
            .position(|action| *action == Action::AlterScript)
            .filter(|_| self.is_in_demo)
        {
            offers.insert(at, Action::Administrator);
        }
        if self.screen.editor().is_none() {
            let refresh = offers.pop_if(|last| *last == Action::Refresh);
            offers.extend(
                (self.panes().len() > 1 && !offers.contains(&Action::NextPane))
                    .then_some(Action::NextPane),
            );
            for action in self.focused().map(Pane::offers).unwrap_or_default() {
                match action {
                    Action::ClearFilter => offers.insert(offers.len().min(1), action),
                    _ if offers.contains(&action) => {}
                    _ => offers.push(action),
                }
            }
            let has_file =
                self.screen.schema_file().is_some() && !offers.contains(&Action::SchemaFile);
            offers.extend(self.screen.table().map(|_| Action::Jump));
            offers.extend(has_file.then_some(Action::SchemaFile));
            offers.extend(refresh);
        }
        let undone = |action: &Action| {
            matches!(
                action,
                Action::Back | Action::BackOut | Action::Discard | Action::StopEditing
            )
        };
        if self.running.is_some() {
            offers.retain(|action| !undone(action) && *action != Action::ClearFilter);
            offers.insert(0, Action::Cancel);
        } else if offers.contains(&Action::ClearFilter) {
            offers.retain(|action| !undone(action));
        }
        offers
    }
}
