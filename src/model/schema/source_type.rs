//! What a file says that one of its columns holds.

use std::fmt;

use super::engine::Engine;
use super::guess::Guess;
use super::types::ColumnType;

/// A column of a file.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SourceColumn {
    pub name: String,
    pub ty: SourceType,
}

/// The type of a file's column, in terms that no format owns.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum SourceType {
    /// Text that is taken exactly as it is.
    Text,
    /// Text that holds a JSON document, and so may never be cut.
    Json,
    /// Bytes without an annotation. Older writers store text this way.
    Binary,
    Uuid,
    Interval,
    /// The legacy timestamp, read to the microsecond.
    Int96,
    /// Numbers, times and the like, whose decoded form says all that there is to know.
    Scalar {
        name: String,
        /// A column type that holds every such value.
        fits: ColumnType,
        /// Stored in the ordinary way, which other engines are known to read rightly.
        common: bool,
    },
    /// Values of any type that are written as text, as in CSV, with what they all look like.
    /// Outside text columns, blanks around one are dropped and an empty one is NULL.
    Field(Guess),
    /// Named values that a record can omit, each held as its own JSON text. Only here does a merge
    /// keep the stored value of an omitted one, so any format with such records has to use it.
    Member(Guess),
    List(Box<SourceType>),
    Map(Box<SourceType>, Box<SourceType>),
    Struct(Vec<SourceColumn>),
    /// Stored as the inner type, and meant otherwise.
    Coded(Coding, Box<SourceType>),
    /// A logical or extension type, by its name. What is stored for it is not its value.
    Unknown(String),
}

/// What the way that a file is written says about a column.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Coding {
    /// Early days are counted by the Julian calendar.
    HybridCalendar { in_utc: bool },
    /// The largest and smallest nanosecond times are times, where other writers mean infinity by
    /// them.
    Finite,
    /// No column at all, but pandas' index, counted out from the footer.
    RangeIndex,
    /// Written out as text, as PostgreSQL and the logs of tables spell such values.
    Spelled,
    /// The nameless first field of CSV, in which pandas and R number the rows.
    RowNumber,
    /// The same field, with numbers that may mean something, such as years. A new table gets a
    /// column for it.
    Index,
}

impl SourceType {
    /// A column type that holds every value of this one.
    pub fn holding(&self, engine: Engine) -> ColumnType {
        match self {
            Self::Text => ColumnType::Varchar(None),
            Self::Coded(_, stored) => stored.holding(engine),
            Self::Unknown(name) => ColumnType::Unsupported(name.clone()),
            Self::Binary => ColumnType::Bytea,
            Self::Uuid => ColumnType::Uuid,
            Self::Interval => ColumnType::Interval,
            Self::Int96 => ColumnType::Timestamp(6),
            Self::Json | Self::List(_) | Self::Map(..) | Self::Struct(_) => ColumnType::Jsonb,
            Self::Scalar { fits, .. } => fits.clone(),
            Self::Field(guess) | Self::Member(guess) => guess.holding(engine),
        }
    }

    /// Whether a prefix of a value still means something. A prefix of a number or of JSON does not.
    pub fn is_free_text(&self) -> bool {
        matches!(
            self,
            Self::Text | Self::Binary | Self::Field(_) | Self::Member(_)
        )
    }

    pub fn guess(&self) -> Option<Guess> {
        match self.stored() {
            Self::Field(guess) | Self::Member(guess) => Some(*guess),
            _ => None,
        }
    }

    /// The type without its coding.
    pub fn stored(&self) -> &Self {
        if let Self::Coded(_, stored) = self {
            stored
        } else {
            self
        }
    }

    pub fn is_range_index(&self) -> bool {
        matches!(self, Self::Coded(Coding::RangeIndex, _))
    }

    pub fn is_index(&self) -> bool {
        matches!(
            self,
            Self::Coded(Coding::RangeIndex | Coding::RowNumber | Coding::Index, _)
        )
    }

    pub fn is_row_number(&self) -> bool {
        matches!(self, Self::Coded(Coding::RowNumber, _))
    }

    /// A column that is all NULL says nothing of its type.
    pub fn is_known(&self) -> bool {
        self.to_string() != "null"
    }
}

impl fmt::Display for SourceType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Text => f.write_str("string"),
            Self::Json => f.write_str("json"),
            Self::Binary => f.write_str("binary"),
            Self::Uuid => f.write_str("uuid"),
            Self::Interval => f.write_str("interval"),
            Self::Int96 => f.write_str("timestamp(int96)"),
            Self::Scalar { name, .. } | Self::Unknown(name) => f.write_str(name),
            Self::Coded(_, stored) => stored.fmt(f),
            Self::Field(guess) | Self::Member(guess) => guess.fmt(f),
            Self::List(element) => write!(f, "list<{element}>"),
            Self::Map(key, value) => write!(f, "map<{key}, {value}>"),
            Self::Struct(members) => {
                let members: Vec<String> = members
                    .iter()
                    .map(|member| format!("{}: {}", member.name, member.ty))
                    .collect();
                write!(f, "struct<{}>", members.join(", "))
            }
        }
    }
}
