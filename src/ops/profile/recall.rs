//! Lengths that an earlier run counted. The cache holds no values, so a column chunk that has one
//! of the longest is read again.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};

use serde::{Deserialize, Serialize};
use strum::VariantArray;

use crate::context::Context;
use crate::formats::measure::TextLengths;
use crate::model::lengths::{Longest, Unit};
use crate::model::source::location::Location;
use crate::model::source::object::Object;
use crate::source::metadata_cache::{MetadataCache, hash};

/// A smaller object costs little more to read than its footer, which is fetched anyway.
const SMALLEST_OBJECT: u64 = 256 << 10;
/// Keeps memory flat, however large the source.
const MOST_CHUNKS: usize = 5_000;

/// Object, row group and column.
pub type ChunkId = (usize, usize, usize);

#[derive(Clone, Serialize, Deserialize)]
pub struct Chunk {
    group: usize,
    column: usize,
    /// Stands for the column's name.
    key: u64,
    lengths: TextLengths,
}

impl Chunk {
    pub fn new(group: usize, column: usize, key: &str, lengths: &TextLengths) -> Self {
        Self {
            group,
            column,
            key: hash(key),
            lengths: lengths.without_values(),
        }
    }
}

pub struct Recall {
    memo: MetadataCache<Vec<Chunk>>,
    objects: Vec<Object>,
    learned: HashMap<usize, Vec<Chunk>>,
    room: usize,
}

impl Recall {
    pub async fn open(
        context: &Context,
        source: &Location,
        objects: &[Object],
        is_sample: bool,
    ) -> Self {
        let memo: MetadataCache<Vec<Chunk>> =
            MetadataCache::open(context, ("lengths", source, is_sample)).await;
        let room = MOST_CHUNKS.saturating_sub(
            objects
                .iter()
                .filter_map(|object| memo.get(object))
                .map(Vec::len)
                .sum(),
        );
        Self {
            memo,
            objects: objects.to_vec(),
            learned: HashMap::new(),
            room,
        }
    }

    /// The chunks that need not be read.
    pub fn settled(&self) -> HashMap<ChunkId, TextLengths> {
        let known = || {
            let objects = self
                .objects
                .iter()
                .enumerate()
                .filter_map(|(at, object)| Some((at, self.memo.get(object)?)));
            objects.flat_map(|(at, chunks)| {
                chunks
                    .iter()
                    .map(move |chunk| ((at, chunk.group, chunk.column), chunk))
            })
        };
        let mut needed: BTreeSet<ChunkId> = BTreeSet::new();
        for &unit in Unit::VARIANTS {
            let mut contenders: HashMap<u64, Vec<(Reverse<u64>, ChunkId)>> = HashMap::new();
            for (id, chunk) in known() {
                let longest = chunk.lengths.by(unit).descending().take(Longest::VALUES);
                contenders
                    .entry(chunk.key)
                    .or_default()
                    .extend(longest.map(|length| (Reverse(length), id)));
            }
            for mut contenders in contenders.into_values() {
                contenders.sort_unstable();
                needed.extend(contenders.iter().take(Longest::VALUES).map(|(_, id)| id));
            }
        }
        known()
            .filter(|(id, _)| !needed.contains(id))
            .map(|(id, chunk)| (id, chunk.lengths.clone()))
            .collect()
    }

    pub fn learn(&mut self, at: usize, chunks: Vec<Chunk>) {
        let object = &self.objects[at];
        if object.size >= SMALLEST_OBJECT
            && (1..=self.room).contains(&chunks.len())
            && self.memo.get(object).is_none()
        {
            self.room -= chunks.len();
            self.learned.entry(at).or_default().extend(chunks);
        }
    }

    pub async fn save(mut self) {
        self.learned
            .into_iter()
            .for_each(|(at, chunks)| self.memo.set(&self.objects[at], chunks));
        self.memo.save(&self.objects).await;
    }
}
