//! A table's files that the ledger has not seen, and whether their text fits.

use std::collections::BTreeSet;

use super::Issue;
use crate::context::{Context, Job};
use crate::model::error::{Code, Fix, Result, Severity};
use crate::model::load::ledger::FileState;
use crate::model::load::mode::Mode;
use crate::model::schema::table::{Table, Widening};
use crate::model::source::location::{Location, some_files};
use crate::model::source::object::{Object, Totals, locations};
use crate::model::source::selection::Selection;
use crate::model::source::snapshot::SourceFile;
use crate::model::text::{count, plural, size};
use crate::ops::columns::plain_rules;
use crate::ops::profile::{Limits, Profile, ProfileInput, measure};
use crate::ops::tables::Description;
use crate::source::snapshot::{Coverage, Snapshot};
use crate::warehouse::{Session, catalog};

/// The Overview runs unasked, against production, so it leaves anything larger to a key press.
const MAX_BYTES_MEASURED: u64 = 256 << 20;
const MAX_FILES_MEASURED: usize = 200;

/// The files that are waiting to be loaded.
pub struct Waiting {
    pub issue: Issue,
    pub files: BTreeSet<Location>,
    /// The folder that holds them all.
    pub folder: Location,
    pub widenings: Vec<Widening>,
}

/// The newest objects that can be read without being asked to.
fn affordable(mut objects: Vec<Object>) -> Vec<Object> {
    objects.sort_by_key(|object| std::cmp::Reverse(object.modified));
    let mut budget = MAX_BYTES_MEASURED;
    objects.retain(|object| {
        budget
            .checked_sub(object.size)
            .map(|left| budget = left)
            .is_some()
    });
    objects.truncate(MAX_FILES_MEASURED);
    objects
}

async fn unseen(
    context: &Context,
    session: &Session,
    described: &Description,
    source: &str,
    job: &Job,
) -> Result<Vec<Object>> {
    let selection = Selection::excluding(described.spec.as_ref(), &[]);
    let root = context.resolve(source, job).await?;
    // Another database has no files to wait, and is not to be counted unasked.
    if root.location().upstream().is_some() {
        return Ok(Vec::new());
    }
    let roots = vec![root];
    let listing = context.gather(&roots, &selection, job).await?;
    let mut objects = listing.objects;
    let rules = plain_rules(described)?;
    let of_interest = listing.tables.is_empty().then(|| locations(&objects));
    let history = context
        .load_history(session, &rules, of_interest.as_deref())
        .await?;
    let is_empty = catalog::is_empty(session, described.table.name()).await?;
    if !listing.tables.is_empty() && !is_empty {
        let files = objects.iter().cloned().map(SourceFile::from).collect();
        let coverage = Coverage {
            roots,
            selection,
            tables: listing.tables,
            ..Coverage::default()
        };
        let appended =
            Box::pin(Snapshot { files, coverage }.appended(context, &history, &rules)).await?;
        // Once rows have changed, any of a table's files may differ from what was loaded.
        if !appended.refusals.is_empty() {
            return Ok(objects);
        }
        objects = appended.files.into_iter().map(|file| file.object).collect();
    }
    objects.retain(|object| {
        !matches!(
            history.state(object, is_empty),
            FileState::Seen | FileState::Replayed
        )
    });
    Ok(objects)
}

/// The columns with text that is too long, each with how many such values it has.
fn overflows(table: &Table, profile: &Profile) -> Vec<(Widening, u64)> {
    let columns = profile
        .columns
        .iter()
        .filter(|column| column.over(table.unit) > 0);
    let overflows = columns.filter_map(|column| {
        let widening = Widening {
            column: table.columns[table.position(&column.name)?].name.clone(),
            longest: column.text.as_ref()?.by(table.unit).max(),
        };
        Some((widening, column.over(table.unit)))
    });
    overflows.collect()
}

pub async fn find(
    context: &Context,
    session: &Session,
    described: &Description,
    source: &str,
    job: &Job,
) -> Result<Option<Waiting>> {
    let table = &described.table;
    let name = table.name();
    let spec = described.spec.as_ref();
    let objects = unseen(context, session, described, source, job).await?;
    let files: BTreeSet<Location> = objects
        .iter()
        .map(|object| object.location.clone())
        .collect();
    let homes = objects.iter().map(|object| {
        object
            .part()
            .map_or(&object.location, |part| &part.table.root)
    });
    let Some(folder) = Location::common_folder(homes) else {
        return Ok(None);
    };
    let amount = format!(
        "{} ({})",
        plural(files.len(), "file"),
        size(Totals::of(&objects).bytes)
    );
    // A merge would read every file again, and needs only the waiting ones. A replace needs them
    // all, and an append finds them by itself.
    let merges = spec.and_then(|spec| spec.mode) == Some(Mode::Merge);
    let fix = Some(Fix::Load {
        table: name.into(),
        source: merges.then(|| folder.clone()),
    });

    let input = ProfileInput {
        source: folder.clone(),
        opener: context.opener(spec),
        files_listed: objects.len(),
        objects: affordable(objects),
        limits: Some(Limits::of(table)),
    };
    let profile = match measure(input, job).await {
        // The load names every such file, and offers to leave them out.
        Err(failure) if [Code::UnreadableFile, Code::Archived].contains(&failure.code) => {
            let sentence = format!("{name} has {amount} waiting, and one cannot be read");
            let issue = Issue::new(Severity::Refusal, sentence, failure.message, fix);
            return Ok(Some(Waiting {
                issue,
                files,
                folder,
                widenings: Vec::new(),
            }));
        }
        profile => profile?,
    };
    let measured = if profile.files < profile.files_listed {
        format!("; {} measured", count(profile.files))
    } else {
        String::new()
    };
    let overflows = overflows(table, &profile);
    let issue = match overflows.iter().max_by_key(|(_, values)| *values) {
        Some((Widening { column, longest }, _)) => {
            let ty = &table.columns[table.require(column, "a file")?].ty;
            let sentence = format!(
                "{name}: {column} has {} for a {ty}",
                plural(longest, table.unit.noun())
            );
            let values: u64 = overflows.iter().map(|(_, values)| values).sum();
            let detail = format!(
                "{} too long, in {amount} waiting to be loaded{measured}",
                plural(values, "value")
            );
            Issue::new(Severity::Refusal, sentence, detail, fix)
        }
        None => {
            let sentence = format!("{name} has {amount} waiting to be loaded");
            Issue::new(
                Severity::Warning,
                sentence,
                some_files(&files) + &measured,
                fix,
            )
        }
    };
    let widenings = overflows
        .into_iter()
        .map(|(widening, _)| widening)
        .collect();
    Ok(Some(Waiting {
        issue,
        files,
        folder,
        widenings,
    }))
}
