//! Learning rows: in blocks where that is possible, and one at a time where it is not.

use super::Engine;
use crate::storage::Chunk;
use crate::{Batch, Config, Error, Growth, Learned, Outputs, Scalar};
#[cfg(not(one_lane))]
use crate::{
    kernel::{CoefficientPath, block},
    learning::blocks::{BlockScratch, Wanted, fewest_rows, scratch_chunks},
};
#[cfg(feature = "std")]
use {super::read::baseline_of, crate::Baseline};

impl<T: Scalar, B: AsRef<[Chunk]> + AsMut<[Chunk]>> Engine<T, B> {
    /// Learns the rows in order, fading before each. `out` receives each row's predictions from the
    /// fit of all the rows before it.
    ///
    /// # Panics
    /// If `growth` or `out` is too short for the batch, or the batch was checked for another shape.
    pub fn learn(
        &mut self,
        batch: &Batch<'_, T>,
        growth: Growth<'_>,
        out: Option<Outputs<'_, T>>,
        scratch: &mut [Chunk],
    ) {
        let checked = self.check_and_learn(batch, growth, out, scratch);
        debug_assert!(checked.is_ok());
    }

    /// As [`Engine::learn`], for rows that may be [unchecked](Batch::unchecked). It checks each
    /// block as it comes to it, so that a long input is fetched from memory once and not twice.
    ///
    /// # Errors
    /// As [`Batch::new`]. The rows before the bad one's block have then been learned.
    #[cfg(not(one_lane))]
    #[inline]
    pub fn check_and_learn(
        &mut self,
        batch: &Batch<'_, T>,
        growth: Growth<'_>,
        out: Option<Outputs<'_, T>>,
        scratch: &mut [Chunk],
    ) -> Result<(), Error> {
        self.learn_rows(batch, growth, Wanted { out, leverages: &mut [], path: None }, scratch)
    }

    /// As [`Engine::check_and_learn`], and gives any `path` the coefficients after each row. Unless it is empty,
    /// `leverages` receives each row's x·A⁻¹·xᴴ for the fit that predicts it.
    ///
    /// # Errors
    /// As [`Engine::check_and_learn`].
    ///
    /// # Panics
    /// If there is a path and terms drift, or if it is too short.
    #[cfg(not(one_lane))]
    #[inline]
    pub fn learn_with_path(
        &mut self,
        batch: &Batch<'_, T>,
        growth: Growth<'_>,
        out: Outputs<'_, T>,
        leverages: &mut [f64],
        path: Option<CoefficientPath<'_>>,
        scratch: &mut [Chunk],
    ) -> Result<(), Error> {
        assert!(path.is_none() || self.config.drifting == 0, "a path has one half-life");
        self.learn_rows(batch, growth, Wanted { out: Some(out), leverages, path }, scratch)
    }

    #[cfg(not(one_lane))]
    #[inline(never)]
    fn learn_rows(
        &mut self,
        batch: &Batch<'_, T>,
        growth: Growth<'_>,
        Wanted { mut out, leverages, mut path }: Wanted<'_, T>,
        scratch: &mut [Chunk],
    ) -> Result<(), Error> {
        let Config { shape, backend, .. } = self.config;
        // Each prediction needs the whole of a lasting ridge, so each step must top it up.
        let stepwise = out.is_some() && self.config.tops_up_ridge();
        let for_rows = if stepwise { scratch.len() } else { scratch_chunks::<T>(shape, false) };
        let (scratch, rest) = scratch.split_at_mut(for_rows);
        let mut learner = self.learner(scratch);
        let by_rows = stepwise || batch.len() < fewest_rows(shape) || !learner.paces.allow_blocks();
        let mut blocks = if by_rows { None } else { BlockScratch::new(shape, rest) };
        if let (Some(blocks), Growth::Steady(_)) = (&mut blocks, growth) {
            blocks.plan(growth, 0..batch.len());
        }
        let (mut first, mut may_start) = (0, out.is_none());
        while first < batch.len() {
            let left = first..batch.len();
            let mut starts = false;
            let length = match &mut blocks {
                Some(blocks) => {
                    learner.check_ahead(growth.at(first), || batch.is_learned(first));
                    starts = may_start && learner.can_start_in_block(left.len());
                    may_start &= !starts;
                    let length = blocks.next_length(&learner, left, growth, starts);
                    let level = learner.paces.list.first_mut();
                    let rows = || batch.slice(first..first + length);
                    level.map_or(length, |level| blocks.plan_level(level, &rows())).max(1)
                }
                None => left.len(),
            };
            let end = first + length;
            let rows = batch.slice(first..end).check(backend);
            let rows = rows.map_err(|error| error.after_rows(first))?;
            let mut out = out.as_mut().map(|out| out.slice(first..end, shape.outputs));
            let leverages = leverages.get_mut(first..end).unwrap_or_default();
            let blocks = blocks.as_mut().filter(|_| length >= fewest_rows(shape));
            let is_learned = blocks.is_some_and(|blocks| {
                let ahead = batch.slice(end..batch.len().min(end + block::capacity::<T>()));
                let out = out.as_mut().map(|out| out.slice(0..length, shape.outputs));
                let path = path.as_mut().map(|path| path.after(first));
                blocks.learn(&mut learner, &rows, &ahead, Wanted { out, leverages, path }, starts)
            });
            // Rows that could not start the fit together are planned again, in the usual way.
            if starts && !is_learned {
                continue;
            }
            for index in if is_learned { 0..0 } else { 0..length } {
                let growth = growth.at(first + index);
                if out.is_none() && learner.paces.list.is_empty() && !rows.is_learned(index) {
                    learner.fade(growth);
                    continue;
                }
                let learned = learner.learn_any_row(&rows, index, growth, &mut out, &mut []);
                if let Some(leverage) = leverages.get_mut(index) {
                    *leverage = learned.leverage;
                }
                if stepwise {
                    learner.top_up_ridge();
                }
                if let Some(path) = &mut path {
                    learner.write_coefficients(path.after(first + index));
                }
            }
            first = end;
        }
        learner.top_up_ridge();
        Ok(())
    }

    /// As [`Engine::learn`], for rows that may be [unchecked](Batch::unchecked). A small device takes the
    /// rows one at a time.
    ///
    /// # Errors
    /// As [`Batch::new`].
    #[cfg(one_lane)]
    pub fn check_and_learn(
        &mut self,
        batch: &Batch<'_, T>,
        growth: Growth<'_>,
        mut out: Option<Outputs<'_, T>>,
        scratch: &mut [Chunk],
    ) -> Result<(), Error> {
        let (batch, outputs) = (batch.check(self.config.backend)?, self.config.shape.outputs);
        for index in 0..batch.len() {
            let out = out.as_mut().map(|out| out.slice(0..batch.len(), outputs));
            self.learn_one(&batch, index, growth.at(index), out, &mut [], scratch);
        }
        Ok(())
    }

    /// Learns row `index` after fading by `growth`, and sets `residuals` to its recursive
    /// residuals: its errors against all the rows before it, scaled to the noise's variance.
    pub fn learn_one(
        &mut self,
        batch: &Batch<'_, T>,
        index: usize,
        growth: f64,
        mut out: Option<Outputs<'_, T>>,
        residuals: &mut [T],
        scratch: &mut [Chunk],
    ) -> Learned {
        let mut learner = self.learner(scratch);
        let learned = learner.learn_any_row(batch, index, growth, &mut out, residuals);
        learner.top_up_ridge();
        learned
    }

    /// As [`Engine::learn_one`] for each of some rows, which outweigh the one before by `growth`. `absurd` is told
    /// the row, the output and the mean of each prediction that is [absurd](Baseline::is_absurd). `baselines` is
    /// working memory, with one for each output.
    ///
    /// # Panics
    /// If terms drift.
    #[cfg(feature = "std")]
    pub fn learn_and_judge(
        &mut self,
        batch: &Batch<'_, T>,
        growth: f64,
        out: Outputs<'_, T>,
        baselines: &mut [Baseline],
        scratch: &mut [Chunk],
        mut absurd: impl FnMut(usize, usize, T),
    ) {
        assert!(self.config.drifting == 0, "a drifting fit has other baselines");
        let (learner, out) = (&mut self.learner(scratch), &mut Some(out));
        for row in 0..batch.len() {
            let (factor, sums) = (&learner.updater.factor.view(), &*learner.updater.sums);
            for (output, (baseline, known)) in
                baselines.iter_mut().zip(&*learner.withholding).enumerate()
            {
                *baseline = baseline_of(factor, sums, output, known.range, learner.always_predicts);
            }
            let leverage = learner.learn_row(batch, row, growth, out, &mut []).leverage;
            learner.top_up_ridge();
            let Some(out) = out.as_ref().filter(|out| out.determined[row]) else { continue };
            let predictions = out.predictions[row * baselines.len()..].iter();
            for (output, (baseline, &prediction)) in baselines.iter().zip(predictions).enumerate() {
                if baseline.is_absurd(prediction, || leverage) {
                    absurd(row, output, baseline.mean());
                }
            }
        }
    }

    /// Notes rows that count as learned, although a [restart](Engine::restart) is about to make
    /// learning them pointless.
    #[inline]
    pub fn pass_over(&mut self, batch: &Batch<'_, T>, scratch: &mut [Chunk]) {
        let mut learner = self.learner(scratch);
        learner.widen_ranges(batch);
        if *learner.constant.is_possible {
            learner.constant.pass_over(batch);
        }
    }

    /// Multiplies all that is known by `factor`, and keeps the coefficients. The guard takes what is
    /// left for all that there has been, so it does not undo this.
    ///
    /// # Errors
    /// If `factor` is not in (0, 1], or there is a window or a lasting ridge.
    ///
    /// Returns the factor that was applied, which is larger if so small a one would underflow.
    pub fn forget(&mut self, factor: f64, scratch: &mut [Chunk]) -> Result<f64, Error> {
        Error::require(factor > 0.0 && factor <= 1.0, "the factor", factor, "in (0, 1]")?;
        if self.config.window.is_some() {
            return Err(Error::Incompatible("a window cannot forget, as it refits from its rows"));
        } else if self.config.lasting_ridge {
            return Err(Error::Incompatible(
                "a lasting ridge cannot be forgotten, and would pull the coefficients to the prior",
            ));
        }
        let mut learner = self.learner(scratch);
        // Before the first step there is the ridge to forget, and that step still fades nothing.
        let had_started = core::mem::replace(&mut learner.updater.sums.started, true);
        let growth = learner.fade(factor.recip());
        learner.updater.sums.started = had_started;
        learner.note_forgetting(growth);
        learner.for_each_pace(|learner| learner.note_forgetting(growth));
        Ok(growth.recip())
    }

    /// As [`Engine::fade`], for a step whose rows are about to be learned. Its first row then meets
    /// the fit that predicted it, as in [`Engine::learn_one`], and a lasting ridge is restored after that.
    pub fn fade_before_rows(&mut self, growth: f64, scratch: &mut [Chunk]) {
        self.learner(scratch).fade(growth);
    }

    /// Opens a step: from now on, rows outweigh those so far by a further `growth`. Terms that drift
    /// fade further only as rows come, by their [spacing](Batch::spaced).
    pub fn fade(&mut self, growth: f64, scratch: &mut [Chunk]) {
        let mut learner = self.learner(scratch);
        learner.fade(growth);
        learner.top_up_ridge();
    }
}
