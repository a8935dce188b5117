//! The frame around every screen: tabs, heading, status line and footer, and the states that all
//! screens share while they wait or after they fail.

use jiff::Timestamp;
use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::text::{Line, Span};
use unicode_width::UnicodeWidthStr;

use super::actions::Action;
use super::app::App;
use super::screen::{DrawContext, Screen, Tab};
use super::screens::WIDE;
use super::slot::Running;
use super::theme::Theme;
use super::widgets::{WrappedText, hints, panel};
use crate::context::Event;
use crate::model::error::ErrorKind;
use crate::model::text::{bar, fit, fit_end, plural};

const MIN_SIZE: (u16, u16) = (60, 16);
const BRAND: &str = " dunnage ";

pub fn draw(app: &mut App, frame: &mut Frame) {
    let whole = frame.area();
    let theme = &app.theme();
    frame.buffer_mut().set_style(whole, theme.text);
    app.buttons.clear();
    app.codes.get_mut().clear();
    app.is_too_small = whole.width < MIN_SIZE.0 || whole.height < MIN_SIZE.1;
    if app.is_too_small {
        let mut wrapped = WrappedText::new(whole.width);
        let quit = app.preferences.keys.key(Action::Quit);
        wrapped.text(
            &format!(
                "dunnage needs {}×{} or more. {quit} quits.",
                MIN_SIZE.0, MIN_SIZE.1
            ),
            theme.strong,
        );
        return wrapped.draw(frame, whole);
    }
    let line = Constraint::Length(1);
    let [tabs, heading, body, status, footer] =
        Layout::vertical([line, line, Constraint::Fill(1), line, line]).areas(whole);
    draw_tabs(app, frame, tabs, theme);
    app.shown().panes();
    let offers = &app.shown().offers();

    let App {
        stacks,
        environment,
        preferences,
        now,
        tab,
        remark,
        codes,
        ..
    } = app;
    let Some(slot) = stacks[*tab as usize].last_mut() else {
        return;
    };
    let (subject, summary) = slot.screen.heading();
    let subject = fit_end(
        &subject,
        usize::from(heading.width).saturating_sub(summary.width() + 4),
    );
    frame.render_widget(Line::styled(format!(" {subject}"), theme.strong), heading);
    frame.render_widget(
        Line::raw(format!("{} ", fit(&summary, heading.width.into()))).right_aligned(),
        heading,
    );
    let busy = slot.running.is_some();
    let failure = slot.failure.as_ref();
    let generation = slot.generation;
    let draw_context = DrawContext {
        theme,
        environment,
        keys: &preferences.keys,
        offers,
        now: *now,
        generation,
        busy,
        failure,
        codes,
    };
    let is_blank = slot.screen.is_blank();
    if is_blank {
        draw_blank(frame, body, &draw_context)
    } else if slot.screen.is_plain_list() && body.width >= WIDE {
        draw_with_preview(slot.screen.as_mut(), frame, body, &draw_context)
    } else {
        slot.screen.draw(frame, body, &draw_context)
    }

    let width = usize::from(status.width) - 2;
    let line = match (
        &remark,
        &slot.running,
        failure.filter(|_| !is_blank && !slot.screen.shows_failure()),
    ) {
        (Some(remark), ..) => Line::styled(format!(" {}", fit(remark, width)), theme.accent),
        (_, Some(running), _) => activity(running, *now, theme, width),
        (.., Some(failure)) if failure.kind() == ErrorKind::Interrupted => Line::styled(
            format!(
                " Cancelled; this is incomplete. {} starts again.",
                draw_context.keys.key(Action::Refresh)
            ),
            theme.warning,
        ),
        (.., Some(failure)) => Line::styled(
            format!(" ✗ {}", fit(&failure.message, width - 2)),
            theme.danger,
        ),
        _ => Line::default(),
    };
    frame.render_widget(line, status);
    match &mut app.dialog {
        Some(open) => open
            .dialog
            .draw(frame, body, footer, theme, &app.preferences.keys),
        None => draw_footer(app, frame, footer, theme),
    }
}

/// Where there is too little room, the program's name gives way and then the tabs' titles, but
/// never the environment.
fn draw_tabs(app: &mut App, frame: &mut Frame, area: Rect, theme: &Theme) {
    let environment = &app.environment;
    let room = usize::from(area.width);
    let state = [
        (environment.protected, " protected"),
        (environment.read_only, " read-only"),
    ];
    let state: String = state
        .into_iter()
        .filter_map(|(applies, word)| applies.then_some(word))
        .collect();
    let name = fit(
        &environment
            .name
            .as_deref()
            .unwrap_or_default()
            .to_uppercase(),
        12,
    );
    let badge = Some(format!(" {} ", format!("{name}{state}").trim()))
        .filter(|badge| !badge.trim().is_empty())
        .unwrap_or_default();
    let label = |tab: Tab, titled: bool| {
        let (open, close) = if tab == app.tab {
            ("[", "]")
        } else {
            (" ", " ")
        };
        let title = if titled || tab == app.tab {
            format!(" {}", tab.title())
        } else {
            String::new()
        };
        format!(
            "{open}{}{title}{close}",
            app.preferences.keys.key(Action::Tab(tab))
        )
    };
    let wanted = Tab::ALL
        .map(|tab| label(tab, true).width())
        .iter()
        .sum::<usize>()
        + badge.width();
    let brand = if wanted + BRAND.len() <= room {
        BRAND
    } else {
        ""
    };
    let mut line = Line::from(Span::styled(brand, theme.accent.bold()));
    let mut buttons = Vec::new();
    for tab in Tab::ALL {
        let label = Span::styled(
            label(tab, wanted <= room),
            if tab == app.tab {
                theme.strong
            } else {
                theme.faint
            },
        );
        buttons.push((
            Rect {
                x: area.x + line.width() as u16,
                width: label.width() as u16,
                ..area
            },
            Action::Tab(tab),
        ));
        line.push_span(label);
    }
    let spare = room.saturating_sub(line.width() + badge.width() + 2);
    let warehouse = environment
        .warehouse_name
        .as_deref()
        .filter(|label| label.width() <= spare || (badge.is_empty() && spare > 12));
    let warehouse = Span::styled(
        warehouse
            .map(|label| fit(label, spare) + " ")
            .unwrap_or_default(),
        theme.faint,
    );
    frame.render_widget(line, area);
    frame.render_widget(
        Line::from(vec![warehouse, Span::styled(badge, theme.badge)]).right_aligned(),
        area,
    );
    app.buttons.extend(buttons);
}

fn draw_with_preview(
    screen: &mut dyn Screen,
    frame: &mut Frame,
    area: Rect,
    draw_context: &DrawContext,
) {
    let [list, preview] =
        Layout::horizontal([Constraint::Fill(3), Constraint::Fill(2)]).areas(area);
    screen.draw(frame, list, draw_context);
    let values = screen
        .detail()
        .or_else(|| Some(screen.panes().pop()?.cursor()?.selected.clone()));
    let inner = panel(frame, preview, "Selected", false, draw_context.theme);
    let mut wrapped = WrappedText::new(inner.width);
    wrapped.pairs(&values.unwrap_or_default(), draw_context.theme);
    wrapped.draw(frame, inner);
}

fn draw_blank(frame: &mut Frame, area: Rect, draw_context: &DrawContext) {
    let inner = panel(frame, area, "", false, draw_context.theme);
    let mut wrapped = WrappedText::new(inner.width);
    let again = draw_context.keys.key(Action::Refresh);
    wrapped.gap();
    match draw_context.failure {
        Some(failure) if failure.kind() == ErrorKind::Interrupted => wrapped.marked(
            "!",
            &format!("Cancelled. {again} starts again."),
            draw_context.theme.warning,
        ),
        Some(failure) => {
            wrapped.error(failure, draw_context);
            wrapped.gap();
            wrapped.marked(
                " ",
                &format!("{again} tries again, with a new login."),
                draw_context.theme.faint,
            );
        }
        None => wrapped.marked(
            " ",
            &format!(
                "Reading… Other tabs work meanwhile, and {} cancels.",
                draw_context.keys.key(Action::Cancel)
            ),
            draw_context.theme.faint,
        ),
    }
    wrapped.draw(frame, inner);
}

/// As many of the screen's keys as fit, and always the way to the rest.
fn draw_footer(app: &mut App, frame: &mut Frame, area: Rect, theme: &Theme) {
    let offers = app.shown().offers();
    let is_editing = app.shown().screen.editor().is_some();
    let keys = &app.preferences.keys;
    let hint = |action: Action| {
        hints(
            [(keys.key(action), action.binding().label)].into_iter(),
            theme,
        )
    };
    let last: &[Action] = if is_editing {
        &[]
    } else {
        &[Action::Palette, Action::Help, Action::Quit]
    };
    let mut room = usize::from(area.width)
        .saturating_sub(last.iter().map(|action| hint(*action).width()).sum());
    let fitting = offers.iter().take_while(|action| {
        room.checked_sub(hint(**action).width())
            .map(|left| room = left)
            .is_some()
    });
    let mut left = area.x;
    for &action in fitting.chain(last) {
        let viewport = Rect {
            x: left,
            width: hint(action).width() as u16,
            ..area
        }
        .intersection(area);
        frame.render_widget(hint(action), viewport);
        app.buttons.push((viewport, action));
        left = viewport.right();
    }
}

fn activity(running: &Running, now: Timestamp, theme: &Theme, width: usize) -> Line<'static> {
    const SPINNER: [&str; 8] = ["⠋", "⠙", "⠹", "⠼", "⠴", "⠦", "⠧", "⠏"];
    const GAUGE: usize = 16;
    let text = match &running.event {
        _ if running.cancelling => "Cancelling…".into(),
        Some(Event::Progress(progress)) => {
            let pace = progress.pace(now.duration_since(running.since).unsigned_abs());
            let gauge = bar(progress.done, progress.total, GAUGE);
            format!(
                "{} {gauge:·<GAUGE$} {}{pace}",
                progress.activity,
                plural(progress.rows, "row")
            )
        }
        Some(Event::Doing(text) | Event::Notice(text)) => text.clone(),
        Some(Event::Publishing(id)) => format!("Publishing load {id}"),
        None => "Working…".into(),
    };
    let spinner = SPINNER[(now.as_millisecond() / 100) as usize % SPINNER.len()];
    Line::styled(
        format!(" {spinner} {}", fit(&text, width - 2)),
        theme.accent,
    )
}
