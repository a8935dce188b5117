//! A warehouse column's type, read from the catalog's spelling or from a schema file's.

use std::fmt;

/// Digits kept after the second.
pub type Precision = u8;

/// The type of a table's column.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum ColumnType {
    Boolean,
    SmallInt,
    Integer,
    BigInt,
    Real,
    Double,
    /// `None` is a numeric without limits.
    Numeric(Option<Digits>),
    /// `text` and `varchar`, which behave alike.
    Varchar(Option<u32>),
    /// Blank-padded, so that trailing blanks do not count in comparisons.
    Char(Option<u32>),
    Bytea,
    Date,
    Time(Precision),
    Timestamp(Precision),
    TimestampTz(Precision),
    Interval,
    Uuid,
    Json,
    Jsonb,
    /// Redshift's documents.
    Super,
    /// Redshift's bytes.
    Varbyte(Option<u32>),
    Array(Box<ColumnType>),
    /// Sent as text for the server to parse: an extension's type, or one whose parser never rounds
    /// or cuts.
    Parsed(String),
    Unsupported(String),
}

/// The precision and scale of a `numeric` column.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Digits {
    pub precision: u16,
    pub scale: u16,
}

impl ColumnType {
    pub fn parse(spelling: &str) -> Self {
        Self::known(&spelling.trim().to_lowercase())
            .unwrap_or_else(|| Self::Unsupported(spelling.trim().to_owned()))
    }

    fn known(spelling: &str) -> Option<Self> {
        if let Some(element) = spelling.strip_suffix("[]") {
            // PostgreSQL has at most six dimensions.
            (!element.ends_with(&"[]".repeat(6))).then_some(())?;
            return Some(Self::Array(Box::new(Self::known(element)?)));
        }
        let (words, numbers): (String, Vec<u32>) = match spelling.split_once('(') {
            None => (spelling.to_owned(), Vec::new()),
            Some((before, rest)) => {
                let (inside, after) = rest.split_once(')')?;
                let numbers = inside.split(',').map(|number| number.trim().parse().ok());
                (format!("{before} {after}"), numbers.collect::<Option<_>>()?)
            }
        };
        let name = words.split_whitespace().collect::<Vec<&str>>().join(" ");
        let width = numbers.first().copied();
        let precision = width.unwrap_or(6).min(6) as Precision;
        Some(match (name.as_str(), numbers.as_slice()) {
            ("boolean" | "bool", []) => Self::Boolean,
            ("smallint" | "int2" | "smallserial", []) => Self::SmallInt,
            ("integer" | "int" | "int4" | "serial", []) => Self::Integer,
            ("bigint" | "int8" | "bigserial", []) => Self::BigInt,
            ("real" | "float4", []) => Self::Real,
            ("double precision" | "double" | "float8" | "float", []) => Self::Double,
            ("numeric" | "decimal", []) => Self::Numeric(None),
            ("numeric" | "decimal", &[precision]) => Self::numeric(precision, 0)?,
            ("numeric" | "decimal", &[precision, scale]) => Self::numeric(precision, scale)?,
            ("text", []) | ("character varying" | "varchar", [] | [_]) => Self::Varchar(width),
            ("character" | "char", [] | [_]) => Self::Char(width.or(Some(1))),
            ("bpchar", [] | [_]) => Self::Char(width),
            ("bytea", []) => Self::Bytea,
            ("date", []) => Self::Date,
            ("time" | "time without time zone", [] | [_]) => Self::Time(precision),
            ("timestamp" | "timestamp without time zone", [] | [_]) => Self::Timestamp(precision),
            ("timestamptz" | "timestamp with time zone", [] | [_]) => Self::TimestampTz(precision),
            ("interval", []) => Self::Interval,
            ("uuid", []) => Self::Uuid,
            ("json", []) => Self::Json,
            ("jsonb", []) => Self::Jsonb,
            ("super", []) => Self::Super,
            ("varbyte" | "binary varying", [] | [_]) => Self::Varbyte(width),
            ("inet" | "cidr" | "macaddr" | "macaddr8" | "xml" | "citext" | "ltree", []) => {
                Self::Parsed(name)
            }
            (_, []) if Self::Parsed(name.clone()).bound_type().is_some() => Self::Parsed(name),
            _ => return None,
        })
    }

    fn numeric(precision: u32, scale: u32) -> Option<Self> {
        (scale <= precision && precision <= 1000).then_some(Self::Numeric(Some(Digits {
            precision: precision as u16,
            scale: scale as u16,
        })))
    }

    /// The longest text that the column holds, in its table's unit.
    pub fn limit(&self) -> Option<u32> {
        match self {
            Self::Varchar(limit) | Self::Char(limit) => *limit,
            _ => None,
        }
    }

    pub fn is_text(&self) -> bool {
        matches!(self, Self::Varchar(_) | Self::Char(_))
    }

    pub fn is_whole_number(&self) -> bool {
        matches!(
            self,
            Self::SmallInt
                | Self::Integer
                | Self::BigInt
                | Self::Numeric(Some(Digits { scale: 0, .. }))
        )
    }

    pub fn is_number(&self) -> bool {
        self.is_whole_number() || self.is_float() || matches!(self, Self::Numeric(_))
    }

    /// For a range or a set of ranges, the type of its bounds.
    pub fn bound_type(&self) -> Option<Self> {
        let Self::Parsed(name) = self else {
            return None;
        };
        Some(
            match name.strip_suffix("range")?.trim_end_matches("multi") {
                "int4" => Self::Integer,
                "int8" => Self::BigInt,
                "num" => Self::Numeric(None),
                "date" => Self::Date,
                "ts" => Self::Timestamp(6),
                "tstz" => Self::TimestampTz(6),
                _ => return None,
            },
        )
    }

    pub fn is_float(&self) -> bool {
        matches!(self, Self::Real | Self::Double)
    }

    pub fn is_binary(&self) -> bool {
        matches!(self, Self::Bytea | Self::Varbyte(_))
    }

    /// Whether blanks around a value are part of it.
    pub fn keeps_blanks(&self) -> bool {
        self.is_text()
            || matches!(self, Self::Parsed(name) if ["citext", "xml"].contains(&name.as_str()))
    }

    pub fn is_moment(&self) -> bool {
        matches!(self, Self::Date | Self::Timestamp(_) | Self::TimestampTz(_))
    }

    /// Whether equal values are equal as text, here and on the server.
    pub fn has_one_spelling(&self) -> bool {
        self.is_text()
            || self.is_whole_number()
            || matches!(
                self,
                Self::Date | Self::Boolean | Self::Uuid | Self::Parsed(_)
            )
    }

    /// Whether values travel as text and need a cast, which only a stage can give them.
    pub fn is_cast_by_server(&self) -> bool {
        matches!(self, Self::Array(_) | Self::Parsed(_))
    }

    /// A type that holds the values of both, if there is one.
    pub fn shared_with(self, other: Self) -> Option<Self> {
        let widening: [&[Self]; 3] = [
            &[Self::SmallInt, Self::Integer, Self::BigInt],
            &[Self::Real, Self::Double],
            &[Self::Date, Self::Timestamp(6), Self::TimestampTz(6)],
        ];
        if self == other
            || widening
                .iter()
                .any(|family| family.contains(&self) && family.contains(&other))
        {
            return Some(self.max(other));
        }
        let digits = |ty: &Self| match ty {
            Self::Numeric(digits) => *digits,
            Self::SmallInt | Self::Integer | Self::BigInt => Some(Digits {
                precision: 19,
                scale: 0,
            }),
            _ => None,
        };

        match (digits(&self), digits(&other)) {
            (Some(a), Some(b)) => {
                let whole = (a.precision - a.scale).max(b.precision - b.scale);
                let scale = a.scale.max(b.scale);
                Some(Self::Numeric(Some(Digits {
                    precision: whole + scale,
                    scale,
                })))
            }
            _ => (self.is_number() && other.is_number()).then_some(Self::Numeric(None)),
        }
    }

    /// As Glue and Athena spell it.
    pub fn of_hive(spelling: &str) -> Self {
        match spelling
            .trim()
            .to_lowercase()
            .split('<')
            .next()
            .unwrap_or_default()
        {
            "struct" | "array" | "map" => Self::Super,
            "string" => Self::Varchar(None),
            "tinyint" => Self::SmallInt,
            "float" => Self::Real,
            "binary" => Self::Bytea,
            "decimal" => Self::Numeric(Some(Digits {
                precision: 10,
                scale: 0,
            })),
            other => Self::parse(other),
        }
    }

    /// The same type with room for anything.
    pub fn without_width(&self) -> Self {
        match self {
            Self::Varchar(_) => Self::Varchar(None),
            Self::Char(_) => Self::Char(None),
            other => other.clone(),
        }
    }
}

impl fmt::Display for ColumnType {
    /// Writes valid SQL, in the short spelling.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let timed = |name: &str, precision: Precision| match precision {
            6 => name.to_owned(),
            _ => format!("{name}({precision})"),
        };
        f.write_str(&match self {
            Self::Boolean => "boolean".into(),
            Self::SmallInt => "smallint".into(),
            Self::Integer => "integer".into(),
            Self::BigInt => "bigint".into(),
            Self::Real => "real".into(),
            Self::Double => "double precision".into(),
            Self::Numeric(None) => "numeric".into(),
            Self::Numeric(Some(Digits { precision, scale })) => {
                format!("numeric({precision},{scale})")
            }
            Self::Varchar(None) => "text".into(),
            Self::Varchar(Some(width)) => format!("varchar({width})"),
            Self::Char(None) => "bpchar".into(),
            Self::Char(Some(width)) => format!("char({width})"),
            Self::Bytea => "bytea".into(),
            Self::Date => "date".into(),
            Self::Time(precision) => timed("time", *precision),
            Self::Timestamp(precision) => timed("timestamp", *precision),
            Self::TimestampTz(precision) => timed("timestamptz", *precision),
            Self::Interval => "interval".into(),
            Self::Uuid => "uuid".into(),
            Self::Json => "json".into(),
            Self::Jsonb => "jsonb".into(),
            Self::Super => "super".into(),
            Self::Varbyte(None) => "varbyte".into(),
            Self::Varbyte(Some(width)) => format!("varbyte({width})"),
            Self::Array(element) => format!("{element}[]"),
            Self::Parsed(name) | Self::Unsupported(name) => name.clone(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn catalog_and_short_spellings_agree() {
        for (long, short) in [
            ("character varying(50)", "varchar(50)"),
            ("VARCHAR ( 50 )", "varchar(50)"),
            ("character", "char(1)"),
            ("timestamp(3) with time zone", "timestamptz(3)"),
            ("timestamp without time zone", "timestamp"),
            ("DECIMAL(18, 9)", "numeric(18,9)"),
            ("int4[]", "integer[]"),
        ] {
            assert_eq!(ColumnType::parse(long).to_string(), short);
            assert_eq!(ColumnType::parse(long), ColumnType::parse(short));
        }
    }

    #[test]
    fn types_that_the_server_would_round_or_cut_are_unsupported() {
        for spelling in [
            "money",
            "bit(3)",
            "name",
            "interval day",
            "numeric(5,-2)",
            "varchar(",
            "\"char\"",
        ] {
            assert_eq!(
                ColumnType::parse(spelling),
                ColumnType::Unsupported(spelling.into())
            );
        }
    }
}
