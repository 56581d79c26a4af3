//! Which rows of a table a group takes next, and reading those that are scattered.

use std::ops::Range;

use super::source::Numbers;

/// Rows of a table.
#[derive(Clone)]
pub(crate) enum Picks<'a> {
    Range(Range<usize>),
    /// The first `count` of a list. The rest are likely to be asked for next.
    List {
        rows: &'a [u32],
        count: usize,
    },
}

impl Picks<'_> {
    pub fn len(&self) -> usize {
        match self {
            Self::Range(rows) => rows.len(),
            Self::List { count, .. } => *count,
        }
    }

    pub fn at(&self, index: usize) -> usize {
        match self {
            Self::Range(rows) => rows.start + index,
            Self::List { rows, .. } => rows[index] as usize,
        }
    }

    /// Takes at most so many rows off the front, unless there are none.
    #[inline]
    pub fn split_off(&mut self, most: usize) -> Option<Self> {
        let count = Some(most.min(self.len())).filter(|&count| count > 0)?;
        match self {
            Self::Range(rows) => {
                rows.start += count;
                Some(Self::Range(rows.start - count..rows.start))
            }
            Self::List { rows, count: left } => {
                let front = Self::List { rows, count };
                *rows = &rows[count..];
                *left -= count;
                Some(front)
            }
        }
    }
}

/// The numbers of some scattered rows, which are those of several groups in turn.
///
/// Where groups take turns in a table, one group's rows are each on a page of their own. Reading the
/// neighbouring groups' rows too, a column at a time, visits those pages once for all of them.
#[derive(Default)]
pub(crate) struct ScatteredRows {
    rows: Vec<u32>,
    /// A column after another.
    values: Vec<f64>,
    /// The first of the rows that has not been asked for.
    next: usize,
}

impl ScatteredRows {
    /// Makes it hold the first `count` of some rows, and returns their place in each
    /// of its columns.
    pub(super) fn find<'a>(
        &mut self,
        rows: &[u32],
        count: usize,
        columns: impl Iterator<Item = &'a Numbers<'a>> + Clone,
    ) -> usize {
        const GROUPS: usize = 16;
        const FEWEST_ROWS: usize = 256;
        const MOST_VALUES: usize = 1 << 15;
        if !self.rows[self.next..].starts_with(&rows[..count]) {
            let most = MOST_VALUES / columns.clone().count().max(1);
            let length = (GROUPS * count).max(FEWEST_ROWS).min(most).next_multiple_of(count);
            self.rows.clear();
            self.rows.extend_from_slice(&rows[..length.max(count).min(rows.len())]);
            self.values.clear();
            for column in columns {
                let values = &*column.values;
                self.values.extend(self.rows.iter().map(|&row| values[row as usize]));
            }
            self.next = 0;
        }
        self.next += count;
        self.next - count
    }

    /// The values of the column with this number.
    #[inline]
    pub fn column(&self, index: usize) -> &[f64] {
        &self.values[index * self.rows.len()..][..self.rows.len()]
    }
}
