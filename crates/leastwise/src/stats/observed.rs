//! The results of a run that come from the model's observers, and not from one fit's record.

use leastwise_core::Config;

use super::needs::Needs;

/// A list that is not needed is empty. Those for rows have each output's value for each row.
#[derive(Default)]
pub(crate) struct Observed {
    /// With `coverage`: each prediction's SD, and how far its interval reaches to each side.
    pub stds: Vec<f64>,
    pub reaches: Vec<f64>,
    /// With `"auto"`: the half-life, and the coefficients, that made each prediction.
    pub half_lives: Vec<f64>,
    pub coefficients: Vec<f64>,
    /// With `robust`: each row's one weight.
    pub weights: Vec<f64>,
}

impl Observed {
    /// Makes room for a run that predicts so many rows.
    pub fn make_room(&mut self, config: &Config, needs: &Needs, predicted: usize) {
        let terms = config.shape.terms();
        let size = |list: &mut Vec<f64>, is_needed: bool, length: usize| {
            list.resize(if is_needed { length * config.shape.outputs } else { 0 }, f64::NAN);
        };
        let is_calibrated = config.coverage.is_some() && needs.leverages;
        size(&mut self.stds, is_calibrated, predicted);
        size(&mut self.reaches, is_calibrated, predicted);
        size(&mut self.half_lives, needs.half_lives, predicted);
        size(&mut self.coefficients, config.auto && needs.coefficients_before, predicted * terms);
    }
}
