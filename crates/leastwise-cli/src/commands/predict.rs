//! The `predict` command, which learns nothing.

use std::path::PathBuf;

use leastwise::{Role, Threads};

use crate::args::{ResultFlags, SettingFlags, TableFlags};
use crate::failure::Failure;
use crate::input::{Input, Wanted};
use crate::model;
use crate::output::{ResultColumn, check_apart};
use crate::run::consumer::Each;
use crate::run::listing::{self, Listing};
use crate::run::summary;

pub fn predict(
    path: &PathBuf,
    table: &TableFlags,
    settings: &SettingFlags,
    results: &ResultFlags,
    threads: Threads,
) -> Result<(), Failure> {
    check_apart(&[results.output.sheet.path()], table.files.iter().chain([path]))?;
    let model = model::load(path)?.agreeing(table, settings, false, threads)?;
    let spec = model.spec();
    let stats = results.stats(spec)?;
    let is_single = model.is_single();
    let names = listing::result_names(spec, &stats, false)?;
    let mut request = listing::request(&*model, names.len());
    // Targets and times matter only to lags and delays, and weights only to some statistics.
    let is_needed = |name: &str| {
        spec.roles().any(|role| {
            role.0 == name && matches!(role.1, Role::Feature | Role::Key | Role::Category)
        })
    };
    let follows_rows = !spec.lags.is_empty() || spec.delay.is_some();
    request.order_matters = follows_rows;
    request.optional = spec
        .y
        .iter()
        .chain(&spec.weight)
        .chain(&spec.time)
        .filter(|name| spec.y.contains(name) || !is_needed(name))
        .cloned()
        .collect();
    request.columns.retain(|Wanted { name, .. }| {
        is_needed(name)
            || (follows_rows && spec.time.as_ref() == Some(name))
            || (!stats.is_empty() && spec.weight.as_ref() == Some(name))
    });
    let input = Input::open(
        &table.files,
        &table.reading,
        request.columns.iter().map(|column| column.name.clone()).collect(),
    )?;
    let listing = Listing::open(input, request, &ResultColumn::numbers(names), &results.output)?;
    let mut withheld = 0;
    let printed = |results| listing::printed(results, is_single);
    let ended =
        listing.run_alone(threads, &mut Each(model.predictor(&stats, &mut withheld)), printed);
    summary::withheld(withheld);
    ended
}
