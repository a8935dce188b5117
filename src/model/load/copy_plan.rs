//! How objects reach a warehouse that reads S3 itself.
//!
//! Its COPY matches columns by position, cannot skip one, knows no partition folders, and misreads
//! some types without a word. So an object is copied as it is only when that is known to be exact;
//! any other is conformed here and written anew.

use super::load_id::NameTag;
use super::mapping::{Mapping, Origin};
use super::row_stats::RowStats;
use super::rules::Rules;
use crate::model::schema::engine::MAX_TEXT_BYTES;
use crate::model::schema::guess::Guess;
use crate::model::schema::source_type::{SourceColumn, SourceType};
use crate::model::schema::types::ColumnType;

/// One column of a file, in the type that COPY reads it as.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct CopyColumn {
    /// The table's column that it feeds, if any.
    pub target: Option<usize>,
    pub ty: ColumnType,
}

/// One column of a file as it is stored.
#[derive(Debug, Clone)]
pub struct StoredColumn {
    pub column: SourceColumn,
    /// Its position among the columns that the file's reader gives, unless that leaves it out.
    pub read_as: Option<usize>,
}

impl StoredColumn {
    pub fn all(columns: &[SourceColumn]) -> Vec<Self> {
        let stored = |(at, column): (usize, &SourceColumn)| Self {
            column: column.clone(),
            read_as: Some(at),
        };
        columns.iter().enumerate().map(stored).collect()
    }
}

/// How a file of text is written, in the little that COPY can be told.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TextSyntax {
    Json,
    Csv {
        delimiter: u8,
        quote: u8,
        has_header: bool,
    },
}

/// Text that the warehouse reads as it is.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TextCopy {
    pub syntax: TextSyntax,
    /// COPY's word for it.
    pub compression: Option<&'static str>,
    /// Of the fields, one for each column of the layout.
    pub names: Vec<String>,
}

/// Files with the same columns in the same order, and the same values to add to their rows.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct CopyBatch {
    pub group: usize,
    pub layout: Vec<CopyColumn>,
    /// Partition columns and their values, in canonical text.
    pub constants: Vec<(usize, Option<String>)>,
    pub rewritten: bool,
    /// `None` for Parquet.
    pub text: Option<TextCopy>,
    pub objects: Vec<usize>,
    /// Of text, only those that Inspect has read.
    pub rows: u64,
}

/// The COPY statements that a load needs, and what they have in common.
#[derive(Debug, Clone)]
pub struct CopyPlan {
    pub batches: Vec<CopyBatch>,
    pub naming: CopySource,
    pub iam_role: String,
    /// Makes the temporary tables' names unique, since a temporary name hides a permanent one.
    pub tag: NameTag,
}

/// The one value of a Parquet file with which the doctor tries COPY. A number is 7.
#[derive(Debug, Clone, Copy)]
pub enum SampleValue {
    String(&'static str),
    Int32,
    LargestUint32,
    /// This and the next are 1970-01-02.
    TimestampMillis,
    TimestampNanos,
    /// Noon.
    Time,
    List,
    StructWithCapital,
}

/// How COPY is told which objects to read.
#[derive(Debug, Clone)]
pub enum CopySource {
    /// The load's own folder in the scratch area.
    Manifests(String),
    /// The URI of each object. None is the beginning of another key.
    OneByOne(Vec<String>),
}

pub fn manifest_name(batch: usize) -> String {
    format!("copy-{}.manifest", batch + 1)
}

pub fn part_name(batch: usize, part: usize) -> String {
    format!("copy-{}-part-{}.parquet", batch + 1, part + 1)
}

/// Whether it is one of the two names above.
pub fn is_scratch_name(name: &str) -> bool {
    ["copy-.manifest", "copy--part-.parquet"]
        .contains(&name.replace(|c: char| c.is_ascii_digit(), "").as_str())
}

const TEXT: ColumnType = ColumnType::Varchar(Some(MAX_TEXT_BYTES));

/// The type that COPY is known to read this one as.
fn read_as(source: &SourceType) -> Option<ColumnType> {
    let plain_member = |member: &SourceType| {
        read_as(member).is_some_and(|ty| {
            !matches!(
                ty,
                ColumnType::Date | ColumnType::Timestamp(_) | ColumnType::TimestampTz(_)
            )
        })
    };
    match source {
        SourceType::Text | SourceType::Json | SourceType::Field(_) | SourceType::Member(_) => {
            Some(TEXT)
        }
        SourceType::Int96 => Some(ColumnType::Timestamp(6)),
        // Whether any of its values is one that COPY would misread is known once they have been
        // read.
        SourceType::Coded(_, stored) if !source.is_range_index() => read_as(stored),
        SourceType::Scalar {
            fits, common: true, ..
        } => Some(fits.clone()),
        // How it would spell a map, or a time inside a document, is not documented.
        SourceType::List(element) => plain_member(element).then_some(ColumnType::Super),
        SourceType::Struct(members) => members
            .iter()
            .all(|member| plain_member(&member.ty))
            .then_some(ColumnType::Super),
        _ => None,
    }
}

/// Whether the server's own cast gives the exact value or an error, and never rounds.
fn casts_exactly(from: &ColumnType, to: &ColumnType) -> bool {
    use ColumnType as T;
    match (from, to) {
        (
            T::SmallInt | T::Integer | T::BigInt,
            T::SmallInt | T::Integer | T::BigInt | T::Numeric(_),
        )
        | (T::Real, T::Double)
        | (T::Varchar(_), T::Varchar(_) | T::Char(_) | T::Super)
        | (T::Timestamp(_) | T::TimestampTz(_), T::Timestamp(6) | T::TimestampTz(6)) => true,
        (T::Numeric(Some(from)), T::Numeric(Some(to))) => from.scale <= to.scale,
        _ => from == to,
    }
}

/// Whether the warehouse can be asked which text it would cast to this type exactly.
fn has_strict_test(ty: &ColumnType) -> bool {
    use ColumnType as T;
    ty.is_text()
        || ty.is_whole_number()
        || ty.is_float()
        || matches!(
            ty,
            T::Numeric(Some(_))
                | T::Boolean
                | T::Date
                | T::Super
                | T::Time(6)
                | T::Timestamp(6)
                | T::TimestampTz(6)
        )
}

/// Records of JSON omit fields, so the first few do not show them all. This adds the columns to
/// which a field that never comes is as good as NULL.
pub fn with_likely_fields(
    rules: &Rules,
    columns: &[SourceColumn],
    mapping: &Mapping,
) -> Vec<SourceColumn> {
    let ignored = rules.text.ignore_columns.iter().flat_map(|names| &names.0);
    let is_likely = |index: &usize| {
        let column = rules.column(*index);
        let is_own = !column.generated && !column.refuses_values && column.default.is_none();
        is_own
            && !rules.merges
            && !rules.compares()
            && !rules.columns[*index].required
            && !rules.matches_by(*index)
            && !mapping.inputs.contains_key(index)
            && has_strict_test(&column.ty)
            && rules.reading(*index).is_none()
            && !ignored
                .clone()
                .any(|name| name.eq_ignore_ascii_case(&column.name))
    };
    let likely = (0..rules.columns.len())
        .filter(is_likely)
        .map(|index| SourceColumn {
            name: rules.column(index).name.clone(),
            ty: SourceType::Member(Guess::Nothing),
        });
    columns.iter().cloned().chain(likely).collect()
}

/// The layout of a file as it is, or why its types rule that out.
pub fn original_layout(
    rules: &Rules,
    columns: &[StoredColumn],
    mapping: &Mapping,
) -> Result<Vec<CopyColumn>, String> {
    if rules.changes.is_some() {
        return Err("its records are changes, which have to be put in order".into());
    }
    let copy_column = |StoredColumn {
                           column,
                           read_as: index,
                       }: &StoredColumn| {
        let feeds = |(_, origin): &(&usize, &Origin)| {
            let is_this = |source: &usize| Some(*source) == *index;
            matches!(origin, Origin::File(source, _) if is_this(source))
        };
        let target = mapping.inputs.iter().find(feeds).map(|(&target, _)| target);
        match (
            read_as(&column.ty),
            target.map(|target| &rules.column(target).ty),
        ) {
            (None, _) => Err(format!(
                "column {} is {}, which COPY may misread",
                column.name, column.ty
            )),
            (Some(ty), Some(to)) if column.ty.guess().is_some() && has_strict_test(to) => {
                Ok(CopyColumn { target, ty })
            }
            (Some(ty), Some(to)) if !casts_exactly(&ty, to) => Err(format!(
                "column {} is {} for a {to}",
                column.name, column.ty
            )),
            (Some(TEXT), Some(_)) if !rules.text.null_spellings().is_empty() => Err(format!(
                "column {} may hold a spelling of NULL",
                column.name
            )),
            (Some(ty), _) => Ok(CopyColumn { target, ty }),
        }
    };
    // An index that is only in the footer is nothing to COPY, unless the table wants it.
    let wanted = mapping.file_columns();
    let stored = columns.iter().filter(|stored| {
        !stored.column.ty.is_range_index()
            || stored.read_as.is_some_and(|index| wanted.contains(&index))
    });
    stored.map(copy_column).collect()
}

/// Why an object's values rule out copying it as it is.
pub fn altered_values(row_stats: &RowStats) -> Option<&'static str> {
    if row_stats.unwanted > 0 {
        return Some("only some of its rows are wanted");
    }
    row_stats.columns.values().find_map(|column| match column {
        _ if column.recoded > 0 => Some("it has early times in Spark's old calendar"),
        _ if column.omitted + column.unavailable > 0 => {
            Some("some of its rows leave a value as it is")
        }
        _ if column.oversize > 0 => Some("a value is over 65,535 bytes"),
        _ if column.rejected.count + column.nulled.count + column.nul_stripped > 0 => {
            Some("values are set aside or stripped")
        }
        _ => None,
    })
}

/// The layout of conformed files. What COPY cannot be trusted with travels as text.
pub fn rewritten_layout(rules: &Rules, targets: &[usize]) -> Vec<CopyColumn> {
    let copy_column = |&target: &usize| match &rules.column(target).ty {
        ColumnType::Varchar(_) | ColumnType::Char(_) | ColumnType::Super | ColumnType::Time(_) => {
            CopyColumn {
                target: Some(target),
                ty: TEXT,
            }
        }
        ty => CopyColumn {
            target: Some(target),
            ty: ty.clone(),
        },
    };
    targets.iter().map(copy_column).collect()
}

/// Adds a batch of one object to one that it can share a COPY with, from `first` on.
pub fn combine(batches: &mut Vec<CopyBatch>, first: usize, one: CopyBatch) {
    let alike = |other: &&mut CopyBatch| {
        (
            other.group,
            other.rewritten,
            &other.constants,
            &other.layout,
            &other.text,
        ) == (
            one.group,
            one.rewritten,
            &one.constants,
            &one.layout,
            &one.text,
        )
    };
    match batches[first..].iter_mut().rfind(alike) {
        Some(batch) => {
            batch.objects.extend(one.objects);
            batch.rows += one.rows;
        }
        None => batches.push(one),
    }
}
