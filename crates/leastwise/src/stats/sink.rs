//! Where each row's statistics go.

use leastwise_core::{Backend, Matrix, Scalar};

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
    pub backend: Backend,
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
    let Tile { values, columns, rows, stride, is_complex, backend } = tile;
    let values = Matrix::strided(values, rows, columns, (1, stride));
    let values = values.expect("a tile has all its values");
    if T::COMPLEX && is_complex {
        let parts: &mut [T::Real] = bytemuck::cast_slice_mut(list);
        backend.write_rows(values, &mut parts[first * columns..]);
    } else {
        backend.write_rows(values, &mut list[first * columns..]);
    }
}
