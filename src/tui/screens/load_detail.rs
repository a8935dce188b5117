//! What became of one load: who ran it and when, its counts, its objects and its SQL.

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::Style;

use super::WIDE;
use super::load_run::LoadRun;
use super::rejects::RejectList;
use crate::model::load::ledger::LoadRecord;
use crate::model::load::ledger::versions_read;
use crate::model::load::load_id::LoadId;
use crate::model::load::run::Run;
use crate::model::schema::names::TableRef;
use crate::model::text::{count, plural, size};
use crate::ops::load::{LoadRequest, Operation, RetryOperation};
use crate::pipeline::commit_status::CommitStatus;
use crate::tui::actions::Action;
use crate::tui::app::Environment;
use crate::tui::jobs::{Answer, Request};
use crate::tui::screen::{DrawContext, Screen, ScreenCommand};
use crate::tui::widgets::{Column, Cursor, List, Pager, Pane, Row, WrappedText};

/// The screen of one past load.
pub struct LoadDetail {
    id: LoadId,
    status: Option<CommitStatus>,
    /// The record of a load that did not commit.
    run: Option<Box<Run>>,
    summary: Pager,
    objects: Cursor,
    sql: Pager,
}

impl LoadDetail {
    pub fn new(id: LoadId) -> Self {
        Self {
            id,
            status: None,
            run: None,
            summary: Pager::default(),
            objects: Cursor::default(),
            sql: Pager::default(),
        }
    }

    fn record(&self) -> Option<&LoadRecord> {
        if let Some(CommitStatus::Committed(record, _)) = &self.status {
            Some(record)
        } else {
            None
        }
    }
}

/// What can be done about a committed load, wherever it is shown.
pub fn offers_for(load: &LoadRecord) -> Vec<Action> {
    let offers = [
        (Action::Restore, load.unrestored().next().is_some()),
        (Action::Retry, load.can_be_retried()),
        (Action::Undo, load.can_be_undone()),
        (Action::Handover, true),
        (Action::Rejects, load.rejects_file.is_some()),
    ];
    offers
        .into_iter()
        .filter_map(|(action, applies)| applies.then_some(action))
        .collect()
}

pub fn act_on(load: &LoadRecord, action: Action) -> Option<ScreenCommand> {
    let table = load.table.parse().ok()?;
    let id: LoadId = load.load_id.parse().ok()?;
    Some(match action {
        Action::Restore => LoadRun::restoring(table, id),
        Action::Retry => LoadRun::at_once(LoadRequest::new(
            table,
            Operation::Retry(RetryOperation::of(id)),
        )),
        Action::Undo => LoadRun::undoing(table, id),
        Action::Handover => ScreenCommand::Run(Request::Handover(id)),
        Action::Rejects => ScreenCommand::Push(Box::new(RejectList::new(id))),
        _ => return None,
    })
}

fn summarise(wrapped: &mut WrappedText, load: &LoadRecord, draw_context: &DrawContext) {
    let theme = draw_context.theme;
    wrapped.marked(
        "✓",
        &format!(
            "{} at {}, by {} as {}",
            load.mode, load.committed_at, load.operator, load.database_user
        ),
        theme.good,
    );
    let changed = [
        (load.rows.updated, "updated"),
        (load.rows.deleted, "deleted"),
    ]
    .into_iter()
    .filter(|(rows, _)| *rows > 0);
    let changed: String = changed
        .map(|(rows, word)| format!("; {} {word}", count(rows)))
        .collect();
    wrapped.marked(
        "✓",
        &(load.rows.equation(&load.mode) + &changed),
        theme.good,
    );
    load.trimmed
        .iter()
        .for_each(|trim| wrapped.marked("!", &trim.sentence(), theme.warning));
    load.restores
        .iter()
        .for_each(|done| wrapped.marked("✓", &done.sentence(), theme.good));
    load.sequels()
        .iter()
        .for_each(|sentence| wrapped.marked("·", sentence, theme.faint));
    load.rejects_file.iter().for_each(|path| {
        wrapped.marked(
            "!",
            &format!("What was set aside is in {path}"),
            theme.warning,
        )
    });
    wrapped.marked(" ", &load.command, theme.faint);
}

impl Screen for LoadDetail {
    fn open(&mut self) -> Option<Request> {
        Some(Request::Outcome(self.id.clone()))
    }

    fn answer(&mut self, answer: Answer) -> Option<ScreenCommand> {
        if let Answer::Outcome(status, run) = answer {
            self.run = run;
            self.status = Some(status);
        }
        None
    }

    fn offers(&self) -> Vec<Action> {
        let Some(load) = self.record() else {
            let take_up = self.run.as_ref().map(|_| Action::TakeUp);
            return take_up
                .into_iter()
                .chain([Action::Back, Action::Refresh])
                .collect();
        };

        let rest = [
            Action::NextPane,
            Action::Back,
            Action::OpenSql,
            Action::Copy,
            Action::Refresh,
        ];
        offers_for(load).into_iter().chain(rest).collect()
    }

    fn act(&mut self, action: Action, _: &Environment) -> Option<ScreenCommand> {
        Some(match action {
            Action::Back => ScreenCommand::Close,
            Action::TakeUp => super::fix::take_up(self.run.as_ref()?)?,
            Action::OpenSql => ScreenCommand::OpenSql(self.record()?.statements.clone()?),
            Action::Copy if self.sql.viewport.focused => {
                ScreenCommand::Copy(self.record()?.statements.clone()?)
            }
            Action::Copy => ScreenCommand::Copy(self.record()?.command.clone()),
            _ => act_on(self.record()?, action)?,
        })
    }

    fn panes(&mut self) -> Vec<Pane<'_>> {
        let shown = if self.record().is_some() { 3 } else { 1 };
        [
            Pane::Text(&mut self.summary),
            Pane::List(&mut self.objects),
            Pane::Text(&mut self.sql),
        ]
        .into_iter()
        .take(shown)
        .collect()
    }

    fn table(&self) -> Option<TableRef> {
        self.record()?.table.parse().ok()
    }

    fn explain(&self, action: Action) -> Option<&'static str> {
        (action == Action::Copy)
            .then_some("Copy the load's command, or its SQL if that has the focus")
    }

    fn heading(&self) -> (String, String) {
        (
            format!("Load {}", self.id),
            self.record()
                .map(|load| plural(load.files, "file"))
                .unwrap_or_default(),
        )
    }

    fn is_blank(&self) -> bool {
        self.status.is_none()
    }

    fn draw(&mut self, frame: &mut Frame, area: Rect, draw_context: &DrawContext) {
        let theme = draw_context.theme;
        let mut summary = WrappedText::new(area.width - 2);
        let (load, objects) = match &self.status {
            Some(CommitStatus::Committed(load, objects)) => (load, objects),
            Some(CommitStatus::RolledBack) => {
                summary.marked(
                    "✓",
                    "It did not commit. Its table has none of it, so the load can simply be run \
                     again.",
                    theme.good,
                );
                if let Some(run) = &self.run {
                    for cause in run.causes() {
                        summary.marked("✗", &cause.message, theme.danger);
                    }
                }
                return self
                    .summary
                    .draw(frame, area, "Rolled back", summary, theme);
            }
            _ => {
                summary.marked(
                    "?",
                    "It has not committed, but still could: its session is connected, its table \
                     is locked, or this is a standby.",
                    theme.warning,
                );
                summary.marked(
                    " ",
                    &format!("{} asks again.", draw_context.keys.key(Action::Refresh)),
                    theme.faint,
                );
                return self
                    .summary
                    .draw(frame, area, "Not known yet", summary, theme);
            }
        };
        summarise(&mut summary, load, draw_context);
        versions_read(objects)
            .iter()
            .for_each(|sentence| summary.text(sentence, theme.text));
        let height = Constraint::Length((summary.height() + 2).min(area.height * 2 / 5));
        let [top, rest] = Layout::vertical([height, Constraint::Fill(1)]).areas(area);
        // On a small terminal, the pane with the focus takes most of the room.
        let most = if self.objects.viewport.focused {
            rest.height.saturating_sub(3)
        } else {
            rest.height / 2
        };
        let [first, second] = match area.width >= WIDE {
            true => Layout::horizontal([Constraint::Fill(1); 2]).areas(rest),
            false => Layout::vertical([
                Constraint::Length((objects.len() + 3).min(most.into()) as u16),
                Constraint::Fill(1),
            ])
            .areas(rest),
        };
        self.summary.draw(
            frame,
            top,
            &format!("Committed to {}", load.table),
            summary,
            theme,
        );
        let folder = objects.first().map_or("", |first| {
            let ends = first
                .uri
                .rmatch_indices('/')
                .map(|(slash, _)| &first.uri[..=slash]);
            ends.into_iter()
                .find(|folder| objects.iter().all(|object| object.uri.starts_with(folder)))
                .unwrap_or_default()
        });
        let columns = &[
            Column::Text("object"),
            Column::Number("rows", 0),
            Column::Number("size", 0),
        ];
        let title = crate::model::text::fit_end(folder, usize::from(first.width).saturating_sub(4));
        List {
            title: &title,
            columns,
            length: objects.len(),
            empty: "It read no object.",
        }
        .draw(frame, first, &mut self.objects, draw_context, |index| {
            let object = &objects[index];
            Row::plain(vec![
                object.uri[folder.len()..].into(),
                count(object.rows),
                size(object.size),
            ])
            .ranked(2, Some(object.size))
        });
        let mut sql = WrappedText::new(second.width.saturating_sub(2));
        sql.code(load.statements.as_deref().unwrap_or_default(), Style::new());
        self.sql.draw(frame, second, "SQL", sql, theme);
    }
}
