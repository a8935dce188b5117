//! The checks of a table's own definition and rows.

use jiff::Timestamp;

use super::calendar::{self, CalendarRequest};
use super::{Answer, Status, Subject};
use crate::model::error::Result;
use crate::model::finding::Severity;
use crate::model::gaps::Status as GapStatus;
use crate::model::mode::Mode;
use crate::model::periods::{Fullness, Period};
use crate::model::selection::Days;
use crate::model::sequence::{Sequence, SequenceNames};
use crate::model::text::{count, plural, some_of, span};
use crate::model::window::{Window, minute};
use crate::ops::gaps::{self, Search};
use crate::warehouse::{Purpose, Session};

const FIXES_SHOWN: usize = 3;

impl Subject<'_> {
    pub(super) async fn session(&self) -> Result<Session> {
        self.context.connect(Purpose::Read, self.job).await
    }

    fn time(&self) -> Result<Option<usize>> {
        calendar::stated_time(self.described)
    }

    /// What to add to a count that the window does, or cannot, apply to.
    fn extent(&self, time: Option<usize>) -> &'static str {
        if time.is_some() && !self.window.is_open() { " in the window" } else { "" }
    }

    pub(super) fn drift(&self) -> Answer {
        let Some(spec) = self.spec.filter(|spec| !spec.columns.is_empty()) else {
            return Answer::new(Status::Skipped, "no schema file lists the columns");
        };
        let status = match self.described.drift.iter().map(|drift| drift.severity).min() {
            None => return Answer::new(Status::Ok, format!("no drift from {}", spec.file)),
            Some(Severity::Refusal) => Status::Failed,
            Some(_) => Status::Warning,
        };
        Answer::new(status, some_of(self.described.drift.iter().map(|drift| &drift.message)))
            .fixed_by([self.command("tables", [])])
    }

    pub(super) async fn freshness(&self) -> Result<Answer> {
        let Some(limit) = self.spec.and_then(|spec| spec.complete.as_ref()?.fresh_within) else {
            return Ok(Answer::new(Status::Skipped, "no `fresh_within` is stated"));
        };
        let (now, time) = (Timestamp::now(), self.time()?.ok_or_else(|| calendar::no_time(self.table))?);

        let load = self.spec.and_then(|spec| spec.source.as_ref()).map(|_| self.command("load", []));
        let Some(newest) = calendar::newest(&self.session().await?, self.table, time).await? else {
            return Ok(Answer::new(Status::Failed, "the table has no row with a time").fixed_by(load));
        };
        let age = now.duration_since(newest);
        let [old, allowed] = [age, limit].map(|length| span(length.as_secs().max(0) as u64));
        let message = format!("the newest row is {old} old ({}), and may be {allowed}", minute(newest));
        Ok(if age > limit {
            Answer::new(Status::Failed, message).fixed_by(load)
        } else {
            Answer::new(Status::Ok, message)
        })
    }

    /// `excused` says that the only IDs missing are accepted ones.
    pub(super) async fn completeness(&self, excused: bool) -> Result<Answer> {
        let Some(every) = self.spec.and_then(|spec| spec.complete.as_ref()?.every) else {
            return Ok(Answer::new(Status::Skipped, "no `every` is stated"));
        };
        let request = CalendarRequest { every: Some(every), window: self.window, up_to_now: false };
        let calendar = calendar::count(&self.session().await?, self.described, &request).await?;
        let odd: Vec<&Period> = calendar.periods.iter().filter(|period| !period.oddities.is_empty()).collect();
        let status = match (calendar.periods.is_empty(), odd.is_empty()) {
            (true, _) if calendar.newest.is_none() => Status::Failed,
            (true, _) => Status::Skipped,
            (_, true) => Status::Ok,
            (_, false)
                if excused
                    && odd.iter().flat_map(|period| &period.oddities).all(|odd| odd.fullness != Fullness::Doubled) =>
            {
                Status::Warning
            }
            (_, false) => Status::Failed,
        };
        let details: Vec<String> = odd.iter().flat_map(|period| calendar.describe(period)).collect();
        let details = if details.is_empty() { String::new() } else { format!(": {}", several(&details)) };
        let lacking = odd.iter().filter(|period| period.oddities.iter().any(|odd| odd.fullness != Fullness::Doubled));
        let mut fixes: Vec<String> =
            lacking.filter_map(|period| self.refill(Some(every.window(period.number..period.number + 1)))).collect();
        fixes.dedup();
        Ok(Answer::new(status, calendar.summary() + &details).fixed_by(fixes.into_iter().take(FIXES_SHOWN)))
    }

    /// The command that would bring in a period's rows without doubling any. With a key, that holds
    /// even for files that the ledger has seen.
    pub(super) fn refill(&self, period: Option<Window>) -> Option<String> {
        let spec = self.spec.filter(|spec| spec.source.is_some())?;
        let flags: Vec<String> = match &spec.sequence {
            // Without --until, since a file that came late is just what is wanted.
            Some(_) => {
                Window { until: None, ..period.filter(|_| spec.time_column().is_some()).unwrap_or_default() }.flags()
            }
            None => {
                let days =
                    period.and_then(Days::of).filter(|_| spec.dated.is_some() && spec.mode != Some(Mode::Replace));
                let again = !spec.key.is_empty() && spec.mode.unwrap_or_default() == Mode::Append;
                days.into_iter()
                    .flat_map(|days| ["--date".into(), days.to_string()])
                    .chain(again.then(|| "--reload".into()))
                    .collect()
            }
        };
        Some(self.context.command(if spec.sequence.is_some() { "replay" } else { "load" }, self.table.name(), flags))
    }

    /// Sets `excused` if IDs are missing, and all of them are accepted.
    pub(super) async fn gaps(&self, excused: &mut bool) -> Result<Answer> {
        // A table with a schema file has IDs without holes only if the file says so.
        let sequence = Sequence::resolve(self.table, self.spec, &SequenceNames::default());
        if self.spec.map_or(sequence.is_err(), |spec| spec.sequence.is_none()) {
            return Ok(Answer::new(Status::Skipped, "no `sequence` is stated"));
        }
        let window = if sequence?.time.is_some() { self.window } else { Window::default() };
        let search = Search { window, ..Search::default() };
        let gaps = gaps::survey(self.context, self.described, &search, self.job, drop).await?.gaps;
        *excused = gaps.accepted_ids > 0 && gaps.open_ids() == 0;
        let open: Vec<String> = gaps
            .ranges
            .iter()
            .filter(|gap| gap.status != GapStatus::Accepted)
            .map(|gap| gap.range().to_string())
            .collect();
        let mut message = gaps.summary()
            + if window == self.window { "" } else { "; there is no time column, so the window does not apply" };
        message += &if open.is_empty() { String::new() } else { format!(" ({})", some_of(open)) };
        message
            .extend(gaps.findings.iter().filter_map(|finding| Some(format!("; {}", finding.message.lines().next()?))));
        let status = match gaps.open_ids() + u128::from(gaps.duplicate_ids) {
            0 if gaps.findings.iter().any(|finding| finding.code.word() == "unreadable-file") => Status::Failed,
            0 if gaps
                .findings
                .iter()
                .all(|finding| finding.severity == Severity::Note || finding.code.word() == gaps::SUPERSEDED) =>
            {
                Status::Ok
            }
            0 => Status::Warning,
            _ if gaps.duplicate_ids == 0
                && gaps.findings.iter().any(|finding| finding.code.word() == gaps::SUPERSEDED) =>
            {
                Status::Warning
            }
            _ => Status::Failed,
        };
        let with_window = |verb: &str| self.context.command(verb, self.table.name(), window.flags());
        let accept = gaps.with(GapStatus::Absent).take(FIXES_SHOWN);
        let accept = accept.map(|gap| self.command("gaps", ["--accept", &gap.range().to_string(), "--reason", "WHY"]));
        let needs_a_look = gaps.duplicate_ids > 0 || gaps.with(GapStatus::Unchecked).next().is_some();
        let fixes = (gaps.replayable_ids > 0).then(|| with_window("replay")).into_iter().chain(accept);
        Ok(Answer::new(status, message).fixed_by(fixes.chain(needs_a_look.then(|| with_window("gaps")))))
    }

    pub(super) async fn duplicate_keys(&self) -> Result<Answer> {
        let stated = self.spec.map(|spec| spec.key.as_slice()).filter(|key| !key.is_empty());
        let Some(names) = stated.or(self.table.primary_key()) else {
            return Ok(Answer::new(Status::Skipped, "there is no key"));
        };
        let key: Vec<usize> = names.iter().map(|name| self.table.require(name, "the key")).collect::<Result<_>>()?;
        let label = self.table.names(&key).join(", ");
        if self.table.engine.enforces_keys() && self.table.primary_key() == Some(&self.table.names(&key)) {
            return Ok(Answer::new(Status::Ok, format!("the server keeps ({label}) unique")));
        }
        let (session, time) = (self.session().await?, self.time()?);
        let query = session.sql().repeated_keys(self.table, &key, time, self.window);
        let (totals, extent) = (session.row(&session.sql().totals_of(&query)).await?, self.extent(time));
        Ok(match (totals.get::<u64>(0)?, totals.get::<u64>(1)?) {
            (0, _) => Answer::new(Status::Ok, format!("no key ({label}) repeats{extent}")),
            (keys, rows) => {
                let message = format!("{} ({label}) repeated{extent}, in {}", plural(keys, "key"), plural(rows, "row"));
                Answer::new(Status::Failed, message).fixed_by([one_line(&query)])
            }
        })
    }

    pub(super) async fn accepted_values(&self) -> Result<Answer> {
        let stated: Vec<_> =
            self.spec.iter().flat_map(|spec| &spec.columns).filter(|column| !column.accepted.is_empty()).collect();
        if stated.is_empty() {
            return Ok(Answer::new(Status::Skipped, "no column has `accepted` values"));
        }
        let (session, time) = (self.session().await?, self.time()?);
        let (mut breaches, mut queries) = (Vec::new(), Vec::new());
        for column in &stated {
            let index = self.table.require(&column.name, "the schema file")?;
            let query = session.sql().unaccepted(self.table, index, &column.accepted, time, self.window);
            let rows: u64 = session.row(&session.sql().totals_of(&query)).await?.get(1)?;
            if rows > 0 {
                breaches.push(format!("{} in {}", column.name, plural(rows, "row")));
                queries.push(one_line(&query));
            }
        }
        let extent = self.extent(time);
        Ok(if breaches.is_empty() {
            Answer::new(
                Status::Ok,
                format!("only accepted values{extent} in {}", some_of(stated.iter().map(|c| &c.name))),
            )
        } else {
            Answer::new(Status::Failed, format!("values that are not accepted{extent}: {}", several(&breaches)))
                .fixed_by(queries)
        })
    }
}

fn one_line(query: &str) -> String {
    format!("{};", query.replace("\n  AND", " AND").replace("\nWHERE", " WHERE").replace("\nGROUP", " GROUP"))
}

/// More than a passing mention has, since whoever reads a check has nothing else to go by.
pub(super) fn several(items: &[String]) -> String {
    const SHOWN: usize = 6;
    let rest = if items.len() > SHOWN { format!("; and {} more", count(items.len() - SHOWN)) } else { String::new() };
    items[..items.len().min(SHOWN)].join("; ") + &rest
}
