//! Putting back what a load trimmed, once its column has been widened.
//!
//! A row does not say which load wrote it, and two values can share the start that was kept. So the
//! files of the loads that could also have written it are read too, and a row is restored only if
//! they leave no doubt.

use strum::{IntoStaticStr, VariantArray};

use super::ledger::{LoadRecord, RowCounts, Trimmed};
use super::load_id::LoadId;
use super::mode::{BadRecords, Mode, Overflow};
use super::rules::{ColumnRule, Rules};
use crate::model::choice::Choice;
use crate::model::error::{Code, Error, Finding, Result, Setting};
use crate::model::schema::spec::TableSpec;
use crate::model::schema::table::{Column, Table};
use crate::model::schema::types::ColumnType;
use crate::model::text::plural;

/// What a restore's statements need, beyond what a load's do.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Restoring {
    pub load: LoadId,
    /// The table as it is now. The rules have only the key and the columns to restore, as narrow as
    /// they were.
    pub table: Table,
    pub columns: Vec<Widened>,
    /// For each file of the snapshot.
    pub file_roles: Vec<Role>,
    /// For each group of files. Inspect fills this in, and `values`, once it has read them.
    pub roles: Vec<Role>,
    /// The values in the load's own files that were too long.
    pub values: u64,
    pub others: Vec<OtherLoad>,
}

/// A column that was trimmed, with its width then and now.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Widened {
    /// Its position in the rules' table.
    pub column: usize,
    pub was: u32,
    pub is: Option<u32>,
    pub padded: bool,
}

/// Why a file is read. With neither, it only may have supplied a row.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Role {
    pub is_own: bool,
    /// A later load wrote each of its rows, whatever the table held.
    pub overwrote: bool,
}

/// Another load that wrote to the same table.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct OtherLoad {
    pub load_id: String,
    pub mode: String,
    pub found_empty: bool,
    pub is_later: bool,
    pub rejected_rows: bool,
    pub skipped_rows: bool,
}

impl OtherLoad {
    /// Whether no row of any earlier load was left.
    pub fn began_afresh(&self) -> bool {
        self.found_empty || self.mode == Mode::Replace.word()
    }

    /// Which rows a load set aside, or found older than the table's, is not recorded, so one that
    /// did is only a rival.
    pub fn overwrote(&self, keeps_newer: bool) -> bool {
        let left_rows = self.rejected_rows || (self.skipped_rows && keeps_newer);
        self.is_later
            && !left_rows
            && Mode::from_word(&self.mode).is_some_and(|mode| mode != Mode::Append)
    }
}

/// Whether a key in the load's files may have kept the row that it had before.
fn left_earlier_rows(load: &LoadRecord, keeps_newer: bool) -> bool {
    let mode = Mode::from_word(&load.mode);
    let keeps_rows =
        matches!(mode, Some(Mode::Append) | None) || (mode == Some(Mode::Merge) && keeps_newer);
    let kept_present_keys = load.rows.skipped > 0 && keeps_rows;
    (kept_present_keys || load.rows.rejected > 0)
        && !load.found_empty
        && mode != Some(Mode::Replace)
}

/// Those of `others`, which are oldest first, that may have written a row with a key of `load`'s.
pub fn overlapping_loads<'a>(
    load: &LoadRecord,
    others: &'a [OtherLoad],
    keeps_newer: bool,
) -> &'a [OtherLoad] {
    let earlier = others.iter().take_while(|other| !other.is_later).count();
    let first = others[..earlier]
        .iter()
        .rposition(OtherLoad::began_afresh)
        .unwrap_or(0);
    &others[if left_earlier_rows(load, keeps_newer) {
        first
    } else {
        earlier
    }..]
}

/// What the files and the ledger cannot settle.
pub fn doubts(load: &LoadRecord, others: &[OtherLoad], keeps_newer: bool) -> Vec<Finding> {
    let RowCounts {
        skipped, rejected, ..
    } = load.rows;
    let has_history = others
        .iter()
        .any(|other| !other.is_later && other.began_afresh());
    let other_writers = (left_earlier_rows(load, keeps_newer) && !has_history).then(|| {
        let message = format!(
            "the load passed over {}, and the table had rows that no load wrote; \
             one of those that holds exactly the start of a file's value is restored too",
            plural(skipped + rejected, "row")
        );
        Finding::warning(Code::UnknownRows, message)
    });
    let set_aside = (rejected > 0).then(|| {
        let message = format!(
            "the load set {} aside; long values there count as skipped",
            plural(rejected, "row")
        );
        Finding::note(Code::NeverLoaded, message)
    });
    other_writers.into_iter().chain(set_aside).collect()
}

/// What becomes of one key's trimmed value.
#[derive(Debug, Clone, Copy, PartialEq, Eq, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub enum RestoreOutcome {
    Restore,
    Later,
    Changed,
    Ambiguous,
}

impl Choice for RestoreOutcome {
    /// Why values are skipped. Of those with one key, only one can be restored.
    fn meaning(self) -> &'static str {
        match self {
            Self::Restore => "another row in the files has the same key",
            Self::Later => "a later load has written the row, and is the one to restore",
            Self::Changed => "the table does not hold the trimmed value",
            Self::Ambiguous => "several values in the files have the same key and start",
        }
    }
}

/// The trimmed column, if it now has room for the longest value.
pub fn widened(table: &Table, trim: &Trimmed) -> Option<usize> {
    table.position(&trim.column).filter(|&index| {
        let ty = &table.columns[index].ty;
        ty.is_text()
            && ty
                .limit()
                .is_none_or(|limit| u64::from(limit) >= trim.longest)
    })
}

/// The refusal of a restore that cannot tell the rows apart.
pub fn no_key(message: String) -> Finding {
    Finding::refusal(
        Code::NoKeyToRestoreBy,
        message,
        "Columns of the files have to identify the rows.",
    )
    .remedy(Setting::Key(Vec::new()))
}

/// The key to find rows by, where the operator names none.
pub fn known_key<'a>(
    load: &'a LoadRecord,
    spec: Option<&'a TableSpec>,
    table: &'a Table,
) -> Option<&'a [String]> {
    let stated = [
        Some(load.key.as_slice()),
        spec.map(|spec| spec.key.as_slice()),
        table.primary_key(),
    ];
    let unique = table.keys.iter().map(|key| key.columns.as_slice());
    stated
        .into_iter()
        .flatten()
        .chain(unique)
        .find(|key| !key.is_empty())
}

/// Rules that read only the key and the trimmed columns, and find too long what the load found too
/// long.
pub fn narrowed(rules: &Rules, trims: &[(usize, &Trimmed)]) -> Result<(Rules, Vec<Widened>)> {
    if let Some((_, trim)) = trims.iter().find(|(index, _)| rules.key.contains(index)) {
        let message = format!(
            "{} was trimmed, so it cannot tell {} apart",
            trim.column,
            plural(trim.rows, "row")
        );
        return Err(Error::new(Code::NoKey, message)
            .hint("Other columns have to identify the rows.")
            .remedy(Setting::Key(Vec::new())));
    }
    let keys = rules
        .key
        .iter()
        .map(|&index| (index, rules.column(index).ty.clone(), Overflow::Reject));
    let texts = trims.iter().map(|(index, trim)| {
        (
            *index,
            ColumnType::Varchar(Some(trim.limit)),
            Overflow::Trim,
        )
    });
    let (columns, column_rules) = (keys.chain(texts))
        .map(|(index, ty, overflow)| {
            let identifies = rules.key.contains(&index);
            let strip_nul = rules.columns[index].strip_nul;
            let accepted = rules.columns[index]
                .accepted
                .iter()
                .filter(|_| identifies)
                .cloned()
                .collect();
            let rule = ColumnRule {
                is_trimmed_by_default: false,
                overflow,
                identifies,
                strip_nul,

                required: false,
                accepted,
            };
            (Column::plain(rules.column(index).name.clone(), ty), rule)
        })
        .unzip();
    let widened = (rules.key.len()..)
        .zip(trims)
        .map(|(column, (index, trim))| Widened {
            column,
            was: trim.limit,
            padded: trim.padded,
            is: rules.column(*index).ty.limit(),
        });
    let narrowed = Rules {
        table: Table {
            columns,
            keys: Vec::new(),
            ..rules.table.clone()
        },
        key: (0..rules.key.len()).collect(),
        latest_by: None,
        changes: None,
        // What cannot be converted was never loaded, so there is no row for it to be restored to.
        bad_records: BadRecords::Reject,
        columns: column_rules,
        ..rules.clone()
    };
    Ok((narrowed, widened.collect()))
}
