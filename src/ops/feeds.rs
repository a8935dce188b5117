//! Finding feeds in a lake from a few listings, however many objects it has.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use futures_util::{StreamExt, TryStreamExt, stream};
use regex::Regex;

use super::ddl::dated_pattern;
use super::shape::natural;
use crate::context::{Context, Job};
use crate::lake::{Depth, ListEntry};
use crate::model::error::{Code, Result};
use crate::model::source::location::Location;
use crate::model::source::location::NULL_FOLDER;
use crate::model::source::object::Object;

/// A page of a listing has up to 1,000 entries. These hold ten years of days.
const PAGES_OF_FOLDERS: usize = 4;
const MAX_DEPTH: usize = 5;
const MAX_FOLDERS: usize = 2_000;
const LISTINGS_AT_ONCE: usize = 16;
/// For the newest files of one feed.
const MAX_LISTINGS: usize = 60;

/// The start of what lies directly in a folder.
#[derive(Default)]
pub struct Contents {
    /// Both are in the order that a person would sort them in.
    pub folders: Vec<Location>,
    pub files: Vec<Object>,
    /// There is more than was listed.
    pub is_partial: bool,
    /// It is a table of the Glue catalog, or the folder of a Delta or an Iceberg table.
    pub is_table: bool,
}

pub async fn contents(context: &Context, folder: &Location, job: &Job) -> Result<Contents> {
    let mut contents = Contents::default();
    if folder.catalog_table().is_some() {
        contents.is_table = true;
        return Ok(contents);
    }
    let mut has_log = false;
    let mut pages = context.lake.list(folder, Depth::Children);
    while let Some(page) = job.unless_cancelled(pages.try_next()).await? {
        for entry in page {
            has_log |= ["_delta_log/", ".hoodie/"].contains(&entry.location().name());
            contents.is_table |= entry.location().name() == "metadata/";
            match entry {
                ListEntry::Folder(inner)
                    if inner.name().starts_with(['_', '.']) && !inner.name().contains('=') => {}
                ListEntry::Folder(inner) => contents.folders.push(inner),
                ListEntry::Object(object) => contents
                    .files
                    .extend(object.skip_reason(folder).is_none().then_some(object)),
            }
        }
        contents.is_partial =
            contents.files.len() >= 1_000 || contents.folders.len() >= PAGES_OF_FOLDERS * 1_000;
        if contents.is_partial {
            break;
        }
    }
    contents.is_table &= contents
        .folders
        .iter()
        .all(|inner| is_partition(inner) || ["data/", "metadata/"].contains(&inner.name()));
    contents.is_table |= has_log;
    contents
        .folders
        .sort_by_cached_key(|folder| natural(folder.as_str()));
    contents
        .files
        .sort_by_cached_key(|file| natural(file.location.as_str()));
    Ok(contents)
}

fn is_partition(folder: &Location) -> bool {
    folder.name().contains('=') || !folder.name().contains(char::is_alphabetic)
}

/// The folders and single files below `root` that each hold one kind of rows, and the folders that
/// were not looked into, with the reason.
pub async fn find(
    context: &Context,
    root: ListEntry,
    job: &Job,
) -> Result<(Vec<Location>, Vec<(Location, String)>)> {
    let mut feeds = Vec::new();
    let mut passed = Vec::new();
    let mut level = match root {
        ListEntry::Folder(folder) => vec![folder],
        ListEntry::Object(object) => return Ok((vec![object.location], passed)),
    };
    let mut budget = MAX_FOLDERS;
    for _ in 0..MAX_DEPTH {
        let now: Vec<Location> = level.drain(..level.len().min(budget)).collect();
        budget -= now.len();
        let listings = stream::iter(now)
            .map(|folder| async move { (contents(context, &folder, job).await, folder) });
        for (listed, folder) in listings
            .buffered(LISTINGS_AT_ONCE)
            .collect::<Vec<_>>()
            .await
        {
            let Contents {
                folders,
                files,
                is_table,
                ..
            } = match listed {
                Err(failure)
                    if [Code::AccessDenied, Code::UnreadableFile].contains(&failure.code) =>
                {
                    passed.push((folder, failure.message));
                    continue;
                }
                listed => listed?,
            };
            let partitions = folders.iter().filter(|inner| is_partition(inner)).count();
            if is_table
                || partitions * 2 > folders.len()
                || (folders.is_empty() && are_alike(&files))
            {
                feeds.push(folder);
            } else {
                feeds.extend(files.into_iter().map(|file| file.location));
                level.extend(folders);
            }
        }
    }
    passed.extend(level.into_iter().map(|folder| {
        (
            folder,
            "there are too many folders to look into; name it as the source".into(),
        )
    }));
    feeds.sort();
    Ok((feeds, passed))
}

/// `orders.csv` beside `customers.csv` is two feeds. The parts of one have numbers in their names.
fn are_alike(files: &[Object]) -> bool {
    let is_numbered = |file: &&Object| {
        file.location
            .name()
            .split('.')
            .next()
            .is_some_and(|stem| stem.contains(|c: char| c.is_ascii_digit()))
    };
    files.len() == 1
        || (!files.is_empty() && files.iter().filter(is_numbered).count() * 2 >= files.len())
}

/// The newest folders with files, newest first, until `is_enough` of them have been found.
pub async fn newest(
    context: &Context,
    feed: &Location,
    job: &Job,
    is_enough: impl Fn(&[Contents]) -> bool,
) -> Result<Vec<Contents>> {
    let mut found = Vec::new();
    let mut stack = vec![feed.clone()];
    for _ in 0..MAX_LISTINGS {
        let Some(folder) = stack.pop().filter(|_| !is_enough(&found)) else {
            break;
        };
        let mut listed = contents(context, &folder, job).await?;
        listed
            .folders
            .retain(|inner| !inner.name().contains(NULL_FOLDER));
        let is_leaf = listed.folders.is_empty();
        stack.append(&mut listed.folders);
        found.extend((is_leaf && !listed.files.is_empty()).then_some(listed));
    }
    Ok(found)
}

/// The pattern of `dated` that these files of `feed` follow, by their folders or else their names.
pub fn pattern_of<'a>(feed: &Location, files: impl Iterator<Item = &'a Object>) -> Option<String> {
    static DAY: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^(\D*)20\d\d(-?)[01]\d-?[0-3]\d").expect("the pattern is valid")
    });
    let of_file = |file: &Object| {
        let path = file.path_below(feed)?;
        let folders = path
            .rsplit_once('/')
            .map_or("", |(folders, _)| folders)
            .split_terminator('/');
        let folders = folders.map(|folder| folder.split_once('=').unwrap_or(("", folder)));
        dated_pattern(
            &folders
                .map(|(key, value)| (key, Some(value)))
                .collect::<Vec<_>>(),
        )
        .or_else(|| {
            let parts = DAY.captures(path).filter(|parts| !parts[1].contains('/'))?;
            let end = if path[parts[0].len()..].starts_with('/') {
                "/"
            } else {
                ""
            };
            Some(format!(
                "{0}%Y{1}%m{1}%d{end}",
                parts[1].replace('%', "%%"),
                &parts[2]
            ))
        })
    };
    let mut patterns: BTreeMap<String, usize> = BTreeMap::new();
    files
        .filter_map(of_file)
        .for_each(|pattern| *patterns.entry(pattern).or_default() += 1);
    let commonest = patterns.iter().max_by_key(|(_, files)| **files)?.0.clone();
    // December and the 25th do not show whether numbers are padded.
    let unpadded = patterns.keys().any(|pattern| pattern.contains("%-"));
    Some(if unpadded {
        commonest.replace("%m", "%-m").replace("%d", "%-d")
    } else {
        commonest
    })
}

/// With the oldest files, whose month or day is likelier to be a single digit.
pub async fn oldest(context: &Context, feed: &Location, job: &Job) -> Result<Vec<Object>> {
    let mut listed = contents(context, feed, job).await?;
    let mut others = Vec::new();
    for _ in 0..2 * MAX_DEPTH {
        // The first year may begin in October, and the second does not.
        others.extend(listed.folders.get(1).cloned().filter(|_| others.is_empty()));
        let Some(first) = listed.folders.first() else {
            break;
        };
        listed = contents(context, first, job).await?;
    }
    for mut folder in others {
        loop {
            let inner = contents(context, &folder, job).await?;
            listed.files.extend(inner.files.into_iter().take(1));
            match inner.folders.into_iter().next() {
                Some(first) => folder = first,
                None => break,
            }
        }
    }
    Ok(listed.files)
}

pub async fn dated(context: &Context, feed: &Location, job: &Job) -> Result<Option<String>> {
    if !feed.is_folder() {
        return Ok(None);
    }
    let newest = newest(context, feed, job, |found| !found.is_empty()).await?;
    let oldest = oldest(context, feed, job).await?;
    Ok(pattern_of(
        feed,
        newest.iter().flat_map(|leaf| &leaf.files).chain(&oldest),
    ))
}
