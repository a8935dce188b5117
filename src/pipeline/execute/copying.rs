//! The tasks that bring rows to the server.

use futures_util::{StreamExt, TryStreamExt, stream};

use super::Executor;
use crate::context::{Event, Progress};
use crate::model::error::{Code, Error, Result};
use crate::model::load::plan::{Route, RowOutcome};
use crate::model::text::{count, plural};
use crate::pipeline::rows;
use crate::warehouse::copy;

impl Executor<'_> {
    /// Streams the rows of one group of files to a COPY FROM STDIN.
    pub(super) async fn copy(&mut self, step: usize, sql: &str, group: usize) -> Result<()> {
        let plan = self.plan;
        let job = self.job;
        let rejects_path = self.plan.rejects_path(self.context);
        let rejects_path = rejects_path.as_deref();
        let earlier: u64 = plan
            .file_stats
            .iter()
            .filter(|file_stats| file_stats.group < group)
            .map(|file_stats| file_stats.surviving)
            .sum();
        let progress = Progress {
            activity: "Copying",
            done: earlier,
            total: plan.logical.rows,
            rows: earlier,
        };
        let mut trimmed = 0;

        let state = (
            rows::stream(plan, group, job),
            &mut *self.counters,
            &mut trimmed,
            progress,
        );
        let body = stream::try_unfold(
            state,
            |(mut chunks, counters, trimmed, mut progress)| async move {
                let Some((data, passed)) = chunks.try_next().await? else {
                    return Ok(None);
                };
                counters.set_aside(rejects_path, &passed).await?;
                *trimmed += passed.trimmed;
                job.tell(Event::Progress(progress.after(passed.rows, passed.rows)));
                Ok(Some((data, (chunks, counters, trimmed, progress))))
            },
        );
        let data = stream::iter([Ok(copy::HEADER)])
            .chain(body)
            .chain(stream::iter([Ok(copy::TRAILER)]))
            .boxed();
        let copied = self.session.copy_in(sql, data).await?;

        // The ledger records Inspect's count, and on the direct route the server never sees what
        // was cut.
        let of_group = plan
            .file_stats
            .iter()
            .filter(|file_stats| file_stats.group == group);
        if trimmed != of_group.map(|file_stats| file_stats.trimmed).sum::<u64>() {
            return Err(Error::internal(
                "other values were too long than Inspect had counted",
            ));
        }
        match plan.logical.route() {
            Route::Direct => self.enter(step, RowOutcome::Inserted, copied),
            Route::Staged => self.say(
                step,
                format!("Copied {} into the stage", plural(copied, "row")),
            ),
        }
        Ok(())
    }

    /// Moves the rows that the warehouse has read itself into the stage.
    pub(super) async fn move_to_stage(
        &mut self,
        step: usize,
        sql: &str,
        expected: u64,
    ) -> Result<()> {
        let moved = self.session.execute(sql).await?;
        let rows = plural(expected, "row");
        if moved != expected {
            // A file that has changed is the likeliest reason, and the more useful one to give.
            self.plan.verify_source(self.context, self.job).await?;
            let message = format!(
                "expected {rows} in the stage, but the server copied {}",
                count(moved)
            );
            return self.refuse_count(step, Code::RowCount, message);
        }
        self.say(step, format!("Copied {rows} into the stage"));
        Ok(())
    }
}
