//! The model that a command works with: a new one from the flags, or a saved one checked against
//! them.

use std::path::Path;

use leastwise::{
    AnyRls, Decay, Key, Kind, Length, Regression, Results, Spec, Stat, Summary, Table, TableError,
    Threads, Totals, quoted,
};

use crate::args::{SettingFlags, TableFlags};
use crate::arrays::ArrayModel;
use crate::describe;
use crate::failure::{Failure, note};
use crate::input::Input;

/// A group's key, and a summary of each of its targets.
pub type Group = (Vec<Option<String>>, Vec<Summary<f64>>);

/// Predicts the parts of a table in turn.
pub type Predict<'a> = Box<dyn FnMut(&Table<'_>) -> Result<Results, TableError> + Send + 'a>;

/// What the commands need of a model. [`Regression`] has a method like each.
pub trait Model: Send {
    fn spec(&self) -> &Spec;
    fn filter(&mut self, table: &Table<'_>, stats: &[Stat]) -> Result<Results, TableError>;
    fn partial_fit(&mut self, table: &Table<'_>) -> Result<(), TableError>;
    fn predictor<'a>(&'a self, stats: &'a [Stat]) -> Predict<'a>;
    fn remove(&mut self, table: &Table<'_>) -> Result<(), TableError>;
    fn groups_of(&self, table: &Table<'_>) -> Result<Vec<Option<usize>>, TableError>;
    fn keys(&self) -> Box<dyn Iterator<Item = Key<'_>> + '_>;
    fn groups(&self) -> Box<dyn Iterator<Item = Group> + '_>;
    fn totals(&self) -> Totals;
    fn to_bytes(&self) -> Vec<u8>;
    /// Prints the coefficients.
    fn show(&self, as_json: bool) -> Result<(), Failure>;
    fn numeric_keys(&self) -> Vec<bool> {
        Vec::new()
    }
    /// Whether it computes in single precision.
    fn is_single(&self) -> bool {
        false
    }
}

impl Model for Regression {
    fn spec(&self) -> &Spec {
        self.spec()
    }

    fn filter(&mut self, table: &Table<'_>, stats: &[Stat]) -> Result<Results, TableError> {
        self.filter(table, stats)
    }

    fn partial_fit(&mut self, table: &Table<'_>) -> Result<(), TableError> {
        self.partial_fit(table).map(drop)
    }

    fn predictor<'a>(&'a self, stats: &'a [Stat]) -> Predict<'a> {
        let mut predictor = self.predictor();
        Box::new(move |table| predictor.predict(table, stats))
    }

    fn remove(&mut self, table: &Table<'_>) -> Result<(), TableError> {
        self.remove(table)
    }

    fn groups_of(&self, table: &Table<'_>) -> Result<Vec<Option<usize>>, TableError> {
        self.groups_of(table)
    }

    fn groups(&self) -> Box<dyn Iterator<Item = Group> + '_> {
        Box::new(self.summaries().map(|group| {
            (group.key.parts().map(|part| part.map(String::from)).collect(), group.targets)
        }))
    }

    fn keys(&self) -> Box<dyn Iterator<Item = Key<'_>> + '_> {
        Box::new(self.keys())
    }

    fn numeric_keys(&self) -> Vec<bool> {
        self.numeric_keys()
    }

    fn totals(&self) -> Totals {
        self.totals()
    }

    fn to_bytes(&self) -> Vec<u8> {
        self.to_bytes()
    }

    fn show(&self, as_json: bool) -> Result<(), Failure> {
        describe::regression(self, as_json)
    }
}

pub enum Saved {
    Table(Box<Regression>),
    Arrays(Box<AnyRls>),
}

pub fn load(path: &Path) -> Result<Saved, Failure> {
    let saved = Kind::read(path).and_then(|(kind, bytes)| match kind {
        Kind::Rls => AnyRls::from_bytes(&bytes).map(|model| Saved::Arrays(Box::new(model))),
        _ => Regression::from_bytes(&bytes).map(|model| Saved::Table(Box::new(model))),
    });
    saved.map_err(|error| Failure::in_file(path, error))
}

impl Saved {
    /// The model, once the flags have been found to agree with it. They name the columns of one
    /// that was saved without names.
    pub fn agreeing(
        self,
        flags: (&TableFlags, &SettingFlags),
        needs_targets: bool,
        threads: Threads,
    ) -> Result<Box<dyn Model>, Failure> {
        let model: Box<dyn Model> = match self {
            Self::Table(mut model) => {
                model.set_threads(threads);
                model
            }
            Self::Arrays(any) => match *any {
                AnyRls::F32(model) => {
                    Box::new(ArrayModel::new(model, flags.0, needs_targets, threads)?)
                }
                AnyRls::F64(model) => {
                    Box::new(ArrayModel::new(model, flags.0, needs_targets, threads)?)
                }
                _ => {
                    return Err(Failure::usage(
                        "the saved model is complex, and a table holds real numbers",
                    ));
                }
            },
        };
        check_unchanged(model.spec(), &apply(flags, model.spec().clone())).map(|()| model)
    }
}

/// The settings of a new model, and its input. Without `-x`, the features come from the input.
pub fn plan((table, settings): (&TableFlags, &SettingFlags)) -> Result<(Spec, Input), Failure> {
    let mut spec = apply((table, settings), Spec { x: None, ..Spec::new(&table.y, &[]) });
    if !spec.y.is_empty() {
        Regression::new(spec.clone()).map_err(Failure::usage)?;
    }
    let input = open(&spec, table)?;
    if spec.y.is_empty() {
        let (name, columns) = (input.name(), quoted(input.columns()));
        return Err(Failure::Usage(format!(
            "say which column to predict with -y. {name} has {columns}"
        )));
    } else if spec.x.is_none() {
        let (numeric, rest) = input.other_numbers(spec.roles().map(|role| role.0))?;
        note(format_args!("No -x, so using the other numeric columns: {}.", quoted(&numeric)));
        if !rest.is_empty() {
            note(format_args!("Left out, as text or empty: {}.", quoted(rest)));
        }
        spec.x = Some(numeric);
    }
    Ok((spec, input))
}

pub fn open(spec: &Spec, table: &TableFlags) -> Result<Input, Failure> {
    Input::open(&table.files, &table.reading, spec.roles().map(|role| role.0.to_owned()).collect())
}

/// The settings with the flags that were given in their place.
fn apply((table, flags): (&TableFlags, &SettingFlags), spec: Spec) -> Spec {
    fn listed<V: Clone>(given: &[V], otherwise: Vec<V>) -> Vec<V> {
        if given.is_empty() { otherwise } else { given.to_vec() }
    }
    let x = table
        .x
        .as_ref()
        .map(|names| names.iter().filter(|name| !name.is_empty()).cloned().collect());
    let has_decay = flags.forgetting.is_some() || flags.half_life.is_some();
    Spec {
        y: listed(&table.y, spec.y),
        x: x.or(spec.x),
        by: listed(&table.by, spec.by),
        time: table.time.clone().or(spec.time),
        weight: table.weight.clone().or(spec.weight),
        lags: listed(&flags.lags, spec.lags),
        delay: flags.delay.or(spec.delay),
        min_rows: flags.min_rows.unwrap_or(spec.min_rows),
        batch_size: flags.batch_size.map_or(spec.batch_size, |size| size as usize),
        forgetting: if has_decay { flags.forgetting } else { spec.forgetting },
        half_life: if has_decay { flags.half_life } else { spec.half_life },
        window: flags.window.or(spec.window),
        ridge: listed(&flags.ridge, spec.ridge),
        prior: listed(&flags.prior, spec.prior),
        lasting_ridge: flags.lasting_ridge || spec.lasting_ridge,
        intercept: !flags.no_intercept && spec.intercept,
        guard: !flags.no_guard && spec.guard,
    }
}

/// Flags may be repeated when a model is resumed, but not changed.
fn check_unchanged(saved: &Spec, given: &Spec) -> Result<(), Failure> {
    let decay = |spec: &Spec| match spec.half_life {
        Some(Length::Number(steps)) => {
            (false, Decay::from_half_life(steps).map(|decay| decay.forgetting()))
        }
        Some(Length::Nanoseconds(count)) => (true, Ok(count)),
        None => (false, Ok(spec.forgetting.unwrap_or(1.0))),
    };
    let values = |list: &[f64]| match list {
        [first, rest @ ..] if rest.iter().any(|value| value != first) => list.to_vec(),
        _ => vec![list.first().copied().unwrap_or(0.0)],
    };
    let differences = [
        ("-y", saved.y != given.y),
        ("-x", saved.x != given.x),
        ("--by", saved.by != given.by),
        ("--time", saved.time != given.time),
        ("--weight", saved.weight != given.weight),
        ("--lags", saved.lags != given.lags),
        ("--delay", saved.delay != given.delay),
        ("--min-rows", saved.min_rows != given.min_rows),
        ("--batch-size", saved.batch_size != given.batch_size),
        (
            if given.half_life.is_some() { "--half-life" } else { "--forgetting" },
            decay(saved) != decay(given),
        ),
        ("--window", saved.window != given.window),
        ("--ridge", values(&saved.ridge) != values(&given.ridge)),
        ("--prior", values(&saved.prior) != values(&given.prior)),
        ("--lasting-ridge", saved.lasting_ridge != given.lasting_ridge),
        ("--no-intercept", saved.intercept != given.intercept),
        ("--no-guard", saved.guard != given.guard),
    ];
    differences.into_iter().find(|(_, differs)| *differs).map_or(Ok(()), |(flag, _)| {
        Err(Failure::Usage(format!(
            "{flag} differs from the saved model's. Leave it out to carry on as before"
        )))
    })
}
