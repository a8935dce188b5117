//! The IDs that a table lacks or repeats.

use super::Bounds;
use super::report::{Duplicate, Gaps, MOST_RANGES};
use crate::model::error::Result;
use crate::model::ids::IdRange;
use crate::model::sequence::{IdsByStream, Sequence, Stream};
use crate::model::table::Table;
use crate::warehouse::{Row, Session};

const DUPLICATES_LISTED: usize = 100;
/// Beyond this many places with a duplicate, everything between them is searched too.
const MOST_SUSPECTS: usize = 200;

/// Holds the first [`MOST_RANGES`] ranges. The totals in the report cover all.
pub struct Holes<'a> {
    gaps: &'a mut Gaps,
    /// `None` for whatever lies between a stream's lowest ID and its highest.
    expected: Option<IdsByStream>,
    /// The lowest and highest IDs that were found.
    pub seen: Bounds,
    missing: IdsByStream,
    held: usize,
    repeated: Option<(Stream, i128)>,
}

fn scopes(ids: &IdsByStream) -> Vec<(&Stream, IdRange)> {
    ids.iter().flat_map(|(stream, ids)| ids.ranges().map(move |ids| (stream, ids))).collect()
}

impl<'a> Holes<'a> {
    pub async fn find(
        session: &Session,
        (table, sequence): (&Table, &Sequence),
        expected: Option<IdsByStream>,
        gaps: &'a mut Gaps,
    ) -> Result<Self> {
        let asked = expected.clone();
        let mut holes =
            Self { gaps, expected, seen: Bounds::new(), missing: IdsByStream::new(), held: 0, repeated: None };
        let (sql, asked) = (session.sql(), asked.as_ref().map(scopes));
        if asked.as_ref().is_some_and(Vec::is_empty) {
            return Ok(holes);
        }
        let stream = |row: &Row| row.stream(table, &sequence.by);
        let Some(words) = sql.id_words(table, sequence, asked.as_deref()) else {
            session
                .each_row(&sql.breaks(table, sequence, asked.as_deref()), |row| holes.a_break(stream(&row), &row))
                .await?;
            return Ok(holes);
        };
        let mut suspects = IdsByStream::new();
        session.each_row(&words, |row| holes.a_word(stream(&row), &row, &mut suspects)).await?;
        if !suspects.is_empty() {
            let only_repeats = |row: Row| {
                let id = row.nullable::<i128>(1)?;
                if let Some(id) = row.nullable(0)?.filter(|before| Some(*before) == id) {
                    holes.repeat(stream(&row), id);
                }
                Ok(())
            };
            session.each_row(&sql.breaks(table, sequence, Some(&scopes(&suspects))), only_repeats).await?;
        }
        Ok(holes)
    }

    fn a_break(&mut self, stream: Stream, row: &Row) -> Result<()> {
        match (row.nullable::<i128>(0)?, row.nullable::<i128>(1)?) {
            (None, None) => {}
            (Some(before), Some(id)) if before == id => self.repeat(stream, id),
            (Some(before), Some(id)) => self.lack(&stream, IdRange::between(before + 1, id - 1)),
            (Some(end), None) | (None, Some(end)) => self.see(stream, IdRange::one(end)),
        }
        Ok(())
    }

    /// The whole words that are left out of the answer follow their predecessors without a hole.
    fn a_word(&mut self, stream: Stream, row: &Row, suspects: &mut IdsByStream) -> Result<()> {
        let (first, bits, rows) = (row.get::<i128>(0)? * 64, row.get::<i64>(1)? as u64, row.get::<u64>(2)?);
        let highest = |first: i128, bits: u64| first + 63 - i128::from(bits.leading_zeros());
        let earlier = row.nullable::<i128>(3)?.zip(row.nullable::<i64>(4)?);
        let mut before = earlier.map(|(word, bits)| highest(word * 64, bits as u64));
        let mut rest = bits;
        while rest != 0 {
            let start = rest.trailing_zeros();
            let end = start + (rest >> start).trailing_ones();
            self.lack(&stream, before.and_then(|before| IdRange::between(before + 1, first + i128::from(start) - 1)));
            before = Some(first + i128::from(end) - 1);
            rest &= u64::MAX.unbounded_shl(end);
        }
        let ids = IdRange { first: first + i128::from(bits.trailing_zeros()), last: highest(first, bits) };
        if rows > bits.count_ones().into() {
            let suspects = suspects.entry(stream.clone()).or_default();
            suspects.insert(ids);
            if let Some(all) = suspects.hull().filter(|_| suspects.ranges().nth(MOST_SUSPECTS).is_some()) {
                suspects.insert(all);
            }
        }
        self.see(stream, ids);
        Ok(())
    }

    fn see(&mut self, stream: Stream, ids: IdRange) {
        self.seen.entry(stream).and_modify(|seen| *seen = seen.hull(ids)).or_insert(ids);
    }

    fn lack(&mut self, stream: &Stream, hole: Option<IdRange>) {
        let parts: Vec<IdRange> = match (&self.expected, hole) {
            (Some(expected), Some(hole)) => expected.get(stream).into_iter().flat_map(|ids| ids.within(hole)).collect(),
            _ => hole.into_iter().collect(),
        };
        for ids in parts {
            self.gaps.missing_ids = self.gaps.missing_ids.saturating_add(ids.size());
            if self.held < MOST_RANGES {
                self.missing.entry(stream.clone()).or_default().insert(ids);
                self.held += 1;
            } else {
                self.gaps.ranges_unsearched += 1;
            }
        }
    }

    /// One more row for an ID that has one already.
    fn repeat(&mut self, stream: Stream, id: i128) {
        if self.expected.as_ref().is_some_and(|expected| !expected.get(&stream).is_some_and(|ids| ids.contains(id))) {
            return;
        }
        let gaps = &mut *self.gaps;
        if self.repeated.replace((stream.clone(), id)) != Some((stream.clone(), id)) {
            gaps.duplicate_ids += 1;
            let listed = gaps.duplicates.len() < DUPLICATES_LISTED;
            gaps.duplicates.extend(listed.then(|| Duplicate { stream: stream.clone(), id, rows: 1 }));
        }
        let same = gaps.duplicates.last_mut().filter(|last| last.id == id && last.stream == stream);
        same.into_iter().for_each(|duplicate| duplicate.rows += 1);
    }

    /// Adds what is expected below and above each stream's rows.
    pub fn finish(mut self, expected: &IdsByStream) -> IdsByStream {
        self.gaps.expect(expected);
        self.expected = Some(expected.clone());
        for stream in expected.keys() {
            match self.seen.get(stream).copied() {
                Some(seen) => {
                    self.lack(stream, IdRange::between(IdRange::ALL.first, seen.first - 1));
                    self.lack(stream, IdRange::between(seen.last + 1, IdRange::ALL.last));
                }
                None => self.lack(stream, Some(IdRange::ALL)),
            }
        }
        self.missing
    }
}
