//! One sheet of an Excel workbook, turned into CSV as its cells stream by. Its header, titles and
//! blank rows are then found as in any CSV.

use std::collections::{BTreeMap, HashMap};
use std::io::{self, BufRead, Cursor, Read};
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};

use calamine::{CellErrorType, DataRef, Dimensions, ExcelDateTime, Reader, SheetVisible, Xlsx};
use zip::ZipArchive;

use crate::formats::contain::contain;
use crate::formats::ranges::{FailedFetch, Ranges};
use crate::formats::reader::{Fetch, MAX_COLUMNS, unreadable};
use crate::formats::value::time;
use crate::model::error::{Error, Result};
use crate::model::schema::spec::FormatSettings;
use crate::model::source::object::Object;
use crate::model::text::some_of;

const MAX_ROWS: u32 = 1 << 20;
/// A workbook's texts are all held in memory, and so is every other part but its sheets.
const MAX_HELD_BYTES: u64 = 256 << 20;
const CHUNK_BYTES: usize = 64 << 10;

/// Whether a ZIP archive is a workbook. The error is for one that is too large.
pub fn is_one(object: &Object, ranges: Ranges) -> Result<bool> {
    let Some(mut archive) = ZipArchive::new(ranges)
        .ok()
        .filter(|archive| archive.index_for_name("xl/workbook.xml").is_some())
    else {
        return Ok(false);
    };
    let mut size_of = |name: &str| {
        let index = archive.index_for_name(name)?;
        Some(archive.by_index_raw(index).ok()?.size())
    };
    if ["xl/sharedStrings.xml", "xl/styles.xml", "xl/workbook.xml"]
        .map(&mut size_of)
        .iter()
        .any(|size| *size > Some(MAX_HELD_BYTES))
    {
        return Err(unreadable(
            object,
            "its texts or styles are over the limit of 256 MB",
            "Have it saved as CSV",
        ));
    }
    Ok(true)
}

/// The text of a sheet. The library's reader borrows from its workbook, so both live on a thread
/// of their own, which ends when this is dropped.
pub struct Sheet {
    /// An empty chunk is the end.
    chunks: Receiver<Result<Vec<u8>>>,
    ahead: Cursor<Vec<u8>>,
    has_ended: bool,
}

impl Sheet {
    pub fn open(object: &Object, fetch: Fetch, settings: FormatSettings) -> Result<Self> {
        let (sender, chunks) = sync_channel(2);
        let object = object.clone();
        let convert = move || {
            _ = sender.send(convert(&object, fetch, &settings, &sender).map(|()| Vec::new()))
        };
        std::thread::Builder::new()
            .spawn(convert)
            .map_err(Error::internal)?;
        Ok(Self {
            chunks,
            ahead: Cursor::default(),
            has_ended: false,
        })
    }
}

impl Read for Sheet {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.ahead.fill_buf()?.is_empty() && !self.has_ended {
            let chunk = self
                .chunks
                .recv()
                .map_err(io::Error::other)?
                .map_err(io::Error::other)?;
            self.has_ended = chunk.is_empty();
            self.ahead = Cursor::new(chunk);
        }
        self.ahead.read(buffer)
    }
}

/// Never guesses among several, since any of them could be the data.
fn choose(object: &Object, workbook: &Xlsx<Ranges>, stated: Option<&str>) -> Result<String> {
    let sheets = workbook.sheets_metadata().iter();
    let is_meant = |sheet: &&calamine::Sheet| match stated {
        Some(name) => sheet.name.trim().to_lowercase() == name.trim().to_lowercase(),
        None => sheet.visible == SheetVisible::Visible,
    };
    if let [only] = sheets.clone().filter(is_meant).collect::<Vec<_>>()[..] {
        return Ok(only.name.clone());
    }
    let names = some_of(sheets.map(|sheet| format!("`{}`", sheet.name)));
    let lack = stated
        .map(|name| format!(", and none called `{name}`"))
        .unwrap_or_default();
    Err(unreadable(
        object,
        format!("it is an Excel workbook with the sheets {names}{lack}"),
        "State its `sheet`",
    ))
}

fn convert(
    object: &Object,
    fetch: Fetch,
    settings: &FormatSettings,
    sender: &SyncSender<Result<Vec<u8>>>,
) -> Result<()> {
    let failed = FailedFetch::default();
    let damaged = |cause: String| failed.or_damaged(object, "an Excel workbook", cause);
    let ranges = Ranges::new(failed.watch(fetch), object, None, Default::default());
    let is_uncomputed = asks_to_be_computed(ranges.clone());
    let mut workbook = contain(|| Xlsx::new(ranges)).map_err(damaged)?;
    let name = choose(object, &workbook, settings.sheet.as_deref())?;
    let merged = contain(|| workbook.merge_cells_by_sheet_name(&name)).map_err(damaged)?;
    let mut cells = contain(|| workbook.worksheet_cells_reader(&name)).map_err(damaged)?;
    let send = |text: Vec<u8>| sender.send(Ok(text)).map_err(|_| Error::interrupted());
    let mut lines = Lines::new(&merged);
    let mut last = None;
    while let Some(cell) = contain(|| cells.next_cell_with_formula_metadata()).map_err(damaged)? {
        let (row, column) = cell.pos;
        // A program that writes formulas leaves their results out, or puts zero for them.
        let lacks_result = cell.formula.is_some()
            && (cell.value == DataRef::Empty || (is_uncomputed && is_zero(&cell.value)));
        let value = if lacks_result {
            DataRef::Error(CellErrorType::NA)
        } else {
            cell.value
        };
        let Some(field) = field(&value, settings) else {
            continue;
        };
        if last.replace(cell.pos) >= Some(cell.pos)
            || row >= MAX_ROWS
            || column as usize >= MAX_COLUMNS
        {
            return Err(damaged(format!(
                "a cell of row {} is out of order, or past column 4,096",
                u64::from(row) + 1
            )));
        }
        lines.add(cell.pos, field);
        if lines.text.len() >= CHUNK_BYTES {
            send(std::mem::take(&mut lines.text))?;
        }
    }
    lines.end_row();
    lines.text.push(b'\n');
    send(lines.text)
}

/// Whether the workbook's writer has left its formulas to the first program that opens it.
fn asks_to_be_computed(ranges: Ranges) -> bool {
    let read = || {
        let mut archive = ZipArchive::new(ranges).ok()?;
        io::read_to_string(
            archive
                .by_name("xl/workbook.xml")
                .ok()?
                .take(MAX_HELD_BYTES),
        )
        .ok()
    };
    read().is_some_and(|text| text.contains("fullCalcOnLoad=\"1\""))
}

fn is_zero(value: &DataRef) -> bool {
    match value {
        DataRef::Float(number) => *number == 0.0,
        DataRef::DateTime(moment) => moment.as_f64() == 0.0,
        _ => false,
    }
}

/// A sheet's cells as lines of CSV, a line for each row.
#[derive(Default)]
struct Lines {
    text: Vec<u8>,
    row: u32,
    /// The fields of that row, by their columns.
    fields: BTreeMap<u32, Vec<u8>>,
    /// The last column of the widest row so far.
    widest: u32,
    /// For the first of each run of merged cells, the last row of the run.
    merged: HashMap<(u32, u32), u32>,
    /// By column, the value of such a run, which is that of all its rows, and its last row.
    standing: BTreeMap<u32, (Vec<u8>, u32)>,
}

impl Lines {
    fn new(merged: &[Dimensions]) -> Self {
        let runs = merged.iter().map(|cells| (cells.start, cells.end.0));
        Self {
            merged: runs.collect(),
            ..Self::default()
        }
    }

    fn add(&mut self, (row, column): (u32, u32), field: Vec<u8>) {
        if row > self.row {
            self.end_row();
            self.text
                .extend(std::iter::repeat_n(b'\n', (row - self.row) as usize));
            self.row = row;
            self.standing.retain(|_, (_, last)| *last >= row);
            let standing = self.standing.iter();
            self.fields = standing
                .map(|(column, (field, _))| (*column, field.clone()))
                .collect();
        }
        if let Some(&last) = self.merged.get(&(row, column)) {
            self.standing.insert(column, (field.clone(), last));
        }
        self.fields.insert(column, field);
    }

    fn end_row(&mut self) {
        let mut reached = 0;
        for (column, field) in std::mem::take(&mut self.fields) {
            self.text
                .extend(std::iter::repeat_n(b',', (column - reached) as usize));
            self.text.extend(field);
            reached = column;
        }
        self.widest = self.widest.max(reached);
        self.text
            .extend(std::iter::repeat_n(b',', (self.widest - reached) as usize));
    }
}

/// `None` for an empty cell.
fn field(value: &DataRef, settings: &FormatSettings) -> Option<Vec<u8>> {
    let quoted =
        |text: &str| (!text.is_empty()).then(|| format!("\"{}\"", text.replace('"', "\"\"")));
    // In quotes, it would be text.
    let is_null = |text: &str| {
        settings.null_spellings().iter().any(|null| null == text)
            && !text.contains([',', '"', '\r', '\n'])
    };
    let text = match value {
        DataRef::Empty => None,
        DataRef::Int(number) => Some(number.to_string()),
        // The stated point is for the numbers that are text, but all are read by it.
        DataRef::Float(number) => match settings.decimal.filter(|_| number.fract() != 0.0) {
            Some(point) => quoted(&number.to_string().replace('.', &point.to_string())),
            None => Some(number.to_string()),
        },
        DataRef::Bool(truth) => Some(truth.to_string()),
        DataRef::SharedString(text) if is_null(text) => Some((*text).into()),
        DataRef::String(text) if is_null(text) => Some(text.clone()),
        DataRef::SharedString(text) => quoted(text),
        DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => {
            quoted(text)
        }
        DataRef::DateTime(moment) => Some(moment_text(moment)),
        // Text after a closing quote makes the row a malformed record, whatever its columns are.
        DataRef::Error(error) => Some(format!("\"\"{error}")),
    };
    text.map(String::into_bytes)
}

/// A workbook has no time zones, and keeps a time to the millisecond.
fn moment_text(moment: &ExcelDateTime) -> String {
    let days = moment.as_f64();
    if moment.is_duration() || (0.0..1.0).contains(&days) {
        return time::clock_text((days * 86_400_000.0).round() as i128 * 1_000_000);
    }
    match moment.to_ymd_hms_milli() {
        // No calendar has such a day, and a date column refuses the number.
        _ if !(1.0..2_958_466.0).contains(&days) => days.to_string(),
        (year, month, day, 0, 0, 0, 0) => format!("{year:04}-{month:02}-{day:02}"),
        (year, month, day, hour, minute, second, 0) => {
            format!("{year:04}-{month:02}-{day:02} {hour:02}:{minute:02}:{second:02}")
        }
        (year, month, day, hour, minute, second, millis) => {
            format!("{year:04}-{month:02}-{day:02} {hour:02}:{minute:02}:{second:02}.{millis:03}")
        }
    }
}
