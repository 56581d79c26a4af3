//! The model behind `leastwise.Regression`, and `tune`.

use std::path::PathBuf;

use leastwise::{Cautions, Regression, Results, Stat, Stretch, Table, Tuner};
use numpy::{IntoPyArray, PyArray1};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PySet, PyTuple};

use crate::arrays::{check_room, filled_arrays};
use crate::spec::{self, Written};
use crate::table::{Frame, is_exact, long_call};
use crate::{arguments, file_error, table_error, value_error};

type Array<'py> = Bound<'py, PyArray1<f64>>;
type Columns<'py> = Vec<(String, Array<'py>)>;
/// Results, how many predictions are withheld, and any other warnings.
type Forecast<'py> = (Columns<'py>, u64, Vec<String>);

fn stretch(bytes: &[u8]) -> PyResult<Stretch> {
    Stretch::from_bytes(bytes).map_err(value_error)
}

fn forecast(py: Python<'_>, results: Results, cautions: Cautions) -> Forecast<'_> {
    let arrays = results.columns.into_iter().map(|column| column.into_pyarray(py));
    let columns = results.names.into_iter().zip(arrays).collect();
    (columns, cautions.withheld, cautions.warnings().collect())
}

/// Columns with these names, which `fill` writes.
fn filled<'py>(
    py: Python<'py>,
    names: Vec<String>,
    rows: usize,
    fill: impl FnOnce(Vec<&mut [f64]>) -> PyResult<()>,
) -> PyResult<Columns<'py>> {
    check_room::<f64>(&[names.len(), rows])?;
    let arrays = filled_arrays(py, &vec![rows; names.len()], fill)?;
    Ok(names.into_iter().zip(arrays).collect())
}

fn check_unused(names: &[String], table: &Table<'_>) -> PyResult<()> {
    names.iter().find(|name| table.has(name)).map_or(Ok(()), |name| {
        Err(value_error(format_args!(
            "the frame already has a column {name:?}. Rename it, drop it, or give the model a suffix"
        )))
    })
}

#[pyclass(module = "leastwise._native")]
pub struct Seen(leastwise::Seen);

#[pymethods]
impl Seen {
    /// The rows that have not been seen, of the next part of a table.
    fn later_rows<'py>(
        &mut self,
        py: Python<'py>,
        frame: Frame<'_>,
    ) -> PyResult<Bound<'py, PyArray1<usize>>> {
        let mut find = |table: &Table<'_>| {
            let rows = self.0.later_rows(table)?;
            self.0.pass(table).map(|()| rows)
        };
        let rows = frame.with_table(|table| py.detach(|| find(table)).map_err(table_error))?;
        Ok(rows.into_pyarray(py))
    }
}

#[pyclass(module = "leastwise._native")]
pub struct Groups(pub Regression);

impl Groups {
    fn stats(&self, names: &Bound<'_, PyAny>, level: Option<f64>) -> PyResult<Vec<Stat>> {
        let level = arguments::interval_level(level, self.0.spec().coverage);
        arguments::stats(&arguments::stat_names(names)?, level)
    }
}

#[pymethods]
impl Groups {
    #[new]
    fn new(settings: &Bound<'_, PyDict>) -> PyResult<Self> {
        Regression::new(spec::read(settings)?).map(Self).map_err(value_error)
    }

    #[staticmethod]
    fn from_bytes(py: Python<'_>, contents: &[u8]) -> PyResult<Self> {
        py.detach(|| Regression::from_bytes(contents)).map(Self).map_err(value_error)
    }

    fn to_bytes(&self, py: Python<'_>) -> Vec<u8> {
        py.detach(|| self.0.to_bytes())
    }

    fn save(&self, py: Python<'_>, path: PathBuf) -> PyResult<()> {
        py.detach(|| self.0.save(&path)).map_err(|error| file_error(&path, error))
    }

    fn fresh(&self) -> Self {
        Self(self.0.fresh())
    }

    fn describe<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        spec::describe(py, self.0.spec())
    }

    fn change_setting(&mut self, name: &str, value: &Bound<'_, PyAny>) -> PyResult<()> {
        let value = spec::or_default(name, spec::read_value(spec::setting(name)?, value)?);
        self.0.change_setting(name, value).map_err(value_error)
    }

    /// Whether the features are left to the next table.
    fn chooses_features(&self) -> bool {
        self.0.spec().x.is_none()
    }

    /// The fields of Python's `Roles`, for the next table.
    fn roles<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        // A table without rows settles nothing.
        let fresh = (self.0.keys().len() == 0).then(|| self.0.fresh());
        let spec = fresh.as_ref().unwrap_or(&self.0).spec();
        // Until there are rows, a name may turn out to be a column or a term.
        let inputs = spec.inputs();
        let names = |exact| {
            let roles = spec.roles().chain(inputs.iter().map(|(name, role)| (&**name, *role)));
            let roles = roles.filter(|&(_, role)| is_exact(role) == exact);
            PySet::new(py, roles.map(|(name, _)| name))
        };
        let numbers = spec.x.is_some().then(|| names(false)).transpose()?;
        let exact = names(true)?;
        spec.time.iter().flat_map(|time| time.split(',')).try_for_each(|part| exact.add(part))?;
        (numbers, exact, &spec.time).into_pyobject(py)
    }

    fn features(&self) -> Vec<String> {
        self.0.spec().features()
    }

    /// The features at each horizon, or once if there are no horizons.
    fn features_by_horizon(&self) -> Vec<Vec<String>> {
        self.0.spec().by_horizon().map(|spec| spec.features()).collect()
    }

    fn set_threads(&mut self, count: &Bound<'_, PyAny>) -> PyResult<()> {
        arguments::threads(count).map(|threads| self.0.set_threads(threads))
    }

    fn offset_warning(&self, frame: &Bound<'_, PyAny>) -> PyResult<Option<String>> {
        if self.0.fixed_offset().is_none() {
            return Ok(None);
        }
        frame.extract::<Frame<'_>>()?.with_table(|table| Ok(self.0.offset_warning(table, &[])))
    }

    fn is_sealed(&self) -> bool {
        self.0.is_sealed()
    }

    fn continue_step(&mut self) {
        self.0.continue_step();
    }

    fn __len__(&self) -> usize {
        self.0.keys().len()
    }

    fn partial_fit(&mut self, py: Python<'_>, frame: Frame<'_>) -> PyResult<()> {
        frame.with_table(|table| {
            long_call(py, table, |proceed| self.0.filter_into(table, &[], Vec::new(), proceed))
        })
    }

    /// `filter` or, unless it `learns`, `predict`, with what there is to know about the latter.
    fn results<'py>(
        &mut self,
        py: Python<'py>,
        frame: Frame<'py>,
        stats: &Bound<'_, PyAny>,
        level: Option<f64>,
        learns: bool,
    ) -> PyResult<Forecast<'py>> {
        let stats = self.stats(stats, level)?;
        frame.with_table(|table| {
            let names = self.0.result_names(table, &stats, learns).map_err(table_error)?;
            check_unused(&names, table)?;
            let mut cautions = Cautions::default();
            let columns = filled(py, names, table.rows(), |out| {
                long_call(py, table, |proceed| match learns {
                    true => self.0.filter_into(table, &stats, out, proceed),
                    false => {
                        let mut predictor = self.0.predictor();
                        predictor.predict_into(table, &stats, out, proceed)?;
                        cautions = predictor.cautions();
                        Ok(())
                    }
                })
            })?;
            Ok((columns, cautions.withheld, cautions.warnings().collect()))
        })
    }

    /// `filter`'s results for parts of these lengths, each of which goes on from a copy of the model.
    fn results_apart<'py>(
        &self,
        py: Python<'py>,
        frame: Frame<'py>,
        lengths: Vec<usize>,
        stats: &Bound<'_, PyAny>,
        level: Option<f64>,
    ) -> PyResult<Columns<'py>> {
        let stats = self.stats(stats, level)?;
        frame.with_table(|table| {
            let names = Results::names_of(self.0.spec(), true, &stats).map_err(value_error)?;
            check_unused(&names, table)?;
            filled(py, names, table.rows(), |out| {
                py.detach(|| self.0.filter_apart(table, &lengths, &stats, out)).map_err(value_error)
            })
        })
    }

    fn merge(&mut self, py: Python<'_>, later: &Self) -> PyResult<()> {
        py.detach(|| self.0.merge(&later.0)).map_err(value_error)
    }

    fn has_stretches(&self) -> bool {
        self.0.has_stretches()
    }

    /// What the rows add to a model with these settings, as bytes.
    fn stretch(&self, py: Python<'_>, frame: Frame<'_>) -> PyResult<Vec<u8>> {
        let learn = |table: &Table<'_>| self.0.stretch(table).map(|stretch| stretch.to_bytes());
        frame.with_table(|table| py.detach(|| learn(table)).map_err(value_error))
    }

    #[staticmethod]
    fn join(py: Python<'_>, earlier: &[u8], later: &[u8]) -> PyResult<Vec<u8>> {
        py.detach(|| {
            let mut joined = stretch(earlier)?;
            joined.join(&stretch(later)?).map(|()| joined.to_bytes()).map_err(value_error)
        })
    }

    fn follow(&mut self, py: Python<'_>, later: &[u8]) -> PyResult<()> {
        py.detach(|| self.0.follow(&stretch(later)?).map_err(value_error))
    }

    fn copy(&self) -> Self {
        Self(self.0.clone())
    }

    fn remove(&mut self, py: Python<'_>, frame: Frame<'_>) -> PyResult<()> {
        frame.with_table(|table| py.detach(|| self.0.remove(table)).map_err(value_error))
    }

    /// For each column of the groups or else of the series, its name, whether it first came as
    /// numbers, and each one's value as text.
    fn keys(&self, of_series: bool) -> Vec<(&str, bool, Vec<Option<&str>>)> {
        let (model, spec) = (&self.0, self.0.spec());
        let (names, numeric, keys): (_, _, Vec<_>) = match of_series {
            true => {
                (spec.series_columns(), model.numeric_series_keys(), model.series_keys().collect())
            }
            false => (&spec.by[..], model.numeric_keys(), model.keys().collect()),
        };
        let values = |index| keys.iter().map(|key| key.parts().nth(index).flatten()).collect();
        let columns = names.iter().zip(numeric).enumerate();
        columns.map(|(index, (name, is_numeric))| (&name[..], is_numeric, values(index))).collect()
    }

    /// The coefficients, standard errors, t values and p values of each group, target and term.
    fn coefficients<'py>(&self, py: Python<'py>) -> [Array<'py>; 4] {
        let mut lists = <[Vec<f64>; 4]>::default();
        py.detach(|| {
            let targets = self.0.summaries().flat_map(|group| group.targets);
            for term in targets.flat_map(|summary| summary.targets).flat_map(|target| target.terms)
            {
                let values = [term.coef.unwrap_or(f64::NAN), term.stderr, term.t, term.p];
                lists.iter_mut().zip(values).for_each(|(list, value)| list.push(value));
            }
        });
        lists.map(|list| list.into_pyarray(py))
    }

    /// The rows, sigma, R², guard actions and withheld predictions of each group and target, and the
    /// terms held.
    fn fits(&self) -> Vec<(u64, f64, f64, u64, u64, String)> {
        let fits = self.0.summaries().flat_map(|group| group.targets).map(|summary| {
            let target = &summary.targets[0];
            let held = target.terms.iter().filter(|term| term.held).map(|term| &term.term[..]);
            let held = held.collect::<Vec<_>>().join(", ");
            (summary.rows, target.sigma, target.r2, summary.guard_actions, target.withheld, held)
        });
        fits.collect()
    }

    fn withheld(&self) -> u64 {
        self.0.totals().withheld.iter().sum()
    }

    fn summary(&self, groups: usize) -> String {
        self.0
            .summaries()
            .take(groups.saturating_mul(self.0.spec().horizon.len().max(1)))
            .map(|group| group.to_string())
            .collect::<Vec<_>>()
            .join("\n")
    }

    fn forecast_steps<'py>(
        &self,
        py: Python<'py>,
        steps: usize,
        stats: &Bound<'_, PyAny>,
        level: Option<f64>,
    ) -> PyResult<Forecast<'py>> {
        let mut forecaster = self.0.forecaster(&self.stats(stats, level)?).map_err(value_error)?;
        let results = py.detach(|| forecaster.forecast_steps(steps)).map_err(value_error)?;
        Ok(forecast(py, results, forecaster.cautions()))
    }

    /// Whether the times are dates, their zone, and each group's next times, if any are regular.
    fn timetable(&self, steps: usize) -> Option<(bool, Option<String>, Vec<Option<String>>)> {
        let timetable = &self.0.timetable()?;
        let times = (0..self.0.series_keys().len())
            .flat_map(|group| (1..=steps).map(move |step| timetable.text(group, step)));
        Some((self.0.has_dates()?, timetable.zone(), times.collect()))
    }

    fn forecast<'py>(
        &self,
        py: Python<'py>,
        frame: Frame<'py>,
        stats: &Bound<'_, PyAny>,
        level: Option<f64>,
    ) -> PyResult<Forecast<'py>> {
        let stats = self.stats(stats, level)?;
        let mut forecaster = self.0.forecaster(&stats).map_err(value_error)?;
        let mut results = Results::default();
        frame.with_table(|table| {
            check_unused(forecaster.names(), table)?;
            long_call(py, table, |proceed| {
                forecaster.forecast_while(table, proceed).map(|made| results = made)
            })
        })?;
        Ok(forecast(py, results, forecaster.cautions()))
    }

    fn seals(&self) -> Vec<bool> {
        self.0.seals()
    }

    fn restore_seals(&mut self, seals: Vec<bool>) {
        self.0.restore_seals(&seals);
    }

    /// Readies the model for rows that overlap those it has had, and says which it has seen.
    fn resume(&mut self) -> PyResult<Seen> {
        self.0.resume_steps();
        self.0.seen().map(Seen).map_err(value_error)
    }

    fn refuse_repeats(&mut self) {
        self.0.refuse_repeats();
    }

    fn reveal(&mut self, py: Python<'_>, frame: Frame<'_>, skips_others: bool) -> PyResult<u64> {
        frame.with_table(|table| {
            py.detach(|| self.0.reveal(table, skips_others)).map_err(value_error)
        })
    }

    fn check_levels_declared(&self, needs: &str) -> PyResult<()> {
        self.0.check_levels_declared(needs).map_err(value_error)
    }

    /// The names of `filter`'s results, which `needs` must know before any rows.
    fn names_ahead(
        &self,
        stats: &Bound<'_, PyAny>,
        level: Option<f64>,
        needs: &str,
    ) -> PyResult<Vec<String>> {
        let stats = self.stats(stats, level)?;
        if stats.iter().any(|stat| stat.is_per_term()) {
            self.check_levels_declared(&format!("for a statistic of each term, {needs}"))?;
        }
        Results::names_of(self.0.spec(), true, &stats).map_err(value_error)
    }

    /// The features used, and each half-life with its error and rows, best first.
    #[allow(clippy::type_complexity, reason = "it is a Python tuple")]
    fn tune(
        &self,
        py: Python<'_>,
        frame: Frame<'_>,
        half_lives: Vec<Written>,
        ridges: Vec<f64>,
        lassos: Vec<f64>,
        threads: &Bound<'_, PyAny>,
    ) -> PyResult<(Option<Vec<String>>, Vec<ScoreRow>)> {
        let half_lives = half_lives.into_iter().map(Written::read).collect::<PyResult<Vec<_>>>()?;
        let tuner = Tuner::with_penalties(self.0.spec().clone(), &half_lives, &ridges, &lassos);
        let mut tuner = tuner.map_err(value_error)?;
        tuner.set_threads(arguments::threads(threads)?);
        frame.with_table(|table| {
            long_call(py, table, |proceed| {
                tuner.score_all(|tuner| tuner.feed_while(table, proceed))
            })
        })?;
        let scores = tuner
            .scores()
            .into_iter()
            .map(|s| (s.half_life.into(), s.ridge, s.lasso, s.rmse, s.rows));
        Ok((tuner.spec().x.clone(), scores.collect()))
    }
}

/// The fields of a [`Score`](leastwise::Score).
type ScoreRow = (Written, Option<f64>, Option<f64>, f64, u64);
