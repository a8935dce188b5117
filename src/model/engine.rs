//! What a kind of warehouse can and cannot do. Planning asks these questions, never for the name.

use super::mode::Choice;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Engine {
    Postgres,
    Redshift,
}

/// The most bytes that a Redshift VARCHAR, or a string inside a SUPER, can hold.
pub const WIDEST_TEXT: u32 = 65_535;
pub const LARGEST_SUPER: usize = 16_000_000;

impl Engine {
    /// Whether it reads S3 itself, and takes no rows from its client.
    pub fn reads_s3(self) -> bool {
        self == Self::Redshift
    }

    pub fn enforces_keys(self) -> bool {
        self == Self::Postgres
    }

    pub fn char_is_ascii(self) -> bool {
        self == Self::Redshift
    }

    /// The width beyond which text cannot even be staged.
    pub fn widest_text(self) -> Option<u32> {
        (self == Self::Redshift).then_some(WIDEST_TEXT)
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
    const ALL: &'static [Self] = &[Self::Postgres, Self::Redshift];

    fn word(self) -> &'static str {
        match self {
            Self::Postgres => "postgres",
            Self::Redshift => "redshift",
        }
    }

    fn meaning(self) -> &'static str {
        match self {
            Self::Postgres => "PostgreSQL",
            Self::Redshift => "Amazon Redshift",
        }
    }
}
