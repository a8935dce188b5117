//! Applying a feed of changes. Verify leaves each key with at most a delete and the row that
//! follows it. Publish drops what is outdated, does the deletes, and merges the rest.
//!
//! The ledger's `changes` holds the order of each change that was applied, by a hash of its key.
//! Nothing else could tell that a row was deleted after the record that would bring it back.

use super::ledger::{loads_into, stands, text_type};
use super::merge;
use super::writer::{KEPT, POSITION_COLUMN, Writer, task, where_all};
use crate::model::load::changes::{ChangeKind, MAX_ORDER_CHARS, POSITION_DIGITS};
use crate::model::load::plan::{Action, RowOutcome, Task};
use crate::model::schema::types::ColumnType;
use crate::sql::fragment::Ident;
use crate::sql::{Fragment, Syntax};

pub fn create_changes(syntax: &(impl Syntax + ?Sized), schema: &str) -> Fragment {
    sql!(
        "CREATE TABLE {}.changes (
  load_id {id} NOT NULL, key_hash {id} NOT NULL, change_order {} NOT NULL,
  is_delete boolean NOT NULL, PRIMARY KEY (key_hash, load_id))",
        Ident::new(schema),
        text_type(syntax, MAX_ORDER_CHARS as u32),
        id = text_type(syntax, 64),
    )
}

/// The parts of a staged row's marks, as [`Change::marks`](crate::model::load::changes::Change)
/// writes them.
impl Writer<'_> {
    fn change_mark(self, offset: usize, length: usize) -> Fragment {
        sql!(
            "substring({KEPT}, {}, {length})",
            self.plan.partial.len() + 1 + offset,
            KEPT,
            length
        )
    }

    fn is_change(self, kind: ChangeKind) -> Fragment {
        sql!("{} = '{}'", self.change_mark(0, 1), kind.mark())
    }

    fn one_if(self, kind: ChangeKind) -> Fragment {
        sql!("CASE WHEN {} THEN 1 ELSE 0 END", self.is_change(kind))
    }

    fn change_position(self) -> Fragment {
        self.change_mark(2, POSITION_DIGITS)
    }

    fn change_order(self) -> Fragment {
        self.change_mark(2 + POSITION_DIGITS, MAX_ORDER_CHARS)
    }

    fn by_key(self) -> Fragment {
        sql!("PARTITION BY {}", self.staged_list(&self.plan.rules.key))
    }

    /// A window over a key's changes, from the last.
    fn latest_first(self) -> Fragment {
        sql!(
            "{} ORDER BY {} DESC, {}, {} DESC",
            self.by_key(),
            self.change_order(),
            self.one_if(ChangeKind::FullLoad),
            self.change_position()
        )
    }

    /// It takes in the fields of the order, since orders by other fields cannot be compared.
    fn key_hash(self) -> Fragment {
        let rules = &self.plan.rules;
        let fields = rules.changes.iter().flat_map(|changes| &changes.order);
        let fields: Vec<String> = fields.map(|(field, _)| field.to_lowercase()).collect();
        let fields = (
            sql!("{}::varchar", self.syntax.literal(&fields.join(","))),
            &ColumnType::Varchar(None),
        );
        let key = rules
            .key
            .iter()
            .map(|&index| (self.staged(index), &self.column(index).ty));
        self.syntax
            .fingerprint(&key.chain([fields]).collect::<Vec<_>>())
    }

    /// As far as the files have it. Those of deletes alone need not.
    fn stored_order(self) -> Vec<usize> {
        let staged = self.plan.columns();
        let order = self
            .plan
            .rules
            .changes
            .iter()
            .flat_map(|changes| changes.stored_order.clone());
        order.take_while(|index| staged.contains(index)).collect()
    }

    /// Whether the table's row `t` is newer than the staged one, by its own columns.
    fn is_overtaken(self) -> Fragment {
        let later = |rest: Fragment, index: usize| {
            sql!(
                "(t.{name} > {staged} OR (t.{name} = {staged} AND {rest}))",
                name = self.name(index),
                staged = self.staged(index),
                rest
            )
        };
        let order = self.stored_order();
        let has_none = order.first().map(|&first| {
            sql!(
                " OR (t.{} IS NOT NULL AND {} = '' AND NOT {})",
                self.name(first),
                self.change_order(),
                self.is_change(ChangeKind::Delete)
            )
        });
        order.into_iter().rev().fold("false".into(), later) + &has_none.unwrap_or_default()
    }
}

/// A further condition on staged rows, since a delete has no values.
pub fn and_is_no_delete(writer: Writer) -> Fragment {
    let condition = writer
        .plan
        .has_deletes
        .then(|| sql!(" AND NOT {}", writer.is_change(ChangeKind::Delete)));
    condition.unwrap_or_default()
}

fn remove(writer: Writer, purpose: &str, outcome: RowOutcome, positions: Fragment) -> Task {
    task(
        purpose,
        Action::Count(outcome),
        sql!(
            "DELETE FROM {} WHERE {POSITION_COLUMN} IN (\n{positions})",
            writer.stage,
            POSITION_COLUMN,
            positions
        ),
    )
}

fn remove_deletes(writer: Writer) -> Task {
    task(
        "Leave the rows to be written",
        Action::Count(RowOutcome::Spent),
        sql!(
            "DELETE FROM {} WHERE {}",
            writer.stage,
            writer.is_change(ChangeKind::Delete)
        ),
    )
}

pub fn last_of_each_key(writer: Writer) -> Vec<Task> {
    let stage = writer.stage;
    let order = writer.change_order();
    let is_delete = writer.one_if(ChangeKind::Delete);
    // A delete that gives only its key comes after whatever the files have before it.
    let inherit = sql!(
        "UPDATE {stage} SET {KEPT} = {KEPT} || dunnage_order
FROM (SELECT {POSITION_COLUMN} AS dunnage_row, max({order}) OVER ({}
        ORDER BY {} DESC, {} ROWS UNBOUNDED PRECEDING) AS dunnage_order
      FROM {stage} s) earlier
WHERE dunnage_row = {POSITION_COLUMN} AND {order} = '' AND dunnage_order <> '' AND NOT {}",
        writer.by_key(),
        writer.one_if(ChangeKind::FullLoad),
        writer.change_position(),
        writer.is_change(ChangeKind::FullLoad),
        stage,
        KEPT,
        POSITION_COLUMN,
        order
    );
    let before_a_delete = sql!(
        "SELECT {POSITION_COLUMN} FROM (SELECT {POSITION_COLUMN}, {is_delete} AS dunnage_own,
  sum({is_delete}) OVER ({} ROWS UNBOUNDED PRECEDING) AS dunnage_deletes
FROM {stage} s) ranked WHERE dunnage_deletes > dunnage_own",
        writer.latest_first(),
        POSITION_COLUMN,
        is_delete,
        stage
    );
    let rank = sql!(
        "(1 - {is_delete}) * row_number() OVER ({})",
        writer.latest_first(),
        is_delete
    );
    let earlier = sql!(
        "SELECT {POSITION_COLUMN} FROM (SELECT {POSITION_COLUMN}, {rank} AS dunnage_rank
FROM {stage} s) ranked WHERE dunnage_rank > 1",
        POSITION_COLUMN,
        rank,
        stage
    );
    let mut tasks = vec![task(
        "Put the changes that have no order after those before them",
        Action::Run,
        inherit,
    )];
    tasks.extend(writer.plan.has_deletes.then(|| {
        remove(
            writer,
            "Drop the changes that a delete follows",
            RowOutcome::Duplicate,
            before_a_delete,
        )
    }));
    tasks.extend(merge::note_superseded(writer, &rank));
    tasks.push(remove(
        writer,
        "Keep the last change of each key",
        RowOutcome::Duplicate,
        earlier,
    ));
    tasks.extend(writer.plan.rules.compares().then(|| remove_deletes(writer)));
    tasks
}

/// The changes that this table's standing loads have applied.
fn applied(writer: Writer, ledger_has_changes: bool) -> Fragment {
    if !ledger_has_changes {
        return sql!(
            "SELECT ''::varchar AS key_hash, ''::varchar AS change_order, false AS is_delete, 0 \
             AS ordinal"
        );
    }
    let schema = Ident::new(&writer.plan.ledger_schema);
    let table = &writer.plan.rules.table;
    sql!(
        "SELECT key_hash, change_order, is_delete, ordinal
    FROM {schema}.changes JOIN {schema}.loads USING (load_id)
    WHERE {} AND {}",
        loads_into(writer.syntax, table.summary.id, &table.name().to_string()),
        stands(&schema),
        schema
    )
}

/// Counts the staged changes that have the same key and order as one that has been applied.
pub fn count_ties(writer: Writer) -> Fragment {
    sql!(
        "SELECT count(*) FROM (SELECT {} AS dunnage_key, {KEPT} FROM {} s) s
JOIN ({}) m ON m.key_hash = dunnage_key AND m.change_order = {}",
        writer.key_hash(),
        writer.stage,
        applied(writer, true),
        writer.change_order(),
        KEPT
    )
}

/// Of the changes without an order, those that apply all the same. Any other counts as the oldest.
fn is_taken_for_new(writer: Writer) -> Fragment {
    match writer.plan.rules.has_unordered_changes() {
        true => sql!("NOT {}", writer.is_change(ChangeKind::FullLoad)),
        false => writer.is_change(ChangeKind::Delete),
    }
}

/// For each row of `rows`: its position, its key's hash, whether it is a delete, whether the table
/// has its key, and whether a later change has overtaken it. A change that ties with the delete of
/// its key counts as the earlier, since a delete often carries the time of the last update.
fn judged(writer: Writer, rows: &Fragment, ledger_has_changes: bool) -> Fragment {
    let (join, stored, is_overtaken) = match writer.plan.creates {
        true => Default::default(),
        false => (
            sql!(
                "\n  LEFT JOIN (SELECT *, 1 AS dunnage_stored FROM {}) t ON {}",
                writer.table(),
                writer.any_same_key("t")
            ),
            Some(sql!("t.dunnage_stored")),
            Some(writer.is_overtaken()),
        ),
    };
    sql!(
        "SELECT {POSITION_COLUMN}, dunnage_key, {is_delete} AS dunnage_deletes,
  max(dunnage_stored) AS dunnage_stored,
  CASE WHEN max(dunnage_overtaken) = 1 THEN 1
    WHEN {order} = '' AND {is_taken_for_new} THEN 0
    WHEN {order} < max(m.change_order) THEN 1
    WHEN max(dunnage_stored) = 0 AND max(CASE WHEN m.is_delete THEN m.ordinal END) = max(m.ordinal)
      AND ({order} = max(m.change_order) OR ({is_full} AND min(m.change_order) = '')) THEN 1
    ELSE 0 END AS dunnage_outdated
FROM (SELECT s.{POSITION_COLUMN}, s.{KEPT}, {} AS dunnage_key, coalesce({}, 0) AS dunnage_stored,
    CASE WHEN {} THEN 1 ELSE 0 END AS dunnage_overtaken
  FROM {rows} s{join}) s
LEFT JOIN ({}) m ON m.key_hash = dunnage_key
GROUP BY {POSITION_COLUMN}, dunnage_key, {KEPT}",
        writer.key_hash(),
        stored.unwrap_or("0".into()),
        is_overtaken.unwrap_or("false".into()),
        applied(writer, ledger_has_changes),
        is_taken_for_new = is_taken_for_new(writer),
        is_delete = writer.one_if(ChangeKind::Delete),
        is_full = writer.is_change(ChangeKind::FullLoad),
        order = writer.change_order(),
        POSITION_COLUMN,
        KEPT,
        rows,
        join
    )
}

/// The same, where a delete is outdated too if the row after it is.
fn judged_by_key(writer: Writer, ledger_has_changes: bool) -> Fragment {
    sql!(
        "SELECT {POSITION_COLUMN}, dunnage_key, dunnage_deletes, dunnage_stored,
  greatest(dunnage_outdated, max(dunnage_outdated * (1 - dunnage_deletes))
    OVER (PARTITION BY dunnage_key)) AS dunnage_outdated
FROM ({}) judged",
        judged(writer, writer.stage, ledger_has_changes),
        POSITION_COLUMN
    )
}

/// The query of [`Action::CountChanges`].
pub fn count(writer: Writer, ledger_has_changes: bool) -> Task {
    let query = sql!(
        "SELECT coalesce(sum(outdated), 0) AS outdated, coalesce(sum(stored * deletes), 0) AS \
         deleted,
  coalesce(sum(writes * stored * (1 - deletes)), 0) AS updated,
  coalesce(sum(writes * (1 - stored * (1 - deletes))), 0) AS inserted
FROM (SELECT sum(dunnage_outdated) AS outdated, max(dunnage_stored) AS stored,
  max(dunnage_deletes * (1 - dunnage_outdated)) AS deletes,
  max((1 - dunnage_deletes) * (1 - dunnage_outdated)) AS writes
FROM ({}) judged GROUP BY dunnage_key) by_key",
        judged_by_key(writer, ledger_has_changes)
    );
    task(
        "Count what the changes will do",
        Action::CountChanges,
        query,
    )
}

/// A row of a full load needs no record where the table holds its order.
fn remember(writer: Writer) -> Task {
    let is_needed = match writer.stored_order().is_empty() {
        true => sql!("max({}) <> ''", writer.change_order()),
        false => sql!(
            "max({}) <> '' AND min({}) = 0",
            writer.change_order(),
            writer.one_if(ChangeKind::FullLoad)
        ),
    };
    let insert = sql!(
        "INSERT INTO {}.changes (load_id, key_hash, change_order, is_delete)
SELECT {}, dunnage_key, max({}), {is_gone}
FROM (SELECT {} AS dunnage_key, {KEPT} FROM {} s) s
GROUP BY dunnage_key HAVING {is_gone} OR ({is_needed})",
        Ident::new(&writer.plan.ledger_schema),
        writer.syntax.literal(&writer.plan.id.to_string()),
        writer.change_order(),
        writer.key_hash(),
        writer.stage,
        is_gone = sql!("min({}) = 1", writer.one_if(ChangeKind::Delete)),
        KEPT,
        is_needed
    );
    task(
        "Note each key's last change in the ledger",
        Action::Run,
        insert,
    )
}

/// With the lock held, all that comes before the merge.
pub fn apply(writer: Writer) -> Vec<Task> {
    if !writer.plan.applies_changes() {
        return Vec::new();
    }
    let outdated = |judged: Fragment| {
        sql!(
            "SELECT {POSITION_COLUMN} FROM ({judged}) judged WHERE dunnage_outdated = 1",
            POSITION_COLUMN,
            judged
        )
    };
    let mut tasks = vec![
        count(writer, true),
        remove(
            writer,
            "Drop the changes that later ones have overtaken",
            RowOutcome::Outdated,
            outdated(judged_by_key(writer, true)),
        ),
    ];
    if !writer.plan.partial.is_empty() {
        let superseded = writer.superseded();
        let positions = outdated(judged(writer, &superseded, true));
        let delete = sql!(
            "DELETE FROM {superseded} WHERE {POSITION_COLUMN} IN (\n{positions})",
            superseded,
            POSITION_COLUMN,
            positions
        );
        tasks.push(task(
            "Take no value from an earlier change that is outdated",
            Action::Run,
            delete,
        ));
    }
    tasks.push(remember(writer));
    if writer.plan.has_deletes {
        let (table, target) = writer.updated_table();
        let conditions = [
            writer.is_change(ChangeKind::Delete),
            writer.any_same_key(&target),
        ];
        let delete = sql!(
            "DELETE FROM {table} USING {} s{}",
            writer.stage,
            where_all(conditions),
            table
        );
        tasks.push(task(
            "Delete the rows that the changes delete",
            Action::Count(RowOutcome::Deleted),
            delete,
        ));
        tasks.push(remove_deletes(writer));
    }
    tasks
}
