//! How much of the lake a search covers: which files it reads within its budget, which it rules out
//! by the time of their writing, and what it therefore may not call absent.

use jiff::Timestamp;

use super::Bounds;
use super::file_ids::{FileIds, WantedRows};
use super::holes::{Holes, runs_of};
use super::lake::LakeSearch;
use super::likelihood::Targets;
use super::report::Gaps;
use super::table::HoleTimes;
use crate::context::Job;
use crate::model::checks::gaps::Status;
use crate::model::checks::ids::{IdRange, IdSet};
use crate::model::checks::search::Scan;
use crate::model::checks::sequence::{IdsByStream, Stream};
use crate::model::checks::window::Window;
use crate::model::error::{Code, Finding, Result, Setting};
use crate::model::source::location::some_files;
use crate::model::source::object::{Object, Totals};
use crate::model::source::selection::dated_span;
use crate::model::text::{plural, size};
use crate::warehouse::Purpose;

/// What a search is after.
#[derive(Clone, Copy)]
pub struct SearchTarget<'a> {
    pub holes: &'a Holes,
    /// The table's lowest and highest IDs, if IDs beyond them are searched for too.
    pub ends: Option<&'a Bounds>,
}

impl LakeSearch<'_> {
    fn unknown_files(&self) -> Vec<usize> {
        let is_unknown =
            |file: &usize| self.ids_of(*file).is_none() && !self.failures.contains_key(file);
        (0..self.objects.len()).filter(is_unknown).collect()
    }

    fn bytes_of_text(&self, files: impl IntoIterator<Item = usize>) -> u64 {
        Totals::of(
            files
                .into_iter()
                .map(|file| &self.objects[file])
                .filter(|object| !self.opener.has_footer(object)),
        )
        .bytes
    }

    /// Asks the table when its holes were, once, and only where that can spare a file.
    async fn time_holes(&mut self, target: SearchTarget<'_>, job: &Job) -> Result<()> {
        if self.hole_times.is_none() && self.reader.sequence.time.is_some() {
            let session = self.context.connect(Purpose::Read, job).await?;
            let bounds = target.ends.cloned().unwrap_or_default();
            let times = HoleTimes::find(
                &session,
                &self.reader.rules.table,
                &self.reader.sequence,
                &target.holes.missing,
                &bounds,
            );
            self.hole_times = Some(times.await?);
        }
        Ok(())
    }

    /// Whether a file's time of writing says anything here. It does not once any file has rows far
    /// newer than itself.
    fn trusts_times_of_writing(&self) -> bool {
        let Some(time) = self
            .reader
            .sequence
            .time
            .as_ref()
            .filter(|_| self.reader.scan != Scan::All)
        else {
            return false;
        };
        let contradicts = |(file, object): (usize, &Object)| {
            let newest = self.ids_of(file).and_then(|ids| ids.last_stored_time());
            newest.is_some_and(|stored| object.predates(time.instant(stored)))
        };
        !self.objects.iter().enumerate().any(contradicts)
    }

    fn earliest(&self, stream: &Stream, id: i128) -> Option<Timestamp> {
        self.hole_times.as_ref()?.earliest(stream, id)
    }

    /// The time before which no row existed that lies beyond `bounds`. No sequence has IDs before
    /// its first, 1.
    fn earliest_beyond(&self, bounds: &Bounds) -> Option<Timestamp> {
        let whole_table = bounds.get(&Stream::default()).filter(|ids| ids.first <= 1);
        self.window
            .since
            .or_else(|| self.earliest(&Stream::default(), whole_table?.last + 1))
    }

    /// Those of `files` that were not written too early to hold an ID of `holes`, or one beyond
    /// `ends`.
    fn recent_enough<'h>(
        &self,
        mut files: Vec<usize>,
        holes: impl Iterator<Item = (&'h Stream, IdRange)>,
        ends: Option<&Bounds>,
    ) -> Vec<usize> {
        let times = holes.map(|(stream, ids)| self.earliest(stream, ids.first));
        match times
            .chain(ends.map(|bounds| self.earliest_beyond(bounds)))
            .min()
        {
            None => files.clear(),
            Some(Some(time)) if self.trusts_times_of_writing() => {
                files.retain(|&file| !self.objects[file].predates(time))
            }
            Some(_) => {}
        }
        files
    }

    /// Chooses the files to read next among those of which nothing is known. Text has no footer to
    /// go by, so where there is more than the budget, the likeliest is taken.
    pub async fn choose(&mut self, target: SearchTarget<'_>, job: &Job) -> Result<()> {
        let missing = &target.holes.missing;
        let unknown = self.unknown_files();
        let all_fit = self.bytes_of_text(unknown.iter().copied()) <= self.budget;
        if self.reader.scan == Scan::All
            || (all_fit && (!missing.is_empty() || self.window.since.is_none()))
        {
            self.chosen.extend(unknown);
            return Ok(());
        }
        if !missing.is_empty() || !all_fit {
            self.time_holes(target, job).await?;
        }
        let mut relevant =
            self.recent_enough(unknown.clone(), runs_of(missing).into_iter(), target.ends);
        if relevant.is_empty() && unknown.len() == self.objects.len() {
            // One file is read all the same, in case the times of writing are not what they seem.
            relevant.extend(
                unknown
                    .iter()
                    .max_by_key(|&&file| self.objects[file].modified),
            );
        }
        // A file that failed before must not use the budget up on every run.
        let is_free = |file: &usize| {
            self.opener.has_footer(&self.objects[*file]) || self.known[*file].is_some()
        };
        let mut chosen: Vec<usize> = if missing.is_empty() {
            &relevant
        } else {
            &unknown
        }
        .iter()
        .copied()
        .filter(is_free)
        .collect();
        relevant.retain(|file| !is_free(file));
        chosen.extend(self.likeliest(relevant, target));
        self.chosen.extend(chosen);
        Ok(())
    }

    /// As many of these text files as the budget allows, and one at least, so that every run gets
    /// further.
    fn likeliest(&self, mut files: Vec<usize>, target: SearchTarget<'_>) -> Vec<usize> {
        let bounds = target.ends.cloned().unwrap_or_default();
        let targets = Targets::new(
            &target.holes.missing,
            &bounds,
            self.hole_times.as_ref().unwrap_or(&HoleTimes::default()),
        );
        files.sort_by_cached_key(|&file| {
            let object = &self.objects[file];
            let path = self
                .roots
                .iter()
                .find_map(|root| object.path_below(root.location()));
            let period = self
                .dated
                .as_ref()
                .zip(path)
                .and_then(|(pattern, path)| dated_span(pattern, path));
            let written = period.unwrap_or(Window {
                since: object.modified,
                until: object.modified,
            });
            targets.distance(written, (file as f64 + 0.5) / self.objects.len() as f64)
        });

        // The files that are known to hold missing IDs are read again, which may take half of the
        // budget.
        let wanted =
            WantedRows::missing(&target.holes.missing, !self.reader.sequence.by.is_empty());
        let holders = (0..self.objects.len())
            .filter(|&file| self.ids_of(file).is_some_and(|ids| wanted.may_be_in(ids)));
        let mut left = self.budget - self.bytes_of_text(holders).min(self.budget / 2);
        let likeliest = files.first().copied();
        files.retain(|&file| {
            let bytes = self.objects[file].size;
            let is_taken = bytes <= left || Some(file) == likeliest;
            left = left.saturating_sub(if is_taken { bytes } else { 0 });
            is_taken
        });
        files
    }

    /// The missing IDs that no unread file or record can hold.
    pub async fn searched(&mut self, target: SearchTarget<'_>, job: &Job) -> Result<IdsByStream> {
        let mut searched = target.holes.missing.clone();
        let may_hold_anything = |file: &usize| self.ids_of(*file).is_none_or(|ids| ids.is_garbled);
        let unread = (0..self.objects.len())
            .filter(may_hold_anything)
            .map(|file| &self.objects[file]);
        if let Some(newest) = unread
            .max_by_key(|object| object.modified.unwrap_or(Timestamp::MAX))
            .cloned()
            && !searched.is_empty()
        {
            self.time_holes(target, job).await?;
            let is_trusted = self.trusts_times_of_writing();
            for (stream, ids) in &mut searched {
                let is_later = |hole: &IdRange| {
                    is_trusted
                        && self
                            .earliest(stream, hole.first)
                            .is_some_and(|time| newest.predates(time))
                };
                *ids = ids.ranges().filter(is_later).collect();
            }
        }
        let lost: IdSet = self
            .failures
            .keys()
            .filter_map(|&file| self.ids_of(file))
            .flat_map(|ids| ids.ranges())
            .collect();
        searched.values_mut().for_each(|ids| _ = ids.take(&lost));
        Ok(searched)
    }

    fn unreadable_finding(&self, unreadable: &[usize]) -> Finding {
        let examples = unreadable
            .iter()
            .take(3)
            .map(|file| self.failures[file].to_string());
        let message = format!("{} could not be searched", plural(unreadable.len(), "file"));
        let files = unreadable
            .iter()
            .map(|&file| self.objects[file].location.clone());
        Finding::warning(Code::UnreadableFile, message)
            .examples(examples)
            .hint("Have them written again.")
            .remedy(Setting::Exclude(files.collect()))
    }

    fn unread_finding(&self, unread: &[usize]) -> Finding {
        let message = format!(
            "{} ({}) that may hold missing rows went unread, since one search reads {} of text",
            plural(unread.len(), "file"),
            size(self.bytes_of_text(unread.iter().copied())),
            size(self.budget)
        );
        let is_remembered = self.context.settings.cache_dir.is_some();
        let hint = if is_remembered {
            "Each run searches on from where the last stopped."
        } else {
            ""
        };
        Finding::warning(Code::NotSearched, message)
            .hint(hint)
            .remedy(Setting::ScanAll)
    }

    /// The files with a record whose ID cannot be read, where that could be a missing one.
    fn garbled_files(&self, ends: Option<&Bounds>, gaps: &Gaps) -> Vec<usize> {
        // A record that cannot be read may be the very next after the table's last, or before its
        // first.
        let next_to_ends = ends.map(|bounds| {
            bounds
                .values()
                .flat_map(|ids| [ids.first, ids.last])
                .map(IdRange::one)
                .collect::<IdSet>()
        });
        let may_hide_a_row = |ids: &FileIds| {
            gaps.unchecked_ids > 0
                || next_to_ends
                    .as_ref()
                    .is_some_and(|ends| ids.ranges().any(|run| ends.touches(run)))
        };
        let garbled = (0..self.objects.len()).filter(|&file| {
            self.ids_of(file)
                .is_some_and(|ids| ids.is_garbled && may_hide_a_row(ids))
        });
        garbled.collect()
    }

    /// Says in `gaps`, whose ranges have their status, what was searched and what was not.
    pub fn report(&self, ends: Option<&Bounds>, gaps: &mut Gaps) {
        let matter = |files: Vec<usize>| {
            let holes = gaps
                .with(Status::Unchecked)
                .map(|gap| (&gap.stream, gap.ids));
            self.recent_enough(files, holes, ends)
        };
        let names =
            |files: &[usize]| some_files(files.iter().map(|&file| &self.objects[file].location));

        let mut findings = Vec::new();

        let (archived, unreadable): (Vec<usize>, Vec<usize>) = self
            .failures
            .keys()
            .partition(|file| self.failures[file].code == Code::Archived);
        if !unreadable.is_empty() {
            findings.push(self.unreadable_finding(&unreadable));
        }
        let archived = matter(archived);
        if !archived.is_empty() {
            let message = format!(
                "{} went unread: {}",
                plural(archived.len(), "archived file"),
                names(&archived)
            );
            findings.push(
                Finding::note(Code::Archived, message)
                    .hint("Restore them in S3 to have them searched."),
            );
        }
        let unread = matter(self.unknown_files());
        if !unread.is_empty() {
            findings.push(self.unread_finding(&unread));
        }
        if !self.in_flight.is_empty() {
            let files = plural(self.in_flight.len(), "file");
            let message = format!(
                "the table lacks rows of {files} written after the window, which may be still in \
                 flight"
            );
            findings.push(Finding::note(Code::InFlight, message));
        }

        let garbled = matter(self.garbled_files(ends, gaps));
        if !garbled.is_empty() {
            let message = format!(
                "the IDs of some records cannot be read, in {}",
                names(&garbled)
            );
            findings.push(Finding::warning(Code::MalformedRecords, message));
        }

        gaps.sources = self
            .roots
            .iter()
            .map(|root| root.location().clone())
            .collect();
        gaps.files_listed = self.objects.len();
        gaps.files_read = self.read.len();
        gaps.files_unread = unread.len();
        gaps.findings.extend(findings);
    }
}
