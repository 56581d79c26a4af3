//! Finding a plan's columns in a table.

use std::borrow::Cow;

use crate::regression::plan::Plan;
use crate::regression::table::times::Times;
use crate::regression::{Column, Spec, Table, TableError};
use crate::table_error::quoted;

/// A column of numbers.
pub(crate) struct Numbers<'a> {
    pub name: &'a str,
    pub values: Cow<'a, [f64]>,
}

/// The columns that one call reads.
pub(crate) struct Source<'a> {
    pub rows: usize,
    pub x: Vec<Numbers<'a>>,
    pub lagged: Vec<Numbers<'a>>,
    /// None in a call that only predicts.
    pub y: Vec<Numbers<'a>>,
    pub weight: Option<Numbers<'a>>,
    pub times: Option<Times<'a>>,
    pub keys: Vec<Column<'a>>,
}

/// What a call does with its rows.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    Learn,
    /// Targets, weights and times may be absent.
    Predict,
    /// Times are not read.
    Remove,
}

impl<'a> Source<'a> {
    pub fn new(plan: &'a Plan, table: &Table<'a>, purpose: Purpose) -> Result<Self, TableError> {
        let (spec, learns) = (&plan.spec, purpose != Purpose::Predict);
        let is_read = |name: &&String| learns || table.names().any(|other| other == *name);
        let all = |names: &'a [String]| -> Result<Vec<_>, TableError> {
            names.iter().map(|name| numbers(table, name)).collect()
        };
        let lagged = spec.lags.iter().map(|(name, _)| match spec.y.contains(name) {
            true if !is_read(&name) => {
                Ok(Numbers { name, values: vec![f64::NAN; table.rows()].into() })
            }
            _ => numbers(table, name),
        });
        let follows_rows = purpose == Purpose::Learn || plan.depth > 0 || plan.delay.is_some();
        let time = spec.time.as_ref().filter(|name| follows_rows && is_read(name)).zip(plan.time);
        Ok(Self {
            rows: table.rows(),
            y: all(if learns { &spec.y } else { &[] })?,
            x: all(spec.x.as_deref().unwrap_or_default())?,
            lagged: lagged.collect::<Result<_, _>>()?,
            weight: spec
                .weight
                .iter()
                .find(is_read)
                .map(|name| numbers(table, name))
                .transpose()?,
            times: time.map(|(name, kind)| Times::read(table, name, kind)).transpose()?,
            keys: keys(spec, table)?,
        })
    }
}

pub(crate) fn keys<'a>(spec: &Spec, table: &Table<'a>) -> Result<Vec<Column<'a>>, TableError> {
    let key = |name: &String| match table.get(name)? {
        Column::Unread(holds) => Err(TableError::Usage(format!(
            "the column {name:?} holds {holds}, which cannot be group keys"
        ))),
        column => Ok(column),
    };
    spec.by.iter().map(key).collect()
}

fn numbers<'a>(table: &Table<'a>, name: &'a str) -> Result<Numbers<'a>, TableError> {
    let column = table.get(name)?;
    let values = match column.numbers() {
        Some(values) => {
            values.map_err(|row| TableError::cell(row, name, "this is not a number"))?
        }
        None => {
            let unread = table.columns.iter().filter(|column| column.1.holds() == "numbers");
            return Err(TableError::Usage(format!(
                "the column {name:?} holds {}, not numbers. The numeric columns are {}",
                column.holds(),
                quoted(unread.map(|column| column.0))
            )));
        }
    };
    Ok(Numbers { name, values })
}
