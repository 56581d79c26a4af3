//! The model that users hold: learning and predicting here, the rest in the submodules.

mod combine;
mod explore;
mod inspect;
mod long_call;
mod saved;

use std::fmt;
use std::sync::Mutex;

use leastwise_core::{Batch, Decay, Error, Matrix, Outputs, Scalar, Settings, Shape};

use self::long_call::Lists;
pub use self::saved::AnyRls;
use crate::model::{Answers, Model, Stepping, Withheld, Workspace, make_null};
use crate::restricted::Restrictions;
use crate::settings::counts_in_time;
use crate::{Names, Rows, SettingValue, Stat, TableError, Threads, Trace, Values};

/// The largest batch that [`Rls::update`] has room for from the start.
const UPDATE_ROOM: usize = 256;
/// Working memory is kept for predicting up to this many rows, since making it would take longer.
const FEW_ROWS: usize = 64;
/// Long inputs are predicted in pieces of about this many bytes, which stay in the cache from one
/// output to the next.
const PIECE_BYTES: usize = 256 << 10;

/// A recursive least squares model. After every step it is the exact minimum of the objective that
/// [`Settings`] states.
///
/// How rows are cut into calls never changes a result beyond rounding, and a call that fails leaves
/// the model as it was.
///
/// ```
/// use leastwise::{Rls, Rows, Settings};
///
/// let mut model = Rls::<f64>::new(&Settings::new(1))?;
/// let trace = model.filter(Rows::new(&[2.0, 2.0, 3.0, 4.0], &[1.0, 3.0, 4.0, 7.0]))?;
/// assert_eq!(trace.get(1), Some(&[1.0][..]));
/// // Until x has moved, nothing is known about the slope.
/// assert_eq!(trace.get(2), None);
/// assert_eq!(trace.get(3), Some(&[6.0][..]));
/// # Ok::<(), leastwise::Error>(())
/// ```
pub struct Rls<T: Scalar> {
    model: Model<T>,
    names: Names,
    /// It is boxed because it is large, and a model is moved several times on its way to its owner.
    space: Box<Workspace<T>>,
    /// For predicting [a few rows](FEW_ROWS). A thread that finds it in use makes its own.
    reading_space: Mutex<Option<Box<Workspace<T>>>>,
    /// The result of the latest `update`.
    step: Trace<T>,
    threads: Threads,
}

impl<T: Scalar> Rls<T> {
    /// A model that has seen no rows.
    ///
    /// # Errors
    /// If a setting is out of range, two conflict, or the model would be larger than the limits.
    pub fn new(settings: &Settings<'_, T>) -> Result<Self, Error> {
        Ok(Self::around(new_model(settings)?, Names::default()))
    }

    /// As [`Rls::new`], but sets no memory aside for [`Rls::update`], which then allocates what it
    /// turns out to need. Such a model is quicker to make, and a wide one is smaller.
    ///
    /// ```
    /// use leastwise::{Rls, Rows, Settings};
    ///
    /// let mut model = Rls::<f64>::unreserved(&Settings::new(0))?;
    /// model.update(Rows::new(&[], &[1.0, 3.0]))?;
    /// assert_eq!(model.intercept(), [2.0]);
    /// # Ok::<(), leastwise::Error>(())
    /// ```
    ///
    /// # Errors
    /// As [`Rls::new`].
    pub fn unreserved(settings: &Settings<'_, T>) -> Result<Self, Error> {
        Ok(Self::unreserved_around(new_model(settings)?, Names::default()))
    }

    fn unreserved_around(model: Model<T>, names: Names) -> Self {
        let shape = model.config().shape;
        let space = Box::new(Workspace::new(shape));
        let step = Trace::zeros(0, shape.outputs);
        Self {
            model,
            names,
            space,
            reading_space: Mutex::default(),
            step,
            threads: Threads::default(),
        }
    }

    fn around(model: Model<T>, names: Names) -> Self {
        let mut rls = Self::unreserved_around(model, names);
        let shape = rls.shape();
        rls.model.reserve();
        rls.space.reserve(shape, UPDATE_ROOM);
        rls.step = Trace::zeros(UPDATE_ROOM, shape.outputs);
        rls.step.error.reserve(rls.step.prediction.len());
        rls.step.withheld.reserve(rls.step.prediction.len());
        rls
    }

    /// Learns a row or a batch as one step, and returns its predictions and errors from before it.
    ///
    /// It allocates nothing, except to keep more than it has had to before: the results of a batch
    /// of over 256 rows, which [`Rls::update_into`] avoids, or the rows of a window that is still
    /// filling and is in time, of batches, or larger than 8 MiB.
    ///
    /// # Errors
    /// On a wrong size or a bad value, naming its row and column; see [`Fault`](crate::Fault).
    #[inline]
    pub fn update(&mut self, rows: Rows<'_, T>) -> Result<&Trace<T>, Error> {
        let (batch, stepping) = self.check_step(&rows)?;
        self.step.prediction.resize(batch.len() * batch.y().columns(), T::zero());
        self.step.determined.resize(batch.len(), false);
        let results = Answers::predictions(self.step.outputs(), self.model.config());
        self.model.learn(&batch, stepping, Some(results), &mut self.space)?;
        self.step.withheld.clear();
        self.step.add_withheld(&self.space.withheld);
        self.step.fill_errors(self.model.config().backend, batch.y());
        Ok(&self.step)
    }

    /// As [`Rls::update`], with the predictions written to the caller's memory.
    ///
    /// # Errors
    /// As [`Rls::update`], or if `out` has the wrong size.
    pub fn update_into(&mut self, rows: Rows<'_, T>, mut out: Outputs<'_, T>) -> Result<(), Error> {
        let (batch, stepping) = self.check_step(&rows)?;
        self.check_outputs(&out, batch.len())?;
        let results =
            Answers::predictions(out.slice(0..batch.len(), batch.y().columns()), self.config());
        self.model.learn(&batch, stepping, Some(results), &mut self.space)?;
        self.space.withheld.iter().for_each(|place| out.determined[place.row] = false);
        Ok(())
    }

    /// Learns the rows in order, and returns each one's prediction from before its step.
    ///
    /// # Errors
    /// As [`Rls::update`].
    pub fn filter(&mut self, rows: Rows<'_, T>) -> Result<Trace<T>, Error> {
        self.filter_with(rows, &[])
    }

    /// As [`Rls::filter`], with statistics for each row. Only those that are asked for cost time.
    ///
    /// # Errors
    /// As [`Rls::update`], if a statistic does not apply, or if the results would not fit in memory.
    pub fn filter_with(&mut self, rows: Rows<'_, T>, stats: &[Stat]) -> Result<Trace<T>, Error> {
        let (shape, count) = (self.shape(), rows.matrices(self.shape())?.0.rows());
        let mut trace = Trace::for_filter(count, shape, stats)?;
        let Trace { prediction, error, determined, stats: lists, .. } = &mut trace;
        let values =
            [prediction, error].into_iter().chain(lists.iter_mut().map(|list| &mut list.1));
        let values = values.map(Vec::as_mut_slice).collect();
        let withheld =
            self.carry_on(&rows, stats, Lists { values, determined: vec![determined] }, false)?;
        trace.add_withheld(&withheld);
        Ok(trace)
    }

    /// As [`Rls::filter_with`], with the results written to the caller's memory: the predictions,
    /// the errors, and then each statistic. Here a prediction that is not determined is NaN.
    ///
    /// # Errors
    /// As [`Rls::filter_with`], or if `out` has the wrong sizes.
    pub fn filter_into(
        &mut self,
        rows: Rows<'_, T>,
        stats: &[Stat],
        out: Vec<&mut [T]>,
    ) -> Result<(), Error> {
        let (shape, count) = (self.shape(), rows.matrices(self.shape())?.0.rows());
        Error::expect("lists of results", 2 + stats.len(), out.len())?;
        let widths =
            [shape.outputs; 2].into_iter().chain(stats.iter().map(|stat| stat.width(shape)));
        widths.zip(&out).try_for_each(|(width, list)| {
            Error::expect("results", count.saturating_mul(width), list.len())
        })?;
        self.carry_on(&rows, stats, Lists { values: out, determined: Vec::new() }, false).map(drop)
    }

    /// Forgets all earlier rows, and learns these.
    ///
    /// # Errors
    /// As [`Rls::update`]. The earlier rows are then not forgotten.
    pub fn fit(&mut self, rows: Rows<'_, T>) -> Result<&mut Self, Error> {
        self.carry_on(&rows, &[], Lists { values: Vec::new(), determined: Vec::new() }, true)
            .map(|_| self)
    }

    /// Learns the rows in order, after those so far.
    ///
    /// # Errors
    /// As [`Rls::update`].
    pub fn partial_fit(&mut self, rows: Rows<'_, T>) -> Result<&mut Self, Error> {
        self.carry_on(&rows, &[], Lists { values: Vec::new(), determined: Vec::new() }, false)
            .map(|_| self)
    }

    /// Predicts rows from the fit as it stands, and learns nothing.
    ///
    /// # Errors
    /// As [`Rls::update`].
    pub fn predict<'a>(&self, x: impl Into<Values<'a, T>>) -> Result<Trace<T>, Error> {
        let x = self.features(x)?;
        let mut trace = Trace::zeros(x.rows(), self.shape().outputs);
        let withheld = self.predict_rows(x, trace.outputs())?;
        trace.add_withheld(&withheld);
        Ok(trace)
    }

    /// As [`Rls::predict`], with the predictions written to the caller's memory.
    ///
    /// # Errors
    /// As [`Rls::update_into`].
    pub fn predict_into<'a>(
        &self,
        x: impl Into<Values<'a, T>>,
        mut out: Outputs<'_, T>,
    ) -> Result<(), Error> {
        let x = self.features(x)?;
        self.check_outputs(&out, x.rows())?;
        let withheld = self.predict_rows(x, out.slice(0..x.rows(), self.shape().outputs))?;
        withheld.iter().for_each(|place| out.determined[place.row] = false);
        Ok(())
    }

    /// As [`Rls::predict_into`], but a prediction that is null is NaN. Returns how many of those
    /// were withheld.
    ///
    /// ```
    /// use leastwise::{Rls, Rows, Settings};
    ///
    /// let mut model = Rls::<f64>::new(&Settings::new(1))?;
    /// model.fit(Rows::new(&[0.0, 1.0, 2.0], &[1.0, 3.0, 5.0]))?;
    /// let mut predictions = [0.0; 2];
    /// assert_eq!(model.predict_or_null(&[3.0, f64::NAN], &mut predictions)?, 0);
    /// assert!((predictions[0] - 7.0).abs() < 1e-12 && predictions[1].is_nan());
    /// # Ok::<(), leastwise::Error>(())
    /// ```
    ///
    /// # Errors
    /// As [`Rls::predict_into`].
    pub fn predict_or_null<'a>(
        &self,
        x: impl Into<Values<'a, T>>,
        predictions: &mut [T],
    ) -> Result<usize, Error> {
        let x = self.features(x)?;
        let out = &mut Outputs { predictions, determined: &mut vec![false; x.rows()] };
        self.check_outputs(out, x.rows())?;
        let withheld = self.predict_rows(x, out.slice(0..x.rows(), self.shape().outputs))?;
        make_null(out, &withheld);
        Ok(withheld.len())
    }

    /// Predicts rows, and returns the predictions that are withheld.
    fn predict_rows(
        &self,
        x: Matrix<'_, T>,
        mut out: Outputs<'_, T>,
    ) -> Result<Vec<Withheld>, Error> {
        let mut own = None;
        let mut kept = self.reading_space.try_lock().ok().filter(|_| x.rows() <= FEW_ROWS);
        let make = || Box::new(Workspace::for_reading(self.shape(), x.rows().max(FEW_ROWS)));
        let space = kept.as_deref_mut().unwrap_or(&mut own).get_or_insert_with(make);
        let mut withheld = Vec::new();
        for piece in self.pieces(x.rows()) {
            let rows = Batch::unchecked_features(self.config(), x.slice(piece.clone()))?;
            let results =
                Answers::predictions(out.slice(piece.clone(), self.shape().outputs), self.config());
            self.model
                .predict(&rows, results, space)
                .map_err(|error| error.after_rows(piece.start))?;
            withheld.extend(space.withheld.iter().map(|place| place.after_rows(piece.start)));
        }
        Ok(withheld)
    }

    /// Limits the threads that long calls of `filter` and `fit` use. This is not saved.
    pub fn set_threads(&mut self, threads: Threads) {
        self.threads = threads;
    }

    /// Forgets every row. The settings and names stay.
    pub fn reset(&mut self) {
        self.model.reset();
    }

    /// Multiplies all that is known by `factor` and keeps the coefficients, so that the fit follows
    /// a known change at once. The guard does not undo it.
    ///
    /// ```
    /// use leastwise::{Rls, Rows, Settings};
    ///
    /// let mut model = Rls::<f64>::new(&Settings::new(0))?;
    /// model.fit(Rows::new(&[], &[10.0; 4]))?.forget(0.25)?;
    /// // The four rows now weigh as much as one.
    /// model.update(Rows::new(&[], &[0.0]))?;
    /// assert_eq!(model.intercept(), [5.0]);
    /// # Ok::<(), leastwise::Error>(())
    /// ```
    ///
    /// # Errors
    /// If `factor` is not in (0, 1], or there is a window or a lasting ridge.
    pub fn forget(&mut self, factor: f64) -> Result<(), Error> {
        self.model.forget(factor, &mut self.space.scratch)
    }

    /// Changes how fast rows fade from now on.
    ///
    /// # Errors
    /// If the half-life is automatic, terms drift, or the model has a window and has learned rows, whose fades
    /// would no longer be known.
    pub fn set_decay(&mut self, decay: Decay) -> Result<(), Error> {
        if self.config().auto {
            return Err(Error::Incompatible(
                "half_life \"auto\" is fixed once a model has been made",
            ));
        } else if self.config().drifting > 0 && decay != self.config().decay {
            return Err(Error::Incompatible(
                "under drift, the half-life is fixed once a model has been made",
            ));
        } else if self.config().window.is_some()
            && self.model.clock.steps > 0
            && decay != self.config().decay
        {
            return Err(Error::Incompatible(
                "forgetting cannot change once a window holds rows; reset the model first",
            ));
        }
        self.model.fit.latest.set_decay(decay);
        Ok(())
    }

    /// As [`Regression::change_setting`](crate::Regression::change_setting).
    ///
    /// # Errors
    /// If the setting is fixed, or cannot take the value.
    pub fn change_setting(&mut self, name: &str, value: SettingValue) -> Result<(), TableError> {
        let old = *self.config();
        let spec = self.spec().changed(name, value)?;
        let Shape { features, outputs, .. } = old.shape;
        Ok(spec.with_array_settings::<T, _>(features, outputs, counts_in_time(&old), |new| {
            self.model.adjust(&new.config()?, Restrictions::of(&new)?)
        })??)
    }

    /// As [`Rls::set_decay`], for a new λ.
    ///
    /// # Errors
    /// As [`Rls::set_decay`], or if `forgetting` is not in (0, 1].
    pub fn set_forgetting(&mut self, forgetting: f64) -> Result<(), Error> {
        self.set_decay(Decay::from_forgetting(forgetting)?)
    }

    #[inline]
    fn check_step<'a>(&self, rows: &Rows<'a, T>) -> Result<(Batch<'a, T>, Stepping<'a>), Error> {
        let (x, y) = rows.matrices(self.shape())?;
        let stepping = Stepping::new(rows.times, rows.batch_size, true)?;
        self.model.check_steps(stepping, x.rows(), false)?;
        Ok((Batch::new(self.config(), x, y, rows.weights)?, stepping))
    }

    fn check_outputs(&self, out: &Outputs<'_, T>, rows: usize) -> Result<(), Error> {
        Error::expect("predictions", rows * self.shape().outputs, out.predictions.len())?;
        Error::expect("flags", rows, out.determined.len())
    }

    fn pieces(
        &self,
        rows: usize,
    ) -> impl ExactSizeIterator<Item = std::ops::Range<usize>> + use<T> {
        let Shape { features, outputs, .. } = self.shape();
        let cached = (PIECE_BYTES / ((features + outputs) * size_of::<T>())).max(1);
        let length = if outputs == 1 { 1 << 16 } else { cached.next_multiple_of(1024) };
        (0..rows).step_by(length).map(move |first| first..rows.min(first + length))
    }

    fn features<'a>(&self, x: impl Into<Values<'a, T>>) -> Result<Matrix<'a, T>, Error> {
        let x = x.into().shaped("values in X", self.shape().features, 1)?;
        Error::expect("columns in X", self.shape().features, x.columns()).map(|()| x)
    }
}

fn new_model<T: Scalar>(settings: &Settings<'_, T>) -> Result<Model<T>, Error> {
    let mut model = Model::new(settings, None)?;
    if model.config().is_restricted() {
        model.restrictions = Restrictions::of(settings)?;
    }
    Ok(model)
}

impl<T: Scalar> Clone for Rls<T> {
    fn clone(&self) -> Self {
        Self { threads: self.threads, ..Self::around(self.model.clone(), self.names.clone()) }
    }
}

impl<T: Scalar> fmt::Debug for Rls<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Rls")
            .field("config", self.config())
            .field("n_rows", &self.n_rows())
            .finish_non_exhaustive()
    }
}
