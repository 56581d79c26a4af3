//! Printing rows as CSV, with commas between cells and decimal points in the results.

use arrow_cast::display::{ArrayFormatter, FormatOptions};
use arrow_schema::ArrowError;

use super::Printed;
use crate::input::{Origin, Records, cells};

/// Appends a cell, in quotes if it needs them.
pub fn put_text(text: &[u8], line: &mut Vec<u8>) {
    if text.iter().any(|byte| b",\"\r\n".contains(byte)) {
        line.push(b'"');
        text.iter().for_each(|&byte| {
            line.extend(std::iter::repeat_n(byte, 1 + usize::from(byte == b'"')))
        });
        line.push(b'"');
    } else {
        line.extend_from_slice(text);
    }
}

pub fn header<'a>(names: impl Iterator<Item = &'a [u8]>) -> Vec<u8> {
    let mut line = Vec::new();
    for name in names {
        put_text(name, &mut line);
        line.push(b',');
    }
    end_line(&mut line, 0);
    line
}

/// `rows` rows: the cells of `input`, if any, and then the results.
pub fn print(
    rows: usize,
    input: Option<&Origin>,
    results: &[Printed],
) -> Result<Vec<u8>, ArrowError> {
    let (options, mut digits, mut cell) =
        (FormatOptions::new(), zmij::Buffer::new(), String::new());
    let (records, arrays) = match input {
        Some(Origin::Text(records)) => (Some(records), &[][..]),
        Some(Origin::Batch(batch, _)) => (None, batch.columns()),
        None => (None, &[][..]),
    };
    let formatters = arrays.iter().map(|array| ArrayFormatter::try_new(array, &options));
    let formatters = formatters.collect::<Result<Vec<_>, _>>()?;
    let passed = records.map_or(0, |records| records.text.len());
    let mut text = Vec::with_capacity(passed + rows * (results.len() + arrays.len()) * 22);
    for row in 0..rows {
        let start = text.len();
        records.inspect(|records| put_record(records, row, &mut text));
        for formatter in &formatters {
            cell.clear();
            formatter.value(row).write(&mut cell)?;
            put_text(cell.as_bytes(), &mut text);
            text.push(b',');
        }
        for column in results {
            match column {
                Printed::Numbers(values) | Printed::Singles(values) if values[row].is_nan() => {}
                Printed::Numbers(values) => {
                    text.extend_from_slice(digits.format(values[row]).as_bytes())
                }
                Printed::Singles(values) => {
                    text.extend_from_slice(digits.format(values[row] as f32).as_bytes())
                }
                Printed::Counts(counts) => {
                    text.extend_from_slice(counts[row].to_string().as_bytes())
                }
                Printed::Texts(texts) => {
                    put_text(texts[row].as_deref().unwrap_or("").as_bytes(), &mut text)
                }
            }
            text.push(b',');
        }
        end_line(&mut text, start);
    }
    Ok(text)
}

#[inline]
fn put_record(records: &Records, row: usize, text: &mut Vec<u8>) {
    if records.separator == b',' {
        text.extend_from_slice(records.whole(row));
        return text.push(b',');
    }
    for cell in records.cells(row) {
        if cell.trim_ascii().starts_with(b"\"") {
            text.extend_from_slice(cell.trim_ascii());
        } else {
            put_text(cells::bare(cell), text);
        }
        text.push(b',');
    }
}

/// Turns the last comma into a line break. A lone empty cell gets quotes, or it would be no row.
#[inline]
fn end_line(text: &mut Vec<u8>, start: usize) {
    text.pop();
    text.extend_from_slice(if text.len() == start { b"\"\"\n" } else { b"\n" });
}
