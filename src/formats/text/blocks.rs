//! Reading one large text on several cores. One thread fetches, decompresses and cuts it into
//! blocks at likely ends of records. Reading each block then shows whether they were real ones.

use std::collections::BTreeMap;
use std::num::NonZero;
use std::ops::Range;
use std::sync::mpsc::{TrySendError, channel, sync_channel};
use std::sync::{LazyLock, Mutex, PoisonError};

use bytes::Bytes;
use tokio::sync::Semaphore;

use super::input::Input;
use super::rows::{Reader, Syntax};
use super::tally::Tally;
use crate::formats::measure::TextLengths;
use crate::formats::reader::{MAX_COLUMNS, ReadLimit};

use crate::model::error::Result;
use crate::model::schema::spec::FormatSettings;
use crate::model::source::object::{Object, RowPosition};

/// The first block holds all that a header is looked for in.
pub const BLOCK_BYTES: usize = 1 << 20;
const BLOCKS_PER_PART: usize = 4;

/// Shared by all the files that are being opened, so that their threads do not multiply.
static SPARE_CORES: LazyLock<Semaphore> = LazyLock::new(|| {
    Semaphore::new(
        std::thread::available_parallelism()
            .map_or(1, NonZero::get)
            .min(12)
            - 1,
    )
});

/// Some records that can be read on their own.
#[derive(Debug, Clone, Default)]
pub struct Part {
    /// Of the object. `None` for all its text, from the start.
    pub bytes: Option<Range<u64>>,
    pub line: u64,
    pub rows: u64,
}

/// A whole text, as it was found to be.
#[derive(Default)]
pub struct Survey {
    pub tally: Tally,
    pub parts: Vec<Part>,
    /// For each part, by the places of the names. Their rows are counted from its first.
    pub lengths: Vec<Vec<TextLengths>>,
}

/// What one block has shown.
struct Block {
    tally: Tally,
    bytes: u64,
    lines: u64,
    leaves_nothing_open: bool,
}

/// What it takes to read a block.
#[derive(Clone, Copy)]
struct Reading<'a> {
    object: &'a Object,
    syntax: &'a Syntax,
    settings: &'a FormatSettings,
    /// Of the text. Later blocks count theirs from just below the header.
    first_line: u64,
}

impl Reading<'_> {
    fn line_of(self, nth: usize) -> u64 {
        let below_header = self
            .syntax
            .layout()
            .filter(|_| nth > 0)
            .map(|layout| layout.first_line);
        below_header.unwrap_or(self.first_line)
    }

    /// `None` for a block that cannot be read, which it may not be to blame for.
    fn block(self, nth: usize, text: Vec<u8>) -> Option<Block> {
        let bytes = text.len() as u64;
        let input = Input::of_part(self.object, Bytes::from(text), self.line_of(nth));
        let mut reader = Reader::new(input, self.syntax, self.settings);
        if nth > 0 {
            reader = reader.after_a_line();
        }
        let is_json = matches!(self.syntax, Syntax::Json);
        let tally = Tally::of(&mut reader, is_json, self.settings, ReadLimit::Whole).ok()?;
        Some(Block {
            bytes,
            lines: reader.line() - self.line_of(nth),
            leaves_nothing_open: reader.leaves_nothing_open(),
            tally: Tally {
                passed: reader.finish(),
                ..tally
            },
        })
    }

    /// Just after the last line that is likely to end a record: the last outside quotes, if every
    /// quote is one of a pair.
    fn end_in(self, text: &[u8]) -> Option<usize> {
        let quote = self.syntax.layout().and_then(|layout| layout.dialect.quote);
        let is_odd = |text: &[u8]| {
            quote.is_some_and(|quote| memchr::memchr_iter(quote, text).count() % 2 == 1)
        };
        let mut end = text.len();
        let mut is_quoted = is_odd(text);
        let outside = memchr::memrchr_iter(b'\n', text).find(|&at| {
            is_quoted ^= is_odd(&text[at..end]);
            end = at;
            !is_quoted
        });
        outside
            .or_else(|| memchr::memrchr(b'\n', text))
            .map(|at| at + 1)
    }
}

/// Puts the blocks together in order, as they come in any.
struct Assembly<'a> {
    reading: Reading<'a>,
    is_as_stored: bool,
    waiting: BTreeMap<usize, Option<Block>>,
    blocks: usize,
    bytes: u64,
    line: u64,
    is_open: bool,
    survey: Survey,
}

impl Assembly<'_> {
    /// `None` once the blocks have turned out not to stand on their own.
    fn take(&mut self, (nth, block): (usize, Option<Block>)) -> Option<()> {
        self.waiting.insert(nth, block);
        while let Some(block) = self.waiting.remove(&self.blocks) {
            let block = block.filter(|_| !self.is_open)?;
            let Survey {
                tally,
                parts,
                lengths,
            } = &mut self.survey;
            if parts.is_empty()
                || (self.is_as_stored && self.blocks.is_multiple_of(BLOCKS_PER_PART))
            {
                parts.push(Part {
                    bytes: Some(self.bytes..self.bytes),
                    line: self.line,
                    rows: 0,
                });
                lengths.push(Vec::new());
            }
            let (part, lengths) = parts.last_mut().zip(lengths.last_mut())?;
            let first = RowPosition {
                object: 0,
                row: part.rows,
            };
            part.rows += block.tally.rows;
            self.bytes += block.bytes;
            part.bytes.as_mut()?.end = self.bytes;
            let measured = tally.merge(block.tally, self.line - self.reading.line_of(self.blocks));
            lengths.resize_with(measured.len(), TextLengths::default);
            lengths
                .iter_mut()
                .zip(measured)
                .for_each(|(all, more)| all.merge(more.counted_from(first)));
            self.line += block.lines;
            self.is_open = !block.leaves_nothing_open;
            self.blocks += 1;
            (tally.passed.names.len() <= MAX_COLUMNS).then_some(())?;
        }
        Some(())
    }

    fn finish(self) -> Survey {
        let mut survey = self.survey;
        // What comes before the text, such as a byte-order mark, is whatever it did not take up.
        let start = self
            .reading
            .object
            .size
            .checked_sub(self.bytes)
            .filter(|_| survey.parts.len() > 1);
        for part in &mut survey.parts {
            part.bytes = part
                .bytes
                .take()
                .zip(start)
                .map(|(bytes, start)| start + bytes.start..start + bytes.end);
        }
        survey.tally.complete = true;
        survey
    }
}

/// Reads all of `input`. `None` if it has to be read again, in one piece: because a cut was wrong,
/// or to say exactly what is wrong with it.
pub fn survey(
    mut input: Input,
    syntax: &Syntax,
    settings: &FormatSettings,
    block_bytes: usize,
) -> Result<Option<Survey>> {
    let reading = Reading {
        object: input.object,
        syntax,
        settings,
        first_line: input.line,
    };
    let mut assembly = Assembly {
        reading,
        is_as_stored: input.is_as_stored,
        waiting: BTreeMap::new(),
        blocks: 0,
        bytes: 0,
        line: input.line,
        is_open: false,
        survey: Survey::default(),
    };
    let (queue, queued) = sync_channel::<(usize, Vec<u8>)>(3);
    let queued = &Mutex::new(queued);
    let next = || {
        queued
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .recv()
            .ok()
    };
    let (done, results) = channel();
    let is_sound = std::thread::scope(|scope| {
        let mut has_helper = false;
        let mut text = Vec::new();
        for nth in 0.. {
            let wanted = text.len() + block_bytes;
            input.fill(&mut text, wanted)?;
            let is_last = text.len() < wanted;
            let Some(end) = (if is_last {
                Some(text.len())
            } else {
                reading.end_in(&text)
            }) else {
                return Ok(false);
            };
            let rest = text.split_off(end);
            let block = (nth, std::mem::replace(&mut text, rest));
            if !is_last && let Ok(core) = SPARE_CORES.try_acquire() {
                let done = done.clone();
                let helper = std::thread::Builder::new().spawn_scoped(scope, move || {
                    let _core = core;
                    std::iter::from_fn(next)
                        .for_each(|(nth, text)| _ = done.send((nth, reading.block(nth, text))));
                });
                has_helper |= helper.is_ok();
            }
            let left_over = if has_helper && !is_last {
                queue.try_send(block).err()
            } else {
                Some(TrySendError::Full(block))
            };
            if let Some(TrySendError::Full((nth, text)) | TrySendError::Disconnected((nth, text))) =
                left_over
            {
                _ = done.send((nth, reading.block(nth, text)));
            }
            if results
                .try_iter()
                .try_for_each(|result| assembly.take(result))
                .is_none()
            {
                return Ok(false);
            }
            if is_last {
                break;
            }
        }
        // The helpers end with the queue, which this closure has to own for that on every way out.
        drop(queue);
        Ok::<bool, crate::model::error::Error>(true)
    })?;
    let is_sound = is_sound
        && results
            .try_iter()
            .try_for_each(|result| assembly.take(result))
            .is_some();
    Ok((is_sound && assembly.waiting.is_empty()).then(|| assembly.finish()))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::super::{TextFormat, layout};
    use super::*;

    const CSV: &[&str] = &[
        "1,plain,2.5\n",
        "1,plain,2.5\n",
        "22,\"a,b\",\r\n",
        ",\"\",2024-01-02 03:04:05\n",
        "3,é,-0\n",
        "4,\"two\nlines\",1\n",
        "5,\"q\"\"q\",1e3\n",
        "6,5\" pipe,7\n",
        "id,note,n\n",
        ",,\n",
        "\n",
        "7,short\n",
        "8,a,b,\n",
        "9,\\N,0.30000000000000004\n",
        "1,\"x\"y,2\n",
        "1,a,2\r",
        "\"",
    ];
    const JSON: &[&str] = &[
        "{\"a\":1,\"b\":\"x\"}\n",
        "{\"a\":1,\"b\":\"x\"}\n",
        "{\"b\":\"\\u00e9\\n\",\"a\":null}\r\n",
        "{\"a\":2.50 }",
        "{\"c\":{\"d\":[1,{}]},\"a\":NaN}\n",
        "{\"a\":1,\"a\":2}\n",
        "{}\n",
        "\n",
        "{\"a\":\n",
        "{\"b\":\"cut\n",
        "{\n\"a\":\n{\"e\":1}}\n",
        "{\"b\":\"\\ud800\"}\n",
        "[",
        "],\n",
        "{\"b\":\"2024-01-02T03:04:05Z\"},\n",
        "null\n",
        "{\"a\": -1e5, \"b\": true}\n",
        "{\"a\":01}\n",
        "{\"a\":1.}\n",
        "{\"a\":nullx}\n",
        "{\"b\":\"\t\"}\n",
        "{\"a\":1,}\n",
        "{\"c\":[1, \"]\"],\"b\":\"é\"}\n",
    ];

    type Rows = Vec<(u64, Vec<u8>, Vec<Option<Vec<u8>>>, Option<String>)>;

    fn rows_of(mut reader: Reader) -> Result<Rows> {
        let mut rows = Rows::new();
        reader.read(|row| {
            let mut cells: Vec<Option<Vec<u8>>> =
                row.cells.iter().map(|cell| cell.map(Vec::from)).collect();
            while cells.pop_if(|last| last.is_none()).is_some() {}
            rows.push((row.line, row.original.into(), cells, row.flaw));
            true
        })?;
        Ok(rows)
    }

    /// The shortcuts, the blocks and the parts, against the careful reader on the whole text.
    fn compare(text: String, is_json: bool) {
        let object = Object {
            size: text.len() as u64,
            ..Object::example("a", "1")
        };
        let settings = FormatSettings::default();
        let text = Bytes::from(text);
        let input = || {
            let fetch = std::sync::Arc::new(|_: &[Range<u64>]| unreachable!());
            Input::open(&object, fetch, Some(text.clone()), &settings).unwrap()
        };
        let syntax = match is_json {
            true => Syntax::Json,
            false => Syntax::Delimited(
                layout::find(&input(), Some(TextFormat::Csv), &settings)
                    .unwrap()
                    .unwrap(),
            ),
        };
        let reader = || Reader::new(input(), &syntax, &settings);
        let expected = rows_of(reader().carefully()).map_err(|failure| failure.message);
        assert_eq!(
            rows_of(reader()).map_err(|failure| failure.message),
            expected
        );

        // Nothing is at hand in this one, so that its first block is as small as the others.
        let mut unread = Input::of_part(&object, text.clone(), 1);
        unread.is_as_stored = true;
        let Some(survey) = survey(unread, &syntax, &settings, 90).unwrap() else {
            return;
        };
        let mut careful = reader().carefully();
        let whole = Tally::of(&mut careful, is_json, &settings, ReadLimit::Whole).unwrap();
        let passed = careful.finish();
        let counts = |tally: &Tally| (tally.rows, tally.malformed);
        assert_eq!(counts(&survey.tally), counts(&whole));
        assert_eq!(format!("{:?}", survey.tally.passed), format!("{passed:?}"));
        let mut rows = Rows::new();
        let mut lengths = vec![TextLengths::default(); passed.names.len()];
        for (nth, (part, measured)) in survey.parts.iter().zip(survey.lengths).enumerate() {
            let first = RowPosition {
                object: 0,
                row: rows.len() as u64,
            };
            lengths
                .iter_mut()
                .zip(measured)
                .for_each(|(all, more)| all.merge(more.counted_from(first)));
            let bytes = part.bytes.clone().map_or(text.clone(), |bytes| {
                text.slice(bytes.start as usize..bytes.end as usize)
            });
            let reader = Reader::new(
                Input::of_part(&object, bytes, part.line),
                &syntax,
                &settings,
            )
            .knowing(&passed.names);
            rows.extend(
                rows_of(if nth > 0 {
                    reader.after_a_line()
                } else {
                    reader
                })
                .unwrap(),
            );
        }
        assert_eq!(Ok(rows), expected);
        assert_eq!(survey.tally.guesses[..whole.guesses.len()], whole.guesses);
        assert_eq!(lengths[..whole.lengths.len()], whole.lengths);
    }

    /// Mostly the first few pieces, which are sound.
    fn text_of(pieces: &'static [&'static str]) -> impl Strategy<Value = String> {
        let piece =
            prop_oneof![8 => prop::sample::select(&pieces[..5]), 1 => prop::sample::select(pieces)];
        prop::collection::vec(piece, 0..80).prop_map(|pieces| pieces.concat())
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn csv_is_the_same_however_it_is_read(text in text_of(CSV)) {
            compare(format!("id,note,n\n{text}"), false);
        }

        #[test]
        fn json_is_the_same_however_it_is_read(text in text_of(JSON)) {
            compare(text, true);
        }
    }
}
