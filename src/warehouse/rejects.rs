//! The ledger's record of which rows a load set aside.

use std::collections::BTreeMap;

use super::ledger::Ledger;
use crate::model::error::{Code, Error, Result};
use crate::model::load::rejects::RejectedRows;
use crate::model::schema::names::TableName;

impl Ledger<'_> {
    /// Whether a load can record its rejects. One that cannot goes on, and can be retried only
    /// where its rejects file is.
    pub async fn can_record_rejects(self) -> Result<bool> {
        match self.ensure_table(|found| found.has_rejects).await {
            Err(failure) if failure.code == Code::PermissionDenied => return Ok(false),
            ensured => ensured?,
        }
        let table = TableName {
            schema: self.schema.into(),
            name: "rejects".into(),
        };
        let session = self.session;
        session
            .has_all(
                session
                    .sql()
                    .table_privileges(&table, &["INSERT"], &session.user),
            )
            .await
    }

    /// Empty if the load could not record them.
    pub async fn rejects_of(self, load_id: &str) -> Result<Vec<RejectedRows>> {
        if !self.presence().await?.has_rejects {
            return Ok(Vec::new());
        }
        let rows = self
            .session
            .fetch(&self.session.sql().rejects_of(self.schema, load_id))
            .await;
        let mut files: BTreeMap<String, RejectedRows> = BTreeMap::new();
        for row in rows.map_err(|failure| self.needs(failure, Vec::new()))? {
            let file = files.entry(row.uri.clone()).or_default();
            file.uri = row.uri;
            file.file_rows = Some(row.file_rows);
            file.rows.read(&row.row_numbers).ok_or_else(|| {
                Error::new(
                    Code::Warehouse,
                    format!("the ledger's list of the rejects of load {load_id} is damaged"),
                )
            })?;
        }
        Ok(files.into_values().collect())
    }
}
