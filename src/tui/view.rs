//! The frame around every screen: tabs, heading, status line and footer, and the states that all
//! screens share while they wait or after they fail.

use jiff::Timestamp;
use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::text::{Line, Span};
use unicode_width::UnicodeWidthStr;

use super::app::{App, Running};
use super::keymap::{Action, binding};
use super::screen::{Look, Tab};
use super::theme::Theme;
use super::widgets::{Prose, panel};
use crate::model::error::ErrorKind;
use crate::model::text::{bar, fit, fit_end, plural};
use crate::ops::Event;

const SMALLEST: (u16, u16) = (60, 16);

pub fn draw(app: &mut App, frame: &mut Frame) {
    let whole = frame.area();
    if whole.width < SMALLEST.0 || whole.height < SMALLEST.1 {
        let mut prose = Prose::new(whole.width);
        prose.text(&format!("dunnage needs {}×{} or more. q quits.", SMALLEST.0, SMALLEST.1), app.theme.strong);
        return prose.draw(frame, whole);
    }
    let line = Constraint::Length(1);
    let [tabs, heading, body, status, footer] =
        Layout::vertical([line, line, Constraint::Fill(1), line, line]).areas(whole);
    draw_tabs(app, frame, tabs);
    if app.dialog.is_none() {
        let editing = app.is_editing();
        frame.render_widget(keys(&app.offers(), editing, &app.theme, footer.width.into()), footer);
    }

    let App { stacks, theme, environment, now, tab, dialog, remark, .. } = app;
    let Some(slot) = stacks[*tab as usize].last_mut() else { return };
    let (subject, summary) = slot.screen.heading();
    let subject = fit_end(&subject, usize::from(heading.width).saturating_sub(summary.width() + 4));
    frame.render_widget(Line::styled(format!(" {subject}"), theme.strong), heading);
    frame.render_widget(Line::raw(format!("{} ", fit(&summary, heading.width.into()))).right_aligned(), heading);

    let look = Look { theme, environment, now: *now, busy: slot.running.is_some(), failure: slot.failure.as_ref() };
    let blank = slot.screen.is_blank();
    if blank {
        draw_blank(frame, body, &look);
    } else {
        slot.screen.draw(frame, body, &look);
    }
    let width = usize::from(status.width) - 2;
    let line = match (&remark, &slot.running, &slot.failure) {
        (Some(remark), ..) => Line::styled(format!(" {}", fit(remark, width)), theme.accent),
        (_, Some(running), _) => activity(running, *now, theme, width),
        (_, _, Some(failure)) if !blank && failure.kind == ErrorKind::Interrupted => {
            Line::styled(" Cancelled; this is incomplete. R starts again.", theme.warning)
        }
        (_, _, Some(failure)) if !blank => {
            Line::styled(format!(" ✗ {}", fit(&failure.message, width - 2)), theme.danger)
        }
        _ => Line::default(),
    };
    frame.render_widget(line, status);
    if let Some((dialog, _)) = dialog {
        dialog.draw(frame, body, footer, theme);
    }
}

fn draw_tabs(app: &App, frame: &mut Frame, area: Rect) {
    let (theme, environment) = (&app.theme, &app.environment);
    let mut spans = vec![Span::styled(" dunnage ", theme.accent.bold())];
    for (number, tab) in (1..).zip(Tab::ALL) {
        let (open, close, style) = if tab == app.tab { ("[", "]", theme.strong) } else { (" ", " ", theme.faint) };
        spans.push(Span::styled(format!("{open}{number} {}{close}", tab.title()), style));
    }
    let tabs = Line::from(spans);
    let room = usize::from(area.width).saturating_sub(tabs.width() + 2).max(9);
    frame.render_widget(tabs, area);
    let standing = if environment.read_only {
        " read-only"
    } else if environment.protected {
        " protected"
    } else {
        ""
    };
    let name = environment.name.as_deref().unwrap_or_default().to_uppercase();
    // The name gives way before the standing does: "protected" must never be what is cut off.
    let badge = format!("{}{standing}", fit(&name, room.saturating_sub(standing.len())));
    let warehouse = environment
        .warehouse_name
        .as_deref()
        .filter(|label| badge.is_empty() || label.width() + badge.width() + 4 < room);
    let mut right =
        vec![Span::styled(warehouse.map(|label| format!("{} ", fit(label, room))).unwrap_or_default(), theme.faint)];
    if !badge.is_empty() {
        right.push(Span::styled(format!(" {} ", badge.trim_start()), theme.badge));
    }
    frame.render_widget(Line::from(right).right_aligned(), area);
}

fn draw_blank(frame: &mut Frame, area: Rect, look: &Look) {
    let inner = panel(frame, area, "", false, look.theme);
    let mut prose = Prose::new(inner.width);
    prose.gap();
    match look.failure {
        Some(failure) if failure.kind == ErrorKind::Interrupted => {
            prose.marked("!", "Cancelled. R starts again.", look.theme.warning)
        }
        Some(failure) => prose.error(failure, look.theme),
        None => prose.marked(" ", "Reading…", look.theme.faint),
    }
    prose.draw(frame, inner);
}

fn activity(running: &Running, now: Timestamp, theme: &Theme, width: usize) -> Line<'static> {
    const SPINNER: [&str; 8] = ["⠋", "⠙", "⠹", "⠼", "⠴", "⠦", "⠧", "⠏"];
    const GAUGE: usize = 16;
    let text = match &running.event {
        _ if running.cancelling => "Cancelling…".into(),
        Some(Event::Progress(progress)) => {
            let pace = progress.pace(now.duration_since(running.since).unsigned_abs());
            let gauge = bar(progress.done, progress.total, GAUGE);
            format!("{} {gauge:·<GAUGE$} {}{pace}", progress.activity, plural(progress.rows, "row"))
        }
        Some(Event::Doing(text) | Event::Notice(text)) => text.clone(),
        Some(Event::Publishing(id)) => format!("Publishing load {id}"),
        None => "Working…".into(),
    };
    let spinner = SPINNER[(now.as_millisecond() / 100) as usize % SPINNER.len()];
    Line::styled(format!(" {spinner} {}", fit(&text, width - 2)), theme.accent)
}

/// As many of the screen's keys as fit, and always the way to the rest.
fn keys(offers: &[Action], editing: bool, theme: &Theme, width: usize) -> Line<'static> {
    let hint = |action: Action| (binding(action).keys[0], binding(action).label);
    let cells = |(key, label): (&str, &str)| key.width() + label.width() + 3;
    let last = if editing { vec![("ctrl-c", "quit")] } else { vec![hint(Action::Help), hint(Action::Quit)] };
    let mut room = width - last.iter().copied().map(cells).sum::<usize>();
    let fitting = offers
        .iter()
        .map(|&action| hint(action))
        .take_while(|&hint| room.checked_sub(cells(hint)).map(|left| room = left).is_some());
    super::widgets::hints(fitting.chain(last), theme)
}
