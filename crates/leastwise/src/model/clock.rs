//! Cutting rows into steps.

use std::ops::Range;

use leastwise_core::{Decay, Error, Fault, Place, StateVisitor};

use super::time::{Stamp, Time};
use crate::rows::GivenTimes;

/// How one call's rows form steps.
#[derive(Clone, Copy)]
pub(crate) enum Stepping<'a> {
    /// All of them are one step, which ends with the call.
    Whole,
    Batches(usize),
    AtTime(f64),
    ByTime(&'a [f64]),
    /// Whoever gives these has checked their order.
    ByExactTime(&'a [Time]),
}

impl<'a> Stepping<'a> {
    /// `one_step` is for `update`.
    #[inline]
    pub fn new(times: GivenTimes<'a>, batch_size: usize, one_step: bool) -> Result<Self, Error> {
        let refuse = |why| Err(Error::Incompatible(why));
        match (times, batch_size) {
            (_, 0) => {
                Err(Error::Setting { name: "batch_size", value: 0.0, expected: "at least 1" })
            }
            (_, 2..) if one_step => {
                refuse("update takes one step; give batch_size to filter or partial_fit")
            }
            (GivenTimes::None, _) => {
                Ok(if one_step { Self::Whole } else { Self::Batches(batch_size) })
            }
            (_, 2..) => {
                refuse("give times or batch_size, not both: rows that share a time are one step")
            }
            (GivenTimes::Shared(time), _) => Ok(Self::AtTime(time)),
            (GivenTimes::Each(times), _)
                if one_step && times.windows(2).any(|pair| pair[0] < pair[1]) =>
            {
                refuse("update takes one step, so its rows share one time; filter takes several")
            }
            (GivenTimes::Each(times), _) => Ok(Self::ByTime(times)),
        }
    }

    fn is_timed(self) -> bool {
        !matches!(self, Self::Whole | Self::Batches(_))
    }

    /// The same for some of the rows.
    #[inline]
    pub fn slice(self, rows: Range<usize>) -> Self {
        match self {
            Self::ByTime(times) => Self::ByTime(&times[rows]),
            Self::ByExactTime(times) => Self::ByExactTime(&times[rows]),
            _ => self,
        }
    }
}

/// The rows of one call that belong to one step.
pub(crate) struct StepRows {
    pub rows: Range<usize>,
    /// How much older the step before has become, or `None` if this one was opened by an earlier
    /// call.
    pub elapsed: Option<f64>,
    /// Whether the next call may bring more of its rows.
    pub stays_open: bool,
}

impl StepRows {
    /// Whether it opens with these rows, and they are only one.
    #[inline]
    pub fn is_single_row(&self) -> bool {
        self.elapsed.is_some() && self.rows.len() == 1
    }

    /// How much its rows outweigh those learned before them.
    #[inline]
    pub fn growth(&self, decay: Decay) -> f64 {
        self.elapsed.map_or(1.0, |elapsed| decay.growth(elapsed))
    }
}

/// Where a model is in time. Without times, step j is at time j.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Clock {
    pub steps: u64,
    pub timed: bool,
    /// The time of the first step.
    pub start: Time,
    /// The time of the step before the latest.
    pub previous: Time,
    /// The time of the latest step.
    pub now: Time,
    /// The batch size of the latest call that had one.
    pub batch_size: u64,
    /// The rows that the latest batch still lacks.
    pub lacking: u64,
    /// Whether rows age by steps although they have times. It is a setting, and is not visited.
    pub ages_by_steps: bool,
}

impl Clock {
    /// A clock like this one before its first step.
    pub fn restarted(&self) -> Self {
        Self { ages_by_steps: self.ages_by_steps, ..Self::default() }
    }

    /// The latest step.
    #[inline]
    pub fn stamp(&self) -> Stamp {
        Stamp { step: self.steps, time: self.now }
    }

    /// The first step.
    pub fn first(&self) -> Stamp {
        Stamp { step: 1, time: self.start }
    }

    /// The exponent of λ between two steps.
    #[inline]
    pub fn age(&self, earlier: Stamp, later: Stamp) -> f64 {
        if self.ages_by_steps {
            later.step as f64 - earlier.step as f64
        } else {
            later.time.since(earlier.time)
        }
    }

    /// Whether the next call may continue the latest step.
    pub fn is_open(&self) -> bool {
        self.lacking > 0 || self.timed
    }

    /// Checks that the rows can follow those so far.
    #[inline]
    pub fn check(&self, stepping: Stepping<'_>) -> Result<(), Error> {
        if self.steps > 0 && self.timed != stepping.is_timed() {
            return Err(Error::Incompatible(if self.timed {
                "this model's earlier rows had times, so these need them too"
            } else {
                "this model's earlier rows had no times, so these cannot have them"
            }));
        }
        let times = match &stepping {
            Stepping::AtTime(time) => std::slice::from_ref(time),
            Stepping::ByTime(times) => times,
            _ => return Ok(()),
        };
        let latest = if self.steps > 0 { self.now.rounded } else { f64::MIN };
        let follows = |previous: f64, time: f64| (time >= previous) & (time < f64::INFINITY);
        let (row, previous) = match times.first() {
            Some(&first) if follows(latest, first) => {
                let last_good = count_pairs(times, follows);
                (last_good + 1, times[last_good])
            }
            _ => (0, latest),
        };
        let fault = match times.get(row) {
            None => return Ok(()),
            Some(time) if time.is_nan() => Fault::Missing,
            Some(time) if time.is_infinite() => Fault::Infinite,
            Some(&time) => Fault::Backwards { time, previous },
        };
        Err(Error::Data { row, place: Place::Time, fault })
    }

    /// Moves on to the step that begins at row `first` of a call's `rows`.
    #[inline(always)]
    pub fn next(&mut self, stepping: Stepping<'_>, first: usize, rows: usize) -> StepRows {
        let (end, time) = match stepping {
            Stepping::Whole => {
                self.lacking = 0;
                self.batch_size = if rows == 1 { 1 } else { self.batch_size };
                (rows, Time::of(self.now.rounded + 1.0))
            }
            Stepping::Batches(size) => {
                let continues = self.lacking > 0 && self.batch_size == size as u64;
                let wanted = if continues { self.lacking as usize } else { size };
                let taken = wanted.min(rows - first);
                (self.batch_size, self.lacking) = (size as u64, (wanted - taken) as u64);
                (first + taken, Time::of(self.now.rounded + if continues { 0.0 } else { 1.0 }))
            }
            Stepping::AtTime(time) => (rows, Time::of(time)),
            Stepping::ByTime(times) => (end_of_run(times, first), Time::of(times[first])),
            Stepping::ByExactTime(times) => (end_of_run(times, first), times[first]),
        };
        let elapsed = if self.steps == 0 {
            (self.start, self.timed) = (time, stepping.is_timed());
            Some(0.0)
        } else {
            (time > self.now).then(|| self.age(self.stamp(), Stamp { step: self.steps + 1, time }))
        };
        if elapsed.is_some() {
            (self.steps, self.previous, self.now) = (self.steps + 1, self.now, time);
        }
        StepRows { rows: first..end, elapsed, stays_open: end == rows && self.is_open() }
    }

    /// How many of the next `rows` to take, if about `wanted` are best. Where steps are no longer than that, the
    /// last is a whole one, which saves keeping a copy of the fit for the rest of it.
    #[inline]
    pub fn whole_steps(&self, stepping: Stepping<'_>, rows: usize, wanted: usize) -> usize {
        match stepping {
            Stepping::Batches(size) if size <= wanted && wanted < rows => {
                let lacking =
                    if self.batch_size == size as u64 { self.lacking as usize % size } else { 0 };
                wanted - (wanted - lacking) % size
            }
            _ => wanted.min(rows),
        }
    }

    /// Moves on past so many rows, and calls `found` with the step of each.
    #[inline]
    pub fn stamp_rows(
        &mut self,
        stepping: Stepping<'_>,
        rows: usize,
        mut found: impl FnMut(Stamp),
    ) {
        let mut first = 0;
        while first < rows {
            let step = self.next(stepping, first, rows).rows;
            first = step.end;
            step.for_each(|_| found(self.stamp()));
        }
    }

    /// Moves on past the first rows that are each a whole step at a time of its own, as far as
    /// there is room to note their [`StepRows::elapsed`]. Returns how many there are.
    #[inline]
    pub fn pass_singles(&mut self, stepping: Stepping<'_>, elapsed: &mut [f64]) -> usize {
        match stepping {
            Stepping::ByTime(times) => self.pass_rising(times, Time::of, elapsed),
            Stepping::ByExactTime(times) => self.pass_rising(times, |time| time, elapsed),
            _ => 0,
        }
    }

    #[inline]
    fn pass_rising<V: Copy + PartialEq>(
        &mut self,
        times: &[V],
        time: impl Fn(V) -> Time,
        elapsed: &mut [f64],
    ) -> usize {
        if self.steps == 0 || times.first().is_none_or(|&first| time(first) == self.now) {
            return 0;
        }
        // The last row's step may go on in the next call.
        let count =
            count_pairs(&times[..times.len().min(elapsed.len() + 1)], |time, next| time != next);
        let Some((first, elapsed)) = elapsed[..count].split_first_mut() else { return 0 };
        if self.ages_by_steps {
            *first = 1.0;
            elapsed.fill(1.0);
        } else {
            *first = time(times[0]).since(self.now);
            for ((gap, &earlier), &later) in elapsed.iter_mut().zip(times).zip(&times[1..]) {
                *gap = time(later).since(time(earlier));
            }
        }
        self.previous = if count > 1 { time(times[count - 2]) } else { self.now };
        (self.steps, self.now) = (self.steps + count as u64, time(times[count - 1]));
        count
    }

    /// Moves on by `steps` whole steps without times.
    #[inline]
    pub fn skip(&mut self, steps: u64) {
        self.steps += steps;
        (self.start, self.now, self.lacking) = (Time::of(1.0), Time::of(self.steps as f64), 0);
        self.previous = Time::of(self.now.rounded - 1.0);
    }

    /// The clock after the steps of `later` too.
    pub fn followed_by(&self, later: &Self) -> Self {
        let mut clock = if self.steps == 0 { *later } else { *self };
        if self.steps > 0 && later.timed {
            clock.steps += later.steps - u64::from(later.start == self.now);
            if later.start < self.start {
                clock.start = later.start;
            }
            if later.now > self.now {
                clock.previous = if later.steps > 1 { later.previous } else { self.now };
                clock.now = later.now;
            }
        } else if self.steps > 0 && later.steps > 0 {
            clock.skip(later.steps);
            (clock.batch_size, clock.lacking) = (later.batch_size, later.lacking);
        }
        clock
    }

    /// Visits the state, with `exact` as in [`Time::visit`]. Returns whether it is afterwards one
    /// that a clock could have reached.
    pub fn visit(&mut self, visitor: &mut impl StateVisitor, exact: bool) -> bool {
        visitor.count(&mut self.steps);
        visitor.flag(&mut self.timed);
        let times = [&mut self.start, &mut self.previous, &mut self.now];
        let finite = times.map(|time| time.visit(visitor, exact)) == [true; 3];
        visitor.count(&mut self.batch_size);
        visitor.count(&mut self.lacking);
        let counted = self.timed || self.now == Time::of(self.steps as f64);
        counted && self.steps < 1 << 53 && finite && self.start <= self.now
    }
}

/// Where the values that equal the one at `first` end.
#[inline]
fn end_of_run<V: PartialEq>(values: &[V], first: usize) -> usize {
    first + 1 + values[first + 1..].iter().take_while(|&value| *value == values[first]).count()
}

/// How many of the values, from the first on, pass a test together with the next.
#[inline]
fn count_pairs<V: Copy>(values: &[V], test: impl Fn(V, V) -> bool) -> usize {
    const RUN: usize = 16;
    let passes = |run: &&[V]| {
        test(run[0], run[1]) && (0..RUN).fold(true, |all, i| all & test(run[i], run[i + 1]))
    };
    // Whole runs are tested without a branch for each pair, so that the compiler can use vectors.
    let first = RUN * values.windows(RUN + 1).step_by(RUN).take_while(passes).count();
    first + values[first..].windows(2).take_while(|pair| test(pair[0], pair[1])).count()
}
