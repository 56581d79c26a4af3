//! The `tune` command.

use std::collections::HashSet;
use std::hash::BuildHasher;

use leastwise::{Length, Score, Table, TableError, Threads, Tuner};
use serde_json::json;

use crate::args::{CandidateFlags, SettingFlags, TableFlags};
use crate::failure::{Failure, note};
use crate::input::{Request, Use, Wanted};
use crate::run::consumer::Each;
use crate::run::pipeline::consume;
use crate::{model, output};

/// With more groups than this in the first rows, they are all counted before the work starts.
const MANY_GROUPS: usize = 500;

pub fn run(
    table: &TableFlags,
    settings: &SettingFlags,
    CandidateFlags { half_lives, ridges, lassos }: &CandidateFlags,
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
    let mut tuner =
        Tuner::with_penalties(spec.clone(), half_lives, ridges, lassos).map_err(Failure::usage)?;
    tuner.set_threads(threads);
    let mut request = Request::for_spec(&spec, &[]);
    half_lives.iter().for_each(|&length| request.add_length(length));
    request.has_bare_length |= half_lives.is_empty();
    request.order_matters = true;
    request.is_learned = true;
    let are_files = table.files.iter().all(|path| path.is_file());
    let (mut may_count, mut unread) = (are_files, Some(input));
    let mut feed_all = |tuner: &mut Tuner| {
        let input = match unread.take() {
            Some(input) => input,
            None => {
                note(format_args!(
                    "The guard may act, so the rows are read again for a fit of each ridge."
                ));
                model::open(&spec, table)?
            }
        };
        let feed = |rows: &Table<'_>| {
            if std::mem::take(&mut may_count)
                && SeenKeys::default().add(&spec.by, rows) > MANY_GROUPS
            {
                count_groups(tuner, table)?;
            }
            tuner.feed(rows)
        };
        consume(input, request.clone(), threads, &mut Each(feed))
    };
    // A pipe cannot be read twice.
    if are_files { tuner.score_all(feed_all) } else { feed_all(&mut tuner) }?;
    let scores = tuner.scores();
    let Some(best) = scores.first().filter(|best| best.rows > 0) else {
        return Err(Failure::in_file(
            &table.files[0],
            "no row could be predicted, so there is nothing to score",
        ));
    };
    let ridge = best.ridge.map(|ridge| format!(" --ridge {ridge} --lasting-ridge"));
    let lasso = best.lasso.map(|lasso| format!(" --lasso {lasso}"));
    let flags: String = ridge.into_iter().chain(lasso).collect();
    note(format_args!("Best: --half-life {}{flags}", best.half_life));
    if as_json {
        return output::print_json(scores.iter().map(|score| {
            let half_life = match score.half_life {
                Length::Number(number) if number.is_finite() => json!(number),
                other => json!(other.to_string()),
            };
            let mut row = json!({"half_life": half_life, "rmse": score.rmse, "rows": score.rows});
            penalties(score).for_each(|(name, value)| row[name] = json!(value));
            row
        }));
    }
    let names: String = penalties(best).map(|(name, _)| format!(",{name}")).collect();
    let lines = scores.iter().map(|score| {
        let values: String = penalties(score).map(|(_, value)| format!(",{value:?}")).collect();
        format!("{}{values},{:?},{}\n", score.half_life, score.rmse, score.rows)
    });
    output::print([format!("half_life{names},rmse,rows\n")].into_iter().chain(lines))
}

/// Those that are being tried, by name.
fn penalties(score: &Score) -> impl Iterator<Item = (&'static str, f64)> {
    let both = [("ridge", score.ridge), ("lasso", score.lasso)];
    both.into_iter().filter_map(|(name, value)| Some((name, value?)))
}

/// Reads the keys ahead, so that too many groups are refused at once. Any fault in the files is
/// left for the real reading to report.
fn count_groups(tuner: &Tuner, table: &TableFlags) -> Result<(), TableError> {
    let by = &tuner.spec().by;
    let keys = by.iter().map(|name| Wanted { name: name.clone(), usage: Use::Key });
    let request = Request::new(keys.collect());
    let Ok((_, raws)) = model::open(tuner.spec(), table).and_then(|input| input.read(request))
    else {
        return Ok(());
    };
    let mut groups = SeenKeys::default();
    raws.map_while(Result::ok)
        .try_for_each(|raw| tuner.check_groups(raw.parse().with_table(|rows| groups.add(by, rows))))
}

/// The hashes of the keys that have been seen.
#[derive(Default)]
struct SeenKeys(HashSet<u64>);

impl SeenKeys {
    /// Returns how many there now are.
    fn add(&mut self, by: &[String], table: &Table<'_>) -> usize {
        let keys: Vec<_> = by.iter().flat_map(|name| table.get(name)).collect();
        for row in 0..table.rows() {
            let key: Vec<_> = keys.iter().map(|column| column.key_text(row)).collect();
            self.0.insert(self.0.hasher().hash_one(key));
        }
        self.0.len()
    }
}
