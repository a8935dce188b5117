//! Measures a text column by walking its pages, without building a string.
//!
//! `None` means an encoding that is not known here, or damage. Either is left to the Arrow reader,
//! so that there is one voice for what is wrong with a file.

use std::cell::OnceCell;

use bytes::Bytes;
use parquet::basic::Encoding;
use parquet::column::page::Page;

use super::runs::{Run, unpack};
use crate::formats::measure::{Measured, TextLengths};
use crate::model::source::object::RowPosition;

/// Plain values shorter than this are only counted, until the column is finished.
const SHORT: usize = 1_024;

/// The state of measuring one column chunk, page by page.
pub struct Walk {
    lengths: TextLengths,
    /// How many values of ASCII have each length.
    ascii: Box<[u64; SHORT]>,
    dictionary: Dictionary,
    nullable: bool,
    next: RowPosition,
    end: u64,
}

#[derive(Default)]
struct Dictionary {
    page: Bytes,
    /// Where each entry's length prefix is, and where the next one's would be.
    starts: Vec<u32>,
    uses: Vec<u32>,
    /// Without it, every entry is ASCII and has no NUL.
    unusual: bool,
    /// The most bytes and the most characters that an entry has.
    largest: Measured,
}

/// One data page's rows.
struct Rows<'a> {
    first: RowPosition,
    count: usize,
    present: usize,
    levels: &'a [u8],
    /// The row of each value. Few pages have a value whose row matters.
    of_values: OnceCell<Vec<u32>>,
}

impl Rows<'_> {
    #[cold]
    fn position(&self, value: usize) -> RowPosition {
        if self.present == self.count {
            return self.first.plus(value);
        }
        let rows = self.of_values.get_or_init(|| {
            let mut rows = Vec::new();
            let mut next = 0;
            unpack(self.levels, 1, self.count, |run| {
                let start = next;
                match run {
                    Run::Repeated { number, times } => {
                        next += times as u32;
                        rows.extend(start..if number == 1 { next } else { start });
                    }
                    Run::Mixed(levels) => {
                        next += levels.len() as u32;
                        rows.extend(
                            (start..)
                                .zip(levels)
                                .filter(|(_, level)| **level == 1)
                                .map(|(row, _)| row),
                        );
                    }
                }
                Some(())
            });
            rows
        });
        self.first.plus(rows[value] as usize)
    }
}

/// The offset of the first byte outside ASCII at or after `from`, or the end.
fn next_wide(page: &[u8], from: usize) -> usize {
    let (blocks, rest) = page[from..].as_chunks::<64>();
    let Some(at) = blocks.iter().position(|block| !block.is_ascii()) else {
        return page.len() - rest.iter().skip_while(|byte| byte.is_ascii()).count();
    };
    // The multiplication gathers eight bytes' top bits into one byte, which spares a loop that
    // cannot be predicted.
    let top_bits = |word: &[u8; 8]| {
        (u64::from_le_bytes(*word) & 0x8080_8080_8080_8080).wrapping_mul(0x2_0408_1020_4081) >> 56
    };
    let bits = blocks[at]
        .as_chunks()
        .0
        .iter()
        .rfold(0, |later, word| later << 8 | top_bits(word));
    from + 64 * at + bits.trailing_zeros() as usize
}

/// Measures a value whose first byte outside ASCII is at `wide`, and moves that on. Where the value
/// has one such stretch, as most have, nothing else of it is looked at again.
#[inline(never)]
fn measure_wide(page: &[u8], start: usize, end: usize, wide: &mut usize) -> Measured {
    let stretch_end = *wide
        + page[*wide..end]
            .iter()
            .take_while(|byte| !byte.is_ascii())
            .count();
    let from = std::mem::replace(wide, next_wide(page, stretch_end));
    let doubtful = &page[from..if *wide < end { end } else { stretch_end }];
    Measured::without_nul(doubtful).amid_ascii(end - start - doubtful.len())
}

/// Hops over `count` length prefixes, telling `each` where a value lies, and its measure unless it
/// is ASCII. Returns whether any value may hold a NUL: the page has more zeros than its prefixes
/// account for.
#[inline]
fn hop(
    page: &[u8],
    count: usize,
    mut each: impl FnMut(usize, usize, usize, Option<Measured>),
) -> Option<bool> {
    let mut end = 0;
    let mut wide = next_wide(page, 0);
    let mut zeros = 0;
    for nth in 0..count {
        let prefix = *page.get(end..)?.first_chunk::<4>()?;
        let start = end + 4;
        let length = u32::from_le_bytes(prefix) as usize;
        end = start + length;
        zeros += if (1..256).contains(&length) {
            3
        } else {
            prefix.iter().filter(|byte| **byte == 0).count()
        };
        if end > wide {
            page.get(..end)?;
            if wide < start {
                wide = next_wide(page, start);
            }
        }
        each(
            nth,
            start,
            end,
            (end > wide).then(|| measure_wide(page, start, end, &mut wide)),
        );
    }
    Some(memchr::memchr_iter(0, &page[..end]).count() != zeros)
}

impl Dictionary {
    fn new(page: Bytes, entries: usize) -> Option<Self> {
        let mut starts = Vec::with_capacity(entries.min(page.len() / 4) + 1);
        let mut largest = Measured::default();
        let mut wide = false;
        starts.push(0);
        let has_nul = hop(&page, entries, |_, start, end, measured| {
            let entry = measured.unwrap_or(Measured::ascii(end - start));
            largest.bytes = largest.bytes.max(entry.bytes);
            largest.chars = largest.chars.max(entry.chars);
            wide |= measured.is_some();
            starts.push(end as u32);
        })?;
        Some(Self {
            page,
            starts,
            uses: vec![0; entries],
            unusual: wide || has_nul,
            largest,
        })
    }

    fn entry(&self, index: usize) -> &[u8] {
        &self.page[self.starts[index] as usize + 4..self.starts[index + 1] as usize]
    }
}

impl Walk {
    pub fn new(first: RowPosition, rows: u64, nullable: bool) -> Self {
        Self {
            lengths: TextLengths::default(),
            ascii: Box::new([0; SHORT]),
            dictionary: Default::default(),
            nullable,
            next: first,
            end: first.row + rows,
        }
    }

    pub fn page(&mut self, page: &Page) -> Option<()> {
        let count = page.num_values() as usize;
        let mut values = page.buffer().as_ref();
        let levels = match *page {
            Page::DictionaryPage {
                encoding: Encoding::PLAIN | Encoding::PLAIN_DICTIONARY,
                ..
            } if self.dictionary.starts.is_empty() => {
                self.dictionary = Dictionary::new(page.buffer().clone(), count)?;
                return Some(());
            }
            Page::DataPage { .. } if !self.nullable => &[],
            Page::DataPage {
                def_level_encoding: Encoding::RLE,
                ..
            } => {
                let length = u32::from_le_bytes(values.split_off(..4)?.try_into().ok()?);
                values.split_off(..length as usize)?
            }
            Page::DataPageV2 {
                def_levels_byte_len,
                rep_levels_byte_len,
                ..
            } => {
                values.split_off(..rep_levels_byte_len as usize)?;
                values.split_off(..def_levels_byte_len as usize)?
            }
            _ => return None,
        };
        let present = if self.nullable {
            present(levels, count)?
        } else {
            count
        };
        let rows = Rows {
            first: self.next,
            count,
            present,
            levels,
            of_values: OnceCell::new(),
        };
        self.next = Some(self.next.plus(count)).filter(|next| next.row <= self.end)?;
        match page.encoding() {
            _ if present == 0 => Some(()),
            Encoding::PLAIN => self.plain(values, &rows),
            Encoding::PLAIN_DICTIONARY | Encoding::RLE_DICTIONARY => self.indices(values, &rows),
            _ => None,
        }
    }

    fn plain(&mut self, page: &[u8], rows: &Rows) -> Option<()> {
        let lengths = &mut self.lengths;
        let ascii = &mut *self.ascii;
        let mut only_counted_below = lengths.bar().min(SHORT as u64) as usize;
        let has_nul = hop(page, rows.present, |nth, start, end, measured| {
            if measured.is_none() && end - start < only_counted_below {
                ascii[(end - start) % SHORT] += 1;
            } else {
                let value = &page[start..end];
                let measured = measured.unwrap_or(Measured::ascii(end - start));
                lengths.count(measured, 1);
                lengths.offer(measured, || rows.position(nth), value);
                only_counted_below = lengths.bar().min(SHORT as u64) as usize;
            }
        })?;
        if has_nul {
            hop(page, rows.present, |_, start, end, _| {
                lengths.with_nul += u64::from(page[start..end].contains(&0))
            })?;
        }
        Some(())
    }

    fn indices(&mut self, page: &[u8], rows: &Rows) -> Option<()> {
        let (&width, indices) = page.split_first()?;
        let mut nth = 0;
        let lengths = &mut self.lengths;
        let dictionary = &mut self.dictionary;
        unpack(indices, width, rows.present, |run| {
            let (numbers, times) = match &run {
                Run::Repeated { number, times } => (std::slice::from_ref(number), *times),
                Run::Mixed(numbers) => (*numbers, 1),
            };
            let uses = dictionary.uses.as_mut_slice();
            for &index in numbers {
                *uses.get_mut(index as usize)? += times as u32;
            }
            if lengths.admits(dictionary.largest) {
                let bar = lengths.bar();
                for (offset, &index) in numbers.iter().enumerate() {
                    let value = dictionary.entry(index as usize);
                    let Some(measured) = (value.len() as u64 >= bar).then(|| Measured::of(value))
                    else {
                        continue;
                    };
                    for repeat in 0..times {
                        if !lengths.offer(measured, || rows.position(nth + offset + repeat), value)
                        {
                            break;
                        }
                    }
                }
            }
            nth += numbers.len() * times;
            Some(())
        })
    }

    pub fn finish(mut self) -> Option<TextLengths> {
        for (index, &uses) in self
            .dictionary
            .uses
            .iter()
            .enumerate()
            .filter(|(_, uses)| **uses > 0)
        {
            match self.dictionary.entry(index) {
                entry if self.dictionary.unusual || entry.len() >= SHORT => {
                    self.lengths.count(Measured::of(entry), uses.into())
                }
                entry => self.ascii[entry.len()] += u64::from(uses),
            }
        }
        self.lengths.count_ascii(&*self.ascii);
        (self.next.row == self.end).then_some(self.lengths)
    }
}

/// How many of `rows` are not NULL.
fn present(levels: &[u8], rows: usize) -> Option<usize> {
    let mut present = 0;
    unpack(levels, 1, rows, |run| {
        present += match run {
            Run::Repeated {
                number: level @ (0 | 1),
                times,
            } => level as usize * times,
            Run::Repeated { .. } => return None,
            Run::Mixed(levels) => levels.iter().sum::<u32>() as usize,
        };
        Some(())
    })?;
    Some(present)
}

#[cfg(test)]
mod tests {
    use std::ops::Range;
    use std::sync::Arc;

    use arrow_array::{ArrayRef, BinaryArray, RecordBatch};
    use parquet::arrow::ArrowWriter;
    use parquet::file::properties::{WriterProperties, WriterVersion};
    use proptest::prelude::*;

    use super::*;
    use crate::formats::parquet::ParquetFile;
    use crate::formats::reader::{Fetch, ReadLimit};
    use crate::formats::reader::{Opening, ReadRequest};
    use crate::model::source::location::Location;
    use crate::model::source::object::Object;
    use crate::seeded;

    /// Returns how many chunks were walked.
    fn compare_with_arrow(bytes: Bytes) -> usize {
        let object = Object {
            location: Location::local("/a.parquet"),
            size: bytes.len() as u64,
            etag: String::new(),
            modified: None,
            origin: Default::default(),
        };
        let tail = bytes.clone();

        let slice = move |range: &Range<u64>| bytes.slice(range.start as usize..range.end as usize);
        let fetch: Fetch = Arc::new(move |ranges| Ok(ranges.iter().map(&slice).collect()));

        let opening = Opening {
            object,
            fetch: fetch.clone(),
            tail,
            settings: Arc::default(),
            limit: ReadLimit::Whole,
            learned: None,
        };
        let file = ParquetFile::open(opening).unwrap();
        let first = RowPosition { object: 3, row: 5 };
        let all: Vec<usize> = (0..file.columns.len()).collect();
        let mut compared = 0;
        for group in 0..file.row_groups.len() {
            for (column, walked) in file.walk(fetch.clone(), group, &all, first).unwrap() {
                let mut decoded = TextLengths::default();
                let mut next = first;
                let measure = |batch: RecordBatch| {
                    decoded.measure(batch.column(0), &file.columns[column].ty, next);
                    next = next.plus(batch.num_rows());
                    Ok(true)
                };
                let request = ReadRequest {
                    fetch: fetch.clone(),
                    split: group,
                    columns: &[column],
                    limit: ReadLimit::Whole,
                };
                file.decode(request, 0, measure).unwrap();
                assert_eq!(walked, decoded, "column {}", file.columns[column].name);
                compared += 1;
            }
        }
        compared
    }

    fn value() -> impl Strategy<Value = Vec<u8>> {
        prop_oneof![
            6 => "[a-c]{0,3}".prop_map(String::into_bytes),
            4 => "[a-z]{0,40}".prop_map(String::into_bytes),
            2 => "[aé中😀]{0,20}".prop_map(String::into_bytes),
            1 => prop::collection::vec(prop::sample::select(&[0, b'a', 0xff, 0xc3]), 0..5),
            1 => prop::sample::select(&[128, 255, 256, 1_023, 1_024, 3_000])
                .prop_map(|length| vec![b'x'; length]),
        ]
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn walking_gives_what_decoding_gives(
            runs in prop::collection::vec(
                (prop::option::weighted(0.8, value()), prop::sample::select(&[1, 1, 1, 25])), 1..80
            ),
            (nullable, second_version) in any::<(bool, bool)>(),
            dictionary in prop::sample::select(&[0, 200, 1 << 20]),
            page_rows in prop::sample::select(&[7, 100, 5_000]),
        ) {
            let values = runs.iter()
                .flat_map(|(value, times)| std::iter::repeat_n(value.as_deref(), *times));
            let values: BinaryArray =
                values.map(|value| value.or((!nullable).then_some(&[]))).collect();
            let batch = RecordBatch::try_from_iter_with_nullable([(
                "a", Arc::new(values) as ArrayRef, nullable
            )]).unwrap();
            let properties = WriterProperties::builder()
                .set_writer_version(if second_version {
                    WriterVersion::PARQUET_2_0
                } else {
                    WriterVersion::PARQUET_1_0
                })
                .set_encoding(Encoding::PLAIN)
                .set_dictionary_enabled(dictionary > 0)
                .set_dictionary_page_size_limit(dictionary.max(1))
                .set_write_batch_size(page_rows)
                .set_data_page_row_count_limit(page_rows);
            let mut writer =
                ArrowWriter::try_new(Vec::new(), batch.schema(), Some(properties.build())).unwrap();
            writer.write(&batch).unwrap();
            prop_assert_eq!(compare_with_arrow(writer.into_inner().unwrap().into()), 1);
        }

        #[test]
        fn indices_of_every_width_unpack(
            width in 0u8..=32, seeds in prop::collection::vec(any::<u32>(), 1..1_200)
        ) {
            let numbers: Vec<u32> =
                seeds.iter().map(|seed| (u64::from(*seed) % (1 << width)) as u32).collect();
            let header = numbers.len().div_ceil(8) << 1 | 1;
            let bits: Vec<u8> = numbers.iter()
                .flat_map(|n| (0..width).map(move |bit| (n >> bit & 1) as u8))
                .collect();
            let mut bytes = vec![header as u8 | 0x80, (header >> 7) as u8];
            bytes.extend(
                bits.chunks(8).map(|bits| bits.iter().rfold(0, |high, low| high << 1 | low))
            );
            let mut found = Vec::new();
            let outcome = unpack(&bytes, width, numbers.len(), |run| {
                let Run::Mixed(numbers) = run else { return None };
                found.extend_from_slice(numbers);
                Some(())
            });
            prop_assert_eq!((outcome, found), (Some(()), numbers));
        }

        #[test]
        fn a_page_of_noise_is_measured_whole_or_declined(
            noise in prop::collection::vec(
                prop::sample::select(&[0u8, 0, 0, 0, 1, 1, 2, 3, 8, 0x7f, 0xff]), 0..40
            ),
            (rows, nullable, indexed) in (1u32..6, any::<bool>(), any::<bool>()),
        ) {
            let buf = Bytes::from_static(b"\x01\0\0\0a\0\0\0\0");
            let encoding = Encoding::PLAIN;
            let mut walk = Walk::new(RowPosition::default(), rows.into(), nullable);
            walk.page(
                &Page::DictionaryPage { buf, num_values: 2, encoding, is_sorted: false }
            ).unwrap();
            let page = Page::DataPage {
                buf: noise.into(),
                num_values: rows,
                encoding: if indexed { Encoding::RLE_DICTIONARY } else { encoding },
                def_level_encoding: Encoding::RLE,
                rep_level_encoding: Encoding::RLE,
                statistics: None,
            };
            if let Some(lengths) = walk.page(&page).and_then(|()| walk.finish()) {
                prop_assert!(
                    lengths.values() == u64::from(rows)
                        || (nullable && lengths.values() < rows.into())
                );
            }
        }
    }

    #[test]
    #[ignore = "needs DUNNAGE_CORPUS"]
    fn walking_the_corpus_gives_what_decoding_gives() {
        let folder = std::fs::read_dir(std::env::var("DUNNAGE_CORPUS").unwrap()).unwrap();
        let files = folder
            .map(|file| file.unwrap().path())
            .filter(|path| path.extension() == Some("parquet".as_ref()));
        let walked: usize = files
            .map(|path| compare_with_arrow(std::fs::read(path).unwrap().into()))
            .sum();
        assert!(walked > 0, "no column of the corpus was walked");
    }
}
