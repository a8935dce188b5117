//! Records of either format as rows of cells, each in the place of its name.

use std::collections::HashMap;

use super::csv::Record;
use super::input::{Input, unreadable};
use super::json::Splitter;
use super::layout::Layout;
use crate::formats::file::MOST_COLUMNS;
use crate::model::error::Result;
use crate::model::text::{fit, plural};

pub struct Row<'a> {
    pub line: u64,
    pub original: &'a [u8],
    /// Cells beyond the end are NULL, as are all of a row with a flaw.
    pub cells: &'a [Option<&'a [u8]>],
    pub flaw: Option<String>,
}

pub struct Reader<'a> {
    input: Input<'a>,
    /// `None` for JSON.
    layout: Option<&'a Layout>,
    null_as: Option<&'a str>,
    record: Record,
    splitter: Splitter,
    /// The places of JSON's names, which are given out as they first appear.
    places: HashMap<String, usize>,
    passed: Passed,
}

/// What the reading so far has come across.
pub struct Passed {
    pub names: Vec<String>,
    pub blank_rows: u64,
    /// Rows of TSV that look like several, joined by two stray quotes.
    pub joined_rows: u64,
}

impl<'a> Reader<'a> {
    pub fn new(input: Input<'a>, layout: Option<&'a Layout>, null_as: Option<&'a str>) -> Self {
        let passed = Passed {
            names: layout.map(|layout| layout.names.clone()).unwrap_or_default(),
            blank_rows: 0,
            joined_rows: 0,
        };
        Self {
            input,
            layout,
            null_as,
            record: Record::default(),
            splitter: Splitter::default(),
            places: HashMap::new(),
            passed,
        }
    }

    /// Returns false, without calling `take`, at the end.
    pub fn next(&mut self, take: impl FnOnce(Row)) -> Result<bool> {
        match self.layout {
            Some(layout) => self.next_of_csv(layout, take),
            None => self.next_of_json(take),
        }
    }

    pub fn finish(self) -> Passed {
        self.passed
    }

    fn next_of_csv(&mut self, layout: &Layout, take: impl FnOnce(Row)) -> Result<bool> {
        let record = &mut self.record;
        loop {
            if !record.read(&mut self.input, layout.dialect)? {
                return Ok(false);
            }
            match (record.line >= layout.first_line, record.is_blank()) {
                (true, false) => break,
                (below_header, _) => self.passed.blank_rows += u64::from(below_header),
            }
        }
        // Fields that have no name and no value may come and go.
        let named = layout.names.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1);
        let fits = (named..=layout.names.len()).contains(&record.width());
        let flaw = record.flaw.take().or_else(|| {
            (!fits).then(|| {
                format!("it has {} where there should be {}", plural(record.width(), "field"), layout.names.len())
            })
        });
        let is_joined = |(field, quoted): (&[u8], bool)| quoted && field.contains(&b'\t') && field.contains(&b'\n');
        self.passed.joined_rows += u64::from(layout.dialect.delimiter == Some(b'\t') && record.fields().any(is_joined));
        let is_null = |field: &[u8]| field.is_empty() || self.null_as.is_some_and(|null| null.as_bytes() == field);
        let cells = record
            .fields()
            .filter(|_| flaw.is_none())
            .map(|(field, quoted)| (quoted || !is_null(field)).then_some(field));
        let cells: Vec<Option<&[u8]>> = cells.collect();
        take(Row { line: record.line, original: &record.original, cells: &cells, flaw });
        Ok(true)
    }

    fn next_of_json(&mut self, take: impl FnOnce(Row)) -> Result<bool> {
        if !self.splitter.read(&mut self.input)? {
            return Ok(false);
        }
        let (names, line) = (&mut self.passed.names, self.splitter.line);
        let mut cells: Vec<Option<&[u8]>> = vec![None; names.len()];
        let members = self.splitter.members();
        if members.is_err() && self.splitter.hides_records() {
            let cause = format!(
                "a record on line {line} breaks off inside a string, so the records joined to it cannot be told apart"
            );
            return Err(unreadable(self.input.object, cause, "Have it written again"));
        }
        let flaw = members.and_then(|members| {
            for (nth, (name, value)) in members.0.into_iter().enumerate() {
                let name = name.0;
                let place = match names
                    .get(nth)
                    .filter(|usual| **usual == name)
                    .map(|_| &nth)
                    .or_else(|| self.places.get(&*name))
                {
                    Some(&place) => place,
                    None => {
                        self.places.insert(name.to_string(), names.len());
                        names.push(name.to_string());
                        cells.push(None);
                        names.len() - 1
                    }
                };
                if cells[place].replace(value.get().as_bytes()).is_some() {
                    return Err(format!("it has the name `{}` twice", fit(&name, 40)));
                }
            }
            Ok(())
        });
        if names.len() > MOST_COLUMNS {
            let cause = format!("by line {line} its records have over 4,096 different names");
            return Err(unreadable(self.input.object, cause, "Have names that vary written inside one member"));
        }
        cells.iter_mut().for_each(|cell| *cell = cell.filter(|json| flaw.is_ok() && *json != b"null"));
        take(Row { line, original: &self.splitter.original, cells: &cells, flaw: flaw.err() });
        Ok(true)
    }
}
