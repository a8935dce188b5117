//! `dunnage ls`

use std::collections::HashMap;

use jiff::Timestamp;

use super::args::LsArgs;
use super::output::columns;
use super::{Exit, Invocation};
use crate::model::checks::gaps::Presence;
use crate::model::error::Result;
use crate::model::source::location::Location;
use crate::model::text::{age, count, plural, size, visible};
use crate::ops::ls::{self, Inventory};

pub async fn run(invocation: &Invocation, arguments: LsArgs) -> Result<Exit> {
    let inventory = ls::inventory(&invocation.context, &arguments.source, &invocation.job).await?;
    invocation
        .output
        .report(&inventory, || text(&inventory, arguments.recursive));
    Ok(Exit::Done)
}

fn text(inventory: &Inventory, recursive: bool) -> String {
    let source = &inventory.source;
    let now = Timestamp::now();
    if source.is_buckets() || !inventory.buckets.is_empty() {
        return inventory
            .buckets
            .iter()
            .map(|bucket| format!("{bucket}\n"))
            .collect();
    }
    let path = |location: &Location| location.below(source).unwrap_or(location.name()).to_owned();
    let mut statuses: HashMap<String, Vec<Presence>> = HashMap::new();
    for file in inventory
        .objects
        .iter()
        .filter(|file| file.status.is_some())
    {
        let folder = file.object.place().parent().map(|folder| path(&folder));
        statuses
            .entry(folder.unwrap_or_default())
            .or_default()
            .extend(file.status);
    }
    let folders = inventory.partitions.iter().map(|folder| {
        let status = Presence::summary(statuses.get(&folder.path).into_iter().flatten().copied());
        [
            folder.path.clone(),
            count(folder.totals.files),
            size(folder.totals.bytes),
            age(folder.totals.modified, now),
            status,
        ]
    });
    let objects = inventory.objects.iter().map(|ls::File { object, status }| {
        let status = status.map_or("", Presence::word).to_owned();
        [
            path(if recursive && !source.is_in_catalog() {
                &object.location
            } else {
                object.place()
            }),
            String::new(),
            size(object.size),
            age(object.modified, now),
            status,
        ]
    });
    let mut rows: Vec<[String; 5]> = folders
        .chain(objects.filter(|[path, ..]| recursive || !path.contains('/')))
        .collect();
    rows.sort();
    let in_table = if inventory.loaded_by.is_some() {
        "in the table"
    } else {
        ""
    };
    let mut text = if rows.is_empty() {
        String::new()
    } else {
        columns(["name", ">files", ">size", ">age", in_table], rows)
    };
    text.extend(
        inventory
            .note
            .iter()
            .map(|note| format!("unchecked, since {note}\n")),
    );
    let shown = if recursive { usize::MAX } else { 5 };
    for skipped in inventory.skipped.iter().take(shown) {
        text += &format!(
            "skipped {} ({})\n",
            visible(&path(&skipped.location)),
            skipped.reason
        );
    }
    if inventory.skipped.len() > shown {
        text += &format!(
            "skipped {} more; --recursive lists them\n",
            count(inventory.skipped.len() - shown)
        );
    }
    for history in &inventory.tables {
        let listed = history.versions.iter().take(shown).map(|version| {
            [
                version.id.to_string(),
                age(version.committed_at, now),
                version.operation.clone(),
            ]
        });
        text += &format!("\n{}\n", history.table.sentence());
        text.extend(
            history
                .table
                .doubt
                .iter()
                .map(|doubt| format!("! {doubt}\n")),
        );
        text.extend(
            (!history.versions.is_empty())
                .then(|| columns([">version", ">age", "operation"], listed) + "\n"),
        );
    }
    text + &format!(
        "{}, {} in {}\n",
        plural(inventory.totals.files, "file"),
        size(inventory.totals.bytes),
        visible(source.as_str())
    )
}
