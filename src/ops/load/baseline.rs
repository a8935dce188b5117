//! Preparing a baseline, and its undo. Both write only to the ledger.

use jiff::civil::Date;

use super::Preparing;
use crate::model::error::{Code, Error, Finding, Result};
use crate::model::load::ledger::LoadRecord;
use crate::model::load::mode::{Delete, LoadKind, Measure, Write};
use crate::model::load::rules::{Policies, Rules};
use crate::model::load::undo::WayBack;
use crate::model::source::object::Object;
use crate::model::source::selection::{Days, dated_span};
use crate::model::source::snapshot::{FileSelection, Source};
use crate::model::text::plural;
use crate::ops::tables::Description;
use crate::pipeline::inspect::Prepared;
use crate::pipeline::plan::Following;
use crate::source::snapshot::{Destination, Snapshot};
use crate::warehouse::Purpose;
use crate::warehouse::catalog;

fn ledger_only(preparing: Preparing<'_>, rules: Rules) -> Prepared {
    let Preparing {
        context,
        request,
        report,
        ..
    } = preparing;
    Prepared {
        id: report.begin(context, request, &rules),
        rules,
        spec: None,
        source: Source::Recorded(Vec::new()),
        snapshot: Snapshot::default(),
        opener: context.opener(None),
        delete: Delete::Nothing,
        write: Write::NoRows,
        creates: false,
        measure: Measure::Local,
        reload: false,
        comparing: None,
        follows: None,
        findings: Vec::new(),
    }
}

pub async fn prepare(
    preparing: Preparing<'_>,
    locations: &[String],
    until: Date,
) -> Result<Prepared> {
    let Preparing {
        context,
        request,
        job,
        ..
    } = preparing;
    preparing.report.mode = Some(LoadKind::Baseline);
    let Description { table, spec, .. } = preparing.describe_table().await?;
    let rules = Rules::new(
        table,
        spec.as_ref(),
        LoadKind::Baseline,
        &[],
        Policies::default(),
    )?;
    let source = Source::Files(FileSelection {
        locations: locations.to_vec(),
        ..FileSelection::default()
    });
    let destination = Destination {
        table: &request.table,
        spec: spec.as_ref(),
        rules: Some(&rules),
    };
    let mut snapshot = source.snapshot(context, destination, job).await?;

    let end = Days::one(until)
        .window()
        .and_then(|day| day.until)
        .ok_or_else(|| Error::internal("a day without an end"))?;
    let pattern = spec.as_ref().and_then(|spec| spec.dated.as_ref());
    let bases = snapshot.coverage.selection.bases.clone();
    // A month's folder that reaches past the day does not say which of its files are older.
    let is_due = |object: &Object| {
        let span = bases
            .iter()
            .find_map(|base| dated_span(pattern?, object.path_below(base)?));
        match span.and_then(|span| span.since.zip(span.until)) {
            Some((_, last)) if last <= end => true,
            Some((first, _)) if first >= end => false,
            _ => object.modified.is_some_and(|written| written < end),
        }
    };
    let listed = snapshot.files.len();
    snapshot.files.retain(|file| is_due(&file.object));
    let by = if pattern.is_some() {
        "their folders"
    } else {
        "their time of writing"
    };
    let report = &mut *preparing.report;
    report.steps[0].results.push(format!(
        "By {by}, {} of {} from {until} or before",
        snapshot.files.len(),
        plural(listed, "file")
            + if snapshot.files.len() == 1 {
                " is"
            } else {
                " are"
            }
    ));
    report.sources = snapshot.coverage.sources();
    report.way_back = Some(WayBack::LASTING);
    let days = snapshot.objects().filter_map(|object| {
        Days::of(
            bases
                .iter()
                .find_map(|base| dated_span(pattern?, object.path_below(base)?))?,
        )
    });
    let first = days
        .filter_map(|days| days.each().next())
        .min()
        .filter(|_| snapshot.files.len() < listed);
    let flags = first
        .into_iter()
        .flat_map(|first| ["--date".into(), format!("{first}..{until}")]);
    let flags = flags.chain(
        locations
            .iter()
            .flat_map(|location| ["--from".into(), location.clone()]),
    );
    report.diff_command = Some(context.command("diff", rules.table.name(), flags));

    let is_empty = catalog::is_empty(
        &context.connect(Purpose::Read, job).await?,
        rules.table.name(),
    )
    .await?;
    let findings = Vec::from_iter((is_empty && !snapshot.files.is_empty()).then(|| {
        Finding::warning(
            Code::NeverLoaded,
            format!(
                "{} is empty, and no load will bring it the rows of these files",
                rules.table.name()
            ),
        )
    }));
    Ok(Prepared {
        source,
        snapshot,
        findings,
        ..ledger_only(preparing, rules)
    })
}

/// `later_loads` is how many loads the table has had since.
pub async fn take_back(
    preparing: Preparing<'_>,
    load: LoadRecord,
    later_loads: usize,
) -> Result<Prepared> {
    let table = preparing.describe_table().await?.table;
    let rules = Rules::new(table, None, LoadKind::Undo, &[], Policies::default())?;
    preparing.report.forecast = Some(format!(
        "Publish will have {} count as not loaded again, and change no row",
        plural(load.files, "file")
    ));
    let follows = Some(Following {
        load,
        later_loads,
        corrected: Vec::new(),
        may_overwrite: None,
    });
    Ok(Prepared {
        follows,
        ..ledger_only(preparing, rules)
    })
}
