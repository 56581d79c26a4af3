//! Writing rows as Parquet.

use std::sync::Arc;

use arrow_array::{ArrayRef, Float64Array, Int64Array, RecordBatch, StringArray};
use arrow_schema::{ArrowError, DataType, Field, Schema, SchemaRef};
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::errors::ParquetError;
use parquet::file::properties::{EnabledStatistics, WriterProperties};

use super::{Destination, Kind, Printed, ResultColumn};
use crate::input::{Chunk, Heading, Origin, Passed, Use, Values, cells};

/// A row group is held in memory until it is whole, so it has about this many values.
const GROUP_VALUES: usize = 1 << 20;

/// A text file's columns are numbers where they were read as numbers, and otherwise stay text.
pub fn schema(input: Option<(&Passed, &Heading)>, results: &[ResultColumn]) -> SchemaRef {
    let field = |name: &str, kind| {
        let kind = match kind {
            Kind::Number => DataType::Float64,
            Kind::Count => DataType::Int64,
            Kind::Text => DataType::Utf8,
        };
        Field::new(name, kind, true)
    };
    let mut fields: Vec<Field> = match input {
        Some((Passed::Parquet(schema), _)) => {
            schema.fields().iter().map(|field| Field::clone(field).with_nullable(true)).collect()
        }
        Some((Passed::Text(_), heading)) => {
            let names = heading.names.iter().enumerate();
            names
                .map(|(position, name)| {
                    field(name, number_pick(heading, position).map_or(Kind::Text, |_| Kind::Number))
                })
                .collect()
        }
        None => Vec::new(),
    };
    fields.extend(results.iter().map(|column| field(&column.name, column.kind)));
    Arc::new(Schema::new(fields))
}

fn number_pick(heading: &Heading, position: usize) -> Option<usize> {
    heading.picks.iter().position(|pick| pick.position == position && pick.usage == Use::Number)
}

pub fn writer(
    destination: Destination,
    schema: &SchemaRef,
) -> Result<ArrowWriter<Destination>, ParquetError> {
    let mut properties = WriterProperties::builder()
        .set_compression(Compression::SNAPPY)
        .set_statistics_enabled(EnabledStatistics::Chunk)
        .set_max_row_group_row_count(Some((GROUP_VALUES / schema.fields().len().max(1)).max(1024)));
    // Measured numbers hardly repeat, so a dictionary of them only costs time.
    for field in schema.fields().iter().filter(|field| field.data_type().is_floating()) {
        properties = properties.set_column_dictionary_enabled(field.name().as_str().into(), false);
    }
    ArrowWriter::try_new(destination, schema.clone(), Some(properties.build()))
}

pub fn batch(
    schema: &SchemaRef,
    rows: usize,
    input: Option<&Chunk>,
    results: Vec<Printed>,
) -> Result<RecordBatch, ArrowError> {
    let mut arrays: Vec<ArrayRef> = match input.map(|chunk| (chunk, &chunk.origin)) {
        Some((_, Origin::Batch(batch, _))) => batch.slice(0, rows).columns().to_vec(),
        Some((chunk, Origin::Text(records))) => (0..chunk.heading.names.len())
            .map(|position| {
                match number_pick(&chunk.heading, position).map(|pick| &chunk.columns[pick]) {
                    Some(Values::Numbers(values)) => Ok(numbers(values[..rows].to_vec())),
                    _ => texts(records, rows, position).map_err(|row| {
                        let (place, name) = (chunk.place(row), &chunk.heading.names[position]);
                        ArrowError::ParseError(format!(
                            "{place}, column {name:?} is not UTF-8, as Parquet's text must be"
                        ))
                    }),
                }
            })
            .collect::<Result<_, _>>()?,
        None => Vec::new(),
    };
    arrays.extend(results.into_iter().map(|column| match column {
        Printed::Numbers(values) | Printed::Singles(values) => numbers(values),
        Printed::Counts(counts) => Arc::new(Int64Array::from(counts)),
        Printed::Texts(texts) => Arc::new(StringArray::from(texts)),
    }));
    RecordBatch::try_new(schema.clone(), arrays)
}

fn numbers(values: Vec<f64>) -> ArrayRef {
    let has_nulls = values.iter().fold(false, |any, value| any | value.is_nan());
    let valid = has_nulls.then(|| values.iter().map(|value| !value.is_nan()).collect());
    Arc::new(Float64Array::new(values.into(), valid))
}

/// An error has the row that is not text.
fn texts(records: &crate::input::Records, rows: usize, position: usize) -> Result<ArrayRef, usize> {
    let mut builder = arrow_array::builder::StringBuilder::with_capacity(rows, 0);
    for row in 0..rows {
        let cell = cells::unquoted(records.cell(row, position));
        builder.append_option(
            Some(std::str::from_utf8(&cell).map_err(|_| row)?).filter(|text| !text.is_empty()),
        );
    }
    Ok(Arc::new(builder.finish()))
}
