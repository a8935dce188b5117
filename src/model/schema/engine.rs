//! What a kind of warehouse can and cannot do. Planning asks these questions, never for the name.

use strum::{IntoStaticStr, VariantArray};

use super::types::{ColumnType, Digits};
use crate::model::choice::Choice;
use crate::model::lengths::Unit;

/// A kind of warehouse.
#[derive(Debug, Clone, Copy, PartialEq, Eq, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub enum Engine {
    Postgres,
    Redshift,
}

/// The most bytes that a Redshift VARCHAR, or a string inside a SUPER, can hold.
pub const MAX_TEXT_BYTES: u32 = 65_535;
pub const MAX_SUPER_BYTES: usize = 16_000_000;

impl Engine {
    /// Whether it reads S3 itself, and takes no rows from its client.
    pub fn reads_s3(self) -> bool {
        self == Self::Redshift
    }

    /// Whether a table's owner can keep its rows from those who are granted rights on it.
    pub fn has_row_policies(self) -> bool {
        self == Self::Postgres
    }

    pub fn lock_stops_readers(self) -> bool {
        self == Self::Redshift
    }

    /// Whether a cursor's whole result is built before its first row is fetched.
    pub fn builds_cursors_whole(self) -> bool {
        self == Self::Redshift
    }

    pub fn enforces_keys(self) -> bool {
        self == Self::Postgres
    }

    pub fn has_unlimited_numbers(self) -> bool {
        self == Self::Postgres
    }

    /// Whether a statement can safely be prepared, and not only sent as text.
    pub fn parses_ahead(self) -> bool {
        self == Self::Postgres
    }

    pub fn has_infinite_times(self) -> bool {
        self == Self::Postgres
    }

    pub fn char_is_ascii(self) -> bool {
        self == Self::Redshift
    }

    /// The width beyond which text cannot even be staged.
    pub fn widest_text(self) -> Option<u32> {
        (self == Self::Redshift).then_some(MAX_TEXT_BYTES)
    }

    /// Its own type for values that the other warehouse would keep as `ty`.
    pub fn own_type(self, ty: &ColumnType) -> ColumnType {
        use ColumnType as T;
        match (self, ty) {
            (Self::Postgres, T::Varchar(Some(10_485_761..))) => T::Varchar(None),
            (Self::Postgres, T::Super) => T::Jsonb,
            (Self::Postgres, T::Varbyte(_)) => T::Bytea,
            (Self::Redshift, T::Varchar(width)) => {
                T::Varchar(Some(width.unwrap_or(MAX_TEXT_BYTES).min(MAX_TEXT_BYTES)))
            }
            (Self::Redshift, T::Json | T::Jsonb | T::Array(_)) => T::Super,
            (Self::Redshift, T::Bytea) => T::Varbyte(Some(1_024_000)),
            (Self::Redshift, T::Uuid) => T::Char(Some(36)),
            (
                Self::Redshift,
                T::Interval
                | T::Numeric(
                    None
                    | Some(Digits {
                        precision: 39.., ..
                    }),
                ),
            ) => T::Varchar(Some(80)),
            (_, ty) => ty.clone(),
        }
    }

    pub fn system_columns(self) -> &'static [&'static str] {
        match self {
            Self::Postgres => &["tableoid", "xmin", "cmin", "xmax", "cmax", "ctid"],
            Self::Redshift => &["tableoid", "xmin", "cmin", "xmax", "cmax", "ctid", "oid"],
        }
    }

    /// What the widths of a new table count.
    pub fn unit(self) -> Unit {
        if self == Self::Redshift {
            Unit::Bytes
        } else {
            Unit::Chars
        }
    }

    /// The bytes of a name that it keeps.
    pub fn name_bytes(self) -> usize {
        match self {
            Self::Postgres => 63,
            Self::Redshift => 127,
        }
    }
}

impl Choice for Engine {
    fn meaning(self) -> &'static str {
        match self {
            Self::Postgres => "PostgreSQL",
            Self::Redshift => "Amazon Redshift",
        }
    }
}
