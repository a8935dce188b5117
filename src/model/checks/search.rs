//! Where `gaps` and `replay` look for missing IDs.

use serde::{Deserialize, Serialize};
use strum::{IntoStaticStr, VariantArray};

use super::sequence::{SequenceNames, StreamRange};
use super::window::Window;
use crate::model::choice::Choice;
use crate::model::schema::spec::TableSpec;
use crate::model::source::selection::Exclusion;
use crate::model::text::Arguments;

/// How far the lake is searched.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, IntoStaticStr, VariantArray,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Scan {
    #[default]
    Near,
    All,
    None,
}

impl Choice for Scan {
    fn meaning(self) -> &'static str {
        match self {
            Self::Near => "read the likeliest files first, up to large_scan_mb of text",
            Self::All => "read the IDs of every file",
            Self::None => "look only at the table",
        }
    }
}

/// The options that `gaps` and `replay` share.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Search {
    pub names: SequenceNames,
    pub window: Window,
    /// Where IDs are expected. Without any, from the lowest to the highest.
    pub ranges: Vec<StreamRange>,
    /// Without any, the schema file's.
    pub sources: Vec<String>,
    pub exclusions: Vec<Exclusion>,
    pub scan: Scan,
    /// How often the console has been asked to search on.
    pub earlier_searches: u64,
    /// Whether to go past the budget for as long as nothing replayable has been found.
    pub until_found: bool,
}

impl Search {
    /// The flags that ask for the same again.
    pub fn flags(&self) -> Vec<String> {
        let SequenceNames { id, by, time, step } = &self.names;
        let mut arguments = Arguments::default();
        arguments.repeat("--id", id);
        arguments.repeat("--step", step.map(|step| step.size()));
        arguments.repeat("--by", by);
        arguments.repeat("--time", time);
        arguments.repeat("--range", &self.ranges);
        arguments.repeat("--from", &self.sources);
        arguments.repeat("--exclude", &self.exclusions);
        arguments.repeat(
            "--scan",
            (self.scan != Scan::Near).then(|| self.scan.word()),
        );
        arguments.0.extend(self.window.flags());
        arguments.0
    }

    /// The sources to search, which are the schema file's unless others are named.
    pub fn sources<'a>(&'a self, spec: Option<&'a TableSpec>) -> Vec<&'a String> {
        let stated = spec.and_then(|spec| spec.source.as_ref());
        let named = self
            .sources
            .iter()
            .chain(stated.filter(|_| self.sources.is_empty()));
        named.filter(|_| self.scan != Scan::None).collect()
    }
}
