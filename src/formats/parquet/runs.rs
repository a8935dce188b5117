//! Parquet's hybrid of repeated and bit-packed numbers, which holds definition levels and
//! dictionary indices. `None` always means bytes that cannot be such numbers.

/// A multiple of eight, so that every block starts on a byte.
const BLOCK: usize = 512;

/// One run of numbers: a repeated one, or several that were bit-packed.
pub enum Run<'a> {
    Repeated { number: u32, times: usize },
    Mixed(&'a [u32]),
}

/// Hands `each` the first `count` numbers of `width` bits.
pub fn unpack(
    mut bytes: &[u8],
    width: u8,
    mut count: usize,
    mut each: impl FnMut(Run) -> Option<()>,
) -> Option<()> {
    let width = (width <= 32).then_some(usize::from(width))?;
    let mut block = [0; BLOCK];
    while count > 0 {
        let header = varint(&mut bytes)?;
        if header & 1 == 0 {
            let number = bytes
                .split_off(..width.div_ceil(8))?
                .iter()
                .rfold(0, |high, &low| high << 8 | u32::from(low));
            let times = (header >> 1).min(count);
            each(Run::Repeated { number, times })?;
            count -= times;
            continue;
        }
        let mut left = (header >> 1).checked_mul(8)?.min(count);
        count -= left;
        while left > 0 {
            let taken = left.min(BLOCK);
            spread(bytes, width, &mut block[..taken.next_multiple_of(8)]);
            let numbers = &block[..taken];
            bytes = bytes.get((numbers.len() * width).div_ceil(8)..)?;
            left -= numbers.len();
            each(Run::Mixed(numbers))?;
        }
    }
    Some(())
}

pub fn varint(bytes: &mut &[u8]) -> Option<usize> {
    let length = bytes.iter().take(5).position(|byte| byte & 0x80 == 0)? + 1;
    Some(
        bytes
            .split_off(..length)?
            .iter()
            .rfold(0, |high, &low| high << 7 | usize::from(low & 0x7f)),
    )
}

/// Fills whole groups of eight. What lies past the end of `bytes` reads as zero.
fn spread(bytes: &[u8], width: usize, numbers: &mut [u32]) {
    let word = |bit: usize| {
        let rest = bytes.get(bit / 8..).unwrap_or_default();
        let word = match rest.first_chunk::<8>() {
            Some(word) => u64::from_le_bytes(*word),
            None => rest
                .iter()
                .rfold(0, |high, &low| high << 8 | u64::from(low)),
        };
        word >> (bit % 8)
    };
    let mask = (1u64 << width) - 1;
    // One read serves as many numbers as are sure to be in it.
    macro_rules! in_groups_of {
        ($size:literal) => {
            for (group, numbers) in numbers.as_chunks_mut::<$size>().0.iter_mut().enumerate() {
                let mut word = word(group * $size * width);
                for number in numbers {
                    *number = (word & mask) as u32;
                    word >>= width;
                }
            }
        };
    }
    match width {
        0..=7 => in_groups_of!(8),
        8..=14 => in_groups_of!(4),
        15..=28 => in_groups_of!(2),
        _ => in_groups_of!(1),
    }
}
