//! The class that `leastwise.RLS` derives from.

use std::path::PathBuf;

use leastwise::{AnyRls, Complex, Decay, Threads};
use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};

use crate::settings::{self, Given, Layout};
use crate::{file_error, long_call, reading, row, spec, value_error, with_any};

/// A model of any number type, or none until the first data show what it is to be.
#[pyclass(subclass, module = "leastwise._native")]
pub struct Model(Option<AnyRls>);

impl Model {
    fn get(&self) -> PyResult<&AnyRls> {
        self.0.as_ref().ok_or_else(|| value_error("the model has seen no data"))
    }

    fn get_mut(&mut self) -> PyResult<&mut AnyRls> {
        self.0.as_mut().ok_or_else(|| value_error("the model has seen no data"))
    }
}

#[pymethods]
impl Model {
    #[new]
    #[pyo3(signature = (*_args, **_kwargs))]
    fn new(_args: &Bound<'_, PyTuple>, _kwargs: Option<&Bound<'_, PyDict>>) -> Self {
        Self(None)
    }

    /// Learn a row or a batch as one step, and return its errors.
    ///
    /// The errors are out of sample: they come from the fit before the step, so no row of a batch
    /// sees another. The call is fastest on NumPy rows of the model's type.
    ///
    /// Parameters
    /// ----------
    /// X : array_like of shape (k,) or (n, k)
    ///     One row, or a batch.
    /// y : scalar or array_like
    ///     For a row, a number or one for each output. For a batch, shape (n,) or (n, m).
    /// weights : float or array_like of shape (n,), optional
    /// time : float, optional
    ///     The step's time. A second call at the same time continues the step.
    ///
    /// Returns
    /// -------
    /// scalar or ndarray
    ///     Each target less its prediction, or NaN where there is none.
    ///
    /// Examples
    /// --------
    /// >>> import leastwise as lw
    /// >>> model = lw.RLS(intercept=False)
    /// >>> model.update([1.0], 2.0)
    /// nan
    /// >>> model.update([2.0], 5.0)
    /// 1.0
    #[pyo3(signature = (X, y, weights=None, time=None))]
    #[allow(non_snake_case, reason = "it is the keyword in Python")]
    fn update<'py>(
        this: &Bound<'py, Self>,
        X: &Bound<'py, PyAny>,
        y: &Bound<'py, PyAny>,
        weights: Option<&Bound<'py, PyAny>>,
        time: Option<&Bound<'py, PyAny>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let call = row::Call { x: X, y, weight: weights, time };
        let errors = this
            .try_borrow_mut()?
            .0
            .as_mut()
            .and_then(|any| with_any!(any, model => row::update(model, &call)));
        errors.unwrap_or_else(|| {
            this.call_method1(
                pyo3::intern!(this.py(), "_convert_and_update"),
                (X, y, weights, time),
            )
        })
    }

    fn _start(
        &mut self,
        settings: &Bound<'_, PyDict>,
        layout: Layout,
        ridges: Vec<f64>,
        prior: Bound<'_, PyAny>,
        timed: bool,
    ) -> PyResult<()> {
        let given = Given { spec: spec::read(settings)?, layout, ridges, prior, timed };
        self.0 = Some(if given.prior.is_instance_of::<PyArray1<f32>>() {
            AnyRls::F32(given.build()?)
        } else if given.prior.is_instance_of::<PyArray1<Complex<f32>>>() {
            AnyRls::Complex32(given.build()?)
        } else if given.prior.is_instance_of::<PyArray1<Complex<f64>>>() {
            AnyRls::Complex64(given.build()?)
        } else {
            AnyRls::F64(given.build()?)
        });
        Ok(())
    }

    /// Takes over `other`'s model, and leaves it none.
    fn _take(&mut self, mut other: PyRefMut<'_, Self>) {
        self.0 = other.0.take();
    }

    fn _set_threads(&mut self, count: usize) {
        if let Some(any) = &mut self.0 {
            with_any!(any, model => model.set_threads(Threads::new(count)));
        }
    }

    fn _describe<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        with_any!(self.get()?, model => settings::describe(py, model))
    }

    fn _read<'py>(&self, py: Python<'py>, name: &str) -> PyResult<Bound<'py, PyAny>> {
        with_any!(self.get()?, model => reading::read(py, model, name))
    }

    fn _step<'py>(&mut self, data: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        with_any!(self.get_mut()?, model => {
            let errors = long_call::at_once(model, data, |model, rows| {
                model.update(rows).map(long_call::errors)
            })?;
            Ok(errors.into_pyarray(data.py()).into_any())
        })
    }

    fn _filter<'py>(
        &mut self,
        data: &Bound<'py, PyAny>,
        batch_size: usize,
        stats: Vec<String>,
        level: f64,
    ) -> PyResult<Vec<Bound<'py, PyAny>>> {
        let stats = settings::stats(&stats, level)?;
        with_any!(self.get_mut()?, model => long_call::filter(model, data, batch_size, &stats))
    }

    fn _partial_fit(&mut self, data: &Bound<'_, PyAny>, batch_size: usize) -> PyResult<()> {
        with_any!(self.get_mut()?, model => long_call::partial_fit(model, data, batch_size))
    }

    fn _remove(&mut self, data: &Bound<'_, PyAny>) -> PyResult<()> {
        with_any!(self.get_mut()?, model => {
            long_call::at_once(model, data, |model, rows| model.remove(rows))
        })
    }

    fn _predict<'py>(
        &self,
        x: &Bound<'py, PyAny>,
        nulls: bool,
    ) -> PyResult<(Bound<'py, PyAny>, usize)> {
        with_any!(self.get()?, model => long_call::predict(model, x, nulls))
    }

    fn _predict_row<'py>(&self, x: &Bound<'py, PyAny>) -> PyResult<Option<Bound<'py, PyAny>>> {
        self.0.as_ref().and_then(|any| with_any!(any, model => row::predict(model, x))).transpose()
    }

    fn _leverage<'py>(&self, x: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        with_any!(self.get()?, model => reading::leverage(model, x))
    }

    fn _leverage_of_few<'py>(&self, x: &Bound<'py, PyAny>) -> Option<Bound<'py, PyAny>> {
        self.0.as_ref().and_then(|any| with_any!(any, model => row::leverage(model, x)))
    }

    fn _sample<'py>(
        &self,
        scale: f64,
        normals: PyReadonlyArray1<'py, f64>,
    ) -> PyResult<Bound<'py, PyAny>> {
        with_any!(self.get()?, model => reading::sample(model, scale, &normals))
    }

    fn _forget(&mut self, factor: f64) -> PyResult<()> {
        with_any!(self.get_mut()?, model => model.forget(factor)).map_err(value_error)
    }

    fn _predict_std<'py>(&self, x: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        with_any!(self.get()?, model => reading::predict_std(model, x))
    }

    fn _predict_interval<'py>(
        &self,
        x: &Bound<'py, PyAny>,
        level: f64,
    ) -> PyResult<[Bound<'py, PyAny>; 2]> {
        match self.get()? {
            AnyRls::F32(model) => reading::predict_interval(model, x, level),
            AnyRls::F64(model) => reading::predict_interval(model, x, level),
            _ => Err(PyTypeError::new_err("complex predictions have no interval; use predict_std")),
        }
    }

    fn _gain<'py>(
        &self,
        x: &Bound<'py, PyAny>,
        weights: Option<&Bound<'py, PyAny>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        with_any!(self.get()?, model => reading::gain(model, x, weights))
    }

    fn _merge(&mut self, py: Python<'_>, later: &Self) -> PyResult<()> {
        let (ours, theirs) = (self.get_mut()?, later.get()?);
        let merged = py.detach(|| match (ours, theirs) {
            (AnyRls::F32(ours), AnyRls::F32(theirs)) => ours.merge(theirs),
            (AnyRls::F64(ours), AnyRls::F64(theirs)) => ours.merge(theirs),
            (AnyRls::Complex32(ours), AnyRls::Complex32(theirs)) => ours.merge(theirs),
            (AnyRls::Complex64(ours), AnyRls::Complex64(theirs)) => ours.merge(theirs),
            _ => Err(leastwise::Error::Incompatible("only models of the same dtype can be merged")),
        });
        merged.map_err(value_error)
    }

    fn _select_outputs(&mut self, picks: Vec<usize>) -> PyResult<()> {
        with_any!(self.get_mut()?, model => {
            model.select_outputs(&picks).map(|selected| *model = selected).map_err(value_error)
        })
    }

    fn _change_setting(&mut self, name: &str, value: &Bound<'_, PyAny>) -> PyResult<()> {
        let value = spec::read_value(name, value)?;
        with_any!(self.get_mut()?, model => model.change_setting(name, value)).map_err(value_error)
    }

    fn _set_decay(&mut self, value: f64, is_half_life: bool) -> PyResult<()> {
        let decay =
            if is_half_life { Decay::from_half_life(value) } else { Decay::from_forgetting(value) };
        let decay = decay.map_err(value_error)?;
        self.0.as_mut().map_or(
            Ok(()),
            |any| with_any!(any, model => model.set_decay(decay).map_err(value_error)),
        )
    }

    fn _save(&self, py: Python<'_>, path: PathBuf) -> PyResult<()> {
        let saved = with_any!(self.get()?, model => py.detach(|| model.save(&path)));
        saved.map_err(|error| file_error(&path, error))
    }

    fn _to_bytes(&self) -> PyResult<Vec<u8>> {
        Ok(with_any!(self.get()?, model => model.to_bytes()))
    }

    fn _from_bytes(&mut self, contents: &[u8]) -> PyResult<()> {
        self.0 = Some(AnyRls::from_bytes(contents).map_err(value_error)?);
        Ok(())
    }
}
