//! Which table a feed is for, by their names and their columns. A doubt is left to a person.

use std::collections::{BTreeMap, HashSet};

use super::sample::FeedSample;
use crate::context::Context;
use crate::model::error::Result;
use crate::model::load::mapping::is_bookkeeping;
use crate::model::load::undo::KeptTable;
use crate::model::schema::names::{TableName, loosely};
use crate::model::schema::table::TableKind;
use crate::model::source::location::Location;
use crate::model::text::{plural, some_of};
use crate::warehouse::Session;
use crate::warehouse::catalog;

const MAX_COLUMNS_READ: usize = 2_000_000;
/// Fewer columns are the same in two tables by chance.
const MIN_COLUMNS: usize = 3;

/// The warehouse's tables, each with its columns as [`loosely`] spells them.
pub struct Catalog(BTreeMap<TableName, HashSet<String>>);

/// How like the feed's name a table's is, least first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Likeness {
    Unlike,
    /// As `orders` is like `order` and `stg_orders`.
    Similar,
    Same,
    /// The folder above is named as the table's schema, too.
    SameWithSchema,
}

/// The table that a feed is taken to be for.
pub struct Candidate {
    pub table: TableName,
    pub likeness: Likeness,
}

fn likeness(source: &Location, table: &TableName) -> Likeness {
    let stem = |place: &Location| loosely(place.name().split('.').next().unwrap_or_default());
    let feed = stem(source);
    let above = source
        .parent()
        .map(|parent| stem(&parent))
        .unwrap_or_default();
    let name = loosely(&table.name);
    let schema = loosely(&table.schema);
    let [short_feed, short_name] = [&feed, &name].map(|name| name.trim_end_matches('s'));
    let spelled_out = loosely(source.name());
    if (feed == name && above == schema) || spelled_out == format!("{schema}{name}") {
        Likeness::SameWithSchema
    } else if feed == name || format!("{above}{feed}") == name {
        Likeness::Same
    } else if above == name
        || (short_feed.len().min(short_name.len()) >= 3
            && (short_name.contains(short_feed) || short_feed.contains(short_name)))
    {
        Likeness::Similar
    } else {
        Likeness::Unlike
    }
}

impl Catalog {
    pub async fn read(context: &Context, session: &Session) -> Result<Self> {
        let ledger = &context.settings.ledger_schema;
        let own = [ledger.clone(), KeptTable::schema(ledger)];
        let tables = catalog::tables(session).await?.into_iter();
        let tables = tables
            .filter(|table| table.kind == TableKind::Table && !own.contains(&table.name.schema));
        let mut all: BTreeMap<TableName, HashSet<String>> =
            tables.map(|table| (table.name, HashSet::new())).collect();
        for row in session
            .fetch(&session.sql().all_columns(MAX_COLUMNS_READ))
            .await?
        {
            let table = TableName {
                schema: row.schema_name,
                name: row.table_name,
            };
            all.entry(table)
                .and_modify(|columns| _ = columns.insert(loosely(&row.column_name)));
        }
        Ok(Self(all))
    }

    pub fn names(&self) -> impl Iterator<Item = &TableName> {
        self.0.keys()
    }

    /// The error says why there is none.
    pub fn table_for(&self, feed: &FeedSample) -> std::result::Result<Candidate, String> {
        let is_data = |name: &&String| !feed.partitions.contains(name) && !is_bookkeeping(name);
        let own: Vec<String> = feed
            .column_names()
            .filter(is_data)
            .map(|name| loosely(name))
            .collect();
        let all: Vec<String> = feed.column_names().map(|name| loosely(name)).collect();
        let mut fitting = Vec::new();
        let mut namesake = None;
        for (table, columns) in &self.0 {
            let shared = own.iter().filter(|name| columns.contains(*name)).count();
            let filled = all.iter().filter(|name| columns.contains(*name)).count();
            let likeness = likeness(&feed.source, table);
            let fits = match likeness {
                Likeness::Same | Likeness::SameWithSchema => shared * 2 > own.len(),
                Likeness::Similar => shared * 5 >= own.len() * 4 && filled * 2 >= columns.len(),
                Likeness::Unlike => {
                    shared == own.len() && shared >= MIN_COLUMNS && filled * 10 >= columns.len() * 7
                }
            };
            if fits && shared > 0 {
                fitting.push(((likeness, shared), table));
            } else if likeness >= Likeness::Same {
                namesake = Some(format!(
                    "{table} has its name, but only {shared} of its {}",
                    plural(own.len(), "column")
                ));
            }
        }
        let best = fitting.iter().map(|(score, _)| *score).max();
        fitting.retain(|(score, _)| Some(*score) == best);
        match (fitting.as_slice(), namesake) {
            ([] | [((Likeness::Unlike, _), _), ..], Some(namesake)) => Err(namesake),
            ([], None) => Err("no table has its name or its columns".into()),
            ([((likeness, _), table)], _) => Ok(Candidate {
                table: (*table).clone(),
                likeness: *likeness,
            }),
            (several, _) => Err(format!(
                "it fits {} equally well",
                some_of(several.iter().map(|(_, table)| table))
            )),
        }
    }
}
