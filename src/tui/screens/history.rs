//! Every load that the ledger has, newest first, and among them anyone's failed COPYs.

use jiff::Timestamp;
use ratatui::Frame;
use ratatui::layout::Rect;

use super::lengths::LengthChart;
use super::load_detail::LoadDetail;
use super::load_detail::{act_on, offers_for};

use crate::model::load::ledger::LoadRecord;
use crate::model::schema::names::TableRef;
use crate::model::text::{count, plural};
use crate::ops::failed_copies::FailedCopy;
use crate::ops::profile::CompareWith;
use crate::tui::actions::Action;
use crate::tui::app::Environment;
use crate::tui::dialog::Pairs;
use crate::tui::jobs::{Answer, LOADS_LISTED, Request};
use crate::tui::screen::{DrawContext, Screen, ScreenCommand};
use crate::tui::widgets::{Column, Cursor, List, Pane, Row};

enum Entry {
    Load(Box<LoadRecord>),
    Failure(FailedCopy),
}

/// The first screen of History.
#[derive(Default)]
pub struct HistoryList {
    happenings: Option<Vec<Entry>>,
    cursor: Cursor,
    /// The one table whose loads are listed.
    only: Option<TableRef>,
}

impl Entry {
    fn table(&self) -> &str {
        match self {
            Self::Load(load) => &load.table,
            Self::Failure(copy) => &copy.table,
        }
    }

    fn time(&self) -> &str {
        match self {
            Self::Load(load) => &load.committed_at,
            Self::Failure(copy) => &copy.started_at,
        }
    }

    fn row(&self, draw_context: &DrawContext) -> Row {
        let time: Option<Timestamp> = self.time().parse().ok();
        let when = time
            .map(|time| time.strftime("%m-%d %H:%M").to_string())
            .unwrap_or_default();
        let row = match self {
            Self::Load(load) => {
                let trimmed: u64 = load.trimmed.iter().map(|trim| trim.rows).sum();
                let changes = [(trimmed, "trimmed"), (load.rows.rejected, "rejected")];
                let changes = changes.into_iter().filter(|(rows, _)| *rows > 0);
                let changes: Vec<String> = changes
                    .map(|(rows, word)| format!("{} {word}", count(rows)))
                    .collect();
                let by = load.operator.split('@').next().unwrap_or_default().into();
                Row::plain(vec![
                    when,
                    load.table.clone(),
                    load.label(),
                    count(load.rows.loaded),
                    by,
                    changes.join(", "),
                ])
            }
            Self::Failure(copy) => Row::styled(
                vec![when, copy.table.clone(), "✗ COPY failed".into()],
                draw_context.theme.danger,
            ),
        };
        row.ranked(0, time.map(Timestamp::as_second))
    }
}

impl HistoryList {
    pub fn of(table: TableRef) -> Self {
        Self {
            only: Some(table),
            ..Self::default()
        }
    }
    fn selected(&self) -> Option<&Entry> {
        self.cursor.pick(self.happenings.as_ref()?)
    }
}

impl Screen for HistoryList {
    fn open(&mut self) -> Option<Request> {
        Some(Request::History)
    }

    fn answer(&mut self, answer: Answer) -> Option<ScreenCommand> {
        let Answer::History(loads, failures) = answer else {
            return None;
        };
        let (failures, caveat) = failures
            .map(|failures| (failures.list, failures.caveat))
            .unwrap_or_default();
        let mut all: Vec<Entry> = loads
            .into_iter()
            .map(|load| Entry::Load(load.into()))
            .chain(failures.into_iter().map(Entry::Failure))
            .collect();
        all.retain(|entry| {
            self.only
                .as_ref()
                .is_none_or(|only| only.is_named_by(entry.table()))
        });
        all.sort_by(|a, b| b.time().cmp(a.time()));
        self.happenings = Some(all);
        caveat.map(ScreenCommand::Say)
    }

    fn offers(&self) -> Vec<Action> {
        let own = match self.selected() {
            Some(Entry::Load(load)) => [
                vec![Action::Open],
                offers_for(load),
                vec![Action::Filter, Action::Copy],
            ]
            .concat(),
            Some(Entry::Failure(copy)) if copy.data().is_some() => vec![Action::Open],
            _ => Vec::new(),
        };
        let back: &[Action] = if self.only.is_some() {
            &[Action::Back]
        } else {
            &[]
        };
        [&own, back, &[Action::Refresh]].concat()
    }

    fn act(&mut self, action: Action, _: &Environment) -> Option<ScreenCommand> {
        if action == Action::Back {
            return Some(ScreenCommand::Close);
        }
        Some(match (action, self.selected()?) {
            (Action::Open, Entry::Load(load)) => {
                ScreenCommand::Push(Box::new(LoadDetail::new(load.load_id.parse().ok()?)))
            }
            (Action::Copy, Entry::Load(load)) => ScreenCommand::Copy(load.load_id.clone()),
            (_, Entry::Load(load)) => act_on(load, action)?,
            (Action::Open, Entry::Failure(copy)) => ScreenCommand::Push(Box::new(
                LengthChart::new(copy.data()?, CompareWith::Table(copy.table.parse().ok()?)),
            )),
            _ => return None,
        })
    }

    fn panes(&mut self) -> Vec<Pane<'_>> {
        vec![Pane::List(&mut self.cursor)]
    }

    fn table(&self) -> Option<TableRef> {
        self.only
            .clone()
            .or(self.selected().and_then(|entry| entry.table().parse().ok()))
    }

    fn is_plain_list(&self) -> bool {
        true
    }

    fn explain(&self, action: Action) -> Option<&'static str> {
        Some(match action {
            Action::Open => "Show the load's counts, files and SQL",
            Action::Copy => "Copy the load's id",
            Action::Handover => "Show and copy a Markdown handover of this load",
            _ => return None,
        })
    }

    fn detail(&self) -> Option<Pairs> {
        let facts = match self.selected()? {
            Entry::Failure(copy) => vec![
                ("table", copy.table.clone()),
                ("cause", copy.error.sentence()),
            ],
            Entry::Load(load) => {
                let facts = [
                    ("load", load.load_id.clone()),
                    ("table", load.table.clone()),
                    ("at", load.committed_at.clone()),
                    ("rows", load.rows.equation(&load.mode)),
                ];
                let trims = load.trimmed.iter().map(|trim| ("trimmed", trim.sentence()));
                facts
                    .into_iter()
                    .chain(trims)
                    .chain(load.sequels().into_iter().map(|sentence| ("", sentence)))
                    .chain([("command", load.command.clone())])
                    .collect()
            }
        };
        Some(
            facts
                .into_iter()
                .map(|(name, value)| (name.to_owned(), value))
                .collect(),
        )
    }

    fn heading(&self) -> (String, String) {
        let loads = self.happenings.as_ref().map(|all| {
            all.iter()
                .filter(|one| matches!(one, Entry::Load(_)))
                .count()
        });
        let summary = loads.map(|loads| {
            format!(
                "{}{}",
                if loads == LOADS_LISTED {
                    "the latest "
                } else {
                    ""
                },
                plural(loads, "load")
            )
        });
        (
            self.only
                .as_ref()
                .map_or("What has been loaded, newest first".into(), |table| {
                    format!("The loads of {table}, newest first")
                }),
            summary.unwrap_or_default(),
        )
    }

    fn is_blank(&self) -> bool {
        self.happenings.is_none()
    }

    fn draw(&mut self, frame: &mut Frame, area: Rect, draw_context: &DrawContext) {
        let all = self.happenings.as_deref().unwrap_or_default();
        let columns = &[
            Column::Number("when (UTC)", 11),
            Column::Name("table"),
            Column::Text("mode"),
            Column::Number("rows", 0),
            Column::Name("by"),
            Column::Text("changed"),
        ];
        let empty = "No load has been committed here. The first one starts the ledger.";
        List {
            title: "Ledger",
            columns,
            length: all.len(),
            empty,
        }
        .draw(frame, area, &mut self.cursor, draw_context, |index| {
            all[index].row(draw_context)
        });
    }
}
