//! How a table of another PostgreSQL is named as a source: `URL#TABLE`, or `ENVIRONMENT#TABLE`.

use std::any::Any;
use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use regex::Regex;

/// Each URL that came with a password, by its spelling without. A source is shown, logged and
/// recorded in too many places to hide a password in each, so it is taken out on the way in.
static WITH_PASSWORDS: Mutex<BTreeMap<String, String>> = Mutex::new(BTreeMap::new());

/// A source that is a table of another database.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct UpstreamName<'a> {
    /// A URL, or the name of an environment.
    pub database: &'a str,
    pub table: &'a str,
}

impl<'a> UpstreamName<'a> {
    /// Without a URL, it could also be the name of a file.
    pub fn parse(source: &'a str) -> Option<Self> {
        let (database, table) = source.rsplit_once('#')?;
        let name = Self { database, table };
        let is_word = !database.is_empty() && !database.contains('/');
        ((name.has_url() || is_word) && !table.contains(['/', '@'])).then_some(name)
    }

    pub fn has_url(&self) -> bool {
        is_postgres_url(self.database)
    }

    /// As it was given, with any password.
    pub fn url(&self) -> String {
        let known = WITH_PASSWORDS
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        known
            .get(self.database)
            .cloned()
            .unwrap_or(self.database.into())
    }
}

pub fn is_postgres_url(text: &str) -> bool {
    text.starts_with("postgresql://") || text.starts_with("postgres://")
}

/// `source` without the password that it may hold, which only [`UpstreamName::url`] gives back.
pub fn without_password(source: &str) -> String {
    static PASSWORD: LazyLock<[Regex; 2]> = LazyLock::new(|| {
        [r"^(\w+://[^:/?]*):.*(@)", r"([?&])password=[^&]*&?()"]
            .map(|pattern| Regex::new(pattern).expect("the pattern is valid"))
    });
    let Some(name) = UpstreamName::parse(source).filter(UpstreamName::has_url) else {
        return source.into();
    };
    // The parameter goes first, since its value may hold an at sign.
    let public = PASSWORD
        .iter()
        .rev()
        .fold(name.database.to_owned(), |url, password| {
            password.replace_all(&url, "$1$2").into_owned()
        });
    let public = public.trim_end_matches(['?', '&']);
    if public != name.database {
        let mut known = WITH_PASSWORDS
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        known.insert(public.into(), name.database.into());
    }
    format!("{public}#{}", name.table)
}

/// An open snapshot of an upstream table. It lasts for as long as any object holds it.
#[derive(Clone)]
pub struct OpenSnapshot(pub Arc<dyn Any + Send + Sync>);

impl PartialEq for OpenSnapshot {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for OpenSnapshot {}

impl fmt::Debug for OpenSnapshot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("OpenSnapshot")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_password_leaves_a_source_wherever_it_stands() {
        for (given, public) in [
            (
                "postgresql://a:p@ss#1@h:1/d#s.t",
                "postgresql://a@h:1/d#s.t",
            ),
            ("postgres://b@h:1/d?password=x@y#t", "postgres://b@h:1/d#t"),
            (
                "postgres://h/d?password=x&port=1#t",
                "postgres://h/d?port=1#t",
            ),
            ("postgres://h:1/d#t", "postgres://h:1/d#t"),
        ] {
            assert_eq!(without_password(given), public);
            let name = UpstreamName::parse(public).unwrap();
            assert_eq!(format!("{}#{}", name.url(), name.table), given);
        }
        assert_eq!(UpstreamName::parse("in/a#b.csv"), None);
    }
}
