//! COPY as Redshift does it: from a prefix or a manifest, by position, with its error
//! texts.

use std::io;

use parquet::basic::{ConvertedType, Type as Physical};
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::record::Field;
use parquet::schema::types::Type;
use serde_json::{Value, json};

use super::ROLE;
use super::wire::{Backend, Fault, quoted};
use crate::support::{Database, RUNTIME, S3};

pub struct Order {
    pub table: String,
    pub columns: Option<Vec<String>>,
    pub from: String,
    pub role: String,
    pub options: Vec<String>,
}

struct Target {
    name: String,
    ty: String,
    width: Option<usize>,
}

/// A fault, and what the load log is told of it.
struct Failure {
    fault: Fault,
    logged: Box<[String; 4]>,
}

fn refused(code: &str, message: impl Into<String>) -> Failure {
    Failure {
        fault: Fault::new(code, message),
        logged: Default::default(),
    }
}

fn scan_error(code: u32, context: &str, uri: &str, target: Option<&Target>) -> Failure {
    let url = format!(
        "https://s3.us-east-1.amazonaws.com/{}?X-Amz-Credential=KEY&X-Amz-Signature=5ec2e7",
        uri.trim_start_matches("s3://").replace('=', "%3D")
    );
    let context = context.replace("<url>", &url);
    let rule = "-".repeat(47);
    let detail = format!(
        "\n  {rule}\n  error:  Spectrum Scan Error\n  code:      {code}\n  context:   \
         {context}\n  query:     1\n  location:  dory_util.cpp:1\n  {rule}"
    );
    let (column, width) = target
        .map(|target| (target.name.clone(), target.width.unwrap_or(0).to_string()))
        .unwrap_or_default();
    Failure {
        fault: Fault::new("XX000", "Spectrum Scan Error").detail(detail),
        logged: [url, column, width, context].into(),
    }
}

pub fn run(order: &Order, backend: &mut Backend, database: &str) -> io::Result<Result<(), Fault>> {
    let described = format!(
        "SELECT attname, format_type(atttypid, NULL), CASE WHEN atttypid IN (1042, 1043) \
         THEN atttypmod - 4 END, attrelid, relname
         FROM pg_attribute JOIN pg_class c ON c.oid = attrelid WHERE attrelid = to_regclass({}) \
             AND attnum > 0 AND NOT attisdropped ORDER BY attnum",
        quoted(&order.table)
    );
    let described = match backend.ask(&described)? {
        Ok(rows) if rows.is_empty() => {
            return Ok(Err(Fault::new(
                "XX000",
                format!("Cannot COPY into nonexistent table {}", order.table),
            )));
        }
        Ok(rows) => rows,
        Err(fault) => return Ok(Err(fault)),
    };
    let target = |name: &String| {
        described
            .iter()
            .find(|row| row[0] == *name)
            .map(|row| Target {
                name: name.clone(),
                ty: row[1].clone(),
                width: row[2].parse().ok(),
            })
    };
    let names = order
        .columns
        .clone()
        .unwrap_or_else(|| described.iter().map(|row| row[0].clone()).collect());
    let targets: Vec<Target> = names.iter().filter_map(target).collect();
    match read(order, &targets) {
        Ok(rows) if rows.is_empty() => Ok(Ok(())),
        Ok(rows) => {
            let columns: Vec<String> = targets
                .iter()
                .map(|target| format!("\"{}\"", target.name.replace('"', "\"\"")))
                .collect();
            Ok(backend
                .ask(&format!(
                    "INSERT INTO {} ({}) VALUES {}",
                    order.table,
                    columns.join(", "),
                    rows.join(", ")
                ))?
                .map(drop))
        }
        Err(Failure { fault, logged }) => {
            let who = backend
                .ask("SELECT session_user, pg_backend_pid()")?
                .unwrap()
                .concat();
            let values = [&who[0], &described[0][3], &described[0][4], &order.from]
                .into_iter()
                .chain(logged.iter())
                .chain([&who[1]])
                .map(|value| quoted(value));
            // On a session of its own, since the log outlives the transaction's rollback.
            Database::connect(database).sql(&format!(
                "INSERT INTO redshift.failed_copies VALUES ({})",
                values.collect::<Vec<String>>().join(", ")
            ));
            Ok(Err(fault))
        }
    }
}

fn fetch(uri: &str) -> Result<bytes::Bytes, Failure> {
    let (bucket, key) = uri.trim_start_matches("s3://").split_once('/').unwrap();
    let object = RUNTIME
        .block_on(S3.get_object().bucket(bucket).key(key).send())
        .map_err(|_| refused("XX000", "Spectrum Scan Error: File not found"))?;
    Ok(RUNTIME
        .block_on(object.body.collect())
        .unwrap()
        .into_bytes())
}

/// Each object, with the size that it is said to have.
fn objects(order: &Order) -> Result<Vec<(String, u64)>, Failure> {
    if !order.options.iter().any(|option| option == "MANIFEST") {
        let (bucket, prefix) = order
            .from
            .trim_start_matches("s3://")
            .split_once('/')
            .unwrap();
        let listed = RUNTIME
            .block_on(S3.list_objects_v2().bucket(bucket).prefix(prefix).send())
            .unwrap();
        return Ok(listed
            .contents()
            .iter()
            .map(|object| {
                (
                    format!("s3://{bucket}/{}", object.key().unwrap()),
                    object.size().unwrap() as u64,
                )
            })
            .collect());
    }
    let manifest: Value = serde_json::from_slice(&fetch(&order.from)?).unwrap();
    let entries = manifest["entries"]
        .as_array()
        .filter(|entries| !entries.is_empty())
        .ok_or_else(|| refused("XX000", "Manifest does not contain a list of files"))?;
    let present = entries.iter().filter(|entry| {
        entry["mandatory"] == true || fetch(entry["url"].as_str().unwrap()).is_ok()
    });
    let sized = |entry: &Value| {
        Some((
            entry["url"].as_str()?.to_owned(),
            entry["meta"]["content_length"].as_u64()?,
        ))
    };
    present
        .map(|entry| {
            sized(entry).ok_or_else(|| {
                scan_error(
                    15_003,
                    "File entry does not have 'meta' key.",
                    &order.from,
                    None,
                )
            })
        })
        .collect()
}

/// The rows, as VALUES.
fn read(order: &Order, targets: &[Target]) -> Result<Vec<String>, Failure> {
    let is_parquet = order.options[0] == "PARQUET";
    let allowed = [
        "PARQUET",
        "MANIFEST",
        "SERIALIZETOJSON",
        "STATUPDATE",
        "OFF",
    ];
    if let Some(option) = order
        .options
        .iter()
        .find(|option| is_parquet && !allowed.contains(&option.as_str()))
    {
        return Err(refused(
            "0A000",
            format!("{option} argument is not supported for PARQUET based COPY"),
        ));
    }
    if !["default", ROLE].contains(&order.role.as_str()) {
        let fault = Fault::new("XX000", "exception name : UnauthorizedException").detail(format!(
            "  error:  User is not authorized to assume IAM Role {}.",
            order.role
        ));
        return Err(Failure {
            fault,
            logged: Default::default(),
        });
    }
    if !is_parquet {
        return read_text(order, targets);
    }
    if targets.iter().any(|target| target.ty == "super")
        && !order
            .options
            .iter()
            .any(|option| option == "SERIALIZETOJSON")
    {
        return Err(refused(
            "XX000",
            "SUPER column in COPY query requires SERIALIZETOJSON option",
        ));
    }
    let mut rows = Vec::new();
    for (uri, size) in objects(order)?.into_iter().filter(|(_, size)| *size > 0) {
        let contents = Some(fetch(&uri)?).filter(|contents| contents.len() as u64 == size);
        let reader = contents.and_then(|contents| SerializedFileReader::new(contents).ok());
        let reader = reader.ok_or_else(|| {
            scan_error(
                15_001,
                "File '<url>' has an invalid version number",
                &uri,
                None,
            )
        })?;
        let fields = reader.metadata().file_metadata().schema().get_fields();
        if fields.len() != targets.len() {
            let counts = format!(
                "Table columns: {}, Data columns: {}",
                targets.len(),
                fields.len()
            );
            return Err(scan_error(
                15_007,
                &format!(
                    "Unmatched number of columns between table and file. {counts}, File name: <url>"
                ),
                &uri,
                None,
            ));
        }
        if let Some((field, target)) = fields
            .iter()
            .zip(targets)
            .find(|(field, target)| !fits(field, &target.ty))
        {
            let context = format!(
                "File '<url>' has an incompatible Parquet schema for column '{}'. Column type: \
                 {}, Parquet schema: ...",
                field.name(),
                target.ty
            );
            return Err(scan_error(15_007, &context, &uri, Some(target)));
        }
        for row in reader.get_row_iter(None).unwrap() {
            let row = row.unwrap();
            let cells = row
                .get_column_iter()
                .zip(targets)
                .map(|((name, value), target)| cell(name, value, target, &uri));
            rows.push(format!(
                "({})",
                cells.collect::<Result<Vec<String>, Failure>>()?.join(", ")
            ));
        }
    }
    Ok(rows)
}

fn read_text(order: &Order, targets: &[Target]) -> Result<Vec<String>, Failure> {
    let mut rows = Vec::new();
    for (uri, _) in objects(order)? {
        let failed = |reason: String| Failure {
            fault: Fault::new(
                "XX000",
                format!(
                    "Load into table '{}' failed.  Check 'sys_load_error_detail' system table for \
                     details.",
                    order.table
                ),
            ),
            logged: [uri.clone(), String::new(), String::new(), reason].into(),
        };
        for row in super::text::rows(&order.options, &fetch(&uri)?).map_err(failed)? {
            if row.len() != targets.len() {
                return Err(failed("Delimiter not found".into()));
            }
            if row.iter().zip(targets).any(|(cell, target)| {
                target
                    .width
                    .is_some_and(|width| cell.as_ref().map_or(0, String::len) > width)
            }) {
                return Err(failed("String length exceeds DDL length".into()));
            }
            let cells: Vec<String> = row
                .iter()
                .map(|cell| cell.as_deref().map_or("NULL".into(), quoted))
                .collect();
            rows.push(format!("({})", cells.join(", ")));
        }
    }
    Ok(rows)
}

/// Only the pairs that are reported to work: not even widening.
fn fits(field: &Type, column: &str) -> bool {
    use ConvertedType as C;
    if field.is_group() || column == "super" {
        return column == "super";
    }
    let info = field.get_basic_info();
    let is_timestamp = format!("{:?}", info.logical_type_ref()).contains("Timestamp");
    match (field.get_physical_type(), info.converted_type()) {
        (_, C::DECIMAL) => column == "numeric",
        (Physical::INT96, _) => column.starts_with("timestamp"),
        (Physical::INT64, _) if is_timestamp => column.starts_with("timestamp"),
        (Physical::BOOLEAN, _) => column == "boolean",
        (Physical::INT32, C::INT_8 | C::INT_16) => column == "smallint",
        (Physical::INT32, C::NONE | C::INT_32) => column == "integer",
        (Physical::INT32, C::DATE) => column == "date",
        (Physical::INT64, C::NONE | C::INT_64) => {
            column == "bigint" && !format!("{:?}", info.logical_type_ref()).contains("Time")
        }
        (Physical::FLOAT, _) => column == "real",
        (Physical::DOUBLE, _) => column == "double precision",
        (Physical::BYTE_ARRAY, C::UTF8 | C::JSON) => column.starts_with("character"),
        (Physical::BYTE_ARRAY, C::NONE) => column == "varbyte",
        _ => false,
    }
}

fn document(value: &Field) -> Value {
    match value {
        Field::Null => Value::Null,
        Field::Str(text) => json!(text),
        Field::Group(members) => members
            .get_column_iter()
            .map(|(name, member)| (name.clone(), document(member)))
            .collect(),
        Field::ListInternal(list) => list.elements().iter().map(document).collect(),
        scalar => {
            serde_json::from_str(&scalar.to_string()).unwrap_or_else(|_| json!(scalar.to_string()))
        }
    }
}

fn cell(name: &str, value: &Field, target: &Target, uri: &str) -> Result<String, Failure> {
    let instant = |micros: i64| {
        format!(
            "'epoch'::timestamp + interval '{} days {} microseconds'",
            micros / 86_400_000_000,
            micros % 86_400_000_000
        )
    };
    Ok(match value {
        Field::Null => "NULL".into(),
        // JSON text stays a string in a SUPER.
        _ if target.ty == "super" => quoted(&document(value).to_string()),
        Field::Str(text) if text.len() > target.width.unwrap() => {
            let lengths = format!("Table: {}, Data: {}", target.width.unwrap(), text.len());
            let context = format!(
                "The length of the data column {name} is longer than the length defined in the \
                 table. {lengths}, File name: <url>"
            );
            return Err(scan_error(15_007, &context, uri, Some(target)));
        }
        Field::Str(text) => quoted(text),
        Field::Bytes(bytes) => quoted(
            &bytes
                .data()
                .iter()
                .fold("\\x".to_owned(), |text, byte| text + &format!("{byte:02x}")),
        ),
        Field::Date(days) => format!("'epoch'::date + {days}"),
        Field::TimestampMicros(micros) => instant(*micros),
        Field::TimestampMillis(millis) => instant(millis * 1_000),
        // Nanoseconds are taken for microseconds, and load as wrong dates without an error.
        Field::Long(nanos) if target.ty.starts_with("timestamp") => instant(*nanos),
        other => quoted(&other.to_string()),
    })
}
