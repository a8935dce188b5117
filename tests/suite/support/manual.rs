//! The manual's pages, for the tests that hold it to the program.

use std::ops::Range;
use std::path::{Path, PathBuf};

use regex::Regex;

pub struct Page {
    /// From the project's root.
    pub name: String,
    pub text: String,
}

/// What stands between two fences.
pub struct Block<'a> {
    pub language: &'a str,
    pub body: &'a str,
    /// Where the body is in the text that was searched.
    pub place: Range<usize>,
}

pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

pub fn blocks(text: &str) -> Vec<Block<'_>> {
    let fenced = Regex::new(r"(?ms)^ *```(\w*)\n(.*?)^ *```$").unwrap();
    let found = fenced.captures_iter(text).map(|found| {
        let body = found.get(2).unwrap();
        Block {
            language: found.get(1).unwrap().as_str(),
            body: body.as_str(),
            place: body.range(),
        }
    });
    found.collect()
}

pub fn blocks_in<'a>(language: &str, text: &'a str) -> Vec<Block<'a>> {
    let mut found = blocks(text);
    found.retain(|block| block.language == language);
    found
}

impl Page {
    /// It is read when the test runs, so that editing a page compiles nothing.
    pub fn read(name: &str) -> Self {
        let text = std::fs::read_to_string(root().join(name));
        Self {
            name: name.into(),
            text: text.unwrap_or_else(|cause| panic!("{name}: {cause}")),
        }
    }

    /// The README, the upgrade notes and every page of docs/.
    pub fn all() -> Vec<Self> {
        let entries = root().join("docs").read_dir().unwrap();
        let mut names: Vec<String> = entries
            .map(|entry| format!("docs/{}", entry.unwrap().file_name().display()))
            .filter(|name| name.ends_with(".md"))
            .chain(["README.md".into(), "CHANGELOG.md".into()])
            .collect();
        names.sort();
        names.iter().map(|name| Self::read(name)).collect()
    }

    pub fn path(&self) -> PathBuf {
        root().join(&self.name)
    }

    /// The text without what is fenced.
    pub fn prose(&self) -> String {
        let mut prose = self.text.clone();
        for block in blocks(&self.text).iter().rev() {
            let fence = "```".len();
            let start = block.place.start - "\n".len() - block.language.len() - fence;
            let end = block.place.end + self.text[block.place.end..].find("```").unwrap() + fence;
            prose.replace_range(start..end, "");
        }
        prose
    }
}
