//! Preparing a diff or a repair: by which key rows are matched, and which of the table's rows the
//! files stand for.

use super::Preparing;
use crate::formats::reader::ReadLimit;
use crate::model::checks::clock::TimeColumn;
use crate::model::checks::sequence::{Sequence, SequenceNames};
use crate::model::error::{Code, Error, Finding, Result, Setting};
use crate::model::guards::columns;
use crate::model::load::compare::{Comparing, Scope};
use crate::model::load::mapping::Mapping;
use crate::model::load::mode::{Delete, LoadKind, Measure, Mode, Write};
use crate::model::load::rules::Rules;
use crate::model::schema::spec::TableSpec;
use crate::model::source::location::Location;
use crate::ops::tables::Description;
use crate::pipeline::inspect::{Prepared, Replace, incoming_partitions};
use crate::pipeline::request::LoadOperation;
use crate::source::snapshot::{Destination, Snapshot};
use crate::warehouse::Purpose;

/// Enough rows of a text file to show which columns it has.
const ROWS_SAMPLED: usize = 100;

pub async fn prepare(
    preparing: Preparing<'_>,
    load: &LoadOperation,
    kind: LoadKind,
    deletes_extra: bool,
) -> Result<Prepared> {
    let Preparing {
        context,
        request,
        job,
        ..
    } = preparing;
    preparing.report.mode = Some(kind);
    let Description { table, spec, drift } = preparing.describe_table().await?;
    let options = &load.options;
    let mode = options
        .mode
        .or(spec.as_ref().and_then(|spec| spec.mode))
        .unwrap_or_default();
    let with_key =
        |key: &[String]| Rules::new(table.clone(), spec.as_ref(), kind, key, options.policies);
    let stated = with_key(&options.key)?;
    let destination = Destination {
        table: &request.table,
        spec: spec.as_ref(),
        rules: Some(&stated),
    };
    let snapshot = load.source.snapshot(context, destination, job).await?;
    preparing.report.sources = snapshot.coverage.sources();
    let Some(first) = snapshot.files.first() else {
        return Err(Error::new(
            Code::NotFound,
            format!("there is no file to compare {} with", table.name()),
        )
        .hint("Check the source, the date and the filters."));
    };
    let opener = context.opener(spec.as_ref());
    let partitions = incoming_partitions(&stated, &snapshot.files).unwrap_or_default();
    let partition_columns = partitions
        .first()
        .into_iter()
        .flatten()
        .filter_map(|(name, _)| table.position(name));
    let partition_columns: Vec<usize> = partition_columns.collect();

    let mut key = stated.key.clone();
    // A file that cannot be read is for Inspect to report, with all the others.
    if key.is_empty()
        && let Ok(file) = opener
            .open(first.object.clone(), ReadLimit::Sample(ROWS_SAMPLED), job)
            .await
    {
        let supplied = Mapping::new(&stated, file.columns(), &first.partition).targets();
        key = own_key(&stated, spec.as_ref(), &supplied);
    }
    // Such a load keeps a key once in each partition.
    if mode == Mode::ReplacePartition && !key.is_empty() {
        let lacking: Vec<usize> = partition_columns
            .iter()
            .copied()
            .filter(|index| !key.contains(index))
            .collect();
        key.extend(lacking);
    }
    let mut rules = with_key(&table.names(&key))?;
    rules.set_overflows(&options.column_overflows)?;
    if mode == Mode::Merge && !key.is_empty() {
        rules.merge_rows();
    }
    if kind == LoadKind::Diff {
        rules.max_rejects = None;
    }

    let replace = Replace {
        context,
        spec: spec.as_ref(),
        rules: &rules,
        snapshot: &snapshot,
        job,
    };
    let of_source = Box::pin(replace.left_out(false)).await?;
    let is_partial = of_source.is_some();
    let by_partition = !partitions.is_empty() && (is_partial || mode == Mode::ReplacePartition);
    let period = period(&rules, spec.as_ref(), &snapshot).filter(|_| !by_partition);
    let left_out = if by_partition {
        Box::pin(replace.left_out(true)).await?
    } else {
        of_source
    };
    let mut comparing = Comparing {
        scope: if by_partition {
            Scope::Partitions(partitions)
        } else {
            period.clone().unwrap_or(Scope::Table)
        },
        deletes_extra,
        partition_columns,
        omissions: replace.flaws(),
        may_be_outdated: rules.merges && rules.latest_by.is_none() && is_partial,
    };
    let mut findings: Vec<Finding> = drift.iter().map(columns::schema_drift).collect();
    if snapshot.coverage.selection.snapshots.is_some() {
        let older = super::plain::older_snapshot(context, &rules, &snapshot, job).await?;
        findings.extend(older.map(|older| match kind {
            LoadKind::Diff => Finding::warning(Code::NotCompared, older.message),
            _ => older,
        }));
    }
    match left_out {
        Some(_) if period.is_some() => comparing
            .omissions
            .push("rows of that time may have come in the files of other days".into()),
        Some(left_out) => {
            if !deletes_extra
                && may_be_loaded(&preparing, &rules, &snapshot, &left_out.files).await?
            {
                comparing.scope = Scope::NamedRows;
                let message = format!("extra rows are not looked for, because {}", left_out.reason);
                findings.push(
                    Finding::warning(Code::NotCompared, message)
                        .hint("Compare whole partitions, or the whole source."),
                );
            }
            comparing.omissions.push(left_out.reason);
        }
        None => {}
    }
    if key.is_empty() {
        let message =
            "there is no key, so a changed row counts as one missing and one extra".into();
        findings.push(Finding::note(Code::NotCompared, message).remedy(Setting::Key(Vec::new())));
    }
    Ok(Prepared {
        id: preparing.report.begin(context, request, &rules),
        write: if key.is_empty() {
            Write::AllRows
        } else {
            Write::UpdateAndInsert
        },
        rules,
        spec,
        source: load.source.clone(),
        snapshot,
        opener,
        delete: Delete::Nothing,
        creates: false,
        measure: Measure::Local,
        reload: false,
        comparing: Some(comparing),
        follows: None,
        findings,
    })
}

/// The first that the files supply of the primary key, the sequence, and the unique keys without
/// NULLs. Empty if there is none.
fn own_key(rules: &Rules, spec: Option<&TableSpec>, supplied: &[usize]) -> Vec<usize> {
    let table = &rules.table;
    let declared = |primary: bool| {
        let keys = table.keys.iter().filter(move |key| key.primary == primary);
        keys.filter_map(|key| {
            let not_null = |name: &String| {
                table
                    .position(name)
                    .filter(|&index| !table.columns[index].nullable)
            };
            key.columns
                .iter()
                .map(not_null)
                .collect::<Option<Vec<usize>>>()
        })
    };
    let sequence = spec
        .filter(|spec| spec.sequence.is_some())
        .and_then(|spec| Sequence::resolve(table, Some(spec), &SequenceNames::default()).ok());
    let mut keys = declared(true)
        .chain(sequence.map(|sequence| sequence.key()))
        .chain(declared(false));
    keys.find(|key| key.iter().all(|index| supplied.contains(index)))
        .unwrap_or_default()
}

/// The time of the chosen days, where they are the only choice and the table has a time column.
fn period(rules: &Rules, spec: Option<&TableSpec>, snapshot: &Snapshot) -> Option<Scope> {
    let selection = &snapshot.coverage.selection;
    let days = selection.days.filter(|_| selection.partitions.is_empty())?;
    let time = TimeColumn::named(&rules.table, spec, spec?.time_column()?).ok()?;
    Some(Scope::Period(time, days.window()?))
}

/// Whether the table may hold rows of the files that were left out. Those that merely lie
/// `beside` the chosen ones count only if the ledger has loaded from their folder.
async fn may_be_loaded(
    preparing: &Preparing<'_>,
    rules: &Rules,
    snapshot: &Snapshot,
    beside: &[Location],
) -> Result<bool> {
    if beside.is_empty() {
        return Ok(true);
    }
    let Preparing { context, job, .. } = *preparing;
    let session = context.connect(Purpose::Read, job).await?;
    let history = match context.load_history(&session, rules, None).await {
        Err(failure) if failure.code == Code::LedgerPermission => return Ok(true),
        history => history?,
    };
    let folders: std::collections::HashSet<Option<Location>> =
        beside.iter().map(Location::parent).collect();
    let mut loaded = history
        .in_table()
        .map(|(_, object)| Location::local(&object.uri));
    Ok(loaded.any(|file| folders.contains(&file.parent()) && snapshot.position(&file).is_none()))
}
