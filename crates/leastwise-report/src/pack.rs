//! Lists of numbers as short text, which `page/unpack.js` reads.
//!
//! The text is a run of whole numbers, each in digits of five bits, lowest first. A character is
//! `]` plus the digit if more digits follow, and otherwise `=` plus the digit, except that `!`
//! takes the backslash's place. So nothing needs escaping in JSON or HTML.
//!
//! 0 stands for null, and 1 repeats the last value as often as the next number says. Any other
//! number, less 2, has a value's sign in its lowest bit. The rest is the change in magnitude since
//! the last value, with falls odd and rises even.

use serde_json::{Value, json};

/// More digits would not fit in a JavaScript number beside their exponent.
const MOST_DIGITS: i32 = 12;
const LOWEST_EXPONENT: i32 = -290;

fn push_number(text: &mut String, mut number: u64) {
    while number >= 32 {
        text.push(char::from(b']' + (number & 31) as u8));
        number >>= 5;
    }
    text.push(if number == 31 { '!' } else { char::from(b'=' + number as u8) });
}

fn text(values: impl Iterator<Item = Option<i64>>) -> String {
    let mut values = values.peekable();
    let mut text = String::new();
    let mut magnitude = 0;
    while let Some(value) = values.next() {
        let token = value.map_or(0, |value| {
            let change = value.abs() - std::mem::replace(&mut magnitude, value.abs());
            2 + 2 * ((change << 1) ^ (change >> 63)) as u64 + u64::from(value < 0)
        });
        push_number(&mut text, token);
        let repeats = std::iter::from_fn(|| values.next_if_eq(&value)).count();
        if repeats > 0 {
            push_number(&mut text, 1);
            push_number(&mut text, repeats as u64);
        }
    }
    text
}

/// Values without loss: packed, as multiples of a unit, if they are whole.
pub fn exact(values: &[f64]) -> Value {
    let present = || values.iter().filter(|value| !value.is_nan());
    let unit = present().fold(0, |unit, value| greatest_divisor(unit, value.abs() as u64)).max(1);
    let is_whole = |value: &f64| value.fract() == 0.0 && value.abs() < 2f64.powi(63);
    if !present().all(|value| is_whole(value) && value.abs() as u64 / unit < 1 << 50) {
        return json!(values);
    }
    let counts = values.iter().map(|&value| (!value.is_nan()).then(|| value as i64 / unit as i64));
    json!({"unit": unit, "text": text(counts)})
}

fn greatest_divisor(a: u64, b: u64) -> u64 {
    if a == 0 { b } else { greatest_divisor(b % a, a) }
}

/// Values rounded to so many significant digits, and to more if they lie close together, as
/// 50,000,001 and 50,000,002 do.
pub fn rounded(values: &[f64], digits: i32) -> Value {
    let digits = (digits + shared_digits(values)).min(MOST_DIGITS);
    let least = 10_i64.pow(digits as u32 - 1);
    // A magnitude is the value's place among all those of so many digits. Neighbours mostly share
    // their exponent, so it is kept until a value falls outside it.
    let mut exponent = digits - 1;
    let mut scale = 1.0;
    let place = |&value: &f64| {
        let size = value.abs();
        if !size.is_finite() {
            return None;
        }
        if !(least as f64..10.0 * least as f64).contains(&(size * scale)) {
            if size < 10f64.powi(LOWEST_EXPONENT) {
                return Some(0);
            }
            exponent = size.log10().floor() as i32;
            scale = 10f64.powi(digits - 1 - exponent);
        }
        let leading = ((size * scale + 0.5) as i64).max(least);
        let place = 1 + i64::from(exponent - LOWEST_EXPONENT + 1) * 9 * least + leading - least;
        Some(if value < 0.0 { -place } else { place })
    };
    json!({"digits": digits, "text": text(values.iter().map(place))})
}

/// The leading digits that the middle half of the values have in common.
fn shared_digits(values: &[f64]) -> i32 {
    let sample = values.iter().step_by(values.len() / 64 + 1);
    let mut sample: Vec<f64> = sample.copied().filter(|value| value.is_finite()).collect();
    sample.sort_by(f64::total_cmp);
    let quartile = |which: usize| sample.get(which * sample.len() / 4).copied().unwrap_or(0.0);
    let ratio = quartile(2).abs() / (quartile(3) - quartile(1));
    // Values that differ only by rounding need no more digits than equal ones.
    if ratio < 1e13 { (ratio.log10() as i32).max(0) } else { 0 }
}

/// JSON that is safe inside a script element.
pub fn in_script(value: &Value) -> String {
    value.to_string().replace('<', "\\u003c")
}
