//! Loads that began to publish from this machine and never said how it went. A note is left before
//! BEGIN and removed with the outcome, so only a killed process or a lost COMMIT leaves one.
//!
//! The ledger has the truth; a note only prompts the question. So no failure here is an error.

use std::path::PathBuf;

use tokio::fs;

use crate::context::Context;
use crate::model::load::load_id::LoadId;

fn folder(context: &Context) -> PathBuf {
    context.settings.data_dir.join("unsettled")
}

pub async fn note(context: &Context, id: &LoadId, table: &str) {
    let note = serde_json::json!([context.warehouse_label(), table]).to_string();
    _ = fs::create_dir_all(folder(context)).await;
    _ = fs::write(folder(context).join(id.to_string()), note).await;
}

pub async fn forget(context: &Context, id: &LoadId) {
    _ = fs::remove_file(folder(context).join(id.to_string())).await;
}

/// This warehouse's, each with its table, oldest first.
pub async fn list(context: &Context) -> Vec<(LoadId, String)> {
    let (mut loads, Ok(mut files)) = (Vec::new(), fs::read_dir(folder(context)).await) else {
        return Vec::new();
    };
    while let Ok(Some(file)) = files.next_entry().await {
        let note = serde_json::from_slice::<(Option<String>, String)>(
            &fs::read(file.path()).await.unwrap_or_default(),
        );
        if let (Ok(id), Ok((warehouse, table))) =
            (file.file_name().to_string_lossy().parse::<LoadId>(), note)
        {
            loads.extend((warehouse == context.warehouse_label()).then_some((id, table)));
        }
    }
    loads.sort_by_key(|(id, _)| id.to_string());
    loads
}
