//! Setting a load or a replay up.

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::Style;
use ratatui::text::Span;

use super::batch::BatchRun;
use super::load_fields::{self, Field, Shown};
use super::load_run::LoadRun;
use crate::model::checks::search::Search;
use crate::model::error::{Code, Error};
use crate::model::load::mode::Mode;
use crate::model::load::rules::{ColumnOverflow, Policies};
use crate::model::schema::names::TableRef;
use crate::model::source::location::Location;
use crate::model::source::snapshot::FileSelection;
use crate::model::text::{fit, fit_end};
use crate::ops::load::batch::Batch;
use crate::ops::load::{LoadOperation, LoadRequest, Operation};
use crate::ops::tables::Description;
use crate::tui::actions::{Action, Motion};
use crate::tui::app::Environment;
use crate::tui::dialog::Dialog;
use crate::tui::jobs::{Answer, Request};
use crate::tui::screen::{DialogTopic, DrawContext, Screen, ScreenCommand};
use crate::tui::widgets::{WrappedText, footnote, panel};

const LABEL_WIDTH: usize = 13;
const VALUE_WIDTH: usize = 8;

/// The form that sets up a load or a replay.
pub struct LoadForm {
    /// Until one is chosen, the request's own stands for none.
    table: Option<TableRef>,
    request: LoadRequest,
    /// Where the form was opened from, by which its table may be found.
    origin: Option<Location>,
    described: Option<Box<Description>>,
    mistake: Option<Error>,
    selected: usize,
}

/// Column names as they are typed, with commas between them.
pub fn names(text: &str) -> Vec<String> {
    text.split(',')
        .map(|name| name.trim().to_owned())
        .filter(|name| !name.is_empty())
        .collect()
}

impl LoadForm {
    /// Filled in as `request` is.
    pub fn of(request: LoadRequest) -> Self {
        Self {
            table: Some(request.table.clone()),
            request,
            origin: None,
            described: None,
            mistake: None,
            selected: 0,
        }
    }

    fn blank(table: Option<TableRef>, origin: Option<Location>, operation: Operation) -> Self {
        let unchosen = TableRef {
            schema: None,
            name: String::new(),
        };
        Self {
            table,
            origin,
            ..Self::of(LoadRequest::new(unchosen, operation))
        }
    }

    pub fn new(table: Option<TableRef>, source: Option<Location>) -> Self {
        let files = FileSelection {
            locations: source.iter().map(Location::to_string).collect(),
            ..FileSelection::default()
        };
        Self::blank(table, source, Operation::Load(LoadOperation::of(files)))
    }

    pub fn replay(table: Option<TableRef>, search: Search) -> Self {
        let origin = search.sources.first().map(|source| Location::local(source));
        Self::blank(
            table,
            origin,
            Operation::Replay {
                search,
                policies: Policies::default(),
            },
        )
    }

    /// For several sources, and with the policies that were chosen for some columns.
    pub fn deciding(mut self, sources: &[Location], policies: Vec<ColumnOverflow>) -> Self {
        if let Some(shared) = load_fields::shared(&mut self.request) {
            *shared.sources = sources.iter().map(Location::to_string).collect();
        }
        if let Operation::Load(load) = &mut self.request.operation {
            load.options.column_overflows = policies;
        }
        self
    }

    pub fn creating(mut self) -> Self {
        Field::Create.turn(&mut self.request, None, true);
        self
    }

    pub fn show(self) -> ScreenCommand {
        ScreenCommand::SetUpLoad(vec![Box::new(self)])
    }

    /// Goes straight on to Inspect, which only reads. Esc comes back to the form.
    pub fn inspect_at_once(self) -> ScreenCommand {
        let run = self.run();
        ScreenCommand::SetUpLoad(
            [Box::new(self) as Box<dyn Screen>]
                .into_iter()
                .chain(run)
                .collect(),
        )
    }

    pub fn run(&self) -> Option<Box<dyn Screen>> {
        Some(Box::new(LoadRun::new(LoadRequest {
            table: self.table.clone()?,
            ..self.request.clone()
        })))
    }

    fn fields(&self) -> &'static [Field] {
        load_fields::fields(&self.request)
    }

    fn has_several_days(&self) -> bool {
        self.table.is_some() && Field::Date.text(&self.request).contains("..")
    }

    fn is_replay(&self) -> bool {
        matches!(self.request.operation, Operation::Replay { .. })
    }

    fn shown(&self, field: Field) -> Shown {
        match (field, &self.table) {
            (Field::Table, Some(table)) => Shown {
                value: table.to_string(),
                remark: String::new(),
            },
            _ => field.show(&self.request, self.described.as_deref()),
        }
    }

    fn change(&mut self, field: Field, forward: bool) -> Option<ScreenCommand> {
        let dialog = match (field, field.explanation()) {
            (Field::Table, _) => Dialog::table(),
            (Field::Allow, _) => Dialog::choice(
                DialogTopic::Field,
                "Overrule a guard, or put it back",
                load_fields::guards(&self.request),
            ),
            (Field::Source, Some(why)) => Dialog::text(
                DialogTopic::Source,
                field.label(),
                why,
                &self.shown(field).value,
            ),
            (_, Some(why)) => Dialog::text(
                DialogTopic::Field,
                field.label(),
                why,
                &field.text(&self.request),
            ),
            (_, None) => {
                field.turn(&mut self.request, self.described.as_deref(), forward);
                return None;
            }
        };
        Some(ScreenCommand::Ask(dialog))
    }

    fn line(&self, index: usize, width: usize, draw_context: &DrawContext) -> Vec<Span<'static>> {
        let theme = draw_context.theme;
        let field = self.fields()[index];
        let room = width - LABEL_WIDTH - 3;
        let Shown {
            mut value,
            mut remark,
        } = self.shown(field);
        if !value.is_empty() {
            value = format!("{:VALUE_WIDTH$}", fit_end(&value, room));
            remark.insert_str(0, "  ");
        }
        let replaces =
            load_fields::mode(&self.request, self.described.as_deref()).is_some_and(Mode::replaces);
        let is_risky = (field == Field::Mode && replaces) || field == Field::Allow;
        let (mark, label_style) = if index == self.selected {
            ("▶", theme.accent)
        } else {
            (" ", Style::new())
        };
        let remark = fit(&remark, room.saturating_sub(Span::raw(&value).width()));
        vec![
            Span::styled(
                format!("{mark} {:LABEL_WIDTH$}", field.label()),
                label_style,
            ),
            Span::styled(
                value,
                if is_risky {
                    theme.danger.bold()
                } else {
                    theme.strong
                },
            ),
            Span::styled(remark, theme.faint),
        ]
    }

    /// What stands below the fields.
    fn notes(&self, width: u16, draw_context: &DrawContext) -> WrappedText {
        let mut notes = WrappedText::new(width);
        let creates = matches!(&self.request.operation, Operation::Load(load) if load.create);
        let failure = draw_context
            .failure
            .filter(|failure| !creates || failure.code != Code::NoSuchTable);
        notes.gap();
        match (
            self.mistake.as_ref().or(failure),
            draw_context.environment.read_only,
        ) {
            (Some(failure), _) => notes.error(failure, draw_context),
            (None, true) => notes.text(
                "dunnage is read-only here: Inspect works, and the other steps can only be read.",
                draw_context.theme.faint,
            ),
            (None, false) => notes.text(
                "Enter only reads the files. Each later step shows its SQL first, and the table \
                 is not touched until you confirm Publish.",
                draw_context.theme.faint,
            ),
        }
        notes
    }
}

impl Screen for LoadForm {
    fn open(&mut self) -> Option<Request> {
        self.described = None;
        match &self.table {
            Some(table) => Some(Request::Table {
                table: table.clone(),
                with_sample: false,
            }),
            None => self.origin.clone().map(Request::TableFedBy),
        }
    }

    fn answer(&mut self, answer: Answer) -> Option<ScreenCommand> {
        match answer {
            Answer::Named(table) => self.table = Some(table),
            Answer::Table(described) => {
                self.table = Some(described.table.name().into());
                self.described = Some(described);
            }
            _ => {}
        }
        None
    }

    fn offers(&self) -> Vec<Action> {
        let diff = (self.table.is_some() && !self.is_replay()).then_some(Action::Diff);
        [Action::Inspect, Action::Change]
            .into_iter()
            .chain(self.has_several_days().then_some(Action::EachDay))
            .chain(diff)
            .chain([Action::Refresh])
            .collect()
    }

    fn act(&mut self, action: Action, _: &Environment) -> Option<ScreenCommand> {
        self.mistake = None;
        let field = self.fields()[self.selected];
        let lacks_source = self.described.is_some() && self.shown(Field::Source).value.is_empty();
        match action {
            Action::Inspect if self.table.is_none() => self.change(Field::Table, true),
            Action::Inspect | Action::Diff if lacks_source => self.change(Field::Source, true),
            Action::Inspect => self.run().map(ScreenCommand::Push),
            Action::EachDay => {
                let request = LoadRequest {
                    table: self.table.clone()?,
                    ..self.request.clone()
                };
                Some(ScreenCommand::Push(Box::new(BatchRun::new(Batch::Days(
                    Box::new(request),
                )))))
            }
            Action::Diff => {
                let Operation::Load(load) = &self.request.operation else {
                    return None;
                };
                let load = LoadOperation {
                    source: load.source.clone(),
                    options: load.options.clone(),
                    ..LoadOperation::of(FileSelection::default())
                };
                let request = LoadRequest {
                    table: self.table.clone()?,
                    operation: Operation::Diff(load),
                    ..self.request.clone()
                };
                Some(ScreenCommand::Push(Box::new(LoadRun::from_form(request))))
            }
            Action::Change | Action::Move(Motion::Right) => self.change(field, true),
            Action::Move(Motion::Left) => self.change(field, false),
            Action::Move(motion) => {
                let selected = match motion {
                    Motion::Down => self.selected + 1,
                    Motion::Up => self.selected.saturating_sub(1),
                    Motion::PageUp | Motion::Top => 0,
                    _ => usize::MAX,
                };
                self.selected = selected.min(self.fields().len() - 1);
                None
            }
            _ => None,
        }
    }

    fn reply(&mut self, topic: DialogTopic, text: &str, _: &Environment) -> Option<ScreenCommand> {
        let field = match topic {
            DialogTopic::Source => Field::Source,
            DialogTopic::Field => self.fields()[self.selected],
            _ => {
                match text.parse() {
                    Ok(table) => self.table = Some(table),
                    Err(mistake) => self.mistake = Some(mistake),
                }
                return self.open().map(ScreenCommand::Run);
            }
        };
        self.mistake = field.set(&mut self.request, text.trim()).err();
        None
    }

    fn table(&self) -> Option<TableRef> {
        self.table.clone()
    }

    fn shows_failure(&self) -> bool {
        true
    }

    fn heading(&self) -> (String, String) {
        let title = if self.is_replay() {
            "Set up a replay: only rows whose IDs are missing go in"
        } else {
            "Set up a load"
        };
        let file = self
            .described
            .as_ref()
            .and_then(|described| Some(described.spec.as_ref()?.file.clone()));
        (title.into(), file.unwrap_or_default())
    }

    fn is_blank(&self) -> bool {
        false
    }

    fn draw(&mut self, frame: &mut Frame, area: Rect, draw_context: &DrawContext) {
        const MIN_FIELDS_SHOWN: usize = 5;
        let title = if self.is_replay() { "Replay" } else { "Load" };
        let inner = panel(frame, area, title, true, draw_context.theme);
        let notes = self.notes(inner.width, draw_context);
        let room = usize::from(inner.height.saturating_sub(notes.height()));
        let shown = room.clamp(MIN_FIELDS_SHOWN, self.fields().len());
        let first = (self.selected + 1).saturating_sub(shown);
        let mut lines = WrappedText::new(inner.width);
        for index in first..first + shown {
            lines.line(self.line(index, lines.width(), draw_context));
        }
        let [fields, below] =
            Layout::vertical([Constraint::Length(lines.height()), Constraint::Fill(1)])
                .areas(inner);
        lines.draw(frame, fields);
        notes.draw(frame, below);
        if first + shown < self.fields().len() {
            footnote(frame, area, "↓ more settings", draw_context.theme);
        }
    }
}
