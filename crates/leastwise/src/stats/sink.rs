//! Where each row's statistics go.

use leastwise_core::{Matrix, Real, Scalar};

/// One statistic's values for a few consecutive rows.
#[derive(Clone, Copy)]
pub(crate) struct Tile<'a> {
    /// A column for each of the statistic's values, or if they are complex for each of their parts.
    pub values: &'a [f64],
    pub columns: usize,
    pub rows: usize,
    /// How far apart the columns are.
    pub stride: usize,
    pub is_complex: bool,
}

impl<'a> Tile<'a> {
    #[inline]
    pub fn column(self, index: usize) -> &'a [f64] {
        &self.values[index * self.stride..][..self.rows]
    }
}

/// The caller's memory for statistics.
pub(crate) trait StatSink {
    /// Takes the values of the statistic with this number, for the rows from `first` on.
    fn put(&mut self, stat: usize, first: usize, tile: Tile<'_>);

    /// The fewest rows that it is worth giving it at a time, however many columns they have.
    fn fewest_rows(&self) -> usize {
        8
    }
}

/// A list for each statistic, with [`Stat::width`](crate::Stat::width) values for each row.
pub(crate) struct ByRow<'a, L>(pub &'a mut [L]);

impl<T: Scalar> StatSink for ByRow<'_, &mut [T]> {
    fn put(&mut self, stat: usize, first: usize, tile: Tile<'_>) {
        put_by_row(self.0[stat], first, tile);
    }
}

impl StatSink for ByRow<'_, Vec<f64>> {
    fn put(&mut self, stat: usize, first: usize, tile: Tile<'_>) {
        put_by_row(&mut self.0[stat], first, tile);
    }
}

fn put_by_row<T: Scalar>(list: &mut [T], first: usize, tile: Tile<'_>) {
    let columns = tile.columns;
    if T::COMPLEX && tile.is_complex {
        let parts: &mut [T::Real] = bytemuck::cast_slice_mut(list);
        transpose(tile, columns, &mut parts[first * columns..], T::Real::narrow);
    } else {
        transpose(tile, columns, &mut list[first * columns..], T::from_f64);
    }
}

/// Writes a tile out a row after another.
#[inline]
fn transpose<N: Copy>(
    tile: Tile<'_>,
    width: usize,
    to: &mut [N],
    convert: impl Fn(f64) -> N + Copy,
) {
    let columns = Matrix::strided(tile.values, tile.rows, width, (1, tile.stride));
    columns.expect("a tile has all its values").convert_rows_to(to, width, 0, convert);
}
