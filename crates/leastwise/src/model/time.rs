//! Points in time, and the distances between them.

use jiff::tz::Offset;
use jiff::{Span, Timestamp, civil};
use leastwise_core::{StateVisitor, Window};

/// A time as the sum of two numbers, since one cannot hold today's date in nanoseconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd)]
pub(crate) struct Time {
    pub rounded: f64,
    /// What rounding has dropped.
    rest: f64,
}

impl Time {
    /// Earlier than every other time.
    pub const NEVER: Self = Self::of(f64::NEG_INFINITY);

    pub const MISSING: Self = Self::of(f64::NAN);

    #[inline]
    pub const fn of(value: f64) -> Self {
        Self { rounded: value, rest: 0.0 }
    }

    /// Exactly `count` times `unit`.
    #[inline]
    pub fn whole(count: i64, unit: i64) -> Self {
        match count.checked_mul(unit).filter(|value| value.unsigned_abs() < 1 << 62) {
            Some(value) => {
                Self { rounded: value as f64, rest: (value - value as f64 as i64) as f64 }
            }
            None => Self::wide(i128::from(count) * i128::from(unit)),
        }
    }

    pub fn wide(value: i128) -> Self {
        Self { rounded: value as f64, rest: (value - value as f64 as i128) as f64 }
    }

    /// The same, with what rounding has dropped.
    pub fn with_rest(self, rest: f64) -> Self {
        Self { rest, ..self }
    }

    /// The inverse of [`Time::whole`].
    pub fn to_whole(self) -> i128 {
        (self.rounded as i128).saturating_add(self.rest as i128)
    }

    #[inline]
    pub fn since(self, earlier: Self) -> f64 {
        (self.rounded - earlier.rounded) + (self.rest - earlier.rest)
    }

    /// The date and time of day in UTC, for a time in nanoseconds since 1970.
    pub fn civil(self) -> Option<civil::DateTime> {
        let seconds = i64::try_from(self.to_whole().div_euclid(1_000_000_000)).ok()?;
        let fraction = self.to_whole().rem_euclid(1_000_000_000) as i32;
        Some(Offset::UTC.to_datetime(Timestamp::new(seconds, fraction).ok()?))
    }

    /// The same time of day so many months later. A month's last day maps to a month's last day,
    /// and so does a day that the other month lacks.
    pub fn add_months(self, months: i64) -> Option<Self> {
        let from = self.civil()?;
        let mut to = from.checked_add(Span::new().try_months(months).ok()?).ok()?;
        if from.day() == from.days_in_month() {
            to = to.last_of_month();
        }
        Some(Self::wide(self.to_whole() + to.duration_since(from).as_nanos()))
    }

    /// The time that is exactly a duration earlier.
    #[inline]
    pub fn before(self, duration: Window) -> Self {
        match duration {
            Window::Months(months) => self.add_months(-i64::from(months)).unwrap_or(Self::NEVER),
            Window::Span(span) => Self::wide(self.to_whole().saturating_sub(span as i128)),
            Window::Steps(_) => unreachable!("steps are no duration"),
        }
    }

    /// The latest time that a window of so many months which ends now has left behind.
    #[inline(never)]
    fn last_before_months(self, months: u32) -> Self {
        let start = self.before(Window::Months(months));
        match (self.civil(), start.civil()) {
            // Several days map to a short month's last. The window must not go back as each begins.
            (Some(now), Some(civil)) if now.day() > civil.day() => {
                let rest_of_day = civil.time().duration_until(civil::Time::MAX);
                Self::wide(start.to_whole() + rest_of_day.as_nanos())
            }
            _ => start,
        }
    }

    /// Whether `span` has passed since `earlier`. Decimals count as they were written: 0.3 is 0.2
    /// after 0.1, although their difference rounds to less.
    #[inline]
    fn is_past(self, earlier: Self, span: f64) -> bool {
        let short = (span - (self.rounded - earlier.rounded)) - (self.rest - earlier.rest);
        let rounding = 2.0 * f64::EPSILON * self.rounded.abs().max(earlier.rounded.abs());
        short <= 0.0
            || (short <= rounding.min(span / 1024.0)
                && (self.rounded.fract() != 0.0 || earlier.rounded.fract() != 0.0))
    }

    /// Visits the time, with its second part if it is `exact`. Returns whether it is finite.
    pub fn visit(&mut self, visitor: &mut impl StateVisitor, exact: bool) -> bool {
        visitor.real(&mut self.rounded);
        if exact {
            visitor.real(&mut self.rest);
        }
        self.rounded.is_finite() && self.rest.abs() <= self.rounded.abs() * f64::EPSILON
    }
}

/// A step's number, from 1, and its time.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Stamp {
    pub step: u64,
    pub time: Time,
}

impl Stamp {
    /// Tells whether this is at least `length` after an earlier step. It looks at the calendar only
    /// once, however many it is asked about.
    #[inline]
    pub fn has_passed(self, length: Window) -> impl Fn(Self) -> bool {
        let last = match length {
            Window::Months(months) => self.time.last_before_months(months),
            _ => Time::NEVER,
        };
        move |earlier| match length {
            Window::Steps(steps) => self.step.saturating_sub(earlier.step) >= steps,
            Window::Span(span) => self.time.is_past(earlier.time, span),
            Window::Months(_) => earlier.time <= last,
        }
    }

    /// Whether the target of a row at `earlier` is known by now. A delay's months count forwards,
    /// where a window's count back: February's last day is known on March's last.
    #[inline]
    pub fn knows(self, earlier: Self, delay: Window) -> bool {
        match delay {
            Window::Months(months) => {
                earlier.time.add_months(months.into()).is_some_and(|due| due <= self.time)
            }
            _ => self.has_passed(delay)(earlier),
        }
    }

    /// Whether `later` could follow this.
    pub fn leads_to(&self, later: &Self) -> bool {
        self.step <= later.step && self.time <= later.time
    }
}
