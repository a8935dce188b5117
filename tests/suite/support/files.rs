//! Files for tests: Parquet, and what text comes wrapped in.

use std::io::{Cursor, Write};
use std::sync::Arc;

use arrow_array::{ArrayRef, Float64Array, Int64Array, RecordBatch, StringArray};
use flate2::write::DeflateEncoder;
use parquet::arrow::ArrowWriter;
use parquet::data_type::DataType;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;

pub fn ints<T: Into<Option<i64>>>(values: impl IntoIterator<Item = T>) -> ArrayRef {
    Arc::new(values.into_iter().map(Into::into).collect::<Int64Array>())
}

pub fn floats<T: Into<Option<f64>>>(values: impl IntoIterator<Item = T>) -> ArrayRef {
    Arc::new(values.into_iter().map(Into::into).collect::<Float64Array>())
}

/// The text `NULL` stands for NULL.
pub fn texts<T: AsRef<str>>(values: impl IntoIterator<Item = T>) -> ArrayRef {
    Arc::new(
        values
            .into_iter()
            .map(|value| Some(value).filter(|value| value.as_ref() != "NULL"))
            .collect::<StringArray>(),
    )
}

pub fn parquet<'a>(columns: impl IntoIterator<Item = (&'a str, ArrayRef)>) -> Vec<u8> {
    parquet_with(WriterProperties::default(), columns)
}

pub fn parquet_with<'a>(
    properties: WriterProperties,
    columns: impl IntoIterator<Item = (&'a str, ArrayRef)>,
) -> Vec<u8> {
    let batch = RecordBatch::try_from_iter_with_nullable(
        columns.into_iter().map(|(name, array)| (name, array, true)),
    )
    .unwrap();
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), Some(properties)).unwrap();
    writer.write(&batch).unwrap();
    writer.into_inner().unwrap()
}

/// A file of `id` and `note`, the shape of most tests' table.
pub fn notes(rows: &[(i64, &str)]) -> Vec<u8> {
    parquet([
        ("id", ints(rows.iter().map(|row| row.0))),
        ("note", texts(rows.iter().map(|row| row.1))),
    ])
}

/// A file of one leaf column, in a layout that the Arrow writer would not produce.
pub fn raw<T: DataType>(
    field: &str,
    values: &[T::T],
    definitions: Option<&[i16]>,
    repetitions: Option<&[i16]>,
) -> Vec<u8> {
    let schema = Arc::new(parse_message_type(&format!("message m {{ {field} }}")).unwrap());
    let mut writer = SerializedFileWriter::new(Vec::new(), schema, Arc::default()).unwrap();
    let mut group = writer.next_row_group().unwrap();
    let mut column = group.next_column().unwrap().unwrap();
    column
        .typed::<T>()
        .write_batch(values, definitions, repetitions)
        .unwrap();
    column.close().unwrap();
    group.close().unwrap();
    writer.into_inner().unwrap()
}

pub fn times(seconds: impl IntoIterator<Item = i64>) -> ArrayRef {
    let micros = seconds.into_iter().map(|second| second * 1_000_000);
    Arc::new(arrow_array::TimestampMicrosecondArray::from_iter_values(micros).with_timezone("UTC"))
}

pub fn ids(ids: impl IntoIterator<Item = i64>) -> Vec<u8> {
    parquet([("id", ints(ids))])
}

pub fn gzip(text: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::none());
    encoder.write_all(text.as_ref()).unwrap();
    encoder.finish().unwrap()
}

/// The library is built without its own Deflate, so the archive is laid out here.
pub fn zip(members: &[(&str, &[u8])]) -> Vec<u8> {
    let mut archive = Vec::new();
    let mut directory = Vec::new();
    for (name, plain) in members {
        let mut encoder = DeflateEncoder::new(Cursor::new(Vec::new()), flate2::Compression::fast());
        encoder.write_all(plain).unwrap();
        let stored = encoder.finish().unwrap().into_inner();
        let mut checksum = flate2::Crc::new();
        checksum.update(plain);
        let sizes = [
            checksum.sum(),
            stored.len() as u32,
            plain.len() as u32,
            name.len() as u32,
        ];
        let header = [
            &b"\x14\0\0\0\x08\0\0\0\x21\0"[..],
            &sizes.map(u32::to_le_bytes).concat(),
        ]
        .concat();
        let start = (archive.len() as u32).to_le_bytes();
        directory.extend(
            [
                &b"PK\x01\x02\x14\0"[..],
                &header,
                &[0; 10],
                &start,
                name.as_bytes(),
            ]
            .concat(),
        );
        archive.extend([&b"PK\x03\x04"[..], &header, name.as_bytes(), &stored].concat());
    }
    let count = (members.len() as u16).to_le_bytes();
    let extent = [directory.len(), archive.len()]
        .map(|bytes| (bytes as u32).to_le_bytes())
        .concat();
    [
        &archive[..],
        &directory,
        b"PK\x05\x06\0\0\0\0",
        &count,
        &count,
        &extent,
        b"\0\0",
    ]
    .concat()
}
