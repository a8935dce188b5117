//! How long a source's text is, against the limits of the table that it is meant for.

pub mod choices;
mod length_cache;
mod split;

use std::sync::Arc;

use futures_util::TryStreamExt;

use self::length_cache::LengthCache;
use self::split::{SplitLengths, measure_split};
use super::explore::values::{Summary, summarise_files};
use super::ls::nothing_in;
use crate::context::{Context, Event, Job, Progress};
use crate::lake::ListEntry;
use crate::model::error::{Code, Result};
use crate::model::lengths::Unit;
use crate::model::load::mapping::source_name_position;
use crate::model::load::row_stats::Cases;
use crate::model::schema::engine::Engine;
use crate::model::schema::guess::Guess;
use crate::model::schema::names::TableRef;
use crate::model::schema::source_type::SourceType;
use crate::model::schema::spec::TableSpec;
use crate::model::schema::table::Table;
use crate::model::schema::types::ColumnType;
use crate::model::source::location::Location;
use crate::model::source::object::{Object, ShortNames};
use crate::model::source::selection::{Exclusion, Selection};
use crate::model::source::snapshot::SourceFile;
use crate::model::text::plural;
use crate::source::costs::{self, CostRequest, Costs};
use crate::source::open::Opener;
use crate::source::scan::scan;
use crate::warehouse::{Purpose, catalog};

pub use crate::formats::measure::TextLengths;
pub use crate::source::costs::ColumnCosts;

const MAX_REMARKS: usize = 3;

/// Which table's limits a profile is drawn against.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum CompareWith {
    Nothing,
    Table(TableRef),
    /// The table whose schema file has this source, if there is exactly one.
    ItsTable,
}

/// What to profile.
#[derive(Debug, Clone)]
pub struct ProfileRequest {
    /// At least one.
    pub sources: Vec<String>,
    pub against: CompareWith,
    /// What the costs are counted in. Without one, what the table counts.
    pub unit: Option<Unit>,
    /// Whether to weigh every text column for any limit, and not only those that overflow.
    pub is_interactive: bool,
    /// Whether to sum up the values of every column too.
    pub with_values: bool,
    /// Read only this many files, spread evenly over the listing.
    pub sample: Option<usize>,
    pub exclusions: Vec<Exclusion>,
}

/// The table's side of the comparison.
#[derive(Debug, Clone)]
pub struct Limits {
    pub table: String,
    pub unit: Unit,
    engine: Engine,
    columns: Vec<(String, ColumnType)>,
}

/// The result of `profile`.
#[derive(Debug, Clone)]
pub struct Profile {
    pub source: Location,
    pub limits: Option<Arc<Limits>>,
    pub files: usize,
    /// More than `files` when only a sample was read.
    pub files_listed: usize,
    pub rows: u64,
    /// Records of text that could not be taken apart. They are not among `rows`.
    pub malformed: Cases,
    /// What was passed over in the files, or makes them slow.
    pub remarks: Vec<String>,
    pub columns: Vec<ColumnProfile>,
    pub names: Arc<ShortNames>,
    /// False while results are still arriving.
    pub complete: bool,
    /// They come last, and only where there is something to weigh.
    pub costs: Option<Arc<Costs>>,
    /// If they were asked for.
    pub values: Option<Arc<Summary>>,
    /// For each of the costs' columns, its place among `columns`.
    weighed: Vec<usize>,
}

/// One column's types and lengths over all the files.
#[derive(Debug, Clone)]
pub struct ColumnProfile {
    pub name: String,
    /// The name that the same column has in every file, whatever its case there.
    key: String,
    /// More than one if the files disagree.
    types: Vec<SourceType>,
    /// Values that are not NULL. A file without the column has none.
    pub present: u64,
    pub text: Option<TextLengths>,
    /// Takes the place of `text` while every value of CSV or JSON looks like something else.
    unshown: Option<TextLengths>,
    pub limit: Option<u32>,
}

impl ColumnProfile {
    /// A file in which the column is all NULL says nothing of its type.
    pub fn typed(&self) -> impl Iterator<Item = &SourceType> {
        self.types.iter().filter(|ty| ty.is_known())
    }

    /// The most bytes that a value has as text, if it was measured.
    pub fn longest(&self) -> Option<u64> {
        self.text
            .as_ref()
            .or(self.unshown.as_ref())
            .map(|text| text.by(Unit::Bytes).max())
    }

    fn absorb(&mut self, later: Self) {
        self.present += later.present;
        for ty in later.types {
            let is_known = self.types.contains(&ty);
            match self
                .types
                .iter_mut()
                .find(|known| known.guess().is_some() && ty.guess().is_some())
            {
                Some(known) => {
                    *known = SourceType::Field(
                        known
                            .guess()
                            .unwrap_or_default()
                            .with(ty.guess().unwrap_or_default()),
                    )
                }
                None if is_known => {}
                None => self.types.push(ty),
            }
        }
        let mut lengths = self.text.take().or(self.unshown.take());
        later
            .text
            .into_iter()
            .for_each(|text| lengths.get_or_insert_default().merge(text));
        let is_free_text =
            |ty: &SourceType| matches!(ty.guess(), None | Some(Guess::Text | Guess::Nothing));
        *if self.limit.is_some() || self.types.iter().any(is_free_text) {
            &mut self.text
        } else {
            &mut self.unshown
        } = lengths;
    }

    pub fn type_name(&self) -> String {
        let typed: Vec<String> = self.typed().map(SourceType::to_string).collect();
        if typed.is_empty() {
            "null".into()
        } else {
            typed.join(" | ")
        }
    }

    pub fn over(&self, unit: Unit) -> u64 {
        self.text
            .as_ref()
            .zip(self.limit)
            .map_or(0, |(text, limit)| text.by(unit).over(limit))
    }
}

impl Limits {
    pub(super) fn of(table: &Table) -> Self {
        let columns = table
            .columns
            .iter()
            .map(|column| (column.name.clone(), column.ty.clone()))
            .collect();
        Self {
            table: table.name().to_string(),
            unit: table.unit,
            engine: table.engine,
            columns,
        }
    }

    fn type_for(&self, source_name: &str) -> Option<&ColumnType> {
        source_name_position(
            self.columns.iter().map(|(name, _)| name.as_str()),
            source_name,
            self.engine,
        )
        .map(|at| &self.columns[at].1)
    }
}

impl Profile {
    /// What a person should know of how the files were read, a sentence each.
    pub fn caveats(&self) -> Vec<String> {
        let first = self.malformed.first.first().map(|(position, reason)| {
            format!(
                "{} cannot be taken apart, such as {}: {reason}",
                plural(self.malformed.count, "record"),
                self.names.position(*position)
            )
        });
        first
            .into_iter()
            .chain(self.remarks.iter().cloned())
            .collect()
    }

    /// The costs of the column of this name, if it has been weighed in this unit.
    pub fn costs_of(&self, name: &str, unit: Unit) -> Option<&ColumnCosts> {
        let at = self
            .weighed
            .iter()
            .position(|&index| self.columns[index].name == name)?;
        Some(
            &self
                .costs
                .as_ref()
                .filter(|costs| costs.unit == unit)?
                .columns[at],
        )
    }

    /// The rows that `reject` would set aside.
    pub fn rows_over_limit(&self) -> u64 {
        self.costs.as_ref().map_or(0, |costs| costs.rows_over_limit)
    }

    /// The table's name for a column of the files.
    pub fn target_of(&self, column: &ColumnProfile) -> Option<&str> {
        let limits = self.limits.as_ref()?;
        let names = limits.columns.iter().map(|(name, _)| name.as_str());
        Some(&limits.columns[source_name_position(names, &column.name, limits.engine)?].0)
    }

    fn cost_request(&mut self, request: &ProfileRequest) -> Option<CostRequest> {
        let unit = request.unit.unwrap_or(self.unit());
        let is_wanted = |column: &ColumnProfile| {
            column.over(unit) > 0 || (request.is_interactive && column.text.is_some())
        };
        self.weighed = (0..self.columns.len())
            .filter(|&index| is_wanted(&self.columns[index]))
            .collect();
        let weighed = || self.weighed.iter().map(|&index| &self.columns[index]);
        let keys: Vec<String> = weighed().map(|column| column.key.clone()).collect();
        let find = move |name: &str| {
            let exactly = keys.iter().position(|key| key == name);
            exactly.or_else(|| {
                keys.iter()
                    .position(|key| *key == name.to_ascii_lowercase())
            })
        };
        (!self.weighed.is_empty()).then(|| CostRequest {
            limits: weighed().map(|column| column.limit).collect(),
            find: Box::new(find),
            unit,
            is_interactive: request.is_interactive,
        })
    }

    /// What the table counts in. Without one, bytes: the stricter measure.
    pub fn unit(&self) -> Unit {
        self.limits
            .as_ref()
            .map_or(Unit::Bytes, |limits| limits.unit)
    }

    fn absorb(&mut self, piece: SplitLengths) {
        self.rows += piece.rows;
        self.malformed.merge(piece.malformed);
        self.remarks.extend(
            piece
                .remarks
                .into_iter()
                .take(MAX_REMARKS.saturating_sub(self.remarks.len())),
        );
        for later in piece.columns {
            let at = self
                .columns
                .iter()
                .position(|column| column.key == later.key)
                .unwrap_or_else(|| {
                    self.columns.push(ColumnProfile {
                        types: Vec::new(),
                        present: 0,
                        text: None,
                        ..later.clone()
                    });
                    self.columns.len() - 1
                });
            self.columns[at].absorb(later);
        }
    }
}

/// `on_partial` is shown the profile each time that it grows.
pub async fn profile(
    context: &Context,
    request: &ProfileRequest,
    job: &Job,
    mut on_partial: impl FnMut(&Profile),
) -> Result<Profile> {
    let mut entries = Vec::new();
    for source in &request.sources {
        entries.push(context.resolve(source, job).await?);
    }
    let source = match entries.as_slice() {
        [only] => only.location().clone(),
        several => Location::common_folder(several.iter().map(ListEntry::location))
            .unwrap_or(several[0].location().clone()),
    };
    let fed = spec_fed_by(context, &source, job).await;
    let (table, spec) = match &request.against {
        CompareWith::Nothing => (None, fed),
        CompareWith::Table(table) => (
            Some(table.clone()),
            context.settings.schemas.of(table)?.or(fed),
        ),
        CompareWith::ItsTable => (fed.as_ref().map(|spec| spec.table.clone()), fed),
    };
    let limits = match table {
        Some(table) => match limits(context, &table, job).await {
            // Its schema file can be written before the table is created.
            Err(failure)
                if failure.code == Code::NoSuchTable
                    && request.against == CompareWith::ItsTable =>
            {
                None
            }
            limits => Some(limits?),
        },
        None => None,
    };
    let (objects, files_listed) =
        sampled(context, &entries, &request.exclusions, request.sample, job).await?;
    let opener = context.opener(spec.as_ref()).for_lengths_only();
    let mut length_cache = LengthCache::open(
        context,
        &source,
        &objects,
        objects.len() < files_listed || entries.len() > 1,
    )
    .await;
    let input = ProfileInput {
        source,
        opener: opener.clone(),
        objects: objects.clone(),
        files_listed,
        limits,
    };
    let mut profile = measure_with(input, Some(&mut length_cache), job, &mut on_partial).await?;
    length_cache.save().await;
    if request.with_values {
        let files = objects.iter().cloned().map(SourceFile::from).collect();
        profile.values = Some(Arc::new(summarise_files(&opener, files, job).await?));
    }
    if let Some(wanted) = profile.cost_request(request) {
        on_partial(&profile);
        profile.costs = Some(Arc::new(costs::weigh(&opener, objects, wanted, job).await?));
    }
    Ok(profile)
}

/// At most `sample` of a source's objects, spread evenly, and how many there are.
pub(super) async fn sampled(
    context: &Context,
    sources: &[ListEntry],
    exclusions: &[Exclusion],
    sample: Option<usize>,
    job: &Job,
) -> Result<(Vec<Object>, usize)> {
    let source = &sources[0];
    let selection = Selection::excluding(
        spec_fed_by(context, source.location(), job).await.as_ref(),
        exclusions,
    );
    let selection = Selection {
        snapshots: None,
        ..selection
    };
    let listed = context.gather(sources, &selection, job).await?.objects;
    if listed.is_empty() {
        return Err(nothing_in(source.location()));
    }
    let wanted = sample.unwrap_or(usize::MAX).clamp(1, listed.len());
    Ok((
        (0..wanted)
            .map(|nth| listed[nth * listed.len() / wanted].clone())
            .collect(),
        listed.len(),
    ))
}

/// The schema file whose source holds `location`, if there is exactly one.
pub async fn spec_fed_by(context: &Context, location: &Location, job: &Job) -> Option<TableSpec> {
    let mut tables = Vec::new();
    for spec in context.settings.schemas.all().ok()?.into_iter().flatten() {
        let Some(source) = &spec.source else { continue };
        // An S3 source is compared as written, which spares a request for each schema file.
        let root = if source.contains("://") {
            Some(source.clone())
        } else {
            context
                .resolve(source, job)
                .await
                .ok()
                .map(|entry| entry.location().to_string())
        };
        if root.is_some_and(|root| {
            location
                .as_folder()
                .as_str()
                .starts_with(&format!("{}/", root.trim_end_matches('/')))
        }) {
            tables.push(spec);
        }
    }
    tables.pop().filter(|_| tables.is_empty())
}

/// The live table's, or where there is no warehouse at all, the schema file's.
async fn limits(context: &Context, table: &TableRef, job: &Job) -> Result<Limits> {
    if context
        .endpoint()
        .is_err_and(|failure| failure.code == Code::NoWarehouse)
        && let Some(spec) = context
            .settings
            .schemas
            .of(table)?
            .filter(|spec| spec.lists_columns())
    {
        let engine = context.settings.likely_engine();
        let columns = spec
            .columns
            .iter()
            .filter_map(|column| {
                Some((
                    column.name.clone(),
                    engine.own_type(&ColumnType::parse(column.ty.as_ref()?)),
                ))
            })
            .collect();
        return Ok(Limits {
            table: spec.table.to_string(),
            unit: engine.unit(),
            engine,
            columns,
        });
    }
    job.doing("Reading the catalog");
    Ok(Limits::of(
        &catalog::table(&context.connect(Purpose::Read, job).await?, table).await?,
    ))
}

/// The files to measure, once they have been listed.
pub(super) struct ProfileInput {
    pub source: Location,
    pub opener: Opener,
    pub objects: Vec<Object>,
    pub files_listed: usize,
    pub limits: Option<Limits>,
}

pub(super) async fn measure(subject: ProfileInput, job: &Job) -> Result<Profile> {
    measure_with(subject, None, job, |_| {}).await
}

async fn measure_with(
    subject: ProfileInput,
    mut length_cache: Option<&mut LengthCache>,
    job: &Job,
    mut on_partial: impl FnMut(&Profile),
) -> Result<Profile> {
    let ProfileInput {
        source,
        opener,
        objects,
        files_listed,
        limits,
    } = subject;
    let limits = limits.map(Arc::new);
    let mut progress = Progress {
        activity: "Measuring",
        done: 0,
        total: objects.iter().map(|object| object.size).sum(),
        rows: 0,
    };
    let names = Arc::new(ShortNames::of(&objects));
    let mut profile = Profile {
        source,
        limits: limits.clone(),
        files: objects.len(),
        files_listed,
        rows: 0,
        malformed: Cases::default(),
        remarks: vec![],
        columns: vec![],
        names,
        complete: false,
        costs: None,
        values: None,
        weighed: Vec::new(),
    };
    let settled = length_cache
        .as_deref()
        .map(LengthCache::settled)
        .unwrap_or_default();
    let mut pieces = scan(
        &opener,
        objects.into_iter().enumerate().collect(),
        job,
        move |split, emit| measure_split(split, limits.as_deref(), &settled, emit),
    );
    while let Some(mut piece) = pieces.try_next().await? {
        if let Some(length_cache) = &mut length_cache {
            length_cache.learn(piece.object, std::mem::take(&mut piece.chunks));
        }
        job.tell(Event::Progress(progress.after(piece.bytes, piece.rows)));
        profile.absorb(piece);
        on_partial(&profile);
    }
    Ok(Profile {
        complete: true,
        ..profile
    })
}
