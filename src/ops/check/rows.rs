//! The checks of a table's own definition and rows.

use super::calendar::{self, CalendarRequest};
use super::freshness::Freshness;
use super::{Answer, Status, Subject};
use crate::model::checks::clock::TimeColumn;
use crate::model::checks::gaps::Status as GapStatus;
use crate::model::checks::periods::{NamedPeriods, Period, Volume};
use crate::model::checks::search::Search;
use crate::model::checks::sequence::{Sequence, SequenceNames};
use crate::model::checks::window::Window;
use crate::model::error::{Code, Result, Severity};
use crate::model::load::mode::Mode;
use crate::model::source::selection::Days;
use crate::model::text::{count, plural, some_of};
use crate::ops::gaps;
use crate::warehouse::{Purpose, Session};

pub(super) const FIXES_SHOWN: usize = 3;

impl Subject<'_> {
    pub(super) async fn session(&self) -> Result<Session> {
        self.context.connect(Purpose::Read, self.job).await
    }

    fn time(&self) -> Result<Option<TimeColumn>> {
        calendar::stated_time(self.described)
    }

    /// What to add to a count that the window does, or cannot, apply to.
    fn extent(&self, time: Option<&TimeColumn>) -> &'static str {
        if time.is_some() && !self.window.is_open() {
            " in the window"
        } else {
            ""
        }
    }

    pub(super) fn drift(&self) -> Answer {
        let Some(spec) = self.spec.filter(|spec| spec.lists_columns()) else {
            return Answer::new(Status::Skipped, "no schema file lists the columns");
        };
        let status = match self
            .described
            .drift
            .iter()
            .map(|drift| drift.severity)
            .min()
        {
            None => return Answer::new(Status::Ok, format!("no drift from {}", spec.file)),
            Some(Severity::Refusal) => Status::Failed,
            Some(_) => Status::Warning,
        };
        Answer::new(
            status,
            some_of(self.described.drift.iter().map(|drift| &drift.message)),
        )
        .fixed_by([self.command("tables", [])])
    }

    pub(super) async fn freshness(&self) -> Result<Answer> {
        let limit = self
            .spec
            .and_then(|spec| spec.complete.as_ref()?.fresh_within);
        let unstated = Answer::new(Status::Skipped, "no `fresh_within` is stated");
        let Some(time) = self.time()? else {
            return if limit.is_some() {
                Err(calendar::no_time(self.table))
            } else {
                Ok(unstated)
            };
        };
        let freshness =
            Freshness::measure(self.context, &self.session().await?, self.table, &time).await?;
        let future = freshness.future_sentence();
        let Some(limit) = limit else {
            return Ok(future.map_or(unstated, |future| Answer::new(Status::Warning, future)));
        };
        let status = match (freshness.is_within(limit), &future) {
            (false, _) => Status::Failed,
            (true, Some(_)) => Status::Warning,
            (true, None) => Status::Ok,
        };
        let message: Vec<String> = [freshness.age_sentence(limit)]
            .into_iter()
            .chain(future)
            .collect();
        let fed = self
            .spec
            .filter(|spec| spec.source.is_some() && status == Status::Failed);
        let fix = fed.and_then(|spec| {
            if spec.loaded_by.is_some() {
                self.refill(None)
            } else {
                Some(self.command("load", []))
            }
        });
        Ok(Answer::new(status, message.join("; ")).fixed_by(fix))
    }

    /// `excused` says that the only IDs missing are accepted ones.
    pub(super) async fn completeness(&self, excused: bool) -> Result<Answer> {
        let Some(every) = self.spec.and_then(|spec| spec.complete.as_ref()?.every) else {
            return Ok(Answer::new(Status::Skipped, "no `every` is stated"));
        };
        let request = CalendarRequest {
            every: Some(every),
            window: self.window,
            up_to_now: false,
        };
        let calendar = calendar::count(
            self.context,
            &self.session().await?,
            self.described,
            &request,
        )
        .await?;
        let odd: Vec<&Period> = calendar
            .periods
            .iter()
            .filter(|period| !period.anomalies.is_empty())
            .collect();
        let status = match (calendar.periods.is_empty(), odd.is_empty()) {
            (true, _) if calendar.newest.is_none() => Status::Failed,
            (true, _) => Status::Skipped,
            (_, true) => Status::Ok,
            (_, false)
                if excused
                    && odd
                        .iter()
                        .flat_map(|period| &period.anomalies)
                        .all(|odd| odd.fullness != Volume::Doubled) =>
            {
                Status::Warning
            }
            (_, false) => Status::Failed,
        };
        let details: Vec<String> = odd
            .iter()
            .flat_map(|period| calendar.describe(period))
            .collect();
        let details = if details.is_empty() {
            String::new()
        } else {
            format!(": {}", several(&details))
        };
        let lacking = || odd.iter().filter(|period| period.lacks_rows());
        let mut fixes: Vec<String> = lacking()
            .filter_map(|period| self.refill(Some(calendar.granularity.window(period.number))))
            .collect();
        fixes.dedup();
        fixes.truncate(FIXES_SHOWN);
        let empty = lacking()
            .find(|period| period.rows == 0)
            .map(|period| NamedPeriods::one(every, period.number).to_string());
        fixes.extend(
            empty.map(|period| self.command("check", ["--accept", &period, "--reason", "WHY"])),
        );
        let mut anomalies = odd.iter().flat_map(|period| &period.anomalies);
        Ok(Answer {
            only_lacks_rows: anomalies.all(|odd| odd.fullness != Volume::Doubled),
            ..Answer::new(status, calendar.summary() + &details).fixed_by(fixes)
        })
    }

    /// The command that would bring in a period's rows without doubling any. With a key, that holds
    /// even for files that the ledger has seen.
    pub(super) fn refill(&self, period: Option<Window>) -> Option<String> {
        let spec = self.spec.filter(|spec| {
            spec.source.is_some() && (spec.sequence.is_some() || spec.loaded_by.is_none())
        })?;
        let flags: Vec<String> = match &spec.sequence {
            // Without --until, since a file that came late is just what is wanted.
            Some(_) => Window {
                until: None,
                ..period
                    .filter(|_| spec.time_column().is_some())
                    .unwrap_or_default()
            }
            .flags(),
            None => {
                let days = period
                    .and_then(Days::of)
                    .filter(|_| spec.dated.is_some() && spec.mode != Some(Mode::Replace));
                let again = !spec.key.is_empty() && spec.mode.unwrap_or_default() == Mode::Append;
                days.into_iter()
                    .flat_map(|days| ["--date".into(), days.to_string()])
                    .chain(again.then(|| "--reload".into()))
                    .collect()
            }
        };
        Some(self.context.command(
            if spec.sequence.is_some() {
                "replay"
            } else {
                "load"
            },
            self.table.name(),
            flags,
        ))
    }

    /// The command that would remove repeated rows.
    fn repair(&self) -> Option<String> {
        self.spec?.source.as_ref()?;
        Some(self.command("repair", []))
    }

    /// Sets `excused` if IDs are missing, and all of them are accepted.
    pub(super) async fn gaps(&self, excused: &mut bool) -> Result<Answer> {
        // A table with a schema file has IDs without holes only if the file says so.
        let sequence = Sequence::resolve(self.table, self.spec, &SequenceNames::default());
        if self
            .spec
            .map_or(sequence.is_err(), |spec| spec.sequence.is_none())
        {
            return Ok(Answer::new(Status::Skipped, "no `sequence` is stated"));
        }
        let window = if sequence?.time.is_some() {
            self.window
        } else {
            Window::default()
        };
        let search = Search {
            window,
            ..Search::default()
        };
        let gaps = gaps::run_search(self.context, self.described, &search, self.job, None)
            .await?
            .gaps;
        *excused = gaps.accepted_ids > 0 && gaps.is_clean();

        let mut message = gaps.summary();
        if window != self.window {
            message += "; there is no time column, so the window does not apply";
        }
        if gaps.open_ids() > 0 {
            let open = gaps
                .ranges
                .iter()
                .filter(|gap| gap.status != GapStatus::Accepted);
            message += &format!(" ({})", some_of(open.map(|gap| gap.range())));
        }
        message.extend(
            gaps.findings
                .iter()
                .map(|finding| format!("; {}", finding.message)),
        );

        let has = |codes: &[Code]| gaps.finding(codes).is_some();
        let may_be_no_loss = has(&[Code::SupersededIds, Code::RowSecurity]);
        let has_caveat = gaps.findings.iter().any(|finding| {
            finding.severity < Severity::Note && finding.code != Code::SupersededIds
        });
        let answer = match gaps.open_ids() + gaps.turned_up_ids {
            _ if gaps.duplicate_ids > 0 || has(&[Code::UnreadableFile]) => {
                Answer::new(Status::Failed, message)
            }
            1.. if may_be_no_loss => Answer::new(Status::Warning, message),
            1.. => Answer::new(Status::Failed, message),
            0 if has(&[
                Code::NotSearched,
                Code::Source,
                Code::Archived,
                Code::InFlight,
            ]) || gaps.span.is_none() =>
            {
                Answer::unproved(message)
            }
            0 if has_caveat => Answer::new(Status::Warning, message),
            0 => Answer::new(Status::Ok, message),
        };

        let with_window = |verb: &str, flags: &[&str]| {
            let flags = window
                .flags()
                .into_iter()
                .chain(flags.iter().map(|flag| (*flag).to_owned()));
            self.context.command(verb, self.table.name(), flags)
        };
        let mut fixes =
            Vec::from_iter((gaps.replayable_ids > 0).then(|| with_window("replay", &[])));
        let reopen = gaps.turned_up().take(FIXES_SHOWN);
        fixes
            .extend(reopen.map(|gap| self.command("gaps", ["--reopen", &gap.range().to_string()])));
        let accept = gaps
            .with(GapStatus::Absent)
            .filter(|_| !has(&[Code::RowSecurity]))
            .take(FIXES_SHOWN);
        fixes.extend(accept.map(|gap| {
            self.command(
                "gaps",
                ["--accept", &gap.range().to_string(), "--reason", "WHY"],
            )
        }));
        fixes.extend(self.repair().filter(|_| gaps.duplicate_ids > 0));
        if has(&[Code::NotSearched]) {
            fixes.push(with_window("gaps", &["--scan", "all"]));
        } else if gaps.duplicate_ids > 0 || gaps.unchecked_ids > 0 || has(&[Code::UnreadableFile]) {
            fixes.push(with_window("gaps", &[]));
        }
        Ok(Answer {
            unreadable: gaps.unreadable_files(),
            awaits_files: has(&[Code::InFlight]),
            ..answer.fixed_by(fixes)
        })
    }

    pub(super) async fn duplicate_keys(&self) -> Result<Answer> {
        let stated = self
            .spec
            .map(|spec| spec.key.as_slice())
            .filter(|key| !key.is_empty());
        let Some(names) = stated.or(self.table.primary_key()) else {
            return Ok(Answer::new(Status::Skipped, "there is no key"));
        };
        let key: Vec<usize> = names
            .iter()
            .map(|name| self.table.require(name, "the key"))
            .collect::<Result<_>>()?;
        let label = self.table.names(&key).join(", ");
        if self.table.engine.enforces_keys()
            && self.table.primary_key() == Some(&self.table.names(&key))
        {
            return Ok(Answer::new(
                Status::Ok,
                format!("the server keeps ({label}) unique"),
            ));
        }
        let session = self.session().await?;
        let time = self.time()?;
        let query = session
            .sql()
            .repeated_keys(self.table, &key, time.as_ref(), self.window);
        let totals = session.fetch_one(&session.sql().totals_of(&query)).await?;
        let extent = self.extent(time.as_ref());
        Ok(match (totals.result_count, totals.row_count) {
            (0, _) => Answer::new(Status::Ok, format!("no key ({label}) repeats{extent}")),
            (keys, rows) => {
                let message = format!(
                    "{} ({label}) repeated{extent}, in {}",
                    plural(keys, "key"),
                    plural(rows, "row")
                );
                Answer::new(Status::Failed, message)
                    .fixed_by([one_line(&query)].into_iter().chain(self.repair()))
            }
        })
    }

    pub(super) async fn accepted_values(&self) -> Result<Answer> {
        let stated: Vec<_> = self
            .spec
            .iter()
            .flat_map(|spec| &spec.columns)
            .filter(|column| !column.accepted.is_empty())
            .collect();
        if stated.is_empty() {
            return Ok(Answer::new(
                Status::Skipped,
                "no column has `accepted` values",
            ));
        }
        let session = self.session().await?;
        let time = self.time()?;
        let mut breaches = Vec::new();
        let mut queries = Vec::new();
        for column in &stated {
            let index = self.table.require(&column.name, "the schema file")?;
            let query = session.sql().unaccepted(
                self.table,
                index,
                &column.accepted,
                time.as_ref(),
                self.window,
            );
            let rows: u64 = session
                .fetch_one(&session.sql().totals_of(&query))
                .await?
                .row_count;
            if rows > 0 {
                breaches.push(format!("{} in {}", column.name, plural(rows, "row")));
                queries.push(one_line(&query));
            }
        }
        let extent = self.extent(time.as_ref());
        Ok(if breaches.is_empty() {
            Answer::new(
                Status::Ok,
                format!(
                    "only accepted values{extent} in {}",
                    some_of(stated.iter().map(|c| &c.name))
                ),
            )
        } else {
            Answer::new(
                Status::Failed,
                format!(
                    "values that are not accepted{extent}: {}",
                    several(&breaches)
                ),
            )
            .fixed_by(queries)
        })
    }
}

fn one_line(query: &str) -> String {
    format!(
        "{};",
        query
            .replace("\n  AND", " AND")
            .replace("\nWHERE", " WHERE")
            .replace("\nGROUP", " GROUP")
    )
}

/// More than a passing mention has, since whoever reads a check has nothing else to go by.
pub(super) fn several(items: &[String]) -> String {
    const MAX_SHOWN: usize = 6;
    let rest = if items.len() > MAX_SHOWN {
        format!("; and {} more", count(items.len() - MAX_SHOWN))
    } else {
        String::new()
    };
    items[..items.len().min(MAX_SHOWN)].join("; ") + &rest
}
