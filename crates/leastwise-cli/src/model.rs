//! Making a model from the flags, or checking a saved one against them.

use std::path::Path;

use leastwise::{AnyRls, Names, Real, Rls, Settings, Window};

use crate::args::{SettingFlags, Table};
use crate::failure::{Failure, list};

pub fn load(path: &Path) -> Result<AnyRls, Failure> {
    AnyRls::load(path).map_err(|error| Failure::in_file(path, error))
}

pub fn new<T: Real>(flags: &SettingFlags, names: Names) -> Result<Rls<T>, Failure> {
    let (features, outputs) = (names.features.len(), names.targets.len());
    let mut settings = Settings::new(features).outputs(outputs).intercept(!flags.no_intercept);
    settings = settings.lasting_ridge(flags.lasting_ridge).guard(!flags.no_guard);
    settings = flags.forgetting.map_or(settings, |forgetting| settings.forgetting(forgetting));
    settings = flags.half_life.map_or(settings, |half_life| settings.half_life(half_life));
    settings = flags.window.map_or(settings, |steps| settings.window(Window::Steps(steps)));
    let ridges = spread(&flags.ridge, features);
    let prior: Vec<T> =
        spread(&flags.prior, features * outputs).into_iter().map(T::narrow).collect();
    let mut model = Rls::new(&settings.ridges(&ridges).prior(&prior)).map_err(Failure::usage)?;
    if !flags.no_intercept && names.features.iter().any(|name| name == "intercept") {
        return Err(Failure::usage(
            "a column is named \"intercept\", like the constant term. Pass --no-intercept, or rename it",
        ));
    }
    model.set_names(names).map_err(Failure::usage)?;
    Ok(model)
}

/// No value means 0 for all, and one means that for all.
fn spread(values: &[f64], count: usize) -> Vec<f64> {
    match values {
        [] => vec![0.0; count],
        [value] => vec![*value; count],
        _ => values.to_vec(),
    }
}

/// Names a saved model's columns from the flags, if it was saved without names. Otherwise any flags
/// must agree with it.
pub fn adopt_names<T: Real>(
    model: &mut Rls<T>,
    table: &Table,
    needs_targets: bool,
) -> Result<(), Failure> {
    let choose = |flag: &str, given: &[String], saved: &[String], needed: bool| match (given, saved)
    {
        ([], []) if needed => {
            Err(Failure::Usage(format!("the saved model's columns have no names, so give {flag}")))
        }
        (_, []) => Ok(given.to_vec()),
        _ if given.is_empty() || given == saved => Ok(saved.to_vec()),
        _ => Err(Failure::Usage(format!(
            "{flag} differs from the saved model's, which is {}",
            list(saved)
        ))),
    };
    let saved = model.names();
    let names = Names {
        features: choose("-x", &table.x, &saved.features, model.shape().features > 0)?,
        targets: choose("-y", &table.y, &saved.targets, needs_targets)?,
        weight: choose("--weight", table.weight.as_slice(), saved.weight.as_slice(), false)?.pop(),
        ..*saved
    };
    model.set_names(names).map_err(Failure::usage)
}

/// Settings may be repeated when a model is resumed, but not changed.
pub fn check_settings<T: Real>(model: &Rls<T>, flags: &SettingFlags) -> Result<(), Failure> {
    let (given, saved) = (new_like(model, flags)?, model.config());
    let differences = [
        ("--forgetting", flags.forgetting.is_some() && given.config().decay != saved.decay),
        ("--half-life", flags.half_life.is_some() && given.config().decay != saved.decay),
        ("--window", flags.window.is_some() && given.config().window != saved.window),
        ("--ridge", !flags.ridge.is_empty() && given.ridge() != model.ridge()),
        ("--prior", !flags.prior.is_empty() && given.prior() != model.prior()),
        ("--lasting-ridge", flags.lasting_ridge && !saved.lasting_ridge),
        ("--no-intercept", flags.no_intercept && saved.shape.intercept),
        ("--no-guard", flags.no_guard && saved.guard),
        ("--batch-size", flags.batch_size.is_some_and(|size| size as usize != model.batch_size())),
    ];
    match differences.into_iter().find(|(_, differs)| *differs) {
        Some((flag, _)) => Err(Failure::Usage(format!(
            "{flag} differs from the saved model's setting. Leave it out to carry on as before"
        ))),
        None => Ok(()),
    }
}

fn new_like<T: Real>(model: &Rls<T>, flags: &SettingFlags) -> Result<Rls<T>, Failure> {
    let ridge = if flags.ridge.is_empty() { model.ridge().to_vec() } else { flags.ridge.clone() };
    let no_intercept = !model.shape().intercept;
    new(
        &SettingFlags { ridge, no_intercept, prior: flags.prior.clone(), ..*flags },
        model.names().clone(),
    )
}
