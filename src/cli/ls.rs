//! `dunnage ls`

use jiff::Timestamp;

use super::args::LsArgs;
use super::output::columns;
use super::{Exit, Invocation};
use crate::model::error::Result;
use crate::model::location::Location;
use crate::model::text::{age, count, plural, size, visible};
use crate::ops::ls::{self, Inventory};

pub async fn run(invocation: &Invocation, arguments: LsArgs) -> Result<Exit> {
    let inventory = ls::inventory(&invocation.context, &arguments.source, &invocation.job).await?;
    invocation.output.report(&inventory, || text(&inventory, arguments.recursive));
    Ok(Exit::Done)
}

fn text(inventory: &Inventory, recursive: bool) -> String {
    let (source, now) = (&inventory.source, Timestamp::now());
    if source.is_buckets() {
        return inventory.buckets.iter().map(|bucket| format!("{bucket}\n")).collect();
    }
    let path = |location: &Location| location.below(source).unwrap_or(location.name()).to_owned();
    let folders = (inventory.partitions.iter()).map(|folder| {
        [folder.path.clone(), count(folder.totals.files), size(folder.totals.bytes), age(folder.totals.modified, now)]
    });
    let objects = (inventory
        .objects
        .iter()
        .map(|object| [path(&object.location), String::new(), size(object.size), age(object.modified, now)]))
    .filter(|[path, ..]| recursive || !path.contains('/'));
    let mut rows: Vec<[String; 4]> = folders.chain(objects).collect();
    rows.sort();
    let mut text = if rows.is_empty() { String::new() } else { columns(["name", ">files", ">size", ">age"], rows) };
    let shown = if recursive { usize::MAX } else { 5 };
    for skipped in inventory.skipped.iter().take(shown) {
        text += &format!("skipped {} ({})\n", visible(&path(&skipped.location)), skipped.reason);
    }
    if inventory.skipped.len() > shown {
        text += &format!("skipped {} more; --recursive lists them\n", count(inventory.skipped.len() - shown));
    }
    text + &format!(
        "{}, {} in {}\n",
        plural(inventory.totals.files, "file"),
        size(inventory.totals.bytes),
        visible(source.as_str())
    )
}
