//! How many different values a column has, and which are the commonest, in bounded memory.

use foldhash::HashMap;

use super::scalar::Scalar;

/// A HyperLogLog with this many bits of index errs by about 1%.
const INDEX_BITS: u32 = 13;
/// Once only the commonest values are of use, so many stay in the processor's cache.
const MAX_KEPT_WHILE_ESTIMATING: usize = 1_500;
/// Longer text is counted, and only its start is kept.
const MAX_BYTES_KEPT: usize = 1_000;

/// Exact up to `capacity` different values. Beyond it, rare values are forgotten.
#[derive(Debug, Clone)]
pub struct Frequencies {
    capacity: usize,
    /// By fingerprint. Once values have been forgotten, one gets in only when it comes again.
    counts: HashMap<u64, (u64, Box<Scalar<'static>>)>,
    /// The fingerprints of some values that have come once, each in the slot of its last bits. In
    /// a column of IDs that is every value, and `counts` would be slow to take them all.
    seen_once: Vec<u64>,
    /// Empty while the counts are exact.
    registers: Vec<u8>,
}

fn note(registers: &mut [u8], fingerprint: u64) {
    let register = &mut registers[(fingerprint >> (64 - INDEX_BITS)) as usize];
    *register = (*register).max((fingerprint << INDEX_BITS).leading_zeros() as u8 + 1);
}

impl Frequencies {
    pub fn new(capacity: usize) -> Self {
        Self {
            capacity,
            counts: HashMap::default(),
            seen_once: Vec::new(),
            registers: Vec::new(),
        }
    }

    pub fn is_exact(&self) -> bool {
        self.registers.is_empty()
    }

    /// Returns whether the value is known to have come before.
    #[inline]
    pub fn add(&mut self, value: &Scalar, times: u64) -> bool {
        let fingerprint = value.fingerprint();
        if let Some((count, _)) = self.counts.get_mut(&fingerprint) {
            *count += times;
            return true;
        }
        if self.is_exact() {
            self.insert(fingerprint, value, times);
            return false;
        }
        note(&mut self.registers, fingerprint);
        let slot = fingerprint as usize & (self.seen_once.len() - 1);
        let earlier = u64::from(self.seen_once[slot] == fingerprint);
        if earlier + times == 1 {
            self.seen_once[slot] = fingerprint;
        } else {
            // No fingerprint that belongs in this slot, so that no row is counted twice.
            self.seen_once[slot] = !fingerprint;
            self.insert(fingerprint, value, earlier + times);
        }
        false
    }

    fn insert(&mut self, fingerprint: u64, value: &Scalar, times: u64) {
        let kept = match value {
            Scalar::Text(text) if text.len() > MAX_BYTES_KEPT => {
                Scalar::Text([&text[..MAX_BYTES_KEPT], "…".as_bytes()].concat().into())
            }
            _ => value.owned(),
        };
        self.counts.insert(fingerprint, (times, Box::new(kept)));
        if self.counts.len() > self.capacity {
            self.forget_rare();
        }
    }

    fn start_estimating(&mut self) {
        if self.is_exact() {
            self.registers = vec![0; 1 << INDEX_BITS];
            self.capacity = self.capacity.min(MAX_KEPT_WHILE_ESTIMATING);
            let slots = self.capacity.max(2).next_power_of_two() as u64;
            self.seen_once = (0..slots).map(|slot| !slot).collect();
            self.counts
                .keys()
                .for_each(|fingerprint| note(&mut self.registers, *fingerprint));
        }
    }

    #[cold]
    fn forget_rare(&mut self) {
        self.start_estimating();
        let mut common: Vec<_> = self
            .counts
            .drain()
            .filter(|(_, (count, _))| *count > 1)
            .collect();
        let most = self.capacity / 2;
        if common.len() > most {
            common.select_nth_unstable_by_key(most, |(fingerprint, (count, _))| {
                (std::cmp::Reverse(*count), *fingerprint)
            });
            common.truncate(most);
        }
        self.counts.shrink_to(self.capacity);
        self.counts.extend(common);
    }

    pub fn merge(&mut self, mut later: Self) {
        if !(self.is_exact() && later.is_exact()) {
            self.start_estimating();
            later.start_estimating();
            self.registers
                .iter_mut()
                .zip(later.registers)
                .for_each(|(own, other)| *own = other.max(*own));
        }
        for (fingerprint, (times, value)) in later.counts {
            self.counts.entry(fingerprint).or_insert((0, value)).0 += times;
        }
        if self.counts.len() > self.capacity {
            self.forget_rare();
        }
    }

    pub fn distinct(&self) -> u64 {
        if self.is_exact() {
            return self.counts.len() as u64;
        }
        let size = self.registers.len() as f64;
        let unused = self.registers.iter().filter(|rank| **rank == 0).count() as f64;
        let sum: f64 = self
            .registers
            .iter()
            .map(|rank| 0.5f64.powi((*rank).into()))
            .sum();
        let estimate = 0.7213 / (1.0 + 1.079 / size) * size * size / sum;
        // While many registers are unused, their number tells more.
        let estimate = if estimate <= 3.0 * size && unused > 0.0 {
            size * (size / unused).ln()
        } else {
            estimate
        };
        estimate.round() as u64
    }

    /// Commonest first. Unless they are exact, a count may be too low, and is never too high.
    pub fn ranked(&self) -> Vec<(&Scalar<'static>, u64)> {
        let kept = self
            .counts
            .values()
            .map(|(count, value)| (&**value, *count));
        let mut ranked: Vec<_> = kept
            .filter(|(_, count)| self.is_exact() || *count > 1)
            .collect();
        ranked.sort_by(|(a, of_a), (b, of_b)| {
            of_b.cmp(of_a).then_with(|| {
                a.order(b)
                    .unwrap_or((a.family() as u8).cmp(&(b.family() as u8)))
            })
        });
        ranked
    }

    pub fn count_of(&self, value: &Scalar) -> u64 {
        self.counts
            .get(&value.fingerprint())
            .map_or(0, |(count, _)| *count)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn among_many_rare_values_a_common_one_is_found_and_never_counted_too_high() {
        let mut frequencies = Frequencies::new(64);
        for row in 0..100_000 {
            let is_common = row >= 50_000 && row % 10 == 0;
            frequencies.add(&Scalar::Whole(if is_common { -1 } else { row }), 1);
        }
        let ranked = frequencies.ranked();
        assert_eq!(ranked.len(), 1);
        assert!((4_990..=5_000).contains(&frequencies.count_of(&Scalar::Whole(-1))));
        assert!((92_000..98_000).contains(&frequencies.distinct()));
    }
}
