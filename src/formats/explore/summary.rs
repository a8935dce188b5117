//! What the values of each column are like: their extremes, their commonest and their spread.

use std::cmp::Ordering;
use std::hash::BuildHasher;

use arrow_array::Array;
use arrow_array::cast::AsArray;
use foldhash::HashMap;
use foldhash::quality::FixedState;

use super::bins::{Bar, Bins};
use super::distinct::Frequencies;
use super::nested::{self, EVERY_ELEMENT};
use super::scalar::{Family, Scalar, Spelling, TimeKind};
use crate::formats::reader::Batch;
use crate::formats::value::Value;
use crate::formats::value::spellings::Separators;
use crate::model::load::mode::Partition;
use crate::model::schema::guess::Guess;
use crate::model::schema::source_type::{SourceColumn, SourceType};
use crate::model::source::object::RowPosition;

/// The different values that all columns together count exactly, and that one does.
const COUNTED_IN_ALL: usize = 200_000;
const COUNTED_IN_ONE: std::ops::RangeInclusive<usize> = 64..=10_000;
/// Objects whose names are data would otherwise give a column for each.
pub const MAX_NESTED: usize = 1_000;
const MAX_DEPTH: usize = 16;
const SAMPLED: usize = 2_000;
const FAMILIES: [Family; 4] = [Family::Number, Family::Time, Family::Boolean, Family::Text];

/// Where a column's values are.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    File,
    Nested,
    Folder,
}

/// The values of one family in one column. Nearly every column has only one.
#[derive(Debug, Clone, Default)]
pub struct Spread {
    pub count: u64,
    /// The lowest and the highest. NaN is neither.
    pub ends: Option<[Scalar<'static>; 2]>,
    /// The least and the greatest [`Scalar::measure`].
    pub span: Option<(f64, f64)>,
    pub has_fractions: bool,
    bins: Bins,
    /// Measures that have yet to be put into the bins and the sample.
    pending: Vec<f64>,
    /// The measures that drew the lowest lots, which is an even sample.
    sample: Vec<(u64, f64)>,
    /// A lot above this cannot get in.
    bar: Option<u64>,
}

impl Spread {
    #[inline]
    fn widen(&mut self, value: &Scalar) {
        match &mut self.ends {
            None => self.ends = Some([value.owned(), value.owned()]),
            Some([_, high]) if value.order(high) == Some(Ordering::Greater) => {
                *high = value.owned()
            }
            Some([low, _]) if value.order(low) == Some(Ordering::Less) => *low = value.owned(),
            Some(_) => {}
        }
    }

    /// Takes in what is pending, each measure `times` over.
    fn settle(&mut self, family: Family, times: u64, seed: u64) {
        if matches!(family, Family::Number | Family::Time) {
            self.bins.add(&self.pending, times);
        }
        let hasher = FixedState::with_seed(seed);
        for (nth, measure) in self.pending.drain(..).enumerate() {
            self.span = Some(self.span.map_or((measure, measure), |(low, high)| {
                (low.min(measure), high.max(measure))
            }));
            self.has_fractions |= measure != (measure as i64) as f64;
            let lot = hasher.hash_one(nth);
            if self.bar.is_none_or(|bar| lot < bar) {
                self.sample.push((lot, measure));
            }
        }
        self.thin();
    }

    fn thin(&mut self) {
        if self.sample.len() > 2 * SAMPLED {
            let (_, first_out, _) = self
                .sample
                .select_nth_unstable_by_key(SAMPLED, |(lot, _)| *lot);
            self.bar = Some(first_out.0);
            self.sample.truncate(SAMPLED);
        }
    }

    fn merge(&mut self, later: Self) {
        self.count += later.count;
        later.ends.iter().flatten().for_each(|end| self.widen(end));
        self.span = self
            .span
            .into_iter()
            .chain(later.span)
            .reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
        self.has_fractions |= later.has_fractions;
        self.bins.merge(&later.bins);
        self.bar = self.bar.into_iter().chain(later.bar).min();
        self.sample.extend(later.sample);
        self.sample
            .retain(|(lot, _)| self.bar.is_none_or(|bar| *lot < bar));
        self.thin();
    }

    /// In ascending order.
    pub fn sample(&self) -> Vec<f64> {
        let mut measures: Vec<f64> = self.sample.iter().map(|(_, measure)| *measure).collect();
        measures.sort_by(f64::total_cmp);
        measures
    }
}

/// One column over all the rows that have been read.
#[derive(Debug, Clone)]
pub struct ColumnSummary {
    pub name: String,
    pub origin: Origin,
    /// As the files state them. A nested column has none.
    pub types: Vec<SourceType>,
    pub frequencies: Frequencies,
    spreads: [Spread; 4],
    /// The places among the summary's columns of those directly inside this one.
    children: HashMap<String, usize>,
}

impl ColumnSummary {
    fn new(name: String, origin: Origin, capacity: usize) -> Self {
        let spread = |family| Spread {
            bins: if family == Family::Time {
                Bins::of_times()
            } else {
                Bins::default()
            },
            ..Spread::default()
        };
        Self {
            name,
            origin,
            types: Vec::new(),
            frequencies: Frequencies::new(capacity),
            spreads: FAMILIES.map(spread),
            children: HashMap::default(),
        }
    }

    #[inline]
    fn add(&mut self, value: &Scalar, times: u64) {
        let is_known = self.frequencies.add(value, times);
        let spread = &mut self.spreads[value.family() as usize];
        spread.count += times;
        let measure = value.measure();
        if !is_known && !measure.is_nan() {
            spread.widen(value);
        }
        if measure.abs() < 1e300 {
            spread.pending.push(measure);
        }
    }

    fn settle(&mut self, times: u64, seed: u64) {
        for (family, spread) in FAMILIES.into_iter().zip(&mut self.spreads) {
            spread.settle(family, times, seed);
        }
    }

    fn take_type(&mut self, ty: &SourceType) {
        let alike = self
            .types
            .iter_mut()
            .find(|known| *known == ty || (known.guess().is_some() && ty.guess().is_some()));
        match (alike, ty.guess()) {
            (Some(known), Some(guess)) => {
                *known = SourceType::Field(known.guess().unwrap_or_default().with(guess))
            }
            (None, _) if ty.is_known() => self.types.push(ty.clone()),
            _ => {}
        }
    }

    /// The values that are not NULL.
    pub fn present(&self) -> u64 {
        self.spreads.iter().map(|spread| spread.count).sum()
    }

    /// `None` for the elements of lists, of which a row has any number.
    pub fn nulls(&self, rows: u64) -> Option<u64> {
        (!self.name.contains(EVERY_ELEMENT)).then(|| rows.saturating_sub(self.present()))
    }

    pub fn distinct(&self) -> u64 {
        self.frequencies.distinct().min(self.present())
    }

    /// That of most of its values.
    pub fn family(&self) -> Family {
        FAMILIES
            .into_iter()
            .max_by_key(|family| self.spreads[*family as usize].count)
            .unwrap_or(Family::Text)
    }

    pub fn spread(&self) -> &Spread {
        &self.spreads[self.family() as usize]
    }

    pub fn is_container(&self) -> bool {
        !self.children.is_empty()
    }

    pub fn type_name(&self) -> String {
        let stated: Vec<String> = self.types.iter().map(SourceType::to_string).collect();
        match self.family() {
            _ if !stated.is_empty() => stated.join(" | "),
            _ if self.present() == 0 => "null".into(),
            _ if self.is_container() => "json".into(),
            Family::Number if self.spread().has_fractions => "number".into(),
            Family::Number => "integer".into(),
            Family::Time => "timestamp".into(),
            Family::Boolean => "boolean".into(),
            Family::Text => "string".into(),
        }
    }

    /// Empty unless it holds numbers or times.
    pub fn bars(&self, most: usize) -> Vec<Bar> {
        let spread = self.spread();
        let narrowest = match &spread.ends {
            Some([Scalar::Time(_, TimeKind::Date), _]) => 86_400_000.0,
            Some([Scalar::Time(..), _]) => 1_000.0,
            _ if spread.has_fractions => spread
                .span
                .map_or(0.0, |(low, high)| low.abs().max(high.abs()) * 1e-6),
            _ => 1.0,
        };
        spread.bins.bars(most, narrowest)
    }

    /// The edge of a bar, as a condition would spell it.
    pub fn edge(&self, measure: f64) -> String {
        match &self.spread().ends {
            Some([Scalar::Time(_, kind), _]) => Scalar::of_millis(measure, *kind).text(),
            _ => Scalar::Double(measure).text(),
        }
    }
}

/// Every column of some rows, with those inside them and those that their folders name.
#[derive(Debug, Clone, Default)]
pub struct Summary {
    pub rows: u64,
    /// Records that could not be taken apart. They are not among `rows`.
    pub malformed: u64,
    pub columns: Vec<ColumnSummary>,
    /// There are more nested columns than [`MAX_NESTED`].
    pub is_cut_short: bool,
    nested: usize,
    /// By name in lower case.
    places: HashMap<String, usize>,
    capacity: usize,
}

impl Summary {
    /// With the columns of one file, and no rows yet. The columns keep their places.
    pub fn of(columns: &[SourceColumn]) -> Self {
        let capacity = (COUNTED_IN_ALL / columns.len().max(1))
            .clamp(*COUNTED_IN_ONE.start(), *COUNTED_IN_ONE.end());
        let mut summary = Self {
            capacity,
            ..Self::default()
        };
        for column in columns {
            summary
                .push(column.name.clone(), Origin::File)
                .take_type(&column.ty);
        }
        summary
    }

    fn push(&mut self, name: String, origin: Origin) -> &mut ColumnSummary {
        self.places
            .entry(name.to_lowercase())
            .or_insert(self.columns.len());
        self.nested += usize::from(origin == Origin::Nested);
        let capacity = if origin == Origin::Nested {
            self.capacity.min(COUNTED_IN_ALL / self.nested.max(200))
        } else {
            self.capacity
        };
        self.columns
            .push_mut(ColumnSummary::new(name, origin, capacity))
    }

    /// Spelled exactly, or else in another case.
    fn place(&self, name: &str) -> Option<usize> {
        let first = *self.places.get(&name.to_lowercase())?;
        let exact = || self.columns.iter().position(|column| column.name == name);
        if self.columns[first].name == name {
            Some(first)
        } else {
            exact().or(Some(first))
        }
    }

    pub fn column(&self, name: &str) -> Option<&ColumnSummary> {
        Some(&self.columns[self.place(name)?])
    }

    fn add_inside(&mut self, parent: usize, value: &Value, depth: usize) {
        nested::children(value, &mut |name, child| {
            let step = name.unwrap_or(EVERY_ELEMENT);
            let place = match self.columns[parent].children.get(step) {
                Some(&place) => place,
                None if self.nested >= MAX_NESTED || depth >= MAX_DEPTH => {
                    return self.is_cut_short = true;
                }
                None => {
                    let dot = if name.is_some() { "." } else { "" };
                    self.push(
                        format!("{}{dot}{step}", self.columns[parent].name),
                        Origin::Nested,
                    );
                    let place = self.columns.len() - 1;
                    self.columns[parent].children.insert(step.into(), place);
                    place
                }
            };
            Spelling::default()
                .read(child)
                .inspect(|scalar| self.columns[place].add(scalar, 1));
            if !matches!(child, Value::Text(_)) {
                self.add_inside(place, child, depth + 1);
            }
        });
    }

    /// `batch` has all the `columns` that this summary was made of.
    pub fn add(
        &mut self,
        batch: &Batch,
        columns: &[SourceColumn],
        separators: Separators,
        first: RowPosition,
    ) {
        for (place, (array, column)) in batch.values.columns().iter().zip(columns).enumerate() {
            let ty = &column.ty;
            if matches!(ty, SourceType::Text | SourceType::Field(Guess::Text))
                && let Some(texts) = array.as_binary_view_opt()
            {
                texts
                    .iter()
                    .flatten()
                    .for_each(|text| self.columns[place].add(&Scalar::Text(text.into()), 1));
                continue;
            }
            let spelling = Spelling::of(ty, separators);
            for row in 0..array.len() {
                let value = Value::read(array, ty, row);
                let Some(scalar) = spelling.read(&value) else {
                    continue;
                };
                self.columns[place].add(&scalar, 1);
                if matches!(
                    value,
                    Value::List(_) | Value::Members(_) | Value::Document(_)
                ) || *ty == SourceType::Json
                {
                    self.add_inside(place, &value, 0);
                }
            }
        }
        self.columns
            .iter_mut()
            .for_each(|column| column.settle(1, first.packed() as u64));
        self.malformed += batch.malformed.len() as u64;
        self.rows += (batch.values.num_rows() - batch.malformed.len()) as u64;
    }

    /// Gives all the rows so far the values of their folders, unless they have their own.
    pub fn add_folders(&mut self, partition: &Partition) {
        for (key, text) in partition {
            if self.place(key).is_some() {
                continue;
            }
            let rows = self.rows;
            let column = self.push(key.clone(), Origin::Folder);
            let Some(text) = text.as_deref().filter(|_| rows > 0) else {
                continue;
            };
            let spelling = Spelling::of_folder(text);
            column.take_type(&SourceType::Field(spelling.guess()));
            spelling
                .read(&Value::text(text))
                .inspect(|value| column.add(value, rows));
            column.settle(rows, 0);
        }
    }

    pub fn merge(&mut self, later: Self) {
        self.rows += later.rows;
        self.malformed += later.malformed;
        self.is_cut_short |= later.is_cut_short;
        self.capacity = self.capacity.max(later.capacity);
        let known: Vec<Option<usize>> = later
            .columns
            .iter()
            .map(|column| self.place(&column.name))
            .collect();
        for (column, place) in later.columns.into_iter().zip(known) {
            let own = match place {
                Some(place) => &mut self.columns[place],
                None if column.origin == Origin::Nested && self.nested >= MAX_NESTED => {
                    self.is_cut_short = true;
                    continue;
                }
                None => self.push(column.name, column.origin),
            };
            column.types.iter().for_each(|ty| own.take_type(ty));
            own.frequencies.merge(column.frequencies);
            own.children.extend(column.children);
            own.spreads
                .iter_mut()
                .zip(column.spreads)
                .for_each(|(own, other)| own.merge(other));
        }
    }
}
