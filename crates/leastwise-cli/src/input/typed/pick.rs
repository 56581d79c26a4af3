//! Picking rows of an Arrow array. Arrow's `take` does this too, but its crate is left unoptimised,
//! which saves a tenth of the time of a build.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{
    AnyDictionaryArray, Array, ArrayRef, ArrowPrimitiveType, BooleanArray, GenericStringArray,
    OffsetSizeTrait, PrimitiveArray, downcast_primitive_array, make_array, new_null_array,
};
use arrow_buffer::NullBuffer;
use arrow_data::transform::MutableArrayData;
use arrow_schema::{ArrowError, DataType};
use arrow_select::nullif::nullif;

/// The array's values at these rows, which it must have.
pub fn pick(array: &dyn Array, rows: &[usize]) -> Result<ArrayRef, ArrowError> {
    downcast_primitive_array!(
        array => Ok(Arc::new(pick_numbers(array, rows))),
        DataType::Utf8 => Ok(Arc::new(pick_texts(array.as_string::<i32>(), rows))),
        DataType::LargeUtf8 => Ok(Arc::new(pick_texts(array.as_string::<i64>(), rows))),
        _ => {
            let data = array.to_data();
            let mut picked = MutableArrayData::try_new(vec![&data], false, rows.len())?;
            for run in rows.chunk_by(|row, next| row + 1 == *next) {
                picked.try_extend(0, run[0], run[0] + run.len())?;
            }
            Ok(make_array(picked.freeze()))
        }
    )
}

/// The values that a dictionary's codes stand for.
pub fn decode(dictionary: &dyn AnyDictionaryArray) -> Result<ArrayRef, ArrowError> {
    let values = dictionary.values();
    if values.is_empty() {
        return Ok(new_null_array(values.data_type(), dictionary.len()));
    }
    let picked = pick(values, &dictionary.normalized_keys())?;
    match dictionary.nulls() {
        Some(nulls) => nullif(&picked, &BooleanArray::new(!nulls.inner(), None)),
        None => Ok(picked),
    }
}

fn pick_texts<O: OffsetSizeTrait>(
    array: &GenericStringArray<O>,
    rows: &[usize],
) -> GenericStringArray<O> {
    rows.iter().map(|&row| array.is_valid(row).then(|| array.value(row))).collect()
}

fn pick_numbers<T: ArrowPrimitiveType>(
    array: &PrimitiveArray<T>,
    rows: &[usize],
) -> PrimitiveArray<T> {
    let values: Vec<_> = rows.iter().map(|&row| array.values()[row]).collect();
    let nulls = array.nulls().map(|nulls| pick_nulls(nulls, rows));
    PrimitiveArray::new(values.into(), nulls).with_data_type(array.data_type().clone())
}

fn pick_nulls(nulls: &NullBuffer, rows: &[usize]) -> NullBuffer {
    rows.iter().map(|&row| nulls.is_valid(row)).collect()
}
