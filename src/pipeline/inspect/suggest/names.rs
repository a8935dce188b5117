//! Suggesting what to do with the files' columns that the table lacks: `from`, or `ignore_columns`.

use super::{Search, Trial};
use crate::formats::conform::proposals::Proposal;
use crate::model::error::Result;
use crate::model::guards::columns::CHANGE_MARKS;
use crate::model::load::mapping::Mismatch;
use crate::model::schema::assignment::{Assignment, Example};
use crate::model::schema::names::{below, loosely};
use crate::model::schema::source_type::{SourceColumn, SourceType};
use crate::model::text::{fit, some_of};

/// How DynamoDB says what type a value has.
const TYPE_TAGS: [&str; 4] = [".S", ".N", ".B", ".BOOL"];
/// Debezium's envelope, in which taking only the members would load a deleted row as a live one.
const ENVELOPE: [&str; 3] = ["op", "before", "after"];

fn struct_paths(columns: &[SourceColumn]) -> Vec<String> {
    let of_column = |column: &SourceColumn| {
        let members = if let SourceType::Struct(members) = &column.ty {
            struct_paths(members)
        } else {
            Vec::new()
        };
        let nested: Vec<String> = members
            .iter()
            .map(|path| format!("{}.{path}", column.name))
            .collect();
        [column.name.clone()].into_iter().chain(nested)
    };
    columns.iter().flat_map(of_column).collect()
}

/// The one path whose last names spell `column`, with the most of them that do.
fn path_for<'a>(column: &str, paths: &'a [String]) -> Option<&'a String> {
    let wanted = loosely(column);
    let likeness = |path: &String| {
        let tagged = TYPE_TAGS.iter().find_map(|tag| path.strip_suffix(tag));
        let names: Vec<&str> = tagged.unwrap_or(path).split('.').collect();
        let skipped = (0..names.len()).find(|&from| loosely(&names[from..].concat()) == wanted)?;
        Some((skipped, tagged.is_none()))
    };
    let best = paths.iter().filter_map(likeness).min()?;
    let mut alike = paths.iter().filter(|path| likeness(path) == Some(best));
    alike.next().filter(|_| alike.next().is_none())
}

fn taking(pairs: &[(&str, &str)]) -> Proposal {
    Proposal {
        assignments: pairs
            .iter()
            .map(|(column, path)| Assignment::of_column(column, "from", *path))
            .collect(),
        examples: Vec::new(),
    }
}

impl Search<'_> {
    pub(super) async fn mend_names(&mut self, now: &mut Trial) -> Result<()> {
        let mut extra = Vec::new();
        let mut lacking = Vec::new();
        let mut file = None;
        let mut lacks_op = false;
        for (mismatch, files) in &now.scan.mismatches {
            match mismatch {
                Mismatch::Extra(name, _) => {
                    extra.push(name.as_str());
                    file.get_or_insert(files[0]);
                }
                Mismatch::Missing(name) | Mismatch::Defaulted(name) => lacking.push(name.as_str()),
                Mismatch::NoOp(_) => lacks_op = true,
                _ => {}
            }
        }
        let is_of_changes = lacks_op
            || extra.iter().any(|name| CHANGE_MARKS.contains(name))
            || ENVELOPE.iter().all(|name| extra.contains(name));
        let Some(file) = file.filter(|_| now.trouble.unreadable == 0 && !is_of_changes) else {
            return Ok(());
        };
        let object = self.files[file].object.clone();
        let mut paths: Vec<String> = extra.iter().map(|name| name.to_string()).collect();
        paths.extend(
            self.nested_paths(now, file)
                .await?
                .into_iter()
                .filter(|path| extra.iter().any(|name| below(path, name).is_some())),
        );
        lacking.retain(|column| {
            now.rules
                .text
                .reading(column)
                .is_none_or(|reading| reading.from.is_empty())
        });
        let pairs: Vec<(&str, &str)> = lacking
            .iter()
            .filter_map(|column| Some((*column, path_for(column, &paths)?.as_str())))
            .collect();
        let ignored = now
            .rules
            .text
            .ignore_columns
            .iter()
            .flat_map(|names| &names.0)
            .map(String::as_str);
        let ignoring = Proposal {
            assignments: vec![Assignment::of_feed(
                "ignore_columns",
                ignored.chain(extra.iter().copied()).collect::<Vec<&str>>(),
            )],
            examples: Vec::new(),
        };
        let proposals = match (lacking.as_slice(), extra.as_slice()) {
            _ if !pairs.is_empty() => vec![taking(&pairs)],
            _ if now.trouble.unmatched > 0 => Vec::new(),
            ([column], [name]) => vec![taking(&[(column, name)]), ignoring],
            _ => vec![ignoring],
        };
        let left_out = some_of(extra);
        let mut rivals = self.best(now, proposals, |_, _| true).await?;
        for (proposal, trial) in &mut rivals {
            let first = trial.opener.first_rows(&object, self.job).await?;
            let example = |assignment: &Assignment| {
                let column = assignment.column.as_ref()?;
                let at = first.columns.iter().position(|it| it.name == *column)?;
                let value = fit(first.rows.iter().find_map(|row| row[at].as_ref())?, 60);
                Some(Example {
                    before: format!("{}={value}", assignment.value.as_str()?),
                    after: format!("{column}={value}"),
                })
            };
            proposal.examples = proposal
                .assignments
                .iter()
                .filter_map(example)
                .take(3)
                .collect();
        }
        self.offer(now, rivals, |_, proposal, _| {
            match some_of(proposal.assignments.iter().flat_map(|it| &it.column)) {
                columns if columns.is_empty() => {
                    format!("loads the rest, and leaves out every value of {left_out}")
                }
                columns => format!("would fill {columns}"),
            }
        });
        Ok(())
    }

    async fn nested_paths(&self, now: &Trial, file: usize) -> Result<Vec<String>> {
        let object = &self.files[file].object;
        let Some(head) = now
            .opener
            .head(object, self.job)
            .await
            .filter(|head| head.is_json())
        else {
            return Ok(struct_paths(
                &now.opener.first_rows(object, self.job).await?.columns,
            ));
        };
        let inside = |(path, _): (String, bool)| match &now.rules.text.records {
            Some(records) => below(&path, records).map(String::from),
            None => Some(path),
        };
        Ok(head.paths().into_iter().filter_map(inside).collect())
    }
}
