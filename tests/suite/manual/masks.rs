//! What differs from run to run is printed in the manual as on one fixed morning.

use jiff::civil::{Date, date};
use regex::{Captures, Regex};

const MORNING: Date = date(2024, 3, 1);

/// One page's masks. A load keeps its id throughout the page, so that a command can name it.
pub struct Masks {
    today: Date,
    /// What the program printed, and what the page shows for it.
    folders: Vec<(String, String)>,
    load_ids: Vec<(String, String)>,
}

impl Masks {
    pub fn new(today: Date, folders: Vec<(String, String)>) -> Self {
        Self {
            today,
            folders,
            load_ids: Vec::new(),
        }
    }

    /// The page's command, with the ids that its loads really have.
    pub fn unmask(&self, command: &str) -> String {
        let ids = self.load_ids.iter();
        ids.fold(command.into(), |text, (real, shown)| {
            text.replace(shown, real)
        })
    }

    pub fn mask(&mut self, output: &str) -> String {
        let mut text = output.to_owned();
        for (real, shown) in &self.folders {
            text = text.replace(real, shown);
        }
        let load_id = Regex::new(r"(\d{8})-\d{6}-[0-9a-f]+-[0-9a-f]{8}").unwrap();
        let text = load_id.replace_all(&text, |found: &Captures| {
            self.load_id(&found[0], found[1].parse().unwrap())
        });
        let day = Regex::new(r"\d{4}-\d\d-\d\d").unwrap();
        let mut text = day
            .replace_all(&text, |found: &Captures| {
                self.day(found[0].parse().unwrap()).to_string()
            })
            .into_owned();
        for (pattern, shown) in [
            (r"T\d\d:\d\d:\d\dZ", "T06:15:00Z"),
            (r"(?m)^([\d-]{10}) \d\d:\d\d  ", "$1 06:15  "),
            (r"oncall@[\w.-]+", "oncall@laptop"),
            // The age of last night's files, and a size that differs between servers.
            (r"kB +\d+[smh]  ", "kB   6h  "),
            (r"(?m)^(size +).*", "${1}2.1 MB"),
        ] {
            let pattern = Regex::new(pattern).unwrap();
            text = pattern.replace_all(&text, shown).into_owned();
        }
        text
    }

    /// The demo's days end today. A day long ago comes from the page's own data, and stays.
    fn day(&self, real: Date) -> Date {
        let distance = real - self.today;
        if distance.get_days().abs() > 31 {
            return real;
        }
        MORNING + distance
    }

    fn load_id(&mut self, real: &str, day: Date) -> String {
        if let Some((_, shown)) = self.load_ids.iter().find(|(known, _)| known == real) {
            return shown.clone();
        }
        let day = self.day(day).strftime("%Y%m%d");
        let tag = 0x2856_5c9c_u32.wrapping_mul(self.load_ids.len() as u32 + 1);
        let shown = format!("{day}-061500-4000-{tag:08x}");
        self.load_ids.push((real.into(), shown.clone()));
        shown
    }
}
