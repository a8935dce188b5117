//! A data file as its Delta or Iceberg table sees it: with the table's columns under today's names,
//! and without the rows that the table has deleted.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::builder::BinaryViewBuilder;
use arrow_array::cast::AsArray;
use arrow_array::{
    Array, ArrayRef, BinaryViewArray, BooleanArray, ListArray, MapArray, NullArray, StructArray,
};
use arrow_schema::{ArrowError, DataType, Field, Fields};
use arrow_select::filter::filter_record_batch;
use parquet::arrow::PARQUET_FIELD_ID_META_KEY;

use super::measure::TextLengths;
use super::parquet::{PARQUET, ParquetFile};
use super::reader::{
    BatchSink, ColumnStats, FileReader, Format, Opening, ReadRequest, SplitInfo, Storage,
    unreadable,
};
use super::typed;
use crate::model::error::{Error, Result};
use crate::model::load::copy_plan::StoredColumn;
use crate::model::load::mode::Measure;
use crate::model::schema::source_type::{SourceColumn, SourceType};
use crate::model::source::object::{Origin, RowPosition};
use crate::model::source::tables::{FieldType, TableField, TablePart};

pub const TABLE_PART: Format = Format { open, ..PARQUET };

/// How to get a table's values from those that a file stores.
enum Shape {
    AsStored,
    /// Each member, from its position among the stored ones.
    Struct(Vec<Option<(usize, Shape)>>),
    List(Box<Shape>),
    /// With the shape of its values.
    Map(Box<Shape>),
}

/// Where a column's values come from.
enum Supply {
    Stored(usize, Shape),
    Constant(Option<String>),
}

struct PartFile {
    file: ParquetFile,
    part: Arc<TablePart>,
    columns: Vec<SourceColumn>,
    supplies: Vec<Supply>,
    /// The rows of each row group, deleted ones too.
    groups: Vec<Range<u64>>,
}

fn nothing() -> SourceType {
    typed::scalar(&DataType::Null).unwrap_or(SourceType::Text)
}

fn position(field: &TableField, stored: &Fields) -> Option<usize> {
    let id_of = |stored: &Field| {
        stored
            .metadata()
            .get(PARQUET_FIELD_ID_META_KEY)?
            .parse::<i32>()
            .ok()
    };
    if field.id.is_some() && stored.iter().any(|stored| id_of(stored).is_some()) {
        return stored.iter().position(|stored| id_of(stored) == field.id);
    }
    let named = |is_same: fn(&str, &str) -> bool| {
        let is_it = |stored: &str| field.stored_names.iter().any(|name| is_same(name, stored));
        stored.iter().position(|stored| is_it(stored.name()))
    };
    named(|a, b| a == b).or_else(|| named(str::eq_ignore_ascii_case))
}

fn shape_of(wanted: &FieldType, arrow: &DataType, stored: &SourceType) -> (Shape, SourceType) {
    match (wanted, arrow, stored) {
        (FieldType::Struct(fields), DataType::Struct(arrows), SourceType::Struct(members)) => {
            let member = |field: &TableField| {
                let (shape, ty) = match position(field, arrows) {
                    Some(at) => {
                        let (shape, ty) =
                            shape_of(&field.ty, arrows[at].data_type(), &members[at].ty);
                        (Some((at, shape)), ty)
                    }
                    None => (None, nothing()),
                };
                (
                    shape,
                    SourceColumn {
                        name: field.name.clone(),
                        ty,
                    },
                )
            };
            let (shapes, members) = fields.iter().map(member).unzip();
            (Shape::Struct(shapes), SourceType::Struct(members))
        }
        (FieldType::List(wanted), DataType::List(arrow), SourceType::List(stored)) => {
            let (shape, ty) = shape_of(wanted, arrow.data_type(), stored);
            (Shape::List(Box::new(shape)), SourceType::List(Box::new(ty)))
        }
        (FieldType::Map(wanted), DataType::Map(entries, _), SourceType::Map(key, stored))
            if let DataType::Struct(pair) = entries.data_type() =>
        {
            let (shape, ty) = shape_of(wanted, pair[1].data_type(), stored);
            (
                Shape::Map(Box::new(shape)),
                SourceType::Map(key.clone(), Box::new(ty)),
            )
        }
        _ => (Shape::AsStored, stored.clone()),
    }
}

impl Shape {
    fn apply(&self, array: &ArrayRef) -> std::result::Result<ArrayRef, ArrowError> {
        let holding = |values: &ArrayRef| Field::new("", values.data_type().clone(), true);
        let nulls = array.nulls().cloned();
        Ok(match self {
            Self::AsStored => array.clone(),
            Self::Struct(members) => {
                let member = |member: &Option<(usize, Self)>| match member {
                    Some((at, shape)) => shape.apply(array.as_struct().column(*at)),
                    None => Ok(Arc::new(NullArray::new(array.len())) as ArrayRef),
                };
                let values: Vec<ArrayRef> = members
                    .iter()
                    .map(member)
                    .collect::<std::result::Result<_, _>>()?;
                let fields = values.iter().map(holding).collect();
                Arc::new(StructArray::try_new_with_length(
                    fields,
                    values,
                    nulls,
                    array.len(),
                )?)
            }
            Self::List(element) => {
                let list = array.as_list::<i32>();
                let values = element.apply(list.values())?;
                Arc::new(ListArray::try_new(
                    holding(&values).into(),
                    list.offsets().clone(),
                    values,
                    nulls,
                )?)
            }
            Self::Map(value) => {
                let map = array.as_map();
                let values = value.apply(map.values())?;
                let fields = [holding(map.keys()).with_nullable(false), holding(&values)];
                let pairs = StructArray::try_new(
                    Fields::from_iter(fields),
                    vec![map.keys().clone(), values],
                    None,
                )?;
                let entries = Field::new("", pairs.data_type().clone(), false);
                Arc::new(MapArray::try_new(
                    entries.into(),
                    map.offsets().clone(),
                    pairs,
                    nulls,
                    false,
                )?)
            }
        })
    }
}

fn open(opening: Opening) -> Result<Box<dyn FileReader>> {
    let Origin::Table(part) = opening.object.origin.clone() else {
        return Err(Error::internal("a table's file has lost its table"));
    };
    let file = ParquetFile::open(opening)?;
    let column = |field: &TableField| {
        let constant = part
            .file
            .constants
            .iter()
            .find(|(name, _)| *name == field.name);
        let (supply, ty) = match (position(field, file.fields()), &field.ty) {
            (Some(at), ty) => {
                let (shape, ty) = shape_of(ty, file.fields()[at].data_type(), &file.columns[at].ty);
                (Supply::Stored(at, shape), ty)
            }
            (None, FieldType::Simple(ty)) => {
                let value = constant.map_or(&field.default, |(_, value)| value);
                (Supply::Constant(value.clone()), typed::spelled(ty))
            }
            (None, _) => (Supply::Constant(None), nothing()),
        };
        (
            supply,
            SourceColumn {
                name: field.name.clone(),
                ty,
            },
        )
    };
    let (supplies, columns): (Vec<Supply>, Vec<SourceColumn>) =
        part.table.columns.iter().map(column).unzip();
    let mut rows = 0;
    let groups = file.row_groups.iter().map(|group| {
        rows += group.rows;
        rows - group.rows..rows
    });
    let groups = groups.collect();
    if part.file.deleted.max().is_some_and(|last| last >= rows) {
        return Err(unreadable(
            &file.object,
            "its table deletes rows that it does not have",
            "Have the table checked by its writer",
        ));
    }
    if part.file.deleted.is_empty()
        && columns == file.columns
        && supplies.iter().enumerate().all(
            |(nth, supply)| matches!(supply, Supply::Stored(at, Shape::AsStored) if *at == nth),
        )
    {
        return Ok(Box::new(file));
    }
    Ok(Box::new(PartFile {
        file,
        part,
        columns,
        supplies,
        groups,
    }))
}

fn repeated(value: Option<&str>, rows: usize) -> BinaryViewArray {
    let Some(value) = value else {
        return BinaryViewArray::new_null(rows);
    };
    let mut values = BinaryViewBuilder::with_capacity(rows).with_deduplicate_strings();
    (0..rows).for_each(|_| values.append_value(value));
    values.finish()
}

impl PartFile {
    fn deleted_in(&self, split: usize) -> u64 {
        let deleted = &self.part.file.deleted;
        let before = |row: u64| row.checked_sub(1).map_or(0, |last| deleted.rank(last));
        before(self.groups[split].end) - before(self.groups[split].start)
    }

    /// The stored column, where what the file says of it holds for the table's too.
    fn unchanged(&self, split: usize, column: usize) -> Option<usize> {
        match self.supplies[column] {
            Supply::Stored(at, Shape::AsStored) if self.deleted_in(split) == 0 => Some(at),
            _ => None,
        }
    }
}

impl FileReader for PartFile {
    fn columns(&self) -> &[SourceColumn] {
        &self.columns
    }

    fn splits(&self) -> Vec<SplitInfo> {
        let groups = self.file.row_groups.iter().enumerate();
        groups
            .map(|(split, group)| SplitInfo {
                rows: group.rows - self.deleted_in(split),
            })
            .collect()
    }

    fn read(&self, request: ReadRequest, each: &mut BatchSink) -> Result<()> {
        let wanted = || request.columns.iter().map(|&column| &self.supplies[column]);
        let mut stored: Vec<usize> = wanted()
            .filter_map(|supply| match supply {
                Supply::Stored(at, _) => Some(*at),
                Supply::Constant(_) => None,
            })
            .collect();
        stored.sort_unstable();
        stored.dedup();
        let has_deletions = self.deleted_in(request.split) > 0;
        let mut next = self.groups[request.split].start;
        self.file.read(
            ReadRequest {
                columns: &stored,
                ..request.clone()
            },
            &mut |batch| {
                let mut values = batch.values;
                let rows = next..next + values.num_rows() as u64;
                next = rows.end;
                if has_deletions {
                    let kept: BooleanArray = rows
                        .map(|row| Some(!self.part.file.deleted.contains(row)))
                        .collect();
                    values = filter_record_batch(&values, &kept).map_err(Error::internal)?;
                }
                if values.num_rows() == 0 {
                    return Ok(true);
                }
                let arrays = wanted().map(|supply| match supply {
                    Supply::Stored(at, shape) => {
                        shape.apply(values.column(stored.partition_point(|other| other < at)))
                    }
                    Supply::Constant(value) => {
                        Ok(Arc::new(repeated(value.as_deref(), values.num_rows())) as ArrayRef)
                    }
                });
                let arrays = arrays.collect::<std::result::Result<_, _>>();
                let values = arrays.and_then(|arrays| typed::batch_of(arrays, values.num_rows()));
                each(values.map_err(Error::internal)?.into())
            },
        )
    }

    fn is_columnar(&self) -> bool {
        true
    }

    fn statistics(&self, split: usize, column: usize) -> ColumnStats {
        let stored = (split < self.groups.len()).then(|| self.unchanged(split, column));
        stored
            .flatten()
            .map(|at| self.file.statistics(split, at))
            .unwrap_or_default()
    }

    fn text_lengths(
        &self,
        request: ReadRequest,
        first: RowPosition,
    ) -> Result<Vec<(usize, TextLengths)>> {
        if request.split >= self.groups.len() {
            return Ok(Vec::new());
        }
        let places = request
            .columns
            .iter()
            .filter_map(|&column| Some((self.unchanged(request.split, column)?, column)));
        let places: std::collections::BTreeMap<usize, usize> = places.collect();
        let stored = Vec::from_iter(places.keys().copied());
        let measured = self.file.text_lengths(
            ReadRequest {
                columns: &stored,
                ..request
            },
            first,
        )?;
        Ok(measured
            .into_iter()
            .map(|(at, lengths)| (places[&at], lengths))
            .collect())
    }

    fn direct_copy(&self, _: Measure) -> std::result::Result<Vec<StoredColumn>, String> {
        Err(if self.part.file.deleted.is_empty() {
            "its table has columns that it lacks, or names otherwise".into()
        } else {
            "its table has deleted some of its rows".into()
        })
    }

    fn storage(&self) -> Storage {
        self.file.storage()
    }
}
