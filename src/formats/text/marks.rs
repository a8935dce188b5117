//! Finding the bytes that give CSV or JSON its shape, 64 at a time.

use wide::u8x16;

const WORD: usize = 64;

/// The places of some kinds of byte in a text, in order. It stops short of the last few bytes.
pub struct Marks<'a, F> {
    words: &'a [[u8; WORD]],
    /// Sets the lanes that hold a mark.
    find: F,
    /// The number of the next word.
    next: usize,
    /// A bit for each mark that is left in the word before that.
    left: u64,
}

/// Delimiters, quotes, line ends and backslashes.
pub fn of_csv(text: &[u8], delimiter: u8, quote: u8) -> Marks<'_, impl Fn(u8x16) -> u8x16> {
    let [a, b, c, d, e] = [delimiter, quote, b'\n', b'\r', b'\\'].map(u8x16::splat);
    Marks::new(text, move |lanes: u8x16| {
        lanes.simd_eq(a) | lanes.simd_eq(b) | lanes.simd_eq(c) | lanes.simd_eq(d) | lanes.simd_eq(e)
    })
}

/// Whatever a string does not simply hold: quotes, backslashes and controls.
pub fn of_json(text: &[u8]) -> Marks<'_, impl Fn(u8x16) -> u8x16> {
    let [quote, backslash, control] = [b'"', b'\\', 0x1f].map(u8x16::splat);
    Marks::new(text, move |lanes: u8x16| {
        lanes.simd_eq(quote) | lanes.simd_eq(backslash) | lanes.min(control).simd_eq(lanes)
    })
}

/// Whether it is all ASCII, without a NUL or a backslash.
#[inline]
pub fn is_plain(text: &[u8]) -> bool {
    let odd = |lanes: &[u8; 16]| {
        let lanes = u8x16::from(*lanes);
        lanes | lanes.simd_eq(u8x16::splat(0)) | lanes.simd_eq(u8x16::splat(b'\\'))
    };
    match text.last_chunk() {
        Some(last) => text
            .as_chunks()
            .0
            .iter()
            .map(odd)
            .fold(odd(last), |all, more| all | more)
            .to_array()
            .is_ascii(),
        None => text
            .iter()
            .all(|byte| matches!(byte, 1..=127) && *byte != b'\\'),
    }
}

impl<'a, F: Fn(u8x16) -> u8x16> Marks<'a, F> {
    fn new(text: &'a [u8], find: F) -> Self {
        Self {
            words: text.as_chunks().0,
            find,
            next: 0,
            left: 0,
        }
    }

    #[inline]
    fn load(&mut self) -> Option<()> {
        let word = self.words.get(self.next)?;
        self.next += 1;
        self.left = 0;
        for (nth, lanes) in word.as_chunks::<16>().0.iter().enumerate() {
            self.left |= u64::from((self.find)(u8x16::from(*lanes)).to_bitmask()) << (16 * nth);
        }
        Some(())
    }

    /// The first at or after `from`, which may not be before the last one that was given.
    #[inline]
    pub fn first_from(&mut self, from: usize) -> Option<usize> {
        if from / WORD >= self.next {
            self.next = from / WORD;
            self.load()?;
        }
        self.left &= u64::MAX << (from % WORD);
        self.next()
    }
}

impl<F: Fn(u8x16) -> u8x16> Iterator for Marks<'_, F> {
    type Item = usize;

    #[inline]
    fn next(&mut self) -> Option<usize> {
        while self.left == 0 {
            self.load()?;
        }
        let at = (self.next - 1) * WORD + self.left.trailing_zeros() as usize;
        self.left &= self.left - 1;
        Some(at)
    }
}
