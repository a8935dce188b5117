//! Suggesting how a text file is written: its encoding, where its rows begin, and its dialect.

use super::{Search, Trial, Trouble, at_fault};
use crate::formats::conform::proposals::Proposal;
use crate::formats::text::proposals::Head;
use crate::model::error::Result;
use crate::model::schema::assignment::{Assignment, Example};
use crate::model::source::object::Object;
use crate::model::text::{fit, plural};
use crate::source::sample::FirstRows;

fn proposal(assignments: Vec<Assignment>) -> Proposal {
    Proposal {
        assignments,
        examples: Vec::new(),
    }
}

fn has_other_bytes(trial: &Trial) -> bool {
    let stats = &trial.scan.row_stats;
    let cases = stats
        .columns
        .values()
        .map(|column| &column.bad)
        .chain([&stats.malformed]);
    let reasons = cases
        .flat_map(|cases| &cases.first)
        .map(|(_, reason)| reason);
    reasons
        .chain(
            trial
                .scan
                .unreadable
                .values()
                .map(|failure| &failure.message),
        )
        .any(|reason| reason.contains("UTF-8"))
}

/// Without a header, any first line would pass for a row but for its values.
fn is_sound(proposal: &Proposal, trial: &Trial) -> bool {
    let is_headless = proposal
        .assignments
        .iter()
        .any(|it| it.key == "header" && it.value.is_array());
    let stats = &trial.scan.row_stats;
    let columns_with_a_bad_start = stats.columns.values().filter(|column| {
        column.bad.count < stats.read
            && column
                .bad
                .first
                .first()
                .is_some_and(|(position, _)| position.row == 1)
    });
    let Trouble {
        unreadable,
        unmatched,
        malformed,
        ..
    } = trial.trouble;
    stats.read > 0
        && unreadable == 0
        && unmatched == 0
        && malformed * 2 < stats.read
        && !(is_headless && columns_with_a_bad_start.count() > 0)
}

/// The row that says most: one that the rivals read differently, or else one with unusual text.
fn example(head: &Head, own: &FirstRows, all: &[FirstRows]) -> Option<Example> {
    let line = |row: usize| head.line(*own.lines.get(row)?);
    let differs = |row: &usize| {
        all.iter()
            .any(|other| other.rows.get(*row) != own.rows.get(*row))
    };
    let is_unusual =
        |row: &usize| line(*row).is_some_and(|line| !line.is_ascii() || line.contains(['\\', '"']));
    let rows = || 0..own.rows.len();
    let row = rows()
        .find(differs)
        .or_else(|| rows().take(100).find(is_unusual))
        .or(rows().next())?;
    let cells = own.columns.iter().zip(&own.rows[row]);
    let cells = cells
        .map(|(column, value)| format!("{}={}", column.name, value.as_deref().unwrap_or("NULL")));
    Some(Example {
        before: fit(&line(row)?.replace('\0', ""), 200),
        after: fit(&cells.collect::<Vec<String>>().join(", "), 200),
    })
}

impl Search<'_> {
    pub(super) async fn mend_structure(&mut self, now: &mut Trial) -> Result<()> {
        let Some(object) = at_fault(&now.scan)
            .first()
            .map(|&index| self.files[index].object.clone())
        else {
            return Ok(());
        };
        let Some(head) = now.opener.head(&object, self.job).await else {
            return Ok(());
        };
        let mut encoding = head
            .encoding(has_other_bytes(now))
            .filter(|_| now.rules.text.encoding.is_none());
        if encoding.is_some() && self.has_utf8(now).await {
            encoding = None;
        }
        let mut found = self
            .best(
                now,
                Vec::from_iter(encoding.clone().map(|it| proposal(vec![it]))),
                |_, _| true,
            )
            .await?;
        let Trouble {
            unreadable,
            unmatched,
            malformed,
            ..
        } = now.trouble;
        let is_misread = unreadable + unmatched > 0 || malformed > 0;
        let columns = now
            .rules
            .table
            .columns
            .iter()
            .filter(|column| !column.generated);
        let columns: Vec<&str> = columns.map(|column| column.name.as_str()).collect();
        // A preamble or an envelope can have some of the table's names by chance.
        let may_be_misread = |assignments: &Vec<Assignment>| {
            is_misread
                || (now.trouble != Trouble::default()
                    && assignments
                        .iter()
                        .all(|it| ["records", "skip_rows", "comment"].contains(&it.key.as_str())))
        };
        for structures in head.structures(&now.rules.text, &columns) {
            if found.is_empty() {
                let with_encoding = |assignments: Vec<Assignment>| {
                    proposal(encoding.iter().cloned().chain(assignments).collect())
                };
                let proposals = structures
                    .into_iter()
                    .filter(may_be_misread)
                    .map(with_encoding)
                    .collect();
                found = self.best(now, proposals, is_sound).await?;
            }
        }
        let rivals = self.distinct(found, &head, &object).await?;
        self.offer(now, rivals, |_, _, trial| {
            format!("reads {}", plural(trial.scan.row_stats.read, "row"))
        });
        Ok(())
    }

    /// Whether some file has characters that another encoding would garble without a word.
    async fn has_utf8(&self, now: &Trial) -> bool {
        for file in self
            .files
            .iter()
            .filter(|file| !now.opener.has_footer(&file.object))
        {
            let head = now.opener.head(&file.object, self.job).await;
            if head.is_some_and(|head| head.has_utf8() && head.encoding(false).is_none()) {
                return true;
            }
        }
        false
    }

    /// Of those that read `object` alike, the first. Each gets its example.
    async fn distinct(
        &self,
        found: Vec<(Proposal, Trial)>,
        head: &Head,
        object: &Object,
    ) -> Result<Vec<(Proposal, Trial)>> {
        let mut rivals = Vec::new();
        let mut readings: Vec<FirstRows> = Vec::new();
        for (proposal, trial) in found {
            let reading = trial.opener.first_rows(object, self.job).await?;
            if readings.iter().all(|known| known.rows != reading.rows) {
                readings.push(reading);
                rivals.push((proposal, trial));
            }
        }
        for ((proposal, _), reading) in rivals.iter_mut().zip(&readings) {
            proposal.examples.extend(example(head, reading, &readings));
        }
        Ok(rivals)
    }
}
