//! Opening objects of any format, with one feed's settings.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use futures_util::future::try_join_all;
use tokio::runtime::Handle;
use tokio::task::spawn_blocking;
use tokio_util::sync::CancellationToken;

use crate::context::{Context, Event, Job};
use crate::formats::parquet::{self, ParquetFile};
use crate::formats::reader::{DataFile, Fetch, ReadLimit};
use crate::formats::text::{self, InferredSchema, TextFile};
use crate::lake::Lake;
use crate::model::error::{Error, Result};
use crate::model::schema::format::{Format, TextSettings};
use crate::model::schema::spec::TableSpec;
use crate::model::source::location::Location;
use crate::model::source::object::Object;

const REQUESTS_AT_ONCE: usize = 16;
/// The code of the failure that stands for text which was not thought worth reading.
pub const PASSED_OVER: &str = "passed-over";

type Surveys = HashMap<(Location, String), Arc<InferredSchema>>;
pub type Worth = Arc<dyn Fn(&Object) -> bool + Send + Sync>;

/// Cheap to clone. It remembers text files' surveys, so that a second pass reads each only once.
#[derive(Clone)]
pub struct Opener {
    lake: Lake,
    pub settings: Arc<TextSettings>,
    surveys: Arc<Mutex<Surveys>>,
    worth: Option<Worth>,
}

impl Context {
    pub fn opener(&self, spec: Option<&TableSpec>) -> Opener {
        let settings = Arc::new(TableSpec::text_settings(spec));
        Opener {
            lake: self.lake.clone(),
            settings,
            surveys: Arc::default(),
            worth: None,
        }
    }
}

impl Opener {
    /// A footer is cheap, but to open text is to read all of it.
    pub fn only_text_that_is(&self, worth: Worth) -> Self {
        Self {
            worth: Some(worth),
            ..self.clone()
        }
    }

    /// Whether it is known to be text without a look at it.
    pub fn is_text(&self, object: &Object) -> bool {
        self.settings
            .format
            .or(Format::of_name(object.location.name()))
            .is_some_and(|format| format != Format::Parquet)
    }

    /// Whether it is known to have a footer, which is cheap to read whatever its size.
    pub fn has_footer(&self, object: &Object) -> bool {
        self.settings
            .format
            .or(Format::of_name(object.location.name()))
            == Some(Format::Parquet)
    }

    pub async fn open(&self, object: Object, appetite: ReadLimit, job: &Job) -> Result<DataFile> {
        let passed_over = self.worth.as_ref().is_some_and(|worth| !worth(&object));
        if passed_over && self.is_text(&object) {
            return Err(Error::failed(PASSED_OVER, ""));
        }
        let mut tail = self
            .lake
            .read(&object, parquet::tail_range(&object))
            .await?;
        if parquet::is_parquet(&object, &tail, self.settings.format) {
            let footer = parquet::footer_range(&object, &tail)?;
            if footer.end - footer.start > tail.len() as u64 {
                tail = self.lake.read(&object, footer).await?;
            }
            let file = spawn_blocking(move || ParquetFile::open(object, tail));
            return file.await.map_err(Error::internal)?.map(DataFile::Parquet);
        }
        if passed_over {
            return Err(Error::failed(PASSED_OVER, ""));
        }
        let surveys = || self.surveys.lock().unwrap_or_else(PoisonError::into_inner);
        let version = (object.location.clone(), object.etag.clone());
        let known = surveys().get(&version).cloned();
        let slow = text::too_large_to_share(&object)
            .filter(|_| known.is_none() && appetite == ReadLimit::Whole);
        slow.into_iter()
            .for_each(|notice| job.tell(Event::Notice(notice)));
        let fetch = self.fetcher(&object, &job.cancel);
        let settings = self.settings.clone();
        let file = spawn_blocking(move || {
            TextFile::open(object, fetch, tail, known, (&settings, appetite))
        });
        let file = file.await.map_err(Error::internal)??;
        surveys().extend(file.survey.complete.then(|| (version, file.survey.clone())));
        Ok(DataFile::Text(file))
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
