//! Data goes to stdout and everything else to stderr. A closed pipe is not an error.

use std::io::{self, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use serde::Serialize;
use unicode_width::UnicodeWidthStr;

use super::progress::Meter;
use crate::model::error::{Error, Finding};
use crate::model::schema::assignment::Suggestion;
use crate::model::text::shell_word;
use crate::model::text::visible;

/// Where a command prints: its result, as text or JSON, and its progress.
#[derive(Clone, Default)]
pub struct Output {
    pub json: bool,
    pub meter: Meter,
    /// Set when the result could not be written, as on a full disk.
    pub undelivered: Arc<AtomicBool>,
}

/// Line breaks of our own are kept; everything else that could act on a terminal is shown instead.
fn write_lines(mut stream: impl Write, text: &str) -> io::Result<()> {
    let safe: String = text
        .split_terminator('\n')
        .map(|line| format!("{}\n", visible(line)))
        .collect();
    stream
        .write_all(safe.as_bytes())
        .and_then(|()| stream.flush())
}

/// JSON lets the controls above ASCII stand as they are, and a terminal acts on them.
fn inert_json(json: &str) -> String {
    let mut inert = String::with_capacity(json.len());
    for c in json.chars() {
        match c {
            '\u{7f}'..='\u{9f}' => inert += &format!("\\u{:04x}", u32::from(c)),
            _ => inert.push(c),
        }
    }
    inert
}

pub fn to_stderr(text: &str) {
    _ = write_lines(io::stderr().lock(), text);
}

impl Output {
    /// The command's one result.
    pub fn report(&self, json: &impl Serialize, text: impl FnOnce() -> String) {
        self.meter.clear();
        let written = if self.json {
            let object = serde_json::to_string_pretty(json).expect("reports have only text keys");
            writeln!(io::stdout().lock(), "{}", inert_json(&object))
        } else {
            write_lines(io::stdout().lock(), &text())
        };
        self.note_delivery(written);
    }

    /// Part of a result that is too large to hold. Returns whether anyone is still reading.
    pub fn stream(&self, text: &str) -> bool {
        self.meter.clear();
        let mut stdout = io::stdout().lock();
        let written = stdout
            .write_all(
                if self.json {
                    inert_json(text)
                } else {
                    text.into()
                }
                .as_bytes(),
            )
            .and_then(|()| stdout.flush());
        let is_read = written.is_ok();
        self.note_delivery(written);
        is_read
    }

    fn note_delivery(&self, written: io::Result<()>) {
        if let Some(cause) = written
            .err()
            .filter(|cause| cause.kind() != io::ErrorKind::BrokenPipe)
        {
            self.undelivered.store(true, Ordering::Relaxed);
            to_stderr(&format!("error: cannot write the result: {cause}"));
        }
    }

    /// Text of our own, in which a tab may matter.
    pub fn script(&self, text: &str) {
        match self.json {
            true => self.report(&serde_json::json!({ "script": text }), String::new),
            false => self.note_delivery(io::stdout().lock().write_all(text.as_bytes())),
        }
    }

    pub fn aside(&self, text: &str) {
        self.meter.clear();
        to_stderr(text);
    }

    pub fn explain(&self, error: &Error) {
        let said = error.to_string();
        let (first, rest) = said.split_at(said.find('\n').unwrap_or(said.len()));
        self.aside(&format!(
            "error: {first} [dunnage explain {}]{rest}\nhint: {}\n",
            error.code.word(),
            error.way_forward()
        ));
    }

    pub fn failure(&self, error: &Error) {
        self.explain(error);
        self.report(&serde_json::json!({ "error": error }), String::new);
    }
}

/// Aligned columns. A heading that begins with `>` is for a column of numbers.
pub fn columns<const N: usize>(
    headings: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> String {
    let header = headings.map(|heading| heading.trim_start_matches('>').to_owned());
    let rows = [header].into_iter().chain(rows).map(Vec::from).collect();
    aligned(&headings.map(|heading| heading.starts_with('>')), rows)
}

/// Rows in columns, with numbers set to the right. A row may lack its last cells.
pub fn aligned(is_number: &[bool], mut rows: Vec<Vec<String>>) -> String {
    let mut widths = vec![0; is_number.len()];
    for row in &mut rows {
        for (cell, width) in row.iter_mut().zip(&mut widths) {
            *cell = visible(cell).into_owned();
            *width = cell.width().max(*width);
        }
    }
    let line = |row: &Vec<String>| {
        let cells = row
            .iter()
            .zip(&widths)
            .zip(is_number)
            .map(|((cell, width), is_number)| {
                let padding = " ".repeat(width - cell.width());
                if *is_number {
                    format!("{padding}{cell}")
                } else {
                    format!("{cell}{padding}")
                }
            });
        format!("{}\n", cells.collect::<Vec<String>>().join("  ").trim_end())
    };
    rows.iter().map(line).collect()
}

/// A finding as every command prints it: its mark, message and code, its examples, and its hint.
pub fn finding(finding: &Finding) -> String {
    let Finding {
        severity,
        message,
        code,
        examples,
        ..
    } = finding;
    let allowed = if finding.allowed { ", allowed" } else { "" };
    let examples = indented(&examples.join("\n"), "    ");
    let hint = indented(&finding.way_forward().unwrap_or_default(), "  ");
    format!(
        "{} {message} [{code}{allowed}]\n{examples}{hint}",
        severity.mark()
    )
}

/// Each with its examples, its YAML and its flags.
pub fn suggestions(suggestions: &[Suggestion]) -> String {
    let mut text = String::new();
    for same in suggestions.chunk_by(|a, b| a.one_of.is_some() && a.one_of == b.one_of) {
        text += if same.len() > 1 {
            "\nThese fit equally well, and disagree. Find out which is right:\n"
        } else {
            "\n"
        };
        for suggestion in same {
            text += &format!("→ {}\n", visible(&suggestion.message));
            for example in &suggestion.examples {
                text += &format!(
                    "    {}  →  {}\n",
                    visible(&example.before),
                    visible(&example.after)
                );
            }
            let arguments: Vec<_> = suggestion
                .arguments
                .iter()
                .map(|word| shell_word(word))
                .collect();
            text += &format!(
                "  In the schema file:\n{}",
                indented(&suggestion.yaml, "    ")
            );
            text += &format!("  Or for one run: {}\n", visible(&arguments.join(" ")));
        }
    }
    text
}

pub fn indented(text: &str, indent: &str) -> String {
    text.lines()
        .map(|line| format!("{indent}{line}\n"))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::error::Code;

    #[test]
    fn every_code_has_a_way_forward_on_the_command_line() {
        for code in Code::all() {
            let refusal = Finding::refusal(code, "It stopped".into(), "");
            let way = finding(&refusal)
                .lines()
                .nth(1)
                .unwrap_or_default()
                .trim()
                .to_owned();
            assert!(way.ends_with('.'), "{code:?}");
            assert_eq!(
                serde_json::json!(refusal.to_error())["hint"],
                way,
                "{code:?}"
            );
            assert_eq!(
                way.contains("--allow"),
                refusal.waiver().is_some(),
                "{code:?}"
            );
        }
    }
}
