//! Describing a model to the user.

use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};

use leastwise::{Key, Real, Regression, Rls, Scalar, Spec, Summary, Totals, quoted};
use serde_json::{Map, Value, json};
use unicode_normalization::UnicodeNormalization;

use crate::failure::{Failure, note};
use crate::model::Model;
use crate::output::Destination;

/// Prints the coefficients of every group.
pub fn regression(model: &Regression, as_json: bool) -> Result<(), Failure> {
    if !as_json {
        let gap = |index| if index > 0 { "\n" } else { "" };
        return print(
            model.summaries().enumerate().map(|(index, group)| format!("{}{group}", gap(index))),
        );
    }
    let (by, numeric) = (&model.spec().by, model.numeric_keys());
    if let Some(name) = by.iter().find(|name| FIELDS.contains(&name.as_str())) {
        return Err(Failure::Usage(format!(
            "the --by column {name:?} has the name of a field of the JSON"
        )));
    }
    print_json(model.summaries().flat_map(|group| {
        let values = group.key.parts().zip(&numeric).map(|(text, &numeric)| {
            let number = text.filter(|_| numeric).and_then(|text| text.parse().ok());
            number.map_or(json!(text), Value::Number)
        });
        let key: Map<String, Value> = by.iter().cloned().zip(values).collect();
        group.targets.iter().flat_map(|summary| rows(&key, summary)).collect::<Vec<_>>()
    }))
}

pub fn rls<T: Scalar>(model: &Rls<T>, as_json: bool) -> Result<(), Failure> {
    let summary = model.summary();
    if as_json { print_json(rows(&Map::new(), &summary)) } else { print([summary.to_string()]) }
}

const FIELDS: [&str; 6] = ["target", "term", "coef", "stderr", "t", "p"];

fn rows<T: Scalar>(key: &Map<String, Value>, summary: &Summary<T>) -> impl Iterator<Item = Value> {
    let number = |value: T| {
        let (re, im) = (value.re().widen(), value.im().widen());
        if T::COMPLEX { json!([re, im]) } else { json!(re) }
    };
    summary.targets.iter().flat_map(move |target| {
        target.terms.iter().map(move |term| {
            let names = [json!(target.name), json!(term.term), json!(term.coef.map(number))];
            let values =
                names.into_iter().chain([term.stderr, term.t, term.p].map(|value| json!(value)));
            key.clone()
                .into_iter()
                .chain(FIELDS.map(String::from).into_iter().zip(values))
                .collect()
        })
    })
}

/// Prints a list with an entry a line.
pub fn print_json(entries: impl Iterator<Item = Value>) -> Result<(), Failure> {
    let lines = entries
        .enumerate()
        .map(|(index, entry)| format!("{}\n  {entry}", if index > 0 { "," } else { "" }));
    print(["[".to_owned()].into_iter().chain(lines).chain(["\n]\n".to_owned()]))
}

pub fn print(texts: impl IntoIterator<Item = String>) -> Result<(), Failure> {
    let (mut out, mut gathered) = (Destination::open(None)?, String::new());
    for text in texts {
        gathered += &text;
        if gathered.len() > 1 << 16 {
            out.send(std::mem::take(&mut gathered).as_bytes())?;
        }
    }
    out.send(gathered.as_bytes())
}

/// The intercept, if there is one, and the features.
pub fn terms(spec: &Spec) -> Vec<String> {
    spec.intercept.then(|| "intercept".to_owned()).into_iter().chain(spec.features()).collect()
}

/// Says what the guard has done, and which columns a fit has gone on without.
pub fn cautions(spec: &Spec, totals: &Totals) {
    let (terms, is_grouped) = (terms(spec), !spec.by.is_empty());
    let those = |counts: &[u64]| {
        let named =
            terms.iter().zip(counts).filter(|term| *term.1 > 0).map(|(name, count)| match count {
                _ if !is_grouped => quoted([name]),
                1 => format!("{name:?} in 1 fit"),
                _ => format!("{name:?} in {count} fits"),
            });
        named.take(20).collect::<Vec<_>>().join(", ")
    };
    let (undetermined, held) = (those(&totals.undetermined), those(&totals.held));
    if !undetermined.is_empty() {
        note(format_args!(
            "Undetermined, as they add nothing to the columns before them: {undetermined}."
        ));
    }
    match totals.guard_actions {
        0 => {}
        times if held.is_empty() => note(format_args!(
            "The guard acted on idle inputs ({times} times), and holds none now."
        )),
        times => note(format_args!(
            "The guard acted on idle inputs ({times} times), and is holding {held}."
        )),
    }
}

/// Says how many groups there are, and names two whose keys look alike, if any do.
pub fn groups(model: &dyn Model) {
    let (hasher, mut seen) = (RandomState::new(), HashSet::new());
    let look = |key: &Key<'_>| {
        let plain = key.parts().map(|part| {
            let text = part?.trim_end_matches('.').nfkc().filter(|c| !c.is_whitespace());
            Some(text.flat_map(char::to_lowercase).collect::<String>())
        });
        hasher.hash_one(plain.collect::<Vec<_>>())
    };
    if model.spec().by.is_empty() {
        return;
    }
    note(format_args!("Groups: {}.", model.keys().count()));
    if let Some(second) = model.keys().find(|key| !seen.insert(look(key)))
        && let Some(first) = model.keys().find(|key| look(key) == look(&second))
    {
        note(format_args!(
            "Warning: {first} and {second} are separate groups, but differ only in letter case, \
             spaces or the encoding of their letters. If they are one, make them the same."
        ));
    }
}
