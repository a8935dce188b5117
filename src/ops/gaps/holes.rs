//! The IDs that a table lacks or repeats.

use super::Bounds;
use super::report::Duplicate;
use crate::model::checks::ids::{IdRange, Step};
use crate::model::checks::sequence::{IdsByStream, Sequence, Stream};
use crate::model::error::{Code, Error, Result, Setting};
use crate::model::schema::table::Table;
use crate::model::text::count;
use crate::sql::rows::scans::{BreakRow, IdWordRow};
use crate::warehouse::Session;

const DUPLICATES_LISTED: usize = 100;
/// Beyond this many places with a duplicate, everything between them is searched too.
const MAX_SUSPECTS: usize = 200;
/// IDs that are this scattered are no sequence, and would only fill the memory.
pub const MAX_RUNS: usize = 5_000_000;

/// What the table has shown so far. All its ranges are of covered numbers.
#[derive(Default)]
pub struct Holes {
    /// Where the table has been searched.
    pub searched: IdsByStream,
    pub missing: IdsByStream,
    /// IDs that more than one row has.
    pub duplicate_ids: u64,
    /// The first few of those.
    pub duplicates: Vec<Duplicate>,
    /// Two neighbouring IDs that are not a whole number of steps apart.
    pub off_step: Option<IdRange>,
    runs: usize,
}

/// One query's worth of searching.
struct Pass<'a> {
    holes: &'a mut Holes,
    step: Step,
    /// `None` for whatever lies between a stream's lowest ID and its highest.
    expected: Option<&'a IdsByStream>,
    /// The lowest and highest IDs that were found.
    seen: Bounds,
    last_repeated: Option<(Stream, i128)>,
}

pub fn too_scattered() -> Error {
    Error::new(
        Code::ManyRanges,
        format!(
            "the missing IDs lie in over {} separate runs",
            count(MAX_RUNS)
        ),
    )
    .remedy(Setting::Step)
    .remedy(Setting::Range)
    .remedy(Setting::Since)
}

pub fn runs_of(ids: &IdsByStream) -> Vec<(&Stream, IdRange)> {
    ids.iter()
        .flat_map(|(stream, ids)| ids.ranges().map(move |ids| (stream, ids)))
        .collect()
}

impl Holes {
    /// Searches from each stream's lowest ID to its highest, and returns those.
    pub async fn search_all(
        &mut self,
        session: &Session,
        table: &Table,
        sequence: &Sequence,
    ) -> Result<Bounds> {
        let mut pass = Pass::new(self, sequence.step, None);
        pass.query(session, table, sequence).await?;
        let bounds = pass.seen;
        self.searched = bounds
            .iter()
            .map(|(stream, &ids)| (stream.clone(), [ids].into_iter().collect()))
            .collect();
        Ok(bounds)
    }

    /// Those of `expected` that have not been searched.
    pub fn unsearched(&self, mut expected: IdsByStream) -> IdsByStream {
        expected.retain(|stream, ids| {
            self.searched
                .get(stream)
                .into_iter()
                .for_each(|searched| _ = ids.take(searched));
            !ids.is_empty()
        });
        expected
    }

    /// `expected` must not have been searched before.
    pub async fn search(
        &mut self,
        session: &Session,
        table: &Table,
        sequence: &Sequence,
        expected: &IdsByStream,
    ) -> Result<()> {
        if expected.is_empty() {
            return Ok(());
        }
        let mut pass = Pass::new(self, sequence.step, Some(expected));
        pass.query(session, table, sequence).await?;
        for stream in expected.keys() {
            match pass.seen.get(stream).copied() {
                Some(seen) => seen
                    .outside()
                    .try_for_each(|ids| pass.lack(stream, Some(ids)))?,
                None => pass.lack(stream, Some(IdRange::ALL))?,
            }
        }
        for (stream, ids) in expected {
            self.searched
                .entry(stream.clone())
                .or_default()
                .extend(ids.ranges());
        }
        Ok(())
    }
}

impl<'a> Pass<'a> {
    fn new(holes: &'a mut Holes, step: Step, expected: Option<&'a IdsByStream>) -> Self {
        Self {
            holes,
            step,
            expected,
            seen: Bounds::new(),
            last_repeated: None,
        }
    }

    async fn query(&mut self, session: &Session, table: &Table, sequence: &Sequence) -> Result<()> {
        let sql = session.sql();
        let scopes = self.expected.map(runs_of);

        let Some(words) = sql.id_words(table, sequence, scopes.as_deref()) else {
            let breaks = sql.breaks(table, sequence, scopes.as_deref());
            return session
                .fetch_each(&breaks, |row| self.read_break(row))
                .await;
        };
        let mut suspects = IdsByStream::new();
        session
            .fetch_each(&words, |row| self.read_word(row, &mut suspects))
            .await?;
        if !suspects.is_empty() {
            let only_repeats = |row: BreakRow| {
                if let Some(id) = row.dunnage_id.filter(|id| Some(*id) == row.dunnage_before) {
                    self.repeat(row.stream, id);
                }
                Ok(())
            };
            session
                .fetch_each(
                    &sql.breaks(table, sequence, Some(&runs_of(&suspects))),
                    only_repeats,
                )
                .await?;
        }
        Ok(())
    }

    fn read_break(&mut self, row: BreakRow) -> Result<()> {
        let stream = row.stream;
        match (row.dunnage_before, row.dunnage_id) {
            (None, None) => {}
            (Some(before), Some(id)) if before == id => self.repeat(stream, id),
            (Some(before), Some(id)) => {
                if before.rem_euclid(self.step.size()) != id.rem_euclid(self.step.size()) {
                    self.holes.off_step.get_or_insert(IdRange {
                        first: before,
                        last: id,
                    });
                }
                self.lack(&stream, IdRange::between(before + self.step.size(), id - 1))?;
            }
            (Some(end), None) | (None, Some(end)) => {
                self.see(stream, self.step.cover(IdRange::one(end)))
            }
        }
        Ok(())
    }

    /// The whole words that are left out of the answer follow their predecessors without a hole.
    fn read_word(&mut self, row: IdWordRow, suspects: &mut IdsByStream) -> Result<()> {
        let stream = row.stream;
        let first = row.dunnage_word * 64;
        let bits = row.dunnage_bits as u64;
        let rows = row.dunnage_rows;
        let highest = |first: i128, bits: u64| first + 63 - i128::from(bits.leading_zeros());
        let earlier = row.dunnage_earlier_word.zip(row.dunnage_earlier_bits);
        let mut before = earlier.map(|(word, bits)| highest(word * 64, bits as u64));
        let mut rest = bits;
        while rest != 0 {
            let start = rest.trailing_zeros();
            let end = start + (rest >> start).trailing_ones();
            self.lack(
                &stream,
                before
                    .and_then(|before| IdRange::between(before + 1, first + i128::from(start) - 1)),
            )?;
            before = Some(first + i128::from(end) - 1);
            rest &= u64::MAX.unbounded_shl(end);
        }
        let ids = IdRange {
            first: first + i128::from(bits.trailing_zeros()),
            last: highest(first, bits),
        };
        if rows > bits.count_ones().into() {
            let suspects = suspects.entry(stream.clone()).or_default();
            suspects.insert(ids);
            if let Some(all) = suspects
                .hull()
                .filter(|_| suspects.ranges().nth(MAX_SUSPECTS).is_some())
            {
                suspects.insert(all);
            }
        }
        self.see(stream, ids);
        Ok(())
    }

    fn see(&mut self, stream: Stream, ids: IdRange) {
        self.seen
            .entry(stream)
            .and_modify(|seen| *seen = seen.hull(ids))
            .or_insert(ids);
    }

    fn lack(&mut self, stream: &Stream, hole: Option<IdRange>) -> Result<()> {
        let parts: Vec<IdRange> = match (self.expected, hole) {
            (Some(expected), Some(hole)) => expected
                .get(stream)
                .into_iter()
                .flat_map(|ids| ids.within(hole))
                .collect(),
            _ => hole.into_iter().collect(),
        };
        self.holes.runs += parts.len();
        if !parts.is_empty() {
            self.holes
                .missing
                .entry(stream.clone())
                .or_default()
                .extend(parts);
        }
        if self.holes.runs > MAX_RUNS {
            Err(too_scattered())
        } else {
            Ok(())
        }
    }

    /// One more row for an ID that has one already.
    fn repeat(&mut self, stream: Stream, id: i128) {
        if self
            .expected
            .is_some_and(|expected| !expected.get(&stream).is_some_and(|ids| ids.contains(id)))
        {
            return;
        }
        let holes = &mut *self.holes;
        if self.last_repeated.replace((stream.clone(), id)) != Some((stream.clone(), id)) {
            holes.duplicate_ids += 1;
            let is_listed = holes.duplicates.len() < DUPLICATES_LISTED;
            holes.duplicates.extend(is_listed.then(|| Duplicate {
                stream: stream.clone(),
                id,
                rows: 1,
            }));
        }
        let same = holes
            .duplicates
            .last_mut()
            .filter(|last| last.id == id && last.stream == stream);
        same.into_iter().for_each(|duplicate| duplicate.rows += 1);
    }
}
