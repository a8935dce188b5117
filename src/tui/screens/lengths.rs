//! A source's text lengths against a table's limits, and what trimming, rejecting and widening
//! would cost.

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use strum::VariantArray;

use super::found_rows::{FoundRows, files_in};
use super::length_costs::{self, Selected};
use super::load_form::LoadForm;
use crate::model::choice::Choice;
use crate::model::lengths::Bucket;
use crate::model::lengths::Unit;
use crate::model::load::mode::Overflow;
use crate::model::load::rules::ColumnOverflow;
use crate::model::schema::names::TableRef;
use crate::model::schema::table::Widening;
use crate::model::source::location::Location;
use crate::model::text::{count, fit, percent, plural};
use crate::ops::alter_script::Alterations;
use crate::ops::explore::rows::Condition;
use crate::ops::profile::{ColumnProfile, CompareWith, Profile, ProfileRequest, TextLengths};
use crate::tui::actions::{Action, Motion};
use crate::tui::app::Environment;
use crate::tui::dialog::{Dialog, Pairs};
use crate::tui::jobs::{Answer, Request};
use crate::tui::screen::{DialogTopic, DrawContext, Screen, ScreenCommand};
use crate::tui::widgets::{Bar, Histogram};
use crate::tui::widgets::{Column, Cursor, List, Pane, Row, panel};

/// Ends the options that go into the schema file.
const ALWAYS: &str = ", always";

/// The screen of a source's text lengths.
pub struct LengthChart {
    sources: Vec<Location>,
    against: CompareWith,
    profile: Option<Box<Profile>>,
    /// The table's own, until the operator chooses.
    unit: Option<Unit>,
    /// Until the operator moves it, it follows the worst column.
    cursor: Cursor,
    histogram: Histogram,
    /// A column's name, and the limit that is being tried on it.
    trial: Option<(String, u32)>,
    /// For the load that is set up from here.
    policies: Vec<ColumnOverflow>,
}

fn text_columns(profile: &Profile) -> Vec<(&ColumnProfile, &TextLengths)> {
    profile
        .columns
        .iter()
        .filter_map(|column| Some((column, column.text.as_ref()?)))
        .collect()
}

impl LengthChart {
    pub fn new(source: Location, against: CompareWith) -> Self {
        Self::of_several(vec![source], against)
    }

    pub fn of_several(sources: Vec<Location>, against: CompareWith) -> Self {
        Self {
            sources,
            against,
            profile: None,
            unit: None,
            cursor: Cursor::default(),
            histogram: Histogram::default(),
            trial: None,
            policies: Vec::new(),
        }
    }

    fn unit(&self) -> Unit {
        self.unit
            .or(self.profile.as_ref().map(|profile| profile.unit()))
            .unwrap_or(Unit::Bytes)
    }

    fn request(&self) -> Request {
        Request::Profile(ProfileRequest {
            sources: self.sources.iter().map(Location::to_string).collect(),
            against: self.against.clone(),
            unit: self.unit,
            is_interactive: true,
            with_values: false,
            sample: None,
            exclusions: Vec::new(),
        })
    }

    fn selected(&self) -> Option<Selected<'_>> {
        let profile = self.profile.as_deref()?;
        let (column, text) = *self.cursor.pick(&text_columns(profile))?;
        let trial = self.trial.as_ref().filter(|(name, _)| *name == column.name);
        let target = profile.target_of(column);
        let policy = self
            .policies
            .iter()
            .find(|policy| Some(policy.column.as_str()) == target);
        Some(Selected {
            profile,
            column,
            text,
            unit: self.unit(),
            limit: trial.map(|(_, limit)| *limit).or(column.limit),
            policy: policy.map(|policy| policy.overflow),
        })
    }

    /// One at a time among short values, and in larger steps among long ones. It stops on the
    /// column's own limit.
    fn move_limit(&mut self, rightwards: bool) -> Option<()> {
        let selected = self.selected()?;
        let longest = selected.lengths().max().clamp(1, u32::MAX.into()) as u32;
        let own = selected.column.limit;
        let now = selected.limit.unwrap_or(longest);
        let step = (now / 40).max(1);
        let next = if rightwards {
            now.saturating_add(step)
                .min(longest.max(now).max(own.unwrap_or(0)))
        } else {
            now.saturating_sub(step).clamp(1, longest)
        };
        let passed = own.filter(|own| *own != now && (now.min(next)..=now.max(next)).contains(own));
        self.trial = Some((selected.column.name.clone(), passed.unwrap_or(next)));
        self.cursor.has_moved = true;
        Some(())
    }

    /// Every column that overflows.
    fn alterations(&self) -> Option<Alterations> {
        let profile = self.profile.as_deref()?;
        let unit = profile.unit();
        let columns = text_columns(profile)
            .into_iter()
            .filter(|(column, _)| column.over(unit) > 0);
        let widenings = columns.filter_map(|(column, text)| {
            Some(Widening {
                column: profile.target_of(column)?.into(),
                longest: text.by(unit).max(),
            })
        });
        let widenings: Vec<Widening> = widenings.collect();
        (!widenings.is_empty()).then_some(Alterations {
            table: self.table()?,
            widenings,
            new_columns: Vec::new(),
        })
    }

    fn ask_policy(&self) -> Option<Dialog> {
        let option = |suffix: &str, scope: &str| {
            let policies = Overflow::VARIANTS.iter();
            policies
                .map(|policy| {
                    (
                        format!("{}{suffix}", policy.word()),
                        format!("{scope}: {}", policy.meaning()),
                    )
                })
                .collect::<Pairs>()
        };
        let options = [option("", "this load"), option(ALWAYS, "the schema file")].concat();
        let title = format!("Text that is too long for {}", self.selected()?.column.name);
        Some(Dialog::choice(DialogTopic::Policy, &title, options))
    }

    fn set_policy(&mut self, reply: &str) -> Option<ScreenCommand> {
        let selected = self.selected()?;
        let policy = ColumnOverflow {
            column: selected.profile.target_of(selected.column)?.into(),
            overflow: Overflow::from_word(reply.trim_end_matches(ALWAYS))?,
        };
        self.policies.retain(|other| other.column != policy.column);
        self.policies.push(policy.clone());
        let table = self.table()?;
        reply
            .ends_with(ALWAYS)
            .then_some(ScreenCommand::Run(Request::SaveOverflow(table, policy)))
    }

    fn draw_columns(&mut self, frame: &mut Frame, area: Rect, draw_context: &DrawContext) {
        let unit = self.unit();
        let Some(profile) = &self.profile else { return };
        let columns = text_columns(profile);
        let title = profile.limits.as_ref().map_or(
            format!(
                "Columns · {} chooses a table",
                draw_context.keys.key(Action::ChooseTable)
            ),
            |limits| format!("Columns → {}", limits.table),
        );
        let headings = [
            Column::Name("column"),
            Column::Number("longest", 0),
            Column::Number("limit", 0),
            Column::Number("over", 0),
            Column::Number("share", 0),
            Column::Number("NULL", 0),
        ];
        let shown = if area.width >= 60 { headings.len() } else { 4 };
        let list = List {
            title: &title,
            columns: &headings[..shown],
            length: columns.len(),
            empty: "There is no text column.",
        };
        list.draw(frame, area, &mut self.cursor, draw_context, |index| {
            let (column, text) = columns[index];
            let over = Some(column.over(unit)).filter(|over| *over > 0);
            let cells = vec![
                column.name.clone(),
                count(text.by(unit).max()),
                column.limit.map(count).unwrap_or_default(),
                over.map(count).unwrap_or_default(),
                over.map(|over| percent(over, column.present))
                    .unwrap_or_default(),
                percent(profile.rows.saturating_sub(column.present), profile.rows),
            ];
            if over.is_some() {
                Row::styled(cells, draw_context.theme.danger)
            } else {
                Row::plain(cells)
            }
        });
    }
}

impl Screen for LengthChart {
    fn open(&mut self) -> Option<Request> {
        self.profile = None;
        Some(self.request())
    }

    fn answer(&mut self, answer: Answer) -> Option<ScreenCommand> {
        let profile = match answer {
            Answer::Profile(profile) => profile,
            Answer::SchemaFileSaved(name) => {
                return Some(ScreenCommand::Say(format!(
                    "Saved in {name}. Commit it, for the nightly job."
                )));
            }
            _ => return None,
        };
        // While the costs are counted in another unit, the whole lengths stay.
        if !profile.complete && self.profile.as_ref().is_some_and(|known| known.complete) {
            return None;
        }
        if !self.cursor.has_moved {
            let columns = text_columns(&profile);
            let unit = profile.unit();
            let worst = (0..columns.len()).max_by_key(|&index| {
                (columns[index].0.over(unit), columns[index].1.by(unit).max())
            });
            self.cursor.select(worst.unwrap_or(0));
        }
        self.profile = Some(profile);
        None
    }

    fn offers(&self) -> Vec<Action> {
        if self.profile.is_none() {
            return vec![Action::Back, Action::ChooseTable, Action::Refresh];
        }
        let has_limit = self
            .selected()
            .is_some_and(|selected| selected.column.limit.is_some());
        let mut offers = vec![Action::Load];
        offers.extend(has_limit.then_some(Action::Policy));
        offers.extend(self.alterations().map(|_| Action::AlterScript));
        offers.extend([
            Action::Unit,
            Action::Back,
            Action::BarRows,
            Action::ChooseTable,
            Action::Detail,
            Action::Copy,
            Action::Refresh,
        ]);
        offers
    }

    fn explain(&self, action: Action) -> Option<&'static str> {
        Some(match action {
            Action::Load => "Set up a load of these files, with the policies chosen here",
            Action::Detail => "Show the longest values in full",
            Action::Copy => "Copy the source's path",
            Action::Move(Motion::Left) => "Try a narrower limit",
            Action::Move(Motion::Right) => "Try a wider limit",
            _ => return None,
        })
    }

    fn act(&mut self, action: Action, _: &Environment) -> Option<ScreenCommand> {
        Some(match action {
            Action::Back => ScreenCommand::Close,
            Action::BarRows => {
                let condition = self.histogram.open(&mut self.cursor)?;
                ScreenCommand::Push(Box::new(FoundRows::new(
                    files_in(self.sources.clone()),
                    condition,
                )))
            }
            Action::Unit => {
                self.unit = Some(self.unit().other());
                ScreenCommand::Run(self.request())
            }
            Action::Move(motion @ (Motion::Left | Motion::Right)) => {
                self.move_limit(motion == Motion::Right);
                return None;
            }
            Action::Policy => ScreenCommand::Ask(self.ask_policy()?),
            Action::AlterScript => {
                ScreenCommand::Run(Request::AlterScript(vec![self.alterations()?]))
            }
            Action::ChooseTable => ScreenCommand::Ask(Dialog::table()),
            Action::Copy => ScreenCommand::Copy(self.heading().0),
            Action::Load => LoadForm::new(self.table(), self.sources.first().cloned())
                .deciding(&self.sources, self.policies.clone())
                .show(),
            _ => return None,
        })
    }

    fn reply(&mut self, topic: DialogTopic, text: &str, _: &Environment) -> Option<ScreenCommand> {
        if topic == DialogTopic::Policy {
            return self.set_policy(text);
        }
        self.against = CompareWith::Table(text.parse().ok()?);
        self.policies.clear();
        self.open().map(ScreenCommand::Run)
    }

    fn table(&self) -> Option<TableRef> {
        self.profile.as_ref()?.limits.as_ref()?.table.parse().ok()
    }

    fn panes(&mut self) -> Vec<Pane<'_>> {
        vec![
            Pane::List(&mut self.cursor),
            Pane::List(&mut self.histogram.cursor),
        ]
    }

    fn detail(&self) -> Option<Pairs> {
        Some(self.selected()?.longest_in_full())
    }

    fn heading(&self) -> (String, String) {
        let summary = self.profile.as_ref().map(|profile| {
            let malformed = (profile.malformed.count > 0)
                .then(|| format!("{} malformed  ", count(profile.malformed.count)));
            let extent = if profile.complete { "" } else { " so far" };
            format!(
                "{}{}  {}{extent}",
                malformed.unwrap_or_default(),
                plural(profile.files, "file"),
                plural(profile.rows, "row")
            )
        });
        let subject = match self.sources.as_slice() {
            [only] => only.to_string(),
            several => format!(
                "{} chosen: {}",
                several.len(),
                crate::model::source::location::some_files(several)
            ),
        };
        (subject, summary.unwrap_or_default())
    }

    fn is_blank(&self) -> bool {
        self.profile.is_none()
    }

    fn draw(&mut self, frame: &mut Frame, area: Rect, draw_context: &DrawContext) {
        let theme = draw_context.theme;
        let costs = self
            .selected()
            .map(|selected| length_costs::costs(&selected, area.width - 2, draw_context));
        let costs_height = costs
            .as_ref()
            .map_or(0, |costs| costs.height() + 2)
            .min(area.height / 3 + 1);
        let [top, middle, bottom] = Layout::vertical([
            Constraint::Fill(1),
            Constraint::Length(costs_height),
            Constraint::Length((area.height / 4).min(12)),
        ])
        .areas(area);
        let [left, right] = Layout::horizontal([
            Constraint::Length((area.width / 2).min(70)),
            Constraint::Fill(1),
        ])
        .areas(top);
        self.draw_columns(frame, left, draw_context);
        let Some(selected) = self.selected() else {
            return;
        };
        let extent = if selected.profile.complete {
            "all rows"
        } else {
            "PARTIAL"
        };
        let name = fit(
            &selected.column.name,
            usize::from(right.width).saturating_sub(24),
        );
        let title = format!("{name} · {} · {extent}", selected.unit.word());
        let limit = selected.limit;
        let buckets = selected
            .lengths()
            .histogram(limit, Histogram::room(right, limit.is_some()));
        let function = if selected.unit == Unit::Bytes {
            "bytes"
        } else {
            "length"
        };
        let length = format!(
            "{function}({})",
            Condition::spelled_path(&selected.column.name)
        );
        let bar = |bucket: &Bucket| Bar {
            label: bucket.label(),
            count: bucket.count,
            condition: format!("{length} >= {} and {length} <= {}", bucket.from, bucket.to),
        };
        let inner = panel(frame, middle, &selected.title(draw_context), false, theme);
        length_costs::costs(&selected, inner.width, draw_context).draw(frame, inner);
        length_costs::draw_longest(frame, bottom, &selected, theme);
        self.histogram.bars = buckets.iter().map(bar).collect();
        self.histogram.limit = limit.map(|limit| {
            (
                buckets.partition_point(|bucket| bucket.to <= limit.into()),
                limit,
            )
        });
        self.histogram
            .draw(frame, right, &title, "Every value is NULL.", theme);
    }
}
