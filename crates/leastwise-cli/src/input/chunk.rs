//! Some consecutive rows of the input: the columns that were asked for, and where they came from.

use std::fmt::Display;
use std::sync::Arc;

use arrow_array::RecordBatch;
use leastwise::{Column, Table};

use super::text::Records;
use crate::failure::Failure;

/// What a column is read as.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Use {
    Number,
    Time,
    /// A key that the model knows as numbers, so that 7.0 and 007 are its group 7.
    NumericKey,
    Key,
}

/// A column that is read.
#[derive(Clone, Debug)]
pub struct Pick {
    /// The name that it was asked for by.
    pub name: String,
    pub position: usize,
    pub usage: Use,
}

/// One file's name and columns.
#[derive(Debug)]
pub struct Heading {
    pub file: String,
    pub names: Vec<String>,
    pub picks: Vec<Pick>,
}

/// Many texts in one allocation.
#[derive(Default)]
pub struct Texts {
    joined: String,
    /// Where each ends, and whether it is null.
    ends: Vec<(usize, bool)>,
}

impl Texts {
    #[inline]
    pub fn push(&mut self, text: Option<&str>) {
        self.joined.push_str(text.unwrap_or(""));
        self.ends.push((self.joined.len(), text.is_none()));
    }

    pub fn iter(&self) -> impl Iterator<Item = Option<&str>> {
        let starts = [0].into_iter().chain(self.ends.iter().map(|end| end.0));
        starts
            .zip(&self.ends)
            .map(|(start, &(end, is_null))| (!is_null).then(|| &self.joined[start..end]))
    }
}

/// The owned forms of a [`Column`].
pub enum Values {
    Numbers(Vec<f64>),
    Integers(Vec<i64>),
    Instants { counts: Vec<i64>, unit: i64, zoned: bool },
    Texts(Texts),
}

pub enum Origin {
    Text(Records),
    /// With the number of rows before it in its file.
    Batch(RecordBatch, u64),
}

pub struct Chunk {
    pub heading: Arc<Heading>,
    /// The good rows. Columns may hold more.
    pub rows: usize,
    /// One for each pick.
    pub columns: Vec<Values>,
    pub origin: Origin,
    /// What is wrong with the row after the good ones.
    pub trouble: Option<Failure>,
}

impl Chunk {
    pub fn with_table<R>(&self, run: impl FnOnce(&Table<'_>) -> R) -> R {
        let texts = self.columns.iter().map(|values| match values {
            Values::Texts(texts) => texts.iter().collect(),
            _ => Vec::new(),
        });
        let (texts, rows): (Vec<Vec<_>>, _) = (texts.collect(), self.rows);
        let columns = self.columns.iter().zip(&texts).map(|(values, texts)| match *values {
            Values::Numbers(ref values) => Column::Numbers(&values[..rows]),
            Values::Integers(ref values) => Column::Integers(&values[..rows]),
            Values::Instants { ref counts, unit, zoned } => {
                Column::Instants { counts: &counts[..rows], unit, zoned }
            }
            Values::Texts(_) => Column::Texts(&texts[..rows]),
        });
        let named = self.heading.picks.iter().zip(columns);
        run(&named.fold(Table::new(rows), |table, (pick, column)| table.with(&pick.name, column)))
    }

    /// A row's line or, in Parquet, its number from 1.
    pub fn place(&self, row: usize) -> String {
        match &self.origin {
            Origin::Text(records) => format!("line {}", records.line(row)),
            Origin::Batch(_, before) => format!("row {}", before + row as u64 + 1),
        }
    }

    /// Ends the good rows before a bad cell, unless they end sooner.
    pub fn cut(&mut self, row: usize, column: &str, cause: impl Display) {
        if row < self.rows {
            let (file, place) = (&self.heading.file, self.place(row));
            self.trouble =
                Some(Failure::BadRow(format!("{file}, {place}, column {column:?}: {cause}")));
            self.rows = row;
        }
    }
}
