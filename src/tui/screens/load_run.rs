//! A load, one step at a time: the last step's result above, the next step's SQL below.

use std::collections::BTreeSet;

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::text::{Line, Span};

use super::fix::go_to;
use super::load_form::LoadForm;
use super::rejects::RejectList;
use super::suggestions;
use super::{WIDE, load_remedies, load_text};
use crate::model::choice::Choice;
use crate::model::error::{Finding, Remedy, SchemaFileOf, Setting, Waivable};
use crate::model::load::load_id::LoadId;
use crate::model::load::mode::LoadKind;
use crate::model::load::plan::StepName;
use crate::model::schema::names::TableRef;
use crate::model::source::location::Location;
use crate::model::source::snapshot::FileSelection;
use crate::model::text::plural;
use crate::ops::alter_script::Alterations;
use crate::ops::load::LoadOperation;
use crate::ops::load::{LoadReport, LoadRequest, Operation, Outcome, RunMode, StepStatus};
use crate::ops::schema_edit::Edit;
use crate::tui::actions::{Action, Motion};
use crate::tui::app::Environment;
use crate::tui::dialog::Dialog;
use crate::tui::jobs::{Answer, LoadHandle, Request};
use crate::tui::screen::{DialogTopic, DrawContext, Screen, ScreenCommand};
use crate::tui::widgets::{Pager, Pane, WrappedText};

/// The screen of a load, or of another operation that takes a load's steps.
pub struct LoadRun {
    request: LoadRequest,
    load: LoadHandle,
    report: LoadReport,
    working: bool,
    /// Whether going back leads to the form that set it up.
    is_from_form: bool,
    /// The step whose SQL is shown. One past the last shows how the load ended.
    shown: usize,
    /// The change of the schema file that the operator is being asked about.
    edit: Option<Edit>,
    result: Pager,
    sql: Pager,
}

impl LoadRun {
    pub fn new(request: LoadRequest) -> Self {
        let run = if request.is_diff() {
            RunMode::DryRun
        } else {
            RunMode::Stepwise
        };
        let request = LoadRequest { run, ..request };
        let report = LoadReport::new(request.table.to_string(), None);
        Self {
            is_from_form: matches!(request.operation, Operation::Load(_)),
            request,
            load: LoadHandle::default(),
            report,
            working: false,
            shown: 0,
            edit: None,

            result: Pager::default(),
            sql: Pager::default(),
        }
    }

    /// A diff of the files that a form has chosen for a load.
    pub fn from_form(request: LoadRequest) -> Self {
        Self {
            is_from_form: true,
            ..Self::new(request)
        }
    }

    /// Goes to the Load tab, and inspects there an operation that has no form.
    pub fn at_once(request: LoadRequest) -> ScreenCommand {
        let run = Self::new(request);
        ScreenCommand::SetUpLoad(vec![Box::new(LoadForm::new(None, None)), Box::new(run)])
    }

    pub fn restoring(table: TableRef, load: LoadId) -> ScreenCommand {
        let operation = Operation::Restore {
            load,
            key: Vec::new(),
            reload: false,
        };
        Self::at_once(LoadRequest::new(table, operation))
    }

    pub fn undoing(table: TableRef, load: LoadId) -> ScreenCommand {
        Self::at_once(LoadRequest::new(table, Operation::Undo { load }))
    }

    pub fn comparing(table: TableRef, files: FileSelection) -> ScreenCommand {
        Self::at_once(LoadRequest::new(
            table,
            Operation::Diff(LoadOperation::of(files)),
        ))
    }

    /// What can follow once it has ended.
    fn sequels(&self) -> impl Iterator<Item = Action> {
        let report = &self.report;
        let is_committed = report.outcome == Outcome::Committed;
        let differs = report
            .comparison
            .as_ref()
            .is_some_and(|found| found.differs());
        let is_kept = report
            .way_back
            .as_ref()
            .is_some_and(|way_back| way_back.is_open());
        let offers = [
            (Action::Repair, self.request.is_diff() && differs),
            (Action::Back, true),
            (Action::Handover, is_committed),
            (
                Action::Rejects,
                is_committed && report.rejects_file.is_some(),
            ),
            (Action::Undo, is_committed && is_kept),
        ];
        offers
            .into_iter()
            .filter_map(|(action, applies)| applies.then_some(action))
    }

    /// Where the load itself stands, as a value of `shown`.
    fn current(&self) -> usize {
        self.report
            .next()
            .filter(|_| self.report.outcome != Outcome::Committed)
            .unwrap_or(self.report.steps.len())
    }

    fn show(&mut self, step: usize) {
        // Notify's result is part of how the load ended.
        let is_notify = self
            .report
            .steps
            .get(step)
            .is_some_and(|step| step.name == StepName::Notify);
        let step = if is_notify && step < self.shown {
            step - 1
        } else {
            step + usize::from(is_notify)
        };
        self.shown = step;
        self.result = Pager::default();
        self.sql = Pager::default();
        self.sql.viewport.focused =
            self.report.comparison.is_none()
                && self.report.steps.get(step).is_some_and(|step| {
                    step.status != StepStatus::Stopped && !step.tasks.is_empty()
                });
    }

    /// Starts afresh, with whatever the request now says.
    fn inspect(&mut self) -> Request {
        *self = Self {
            working: true,
            is_from_form: self.is_from_form,
            ..Self::new(self.request.clone())
        };
        Request::Inspect(self.load.clone(), Box::new(self.request.clone()))
    }

    /// Runs the step that is next, or the one that stopped.
    fn advance(&mut self) -> Option<ScreenCommand> {
        let step = self.report.steps[self.report.next()?].name;
        if step == StepName::Inspect {
            return Some(ScreenCommand::Run(self.inspect()));
        }
        self.working = true;
        self.show(self.current());
        Some(ScreenCommand::Run(Request::Advance {
            load: self.load.clone(),
            step,
            allow: self.request.allow.clone(),
        }))
    }

    fn remedies(&self) -> Vec<(Action, Remedy)> {
        load_remedies::offered(&self.report, &self.request)
    }

    /// Applies the remedies that `action` stands for, or asks what is needed first.
    fn begin_remedy(&mut self, action: Action) -> Option<ScreenCommand> {
        let of_action = self
            .remedies()
            .into_iter()
            .filter(|(own, _)| *own == action);
        let remedies: Vec<Remedy> = of_action.map(|(_, remedy)| remedy).collect();
        if action == Action::Exclude
            && let Some(file) = &self.report.schema_file
        {
            return Some(ScreenCommand::Ask(load_remedies::exclusion_question(file)));
        }
        match load_remedies::question(&remedies, &self.report.key) {
            Some(question) => Some(ScreenCommand::Ask(question)),
            None => self.apply(remedies),
        }
    }

    fn apply(&mut self, remedies: Vec<Remedy>) -> Option<ScreenCommand> {
        if let Remedy::Open { fix, .. } = remedies.first()? {
            return Some(go_to(fix.clone()));
        }
        for remedy in &remedies {
            self.request = self.request.with(remedy)?;
        }
        Some(ScreenCommand::Run(self.inspect()))
    }

    /// Leaves out the files that the remedies name. The schema file is written first, if it is to
    /// be.
    fn exclude(&mut self, from_now_on: bool) -> Option<ScreenCommand> {
        let files = self
            .remedies()
            .into_iter()
            .flat_map(|(_, remedy)| match remedy {
                Remedy::Set(Setting::Exclude(files)) => files,
                _ => Vec::new(),
            });
        let files: Vec<Location> = files.collect::<BTreeSet<Location>>().into_iter().collect();
        if from_now_on {
            return Some(ScreenCommand::Run(Request::SaveExclusions(
                self.table(),
                files,
            )));
        }
        self.apply(vec![Setting::Exclude(files).into()])
    }

    fn table(&self) -> TableRef {
        self.report
            .table
            .parse()
            .unwrap_or(self.request.table.clone())
    }

    fn alterations(&self) -> Alterations {
        Alterations {
            table: self.table(),
            widenings: self.report.widenings.clone(),
            new_columns: self.report.new_columns.clone(),
        }
    }

    fn shows_sql(&self) -> bool {
        self.report
            .steps
            .get(self.shown)
            .is_some_and(|step| !matches!(step.name, StepName::Inspect | StepName::Notify))
    }

    fn refusals(&self) -> impl Iterator<Item = &Finding> {
        self.report
            .findings
            .iter()
            .filter(|finding| finding.refuses())
    }

    /// The guards to overrule, if that would be enough to go on.
    fn waivers(&self) -> Vec<Waivable> {
        let mut guards: Vec<Waivable> = self
            .refusals()
            .map(Finding::waiver)
            .collect::<Option<_>>()
            .unwrap_or_default();
        guards.sort_by_key(|guard| guard.word());
        guards.dedup();
        guards
    }

    fn ask_to_publish(&self, environment: &Environment) -> Dialog {
        let lines = load_text::consequences(&self.report, environment);
        let title = format!("Publish to {}?", self.report.table);
        Dialog::confirm_write(
            DialogTopic::Publish,
            &title,
            lines,
            &self.table(),
            environment,
        )
    }

    fn strip(&self, draw_context: &DrawContext) -> Line<'static> {
        let theme = draw_context.theme;
        let kind = LoadKind::of_verb(self.request.operation.verb());
        let planned: Vec<(StepName, StepStatus)> = match self.report.steps.as_slice() {
            [inspect] => (StepName::ALL
                .into_iter()
                .filter(|name| kind.is_none_or(|kind| kind.has(*name))))
            .map(|name| {
                (
                    name,
                    if name == inspect.name {
                        inspect.status
                    } else {
                        StepStatus::Pending
                    },
                )
            })
            .collect(),
            steps => steps.iter().map(|step| (step.name, step.status)).collect(),
        };
        let mut spans = Vec::new();
        for (index, (name, status)) in planned.into_iter().enumerate() {
            let (mark, style) = match status {
                _ if self.working && Some(index) == self.report.next() => ("●", theme.accent),
                StepStatus::Done if name == StepName::Notify => match &self.report.notification {
                    Some(notification) if notification.sent => ("✓", theme.good),
                    Some(_) => ("✗", theme.warning),
                    // There was nobody to tell, or nothing.
                    None => ("–", theme.faint),
                },
                StepStatus::Done => ("✓", theme.good),
                StepStatus::Stopped => ("✗", theme.danger),
                StepStatus::Pending => ("○", theme.faint),
            };
            let is_shown = index == self.shown && index < self.report.steps.len();
            let (open, close, style) = if is_shown {
                ("[", "]", style.not_dim().bold())
            } else {
                (" ", " ", style)
            };
            spans.push(Span::styled(
                if index == 0 { " " } else { "─" },
                theme.faint,
            ));
            spans.push(Span::styled(
                format!("{open}{mark} {}{close}", name.title()),
                style,
            ));
        }
        spans.into()
    }
}

impl Screen for LoadRun {
    fn open(&mut self) -> Option<Request> {
        Some(self.inspect())
    }

    /// A load is what it was when it was inspected, and only a key takes it further.
    fn refresh(&mut self) -> Option<Request> {
        None
    }

    fn answer(&mut self, answer: Answer) -> Option<ScreenCommand> {
        match answer {
            Answer::Load(report) => self.report = *report,
            Answer::SchemaEdit(edit) => {
                return Some(ScreenCommand::Ask(suggestions::confirmation(
                    self.edit.insert(edit),
                )));
            }
            Answer::SchemaFileSaved(name) => {
                let saved =
                    ScreenCommand::Say(format!("Saved in {name}. Commit it, for the nightly job."));
                return Some(ScreenCommand::All(vec![
                    ScreenCommand::Changed,
                    ScreenCommand::Run(self.inspect()),
                    saved,
                ]));
            }
            _ => return None,
        }
        self.working = self.report.next_needs_no_answer();
        self.show(self.current());
        // Any of these may have changed the table, or the record of its runs.
        (self.report.outcome != Outcome::Planned && !self.request.is_diff())
            .then_some(ScreenCommand::Changed)
    }

    fn offers(&self) -> Vec<Action> {
        let mut offers =
            Vec::from_iter((!self.report.suggestions.is_empty()).then_some(Action::Suggestion));
        for (action, _) in self.remedies() {
            if !offers.contains(&action) {
                offers.push(action);
            }
        }
        let alters = !(self.report.widenings.is_empty() && self.report.new_columns.is_empty());
        let alter_script = alters.then_some(Action::AlterScript);
        let Some(next) = self.report.next().map(|next| &self.report.steps[next]) else {
            return offers
                .into_iter()
                .chain(self.sequels())
                .chain([Action::Copy])
                .chain(alter_script)
                .collect();
        };
        if self.working {
            return Vec::new();
        }
        offers.extend((!self.waivers().is_empty()).then_some(Action::Allow));
        let is_stopped = next.status == StepStatus::Stopped;
        offers.extend(alter_script.filter(|_| is_stopped));
        offers.push(match next.status {
            _ if next.name == StepName::Publish => Action::Publish,
            StepStatus::Stopped => Action::TryAgain,
            _ => Action::RunStep,
        });
        offers.push(if next.name == StepName::Inspect {
            Action::Back
        } else {
            Action::BackOut
        });
        if self.report.steps.len() > 1 {
            offers.extend([Action::NextPane, Action::Copy, Action::OpenSql]);
        } else if !load_text::copyable(&self.report, self.shown).is_empty() {
            offers.push(Action::Copy);
        }
        offers.extend(alter_script.filter(|_| !is_stopped));
        offers
    }

    fn act(&mut self, action: Action, environment: &Environment) -> Option<ScreenCommand> {
        match action {
            Action::Back | Action::BackOut
                if (self.report.next().is_none() && !self.request.is_diff())
                    || !self.is_from_form =>
            {
                return Some(ScreenCommand::Return);
            }
            Action::Back | Action::BackOut => return Some(ScreenCommand::Close),
            // What runs has to be what is on the screen.
            Action::RunStep | Action::TryAgain | Action::Publish
                if self.shown != self.current() =>
            {
                self.show(self.current())
            }
            Action::RunStep | Action::TryAgain => return self.advance(),
            Action::Publish => return Some(ScreenCommand::Ask(self.ask_to_publish(environment))),
            Action::Rejects => {
                return Some(ScreenCommand::Push(Box::new(RejectList::new(
                    self.report.load_id.clone()?,
                ))));
            }
            Action::Suggestion => {
                return Some(match self.report.suggestions.as_slice() {
                    [only] => ScreenCommand::Run(Request::DraftEdit(
                        self.table(),
                        only.assignments.clone(),
                    )),
                    several => ScreenCommand::Ask(suggestions::question(several)),
                });
            }
            Action::Repair => {
                self.request = self.request.repairing()?;
                return Some(ScreenCommand::Run(self.inspect()));
            }
            Action::Undo => return Some(Self::undoing(self.table(), self.report.load_id.clone()?)),
            Action::Exclude
            | Action::ChooseKey
            | Action::ChooseSource
            | Action::ChooseId
            | Action::MeasureThere
            | Action::DeleteExtra
            | Action::Diff
            | Action::Remedy => return self.begin_remedy(action),
            Action::AlterScript => {
                return Some(ScreenCommand::Run(Request::AlterScript(vec![
                    self.alterations(),
                ])));
            }
            Action::Allow => {
                let mut lines: Vec<String> = self
                    .waivers()
                    .iter()
                    .map(|guard| format!("{}: {}.", guard.word(), guard.meaning()))
                    .collect();
                lines.extend([
                    String::new(),
                    "Publish will still ask before the table is touched.".into(),
                ]);
                return Some(ScreenCommand::Ask(Dialog::confirm(
                    DialogTopic::Allow,
                    "Overrule these guards?",
                    lines,
                )));
            }
            Action::Copy => {
                return Some(ScreenCommand::Copy(load_text::copyable(
                    &self.report,
                    self.shown,
                )));
            }
            Action::OpenSql => {
                return Some(ScreenCommand::OpenSql(load_text::copyable(
                    &self.report,
                    self.shown,
                )));
            }
            Action::Handover => {
                return Some(ScreenCommand::Run(Request::Handover(
                    self.report.load_id.clone()?,
                )));
            }
            Action::Move(Motion::Left) => {
                self.show(self.shown.saturating_sub(1).max(self.current().min(1)))
            }
            Action::Move(Motion::Right) => self.show(
                (self.shown + 1).min(
                    self.current()
                        .max(self.report.steps.len().saturating_sub(2)),
                ),
            ),

            _ => {}
        }
        None
    }

    fn reply(&mut self, topic: DialogTopic, text: &str, _: &Environment) -> Option<ScreenCommand> {
        let publishes = self
            .report
            .steps
            .get(self.current())
            .is_some_and(|step| step.name == StepName::Publish);
        match topic {
            DialogTopic::Allow => {
                let guards = self.waivers();
                self.request.allow.extend(&guards);
                if !publishes {
                    return self.advance();
                }
                // Overruling a guard under the lock must not be a way to publish without being
                // asked.
                self.report.findings = self
                    .report
                    .findings
                    .drain(..)
                    .map(|finding| finding.waived_by(&guards))
                    .collect();
                None
            }
            DialogTopic::Publish if publishes => self.advance(),
            DialogTopic::Suggestion => {
                let assignments = suggestions::chosen(&self.report.suggestions, text)?;
                Some(ScreenCommand::Run(Request::DraftEdit(
                    self.table(),
                    assignments,
                )))
            }
            DialogTopic::SchemaEdit => {
                let Edit { original, text } = self.edit.take()?;
                Some(ScreenCommand::Run(Request::SaveSchemaFile(original, text)))
            }
            DialogTopic::Exclude => self.exclude(text == load_remedies::FROM_NOW_ON),
            _ => self.apply(vec![load_remedies::answered(topic, text, self.remedies())?]),
        }
    }

    /// The plan would not follow an edit, so it is offered only where the load starts afresh.
    fn schema_file(&self) -> Option<SchemaFileOf> {
        (!self.holds_load()).then(|| SchemaFileOf::Table(self.table()))
    }

    fn explain(&self, action: Action) -> Option<&'static str> {
        Some(match action {
            Action::Copy => "Copy the SQL on show, or else the ALTER and the command",
            Action::Move(Motion::Left) => "Look at the step before",
            Action::Move(Motion::Right) => "Look at the step after",
            _ => return None,
        })
    }

    fn holds_load(&self) -> bool {
        self.report.outcome != Outcome::Committed
            && !self.request.is_diff()
            && (self.working || self.report.next().is_some_and(|next| next > 0))
    }

    fn panes(&mut self) -> Vec<Pane<'_>> {
        let shows_sql = self.shows_sql();
        [Pane::Text(&mut self.result)]
            .into_iter()
            .chain(shows_sql.then_some(Pane::Text(&mut self.sql)))
            .collect()
    }

    fn heading(&self) -> (String, String) {
        let report = &self.report;
        let on = if report.key.is_empty() {
            String::new()
        } else {
            format!(" on {}", report.key.join(", "))
        };
        let mode = report
            .mode
            .map(|mode| format!(" · {}{on}", mode.word()))
            .unwrap_or_default();
        let summary = if report.rows.read > 0 && report.files > 0 {
            format!(
                "{}  {}",
                plural(report.files, "file"),
                plural(report.rows.read, report.counted())
            )
        } else {
            String::new()
        };
        (format!("{}{mode}", report.table), summary)
    }

    fn is_blank(&self) -> bool {
        false
    }

    fn draw(&mut self, frame: &mut Frame, area: Rect, draw_context: &DrawContext) {
        let theme = draw_context.theme;
        let [strip, area] =
            Layout::vertical([Constraint::Length(1), Constraint::Fill(1)]).areas(area);
        frame.render_widget(self.strip(draw_context), strip);
        let upcoming = self
            .report
            .steps
            .get(self.shown)
            .filter(|_| self.shows_sql());
        let side_by_side = upcoming.is_some() && area.width >= WIDE;
        let width = if side_by_side {
            area.width / 2
        } else {
            area.width
        } - 2;

        let mut result = WrappedText::new(width);
        let mut sql = WrappedText::new(width);
        let working = self.working && self.shown == self.current();
        let title = load_text::result(&mut result, &self.report, self.shown, working, draw_context);
        let Some(step) = upcoming else {
            return self.result.draw(frame, area, &title, result, theme);
        };
        load_text::statements(&mut sql, step, theme);
        let [first, second] = if side_by_side {
            Layout::horizontal([Constraint::Length(width + 2), Constraint::Fill(1)]).areas(area)
        } else {
            // The pane with the focus may take most of the room; neither takes more than it needs.
            let share = if self.sql.viewport.focused {
                area.height * 2 / 3
            } else {
                area.height - 4
            };
            let height =
                (result.height() + 2).min(share.max(area.height.saturating_sub(sql.height() + 2)));
            Layout::vertical([Constraint::Length(height), Constraint::Fill(1)]).areas(area)
        };
        self.result.draw(frame, first, &title, result, theme);
        let state = match step.status {
            _ if working => "Running",
            StepStatus::Done => "Ran",
            _ if self.shown == self.current() => "Next",
            _ => "Later",
        };
        let reach = match (step.name, &self.report.load_id) {
            (StepName::Publish, Some(id)) => format!("load {id}"),
            _ => "the table is not touched".into(),
        };
        self.sql.draw(
            frame,
            second,
            &format!("{state}: {} · {reach}", step.name.title()),
            sql,
            theme,
        );
    }
}
