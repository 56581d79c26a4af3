//! Reading a cell as a number.

use clap::ValueEnum;

use super::cells::{SPREADSHEET_ERRORS, shown};

const MARKERS: [&str; 6] = ["", "NA", "N/A", "#N/A", "NaN", "null"];
/// What may part the thousands, beside the point or comma that is not the decimal mark.
const GROUPERS: [char; 5] = [' ', '\u{a0}', '\u{202f}', '\'', '’'];

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Decimal {
    Point,
    Comma,
}

impl Decimal {
    /// The number, if it is written with this decimal mark and any thousands are well grouped.
    fn read(self, text: &str) -> Option<f64> {
        let (mark, other) = if self == Self::Point { ('.', ',') } else { (',', '.') };
        let unsigned = text.trim_start_matches(['-', '+', '−']);
        let (whole, fraction) = unsigned.split_once(mark).unwrap_or((unsigned, ""));
        let parts_thousands = |c: char| c == other || GROUPERS.contains(&c);
        if whole.contains(parts_thousands) {
            let mut groups = whole.split(parts_thousands);
            let first = groups.next()?;
            let is_digits = |group: &str| group.bytes().all(|byte| byte.is_ascii_digit());
            let leads =
                (1..=3).contains(&first.len()) && !first.starts_with('0') && is_digits(first);
            (leads && groups.all(|group| group.len() == 3 && is_digits(group))).then_some(())?;
        }
        (!fraction.contains(parts_thousands)).then_some(())?;
        let (mut plain, mut length) = ([0; 64], 0);
        for c in text.chars().filter(|&c| !parts_thousands(c)) {
            let c = if c == mark {
                '.'
            } else if c == '−' {
                '-'
            } else {
                c
            };
            *plain.get_mut(length)? = u8::try_from(c).ok()?;
            length += 1;
        }
        fast_float2::parse(&plain[..length]).ok()
    }
}

/// How one file writes its numbers.
#[derive(Clone, Debug)]
pub struct NumberFormat {
    /// `None` while the file has not shown it. Each cell then speaks for itself.
    pub decimal: Option<Decimal>,
    /// The mark that goes with the file's separator.
    usual: Decimal,
    markers: Vec<String>,
    /// The markers that are numbers, so that -999 matches -999.0 too.
    sentinels: Vec<f64>,
}

impl NumberFormat {
    pub fn new(separator: u8, decimal: Option<Decimal>, markers: &[String]) -> Self {
        let markers: Vec<String> = markers.iter().map(|marker| marker.trim().to_owned()).collect();
        let number = |marker: &String| {
            marker.parse().ok().or_else(|| {
                Decimal::Comma.read(marker).filter(|_| Decimal::Point.read(marker).is_none())
            })
        };
        let sentinels = markers.iter().filter_map(number).collect();
        let usual = if separator == b';' { Decimal::Comma } else { Decimal::Point };
        Self { decimal, usual, markers, sentinels }
    }

    /// Takes the decimal mark from the cells that can be read in only one way, if they agree.
    pub fn settle<'a>(&mut self, cells: impl Iterator<Item = &'a [u8]>) {
        let mut shown = cells.filter_map(|cell| {
            let text = std::str::from_utf8(cell).ok().filter(|_| !self.is_missing(cell))?;
            match (Decimal::Point.read(text), Decimal::Comma.read(text)) {
                (Some(_), None) => Some(Decimal::Point),
                (None, Some(_)) => Some(Decimal::Comma),
                _ => None,
            }
        });
        let first = shown.next();
        self.decimal = self.decimal.or(first.filter(|&first| shown.all(|other| other == first)));
    }

    pub fn is_missing(&self, cell: &[u8]) -> bool {
        MARKERS.iter().any(|marker| marker.as_bytes().eq_ignore_ascii_case(cell))
            || self.markers.iter().any(|marker| marker.as_bytes() == cell)
    }

    /// Whether the cell is a number in some way of writing them.
    pub fn could_be_number(cell: &[u8]) -> bool {
        let reads = |text| Decimal::Point.read(text).or(Decimal::Comma.read(text)).is_some();
        truth(cell).is_some() || std::str::from_utf8(cell).is_ok_and(reads)
    }

    /// The format for keys, among which a marker such as -999 is a key like any other.
    pub fn for_keys(&self) -> Self {
        let words = self.markers.iter().filter(|marker| marker.parse::<f64>().is_err());
        Self { markers: words.cloned().collect(), sentinels: Vec::new(), ..*self }
    }

    pub fn sentinels(&self) -> &[f64] {
        &self.sentinels
    }

    #[inline]
    pub fn unless_sentinel(&self, number: f64) -> f64 {
        if self.sentinels.contains(&number) { f64::NAN } else { number }
    }

    /// A bare cell's number, which is NaN if it is missing. An error says why it is none.
    #[inline]
    pub fn read(&self, cell: &[u8]) -> Result<f64, String> {
        let has_points = self.decimal.unwrap_or(self.usual) == Decimal::Point;
        match has_points.then(|| plain_number(cell)) {
            Some(Some(number)) => Ok(self.unless_sentinel(number)),
            _ => self.read_slowly(cell),
        }
    }

    fn read_slowly(&self, cell: &[u8]) -> Result<f64, String> {
        if self.is_missing(cell) {
            return Ok(f64::NAN);
        }
        let (text, mark) =
            (std::str::from_utf8(cell).unwrap_or(""), self.decimal.unwrap_or(self.usual));
        let other = if mark == Decimal::Point { Decimal::Comma } else { Decimal::Point };
        let number = mark.read(text).or_else(|| truth(cell));
        if let (Some(number), Some(_)) = (number, self.decimal) {
            return Ok(self.unless_sentinel(number));
        }
        let parts_thousands = text.contains(if mark == Decimal::Point { ',' } else { '.' });
        match (number, other.read(text)) {
            (Some(a), Some(b)) if a != b && parts_thousands => Err(format!(
                "{text:?} could be {b} or {a}. Pass --decimal point or --decimal comma"
            )),
            (Some(number), _) => Ok(self.unless_sentinel(number)),
            (None, Some(number)) if self.decimal.is_none() => Ok(self.unless_sentinel(number)),
            (None, Some(_)) => Err(format!(
                "{text:?} is not a number, since this file's others have a decimal {}",
                if mark == Decimal::Point { "point" } else { "comma" }
            )),
            (None, None) => Err(format!("{:?} is not a number", shown(cell))),
        }
    }
}

/// The number, if it is written as a program would write it.
#[inline]
fn plain_number(cell: &[u8]) -> Option<f64> {
    // The parser would branch on the sign, which in most data cannot be foreseen.
    let has_minus = match cell {
        [first, second, ..] => (*first == b'-') & second.is_ascii_digit(),
        _ => false,
    };
    let rest: f64 = fast_float2::parse(&cell[usize::from(has_minus)..]).ok()?;
    Some(f64::from_bits(rest.to_bits() | u64::from(has_minus) << 63))
}

/// Whether the cell is of the kind that people write for a missing value, such as `?` or `None`.
pub fn looks_like_marker(cell: &[u8]) -> bool {
    const WORDS: [&str; 11] =
        ["na", "nan", "nat", "nd", "null", "none", "nil", "missing", "unknown", "err", "error"];
    let text = String::from_utf8_lossy(cell).to_lowercase();
    let word: String = text.chars().filter(|&c| !" -–—−.,:?!*_/\\#<>".contains(c)).collect();
    word.is_empty() || WORDS.contains(&&word[..]) || SPREADSHEET_ERRORS.contains(&cell)
}

fn truth(cell: &[u8]) -> Option<f64> {
    let is = |word: &[u8]| cell.eq_ignore_ascii_case(word);
    (is(b"true") || is(b"false")).then(|| f64::from(is(b"true")))
}
