//! Turning batches of Arrow rows, from Parquet or an array, into columns.

use std::fmt::Display;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, Int64Type};
use arrow_array::{Array, ArrayRef, ArrowPrimitiveType, RecordBatch};
use arrow_cast::{CastOptions, cast, cast_with_options};
use arrow_schema::{ArrowError, DataType, TimeUnit};

use super::chunk::{Chunk, Heading, Origin, Pick, Texts, Use, Values};
use super::numbers::NumberFormat;
use super::raw::{Parser, Piece, Raw, Raws};
use crate::failure::Failure;

pub fn is_numeric(kind: &DataType) -> bool {
    kind.is_numeric() || *kind == DataType::Boolean
}

/// Each batch has the columns at the positions `kept`, in order.
pub fn raws<E: Display>(
    batches: impl Iterator<Item = Result<RecordBatch, E>> + Send + 'static,
    (heading, kept): (Arc<Heading>, Arc<[usize]>),
    numbers: Arc<NumberFormat>,
) -> Raws {
    let file = heading.file.clone();
    let parser: Parser = Arc::new(move |piece| {
        let Piece::Batch { batch, rows_before } = piece else {
            unreachable!("the pieces of a batch are batches")
        };
        chunk((batch, rows_before), (heading.clone(), &kept), &numbers)
    });
    let mut passed = 0;
    Box::new(batches.map(move |batch| {
        let batch = batch.map_err(|error| Failure::in_file(&file, error))?;
        let rows_before = passed;
        passed += batch.num_rows() as u64;
        Ok(Raw::new(Piece::Batch { batch, rows_before }, parser.clone()))
    }))
}

fn chunk(
    (batch, before): (RecordBatch, u64),
    (heading, kept): (Arc<Heading>, &[usize]),
    numbers: &NumberFormat,
) -> Chunk {
    let (mut bad_cells, mut trouble) = (Vec::new(), None);
    let columns = heading.picks.iter().map(|pick| {
        let array = batch.column(kept.partition_point(|&position| position < pick.position));
        let values = read(array, pick, numbers).unwrap_or_else(|error| {
            let name = &heading.names[pick.position];
            trouble =
                Some(Failure::in_file(&heading.file, format_args!("column {name:?}: {error}")));
            Values::Numbers(Vec::new())
        });
        // Numbers may be stored as text.
        let (Values::Texts(texts), Use::Number) = (&values, pick.usage) else { return values };
        let parsed = texts.iter().enumerate().map_while(|(row, text)| {
            let number = numbers.read(text.unwrap_or("").trim().as_bytes());
            number.map_err(|cause| bad_cells.push((row, pick.position, cause))).ok()
        });
        Values::Numbers(parsed.collect())
    });
    let columns = columns.collect();
    let rows = if trouble.is_some() { 0 } else { batch.num_rows() };
    let mut chunk = Chunk {
        heading: heading.clone(),
        rows,
        columns,
        origin: Origin::Batch(batch, before),
        trouble,
    };
    for (row, position, cause) in bad_cells {
        chunk.cut(row, &heading.names[position], cause);
    }
    chunk
}

fn read(array: &ArrayRef, pick: &Pick, numbers: &NumberFormat) -> Result<Values, ArrowError> {
    let exactly = |kind| {
        cast_with_options(array, kind, &CastOptions { safe: false, ..CastOptions::default() })
    };
    let counts = |array: &ArrayRef| {
        Ok::<_, ArrowError>(filled::<Int64Type>(&cast(array, &DataType::Int64)?, i64::MIN))
    };
    let instants = |array: &ArrayRef, unit: TimeUnit, zoned| {
        let unit = match unit {
            TimeUnit::Second => 1_000_000_000,
            TimeUnit::Millisecond => 1_000_000,
            TimeUnit::Microsecond => 1000,
            TimeUnit::Nanosecond => 1,
        };
        Ok(Values::Instants { counts: counts(array)?, unit, zoned })
    };
    match (array.data_type(), pick.usage) {
        (DataType::Dictionary(_, values), _) => read(&cast(array, values)?, pick, numbers),
        (kind, usage)
            if kind.is_floating()
                || kind.is_null()
                || (usage == Use::Number && is_numeric(kind)) =>
        {
            let mut values = filled::<Float64Type>(&cast(array, &DataType::Float64)?, f64::NAN);
            values.iter_mut().for_each(|value| *value = numbers.unless_sentinel(*value));
            Ok(Values::Numbers(values))
        }
        (kind, _) if kind.is_integer() && exactly(&DataType::Int64).is_ok() => {
            Ok(Values::Integers(counts(array)?))
        }
        (DataType::Timestamp(unit, zone), Use::Time | Use::Key) => {
            instants(array, *unit, zone.is_some())
        }
        (DataType::Duration(unit), Use::Time) => instants(array, *unit, false),
        (DataType::Date32 | DataType::Date64, Use::Time | Use::Key) => {
            instants(&cast(array, &DataType::Date64)?, TimeUnit::Millisecond, false)
        }
        _ => {
            let mut texts = Texts::default();
            exactly(&DataType::LargeUtf8)?
                .as_string::<i64>()
                .iter()
                .for_each(|text| texts.push(text));
            Ok(Values::Texts(texts))
        }
    }
}

fn filled<T: ArrowPrimitiveType>(array: &ArrayRef, null: T::Native) -> Vec<T::Native> {
    let array = array.as_primitive::<T>();
    match array.null_count() {
        0 => array.values().to_vec(),
        _ => array.iter().map(|value| value.unwrap_or(null)).collect(),
    }
}
