//! The rejects file: one JSON object a line, for each value that was not loaded as it came.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use tokio::fs::{File, OpenOptions};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};

use crate::model::error::{Code, Error, Result, Setting};
use crate::model::load::rejects::RejectedRows;

/// As many as a person would page through.
pub const MAX_REJECTS_READ: usize = 10_000;

/// Created at the first reject, and removed again unless its load may have committed.
#[derive(Default)]
pub struct Rejects {
    open: Option<(PathBuf, File)>,
}

fn unwritable(path: &Path, cause: std::io::Error) -> Error {
    Error::new(
        Code::RejectsFile,
        format!("cannot write the rejects file {}: {cause}", path.display()),
    )
    .hint("Make room there.")
    .remedy(Setting::RejectsDir)
}

impl Rejects {
    pub async fn append(&mut self, path: Option<&Path>, lines: &str) -> Result<()> {
        let Some(path) = path.filter(|_| !lines.is_empty()) else {
            return Ok(());
        };
        let writing = async {
            let (_, file) = match &mut self.open {
                Some(open) => open,
                empty => {
                    tokio::fs::create_dir_all(path.parent().unwrap_or(path)).await?;
                    // It holds customers' rows, so it is for its owner alone.
                    empty.insert((
                        path.to_owned(),
                        OpenOptions::new()
                            .write(true)
                            .create_new(true)
                            .mode(0o600)
                            .open(path)
                            .await?,
                    ))
                }
            };
            file.write_all(lines.as_bytes()).await
        };
        writing.await.map_err(|cause| unwritable(path, cause))
    }

    /// Puts the file, and its folder's knowledge of it, on the disk. Returns its path if there is
    /// one.
    pub async fn secure(&mut self) -> Result<Option<PathBuf>> {
        let Some((path, file)) = &mut self.open else {
            return Ok(None);
        };
        let syncing = async {
            file.flush().await?;
            file.sync_all().await?;
            File::open(path.parent().unwrap_or(path))
                .await?
                .sync_all()
                .await
        };
        syncing.await.map_err(|cause| unwritable(path, cause))?;
        Ok(Some(path.clone()))
    }

    pub fn keep(&mut self) -> Option<PathBuf> {
        self.open.take().map(|(path, _)| path)
    }
}

impl Drop for Rejects {
    fn drop(&mut self) {
        if let Some((path, _)) = &self.open {
            _ = std::fs::remove_file(path);
        }
    }
}

/// One line of the file.
#[derive(Debug, Clone, Deserialize)]
pub struct Reject {
    pub object: String,
    pub row: u64,
    pub line: Option<u64>,
    pub action: String,
    pub column: Option<String>,
    pub reason: String,
    /// The row's values by name, or the text of a record that could not be taken apart.
    pub original: serde_json::Value,
}

impl Reject {
    /// Otherwise its row was loaded, with NULL for the value.
    pub fn is_whole_row(&self) -> bool {
        self.action == "rejected"
    }
}

/// As many as a person would page through, and whether those are all.
pub async fn read(path: &Path) -> Result<(Vec<Reject>, bool)> {
    const MAX_BYTES: usize = 64 << 20;
    let reading = async {
        let mut lines = BufReader::new(File::open(path).await?).lines();
        let mut rejects = Vec::new();
        let mut bytes = 0;
        while let Some(line) = lines.next_line().await? {
            if rejects.len() == MAX_REJECTS_READ || bytes > MAX_BYTES {
                return Ok((rejects, false));
            }
            bytes += line.len();
            rejects.push(serde_json::from_str(&line)?);
        }
        Ok((rejects, true))
    };
    reading.await.map_err(|cause| unreadable(path, cause))
}

fn unreadable(path: &Path, cause: std::io::Error) -> Error {
    Error::new(
        Code::RejectsFile,
        format!("cannot read {}: {cause}", path.display()),
    )
    .hint("A rejects file is on the machine that ran the load, and only its owner may read it.")
}

/// The rows that the file lists as rejected, file by file.
pub async fn rejected_rows(path: &Path) -> Result<Vec<RejectedRows>> {
    let reading = async {
        let mut lines = BufReader::new(File::open(path).await?).lines();
        let mut files: BTreeMap<String, RejectedRows> = BTreeMap::new();
        while let Some(line) = lines.next_line().await? {
            let reject: Reject = serde_json::from_str(&line)?;
            if reject.is_whole_row() {
                let file = files.entry(reject.object.clone()).or_default();
                file.uri = reject.object;
                file.rows.insert(reject.row);
            }
        }
        Ok(files.into_values().collect())
    };
    reading.await.map_err(|cause| unreadable(path, cause))
}
