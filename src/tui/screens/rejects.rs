//! What a load set aside: where each came from, why, and the original.

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::Style;

use super::editable;
use super::load_run::LoadRun;
use crate::model::load::load_id::LoadId;
use crate::model::load::rejects::Correction;
use crate::model::schema::names::{self, TableRef};
use crate::model::text::{count, fit, plural};
use crate::ops::load::{LoadRequest, Operation, RetryOperation};
use crate::ops::rejects::SetAside;
use crate::pipeline::execute::rejects::Reject;
use crate::tui::actions::Action;
use crate::tui::app::Environment;
use crate::tui::dialog::Dialog;
use crate::tui::jobs::{Answer, Request};
use crate::tui::screen::DialogTopic;
use crate::tui::screen::{DrawContext, Screen, ScreenCommand};
use crate::tui::widgets::{Column, Cursor, List, Pager, Pane, Row, WrappedText};

/// The screen of one load's rejects.
pub struct RejectList {
    load: LoadId,
    set_aside: Option<Box<SetAside>>,
    corrections: Vec<Correction>,
    /// Between its two questions in a protected environment, the reason for dismissing.
    reason: String,
    cursor: Cursor,
    original: Pager,
}

impl RejectList {
    pub fn new(load: LoadId) -> Self {
        Self {
            load,
            set_aside: None,
            corrections: Vec::new(),
            reason: String::new(),
            cursor: Cursor::default(),
            original: Pager::default(),
        }
    }

    fn selected(&self) -> Option<&Reject> {
        self.cursor.pick(&self.set_aside.as_ref()?.rejects)
    }

    fn ask_for_value(&self) -> Option<Dialog> {
        let reject = self.selected()?;
        let column = reject.column.as_ref()?;
        let values = reject.original.as_object()?;
        let original = names::position(values.keys().map(String::as_str), column)
            .and_then(|at| values.values().nth(at)?.as_str());
        let typed = correction_of(&self.corrections, reject).map(|it| it.value.as_deref());
        let why = "The retry loads this in place of the file's value. Empty text is NULL.";
        let text = editable(typed.unwrap_or(original).unwrap_or_default()).replace('\n', " ");
        Some(Dialog::text(
            DialogTopic::Correction,
            &format!("Correct {column}"),
            why,
            &text,
        ))
    }

    fn correct(&mut self, text: &str) -> Option<()> {
        let reject = self.selected()?.clone();
        self.corrections.retain(|earlier| !is_for(earlier, &reject));
        self.corrections.push(Correction {
            uri: reject.object,
            row: reject.row,
            column: reject.column?,
            value: (!text.is_empty()).then(|| text.to_owned()),
        });
        Some(())
    }

    fn dismiss(&mut self) -> ScreenCommand {
        ScreenCommand::Run(Request::Dismiss(
            self.load.clone(),
            std::mem::take(&mut self.reason),
        ))
    }
}

fn is_for(correction: &Correction, reject: &Reject) -> bool {
    (&correction.uri, correction.row, Some(&correction.column))
        == (&reject.object, reject.row, reject.column.as_ref())
}

fn correction_of<'a>(corrections: &'a [Correction], reject: &Reject) -> Option<&'a Correction> {
    corrections
        .iter()
        .find(|correction| is_for(correction, reject))
}

fn original(reject: &Reject) -> Vec<String> {
    match reject.original.as_object() {
        Some(values) => values
            .iter()
            .map(|(name, value)| format!("{name}: {}", value.as_str().unwrap_or("NULL")))
            .collect(),
        None => vec![reject.original.as_str().unwrap_or_default().into()],
    }
}

impl Screen for RejectList {
    fn open(&mut self) -> Option<Request> {
        Some(Request::Rejects(self.load.clone()))
    }

    fn answer(&mut self, answer: Answer) -> Option<ScreenCommand> {
        match answer {
            Answer::Rejects(set_aside) => self.set_aside = Some(set_aside),
            Answer::Dismissed(remark) => {
                let reread = ScreenCommand::Run(self.open()?);
                return Some(ScreenCommand::All(vec![
                    ScreenCommand::Changed,
                    reread,
                    ScreenCommand::Say(remark),
                ]));
            }
            _ => {}
        }
        None
    }

    fn offers(&self) -> Vec<Action> {
        let load = self.set_aside.as_ref().map(|set_aside| &set_aside.load);
        let can_retry = load.is_some_and(|load| load.can_be_retried());
        let has_value = self
            .selected()
            .is_some_and(|reject| reject.is_whole_row() && reject.column.is_some());
        let offers = [
            (Action::Retry, can_retry),
            (Action::Correct, can_retry && has_value),
            (
                Action::Dismiss,
                load.is_some_and(|load| load.open_rejects() > 0),
            ),
            (Action::Back, true),
            (Action::Copy, true),
            (Action::Refresh, true),
        ];
        offers
            .into_iter()
            .filter_map(|(action, applies)| applies.then_some(action))
            .collect()
    }

    fn table(&self) -> Option<TableRef> {
        self.set_aside.as_ref()?.load.table.parse().ok()
    }

    fn reply(
        &mut self,
        topic: DialogTopic,
        text: &str,
        environment: &Environment,
    ) -> Option<ScreenCommand> {
        match topic {
            DialogTopic::Correction => self.correct(text).and(None),
            DialogTopic::Reason if text.trim().is_empty() => None,
            DialogTopic::Reason if environment.protected => {
                self.reason = text.into();
                let lines = vec!["The Overview will no longer show these rows.".into()];
                Some(ScreenCommand::Ask(Dialog::confirm_write(
                    DialogTopic::GapDecision,
                    "Dismiss?",
                    lines,
                    &self.table()?,
                    environment,
                )))
            }
            DialogTopic::Reason => {
                self.reason = text.into();
                Some(self.dismiss())
            }
            _ => Some(self.dismiss()),
        }
    }

    fn act(&mut self, action: Action, _: &Environment) -> Option<ScreenCommand> {
        match action {
            Action::Retry => {
                let retry = RetryOperation {
                    corrections: self.corrections.clone(),
                    ..RetryOperation::of(self.load.clone())
                };
                return Some(LoadRun::at_once(LoadRequest::new(
                    self.table()?,
                    Operation::Retry(retry),
                )));
            }
            Action::Correct => return self.ask_for_value().map(ScreenCommand::Ask),
            Action::Dismiss => {
                let why = "Why do these rows need no retry? The ledger keeps your answer.";
                return Some(ScreenCommand::Ask(Dialog::text(
                    DialogTopic::Reason,
                    "Dismiss the rejected rows",
                    why,
                    "",
                )));
            }
            Action::Back => return Some(ScreenCommand::Close),
            Action::Copy => {
                return Some(ScreenCommand::Copy(original(self.selected()?).join("\n")));
            }
            Action::Move(_) if self.cursor.viewport.focused => self.original = Pager::default(),
            _ => {}
        }
        None
    }

    fn panes(&mut self) -> Vec<Pane<'_>> {
        vec![Pane::List(&mut self.cursor), Pane::Text(&mut self.original)]
    }

    fn heading(&self) -> (String, String) {
        let Some(SetAside {
            load,
            rejects,
            is_whole,
        }) = self.set_aside.as_deref()
        else {
            return (format!("Load {}", self.load), String::new());
        };
        let first = if *is_whole { "" } else { "the first " };
        (
            format!("{} · load {}", load.table, self.load),
            format!("{first}{}", plural(rejects.len(), "reject")),
        )
    }

    fn is_blank(&self) -> bool {
        self.set_aside.is_none()
    }

    fn draw(&mut self, frame: &mut Frame, area: Rect, draw_context: &DrawContext) {
        let Some(SetAside { load, rejects, .. }) = self.set_aside.as_deref() else {
            return;
        };
        let [top, bottom] =
            Layout::vertical([Constraint::Fill(1), Constraint::Fill(1)]).areas(area);
        let columns = [
            Column::Text("file"),
            Column::Number("row", 3),
            Column::Text("column"),
            Column::Text("reason"),
        ];
        let list = List {
            title: match (&load.undone_by, &load.retried_by, &load.dismissed) {
                (Some(_), ..) => "Set aside by a load that has been undone",
                (_, Some(_), _) => "Set aside, and retried since",
                (.., Some(_)) => "Set aside, and dismissed",
                _ => "Set aside",
            },
            columns: &columns,
            length: rejects.len(),
            empty: "Nothing was.",
        };
        list.draw(frame, top, &mut self.cursor, draw_context, |index| {
            let Reject {
                object,
                row,
                column,
                reason,
                ..
            } = &rejects[index];
            let file = object.rsplit('/').next().unwrap_or_default().into();
            Row::plain(vec![
                file,
                count(row),
                column.clone().unwrap_or_default(),
                correction_of(&self.corrections, &rejects[index]).map_or(reason.clone(), |typed| {
                    format!("→ {}", typed.value.as_deref().unwrap_or("NULL"))
                }),
            ])
        });
        let Some(reject) = self.cursor.pick(rejects) else {
            return;
        };
        let mut wrapped = WrappedText::new(area.width - 2);
        wrapped.marked("✗", &reject.reason, draw_context.theme.danger);
        wrapped.marked(" ", &reject.object, draw_context.theme.faint);
        original(reject)
            .iter()
            .for_each(|line| wrapped.text(&fit(line, 2_000), Style::new()));
        let line = reject
            .line
            .map(|line| format!(", line {}", count(line)))
            .unwrap_or_default();
        let title = format!("Row {}{line} · {}", count(reject.row), reject.action);
        self.original
            .draw(frame, bottom, &title, wrapped, draw_context.theme);
    }
}
