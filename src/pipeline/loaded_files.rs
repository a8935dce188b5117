//! What an append learns from the ledger: which files are new, and what has become of those that
//! were loaded.

use std::collections::HashSet;

use futures_util::{StreamExt, stream};

use crate::context::{Context, Job};
use crate::formats::conform::partition_of;
use crate::lake::ListEntry;
use crate::model::error::Waivable;
use crate::model::error::{Error, Finding, Result};
use crate::model::guards::state;
use crate::model::load::ledger::LoadFilter;
use crate::model::load::ledger::LoadHistory;
use crate::model::load::ledger::LoadedObject;
use crate::model::load::mode::LoadKind;
use crate::model::load::rewrites::{Earlier, FileRows, Incoming};
use crate::model::load::rules::Rules;
use crate::model::load::run::RunFilter;
use crate::model::schema::assignment::Assignment;
use crate::model::source::location::Location;
use crate::model::source::object::EXCLUDED;
use crate::model::source::snapshot::SourceFile;
use crate::model::text::some_of;
use crate::source::commits::Appended;
use crate::source::snapshot::{Coverage, Snapshot};
use crate::warehouse::{Session, catalog};

/// Of the loaded files outside the source, this many of the newest are looked for, and one in each
/// of as many folders.
const LOOKUPS: usize = 32;

/// The ledger's word on the files of a source.
pub struct LoadedFiles {
    /// The files still to load.
    pub new_files: Vec<SourceFile>,
    pub refusals: Vec<Finding>,
    pub table_is_empty: bool,
    /// Only a person's word says that the table lacks the new files' rows, and no key would notice.
    pub rests_on_baseline: bool,
    /// For an append without a key, the loaded files that the listing accounts for.
    pub earlier: Earlier,
    /// And those that lie where it did not look, newest first.
    elsewhere: Vec<FileRows>,
}

pub async fn consult(
    context: &Context,
    session: &Session,
    rules: &Rules,
    snapshot: &Snapshot,
    reload: bool,
) -> Result<LoadedFiles> {
    let watches_rewrites = rules.key.is_empty() && !reload && rules.kind != LoadKind::Baseline;
    let locations: Vec<&Location> = snapshot.objects().map(|object| &object.location).collect();
    let of_interest = Some(locations.as_slice())
        .filter(|_| !watches_rewrites && snapshot.coverage.tables.is_empty());
    let mut table_is_empty = catalog::is_empty(session, rules.table.name()).await?;
    let mut history = context.load_history(session, rules, of_interest).await?;
    // Without the lock, a first load can commit between these questions, and its rows would seem a
    // stranger's.
    if table_is_empty && !catalog::is_empty(session, rules.table.name()).await? {
        table_is_empty = false;
        history = context.load_history(session, rules, of_interest).await?;
    }
    let Appended {
        files,
        mut refusals,
    } = if table_is_empty || reload || rules.kind == LoadKind::Baseline {
        Appended {
            files: snapshot.files_with_reach(),
            refusals: Vec::new(),
        }
    } else {
        Box::pin(snapshot.appended(context, &history, rules)).await?
    };
    let (mut new_files, of_ledger) =
        state::new_files(&files, &history, table_is_empty, rules, reload);
    // Nothing is gained by reading files for an append that cannot be.
    new_files.retain(|_| refusals.is_empty());
    refusals.extend(of_ledger);
    if new_files.is_empty() && refusals.is_empty() && rules.kind != LoadKind::Baseline {
        new_files = of_other_parts(context, session, rules, &history, &files).await?;
        refusals.extend((!new_files.is_empty()).then(|| {
            let files = some_of(new_files.iter().map(|file| file.object.location.name()));
            let message =
                format!("{files} has been loaded, but not with this `sheet` or `records`");
            let hint = "The ledger knows files, and not their parts.";
            Finding::refusal(Waivable::LedgerStale, message, hint)
        }));
    }
    let mut found = LoadedFiles {
        new_files,
        refusals,
        table_is_empty,
        rests_on_baseline: history.rests_on_baseline && watches_rewrites && !table_is_empty,
        earlier: Earlier::default(),
        elsewhere: Vec::new(),
    };
    if watches_rewrites && !table_is_empty && !found.new_files.is_empty() {
        found.locate(&history, rules, snapshot);
    }
    Ok(found)
}

/// The seen `files` of which another sheet is asked for now. They must not pass for loaded.
async fn of_other_parts(
    context: &Context,
    session: &Session,
    rules: &Rules,
    history: &LoadHistory,
    files: &[SourceFile],
) -> Result<Vec<SourceFile>> {
    let chooses_part = |it: &&Assignment| ["sheet", "records"].contains(&it.key.as_str());
    let assignments = context.settings.schemas.assignments();
    let Some(asked) = assignments.iter().find(chooses_part) else {
        return Ok(Vec::new());
    };
    let filter = RunFilter {
        tables: vec![rules.table.name().to_string()],
        per_table: i32::MAX as usize,
        ..RunFilter::default()
    };
    let mut loads = context
        .ledger(session)
        .loads(LoadFilter::Runs(&filter), filter.per_table)
        .await?;
    loads.retain(|load| {
        load.table_id == rules.table.summary.id
            && !load.is_baseline()
            && !load.assignments().contains(asked)
    });
    let others: HashSet<u64> = loads.iter().map(|load| load.ordinal).collect();
    let is_of_another = |file: &&SourceFile| {
        let loaded = history.objects.get(file.object.location.as_str());
        loaded.is_some_and(|(load, _)| others.contains(load))
    };
    Ok(files.iter().filter(is_of_another).cloned().collect())
}

impl LoadedFiles {
    /// Sorts the files whose rows are in the table by what the snapshot shows of them.
    fn locate(&mut self, history: &LoadHistory, rules: &Rules, snapshot: &Snapshot) {
        let Coverage {
            roots, selection, ..
        } = &snapshot.coverage;
        let roots: HashSet<&Location> = roots.iter().map(ListEntry::location).collect();
        let excluded: HashSet<&Location> = snapshot.coverage.skipped_as(EXCLUDED).collect();
        // A table's log says what became of its files.
        let has_log = |loaded: &LoadedObject| {
            let mark = loaded.table.as_ref().filter(|mark| mark.version.is_some());
            mark.is_some_and(|mark| {
                snapshot
                    .coverage
                    .tables
                    .iter()
                    .any(|table| table.root.as_str() == mark.uri)
            })
        };
        for (load, loaded) in history.in_table().filter(|(_, loaded)| !has_log(loaded)) {
            let location = Location::local(&loaded.uri);
            let was_listed = selection.admits(&location)
                && location.folders().any(|folder| roots.contains(&folder));
            let list = if snapshot.position(&location).is_some() || excluded.contains(&location) {
                &mut self.earlier.remaining
            } else if was_listed {
                &mut self.earlier.gone
            } else {
                &mut self.elsewhere
            };
            let partition = partition_of(rules, &loaded.values());
            list.push(FileRows {
                location,
                partition,
                size: loaded.size,
                rows: loaded.rows,
                load,
            });
        }
        self.earlier
            .gone
            .sort_by(|a, b| a.location.cmp(&b.location));
        self.elsewhere
            .sort_by(|a, b| (b.load, &b.location).cmp(&(a.load, &a.location)));
    }
    /// Adds what a few lookups show of the files outside the source, since a compaction may write
    /// to a new folder.
    pub async fn look_elsewhere(
        self,
        context: &Context,
        incoming: &Incoming<'_>,
        job: &Job,
    ) -> Result<Earlier> {
        let Self {
            mut earlier,
            mut elsewhere,
            ..
        } = self;
        // Files of other partitions matter only as witnesses that old files are left where they
        // are.
        if earlier.gone.is_empty() {
            elsewhere.retain(|file| incoming.could_repeat(&file.partition));
        }
        let is_from_a_new_place =
            earlier.remaining.is_empty() && incoming.is_from_a_new_place(&elsewhere);
        let mut older = elsewhere.split_off(LOOKUPS.min(elsewhere.len()));
        let mut folders = HashSet::new();
        elsewhere.extend(older.extract_if(.., |file| {
            folders.len() < LOOKUPS && folders.insert(file.location.parent())
        }));
        // There are too many to look for them all, so wherever a compaction may have written, the
        // rows decide.
        if is_from_a_new_place {
            earlier.gone.extend(older);
        }
        let lookups = stream::iter(elsewhere).map(|file| async move {
            // A file that cannot be looked for may be gone, and comparing rows is the safe way to
            // find out.
            (
                matches!(
                    context.lake.resolve(file.location.as_str()).await,
                    Ok(ListEntry::Object(_))
                ),
                file,
            )
        });
        let found = job
            .cancel
            .run_until_cancelled(lookups.buffered(LOOKUPS).collect::<Vec<_>>())
            .await;
        for (is_there, file) in found.ok_or_else(Error::interrupted)? {
            if is_there {
                earlier.remaining.push(file)
            } else {
                earlier.gone.push(file)
            }
        }
        Ok(earlier)
    }
}
