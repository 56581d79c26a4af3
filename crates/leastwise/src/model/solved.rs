//! The route of fits that must each be solved, as under bounds or the lasso. The engine learns a step at a time,
//! and the fits that it passes are solved eight at once.

use std::ops::Range;

use leastwise_core::{Error, Scalar};

use super::cursor::Cursor;
use super::driver::Driver;
use super::lanes::{ByLane, Lanes};
use crate::restricted::EightOptima;
use crate::stats::predict_row;

/// Fits that do not suit this route are likely to be followed by more, so this many then go a step at a time.
const FITS_ALONE: usize = 64;

impl<T: Scalar> Driver<'_, T> {
    /// Takes the first of some fits, which determines every term, and the others up to one that does not. Returns
    /// the fit that it ends in.
    #[inline(never)]
    pub(super) fn learn_solved(
        &mut self,
        cursor: &mut Cursor<'_, T>,
        fits: Range<usize>,
        lanes: &mut Lanes<T>,
    ) -> Result<usize, Error> {
        let (schedule, restrictions) = (self.schedule, self.records.needs.restrictions.clone());
        let Some(restrictions) = &restrictions.filter(|_| !T::COMPLEX) else { return Ok(fits.end) };
        let (shape, optima) =
            (cursor.engine.config().shape, &mut **lanes.optima.get_or_insert_default());
        optima.start(
            shape,
            restrictions,
            self.records.optima(cursor.engine, restrictions, self.scratch),
        );
        if !optima.pays() {
            return self.solve_alone(cursor, fits.end);
        }
        let (mut start, mut is_determined) = (cursor.engine.clone(), true);
        while is_determined && cursor.fit < fits.end {
            let (position, mut loaded) = (cursor.position, ByLane::new());
            start.clone_from(cursor.engine);
            while !loaded.is_full() && cursor.fit < fits.end {
                is_determined = optima.load(loaded.len(), cursor.engine, restrictions);
                if !is_determined {
                    break;
                }
                loaded.push(cursor.fit);
                let next = cursor.fit + 1;
                let until =
                    if self.records.needs.after { next } else { schedule.next_predictor(next) };
                if until == next {
                    cursor.learn_one(schedule, None, &mut [], self.scratch);
                } else {
                    cursor.advance(schedule, until, None, self.scratch)?;
                }
            }
            let Some(&first) = loaded.first() else { break };
            if !optima.solve(cursor.engine, restrictions) {
                cursor.engine.clone_from(&start);
                (cursor.fit, cursor.position) = (first, position);
                self.records.describe(first, cursor.engine, self.scratch);
                return self.solve_alone(cursor, fits.end);
            }
            loaded.iter().enumerate().for_each(|(number, &fit)| self.deliver(optima, number, fit));
        }
        self.records.describe(cursor.fit, cursor.engine, self.scratch);
        if is_determined { Ok(cursor.fit) } else { self.learn_step(cursor, cursor.fit..fits.end) }
    }

    /// Takes the next few fits before the `end` a step at a time. Returns the fit that it ends in.
    fn solve_alone(&mut self, cursor: &mut Cursor<'_, T>, end: usize) -> Result<usize, Error> {
        let until = self.schedule.next_predictor(end.min(cursor.fit + FITS_ALONE));
        self.learn_steps(cursor, cursor.fit..until).map(|()| until)
    }

    /// Predicts a fit's rows from the optima with this number, and records their coefficients if those are needed.
    #[inline]
    fn deliver(&mut self, optima: &EightOptima, number: usize, fit: usize) {
        let (shape, given) = (self.records.needs.shape, &self.schedule.given);
        for figure in self.records.needs.layout.coefficients.clone().take(shape.outputs) {
            let output = figure - self.records.needs.layout.coefficients.start;
            for (term, value) in optima.coefficients(number, output).enumerate() {
                self.records.figure_mut(figure + term * shape.outputs)[fit] = value;
            }
        }
        let Some(out) = &mut self.out else { return };
        for row in self.schedule.predicted_by(fit..fit + 1) {
            let predictions = &mut out.predictions[row * shape.outputs..][..shape.outputs];
            let of_outputs = (0..shape.outputs).map(|output| optima.coefficients(number, output));
            out.determined[row] = predict_row(given, row, shape.intercept, of_outputs, predictions);
        }
    }
}
