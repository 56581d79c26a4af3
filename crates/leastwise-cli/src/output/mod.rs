//! Writing a table of results, after the input's own columns.

pub mod coefficients;
mod csv;
mod destination;
mod flags;
mod parquet;
mod stdout;

use std::path::{Path, PathBuf};

use ::parquet::arrow::ArrowWriter;
use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;

pub use self::destination::{Destination, check_apart};
pub use self::flags::OutputFlags;
pub use self::stdout::{print, print_json};
use crate::failure::Failure;
use crate::input::{Chunk, Heading, Passed};

/// What a result column holds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Number,
    Count,
    Text,
}

/// A result column's values. NaN is null.
pub enum Printed {
    Numbers(Vec<f64>),
    /// Numbers that have only single precision's digits.
    Singles(Vec<f64>),
    Counts(Vec<i64>),
    Texts(Vec<Option<String>>),
}

/// Rows that are ready to write.
pub enum Page {
    Csv(Vec<u8>),
    Parquet(RecordBatch),
}

/// The half of a table that prints pages, which any thread may do.
pub struct Printer {
    keeps_input: bool,
    /// `None` for CSV.
    schema: Option<SchemaRef>,
    path: PathBuf,
}

/// The half that writes them, in order.
pub enum Sheet {
    Csv(Destination),
    Parquet(Box<ArrowWriter<Destination>>, PathBuf),
}

/// Starts a table. It is Parquet if its path ends in `.parquet` or `.pq`, and otherwise CSV.
pub fn open(
    mut destination: Destination,
    input: Option<(&Passed, &Heading)>,
    results: &[(String, Kind)],
) -> Result<(Printer, Sheet), Failure> {
    let passed = input.map_or(&[][..], |(_, heading)| &heading.names);
    if let Some((name, _)) = results.iter().find(|(name, _)| passed.contains(name)) {
        return Err(Failure::Usage(format!(
            "the input already has a column {name:?}. Rename it, or pass --drop-input"
        )));
    }
    let path = destination.path().unwrap_or(Path::new("standard output")).to_owned();
    let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    let schema = match &extension[..] {
        "parquet" | "pq" => Some(parquet::schema(input, results)),
        "gz" | "xlsx" | "zst" | "zip" => {
            return Err(Failure::Usage(format!(
                "results are plain CSV or .parquet, not .{extension}"
            )));
        }
        _ => None,
    };
    let sheet = if let Some(schema) = &schema {
        let writer =
            parquet::writer(destination, schema).map_err(|error| Failure::in_file(&path, error))?;
        Sheet::Parquet(Box::new(writer), path.clone())
    } else {
        let passed: Vec<&[u8]> = match input {
            Some((Passed::Text(names), _)) => names.iter().map(Vec::as_slice).collect(),
            _ => passed.iter().map(String::as_bytes).collect(),
        };
        destination.send(&csv::header(
            passed.into_iter().chain(results.iter().map(|(name, _)| name.as_bytes())),
        ))?;
        Sheet::Csv(destination)
    };
    Ok((Printer { keeps_input: input.is_some(), schema, path }, sheet))
}

/// Writes a whole table that has no input columns.
pub fn write_all(
    destination: Destination,
    columns: Vec<(String, Printed)>,
) -> Result<Sheet, Failure> {
    let about = |column: &Printed| match column {
        Printed::Numbers(values) | Printed::Singles(values) => (Kind::Number, values.len()),
        Printed::Counts(counts) => (Kind::Count, counts.len()),
        Printed::Texts(texts) => (Kind::Text, texts.len()),
    };
    let rows = columns.first().map_or(0, |(_, column)| about(column).1);
    let (names, columns): (Vec<_>, _) =
        columns.into_iter().map(|(name, column)| ((name, about(&column).0), column)).unzip();
    let (printer, mut sheet) = open(destination, None, &names)?;
    sheet.write(printer.print(rows, None, columns)?).map(|()| sheet)
}

impl Printer {
    pub fn print(
        &self,
        rows: usize,
        input: Option<&Chunk>,
        results: Vec<Printed>,
    ) -> Result<Page, Failure> {
        let input = input.filter(|_| self.keeps_input);
        let page = match &self.schema {
            Some(schema) => parquet::batch(schema, rows, input, results).map(Page::Parquet),
            None => csv::print(rows, input.map(|chunk| &chunk.origin), &results).map(Page::Csv),
        };
        page.map_err(|error| Failure::in_file(&self.path, error))
    }
}

impl Sheet {
    pub fn write(&mut self, page: Page) -> Result<(), Failure> {
        match (self, page) {
            (Self::Csv(destination), Page::Csv(text)) => destination.send(&text),
            (Self::Parquet(writer, path), Page::Parquet(batch)) => {
                writer.write(&batch).map_err(|error| Failure::in_file(path, error))
            }
            _ => unreachable!("a sheet is given only its own printer's pages"),
        }
    }

    /// Writes what remains. The file is then ready to commit.
    pub fn finish(self) -> Result<Destination, Failure> {
        match self {
            Self::Csv(destination) => Ok(destination),
            Self::Parquet(writer, path) => {
                writer.into_inner().map_err(|error| Failure::in_file(path, error))
            }
        }
    }
}
