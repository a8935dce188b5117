//! Setting a load up. Whatever is left open falls to the table's schema file, and is shown as such.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::Span;

use super::load_run::LoadRun;
use crate::model::checks::search::Search;
use crate::model::choice::Choice;
use crate::model::error::{Code, Result};
use crate::model::load::mode::Mode;
use crate::model::load::rules::LoadOptions;
use crate::model::schema::names::TableRef;
use crate::model::schema::spec::TableSpec;
use crate::model::source::location::Location;
use crate::model::source::snapshot::FileSelection;
use crate::model::text::{fit, fit_end};
use crate::ops::load::{LoadOperation, LoadRequest, Operation};
use crate::ops::tables::Description;
use crate::tui::actions::{Action, Motion};
use crate::tui::app::Environment;
use crate::tui::dialog::Dialog;
use crate::tui::jobs::{Answer, Request};
use crate::tui::screen::{DialogTopic, DrawContext, Screen, ScreenCommand};
use crate::tui::widgets::{WrappedText, panel};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Field {
    Table,
    Source,
    Mode,
    Key,
    Overflow,
    BadRecords,
    Exclude,
    Create,
}

const FIELDS: [Field; 8] = [
    Field::Table,
    Field::Source,
    Field::Mode,
    Field::Key,
    Field::Overflow,
    Field::BadRecords,
    Field::Exclude,
    Field::Create,
];
const LABEL_WIDTH: usize = 13;
const VALUE_WIDTH: usize = 8;

/// The form that sets up a load or a replay.
pub struct LoadForm {
    table: Option<TableRef>,
    source: Option<String>,
    /// Where the form was opened from, by which its table may be found.
    origin: Option<Location>,
    /// For a replay, where to look. It takes the place of `source`, the mode and the key.
    replay: Option<Search>,
    options: LoadOptions,
    exclude: String,
    create: bool,
    described: Option<Box<Description>>,
    mistake: Option<String>,
    selected: usize,
}

/// Column names as they are typed, with commas between them.
pub fn names(text: &str) -> Vec<String> {
    text.split(',')
        .map(|name| name.trim().to_owned())
        .filter(|name| !name.is_empty())
        .collect()
}

fn turned<C: Choice>(current: C, forward: bool) -> C {
    let at = C::VARIANTS
        .iter()
        .position(|&choice| choice == current)
        .unwrap_or(0);
    C::VARIANTS[(at + if forward { 1 } else { C::VARIANTS.len() - 1 }) % C::VARIANTS.len()]
}

fn chosen<C: Choice>(choice: C) -> (String, String) {
    (choice.word().into(), choice.meaning().into())
}

impl LoadForm {
    pub fn new(table: Option<TableRef>, source: Option<Location>) -> Self {
        Self {
            table,
            source: source.as_ref().map(Location::to_string),
            origin: source,
            replay: None,
            options: LoadOptions::default(),
            exclude: String::new(),
            create: false,
            described: None,
            mistake: None,
            selected: 0,
        }
    }

    pub fn replay(table: Option<TableRef>, search: Search) -> Self {
        let origin = search.sources.first().map(|source| Location::local(source));
        Self {
            origin,
            replay: Some(search),
            ..Self::new(table, None)
        }
    }

    fn fields(&self) -> Vec<Field> {
        FIELDS
            .into_iter()
            .filter(|field| {
                self.replay.is_none() || !matches!(field, Field::Mode | Field::Key | Field::Create)
            })
            .collect()
    }

    pub fn creating(self) -> Self {
        Self {
            create: true,
            ..self
        }
    }

    pub fn show(self) -> ScreenCommand {
        ScreenCommand::SetUpLoad(vec![Box::new(self)])
    }

    /// Goes straight on to Inspect, which only reads. Esc comes back to the form.
    pub fn inspect_at_once(mut self) -> ScreenCommand {
        let run = self.run();
        ScreenCommand::SetUpLoad(
            [Box::new(self) as Box<dyn Screen>]
                .into_iter()
                .chain(run)
                .collect(),
        )
    }

    fn spec(&self) -> Option<&TableSpec> {
        self.described.as_ref()?.spec.as_ref()
    }

    fn mode(&self) -> Mode {
        self.options
            .mode
            .or(self.spec().and_then(|spec| spec.mode))
            .unwrap_or_default()
    }

    fn run(&mut self) -> Option<Box<dyn Screen>> {
        let table = self.table.clone()?;
        let exclusions = match self
            .exclude
            .split_whitespace()
            .map(str::parse)
            .collect::<Result<_>>()
        {
            Ok(exclusions) => exclusions,
            Err(mistake) => {
                self.mistake = Some(mistake.message);
                return None;
            }
        };
        let operation = match self.replay.clone() {
            Some(search) => Operation::Replay {
                search: Search {
                    exclusions,
                    ..search
                },
                policies: self.options.policies,
            },
            None => {
                let files = FileSelection {
                    locations: self.source.iter().cloned().collect(),
                    exclusions,
                    ..FileSelection::default()
                };
                Operation::Load(LoadOperation {
                    options: self.options.clone(),
                    create: self.create,
                    ..LoadOperation::of(files)
                })
            }
        };
        Some(Box::new(LoadRun::new(LoadRequest::new(table, operation))))
    }

    fn change(&mut self, field: Field, forward: bool) -> Option<ScreenCommand> {
        let ask = |topic: DialogTopic, title: &str, explanation: &str, text: &str| {
            Some(ScreenCommand::Ask(Dialog::text(
                topic,
                title,
                explanation,
                text,
            )))
        };
        match field {
            Field::Table => return Some(ScreenCommand::Ask(Dialog::table())),
            Field::Source => {
                let source = self
                    .source
                    .as_ref()
                    .or(self.spec().and_then(|spec| spec.source.as_ref()));
                return ask(
                    DialogTopic::Source,
                    "Source",
                    "A folder, a file or an s3:// URI.",
                    source.map_or("", String::as_str),
                );
            }
            Field::Key => {
                return ask(
                    DialogTopic::Columns,
                    "Key",
                    "The columns that identify a row, with commas between them.",
                    &self.options.key.join(","),
                );
            }
            Field::Exclude => {
                return ask(
                    DialogTopic::Exclude,
                    "Exclude",
                    "Names or patterns of files to leave out, with spaces between them.",
                    &self.exclude,
                );
            }
            Field::Create => self.create = !self.create,
            Field::Mode => self.options.mode = Some(turned(self.mode(), forward)),
            Field::Overflow => {
                self.options.policies.overflow = Some(turned(
                    self.options.policies.overflow.unwrap_or_default(),
                    forward,
                ))
            }
            Field::BadRecords => {
                self.options.policies.bad_records =
                    turned(self.options.policies.bad_records, forward)
            }
        }
        None
    }

    /// A field's label, its value and a remark on it.
    fn field(&self, field: Field) -> (&'static str, (String, String)) {
        let stated = |value: String| (value, "from the schema file".to_owned());
        let open = |remark: &str| (String::new(), remark.to_owned());
        let primary = self
            .described
            .as_ref()
            .and_then(|described| described.table.primary_key())
            .filter(|_| self.mode() == Mode::Merge);
        match field {
            Field::Table => (
                "Table",
                self.table.as_ref().map_or(open("not chosen yet"), |table| {
                    (table.to_string(), String::new())
                }),
            ),
            Field::Source => {
                let searched = self
                    .replay
                    .as_ref()
                    .map_or(&[][..], |search| &search.sources);
                let more = searched.iter().skip(1).count();
                let remark = if more > 0 {
                    format!("and {more} more")
                } else {
                    String::new()
                };
                let value = searched
                    .first()
                    .or(self.source.as_ref())
                    .map(|source| (source.clone(), remark));
                (
                    "Source",
                    value
                        .or(self.spec().and_then(|spec| spec.source.clone()).map(stated))
                        .unwrap_or(open("not chosen yet")),
                )
            }
            Field::Mode => ("Mode", chosen(self.mode())),
            Field::Key => (
                "Key",
                match (self.spec().filter(|spec| !spec.key.is_empty()), primary) {
                    _ if !self.options.key.is_empty() => {
                        (self.options.key.join(", "), String::new())
                    }
                    (Some(spec), _) => stated(spec.key.join(", ")),
                    (None, Some(primary)) => (primary.join(", "), "the primary key".into()),
                    (None, None) => open("none"),
                },
            ),
            Field::Overflow => (
                "Too long",
                chosen(self.options.policies.overflow.unwrap_or_default()),
            ),
            Field::Create if self.create => (
                "Create",
                (
                    "yes".into(),
                    "if the table does not exist, Publish creates it".into(),
                ),
            ),
            Field::Create => ("Create", ("no".into(), "the table has to exist".into())),
            Field::BadRecords => ("Bad records", chosen(self.options.policies.bad_records)),
            Field::Exclude => (
                "Exclude",
                if self.exclude.is_empty() {
                    open("nothing")
                } else {
                    (self.exclude.clone(), String::new())
                },
            ),
        }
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
        vec![Action::Inspect, Action::Change, Action::Refresh]
    }

    fn act(&mut self, action: Action, _: &Environment) -> Option<ScreenCommand> {
        self.mistake = None;
        let field = self.fields()[self.selected];
        let lacks_source = self.source.is_none()
            && self
                .replay
                .as_ref()
                .is_none_or(|search| search.sources.is_empty())
            && self.described.is_some()
            && self.spec().is_none_or(|spec| spec.source.is_none());
        match action {
            Action::Inspect if self.table.is_none() => self.change(Field::Table, true),
            Action::Inspect if lacks_source => self.change(Field::Source, true),
            Action::Inspect => self.run().map(ScreenCommand::Push),
            Action::Change | Action::Move(Motion::Right) => self.change(field, true),
            Action::Move(Motion::Left) => self.change(field, false),
            Action::Move(motion) => {
                self.selected = match motion {
                    Motion::Down => self.selected + 1,
                    Motion::Up => self.selected.saturating_sub(1),
                    Motion::PageUp | Motion::Top => 0,
                    _ => usize::MAX,
                }
                .min(self.fields().len() - 1);
                None
            }
            _ => None,
        }
    }

    fn reply(&mut self, topic: DialogTopic, text: &str, _: &Environment) -> Option<ScreenCommand> {
        let text = text.trim();
        match topic {
            DialogTopic::Source if let Some(search) = &mut self.replay => {
                search.sources = Vec::from_iter((!text.is_empty()).then(|| text.into()))
            }
            DialogTopic::Source => {
                self.source = Some(text.to_owned()).filter(|source| !source.is_empty())
            }
            DialogTopic::Columns => self.options.key = names(text),
            DialogTopic::Exclude => self.exclude = text.into(),
            _ => match text.parse() {
                Ok(table) => {
                    self.table = Some(table);
                    return self.open().map(ScreenCommand::Run);
                }
                Err(mistake) => self.mistake = Some(format!("{mistake}")),
            },
        }
        None
    }

    fn shows_failure(&self) -> bool {
        true
    }

    fn heading(&self) -> (String, String) {
        (
            if self.replay.is_some() {
                "Set up a replay: only rows whose IDs are missing go in"
            } else {
                "Set up a load"
            }
            .into(),
            self.spec()
                .map(|spec| spec.file.clone())
                .unwrap_or_default(),
        )
    }

    fn is_blank(&self) -> bool {
        false
    }

    fn draw(&mut self, frame: &mut Frame, area: Rect, draw_context: &DrawContext) {
        let theme = draw_context.theme;
        let inner = panel(
            frame,
            area,
            if self.replay.is_some() {
                "Replay"
            } else {
                "Load"
            },
            true,
            theme,
        );
        let mut wrapped = WrappedText::new(inner.width);
        let room = wrapped.width() - LABEL_WIDTH - 3;
        wrapped.gap();
        for (index, field) in self.fields().into_iter().enumerate() {
            let (label, (value, remark)) = self.field(field);
            let selected = index == self.selected;
            let value = if value.is_empty() {
                value
            } else {
                format!("{:VALUE_WIDTH$}", fit_end(&value, room))
            };
            let value_style = if field == Field::Mode && self.mode().replaces() {
                theme.danger.bold()
            } else {
                theme.strong
            };
            let remark = fit(
                &format!("{}{remark}", if value.is_empty() { "" } else { "  " }),
                room.saturating_sub(Span::raw(&value).width()),
            );
            wrapped.line(vec![
                Span::styled(
                    format!("{} {label:LABEL_WIDTH$}", if selected { "▶" } else { " " }),
                    if selected { theme.accent } else { Style::new() },
                ),
                Span::styled(value, value_style),
                Span::styled(remark, theme.faint),
            ]);
        }
        wrapped.gap();
        if let Some(mistake) = &self.mistake {
            wrapped.marked("✗", mistake, theme.danger);
        }
        draw_context
            .failure
            .filter(|failure| !self.create || failure.code != Code::NoSuchTable)
            .into_iter()
            .for_each(|failure| wrapped.error(failure, draw_context));
        let safety_note = match draw_context.environment.read_only {
            true => {
                "dunnage is read-only here: Inspect works, and the other steps can only be read."
            }
            false => {
                "Enter only reads the files. Each later step shows its SQL first, and the table \
                 is not touched until you confirm Publish."
            }
        };
        wrapped.text(safety_note, theme.faint);
        wrapped.draw(frame, inner);
    }
}
