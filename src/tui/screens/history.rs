//! Every load that the ledger has, newest first, and among them anyone's failed COPYs.

use jiff::Timestamp;
use ratatui::Frame;
use ratatui::layout::Rect;

use super::lengths::LengthChart;
use super::load_detail::LoadDetail;
use super::load_run::LoadRun;
use crate::model::load::ledger::LoadRecord;
use crate::model::text::{count, plural};
use crate::ops::failed_copies::FailedCopy;
use crate::ops::profile::CompareWith;
use crate::tui::actions::Action;
use crate::tui::app::Environment;
use crate::tui::jobs::{Answer, LOADS_LISTED, Request};
use crate::tui::screen::{DrawContext, Screen, ScreenCommand};
use crate::tui::widgets::{Column, Cursor, List, Pane, Row};

enum Entry {
    Load(LoadRecord),
    Failure(FailedCopy),
}

/// The first screen of History.
#[derive(Default)]
pub struct HistoryList {
    happenings: Option<Vec<Entry>>,
    cursor: Cursor,
}

impl Entry {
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
                    load.mode.clone(),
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
            .map(Entry::Load)
            .chain(failures.into_iter().map(Entry::Failure))
            .collect();
        all.sort_by(|a, b| b.time().cmp(a.time()));
        self.happenings = Some(all);
        caveat.map(ScreenCommand::Say)
    }

    fn offers(&self) -> Vec<Action> {
        let own: &[Action] = match self.selected() {
            Some(Entry::Load(load)) if load.unrestored().next().is_some() => &[
                Action::Open,
                Action::Restore,
                Action::Handover,
                Action::Filter,
                Action::Copy,
            ],
            Some(Entry::Load(_)) => &[Action::Open, Action::Handover, Action::Filter, Action::Copy],
            Some(Entry::Failure(copy)) if copy.data().is_some() => &[Action::Open],
            _ => &[],
        };
        [own, &[Action::Refresh]].concat()
    }

    fn act(&mut self, action: Action, _: &Environment) -> Option<ScreenCommand> {
        Some(match (action, self.selected()?) {
            (Action::Open, Entry::Load(load)) => {
                ScreenCommand::Push(Box::new(LoadDetail::new(load.load_id.parse().ok()?)))
            }
            (Action::Handover, Entry::Load(load)) => {
                ScreenCommand::Run(Request::Handover(load.load_id.parse().ok()?))
            }
            (Action::Restore, Entry::Load(load)) => {
                LoadRun::restoring(load.table.parse().ok()?, load.load_id.parse().ok()?)
            }
            (Action::Copy, Entry::Load(load)) => ScreenCommand::Copy(load.load_id.clone()),
            (Action::Open, Entry::Failure(copy)) => ScreenCommand::Push(Box::new(
                LengthChart::new(copy.data()?, CompareWith::Table(copy.table.parse().ok()?)),
            )),
            _ => return None,
        })
    }

    fn panes(&mut self) -> Vec<Pane<'_>> {
        vec![Pane::List(&mut self.cursor)]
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
            "What has been loaded, newest first".into(),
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
