//! Suggesting how the values are written that a column cannot take.

use super::{Search, Trial};
use crate::formats::conform::proposals::{self, Proposal};
use crate::model::error::Result;
use crate::model::text::{count, plural, some_of};

fn nulls(trial: &Trial) -> u64 {
    trial
        .scan
        .row_stats
        .columns
        .values()
        .map(|column| column.nulls)
        .sum()
}

fn achieves(before: &Trial, proposal: &Proposal, after: &Trial) -> String {
    let bad = |trial: &Trial, index: usize| {
        trial
            .scan
            .row_stats
            .columns
            .get(&index)
            .map_or(0, |column| column.bad.count)
    };
    let mended: Vec<usize> = (0..before.rules.columns.len())
        .filter(|&index| bad(after, index) < bad(before, index))
        .collect();
    let [failing, left] =
        [before, after].map(|trial| mended.iter().map(|&index| bad(trial, index)).sum::<u64>());
    let share = match (failing, left) {
        (1, _) => "the failing value".into(),
        (_, 0) => format!("all {}", plural(failing, "failing value")),
        _ => format!(
            "{} of the {}",
            count(failing - left),
            plural(failing, "failing value")
        ),
    };
    let mut sentence = format!(
        "reads {share} of {}",
        some_of(before.rules.table.names(&mended))
    );
    // A bad value is counted among the NULLs already.
    let others = nulls(after).saturating_sub(nulls(before));
    if others > 0 && proposal.assignments[0].key == "null_as" {
        sentence += &format!(", and makes {} NULL too", plural(others, "other value"));
    }
    sentence
}

fn bad_values(trial: &Trial, index: usize) -> impl Iterator<Item = &str> {
    let column = trial.scan.row_stats.columns.get(&index);
    column
        .into_iter()
        .flat_map(|column| &column.bad_values)
        .map(String::as_str)
}

impl Search<'_> {
    pub(super) async fn mend_values(&mut self, now: &mut Trial) -> Result<()> {
        if now.trouble.unreadable > 0 {
            return Ok(());
        }
        let columns = 0..now.rules.columns.len();
        let all: Vec<&str> = columns
            .clone()
            .flat_map(|index| bad_values(now, index))
            .collect();
        let proposals = Vec::from_iter(proposals::for_nulls(&all, now.rules.text.null_spellings()));
        let found = self.best(now, proposals, |_, _| true).await?;
        self.offer(now, found, achieves);
        for index in columns {
            let values: Vec<&str> = bad_values(now, index)
                .filter(|value| !proposals::means_null(value))
                .collect();
            if !values.is_empty() {
                let proposals = proposals::for_values(&values, &now.rules, index);
                let rivals = self.best(now, proposals, |_, _| true).await?;
                self.offer(now, rivals, achieves);
            }
        }
        Ok(())
    }
}
