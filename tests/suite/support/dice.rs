//! Seeded chance for the tests that search.

use std::ops::Range;

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};

pub struct Dice(TestRng);

impl Dice {
    pub fn new(seed: u64) -> Self {
        Self(TestRng::from_seed(
            RngAlgorithm::ChaCha,
            &seed.to_le_bytes().repeat(4),
        ))
    }

    pub fn within(&mut self, range: Range<i64>) -> i64 {
        range.start + (self.0.next_u64() % range.end.abs_diff(range.start)) as i64
    }

    pub fn one_in(&mut self, times: i64) -> bool {
        self.within(0..times) == 0
    }

    /// `None` if there is nothing to pick.
    pub fn pick<T>(&mut self, items: impl IntoIterator<Item = T>) -> Option<T> {
        let mut items: Vec<T> = items.into_iter().collect();
        (!items.is_empty()).then(|| items.swap_remove(self.within(0..items.len() as i64) as usize))
    }
}

/// Whether DUNNAGE_THOROUGH asks for every combination, which takes long.
pub fn is_thorough() -> bool {
    std::env::var_os("DUNNAGE_THOROUGH").is_some()
}

/// The seeds that DUNNAGE_SEEDS names as `FIRST..END`, or else as many as this kind of run has time
/// for.
pub fn seeds(quick: u64, thorough: u64) -> Range<u64> {
    let Ok(named) = std::env::var("DUNNAGE_SEEDS") else {
        return 0..if is_thorough() { thorough } else { quick };
    };
    let (first, end) = named.split_once("..").expect("DUNNAGE_SEEDS is FIRST..END");
    first.parse().unwrap()..end.parse().unwrap()
}
