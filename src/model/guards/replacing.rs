//! Guards against deleting more than a load puts back.

use crate::model::error::{Finding, Waivable};
use crate::model::load::mode::{Delete, describe_partition};
use crate::model::schema::names::TableName;
use crate::model::source::location::Location;
use crate::model::text::{count, plural, some_of};

pub fn no_rows(table: &TableName) -> Finding {
    Finding::refusal(
        Waivable::EmptySource,
        format!("there is no row to replace those of {table} with"),
        "Check the source, and whether the job that writes it has finished.",
    )
}

pub fn empty_folders(folders: &[Location]) -> Option<Finding> {
    (!folders.is_empty()).then(|| {
        Finding::refusal(
            Waivable::EmptySource,
            format!("there is no data in {}", some_of(folders)),
            "Check the path and the date, and whether the job that writes it has finished.",
        )
    })
}

pub fn incomplete_source(parts: &[&str]) -> Finding {
    Finding::refusal(
        Waivable::IncompleteSource,
        format!(
            "a manifest lists parts that are missing or of another size: {}",
            some_of(parts)
        ),
        "Check whether the UNLOAD that writes them, or their copying, has finished.",
    )
}

/// `reason` completes "rows would be deleted and not put back, because …".
pub fn partial_replace(reason: String) -> Finding {
    Finding::refusal(
        Waivable::PartialReplace,
        format!("rows would be deleted and not put back, because {reason}"),
        "Load everything that is being replaced, or choose a mode that deletes less.",
    )
}

/// `existing` and `incoming` count rows for each scope of `delete`. No rows at all is [`no_rows`]'
/// case.
pub fn shrink(
    delete: &Delete,
    table: &TableName,
    existing: &[u64],
    incoming: &[u64],
) -> Option<Finding> {
    if incoming.iter().all(|&rows| rows == 0) {
        return None;
    }
    let scope = |index: usize| match delete {
        Delete::Partitions(partitions) => describe_partition(&partitions[index]),
        _ => table.to_string(),
    };
    let shrinking: Vec<String> = (existing.iter().zip(incoming).enumerate())
        .filter(|&(_, (&before, &after))| after * 2 < before)
        .map(|(index, (before, after))| {
            format!(
                "{} from {} to {}",
                scope(index),
                plural(before, "row"),
                count(after)
            )
        })
        .collect();
    (!shrinking.is_empty()).then(|| {
        Finding::refusal(
            Waivable::Shrink,
            format!(
                "this would take {}, which is under half",
                some_of(shrinking)
            ),
            "Check that the source is complete.",
        )
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn exactly_half_is_enough_and_each_partition_counts_alone() {
        let table = TableName {
            schema: "s".into(),
            name: "t".into(),
        };
        assert_eq!(shrink(&Delete::All, &table, &[10], &[5]), None);
        assert!(shrink(&Delete::All, &table, &[11], &[5]).is_some());
        let days = Delete::Partitions(vec![
            vec![("d".into(), Some("1".into()))],
            vec![("d".into(), None)],
        ]);
        let finding = shrink(&days, &table, &[1, 10], &[1_000, 0]).unwrap();
        assert_eq!(
            finding.message,
            "this would take d=NULL from 10 rows to 0, which is under half"
        );
    }
}
