//! Reading a NumPy array as a table whose columns are called 1, 2, 3, …

use std::io::{self, Read};
use std::sync::Arc;

use arrow_array::{ArrayRef, Float64Array, RecordBatch};
use arrow_schema::{DataType, Field, Schema, SchemaRef};
use npyz::{NpyFile, Order};

pub const MAGIC: &[u8] = b"\x93NUMPY";
const MOST_COLUMNS: u64 = 1 << 16;

type Numbers = Box<dyn Iterator<Item = io::Result<f64>> + Send>;

pub struct Array {
    pub schema: SchemaRef,
    numbers: Numbers,
    rows_left: usize,
    is_by_column: bool,
}

impl Array {
    /// An array of one dimension is one row.
    pub fn open(source: Box<dyn Read + Send>) -> io::Result<Self> {
        let file = NpyFile::new(source)?;
        let (rows, columns) = match *file.shape() {
            [columns @ 1..=MOST_COLUMNS] => (1, columns),
            [rows, columns @ 1..=MOST_COLUMNS] => (rows, columns),
            ref shape => {
                return Err(io::Error::other(format!(
                    "the array has the shape {shape:?}, not rows and up to {MOST_COLUMNS} columns"
                )));
            }
        };
        let fields =
            (1..=columns).map(|column| Field::new(column.to_string(), DataType::Float64, true));
        let (schema, is_by_column) =
            (Arc::new(Schema::new(fields.collect::<Vec<_>>())), file.order() == Order::Fortran);
        Ok(Self { schema, numbers: numbers(file)?, rows_left: rows as usize, is_by_column })
    }

    /// Batches of so many rows. An array in Fortran order comes whole.
    pub fn batches(mut self, rows: usize) -> impl Iterator<Item = io::Result<RecordBatch>> {
        std::iter::from_fn(move || {
            let rows =
                Some(if self.is_by_column { self.rows_left } else { rows.min(self.rows_left) })
                    .filter(|&rows| rows > 0)?;
            self.rows_left -= rows;
            Some(self.batch(rows))
        })
    }

    fn batch(&mut self, rows: usize) -> io::Result<RecordBatch> {
        let width = self.schema.fields().len();
        let values = self
            .numbers
            .by_ref()
            .take(rows.saturating_mul(width))
            .collect::<io::Result<Vec<f64>>>();
        let values = values.ok().filter(|values| values.len() / width == rows);
        let values = values.ok_or_else(|| io::Error::other("the array is cut short"))?;
        let (start, step) = if self.is_by_column { (rows, 1) } else { (1, width) };
        let column = |column: usize| -> ArrayRef {
            Arc::new(Float64Array::from_iter_values(
                (0..rows).map(|row| values[column * start + row * step]),
            ))
        };
        RecordBatch::try_new(self.schema.clone(), (0..width).map(column).collect())
            .map_err(io::Error::other)
    }
}

fn numbers(mut file: NpyFile<Box<dyn Read + Send>>) -> io::Result<Numbers> {
    macro_rules! attempt {
        ($($type:ty),*) => {$(
            file = match file.try_data::<$type>() {
                Ok(values) => return Ok(Box::new(values.map(|value| Ok(value? as f64)))),
                Err(file) => file,
            };
        )*};
    }
    attempt!(f32, f64, u8, i8, u16, i16, u32, i32, u64, i64);
    let kind = file.dtype().descr();
    let flags = file.data::<bool>().map_err(|_| {
        io::Error::other(format!(
            "the array's type is {kind}. Save it as float32, float64 or integers"
        ))
    })?;
    Ok(Box::new(flags.map(|flag| flag.map(f64::from))))
}
