//! The settings under which values would convert that do not now. Nothing here applies one.

use serde_json::json;

use super::convert::{Conventions, convert};
use crate::formats::value::Value;
use crate::formats::value::spellings::Separators;
use crate::model::load::rules::Rules;
use crate::model::schema::assignment::{Assignment, Example};
use crate::model::schema::reading::Parse;
use crate::model::schema::types::ColumnType;

/// In lower case.
const NULL_SPELLINGS: [&str; 22] = [
    "#div/0!",
    "#value!",
    "#ref!",
    "na",
    "n/a",
    "#n/a",
    "<na>",
    "n.a.",
    "nan",
    "nat",
    "null",
    "(null)",
    "<null>",
    "none",
    "nil",
    "undefined",
    "missing",
    "\\n",
    "-",
    "--",
    "?",
    ".",
];
const CLOCKS: [&str; 7] = [
    "",
    " %H:%M",
    " %H:%M:%S",
    " %H:%M:%S%.f",
    " %I:%M %p",
    " %I:%M:%S %p",
    " %H:%M:%S %z",
];
const OTHER_PATTERNS: [&str; 9] = [
    "%Y%m%d",
    "%Y%m%d%H%M%S",
    "%Y%m%d %H:%M:%S",
    "%Y-%m-%d-%H.%M.%S%.f",
    "%Y-%m-%d %H:%M:%S,%f",
    "%a %b %e %H:%M:%S %Y",
    "%a %b %d %H:%M:%S %z %Y",
    "%I:%M %p",
    "%I:%M:%S %p",
];
const EXAMPLES: usize = 3;

/// Some settings, and what they make of the values that they were proposed for.
#[derive(Debug, Clone)]
pub struct Proposal {
    pub assignments: Vec<Assignment>,
    pub examples: Vec<Example>,
}

/// One way of reading a column's values.
#[derive(Clone, Default)]
struct Reading {
    parse: Option<Parse>,
    separators: Separators,
    round: bool,
}

/// A reading with its result for each value.
type Tried = (Reading, Vec<Option<String>>);

pub fn means_null(value: &str) -> bool {
    NULL_SPELLINGS.contains(&value.to_lowercase().as_str()) || value.starts_with("0000-00-00")
}

fn patterns() -> impl Iterator<Item = String> {
    let numeric = ["%d_%m_%Y", "%m_%d_%Y", "%d_%m_%y", "%m_%d_%y", "%y_%m_%d"];
    let numeric = numeric
        .into_iter()
        .flat_map(|order| [".", "/", "-"].map(|mark| order.replace('_', mark)));
    let dates = numeric.chain(["%d-%b-%y", "%d %b %y", "%d%b%Y"].map(String::from));
    dates
        .flat_map(|date| CLOCKS.map(|clock| format!("{date}{clock}")))
        .chain(OTHER_PATTERNS.map(String::from))
}

fn readings(ty: &ColumnType) -> Vec<Reading> {
    let parsing = |word: String| Reading {
        parse: word.try_into().ok(),
        ..Reading::default()
    };
    let rounding = Reading {
        round: true,
        ..Reading::default()
    };
    if ty.is_binary() {
        ["hex", "base64", "text"]
            .map(String::from)
            .map(parsing)
            .into()
    } else if ty.is_moment() || matches!(ty, ColumnType::Time(_)) {
        let epochs = [
            "excel_days",
            "epoch_days",
            "epoch_s",
            "epoch_ms",
            "epoch_us",
            "epoch_ns",
        ]
        .map(String::from);
        let patterns = patterns().map(|pattern| Reading {
            parse: Some(Parse::Pattern(pattern)),
            ..Reading::default()
        });
        patterns
            .chain(epochs.map(parsing).into_iter().filter(|_| ty.is_moment()))
            .chain([rounding])
            .collect()
    } else if ty.is_number() {
        let marks = [
            (',', None),
            (',', Some('.')),
            ('.', Some(',')),
            ('.', Some(' ')),
            (',', Some(' ')),
            ('.', Some('\'')),
        ];
        let separated = |round: bool| {
            marks.map(|(point, thousands)| {
                let separators = Separators {
                    decimal: Some(point).filter(|point| *point != '.'),
                    thousands,
                };
                Reading {
                    parse: None,
                    separators,
                    round,
                }
            })
        };
        [&separated(false)[..], &[rounding], &separated(true)].concat()
    } else {
        Vec::new()
    }
}

impl Reading {
    fn convert(&self, text: &str, ty: &ColumnType, stated: Conventions) -> Option<String> {
        let conventions = Conventions {
            parse: self.parse.as_ref().or(stated.parse),
            separators: if self.separators == Separators::default() {
                stated.separators
            } else {
                self.separators
            },
            may_round: self.round || stated.may_round,
            ..stated
        };
        let converted = convert(&Value::text(text), ty, conventions, &mut None).ok()?;
        let shown = match &converted {
            Value::Bytes(bytes) => crate::formats::value::hex(bytes),
            other => other.to_text()?.into_owned(),
        };
        // Any number is some time in some unit.
        let years = match self.parse {
            Some(Parse::Epoch(_)) => "1980".."2060",
            Some(Parse::Serial) => "1930".."2060",
            _ => return Some(shown),
        };
        years.contains(&shown.as_str()).then_some(shown)
    }

    fn assignments(&self, column: &str) -> Vec<Assignment> {
        let Separators { decimal, thousands } = self.separators;
        let all = [
            self.parse
                .clone()
                .map(|parse| Assignment::of_column(column, "parse", String::from(parse))),
            decimal.map(|mark| Assignment::of_feed("decimal", json!(mark))),
            thousands.map(|mark| Assignment::of_feed("thousands", json!(mark))),
            self.round
                .then(|| Assignment::of_column(column, "round", true)),
        ];
        all.into_iter().flatten().collect()
    }

    fn has_two_remedies(&self) -> bool {
        self.round && self.separators != Separators::default()
    }
}

/// The readings that convert the most of `values`, and over half. Of those that agree, the first.
fn best(
    readings: Vec<Reading>,
    values: &[&str],
    ty: &ColumnType,
    stated: Conventions,
) -> Vec<Tried> {
    let count = |(_, results): &Tried| results.iter().flatten().count();
    let mut best: Vec<Tried> = Vec::new();
    for reading in readings {
        let results = values
            .iter()
            .map(|text| reading.convert(text, ty, stated))
            .collect();
        let tried = (reading, results);
        let most = best.first().map_or(values.len() / 2, count);
        if count(&tried) > most {
            best = vec![tried];
        } else if count(&tried) == most
            && !best.is_empty()
            && !(tried.0.has_two_remedies() && ty.is_whole_number())
            && best.iter().all(|(_, known)| *known != tried.1)
        {
            best.push(tried);
        }
    }
    best
}

/// The ways to read `values`, which the column cannot take as they are. Several are rivals.
pub fn for_values(values: &[&str], rules: &Rules, column: usize) -> Vec<Proposal> {
    let name = &rules.column(column).name;
    let ty = match &rules.column(column).ty {
        ColumnType::Array(_) => return Vec::new(),
        ty => ty,
    };
    if let Some(value) = values
        .iter()
        .find(|value| value.contains('\0') && ty.is_text())
    {
        let examples = vec![Example {
            before: value.to_string(),
            after: value.replace('\0', ""),
        }];
        return vec![Proposal {
            assignments: vec![Assignment::of_column(name, "nul", "strip")],
            examples,
        }];
    }
    proposed(
        &best(readings(ty), values, ty, Conventions::of(rules, column)),
        values,
        name,
    )
}

/// Each with examples, of which those on which they disagree come first.
fn proposed(best: &[Tried], values: &[&str], name: &str) -> Vec<Proposal> {
    let mut shown: Vec<usize> = (0..values.len()).collect();
    shown.sort_by_key(|&at| best.iter().all(|(_, results)| results[at] == best[0].1[at]));
    let proposal = |(reading, results): &Tried| {
        let example = |&at: &usize| {
            Some(Example {
                before: values[at].into(),
                after: results[at].clone()?,
            })
        };
        Proposal {
            assignments: reading.assignments(name),
            examples: shown.iter().filter_map(example).take(EXAMPLES).collect(),
        }
    };
    best.iter().map(proposal).collect()
}

/// The ways in which all of `values` could be read as the column's type, if they need a setting.
pub fn for_all(values: &[&str], rules: &Rules, column: usize) -> Vec<Proposal> {
    let ty = &rules.column(column).ty;
    let stated = Conventions::of(rules, column);
    let reads_all = |reading: &Reading| {
        values
            .iter()
            .all(|text| reading.convert(text, ty, stated).is_some())
    };
    let complete: Vec<Reading> = readings(ty)
        .into_iter()
        .filter(|reading| !reading.round && reads_all(reading))
        .collect();
    if complete.is_empty() || reads_all(&Reading::default()) {
        return Vec::new();
    }
    proposed(
        &best(complete, values, ty, stated),
        values,
        &rules.column(column).name,
    )
}

/// Stating those of `values` that commonly mean NULL, beside the `stated` spellings.
pub fn for_nulls(values: &[&str], stated: &[String]) -> Option<Proposal> {
    let mut found: Vec<&str> = values
        .iter()
        .copied()
        .filter(|value| means_null(value))
        .collect();
    found.sort_unstable();
    found.dedup();
    let examples = found.iter().take(EXAMPLES).map(|value| Example {
        before: value.to_string(),
        after: "NULL".into(),
    });
    let spellings: Vec<&str> = stated
        .iter()
        .map(String::as_str)
        .chain(found.iter().copied())
        .collect();
    (!found.is_empty()).then(|| Proposal {
        assignments: vec![Assignment::of_feed("null_as", spellings)],
        examples: examples.collect(),
    })
}
