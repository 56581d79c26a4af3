//! Describing a model to the user.

use leastwise::{Real, Rls, Scalar};
use serde_json::{Value, json};

use crate::failure::{Failure, list, note};
use crate::output::Destination;

/// Prints the table of coefficients.
pub fn coefficients<T: Scalar>(model: &Rls<T>, as_json: bool) -> Result<(), Failure> {
    let (summary, mut out) = (model.summary(), Destination::open(None, &[])?);
    if !as_json {
        return out.write(summary.to_string().as_bytes());
    }
    let number = |value: T| {
        if T::COMPLEX {
            json!([value.re().widen(), value.im().widen()])
        } else {
            json!(value.re().widen())
        }
    };
    let rows = summary.targets.iter().flat_map(|target| {
        target.terms.iter().map(|term| {
            json!({"target": target.name, "term": term.term, "coef": term.coef.map(number), "stderr": term.stderr, "t": term.t, "p": term.p})
        })
    });
    cautions(model);
    out.write(format!("{:#}\n", rows.collect::<Value>()).as_bytes())
}

/// Says what the guard has done, and which columns the fit has gone on without.
pub fn cautions<T: Scalar>(model: &Rls<T>) {
    let terms = model.names().terms(model.shape());
    let features = &terms[model.shape().intercept.into()..];
    let those = |flags: Vec<bool>| {
        list(features.iter().zip(flags).filter(|(_, flag)| *flag).map(|(name, _)| name))
    };
    let (undetermined, held) = (those(model.undetermined()), those(model.held()));
    if !undetermined.is_empty() {
        note(format_args!(
            "Undetermined, as they add nothing to the columns before them: {undetermined}."
        ));
    }
    match model.guard_actions() {
        0 => {}
        times if held.is_empty() => note(format_args!(
            "The guard acted on idle inputs ({times} times), and holds none now."
        )),
        times => note(format_args!(
            "The guard acted on idle inputs ({times} times), and is holding {held}."
        )),
    }
}
