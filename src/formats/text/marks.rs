//! Finding the bytes that give CSV its shape, 64 at a time.

use wide::u8x16;

const WORD: usize = 64;

/// The places of delimiters, quotes, line ends and backslashes in some text, in order. It stops
/// short of the last few bytes.
pub struct Marks<'a> {
    words: std::slice::Iter<'a, [u8; WORD]>,
    wanted: [u8x16; 5],
    /// Where the next word begins.
    end: usize,
    /// A bit for each mark that is left in the word before that.
    left: u64,
}

impl<'a> Marks<'a> {
    pub fn new(text: &'a [u8], delimiter: u8, quote: u8) -> Self {
        Self {
            words: text.as_chunks().0.iter(),
            wanted: [delimiter, quote, b'\n', b'\r', b'\\'].map(u8x16::splat),
            end: 0,
            left: 0,
        }
    }
}

impl Iterator for Marks<'_> {
    type Item = usize;

    #[inline]
    fn next(&mut self) -> Option<usize> {
        while self.left == 0 {
            let [a, b, c, d, e] = self.wanted;
            for (nth, lane) in self.words.next()?.as_chunks::<16>().0.iter().enumerate() {
                let lane = u8x16::from(*lane);
                let found = lane.simd_eq(a)
                    | lane.simd_eq(b)
                    | lane.simd_eq(c)
                    | lane.simd_eq(d)
                    | lane.simd_eq(e);
                self.left |= u64::from(found.to_bitmask()) << (16 * nth);
            }
            self.end += WORD;
        }
        let at = self.end - WORD + self.left.trailing_zeros() as usize;
        self.left &= self.left - 1;
        Some(at)
    }
}
