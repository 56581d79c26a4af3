//! Reading a column of text as numbers, whichever kind of file it came from.

use super::cells::shell_word;
use super::dates::is_date;
use super::numbers::{NumberFormat, looks_like_marker};
use super::values::{NULL, Parsed, Texts, Values};

/// A float holds every decimal number of this many digits.
const SURE_DIGITS: usize = 15;
/// Advice on a cell goes by this many cells of its column.
const NEIGHBOURS: usize = 200;
/// A longer text is no marker of a missing value.
const LONGEST_MARKER: usize = 40;

/// The cells as floats. They have no quotes or spaces around them.
#[inline]
pub fn numbers<'a>(
    cells: impl Iterator<Item = &'a [u8]> + Clone,
    format: &NumberFormat,
) -> Parsed<Values> {
    let mut parsed = Parsed::until_error(cells.clone().map(|cell| format.read(cell)));
    if let Some(bad_cell) = &mut parsed.bad_cell {
        let cell = cells.clone().nth(bad_cell.row).unwrap_or_default();
        let neighbours = cells.skip(bad_cell.row.saturating_sub(NEIGHBOURS / 2)).take(NEIGHBOURS);
        if let Some(advice) = advice(cell, neighbours.collect(), format) {
            bad_cell.cause = format!("{}. {advice}", bad_cell.cause);
        }
    }
    parsed.map(Values::Numbers)
}

/// The texts as numbers that keep every digit, as times and keys must.
pub fn exact_numbers(texts: &Texts, format: &NumberFormat) -> Parsed<Values> {
    let texts = texts.iter().map(|text| text.unwrap_or("").trim());
    let whole = |text: &str| match text.parse::<i64>() {
        Ok(count) if format.unless_sentinel(count as f64).is_nan() => Some(NULL),
        Ok(count) => Some(count),
        Err(_) => format.is_missing(text.as_bytes()).then_some(NULL),
    };
    if let Some(counts) = texts.clone().map(whole).collect() {
        return Parsed::whole(Values::Integers(counts));
    }
    let parsed = numbers(texts.clone().map(str::as_bytes), format);
    let Values::Numbers(floats) = &parsed.values else { return parsed };
    if !texts.clone().zip(floats).any(|(text, &float)| has_lost_digits(text, float)) {
        return parsed;
    }
    let exact = texts.zip(floats).map(|(text, &float)| {
        let text = if has_lost_digits(text, float) { text.to_owned() } else { float.to_string() };
        (!float.is_nan()).then_some(text)
    });
    let decimals = exact.collect();
    parsed.map(|_| Values::Decimals(decimals))
}

/// Whether the text is a plain decimal number that is not the float, printed at any length.
fn has_lost_digits(text: &str, float: f64) -> bool {
    let digits = text.trim_start_matches(['-', '+', '0']);
    if digits.len() <= SURE_DIGITS + usize::from(digits.contains('.'))
        || zmij::Buffer::new().format(float) == text
        || !digits.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.')
    {
        return false;
    }
    let decimals = digits.split_once('.').map_or(0, |(_, fraction)| fraction.len());
    let is_shortest = || {
        let trimmed = if decimals > 0 { digits.trim_end_matches('0') } else { digits };
        float.abs().to_string().trim_start_matches('0') == trimmed.trim_end_matches('.')
    };
    !is_shortest() && format!("{:.decimals$}", float.abs()).trim_start_matches('0') != digits
}

/// What to do about a cell that is no number, if its column shows what would be right.
fn advice(cell: &[u8], column: Vec<&[u8]>, format: &NumberFormat) -> Option<String> {
    let text = std::str::from_utf8(cell).ok().filter(|_| !NumberFormat::could_be_number(cell))?;
    if is_date(text) {
        return Some(
            "It is a date. To order the rows by this column, name it in --time".to_owned(),
        );
    }
    let present = column.into_iter().filter(|cell| !format.is_missing(cell));
    let (numbers, words): (Vec<_>, Vec<_>) =
        present.partition(|cell| NumberFormat::could_be_number(cell));
    let has_digits = text.contains(char::is_numeric);
    let is_only_word = words.iter().all(|&word| word == cell);
    let is_stray = !numbers.is_empty() && (is_only_word || numbers.len() >= 4 * words.len());
    if text.len() <= LONGEST_MARKER && (looks_like_marker(cell) || (is_stray && !has_digits)) {
        Some(format!("To treat it as missing, pass --missing {}", shell_word(text)))
    } else if holds_number(text) {
        Some("Write it as a plain number, with its sign in front, such as -1234.5".to_owned())
    } else if numbers.is_empty() && !is_only_word {
        Some("The column holds text. Name it in --categorical, leave it out, or fit each of its values with --by".to_owned())
    } else {
        None
    }
}

/// Whether it is a number in other digits or with something around it, such as `$5` or `(1.5)`.
fn holds_number(text: &str) -> bool {
    let inner = text.trim_matches(|c: char| !c.is_numeric());
    !inner.is_empty() && (!inner.is_ascii() || NumberFormat::could_be_number(inner.as_bytes()))
}
