//! Numbers that are written out in digits, of which a double may not hold all.

use crate::model::Time;

/// A number that is written out in digits.
pub(crate) struct Decimal<'a> {
    is_negative: bool,
    /// Without leading zeros.
    pub whole: &'a str,
    fraction: &'a str,
}

impl<'a> Decimal<'a> {
    /// A double tells apart all decimals of so many digits.
    const DOUBLE_DIGITS: usize = f64::DIGITS as usize;

    pub fn read(text: &'a str) -> Option<Self> {
        let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
        let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
        let is_number = whole.len() + fraction.len() > 0
            && whole.bytes().chain(fraction.bytes()).all(|byte| byte.is_ascii_digit());
        let whole = whole.trim_start_matches('0');
        is_number.then_some(Self { is_negative: text.starts_with('-'), whole, fraction })
    }

    /// The number as a time, given the nearest double. A short one is just that double, so that it
    /// equals the same time from a column of floats.
    pub fn time(&self, rounded: f64) -> Option<Time> {
        if self.whole.len() + self.fraction.len() <= Self::DOUBLE_DIGITS {
            return Some(Time::of(rounded));
        }
        let whole = Time::wide(format!("0{}", self.whole).parse().ok()?);
        let fraction: f64 = format!("0.{}", self.fraction).parse().ok()?;
        let rest = whole.since(Time::of(rounded.abs())) + fraction;
        Some(Time::of(rounded).with_rest(if self.is_negative { -rest } else { rest }))
    }

    /// The number without needless zeros.
    pub fn shortest(&self) -> String {
        let fraction = self.fraction.trim_end_matches('0');
        let sign = if self.is_negative { "-" } else { "" };
        let text = match (self.whole, fraction) {
            ("", "") => return "0".into(),
            (whole, "") => return format!("{sign}{whole}"),
            (whole, _) => format!("{sign}{whole:0>1}.{fraction}"),
        };
        // A single that has been widened shows it: 0.1 has become 0.10000000149011612.
        let is_long = self.whole.len() + fraction.len() >= Self::DOUBLE_DIGITS;
        match text.parse::<f64>() {
            Ok(value) if is_long && f64::from(value as f32).to_string() == text => {
                (value as f32).to_string()
            }
            _ => text,
        }
    }
}
