//! Rows that have been checked for bad values.

use core::ops::Range;

use num_traits::{Float, One, Zero};

use crate::kernel::Extremes;
use crate::{Backend, Config, Error, Fault, Matrix, Place, Real, Scalar, Shape};

/// Rows that fit a model's shape and, unless they are [unchecked](Batch::unchecked), hold no bad
/// values. NaN marks a missing value.
#[derive(Clone, Copy, Debug)]
pub struct Batch<'a, T: Scalar> {
    pub(crate) x: Matrix<'a, T>,
    pub(crate) y: Matrix<'a, T>,
    pub(crate) weights: Option<&'a [T::Real]>,
    /// See [`Batch::spaced`].
    elapsed: Option<&'a [f64]>,
    /// False between [`Batch::unchecked`] and [`Batch::check`].
    checked: bool,
    pub(crate) missing_features: bool,
    pub(crate) missing_targets: bool,
}

impl<'a, T: Scalar> Batch<'a, T> {
    /// Checks rows to learn from.
    ///
    /// # Errors
    /// On a wrong size, an infinity, a value too large to square, a negative weight, or a row with
    /// only some of its targets. The error is for the first such row.
    #[inline]
    pub fn new(
        config: &Config,
        x: Matrix<'a, T>,
        y: Matrix<'a, T>,
        weights: Option<&'a [T::Real]>,
    ) -> Result<Self, Error> {
        Self::unchecked(config, x, y, weights)?.check(config.backend)
    }

    /// Checks rows to predict, which have no targets.
    ///
    /// # Errors
    /// As [`Batch::new`].
    pub fn features(config: &Config, x: Matrix<'a, T>) -> Result<Self, Error> {
        Self::unchecked_features(config, x)?.check(config.backend)
    }

    /// As [`Batch::unchecked`], for rows that have no targets.
    ///
    /// # Errors
    /// On a wrong size.
    pub fn unchecked_features(config: &Config, x: Matrix<'a, T>) -> Result<Self, Error> {
        let no_targets = Config { shape: Shape { outputs: 0, ..config.shape }, ..*config };
        Self::unchecked(&no_targets, x, Matrix { columns: 0, ..x }, None)
    }

    /// Checks only the sizes, for rows whose values have been checked before or will be later.
    ///
    /// # Errors
    /// On a wrong size.
    #[inline]
    pub fn unchecked(
        config: &Config,
        x: Matrix<'a, T>,
        y: Matrix<'a, T>,
        weights: Option<&'a [T::Real]>,
    ) -> Result<Self, Error> {
        Error::expect("columns in X", config.shape.features, x.columns)?;
        Error::expect("columns in y", config.shape.outputs, y.columns)?;
        Error::expect("rows in y", x.rows, y.rows)?;
        Error::expect("weights", x.rows, weights.map_or(x.rows, <[_]>::len))?;
        let (missing_features, missing_targets) = (true, true);
        Ok(Self { x, y, weights, elapsed: None, checked: false, missing_features, missing_targets })
    }

    /// Checks the values, unless that has been done.
    ///
    /// # Errors
    /// As [`Batch::new`].
    #[cfg_attr(not(one_lane), inline(always))]
    pub fn check(self, backend: Backend) -> Result<Self, Error> {
        let Self { x, y, weights, checked: false, .. } = self else { return Ok(self) };
        let (features, targets) = (Extremes::of(backend, &x), Extremes::of(backend, &y));
        let (missing_features, missing_targets) = (features.gaps, targets.gaps || y.columns == 0);
        let batch = Self { checked: true, missing_features, missing_targets, ..self };
        let (mut largest, mut negative) = (features.largest.max(targets.largest).widen(), false);
        if let Some(weights) = weights {
            let heaviest = Extremes::of(backend, &Matrix::column(weights)).largest.widen();
            largest = largest.max(1.0) * Float::sqrt(heaviest.max(1.0));
            negative = weights.iter().fold(false, |any, &weight| any | (weight < T::Real::zero()));
        }
        if largest > T::Real::LARGEST || negative || (targets.gaps && y.columns > 1) {
            (0..x.rows).try_for_each(|row| batch.check_row(row))?;
        }
        Ok(batch)
    }

    /// The same rows, for a caller who found when it stored them that they were checked and
    /// [plain](Batch::is_plain).
    #[inline]
    #[must_use]
    pub fn checked_plain(self) -> Self {
        Self { weights: None, ..self.checked_whole() }
    }

    /// The same for rows that were checked and [whole](Batch::is_whole), which keep their weights.
    #[inline]
    #[must_use]
    pub fn checked_whole(self) -> Self {
        Self { checked: true, missing_features: false, missing_targets: false, ..self }
    }

    /// The same rows, each so long after the row before it. Terms that [drift](crate::Drift) fade by
    /// this, which is otherwise 1.
    ///
    /// # Panics
    /// If the list is too short.
    #[inline]
    #[must_use]
    pub fn spaced(self, elapsed: &'a [f64]) -> Self {
        Self { elapsed: Some(&elapsed[..self.len()]), ..self }
    }

    #[inline(always)]
    pub(crate) fn elapsed(&self, row: usize) -> f64 {
        self.elapsed.map_or(1.0, |elapsed| elapsed[row])
    }

    fn check_row(&self, row: usize) -> Result<(), Error> {
        let fail = |place, fault| Err(Error::Data { row, place, fault });
        let check = |place, value: f64, limit| match value {
            f64::INFINITY => fail(place, Fault::Infinite),
            _ if value > limit => fail(place, Fault::TooLarge { value, limit }),
            _ => Ok(()),
        };
        let weight = self.weights.map_or(1.0, |weights| weights[row].widen());
        if weight < 0.0 {
            return fail(Place::Weight, Fault::Negative(weight));
        }
        check(Place::Weight, weight, T::Real::LARGEST * T::Real::LARGEST)?;
        let limit = T::Real::LARGEST / Float::sqrt(weight.max(1.0));
        let size = |value: T| value.re().abs().max(value.im().abs()).widen();
        for (column, value) in self.x.row(row).enumerate() {
            check(Place::Feature(column), size(value), limit)?;
        }
        for (column, value) in self.y.row(row).enumerate() {
            check(Place::Target(column), size(value), limit)?;
        }
        match self.y.row(row).position(T::is_missing) {
            Some(column) if !self.y.row(row).all(T::is_missing) => {
                fail(Place::Target(column), Fault::PartlyMissing)
            }
            _ => Ok(()),
        }
    }

    /// The number of rows.
    #[inline]
    pub fn len(&self) -> usize {
        self.x.rows
    }

    /// Whether there are no rows.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.x.rows == 0
    }

    /// The features.
    #[inline]
    pub fn x(&self) -> Matrix<'a, T> {
        self.x
    }

    /// The targets.
    #[inline]
    pub fn y(&self) -> Matrix<'a, T> {
        self.y
    }

    /// The weights, unless all are 1.
    #[inline]
    pub fn weights(&self) -> Option<&'a [T::Real]> {
        self.weights
    }

    /// Some of the rows.
    ///
    /// # Panics
    /// If the range is outside the batch.
    #[cfg_attr(not(one_lane), inline(always))]
    pub fn slice(&self, rows: Range<usize>) -> Self {
        let weights = self.weights.map(|weights| &weights[rows.clone()]);
        let elapsed = self.elapsed.and_then(|elapsed| elapsed.get(rows.start..));
        Self { x: self.x.slice(rows.clone()), y: self.y.slice(rows), weights, elapsed, ..*self }
    }

    /// The weight given for a row: 1 if there are none, and 0 if it is missing.
    #[inline]
    pub fn given_weight(&self, row: usize) -> T::Real {
        self.weights.map_or(T::Real::one(), |weights| weights[row].max(T::Real::zero()))
    }

    /// The weight that a row is learned with, which is 0 if anything in it is missing.
    #[inline]
    pub fn weight(&self, row: usize) -> T::Real {
        let skipped = self.missing_targets && self.y.row(row).all(T::is_missing);
        if skipped || self.lacks_feature(row) { T::Real::zero() } else { self.given_weight(row) }
    }

    /// Whether a row has all its values, and some weight.
    #[inline]
    pub fn is_learned(&self, row: usize) -> bool {
        self.weight(row) > T::Real::zero()
    }

    /// Sets `weights` to each row's [`Batch::weight`].
    pub fn fill_weights(&self, weights: &mut [T::Real]) {
        match self.weights {
            Some(given) => {
                weights.iter_mut().zip(given).for_each(|(to, from)| *to = from.max(T::Real::zero()))
            }
            None => weights.fill(T::Real::one()),
        }
        for (matrix, _) in [(self.x, self.missing_features), (self.y, self.missing_targets)]
            .into_iter()
            .filter(|part| part.1)
        {
            matrix.for_each_gap(|row| weights[row] = T::Real::zero());
        }
    }

    /// Whether one of a row's features is missing.
    #[inline]
    pub fn lacks_feature(&self, row: usize) -> bool {
        self.missing_features && self.x.row(row).fold(false, |any, value| any | value.is_missing())
    }

    /// Whether no value is missing.
    #[inline]
    pub fn is_whole(&self) -> bool {
        !self.missing_features && !self.missing_targets
    }

    /// Whether every target that is not missing is learned. A checked row has all of its targets or none.
    #[inline]
    pub(crate) fn learns_every_target(&self) -> bool {
        self.weights.is_none() && !self.missing_features
    }

    /// Whether every row is learned with weight 1.
    #[inline]
    pub fn is_plain(&self) -> bool {
        self.weights.is_none() && self.is_whole()
    }
}
