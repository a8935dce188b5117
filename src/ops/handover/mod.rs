//! A committed load as Markdown, for whoever comes on next. It is made from the ledger and the
//! catalog, which hold no value from the data.

mod shift;
use super::overview;
use crate::context::{Context, Job};
use crate::model::choice::Choice;
use crate::model::error::{Code, Error, Result, Severity, Waivable};
use crate::model::load::ledger::{LoadRecord, LoadedObject, Trimmed};
use crate::model::load::load_id::LoadId;
use crate::model::load::mode::Mode;
use crate::model::schema::names::TableRef;
use crate::model::schema::table::Table;
use crate::model::text::flag_values;
use crate::model::text::{count, plural, shell_words, visible};
use crate::ops::overview::{OverviewRequest, TableStatus};
use crate::pipeline::commit_status::{self, CommitStatus};
use crate::warehouse::{Purpose, Session, catalog};

pub use self::shift::shift;

const FILES_NAMED: usize = 10;

/// Fenced by more backticks than it holds, so that no name can end it.
fn fence(text: &str, least: usize) -> String {
    "`".repeat(
        text.split(|c| c != '`')
            .map(|run| run.len() + 1)
            .fold(least, usize::max),
    )
}

fn code(text: &str) -> String {
    let fence = fence(text, 1);
    let space = if text.contains('`') { " " } else { "" };
    format!("{fence}{space}{}{space}{fence}", visible(text))
}

fn block(language: &str, lines: &[String]) -> String {
    let text: String = lines
        .iter()
        .map(|line| format!("{}\n", visible(line)))
        .collect();
    format!(
        "{fence}{language}\n{text}{fence}\n",
        fence = fence(&text, 3)
    )
}

fn section(title: &str, points: Vec<String>, otherwise: &str) -> String {
    let points: String = points.iter().map(|point| format!("- {point}\n")).collect();
    format!(
        "\n## {title}\n\n{}",
        if points.is_empty() {
            format!("{otherwise}\n")
        } else {
            points
        }
    )
}

/// A table's issues by their sentences alone, since a detail may quote data.
fn open_issues(status: &TableStatus) -> impl Iterator<Item = String> {
    let issues = status
        .issues
        .iter()
        .filter(|issue| issue.severity < Severity::Note);
    issues.map(|issue| {
        let symptoms = issue
            .symptoms
            .iter()
            .map(|symptom| format!("\n  - {}", code(symptom)));
        code(&issue.sentence) + &symptoms.collect::<String>()
    })
}

/// What would keep the load's problem from coming back. `table` is `None` if it is gone.
fn lasting_fix(session: &Session, table: Option<&Table>, load: &LoadRecord) -> String {
    let still_narrow = |trim: &Trimmed| {
        let table = table?;
        let column = &table.columns[table.position(&trim.column)?];
        (u64::from(column.ty.limit()?) < trim.longest).then(|| {
            session
                .sql()
                .widen(table.name(), column, trim.longest)
                .into()
        })
    };
    let fixes: Vec<String> = load.trimmed.iter().filter_map(still_narrow).collect();
    match (fixes.is_empty(), load.trimmed.is_empty()) {
        (false, _) => block("sql", &fixes),
        (true, false) => "The trimmed columns have been widened since.\n".into(),
        (true, true) if load.rows.rejected > 0 || load.mode == "replay" => {
            "Find out upstream why these rows did not load by themselves.\n".into()
        }
        (true, true) if !flag_values(&load.command, "--exclude").is_empty() => {
            "Have the files that were left out written again. If they are no data, list them under \
 `exclude:` in the schema file.\n"
                .into()
        }
        (true, true)
            if !flag_values(&load.command, "--allow").is_empty() || load.rejects_file.is_some() =>
        {
            "Remove the cause above, or the next load will stop at it.\n".into()
        }
        (true, true) => "None is needed.\n".into(),
    }
}

pub async fn write(context: &Context, id: &LoadId, job: &Job) -> Result<String> {
    let CommitStatus::Committed(load, objects) = commit_status::find(context, id, job).await?
    else {
        return Err(Error::new(
            Code::LoadId,
            format!("load {id} has not committed, so there is nothing to hand over"),
        )
        .remedy(context.ask_history(id)));
    };
    let session = context.connect(Purpose::Read, job).await?;
    let named: TableRef = load.table.parse()?;
    let table = catalog::find(&session, &named).await?;
    let only = OverviewRequest {
        only: Some(named),
        ..OverviewRequest::default()
    };
    let night = overview::read_whole(context, &only, job).await?;
    let issues = night.tables.iter().flat_map(open_issues);
    let fix = lasting_fix(&session, table.as_ref(), &load);
    let rows = load.rows;
    let counts = [
        rows.read,
        rows.loaded,
        rows.rejected,
        rows.skipped,
        rows.updated,
        rows.deleted,
    ]
    .map(count)
    .join(" | ");
    Ok([
        format!("# Handover: {}\n", code(&load.table)),
        section(
            "Cause",
            causes(&load),
            "None: the rows went in as they came.",
        ),
        section("What was done", done(&load, &objects), ""),
        format!(
            "\n## Counts\n\n| Read | Loaded | Rejected | Skipped | Updated | Deleted |\n\
             |--:|--:|--:|--:|--:|--:|\n| {counts} |\n"
        ),
        section(
            "What remains",
            remains(context, &load).chain(issues).collect(),
            "Nothing that dunnage can see.",
        ),
        format!("\n## The lasting fix\n\n{fix}"),
        format!(
            "\n## The same as a command\n\n{}",
            block("sh", std::slice::from_ref(&load.command))
        ),
    ]
    .concat())
}

/// What the operator had to tell the load, which is as much a cause as what it met.
fn interventions(load: &LoadRecord) -> Vec<String> {
    let excluded = flag_values(&load.command, "--exclude").into_iter();
    let excluded =
        excluded.map(|files| format!("The load was told to leave out {}.", code(&files)));
    let allowed = flag_values(&load.command, "--allow")
        .into_iter()
        .filter_map(|word| Waivable::from_word(&word));
    let allowed = allowed.map(|guard| {
        format!(
            "The guard {} was overruled, to {}.",
            code(guard.word()),
            guard.meaning()
        )
    });
    let reloaded = shell_words(&load.command)
        .iter()
        .any(|word| word == "--reload");
    let reloaded =
        reloaded.then(|| "The load was told to ignore what the ledger had seen.".to_owned());
    excluded.chain(allowed).chain(reloaded).collect()
}

fn causes(load: &LoadRecord) -> Vec<String> {
    let missing = (load.mode == "replay").then(|| {
        format!(
            "{} had reached the lake and not the table.",
            plural(load.rows.loaded, "row")
        )
    });
    let long = load.trimmed.iter().map(|trim| {
        let values = plural(trim.rows, "value");
        let limit = plural(trim.limit, trim.unit.noun());
        format!(
            "{values} of {} did not fit its {limit}; the longest had {}.",
            code(&trim.column),
            count(trim.longest)
        )
    });
    let bad = load
        .rejects_file
        .as_ref()
        .map(|_| "Some values could not be loaded as they came.".into());
    let restored = load
        .restores
        .iter()
        .filter(|done| done.restore_id == load.load_id);
    let restored = restored.map(|done| {
        format!(
            "Load {} had trimmed {}.",
            code(&done.load_id),
            code(&done.column)
        )
    });
    let skipped = (load.rows.skipped > 0 && Mode::from_word(&load.mode).is_some()).then(|| {
        format!(
            "The load skipped {}, for a key that the table or another row had.",
            plural(load.rows.skipped, "row")
        )
    });
    missing
        .into_iter()
        .chain(restored)
        .chain(interventions(load))
        .chain(long)
        .chain(bad)
        .chain(skipped)
        .collect()
}

fn done(load: &LoadRecord, objects: &[LoadedObject]) -> Vec<String> {
    let mut files: String = objects
        .iter()
        .take(FILES_NAMED)
        .map(|object| format!("\n  - {}", code(&object.uri)))
        .collect();
    files.extend(
        (objects.len() > FILES_NAMED)
            .then(|| format!("\n  - and {} more", count(objects.len() - FILES_NAMED))),
    );
    let id = code(&load.load_id);
    let who = format!("{} as {}", code(&load.operator), code(&load.database_user));
    vec![
        format!(
            "Load {id} ({}) committed at {}, by {who}.",
            load.mode, load.committed_at
        ),
        format!("It read {}:{files}", plural(objects.len(), "file")),
    ]
    .into_iter()
    .take(if objects.is_empty() { 1 } else { 2 })
    // A dismissal's reason is a person's own text.
    .chain(load.sequels().iter().map(|sentence| code(sentence)))
    .collect()
}

fn remains(context: &Context, load: &LoadRecord) -> impl Iterator<Item = String> {
    let excluded = flag_values(&load.command, "--exclude").into_iter();
    let excluded =
        excluded.map(|files| format!("This load brought in no row of {}.", code(&files)));
    let trimmed = load.unrestored().map(|trim| {
        format!(
            "This load stored {} of {} shortened. Once the column is wider, {} puts them back.",
            plural(trim.rows, "value"),
            code(&trim.column),
            code(&context.command("restore", &load.load_id, []))
        )
    });
    excluded
        .chain(trimmed)
        .chain((load.open_rejects() > 0).then(|| {
            format!(
                "Once its rejected rows fit, {} loads them.",
                code(&context.command("retry", &load.load_id, []))
            )
        }))
        .chain(load.rejects_file.iter().map(|path| {
            format!(
                "What was set aside, {} among it, is in {}.",
                plural(load.rows.rejected, "whole row"),
                code(path)
            )
        }))
}
