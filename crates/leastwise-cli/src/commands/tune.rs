//! The `tune` command.

use leastwise::{Length, Table, Threads, Tuner};
use serde_json::json;

use crate::args::{SettingFlags, TableFlags};
use crate::failure::{Failure, note};
use crate::input::Request;
use crate::run::consumer::Each;
use crate::run::pipeline::consume;
use crate::{model, output};

pub fn run(
    table: &TableFlags,
    settings: &SettingFlags,
    half_lives: &[Length],
    as_json: bool,
    threads: Threads,
) -> Result<(), Failure> {
    let (spec, input) = model::plan(table, settings)?;
    if spec.half_life.is_some() || spec.forgetting.is_some() {
        return Err(Failure::usage(
            "tune chooses the half-life, so it takes no --half-life or --forgetting. \
             List those to try with --half-lives",
        ));
    }
    let mut tuner = Tuner::new(spec.clone(), half_lives).map_err(Failure::usage)?;
    tuner.set_threads(threads);
    let mut request = Request::for_spec(&spec, &[]);
    let is_bare = |length: &Length| matches!(length, Length::Number(number) if number.is_finite());
    request.lengths.0 |= half_lives.iter().any(|length| matches!(length, Length::Nanoseconds(_)));
    request.lengths.1 |= half_lives.is_empty() || half_lives.iter().any(is_bare);
    consume(input, request, threads, &mut Each(|table: &Table<'_>| tuner.feed(table)))?;
    let scores = tuner.scores();
    let Some(best) = scores.first().filter(|best| best.rows > 0) else {
        return Err(Failure::in_file(
            &table.files[0],
            "no row could be predicted, so there is nothing to score",
        ));
    };
    note(format_args!("Best: --half-life {}", best.half_life));
    if as_json {
        return output::print_json(scores.iter().map(|score| {
            let half_life = match score.half_life {
                Length::Number(number) if number.is_finite() => json!(number),
                other => json!(other.to_string()),
            };
            json!({"half_life": half_life, "rmse": score.rmse, "rows": score.rows})
        }));
    }
    let lines =
        scores.iter().map(|score| format!("{},{:?},{}\n", score.half_life, score.rmse, score.rows));
    output::print(["half_life,rmse,rows\n".to_owned()].into_iter().chain(lines))
}
