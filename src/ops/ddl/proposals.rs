//! Settings that would give a new table better columns, from the start of one file. They are
//! written into the schema file as comments, for a person to take or leave.

use crate::config::assigning::suggestion;
use crate::context::Job;
use crate::formats::conform::proposals::{self, Proposal, means_null};
use crate::formats::text::guess;
use crate::formats::value::spellings::Separators;
use crate::model::load::rules::{LoadOptions, Rules};
use crate::model::schema::assignment::{Assignment, Suggestion};
use crate::model::schema::guess::Guess;
use crate::model::schema::source_type::SourceColumn;
use crate::model::schema::table::{Column, Table};
use crate::model::schema::types::ColumnType;
use crate::model::source::object::Object;
use crate::source::open::Opener;

/// How the file as a whole seems to be written, where that has not been stated.
pub async fn for_file(opener: &Opener, object: &Object, job: &Job) -> Vec<Suggestion> {
    let Some(head) = opener.head(object, job).await else {
        return Vec::new();
    };
    let settings = &opener.settings;
    let mut found = Vec::new();
    let mut suggest = |assignment: Assignment, achieves: &str| {
        found.push(suggestion(vec![assignment], achieves, Vec::new()))
    };
    if let Some(encoding) = head.encoding(false).filter(|_| settings.encoding.is_none()) {
        suggest(encoding, "would read the bytes that are not UTF-8");
    }
    if head.bytes.starts_with(b"#") && settings.comment.is_none() {
        suggest(
            Assignment::of_feed("comment", "#"),
            "would pass over the lines that begin so",
        );
    }
    // An array in a row of its own has many other members beside it.
    const MAX_ENVELOPE_MEMBERS: usize = 6;
    let paths = if head.is_json() && settings.records.is_none() {
        head.paths()
    } else {
        Vec::new()
    };
    if let Some((path, _)) = paths.iter().find(|(_, holds_rows)| *holds_rows)
        && paths.iter().filter(|(path, _)| !path.contains('.')).count() <= MAX_ENVELOPE_MEMBERS
    {
        suggest(
            Assignment::of_feed("records", path.as_str()),
            "would make a row of each element",
        );
    }
    found
}

/// The rivals for one column, each with the type that it would give.
fn for_column(
    column: &SourceColumn,
    values: &[&str],
    table: &Table,
    opener: &Opener,
) -> Vec<(Proposal, ColumnType)> {
    let name = column.name.to_lowercase();
    let is_named_as_time = ["time", "date", "_at", "ts", "stamp"]
        .iter()
        .any(|end| name.trim_end_matches("_ms").ends_with(end));
    let types: &[ColumnType] = match column.ty.guess() {
        Some(Guess::Text) => &[
            ColumnType::Date,
            ColumnType::Timestamp(6),
            ColumnType::Numeric(None),
        ],
        Some(Guess::Number(_)) if is_named_as_time => &[ColumnType::TimestampTz(6)],
        _ => return Vec::new(),
    };
    let given: Vec<&str> = values
        .iter()
        .copied()
        .filter(|value| !means_null(value))
        .collect();
    let nulls = proposals::for_nulls(values, opener.settings.null_spellings());
    for ty in types.iter().filter(|_| !given.is_empty()) {
        let table = Table {
            columns: vec![Column::plain(name.clone(), ty.clone())],
            ..table.clone()
        };
        let Ok(rules) = Rules::resolve(table, None, &LoadOptions::default()) else {
            continue;
        };
        let mut rivals = proposals::for_all(&given, &rules, 0);
        for rival in &mut rivals {
            rival
                .assignments
                .extend(nulls.iter().flat_map(|nulls| nulls.assignments.clone()));
        }
        if !rivals.is_empty() {
            return rivals
                .into_iter()
                .map(|rival| (rival, ty.clone()))
                .collect();
        }
    }
    let guesses = given
        .iter()
        .map(|value| guess::of_field(value.as_bytes(), Separators::of(&opener.settings)));
    let ty = guesses
        .fold(Guess::Nothing, Guess::with)
        .holding(table.engine);
    Vec::from_iter(nulls.filter(|_| !ty.is_text()).map(|nulls| (nulls, ty)))
}

pub async fn for_table(
    table: &Table,
    opener: &Opener,
    object: &Object,
    job: &Job,
) -> Vec<Suggestion> {
    let mut found = for_file(opener, object, job).await;
    let first = opener.first_rows(object, job).await.unwrap_or_default();
    for (at, column) in first.columns.iter().enumerate() {
        if opener
            .settings
            .reading(&column.name)
            .is_some_and(|reading| reading.parse.is_some())
        {
            continue;
        }
        let values: Vec<&str> = first
            .rows
            .iter()
            .filter_map(|row| row[at].as_deref())
            .map(str::trim)
            .collect();
        let rivals = for_column(column, &values, table, opener);
        let one_of = (rivals.len() > 1).then_some(at + 1);
        for (
            Proposal {
                assignments,
                examples,
            },
            ty,
        ) in rivals
        {
            let achieves = format!(
                "would let {} be {}",
                column.name,
                table.engine.own_type(&ty)
            );
            found.push(Suggestion {
                one_of,
                ..suggestion(assignments, &achieves, examples)
            });
        }
    }
    found
}
