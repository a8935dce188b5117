//! What a row has to be like to be shown, such as `amount >= 10` or `note contains refund`.

use std::cmp::Ordering;
use std::fmt;
use std::str::FromStr;
use std::sync::LazyLock;

use regex::Regex;

use super::nested;
use super::scalar::{Family, Scalar, Spelling, TimeKind};
use crate::formats::reader::ColumnStats;
use crate::formats::value::{Value, time};
use crate::model::error::{Code, Error, Result};
use crate::model::lengths::Unit;
use crate::model::schema::engine::Engine;
use crate::model::schema::source_type::SourceType;
use crate::model::schema::types::ColumnType;

pub const SPELLINGS: &str =
    "Write id = 7, amount >= 10, note contains refund, note is null or length(note) > 50.";

/// A test of one column, or of a path into one.
#[derive(Debug, Clone)]
pub struct Condition {
    pub path: String,
    test: Test,
    written: String,
}

#[derive(Debug, Clone)]
enum Test {
    Compare(Operator, Box<Literal>),
    Length(Unit, Operator, u64),
    Contains { text: String, wanted: bool },
    IsNull(bool),
}

/// The results of a comparison that it accepts.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
struct Operator {
    less: bool,
    equal: bool,
    greater: bool,
}

/// What a person has written, in each family that it can be read as.
#[derive(Debug, Clone)]
struct Literal {
    text: String,
    number: Option<Scalar<'static>>,
    time: Option<i128>,
    time_of_day: Option<i128>,
    /// In quotes, it is compared with text as text.
    is_quoted: bool,
}

impl Operator {
    fn parse(sign: &str) -> Self {
        let differs = sign == "!=";
        Self {
            less: differs || sign.contains('<'),
            equal: !differs && sign.contains('='),
            greater: differs || sign.contains('>'),
        }
    }

    fn accepts(self, order: Ordering) -> bool {
        match order {
            Ordering::Less => self.less,
            Ordering::Equal => self.equal,
            Ordering::Greater => self.greater,
        }
    }

    fn orders(self) -> bool {
        self.less != self.greater
    }
}

impl Literal {
    /// Text goes by the numbers or times that it spells, since one `n/a` makes a column text.
    fn order_of(&self, value: &Scalar, operator: Operator) -> Option<Ordering> {
        let as_time = || self.time.map(|nanos| Scalar::Time(nanos, TimeKind::Utc));
        let Scalar::Text(bytes) = value else {
            return match value.family() {
                Family::Number => value.order(self.number.as_ref()?),
                Family::Time => value.order(&as_time()?),
                _ => value.order(&Scalar::Boolean(self.text.to_lowercase().parse().ok()?)),
            };
        };
        let text = || str::from_utf8(bytes).ok().map(str::trim);
        match (&self.number, self.time) {
            _ if self.is_quoted => Some((**bytes).cmp(self.text.as_bytes())),
            _ if **bytes == *self.text.as_bytes() => Some(Ordering::Equal),
            (Some(_), _) if !operator.orders() && (is_code(&self.text) || is_code(text()?)) => None,
            (Some(number), _) => Scalar::number(text()?)?.order(number),
            (_, Some(nanos)) => Some(time::parse_timestamp(text()?)?.cmp(&nanos)),
            _ => Some((**bytes).cmp(self.text.as_bytes())),
        }
    }
}

/// Such as `007` or `1e5`, which whoever looks for it wants just as it is spelled.
fn is_code(text: &str) -> bool {
    let digits = text.trim_start_matches('-');
    let is_padded = digits
        .strip_prefix('0')
        .is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()));
    is_padded || digits.contains(|c: char| c != '.' && !c.is_ascii_digit())
}

/// With or without its seconds, or the hour's leading zero.
fn time_of_day(text: &str) -> Option<i128> {
    text.contains(':')
        .then(|| time::parse_time(text).or_else(|| time::parse_time(&format!("0{text}"))))?
}

/// The text between the quotes, if it is in any.
fn unquoted(text: &str) -> Option<String> {
    ["'", "\""].into_iter().find_map(|quote| {
        Some(
            text.strip_prefix(quote)?
                .strip_suffix(quote)?
                .replace(&quote.repeat(2), quote),
        )
    })
}

impl FromStr for Condition {
    type Err = Error;

    fn from_str(written: &str) -> Result<Self> {
        static FORM: LazyLock<Regex> = LazyLock::new(|| {
            let pattern = r#"(?isx) ^ (?: (?<unit>length|bytes) \s*\( (?<measured>.+?) \)
                | (?<path>"(?:[^"]|"")+" | [^=<>!~"]+?) )
                (?: \s+ is \s+ (?<not>not\s+)? null
                | (?: \s* (?<sign><=|>=|<>|!=|==|=|<|>|!?~) | \s+ (?<contains>contains) \s )
                  (?<value>.*) ) $"#;
            Regex::new(pattern).expect("the pattern is valid")
        });
        let written = written.trim();
        let wrong =
            |cause: &str| Error::new(Code::Usage, format!("`{written}` {cause}")).hint(SPELLINGS);
        let parts = FORM
            .captures(written)
            .ok_or_else(|| wrong("is no condition"))?;
        let part = |name: &str| parts.name(name).map(|found| found.as_str().trim());
        let path = part("path").or(part("measured")).unwrap_or_default();
        let quoted = part("value").and_then(unquoted);
        let text = quoted
            .clone()
            .unwrap_or(part("value").unwrap_or_default().into());
        let test = match (part("unit"), part("sign").or(part("contains").map(|_| "~"))) {
            (None, None) => Test::IsNull(part("not").is_none()),
            _ if text.is_empty() && quoted.is_none() => return Err(wrong("lacks a value")),
            (None, Some(sign @ ("~" | "!~"))) => Test::Contains {
                text,
                wanted: sign == "~",
            },
            (None, Some(_)) if quoted.is_none() && text.eq_ignore_ascii_case("null") => {
                return Err(wrong("would match no NULL"));
            }
            (None, Some(sign)) => {
                let number =
                    Scalar::number(&text).filter(|it| quoted.is_none() || it.measure().is_finite());
                let literal = Literal {
                    number,
                    time: time::parse_timestamp(&text),
                    time_of_day: time_of_day(&text),
                    is_quoted: quoted.is_some(),
                    text,
                };
                Test::Compare(Operator::parse(sign), Box::new(literal))
            }
            (Some(unit), sign) => {
                let unit = if unit.eq_ignore_ascii_case("bytes") {
                    Unit::Bytes
                } else {
                    Unit::Chars
                };
                let compared = sign
                    .filter(|sign| !sign.contains('~'))
                    .zip(text.parse().ok());
                let (sign, length) =
                    compared.ok_or_else(|| wrong("compares a length with no number"))?;
                Test::Length(unit, Operator::parse(sign), length)
            }
        };
        Ok(Self {
            path: unquoted(path).unwrap_or(path.into()),
            test,
            written: written.into(),
        })
    }
}

impl fmt::Display for Condition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.written)
    }
}

impl Condition {
    /// Conditions with `and` between them, as the console takes them.
    pub fn parse_all(text: &str) -> Result<Vec<Self>> {
        let mut conditions = Vec::new();
        let mut rest = text.trim();
        while !rest.is_empty() {
            let is_outside_quotes = |at: &usize| {
                ['\'', '"']
                    .iter()
                    .all(|quote| rest[..*at].matches(*quote).count().is_multiple_of(2))
            };
            let lowered = rest.to_ascii_lowercase();
            let mut joints = lowered.match_indices(" and ").map(|(at, _)| at);
            let end = joints.find(is_outside_quotes).unwrap_or(rest.len());
            conditions.push(rest[..end].parse()?);
            rest = rest.get(end + " and ".len()..).unwrap_or_default();
        }
        Ok(conditions)
    }

    /// As [`Self::parse_all`], where `and` may also be part of the one condition's value.
    pub fn parse_joined(text: &str) -> Result<Vec<Self>> {
        match Self::parse_all(text) {
            Ok(conditions) if conditions.len() > 1 => Ok(conditions),
            _ => Ok(vec![text.parse()?]),
        }
    }

    /// A path as a condition has to spell it.
    pub fn spelled_path(path: &str) -> String {
        match path.contains(|c: char| !c.is_alphanumeric() && !"_.[]".contains(c)) {
            true => format!("\"{}\"", path.replace('"', "\"\"")),
            false => path.into(),
        }
    }

    /// Refuses a value that no row of a typed column could be compared with.
    pub fn check(&self, ty: &SourceType) -> Result<()> {
        let Test::Compare(operator, literal) = &self.test else {
            return Ok(());
        };
        // Another file of text may have other values, but those have no order among numbers.
        let is_unordered = !literal.is_quoted && (operator.orders() || literal.text.contains(','));
        let expected = match ty.holding(Engine::Postgres) {
            _ if (ty.guess().is_some() && !is_unordered) || !ty.is_known() => None,
            ColumnType::Time(_) => literal
                .time_of_day
                .is_none()
                .then_some("a time such as 09:30"),
            ty if ty.is_number() => literal.number.is_none().then_some("a number"),
            ty if ty.is_moment() => literal
                .time
                .is_none()
                .then_some("a time such as 2024-02-29 or 2024-02-29T06:00"),
            ColumnType::Boolean => literal
                .text
                .to_lowercase()
                .parse::<bool>()
                .is_err()
                .then_some("true or false"),
            _ => None,
        };
        expected.map_or(Ok(()), |expected| {
            Err(Error::new(
                Code::Usage,
                format!("`{self}` compares a column of {ty} with something else"),
            )
            .hint(format!("Write {expected}.")))
        })
    }

    /// `rest` is the path below `value`. Of several values there, one has to pass.
    pub fn holds(&self, value: &Value, spelling: Spelling, rest: &str) -> bool {
        if rest.is_empty() {
            return self.passes(value, spelling);
        }
        let mut passed = None;
        nested::at(value, rest, &mut |inner| {
            *passed.get_or_insert(false) |= self.passes(inner, Spelling::default())
        });
        passed.unwrap_or_else(|| self.passes(&Value::Null, spelling))
    }

    /// As in SQL, NULL passes only the test for it.
    fn passes(&self, value: &Value, spelling: Spelling) -> bool {
        match &self.test {
            Test::IsNull(wanted) => matches!(value, Value::Null) == *wanted,
            Test::Contains { text, wanted } => value
                .to_text()
                .is_some_and(|whole| whole.contains(text) == *wanted),
            Test::Length(unit, operator, length) => value
                .to_text()
                .is_some_and(|text| operator.accepts(unit.length(&text).cmp(length))),
            Test::Compare(operator, literal) => match (value, spelling.read(value)) {
                (_, None) => false,
                (Value::Uuid(id), _) if let Ok(wanted) = literal.text.parse() => {
                    operator.accepts(id.cmp(&wanted))
                }
                (Value::Time(nanos), _) if let Some(wanted) = literal.time_of_day => {
                    operator.accepts(nanos.cmp(&wanted))
                }
                (Value::Infinity { negative }, _) if literal.time.is_some() => {
                    operator.accepts(if *negative {
                        Ordering::Less
                    } else {
                        Ordering::Greater
                    })
                }
                (_, Some(value)) => match literal.order_of(&value, *operator) {
                    Some(order) => operator.accepts(order),
                    None => operator.less && operator.greater,
                },
            },
        }
    }

    /// For a column of whole numbers, a quicker form of [`Self::holds`].
    pub fn of_whole_numbers(&self) -> Option<impl Fn(i64) -> bool> {
        let Test::Compare(operator, literal) = &self.test else {
            return None;
        };
        let Some(Scalar::Whole(wanted)) = literal.number else {
            return None;
        };
        let wanted = i64::try_from(wanted).ok()?;
        let operator = *operator;
        Some(move |value: i64| operator.accepts(value.cmp(&wanted)))
    }

    /// False only if a footer's statistics prove that none of these `rows` passes.
    pub fn may_hold(&self, stats: ColumnStats, rows: u64, ty: &SourceType) -> bool {
        match (&self.test, stats.span) {
            (Test::IsNull(true), _) => stats.nulls != Some(0),
            _ if stats.nulls == Some(rows) => false,
            // In an older calendar, the stored numbers are not the days.
            _ if ty.stored() != ty => true,
            (Test::Compare(operator, literal), Some(span)) => {
                let order = |end: i128| match ty.holding(Engine::Postgres).is_moment() {
                    true => literal.order_of(&Scalar::Time(end, TimeKind::Utc), *operator),
                    false => literal.order_of(&Scalar::Whole(end), *operator),
                };
                order(span.first)
                    .zip(order(span.last))
                    .is_none_or(|(low, high)| {
                        operator.accepts(low)
                            || operator.accepts(high)
                            || (operator.equal && low != high)
                    })
            }
            _ => true,
        }
    }
}
