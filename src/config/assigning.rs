//! Putting assignments into a schema file: into its meaning for one run, or into its text for good.

use serde_yaml::{Mapping, Value};

use super::yaml::scalar;
use crate::model::schema::assignment::{Assignment, Example, Suggestion};
use crate::model::schema::names;
use crate::model::text::flag_with;

/// A value as YAML on one line.
fn inline(value: &serde_json::Value) -> String {
    match value {
        serde_json::Value::String(text) => scalar(text),
        serde_json::Value::Array(items) => format!(
            "[{}]",
            items.iter().map(inline).collect::<Vec<String>>().join(", ")
        ),
        other => other.to_string(),
    }
}

fn pair(assignment: &Assignment) -> String {
    format!("{}: {}", assignment.key, inline(&assignment.value))
}

fn entry(column: &str, pairs: &str) -> String {
    format!("{{name: {}, {pairs}}}", scalar(column))
}

/// `achieves` completes a sentence that begins with the settings.
pub fn suggestion(
    assignments: Vec<Assignment>,
    achieves: &str,
    examples: Vec<Example>,
) -> Suggestion {
    let (of_columns, of_feed): (Vec<&Assignment>, Vec<&Assignment>) =
        assignments.iter().partition(|it| it.column.is_some());
    let mut yaml: String = of_feed.into_iter().map(|it| pair(it) + "\n").collect();
    yaml.extend(of_columns.first().map(|_| "columns:\n"));
    for same in of_columns.chunk_by(|a, b| a.column == b.column) {
        let pairs: Vec<String> = same.iter().map(|it| pair(it)).collect();
        yaml += &format!(
            "  - {}\n",
            entry(
                same[0].column.as_deref().unwrap_or_default(),
                &pairs.join(", ")
            )
        );
    }
    let settings =
        crate::model::text::some_of(assignments.iter().map(|it| format!("`{}`", pair(it))));
    Suggestion {
        message: format!("{settings} {achieves}"),
        yaml,
        arguments: assignments
            .iter()
            .flat_map(|it| flag_with("--set", it.to_string()))
            .collect(),
        examples,
        one_of: None,
        assignments,
    }
}

/// `None` unless `file` is shaped like a schema file.
pub fn assign(file: &mut Value, assignment: &Assignment) -> Option<()> {
    let mut keys = file.as_mapping_mut()?;
    if let Some(column) = &assignment.column {
        let entries = keys
            .entry("columns".into())
            .or_insert(Value::Sequence(Vec::new()))
            .as_sequence_mut()?;
        let names = entries
            .iter()
            .map(|entry| entry["name"].as_str().unwrap_or_default());
        let at = names::position(names, column).unwrap_or(entries.len());
        if at == entries.len() {
            entries.push(Mapping::from_iter([("name".into(), column.as_str().into())]).into());
        }
        keys = entries[at].as_mapping_mut()?;
    }
    keys.insert(
        assignment.key.as_str().into(),
        serde_yaml::to_value(&assignment.value).ok()?,
    );
    Some(())
}

/// Some bytes of the text, and what would take their place.
type Edit = (std::ops::Range<usize>, String);

/// How many places of each kind are tried, from where a column's name stands.
const PLACES: usize = 8;

fn line_start(text: &str, at: usize) -> usize {
    text[..at].rfind('\n').map_or(0, |end| end + 1)
}

/// Where `marks` stand after `from`, less any blanks before them.
fn ends<'a>(text: &'a str, from: usize, marks: &'a [char]) -> impl Iterator<Item = usize> + 'a {
    text[from..]
        .match_indices(marks)
        .map(move |(at, _)| from + text[from..from + at].trim_end_matches(' ').len())
}

/// The key's value replaced, where it is stated after `from`. Comments inside the old one stay.
fn replacements(text: &str, from: usize, assignment: &Assignment) -> Vec<Edit> {
    let starts = text[from..]
        .match_indices(&format!("{}:", assignment.key))
        .map(|(at, _)| from + at)
        .take(PLACES)
        .collect::<Vec<usize>>();
    let of_start = |start: usize| {
        ends(text, start, &[',', '}', '#', '\n'])
            .take(PLACES * PLACES)
            .map(move |end| {
                let comments = text[start..end]
                    .split_inclusive('\n')
                    .filter(|line| line.ends_with('\n'));
                let comments = comments
                    .filter_map(|line| line.split_once('#'))
                    .map(|(_, comment)| format!("\n  #{}", comment.trim_end()));
                (start..end, pair(assignment) + &comments.collect::<String>())
            })
    };
    starts.into_iter().flat_map(of_start).collect()
}

fn column_edits(text: &str, column: &str, assignment: &Assignment) -> Vec<Edit> {
    let pair = pair(assignment);
    let entry = entry(column, &pair);
    let Some(list) = text.find("\ncolumns:").map(|at| at + 1) else {
        return vec![(text.len()..text.len(), format!("columns:\n  - {entry}\n"))];
    };
    let insertion = |at: usize, new: String| (at..at, new);
    let mut edits = Vec::new();
    let named = text.match_indices("name:").map(|(at, _)| at).filter(|&at| {
        let name = text[at + "name:".len()..].trim_start_matches([' ', '"', '\'']);
        name.get(..column.len())
            .is_some_and(|name| name.eq_ignore_ascii_case(column))
            && !name[column.len()..].starts_with(|c: char| c.is_alphanumeric() || c == '_')
    });
    for at in named {
        let item = text[..at].rfind(['{', '-']).unwrap_or(at);
        let indent = " ".repeat(at - line_start(text, at));
        edits.extend(replacements(text, item, assignment));
        edits.extend(
            ends(text, at, &['}'])
                .take(PLACES)
                .map(|end| insertion(end, format!(", {pair}"))),
        );
        edits.extend(
            text[at..]
                .find('\n')
                .map(|end| insertion(at + end + 1, format!("{indent}{pair}\n"))),
        );
    }
    // The list ends where the next key begins.
    let mut lines = text[list..].split_inclusive('\n');
    let mut end = list + lines.next().map_or(0, str::len);
    let items: Vec<&str> = lines
        .take_while(|line| !line.starts_with(char::is_alphabetic))
        .collect();
    let is_content = |line: &&str| !line.trim().is_empty() && !line.trim().starts_with('#');
    end += items[..items
        .iter()
        .rposition(is_content)
        .map_or(0, |last| last + 1)]
        .concat()
        .len();
    let indent = items
        .iter()
        .copied()
        .find(is_content)
        .map_or("", |line| &line[..line.len() - line.trim_start().len()]);
    edits.push(insertion(end, format!("{indent}- {entry}\n")));
    let close = text[list..end].rfind(']').map(|at| list + at);
    edits.extend(close.into_iter().flat_map(|at| {
        [
            insertion(at, entry.clone()),
            insertion(at, format!(", {entry}")),
        ]
    }));
    edits
}

fn read(text: &str) -> Option<Value> {
    serde_yaml::from_str(text.trim_start_matches('\u{feff}')).ok()
}

/// `text` after the first of some likely edits that reads back as `wanted`.
fn first_that_gives(wanted: &Value, text: &str, edits: Vec<Edit>) -> Option<String> {
    let apply = |(range, new): Edit| format!("{}{new}{}", &text[..range.start], &text[range.end..]);
    edits
        .into_iter()
        .map(apply)
        .find(|text| read(text).as_ref() == Some(wanted))
}

/// Where a key of the file's top level is stated.
fn place_of(text: &str, key: &str) -> Option<usize> {
    let start = format!("{key}:");
    let mut places = text.match_indices(&start).map(|(at, _)| at);
    places.find(|&at| line_start(text, at) == at)
}

/// As [`edited`], with `items` at the front of the list that `key` names.
pub fn prepended(text: &str, key: &str, items: &[String]) -> Option<String> {
    let mut wanted = read(text)?;
    let list = wanted
        .as_mapping_mut()?
        .entry(key.into())
        .or_insert(Value::Null);
    let earlier = list.as_sequence().into_iter().flatten().cloned();
    *list = Value::Sequence(
        items
            .iter()
            .map(|item| item.as_str().into())
            .chain(earlier)
            .collect(),
    );

    let items: Vec<String> = items.iter().map(|item| scalar(item)).collect();
    let block = |indent: usize| -> String {
        items
            .iter()
            .map(|item| format!("{:indent$}- {item}\n", ""))
            .collect()
    };
    let Some(at) = place_of(text, key) else {
        let end = text.len()..text.len();
        return first_that_gives(&wanted, text, vec![(end, format!("{key}:\n{}", block(2)))]);
    };
    let after = |mark: char| text[at..].find(mark).map(|end| at + end + 1);
    let in_brackets = after('[')
        .into_iter()
        .flat_map(|at| ["", ", "].map(|comma| (at..at, items.join(", ") + comma)));
    let indents = [2].into_iter().chain(0..=PLACES);
    let as_lines = indents.filter_map(|indent| after('\n').map(|at| (at..at, block(indent))));
    first_that_gives(&wanted, text, in_brackets.chain(as_lines).collect())
}

/// `text` with the assignment in it, and all else as it was written, or `None` if no likely edit
/// gives that. `text` has LF endings.
pub fn edited(text: &str, assignment: &Assignment) -> Option<String> {
    let mut wanted = read(text)?;
    assign(&mut wanted, assignment)?;
    let edits = match &assignment.column {
        Some(column) => column_edits(text, column, assignment),
        None => {
            let stated = place_of(text, &assignment.key);
            let mut end = text.find("\ncolumns:").map_or(text.len(), |at| at + 1);
            while end > 0 && end < text.len() && text[line_start(text, end - 1)..].starts_with('#')
            {
                end = line_start(text, end - 1);
            }
            stated.map_or(vec![(end..end, pair(assignment) + "\n")], |at| {
                replacements(text, at, assignment)
            })
        }
    };
    first_that_gives(&wanted, text, edits)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_edit_keeps_the_layout_and_the_comments() {
        let parse = "columns.born.parse=%d.%m.%Y";
        for (assignment, before, after) in [
            (
                parse,
                "",
                "columns:\n  - {name: born, parse: \"%d.%m.%Y\"}\n",
            ),
            (
                parse,
                "columns:\n- {name: Born, type: date } # {x}\n",
                "columns:\n- {name: Born, type: date, parse: \"%d.%m.%Y\" } # {x}\n",
            ),
            (
                parse,
                "columns:\n  - name: born # day\n    type: date\n",
                "columns:\n  - name: born # day\n    parse: \"%d.%m.%Y\"\n    type: date\n",
            ),
            (
                parse,
                "columns: [{name: a, parse: hex}, {parse: \"%d, %m\", name: born}]\n",
                "columns: [{name: a, parse: hex}, {parse: \"%d.%m.%Y\", name: born}]\n",
            ),
            (
                parse,
                "columns:\n    - name: a\n\n# mode\nmode: merge\n",
                "columns:\n    - name: a\n    - {name: born, parse: \"%d.%m.%Y\"}\n\n# \
                 mode\nmode: merge\n",
            ),
            (
                parse,
                "columns: []\n",
                "columns: [{name: born, parse: \"%d.%m.%Y\"}]\n",
            ),
            (
                "decimal=,",
                "# all\ncolumns: []\n",
                "decimal: \",\"\n# all\ncolumns: []\n",
            ),
            (
                "null_as=[NA, x]",
                "null_as: NA  # R\n",
                "null_as: [NA, x]  # R\n",
            ),
            (
                "null_as=[NA, x]",
                "null_as: # R\n  - NA\nmode: merge\n",
                "null_as: [NA, x]\n  # R\nmode: merge\n",
            ),
        ] {
            let edited = edited(&format!("table: t\n{before}"), &assignment.parse().unwrap());
            assert_eq!(edited, Some(format!("table: t\n{after}")));
        }
    }
}
