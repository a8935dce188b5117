//! `init`: a starting configuration in the working folder.

use std::path::{Path, PathBuf};

use super::new_file::write_new;
use crate::config::{FILE_NAME, Overrides, starter};
use crate::context::Context;
use crate::model::error::{Code, Error, Result};
use crate::warehouse::Endpoint;

/// Returns what it wrote. The editor's schemas are dunnage's own, and are the only files ever
/// written over.
pub async fn init(flags: &Overrides, only_schemas: bool) -> Result<Vec<PathBuf>> {
    let config = flags.config.clone().unwrap_or(FILE_NAME.into());
    let mut written = Vec::new();
    if !only_schemas {
        let warehouse = match Endpoint::resolve(flags.warehouse.as_deref()) {
            Err(failure) if flags.warehouse.is_some() => return Err(failure),
            endpoint => endpoint.ok().map(|endpoint| endpoint.public_url()),
        };
        write_new(&config, starter::configuration(flags, warehouse).as_bytes()).await?;
        written.push(config.clone());
    }
    written.extend(
        editor_schemas(
            &config.parent().unwrap_or(Path::new("")).join("schemas"),
            true,
        )
        .await?,
    );
    Ok(written)
}

/// Writes what `init` would have, as far as it is not there.
pub async fn complete(context: &Context) -> Result<Vec<PathBuf>> {
    let settings = &context.settings;
    let mut written = Vec::new();
    if !settings.has_config {
        let warehouse = context
            .endpoint()
            .ok()
            .map(|endpoint| endpoint.public_url());
        write_new(
            Path::new(FILE_NAME),
            starter::configuration(&settings.overrides, warehouse).as_bytes(),
        )
        .await?;
        written.push(FILE_NAME.into());
    }
    written.extend(editor_schemas(settings.schemas.folder(), false).await?);
    Ok(written)
}

async fn editor_schemas(folder: &Path, overwrites: bool) -> Result<Vec<PathBuf>> {
    let mut written = Vec::new();
    for (name, schema) in starter::editor_schemas() {
        let path = folder.join(name);
        if !overwrites && path.exists() {
            continue;
        }
        let writing = async {
            tokio::fs::create_dir_all(&folder)
                .await
                .and(tokio::fs::write(&path, schema).await)
        };
        writing.await.map_err(|cause| {
            Error::new(
                Code::UnwritableFile,
                format!("cannot write {}: {cause}", path.display()),
            )
            .hint("Check the folder's permissions.")
        })?;
        written.push(path);
    }
    Ok(written)
}
