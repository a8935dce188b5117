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
enum Piece {
    Rows(rows::Passed),
    File(Bytes),
}

impl Executor<'_> {
    /// Uploads for the copy plan's batch at `index`.
    pub(super) async fn upload(&mut self, index: usize) -> Result<()> {
        let plan = self.plan;
        let shipment = plan
            .blueprint
            .transport
            .as_ref()
            .map(|transport| &transport.shipments[index]);
        let shipment = shipment.ok_or_else(|| Error::internal("an upload with no copy plan"))?;
        let files = shipment
            .objects
            .iter()
            .map(|&file| (file, plan.files[file].clone()));
        self.scratch().await?;
        let entries = if shipment.rewritten {
            self.rewrite(index, shipment, files.collect()).await?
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
        if self.account.scratch.is_none() {
            _ = leftovers::sweep(context, area, self.job).await;
            self.account.claim = leftovers::claim(context, area, &self.plan.id);
        }
        let folder = area.join(&format!("{}/", self.plan.id));
        Ok(self
            .account
            .scratch
            .get_or_insert_with(|| Scratch::new(&context.lake, folder)))
    }

    /// Returns the location and the size of each file that it wrote.
    async fn rewrite(
        &mut self,
        index: usize,
        shipment: &CopyBatch,
        files: Vec<(usize, SourceFile)>,
    ) -> Result<Vec<(Location, u64)>> {
        let job = self.job;
        let blueprint = self.plan.blueprint.clone();
        let group = shipment.group;
        let rejects_path = self.plan.rejects_path(self.context);
        let mut progress = Progress {
            activity: "Rewriting",
            done: 0,
            total: shipment.rows,
            rows: 0,
        };
        let mut written = Vec::new();
        let mut pieces = scan(&self.plan.opener, files, job, move |part, emit| {
            rewrite_split(part, &blueprint, group, emit)
        });
        while let Some(piece) = pieces.try_next().await? {
            match piece {
                Piece::Rows(passed) => {
                    self.account
                        .rejects
                        .append(rejects_path.as_deref(), &passed.rejects)
                        .await?;
                    self.account.rejected += passed.rejected;
                    job.tell(Event::Progress(progress.after(passed.rows, passed.rows)));
                }
                Piece::File(file) => {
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
    part: &Split,
    blueprint: &LogicalPlan,
    group: usize,
    emit: Emit<Piece>,
) -> Result<()> {
    let mut rewriter = Rewriter::default();
    let rules = &blueprint.rules;
    rows::conformed(part, rules, Cut::Oversize, |mapping, conformed, passed| {
        let columns = mapping
            .inputs
            .keys()
            .map(|&target| rules.column(target))
            .zip(&conformed.columns);
        let columns = columns.map(|(column, array)| (column.name.as_str(), &column.ty, array));
        let marks = rows::marks(blueprint, group, conformed);
        let file = rewriter.push(
            columns.chain(
                marks
                    .iter()
                    .map(|marks| ("dunnage_kept", &rows::MARKS, marks)),
            ),
        )?;
        emit(Piece::Rows(passed))?;
        file.map_or(Ok(()), |file| emit(Piece::File(file)))
    })?;
    rewriter
        .finish()?
        .map_or(Ok(()), |file| emit(Piece::File(file)))
}
