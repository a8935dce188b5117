//! Numbers, times and other people's text, written the same way by both faces.

use std::borrow::Cow;
use std::fmt::{Display, Write};

use jiff::Timestamp;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

/// `1204` as `1,204`.
pub fn count(number: impl Display) -> String {
    let plain = number.to_string();
    let digits = plain.trim_start_matches('-');
    let mut grouped = plain[..plain.len() - digits.len()].to_owned();
    for (index, digit) in digits.chars().enumerate() {
        if index > 0 && (digits.len() - index).is_multiple_of(3) {
            grouped.push(',');
        }
        grouped.push(digit);
    }
    grouped
}

/// `1 file`, `1,204 files`.
pub fn plural(number: impl Display, noun: &str) -> String {
    let number = count(number);
    let ending = if number == "1" { "" } else { "s" };
    format!("{number} {noun}{ending}")
}

pub fn size(bytes: u64) -> String {
    let mut amount = bytes as f64;
    for unit in ["B", "kB", "MB", "GB", "TB"] {
        if amount < 999.5 {
            let decimals = usize::from(unit != "B" && amount < 9.95);
            return format!("{amount:.decimals$} {unit}");
        }
        amount /= 1000.0;
    }
    format!("{amount:.0} PB")
}

/// A share that is neither nothing nor all is never rounded to look like it.
pub fn percent(part: u64, whole: u64) -> String {
    match 100.0 * part as f64 / whole.max(1) as f64 {
        _ if part == 0 => "0%".into(),
        _ if part >= whole => "100%".into(),
        ..0.1 => "<0.1%".into(),
        99.9.. => ">99.9%".into(),
        share @ 10.0..99.0 => format!("{share:.0}%"),
        share => format!("{share:.1}%"),
    }
}

/// Text that a spreadsheet will not take for a formula. A number stays a number.
pub fn spreadsheet_text(text: &str) -> Cow<'_, str> {
    let is_number = text.parse::<f64>().is_ok_and(f64::is_finite);
    if text.starts_with(['=', '+', '-', '@', '\t', '\r']) && !is_number {
        format!("'{text}").into()
    } else {
        text.into()
    }
}

/// A length of time in its largest unit.
pub fn span(seconds: u64) -> String {
    match seconds {
        0..120 => format!("{seconds}s"),
        120..7_200 => format!("{}m", seconds / 60),
        7_200..172_800 => format!("{}h", seconds / 3_600),
        _ => format!("{}d", seconds / 86_400),
    }
}

pub fn age(then: Option<Timestamp>, now: Timestamp) -> String {
    then.map_or_else(String::new, |then| {
        span((now.as_second() - then.as_second()).max(0) as u64)
    })
}

/// A few items, and how many more there are.
pub fn some_of<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    let mut items = items.into_iter();
    let shown: Vec<String> = items
        .by_ref()
        .take(3)
        .map(|item| item.to_string())
        .collect();
    match items.count() {
        0 => shown.join(", "),
        rest => format!("{} and {} more", shown.join(", "), count(rest)),
    }
}

/// Makes characters that would act on a terminal, or reorder its text, visible instead.
pub fn visible(text: &str) -> Cow<'_, str> {
    let acts = |c: char| {
        c.is_control()
            || matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}')
            || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    if !text.contains(acts) {
        return Cow::Borrowed(text);
    }
    let mut safe = String::with_capacity(text.len() + 8);
    for c in text.chars() {
        match c {
            '\0'..='\x1f' => safe.extend(char::from_u32(0x2400 + u32::from(c))),
            '\x7f' => safe.push('␡'),
            c if acts(c) => _ = write!(safe, "<U+{:04X}>", u32::from(c)),
            c => safe.push(c),
        }
    }
    Cow::Owned(safe)
}

/// As [`visible`], and without the sequences on whose width terminals disagree, which would push
/// columns out of line and leave fragments behind. It is for looking at, and never for sending on.
pub fn drawable(text: &str) -> Cow<'_, str> {
    let safe = visible(text);
    if safe.is_ascii() {
        return safe;
    }
    let mut steady = String::with_capacity(safe.len());
    let mut previous = ' ';
    for c in safe.chars() {
        let c = match c {
            // Joiners, variation selectors and skin tones.
            '\u{200d}' | '\u{fe00}'..='\u{fe0f}' | '\u{1f3fb}'..='\u{1f3ff}' | '\u{ad}' => continue,
            // The voicing marks of half-width kana.
            '\u{ff9e}' => '゛',
            '\u{ff9f}' => '゜',
            c => c,
        };
        let apart = previous.width().unwrap_or(0) + c.width().unwrap_or(0);
        if !c.is_ascii() && String::from_iter([previous, c]).width() != apart {
            steady.push('\u{200c}');
        }
        steady.push(c);
        previous = c;
    }
    steady.into()
}

/// Both ends of a name in at most `cells` cells, since long names often differ only at the end.
pub fn fit_middle(text: &str, cells: usize) -> String {
    let whole = fit(text, cells);
    if !whole.ends_with('…') || cells < 6 {
        return whole;
    }
    let end = fit_end(text, cells / 2 + 1);
    let start = fit(text, cells + 1 - end.width());
    format!("{}{end}", start.trim_end_matches('…'))
}

/// More bytes than these cannot show in so many cells, and measuring them all would be wasted.
fn bytes_for(cells: usize) -> usize {
    cells.saturating_add(2).saturating_mul(16)
}

/// The start of `text`, made visible, in at most `cells` terminal cells.
pub fn fit(text: &str, cells: usize) -> String {
    let head = &text[..text.floor_char_boundary(bytes_for(cells))];
    let safe = drawable(head);
    if safe.width() <= cells && head.len() == text.len() {
        return safe.into_owned();
    }
    let ends: Vec<usize> = safe.char_indices().map(|(at, _)| at).collect();
    match ends.partition_point(|&end| safe[..end].width() < cells) {
        0 => String::new(),
        fitting => format!("{}…", &safe[..ends[fitting - 1]]),
    }
}

/// The end of `text`, made visible, in at most `cells` terminal cells.
pub fn fit_end(text: &str, cells: usize) -> String {
    let tail = &text[text.ceil_char_boundary(text.len().saturating_sub(bytes_for(cells)))..];
    let safe = drawable(tail);
    if safe.width() <= cells && tail.len() == text.len() {
        return safe.into_owned();
    }
    let starts: Vec<usize> = safe.char_indices().map(|(at, _)| at).collect();
    let first = starts.partition_point(|&start| safe[start..].width() >= cells);
    match starts.get(first) {
        Some(&start) => format!("…{}", &safe[start..]),
        None => "…".repeat(cells.min(1)),
    }
}

/// A value on one line of `cells`, as what is kept and what is lost. The cut always stays in view.
pub fn around_cut(kept: &str, lost: &str, cells: usize) -> (String, String) {
    // The start of a value is how people recognise it, so the lost part gives way first.
    let spare = cells.saturating_sub(fit(kept, cells).width());
    let lost_room = fit(lost, spare.max(cells / 6)).width();
    let kept = fit_end(kept, cells - lost_room);
    let lost = fit(lost, cells.saturating_sub(kept.width()));
    (kept, lost)
}

/// A bar of up to `cells` cells in eighths. Anything above zero is visible, however rare.
pub fn bar(amount: u64, most: u64, cells: usize) -> String {
    if amount == 0 || cells == 0 {
        return String::new();
    }
    let eighths =
        (u128::from(amount) * cells as u128 * 8 / u128::from(most.max(amount))).max(1) as usize;
    "█".repeat(eighths / 8) + ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"][eighths % 8]
}

/// One word of a POSIX shell command.
pub fn shell_word(word: &str) -> Cow<'_, str> {
    let plain = |c: char| c.is_ascii_alphanumeric() || "_-./:=,@%+".contains(c);
    if !word.is_empty() && word.chars().all(plain) {
        Cow::Borrowed(word)
    } else {
        Cow::Owned(format!("'{}'", word.replace('\'', r"'\''")))
    }
}

/// The words of a command that [`shell_word`] has quoted.
pub fn shell_words(command: &str) -> Vec<String> {
    let mut words = Vec::new();
    let mut word = String::new();
    let mut is_quoted = false;
    let mut chars = command.chars();
    while let Some(c) = chars.next() {
        match c {
            '\'' => is_quoted = !is_quoted,
            ' ' if !is_quoted => words.push(std::mem::take(&mut word)),
            '\\' if !is_quoted => word.extend(chars.next()),
            c => word.push(c),
        }
    }
    words.push(word);
    words
}

/// A flag and its value as words. A value that begins with a dash would be taken for another flag
/// if it stood alone.
pub fn flag_with(flag: &str, value: String) -> Vec<String> {
    if value.starts_with('-') {
        vec![format!("{flag}={value}")]
    } else {
        vec![flag.to_owned(), value]
    }
}

/// The words of a command line that is being put together.
#[derive(Default)]
pub struct Arguments(pub Vec<String>);

impl Arguments {
    /// Adds the flag once for each value.
    pub fn repeat(&mut self, flag: &str, values: impl IntoIterator<Item: Display>) {
        self.0.extend(
            values
                .into_iter()
                .flat_map(|value| flag_with(flag, value.to_string())),
        );
    }

    pub fn switch(&mut self, flag: &str, is_on: bool) {
        self.0.extend(is_on.then(|| flag.to_owned()));
    }
}

/// A count in at most five cells.
pub fn rough(number: u64) -> String {
    let (amount, unit) = match number {
        ..10_000 => return count(number),
        10_000..999_500 => (number as f64 / 1e3, "k"),
        999_500..999_500_000 => (number as f64 / 1e6, "M"),
        _ => (number as f64 / 1e9, "G"),
    };
    format!("{amount:.*}{unit}", usize::from(amount < 99.95))
}

/// What a command gives for a flag, each time that it has it.
pub fn flag_values(command: &str, flag: &str) -> Vec<String> {
    let words = shell_words(command);
    let apart = words
        .windows(2)
        .filter(|pair| pair[0] == flag)
        .map(|pair| pair[1].as_str());
    let joined = words
        .iter()
        .filter_map(|word| word.strip_prefix(flag)?.strip_prefix('='));
    apart.chain(joined).map(str::to_owned).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_grouped_and_scaled() {
        assert_eq!(
            [count(0), count(1204), count(-123_456)],
            ["0", "1,204", "-123,456"]
        );
        assert_eq!(
            [size(999), size(1_500), size(999_999), size(12_000_000)],
            ["999 B", "1.5 kB", "1.0 MB", "12 MB"]
        );
        assert_eq!(some_of(1..=5), "1, 2, 3 and 2 more");
    }

    #[test]
    fn control_characters_cannot_reach_the_terminal() {
        assert_eq!(
            visible("a\x1b[2J\n\u{9b}\u{202e}é"),
            "a␛[2J␊<U+009B><U+202E>é"
        );
    }

    #[test]
    fn fitting_counts_cells_not_characters() {
        assert_eq!(
            [
                fit("日本語です", 6),
                fit("abc", 3),
                fit("abcd", 3),
                fit("abc", 0)
            ],
            ["日本…", "abc", "ab…", ""]
        );
        assert_eq!(
            [fit_end("日本語です", 6), fit_end("abcd", 1)],
            ["…です", "…"]
        );
    }

    #[test]
    fn the_cut_stays_in_view() {
        assert_eq!(
            around_cut("0123456789", "abcdefghij", 12),
            ("0123456789".into(), "a…".into())
        );
        assert_eq!(
            around_cut("0123456789ABCDEF", "abc", 12),
            ("…789ABCDEF".into(), "a…".into())
        );
        assert_eq!(
            around_cut("01", "abcdefghij", 12),
            ("01".into(), "abcdefghij".into())
        );
    }

    #[test]
    fn one_in_a_million_has_a_bar() {
        assert_eq!(
            [bar(1, 1_000_000, 20), bar(0, 9, 20), bar(3, 4, 2)],
            ["▏", "", "█▌"]
        );
    }

    #[test]
    fn shell_words_stay_one_word() {
        assert_eq!(shell_word("it's; rm"), r"'it'\''s; rm'");
        assert_eq!(
            shell_words(&format!("a {} b", shell_word("it's; rm"))),
            ["a", "it's; rm", "b"]
        );
    }

    #[test]
    fn drawable_text_is_as_wide_as_its_characters() {
        for text in [
            "ｶﾞｷﾟ",
            "❤\u{fe0f}",
            "👩\u{200d}🔬",
            "👍🏽",
            "لا",
            "e\u{301}",
            "日本",
        ] {
            let steady = drawable(text);
            let apart: usize = steady.chars().filter_map(|c| c.width()).sum();
            assert_eq!(steady.width(), apart, "{text}");
            assert!(!steady.contains(['\u{ff9e}', '\u{ff9f}']));
        }
    }

    #[test]
    fn a_long_name_keeps_both_ends() {
        assert_eq!(fit_middle("customer_events_2024_02", 14), "custom…2024_02");
        assert_eq!(fit_middle("short", 14), "short");
    }
}
