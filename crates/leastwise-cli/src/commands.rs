//! What each command does.

use std::path::{Path, PathBuf};

use clap::CommandFactory;
use leastwise::{AnyRls, Length, Regression, Rls, Role, Scalar, Table, Threads, Tuner};
use serde_json::json;

use crate::args::{Cli, Command, ResultFlags, SettingFlags, TableFlags};
use crate::failure::{Failure, note};
use crate::input::{Input, Request};
use crate::learning::{Run, written};
use crate::listing::{self, Listing};
use crate::model::{self, Saved};
use crate::output::{self, Destination, Printed, check_apart};
use crate::pipeline::{Each, consume};
use crate::signals::Stop;
use crate::{cusum, describe, memory};

/// Evaluates `$body` with the model of whichever number type.
macro_rules! with_any {
    ($any:expr, $model:ident => $body:expr) => {
        match $any {
            AnyRls::F32($model) => $body,
            AnyRls::F64($model) => $body,
            AnyRls::Complex32($model) => $body,
            AnyRls::Complex64($model) => $body,
        }
    };
}

pub fn run(command: Command, threads: Threads) -> Result<(), Failure> {
    match command {
        Command::Filter { learning, results } => {
            let (run, input) = Run::start(&learning, results.output.path.as_deref(), threads)?;
            run.filter(input, &results.stats(), &results.output)
        }
        Command::Fit { learning, json } => {
            let (run, input) = Run::start(&learning, None, threads)?;
            run.fit(input, json)
        }
        Command::Tune { table, half_lives, json, settings } => {
            tune((&table, &settings), &half_lives, json, threads)
        }
        Command::Cusum { learning, level, output } => {
            cusum::run(&learning, level, output.as_deref(), threads)
        }
        Command::Predict { model, table, results } => predict(&model, &table, &results, threads),
        Command::Forecast { model, steps, output } => forecast(&model, steps, output.as_deref()),
        Command::Show { model, json } => match model::load(&model)? {
            Saved::Table(model) => describe::regression(&model, json),
            Saved::Arrays(any) => with_any!(*any, model => describe::rls(&model, json)),
        },
        Command::Merge { models, output } => {
            let mut file = Destination::file(&output)?;
            file.send(&match model::load(&models[0])? {
                Saved::Table(model) => merge_tables(*model, &models[1..])?,
                Saved::Arrays(any) => with_any!(*any, model => merge_arrays(model, &models[1..])?),
            })?;
            file.commit()
        }
        Command::Remove { model, table, output } => remove(&model, &table, &output, threads),
        Command::Memory(command) => memory::run(command, threads),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "leastwise", &mut script);
            Destination::open(None)?.send(&script)
        }
    }
}

fn tune(
    flags: (&TableFlags, &SettingFlags),
    half_lives: &[Length],
    as_json: bool,
    threads: Threads,
) -> Result<(), Failure> {
    let (spec, input) = model::plan(flags)?;
    let mut tuner = Tuner::new(spec.clone(), half_lives).map_err(Failure::usage)?;
    tuner.set_threads(threads);
    let mut request = Request::for_spec(&spec, &[], Stop::default());
    let is_bare = |length: &Length| matches!(length, Length::Number(number) if number.is_finite());
    request.lengths.0 |= half_lives.iter().any(|length| matches!(length, Length::Nanoseconds(_)));
    request.lengths.1 |= half_lives.is_empty() || half_lives.iter().any(is_bare);
    consume(input, request, threads, &mut Each(|table: &Table<'_>| tuner.feed(table)))?;
    let scores = tuner.scores();
    let Some(best) = scores.first().filter(|best| best.rows > 0) else {
        return Err(Failure::in_file(
            &flags.0.files[0],
            "no row could be predicted, so there is nothing to score",
        ));
    };
    note(format_args!("Best: --half-life {}", best.half_life));
    if as_json {
        return describe::print_json(scores.iter().map(|score| {
            let half_life = match score.half_life {
                Length::Number(number) if number.is_finite() => json!(number),
                other => json!(other.to_string()),
            };
            json!({"half_life": half_life, "rmse": score.rmse, "rows": score.rows})
        }));
    }
    let lines =
        scores.iter().map(|score| format!("{},{:?},{}\n", score.half_life, score.rmse, score.rows));
    describe::print(["half_life,rmse,rows\n".to_owned()].into_iter().chain(lines))
}

fn predict(
    path: &PathBuf,
    table: &TableFlags,
    results: &ResultFlags,
    threads: Threads,
) -> Result<(), Failure> {
    check_apart(&[results.output.path.as_deref()], table.files.iter().chain([path]))?;
    let model = model::load(path)?.agreeing((table, &SettingFlags::default()), false, threads)?;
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

fn forecast(path: &PathBuf, steps: usize, output: Option<&Path>) -> Result<(), Failure> {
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

fn merge_tables(mut model: Regression, later: &[PathBuf]) -> Result<Vec<u8>, Failure> {
    for path in later {
        let other = Regression::load(path).map_err(|error| Failure::in_file(path, error))?;
        model.merge(&other).map_err(|error| Failure::in_file(path, error))?;
    }
    describe::cautions(model.spec(), &model.totals());
    Ok(model.to_bytes())
}

fn merge_arrays<T: Scalar>(mut model: Rls<T>, later: &[PathBuf]) -> Result<Vec<u8>, Failure> {
    for path in later {
        let other = Rls::load(path).map_err(|error| Failure::in_file(path, error))?;
        model.merge(&other).map_err(|error| Failure::in_file(path, error))?;
    }
    Ok(model.to_bytes())
}

fn remove(path: &Path, table: &TableFlags, output: &Path, threads: Threads) -> Result<(), Failure> {
    check_apart(&[Some(output)], &table.files)?;
    let mut model =
        model::load(path)?.agreeing((table, &SettingFlags::default()), true, threads)?;
    let spec = leastwise::Spec { time: None, ..model.spec().clone() };
    let (input, request) = (
        model::open(&spec, table)?,
        Request::for_spec(&spec, &model.numeric_keys(), Stop::default()),
    );
    consume(input, request, threads, &mut Each(|table: &Table<'_>| model.remove(table)))?;
    describe::cautions(&spec, &model.totals());
    written(&*model, output)?.commit()
}
