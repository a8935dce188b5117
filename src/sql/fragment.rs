//! SQL text as types of its own. A name or a value from outside is a `&str`, and gets into a
//! statement only as an [`Ident`] or through [`Syntax::literal`](super::Syntax::literal).

use std::fmt;
use std::ops::{Add, Deref};

use crate::model::load::load_id::NameTag;
use crate::model::schema::names::TableName;
use crate::model::schema::types::ColumnType;

/// Formats a [`Fragment`] as `format!` would, from [`SafeSql`] arguments only. Each name in the
/// text has to be listed after it, since a captured variable would escape that check.
macro_rules! sql {
    (@collect $text:literal [$($done:tt)*]) => {
        $crate::sql::fragment::Fragment::trusted(format!(concat!($text) $($done)*))
    };
    (@collect $text:literal [$($done:tt)*] $name:ident = $value:expr $(, $($rest:tt)*)?) => {
        sql!(@collect $text [$($done)*, $name = $crate::sql::fragment::safe(&$value)]
            $($($rest)*)?)
    };
    (@collect $text:literal [$($done:tt)*] $name:ident $(, $($rest:tt)*)?) => {
        sql!(@collect $text [$($done)*] $name = $name $(, $($rest)*)?)
    };
    (@collect $text:literal [$($done:tt)*] $value:expr $(, $($rest:tt)*)?) => {
        sql!(@collect $text [$($done)*, $crate::sql::fragment::safe(&$value)] $($($rest)*)?)
    };
    ($text:literal $(,)?) => {
        $crate::sql::fragment::Fragment::from($text)
    };
    ($text:literal, $($arguments:tt)+) => {
        sql!(@collect $text [] $($arguments)+)
    };
}

/// A name in quotes. It always has them, which spares a list of reserved words that would go out of
/// date.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Ident(Fragment);

/// Finished SQL: a statement, or a part of one.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Fragment(String);

/// What displays as SQL that no outsider has written. Of text, that is only our own constants.
pub trait SafeSql: fmt::Display {}

impl SafeSql for Ident {}
impl SafeSql for Fragment {}
impl SafeSql for &'static str {}
impl SafeSql for ColumnType {}
impl SafeSql for NameTag {}
impl SafeSql for bool {}
impl SafeSql for char {}
impl SafeSql for i32 {}
impl SafeSql for i64 {}
impl SafeSql for i128 {}
impl SafeSql for u32 {}
impl SafeSql for u64 {}
impl SafeSql for u128 {}
impl SafeSql for usize {}
impl<T: SafeSql> SafeSql for &T {}

/// Compiles only for what may stand in a statement.
pub(super) fn safe<T: SafeSql>(value: &T) -> &T {
    value
}

impl Ident {
    pub fn new(name: &str) -> Self {
        Self(Fragment(format!("\"{}\"", name.replace('"', "\"\""))))
    }
}

impl Fragment {
    /// For text that is known to be SQL: an escaped literal, or an expression from the catalog.
    pub(super) fn trusted(sql: String) -> Self {
        Self(sql)
    }
}

pub fn quoted_table(table: &TableName) -> Fragment {
    sql!("{}.{}", Ident::new(&table.schema), Ident::new(&table.name))
}

/// Whom a GRANT names. Without a user, everybody.
pub fn grantee(user: Option<&str>) -> Fragment {
    user.map_or("PUBLIC".into(), |user| Ident::new(user).into())
}

/// Joining pieces of SQL.
pub trait Joined: IntoIterator<Item: SafeSql> + Sized {
    fn joined(self, separator: &'static str) -> Fragment {
        let pieces: Vec<String> = self.into_iter().map(|piece| piece.to_string()).collect();
        Fragment(pieces.join(separator))
    }
}

impl<T: IntoIterator<Item: SafeSql>> Joined for T {}

/// The pieces with commas between them.
pub fn list(pieces: impl IntoIterator<Item: SafeSql>) -> Fragment {
    pieces.joined(", ")
}

impl From<&'static str> for Fragment {
    fn from(constant: &'static str) -> Self {
        Self(constant.to_owned())
    }
}

impl From<Ident> for Fragment {
    fn from(name: Ident) -> Self {
        name.0
    }
}

impl From<Fragment> for String {
    fn from(fragment: Fragment) -> Self {
        fragment.0
    }
}

impl FromIterator<Self> for Fragment {
    fn from_iter<I: IntoIterator<Item = Self>>(pieces: I) -> Self {
        pieces.joined("")
    }
}

impl Add<&Self> for Fragment {
    type Output = Self;

    fn add(self, rest: &Self) -> Self {
        Self(self.0 + &rest.0)
    }
}

impl Deref for Fragment {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Fragment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl fmt::Display for Ident {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::schema::engine::Engine;
    use crate::sql::dialect;

    #[test]
    fn quotes_and_backslashes_stay_text() {
        assert_eq!(Ident::new("a\"; --").to_string(), "\"a\"\"; --\"");
        assert_eq!(&*dialect(Engine::Postgres).literal("it's"), "'it''s'");
        assert_eq!(&*dialect(Engine::Postgres).literal(r"a\'"), r"E'a\\'''");
        assert_eq!(&*dialect(Engine::Redshift).literal(r"a\'"), r"'a\\'''");
    }
}
