//! The console's state, and the one function that changes it. Nothing here performs I/O.

use crossterm::event::KeyEvent;
use jiff::Timestamp;

use super::Start;
use super::dialog::{Dialog, Verdict};
use super::jobs::{Answer, News, Request, Ticket};
use super::keymap::{self, Action};
use super::screen::{Screen, Tab, Topic, Wish};
use super::screens::{Folder, LoadForm, Overview, TableList};
use super::theme::Theme;
use crate::model::error::Error;
use crate::model::text::visible;
use crate::ops::Event;

#[derive(Debug, Clone)]
pub struct Environment {
    pub name: Option<String>,
    pub warehouse: Option<String>,
    pub warehouse_name: Option<String>,
    pub protected: bool,
    pub read_only: bool,
    pub has_slack: bool,
}

pub enum Message {
    Key(KeyEvent),
    Paste(String),
    Tick(Timestamp),
    Job(Ticket, News),
}

pub enum Effect {
    Start(Ticket, Box<Request>),
    Cancel(Ticket),
    Copy(String),
    Quit,
}

pub struct Running {
    ticket: Ticket,
    pub event: Option<Event>,
    /// When the present kind of event began, for a rate.
    pub since: Timestamp,
    pub cancelling: bool,
}

/// A screen, with what the console keeps for every screen alike.
pub struct Slot {
    pub screen: Box<dyn Screen>,
    pub running: Option<Running>,
    pub failure: Option<Error>,
    needs_start: bool,
}

impl Slot {
    fn new(screen: Box<dyn Screen>) -> Self {
        Self { screen, running: None, failure: None, needs_start: true }
    }
}

pub struct App {
    pub environment: Environment,
    pub theme: Theme,
    pub now: Timestamp,
    pub tab: Tab,
    /// One for each tab, never empty.
    pub stacks: [Vec<Slot>; 5],
    /// With the job that fills its list, if it has one.
    pub dialog: Option<(Dialog, Option<Ticket>)>,
    /// Shown until the next key.
    pub remark: Option<String>,
    /// The tab that the present load was set up from.
    load_origin: Tab,
    tickets: u64,
    effects: Vec<Effect>,
}

impl App {
    pub fn new(environment: Environment, start: Start) -> Self {
        let tab = if start.source.is_some() { Tab::Lake } else { Tab::Overview };
        let firsts: [Box<dyn Screen>; 5] = [
            Box::new(Overview::new(start.note)),
            Box::new(Folder::new(start.source)),
            Box::new(TableList::new(Tab::Tables)),
            Box::new(LoadForm::new(None, None)),
            Box::new(TableList::new(Tab::Gaps)),
        ];
        Self {
            theme: Theme::new(environment.protected),
            environment,
            now: Timestamp::UNIX_EPOCH,
            tab,
            stacks: firsts.map(|screen| vec![Slot::new(screen)]),
            dialog: None,
            remark: None,
            load_origin: Tab::Load,
            tickets: 0,
            effects: Vec::new(),
        }
    }

    /// The place of the screen on show: its tab, and its depth there.
    fn front(&self) -> (usize, usize) {
        (self.tab as usize, self.stacks[self.tab as usize].len() - 1)
    }

    fn slot(&mut self, (tab, depth): (usize, usize)) -> &mut Slot {
        &mut self.stacks[tab][depth]
    }

    pub fn is_editing(&mut self) -> bool {
        self.slot(self.front()).screen.editor().is_some()
    }

    pub fn is_busy(&self) -> bool {
        self.stacks.iter().flatten().any(|slot| slot.running.is_some()) || matches!(self.dialog, Some((_, Some(_))))
    }

    fn has_load(&self) -> bool {
        self.stacks[Tab::Load as usize].iter().any(|slot| slot.screen.holds_load())
    }

    /// The screen's own actions. While its job runs, Esc cancels that instead of going back.
    pub fn offers(&self) -> Vec<Action> {
        let (tab, depth) = self.front();
        let slot = &self.stacks[tab][depth];
        let mut offers = slot.screen.offers();
        if slot.running.is_some() {
            offers.retain(|action| !matches!(action, Action::Back | Action::BackOut));
            offers.insert(0, Action::Cancel);
        }
        offers
    }

    pub fn update(&mut self, message: Message) -> Vec<Effect> {
        match message {
            Message::Tick(now) => self.now = now,
            Message::Job(ticket, news) => self.hear(ticket, news),
            Message::Key(key) if self.dialog.is_none() => self.press(key),
            Message::Key(key) => self.converse(|dialog| dialog.press(key)),
            Message::Paste(text) if self.dialog.is_none() => {
                let lines: Vec<String> = text
                    .replace("\r\n", "\n")
                    .split(['\r', '\n'])
                    .map(|line| visible(&line.replace('\t', "  ")).into())
                    .collect();
                self.slot(self.front())
                    .screen
                    .editor()
                    .into_iter()
                    .for_each(|editor| _ = editor.insert_str(lines.join("\n")));
            }
            Message::Paste(text) => self.converse(|dialog| dialog.paste(&text)),
        }
        // Screens start only when they are looked at, so an unvisited tab costs the servers nothing.
        let front = self.front();
        if std::mem::take(&mut self.slot(front).needs_start) {
            let wish = self.slot(front).screen.start().map(Wish::Run);
            self.grant(front, wish);
        }
        std::mem::take(&mut self.effects)
    }

    fn press(&mut self, key: KeyEvent) {
        self.remark = None;
        let (name, offers, front) = (keymap::name(key), self.offers(), self.front());
        if let Some(editor) = self.slot(front).screen.editor()
            && name != "ctrl-c"
            && !offers.iter().any(|action| keymap::binding(*action).keys.contains(&name.as_str()))
        {
            editor.input(key);
            return;
        }
        match keymap::action(&name, &offers) {
            None => {}
            Some(Action::Tab) => {
                self.tab = Tab::ALL.into_iter().find(|tab| (*tab as usize + 1).to_string() == name).unwrap_or(self.tab)
            }
            Some(Action::Help) => self.dialog = Some((Dialog::help(offers), None)),
            Some(Action::Quit) if self.has_load() => {
                let lines = [
                    "A load is under way. Quitting backs out of it, and changes nothing.",
                    "If it is committing just now, dunnage waits and says what became of it.",
                ];
                self.dialog = Some((Dialog::confirm(Topic::Quit, "Quit", lines.map(String::from).into()), None));
            }
            Some(Action::Quit) => self.effects.push(Effect::Quit),
            Some(Action::Refresh) => self.slot(front).needs_start = true,
            Some(Action::Cancel) => {
                if let Some(running) = &mut self.stacks[front.0][front.1].running {
                    running.cancelling = true;
                    self.effects.push(Effect::Cancel(running.ticket));
                }
            }
            Some(action) => {
                let wish = self.stacks[front.0][front.1].screen.act(action, &self.environment);
                self.grant(front, wish);
            }
        }
    }

    fn converse(&mut self, input: impl FnOnce(&mut Dialog) -> Verdict) {
        let Some((dialog, job)) = &mut self.dialog else { return };
        let (topic, job) = (dialog.topic(), *job);
        let (closes, text) = match input(dialog) {
            Verdict::Undecided => return,
            Verdict::Dismissed => (true, None),
            Verdict::Typing(text) => (false, Some(text)),
            Verdict::Replied(text) => (true, Some(text)),
        };
        if closes {
            self.dialog = None;
            self.effects.extend(job.map(Effect::Cancel));
        }
        match topic.zip(text) {
            None => {}
            Some((Topic::Quit, _)) => self.effects.push(Effect::Quit),
            Some((topic, text)) => {
                let front = self.front();
                let wish = self.stacks[front.0][front.1].screen.reply(topic, &text, &self.environment);
                self.grant(front, wish);
            }
        }
    }

    fn hear(&mut self, ticket: Ticket, news: News) {
        if let Some((dialog, job)) = self.dialog.as_mut().filter(|(_, job)| *job == Some(ticket)) {
            match news {
                News::Answer(Answer::Tables(tables)) => {
                    dialog.offer(Ok(tables.iter().map(|table| table.name.to_string()).collect()))
                }
                News::Ended(outcome) => {
                    *job = None;
                    outcome.err().into_iter().for_each(|failure| dialog.offer(Err(failure)));
                }
                _ => {}
            }
            return;
        }
        let holds = |slot: &Slot| slot.running.as_ref().is_some_and(|running| running.ticket == ticket);
        let Some(place) =
            self.stacks.iter().enumerate().find_map(|(tab, stack)| Some((tab, stack.iter().position(holds)?)))
        else {
            return;
        };
        let now = self.now;
        let slot = self.slot(place);
        match (news, &mut slot.running) {
            (News::Event(event), Some(running)) => {
                if !matches!((&running.event, &event), (Some(Event::Progress(_)), Event::Progress(_))) {
                    running.since = now;
                }
                running.event = Some(event);
            }
            (News::Event(_), None) => {}
            (News::Ended(outcome), _) => (slot.running, slot.failure) = (None, outcome.err()),
            (News::Answer(answer), _) => {
                let wish = slot.screen.answer(answer);
                self.grant(place, wish);
            }
        }
    }

    fn launch(&mut self, request: Request) -> Ticket {
        self.tickets += 1;
        self.effects.push(Effect::Start(Ticket(self.tickets), Box::new(request)));
        Ticket(self.tickets)
    }

    /// Closes the screens of a tab from `depth` up, and cancels their jobs.
    fn close_from(&mut self, tab: usize, depth: usize) {
        let jobs = self.stacks[tab].drain(depth..).filter_map(|slot| slot.running);
        self.effects.extend(jobs.map(|running| Effect::Cancel(running.ticket)));
    }

    fn grant(&mut self, (tab, depth): (usize, usize), wish: Option<Wish>) {
        match wish {
            None => {}
            Some(Wish::Run(request)) => {
                let running = Running { ticket: self.launch(request), event: None, since: self.now, cancelling: false };
                let slot = &mut self.stacks[tab][depth];
                slot.failure = None;
                self.effects.extend(slot.running.replace(running).map(|earlier| Effect::Cancel(earlier.ticket)));
            }
            Some(Wish::Push(screen)) => self.stacks[tab].push(Slot::new(screen)),
            Some(Wish::Show(tab, screen)) => {
                self.close_from(tab as usize, 1);
                self.stacks[tab as usize].push(Slot::new(screen));
                self.tab = tab;
            }
            Some(Wish::SetUpLoad(screens)) => {
                if self.has_load() {
                    self.remark = Some(
                        "This load is under way. Finish it, or back out with Esc, before starting another.".into(),
                    );
                } else {
                    self.load_origin = self.tab;
                    self.close_from(Tab::Load as usize, 0);
                    self.stacks[Tab::Load as usize].extend(screens.into_iter().map(Slot::new));
                }
                self.tab = Tab::Load;
            }
            Some(wish @ (Wish::Close | Wish::Return)) => {
                if matches!(wish, Wish::Return) {
                    self.tab = self.load_origin;
                }
                if self.stacks[tab][depth].screen.holds_load() {
                    self.remark = Some("Backed out. Nothing was changed.".into());
                }
                self.close_from(tab, depth.max(1));
            }
            Some(Wish::All(wishes)) => wishes.into_iter().for_each(|wish| self.grant((tab, depth), Some(wish))),
            Some(Wish::Say(remark)) => self.remark = Some(remark),
            Some(Wish::Ask(dialog)) => {
                let job = dialog.wants_tables().then(|| self.launch(Request::Tables));
                self.dialog = Some((dialog, job));
            }
            Some(Wish::Copy(text)) => {
                self.remark = Some(format!("Copied: {}", text.lines().next().unwrap_or_default()));
                self.effects.push(Effect::Copy(text));
            }
            Some(Wish::Changed) => {
                for tab in [Tab::Overview, Tab::Tables, Tab::Gaps] {
                    self.stacks[tab as usize].iter_mut().for_each(|slot| slot.needs_start = true);
                }
            }
        }
    }
}
