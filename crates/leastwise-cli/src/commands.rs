//! What each command does.

use std::path::{Path, PathBuf};

use leastwise::{AnyRls, Cusum, Names, Real, Rls, Scalar, Stat, Trace};

use crate::args::{Command, Results, Table};
use crate::columns::Roles;
use crate::failure::{Failure, note};
use crate::input::{self, CHUNK_ROWS, Input};
use crate::learning::{Run, open_model_file, start};
use crate::output::{self, Column, Destination, Sheet};
use crate::stream::{self, Piece};
use crate::{model, report};

/// Evaluates `$body` with the model of whichever type.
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

/// The same, for a command that reads rows.
macro_rules! with_real {
    ($any:expr, $model:ident => $body:expr) => {
        match $any {
            AnyRls::F32($model) => $body,
            AnyRls::F64($model) => $body,
            _ => {
                Err(Failure::usage("the saved model is complex, and a CSV file holds real numbers"))
            }
        }
    };
}

pub fn run(command: Command) -> Result<(), Failure> {
    match command {
        Command::Filter { learning, results } => {
            let (model, input) = start(&learning)?;
            with_real!(model, model => filter(Run::new(model, input, &learning)?, &results))
        }
        Command::Fit { learning, json } => {
            let (model, input) = start(&learning)?;
            with_real!(model, model => fit(Run::new(model, input, &learning)?, json))
        }
        Command::Cusum { learning, level, output } => {
            Cusum::new([0.0; 0], level).map_err(Failure::usage)?;
            let (model, input) = start(&learning)?;
            let output = output.as_deref();
            with_real!(model, model => cusum(Run::new(model, input, &learning)?, level, output))
        }
        Command::Predict { model: path, table, results } => {
            with_real!(model::load(&path)?, model => predict(model, &path, &table, &results))
        }
        Command::Show { model, json } => {
            with_any!(model::load(&model)?, model => report::coefficients(&model, json))
        }
        Command::Merge { models, output } => {
            with_any!(model::load(&models[0])?, model => merge(model, &models[1..], &output))
        }
        Command::Remove { model, table, output } => {
            with_real!(model::load(&model)?, model => remove(model, &table, &output))
        }
    }
}

/// `values`, a list over rows and outputs, with NaN in the rows that have no prediction.
fn nulled<T: Real>(values: &[T], trace: &Trace<T>) -> Vec<T> {
    let rows = values.chunks((values.len() / trace.len().max(1)).max(1)).zip(trace.determined());
    rows.flat_map(|(values, &determined)| {
        values.iter().map(move |&value| if determined { value } else { T::narrow(f64::NAN) })
    })
    .collect()
}

fn filter<T: Real>(mut run: Run<'_, T>, results: &Results) -> Result<(), Failure> {
    let stats = results.stats();
    let columns = output::columns(run.model.names(), run.model.shape(), &["pred", "error"], &stats);
    // Wide results come in fewer rows at a time, so that memory stays small.
    let most = ((1 << 18) / columns.len()).clamp(1, CHUNK_ROWS);
    let destination = run.destination(results.output.as_deref())?;
    run.input.prints_rows = destination.is_terminal();
    let mut sheet = Sheet::new(destination, (!results.drop_input).then_some(&run.input), columns)?;
    let learned = run.learn(most, |model, rows, piece| {
        let trace = model.filter_with(rows, &stats)?;
        let plain = [trace.prediction(), trace.error()].map(|values| nulled(values, &trace));
        let lists: Vec<&[T]> = plain
            .iter()
            .map(Vec::as_slice)
            .chain(stats.iter().filter_map(|&stat| trace.stat(stat)))
            .collect();
        Ok(sheet.write(trace.len(), piece.records, &lists)?)
    })?;
    learned.finish(Some(sheet)).map(|model| report::cautions(&model))
}

fn fit<T: Real>(run: Run<'_, T>, json: bool) -> Result<(), Failure> {
    let learned =
        run.learn(CHUNK_ROWS, |model, rows, _| Ok(model.partial_fit(rows).map(|_| ())?))?;
    report::coefficients(&learned.finish(None)?, json)
}

fn cusum<T: Real>(run: Run<'_, T>, level: f64, output: Option<&Path>) -> Result<(), Failure> {
    const PARTS: [&str; 6] = [
        "recursive_residual",
        "cusum",
        "cusum_bound",
        "cusum_squares",
        "cusum_squares_low",
        "cusum_squares_high",
    ];
    let (destination, targets) = (run.destination(output)?, run.model.names().targets.clone());
    let (mut residuals, mut lines) = (Vec::new(), Vec::new());
    let learned = run.learn(CHUNK_ROWS, |model, rows, piece| {
        let trace = model.filter_with(rows, &[Stat::RecursiveResidual])?;
        residuals.extend(
            trace
                .stat(Stat::RecursiveResidual)
                .into_iter()
                .flatten()
                .map(|residual| residual.widen()),
        );
        lines.extend(piece.records.iter().map(input::line));
        Ok(())
    })?;
    let mut lists = Vec::new();
    for (output, target) in targets.iter().enumerate() {
        let residuals: Vec<f64> =
            residuals.iter().skip(output).step_by(targets.len()).copied().collect();
        let test = Cusum::new(residuals.iter().copied(), level).map_err(Failure::usage)?;
        for (name, crossing) in [
            ("CUSUM", test.first_crossing()),
            ("CUSUM of squares", test.first_crossing_of_squares()),
        ] {
            let verdict = crossing.map_or("stays within its bounds".to_owned(), |row| {
                format!("leaves its bounds at line {}", lines[row])
            });
            note(format_args!("{target}: {name} {verdict}."));
        }
        lists.extend([
            residuals,
            test.cusum,
            test.bound,
            test.squares,
            test.squares_low,
            test.squares_high,
        ]);
    }
    let names = targets.iter().flat_map(|target| PARTS.map(|part| format!("{target}_{part}")));
    let mut sheet = Sheet::new(
        destination,
        None,
        names.enumerate().map(|(list, name)| Column { name, list, offset: 0 }).collect(),
    )?;
    for first in (0..lines.len()).step_by(CHUNK_ROWS) {
        let rows = first..lines.len().min(first + CHUNK_ROWS);
        sheet.write(
            rows.len(),
            &[],
            &lists.iter().map(|list| &list[rows.clone()]).collect::<Vec<_>>(),
        )?;
    }
    learned.finish(Some(sheet)).map(|model| report::cautions(&model))
}

fn predict<T: Real>(
    mut model: Rls<T>,
    path: &Path,
    table: &Table,
    results: &Results,
) -> Result<(), Failure> {
    let stats = results.stats();
    if !stats.iter().all(|stat| matches!(stat, Stat::PredStd | Stat::Interval(_))) {
        return Err(Failure::usage(
            "predict has only the statistics pred_std and interval; show prints the model's",
        ));
    }
    model::adopt_names(&mut model, table, false)?;
    let (mut input, columns) =
        (Input::open(table)?, output::columns(model.names(), model.shape(), &["pred"], &stats));
    let roles = Roles::new(
        &input,
        &Names { features: model.names().features.clone(), ..Names::default() },
    )?;
    let destination =
        Destination::open(results.output.as_deref(), &[Some(&table.file), Some(path)])?;
    input.prints_rows = destination.is_terminal();
    let mut sheet = Sheet::new(destination, (!results.drop_input).then_some(&input), columns)?;
    stream::feed(input, &roles, CHUNK_ROWS, |piece: Piece<'_, T>| {
        let trace = model.predict(piece.x)?;
        let mut lists = vec![nulled(trace.prediction(), &trace)];
        for stat in &stats {
            lists.push(if let Stat::Interval(level) = *stat {
                let (low, high) = model.predict_interval(piece.x, level)?;
                low.into_iter().zip(high).flat_map(<[T; 2]>::from).collect()
            } else {
                model.predict_std(piece.x)?.into_iter().map(T::narrow).collect()
            });
        }
        Ok(sheet.write(
            trace.len(),
            piece.records,
            &lists.iter().map(Vec::as_slice).collect::<Vec<_>>(),
        )?)
    })?;
    sheet.commit()
}

fn merge<T: Scalar>(mut model: Rls<T>, later: &[PathBuf], output: &Path) -> Result<(), Failure> {
    for path in later {
        let other = Rls::load(path).map_err(|error| Failure::in_file(path, error))?;
        model.merge(&other).map_err(|error| Failure::in_file(path, error))?;
    }
    save(&model, open_model_file(output, "".as_ref())?)
}

fn remove<T: Real>(mut model: Rls<T>, table: &Table, output: &Path) -> Result<(), Failure> {
    model::adopt_names(&mut model, table, true)?;
    let (input, file) = (Input::open(table)?, open_model_file(output, &table.file)?);
    let roles = Roles::new(&input, model.names())?;
    stream::feed(input, &roles, CHUNK_ROWS, |piece| Ok(model.remove(piece.rows())?))?;
    save(&model, file)
}

fn save<T: Scalar>(model: &Rls<T>, mut file: Destination) -> Result<(), Failure> {
    file.write(&model.to_bytes())?;
    file.commit()?;
    note(format_args!("Rows in the saved model: {}.", model.n_rows()));
    report::cautions(model);
    Ok(())
}
