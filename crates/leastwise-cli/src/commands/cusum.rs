//! The `cusum` command.

use std::path::Path;

use leastwise::{Cusum, Stat, Threads};

use crate::args::Learning;
use crate::failure::{Failure, note};
use crate::input::Origin;
use crate::output::{self, Destination, Printed};
use crate::run::learning::Run;

pub fn run(
    flags: &Learning,
    level: f64,
    output: Option<&Path>,
    threads: Threads,
) -> Result<(), Failure> {
    Cusum::new([0.0; 0], level).map_err(Failure::usage)?;
    let (mut run, input) = Run::start(flags, output, threads)?;
    let (destination, spec) = (Destination::open(output)?, run.model.spec().clone());
    if !spec.by.is_empty() {
        return Err(Failure::usage("cusum tests one group. --report charts the CUSUM of each"));
    }
    let (mut residuals, mut places, mut unit) =
        (vec![Vec::new(); spec.y.len()], Vec::new(), "line");
    let (_, request) = run.ask(&[Stat::RecursiveResidual])?;
    let progress = run.learn(input, request, |chunk, results| {
        let columns = results.columns.into_iter().skip(2).step_by(3);
        residuals.iter_mut().zip(columns).for_each(|(all, new)| all.extend(new));
        match &chunk.origin {
            Origin::Text(records) => places.extend(records.lines().take(chunk.rows)),
            Origin::Batch(_, before) => {
                places.extend((before + 1..).take(chunk.rows));
                unit = "row";
            }
        }
    })?;
    if progress.failure.is_some() {
        return run.finish(progress, None).map(drop);
    }
    let mut columns = Vec::new();
    for (target, residuals) in spec.y.iter().zip(residuals) {
        let test = Cusum::new(residuals.iter().copied(), level).map_err(Failure::usage)?;
        for (name, crossing) in [
            ("CUSUM", test.first_crossing()),
            ("CUSUM of squares", test.first_crossing_of_squares()),
        ] {
            let verdict = crossing.map_or("stays within its bounds".to_owned(), |row| {
                format!("leaves its bounds at {unit} {}", places[row])
            });
            note(format_args!("{target}: {name} {verdict}."));
        }
        let parts = [
            ("recursive_residual", residuals),
            ("cusum", test.cusum),
            ("cusum_bound", test.bound),
            ("cusum_squares", test.squares),
            ("cusum_squares_low", test.squares_low),
            ("cusum_squares_high", test.squares_high),
        ];
        columns.extend(
            parts.map(|(part, values)| (format!("{target}_{part}"), Printed::Numbers(values))),
        );
    }
    run.finish(progress, Some(output::write_all(destination, columns)?)).map(drop)
}
