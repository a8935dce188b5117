//! The table that holds a source's data, sized from all of it, or that a schema file describes.

use std::collections::BTreeMap;

use crate::context::Job;
use crate::model::error::{Code, Error, Finding, Result};
use crate::model::guards::columns::undecodable;
use crate::model::load::mapping::is_bookkeeping;
use crate::model::schema::engine::Engine;
use crate::model::schema::names::TableName;
use crate::model::schema::reading::Parse;
use crate::model::schema::source_type::SourceType;
use crate::model::schema::spec::FormatSettings;
use crate::model::schema::spec::TableSpec;
use crate::model::schema::table::{Column, Table, UniqueKey};
use crate::model::schema::types::ColumnType;
use crate::model::source::location::Location;
use crate::model::source::object::Object;
use crate::model::source::tables::FieldType;
use crate::model::text::count;
use crate::ops::profile::{ColumnProfile, Profile, ProfileInput, measure};
use crate::source::open::Opener;

/// Room for a column that has been all but empty so far.
const MIN_WIDTH: u64 = 16;

pub async fn profile(
    opener: &Opener,
    source: &Location,
    objects: &[Object],
    job: &Job,
) -> Result<Profile> {
    let source = source.clone();
    let opener = opener.clone();
    let files_listed = objects.len();
    measure(
        ProfileInput {
            source,
            opener,
            objects: objects.to_vec(),
            files_listed,
            limits: None,
        },
        job,
    )
    .await
}

pub async fn measured(
    opener: &Opener,
    source: &Location,
    objects: &[Object],
    name: TableName,
    engine: Engine,
    job: &Job,
) -> Result<(Table, Vec<Finding>)> {
    let profile = profile(opener, source, objects, job).await?;
    let mut findings = Vec::new();
    if profile.columns.is_empty() {
        let cause = profile
            .caveats()
            .into_iter()
            .next()
            .unwrap_or("it has no records".into());
        return Err(Error::new(
            Code::UnreadableFile,
            format!("{source} shows no columns: {cause}"),
        )
        .hint("Check how its files are written."));
    }
    findings.extend(
        profile
            .caveats()
            .into_iter()
            .map(|caveat| Finding::warning(Code::AsRead, caveat)),
    );
    let own = profile
        .columns
        .iter()
        .filter(|column| is_wanted(column, &profile, &opener.settings));
    for column in own.clone() {
        if let Some(SourceType::Unknown(ty)) = column
            .typed()
            .map(SourceType::stored)
            .find(|ty| matches!(ty, SourceType::Unknown(_)))
        {
            return Err(undecodable(&format!("column {}", column.name), ty).to_error());
        }
    }
    let mut columns: Vec<(String, ColumnType)> = own
        .map(|column| {
            let parse = opener
                .settings
                .reading(&column.name)
                .and_then(|reading| reading.parse.as_ref());
            (
                column.name.clone(),
                parse.map_or_else(|| holding(column, engine, &mut findings), Parse::holding),
            )
        })
        .collect();
    if opener.settings.timezone.is_some() {
        let local = columns
            .iter_mut()
            .filter(|(_, ty)| *ty == ColumnType::Timestamp(6));
        local.for_each(|(_, ty)| *ty = ColumnType::TimestampTz(6));
    }
    let in_files = |name: &str| {
        profile
            .columns
            .iter()
            .any(|column| column.name.eq_ignore_ascii_case(name))
    };
    columns.extend(
        partition_columns(objects)
            .into_iter()
            .filter(|(name, _)| !in_files(name)),
    );
    // A catalog knows the types that text only suggests. It gives text no width.
    for field in objects
        .iter()
        .take(1)
        .filter_map(Object::part)
        .flat_map(|part| &part.table.columns)
    {
        let found = columns
            .iter_mut()
            .find(|(name, _)| name.eq_ignore_ascii_case(&field.name));
        let is_guessed = |name: &str| {
            profile
                .columns
                .iter()
                .filter(|column| column.name == name)
                .flat_map(ColumnProfile::typed)
                .all(|ty| ty.guess().is_some())
        };
        match (found, &field.ty) {
            (Some((name, ty)), FieldType::Simple(declared)) if is_guessed(name) => match declared {
                ColumnType::Unsupported(_) => {}
                _ if declared.is_text() && ty.is_text() => {}
                _ if declared.is_text() => *ty = text_for(128),
                _ => *ty = declared.clone(),
            },
            _ => {}
        }
    }
    // Lower case is what both warehouses make of a name that is typed without quotes.
    Ok((table(name, columns, engine, str::to_lowercase)?, findings))
}

/// Whether a new table should have this column of the files.
fn is_wanted(column: &ColumnProfile, profile: &Profile, settings: &FormatSettings) -> bool {
    let name = &column.name;
    let names = profile.columns.iter().map(|column| column.name.as_str());
    let numbers_rows = column.typed().any(SourceType::is_row_number);
    let is_change_mark = settings
        .changes
        .as_ref()
        .is_some_and(|changes| changes.op.eq_ignore_ascii_case(name))
        || (settings.describes_changes(name) && name.contains('.'));
    !(is_bookkeeping(name) || numbers_rows || is_change_mark || settings.unpacks(name, names))
}

/// The key becomes the primary key if none of its columns may be NULL.
pub fn stated(spec: &TableSpec, name: TableName, engine: Engine) -> Result<Table> {
    let columns = spec.columns.iter().map(|column| {
        match ColumnType::parse(column.ty.as_deref().unwrap_or("without a type")) {
            ColumnType::Unsupported(ty) => Err(Error::new(
                Code::Config,
                format!(
                    "{}: column {} is `{ty}`, which dunnage does not know",
                    spec.file, column.name
                ),
            )
            .hint("docs/types.md lists the types.")),
            ty => Ok((column.name.clone(), ty)),
        }
    });
    let mut table = table(name, columns.collect::<Result<_>>()?, engine, str::to_owned)?;
    for (column, stated) in table.columns.iter_mut().zip(&spec.columns) {
        column.nullable = stated.nullable != Some(false);
    }
    let key: Vec<usize> = spec
        .key
        .iter()
        .map(|name| table.require(name, &spec.file))
        .collect::<Result<_>>()?;
    if !key.is_empty() && key.iter().all(|&column| !table.columns[column].nullable) {
        table.keys.push(UniqueKey {
            primary: true,
            columns: table.names(&key),
        });
    }
    Ok(table)
}

/// Refuses names that the warehouse would take for one.
pub fn table(
    name: TableName,
    columns: Vec<(String, ColumnType)>,
    engine: Engine,
    spell: fn(&str) -> String,
) -> Result<Table> {
    let cut = |name: String| name[..name.floor_char_boundary(engine.name_bytes())].to_owned();
    if cut(name.name.clone()) != name.name {
        return Err(Error::new(
            Code::TableName,
            format!("the name of {name} is over {} bytes", engine.name_bytes()),
        )
        .hint("Choose a shorter one."));
    }
    let mut taken: BTreeMap<String, &String> = BTreeMap::new();
    for (name, _) in &columns {
        let message = match taken.insert(cut(name.to_lowercase()), name) {
            Some(other) => format!(
                "{other} and {name} would be one column, since names are folded and cut at {} \
                 bytes",
                engine.name_bytes()
            ),
            None if name.is_empty() || name.contains('\0') => {
                format!("`{name}` cannot be the name of a column")
            }
            None if engine.system_columns().contains(&spell(name).as_str()) => {
                format!("{name} is the name of one of the warehouse's own columns")
            }
            None => continue,
        };
        return Err(Finding::refusal(
            Code::AmbiguousColumn,
            message,
            "Rename it where the files are written.",
        )
        .to_error());
    }
    let columns = columns
        .iter()
        .map(|(name, ty)| Column::plain(cut(spell(name)), engine.own_type(ty)));
    Ok(Table::planned(name, columns.collect(), engine))
}

pub fn text_for(longest: u64) -> ColumnType {
    ColumnType::Varchar(u32::try_from((longest * 2).max(MIN_WIDTH)).ok())
}

fn holding(column: &ColumnProfile, engine: Engine, findings: &mut Vec<Finding>) -> ColumnType {
    let name = &column.name;
    let longest = column.longest().unwrap_or(0);
    // Bytes without an annotation are text if every one of them is.
    let is_free_text = column
        .text
        .as_ref()
        .is_some_and(|text| text.not_utf8 + text.with_nul == 0);
    let holding = |source: &SourceType| match source.holding(engine) {
        ty if ty.is_text() || (ty == ColumnType::Bytea && is_free_text) => text_for(longest),
        ty => ty,
    };
    let Some(shared) = column
        .typed()
        .map(holding)
        .map(Some)
        .reduce(|a, b| a?.shared_with(b?))
    else {
        findings.push(Finding::warning(
            Code::UnknownType,
            format!("column {name} is NULL in every file, so it is given text"),
        ));
        return text_for(128);
    };
    if let Some(widest) = engine
        .widest_text()
        .filter(|&widest| longest > widest.into())
    {
        let message = format!(
            "column {name} has a value of {} bytes, which has to be trimmed to {}",
            count(longest),
            count(widest)
        );
        findings.push(Finding::warning(Code::Overflow, message));
    }
    shared.unwrap_or_else(|| {
        let message = format!(
            "column {name} is {} in different files, so it is given text",
            column.type_name()
        );
        findings.push(Finding::warning(Code::MixedTypes, message));
        ColumnType::Varchar(None)
    })
}

/// A number with a leading zero stays text, since `0870` and `870` may be different things.
fn partition_columns(objects: &[Object]) -> Vec<(String, ColumnType)> {
    let mut columns: Vec<(String, Vec<String>)> = Vec::new();
    for folder in objects
        .iter()
        .flat_map(|object| object.place().partitions())
    {
        match columns.iter_mut().find(|(key, _)| *key == folder.key) {
            Some((_, values)) => values.extend(folder.value),
            None => columns.push((folder.key, folder.value.into_iter().collect())),
        }
    }
    let typed = columns.into_iter().map(|(key, values)| {
        let all = |reads_back: fn(&str) -> Option<String>| {
            !values.is_empty()
                && values
                    .iter()
                    .all(|value| reads_back(value).as_ref() == Some(value))
        };
        let ty = if all(|value| Some(value.parse::<i64>().ok()?.to_string())) {
            ColumnType::BigInt
        } else if all(|value| Some(value.parse::<jiff::civil::Date>().ok()?.to_string())) {
            ColumnType::Date
        } else {
            text_for(
                values
                    .iter()
                    .map(|value| value.len() as u64)
                    .max()
                    .unwrap_or(0),
            )
        };
        (key, ty)
    });
    typed.collect()
}
