//! A model's settings and names, to and from Python.

use leastwise::{Decay, Names, Rls, Settings, Stat, Window};
use numpy::PyReadonlyArray1;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::arrays::Number;
use crate::value_error;

/// The plain fields of Python's `Settings`.
#[derive(FromPyObject)]
pub struct Chosen {
    intercept: bool,
    forgetting: Option<f64>,
    half_life: Option<f64>,
    lasting_ridge: bool,
    guard: bool,
}

/// Python's `Layout`.
#[derive(FromPyObject)]
pub struct Layout {
    outputs: usize,
    feature_names: Vec<String>,
    target_names: Vec<String>,
    target_table: bool,
}

pub struct Given<'py> {
    pub chosen: Chosen,
    pub layout: Layout,
    /// One for each feature.
    pub ridges: Vec<f64>,
    /// A flat array, whose type is the model's.
    pub prior: Bound<'py, PyAny>,
    pub window: Option<Window>,
}

impl Given<'_> {
    pub fn build<T: Number>(self) -> PyResult<Rls<T>> {
        let Self { chosen, layout, ridges, prior, window } = self;
        let prior: PyReadonlyArray1<'_, T> = prior.extract()?;
        let mut settings = Settings::new(ridges.len())
            .outputs(layout.outputs)
            .intercept(chosen.intercept)
            .guard(chosen.guard)
            .ridges(&ridges)
            .prior(prior.as_slice()?)
            .lasting_ridge(chosen.lasting_ridge);
        settings = chosen.forgetting.map_or(settings, |forgetting| settings.forgetting(forgetting));
        settings = chosen.half_life.map_or(settings, |half_life| settings.half_life(half_life));
        let mut model = Rls::new(&window.map_or(settings, |window| settings.window(window)))
            .map_err(value_error)?;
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

pub fn describe<'py, T: Number>(py: Python<'py>, model: &Rls<T>) -> PyResult<Bound<'py, PyDict>> {
    let (config, names, settings) = (model.config(), model.names(), PyDict::new(py));
    settings.set_item("outputs", config.shape.outputs)?;
    settings.set_item("intercept", config.shape.intercept)?;
    settings.set_item("forgetting", config.decay.forgetting())?;
    settings.set_item("half_life", config.decay.half_life())?;
    settings.set_item(
        "from_half_life",
        Decay::from_forgetting(config.decay.forgetting()).ok() != Some(config.decay),
    )?;
    settings.set_item("ridge", model.ridge())?;
    settings.set_item("prior", numpy::PyArray1::from_slice(py, model.prior()))?;
    settings.set_item("lasting_ridge", config.lasting_ridge)?;
    match config.window {
        Some(Window::Steps(steps)) => settings.set_item("window", steps)?,
        Some(Window::Span(span)) => settings.set_item("window", span)?,
        None => settings.set_item("window", py.None())?,
    }
    settings.set_item("guard", config.guard || config.window.is_some())?;
    settings.set_item("feature_names", &names.features)?;
    settings.set_item("target_names", &names.targets)?;
    settings.set_item("target_table", names.target_table)?;
    Ok(settings)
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
