//! Saying only once what will be true of every load, such as that a column takes its default.
//!
//! What the last load said is remembered in the user's data folder. Where that is lost, it is said
//! again.

use std::collections::BTreeSet;

use super::LoadReport;
use crate::context::Context;
use crate::model::error::{Code, Finding, Severity};
use crate::source::metadata_cache::hash;

/// What a note is about, if that is the feed or the table and not tonight's rows.
fn subject(note: &Finding) -> Option<u64> {
    // These begin `column NAME is`, and go on to name tonight's files.
    let column = note.message.split(" is ").next();
    match note.code {
        _ if note.severity != Severity::Note => None,
        Code::IgnoredColumn
        | Code::DefaultColumn
        | Code::GeneratedColumn
        | Code::SubMicrosecond => Some(hash((note.code.word(), column))),
        Code::OneLargeObject | Code::Rewritten => Some(hash(note.code.word())),
        _ => None,
    }
}

/// Takes out of a committed load's steps the notes that the table's last load had too. They stay
/// among the report's `findings`, for programs.
pub fn drop_repeated(context: &Context, report: &mut LoadReport) {
    let folder = context.settings.data_dir.join("notes");
    let path = folder.join(format!(
        "{:016x}",
        hash((context.warehouse_label(), &report.table))
    ));
    let stored = std::fs::read(&path).unwrap_or_default();
    let told: BTreeSet<u64> = serde_json::from_slice(&stored).unwrap_or_default();
    let subjects: BTreeSet<u64> = report.findings.iter().filter_map(subject).collect();
    if subjects != told {
        _ = std::fs::create_dir_all(&folder);
        _ = std::fs::write(&path, serde_json::json!(subjects).to_string());
    }
    for step in &mut report.steps {
        step.findings
            .retain(|note| subject(note).is_none_or(|subject| !told.contains(&subject)));
    }
}
