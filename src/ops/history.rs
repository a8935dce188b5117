//! What has been loaded lately.

use super::failed_copies::{self, FailedCopies};
use crate::context::{Context, Job};
use crate::model::error::Result;
use crate::model::load::ledger::{LoadFilter, LoadRecord};
use crate::warehouse::Purpose;

/// dunnage's own loads and, where the warehouse logs them, anyone's failed COPYs.
pub async fn recent(
    context: &Context,
    most: usize,
    job: &Job,
) -> Result<(Vec<LoadRecord>, Option<FailedCopies>)> {
    let session = context.connect(Purpose::Read, job).await?;
    let loads = context
        .ledger(&session)
        .loads(LoadFilter::All, most)
        .await?;
    Ok((loads, failed_copies::recent(&session).await?))
}
