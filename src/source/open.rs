//! Opening objects of any format, with one feed's settings.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::LazyLock;
use std::sync::{Arc, Mutex, PoisonError};

use futures_util::future::try_join_all;
use tokio::runtime::Handle;
use tokio::sync::Semaphore;
use tokio::task::spawn_blocking;
use tokio_util::sync::CancellationToken;

use crate::context::{Context, Event, Job};
use crate::formats::detect;
use crate::formats::reader::{
    Fetch, FileReader, Learned, Opening, ReadLimit, TAIL_BYTES, too_large_to_share,
};
use crate::formats::renamed;
use crate::lake::Lake;
use crate::model::error::{Code, Error, Result};
use crate::model::schema::spec::{FormatSettings, TableSpec};
use crate::model::source::location::Location;
use crate::model::source::object::Object;
use crate::model::source::object::Origin;
use crate::warehouse::upstream;

const REQUESTS_AT_ONCE: usize = 16;
const SAMPLED_RECORDS: usize = 1_000;

/// Each file that is being opened takes a thread. One in S3 spends much of that time waiting.
static OPENING_LOCAL: LazyLock<Semaphore> =
    LazyLock::new(|| Semaphore::new(super::scan::workers()));
static OPENING_IN_S3: Semaphore = Semaphore::const_new(32);

/// By the file's location and ETag.
type LearnedByVersion = HashMap<(Location, String), Learned>;

/// Says whether a file without a footer is worth reading.
pub type ReadFilter = Arc<dyn Fn(&Object) -> bool + Send + Sync>;

/// Cheap to clone. It keeps what readers have learned, so that a second pass reads each file only
/// once.
#[derive(Clone)]
pub struct Opener {
    lake: Lake,
    pub settings: Arc<FormatSettings>,
    learned: Arc<Mutex<LearnedByVersion>>,
    read_filter: Option<ReadFilter>,
    samples_text: bool,
}

impl Context {
    pub fn opener(&self, spec: Option<&TableSpec>) -> Opener {
        let settings = Arc::new(TableSpec::format_settings(
            spec.or(self.settings.schemas.unfiled()),
        ));
        Opener {
            lake: self.lake.clone(),
            settings,
            learned: Arc::default(),
            read_filter: None,
            samples_text: false,
        }
    }
}

impl Opener {
    /// A file without a footer is read whole to be opened. With this opener, one that is not
    /// `read_filter` that fails with [`Code::PassedOver`].
    pub fn reading_whole_only(&self, read_filter: ReadFilter) -> Self {
        Self {
            read_filter: Some(read_filter),
            ..self.clone()
        }
    }

    pub fn for_lengths_only(mut self) -> Self {
        Arc::make_mut(&mut self.settings).only_lengths = true;
        self
    }

    /// With this opener, only the first records of a file without a footer are read to open it.
    pub fn sampling_text(&self) -> Self {
        Self {
            samples_text: true,
            ..self.clone()
        }
    }

    /// Whether it is known, without a look at it, that opening it means reading it all.
    pub fn lacks_footer(&self, object: &Object) -> bool {
        !self.has_footer(object) && detect::expected(object, &self.settings).is_some()
    }

    /// Whether it is known to have a footer, which is cheap to read whatever its size.
    pub fn has_footer(&self, object: &Object) -> bool {
        matches!(object.origin, Origin::Upstream(_))
            || detect::expected(object, &self.settings).is_some_and(|format| format.has_footer)
    }

    pub async fn open(
        &self,
        object: Object,
        limit: ReadLimit,
        job: &Job,
    ) -> Result<Box<dyn FileReader>> {
        if let Origin::Upstream(snapshot) = &object.origin {
            return Ok(renamed::as_stated(
                upstream::reader(snapshot)?,
                &self.settings,
            ));
        }
        let is_worth_reading = self
            .read_filter
            .as_ref()
            .is_none_or(|read_filter| read_filter(&object));
        let passed_over = || {
            Error::new(
                Code::PassedOver,
                format!("{} was not read", object.location),
            )
        };
        if !is_worth_reading && self.lacks_footer(&object) {
            return Err(passed_over());
        }
        let tail = self
            .lake
            .read(&object, object.size.saturating_sub(TAIL_BYTES)..object.size)
            .await?;
        let format = detect::format_of(&object, &tail, &self.settings);
        if !is_worth_reading && !format.has_footer {
            return Err(passed_over());
        }
        tracing::debug!(
            file = object.location.as_str(),
            bytes = object.size,
            format = format.word,
            "opening a file"
        );

        let limit = if self.samples_text && !format.has_footer {
            ReadLimit::Sample(SAMPLED_RECORDS)
        } else {
            limit
        };
        let all_learned = || self.learned.lock().unwrap_or_else(PoisonError::into_inner);
        let version = (object.location.clone(), object.etag.clone());
        let learned = all_learned().get(&version).cloned();
        let reads_it_all = !format.has_footer && learned.is_none() && limit == ReadLimit::Whole;
        if let Some(notice) = too_large_to_share(&object)
            .filter(|_| reads_it_all && detect::is_compressed(object.location.name()))
        {
            job.tell(Event::Notice(notice));
        }
        let fetch = self.fetcher(&object, &job.cancel);
        let opening = Opening {
            settings: self.settings_for(&object),
            object,
            fetch,
            tail,
            limit,
            learned,
        };
        let turns = if opening.object.location.is_local() {
            &OPENING_LOCAL
        } else {
            &OPENING_IN_S3
        };
        let turn = turns.acquire().await.map_err(Error::internal)?;
        let file = spawn_blocking(move || {
            let _turn = turn;
            (format.open)(opening)
        })
        .await
        .map_err(Error::internal)??;
        all_learned().extend(file.learned().map(|learned| (version, learned)));
        Ok(renamed::as_stated(file, &self.settings))
    }

    /// The schema file's, and a catalog's wherever that is silent.
    fn settings_for(&self, object: &Object) -> Arc<FormatSettings> {
        let Some(catalog) = object.part().and_then(|part| part.table.reading.clone()) else {
            return self.settings.clone();
        };
        let own = FormatSettings::clone(&self.settings);
        Arc::new(FormatSettings {
            format: own.format.or(catalog.format),
            delimiter: own.delimiter.or(catalog.delimiter),
            quote: own.quote.or(catalog.quote),
            escape: own.escape.or(catalog.escape),
            encoding: own.encoding.or(catalog.encoding),
            skip_rows: own
                .skip_rows
                .or(catalog.skip_rows.filter(|_| own.header.is_none())),
            header: own.header.or(catalog.header),
            null_as: own.null_as.or(catalog.null_as),
            ..own
        })
    }

    /// For use on a blocking thread.
    pub fn fetcher(&self, object: &Object, cancel: &CancellationToken) -> Fetch {
        let lake = self.lake.clone();
        let object = object.clone();
        let cancel = cancel.clone();
        let runtime = Handle::current();
        Arc::new(move |ranges: &[Range<u64>]| {
            if cancel.is_cancelled() {
                return Err(Error::interrupted());
            }
            if let Some(read) = Lake::read_local(&object, ranges) {
                return read;
            }
            let mut fetched = Vec::new();
            for some in ranges.chunks(REQUESTS_AT_ONCE) {
                let reads =
                    try_join_all(some.iter().map(|range| lake.read(&object, range.clone())));
                fetched.extend(
                    runtime
                        .block_on(cancel.run_until_cancelled(reads))
                        .ok_or_else(Error::interrupted)??,
                );
            }
            Ok(fetched)
        })
    }
}
