//! A model's settings and names, to and from Python.

use leastwise::{Names, Rls, Spec, Stat, Window};
use numpy::PyReadonlyArray1;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::arrays::Number;
use crate::{spec, value_error};

/// Python's `Layout`.
#[derive(FromPyObject)]
pub struct Layout {
    outputs: usize,
    feature_names: Vec<String>,
    target_names: Vec<String>,
    target_table: bool,
}

pub struct Given<'py> {
    pub spec: Spec,
    pub layout: Layout,
    /// One for each feature.
    pub ridges: Vec<f64>,
    /// A flat array, whose type is the model's.
    pub prior: Bound<'py, PyAny>,
    /// Whether rows come with times.
    pub timed: bool,
}

impl Given<'_> {
    pub fn build<T: Number>(self) -> PyResult<Rls<T>> {
        let Self { spec, layout, ridges, prior, timed } = self;
        let prior: PyReadonlyArray1<'_, T> = prior.extract()?;
        let settings =
            spec.model_settings(ridges.len(), layout.outputs, timed).map_err(value_error)?;
        let settings = settings.ridges(&ridges).prior(prior.as_slice()?);
        let mut model = Rls::new(&settings).map_err(value_error)?;
        let names = Names {
            features: layout.feature_names,
            targets: layout.target_names,
            weight: None,
            target_table: layout.target_table,
        };
        model.set_names(names).map_err(value_error)?;
        Ok(model)
    }
}

/// Checks the settings of a model that has no prior, without making it.
#[pyfunction]
pub fn check_settings(settings: &Bound<'_, PyDict>, ridges: Vec<f64>) -> PyResult<()> {
    let settings = spec::read(settings)?.model_settings::<f64>(ridges.len(), 1, true);
    settings.map_err(value_error)?.ridges(&ridges).config().map(drop).map_err(value_error)
}

pub fn describe<'py, T: Number>(py: Python<'py>, model: &Rls<T>) -> PyResult<Bound<'py, PyDict>> {
    let (config, names) = (model.config(), model.names());
    let settings = spec::describe(py, &Spec::of(config))?;
    settings.set_item("ridge", model.ridge())?;
    settings.set_item("prior", numpy::PyArray1::from_slice(py, model.prior()))?;
    if let Some(Window::Steps(steps)) = config.window {
        settings.set_item("window", steps)?;
    }
    let found = PyDict::new(py);
    found.set_item("settings", settings)?;
    found.set_item("outputs", config.shape.outputs)?;
    found.set_item("forgetting", config.decay.forgetting())?;
    found.set_item("half_life", config.decay.half_life())?;
    found.set_item("feature_names", &names.features)?;
    found.set_item("target_names", &names.targets)?;
    found.set_item("target_table", names.target_table)?;
    Ok(found)
}

pub fn stats(names: &[String], level: f64) -> PyResult<Vec<Stat>> {
    let stat = |name: &String| {
        Stat::named(name, level).ok_or_else(|| {
            let known = Stat::NAMES.join(", ");
            value_error(format_args!("there is no statistic {name:?}; choose among {known}"))
        })
    };
    names.iter().map(stat).collect()
}
