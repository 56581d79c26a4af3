//! What a model reports about each row.

mod room;

use leastwise_core::{Backend, Error, Matrix, Outputs, Scalar, Shape};

pub(crate) use self::room::has_room;
use crate::Stat;
use crate::model::{Withheld, make_null};

/// Each row's predictions, its errors, and any statistics that were asked for.
///
/// Predictions and errors are out of sample: they come from the fit as it stood when the row's step
/// opened, so no row of a batch sees another.
#[derive(Clone, Debug, Default)]
pub struct Trace<T> {
    pub(crate) prediction: Vec<T>,
    pub(crate) error: Vec<T>,
    pub(crate) determined: Vec<bool>,
    pub(crate) withheld: Vec<Withheld>,
    pub(crate) stats: Vec<(Stat, Vec<T>)>,
}

impl<T: Scalar> Trace<T> {
    /// Whether there is memory for so many values of results, within any limit that is set on the
    /// process or on its cgroup.
    ///
    /// ```
    /// assert!(!leastwise::Trace::<f64>::has_room_for(usize::MAX));
    /// ```
    pub fn has_room_for(values: usize) -> bool {
        has_room(values.saturating_mul(size_of::<T>()))
    }

    pub(crate) fn zeros(rows: usize, outputs: usize) -> Self {
        let prediction = vec![T::zero(); rows * outputs];
        Self {
            prediction,
            error: Vec::new(),
            determined: vec![false; rows],
            withheld: Vec::new(),
            stats: Vec::new(),
        }
    }

    pub(crate) fn for_filter(rows: usize, shape: Shape, stats: &[Stat]) -> Result<Self, Error> {
        let widths = stats.iter().map(|stat| stat.width(shape));
        check_room::<T>(
            rows.saturating_mul(widths.fold(2 * shape.outputs, usize::saturating_add)),
        )?;
        let list = |width: usize| zeroed_results(rows * width);
        let stats = stats.iter().map(|&stat| Ok((stat, list(stat.width(shape))?)));
        let (prediction, error) = (list(shape.outputs)?, list(shape.outputs)?);
        Ok(Self {
            prediction,
            error,
            determined: vec![false; rows],
            withheld: Vec::new(),
            stats: stats.collect::<Result<_, _>>()?,
        })
    }

    /// The number of rows.
    pub fn len(&self) -> usize {
        self.determined.len()
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.determined.is_empty()
    }

    /// For each row, each output's prediction. It is always finite, so that no NaN can reach an
    /// actuator, but it means something only where the row is [`determined`](Self::determined).
    pub fn prediction(&self) -> &[T] {
        &self.prediction
    }

    /// For each row, each target less its prediction. It is NaN where the target is missing, and
    /// empty for [`Rls::predict`](crate::Rls::predict).
    pub fn error(&self) -> &[T] {
        &self.error
    }

    /// For each row, whether it has a prediction. It has none if a feature is missing, if the
    /// prediction would need a coefficient that is undetermined, or if one was
    /// [`withheld`](Self::withheld).
    pub fn determined(&self) -> &[bool] {
        &self.determined
    }

    /// The predictions that were withheld because they were absurd. Each holds its target's mean.
    pub fn withheld(&self) -> &[Withheld] {
        &self.withheld
    }

    /// Sets the values that go with null predictions to NaN, in a list with one for each prediction.
    /// A row's other outputs keep theirs where only one is withheld.
    ///
    /// ```
    /// use leastwise::{Rls, Rows, Settings};
    ///
    /// let mut model = Rls::<f64>::new(&Settings::new(0))?;
    /// let trace = model.filter(Rows::new(&[], &[1.0, 3.0]))?;
    /// let mut errors = trace.error().to_vec();
    /// trace.make_null(&mut errors);
    /// assert!(errors[0].is_nan() && errors[1] == 2.0);
    /// # Ok::<(), leastwise::Error>(())
    /// ```
    ///
    /// # Panics
    /// If the list is shorter than the predictions.
    pub fn make_null(&self, values: &mut [T]) {
        if self.determined.contains(&false) {
            let mut determined = self.determined.clone();
            self.withheld.iter().for_each(|place| determined[place.row] = true);
            let predictions = &mut values[..self.prediction.len()];
            make_null(&mut Outputs { predictions, determined: &mut determined }, &self.withheld);
        }
    }

    /// One row's predictions, if it has any.
    pub fn get(&self, row: usize) -> Option<&[T]> {
        let outputs = self.prediction.len().checked_div(self.len())?;
        self.determined.get(row)?.then(|| &self.prediction[row * outputs..][..outputs])
    }

    /// A statistic that was asked for: [`Stat::width`] values for each row, with NaN for null.
    pub fn stat(&self, stat: Stat) -> Option<&[T]> {
        self.stats.iter().find(|(kept, _)| *kept == stat).map(|(_, values)| &values[..])
    }

    #[inline]
    pub(crate) fn outputs(&mut self) -> Outputs<'_, T> {
        Outputs { predictions: &mut self.prediction, determined: &mut self.determined }
    }

    #[inline]
    pub(crate) fn add_withheld(&mut self, withheld: &[Withheld]) {
        for &place in withheld {
            self.determined[place.row] = false;
            self.withheld.push(place);
        }
    }

    #[inline]
    pub(crate) fn fill_errors(&mut self, backend: Backend, y: Matrix<'_, T>) {
        self.error.resize(self.prediction.len(), T::zero());
        write_errors(backend, y, &self.prediction, &mut self.error);
    }
}

const NO_ROOM: Error =
    Error::Incompatible("there is not enough memory for these results; give fewer rows a call");

/// Checks that there is memory for so many values at once.
pub(crate) fn check_room<T: Scalar>(values: usize) -> Result<(), Error> {
    if Trace::<T>::has_room_for(values) { Ok(()) } else { Err(NO_ROOM) }
}

pub(crate) fn zeroed_results<T: Scalar>(length: usize) -> Result<Vec<T>, Error> {
    bytemuck::allocation::try_zeroed_vec(length).map_err(|()| NO_ROOM)
}

/// Sets `errors` to the targets less the predictions.
#[inline]
pub(crate) fn write_errors<T: Scalar>(
    backend: Backend,
    y: Matrix<'_, T>,
    predictions: &[T],
    errors: &mut [T],
) {
    let places = errors.iter_mut().zip(predictions);
    if let Some(targets) = y.as_slice() {
        backend.over_outputs(
            targets.len(),
            #[inline(always)]
            || {
                places
                    .zip(targets)
                    .for_each(|((error, &prediction), &target)| *error = target - prediction)
            },
        );
    } else {
        let targets = (0..y.rows()).flat_map(|row| y.row(row));
        places.zip(targets).for_each(|((error, &prediction), target)| *error = target - prediction);
    }
}
