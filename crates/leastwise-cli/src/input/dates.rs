//! Reading the text of a time column as numbers, or as dates in the usual spellings.

use jiff::civil::{self, Date};
use jiff::fmt::strtime::BrokenDownTime;
use leastwise::parse_instant;

use super::cells::shown;
use super::chunk::{Texts, Values};
use super::numbers::NumberFormat;

/// Spellings that can be read in only one way. Four-digit years come before two-digit ones.
const PLAIN: [&str; 22] = [
    "%Y-%m-%d",
    "%Y/%m/%d",
    "%Y.%m.%d",
    "%d.%m.%Y",
    "%d %b %Y",
    "%d %B %Y",
    "%d-%b-%Y",
    "%d/%b/%Y",
    "%b %d, %Y",
    "%B %d, %Y",
    "%b %d %Y",
    "%B %d %Y",
    "%d%b%Y",
    "%Y-%b-%d",
    "%a, %d %b %Y",
    "%d.%m.%y",
    "%d-%b-%y",
    "%d %b %y",
    "%Y-%m",
    "%Y/%m",
    "%b %Y",
    "%B %Y",
];
const DAY_FIRST: [&str; 4] = ["%d/%m/%Y", "%d-%m-%Y", "%d/%m/%y", "%d-%m-%y"];
const MONTH_FIRST: [&str; 4] = ["%m/%d/%Y", "%m-%d-%Y", "%m/%d/%y", "%m-%d-%y"];
const CLOCKS: [&str; 5] = ["%I:%M:%S%.f %p", "%I:%M %p", "%H:%M:%S%.f", "%H:%M", "%H.%M.%S"];
const ZONES: [&str; 3] = ["%:z", "%z", "%:::z"];
pub const COMPACT: &str = "%Y%m%d";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    DayFirst,
    MonthFirst,
}

/// How the time column is written.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum TimeFormat {
    Numbers,
    /// The order is for dates such as 01/02/2024, and is `None` until something settles it.
    Dates(Option<Order>),
    /// In the manner of strptime.
    Given(String),
}

/// Nanoseconds from 1970, and whether there was a zone.
type Instant = (i128, bool);

impl Order {
    fn read(self, text: &str) -> Option<Instant> {
        let formats = if self == Self::DayFirst { DAY_FIRST } else { MONTH_FIRST };
        formats.into_iter().find_map(|format| read_with(format, text))
    }

    /// The order that a date shows by being impossible in the other.
    pub fn shown_by(text: &str) -> Option<Self> {
        match (Self::DayFirst.read(text), Self::MonthFirst.read(text)) {
            (Some(_), None) => Some(Self::DayFirst),
            (None, Some(_)) => Some(Self::MonthFirst),
            _ => None,
        }
    }

    pub fn matters_for(text: &str) -> bool {
        Self::DayFirst.read(text).or(Self::MonthFirst.read(text)).is_some()
    }
}

pub fn is_compact_date(text: &str) -> bool {
    let date = Date::strptime(COMPACT, text).ok().filter(|_| text.len() == COMPACT.len() + 2);
    date.is_some_and(|date| (1800..2200).contains(&date.year()))
}

impl TimeFormat {
    /// The times, as far as the first that cannot be read, and then its row and the cause.
    pub fn read(&self, texts: &Texts, numbers: &NumberFormat) -> (Values, Option<(usize, String)>) {
        let texts =
            || texts.iter().map(|text| text.filter(|text| !numbers.is_missing(text.as_bytes())));
        if *self == Self::Numbers {
            let whole = texts().map(|text| text.map_or(Some(i64::MIN), |text| text.parse().ok()));
            if let Some(counts) = whole.collect() {
                return (Values::Integers(counts), None);
            }
            let (values, trouble) =
                until_trouble(texts().map(|text| numbers.read(text.unwrap_or("").as_bytes())));
            return (Values::Numbers(values), trouble);
        }
        let (mut latest, mut zoned, mut format) = (None, None, 0);
        let (instants, trouble) = until_trouble(texts().map(|text| {
            let Some(text) = text else { return Ok(None) };
            let instant = match latest {
                Some((known, instant)) if known == text => instant,
                _ => self.instant(text, &mut format)?,
            };
            latest = Some((text, instant));
            if *zoned.get_or_insert(instant.1) != instant.1 {
                return Err(format!(
                    "{text:?} and the times before it must all have a zone, or none"
                ));
            }
            Ok(Some(instant.0))
        }));
        // Nanoseconds in 64 bits reach only from 1677 to 2262.
        let is_near = instants.iter().flatten().all(|&count| i64::try_from(count).is_ok());
        let unit = if is_near { 1 } else { 1000 };
        let count = |count: i128| if is_near { count as i64 } else { (count / 1000) as i64 };
        let counts = instants.into_iter().map(|instant| instant.map_or(i64::MIN, count)).collect();
        (Values::Instants { counts, unit, zoned: zoned.unwrap_or(false) }, trouble)
    }

    /// `latest` is the plain format that worked last, and is tried first.
    fn instant(&self, text: &str, latest: &mut usize) -> Result<Instant, String> {
        let quoted = || shown(text.as_bytes());
        let order = match self {
            Self::Given(format) => {
                let time =
                    BrokenDownTime::parse(format, text).ok().and_then(|time| instant(&time, &time));
                return time
                    .ok_or_else(|| format!("{:?} does not have the format {format:?}", quoted()));
            }
            Self::Dates(order) => *order,
            Self::Numbers => None,
        };
        let mut plain = || {
            let mut formats = [*latest].into_iter().chain(0..PLAIN.len());
            formats.find_map(|index| read_with(PLAIN[index], text).inspect(|_| *latest = index))
        };
        let clock_only = || read_clock(&BrokenDownTime::from(civil::date(1970, 1, 1)), text);
        let found = parse_instant(text)
            .or_else(|| order?.read(text))
            .or_else(&mut plain)
            .or_else(clock_only);
        found.ok_or_else(|| match order {
            None if Order::matters_for(text) => format!(
                "nothing shows whether {text:?} has its day or its month first. Pass --day-first \
                 or --month-first"
            ),
            Some(order) if Order::matters_for(text) => format!(
                "{text:?} is not a date with its {} first, as the others are taken to be",
                if order == Order::DayFirst { "day" } else { "month" }
            ),
            _ => format!(
                "{:?} is not a date in a known spelling. Give it with --date-format",
                quoted()
            ),
        })
    }
}

fn until_trouble<V>(
    values: impl Iterator<Item = Result<V, String>>,
) -> (Vec<V>, Option<(usize, String)>) {
    let mut trouble = None;
    let read = values
        .enumerate()
        .map_while(|(row, value)| value.map_err(|cause| trouble = Some((row, cause))).ok());
    (read.collect(), trouble)
}

/// A date in this format, with any time of day after it.
fn read_with(format: &str, text: &str) -> Option<Instant> {
    let (date, length) = BrokenDownTime::parse_prefix(format, text).ok()?;
    // %Y would take the 24 of 01/02/24, or its 01.
    date.year().filter(|&year| year >= 1000)?;
    match text[length..].strip_prefix([' ', 'T', ',', '_', ':']).filter(|_| date.day().is_some()) {
        Some(clock) => read_clock(&date, clock.trim_start()),
        None => instant(&date, &date).filter(|_| length == text.len()),
    }
}

fn read_clock(date: &BrokenDownTime, text: &str) -> Option<Instant> {
    CLOCKS.into_iter().find_map(|format| {
        let (mut clock, length) = BrokenDownTime::parse_prefix(format, text).ok()?;
        clock.set_offset(match text[length..].trim_start() {
            "" => None,
            "Z" | "UTC" | "GMT" => Some(jiff::tz::Offset::UTC),
            zone => Some(
                ZONES
                    .into_iter()
                    .find_map(|format| BrokenDownTime::parse(format, zone).ok()?.offset())?,
            ),
        });
        instant(date, &clock)
    })
}

/// A month without a day is its first.
fn instant(date: &BrokenDownTime, clock: &BrokenDownTime) -> Option<Instant> {
    if let Some(timestamp) = date.timestamp() {
        return Some((timestamp.as_nanosecond(), true));
    }
    let first = || Date::new(date.year()?, date.month().unwrap_or(1), 1).ok();
    let day = if date.day().is_some() || date.day_of_year().is_some() {
        date.to_date().ok()?
    } else {
        first()?
    };
    let local = day.to_datetime(clock.to_time().ok()?);
    let since = local.duration_since(civil::date(1970, 1, 1).into()).as_nanos();
    let ahead = clock.offset().map_or(0, |offset| i128::from(offset.seconds()) * 1_000_000_000);
    Some((since - ahead, clock.offset().is_some()))
}
