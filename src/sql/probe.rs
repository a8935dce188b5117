//! The doctor's questions to a server, and those that are put to any.

use super::fragment::Fragment;
use super::{BEGIN, Query, ROLLBACK, Syntax};
use crate::model::load::copy_plan::SampleValue;
use crate::model::schema::types::ColumnType;

/// Where probes may write.
pub struct ProbePlace {
    /// The name of a temporary table, which each probe creates and which is dropped after it.
    pub table: Fragment,
    /// The folder that a probe's files are put into, if there is scratch.
    pub folder: Option<String>,
    pub iam_role: String,
}

/// What a probe's COPY reads.
#[derive(Debug, Clone, Copy)]
pub enum ProbeFile {
    Text(&'static str),
    /// Each text is a member of its own.
    Gzip(&'static [&'static str]),
    Parquet(SampleValue),
}

/// The statements are run, and then the query, whose one value is the answer.
pub struct Probe {
    pub claim: &'static str,
    /// By name.
    pub files: Vec<(&'static str, ProbeFile)>,
    pub statements: Vec<Fragment>,
    /// Run between those and the query, and rolled back. It is meant to fail.
    pub failing: Option<Fragment>,
    pub query: Query<Option<String>>,
    /// The answer that dunnage relies on, and what to do if it is another. Without one, any answer
    /// is only noted.
    pub reliance: Option<(&'static str, &'static str)>,
}

pub const DO_NOT_LOAD: &str = "Every load relies on this. Do not load here, and please report it.";

impl Probe {
    /// Its table has these `columns`.
    pub(super) fn new(
        claim: &'static str,
        place: &ProbePlace,
        columns: &'static str,
        query: Fragment,
    ) -> Self {
        Self {
            claim,
            files: Vec::new(),
            statements: vec![sql!(
                "CREATE TEMP TABLE {} ({columns})",
                place.table,
                columns
            )],
            failing: None,
            query: query.into(),
            reliance: None,
        }
    }

    pub(super) fn after(mut self, statements: impl IntoIterator<Item = Fragment>) -> Self {
        self.statements.extend(statements);
        self
    }

    pub(super) fn expecting(self, answer: &'static str, otherwise: &'static str) -> Self {
        Self {
            reliance: Some((answer, otherwise)),
            ..self
        }
    }
}

pub const ONE_TEXT: &str = "v varchar(64)";

pub fn common(syntax: &dyn Syntax, place: &ProbePlace) -> Vec<Probe> {
    let table = &place.table;
    let insert = |text: &str| {
        sql!(
            "INSERT INTO {table} VALUES ({})",
            syntax.literal(text),
            table
        )
    };
    let same = syntax.null_safe_equals(&"a.v".into(), &"b.v".into(), &ColumnType::Varchar(None));
    vec![
        Probe::new(
            "Quotes and backslashes stay text",
            place,
            ONE_TEXT,
            sql!("SELECT v FROM {table}", table),
        )
        .after([insert(r"a\'b")])
        .expecting(r"a\'b", DO_NOT_LOAD),
        Probe::new(
            "A rolled-back DELETE leaves its rows",
            place,
            ONE_TEXT,
            sql!("SELECT count(*) FROM {table}", table),
        )
        .after([
            insert("a"),
            BEGIN.into(),
            sql!("DELETE FROM {table}", table),
            ROLLBACK.into(),
        ])
        .expecting("1", DO_NOT_LOAD),
        Probe::new(
            "NULL keys match each other, and not empty text",
            place,
            ONE_TEXT,
            sql!(
                "SELECT count(*) FROM {table} a JOIN {table} b ON {same}",
                table,
                same
            ),
        )
        .after([insert(""), sql!("INSERT INTO {table} VALUES (NULL)", table)])
        .expecting(
            "2",
            "Keys that can be NULL rely on this. Do not load by such a key here, and please \
             report it.",
        ),
    ]
}
