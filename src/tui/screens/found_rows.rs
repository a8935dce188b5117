//! The rows of some files that meet some conditions, as they are found.

use ratatui::Frame;
use ratatui::layout::Rect;

use crate::model::schema::table::Sample;
use crate::model::source::location::Location;
use crate::model::source::snapshot::FileSelection;
use crate::model::text::{count, plural};
use crate::ops::explore::describe;
use crate::ops::explore::rows::{Condition, Page, RowSearch, SPELLINGS, Searched};
use crate::tui::actions::Action;
use crate::tui::app::Environment;
use crate::tui::dialog::Dialog;
use crate::tui::jobs::{Answer, Request};
use crate::tui::screen::{DialogTopic, DrawContext, Screen, ScreenCommand};
use crate::tui::widgets::{Grid, Pane, WrappedText, panel};

const FIRST_LIMIT: usize = 1_000;
const MAX_LIMIT: usize = 100_000;
/// It stands last, since the values are what one has come to see.
const PLACE: &str = "(file and row)";

/// The screen of a search among a source's rows.
pub struct FoundRows {
    search: RowSearch,
    /// The conditions as they were typed, even if they are wrong.
    typed: String,
    found: Sample,
    searched: Option<Searched>,
    grid: Grid,
}

pub fn files_in(sources: impl IntoIterator<Item = Location>) -> FileSelection {
    FileSelection {
        locations: sources
            .into_iter()
            .map(|source| source.to_string())
            .collect(),
        ..FileSelection::default()
    }
}

impl FoundRows {
    pub fn new(files: FileSelection, conditions: &str) -> Self {
        let search = RowSearch {
            files,
            conditions: Condition::parse_all(conditions).unwrap_or_default(),
            limit: Some(FIRST_LIMIT),
            ..RowSearch::default()
        };
        Self {
            search,
            typed: conditions.into(),
            found: Sample::default(),
            searched: None,
            grid: Grid::default(),
        }
    }

    fn ask(&self, explanation: &str, text: &str) -> ScreenCommand {
        let explanation = format!("{explanation}{SPELLINGS} Join several with `and`.");
        ScreenCommand::Ask(Dialog::text(
            DialogTopic::Query,
            "Show the rows where",
            &explanation,
            text,
        ))
    }

    /// A later file may have other columns, or the same in another order.
    fn take(&mut self, page: Page) {
        let Sample { columns, rows } = &mut self.found;
        columns.extend(columns.is_empty().then(|| PLACE.into()));
        let mut place_of = |name: &String| {
            columns
                .iter()
                .position(|known| known.eq_ignore_ascii_case(name))
                .unwrap_or_else(|| {
                    let at = columns.len() - 1;
                    columns.insert(at, name.clone());
                    rows.iter_mut().for_each(|row| row.insert(at, None));
                    at
                })
        };
        let places: Vec<usize> = page.columns.iter().map(&mut place_of).collect();
        let sources = self.search.files.locations.iter();
        let below = sources
            .filter_map(|source| page.file.as_str().strip_prefix(source))
            .find(|path| !path.is_empty());
        for (number, cells) in page.rows {
            let row = rows.push_mut(vec![None; columns.len()]);
            for (&at, cell) in places.iter().zip(cells) {
                row[at] = cell.map(|cell| cell.text.chars().take(Sample::WIDTH).collect());
            }
            row[columns.len() - 1] = Some(format!(
                "{} row {}",
                below.unwrap_or(page.file.name()),
                count(number)
            ));
        }
    }
}

impl Screen for FoundRows {
    fn open(&mut self) -> Option<Request> {
        self.found = Sample::default();
        self.searched = None;
        Some(Request::FindRows(Box::new(self.search.clone())))
    }

    fn answer(&mut self, answer: Answer) -> Option<ScreenCommand> {
        match answer {
            Answer::Found(page) => self.take(page),
            Answer::Searched(searched) => self.searched = Some(searched),
            _ => {}
        }
        None
    }

    fn offers(&self) -> Vec<Action> {
        let has_more = self
            .searched
            .as_ref()
            .is_some_and(|searched| searched.has_more)
            && self.search.limit < Some(MAX_LIMIT);
        let more = has_more.then_some(Action::MoreRows);
        [Action::Where, Action::ChooseColumns]
            .into_iter()
            .chain(more)
            .chain([Action::Back, Action::Refresh])
            .collect()
    }

    fn explain(&self, action: Action) -> Option<&'static str> {
        (action == Action::MoreRows).then_some("Search again, for ten times as many rows")
    }

    fn act(&mut self, action: Action, _: &Environment) -> Option<ScreenCommand> {
        match action {
            Action::Back => Some(ScreenCommand::Close),
            Action::Where => Some(self.ask("", &self.typed)),
            Action::ChooseColumns => Some(ScreenCommand::Ask(Dialog::text(
                DialogTopic::Columns,
                "Columns",
                "Columns or nested paths, with commas between them. Without any, all.",
                &self.search.columns.join(", "),
            ))),
            Action::MoreRows => {
                self.search.limit = self.search.limit.map(|limit| limit * 10);
                self.open().map(ScreenCommand::Run)
            }
            _ => None,
        }
    }

    fn reply(&mut self, topic: DialogTopic, text: &str, _: &Environment) -> Option<ScreenCommand> {
        match Condition::parse_all(text) {
            _ if topic == DialogTopic::Columns => {
                self.search.columns = super::load_form::names(text)
            }
            Ok(conditions) => {
                self.search.conditions = conditions;
                self.typed = text.trim().into();
            }
            Err(mistake) => return Some(self.ask(&format!("{}. ", mistake.message), text)),
        }
        self.search.limit = Some(FIRST_LIMIT);
        self.grid = Grid::default();
        self.open().map(ScreenCommand::Run)
    }

    fn panes(&mut self) -> Vec<Pane<'_>> {
        vec![Pane::Grid(&mut self.grid)]
    }

    fn heading(&self) -> (String, String) {
        let rows = plural(self.found.rows.len(), "row");
        let summary = match &self.searched {
            None => format!("{rows} so far"),
            Some(searched) if searched.has_more => format!("the first {rows}"),
            Some(searched) => format!("{rows} in {}", plural(searched.files, "file")),
        };
        (describe(&self.search.files), summary)
    }

    fn is_blank(&self) -> bool {
        self.found.rows.is_empty() && self.searched.is_none()
    }

    fn draw(&mut self, frame: &mut Frame, mut area: Rect, draw_context: &DrawContext) {
        let theme = draw_context.theme;
        let mut caveats = WrappedText::new(area.width.saturating_sub(2));
        self.searched
            .iter()
            .flat_map(Searched::caveats)
            .for_each(|caveat| caveats.marked("!", &caveat, theme.warning));
        if caveats.height() > 0 {
            let height = (caveats.height() + 2).min(area.height / 2);
            area.height -= height;
            let inner = panel(
                frame,
                Rect {
                    y: area.bottom(),
                    height,
                    ..area
                },
                "",
                false,
                theme,
            );
            caveats.draw(frame, inner);
        }
        let title = if self.typed.is_empty() {
            "All rows".into()
        } else {
            format!("Rows where {}", self.typed)
        };
        self.grid
            .draw(frame, area, &title, &self.found, draw_context);
    }
}
