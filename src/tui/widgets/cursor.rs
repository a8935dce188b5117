//! Where a list stands: its selection, its scrolling, and the filter and the order that it is shown
//! in.

use std::cmp::Ordering;
use std::ops::Range;

use nucleo_matcher::pattern::{AtomKind, CaseMatching, Normalization, Pattern};
use nucleo_matcher::{Matcher, Utf32Str};
use ratatui::layout::Position;

use super::Viewport;
use crate::tui::actions::Motion;

/// Rows examined for one frame, so that filtering a million of them never holds up a key.
const ROWS_A_FRAME: usize = 8_000;

/// What a cell is sorted by.
#[derive(Debug, Clone, PartialEq, PartialOrd)]
pub enum Rank {
    Nothing,
    Whole(i128),
    Text(String),
}

/// The column that a list is sorted by, and in which direction.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Order {
    pub column: usize,
    pub descending: bool,
}

/// The state of one list, which lasts from frame to frame.
#[derive(Debug, Clone, Default)]
pub struct Cursor {
    pub viewport: Viewport,
    pub filter: String,
    pub order: Option<Order>,
    /// Whether a person has chosen the selection.
    pub has_moved: bool,
    /// Among whole rows of values, nearly every one has a few given letters somewhere.
    pub(super) matches_exactly: bool,
    /// Among the rows shown.
    position: usize,
    top: usize,
    page: usize,
    shown: usize,
    /// Only while there is a filter or an order.
    arranged: Option<Arranged>,
    /// The row to select once it has been arranged.
    awaited: Option<usize>,
    /// As last drawn: the line of the first row, the columns, and the selected row.
    pub(super) first_line: u16,
    pub(super) columns: Vec<(Range<u16>, Order)>,
    pub selected: Vec<(String, String)>,
}

#[derive(Debug, Clone, Default)]
struct Arranged {
    generation: u64,
    examined: usize,
    is_complete: bool,
    rows: Vec<(Rank, usize)>,
}

impl Cursor {
    /// Of the selected row among all the rows. `None` if the filter leaves none.
    pub fn index(&self) -> Option<usize> {
        self.arranged
            .as_ref()
            .map_or(Some(self.position), |arranged| {
                Some(arranged.rows.get(self.position)?.1)
            })
    }

    pub fn select(&mut self, index: usize) {
        match self.arranged {
            Some(_) => self.awaited = Some(index),
            None => self.position = index,
        }
    }

    /// The selected item. A list may have shrunk since the cursor last moved.
    pub fn pick<'a, T>(&self, items: &'a [T]) -> Option<&'a T> {
        items.get(self.index()?).or(items.last())
    }

    pub fn go(&mut self, motion: Motion) {
        let position = match motion {
            Motion::Down => self.position + 1,
            Motion::Up => self.position.saturating_sub(1),
            Motion::PageDown => self.position + self.page,
            Motion::PageUp => self.position.saturating_sub(self.page),
            Motion::Top => 0,
            Motion::Bottom => self.shown,
            Motion::Left | Motion::Right => return,
        };
        self.position = position.min(self.shown.saturating_sub(1));
        self.has_moved = true;
        self.awaited = None;
    }

    /// Back among all the rows in their own order, the selected one stays selected.
    pub fn rearrange(&mut self, filter: &str, order: Option<Order>) {
        if (filter, order) != (&self.filter, self.order) {
            let is_plain = filter.is_empty() && order.is_none();
            self.position = self.index().filter(|_| is_plain).unwrap_or(0);
            self.filter = filter.into();
            self.order = order;
            self.arranged = (!is_plain).then(Arranged::default);
        }
    }

    pub fn sort_by(&mut self, order: Option<Order>) {
        self.rearrange(&self.filter.clone(), order);
    }

    pub fn sort_by_next(&mut self) {
        let later = |order: &Order| self.order.is_none_or(|now| order.column > now.column);
        self.sort_by(self.columns.iter().map(|(_, order)| *order).find(later));
    }

    pub fn reverse(&mut self) {
        self.sort_by(self.order.map(|order| Order {
            descending: !order.descending,
            ..order
        }));
    }

    /// Selects a row, or sorts by a heading. Returns whether it was on the row already selected.
    pub fn click(&mut self, at: Position) -> bool {
        let first = self.first_line;
        let Some(line) = at.y.checked_sub(first) else {
            match self
                .columns
                .iter()
                .find(|(cells, _)| at.y + 1 == first && cells.contains(&at.x))
                .map(|(_, order)| *order)
            {
                Some(order) if self.order.is_some_and(|now| now.column == order.column) => {
                    self.reverse()
                }
                Some(order) => self.sort_by(Some(order)),
                None => {}
            }
            return false;
        };
        let row = usize::from(line);
        self.has_moved = true;
        row < self.page
            && self.top + row < self.shown
            && std::mem::replace(&mut self.position, self.top + row) == self.position
    }

    /// The rows that the filter lets through, if there is one.
    pub fn matching(&self) -> Option<impl Iterator<Item = usize>> {
        let arranged = self.arranged.as_ref().filter(|_| !self.filter.is_empty())?;
        Some(arranged.rows.iter().map(|(_, index)| *index))
    }

    pub fn is_arranging(&self) -> bool {
        self.arranged
            .as_ref()
            .is_some_and(|arranged| !arranged.is_complete)
    }

    /// Takes in the rows that it has not seen. `describe` gives a row's text, and its rank in a
    /// column. Rows may be added at the end; any other change needs another `generation`.
    pub fn arrange(
        &mut self,
        length: usize,
        generation: u64,
        describe: impl Fn(usize, Option<usize>) -> (String, Rank),
    ) {
        let selected = self.index().filter(|_| self.has_moved && self.position > 0);
        let Some(arranged) = &mut self.arranged else {
            return;
        };
        if arranged.generation != generation || arranged.examined > length {
            *arranged = Arranged {
                generation,
                ..Arranged::default()
            };
        }
        let fresh = arranged.examined..length.min(arranged.examined + ROWS_A_FRAME);
        arranged.examined = fresh.end;
        arranged.is_complete = fresh.end == length;
        if !fresh.is_empty() {
            let kind = if self.matches_exactly {
                AtomKind::Substring
            } else {
                AtomKind::Fuzzy
            };
            let pattern = Pattern::new(
                &self.filter,
                CaseMatching::Smart,
                Normalization::Smart,
                kind,
            );
            let mut matcher = Matcher::default();
            let mut buffer = Vec::new();
            arranged.rows.extend(fresh.filter_map(|index| {
                let (text, rank) = describe(index, self.order.map(|order| order.column));
                let score = pattern.score(Utf32Str::new(&text, &mut buffer), &mut matcher)?;
                Some((
                    if self.order.is_some() {
                        rank
                    } else {
                        Rank::Whole(score.into())
                    },
                    index,
                ))
            }));
            let descending = self.order.is_none_or(|order| order.descending);
            arranged.rows.sort_by(|(a, _), (b, _)| {
                if descending {
                    b.partial_cmp(a)
                } else {
                    a.partial_cmp(b)
                }
                .unwrap_or(Ordering::Equal)
            });
            self.awaited = self.awaited.or(selected);
        }
        if let Some(position) = self
            .awaited
            .and_then(|index| arranged.rows.iter().position(|(_, other)| *other == index))
        {
            self.position = position;
            self.awaited = None;
        }
    }

    /// The rows to draw where `page` fit, scrolled as little as keeps the selection in view.
    pub fn window(&mut self, length: usize, page: usize) -> Vec<usize> {
        self.shown = self
            .arranged
            .as_ref()
            .map_or(length, |arranged| arranged.rows.len());
        self.page = page.max(1);
        self.position = self.position.min(self.shown.saturating_sub(1));
        self.top = self
            .top
            .clamp((self.position + 1).saturating_sub(self.page), self.position)
            .min(self.shown.saturating_sub(page));
        let positions = self.top..self.shown.min(self.top + page);
        positions
            .map(|position| {
                self.arranged
                    .as_ref()
                    .map_or(position, |arranged| arranged.rows[position].1)
            })
            .collect()
    }

    /// A panel's title, with the filter in force.
    pub fn titled(&self, title: &str) -> String {
        if self.filter.is_empty() {
            title.into()
        } else {
            format!("{title} / {}", self.filter)
        }
    }

    /// `3 of 120`, unless all the rows are in view.
    pub fn extent(&self) -> Option<String> {
        let count = crate::model::text::count;
        let more = if self.is_arranging() { "+" } else { "" };
        (self.page < self.shown || self.is_arranging()).then(|| {
            format!(
                "{} of {}{more}",
                count(self.position + 1),
                count(self.shown)
            )
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_list_is_filtered_and_sorted_over_several_frames() {
        let mut cursor = Cursor::default();
        cursor.rearrange(
            "p9999",
            Some(Order {
                column: 0,
                descending: true,
            }),
        );
        let mut frames = 0;
        while cursor.is_arranging() {
            cursor.arrange(20_000, 1, |index, _| {
                (format!("part-{index}"), Rank::Whole(index as i128))
            });
            frames += 1;
        }
        assert_eq!(
            (frames, cursor.window(20_000, 10)),
            (3, vec![19_999, 9_999])
        );
        cursor.go(Motion::Down);
        cursor.rearrange("", None);
        assert_eq!(cursor.index(), Some(9_999));
    }
}
