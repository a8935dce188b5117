//! Inspect: read every row, ask every guard, and make the plan. It writes nothing, and serves every
//! kind of write.

mod changes;
mod collisions;
mod constraints;
mod copy_batches;
mod guards;
mod keeping;
mod omissions;
mod planning;
mod repeats;
mod restoring;
mod suggest;

pub use self::omissions::{Replace, incoming_partitions};
use super::loaded_files::{self, LoadedFiles};
use super::rows::{self, ScanSummary};
use crate::context::{Context, Job};
use crate::model::error::Code;
use crate::model::error::{Error, Finding, Result, Setting};
use crate::model::load::compare::Comparing;
use crate::model::load::load_id::LoadId;
use crate::model::load::mode::{Delete, Measure, Write};
use crate::model::load::rules::Rules;
use crate::model::schema::spec::TableSpec;
use crate::model::source::location::Location;
use crate::model::source::object::ShortNames;
use crate::model::source::snapshot::{Source, SourceFile};
use crate::model::source::tables::LakeTable;
use crate::model::text::plural;
use crate::pipeline::plan::Following;
use crate::pipeline::plan::Plan;
use crate::pipeline::report::LoadReport;
use crate::pipeline::request::LoadRequest;
use crate::pipeline::waiting::naming_blockers;
use crate::source::open::Opener;
use crate::source::snapshot::Snapshot;
use crate::sql::{self, Dialect};
use crate::warehouse::{Purpose, Session};

/// What an operation's `prepare` has decided: which files, under which rules, written how.
pub struct Prepared {
    pub id: LoadId,
    pub rules: Rules,
    pub spec: Option<TableSpec>,
    pub source: Source,
    pub snapshot: Snapshot,
    pub opener: Opener,
    pub delete: Delete,
    pub write: Write,
    /// The table does not exist, and Publish creates it.
    pub creates: bool,
    pub measure: Measure,
    /// Whether to take files as new although the ledger has seen them.
    pub reload: bool,
    pub comparing: Option<Comparing>,
    pub follows: Option<Following>,
    /// What `prepare` itself has found.
    pub findings: Vec<Finding>,
}

/// One Inspect as it goes. Its sessions are short, so that none sits idle through a long scan.
struct Inspection<'a> {
    context: &'a Context,
    request: &'a LoadRequest,
    dialect: &'static dyn Dialect,
    job: &'a Job,
    report: &'a mut LoadReport,
    findings: Vec<Finding>,
}

/// The files that a write reads.
struct FilesToRead {
    files: Vec<SourceFile>,
    names: ShortNames,
    /// For an append, what the ledger says of the source.
    loaded: Option<LoadedFiles>,
}

/// Fills `report` as it learns, so that a refusal still shows all that was found. `None` is
/// "nothing to do".
pub async fn inspect(
    context: &Context,
    request: &LoadRequest,
    mut prepared: Prepared,
    report: &mut LoadReport,
    job: &Job,
) -> Result<Option<Plan>> {
    let dialect = sql::dialect(prepared.rules.table.engine);
    let findings = std::mem::take(&mut prepared.findings);
    let mut inspection = Inspection {
        context,
        request,
        dialect,
        job,
        report,
        findings,
    };

    if prepared.write == Write::NoRows {
        return inspection.plan_record(prepared).await;
    }
    inspection.guard_coverage(&prepared).await?;
    changes::can_apply(context, &prepared)?;
    let mut chosen = inspection.skip_loaded_files(&prepared).await?;
    let scan = inspection.scan_files(&prepared, &mut chosen).await?;
    let stated_retention = prepared.spec.as_ref().and_then(|spec| spec.keep_undo);
    let mut plan = inspection.build_plan(prepared, chosen, scan).await?;
    inspection.plan_ledger_tables(&mut plan).await?;
    inspection.count_undo(&mut plan).await?;
    inspection.plan_keeping(&mut plan, stated_retention).await?;
    inspection.run_guards(&plan).await?;
    inspection.warn_of_collisions(&plan).await?;
    plan.conclude(dialect, inspection.findings, request, inspection.report)
}

impl Inspection<'_> {
    async fn connect(&self) -> Result<Session> {
        self.context
            .connect(
                Purpose::Inspect {
                    lock_timeout: self.request.lock_timeout,
                },
                self.job,
            )
            .await
    }

    /// For a write to the ledger alone.
    async fn plan_record(mut self, prepared: Prepared) -> Result<Option<Plan>> {
        let mut chosen = self.skip_loaded_files(&prepared).await?;
        chosen.loaded = None;
        let files = plural(chosen.files.len(), "file");
        self.report.forecast.get_or_insert(format!(
            "Publish will record {files} as loaded, unread, and change no row"
        ));
        let scan = ScanSummary::unread(chosen.files.len());
        let plan = self.build_plan(prepared, chosen, scan).await?;
        plan.conclude(self.dialect, self.findings, self.request, self.report)
    }

    async fn skip_loaded_files(&mut self, prepared: &Prepared) -> Result<FilesToRead> {
        let Prepared {
            rules, snapshot, ..
        } = prepared;
        let mut loaded = None;
        if rules.skips_loaded_files() && !prepared.creates {
            let session = self.connect().await?;
            let consulting =
                loaded_files::consult(self.context, &session, rules, snapshot, prepared.reload);
            let found =
                loaded.insert(naming_blockers(self.context, &session, self.job, consulting).await?);
            self.findings.append(&mut found.refusals);
        }
        let files = loaded.as_ref().map_or_else(
            || snapshot.files_with_reach(),
            |loaded| loaded.new_files.clone(),
        );
        for table in &snapshot.coverage.tables {
            self.report.steps[0].results.push(table.sentence());
            self.report.tables.push(LakeTable::clone(table));
            self.findings.extend(table.doubt.clone().map(|doubt| {
                Finding::warning(Code::AsRead, doubt)
                    .hint("To be certain, name the table in Glue, or its metadata file.")
            }));
        }
        self.findings
            .extend(omissions::broken_manifests(&snapshot.coverage, &files));

        self.report.files = files.len();
        self.report.files_seen = snapshot.files.len().saturating_sub(files.len());
        self.report.skipped = snapshot.coverage.skipped.clone();
        let names = ShortNames::of(files.iter().map(|file| &file.object));
        Ok(FilesToRead {
            files,
            names,
            loaded,
        })
    }

    async fn scan_files(
        &mut self,
        prepared: &Prepared,
        chosen: &mut FilesToRead,
    ) -> Result<ScanSummary> {
        if let Some(question) = self.before_reading(prepared, &chosen.files)? {
            return Err(question.to_error());
        }
        let Prepared {
            opener,
            rules,
            measure,
            ..
        } = prepared;
        let opener = &if *measure == Measure::Warehouse {
            opener.sampling_text()
        } else {
            opener.clone()
        };
        let mut scan = rows::scan_rows(opener, rules, &chosen.files, *measure, self.job).await?;
        tracing::debug!(
            files = chosen.files.len(),
            rows = scan.row_stats.read,
            "read the files"
        );

        Box::pin(self.suggest(prepared, &chosen.files, &scan)).await?;
        let unreadable = std::mem::take(&mut scan.unreadable);
        self.report.unreadable = unreadable
            .keys()
            .map(|&index| chosen.files[index].object.location.clone())
            .collect();
        all_readable(unreadable.into_values().collect(), &self.report.unreadable)?;

        if Box::pin(self.find_breaches(prepared, &mut chosen.files, &scan)).await? {
            scan = rows::scan_rows(opener, rules, &chosen.files, *measure, self.job).await?;
            all_readable(
                std::mem::take(&mut scan.unreadable).into_values().collect(),
                &[],
            )?;
        }
        match prepared.write {
            Write::Restore(_) => {
                self.findings
                    .extend(restoring::obstacles(&scan, rules, &chosen.names))
            }
            _ => self.guard_files(&scan, rules, &chosen.names),
        }
        Ok(scan)
    }
}

/// One error for all the unreadable `files`, so that they are not found one run at a time.
fn all_readable(failures: Vec<Error>, files: &[Location]) -> Result<()> {
    const MAX_FILES_NAMED: usize = 10;
    match failures.as_slice() {
        [] => Ok(()),
        [only] => Err(only.clone()),
        [first, ..] => Err(Error::new(
            first.code,
            format!("{} cannot be read", plural(failures.len(), "file")),
        )
        .examples(failures.iter().take(MAX_FILES_NAMED).map(Error::to_string))
        .hint(&first.hint.text)
        .remedy(Setting::Exclude(files.to_vec()))),
    }
}
