//! What each code means and why it exists, for `explain`, the console and the manual.

use serde::Serialize;

use super::Code;

/// One paragraph for each code: its word, what it means, and why dunnage stops or says so. A remark
/// has a fourth line, on what to do. For the rest that is the code's way forward.
const TEXTS: &str = include_str!("explanations.txt");

/// One code, in plain words.
#[derive(Debug, Clone, Serialize)]
pub struct Explanation {
    pub code: &'static str,
    pub meaning: &'static str,
    pub why: &'static str,
    pub what_to_do: String,
}

impl Explanation {
    /// In the order of the alphabet.
    pub fn all() -> impl Iterator<Item = Self> {
        TEXTS.split("\n\n").filter_map(|paragraph| {
            let mut lines = paragraph.lines();
            let word = lines.next()?;
            let code = Code::all().find(|code| code.word() == word)?;
            Some(Self {
                code: word,
                meaning: lines.next()?,
                why: lines.next()?,
                what_to_do: lines.next().unwrap_or(code.way_forward()).into(),
            })
        })
    }

    pub fn of(word: &str) -> Option<Self> {
        Self::all().find(|explanation| explanation.code == word)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn every_code_is_explained_once_and_in_order() {
        let words: BTreeSet<&str> = Code::all().map(Code::word).collect();
        let explained: Vec<&str> = Explanation::all().map(|it| it.code).collect();
        assert_eq!(explained, Vec::from_iter(words));
        assert_eq!(explained.len(), TEXTS.split("\n\n").count());
    }

    #[test]
    fn the_error_reference_is_generated_from_these_texts() {
        const HEADING: &str = "| Code | What it means | Why | What to do |\n|---|---|---|---|\n";
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/errors.md");
        let row = |it: Explanation| {
            format!(
                "| `{}` | {} | {} | {} |\n",
                it.code, it.meaning, it.why, it.what_to_do
            )
        };
        let page = std::fs::read_to_string(path).unwrap();
        let generated = page.split(HEADING).next().unwrap().to_owned()
            + HEADING
            + &Explanation::all().map(row).collect::<String>();
        if std::env::var("INSTA_UPDATE").is_ok_and(|mode| mode == "always") {
            std::fs::write(path, &generated).unwrap();
        }
        assert_eq!(std::fs::read_to_string(path).unwrap(), generated);
    }
}
