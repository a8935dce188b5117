//! Clearing what a killed load left in the scratch area. No failure here is an error: the next load
//! tries again.
//!
//! A load holds the lock of a local file for as long as it lives, so on its own machine it is known
//! at once to be dead. Elsewhere only its age can tell.

use std::fs::{self, File};
use std::path::PathBuf;

use futures_util::TryStreamExt;
use jiff::{SignedDuration, Timestamp};

use crate::context::{Context, Job};
use crate::lake::{Depth, ListEntry, Scratch};
use crate::model::error::Result;
use crate::model::load::copy_plan::is_scratch_name;
use crate::model::load::load_id::LoadId;
use crate::model::source::location::Location;

const MAX_LOAD_AGE: SignedDuration = SignedDuration::from_hours(48);

fn claims(context: &Context) -> PathBuf {
    context.settings.data_dir.join("scratch")
}

/// To be held from before the load's first write to `scratch`.
pub fn claim(context: &Context, scratch: &Location, id: &LoadId) -> Option<File> {
    let path = claims(context).join(id.to_string());
    fs::create_dir_all(claims(context))
        .and_then(|()| fs::write(&path, scratch.as_str()))
        .ok()?;
    File::open(path).ok().filter(|file| file.lock().is_ok())
}

pub async fn sweep(context: &Context, scratch: &Location, job: &Job) -> Result<()> {
    // Listed first: whatever is there by now was claimed before the claims are looked at.
    let listing = context.lake.list(scratch, Depth::Everything).try_concat();
    let found: Vec<ListEntry> = job.unless_cancelled(listing).await?;
    let is_abandoned = |path: &PathBuf| {
        fs::read_to_string(path).is_ok_and(|position| position == scratch.as_str())
            && File::open(path).is_ok_and(|file| file.try_lock().is_ok())
    };
    let all_claims = fs::read_dir(claims(context))
        .into_iter()
        .flatten()
        .flatten()
        .map(|claim| claim.path());
    let abandoned: Vec<PathBuf> = all_claims.filter(is_abandoned).collect();
    let is_left = |location: &&Location| {
        let Some((folder, name)) = location
            .below(scratch)
            .and_then(|path| path.split_once('/'))
        else {
            return false;
        };
        let began = folder
            .parse()
            .ok()
            .and_then(|id: LoadId| id.time())
            .filter(|_| is_scratch_name(name));
        began.is_some_and(|began| {
            Timestamp::now().duration_since(began) > MAX_LOAD_AGE
                || abandoned.contains(&claims(context).join(folder))
        })
    };
    let left = found
        .iter()
        .map(ListEntry::location)
        .filter(is_left)
        .cloned()
        .collect();
    job.unless_cancelled(Scratch::adopting(&context.lake, scratch.clone(), left).clear())
        .await?;
    abandoned
        .iter()
        .for_each(|claim| _ = fs::remove_file(claim));
    Ok(())
}
