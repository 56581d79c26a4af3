//! Which of the input's columns are features, targets and weights.

use leastwise::{Names, Place};

use crate::args::Table;
use crate::failure::{Failure, list, note};
use crate::input::Input;

/// The positions in the input of the columns that a command reads.
pub struct Roles {
    pub features: Vec<usize>,
    pub targets: Vec<usize>,
    pub weight: Option<usize>,
}

impl Roles {
    pub fn new(input: &Input, names: &Names) -> Result<Self, Failure> {
        let find_all = |names: &[String]| {
            names.iter().map(|name| find(input, name)).collect::<Result<Vec<_>, _>>()
        };
        let (targets, features) = (find_all(&names.targets)?, find_all(&names.features)?);
        if let Some(name) = repeated(names.features.iter().chain(&names.targets)) {
            return Err(Failure::Usage(format!(
                "the column {name:?} is given twice among -x and -y"
            )));
        }
        Ok(Self { features, targets, weight: find_all(names.weight.as_slice())?.pop() })
    }

    pub fn position(&self, place: Place) -> Option<usize> {
        match place {
            Place::Feature(index) => self.features.get(index).copied(),
            Place::Target(index) => self.targets.get(index).copied(),
            Place::Weight => self.weight,
            Place::Time => None,
        }
    }
}

/// The names that the flags give, for a new model. Without `-x`, every other column whose first
/// value is a number is a feature.
pub fn new_names(table: &Table, input: &Input) -> Result<Names, Failure> {
    if table.y.is_empty() {
        return Err(Failure::Usage(format!(
            "say which column to predict with -y. {} has {}",
            input.name,
            list(&input.columns)
        )));
    }
    let mut names = Names {
        features: table.x.clone(),
        targets: table.y.clone(),
        weight: table.weight.clone(),
        target_table: false,
    };
    if names.features.is_empty() {
        let taken = Roles::new(input, &names)?;
        let is_numeric = |&column: &usize| {
            let mut cells = input.chunk().iter().map(|record| input.number(&record[column]));
            matches!(cells.find(|cell| !cell.is_some_and(f64::is_nan)), Some(Some(_)))
        };
        let others = (0..input.columns.len())
            .filter(|column| !taken.targets.contains(column) && taken.weight != Some(*column));
        let (numeric, rest): (Vec<_>, Vec<_>) = others.partition(is_numeric);
        names.features = numeric.into_iter().map(|column| input.columns[column].clone()).collect();
        note(format_args!(
            "No -x, so predicting from {}.",
            if names.features.is_empty() {
                "the mean alone".to_owned()
            } else {
                list(&names.features)
            }
        ));
        if !rest.is_empty() {
            note(format_args!(
                "Left out, as text or empty: {}.",
                list(rest.into_iter().map(|column| &input.columns[column]))
            ));
        }
    }
    Ok(names)
}

fn find(input: &Input, name: &str) -> Result<usize, Failure> {
    let mut matches =
        (0..input.columns.len()).filter(|&column| input.columns[column] == name.trim());
    match (matches.next(), matches.next()) {
        (Some(column), None) => Ok(column),
        (Some(_), Some(_)) => Err(Failure::in_file(
            &input.name,
            format_args!("more than one column is named {name:?}"),
        )),
        (None, _) => {
            let likeness = |column: &&String| {
                strsim::jaro_winkler(&column.to_lowercase(), &name.to_lowercase())
            };
            let likely = input
                .columns
                .iter()
                .max_by(|a, b| likeness(a).total_cmp(&likeness(b)))
                .filter(|best| likeness(best) > 0.85);
            let hint = match (&input.columns[..], likely) {
                ([only], _) if only.contains([';', '\t', '|']) => {
                    "Its columns must be separated by commas".to_owned()
                }
                (_, Some(likely)) => format!("Did you mean {likely:?}?"),
                (columns, None) => format!("Its first line names {}", list(columns)),
            };
            Err(Failure::Usage(format!("{} has no column {name:?}. {hint}", input.name)))
        }
    }
}

/// The first name that comes a second time.
pub fn repeated<'a>(names: impl IntoIterator<Item = &'a String>) -> Option<&'a String> {
    let mut seen = std::collections::HashSet::new();
    names.into_iter().find(|name| !seen.insert(*name))
}
