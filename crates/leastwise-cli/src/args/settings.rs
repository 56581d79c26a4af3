//! The flags that hold a model's settings.

use clap::Args;
use leastwise::{Decay, Length, MAX_COLUMNS, Spec};

use crate::failure::Failure;

#[derive(Args, Default)]
#[command(next_help_heading = "Model")]
pub struct SettingFlags {
    /// The weight that old rows keep over one step, or over one unit of a numeric --time. Above 0 and
    /// at most 1 [default: 1]
    #[arg(long, conflicts_with = "half_life", allow_negative_numbers = true)]
    pub forgetting: Option<f64>,
    /// The length over which a row's weight halves
    ///
    /// A length is a number of steps, or of units of a numeric --time. With dates it may also be a
    /// duration such as 90s or 60d.
    #[arg(long, value_name = "LENGTH", allow_negative_numbers = true)]
    pub half_life: Option<Length>,
    /// Count only the rows within this length of the latest
    #[arg(long, value_name = "LENGTH")]
    pub window: Option<Length>,
    /// Further features: y:2 is lags 1 and 2 of y; u:0-3 is a range, and u:0+3+4 a list
    #[arg(long, value_delimiter = ',', value_name = "COLUMN:LAGS", value_parser = lags)]
    pub lags: Vec<(String, Vec<usize>)>,
    /// How long after its row a target becomes known. One step is no delay
    #[arg(long, value_name = "LENGTH")]
    pub delay: Option<Length>,
    /// Withhold a group's predictions until it has learned this many rows [default: 0]
    #[arg(long, value_name = "ROWS")]
    pub min_rows: Option<u64>,
    /// The ridge penalty: one value, or one for each feature. It fades like a row [default: 0]
    #[arg(long, value_delimiter = ',', allow_negative_numbers = true)]
    pub ridge: Vec<f64>,
    /// The coefficients that the ridge pulls towards: one value, or for each feature one for each
    /// of -y
    #[arg(long, value_delimiter = ',', allow_hyphen_values = true)]
    pub prior: Vec<f64>,
    /// Never fade the ridge
    #[arg(long)]
    pub lasting_ridge: bool,
    /// Fit no constant term
    #[arg(long)]
    pub no_intercept: bool,
    /// Go on forgetting what is known about an input while it lies idle
    #[arg(long)]
    pub no_guard: bool,
    /// The rows in a step. No row of a step sees another [default: 1]
    #[arg(long, value_name = "ROWS", value_parser = clap::value_parser!(u32).range(1..))]
    pub batch_size: Option<u32>,
}

impl SettingFlags {
    /// The settings, with the flags that were given in their place.
    pub fn apply(&self, spec: Spec) -> Spec {
        fn listed<V: Clone>(given: &[V], otherwise: Vec<V>) -> Vec<V> {
            if given.is_empty() { otherwise } else { given.to_vec() }
        }
        let has_decay = self.forgetting.is_some() || self.half_life.is_some();
        Spec {
            lags: listed(&self.lags, spec.lags),
            delay: self.delay.or(spec.delay),
            min_rows: self.min_rows.unwrap_or(spec.min_rows),
            batch_size: self.batch_size.map_or(spec.batch_size, |size| size as usize),
            forgetting: if has_decay { self.forgetting } else { spec.forgetting },
            half_life: if has_decay { self.half_life } else { spec.half_life },
            window: self.window.or(spec.window),
            ridge: listed(&self.ridge, spec.ridge),
            prior: listed(&self.prior, spec.prior),
            lasting_ridge: self.lasting_ridge || spec.lasting_ridge,
            intercept: !self.no_intercept && spec.intercept,
            guard: !self.no_guard && spec.guard,
            ..spec
        }
    }
}

/// Flags may be repeated when a model is resumed, but not changed.
pub fn check_unchanged(saved: &Spec, given: &Spec) -> Result<(), Failure> {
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

fn lags(text: &str) -> Result<(String, Vec<usize>), String> {
    let range = |part: &str| {
        let (first, last) = part.split_once('-').unwrap_or((part, part));
        let (first, last): (usize, usize) = (first.parse().ok()?, last.parse().ok()?);
        (last.checked_sub(first)? < MAX_COLUMNS).then_some(first..=last)
    };
    let read = |(name, lags): (&str, &str)| {
        let lags = if lags.contains(['-', '+']) { lags.to_owned() } else { format!("1-{lags}") };
        let ranges: Option<Vec<_>> = lags.split('+').map(range).collect();
        Some((name.to_owned(), ranges?.into_iter().flatten().collect()))
    };
    text.rsplit_once(':').and_then(read).ok_or_else(|| {
        format!(
            "give a column and a count (y:2), a range (u:0-3) or a list (u:0+3+4) of at \
             most {MAX_COLUMNS} lags"
        )
    })
}
