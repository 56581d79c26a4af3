//! Cutting rows into steps.

use std::ops::Range;

use leastwise_core::{Error, Fault, Place, StateVisitor};

use crate::rows::Times;

/// How one call's rows form steps.
#[derive(Clone, Copy)]
pub(super) enum Stepping<'a> {
    /// All of them are one step, which ends with the call.
    Whole,
    Batches(usize),
    AtTime(f64),
    ByTime(&'a [f64]),
}

impl<'a> Stepping<'a> {
    /// `one_step` is for `update`.
    #[inline]
    pub fn new(times: Times<'a>, batch_size: usize, one_step: bool) -> Result<Self, Error> {
        let refuse = |why| Err(Error::Incompatible(why));
        match (times, batch_size) {
            (_, 0) => {
                Err(Error::Setting { name: "batch_size", value: 0.0, expected: "at least 1" })
            }
            (_, 2..) if one_step => {
                refuse("update takes one step; give batch_size to filter or partial_fit")
            }
            (Times::None, _) => Ok(if one_step { Self::Whole } else { Self::Batches(batch_size) }),
            (_, 2..) => {
                refuse("give times or batch_size, not both: rows that share a time are one step")
            }
            (Times::Shared(time), _) => Ok(Self::AtTime(time)),
            (Times::Each(times), _)
                if one_step && times.windows(2).any(|pair| pair[0] < pair[1]) =>
            {
                refuse("update takes one step, so its rows share one time; filter takes several")
            }
            (Times::Each(times), _) => Ok(Self::ByTime(times)),
        }
    }

    fn is_timed(self) -> bool {
        matches!(self, Self::AtTime(_) | Self::ByTime(_))
    }
}

/// The rows of one call that belong to one step.
pub(super) struct Step {
    pub rows: Range<usize>,
    /// The time since the step before, or `None` if this one was opened by an earlier call.
    pub elapsed: Option<f64>,
    /// Whether the next call may bring more of its rows.
    pub stays_open: bool,
}

/// Where a model is in time. Without times, step j is at time j.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Clock {
    pub steps: u64,
    pub timed: bool,
    /// The time of the first step.
    pub start: f64,
    /// The time of the step before the latest.
    pub previous: f64,
    /// The time of the latest step.
    pub now: f64,
    /// The batch size of the latest call that had one.
    pub batch_size: u64,
    /// The rows that the latest batch still lacks.
    pub lacking: u64,
}

impl Clock {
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
        let mut previous = if self.steps > 0 { self.now } else { f64::MIN };
        for (row, &time) in times.iter().enumerate() {
            let fault = match time {
                _ if time >= previous && time.is_finite() => {
                    previous = time;
                    continue;
                }
                _ if time.is_nan() => Fault::Missing,
                _ if time.is_infinite() => Fault::Infinite,
                _ => Fault::Backwards { time, previous },
            };
            return Err(Error::Data { row, place: Place::Time, fault });
        }
        Ok(())
    }

    /// Moves on to the step that begins at row `first` of a call's `rows`.
    #[inline]
    pub fn next(&mut self, stepping: Stepping<'_>, first: usize, rows: usize) -> Step {
        let (end, time) = match stepping {
            Stepping::Whole => {
                self.lacking = 0;
                (rows, self.now + 1.0)
            }
            Stepping::Batches(size) => {
                let continues = self.lacking > 0 && self.batch_size == size as u64;
                let wanted = if continues { self.lacking as usize } else { size };
                let taken = wanted.min(rows - first);
                (self.batch_size, self.lacking) = (size as u64, (wanted - taken) as u64);
                (first + taken, self.now + if continues { 0.0 } else { 1.0 })
            }
            Stepping::AtTime(time) => (rows, time),
            Stepping::ByTime(times) => {
                let shared = times[first + 1..].iter().take_while(|&&time| time == times[first]);
                (first + 1 + shared.count(), times[first])
            }
        };
        let elapsed = if self.steps == 0 {
            (self.start, self.timed) = (time, stepping.is_timed());
            Some(0.0)
        } else {
            (time > self.now).then_some(time - self.now)
        };
        if elapsed.is_some() {
            (self.steps, self.previous, self.now) = (self.steps + 1, self.now, time);
        }
        Step { rows: first..end, elapsed, stays_open: end == rows && self.is_open() }
    }

    /// Moves on by `steps` whole steps without times.
    #[inline]
    pub fn skip(&mut self, steps: u64) {
        self.steps += steps;
        (self.start, self.now, self.lacking) = (1.0, self.steps as f64, 0);
        self.previous = self.now - 1.0;
    }

    /// Visits the state. Returns whether it is afterwards one that a clock could have reached.
    pub fn visit(&mut self, visitor: &mut impl StateVisitor) -> bool {
        visitor.count(&mut self.steps);
        visitor.flag(&mut self.timed);
        visitor.real(&mut self.start);
        visitor.real(&mut self.previous);
        visitor.real(&mut self.now);
        visitor.count(&mut self.batch_size);
        visitor.count(&mut self.lacking);
        let counted = self.timed || self.now == self.steps as f64;
        counted
            && self.steps < 1 << 53
            && [self.start, self.previous, self.now].iter().all(|time| time.is_finite())
            && self.start <= self.now
    }
}
