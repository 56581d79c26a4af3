//! Choosing a half-life, a ridge and a lasso by the error of their predictions.

use leastwise_core::MAX_COLUMNS;

use crate::regression::plan::Plan;
use crate::regression::rows::source::{Purpose, Source};
use crate::regression::table::keys::Members;
use crate::regression::table::times::TimeKind;
use crate::regression::{Length, Proceed, Regression, Spec, Table, TableError};
use crate::restricted::Tried;
use crate::{Threads, Withheld};

/// The half-lives that are tried by default, in steps.
const USUAL: [f64; 12] = [5.0, 10.0, 20.0, 50.0, 1e2, 2e2, 5e2, 1e3, 2e3, 5e3, 1e4, f64::INFINITY];
/// The most results that are held at once.
const HELD_VALUES: usize = 1 << 24;
/// Without groups, so many rows are enough at a time, and their results stay in the cache.
const CACHED_ROWS: usize = 1 << 14;
/// The first rows, after which ridges that share a fit are looked at.
const TRIAL_ROWS: usize = 256;

/// The most memory for the groups of all the half-lives together.
const MOST_BYTES: usize = 2 << 30;
const MOST_CANDIDATES: usize = 4096;

/// How well one candidate predicted.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Score {
    /// Infinite for no forgetting.
    pub half_life: Length,
    /// The lasting ridge, if ridges are tried.
    pub ridge: Option<f64>,
    /// The lasso, if lassos are tried.
    pub lasso: Option<f64>,
    /// The weighted root mean square of the errors at all horizons, or NaN if there were none. For
    /// several targets it is the geometric mean of theirs, so that their units do not matter. A row whose
    /// prediction is withheld has the error of its group's running mean.
    pub rmse: f64,
    /// The errors counted: those that every half-life has.
    pub rows: u64,
}

#[derive(Debug)]
struct Candidate {
    half_life: Length,
    ridge: Option<f64>,
    lasso: Option<f64>,
    /// Each target's weighted sum of squared errors.
    squares: Vec<f64>,
}

/// How a tuner's rows come.
#[derive(Debug, PartialEq)]
enum Feeding {
    /// The caller feeds them directly, and cannot be asked for them again.
    Once,
    /// [`Tuner::score_all`] can ask for them again, so ridges may share a fit until its guard's alarm rings.
    Repeatable,
    /// That call is over, and takes no more.
    Ended,
}

/// Runs a regression at several half-lives side by side, in one pass over the rows.
///
/// ```
/// use leastwise::{Column, Spec, Table, Tuner};
///
/// let y: Vec<f64> = (0..400).map(|t| f64::from(t / 100)).collect();
/// let mut tuner = Tuner::new(Spec::new(&["y"], &[]), &[1000.0.into(), 2.0.into()])?;
/// tuner.feed(&Table::new(400).with("y", Column::Numbers(&y)))?;
/// assert_eq!(tuner.scores()[0].half_life, 2.0.into());
/// # Ok::<(), leastwise::TableError>(())
/// ```
#[derive(Debug)]
pub struct Tuner {
    given: Spec,
    /// If there are none, the first rows choose them.
    half_lives: Vec<Length>,
    feeding: Feeding,
    /// The half-lives whose alarm has rung.
    guarded: Vec<Length>,
    /// In ascending order.
    ridges: Vec<f64>,
    lassos: Vec<f64>,
    /// A model has one candidate, or one for each penalty that it tries on the same fit.
    models: Vec<Regression>,
    candidates: Vec<Candidate>,
    /// The first candidate's settings, as the rows have filled them in.
    spec: Spec,
    running_mean: Regression,
    /// Each target's sum of weights.
    weights: Vec<f64>,
    rows: u64,
    threads: Threads,
}

impl Tuner {
    /// Tries `spec` with each half-life in place of its own. If there are none, it tries 5 to
    /// 10,000 steps and no forgetting. For a numeric time column, a step is then the power of ten
    /// nearest the typical gap between a group's first times.
    ///
    /// # Errors
    /// As [`Regression::new`].
    pub fn new(spec: Spec, half_lives: &[Length]) -> Result<Self, TableError> {
        Self::with_penalties(spec, half_lives, &[], &[])
    }

    /// Tries each combination of a half-life, a lasting ridge and a lasso. Where there are no ridges or
    /// no lassos, `spec` keeps its own.
    ///
    /// # Errors
    /// As [`Regression::new`], or if there would be more than 4,096 combinations.
    pub fn with_penalties(
        spec: Spec,
        half_lives: &[Length],
        ridges: &[f64],
        lassos: &[f64],
    ) -> Result<Self, TableError> {
        let counts = [half_lives.len(), ridges.len(), lassos.len()];
        if counts.iter().fold(1, |all, &count| count.max(1).saturating_mul(all)) > MOST_CANDIDATES {
            return Err(TableError::Usage(format!(
                "tune tries at most {MOST_CANDIDATES} candidates"
            )));
        }
        let (weights, threads) = (vec![0.0; spec.y.len()], Threads::default());
        let spec = Spec { forgetting: None, half_life: None, ..spec };
        Plan::likely(&spec)?;
        // No standard errors are read, so a delay need not bring their cost with it.
        let spec = Spec { cov_type: Some("classical".into()), hac_lags: None, ..spec };
        let running_mean = running_mean(&spec)?;
        let (mut ridges, lassos) = (ridges.to_vec(), lassos.to_vec());
        ridges.sort_by(f64::total_cmp);
        let mut tuner = Self {
            given: spec.clone(),
            spec,
            half_lives: half_lives.to_vec(),
            feeding: Feeding::Once,
            guarded: Vec::new(),
            ridges,
            lassos,
            models: Vec::new(),
            candidates: Vec::new(),
            running_mean,
            weights,
            rows: 0,
            threads,
        };
        tuner.restart().map(|()| tuner)
    }

    /// Drops the scores, and starts every candidate afresh.
    fn restart(&mut self) -> Result<(), TableError> {
        (self.running_mean, self.rows) = (running_mean(&self.given)?, 0);
        self.weights.fill(0.0);
        self.models.clear();
        self.candidates.clear();
        self.half_lives.clone().into_iter().try_for_each(|half_life| self.enter(half_life))
    }

    /// Scores the rows that `feed_all` gives to [`Tuner::feed`], and no others before or after. That is faster than
    /// feeding them directly if several ridges are tried under the guard, since those can then share a fit. What the
    /// guard holds depends on the ridge, so if it might act, `feed_all` is called again, for a fit of each ridge. It
    /// is called three times at most.
    ///
    /// ```
    /// use leastwise::{Column, Spec, Table, Tuner};
    ///
    /// let x: Vec<f64> = (0..400).map(|t| f64::from(t % 7)).collect();
    /// let table = Table::new(400).with("x", Column::Numbers(&x)).with("y", Column::Numbers(&x));
    /// let spec = Spec::new(&["y"], &["x"]);
    /// let mut tuner = Tuner::with_penalties(spec, &[50.0.into()], &[100.0, 0.01], &[])?;
    /// tuner.score_all(|tuner| tuner.feed(&table))?;
    /// assert_eq!(tuner.scores()[0].ridge, Some(0.01));
    /// assert!(tuner.feed(&table).is_err());
    /// # Ok::<(), leastwise::TableError>(())
    /// ```
    ///
    /// # Errors
    /// Those of `feed_all`.
    pub fn score_all<E>(
        &mut self,
        mut feed_all: impl FnMut(&mut Self) -> Result<(), E>,
    ) -> Result<(), E> {
        self.guarded.clear();
        let mut fed = Ok(());
        // The second pass spares the half-lives that have rung, and the third takes no more chances.
        for feeding in [Feeding::Repeatable, Feeding::Repeatable, Feeding::Once] {
            self.feeding = feeding;
            self.restart().expect("the candidates have been checked");
            fed = feed_all(self);
            let alarmed = Vec::from_iter(self.alarmed());
            if fed.is_err() || alarmed.is_empty() {
                break;
            }
            self.guarded.extend(alarmed);
        }
        self.feeding = Feeding::Ended;
        fed
    }

    /// The half-lives whose ridges share a fit, and should not have.
    fn alarmed(&self) -> impl Iterator<Item = Length> {
        let specs = self.models.iter().map(|model| &model.spec);
        specs.filter(|spec| spec.tried.alarm.has_rung()).filter_map(|spec| spec.half_life)
    }

    /// Limits the threads that [`Tuner::feed`] uses.
    pub fn set_threads(&mut self, threads: Threads) {
        self.threads = threads;
    }

    /// The columns and the other settings, as in [`Regression::spec`].
    pub fn spec(&self) -> &Spec {
        &self.spec
    }

    /// Adds the candidates of one half-life. As many as can be share a fit, which learns the rows once.
    fn enter(&mut self, half_life: Length) -> Result<(), TableError> {
        let targets = self.weights.len();
        let is_prior_shared = self.given.prior.len() <= 1 || targets == 1;
        let together = if is_prior_shared { (MAX_COLUMNS / targets).max(1) } else { 1 };
        // What the guard holds depends on the ridge, and so do the weights of `robust`.
        let Spec { guard, window, robust, .. } = self.given;
        let may_stay_unguarded =
            self.feeding == Feeding::Repeatable && !self.guarded.contains(&half_life);
        let learns_alike = (!guard || window.is_some() || may_stay_unguarded) && !robust;
        // A ridge that never fades is part of a plain fit, which costs far less than adding it at every step.
        let shares_ridges = learns_alike && half_life.value().is_finite();
        let (ridges, lassos) = (self.ridges.clone(), self.lassos.clone());
        for lassos in sharers(&lassos, together) {
            let most = if shares_ridges { together / lassos.len().max(1) } else { 1 };
            for ridges in sharers(&ridges, most) {
                self.add_model(half_life, ridges, lassos)?;
            }
        }
        self.fill_in_settings();
        Ok(())
    }

    /// Adds a model for each pair of some ridges and lassos. Where there are none, it has those given.
    fn add_model(
        &mut self,
        half_life: Length,
        ridges: &[f64],
        lassos: &[f64],
    ) -> Result<(), TableError> {
        let mut spec = Spec { half_life: Some(half_life), ..self.given.clone() };
        spec.lasso = lassos.first().copied().unwrap_or(spec.lasso);
        if let Some(&least) = ridges.first() {
            (spec.ridge, spec.lasting_ridge) = (vec![least], true);
        }
        let several = |all: &[f64]| if all.len() > 1 { all.to_vec() } else { Vec::new() };
        spec.tried = Tried { ridges: several(ridges), lassos: several(lassos), ..Tried::default() };
        let copies = spec.copies_of_targets();
        spec.y = spec.y.iter().flat_map(|name| vec![name.clone(); copies]).collect();
        let mut model = Regression::new(spec)?;
        model.set_threads(Threads::ONE);
        self.models.push(model);
        let squares = vec![0.0; self.weights.len()];
        self.candidates.extend((0..copies).map(|turn| Candidate {
            half_life,
            ridge: ridges.get(turn / lassos.len().max(1)).copied(),
            lasso: lassos.get(turn % lassos.len().max(1)).copied(),
            squares: squares.clone(),
        }));
        Ok(())
    }

    fn fill_in_settings(&mut self) {
        let first = self.models[0].spec().clone();
        self.spec = Spec { y: self.given.y.clone(), tried: Tried::default(), ..first };
    }

    /// Scores further rows.
    ///
    /// # Errors
    /// As [`Regression::filter`]. Some of the rows before a bad one may have been scored. Also as
    /// [`Tuner::check_groups`].
    pub fn feed(&mut self, table: &Table<'_>) -> Result<(), TableError> {
        self.feed_while(table, &mut || true)
    }

    /// As [`Tuner::feed`], with `proceed` as in [`Regression::filter_into`].
    ///
    /// # Errors
    /// As [`Tuner::feed`], or if `proceed` said no.
    pub fn feed_while(
        &mut self,
        table: &Table<'_>,
        proceed: Proceed<'_>,
    ) -> Result<(), TableError> {
        if self.feeding == Feeding::Ended {
            return Err(TableError::Usage("no rows can follow those of score_all".into()));
        }
        let fresh = || Regression::without_rows(self.given.clone(), self.threads);
        let made = match self.models.first() {
            Some(model) => model.made_columns(table)?,
            None => fresh().made_columns(table)?,
        };
        if let Some(made) = made {
            return made.beside(table, |table| self.feed_while(table, proceed));
        }
        if self.models.is_empty() {
            let step = typical_step(&Plan::for_table(&self.given, table)?, table)?;
            // Dividing keeps decimals such as 0.0002 as short as they are written.
            let scaled =
                |steps: f64| if step < 1.0 { steps / step.recip().round() } else { steps * step };
            // Under drift the shortest is that of the slowest term that drifts, in its unit.
            let drift = self.given.longest_drift();
            let half_life =
                |steps: f64| drift.map_or(scaled(steps).into(), |it| it.times(steps / USUAL[0]));
            USUAL.into_iter().try_for_each(|steps| self.enter(half_life(steps)))?;
        }
        let plan = self.models[0].plan_for(table)?.into_owned();
        let plan = plan.with_levels_of(&self.given, table)?.unwrap_or(plan);
        let source = Source::new(&plan, table, Purpose::Learn)?;
        self.check_room(&source)?;
        let columns = 2 * self.weights.len() * self.given.horizon.len().max(1);
        let most = if source.keys.is_empty() { CACHED_ROWS } else { usize::MAX };
        let length = (HELD_VALUES / (columns * self.candidates.len())).clamp(1024, most);
        // For each half-life, and then for the mean, each target's predictions and errors.
        let mut results = vec![vec![Vec::new(); columns]; self.candidates.len() + 1];
        // An alarm mostly rings early, and the rest of the pass is then pointless.
        let is_trial =
            self.feeding == Feeding::Repeatable && self.ridges.len() > 1 && self.rows == 0;
        let second = if is_trial { TRIAL_ROWS.min(length) } else { length };
        let starts = [0].into_iter().chain((second..table.rows()).step_by(length));
        for first in starts {
            if self.alarmed().next().is_some() {
                return Ok(());
            } else if !proceed() {
                return Err(TableError::Interrupted(first));
            }
            let piece = table
                .slice(first..table.rows().min(if first == 0 { second } else { first + length }));
            results.iter_mut().flatten().for_each(|column| column.resize(piece.rows(), 0.0));
            let threads = self.threads.worth(20.0 * (piece.rows() * self.candidates.len()) as f64);
            let mut rest = &mut results[..];
            let jobs = self.models.iter_mut().chain([&mut self.running_mean]).map(|model| {
                let own = rest.split_off_mut(..model.spec.copies_of_targets());
                (model, own.unwrap_or_default())
            });
            let filtered = threads.map(jobs.collect(), |(model, own)| filter(model, &piece, own));
            let withheld: Result<Vec<_>, _> = filtered.into_iter().collect();
            let withheld = withheld.map_err(|error| error.after_rows(first))?.concat();
            let weights = source.weight.as_ref().map(|weight| &weight.values[first..]);
            self.score(&mut results, &withheld, weights);
        }
        self.fill_in_settings();
        Ok(())
    }

    /// Adds the errors of some rows to the scores.
    fn score(
        &mut self,
        results: &mut [Vec<Vec<f64>>],
        withheld: &[Vec<Withheld>],
        given: Option<&[f64]>,
    ) {
        let Some((of_mean, results)) = results.split_last_mut() else { return };
        // A row that is withheld has the running mean's error, so that wins nothing.
        for (columns, withheld) in results.iter_mut().zip(withheld) {
            for &Withheld { row, output } in withheld {
                columns[2 * output + 1][row] = of_mean[2 * output + 1][row];
            }
        }
        for output in 0..of_mean.len() / 2 {
            let target = output % self.weights.len();
            let given = |row: usize| given.map_or(1.0, |given| given[row].max(0.0));
            let mut weights: Vec<f64> = (0..of_mean[0].len()).map(given).collect();
            for columns in results.iter_mut() {
                for_each_null(&mut columns[2 * output + 1], |row, error| {
                    *error = 0.0;
                    weights[row] = 0.0;
                });
            }
            for (columns, candidate) in results.iter().zip(&mut self.candidates) {
                candidate.squares[target] += weighted_squares(&weights, &columns[2 * output + 1]);
            }
            self.weights[target] += weights.iter().sum::<f64>();
            self.rows += weights.iter().filter(|&&weight| weight > 0.0).count() as u64;
        }
    }

    /// Checks that there is room for a fit of so many groups at every half-life. [`Tuner::feed`]
    /// checks this too, but only as the groups arrive.
    ///
    /// # Errors
    /// If they would take more than about 2 GiB.
    pub fn check_groups(&self, groups: usize) -> Result<(), TableError> {
        let spec = self.spec();
        let columns = usize::from(spec.intercept) + spec.features().len() + spec.y.len();
        // Groups that hold rows cannot be packed.
        let holds_rows = spec.window.is_some() || spec.wait().is_some();
        let bytes = size_of::<f64>() * (columns + 6).pow(2) * if holds_rows { 8 } else { 1 };
        let usual = USUAL.len() * self.ridges.len().max(1) * self.lassos.len().max(1);
        let half_lives = if self.models.is_empty() { usual } else { self.candidates.len() };
        let limit = (MOST_BYTES / (bytes * half_lives * spec.horizon.len().max(1))).max(1);
        if groups > limit {
            return Err(TableError::Usage(format!(
                "{half_lives} half-lives can be tried on at most {limit} groups of this size. Try \
                 fewer half-lives, or a sample of the groups"
            )));
        }
        Ok(())
    }

    /// Refuses rows that would bring the groups past the limit, before any is learned.
    fn check_room(&self, source: &Source<'_>) -> Result<(), TableError> {
        let model = &self.models[0].fits()[0];
        if source.keys.is_empty() || self.check_groups(model.slots.len() + source.rows).is_ok() {
            return Ok(());
        }
        let (_, known) = model.members(&source.keys, source.rows)?;
        self.check_groups(model.slots.len() + known.iter().filter(|index| index.is_none()).count())
    }

    /// Every candidate's score, best first.
    pub fn scores(&self) -> Vec<Score> {
        let score = |&Candidate { half_life, ridge, lasso, ref squares }: &Candidate| {
            let scored = || squares.iter().zip(&self.weights).filter(|target| *target.1 > 0.0);
            let power = 0.5 / scored().count() as f64;
            let rmse = scored()
                .map(|(squares, weight)| (squares / weight).powf(power))
                .reduce(|a, b| a * b);
            Score { half_life, ridge, lasso, rmse: rmse.unwrap_or(f64::NAN), rows: self.rows }
        };
        let mut scores: Vec<Score> = self.candidates.iter().map(score).collect();
        scores.sort_by(|a, b| a.rmse.total_cmp(&b.rmse));
        scores
    }
}

/// A model that predicts each target by the mean of its group's earlier ones.
fn running_mean(spec: &Spec) -> Result<Regression, TableError> {
    let mut running_mean = Regression::new(Spec {
        y: spec.y.clone(),
        x: Some(Vec::new()),
        by: spec.by.clone(),
        time: spec.time.clone(),
        weight: spec.weight.clone(),
        delay: spec.delay,
        horizon: spec.horizon.clone(),
        period: spec.period.filter(|_| !spec.horizon.is_empty()),
        series: spec.series.clone().filter(|_| !spec.horizon.is_empty()),
        cov_type: spec.cov_type.clone(),
        batch_size: spec.batch_size,
        ..Spec::default()
    })?;
    running_mean.set_threads(Threads::ONE);
    Ok(running_mean)
}

/// Cuts some penalties into runs of at most so many that can share a fit. One of 0 cannot, since its
/// fit may be undetermined, and one that is extreme is left to its own model's checks. No penalties are one
/// empty run.
fn sharers(penalties: &[f64], most: usize) -> impl Iterator<Item = &[f64]> {
    let can_share = |a: &f64, b: &f64| [a, b].iter().all(|it| (1e-30..=1e30).contains(*it));
    let runs = penalties.chunk_by(can_share).flat_map(move |run| run.chunks(most));
    runs.chain(penalties.is_empty().then_some(penalties))
}

/// Fills in the predictions and errors of each of a model's candidates. Returns what each has withheld.
fn filter(
    model: &mut Regression,
    rows: &Table<'_>,
    candidates: &mut [Vec<Vec<f64>>],
) -> Result<Vec<Vec<Withheld>>, TableError> {
    let count = candidates.len();
    let mut pairs = Vec::from_iter(candidates.iter_mut().map(|columns| columns.chunks_mut(2)));
    let in_turn = (0..count).cycle().map_while(|turn| pairs[turn].next());
    let out = in_turn.flatten().map(Vec::as_mut_slice).collect();
    let mut withheld = vec![Vec::new(); count];
    for Withheld { row, output } in model.plan_and_learn(rows, &[], out, &mut || true)? {
        withheld[output % count].push(Withheld { row, output: output / count });
    }
    Ok(withheld)
}

/// Calls `change` with each error that is null, of which there are few, and its row.
fn for_each_null(errors: &mut [f64], mut change: impl FnMut(usize, &mut f64)) {
    const RUN: usize = 32;
    for (run, errors) in errors.chunks_mut(RUN).enumerate() {
        if errors.iter().fold(false, |any, error| any | error.is_nan()) {
            let rows = (run * RUN..).zip(errors).filter(|(_, error)| error.is_nan());
            rows.for_each(|(row, error)| change(row, error));
        }
    }
}

/// Σw·e², in several sums that need not wait for each other.
fn weighted_squares(weights: &[f64], errors: &[f64]) -> f64 {
    let square = |(weight, error): (&f64, &f64)| weight * error * error;
    let (weights, last_weights) = weights.as_chunks::<8>();
    let (errors, last_errors) = errors.as_chunks::<8>();
    let mut sums = [0.0; 8];
    for (weights, errors) in weights.iter().zip(errors) {
        sums.iter_mut().zip(weights.iter().zip(errors)).for_each(|(sum, row)| *sum += square(row));
    }
    sums.into_iter().chain(last_weights.iter().zip(last_errors).map(square)).sum()
}

fn typical_step(plan: &Plan, table: &Table<'_>) -> Result<f64, TableError> {
    let source = Source::new(plan, table, Purpose::Learn)?;
    let (Some(times), Some(TimeKind::Number)) = (&source.times, plan.time) else { return Ok(1.0) };
    let members = Members::of(&source.keys, source.rows)?;
    let mut latest = vec![None; members.firsts.len()];
    let gaps = (0..source.rows).filter_map(|row| {
        let earlier = latest[members.at(row)].replace(times.at(row))?;
        Some(times.at(row).since(earlier)).filter(|gap| gap.is_normal() && *gap > 0.0)
    });
    let mut gaps: Vec<f64> = gaps.take(101).collect();
    gaps.sort_by(f64::total_cmp);
    Ok(gaps.get(gaps.len() / 2).map_or(1.0, |gap| 10f64.powf(gap.log10().round())))
}
