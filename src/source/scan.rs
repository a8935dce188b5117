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
use crate::formats::measure::TextLengths;
use crate::formats::reader::{BATCH_ROWS, Batch, DataFile, Fetch, ReadLimit};
use crate::model::error::{Error, ErrorKind, Result};
use crate::model::source::object::{Object, RowPosition};

const FOOTERS_AHEAD: usize = 32;
/// This many small parts take the place of one large one. Their time goes on waiting, and they hold
/// little.
const SMALL_PER_LARGE: u32 = 8;
/// How many results a worker may have waiting before it has to stop.
const RESULTS_AHEAD: usize = 4;
/// A worker that only counts reports this often: seldom enough to run ahead, often enough to draw.
pub const ROWS_PER_REPORT: u64 = 1 << 18;

/// More than there are cores, since a worker also waits for its bytes.
fn workers() -> usize {
    (std::thread::available_parallelism().map_or(1, NonZero::get) + 2).min(12)
}

/// One row group, or one text file. A file without any rows still gets one part, so that its
/// columns are seen.
pub struct Split {
    pub file: Arc<DataFile>,
    pub group: usize,
    pub first: RowPosition,
    rows: u64,
    file_rows: u64,
    fetch: Fetch,
    cancel: CancellationToken,
}

impl Split {
    pub fn rows(&self) -> u64 {
        self.rows
    }

    /// The share of the file's size that this many rows stand for, as a measure of progress.
    pub fn bytes_of(&self, rows: u64) -> u64 {
        (u128::from(self.file.object().size) * u128::from(rows) / u128::from(self.file_rows.max(1)))
            as u64
    }

    fn is_small(&self) -> bool {
        self.rows <= 2 * BATCH_ROWS as u64 && self.bytes_of(self.rows) <= 1 << 20
    }

    /// Whether one more request would cost more than decoding all of it.
    pub fn is_mostly_waiting(&self) -> bool {
        self.is_small() && !self.file.object().location.is_local()
    }

    /// Measures those of `columns` that can be measured without being decoded.
    pub fn walk(&self, columns: &[usize]) -> Result<Vec<(usize, TextLengths)>> {
        let file = self.file.parquet().filter(|_| !columns.is_empty());
        file.map_or(Ok(Vec::new()), |file| {
            file.walk(self.fetch.clone(), self.group, columns, self.first)
        })
    }

    pub fn read(
        &self,
        columns: &[usize],
        mut each: impl FnMut(&Batch, RowPosition) -> Result<()>,
    ) -> Result<()> {
        if self.rows() == 0 {
            return Ok(());
        }
        let mut next = self.first;
        self.file.read(
            self.fetch.clone(),
            self.group,
            columns,
            ReadLimit::Whole,
            |batch| {
                if self.cancel.is_cancelled() {
                    return Err(Error::interrupted());
                }
                each(&batch, next)?;
                next = next.plus(batch.values.num_rows());
                Ok(true)
            },
        )
    }
}

pub type Emit<'a, T> = &'a dyn Fn(T) -> Result<()>;

/// A worker's object, its results, its own end, which tells "finished" from "died", and its room.
type Worker<T> = (
    usize,
    mpsc::Receiver<T>,
    oneshot::Receiver<Result<()>>,
    Option<OwnedSemaphorePermit>,
);

/// Runs `work` on every part of `objects`, which are given with their indices. Dropping the stream
/// stops the workers.
pub fn scan<T: Send + 'static>(
    opener: &Opener,
    objects: Vec<(usize, Object)>,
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
    objects: Vec<(usize, Object)>,
    job: &Job,
    work: impl Fn(&Split, Emit<T>) -> Result<()> + Send + Sync + 'static,
) -> BoxStream<'static, Result<(usize, Result<T>)>> {
    let opener = opener.clone();
    let work = Arc::new(work);
    let job = job.child();
    let cancel = job.cancel.clone();
    let stop_on_drop = cancel.clone().drop_guard();
    let most = workers() * SMALL_PER_LARGE as usize;
    let (queue, started) = mpsc::channel::<Worker<T>>(most);
    let room = Arc::new(Semaphore::new(most));
    let dispatcher = tokio::spawn(async move {
        let opening = stream::iter(objects).map(|(index, object)| {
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
                    file.await
                        .map_err(Error::internal)?
                        .ok_or_else(Error::interrupted)?,
                ))
            }
        });
        let mut files = opening.buffered(FOOTERS_AHEAD);
        // Room is given back in order, so a part that has room has a free lane.
        let mut large = WorkerPool::new(workers());
        let mut small = WorkerPool::new(most);
        while let Some((object, file)) = files.try_next().await? {
            let file = match file {
                Ok(file) => file,
                Err(failure) => {
                    let (end, worker) = oneshot::channel();
                    _ = end.send(Err(failure));
                    queue
                        .send((object, mpsc::channel(1).1, worker, None))
                        .await
                        .map_err(|_| Error::interrupted())?;
                    continue;
                }
            };
            let fetch = opener.fetcher(file.object(), &cancel);
            let file = Arc::new(file);
            let mut first = RowPosition { object, row: 1 };
            let parts = file.parts();
            let file_rows = parts.iter().sum();
            for (group, rows) in parts
                .iter()
                .copied()
                .chain(parts.is_empty().then_some(0))
                .enumerate()
            {
                let slot = queue.reserve().await.map_err(|_| Error::interrupted())?;
                let part = Split {
                    file: file.clone(),
                    group,
                    first,
                    rows,
                    file_rows,
                    fetch: fetch.clone(),
                    cancel: cancel.clone(),
                };
                first.row += part.rows();
                let room = room.clone().acquire_many_owned(if part.is_small() {
                    1
                } else {
                    SMALL_PER_LARGE
                });
                let room = room.await.map_err(Error::internal)?;
                let (results, receiver) = mpsc::channel(RESULTS_AHEAD);
                let work = work.clone();
                let (end, worker) = oneshot::channel();
                let lanes = if part.is_small() {
                    &mut small
                } else {
                    &mut large
                };
                lanes.run(move || {
                    _ = end.send(work(&part, &|result| {
                        results
                            .blocking_send(result)
                            .map_err(|_| Error::interrupted())
                    }));
                })?;
                slot.send((object, receiver, worker, Some(room)));
            }
        }
        Ok(())
    });
    let collector = Collector {
        started,
        current: None,
        dispatcher,
        _stop_on_drop: stop_on_drop,
    };
    stream::try_unfold(collector, Collector::next).boxed()
}

struct Collector<T> {
    started: mpsc::Receiver<Worker<T>>,
    current: Option<Worker<T>>,
    dispatcher: JoinHandle<Result<()>>,
    _stop_on_drop: DropGuard,
}

impl<T> Collector<T> {
    async fn next(mut self) -> Result<Option<((usize, Result<T>), Self)>> {
        loop {
            if let Some((object, mut results, worker, room)) = self.current.take() {
                if let Some(result) = results.recv().await {
                    self.current = Some((object, results, worker, room));
                    return Ok(Some(((object, Ok(result)), self)));
                }
                match worker.await.map_err(Error::internal)? {
                    Err(failure) if failure.kind == ErrorKind::Interrupted => return Err(failure),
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
