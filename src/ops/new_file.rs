//! Writing a file that the user asked for.

use std::path::Path;

use tokio::io::AsyncWriteExt;

use crate::model::error::{Code, Error, Result};
use crate::model::load::load_id::NameTag;

/// Never writes over a file.
pub async fn write_new(path: &Path, contents: &[u8]) -> Result<()> {
    let writing = async {
        let mut file = tokio::fs::File::create_new(path).await?;
        file.write_all(contents).await?;
        file.sync_all().await
    };
    writing.await.map_err(|cause| match cause.kind() {
        std::io::ErrorKind::AlreadyExists => {
            Error::new(Code::Exists, format!("{} exists already", path.display()))
                .hint("Choose another name, or move that file away.")
        }
        _ => Error::new(
            Code::UnwritableFile,
            format!("cannot write {}: {cause}", path.display()),
        )
        .hint("Check that its folder exists, and its permissions."),
    })
}

/// A reader sees the old contents or the new, never a part. The file keeps its permissions.
pub async fn replace(path: &Path, contents: &[u8]) -> Result<()> {
    // A link stays a link.
    let path = &tokio::fs::canonicalize(path)
        .await
        .unwrap_or(path.to_owned());
    let unfinished = path.with_file_name(format!(".dunnage-{}.tmp", NameTag::random()));
    let writing = async {
        let mut file = tokio::fs::File::create_new(&unfinished).await?;
        file.write_all(contents).await?;
        file.sync_all().await?;
        if let Ok(old) = tokio::fs::metadata(path).await {
            // A device or a pipe must not be replaced by a file.
            if !old.is_file() {
                return Err(std::io::Error::other("it is not a file"));
            }
            file.set_permissions(old.permissions()).await?;
        }
        tokio::fs::rename(&unfinished, path).await
    };
    let Err(cause) = writing.await else {
        return Ok(());
    };
    _ = tokio::fs::remove_file(&unfinished).await;
    Err(Error::new(
        Code::UnwritableFile,
        format!("cannot write {}: {cause}", path.display()),
    )
    .hint("Check that its folder exists, and its permissions."))
}
