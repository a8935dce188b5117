//! Writing a file that the user asked for.

use std::path::Path;

use tokio::io::AsyncWriteExt;

use crate::model::error::{Code, Error, Result};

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
