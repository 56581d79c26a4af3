//! Where each lane's rows come from, whatever their layout and precision.

use std::vec::Vec;

use super::lanes::MOST_LANES;
use crate::{Growth, Matrix, Scalar};

/// Some neighbouring columns of one run. The values of a row are side by side, and rows are `stride` apart.
#[derive(Clone, Copy)]
pub(super) enum Columns<'a> {
    Constant(f64),
    Single { values: &'a [f32], stride: usize },
    Double { values: &'a [f64], stride: usize },
}

impl<'a> Columns<'a> {
    /// Those of a matrix of real numbers, from its column `first` on.
    pub fn of<T: Scalar>(matrix: Matrix<'a, T>, first: usize) -> Self {
        assert!(!T::COMPLEX, "only real rows can be replayed");
        let values = matrix.data.get(first * matrix.column_stride..).unwrap_or_default();
        let stride = matrix.row_stride;
        match size_of::<T>() {
            4 => Self::Single { values: bytemuck::cast_slice(values), stride },
            _ => Self::Double { values: bytemuck::cast_slice(values), stride },
        }
    }

    pub fn growths(growth: Growth<'a>) -> Self {
        match growth {
            Growth::Steady(growth) => Self::Constant(growth),
            Growth::Each(values) => Self::Double { values, stride: 1 },
        }
    }

    #[inline(always)]
    pub fn at(self, row: usize, column: usize) -> f64 {
        match self {
            Self::Constant(value) => value,
            Self::Single { values, stride } => values[row * stride + column].into(),
            Self::Double { values, stride } => values[row * stride + column],
        }
    }
}

/// The run that a lane takes its rows from, among so many. Either all share one, or each has its own.
#[inline(always)]
pub(super) fn run_of(lane: usize, runs: usize) -> usize {
    lane.min(runs - 1)
}

/// Some neighbouring columns of a tape.
pub(super) struct Source<'a> {
    pub count: usize,
    pub lanes: [Columns<'a>; MOST_LANES],
    /// Whether all the lanes can be read together: they have one constant, or nothing lies between their rows.
    pub is_uniform: bool,
}

/// The sources of a tape, in the order of its columns.
pub(super) struct Sources<'a> {
    pub list: Vec<Source<'a>>,
    runs: usize,
}

impl<'a> Sources<'a> {
    pub fn new(runs: usize) -> Self {
        Self { list: Vec::new(), runs }
    }

    /// Adds so many columns, which are given for each run by its number.
    pub fn add(&mut self, count: usize, of_run: impl Fn(usize) -> Columns<'a>) {
        let lanes: [_; MOST_LANES] = core::array::from_fn(|lane| of_run(run_of(lane, self.runs)));
        let is_like_first = |own: &Columns<'_>| match (*own, lanes[0]) {
            (Columns::Constant(own), Columns::Constant(first)) => own == first,
            (Columns::Single { stride, .. }, Columns::Single { .. })
            | (Columns::Double { stride, .. }, Columns::Double { .. }) => stride == count,
            _ => false,
        };
        self.list.push(Source { count, lanes, is_uniform: lanes.iter().all(is_like_first) });
    }

    /// Adds the columns of a matrix for each run.
    pub fn add_matrix<T: Scalar>(&mut self, of_run: impl Fn(usize) -> Matrix<'a, T>) {
        let count = of_run(0).columns;
        if count > 1
            && (0..self.runs)
                .all(|run| of_run(run).column_stride == 1 && of_run(run).row_stride == count)
        {
            return self.add(count, |run| Columns::of(of_run(run), 0));
        }
        (0..count).for_each(|column| self.add(1, |run| Columns::of(of_run(run), column)));
    }

    /// The same for features and targets. A queue keeps them in one list, which is read as one matrix.
    pub fn add_rows<T: Scalar>(&mut self, of_run: impl Fn(usize) -> [Matrix<'a, T>; 2]) {
        let joined = |run: usize| {
            let [x, y] = of_run(run);
            let columns = x.columns + y.columns;
            let are_packed =
                [x, y].iter().all(|it| (it.row_stride, it.column_stride) == (columns, 1));
            let follows = x.data.get(x.columns..).is_some_and(|rest| core::ptr::eq(rest, y.data));
            (are_packed && follows).then_some(Matrix { columns, ..x })
        };
        if (0..self.runs).all(|run| joined(run).is_some()) {
            return self.add_matrix(|run| joined(run).unwrap_or(of_run(run)[0]));
        }
        (0..2).for_each(|part| self.add_matrix(|run| of_run(run)[part]));
    }
}
