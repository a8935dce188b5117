//! The settings that the start of a text file suggests. They are only worth trying.

use crate::model::schema::assignment::Assignment;
use crate::model::schema::names::loosely;
use crate::model::schema::spec::FormatSettings;

/// How many lines are looked through for a header.
const MAX_PREAMBLE: usize = 100;

/// The start of a file's text, below any lines that are skipped already.
pub struct Head {
    pub bytes: Vec<u8>,
    pub first_line: u64,
}

impl Head {
    fn text(&self) -> std::borrow::Cow<'_, str> {
        String::from_utf8_lossy(&self.bytes)
    }

    pub fn line(&self, number: u64) -> Option<String> {
        let nth = number.checked_sub(self.first_line)?;
        self.text().lines().nth(nth as usize).map(String::from)
    }

    pub fn is_json(&self) -> bool {
        matches!(self.bytes.trim_ascii_start().first(), Some(b'{' | b'['))
    }

    pub fn has_utf8(&self) -> bool {
        self.bytes
            .utf8_chunks()
            .any(|chunk| !chunk.valid().is_ascii())
    }

    /// `is_suspected` says that there are bytes further on that are not UTF-8.
    pub fn encoding(&self, is_suspected: bool) -> Option<Assignment> {
        let zeros = |offset: usize| {
            self.bytes
                .iter()
                .skip(offset)
                .step_by(2)
                .filter(|byte| **byte == 0)
                .count()
        };

        // The last character may be cut. Text that has both kinds is damaged, and in no encoding.
        let is_invalid = self.bytes.utf8_chunks().nth(1).is_some() || is_suspected;
        let name = match self.bytes.len() / 4 {
            some if zeros(1) > some => "utf-16le",
            some if zeros(0) > some => "utf-16be",
            _ if is_invalid && !self.has_utf8() => "windows-1252",
            _ => return None,
        };
        Some(Assignment::of_feed("encoding", name))
    }

    /// The dotted path of each member of JSON, once, with whether it holds an array of objects.
    pub fn paths(&self) -> Vec<(String, bool)> {
        let text = self.text();
        let mut open: Vec<&str> = Vec::new();
        let mut paths: Vec<(String, bool)> = Vec::new();
        let mut known = std::collections::HashSet::new();
        let mut name = "";
        let mut rest = text.as_ref();
        while let Some(at) = rest.find(['"', '{', '}', '[', ']']) {
            let (mark, after) = rest[at..].split_at(1);
            rest = after;
            match mark {
                "{" | "[" => open.push(std::mem::take(&mut name)),
                "\"" => {
                    let mut is_escaped = false;
                    let is_end = |c: char| {
                        let is_end = !is_escaped && c == '"';
                        is_escaped = !is_escaped && c == '\\';
                        is_end
                    };
                    let Some((string, after)) = rest.split_once(is_end) else {
                        break;
                    };
                    rest = after;
                    let Some(value) = after.trim_start().strip_prefix(':').map(str::trim_start)
                    else {
                        continue;
                    };
                    name = if value.starts_with(['{', '[']) {
                        string
                    } else {
                        ""
                    };
                    let parents = open.iter().copied().filter(|name| !name.is_empty());
                    let path = parents.chain([string]).collect::<Vec<&str>>().join(".");
                    let holds_rows = value
                        .strip_prefix('[')
                        .is_some_and(|items| items.trim_start().starts_with('{'));
                    paths.extend(known.insert(path.clone()).then_some((path, holds_rows)));
                }
                _ => _ = open.pop(),
            }
        }
        paths
    }

    /// The line that has the most of these names, counted from the first here, and its text.
    fn header(&self, columns: &[&str]) -> Option<(usize, String)> {
        let names: Vec<String> = columns.iter().map(|name| loosely(name)).collect();
        let count = |line: &str| {
            let fields = line.split(|c: char| !c.is_alphanumeric() && !"_- ".contains(c));
            fields
                .chain(line.split(' ').filter(|word| *word != line))
                .filter(|field| names.contains(&loosely(field)))
                .count()
        };
        let text = self.text();
        let lines = text.lines().take(MAX_PREAMBLE).enumerate();
        let (nth, line) = lines.min_by_key(|(_, line)| std::cmp::Reverse(count(line)))?;
        (count(line) * 2 >= columns.len().min(4)).then(|| (nth, line.into()))
    }

    /// Where the rows might begin.
    fn starts(
        &self,
        header: Option<usize>,
        settings: &FormatSettings,
        columns: &[&str],
    ) -> Vec<Vec<Assignment>> {
        let text = self.text();
        let comments = ["#", "//", "--"]
            .into_iter()
            .filter(|mark| text.lines().any(|line| line.starts_with(mark)));
        let mut starts: Vec<Vec<Assignment>> = comments
            .map(|mark| vec![Assignment::of_feed("comment", mark)])
            .collect();
        match header {
            _ if self.is_json() || settings.header.is_some() || settings.pattern.is_some() => {}
            Some(0) => starts.push(vec![Assignment::of_feed("header", true)]),
            Some(nth) => starts.push(vec![Assignment::of_feed(
                "skip_rows",
                self.first_line - 1 + nth as u64,
            )]),
            None => {
                starts.insert(0, Vec::new());
                starts
                    .iter_mut()
                    .for_each(|start| start.push(Assignment::of_feed("header", columns)));
            }
        }
        starts
    }

    /// How the fields might be written.
    fn dialects(&self, header: Option<&str>) -> Vec<Assignment> {
        let text = self.text();
        let set = |key: &str, value: &str| Assignment::of_feed(key, value);
        let first = header.or(text.lines().last()).unwrap_or_default();
        let between = first
            .split(|c: char| c.is_alphanumeric() || "_\"'".contains(c))
            .find(|gap| !gap.is_empty());
        let usual = [",", ";", "\t", "|", "\u{1}"]
            .into_iter()
            .filter(|mark| first.contains(mark) && Some(*mark) != between);
        let mut dialects: Vec<Assignment> = between
            .into_iter()
            .chain(usual)
            .map(|mark| set("delimiter", mark))
            .collect();
        dialects.extend(text.contains('\t').then(|| set("format", "pg-text")));
        dialects.extend([set("null_as", "\\N"), set("escape", "\\")]);
        // A file that says NULL in that way does not have it for text.
        dialects.extend((!text.contains("\\N")).then(|| set("escape", "")));
        dialects.extend(first.starts_with('\'').then(|| set("quote", "'")));
        dialects.extend((!text.contains("\\\"")).then(|| set("quote", "")));
        dialects.push(set("format", "csv"));
        dialects
    }

    /// Ways to read the file as rows of a table with these columns: those of one change, and those
    /// of two.
    pub fn structures(
        &self,
        settings: &FormatSettings,
        columns: &[&str],
    ) -> [Vec<Vec<Assignment>>; 2] {
        let header = self.header(columns);
        let starts = self.starts(header.as_ref().map(|(nth, _)| *nth), settings, columns);
        let others = match self.is_json() {
            true => {
                let arrays = self
                    .paths()
                    .into_iter()
                    .filter(|(_, holds_rows)| *holds_rows);
                arrays
                    .map(|(path, _)| Assignment::of_feed("records", path))
                    .collect()
            }
            false => self.dialects(header.as_ref().map(|(_, line)| line.as_str())),
        };
        let pairs = starts.iter().flat_map(|start| {
            others
                .iter()
                .map(|other| [&start[..], std::slice::from_ref(other)].concat())
        });
        let pairs = pairs.collect();
        [
            starts
                .into_iter()
                .chain(others.into_iter().map(|other| vec![other]))
                .collect(),
            pairs,
        ]
    }
}
