//! A refusal offers its own fix. Settings that could explain it are tried on the files, and those
//! under which more of them load are suggested. None is ever applied here.

mod names;
mod structure;
mod values;

use super::{Inspection, Prepared};
use crate::config::assigning;
use crate::context::{Context, Job};
use crate::formats::conform::proposals::Proposal;
use crate::model::error::{Error, Result, Waivable};
use crate::model::load::mapping::Mismatch;
use crate::model::load::mode::{BadRecords, LoadKind, Measure};
use crate::model::load::rules::Rules;
use crate::model::schema::assignment::{Assignment, Suggestion};
use crate::model::schema::spec::{Nul, TableSpec};
use crate::model::source::snapshot::SourceFile;
use crate::model::text::plural;
use crate::pipeline::rows::{ScanSummary, scan_rows};
use crate::source::open::Opener;

/// Beyond this, settings are tried only on files that are known to be at fault.
const MAX_BYTES_TRIED: u64 = 32 << 20;
const MAX_FILES_TRIED: usize = 200;
/// What all the trials together may read, if that allows a few.
const BUDGET_BYTES: u64 = 1 << 30;
const TRIALS: std::ops::RangeInclusive<u64> = 4..=300;

/// How much keeps some files from loading. The earlier a count, the more it hides of the later.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Trouble {
    unreadable: usize,
    unmatched: usize,
    malformed: u64,
    names: usize,
    values: u64,
}

/// The files as they read under some settings.
struct Trial {
    assignments: Vec<Assignment>,
    rules: Rules,
    opener: Opener,
    scan: ScanSummary,
    trouble: Trouble,
}

/// One search for settings. Each that it finds is taken for granted in looking for the next.
struct Search<'a> {
    context: &'a Context,
    job: &'a Job,
    prepared: &'a Prepared,
    takes_extra_columns: bool,
    files: Vec<SourceFile>,
    has_every_file: bool,
    trials_left: u64,
    suggestions: Vec<Suggestion>,
}

impl Search<'_> {
    fn trouble(&self, scan: &ScanSummary) -> Trouble {
        let stats = &scan.row_stats;
        let stops = |mismatch: &&Mismatch| match mismatch {
            Mismatch::Extra(..) => !self.takes_extra_columns,
            Mismatch::Missing(_) | Mismatch::Ambiguous(..) => true,
            _ => false,
        };
        let sets_aside = self.prepared.rules.bad_records == BadRecords::Reject;
        Trouble {
            unreadable: scan.unreadable.len(),
            unmatched: scan
                .mismatches
                .get(&Mismatch::NothingMatches)
                .map_or(0, Vec::len),
            malformed: if sets_aside { 0 } else { stats.malformed.count },
            names: scan.mismatches.keys().filter(stops).count(),
            values: stats.columns.values().map(|column| column.bad.count).sum(),
        }
    }

    /// `None` if the settings cannot hold together, or there has been trying enough.
    async fn run(&mut self, assignments: Vec<Assignment>) -> Result<Option<Trial>> {
        let mut rules = self.prepared.rules.clone();
        let stated = self.context.settings.schemas.assignments();
        let schemas = self
            .context
            .settings
            .schemas
            .with([stated, &assignments].concat());
        let spec = schemas.and_then(|schemas| schemas.of(&rules.table.name().into()));
        let (Ok(spec), 1..) = (spec, self.trials_left) else {
            return Ok(None);
        };
        self.trials_left -= 1;
        rules.text = TableSpec::format_settings(spec.as_ref());
        for (rule, column) in rules.columns.iter_mut().zip(&rules.table.columns) {
            let stated = spec.as_ref().and_then(|spec| spec.column(&column.name));
            rule.strip_nul = stated.is_some_and(|stated| stated.nul == Nul::Strip);
        }
        let opener = self.context.opener(spec.as_ref());
        let scan = scan_rows(
            &opener,
            &rules,
            &self.files,
            Measure::Local,
            &self.job.silenced(),
        )
        .await?;
        Ok(Some(Trial {
            trouble: self.trouble(&scan),
            assignments,
            rules,
            opener,
            scan,
        }))
    }

    /// Those of `proposals` that leave the least trouble, if that is less than `now` has.
    async fn best(
        &mut self,
        now: &Trial,
        proposals: Vec<Proposal>,
        is_sound: impl Fn(&Proposal, &Trial) -> bool,
    ) -> Result<Vec<(Proposal, Trial)>> {
        let mut better = Vec::new();
        for proposal in proposals {
            let trial = self
                .run([&now.assignments[..], &proposal.assignments].concat())
                .await?;
            let trial =
                trial.filter(|trial| trial.trouble < now.trouble && is_sound(&proposal, trial));
            better.extend(trial.map(|trial| (proposal, trial)));
        }
        let least = better.iter().map(|(_, trial)| trial.trouble).min();
        better.retain(|(_, trial)| Some(trial.trouble) == least);
        Ok(better)
    }

    /// Suggests each of `rivals`, and goes on from the first. `achieves` completes a sentence that
    /// begins with the settings.
    fn offer(
        &mut self,
        now: &mut Trial,
        rivals: Vec<(Proposal, Trial)>,
        achieves: impl Fn(&Trial, &Proposal, &Trial) -> String,
    ) {
        let last_choice = self
            .suggestions
            .iter()
            .filter_map(|earlier| earlier.one_of)
            .max();
        let one_of = (rivals.len() > 1).then(|| last_choice.unwrap_or(0) + 1);
        for (proposal, trial) in &rivals {
            let mut achieves = achieves(now, proposal, trial);
            achieves.extend(
                (!self.has_every_file)
                    .then(|| format!(", as tried on {}", plural(self.files.len(), "file"))),
            );
            let suggestion = assigning::suggestion(
                proposal.assignments.clone(),
                &achieves,
                proposal.examples.clone(),
            );
            self.suggestions.push(Suggestion {
                one_of,
                ..suggestion
            });
        }
        if let Some((_, first)) = rivals.into_iter().next() {
            *now = first;
        }
    }

    async fn search(&mut self) -> Result<()> {
        let Some(mut now) = self.run(Vec::new()).await? else {
            return Ok(());
        };
        // Each round ends with less trouble, or is the last.
        loop {
            let before = now.trouble;
            self.mend_structure(&mut now).await?;
            if now.trouble == before {
                self.mend_names(&mut now).await?;
            }
            if now.trouble == before {
                self.mend_values(&mut now).await?;
            }
            if now.trouble == before || now.trouble == Trouble::default() {
                return Ok(());
            }
        }
    }
}

/// The indices of files that are known to be at fault, the worst first.
fn at_fault(scan: &ScanSummary) -> Vec<usize> {
    let stats = &scan.row_stats;
    let places = |cases: &crate::model::load::row_stats::Cases| {
        Vec::from_iter(cases.first.iter().map(|(position, _)| position.object))
    };
    let stops = |(mismatch, _): &(&Mismatch, &Vec<usize>)| {
        matches!(
            mismatch,
            Mismatch::Extra(..) | Mismatch::Missing(_) | Mismatch::NothingMatches
        )
    };
    let mut files: Vec<usize> = scan.unreadable.keys().copied().collect();
    if files.is_empty() {
        files.extend(places(&stats.malformed));
        files.extend(
            scan.mismatches
                .iter()
                .filter(stops)
                .map(|(_, files)| files[0]),
        );
        files.extend(
            stats
                .columns
                .values()
                .flat_map(|column| places(&column.bad)),
        );
    }
    files
}

fn files_to_try(files: &[SourceFile], scan: &ScanSummary) -> Vec<SourceFile> {
    let mut chosen = std::collections::BTreeSet::new();
    let mut bytes = 0;
    for index in at_fault(scan).into_iter().chain(0..files.len()) {
        let size = files[index].object.size;
        let fits = chosen.is_empty()
            || (bytes + size <= MAX_BYTES_TRIED && chosen.len() < MAX_FILES_TRIED);
        if fits && chosen.insert(index) {
            bytes += size;
        }
    }
    chosen
        .into_iter()
        .map(|index| files[index].clone())
        .collect()
}

impl Inspection<'_> {
    /// The refusal stands whatever happens here, so only an interruption is an error.
    pub(super) async fn suggest(
        &mut self,
        prepared: &Prepared,
        files: &[SourceFile],
        scan: &ScanSummary,
    ) -> Result<()> {
        let kind = prepared.rules.kind;
        let mut search = Search {
            context: self.context,
            job: self.job,
            prepared,
            takes_extra_columns: kind == LoadKind::Diff
                || self.request.allow.contains(&Waivable::ExtraColumn),
            files: Vec::new(),
            has_every_file: false,
            trials_left: 0,
            suggestions: Vec::new(),
        };
        if search.trouble(scan) == Trouble::default()
            || kind == LoadKind::Restore
            || prepared.measure != Measure::Local
        {
            return Ok(());
        }
        self.job.doing("Trying settings that could explain it");
        search.files = files_to_try(files, scan);
        search.has_every_file = search.files.len() == files.len();
        let bytes: u64 = search.files.iter().map(|file| file.object.size).sum();
        // A compressed file that has gone past a limit is far larger than it looks.
        let is_past_limit = scan
            .unreadable
            .values()
            .any(|failure| failure.message.contains("over the limit"));
        let least = if is_past_limit { BUDGET_BYTES } else { 1 };
        search.trials_left =
            (BUDGET_BYTES / bytes.max(least)).clamp(*TRIALS.start(), *TRIALS.end());
        if bytes <= BUDGET_BYTES {
            _ = search.search().await;
        }
        self.report.suggestions = search.suggestions;
        if self.job.cancel.is_cancelled() {
            Err(Error::interrupted())
        } else {
            Ok(())
        }
    }
}
