//! What Inspect makes of the scan where the write is [`Write::Restore`].

use crate::model::error::Finding;
use crate::model::guards::{columns, values};
use crate::model::load::mapping::Mismatch;
use crate::model::load::restore::{self, Restoring, Role};
use crate::model::load::rules::Rules;
use crate::model::source::object::ShortNames;
use crate::model::text::{plural, some_of};
use crate::pipeline::rows::ScanSummary;

/// The load has had its say on its files. A restore is stopped only by what hides a key or a value.
pub fn obstacles(scan: &ScanSummary, rules: &Rules, names: &ShortNames) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (mismatch, files) in &scan.mismatches {
        let files: Vec<&str> = files.iter().map(|&index| names.object(index)).collect();
        match mismatch {
            Mismatch::Extra(..) => {}
            Mismatch::Missing(column) => findings.push(restore::no_key(format!(
                "column {column} of the key is not in {}",
                some_of(files)
            ))),
            _ => findings.push(columns::mismatch(mismatch, &files, rules)),
        }
    }
    findings.extend(values::conformed(&scan.row_stats, rules, names));
    findings.retain(Finding::refuses);
    findings
}

/// Splits the groups, so that a staged row's group also says why its file was read, and counts the
/// values that the load itself trimmed.
pub fn group_by_role(restoring: &mut Restoring, scan: &mut ScanSummary) {
    let mut groups: Vec<(Vec<usize>, Role)> = Vec::new();
    for (file_stats, &role) in scan.file_stats.iter_mut().zip(&restoring.file_roles) {
        let group = (scan.groups[file_stats.group].clone(), role);
        file_stats.group = groups
            .iter()
            .position(|known| *known == group)
            .unwrap_or_else(|| {
                groups.push(group);
                groups.len() - 1
            });
        restoring.values += if role.is_own { file_stats.trimmed } else { 0 };
    }
    (scan.groups, restoring.roles) = groups.into_iter().unzip();
}

pub fn summary(restoring: &Restoring) -> String {
    let others = match restoring
        .file_roles
        .iter()
        .filter(|role| !role.is_own)
        .count()
    {
        0 => String::new(),
        files => format!(
            "; {} of other loads may hold the same keys",
            plural(files, "file")
        ),
    };
    format!(
        "Load {} read {} that did not fit{others}",
        restoring.load,
        plural(restoring.values, "value")
    )
}
