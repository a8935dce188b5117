//! One table of the Overview, as a row and in detail.

use ratatui::style::Style;
use ratatui::text::Span;

use crate::model::checks::window::minute;
use crate::model::error::{Fix, Severity};
use crate::model::load::night::{open_failure, rows_against_usual};
use crate::model::load::run::Run;
use crate::model::text::{age, count, fit, plural};
use crate::ops::overview::{Issue, TableStatus};
use crate::tui::actions::Action;
use crate::tui::screen::{DrawContext, Tab};
use crate::tui::widgets::{Column, Row, WrappedText};

const RUNS_IN_STRIP: usize = 7;

/// The room for rejects and trims goes to the problem unless some table has any.
pub fn columns(shows_losses: bool) -> Vec<Column> {
    let first = [
        Column::Name("table"),
        Column::Number("runs", RUNS_IN_STRIP),
        Column::Number("newest", 0),
        Column::Number("usual", 0),
    ];
    let losses = shows_losses.then_some(Column::Number("rej/trim", 0));
    first
        .into_iter()
        .chain(losses)
        .chain([Column::Text("problem")])
        .collect()
}

/// What a sentence says of its table, without the table's name.
fn brief<'a>(status: &TableStatus, sentence: &'a str) -> &'a str {
    sentence
        .strip_prefix(&status.name)
        .unwrap_or(sentence)
        .trim_start_matches([':', ' '])
}

/// The strip has said already that the run failed, so this says why.
fn problem(status: &TableStatus, issue: &Issue) -> String {
    match open_failure(&status.runs) {
        Some(run) if matches!(issue.fix, Some(Fix::Reopen(_))) => {
            run.cause().trim_start_matches("column ").to_owned()
        }
        _ => brief(status, &issue.sentence).to_owned(),
    }
}

/// `schema` is left off the table's name.
pub fn row(
    status: &TableStatus,
    schema: &str,
    shows_losses: bool,
    draw_context: &DrawContext,
) -> Row {
    let theme = draw_context.theme;
    let (mark, style) = match status.worst() {
        Some(Severity::Note) | None if !status.is_checked => ("…", theme.faint),
        Some(Severity::Note) => (Severity::Note.mark(), Style::new()),
        Some(severity) => (severity.mark(), theme.of(severity)),
        None if !status.has_schema_file => ("·", Style::new()),
        None => ("✓", Style::new()),
    };
    let strip = status
        .runs
        .iter()
        .take(RUNS_IN_STRIP)
        .rev()
        .map(|run| run.outcome.mark());
    let rows = rows_against_usual(&status.runs);
    let share = rows.and_then(|(rows, usual)| Some(rows.saturating_mul(100) / usual?));
    let lost = [status.open_rejects(), status.open_trims()];
    let problem = match status.issues.as_slice() {
        [] if !status.is_checked => "not checked yet".into(),
        [] if !status.has_schema_file => "no schema file".into(),
        [] => String::new(),
        [only] => problem(status, only),
        [worst, others @ ..] => format!("(+{}) {}", others.len(), problem(status, worst)),
    };
    let mut cells = vec![
        format!(
            "{mark} {}",
            status.name.strip_prefix(schema).unwrap_or(&status.name)
        ),
        strip.collect(),
        age(status.newest_row, draw_context.now),
        share.map(|share| format!("{share}%")).unwrap_or_default(),
    ];
    cells.extend(shows_losses.then(|| {
        if lost == [0, 0] {
            String::new()
        } else {
            lost.map(count).join("/")
        }
    }));
    cells.push(problem);
    Row::styled(cells, style)
        .ranked(1, status.runs.first().map(|run| run.ended_at.as_second()))
        .ranked(2, status.newest_row.map(|time| time.as_second()))
        .ranked(3, share)
        .ranked(4, shows_losses.then_some(lost[0] + lost[1]))
}

fn write_issue(
    wrapped: &mut WrappedText,
    status: &TableStatus,
    issue: &Issue,
    is_chosen: bool,
    draw_context: &DrawContext,
) {
    let theme = draw_context.theme;
    wrapped.marked(
        issue.severity.mark(),
        &issue.sentence,
        theme.of(issue.severity),
    );
    if !is_chosen {
        return;
    }
    if let Some(fix) = &issue.fix {
        wrapped.key(Action::Fix, fix.purpose(), draw_context);
    }
    wrapped.marked(" ", &issue.detail, theme.faint);
    for symptom in &issue.symptoms {
        wrapped.marked(
            " ",
            &format!("Also: {}", brief(status, symptom)),
            theme.faint,
        );
    }
}

fn write_run(wrapped: &mut WrappedText, run: &Run, draw_context: &DrawContext) {
    let theme = draw_context.theme;
    let result = match &run.commit {
        Some(load) => format!("{}, {}", load.mode, plural(load.rows.loaded, "row")),
        None if run.outcome.is_failure() => format!("{}: {}", run.outcome.label(), run.cause()),
        None => run.outcome.label().into(),
    };
    let style = if run.outcome.is_failure() {
        theme.danger
    } else {
        theme.good
    };
    let text = fit(
        &format!("{}  {result}", minute(run.started_at)),
        wrapped.width().saturating_sub(4),
    );
    wrapped.line(vec![
        Span::styled(format!(" {} ", run.outcome.mark()), style),
        Span::styled(text, theme.faint),
    ]);
}

/// The chosen issue comes first, so that it is in view however small the pane is.
pub fn detail(
    wrapped: &mut WrappedText,
    status: &TableStatus,
    chosen: usize,
    draw_context: &DrawContext,
) {
    let theme = draw_context.theme;
    let issues = status
        .issues
        .iter()
        .cycle()
        .skip(chosen)
        .take(status.issues.len());
    for (nth, issue) in issues.enumerate() {
        write_issue(wrapped, status, issue, nth == 0, draw_context);
    }
    match (status.is_checked, status.has_schema_file) {
        (false, _) => wrapped.marked("…", "It has not been checked yet.", theme.faint),
        _ if !status.issues.is_empty() => {}
        (true, true) => wrapped.marked(
            "✓",
            "Nothing is waiting, missing, stale or drifting.",
            theme.good,
        ),
        (true, false) => wrapped.marked(
            "·",
            "It has no schema file, so only its runs are known.",
            theme.faint,
        ),
    }
    let newest = status
        .newest_row
        .map(|time| format!("The newest row is from {} UTC.", minute(time)));
    let rows = rows_against_usual(&status.runs).map(|(rows, usual)| {
        let usual = usual.map(|usual| format!(", against a usual {}", count(usual)));
        format!(
            "The last load brought {}{}.",
            plural(rows, "row"),
            usual.unwrap_or_default()
        )
    });
    if newest.is_some() || !status.runs.is_empty() {
        wrapped.gap();
    }
    newest
        .iter()
        .chain(&rows)
        .for_each(|fact| wrapped.text(fact, Style::new()));
    status
        .runs
        .iter()
        .for_each(|run| write_run(wrapped, run, draw_context));
}

/// For a console that has no table to show.
pub fn how_to_begin(wrapped: &mut WrappedText, draw_context: &DrawContext) {
    let theme = draw_context.theme;
    let key = |action: Action| draw_context.keys.key(action);
    wrapped.gap();
    wrapped.text(
        "There are no schema files here, so there is nothing to check unasked.",
        theme.strong,
    );
    wrapped.gap();
    wrapped.marked(
        key(Action::Adopt),
        "Find the feeds of your tables in a lake, and write their schema files.",
        theme.accent,
    );
    let lake = format!(
        "Lake: browse files. There, {} opens an s3:// URI, {} draws lengths and {} writes a \
         schema file.",
        key(Action::GoTo),
        key(Action::Lengths),
        key(Action::NewTable)
    );
    wrapped.marked(key(Action::Tab(Tab::Lake)), &lake, theme.accent);
    let warehouse = match &draw_context.environment.warehouse {
        Some(warehouse) => format!(
            "Tables: browse {warehouse}. On a table, {} writes its schema file.",
            key(Action::SchemaFile)
        ),
        None => "Tables: needs PGHOST and PGDATABASE, or a `warehouse` in dunnage.yaml.".into(),
    };
    wrapped.marked(key(Action::Tab(Tab::Tables)), &warehouse, theme.accent);
    wrapped.gap();
    if draw_context.environment.has_config {
        return wrapped.text(
            "Every table with a file in schemas/ is checked here.",
            theme.faint,
        );
    }
    wrapped.text(
        "Every table with a file in schemas/ is checked here. To begin, run: dunnage init",
        theme.faint,
    );
    wrapped.text(
        "To see a failed morning without any set-up, run: dunnage demo",
        theme.faint,
    );
}
