//! Finding the rows that only the server can tell are bad, so that they fall under the load's
//! policy with their file and row. Otherwise the first of them would fail Publish.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use arrow_array::{ArrayRef, BooleanArray};
use bytes::Bytes;
use futures_util::stream::{self, BoxStream, StreamExt};

use super::{Inspection, Prepared};
use crate::formats::conform::{Cut, conform};
use crate::model::error::{Code, Finding, Result};
use crate::model::load::breach::Breach;
use crate::model::load::changes::ChangeKind;
use crate::model::load::mapping::{Mapping, Origin};
use crate::model::load::mode::{BadRecords, LoadKind};
use crate::model::load::rejects::RowNumbers;
use crate::model::load::rules::Rules;
use crate::model::schema::table::Column;
use crate::model::schema::types::ColumnType;
use crate::model::source::object::RowPosition;
use crate::model::source::snapshot::SourceFile;
use crate::pipeline::rows::ScanSummary;
use crate::source::scan::scan;
use crate::sql::rows::catalog::ConstraintRow;
use crate::sql::{self, ConstraintTrial, Query};
use crate::warehouse::{Purpose, Session, copy};

/// An enum's labels are known here.
fn is_parsed_by_server(column: &Column) -> bool {
    matches!(column.ty, ColumnType::Parsed(_)) && column.labels.is_empty()
}

/// The trial of one load's rows.
struct Trial<'a> {
    session: &'a Session,
    sql: &'a dyn ConstraintTrial,
    rules: &'a Rules,
    scan: &'a ScanSummary,
    /// By the index of the file.
    breaches: BTreeMap<usize, Vec<Breach>>,
}

impl<'a> Trial<'a> {
    /// The columns that a constraint reads, if the files supply them all.
    fn columns_of(&self, constraint: &ConstraintRow) -> Option<Vec<usize>> {
        let supplied = self.scan.supplied();
        let names = constraint
            .columns
            .0
            .iter()
            .chain(&constraint.own_referenced.0);
        names
            .map(|name| {
                self.rules
                    .table
                    .position(name)
                    .filter(|index| supplied.contains(index))
            })
            .collect()
    }

    fn described(&self, columns: impl IntoIterator<Item = usize>) -> Vec<&'a Column> {
        let columns: BTreeSet<usize> = columns.into_iter().collect();
        columns
            .into_iter()
            .map(|index| self.rules.column(index))
            .collect()
    }

    /// Whether a NULL here may stand for a default, a stored value or a bad one.
    fn is_uncertain(&self, index: usize) -> bool {
        let stats = self.scan.row_stats.columns.get(&index);
        !self.scan.is_in_every_file(index)
            || self
                .breaches
                .values()
                .flatten()
                .any(|breach| breach.column == index)
            || stats.is_some_and(|it| {
                it.omitted + it.unavailable + it.bad.count + it.untrimmable.count > 0
            })
    }

    async fn record(&mut self, query: &Query<i64>, breach: Breach) -> Result<()> {
        let mut files: BTreeMap<usize, RowNumbers> = BTreeMap::new();
        let each = |packed: i64| {
            let position = RowPosition::unpack(packed);
            files
                .entry(position.object)
                .or_default()
                .insert(position.row);
            Ok(())
        };
        self.session.fetch_each(query, each).await?;
        for (file, rows) in files {
            self.breaches.entry(file).or_default().push(Breach {
                rows,
                ..breach.clone()
            });
        }
        Ok(())
    }

    async fn try_type(&mut self, index: usize) -> Result<()> {
        let column = self.rules.column(index);
        let (function, query) = self.sql.unparsed(column);
        self.session.execute(&function).await?;
        let reason = format!("is not taken for {} by the server", column.declared);
        self.record(
            &query,
            Breach {
                column: index,
                is_of_one_column: true,
                reason,
                rows: RowNumbers::default(),
            },
        )
        .await
    }

    async fn try_constraint(
        &mut self,
        constraint: &ConstraintRow,
        columns: &[usize],
    ) -> Result<()> {
        let uncertain = self.described(
            columns
                .iter()
                .copied()
                .filter(|&index| self.is_uncertain(index)),
        );
        let Some(query) = self.sql.breaking(
            constraint,
            &self.described(columns.iter().copied()),
            &uncertain,
        ) else {
            return Ok(());
        };
        let name = &constraint.name;
        let breach = Breach {
            column: columns[0],
            is_of_one_column: constraint.columns.0.len() == 1,
            reason: match &constraint.parent {
                Some(parent) => {
                    format!("has no row in {parent}, as the foreign key {name} requires")
                }
                None => format!("breaks the CHECK {name}"),
            },
            rows: RowNumbers::default(),
        };
        self.record(&query, breach).await
    }
}

impl Inspection<'_> {
    /// Gives each file its breaches, and returns whether there are any.
    pub(super) async fn find_breaches(
        &mut self,
        prepared: &Prepared,
        files: &mut [SourceFile],
        scan: &ScanSummary,
    ) -> Result<bool> {
        let rules = &prepared.rules;
        let needs_trial = |index: usize| {
            rules.column(index).is_constrained || is_parsed_by_server(rules.column(index))
        };
        let is_wanted = rules.kind != LoadKind::Restore
            && scan.row_stats.surviving() > 0
            && scan.supplied().into_iter().any(needs_trial);
        let Some(sql) = self.dialect.constraint_trial().filter(|_| is_wanted) else {
            return Ok(false);
        };
        self.job
            .doing("Trying the rows against the table's constraints");
        let lock_timeout = self.request.lock_timeout;
        let session = &self
            .context
            .connect(Purpose::Compare { lock_timeout }, self.job)
            .await?;
        let mut trial = Trial {
            session,
            sql,
            rules,
            scan,
            breaches: BTreeMap::new(),
        };
        match self.run_trial(&mut trial, prepared, files).await {
            // Publish still holds every row to the constraints.
            Err(failure)
                if [
                    Code::PermissionDenied,
                    Code::ReadOnlyServer,
                    Code::Warehouse,
                ]
                .contains(&failure.code) =>
            {
                let message = "the table's constraints could not be tried before Publish";
                self.findings.push(
                    Finding::note(Code::NotCompared, message.into()).examples([failure.message]),
                );
            }
            outcome => outcome?,
        }
        let has_breaches = !trial.breaches.is_empty();
        for (file, breaches) in trial.breaches {
            files[file].breaches = Arc::new(breaches);
        }
        Ok(has_breaches)
    }

    async fn run_trial(
        &self,
        trial: &mut Trial<'_>,
        prepared: &Prepared,
        files: &[SourceFile],
    ) -> Result<()> {
        let Trial {
            session,
            sql,
            rules,
            ..
        } = *trial;
        // A trigger may put a row right before it is checked, and a diff writes nothing.
        let is_enforced = rules.kind != LoadKind::Diff
            && !rules
                .table
                .side_effects
                .iter()
                .any(|effect| effect.on_insert);
        let mut constraints = session
            .fetch(&sql.constraints(rules.table.summary.id))
            .await?;
        constraints.retain(|_| is_enforced);
        let constraints: Vec<(Vec<usize>, ConstraintRow)> = constraints
            .into_iter()
            .filter_map(|constraint| Some((trial.columns_of(&constraint)?, constraint)))
            .collect();
        let domains = constraints
            .iter()
            .filter(|(_, constraint)| constraint.condition.is_none());
        let mut typed = trial.scan.supplied();
        typed.retain(|&index| is_parsed_by_server(rules.column(index)));
        typed.extend(domains.flat_map(|(columns, _)| columns));
        let mut tried = typed.clone();
        tried.extend(constraints.iter().flat_map(|(columns, _)| columns));
        if tried.is_empty() {
            return Ok(());
        }
        let [create, copy] = sql.fill(&trial.described(tried.iter().copied()));
        session.execute(sql::BEGIN).await?;
        session.execute(&create).await?;
        session
            .copy_in(&copy, self.tried_rows(prepared, files, tried))
            .await?;
        for index in typed {
            trial.try_type(index).await?;
        }
        for (columns, constraint) in &constraints {
            trial.try_constraint(constraint, columns).await?;
        }
        session.execute(sql::ROLLBACK).await.map(drop)
    }

    /// The `tried` columns as the table would get them, for a COPY.
    fn tried_rows(
        &self,
        prepared: &Prepared,
        files: &[SourceFile],
        tried: BTreeSet<usize>,
    ) -> BoxStream<'static, Result<Bytes>> {
        let rules = Rules {
            bad_records: BadRecords::Fail,
            ..prepared.rules.clone()
        };
        let files = files.iter().cloned().enumerate().collect();
        let rows = scan(&prepared.opener, files, self.job, move |split, emit| {
            let mut mapping = Mapping::new(&rules, split.file.columns(), &split.source.partition);
            if split.source.rows.is_all() && rules.changes.is_none() {
                mapping.inputs.retain(|index, _| tried.contains(index));
            }
            for &index in &tried {
                mapping.inputs.entry(index).or_insert(Origin::Folder(None));
            }
            let types = tried.iter().map(|&index| &rules.column(index).ty);
            let types: Vec<&ColumnType> = types.chain([&ColumnType::Boolean]).collect();
            split.read(&mapping.file_columns(), |batch, first| {
                let conformed = conform(batch, first, &mapping, split.policy(&rules, Cut::All))?;
                let is_delete = |row: usize| {
                    Some(
                        conformed
                            .changes
                            .get(row)
                            .is_some_and(|change| change.kind == ChangeKind::Delete),
                    )
                };
                let deletes: BooleanArray = (0..conformed.positions.len()).map(is_delete).collect();
                let columns = mapping
                    .inputs
                    .keys()
                    .zip(&conformed.columns)
                    .filter(|(index, _)| tried.contains(index));
                let columns: Vec<ArrayRef> = columns
                    .map(|(_, array)| array.clone())
                    .chain([Arc::new(deletes) as ArrayRef])
                    .collect();
                emit(copy::encode(
                    &columns,
                    &types,
                    &conformed.positions,
                    Some(0),
                ))
            })
        });
        stream::iter([Ok(copy::HEADER)])
            .chain(rows)
            .chain(stream::iter([Ok(copy::TRAILER)]))
            .boxed()
    }
}
