//! One script with every `ALTER` that is needed, for a person to run. dunnage never runs it.

use std::collections::BTreeMap;

use crate::context::{Context, Job};
use crate::model::error::Result;
use crate::model::schema::names::TableRef;
use crate::model::schema::table::NewColumn;
use crate::model::schema::table::Widening;
use crate::model::schema::types::ColumnType;
use crate::sql::rows::catalog::ViewRow;
use crate::warehouse::{Purpose, catalog};

/// What has to change in one table.
#[derive(Debug, Clone)]
pub struct Alterations {
    pub table: TableRef,
    pub widenings: Vec<Widening>,
    pub new_columns: Vec<NewColumn>,
}

/// Empty if every column is wide enough by now.
pub async fn write(context: &Context, wanted: &[Alterations], job: &Job) -> Result<String> {
    job.doing("Reading the catalog");
    let session = context.connect(Purpose::Read, job).await?;
    let sql = session.sql();
    let mut alters: Vec<String> = Vec::new();
    let mut views: BTreeMap<u32, ViewRow> = BTreeMap::new();
    let mut knows_views = true;
    for alterations in wanted {
        let table = catalog::table(&session, &alterations.table).await?;
        let mut longest: BTreeMap<&str, u64> = BTreeMap::new();
        for widening in &alterations.widenings {
            let known = longest.entry(&widening.column).or_default();
            *known = widening.longest.max(*known);
        }
        let mut retyped = Vec::new();
        for column in &table.columns {
            let needed = longest.get(column.name.as_str()).copied().unwrap_or(0);
            if column
                .ty
                .limit()
                .is_some_and(|limit| u64::from(limit) < needed)
            {
                alters.push(sql.widen(table.name(), column, needed).into());
                retyped.push(column.name.as_str());
            }
        }
        for NewColumn { name, ty } in &alterations.new_columns {
            let ty = ColumnType::parse(ty);
            // The type comes from the ledger, and text that is no known type must not become SQL.
            if table.position(name).is_none() && !matches!(ty, ColumnType::Unsupported(_)) {
                alters.push(sql.add_column(table.name(), name, &ty).into());
            }
        }
        if retyped.is_empty() {
            continue;
        }
        let Some(query) = sql.dependent_views(table.summary.id, &retyped) else {
            knows_views = false;
            continue;
        };
        // A view of two altered tables is made again once, after all that it reads.
        for view in session.fetch(&query).await? {
            let depth = views
                .get(&view.view_id)
                .map_or(0, |known| known.depth)
                .max(view.depth);
            views.insert(view.view_id, ViewRow { depth, ..view });
        }
    }
    let mut views: Vec<ViewRow> = views.into_values().collect();
    views.sort_by_key(|view| view.depth);
    Ok(script(alters, views, knows_views))
}

fn script(alters: Vec<String>, views: Vec<ViewRow>, knows_views: bool) -> String {
    let mut lines: Vec<String> = Vec::new();
    if !knows_views {
        lines.push(
            "-- Run each statement on its own, outside a transaction. If a view is in the way,"
                .into(),
        );
        lines.push(
            "-- keep its text from SHOW VIEW, drop it, and create it again afterwards.".into(),
        );
    }
    if views.is_empty() {
        lines.extend(alters);
    } else {
        lines.push(
            "-- Views read these columns, so they are dropped and made again as they were.".into(),
        );
        lines.push("BEGIN;".into());
        lines.extend(views.iter().rev().map(|view| view.drop_statement.clone()));
        lines.extend(alters);
        lines.extend(views.into_iter().flat_map(|view| view.create_statements.0));
        lines.push("COMMIT;".into());
    }
    lines.into_iter().map(|line| line + "\n").collect()
}
