//! A plain model of a lake and its table, which says what each command has to leave. It shares no
//! code with the product.

use std::collections::{BTreeMap, BTreeSet};

pub const NARROW: usize = 5;

/// One state of one ID. Everything else about the row follows from these two.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Row {
    pub id: i64,
    pub version: i64,
}

impl Row {
    /// A third are too long for the narrow column, and no two versions begin alike.
    pub fn note(self) -> String {
        let tail = if (self.id + self.version) % 3 == 0 {
            format!(" and the rest of {}", self.id)
        } else {
            String::new()
        };
        format!("v{}{tail}", self.version)
    }
}

#[derive(Debug, Clone)]
pub struct File {
    pub day: i64,
    pub rows: Vec<Row>,
    /// Tells a file from an earlier one of the same name.
    pub upload: u64,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Stored {
    pub row: Row,
    pub day: i64,
    pub note: String,
    /// The step that last wrote it.
    pub step: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Command {
    Append { has_key: bool },
    Merge { day: i64 },
    Replace,
    ReplacePartition { day: i64 },
    Replay,
    Repair,
}

#[derive(Debug, Clone, Default)]
pub struct Model {
    pub lake: BTreeMap<String, File>,
    pub table: Vec<Stored>,
    /// Whether the schema file has a key, and says that the highest version wins.
    pub is_keyed: bool,
    pub is_wide: bool,
    /// The uploads that loads have taken, each with its day.
    seen: BTreeSet<(i64, u64)>,
}

impl Stored {
    fn looks_like(&self, other: &Self) -> bool {
        (self.row, self.day, &self.note) == (other.row, other.day, &other.note)
    }
}

/// Takes one copy of each of `rows` out of `table`, and returns those that it lacked.
fn take_out(table: &mut Vec<Stored>, rows: &[Stored]) -> Vec<Stored> {
    let lacks = |row: &&Stored| {
        let at = table.iter().position(|stored| stored.looks_like(row));
        at.map(|at| table.remove(at)).is_none()
    };
    rows.iter().filter(lacks).cloned().collect()
}

impl Model {
    /// What undoing the load that led from `before` to `after` leaves. `None` if a row that it
    /// wrote is gone, so that the undo has to refuse. What has been seen is right only if no load
    /// has committed since.
    pub fn undone(&self, before: &Self, after: &Self) -> Option<Self> {
        let mut written = after.table.clone();
        let former = take_out(&mut written, &before.table);
        let mut next = Self {
            seen: before.seen.clone(),
            ..self.clone()
        };
        take_out(&mut next.table, &written)
            .is_empty()
            .then_some(())?;
        next.table.extend(former);
        Some(next)
    }
    pub fn has_repeated_ids(&self) -> bool {
        self.ids().len() < self.table.len()
    }

    fn ids(&self) -> BTreeSet<i64> {
        self.table.iter().map(|stored| stored.row.id).collect()
    }

    /// The table as the server prints it, sorted as text.
    pub fn printed(&self) -> Vec<String> {
        let print =
            |it: &Stored| format!("{}|{}|{}|{}", it.row.id, it.row.version, it.note, it.day);
        let mut rows: Vec<String> = self.table.iter().map(print).collect();
        rows.sort();
        rows
    }

    fn files_for(&self, command: Command) -> Vec<&File> {
        let is_read = |file: &&File| match command {
            Command::Append { .. } => !self.seen.contains(&(file.day, file.upload)),
            Command::Merge { day } | Command::ReplacePartition { day } => file.day == day,
            Command::Replace | Command::Replay | Command::Repair => true,
        };
        self.lake.values().filter(is_read).collect()
    }

    fn incoming(&self, command: Command, step: usize) -> Vec<Stored> {
        let store = |row: Row, day: i64| {
            let note = row
                .note()
                .chars()
                .take(if self.is_wide { usize::MAX } else { NARROW })
                .collect();
            Stored {
                row,
                day,
                note,
                step,
            }
        };
        let files = self.files_for(command).into_iter();
        let mut rows: Vec<Stored> = files
            .flat_map(|file| file.rows.iter().map(|&row| store(row, file.day)))
            .collect();
        if self.is_keyed
            || matches!(
                command,
                Command::Append { has_key: true }
                    | Command::Merge { .. }
                    | Command::Replay
                    | Command::Repair
            )
        {
            rows.sort_by_key(|stored| (stored.row.id, -stored.row.version));
            rows.dedup_by_key(|stored| stored.row.id);
        }
        rows
    }

    /// What `command` leaves if it ends well, and whether it has a good reason to refuse.
    pub fn after(&self, command: Command, step: usize) -> (Self, bool) {
        let incoming = self.incoming(command, step);
        let ids = self.ids();
        let mut next = self.clone();
        let may_refuse = match command {
            Command::Append { .. } | Command::Replay => {
                let would_double = command == Command::Append { has_key: false }
                    && !self.is_keyed
                    && incoming.iter().any(|stored| ids.contains(&stored.row.id));
                let has_no_files = self.lake.is_empty();
                next.table.extend(
                    incoming
                        .into_iter()
                        .filter(|stored| !ids.contains(&stored.row.id)),
                );
                would_double || has_no_files
            }
            Command::Merge { .. } => {
                let has_no_rows = incoming.is_empty();
                for row in incoming {
                    match next
                        .table
                        .iter_mut()
                        .find(|stored| stored.row.id == row.row.id)
                    {
                        Some(stored) if self.is_keyed && stored.row.version > row.row.version => {}
                        Some(stored) => *stored = row,
                        None => next.table.push(row),
                    }
                }
                has_no_rows || self.has_repeated_ids()
            }
            Command::Repair => {
                let is_better = |stored: &&Stored, row: &Stored| {
                    stored.row.id == row.row.id
                        && (stored.looks_like(row)
                            || (self.is_keyed && stored.row.version > row.row.version))
                };
                let repaired = |row: &Stored| {
                    let better = self.table.iter().filter(|stored| is_better(stored, row));
                    better
                        .max_by_key(|stored| stored.row.version)
                        .unwrap_or(row)
                        .clone()
                };
                next.table = incoming.iter().map(repaired).collect();
                if next.printed() == self.printed() {
                    return (self.clone(), incoming.is_empty());
                }
                incoming.is_empty()
            }
            Command::Replace | Command::ReplacePartition { .. } => {
                let stays = |day: i64| {
                    command != Command::Replace && command != Command::ReplacePartition { day }
                };
                next.table.retain(|stored| stays(stored.day));
                next.seen.retain(|(day, _)| stays(*day));
                next.table.extend(incoming.iter().cloned());
                incoming.is_empty()
            }
        };
        if command != Command::Replay {
            next.seen.extend(
                self.files_for(command)
                    .iter()
                    .map(|file| (file.day, file.upload)),
            );
        }
        (next, may_refuse)
    }

    /// What restoring the load of `step` leaves. Another load's row may be made whole too, where
    /// `actual` shows it so, since a row does not say who wrote it.
    pub fn restored(&self, step: usize, actual: &[String]) -> Self {
        let mut next = self.clone();
        for stored in &mut next.table {
            let Row { id, version } = stored.row;
            if stored.step == step
                || actual.contains(&format!(
                    "{id}|{version}|{}|{}",
                    stored.row.note(),
                    stored.day
                ))
            {
                stored.note = stored.row.note();
            }
        }
        next
    }
}
