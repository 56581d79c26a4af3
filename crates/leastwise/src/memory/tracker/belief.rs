//! Where the agent may be: a hidden Markov model whose state is a stop and a direction, or else
//! somewhere that is not stored.

use crate::memory::pattern::dot;

/// The chances of moving on by 0, 1, 2 and 3 stops between views, before any have been seen.
const STEPS: [f64; 4] = [0.2, 0.55, 0.2, 0.05];
/// How many views those chances count for, beside the agent's own pace.
const STEPS_WEIGHT: f64 = 10.0;
/// The chance of a change of course: turning round, leaving the route or joining it.
const CHANGE: f64 = 0.01;
/// The chance of leaving and joining elsewhere at once.
const JUMP: f64 = 0.001;
/// What is learned from past views fades over this many.
pub(super) const MEMORY: f64 = 100.0;
/// An answer is right if it is within this many stops.
pub(super) const TOLERANCE: usize = 2;

#[derive(Clone, Debug, Default)]
pub(super) struct Belief {
    /// The chances of being at each stop and going forwards. What they and `backwards` leave of 1
    /// is the chance of being elsewhere.
    forwards: Vec<f64>,
    backwards: Vec<f64>,
    /// How many steps of each length the agent has lately taken.
    steps: [f64; STEPS.len()],
}

impl Belief {
    /// The chance of being at a stop.
    #[inline]
    pub fn at(&self, stop: usize) -> f64 {
        self.forwards[stop] + self.backwards[stop]
    }

    pub fn len(&self) -> usize {
        self.forwards.len()
    }

    /// Makes it about the first `count` stops.
    pub fn resize(&mut self, count: usize) {
        self.forwards.resize(count, 0.0);
        self.backwards.resize(count, 0.0);
    }

    /// Keeps only these stops, in this order.
    pub fn select(&mut self, stops: &[usize]) {
        for chances in [&mut self.forwards, &mut self.backwards] {
            *chances = stops.iter().map(|&stop| chances.get(stop).map_or(0.0, |p| *p)).collect();
        }
    }

    /// Moves on by one view, which has these likelihoods at the stops and `elsewhere`.
    pub fn update(&mut self, likelihoods: &[f64], elsewhere: f64) {
        let count = self.len();
        let weight = STEPS_WEIGHT + self.steps.iter().sum::<f64>();
        let pace: [f64; STEPS.len()] =
            std::array::from_fn(|step| (STEPS_WEIGHT * STEPS[step] + self.steps[step]) / weight);
        let on_route: f64 = (0..count).map(|stop| self.at(stop)).sum();
        let joining = (CHANGE * (1.0 - on_route).max(0.0) + JUMP * on_route) / (2 * count) as f64;

        let mut forwards = vec![0.0; count];
        let mut backwards = vec![0.0; count];
        let mut taken = [0.0; STEPS.len()];
        for (step, pace) in pace.iter().enumerate().take(count) {
            let chance = pace * (1.0 - CHANGE - JUMP);
            let reach = count - step;
            taken[step] =
                shift(&self.forwards, chance, &mut forwards[step..], &likelihoods[step..])
                    + shift(&self.backwards[step..], chance, &mut backwards[..reach], likelihoods);
        }

        let mut prior = 0.0;
        let mut total = 0.0;
        for ((ahead, back), likelihood) in forwards.iter_mut().zip(&mut backwards).zip(likelihoods)
        {
            let turning = CHANGE * (*ahead - *back);
            prior += *ahead + *back + 2.0 * joining;
            *ahead = (*ahead - turning + joining) * likelihood;
            *back = (*back + turning + joining) * likelihood;
            total += *ahead + *back;
        }
        // Whatever has walked off either end is elsewhere too.
        let scale = (total + (1.0 - prior).max(0.0) * elsewhere).recip();
        forwards.iter_mut().chain(&mut backwards).for_each(|chance| *chance *= scale);
        self.forwards = forwards;
        self.backwards = backwards;
        for (steps, taken) in self.steps.iter_mut().zip(taken) {
            *steps += taken * scale - *steps / MEMORY;
        }
    }

    /// The stops within [`TOLERANCE`] of one.
    pub fn around(&self, stop: usize) -> std::ops::Range<usize> {
        stop.saturating_sub(TOLERANCE)..self.len().min(stop + TOLERANCE + 1)
    }

    /// The stop with the most belief around it, where nearer belief counts for more.
    pub fn likeliest(&self) -> usize {
        let mut best = 0;
        let mut most = 0.0;
        for stop in 0..self.len() {
            let near =
                |other: usize| (TOLERANCE + 1 - other.abs_diff(stop)) as f64 * self.at(other);
            let support: f64 = self.around(stop).map(near).sum();
            if support > most {
                best = stop;
                most = support;
            }
        }
        best
    }
}

/// Adds `chance` times `from` to `to`, and returns the likelihood that what it added will meet.
fn shift(from: &[f64], chance: f64, to: &mut [f64], likelihoods: &[f64]) -> f64 {
    let count = to.len();
    to.iter_mut().zip(from).for_each(|(to, from)| *to += chance * from);
    chance * dot(&from[..count], &likelihoods[..count])
}
