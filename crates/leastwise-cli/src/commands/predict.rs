//! The `predict` and `forecast` commands, which learn nothing.

use std::path::{Path, PathBuf};

use leastwise::{Regression, Role, Threads};

use crate::args::{ResultFlags, SettingFlags, TableFlags};
use crate::failure::Failure;
use crate::input::Input;
use crate::model;
use crate::output::{self, Destination, Printed, check_apart};
use crate::run::listing::{self, Listing};
use crate::run::pipeline::Each;
use crate::signals::Stop;

pub fn predict(
    path: &PathBuf,
    table: &TableFlags,
    results: &ResultFlags,
    threads: Threads,
) -> Result<(), Failure> {
    check_apart(&[results.output.path.as_deref()], table.files.iter().chain([path]))?;
    let model = model::load(path)?.agreeing(table, &SettingFlags::default(), false, threads)?;
    let (spec, stats, is_single) = (model.spec(), results.stats(), model.is_single());
    let names = listing::result_names(spec, &stats, false)?;
    let mut request = listing::request(&*model, names.len(), &Stop::default());
    // Targets and times matter only to lags and delays, and weights only to some statistics.
    let is_needed = |name: &str| {
        spec.roles().any(|role| role.0 == name && matches!(role.1, Role::Feature | Role::Key))
    };
    let follows_rows = !spec.lags.is_empty() || spec.delay.is_some();
    request.optional = spec
        .y
        .iter()
        .chain(&spec.weight)
        .chain(&spec.time)
        .filter(|name| spec.y.contains(name) || !is_needed(name))
        .cloned()
        .collect();
    request.columns.retain(|(name, _)| {
        is_needed(name)
            || (follows_rows && spec.time.as_ref() == Some(name))
            || (!stats.is_empty() && spec.weight.as_ref() == Some(name))
    });
    let input = Input::open(
        &table.files,
        &table.reading,
        request.columns.iter().map(|column| column.0.clone()).collect(),
    )?;
    let listing = Listing::open(input, request, &listing::numeric(&names), &results.output)?;
    let mut consumer = Each(model.predictor(&stats));
    listing.run_alone(threads, &mut consumer, |results| listing::printed(results, is_single))
}

pub fn forecast(path: &PathBuf, steps: usize, output: Option<&Path>) -> Result<(), Failure> {
    check_apart(&[output], [path])?;
    let model = Regression::load(path).map_err(|error| Failure::in_file(path, error))?;
    let results = model.forecast(steps).map_err(Failure::usage)?;
    let keys = model.spec().by.iter().enumerate().map(|(index, name)| {
        let parts = model.keys().map(|key| key.parts().nth(index).flatten().map(String::from));
        (
            name.clone(),
            Printed::Texts(parts.flat_map(|part| std::iter::repeat_n(part, steps)).collect()),
        )
    });
    let step = Printed::Counts(model.keys().flat_map(|_| 1..=steps as i64).collect());
    let values = results.names.into_iter().zip(results.columns.into_iter().map(Printed::Numbers));
    let columns = keys.chain([("step".to_owned(), step)]).chain(values).collect();
    output::write_all(Destination::open(output)?, columns)?.finish()?.commit()
}
