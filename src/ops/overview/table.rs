//! Checking one table for the Overview: all that `check` asks, with one issue for each cause.

use std::collections::BTreeSet;

use super::waiting::{self, Waiting};
use super::{Issue, OverviewRequest, TableStatus, trims};
use crate::context::{Context, Job};
use crate::model::checks::gaps::{Presence, Status};
use crate::model::checks::search::Search;
use crate::model::checks::window::Window;
use crate::model::error::{Code, ErrorKind, Fix, Result, SchemaFileOf, Severity};
use crate::model::schema::names::TableRef;
use crate::model::schema::spec::TableSpec;
use crate::model::source::location::Location;
use crate::model::text::{plural, some_of};
use crate::ops::check::freshness::Freshness;
use crate::ops::check::{self, Check, calendar};
use crate::ops::gaps::{self, Gaps, SearchOutcome};
use crate::ops::tables::{Description, describe_in};
use crate::warehouse::{Session, catalog};

/// A larger table is scanned only when a key asks for it.
const MAX_ROWS_SCANNED: u64 = 5_000_000;

/// One table as it is being checked.
struct Inquiry<'a> {
    context: &'a Context,
    session: &'a Session,
    described: &'a Description,
    spec: &'a TableSpec,
    table: TableRef,
    status: &'a mut TableStatus,
    /// The place among the issues of the one that explains why rows are lacking.
    cause: Option<usize>,
    /// And of the one about rejected rows.
    rejects: Option<usize>,
}

/// Only being interrupted is an error. Any other failure is an issue of the table's.
pub async fn check(
    context: &Context,
    session: &Session,
    mut status: TableStatus,
    request: &OverviewRequest,
    job: &Job,
) -> Result<TableStatus> {
    let Some(table) = status.table.clone() else {
        return Ok(status);
    };
    let is_asked = request.scanned.contains(&table);
    match inquire(
        context,
        session,
        &table,
        is_asked,
        &mut status,
        &job.silenced(),
    )
    .await
    {
        Ok(()) => {}
        Err(failure) if failure.kind() == ErrorKind::Interrupted => return Err(failure),
        Err(failure) => {
            let spec = context.settings.schemas.of(&table).ok().flatten();
            let issue = if failure.code == Code::NoSuchTable
                && spec.is_some_and(|spec| spec.source.is_some())
            {
                let sentence = format!("{table} has a schema file, and does not exist");
                Issue::new(
                    Severity::Warning,
                    sentence,
                    "A load can create it.",
                    Some(Fix::Create(table)),
                )
            } else {
                Issue::unchecked(
                    &status.name,
                    &failure,
                    Some(Fix::SchemaFile(SchemaFileOf::Table(table))),
                )
            };
            match failure_for(&status, failure.code) {
                Some(at) => status.issues[at].explains(issue),
                None => status.issues.push(issue),
            }
        }
    }
    status.issues.sort_by_key(|issue| issue.severity);
    Ok(TableStatus {
        is_checked: true,
        ..status
    })
}

/// The place of the issue about a run that stopped for this same reason.
fn failure_for(status: &TableStatus, code: Code) -> Option<usize> {
    let run = crate::model::load::night::open_failure(&status.runs)?;
    let reopens = |issue: &Issue| issue.fix == Some(Fix::Reopen(run.load_id.clone()));
    run.causes()
        .iter()
        .find(|cause| cause.code == code.word())?;
    status.issues.iter().position(reopens)
}

async fn inquire(
    context: &Context,
    session: &Session,
    table: &TableRef,
    is_asked: bool,
    status: &mut TableStatus,
    job: &Job,
) -> Result<()> {
    let described = &describe_in(context, session, table).await?;
    trims::check(context, session, described, status).await?;
    trims::left_out(described, status);
    let rejects = trims::rejected(status)?.map(|issue| {
        status.issues.push(issue);
        status.issues.len() - 1
    });
    let Some(spec) = &described.spec else {
        return Ok(());
    };
    let has_failed_load = crate::model::load::night::open_failure(&status.runs)
        .is_some_and(|run| run.is_plain_load());
    let cause = status.issues.iter().position(|issue| match issue.fix {
        Some(Fix::Reopen(_)) => has_failed_load,
        Some(Fix::Load { .. }) => true,
        _ => false,
    });
    let table = described.table.name().into();
    let mut inquiry = Inquiry {
        context,
        session,
        described,
        spec,
        table,
        status,
        cause,
        rejects,
    };
    let may_scan =
        is_asked || described.table.summary.estimated_rows.unwrap_or(0) <= MAX_ROWS_SCANNED;

    inquiry.drift();
    let waiting = match spec.source.as_ref().filter(|_| spec.loaded_by.is_none()) {
        Some(source) => waiting::find(context, session, described, source, job).await,
        None => Ok(None),
    };
    // A source that cannot be listed leaves the table itself to be looked at.
    let (waiting, unlisted) =
        waiting.map_or_else(|failure| (None, Err(failure)), |it| (it, Ok(())));
    let search = match &spec.sequence {
        Some(_) if may_scan => {
            Some(gaps::run_search(context, described, &Search::default(), job, None).await)
        }
        _ => None,
    };
    let (search, unsearched) = search
        .transpose()
        .map_or_else(|failure| (None, Err(failure)), |it| (it, Ok(())));
    inquiry.lacking_rows(waiting, search.as_ref());
    inquiry.age(may_scan).await?;
    unlisted.and(unsearched)?;
    if !may_scan {
        inquiry.not_scanned();
        return Ok(());
    }
    let gaps = search.as_ref().map(|search| &search.gaps);
    let is_excused = gaps.is_some_and(|gaps| gaps.accepted_ids > 0 && gaps.is_clean());
    for check in Box::pin(check::of_rows(context, described, is_excused, job)).await? {
        inquiry.take_in(check, gaps);
    }
    Ok(())
}

impl Inquiry<'_> {
    fn add(&mut self, severity: Severity, sentence: String, detail: impl Into<String>, fix: Fix) {
        self.status
            .issues
            .push(Issue::new(severity, sentence, detail, Some(fix)));
    }

    /// The first issue about rows that are lacking is taken for the cause of the others.
    fn add_lack(&mut self, issue: Issue) {
        match self.cause {
            Some(cause) => self.status.issues[cause].explains(issue),
            None => {
                self.cause = Some(self.status.issues.len());
                self.status.issues.push(issue);
            }
        }
    }

    fn drift(&mut self) {
        let drift = &self.described.drift;
        let Some(worst) = drift.iter().min_by_key(|drift| drift.severity) else {
            return;
        };
        let sentence = format!(
            "{} has {} from its schema file",
            self.table,
            plural(drift.len(), "difference")
        );
        let issue = Issue::new(
            worst.severity,
            sentence,
            &worst.message,
            Some(Fix::Drift(self.table.clone())),
        );
        match failure_for(
            self.status,
            crate::model::error::Waivable::SchemaDrift.into(),
        ) {
            Some(at) => self.status.issues[at].explains(issue),
            None => self.status.issues.push(issue),
        }
    }

    /// Files that were missed show both as waiting and as missing IDs, and are one problem.
    fn lacking_rows(&mut self, waiting: Option<Waiting>, search: Option<&SearchOutcome>) {
        let table = &self.table;
        if let (None, Some(loader)) = (&self.spec.sequence, &self.spec.loaded_by) {
            let sentence = format!("{table} was not checked for files that {loader} missed");
            let fix = Fix::SchemaFile(SchemaFileOf::Table(table.clone()));
            self.add(
                Severity::Note,
                sentence,
                "That needs a `sequence` in its schema file.",
                fix,
            );
        }
        let mut missing = search.and_then(|search| self.missing_ids(search));
        let gaps = search.map(|search| &search.gaps);
        let open = gaps
            .iter()
            .flat_map(|gaps| &gaps.ranges)
            .filter(|gap| gap.status != Status::Accepted);
        let holders: BTreeSet<Location> = open.flat_map(|gap| gap.files.clone()).collect();
        if let Some(Waiting {
            issue,
            files,
            folder,
            widenings,
        }) = waiting
        {
            self.status.waiting = Some(folder);
            self.status.widenings.extend(widenings);
            let is_all_waiting =
                gaps.is_some_and(|gaps| gaps.absent_ids == 0) && holders.is_subset(&files);
            let is_plain = self.cause.is_none() && issue.severity != Severity::Refusal;
            match missing.take() {
                // A replay puts back only what is missing, so it is the fix where it brings in all.
                Some(mut missing) if is_plain && files.is_subset(&holders) => {
                    missing.explains(issue);
                    self.add_lack(missing);
                }
                Some(missing) if is_all_waiting => {
                    self.add_lack(issue);
                    self.add_lack(missing);
                }
                others => {
                    self.status.issues.extend(others);
                    self.add_lack(issue);
                }
            }
        }
        if let Some(missing) = missing {
            self.cause.get_or_insert(self.status.issues.len());
            self.status.issues.push(missing);
        }
        gaps.into_iter().for_each(|gaps| self.odd_ids(gaps));
    }

    /// From the same search as the Gaps tab's, so that both give one count.
    fn missing_ids(&self, SearchOutcome { gaps, presence, .. }: &SearchOutcome) -> Option<Issue> {
        let table = &self.table;
        let open = || {
            gaps.ranges
                .iter()
                .filter(|gap| gap.status != Status::Accepted)
        };
        (gaps.open_ids() > 0).then(|| {
            let sentence = format!(
                "{table} lacks {}, in {}",
                plural(gaps.open_ids(), "ID"),
                plural(open().count(), "range")
            );
            let mut detail = some_of(open().map(|gap| gap.ids.describe()));
            if let Some(loader) = self
                .spec
                .loaded_by
                .as_ref()
                .filter(|_| gaps.replayable_ids > 0)
            {
                let holders: BTreeSet<&Location> = open().flat_map(|gap| &gap.files).collect();
                let files = Presence::summary(
                    holders
                        .into_iter()
                        .filter_map(|file| presence.get(file).copied()),
                );
                detail = format!("Files from {loader}: {files}. IDs {detail}");
            }
            Issue::new(
                Severity::Warning,
                sentence,
                detail,
                Some(Fix::Gaps(table.clone())),
            )
        })
    }

    /// What else the search has found.
    fn odd_ids(&mut self, gaps: &Gaps) {
        let table = self.table.clone();
        let fix = Fix::Gaps(table.clone());
        if gaps.duplicate_ids > 0 {
            let sentence = format!(
                "{table} has {} more than once",
                plural(gaps.duplicate_ids, "ID")
            );
            let examples = some_of(gaps.duplicates.iter().map(|duplicate| duplicate.id));
            self.add(
                Severity::Refusal,
                sentence,
                format!("Repeated IDs: {examples}"),
                fix.clone(),
            );
        }
        if gaps.turned_up_ids > 0 {
            let sentence = format!(
                "{table}: {} turned up in a file",
                plural(gaps.turned_up_ids, "accepted ID")
            );
            self.add(
                Severity::Warning,
                sentence,
                some_of(gaps.turned_up().map(|gap| gap.ids.describe())),
                fix.clone(),
            );
        }
        if let Some(finding) =
            gaps.finding(&[Code::UnreadableFile, Code::NotSearched, Code::Source])
        {
            let sentence = format!("{table} may lack rows of files that were not read");
            match finding.code {
                Code::NotSearched => self.add(Severity::Note, sentence, &finding.message, fix),
                Code::UnreadableFile if self.status.waiting.is_some() => {
                    self.add_lack(Issue::new(
                        Severity::Warning,
                        sentence,
                        &finding.message,
                        Some(fix),
                    ));
                }
                _ => self.add(Severity::Warning, sentence, &finding.message, fix),
            }
        }
    }

    /// Whether the table is empty or stale, and when its newest row is from.
    async fn age(&mut self, may_scan: bool) -> Result<()> {
        let Self {
            context,
            session,
            described,
            spec,
            ..
        } = *self;
        let table = &described.table;
        let name = self.table.clone();
        let supply = match &spec.loaded_by {
            Some(loader) => format!("It is loaded by {loader}."),
            None => "No file is known to be waiting for it.".into(),
        };
        if catalog::is_empty(session, table.name()).await? {
            self.add_lack(Issue::new(
                Severity::Warning,
                format!("{name} is empty"),
                supply,
                Some(Fix::Drift(name)),
            ));
            return Ok(());
        }
        let Some(limit) = spec
            .complete
            .as_ref()
            .and_then(|complete| complete.fresh_within)
        else {
            if let Some(time) = calendar::time_of(described).ok().filter(|_| may_scan) {
                let bounds =
                    calendar::time_bounds(session, table, &time, Window::default()).await?;
                self.status.newest_row = bounds.map(|(_, newest)| time.instant(newest));
            }
            return Ok(());
        };
        let time = calendar::stated_time(described)?.ok_or_else(|| calendar::no_time(table))?;
        let freshness = Freshness::measure(context, session, table, &time).await?;
        self.status.newest_row = freshness.newest;
        let fix = Fix::Calendar(name.clone());
        match (freshness.is_within(limit), freshness.future_sentence()) {
            (false, future) => {
                let sentence = format!("{name} is stale: {}", freshness.age_sentence(limit));
                let detail = future.map_or(supply, |future| format!("It has {future}."));
                let issue = Issue::new(Severity::Warning, sentence, detail, Some(fix));
                // Holes among its IDs do not explain why nothing new arrives.
                let is_held_up = self.status.waiting.is_some()
                    || self.cause.is_some_and(|at| {
                        !matches!(self.status.issues[at].fix, Some(Fix::Gaps(_)))
                    });
                if is_held_up {
                    self.add_lack(issue)
                } else {
                    self.status.issues.push(issue)
                }
            }
            (true, Some(future)) => self.add(
                Severity::Warning,
                format!("{name} has {future}"),
                "They do not count for its freshness.",
                fix,
            ),
            (true, None) => {}
        }
        Ok(())
    }

    fn not_scanned(&mut self) {
        let sentence = format!(
            "{} was not checked for missing IDs, repeats or short partitions",
            self.table
        );
        self.add(
            Severity::Note,
            sentence,
            "It is too large to scan unasked.",
            Fix::Scan(self.table.clone()),
        );
    }

    fn take_in(&mut self, check: Check, gaps: Option<&Gaps>) {
        let table = self.table.clone();
        if let Some(failure) = &check.failure {
            let fix = Fix::SchemaFile(SchemaFileOf::Table(table.clone()));
            let issue =
                Issue::unchecked(&format!("{table}: its {}", check.name), failure, Some(fix));
            return self.status.issues.push(issue);
        }
        if !check.is_finding() {
            return;
        }
        let fix = match (check.name, check.fix.first()) {
            ("duplicate-keys", _) if self.spec.source.is_some() => Fix::Diff {
                table: table.clone(),
                days: None,
            },
            ("duplicate-keys" | "accepted-values", Some(query)) => Fix::Query(query.clone()),
            ("partitions", _) if check.only_lacks_rows && self.spec.sequence.is_some() => {
                Fix::Gaps(table.clone())
            }
            ("partitions", _) => Fix::Diff {
                table: table.clone(),
                days: check.days,
            },
            _ if calendar::time_of(self.described).is_ok() => Fix::Calendar(table.clone()),
            _ => Fix::Drift(table.clone()),
        };
        let severity = if check.is_broken() {
            Severity::Warning
        } else {
            Severity::Note
        };
        let sentence = format!(
            "{table}: {}",
            check.message.lines().next().unwrap_or_default()
        );
        let issue = Issue::new(
            severity,
            sentence,
            format!("From the check of its {}.", check.name),
            Some(fix),
        );

        let has_repeats = gaps.is_some_and(|gaps| gaps.duplicate_ids > 0);
        let is_repeats = |issue: &Issue| {
            issue.severity == Severity::Refusal && matches!(issue.fix, Some(Fix::Gaps(_)))
        };
        // A partition only warns where rows that a load set aside account for the difference.
        if check.status == check::Status::Warning
            && let Some(at) = self.rejects
        {
            self.status.issues[at].explains(issue);
        } else if check.only_lacks_rows || !check.unreadable.is_empty() {
            self.add_lack(issue);
        } else if has_repeats
            && check.name != "accepted-values"
            && let Some(repeats) = self
                .status
                .issues
                .iter_mut()
                .find(|issue| is_repeats(issue))
        {
            repeats.explains(issue);
        } else {
            self.status.issues.push(issue);
        }
    }
}
