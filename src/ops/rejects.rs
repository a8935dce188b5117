//! Looking at what a load set aside.

use std::path::Path;

use futures_util::TryStreamExt;

use super::load::{earlier, retry};
use crate::context::{Context, Job};
use crate::formats::conform::Cut;
use crate::model::error::{Error, Result};
use crate::model::load::ledger::LoadRecord;
use crate::model::load::load_id::LoadId;
use crate::pipeline::execute::rejects::{self, MAX_REJECTS_READ, Reject};
use crate::pipeline::rows;
use crate::source::scan::scan;
use crate::warehouse::Purpose;

/// A load, and as many of its rejects as a person would page through.
#[derive(Debug, Clone)]
pub struct SetAside {
    pub load: LoadRecord,
    pub rejects: Vec<Reject>,
    pub is_whole: bool,
}

/// From the load's rejects file. On another machine than the load's, the rows are read from their
/// source, and those are listed that still do not fit.
pub async fn of(context: &Context, id: &LoadId, job: &Job) -> Result<SetAside> {
    let session = context.connect(Purpose::Read, job).await?;
    let load = earlier::committed(context, &session, id).await?;
    drop(session);
    let read = match &load.rejects_file {
        Some(path) => rejects::read(Path::new(path)).await,
        None => Ok((Vec::new(), true)),
    };
    let (rejects, is_whole) = match read {
        Err(_) if load.can_be_retried() => from_source(context, &load, job).await?,
        read => read?,
    };
    Ok(SetAside {
        load,
        rejects,
        is_whole,
    })
}

async fn from_source(
    context: &Context,
    load: &LoadRecord,
    job: &Job,
) -> Result<(Vec<Reject>, bool)> {
    let Some(prepared) = retry::rejecting_again(context, load, job).await? else {
        return Ok((Vec::new(), true));
    };
    let rules = prepared.rules;
    let files = prepared.snapshot.files.into_iter().enumerate().collect();
    let mut pieces = scan(&prepared.opener, files, job, move |split, emit| {
        rows::conformed(split, &rules, Cut::Nothing, |_, _, passed| {
            emit(passed.rejects)
        })
    });
    let mut rejects = Vec::new();
    while let Some(lines) = pieces.try_next().await? {
        for line in lines.lines() {
            if rejects.len() == MAX_REJECTS_READ {
                return Ok((rejects, false));
            }
            rejects.push(serde_json::from_str(line).map_err(Error::internal)?);
        }
    }
    Ok((rejects, true))
}
