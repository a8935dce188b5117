//! `init --from`: schema files for tables that exist, from the feeds that a lake has for them.

mod evidence;
mod matching;
mod sample;

use std::path::PathBuf;

use futures_util::{StreamExt, stream};
use serde::Serialize;

use self::matching::{Candidate, Catalog};
use self::sample::FeedSample;
use super::ddl::{self, SchemaFile};
use super::feeds;
use super::profile::spec_fed_by;
use crate::context::{Context, Job};
use crate::model::error::{ErrorKind, Result};
use crate::model::schema::names::{self, TableName};
use crate::model::schema::reading::ColumnReading;
use crate::model::schema::spec::FormatSettings;
use crate::model::source::location::Location;
use crate::model::text::{some_of, visible};
use crate::warehouse::catalog;
use crate::warehouse::{Purpose, Session};

const FEEDS_AT_ONCE: usize = 8;

/// What `init --from` would write, and what it leaves.
#[derive(Debug, Clone, Default, Serialize)]
pub struct Adoption {
    #[serde(rename = "tables")]
    pub matches: Vec<Match>,
    /// Feeds and tables that have a schema file already.
    pub kept: Vec<Left>,
    pub unmatched: Vec<Left>,
    /// Those without a schema file, for which no feed was found.
    pub tables_without_feed: Vec<TableName>,
}

/// A feed and its table.
#[derive(Debug, Clone, Serialize)]
pub struct Match {
    pub table: TableName,
    pub source: Location,
    pub dated: Option<String>,
    pub key: Vec<String>,
    pub proposals: Vec<Proposal>,
    /// What the first load will stop at.
    pub warnings: Vec<String>,
    pub yaml: String,
}

/// A key of the schema file that the catalog and the folders do not settle.
#[derive(Debug, Clone, Serialize)]
pub struct Proposal {
    pub setting: &'static str,
    /// As YAML.
    pub value: String,
    /// It holds no value from the data.
    pub evidence: String,
}

/// A feed that gets no schema file.
#[derive(Debug, Clone, Serialize)]
pub struct Left {
    pub source: Location,
    pub reason: String,
}

impl Match {
    /// In a word, for a list.
    pub fn mode(&self) -> &str {
        let has = |setting: &str| {
            self.proposals
                .iter()
                .find(|proposal| proposal.setting == setting)
        };
        has("snapshots").map_or_else(
            || has("mode").map_or("append", |mode| &mode.value),
            |_| "snapshots",
        )
    }
}

/// Reads only the catalog, a few listings of each feed, and the start of a few of its files.
pub async fn propose(context: &Context, source: &str, job: &Job) -> Result<Adoption> {
    let root = context.resolve(source, job).await?;
    job.doing("Reading the catalog");
    let session = context.connect(Purpose::Read, job).await?;
    let tables = Catalog::read(context, &session).await?;
    job.doing("Looking for feeds");
    let (found, passed) = feeds::find(context, root.clone(), job).await?;
    if found.is_empty() && passed.is_empty() {
        return Err(super::ls::nothing_in(root.location()));
    }
    let mut adoption = Adoption::default();
    adoption.unmatched.extend(
        passed
            .into_iter()
            .map(|(source, reason)| Left { source, reason }),
    );

    let mut new = Vec::new();
    for source in found {
        match spec_fed_by(context, &source, job).await {
            Some(spec) => adoption.kept.push(Left {
                source,
                reason: format!("{} describes it", spec.file),
            }),
            None => new.push(source),
        }
    }
    let samples = stream::iter(new).map(|source| async move {
        job.doing(format!("Sampling {source}"));
        (FeedSample::take(context, &source, job).await, source)
    });
    let mut claims: Vec<(FeedSample, Candidate)> = Vec::new();
    for (sample, source) in samples.buffered(FEEDS_AT_ONCE).collect::<Vec<_>>().await {
        let claim = match sample {
            Err(failure) if failure.kind() == ErrorKind::Interrupted => return Err(failure),
            Err(failure) => Err(failure.message),
            Ok(sample) => tables
                .table_for(&sample)
                .map(|candidate| (sample, candidate)),
        };
        match claim {
            Ok(claim) => claims.push(claim),
            Err(reason) => adoption.unmatched.push(Left { source, reason }),
        }
    }

    let schemas = &context.settings.schemas;
    for (sample, candidate) in &claims {
        let table = &candidate.table;
        let left = |reason: String| Left {
            source: sample.source.clone(),
            reason,
        };
        let rivals = claims.iter().filter(|(other, rival)| {
            other.source != sample.source
                && rival.table == *table
                && rival.likeness >= candidate.likeness
        });
        let rivals: Vec<&Location> = rivals.map(|(other, _)| &other.source).collect();
        match schemas.of(&table.into()) {
            Ok(Some(spec)) if spec.file != "--set" => adoption
                .kept
                .push(left(format!("{} describes {table}", spec.file))),
            Err(failure) => adoption.unmatched.push(left(failure.message)),
            _ if !rivals.is_empty() => adoption.unmatched.push(left(format!(
                "it fits {table}, but so does {}",
                some_of(rivals)
            ))),
            _ => adoption
                .matches
                .push(describe(context, &session, sample, table, job).await?),
        }
    }
    let lacks_feed = |table: &&TableName| {
        !adoption.matches.iter().any(|found| found.table == **table)
            && matches!(schemas.of(&(*table).into()), Ok(None))
    };
    adoption.tables_without_feed = tables.names().filter(lacks_feed).cloned().collect();
    Ok(adoption)
}

async fn describe(
    context: &Context,
    session: &Session,
    sample: &FeedSample,
    name: &TableName,
    job: &Job,
) -> Result<Match> {
    job.doing(format!("Looking at {name}"));
    let table = catalog::table(session, &name.into()).await?;
    let opener = context.opener(None);
    let mut settings = FormatSettings::clone(&opener.settings);
    let mut supplied = Vec::new();
    let mut extra = Vec::new();
    for column in sample.column_names() {
        let loosely = || {
            table
                .columns
                .iter()
                .position(|own| names::loosely(&own.name) == names::loosely(column))
        };
        let Some(index) = table.position(column).or_else(loosely) else {
            extra.extend((!sample.partitions.contains(column)).then_some(column));
            continue;
        };
        supplied.push((index, column.as_str()));
        settings
            .readings
            .extend(table.position(column).is_none().then(|| ColumnReading {
                name: table.columns[index].name.clone(),
                from: vec![column.clone()],
                parse: None,
                round: false,
            }));
    }
    let facts = evidence::Facts::gather(session, &table, sample, supplied).await?;
    let proposals = facts.proposals();
    let key = facts.key_names();
    let mut warnings = Vec::from_iter((!extra.is_empty()).then(|| {
        format!(
            "the table lacks {}; add that, or state `ignore_columns`",
            some_of(&extra)
        )
    }));
    warnings.extend(facts.lacking());
    let with_evidence = |proposal: &Proposal| {
        (
            proposal.setting,
            format!("{}  # {}", proposal.value, visible(&proposal.evidence)),
        )
    };
    let file = SchemaFile {
        table: &table,
        source: context.settings.schemas.spelled(sample.source.as_str()),
        dated: sample.dated.clone(),
        partitions: sample.partitions.clone(),
        choices: proposals.iter().map(with_evidence).collect(),
        key: key.clone(),
        settings,
    };
    let suggestions = ddl::proposals::for_file(&opener, &sample.days[0].first_file, job).await;
    Ok(Match {
        table: name.clone(),
        source: sample.source.clone(),
        dated: sample.dated.clone(),
        yaml: file.text() + &ddl::comments(&suggestions),
        key,
        proposals,
        warnings,
    })
}

/// Writes the schema files, and a configuration if there is none. Returns what it wrote.
pub async fn save(context: &Context, matches: &[Match]) -> Result<Vec<PathBuf>> {
    let mut written = super::init::complete(context).await?;
    for found in matches {
        written.push(ddl::store(context, &found.yaml).await?.1);
    }
    Ok(written)
}
