//! Reading a table's time column.

use jiff::Timestamp;
use jiff::fmt::temporal::Pieces;
use jiff::tz::Offset;

use super::decimal::Decimal;
use crate::model::Time;
use crate::regression::{Column, Table, TableError};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum TimeKind {
    Number,
    /// Dates, or datetimes without a zone.
    Naive,
    Zoned,
}

impl TimeKind {
    /// Text goes by its first value.
    pub fn of(table: &Table<'_>, name: &str) -> Result<Self, TableError> {
        let dated = |zoned| if zoned { Self::Zoned } else { Self::Naive };
        match table.get(name)? {
            Column::Numbers(_) | Column::Integers(_) | Column::Decimals(_) => Ok(Self::Number),
            Column::Durations { unit: 1.., .. } => Ok(Self::Naive),
            Column::Instants { unit: 1.., zoned, .. } => Ok(dated(zoned)),
            column @ (Column::Texts(_) | Column::Categories { .. }) => {
                let first = (0..table.rows()).find_map(|row| column.text(row));
                Ok(dated(first.and_then(parse_instant).is_some_and(|(_, zoned)| zoned)))
            }
            column => Err(TableError::Usage(format!(
                "the time column {name:?} holds {}, not numbers, dates or datetimes",
                column.holds()
            ))),
        }
    }

    /// A time as users would write it.
    pub fn show(self, time: Time) -> String {
        self.date(time.to_whole()).unwrap_or_else(|| match time.rounded {
            rounded if rounded.abs() < 1e15 => rounded.to_string(),
            _ => time.to_whole().to_string(),
        })
    }

    /// So many nanoseconds from 1970 in ISO 8601, if this kind has dates and they reach that far.
    pub fn date(self, nanoseconds: i128) -> Option<String> {
        let text = Timestamp::from_nanosecond(nanoseconds).ok()?.to_string();
        match self {
            Self::Number => None,
            Self::Naive => Some(text.trim_end_matches('Z').trim_end_matches("T00:00:00").into()),
            Self::Zoned => Some(text),
        }
    }

    fn name(self) -> &'static str {
        match self {
            Self::Number => "numbers",
            Self::Naive => "dates without a time zone",
            Self::Zoned => "datetimes with a time zone",
        }
    }
}

pub(crate) enum Times<'a> {
    Reals(&'a [f64]),
    /// Counts of a unit.
    Wholes(&'a [i64], i64),
    Parsed(Vec<Time>),
}

impl<'a> Times<'a> {
    pub fn read(table: &Table<'a>, name: &str, kind: TimeKind) -> Result<Self, TableError> {
        let differs = |given: TimeKind| {
            format!("holds {}, but the earlier rows had {}", given.name(), kind.name())
        };
        match (TimeKind::of(table, name)?, table.get(name)?) {
            (given, _) if given != kind && table.rows() > 0 => {
                Err(TableError::Usage(format!("the time column {name:?} {}", differs(given))))
            }
            (_, Column::Numbers(times)) => Ok(Self::Reals(times)),
            (_, Column::Integers(counts)) => Ok(Self::Wholes(counts, 1)),
            (_, Column::Instants { counts, unit, .. } | Column::Durations { counts, unit }) => {
                Ok(Self::Wholes(counts, unit))
            }
            (_, column) => {
                let mut latest = (None, Time::MISSING);
                let times = (0..table.rows()).map(|row| {
                    if column.text(row) != latest.0 {
                        let time = column.text(row).map(|text| parse_as(text, kind)).transpose();
                        let time = time.map_err(|cause| TableError::cell(row, name, cause))?;
                        latest = (column.text(row), time.unwrap_or(Time::MISSING));
                    }
                    Ok(latest.1)
                });
                times.collect::<Result<_, _>>().map(Self::Parsed)
            }
        }
    }

    #[inline]
    pub fn at(&self, row: usize) -> Time {
        match *self {
            Self::Reals(times) => Time::of(times[row]),
            Self::Wholes(counts, _) if counts[row] == i64::MIN => Time::MISSING,
            Self::Wholes(counts, unit) => Time::whole(counts[row], unit),
            Self::Parsed(ref times) => times[row],
        }
    }
}

fn parse_as(text: &str, kind: TimeKind) -> Result<Time, String> {
    if kind == TimeKind::Number {
        let exact = |rounded| Decimal::read(text).and_then(|number| number.time(rounded));
        let time = text.parse().map(|rounded| exact(rounded).unwrap_or(Time::of(rounded)));
        return time.map_err(|_| format!("{text:?} is not a number"));
    }
    match parse_instant(text).or_else(|| parse_period(text)) {
        Some((count, zoned)) if zoned == (kind == TimeKind::Zoned) => Ok(Time::wide(count)),
        Some(_) => Err(format!("{text:?} comes among {}", kind.name())),
        None => Err(format!(
            "{text:?} is not a date such as 2024-01-31 or 2024-01-31T09:30:00Z. Convert the column \
             to dates or numbers"
        )),
    }
}

/// The start of a month such as `2021-01`, or of a quarter such as `2021Q1`.
fn parse_period(text: &str) -> Option<(i128, bool)> {
    let (year, period) = text.trim().split_at_checked(4)?;
    let month = match period.as_bytes() {
        [b'Q', quarter @ b'1'..=b'4'] | [b'-', b'Q', quarter @ b'1'..=b'4'] => {
            3 * (quarter - b'0') - 2
        }
        [b'-', _, _] => period[1..].parse().ok()?,
        _ => return None,
    };
    parse_instant(&format!("{year}-{month:02}-01"))
}

/// The nanoseconds from 1970 to an ISO 8601 date or datetime, and whether it has an offset from
/// UTC or a zone, as in `2020-01-01T09:00[America/New_York]`.
pub fn parse_instant(text: &str) -> Option<(i128, bool)> {
    let pieces = Pieces::parse(text.trim()).ok()?;
    let local = pieces.date().to_datetime(pieces.time().unwrap_or_default());
    let offset = pieces.to_numeric_offset();
    if offset.is_none()
        && let Some(zone) = pieces.to_time_zone().ok()?
    {
        return Some((zone.to_timestamp(local).ok()?.as_nanosecond(), true));
    }
    let since = local.duration_since(Offset::UTC.to_datetime(Timestamp::UNIX_EPOCH)).as_nanos();
    let ahead = offset.map_or(0, |offset| i128::from(offset.seconds()) * 1_000_000_000);
    Some((since - ahead, offset.is_some()))
}
