//! What one view says about each stop.

use super::belief::MEMORY;
use super::route::{Frame, Route};

/// A stop's likelihood is e^(a·(z − `EVEN`)) times that of being elsewhere, where z is its cosine
/// in standard deviations above the median. About one stranger in a hundred reaches this z.
const EVEN: f64 = 2.5;
/// a, for a view that is as far from the last as two stops typically are. It falls with the chord
/// between them, since a view that has hardly changed says little that is new.
const SHARPNESS: f64 = 2.25;
/// Unrelated patterns' cosines have a standard deviation of about (1 − median)/√d or more. A few
/// stops may seem to have less, and are taken to have this share of it.
const LEAST_DEVIATION: f64 = 0.7;
/// The median absolute deviation of a normal distribution, in standard deviations.
const QUARTILE: f64 = 0.6745;
/// The median and the deviation are taken from no more stops than this.
const SAMPLE: usize = 512;

/// The mean deviation of past views' cosines. One view's own is too noisy.
#[derive(Clone, Debug, Default)]
pub(super) struct Background {
    sum: f64,
    weight: f64,
}

impl Background {
    /// Turns each frame's cosine into its z.
    pub fn standardize(&mut self, cosines: &mut [f64], route: &Route, is_new: bool) {
        let stops = route.stops.iter().step_by(route.stops.len().div_ceil(SAMPLE));
        let mut sample: Vec<f64> = stops.map(|&frame| cosines[frame]).collect();
        let middle = (sample.len() - 1) / 2;
        let median = *sample.select_nth_unstable_by(middle, f64::total_cmp).1;
        if is_new || self.weight == 0.0 {
            sample.iter_mut().for_each(|cosine| *cosine = (*cosine - median).abs());
            let count = sample.len();
            let deviation = *sample.select_nth_unstable_by(count / 2, f64::total_cmp).1 / QUARTILE;
            self.sum += count as f64 * deviation - self.sum / MEMORY;
            self.weight += count as f64 - self.weight / MEMORY;
        }
        let unrelated = (1.0 - median.max(0.0)) / (route.mean.len() as f64).sqrt();
        let deviation = (self.sum / self.weight).max(LEAST_DEVIATION * unrelated).max(1e-12);
        let scale = deviation.recip();
        cosines.iter_mut().for_each(|cosine| *cosine = (*cosine - median) * scale);
    }
}

/// The likelihoods of the first `count` stops, from their frames' mean z. `novelty` is the view's
/// distance from the last, as a share of the typical one.
pub(super) fn of_vague_view(frames: &[Frame], z: &[f64], count: usize, novelty: f64) -> Vec<f64> {
    let mut sums = vec![0.0; count];
    let mut sizes = vec![0.0; count];
    for (frame, z) in frames.iter().zip(z) {
        sums[frame.stop] += z;
        sizes[frame.stop] += 1.0;
    }
    let sharpness = SHARPNESS * novelty.min(1.0).sqrt();
    for (sum, size) in sums.iter_mut().zip(sizes) {
        *sum = (sharpness * (*sum / size - EVEN)).clamp(-200.0, 200.0).exp();
    }
    sums
}

/// A view that the memory recognises with this confidence needs no route to be known.
pub(super) const CLEAR: f64 = 0.9;

/// The likelihoods of the first `count` stops for such a view, which leave the route only to choose
/// among those that match about as well as the `best` cosine.
pub(super) fn of_clear_view(
    frames: &[Frame],
    cosines: &[f64],
    count: usize,
    best: f64,
) -> Vec<f64> {
    // The screen cannot tell smaller gaps from none.
    let gap = |cosine: f64| 1.001 - cosine.min(best);
    let mut likelihoods = vec![0.0_f64; count];
    for (frame, &cosine) in frames.iter().zip(cosines) {
        // Four times the gap is about as unlikely as a jump.
        let likelihood = (gap(best) / gap(cosine)).powi(10);
        likelihoods[frame.stop] = likelihoods[frame.stop].max(likelihood);
    }
    likelihoods
}
