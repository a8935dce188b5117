//! Keys, the mouse and pasted text, turned into actions; and the actions that belong to no one
//! screen.

use crossterm::event::{KeyEvent, MouseButton, MouseEvent, MouseEventKind};
use ratatui::layout::Position;

use super::actions::{Action, Motion, everywhere};
use super::app::{App, Effect, OpenDialog};
use super::dialog::{Dialog, DialogReply, Pairs};
use super::keymap;
use super::screen::{DialogTopic, ScreenCommand};
use super::screens::SchemaEditor;
use super::screens::{StatementLog, editable};
use super::widgets::{Cursor, Pane};

const LINES_PER_SCROLL: usize = 3;

impl App {
    pub(super) fn press(&mut self, key: KeyEvent) {
        // Nobody can see what a key would agree to.
        if self.is_too_small {
            let is_quit = self.preferences.keys.is(&keymap::name(key), Action::Quit);
            return self.effects.extend(is_quit.then_some(Effect::Quit));
        }
        self.remark = None;
        if let Some(OpenDialog { dialog, .. }) = &mut self.dialog {
            let reply = dialog.press(key, &self.preferences.keys);
            return self.conclude(reply);
        }
        let name = keymap::name(key);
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
            None => self
                .shown()
                .screen
                .editor()
                .into_iter()
                .for_each(|editor| _ = editor.insert_str(editable(text))),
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
            Action::Help | Action::Palette => self.list_actions(action),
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

    fn list_actions(&mut self, how: Action) {
        let actions = self.available();
        let keys = &self.preferences.keys;
        let dialog = if how == Action::Help {
            let row = |action: Action| {
                (
                    keys.keys(action).join(" "),
                    action.binding().help.to_owned(),
                )
            };
            Dialog::help(
                &format!("Keys · {}", self.tab.title()),
                actions.map(row).collect(),
            )
        } else {
            let row = |action: Action| {
                (
                    palette_name(action),
                    format!("{:<7}{}", keys.key(action), action.binding().help),
                )
            };
            let commands =
                actions.filter(|action| !matches!(action, Action::Move(_) | Action::Palette));
            Dialog::choice(
                DialogTopic::Palette,
                "Commands",
                commands.map(row).collect(),
            )
        };
        self.ask(dialog);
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
        match topic {
            DialogTopic::Quit => self.effects.push(Effect::Quit),
            DialogTopic::Filter => self.filter(&text),
            DialogTopic::Copy => self.grant(front, Some(ScreenCommand::Copy(text))),
            DialogTopic::Theme => self.preferences.theme = text,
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
