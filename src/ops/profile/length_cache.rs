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
const MIN_OBJECT_BYTES: u64 = 256 << 10;
/// Keeps memory flat, however large the source.
const MAX_CHUNKS: usize = 5_000;

/// Object, row group and column.
pub type ChunkId = (usize, usize, usize);

/// The lengths of one column of one split.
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

/// The lengths that need not be counted again.
pub struct LengthCache {
    cache: MetadataCache<Vec<Chunk>>,
    objects: Vec<Object>,
    learned: HashMap<usize, Vec<Chunk>>,
    room: usize,
}

impl LengthCache {
    pub async fn open(
        context: &Context,
        source: &Location,
        objects: &[Object],
        is_sample: bool,
    ) -> Self {
        let cache: MetadataCache<Vec<Chunk>> =
            MetadataCache::open(context, ("lengths", source, is_sample)).await;
        let room = MAX_CHUNKS.saturating_sub(
            objects
                .iter()
                .filter_map(|object| cache.get(object))
                .map(Vec::len)
                .sum(),
        );
        Self {
            cache,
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
                .filter_map(|(at, object)| Some((at, self.cache.get(object)?)));
            objects.flat_map(|(at, chunks)| {
                chunks
                    .iter()
                    .map(move |chunk| ((at, chunk.group, chunk.column), chunk))
            })
        };
        let mut needed: BTreeSet<ChunkId> = BTreeSet::new();
        for &unit in Unit::VARIANTS {
            let mut candidates: HashMap<u64, Vec<(Reverse<u64>, ChunkId)>> = HashMap::new();
            for (id, chunk) in known() {
                let longest = chunk.lengths.by(unit).descending().take(Longest::VALUES);
                candidates
                    .entry(chunk.key)
                    .or_default()
                    .extend(longest.map(|length| (Reverse(length), id)));
            }
            for mut candidates in candidates.into_values() {
                candidates.sort_unstable();
                needed.extend(candidates.iter().take(Longest::VALUES).map(|(_, id)| id));
            }
        }
        known()
            .filter(|(id, _)| !needed.contains(id))
            .map(|(id, chunk)| (id, chunk.lengths.clone()))
            .collect()
    }

    pub fn learn(&mut self, at: usize, chunks: Vec<Chunk>) {
        let object = &self.objects[at];
        if object.size >= MIN_OBJECT_BYTES
            && (1..=self.room).contains(&chunks.len())
            && self.cache.get(object).is_none()
        {
            self.room -= chunks.len();
            self.learned.entry(at).or_default().extend(chunks);
        }
    }

    pub async fn save(mut self) {
        self.learned
            .into_iter()
            .for_each(|(at, chunks)| self.cache.set(&self.objects[at], chunks));
        self.cache.save(&self.objects).await;
    }
}
