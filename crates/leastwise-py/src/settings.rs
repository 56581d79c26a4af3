//! The settings of an `RLS`, to and from Python, and making a model that has them.

use leastwise::{
    AnyRls, Complex, Form, Length, Rls, Scope, Setting, SettingValue, Settings, Spec, Threads,
    Window,
};
use numpy::PyReadonlyArray1;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString, PyTuple};

use crate::arguments::{self, mistyped, python};
use crate::arrays::Number;
use crate::layout::{Dtype, Layout};
use crate::{spec, value_error};

/// The arguments of `RLS`, once their types have been checked.
///
/// They come as a tuple, since a dictionary would take a fifth of the time of a small call: the
/// settings that a model of arrays has, in the order of the table, and then `threads`.
pub struct Arguments<'a, 'py> {
    given: &'a Bound<'py, PyTuple>,
    /// Without the ridge and the prior, which are shaped by the columns and may be complex.
    spec: Spec,
    /// `None` unless it is one number and there is no prior. Python then works both out.
    plain_ridge: Option<f64>,
    threads: Threads,
}

impl<'a, 'py> Arguments<'a, 'py> {
    pub fn read(given: &'a Bound<'py, PyTuple>) -> PyResult<Self> {
        let mut spec = Spec::default();
        let mut ridge = None;
        let mut has_prior = false;
        let settings = Spec::SETTINGS.iter().filter(|setting| setting.scope == Scope::Model);
        for (setting, value) in settings.zip(given.iter_borrowed()) {
            match setting.name {
                "prior" => has_prior = !value.is_none(),
                "ridge" => ridge = arguments::real(&value).ok().flatten(),
                _ if value.is_none() && setting.form != Form::Flag => {}
                name => spec.set(name, read_value(setting, &value)?).map_err(value_error)?,
            }
        }
        let threads = arguments::threads(&given.get_item(given.len().saturating_sub(1))?)?;
        Ok(Self { given, spec, plain_ridge: ridge.filter(|_| !has_prior), threads })
    }

    /// A model that has seen no rows. They will come with times if it is `timed`.
    pub fn start(&self, layout: Layout, timed: bool) -> PyResult<Box<AnyRls>> {
        Ok(Box::new(match layout.dtype {
            Dtype::F64 => AnyRls::F64(self.build(layout, timed)?),
            Dtype::F32 => AnyRls::F32(self.build(layout, timed)?),
            Dtype::Complex64 => AnyRls::Complex64(self.build(layout, timed)?),
            Dtype::Complex32 => AnyRls::Complex32(self.build(layout, timed)?),
        }))
    }

    fn build<T: Number>(&self, layout: Layout, timed: bool) -> PyResult<Rls<T>> {
        let mut model = self.with_settings(&layout, timed, Rls::unreserved)?;
        model.set_names(layout.into_names()).map_err(value_error)?;
        model.set_threads(self.threads);
        Ok(model)
    }

    /// Calls `run` with the library's settings for a model of this layout.
    fn with_settings<T: Number, R>(
        &self,
        layout: &Layout,
        timed: bool,
        run: impl FnOnce(&Settings<'_, T>) -> Result<R, leastwise::Error>,
    ) -> PyResult<R> {
        let settings = self.spec.model_settings(layout.features, layout.outputs, timed);
        let settings = settings.map_err(value_error)?;
        if let Some(ridge) = self.plain_ridge {
            return run(&settings.ridge(ridge)).map_err(value_error);
        }
        let py = self.given.py();
        let penalty = python!(py, "leastwise._setup", "penalty");
        let (ridges, prior): (Vec<f64>, PyReadonlyArray1<'_, T>) =
            penalty.call1((self.given, layout.to_python(py)?))?.extract()?;
        run(&settings.ridges(&ridges).prior(prior.as_slice()?)).map_err(value_error)
    }
}

/// A value for a setting of a model of arrays. Arrays have no dates, so a length is a number.
pub fn read_value(setting: &Setting, value: &Bound<'_, PyAny>) -> PyResult<SettingValue> {
    if setting.form != Form::Length || value.is_none() {
        return Ok(spec::or_default(setting.name, spec::read_value(setting, value)?));
    } else if let Some(number) = arguments::real(value)? {
        return Ok(number.into());
    }
    let takes_auto = setting.name == "half_life";
    if takes_auto && value.cast::<PyString>().is_ok_and(|text| text == "auto") {
        return Ok(Length::Auto.into());
    }
    let expected = if takes_auto { "a number or 'auto'" } else { "a number" };
    let expected = format!("{expected} (a duration needs a Regression with dates)");
    Err(mistyped(setting.name, &expected, value))
}

/// Checks the arguments of `RLS` as far as can be done before any data. Returns them, or a copy if
/// there is an array among them that the user could change.
#[pyfunction]
pub fn checked_arguments<'py>(given: &Bound<'py, PyTuple>) -> PyResult<Bound<'py, PyAny>> {
    let py = given.py();
    let arguments = Arguments::read(given)?;
    if let Some(ridge) = arguments.plain_ridge {
        let settings = arguments.spec.model_settings::<f64>(1, 1, true).map_err(value_error)?;
        settings.ridge(ridge).config().map_err(value_error)?;
        return Ok(given.clone().into_any());
    }
    let layout: Layout =
        python!(py, "leastwise._setup", "guess_layout").call1((given,))?.extract()?;
    match layout.dtype {
        Dtype::F64 => arguments.with_settings::<f64, _>(&layout, true, |all| all.config()),
        _ => arguments.with_settings::<Complex<f64>, _>(&layout, true, |all| all.config()),
    }?;
    python!(py, "copy", "deepcopy").call1((given,))
}

pub fn describe<'py, T: Number>(py: Python<'py>, model: &Rls<T>) -> PyResult<Bound<'py, PyDict>> {
    let config = model.config();
    let settings = spec::describe(py, &Spec::of(config))?;
    settings.set_item("ridge", model.ridge())?;
    settings.set_item("prior", numpy::PyArray1::from_slice(py, model.prior()))?;
    if let Some(Window::Steps(steps)) = config.window {
        settings.set_item("window", steps)?;
    }
    let found = PyDict::new(py);
    found.set_item("settings", settings)?;
    found.set_item("forgetting", config.decay.forgetting())?;
    found.set_item("half_life", config.decay.half_life())?;
    Ok(found)
}
