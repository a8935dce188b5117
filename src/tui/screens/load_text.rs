//! A load's report as text for the screen.

use ratatui::style::Style;
use ratatui::text::Span;

use super::comparison;
use crate::model::load::compare::Comparison;
use crate::model::load::mode::LoadKind;
use crate::model::load::plan::StepName;
use crate::model::text::{around_cut, count, fit};
use crate::ops::load::{Cut, LoadReport, Outcome, StepReport, StepStatus};
use crate::tui::actions::Action;
use crate::tui::app::Environment;
use crate::tui::screen::DrawContext;
use crate::tui::theme::Theme;
use crate::tui::widgets::{WrappedText, cut_value, grid_lines};

/// What stands before the step `shown`: its own failure, or else its predecessor's result. Returns
/// a title.
pub fn result(
    wrapped: &mut WrappedText,
    report: &LoadReport,
    shown: usize,
    working: bool,
    draw_context: &DrawContext,
) -> String {
    let theme = draw_context.theme;
    let Some(step) = report.steps.get(shown) else {
        return ending(wrapped, report, draw_context);
    };
    if step.status == StepStatus::Stopped && !working {
        super::suggestions::draw(wrapped, &report.suggestions, draw_context);
        if let Some(error) = report
            .error
            .as_ref()
            .filter(|_| report.outcome != Outcome::Refused)
        {
            wrapped.error(error, draw_context);
        }
        step.findings
            .iter()
            .for_each(|finding| wrapped.finding(finding, draw_context));
        step.results
            .iter()
            .for_each(|result| wrapped.marked("✓", result, theme.good));
        advice(wrapped, report, step.name == StepName::Inspect, theme);
        report
            .comparison
            .iter()
            .for_each(|found| comparison::details(wrapped, found, theme));
        return format!(
            "{} stopped · {} is unchanged",
            step.name.title(),
            report.table
        );
    }
    let Some(earlier) = shown.checked_sub(1).map(|earlier| &report.steps[earlier]) else {
        wrapped.text(
            "Looking for every problem at once. Nothing is written.",
            theme.faint,
        );
        return step.name.title().into();
    };
    if earlier.status != StepStatus::Done {
        wrapped.text("This step has not run yet.", theme.faint);
        return earlier.name.title().into();
    }
    if let Some(forecast) = report
        .forecast
        .as_ref()
        .filter(|_| step.name == StepName::Publish)
    {
        wrapped.marked("→", forecast, theme.accent);
        report
            .way_back
            .iter()
            .for_each(|way_back| wrapped.marked(" ", &way_back.sentence(), theme.faint));
        if let Some(found) = &report.comparison {
            report
                .findings
                .iter()
                .for_each(|finding| wrapped.finding(finding, draw_context));
            comparison::details(wrapped, found, theme);
            return found.sentence();
        }
    }
    // A step that had nothing to run was not waited at, so its predecessor's result has not been
    // seen yet.
    let unseen = report.steps[..shown - 1]
        .last()
        .filter(|_| earlier.tasks.is_empty());
    unseen
        .iter()
        .flat_map(|step| &step.results)
        .for_each(|result| wrapped.marked("✓", result, theme.good));
    earlier
        .results
        .iter()
        .for_each(|result| wrapped.marked("✓", result, theme.good));
    earlier
        .findings
        .iter()
        .for_each(|finding| wrapped.finding(finding, draw_context));
    // The values about to be cut are shown beside the SQL that cuts them.
    cuts(
        wrapped,
        if step.name == StepName::Trim {
            &step.cuts
        } else {
            &earlier.cuts
        },
        theme,
    );
    if let Some(sample) = earlier
        .sample
        .as_ref()
        .filter(|sample| !sample.rows.is_empty())
    {
        wrapped.gap();
        grid_lines(wrapped, sample, theme);
    }
    format!("{} · done in {:.1}s", earlier.name.title(), earlier.seconds)
}

fn cuts(wrapped: &mut WrappedText, cuts: &[Cut], theme: &Theme) {
    const LEAD: usize = 15;
    let room = wrapped.width().saturating_sub(LEAD + 1);
    for cut in cuts {
        wrapped.line(vec![Span::styled(
            format!(
                "   {}",
                fit(
                    &format!("{} · {}", cut.column, cut.position),
                    wrapped.width() - 4
                )
            ),
            theme.faint,
        )]);
        let label = if cut.after.is_some() { "before" } else { "" };
        let lead = Span::raw(format!("   {label:6}{:>5} ", count(cut.length)));
        wrapped.line(
            [lead]
                .into_iter()
                .chain(cut_value(&cut.kept, &cut.lost, room, theme))
                .collect(),
        );
        if let Some((length, after)) = &cut.after {
            // Shortened as the line above is, so that the two can be compared cell by cell.
            let text = around_cut(after, &cut.lost, room.saturating_sub(1)).0;
            wrapped.line(vec![
                Span::raw(format!("   after {:>5} ", count(length))),
                Span::styled(text, theme.good),
            ]);
        }
    }
}

fn advice(wrapped: &mut WrappedText, report: &LoadReport, wanted: bool, theme: &Theme) {
    if wanted && !report.advice.is_empty() {
        wrapped.gap();
        wrapped.text("The lasting fix, for a person to run:", theme.strong);
        report
            .advice
            .iter()
            .for_each(|statement| wrapped.code(statement, Style::new()));
        if report.how_to_restore().is_some() {
            wrapped.text(
                "Then the Overview offers to put the whole values back.",
                theme.faint,
            );
        }
    }
}

/// The end of a diff.
fn verdict(
    wrapped: &mut WrappedText,
    report: &LoadReport,
    found: &Comparison,
    draw_context: &DrawContext,
) -> String {
    let theme = draw_context.theme;
    let (mark, style) = if found.differs() || report.rows.are_all_rejected() {
        ("!", theme.warning)
    } else {
        ("✓", theme.good)
    };
    wrapped.marked(mark, &report.conclusion(), style);
    if found.differs() {
        wrapped.key(
            Action::Repair,
            "plan the repair; Publish will still ask",
            draw_context,
        );
    }
    report
        .findings
        .iter()
        .for_each(|finding| wrapped.finding(finding, draw_context));
    comparison::details(wrapped, found, theme);
    format!("Compared {}", found.scope)
}

fn ending(wrapped: &mut WrappedText, report: &LoadReport, draw_context: &DrawContext) -> String {
    let theme = draw_context.theme;
    if let Some(found) = report
        .comparison
        .as_ref()
        .filter(|_| report.mode == Some(LoadKind::Diff))
    {
        return verdict(wrapped, report, found, draw_context);
    }
    let known = report.outcome != Outcome::Unknown;
    wrapped.marked(
        if known { "✓" } else { "?" },
        &report.conclusion(),
        if known { theme.good } else { theme.warning },
    );
    report
        .error
        .iter()
        .for_each(|error| wrapped.error(error, draw_context));
    let tried =
        |step: &&StepReport| step.status != StepStatus::Pending && step.name != StepName::Notify;
    if let Some(last) = report.steps.iter().rfind(tried) {
        last.results
            .iter()
            .for_each(|result| wrapped.marked("✓", result, theme.good));
    }
    if let Some(path) = &report.rejects_file {
        wrapped.marked(
            "!",
            &format!("What was set aside is in {}", path.display()),
            theme.warning,
        );
    }
    report
        .findings
        .iter()
        .for_each(|finding| wrapped.finding(finding, draw_context));
    if report.outcome != Outcome::Committed {
        return if known {
            "Nothing to do"
        } else {
            "Outcome unknown"
        }
        .into();
    }
    if let Some(way_back) = report.way_back.as_ref().filter(|it| it.until.is_some()) {
        wrapped.marked(" ", &way_back.sentence(), theme.faint);
    }
    advice(wrapped, report, true, theme);
    if let Some(notification) = &report.notification {
        wrapped.gap();
        wrapped.text(
            if notification.sent {
                "Slack was told:"
            } else {
                "Not sent to Slack, and here to be copied:"
            },
            theme.strong,
        );
        wrapped.code(&notification.text, theme.faint);
    }
    if let Some(command) = &report.command {
        wrapped.gap();
        wrapped.text("The same load, unattended:", theme.strong);
        wrapped.code(command, Style::new());
    }
    format!(
        "Committed · load {}",
        report
            .load_id
            .as_ref()
            .map(ToString::to_string)
            .unwrap_or_default()
    )
}

pub fn statements(wrapped: &mut WrappedText, step: &StepReport, theme: &Theme) {
    if step.tasks.is_empty() {
        wrapped.text(
            "Every value fits, so this step has nothing to run.",
            theme.faint,
        );
    }
    for task in &step.tasks {
        wrapped.code(&format!("-- {}", fit(&task.purpose, 500)), theme.faint);
        if !task.sql.is_empty() {
            wrapped.code(&format!("{};", task.sql), Style::new());
        }
    }
}

/// What the final confirmation says is about to happen.
pub fn consequences(report: &LoadReport, environment: &Environment) -> Vec<String> {
    let mut lines = report.consequences();
    let is_news = lines.len() > 1 + usize::from(report.way_back.is_some());
    lines.extend(
        (environment.has_slack && is_news)
            .then(|| "Slack will be told, without any values.".into()),
    );
    lines.extend(
        environment
            .warehouse
            .iter()
            .map(|warehouse| format!("Warehouse: {warehouse}")),
    );
    lines
}

/// The SQL on show, or at the end the lasting fix and the command.
pub fn copyable(report: &LoadReport, shown: usize) -> String {
    match report.steps.get(shown).filter(|step| !step.sql.is_empty()) {
        Some(step) => step
            .sql
            .iter()
            .map(|statement| format!("{statement};\n"))
            .collect(),
        None if let Some(notification) = report
            .notification
            .as_ref()
            .filter(|notification| !notification.sent) =>
        {
            notification.text.clone()
        }
        // What is copied from a refusal goes into a SQL prompt.
        None => report
            .advice
            .iter()
            .chain(
                report
                    .command
                    .iter()
                    .filter(|_| report.error.is_none() || report.advice.is_empty()),
            )
            .map(|line| format!("{line}\n"))
            .collect(),
    }
}
