//! Writing into the scratch area what a COPY is to read: a manifest, and files that are conformed
//! anew.

use bytes::Bytes;
use futures_util::TryStreamExt;

use super::{Executor, leftovers};
use crate::context::{Event, Progress};
use crate::formats::conform::Cut;
use crate::formats::parquet::Rewriter;
use crate::lake::Scratch;
use crate::model::error::{Error, Result};
use crate::model::load::copy_plan::{CopyBatch, manifest_name, part_name};
use crate::model::load::plan::LogicalPlan;
use crate::model::source::location::Location;
use crate::model::source::snapshot::SourceFile;
use crate::pipeline::rows;
use crate::source::scan::{Emit, Split, scan};

/// What a worker hands over as it rewrites.
enum RewriteEvent {
    Rows(rows::StreamedRows),
    File(Bytes),
}

impl Executor<'_> {
    /// Uploads for the copy plan's batch at `index`.
    pub(super) async fn upload(&mut self, index: usize) -> Result<()> {
        let plan = self.plan;
        let batch = plan.batch(index)?;
        let files = batch
            .objects
            .iter()
            .map(|&file| (file, plan.files[file].clone()));
        self.scratch().await?;
        let entries = if batch.rewritten {
            self.rewrite(index, batch, files.collect()).await?
        } else {
            files
                .map(|(_, file)| (file.object.location, file.object.size))
                .collect()
        };
        let job = self.job;
        job.unless_cancelled(
            self.scratch()
                .await?
                .put_manifest(&manifest_name(index), &entries),
        )
        .await
        .map(drop)
    }

    /// The load's own folder in the scratch area. The first call clears what dead loads left there.
    async fn scratch(&mut self) -> Result<&mut Scratch> {
        let context = self.context;
        let area = context
            .settings
            .scratch
            .as_ref()
            .ok_or_else(|| Error::internal("an upload with no scratch"))?;
        if self.counters.scratch.is_none() {
            _ = leftovers::sweep(context, area, self.job).await;
            self.counters.claim = leftovers::claim(context, area, &self.plan.id);
        }
        let folder = area.join(&format!("{}/", self.plan.id));
        Ok(self
            .counters
            .scratch
            .get_or_insert_with(|| Scratch::new(&context.lake, folder)))
    }

    /// Returns the location and the size of each file that it wrote.
    async fn rewrite(
        &mut self,
        index: usize,
        batch: &CopyBatch,
        files: Vec<(usize, SourceFile)>,
    ) -> Result<Vec<(Location, u64)>> {
        let job = self.job;
        let logical = self.plan.logical.clone();
        let group = batch.group;
        let rejects_path = self.plan.rejects_path(self.context);
        let mut progress = Progress {
            activity: "Rewriting",
            done: 0,
            total: batch.rows,
            rows: 0,
        };
        let mut written = Vec::new();
        let mut pieces = scan(&self.plan.opener, files, job, move |split, emit| {
            rewrite_split(split, &logical, group, emit)
        });
        while let Some(piece) = pieces.try_next().await? {
            match piece {
                RewriteEvent::Rows(passed) => {
                    self.counters
                        .set_aside(rejects_path.as_deref(), &passed)
                        .await?;
                    job.tell(Event::Progress(progress.after(passed.rows, passed.rows)));
                }
                RewriteEvent::File(file) => {
                    let name = part_name(index, written.len());
                    let size = file.len() as u64;
                    let location = job
                        .unless_cancelled(self.scratch().await?.put(&name, file))
                        .await?;
                    written.push((location, size));
                }
            }
        }
        Ok(written)
    }
}

fn rewrite_split(
    split: &Split,
    logical: &LogicalPlan,
    group: usize,
    emit: Emit<RewriteEvent>,
) -> Result<()> {
    let mut rewriter = Rewriter::default();
    let rules = &logical.rules;
    rows::conformed(split, rules, Cut::Oversize, |mapping, conformed, passed| {
        let columns = mapping
            .inputs
            .keys()
            .map(|&target| rules.column(target))
            .zip(&conformed.columns);
        let columns = columns.map(|(column, array)| (column.name.as_str(), &column.ty, array));
        let marks = rows::marks(logical, group, conformed);
        let file = rewriter.push(
            columns.chain(
                marks
                    .iter()
                    .map(|marks| ("dunnage_kept", &rows::MARKS, marks)),
            ),
        )?;
        emit(RewriteEvent::Rows(passed))?;
        file.map_or(Ok(()), |file| emit(RewriteEvent::File(file)))
    })?;
    rewriter
        .finish()?
        .map_or(Ok(()), |file| emit(RewriteEvent::File(file)))
}
