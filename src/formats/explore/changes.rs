//! What has changed between two sets of rows, beyond what changes from any day to the next.
//!
//! Each rule asks for a difference that is both large and too large to be chance. IDs and times
//! move on every day, so it is their spread that counts, and not where they lie.

use serde::Serialize;

use super::scalar::{Family, Scalar};
use super::summary::{ColumnSummary, Origin, Summary};
use crate::model::text::{count, fit, percent, plural, some_of, span};

/// A weekend may have a third fewer rows.
const ROWS_RATIO: f64 = 1.6;
/// Standard deviations. Chance exceeds them a few times in a million.
const BEYOND_CHANCE: f64 = 4.5;
const MAX_CATEGORIES: u64 = 200;
const YEAR_IN_MILLIS: f64 = 365.0 * 86_400_000.0;

/// What kind of thing has changed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum ChangeKind {
    Rows,
    Type,
    Nulls,
    Range,
    Values,
    Lengths,
}

/// One thing that stands out.
#[derive(Debug, Clone, Serialize)]
pub struct Change {
    /// `None` for the rows as a whole.
    pub column: Option<String>,
    pub kind: ChangeKind,
    pub message: String,
}

/// The same thing before and after.
type Both<T> = [T; 2];

fn ratio([a, b]: Both<f64>) -> f64 {
    if a == b { 1.0 } else { a.max(b) / a.min(b) }
}

/// How far apart the shares `parts` of `wholes` are, and whether that is beyond chance.
fn shift(parts: Both<u64>, wholes: Both<u64>) -> Option<Both<f64>> {
    let [of_a, of_b] = wholes.map(|whole| whole as f64);
    let shares = [parts[0] as f64 / of_a, parts[1] as f64 / of_b];
    let pooled = (parts[0] + parts[1]) as f64 / (of_a + of_b);
    let deviation = (pooled * (1.0 - pooled) * (1.0 / of_a + 1.0 / of_b)).sqrt();
    let apart = (shares[0] - shares[1]).abs();
    (apart > BEYOND_CHANCE * deviation || (apart == 1.0 && of_a.min(of_b) >= 3.0)).then_some(shares)
}

fn quantile(sorted: &[f64], share: f64) -> f64 {
    sorted[((sorted.len() - 1) as f64 * share).round() as usize]
}

/// To three digits.
fn rounded(number: f64) -> String {
    let near: f64 = format!("{number:.2e}").parse().unwrap_or(number);
    if near.fract() == 0.0 && near.abs() < 1e15 {
        count(near)
    } else {
        Scalar::Double(near).text()
    }
}

fn is_named_as_id(name: &str) -> bool {
    let last_word = name
        .rsplit(['_', '.', ' ', '-'])
        .next()
        .unwrap_or(name)
        .to_lowercase();
    let words = [
        "id", "ids[]", "key", "no", "nr", "number", "ref", "seq", "sequence", "offset", "version",
        "lsn",
    ];
    words.contains(&last_word.as_str()) || name.ends_with("Id") || name.ends_with("ID")
}

fn rows(summaries: Both<&Summary>) -> Option<String> {
    let [a, b] = summaries.map(|summary| summary.rows);
    let times = ratio([a as f64, b as f64]);
    let apart = a.abs_diff(b) as f64;
    let stands_out = times.is_infinite()
        || (times >= ROWS_RATIO && apart > 3.0 * ((a + b) as f64).sqrt())
        || (times >= 1.9 && apart >= 10.0);
    stands_out.then(|| format!("{}, where there were {}", plural(b, "row"), count(a)))
}

fn malformed(summaries: Both<&Summary>) -> Option<String> {
    let [a, b] = summaries.map(|summary| summary.malformed);
    let shares = shift(
        [a, b],
        summaries.map(|summary| summary.rows + summary.malformed),
    );
    ((a == 0 && b > 0) || shares.is_some_and(|shares| ratio(shares) >= 2.0)).then(|| {
        format!(
            "{} cannot be taken apart, where there were {}",
            plural(b, "record"),
            count(a)
        )
    })
}

/// Text whose numbers happen to be whole today, or its times to be midnights, is of the same type.
fn types(columns: Both<&ColumnSummary>) -> Option<String> {
    let [a, b] = columns.map(ColumnSummary::type_name);
    let is_stated = |column: &ColumnSummary| column.types.iter().any(|ty| ty.guess().is_none());
    let kind = |name: &str| match name {
        "integer" | "number" => "number".to_owned(),
        "date" | "timestamp" => "timestamp".into(),
        other => other.into(),
    };
    let differs = match columns.map(is_stated) {
        _ if a == "null" || b == "null" => false,
        [true, true] => a != b,
        [false, false] => kind(&a) != kind(&b),
        _ => columns[0].family() != columns[1].family(),
    };
    differs.then(|| format!("is {}, and was {}", fit(&b, 60), fit(&a, 60)))
}

fn nulls(columns: Both<&ColumnSummary>, rows: Both<u64>) -> Option<String> {
    let nulls = [columns[0].nulls(rows[0])?, columns[1].nulls(rows[1])?];
    let is_new =
        nulls[0] == 0 && nulls[1] >= 10 && nulls[1] * 100 >= rows[1] && rows[0] * 2 >= rows[1];
    let has_shifted = shift(nulls, rows).is_some_and(|[a, b]| {
        let apart = (a - b).abs();
        apart >= 0.15 || (apart >= 0.01 && ratio([a, b]).max(ratio([1.0 - a, 1.0 - b])) >= 4.0)
    });
    (is_new || has_shifted).then(|| {
        format!(
            "is NULL in {} of the rows, and was in {}",
            percent(nulls[1], rows[1]),
            percent(nulls[0], rows[0])
        )
    })
}

fn extremes(columns: Both<&ColumnSummary>) -> Option<String> {
    let ends = |column: &ColumnSummary| {
        column
            .spread()
            .ends
            .as_ref()
            .map(|[low, high]| format!("{} to {}", low.text(), high.text()))
    };
    Some(format!(
        "runs from {}, and ran from {}",
        ends(columns[1])?,
        ends(columns[0])?
    ))
}

fn range_of_times(columns: Both<&ColumnSummary>) -> Option<String> {
    let lengths =
        [columns[0].spread().span?, columns[1].spread().span?].map(|(low, high)| high - low);
    let [a, b] = lengths.map(|millis| span((millis / 1e3) as u64));
    let stands_out = lengths[0].max(lengths[1]) > YEAR_IN_MILLIS && ratio(lengths) >= 50.0;
    Some(format!(
        "spans {b}, and spanned {a}: it {}",
        extremes(columns)?
    ))
    .filter(|_| stands_out)
}

fn range_of_numbers(columns: Both<&ColumnSummary>) -> Option<String> {
    // The samples leave out what is infinite.
    let is_unbounded = columns.map(|column| {
        let mut ends = column.spread().ends.iter().flatten();
        ends.any(|end| end.measure().is_infinite())
    });
    if is_unbounded == [false, true] {
        return extremes(columns);
    }
    let samples = columns.map(|column| column.spread().sample());
    let negatives = samples
        .each_ref()
        .map(|sample| sample.partition_point(|value| *value < 0.0) as u64);
    if shift(
        negatives,
        samples.each_ref().map(|sample| sample.len() as u64),
    )
    .is_some_and(|shares| ratio(shares) >= 5.0)
    {
        return extremes(columns);
    }
    let sizes = samples.each_ref().map(|sample| {
        let mut sizes: Vec<f64> = sample
            .iter()
            .map(|value| value.abs())
            .filter(|size| *size > 0.0)
            .collect();
        sizes.sort_by(f64::total_cmp);
        sizes
    });
    let fewest = sizes[0].len().min(sizes[1].len());
    if fewest < 3 {
        return None;
    }
    let at = |share: f64| sizes.each_ref().map(|sizes| quantile(sizes, share));
    let medians = at(0.5);
    let spreads = [0, 1].map(|side| at(0.9)[side] - at(0.1)[side]);
    let has_fractions = columns.iter().any(|column| column.spread().has_fractions);
    // A counter lies further out each day, and is no more spread out for that.
    let has_scaled = |factor: f64| {
        has_fractions
            || (ratio(spreads) >= factor && spreads != [0.0; 2])
            || (spreads == [0.0; 2] && ratio(medians) >= 50.0)
    };
    let factor = if fewest >= 50 { 3.0 } else { 20.0 };
    if ratio(medians) >= factor && has_scaled(factor) {
        let direction = if medians[1] > medians[0] {
            "larger"
        } else {
            "smaller"
        };
        return Some(format!(
            "is about {} times {direction}: typically {}, where it was {}",
            rounded(ratio(medians)),
            rounded(medians[1]),
            rounded(medians[0])
        ));
    }
    let largest =
        [columns[0].spread().span?, columns[1].spread().span?].map(|(low, high)| high.max(-low));
    let has_tail = (fewest >= 200 && ratio(at(0.95)) >= 10.0 && has_scaled(10.0))
        || (fewest >= 50 && ratio(largest) >= 200.0 && ratio(medians) < 2.0);
    extremes(columns).filter(|_| has_tail)
}

/// The values of `side` that the other side lacks, and could hardly lack by chance.
fn only_in(columns: Both<&ColumnSummary>, side: usize) -> Vec<(String, u64)> {
    let own = columns[side];
    let other = columns[1 - side];
    let own_share = own.present() as f64 / (own.present() + other.present()) as f64;
    // Where no value was rare, the values were all that there are.
    let is_closed = side == 1
        && other
            .frequencies
            .ranked()
            .last()
            .is_some_and(|(_, times)| *times >= 10);
    let stands_out = |times: u64| own_share.powf(times as f64) < 1e-5 || (is_closed && times >= 3);
    let lacking = own
        .frequencies
        .ranked()
        .into_iter()
        .filter(|(value, times)| other.frequencies.count_of(value) == 0 && stands_out(*times));
    lacking
        .map(|(value, times)| (fit(&value.text(), 40), times))
        .collect()
}

fn values(columns: Both<&ColumnSummary>) -> Option<String> {
    let [a, b] = columns;
    let present = columns.map(ColumnSummary::present);
    let distinct = columns.map(ColumnSummary::distinct);
    if present[0].min(present[1]) >= 50
        && distinct[0] * 100 >= present[0] * 97
        && distinct[1] * 4 <= present[1] * 3
        && present[1] <= 3 * present[0]
    {
        return Some(format!(
            "repeats: {} among {}, where nearly all differed",
            plural(distinct[1], "distinct value"),
            count(present[1])
        ));
    }
    let is_category = a.frequencies.is_exact()
        && distinct[0] <= MAX_CATEGORIES
        && present[0] >= 3 * distinct[0]
        && a.family() != Family::Time
        && !a.spread().has_fractions;
    if !is_category {
        return None;
    }
    let ranked = a.frequencies.ranked();
    // The number of a batch or of a day is new every time.
    let is_label =
        |(value, _): &(&Scalar, u64)| value.text().contains(|c: char| c.is_ascii_digit());
    let gone = ranked
        .iter()
        .filter(|(value, _)| b.frequencies.count_of(value) == 0)
        .count();
    if ranked.iter().all(is_label) && (gone * 2 >= ranked.len() || is_named_as_id(&a.name)) {
        return None;
    }
    let listed = |values: &[(String, u64)]| {
        some_of(
            values
                .iter()
                .map(|(value, times)| format!("{value} ({})", plural(times, "row"))),
        )
    };
    let new = only_in(columns, 1);
    let lost = if b.frequencies.is_exact() {
        only_in(columns, 0)
    } else {
        Vec::new()
    };
    let mut parts = Vec::new();
    parts.extend(
        (!new.is_empty())
            .then(|| format!("has {}: {}", plural(new.len(), "new value"), listed(&new))),
    );
    parts.extend((!lost.is_empty()).then(|| format!("no longer has {}", listed(&lost))));
    if !parts.is_empty() {
        return Some(parts.join("; it "));
    }
    ranked.iter().find_map(|(value, times)| {
        let now = b.frequencies.count_of(value);
        shift([*times, now], present).filter(|[a, b]| (a - b).abs() >= 0.3)?;
        Some(format!(
            "is {} in {} of its values, and was in {}",
            fit(&value.text(), 40),
            percent(now, present[1]),
            percent(*times, present[0])
        ))
    })
}

fn lengths(columns: Both<&ColumnSummary>) -> Option<String> {
    let samples = columns.map(|column| column.spread().sample());
    let [(shortest, was_longest), (_, longest)] =
        [columns[0].spread().span?, columns[1].spread().span?];
    let fewest = samples[0].len().min(samples[1].len());
    let at = |share: f64| {
        samples
            .each_ref()
            .map(|sample| quantile(sample, share) + 1.0)
    };
    let factor = if fewest >= 100 { 2.0 } else { 4.0 };
    // Between two values of a category, the median can jump.
    let has_moved = fewest >= 5
        && [0.35, 0.5, 0.65]
            .iter()
            .all(|share| ratio(at(*share)) >= factor);
    let has_tail = (fewest >= 300 && ratio(at(0.98)) >= 3.0 && longest > was_longest)
        || (fewest >= 50 && longest >= 10.0 * (was_longest + 1.0));
    let was_fixed = fewest >= 50
        && shortest == was_longest
        && longest >= was_longest + 3.0
        && columns[0].distinct() >= 50;
    let is_cut = fewest >= 100 && at(0.8)[0] > longest + 3.0;
    let [was, is] = at(0.5).map(|median| count(median - 1.0));
    (has_moved || has_tail || was_fixed || is_cut).then(|| {
        format!(
            "is typically {is} bytes long and at most {}, and was {was} and at most {}",
            count(longest),
            count(was_longest)
        )
    })
}

fn of_column(columns: Both<&ColumnSummary>, rows: Both<u64>) -> Vec<(ChangeKind, String)> {
    let mut found = Vec::new();
    let mut note = |kind, message: Option<String>| {
        found.extend(message.clone().map(|message| (kind, message)));
        message.is_some()
    };
    let is_container = columns.iter().any(|column| column.is_container());
    note(
        ChangeKind::Type,
        types(columns).filter(|_| !columns.iter().all(|it| it.is_container())),
    );
    note(ChangeKind::Nulls, nulls(columns, rows));
    let family = columns[0].family();
    if is_container
        || family != columns[1].family()
        || columns.iter().any(|column| column.present() == 0)
    {
        return found;
    }
    let range = match family {
        Family::Number if !is_named_as_id(&columns[0].name) => range_of_numbers(columns),
        Family::Time => range_of_times(columns),
        _ => None,
    };
    let is_explained = note(ChangeKind::Range, range) || note(ChangeKind::Values, values(columns));
    let has_long_values = columns[1]
        .spread()
        .span
        .is_some_and(|(_, longest)| longest > 40.0);
    if family == Family::Text && (!is_explained || has_long_values) {
        note(ChangeKind::Lengths, lengths(columns));
    }
    found
}

/// A record may omit a rare field all day. A file that states its columns cannot.
fn is_missed(column: &ColumnSummary, own: &Summary, other: &Summary) -> bool {
    let is_optional = column.types.iter().all(|ty| ty.guess().is_some());
    !is_optional
        || column.present() * other.rows >= 12 * own.rows
        || column.present() * 2 > own.rows
}

/// What stands out in `after`, the rows as a whole first.
pub fn between(before: &Summary, after: &Summary) -> Vec<Change> {
    let whole = [rows([before, after]), malformed([before, after])]
        .into_iter()
        .flatten();
    let mut changes: Vec<Change> = whole
        .map(|message| Change {
            column: None,
            kind: ChangeKind::Rows,
            message,
        })
        .collect();
    if before.rows == 0 || after.rows == 0 {
        return changes;
    }
    let mut note = |name: &str, kind, message: String| {
        changes.push(Change {
            column: Some(name.into()),
            kind,
            message: format!("{name} {message}"),
        })
    };
    let is_data = |column: &&ColumnSummary| column.origin != Origin::Folder;
    for column in before.columns.iter().filter(is_data) {
        match after.column(&column.name) {
            Some(later) if later.origin == Origin::Folder => {}
            Some(later) => of_column([column, later], [before.rows, after.rows])
                .into_iter()
                .for_each(|(kind, message)| note(&column.name, kind, message)),
            None if is_missed(column, before, after) => {
                note(&column.name, ChangeKind::Type, "is gone".into())
            }
            None => {}
        }
    }
    for column in after.columns.iter().filter(is_data) {
        if before.column(&column.name).is_none() && is_missed(column, after, before) {
            note(
                &column.name,
                ChangeKind::Type,
                format!("is new, as {}", fit(&column.type_name(), 60)),
            );
        }
    }
    changes
}
