//! What we ask the Arrow reader for, which differs from its defaults wherever those lose something.
//!
//! - Strings are read as bytes, so that one invalid value is a bad record and not an unreadable
//!   file.
//! - INTERVAL is read as bytes, because the reader drops its months.
//! - INT96 is read as microseconds, because nanoseconds wrap after the year 2262.

use std::slice::Iter;
use std::sync::Arc;

use arrow_schema::{DataType, Field, FieldRef, Fields, Schema, TimeUnit};
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions};
use parquet::arrow::parquet_to_arrow_schema;
use parquet::basic::{ConvertedType, LogicalType, Type as Physical};
use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::{FileMetaData, ParquetMetaData};
use parquet::schema::types::{ColumnDescPtr, SchemaDescriptor, Type, TypePtr};

use super::notes::{RangeIndex, WriterNotes};
use crate::formats::typed::scalar;
use crate::model::schema::source_type::{Coding, SourceColumn, SourceType};

/// Arrow's extension types whose storage is read as what they mean.
const KNOWN_EXTENSIONS: [&str; 2] = ["arrow.uuid", "arrow.json"];

/// With the columns comes pandas' index, if it is only in the footer. It is then the last of them.
pub fn prepare(
    stored: ParquetMetaData,
) -> Result<(ArrowReaderMetadata, Vec<SourceColumn>, Option<RangeIndex>)> {
    let file = stored.file_metadata().clone();
    let raw = Arc::new(SchemaDescriptor::new(Arc::new(as_bytes(file.schema())?)));
    let plain = parquet_to_arrow_schema(&raw, None)?;
    // Durations and a few other types are bare integers but for the writer's own note of them.
    let noted = parquet_to_arrow_schema(file.schema_descr(), file.key_value_metadata()).ok();

    let mut leaves = file.schema_descr().columns().iter();
    let mut fields: Vec<FieldRef> = Vec::new();
    let mut columns: Vec<SourceColumn> = Vec::new();
    let notes = WriterNotes::of(&file);
    for (index, (field, stored)) in plain
        .fields()
        .iter()
        .zip(file.schema().get_fields())
        .enumerate()
    {
        let noted = noted.as_ref().and_then(|noted| noted.fields().get(index));
        let (field, ty) = request(field, noted, &notes, &mut leaves)?;
        let unknown = noted
            .and_then(unknown_extension)
            .or_else(|| notes.unknown_type(stored));
        columns.push(SourceColumn {
            name: field.name().clone(),
            ty: unknown.map_or(ty, SourceType::Unknown),
        });
        fields.push(field);
    }

    // Some writers leave the file's own row count at zero, and the reader sizes its batches by it.
    let rows = stored
        .row_groups()
        .iter()
        .map(|group| group.num_rows())
        .sum();
    let is_own_name = |index: &RangeIndex| {
        !columns
            .iter()
            .any(|column| column.name.eq_ignore_ascii_case(&index.name))
    };
    let range_index = notes.range_index().filter(is_own_name);
    if let Some(index) = &range_index {
        let lost =
            || SourceType::Unknown("a pandas index whose range does not fit the rows".into());
        let ty = scalar(&DataType::Int64)
            .filter(|_| index.fits(rows))
            .unwrap_or_else(lost);
        columns.push(SourceColumn {
            name: index.name.clone(),
            ty: SourceType::Coded(Coding::RangeIndex, Box::new(ty)),
        });
    }
    let file = FileMetaData::new(file.version(), rows, None, None, raw, None);
    let metadata = ParquetMetaData::new(file, stored.into_builder().take_row_groups());
    let options = ArrowReaderOptions::new().with_schema(Arc::new(Schema::new(fields)));
    Ok((
        ArrowReaderMetadata::try_new(Arc::new(metadata), options)?,
        columns,
        range_index,
    ))
}

fn children(field: &FieldRef) -> &[FieldRef] {
    match field.data_type() {
        DataType::List(only)
        | DataType::LargeList(only)
        | DataType::ListView(only)
        | DataType::LargeListView(only)
        | DataType::FixedSizeList(only, _)
        | DataType::Map(only, _) => std::slice::from_ref(only),
        DataType::Struct(members) => members,
        _ => &[],
    }
}

fn unknown_extension(noted: &FieldRef) -> Option<String> {
    let own = noted
        .extension_type_name()
        .filter(|name| !KNOWN_EXTENSIONS.contains(name));
    own.map(str::to_owned)
        .or_else(|| children(noted).iter().find_map(unknown_extension))
}

fn annotated(leaf: &Type) -> Option<SourceType> {
    let info = leaf.get_basic_info();
    match (info.logical_type_ref(), info.converted_type()) {
        (Some(LogicalType::String | LogicalType::Enum), _)
        | (_, ConvertedType::UTF8 | ConvertedType::ENUM) => Some(SourceType::Text),
        (Some(LogicalType::Json), _) | (_, ConvertedType::JSON) => Some(SourceType::Json),
        (Some(LogicalType::Uuid), _) => Some(SourceType::Uuid),
        (_, ConvertedType::INTERVAL) => Some(SourceType::Interval),
        _ => None,
    }
}

fn as_bytes(node: &Type) -> Result<Type> {
    match node {
        Type::GroupType { basic_info, fields } => {
            let fields: Vec<TypePtr> = fields
                .iter()
                .map(|field| as_bytes(field).map(Arc::new))
                .collect::<Result<_>>()?;
            Ok(Type::GroupType {
                basic_info: basic_info.clone(),
                fields,
            })
        }
        Type::PrimitiveType {
            basic_info,
            physical_type,
            type_length,
            ..
        } if annotated(node).is_some() => {
            (Type::primitive_type_builder(basic_info.name(), *physical_type))
                .with_repetition(basic_info.repetition())
                .with_length(*type_length)
                .with_id(basic_info.has_id().then(|| basic_info.id()))
                .build()
        }
        leaf => Ok(leaf.clone()),
    }
}

fn retyped(field: &Field, ty: DataType) -> FieldRef {
    Arc::new(field.clone().with_data_type(ty))
}

/// Arrow's leaves come in the same order as Parquet's, so the two are walked together.
fn request(
    field: &Field,
    noted: Option<&FieldRef>,
    notes: &WriterNotes,
    leaves: &mut Iter<ColumnDescPtr>,
) -> Result<(FieldRef, SourceType)> {
    let child = |nth: usize| children(noted?).get(nth);
    let noted_time = noted
        .map(|noted| noted.data_type())
        .filter(|ty| field.data_type().is_integer() && ty.is_temporal());
    let coded = |ty: SourceType, coding: Option<Coding>| match coding {
        Some(coding) => SourceType::Coded(coding, Box::new(ty)),
        None => ty,
    };
    let (arrow, source) = match noted_time.unwrap_or(field.data_type()) {
        DataType::List(element) => {
            let (element, ty) = request(element, child(0), notes, leaves)?;
            (DataType::List(element), SourceType::List(Box::new(ty)))
        }
        DataType::Map(entries, sorted) => match request(entries, child(0), notes, leaves)? {
            (entries, SourceType::Struct(pair)) if pair.len() == 2 => (
                DataType::Map(entries, *sorted),
                SourceType::Map(Box::new(pair[0].ty.clone()), Box::new(pair[1].ty.clone())),
            ),
            _ => {
                return Err(ParquetError::General(format!(
                    "map {} is not made of keys and values",
                    field.name()
                )));
            }
        },
        DataType::Struct(members) => {
            let members: Vec<(FieldRef, SourceType)> = members
                .iter()
                .enumerate()
                .map(|(nth, member)| request(member, child(nth), notes, leaves))
                .collect::<Result<_>>()?;
            let fields: Fields = members.iter().map(|(field, _)| field.clone()).collect();
            let columns = members.into_iter().map(|(field, ty)| SourceColumn {
                name: field.name().clone(),
                ty,
            });
            (
                DataType::Struct(fields),
                SourceType::Struct(columns.collect()),
            )
        }
        arrow => {
            let leaf = leaves
                .next()
                .ok_or_else(|| ParquetError::General("its schema is inconsistent".into()))?;
            let bytes = annotated(leaf.self_type()).unwrap_or(SourceType::Binary);
            match arrow {
                _ if leaf.physical_type() == Physical::INT96 => (
                    DataType::Timestamp(TimeUnit::Microsecond, None),
                    coded(SourceType::Int96, notes.int96),
                ),
                DataType::Binary => (DataType::BinaryView, bytes),
                DataType::FixedSizeBinary(_) => (arrow.clone(), bytes),
                _ => match scalar(arrow) {
                    Some(scalar) => {
                        // Spark's times without a zone came after its change of calendar.
                        let coding = notes.times.filter(|coding| match coding {
                            Coding::Finite => {
                                matches!(arrow, DataType::Timestamp(TimeUnit::Nanosecond, _))
                            }
                            _ => {
                                matches!(arrow, DataType::Date32 | DataType::Timestamp(_, Some(_)))
                            }
                        });
                        (arrow.clone(), coded(scalar, coding))
                    }
                    None => {
                        return Err(ParquetError::General(format!(
                            "column {} has the unsupported type {arrow}",
                            field.name()
                        )));
                    }
                },
            }
        }
    };
    Ok((retyped(field, arrow), source))
}
