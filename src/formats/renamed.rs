//! A file as its schema file names its columns: `from` applied, and `ignore_columns` left out.
//! Whoever reads it need not know of either.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, BinaryViewArray};

use arrow_select::interleave::interleave;
use arrow_select::nullif::nullif;

use super::reader::{
    Batch, BatchSink, ColumnStats, FileReader, Learned, Malformed, ReadRequest, SplitInfo, Storage,
};
use super::value::{Value, members};
use crate::model::error::{Code, Error, Finding, Result};
use crate::model::load::copy_plan::StoredColumn;
use crate::model::load::copy_plan::TextCopy;
use crate::model::load::mode::Measure;
use crate::model::schema::guess::Guess;
use crate::model::schema::names;
use crate::model::schema::source_type::{SourceColumn, SourceType};
use crate::model::schema::spec::FormatSettings;

/// One place in the file that a column's values are taken from.
#[derive(Clone)]
struct Place {
    column: usize,
    /// Down through structs, the position of each member.
    members: Vec<usize>,
    /// And then this path into a document, with the type that holds the document.
    document: Option<(String, SourceType)>,
    ty: SourceType,
}

/// Some rows of one column.
struct Cells {
    array: ArrayRef,
    explicit_nulls: Vec<usize>,
}

struct Renamed {
    file: Box<dyn FileReader>,
    columns: Vec<SourceColumn>,
    /// For each column. Of several, a row takes the first that has a value.
    places: Vec<Vec<Place>>,
    notes: Vec<Finding>,
}

impl Place {
    fn whole(column: usize, ty: &SourceType) -> Self {
        Self {
            column,
            members: Vec::new(),
            document: None,
            ty: ty.clone(),
        }
    }

    fn is_whole(&self) -> bool {
        self.members.is_empty() && self.document.is_none()
    }

    /// `is_taken` says whether a name is another column's in just that spelling.
    fn find(columns: &[SourceColumn], path: &str, is_taken: &dyn Fn(&str) -> bool) -> Option<Self> {
        let named = names::position(columns.iter().map(|column| column.name.as_str()), path);
        if let Some(at) =
            named.filter(|&at| columns[at].name == path || !is_taken(&columns[at].name))
        {
            return Some(Self::whole(at, &columns[at].ty));
        }
        columns.iter().enumerate().find_map(|(at, column)| {
            let rest = names::below(path, &column.name)?;
            match &column.ty {
                SourceType::Struct(members) => {
                    let mut place = Self::find(members, rest, &|_| false)?;
                    place.members.insert(0, place.column);
                    Some(Self {
                        column: at,
                        ..place
                    })
                }
                // The reader of JSON has followed the paths itself.
                SourceType::Member(_) | SourceType::Scalar { .. } => None,
                holder => Some(Self {
                    document: Some((rest.into(), holder.clone())),
                    ..Self::whole(at, &SourceType::Member(Guess::Text))
                }),
            }
        })
    }

    /// `nth` is where its column is in the batch.
    fn cells(&self, batch: &Batch, nth: usize, flaws: &mut Vec<Malformed>) -> Result<Cells> {
        let mut array = batch.values.column(nth).clone();
        for &member in &self.members {
            let is_null = (0..array.len())
                .map(|row| Some(array.is_null(row)))
                .collect();
            array = nullif(array.as_struct().column(member), &is_null).map_err(Error::internal)?;
        }
        let Some((path, holder)) = &self.document else {
            let explicit_nulls = batch.explicit_nulls.get(nth).cloned().unwrap_or_default();
            return Ok(Cells {
                array,
                explicit_nulls,
            });
        };
        let mut explicit_nulls = Vec::new();
        let member = |row: usize| {
            let document = Value::read(&array, holder, row);
            let document = document.to_text().unwrap_or("null".into());
            match members::inside(&document, path) {
                Ok(Some("null")) => explicit_nulls.push(row),
                Ok(found) => return found.map(|json| json.as_bytes().to_vec()),
                Err(reason) => flaws.push(Malformed {
                    row,
                    reason,
                    original: document.to_string(),
                }),
            }
            None
        };
        let array = Arc::new((0..array.len()).map(member).collect::<BinaryViewArray>());
        Ok(Cells {
            array,
            explicit_nulls,
        })
    }
}

/// The type of a column that is filled from these places. Where theirs differ, it is their text.
fn shared_type(places: &[Place]) -> SourceType {
    let shared = |one: SourceType, other: SourceType| match (one, other) {
        (SourceType::Member(a), SourceType::Member(b)) => SourceType::Member(a.with(b)),
        (SourceType::Field(a), SourceType::Field(b)) => SourceType::Field(a.with(b)),
        (one, other) if one == other => one,
        _ => SourceType::Field(Guess::Text),
    };
    places
        .iter()
        .map(|place| place.ty.clone())
        .reduce(shared)
        .unwrap_or(SourceType::Text)
}

fn first_with_a_value(mut all: Vec<Cells>, places: &[Place], ty: &SourceType) -> Result<Cells> {
    if all.len() == 1 {
        return Ok(all.remove(0));
    }
    for (cells, place) in all.iter_mut().zip(places) {
        if matches!(ty, SourceType::Field(_)) && !matches!(place.ty, SourceType::Field(_)) {
            let text = |row| {
                Some(
                    Value::read(&cells.array, &place.ty, row)
                        .to_text()?
                        .as_bytes()
                        .to_vec(),
                )
            };
            cells.array = Arc::new(
                (0..cells.array.len())
                    .map(text)
                    .collect::<BinaryViewArray>(),
            );
        }
    }
    let arrays: Vec<&dyn Array> = all.iter().map(|cells| cells.array.as_ref()).collect();
    let choice = |row| {
        (
            arrays
                .iter()
                .position(|array| array.is_valid(row))
                .unwrap_or(0),
            row,
        )
    };
    let choices: Vec<(usize, usize)> = (0..arrays[0].len()).map(choice).collect();
    let array = interleave(&arrays, &choices).map_err(Error::internal)?;
    let mut explicit_nulls: Vec<usize> = all
        .into_iter()
        .flat_map(|cells| cells.explicit_nulls)
        .collect();
    explicit_nulls.sort_unstable();
    Ok(Cells {
        array,
        explicit_nulls,
    })
}

/// `file` itself, unless `settings` rename or leave out columns.
pub fn as_stated(file: Box<dyn FileReader>, settings: &FormatSettings) -> Box<dyn FileReader> {
    let own = file.columns();
    let sources = || settings.readings.iter().flat_map(|reading| &reading.from);
    let is_stated = |name: &str| sources().any(|source| source == name);
    let mut stated: Vec<(&str, Vec<Place>)> = Vec::new();
    for reading in &settings.readings {
        let places = reading
            .from
            .iter()
            .filter_map(|path| Place::find(own, path, &is_stated));
        stated.push((&reading.name, places.collect()));
    }
    // A field that orders the changes can fill a column too, and then has to stay.
    let fields = settings.changes.iter().flat_map(|changes| changes.fields());
    for field in fields.filter(|field| settings.reading(field).is_none_or(|it| it.from.is_empty()))
    {
        stated.push((field, Vec::from_iter(Place::find(own, field, &|_| false))));
    }
    stated.retain(|(_, places)| !places.is_empty());
    let ignored = settings.ignore_columns.iter().flat_map(|names| &names.0);
    let ignored: Vec<usize> = ignored
        .filter_map(|name| names::position(own.iter().map(|it| it.name.as_str()), name))
        .collect();
    if stated.is_empty() && ignored.is_empty() {
        return file;
    }
    let mut columns = Vec::new();
    let mut notes = Vec::new();
    for (at, column) in own.iter().enumerate() {
        let is_renamed = stated
            .iter()
            .flat_map(|(_, places)| places)
            .any(|it| it.column == at && it.is_whole());
        let is_shadowed = stated
            .iter()
            .any(|(name, _)| name.eq_ignore_ascii_case(&column.name));
        if is_shadowed && !is_renamed && !ignored.contains(&at) {
            let message = format!(
                "the files' own {} is left out, since `from` names another",
                column.name
            );
            notes.push(Finding::note(Code::IgnoredColumn, message));
        } else if !is_renamed && !ignored.contains(&at) {
            columns.push((column.name.as_str(), vec![Place::whole(at, &column.ty)]));
        }
    }
    columns.extend(stated);
    columns.sort_by_key(|(_, places)| places[0].column);
    let described = |(name, places): (&str, Vec<Place>)| {
        (
            SourceColumn {
                name: name.into(),
                ty: shared_type(&places),
            },
            places,
        )
    };
    let (columns, places) = columns.into_iter().map(described).unzip();
    notes.extend_from_slice(file.notes());
    Box::new(Renamed {
        file,
        columns,
        places,
        notes,
    })
}

impl Renamed {
    /// The file's own column, where this one is no more than that.
    fn own(&self, column: usize) -> Option<usize> {
        match self.places[column].as_slice() {
            [only] if only.is_whole() => Some(only.column),
            _ => None,
        }
    }

    /// `read` are the file's own columns that `batch` holds.
    fn batch(&self, mut batch: Batch, read: &[usize], wanted: &[usize]) -> Result<Batch> {
        let mut malformed = std::mem::take(&mut batch.malformed);
        let mut arrays = Vec::new();
        let mut explicit_nulls = Vec::new();
        for &column in wanted {
            let places = &self.places[column];
            let cells = |place: &Place| {
                place.cells(
                    &batch,
                    read.partition_point(|at| *at < place.column),
                    &mut malformed,
                )
            };
            let all = places.iter().map(cells).collect::<Result<_>>()?;
            let cells = first_with_a_value(all, places, &self.columns[column].ty)?;
            arrays.push(cells.array);
            explicit_nulls.push(cells.explicit_nulls);
        }
        malformed.sort_by_key(|flaw| flaw.row);
        malformed.dedup_by_key(|flaw| flaw.row);
        let values =
            super::typed::batch_of(arrays, batch.values.num_rows()).map_err(Error::internal)?;
        Ok(Batch {
            values,
            lines: batch.lines,
            malformed,
            explicit_nulls,
        })
    }
}

impl FileReader for Renamed {
    fn columns(&self) -> &[SourceColumn] {
        &self.columns
    }

    fn splits(&self) -> Vec<SplitInfo> {
        self.file.splits()
    }

    fn read(&self, request: ReadRequest, each: &mut BatchSink) -> Result<()> {
        let wanted = request.columns;
        let mut read: Vec<usize> = wanted
            .iter()
            .flat_map(|&column| &self.places[column])
            .map(|place| place.column)
            .collect();
        read.sort_unstable();
        read.dedup();
        let request = ReadRequest {
            columns: &read,
            ..request
        };
        self.file.read(request, &mut |batch| {
            each(self.batch(batch, &read, wanted)?)
        })
    }

    fn is_columnar(&self) -> bool {
        self.file.is_columnar()
    }

    fn statistics(&self, split: usize, column: usize) -> ColumnStats {
        self.own(column)
            .map(|own| self.file.statistics(split, own))
            .unwrap_or_default()
    }

    fn direct_copy(&self, measure: Measure) -> std::result::Result<Vec<StoredColumn>, String> {
        let mut stored = self.file.direct_copy(measure)?;
        stored.iter_mut().for_each(|it| it.read_as = None);
        for (column, described) in self.columns.iter().enumerate() {
            let own = self
                .own(column)
                .filter(|&own| stored[own].read_as.is_none());
            stored[own.ok_or_else(|| {
                format!("column {} is put together by its `from`", described.name)
            })?]
            .read_as = Some(column);
        }
        Ok(stored)
    }

    fn text_copy(&self) -> Option<TextCopy> {
        self.file.text_copy()
    }

    fn notes(&self) -> &[Finding] {
        &self.notes
    }

    fn storage(&self) -> Storage {
        self.file.storage()
    }

    fn is_counted(&self) -> bool {
        self.file.is_counted()
    }

    fn learned(&self) -> Option<Learned> {
        self.file.learned()
    }
}
