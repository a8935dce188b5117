//! The folder of schema files. It is read afresh each time, so that a fix shows without a restart.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::SystemTime;
use std::time::{Duration, Instant};

use serde::Deserialize;

use super::assigning;
use super::yaml;
use crate::formats::detect;
use crate::model::error::{Code, Error, Result, SchemaFileOf};
use crate::model::load::mode::Mode;
use crate::model::schema::assignment::Assignment;
use crate::model::schema::format::FormatName;
use crate::model::schema::format::Texts;
use crate::model::schema::names::TableRef;
use crate::model::schema::spec::FormatSettings;
use crate::model::schema::spec::TableSpec;
use crate::model::source::upstream::{UpstreamName, without_password};

/// The folder that holds one schema file for each table.
#[derive(Debug, Clone)]
pub struct Schemas {
    root: PathBuf,
    folder: PathBuf,
    /// Whose each file was when it was last read. Without this, going through 500 tables would
    /// parse 250,000 files.
    owners: Arc<Mutex<HashMap<PathBuf, Owner>>>,
    /// The last look at the folder.
    index: Arc<Mutex<Option<Index>>>,
    /// They outrank every file, and a later one an earlier.
    assignments: Vec<Assignment>,
    /// What they say by themselves.
    unfiled: Option<Arc<TableSpec>>,
}

/// As much of a schema file as says how NULL is spelled, where that is one text. Read as any value,
/// `NULL` and `-999.0` would lose their spelling.
#[derive(Deserialize)]
struct NullSpelling {
    null_as: String,
}

/// The table that one version of a file names, unless it is too broken to say.
#[derive(Debug, Clone)]
struct Owner {
    version: Option<(SystemTime, u64)>,
    table: Option<TableRef>,
}

/// Each file with its table, unless it is too broken to say.
type Owners = Arc<[(PathBuf, Option<TableRef>)]>;

/// The folder as it was a moment ago.
#[derive(Debug, Clone)]
struct Index {
    taken: Instant,
    /// When a file had last been added to the folder, or removed.
    changed: Option<SystemTime>,
    owners: Owners,
}

/// As much of a schema file as says whose it is.
#[derive(Deserialize)]
struct Heading {
    table: String,
}

/// Settings that cannot hold together.
fn contradiction(settings: &FormatSettings) -> Option<&'static str> {
    let is_lines = settings
        .format
        .as_ref()
        .is_some_and(|name| name.0 == "lines");
    let is_no_separator =
        |mark: Option<char>| mark.is_some_and(|mark| mark.is_alphanumeric() || "+-".contains(mark));
    if is_lines != settings.pattern.is_some() {
        Some("`format: lines` and `pattern` need each other")
    } else if settings.thousands == settings.decimal.or(Some('.')) {
        Some("`thousands` is the same as the decimal point; state `decimal` too")
    } else if is_no_separator(settings.decimal) || is_no_separator(settings.thousands) {
        Some("`decimal` and `thousands` cannot be a letter, a digit or a sign")
    } else if settings
        .changes
        .as_ref()
        .is_some_and(|changes| changes.delete.0.is_empty())
    {
        Some("`changes` needs a value for `delete`")
    } else {
        None
    }
}

fn check_format(spec: &TableSpec) -> Result<()> {
    let settings = TableSpec::format_settings(Some(spec));
    if let Some(contradiction) = contradiction(&settings) {
        return Err(
            Error::new(Code::Config, format!("{}: {contradiction}", spec.file))
                .hint("docs/feeds.md describes these settings."),
        );
    }
    let stated = settings.format;
    let Some(FormatName(word)) = stated.filter(|name| detect::by_word(name).is_none()) else {
        return Ok(());
    };
    let known: Vec<&str> = detect::FORMATS.iter().map(|format| format.word).collect();
    Err(Error::new(
        Code::Config,
        format!(
            "{}: `format: {word}` is not a format that dunnage reads",
            spec.file
        ),
    )
    .hint(format!("Write one of {}.", known.join(", "))))
}

/// `text` with the assignments in it. `null_as` is its own, as it spells them.
fn assigned(
    text: &str,
    origin: &str,
    null_as: Option<Texts>,
    assignments: &[Assignment],
) -> Result<TableSpec> {
    let mut merged: serde_yaml::Value = yaml::parse(text, origin)?;
    let kept = null_as.map(|spellings| Assignment::of_feed("null_as", spellings.0));
    for assignment in kept.iter().chain(assignments) {
        assigning::assign(&mut merged, assignment);
    }
    let text = serde_yaml::to_string(&merged).map_err(Error::internal)?;
    serde_yaml::from_str(&text).map_err(|cause| {
        let cause = cause.to_string();
        Error::new(
            Code::Config,
            format!(
                "--set: {}",
                cause.split(" at line ").next().unwrap_or_default()
            ),
        )
        .hint("docs/configuration.md lists every key.")
    })
}

/// `origin` is what a mistake in `text` is said to be in, and `file` what the result is called.
fn read_spec(
    text: &str,
    origin: &str,
    file: &str,
    assignments: &[Assignment],
) -> Result<TableSpec> {
    let mut spec: TableSpec = yaml::parse(text, origin)?;
    let spelling = text
        .contains("null_as")
        .then(|| yaml::parse::<NullSpelling>(text, origin).ok());
    if let Some(NullSpelling { null_as }) = spelling
        .flatten()
        .filter(|it| !["", "~"].contains(&it.null_as.as_str()))
    {
        spec.spell_null(vec![null_as]);
    }
    if !assignments.is_empty() {
        spec = assigned(
            text,
            origin,
            TableSpec::format_settings(Some(&spec)).null_as,
            assignments,
        )?;
    }
    spec.file = file.into();
    if TableSpec::format_settings(Some(&spec)).changes.is_some() {
        spec.mode.get_or_insert(Mode::Merge);
    }
    if spec.snapshots {
        spec.mode.get_or_insert(Mode::Replace);
        if spec.dated.is_none() {
            return Err(Error::new(
                Code::Config,
                format!("{file}: `snapshots` needs `dated`, to tell which is the newest"),
            )
            .hint("Add a pattern such as `dated: dt=%Y-%m-%d/`."));
        }
    }
    check_format(&spec).map(|()| spec)
}

impl Schemas {
    /// The same files, with these assignments in place of any others.
    pub fn with(&self, assignments: Vec<Assignment>) -> Result<Self> {
        let mut schemas = Self {
            assignments,
            unfiled: None,
            ..self.clone()
        };
        if !schemas.assignments.is_empty() {
            schemas.unfiled = Some(Arc::new(assigned(
                "table: t",
                "",
                None,
                &schemas.assignments,
            )?));
        }
        Ok(schemas)
    }

    pub fn assignments(&self) -> &[Assignment] {
        &self.assignments
    }

    /// The settings for a source that no schema file describes.
    pub fn unfiled(&self) -> Option<&TableSpec> {
        self.unfiled.as_deref()
    }
    pub fn new(root: &Path, stated: Option<PathBuf>) -> Result<Self> {
        let folder = root.join(stated.as_deref().unwrap_or(Path::new("schemas")));
        // Loading without the team's rules because of a typo would be worse than not loading.
        if stated.is_some_and(|stated| stated != Path::new("schemas")) && !folder.is_dir() {
            return Err(Error::new(
                Code::Config,
                format!(
                    "`schemas:` names {}, which is not a folder",
                    folder.display()
                ),
            )
            .hint("Create it, or correct the path in dunnage.yaml."));
        }
        Ok(Self {
            root: root.to_owned(),
            folder,
            owners: Arc::default(),
            index: Arc::default(),
            assignments: Vec::new(),
            unfiled: None,
        })
    }

    fn paths(&self) -> Result<Vec<PathBuf>> {
        if !self.folder.is_dir() {
            return Ok(Vec::new());
        }
        let mut paths = Vec::new();
        for entry in walkdir::WalkDir::new(&self.folder).follow_links(true) {
            let entry = entry.map_err(|cause| {
                Error::new(
                    Code::Config,
                    format!("cannot list the schema files: {cause}"),
                )
            })?;
            let name = entry.file_name().to_string_lossy().to_lowercase();
            if !name.starts_with('.') && (name.ends_with(".yaml") || name.ends_with(".yml")) {
                paths.push(entry.into_path());
            }
        }
        paths.sort();
        Ok(paths)
    }

    /// As messages name it.
    pub fn shown(&self, path: &Path) -> String {
        path.strip_prefix(&self.root)
            .unwrap_or(path)
            .display()
            .to_string()
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// A source as a schema file should spell it, so that the file works in another checkout too.
    pub fn spelled(&self, source: &str) -> String {
        let inside = source.strip_prefix(&format!("{}/", self.root.display()));
        inside
            .filter(|path| !path.is_empty())
            .unwrap_or(source)
            .to_owned()
    }

    /// Reads text that is not saved yet.
    pub fn parse(&self, text: &str) -> Result<TableSpec> {
        read_spec(text, "not saved", "the schema file", &[])
    }

    fn open(&self, path: &Path) -> Result<TableSpec> {
        let origin = path.display().to_string();
        let mut spec = read_spec(
            &yaml::text_of(path)?,
            &origin,
            &self.shown(path),
            &self.assignments,
        )?;
        spec.source = spec.source.map(|source| {
            let is_upstream =
                UpstreamName::parse(&source).is_some() && !self.root.join(&source).exists();
            if source.contains("://") || is_upstream {
                without_password(&source)
            } else {
                self.root.join(source).display().to_string()
            }
        });
        Ok(spec)
    }

    pub fn all(&self) -> Result<Vec<Result<TableSpec>>> {
        Ok(self.each()?.into_iter().map(|(_, spec)| spec).collect())
    }

    /// With the name of each file.
    pub fn each(&self) -> Result<Vec<(String, Result<TableSpec>)>> {
        Ok(self
            .paths()?
            .iter()
            .map(|path| (self.shown(path), self.open(path)))
            .collect())
    }

    fn owner(&self, path: &Path) -> Option<TableRef> {
        let version = path
            .metadata()
            .and_then(|file| Ok((file.modified()?, file.len())))
            .ok();
        let mut owners = self.owners.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(known) = owners
            .get(path)
            .filter(|known| version.is_some() && known.version == version)
        {
            return known.table.clone();
        }
        let table = yaml::read::<Heading>(path)
            .and_then(|heading| heading.table.parse())
            .ok();
        owners.insert(
            path.to_owned(),
            Owner {
                version,
                table: table.clone(),
            },
        );
        table
    }

    /// The table that the file with this name is for, unless it is too broken to say.
    pub fn table_of(&self, file: &str) -> Option<TableRef> {
        self.owner(&self.root.join(file))
    }

    /// The path of a file that exists, even if it is broken.
    pub fn path(&self, file: &SchemaFileOf) -> Result<Option<PathBuf>> {
        let is_meant = |path: &PathBuf| match file {
            SchemaFileOf::Path(shown) => self.shown(path) == *shown,
            SchemaFileOf::Table(table) => {
                self.owner(path).is_some_and(|owner| owner.could_be(table))
            }
        };
        Ok(self.paths()?.into_iter().find(is_meant))
    }

    /// Going through many tables takes one look at the folder, and not one for each. Only a table's
    /// own file is certain to be seen as it is now.
    fn owners(&self, table: &TableRef) -> Result<Owners> {
        const LIFETIME: Duration = Duration::from_millis(500);
        let changed = self
            .folder
            .metadata()
            .and_then(|folder| folder.modified())
            .ok();
        let mut index = self.index.lock().unwrap_or_else(PoisonError::into_inner);
        let is_still_its = |(path, owner): &(PathBuf, Option<TableRef>)| {
            owner.as_ref().is_some_and(|owner| owner.could_be(table)) && self.owner(path) == *owner
        };
        if let Some(known) = index.as_ref().filter(|known| {
            known.taken.elapsed() < LIFETIME
                && known.changed == changed
                && known.owners.iter().any(is_still_its)
        }) {
            return Ok(known.owners.clone());
        }
        let owners: Arc<[_]> = self
            .paths()?
            .into_iter()
            .map(|path| (path.clone(), self.owner(&path)))
            .collect();
        *index = Some(Index {
            taken: Instant::now(),
            changed,
            owners: owners.clone(),
        });
        Ok(owners)
    }

    /// A broken file stops this only if it might be the table's own.
    pub fn of(&self, table: &TableRef) -> Result<Option<TableSpec>> {
        let owners = self.owners(table)?;
        let is_its = |owner: &Option<TableRef>| owner.as_ref().map(|owner| owner.could_be(table));
        // A table has only one, so where that is known, a file too broken to say whose it is is
        // another's.
        let has_one = owners.iter().any(|(_, owner)| is_its(owner) == Some(true));
        let candidates = owners
            .iter()
            .filter(|(_, owner)| is_its(owner).unwrap_or(!has_one));
        let mut specs: Vec<TableSpec> = candidates
            .map(|(path, _)| self.open(path))
            .collect::<Result<_>>()?;
        match specs.as_slice() {
            [first, second, ..] => Err(Error::new(
                Code::Config,
                format!("{} and {} both describe {table}", first.file, second.file),
            )
            .hint("Keep one of them.")),
            [] if !self.assignments.is_empty() => {
                let text = format!("table: {}", yaml::scalar(&table.to_string()));
                read_spec(&text, "", "--set", &self.assignments).map(Some)
            }
            _ => Ok(specs.pop()),
        }
    }
}
