//! Keys, the mouse and pasted text, turned into actions; and the actions that belong to no one
//! screen.

use crossterm::event::{KeyEvent, MouseButton, MouseEvent, MouseEventKind};
use ratatui::layout::Position;

use super::actions::{Action, Motion, everywhere};
use super::app::{App, Effect, OpenDialog};
use super::dialog::{Dialog, DialogReply, Pairs};
use super::jobs::Request;
use super::keymap;
use super::screen::{DialogTopic, ScreenCommand};
use super::screens::{SchemaEditor, StatementLog, jump};
use super::slot::Slot;
use super::widgets::{Cursor, Pane};
use crate::model::error::Explanation;
use crate::model::source::upstream::without_password;

const LINES_PER_SCROLL: usize = 3;

impl App {
    pub(super) fn press(&mut self, key: KeyEvent) {
        // Nobody can see what a key would agree to.
        if self.is_too_small {
            let is_quit = self.preferences.keys.is(&keymap::name(key), Action::Quit);
            return self.effects.extend(is_quit.then_some(Effect::Quit));
        }
        self.remark = None;
        // These two are the terminal's own, so no editor and no question takes them.
        for action in [Action::Suspend, Action::Repaint] {
            if keymap::name(key).starts_with("ctrl-")
                && self.preferences.keys.is(&keymap::name(key), action)
            {
                return self.act(action);
            }
        }
        if let Some(OpenDialog { dialog, .. }) = &mut self.dialog {
            let reply = dialog.press(key, &self.preferences.keys);
            return self.conclude(reply);
        }
        let name = keymap::name(key);
        if name == "ctrl-c" && self.cancel_jobs() {
            return;
        }
        let offers = self.shown().offers();
        let is_for_editor = name != "ctrl-c"
            && !offers
                .iter()
                .any(|action| self.preferences.keys.is(&name, *action));
        match self.shown().screen.editor() {
            Some(editor) if is_for_editor => _ = editor.input(key),
            _ => self
                .preferences
                .keys
                .action(&name, &offers)
                .into_iter()
                .for_each(|action| self.act(action)),
        }
    }

    /// Pasted text is only ever text, and never keys.
    pub(super) fn paste(&mut self, text: &str) {
        match &mut self.dialog {
            Some(OpenDialog { dialog, .. }) => {
                let reply = dialog.paste(text);
                self.conclude(reply);
            }
            None => self.shown().screen.paste(text),
        }
    }

    /// No click answers a question or runs a step of a load, so none can write.
    pub(super) fn point(&mut self, event: MouseEvent) {
        let at = Position::new(event.column, event.row);
        let wheel = match event.kind {
            MouseEventKind::ScrollDown => Some(Motion::Down),
            MouseEventKind::ScrollUp => Some(Motion::Up),
            MouseEventKind::Down(MouseButton::Left) => None,
            _ => return,
        };
        let notch = wheel
            .into_iter()
            .flat_map(|motion| [motion; LINES_PER_SCROLL]);
        if let Some(OpenDialog { dialog, .. }) = &mut self.dialog {
            return notch.for_each(|motion| dialog.scroll(motion));
        }
        self.remark = None;
        let offers = self.shown().offers();
        let slot = self.shown();
        let under = slot
            .panes()
            .iter_mut()
            .position(|pane| pane.viewport().area.contains(at));
        under.into_iter().for_each(|pane| slot.focus(|_| pane));
        let button = self
            .buttons
            .iter()
            .find(|(area, _)| area.contains(at))
            .map(|(_, action)| *action);
        match (wheel, button) {
            (Some(motion), _) if self.shown().panes().is_empty() => self.act(Action::Move(motion)),
            (Some(_), _) => notch.for_each(|motion| self.act(Action::Move(motion))),
            (_, Some(action @ (Action::RunStep | Action::TryAgain))) => {
                self.remark = Some(format!(
                    "Only a key runs a step. Press {}.",
                    self.preferences.keys.key(action)
                ));
            }
            (_, Some(action)) if action.is_everywhere() || offers.contains(&action) => {
                self.act(action)
            }
            _ if under.is_some() && self.cursor().is_some_and(|cursor| cursor.click(at)) => {
                let opening = [Action::Open, Action::Fix, Action::Detail]
                    .into_iter()
                    .find(|action| offers.contains(action));
                opening.into_iter().for_each(|action| self.act(action));
            }
            _ => {}
        }
    }

    /// Cancels the job of the screen on show, or else every other. Returns whether there was one
    /// that had not been cancelled yet.
    fn cancel_jobs(&mut self) -> bool {
        let front = self.shown().id;
        let is_cancellable = |slot: &Slot| slot.running.as_ref().is_some_and(|job| !job.cancelling);
        let only_front = is_cancellable(self.shown());
        let slots = self
            .stacks
            .iter_mut()
            .flatten()
            .filter(|slot| is_cancellable(slot) && (slot.id == front || !only_front));
        let before = self.effects.len();
        for running in slots.filter_map(|slot| slot.running.as_mut()) {
            running.cancelling = true;
            self.effects.push(Effect::Cancel(running.ticket));
        }
        let has_cancelled = self.effects.len() > before;
        if has_cancelled && !only_front {
            self.remark =
                Some("Cancelled what was running on other screens. Once more quits.".into());
        }
        has_cancelled
    }

    fn cursor(&mut self) -> Option<&mut Cursor> {
        self.shown().focused()?.cursor()
    }

    fn ask(&mut self, dialog: Dialog) {
        self.grant(self.front(), Some(ScreenCommand::Ask(dialog)));
    }

    fn act(&mut self, action: Action) {
        let front = self.front();
        let is_own = self.shown().screen.offers().contains(&action);
        match action {
            Action::Tab(tab) => self.tab = tab,
            Action::Help => self.show_help(),
            Action::Palette => self.show_palette(),
            Action::Explain => self.explain_codes(),
            Action::Statements => self.grant(
                front,
                Some(ScreenCommand::Push(Box::new(StatementLog::default()))),
            ),
            Action::Environment => self.choose_environment(),
            Action::Theme => {
                let theme = |name: &String| {
                    (
                        name.clone(),
                        if *name == self.preferences.theme {
                            "in use"
                        } else {
                            ""
                        }
                        .into(),
                    )
                };
                self.ask(Dialog::choice(
                    DialogTopic::Theme,
                    "Theme",
                    self.preferences.themes.keys().map(theme).collect(),
                ));
            }
            Action::Mouse => {
                self.preferences.mouse = !self.preferences.mouse;
                self.effects.push(Effect::Mouse(self.preferences.mouse));
                self.remark = Some(
                    if self.preferences.mouse {
                        "The mouse scrolls and clicks."
                    } else {
                        "The mouse selects text."
                    }
                    .into(),
                );
            }
            Action::Quit if self.has_load() => {
                let lines = [
                    "A load is under way. Quitting backs out of it, and changes nothing.",
                    "If it is committing just now, dunnage waits and says what became of it.",
                ];
                self.ask(Dialog::confirm(
                    DialogTopic::Quit,
                    "Quit",
                    lines.map(String::from).into(),
                ));
            }
            Action::Quit => self.effects.push(Effect::Quit),
            Action::Refresh => self.shown().mark_stale(),
            Action::Repaint => self.effects.push(Effect::Repaint),
            Action::Suspend
                if self
                    .stacks
                    .iter()
                    .flatten()
                    .filter_map(|slot| slot.running.as_ref())
                    .any(|job| job.holds_transaction) =>
            {
                self.remark =
                    Some("Not while a transaction is open, which would keep its locks.".into());
            }
            Action::Suspend => self.effects.push(Effect::Suspend),
            Action::Jump => {
                let question = self
                    .shown()
                    .screen
                    .table()
                    .map(|table| jump::question(&table));
                self.grant(front, question.map(ScreenCommand::Ask));
            }
            Action::Administrator => {
                let lines = vec![
                    "dunnage never alters a table. In the demo, \
                    this runs the script that you would hand to an administrator."
                        .into(),
                ];
                self.ask(Dialog::confirm(
                    DialogTopic::Administrator,
                    "Play the administrator?",
                    lines,
                ));
            }
            Action::SchemaFile => {
                let file = self.shown().screen.schema_file();
                self.grant(
                    front,
                    file.map(|file| ScreenCommand::Push(Box::new(SchemaEditor::new(file)))),
                );
            }
            Action::Cancel => {
                if let Some(running) = &mut self.stacks[front.0][front.1].running {
                    running.cancelling = true;
                    self.effects.push(Effect::Cancel(running.ticket));
                }
            }
            Action::NextPane => self.shown().focus(|now| now + 1),
            Action::Sort => self.shown().focused().into_iter().for_each(Pane::sort),
            Action::Reverse => self.cursor().into_iter().for_each(Cursor::reverse),
            Action::ClearFilter => self.filter(""),
            Action::Filter => {
                let dialog = Dialog::filter(self.cursor().map_or("", |cursor| &cursor.filter));
                self.ask(dialog);
            }
            Action::Detail => {
                let values = self
                    .shown()
                    .screen
                    .detail()
                    .or_else(|| Some(self.cursor()?.selected.clone()));
                self.ask(Dialog::detail("In full", values.unwrap_or_default()));
            }
            Action::Copy if !is_own => {
                let values: Vec<String> = self
                    .cursor()
                    .iter()
                    .flat_map(|cursor| &cursor.selected)
                    .map(|(_, value)| value.clone())
                    .collect();
                self.grant(front, Some(ScreenCommand::Copy(values.join("\t"))));
            }
            _ => {
                if let Action::Move(motion) = action {
                    self.shown()
                        .focused()
                        .into_iter()
                        .for_each(|pane| pane.go(motion));
                }
                let command = self.stacks[front.0][front.1]
                    .screen
                    .act(action, &self.environment);
                self.grant(front, command);
            }
        }
    }

    fn filter(&mut self, text: &str) {
        self.cursor()
            .into_iter()
            .for_each(|cursor| cursor.rearrange(text.trim(), cursor.order));
    }

    fn available(&mut self) -> impl Iterator<Item = Action> + use<> {
        self.shown().offers().into_iter().chain(everywhere())
    }

    /// Every action on offer, with what it does on this screen.
    fn explained(&mut self) -> Vec<(Action, &'static str)> {
        let actions = self.available();
        let screen = &self.shown().screen;
        let mut explained: Vec<(Action, &str)> = Vec::new();
        for action in actions {
            if explained.iter().all(|(known, _)| *known != action) {
                explained.push((
                    action,
                    screen.explain(action).unwrap_or(action.binding().help),
                ));
            }
        }
        explained
    }

    fn show_help(&mut self) {
        const GROUPS: [&str; 4] = ["This screen", "Moving", "Tabs", "Everywhere"];
        let explained = self.explained();
        let screen = &self.stacks[self.tab as usize]
            .last()
            .map(|slot| &slot.screen);
        let group = |action: Action| match action {
            _ if screen.is_some_and(|screen| screen.explain(action).is_some()) => 0,
            Action::Move(_) => 1,
            Action::Tab(_) => 2,
            _ if action.is_everywhere() => 3,
            _ => 0,
        };
        let mut rows = Pairs::new();
        for (nth, heading) in GROUPS.into_iter().enumerate() {
            rows.push((String::new(), heading.into()));
            let own = explained.iter().filter(|(action, _)| group(*action) == nth);
            let keys = &self.preferences.keys;
            let shown = |action: Action| {
                if keys.keys(action).is_empty() {
                    keys.key(action).into()
                } else {
                    keys.keys(action).join(" ")
                }
            };
            rows.extend(own.map(|(action, help)| (shown(*action), (*help).to_owned())));
        }
        self.ask(Dialog::help(&format!("Keys · {}", self.tab.title()), rows));
    }

    fn explain_codes(&mut self) {
        let mut codes = self.codes.borrow().clone();
        codes.extend(self.shown().failure.as_ref().map(|failure| failure.code));
        let explained = codes.iter().filter_map(|code| Explanation::of(code.word()));
        let pairs: Pairs = explained
            .map(|it| {
                (
                    it.code.into(),
                    format!("{} {} {}", it.meaning, it.why, it.what_to_do),
                )
            })
            .collect();
        if pairs.is_empty() {
            self.remark = Some("There is no error or finding here to explain.".into());
        } else {
            self.ask(Dialog::detail("What it means, why, and what to do", pairs));
        }
    }

    fn show_palette(&mut self) {
        let commands = self
            .explained()
            .into_iter()
            .filter(|(action, _)| !matches!(action, Action::Move(_) | Action::Palette));
        let keys = &self.preferences.keys;
        let rows = commands.map(|(action, help)| {
            (
                palette_name(action),
                format!("{:<7}{help}", keys.key(action)),
            )
        });
        self.ask(Dialog::choice(
            DialogTopic::Palette,
            "Commands",
            rows.collect(),
        ));
    }

    fn choose_environment(&mut self) {
        let here = |name: &String| {
            (
                name.clone(),
                if Some(name) == self.environment.name.as_ref() {
                    "in use"
                } else {
                    ""
                }
                .into(),
            )
        };
        let options: Pairs = self.environment.names.iter().map(here).collect();
        match options.len() {
            _ if self.has_load() => {
                self.remark =
                    Some("A load is under way. Finish it, or back out, before switching.".into())
            }
            0 | 1 => {
                self.remark =
                    Some("There is no other environment. They are named in dunnage.yaml.".into())
            }
            _ => self.ask(Dialog::choice(
                DialogTopic::Environment,
                "Switch to",
                options,
            )),
        }
    }

    fn conclude(&mut self, reply: DialogReply) {
        let Some(&OpenDialog {
            ref dialog,
            asker,
            job,
        }) = self.dialog.as_ref()
        else {
            return;
        };
        let topic = dialog.topic;
        let front = self.front();
        if matches!(reply, DialogReply::Dismissed | DialogReply::Replied(_)) {
            self.dialog = None;
            self.effects.extend(job.map(Effect::Cancel));
        }
        let (DialogReply::Typing(text) | DialogReply::Replied(text)) = reply else {
            return;
        };
        let text = if topic == DialogTopic::Source {
            without_password(&text)
        } else {
            text
        };
        match topic {
            DialogTopic::Quit => self.effects.push(Effect::Quit),
            DialogTopic::Filter => self.filter(&text),
            DialogTopic::Copy => self.grant(front, Some(ScreenCommand::Copy(text))),
            DialogTopic::Theme => self.preferences.theme = text,
            DialogTopic::Jump => {
                let table = self.shown().screen.table();
                self.grant(front, table.map(|table| jump::answered(table, &text)));
            }
            DialogTopic::Administrator => {
                let script = self.stacks[front.0][front.1]
                    .screen
                    .act(Action::AlterScript, &self.environment);
                if let Some(ScreenCommand::Run(Request::AlterScript(wanted))) = script {
                    self.grant(
                        front,
                        Some(ScreenCommand::Run(Request::PlayAdministrator(wanted))),
                    );
                }
            }
            DialogTopic::Environment => self
                .effects
                .extend((!self.has_load()).then_some(Effect::Switch(text))),
            // What was on offer when the palette opened may no longer be.
            DialogTopic::Palette => self
                .available()
                .find(|action| palette_name(*action) == text)
                .into_iter()
                .for_each(|action| self.act(action)),
            _ => {
                // A screen that has closed since it asked has no use for the reply.
                if let Some((tab, depth)) = self.find(|slot| slot.id == asker) {
                    let command =
                        self.stacks[tab][depth]
                            .screen
                            .reply(topic, &text, &self.environment);
                    self.grant((tab, depth), command);
                }
            }
        }
    }
}

fn palette_name(action: Action) -> String {
    action.binding().label.trim_end_matches('…').to_lowercase()
}
