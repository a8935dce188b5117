//! Reading many files: footers are fetched ahead, and row groups are decoded on a bounded set of
//! blocking workers. Results come back in reading order, so every report is reproducible.

use std::num::NonZero;
use std::sync::Arc;

use futures_util::stream::{self, BoxStream};
use futures_util::{StreamExt, TryStreamExt};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc, oneshot};
use tokio::task::JoinHandle;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::open::Opener;
use super::worker_pool::WorkerPool;
use crate::context::Job;
use crate::formats::conform::{Cut, Policy};
use crate::formats::measure::TextLengths;
use crate::formats::reader::{
    BATCH_ROWS, Batch, ColumnStats, Fetch, FileReader, ReadLimit, ReadRequest, SplitInfo,
};
use crate::model::error::{Error, ErrorKind, Result};
use crate::model::load::rules::Rules;
use crate::model::source::object::{Object, RowPosition};
use crate::model::source::snapshot::SourceFile;

const FOOTERS_AHEAD: usize = 32;
/// This many small splits take the place of one large one. Their time goes on waiting, and they
/// hold little.
const SMALL_PER_LARGE: u32 = 8;
/// How many results a worker may have waiting before it has to stop.
const RESULTS_AHEAD: usize = 4;
/// A worker that only counts reports this often: seldom enough to run ahead, often enough to draw.
pub const ROWS_PER_REPORT: u64 = 1 << 18;

/// More than there are cores, since a worker also waits for its bytes.
pub(super) fn workers() -> usize {
    (std::thread::available_parallelism().map_or(1, NonZero::get) + 2).min(12)
}

/// One row group, or one text file. A file without any rows still gets one split, so that its
/// columns are seen.
pub struct Split {
    pub source: Arc<SourceFile>,
    pub file: Arc<dyn FileReader>,
    pub group: usize,
    pub first: RowPosition,
    rows: u64,
    file_rows: u64,
    fetch: Fetch,
    cancel: CancellationToken,
}

impl Split {
    pub fn object(&self) -> &Object {
        &self.source.object
    }

    /// How to conform its rows.
    pub fn policy<'a>(&'a self, rules: &'a Rules, cut: Cut) -> Policy<'a> {
        Policy {
            rules,
            cut,
            rows: &self.source.rows,
            breaches: &self.source.breaches,
        }
    }

    pub fn statistics(&self, column: usize) -> ColumnStats {
        self.file.statistics(self.group, column)
    }

    fn request<'a>(&self, columns: &'a [usize]) -> ReadRequest<'a> {
        ReadRequest {
            fetch: self.fetch.clone(),
            split: self.group,
            columns,
            limit: ReadLimit::Whole,
        }
    }

    pub fn rows(&self) -> u64 {
        self.rows
    }

    /// The share of the file's size that this many rows stand for, as a measure of progress.
    pub fn bytes_of(&self, rows: u64) -> u64 {
        (u128::from(self.object().size) * u128::from(rows) / u128::from(self.file_rows.max(1)))
            as u64
    }

    fn is_small(&self) -> bool {
        self.rows <= 2 * BATCH_ROWS as u64 && self.bytes_of(self.rows) <= 1 << 20
    }

    /// Whether one more request would cost more than decoding all of it.
    pub fn is_mostly_waiting(&self) -> bool {
        self.is_small() && !self.object().location.is_local()
    }

    /// Measures those of `columns` that can be measured without being decoded.
    pub fn walk(&self, columns: &[usize]) -> Result<Vec<(usize, TextLengths)>> {
        if columns.is_empty() {
            return Ok(Vec::new());
        }
        self.file.text_lengths(self.request(columns), self.first)
    }

    pub fn read(
        &self,
        columns: &[usize],
        mut each: impl FnMut(&Batch, RowPosition) -> Result<()>,
    ) -> Result<()> {
        self.read_near(columns, 0, |batch, first| each(batch, first).map(|()| true))
    }

    /// From the split's `row`th row or an earlier one, for as long as `each` wants more.
    pub fn read_near(
        &self,
        columns: &[usize],
        row: u64,
        mut each: impl FnMut(&Batch, RowPosition) -> Result<bool>,
    ) -> Result<()> {
        if self.rows() == 0 {
            return Ok(());
        }
        let mut next = self.first;
        self.file
            .read_near(self.request(columns), row, &mut |batch, skipped| {
                if self.cancel.is_cancelled() {
                    return Err(Error::interrupted());
                }
                let first = next.plus(skipped as usize);
                next = next.plus(batch.values.num_rows());
                each(&batch, first)
            })
    }
}

/// Where a worker puts its results. It blocks while too many are waiting.
pub type Emit<'a, T> = &'a dyn Fn(T) -> Result<()>;

/// The work on one split, as the collector sees it.
struct Worker<T> {
    /// The index of the split's file.
    file: usize,
    results: mpsc::Receiver<T>,
    /// Tells a worker that has finished from one that has died.
    end: oneshot::Receiver<Result<()>>,
    _permit: Option<OwnedSemaphorePermit>,
}

impl<T> Worker<T> {
    /// Stands for a file that could not be opened.
    fn failed(file: usize, failure: Error) -> Self {
        let (sender, end) = oneshot::channel();
        _ = sender.send(Err(failure));
        Self {
            file,
            results: mpsc::channel(1).1,
            end,
            _permit: None,
        }
    }
}

/// Runs `work` on every part of `objects`, which are given with their indices. Dropping the stream
/// stops the workers.
pub fn scan<T: Send + 'static>(
    opener: &Opener,
    objects: Vec<(usize, impl Into<SourceFile> + Send + 'static)>,
    job: &Job,
    work: impl Fn(&Split, Emit<T>) -> Result<()> + Send + Sync + 'static,
) -> BoxStream<'static, Result<T>> {
    scan_each(opener, objects, job, work)
        .map(|next| next?.1)
        .boxed()
}

/// As [`scan`], but an object's failure is one of its results, and the other objects are still
/// read.
pub fn scan_each<T: Send + 'static>(
    opener: &Opener,
    objects: Vec<(usize, impl Into<SourceFile> + Send + 'static)>,
    job: &Job,
    work: impl Fn(&Split, Emit<T>) -> Result<()> + Send + Sync + 'static,
) -> BoxStream<'static, Result<(usize, Result<T>)>> {
    let job = job.child();
    let stop_on_drop = job.cancel.clone().drop_guard();
    let capacity = workers() * SMALL_PER_LARGE as usize;
    let (queue, started) = mpsc::channel(capacity);
    let dispatcher = Dispatcher {
        opener: opener.clone(),
        job,
        work: Arc::new(work),
        queue,
        permits: Arc::new(Semaphore::new(capacity)),
        large: WorkerPool::new(workers()),
        small: WorkerPool::new(capacity),
    };
    let dispatcher = tokio::spawn(dispatcher.run(objects));
    let collector = Collector {
        started,
        current: None,
        dispatcher,
        _stop_on_drop: stop_on_drop,
    };
    stream::try_unfold(collector, Collector::next).boxed()
}

/// Opens the files in order, and starts a worker on each of their splits.
struct Dispatcher<T, W> {
    opener: Opener,
    job: Job,
    work: Arc<W>,
    queue: mpsc::Sender<Worker<T>>,
    /// Permits are released in the order that splits start, and threads are used in rotation. A
    /// split therefore waits only behind earlier ones, whose results are taken first.
    permits: Arc<Semaphore>,
    large: WorkerPool,
    small: WorkerPool,
}

impl<T: Send + 'static, W: Fn(&Split, Emit<T>) -> Result<()> + Send + Sync + 'static>
    Dispatcher<T, W>
{
    async fn run(mut self, files: Vec<(usize, impl Into<SourceFile>)>) -> Result<()> {
        let opener = self.opener.clone();
        let job = self.job.clone();
        let opening = stream::iter(files).map(move |(index, source)| {
            let source: SourceFile = source.into();
            let object = source.object.clone();
            let opener = opener.clone();
            let job = job.clone();
            // Spawned, so that footers keep arriving while this task waits for a free worker.
            let file = tokio::spawn(async move {
                job.cancel
                    .run_until_cancelled(opener.open(object, ReadLimit::Whole, &job))
                    .await
            });
            async move {
                Ok((
                    index,
                    source,
                    file.await
                        .map_err(Error::internal)?
                        .ok_or_else(Error::interrupted)?,
                ))
            }
        });
        let mut opened = opening.buffered(FOOTERS_AHEAD);
        while let Some((index, source, file)) = opened.try_next().await? {
            match file {
                Ok(file) => {
                    self.start_splits(index, Arc::new(source), file.into())
                        .await?
                }
                Err(failure) => self
                    .queue
                    .send(Worker::failed(index, failure))
                    .await
                    .map_err(|_| Error::interrupted())?,
            }
        }
        Ok(())
    }

    async fn start_splits(
        &mut self,
        index: usize,
        source: Arc<SourceFile>,
        file: Arc<dyn FileReader>,
    ) -> Result<()> {
        let fetch = self.opener.fetcher(&source.object, &self.job.cancel);
        let mut splits = file.splits();
        splits.extend(splits.is_empty().then_some(SplitInfo { rows: 0 }));
        let file_rows = splits.iter().map(|split| split.rows).sum();
        let mut first = RowPosition {
            object: index,
            row: 1,
        };
        for (group, SplitInfo { rows }) in splits.into_iter().enumerate() {
            let cancel = self.job.cancel.clone();
            self.start(Split {
                source: source.clone(),
                file: file.clone(),
                group,
                first,
                rows,
                file_rows,
                fetch: fetch.clone(),
                cancel,
            })
            .await?;
            first.row += rows;
        }
        Ok(())
    }

    async fn start(&mut self, split: Split) -> Result<()> {
        let slot = self
            .queue
            .reserve()
            .await
            .map_err(|_| Error::interrupted())?;
        let weight = if split.is_small() { 1 } else { SMALL_PER_LARGE };
        let pool = if split.is_mostly_waiting() {
            &mut self.small
        } else {
            &mut self.large
        };
        let permit = self
            .permits
            .clone()
            .acquire_many_owned(weight)
            .await
            .map_err(Error::internal)?;
        let (result_sender, results) = mpsc::channel(RESULTS_AHEAD);
        let (end_sender, end) = oneshot::channel();
        let file = split.first.object;
        let work = self.work.clone();
        pool.run(move || {
            let emit = |result| {
                result_sender
                    .blocking_send(result)
                    .map_err(|_| Error::interrupted())
            };
            _ = end_sender.send(work(&split, &emit));
        })?;
        slot.send(Worker {
            file,
            results,
            end,
            _permit: Some(permit),
        });
        Ok(())
    }
}

/// Takes the workers' results in the order that their splits started.
struct Collector<T> {
    started: mpsc::Receiver<Worker<T>>,
    current: Option<Worker<T>>,
    dispatcher: JoinHandle<Result<()>>,
    _stop_on_drop: DropGuard,
}

impl<T> Collector<T> {
    async fn next(mut self) -> Result<Option<((usize, Result<T>), Self)>> {
        loop {
            if let Some(mut worker) = self.current.take() {
                let object = worker.file;
                if let Some(result) = worker.results.recv().await {
                    self.current = Some(worker);
                    return Ok(Some(((object, Ok(result)), self)));
                }
                match worker.end.await.map_err(Error::internal)? {
                    Err(failure) if failure.kind() == ErrorKind::Interrupted => {
                        return Err(failure);
                    }
                    Err(failure) => return Ok(Some(((object, Err(failure)), self))),
                    Ok(()) => {}
                }
            }
            self.current = self.started.recv().await;
            if self.current.is_none() {
                return self
                    .dispatcher
                    .await
                    .map_err(Error::internal)?
                    .map(|()| None);
            }
        }
    }
}
