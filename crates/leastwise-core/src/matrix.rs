//! A borrowed two-dimensional view of numbers.

use core::ops::Range;

use crate::{Error, Scalar};

/// A borrowed matrix with one row per observation, in any memory order. Nothing is copied.
///
/// ```
/// use leastwise_core::Matrix;
///
/// let by_rows = Matrix::row_major(&[1.0, 2.0, 3.0, 4.0, 5.0, 6.0], 3, 2)?;
/// let by_columns = Matrix::column_major(&[1.0, 3.0, 5.0, 2.0, 4.0, 6.0], 3, 2)?;
/// assert_eq!(by_rows.get(2, 0), by_columns.get(2, 0));
/// # Ok::<(), leastwise_core::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Matrix<'a, T> {
    pub(crate) data: &'a [T],
    pub(crate) rows: usize,
    pub(crate) columns: usize,
    pub(crate) row_stride: usize,
    pub(crate) column_stride: usize,
}

impl<'a, T: Copy> Matrix<'a, T> {
    /// A view of `data` as one row after another (C order).
    ///
    /// # Errors
    /// If `data` does not hold exactly `rows × columns` values.
    #[inline]
    pub fn row_major(data: &'a [T], rows: usize, columns: usize) -> Result<Self, Error> {
        Error::expect("values in the matrix", rows.saturating_mul(columns), data.len())?;
        Ok(Self { data, rows, columns, row_stride: columns, column_stride: 1 })
    }

    /// A view of `data` as one column after another (Fortran order).
    ///
    /// # Errors
    /// If `data` does not hold exactly `rows × columns` values.
    pub fn column_major(data: &'a [T], rows: usize, columns: usize) -> Result<Self, Error> {
        Ok(Self { row_stride: 1, column_stride: rows, ..Self::row_major(data, rows, columns)? })
    }

    /// A view whose element (i, j) is `data[i * strides.0 + j * strides.1]`. Rows may overlap, so
    /// strides of (1, 1) give the lagged copies of a signal.
    ///
    /// # Errors
    /// If the last element lies outside `data`.
    pub fn strided(
        data: &'a [T],
        rows: usize,
        columns: usize,
        strides: (usize, usize),
    ) -> Result<Self, Error> {
        if rows > 0 && columns > 0 {
            let down = (rows - 1).saturating_mul(strides.0);
            let last = down.saturating_add((columns - 1).saturating_mul(strides.1));
            if last >= data.len() {
                Error::expect("values behind the matrix", last.saturating_add(1), data.len())?;
            }
        }
        Ok(Self { data, rows, columns, row_stride: strides.0, column_stride: strides.1 })
    }

    #[inline(always)]
    pub(crate) fn column(data: &'a [T]) -> Self {
        Self { data, rows: data.len(), columns: 1, row_stride: 1, column_stride: 1 }
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The number of columns.
    pub fn columns(&self) -> usize {
        self.columns
    }

    /// One element.
    ///
    /// # Panics
    /// If the position is outside the matrix.
    #[inline(always)]
    pub fn get(&self, row: usize, column: usize) -> T {
        assert!(row < self.rows && column < self.columns);
        self.data[row * self.row_stride + column * self.column_stride]
    }

    /// The values of one row.
    #[inline(always)]
    pub fn row(&self, row: usize) -> impl Iterator<Item = T> + use<'a, T> {
        let matrix = *self;
        (0..self.columns).map(move |column| matrix.get(row, column))
    }

    /// The values as one slice, if they lie one row after another.
    #[inline(always)]
    pub fn as_slice(&self) -> Option<&'a [T]> {
        let along = self.column_stride == 1 || self.columns <= 1;
        let contiguous = along && (self.row_stride == self.columns || self.rows <= 1);
        self.data.get(..self.rows * self.columns).filter(|_| contiguous)
    }

    /// Some of the rows.
    ///
    /// # Panics
    /// If the range is outside the matrix.
    #[inline(always)]
    pub fn slice(&self, rows: Range<usize>) -> Self {
        assert!(rows.start <= rows.end && rows.end <= self.rows);
        let data = self.data.get(rows.start * self.row_stride..).unwrap_or_default();
        Self { data, rows: rows.len(), ..*self }
    }

    /// Some of the columns.
    ///
    /// # Panics
    /// If the range is outside the matrix.
    #[inline(always)]
    pub fn of_columns(&self, columns: Range<usize>) -> Self {
        self.transposed().slice(columns).transposed()
    }

    /// Adds one row's values to a list.
    ///
    /// # Panics
    /// If there is no such row.
    #[cfg(feature = "std")]
    #[inline]
    pub fn append_row_to(&self, row: usize, list: &mut std::vec::Vec<T>) {
        let values = self.slice(row..row + 1).data;
        if self.columns == 1 {
            list.push(values[0]);
        } else if self.column_stride == 1 {
            list.extend_from_slice(&values[..self.columns]);
        } else {
            list.extend((0..self.columns).map(|column| values[column * self.column_stride]));
        }
    }

    /// Copies the values to rows that are `width` wide, from their column `first` on.
    ///
    /// # Panics
    /// If those rows are too few or too narrow.
    #[inline]
    pub fn copy_rows_to(&self, to: &mut [T], width: usize, first: usize) {
        self.convert_rows_to(to, width, first, core::convert::identity);
    }

    /// As [`Matrix::copy_rows_to`], with each value converted.
    ///
    /// # Panics
    /// If those rows are too few or too narrow.
    #[inline]
    pub fn convert_rows_to<U: Copy>(
        &self,
        to: &mut [U],
        width: usize,
        first: usize,
        convert: impl Fn(T) -> U + Copy,
    ) {
        assert!(first + self.columns <= width);
        if self.column_stride == 1 && self.columns >= 8 {
            for (row, to) in to[..self.rows * width].chunks_exact_mut(width).enumerate() {
                let from = &self.data[row * self.row_stride..][..self.columns];
                to[first..].iter_mut().zip(from).for_each(|(to, &from)| *to = convert(from));
            }
            return;
        }
        // A few rows at a time stay in the cache from one column to the next.
        const ROWS: usize = 128;
        for (block, to) in to[..self.rows * width].chunks_mut(ROWS * width).enumerate() {
            let part = self.slice(block * ROWS..self.rows.min((block + 1) * ROWS));
            let mut column = 0;
            while column < self.columns {
                let (from, to) = (part.of_columns(column..self.columns), &mut to[first + column..]);
                // Eight columns fill a cache line of each row, and two a vector.
                column += match from.columns {
                    8.. if self.row_stride == 1 => from.interleave::<U, 8>(to, width, convert),
                    2.. if self.row_stride == 1 => from.interleave::<U, 2>(to, width, convert),
                    _ if self.row_stride == 1 => from.interleave::<U, 1>(to, width, convert),
                    _ => {
                        (0..from.rows).for_each(|row| {
                            to[row * width] = convert(from.data[row * self.row_stride])
                        });
                        1
                    }
                };
            }
        }
    }

    /// Writes the first `N` columns, which are contiguous, to the start of rows that are `width` apart. Returns `N`.
    #[inline(always)]
    fn interleave<U: Copy, const N: usize>(
        &self,
        to: &mut [U],
        width: usize,
        convert: impl Fn(T) -> U,
    ) -> usize {
        let columns: [&[T]; N] =
            core::array::from_fn(|index| &self.data[index * self.column_stride..][..self.rows]);
        let values =
            |row: usize| -> [U; N] { core::array::from_fn(|index| convert(columns[index][row])) };
        if width == N {
            (0..self.rows).zip(to.as_chunks_mut().0).for_each(|(row, to)| *to = values(row));
        } else {
            (0..self.rows).for_each(|row| to[row * width..][..N].copy_from_slice(&values(row)));
        }
        N
    }

    /// The first row from `first` on whose value in a column passes a test, which few should.
    #[inline]
    pub fn find_in_column(
        &self,
        column: usize,
        first: usize,
        test: impl Fn(T) -> bool,
    ) -> Option<usize> {
        const RUN: usize = 16;
        let values = self.data.get(column * self.column_stride..)?;
        let mut row = first;
        if self.row_stride == 1 && first + RUN <= self.rows && !test(values[first]) {
            // Whole runs are tested without a branch for each value, so that vectors can be used.
            let (runs, _) = values[first..self.rows].as_chunks::<RUN>();
            let fails = |run: &&[T; RUN]| !run.iter().fold(false, |any, &value| any | test(value));
            row += RUN * runs.iter().take_while(fails).count();
        }
        (row..self.rows).find(|row| test(values[row * self.row_stride]))
    }

    #[inline(always)]
    pub(crate) fn transposed(&self) -> Self {
        Self {
            data: self.data,
            rows: self.columns,
            columns: self.rows,
            row_stride: self.column_stride,
            column_stride: self.row_stride,
        }
    }

    /// Whether vector loads are better made along rows than down columns.
    #[inline(always)]
    pub(crate) fn reads_along_rows(&self) -> bool {
        self.column_stride == 1 && (self.columns > 1 || self.row_stride != 1)
    }
}

impl<T: Scalar> Matrix<'_, T> {
    /// Calls `found` with the row of every missing value.
    #[inline]
    pub(crate) fn for_each_gap(&self, mut found: impl FnMut(usize)) {
        if let Some(values) = self.as_slice() {
            for_each_where(values, T::is_missing, |index| found(index / self.columns));
        } else if self.row_stride == 1 && self.rows > 0 {
            let columns =
                (0..self.columns).map(|j| &self.data[j * self.column_stride..][..self.rows]);
            columns.for_each(|column| for_each_where(column, T::is_missing, &mut found));
        } else {
            (0..self.rows).filter(|&row| self.row(row).any(T::is_missing)).for_each(found);
        }
    }
}

/// Calls `found` with the position of each value that passes a test, which few should.
#[inline(always)]
pub(crate) fn for_each_where<V: Copy>(
    values: &[V],
    test: impl Fn(V) -> bool,
    mut found: impl FnMut(usize),
) {
    const RUN: usize = 32;
    let (runs, rest) = values.as_chunks::<RUN>();
    for (run, values) in runs.iter().enumerate() {
        let mut bits =
            (0..RUN).fold(0u32, |bits, index| bits | u32::from(test(values[index])) << index);
        while bits != 0 {
            found(run * RUN + bits.trailing_zeros() as usize);
            bits &= bits - 1;
        }
    }
    (values.len() - rest.len()..values.len()).filter(|&index| test(values[index])).for_each(found);
}
