//! The tasks that bring rows to the server.

use futures_util::{StreamExt, TryStreamExt, stream};

use super::Executor;
use crate::context::{Event, Progress};
use crate::model::error::Finding;
use crate::model::error::Setting;
use crate::model::error::{Code, Error, Result};
use crate::model::load::mode::Measure;
use crate::model::load::plan::Task;
use crate::model::load::plan::{Route, RowOutcome};
use crate::model::text::some_of;
use crate::model::text::{count, plural};
use crate::pipeline::rows;
use crate::sql::Query;
use crate::sql::rows::load::InexactRow;
use crate::warehouse::copy;

impl Executor<'_> {
    /// Streams the rows of one group of files, or of all, to a COPY FROM STDIN.
    pub(super) async fn copy(
        &mut self,
        step: usize,
        sql: &str,
        group: Option<usize>,
    ) -> Result<()> {
        let plan = self.plan;
        let job = self.job;
        let rejects_path = self.plan.rejects_path(self.context);
        let rejects_path = rejects_path.as_deref();
        let earlier: u64 = plan
            .file_stats
            .iter()
            .filter(|file_stats| Some(file_stats.group) < group)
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
            .filter(|file_stats| group.is_none_or(|group| file_stats.group == group));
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

    /// Refuses text of which the warehouse has read any row that cannot be shown to be exact.
    pub(super) async fn check_text(
        &mut self,
        step: usize,
        task: &Task,
        index: usize,
    ) -> Result<()> {
        let rows: Vec<InexactRow> = self.session.fetch(&Query::of_task(task)).await?;
        let reasons = rows
            .iter()
            .filter(|row| row.row_count > 0)
            .filter_map(|row| {
                Some(format!(
                    "{}: {}",
                    plural(row.row_count, "row"),
                    row.reason.as_ref()?
                ))
            });
        let reasons: Vec<String> = reasons.collect();
        if reasons.is_empty() {
            return Ok(());
        }
        let files = some_of(
            self.plan
                .batch(index)?
                .objects
                .iter()
                .map(|&file| self.plan.names.object(file)),
        );
        let message = format!("the cluster cannot be shown to read {files} exactly");
        let refusal = Finding::refusal(
            Code::NeedsClient,
            message,
            "dunnage converts such text itself, or names the file and the line.",
        );
        self.judge(
            step,
            [refusal
                .examples(reasons)
                .remedy(Setting::Measure(Measure::Local))],
        )
    }

    /// Moves the rows that the warehouse has read itself into the stage.
    pub(super) async fn move_to_stage(
        &mut self,
        step: usize,
        sql: &str,
        index: usize,
    ) -> Result<()> {
        let plan = self.plan;
        let batch = plan.batch(index)?;
        let moved = self.session.execute(sql).await?;
        let is_counted = plan.logical.is_counted
            || batch
                .objects
                .iter()
                .all(|&file| plan.file_stats[file].is_counted);
        let expected = if is_counted {
            batch.rows
        } else {
            moved.max(batch.rows)
        };
        self.counters.copied.insert(index, moved);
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
