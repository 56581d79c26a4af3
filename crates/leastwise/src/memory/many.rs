//! Answering many queries at once, and setting the threshold from their answers.

use std::borrow::Cow;

use leastwise_core::{Error, Matrix, PANEL};

use super::pattern::Pattern;
use super::search::{Finder, Room};
use super::{Match, Memory, MemoryError, QueryOptions};
use crate::Threads;

/// Fewer queries than this are faster one at a time than in a panel.
const FEWEST: usize = 4;

impl Memory {
    /// What [`Memory::query_with`] gives for each row, up to rounding, and several times faster.
    ///
    /// # Errors
    /// As [`Memory::query_with`], naming the first bad row.
    pub fn query_many(
        &mut self,
        patterns: Matrix<'_, f64>,
        options: QueryOptions,
    ) -> Result<Vec<Match>, MemoryError> {
        let (rows, columns, threads) = (patterns.rows(), patterns.columns(), self.settings.threads);
        let row = |row| patterns.row(row).collect::<Vec<_>>();
        let expected = self.dimension();
        // Measuring afresh costs about as much as d queries, and leaves fewer in doubt.
        let widest = if rows >= columns.min(self.len()) { 1.0 } else { f64::INFINITY };
        let found = self.finder(options, widest, rows)?;
        let Some((finder, room)) = found.filter(|_| expected == Some(columns)) else {
            let unknown = |index| match Pattern::new(&row(index), expected) {
                Ok(_) => Ok(Match::NOTHING),
                Err(flaw) => Err(MemoryError::Pattern { row: Some(index), flaw }),
            };
            return (0..rows).map(unknown).collect();
        };
        let work = (finder.scope.end / 4 + columns + 32) as f64 * columns as f64 / 40.0;
        let parts = threads.parts(rows as f64 * work);
        if parts == 1 || rows <= PANEL {
            return finder.answer_rows(patterns, threads, room);
        }
        let each = rows.div_ceil(parts).next_multiple_of(PANEL);
        let results = threads.map((0..rows).step_by(each).collect(), |first| {
            let (part, mut room) =
                (patterns.slice(first..rows.min(first + each)), Room::new(columns));
            let answers = finder.answer_rows(part, Threads::ONE, &mut room);
            answers.map(|answers| (answers, room.waste)).map_err(|error| error.after_rows(first))
        });
        let mut all = Vec::with_capacity(rows);
        for result in results {
            let (answers, waste) = result?;
            all.extend(answers);
            room.waste += waste;
        }
        Ok(all)
    }

    /// Sets the threshold from patterns of places that are not stored, so that on average at most
    /// `false_accept` of others like them will be accepted, and returns it.
    ///
    /// That takes at least 1/`false_accept` strangers. With fewer it rejects them all, and accepts
    /// about one in as many of the next. Calibrate again once the memory has grown much.
    ///
    /// # Errors
    /// As [`Memory::query_many`], if `false_accept` is not in [0, 1), if there are no strangers or
    /// no patterns, or if too many of the strangers are stored patterns.
    pub fn calibrate(
        &mut self,
        strangers: Matrix<'_, f64>,
        false_accept: f64,
    ) -> Result<f64, MemoryError> {
        let is_rate = (0.0..1.0).contains(&false_accept);
        Error::require(is_rate, "false_accept", false_accept, "at least 0 and below 1")?;
        let refuse = |why| Err(Error::Incompatible(why).into());
        if self.is_empty() || strangers.rows() == 0 {
            return refuse("calibrating needs stored patterns, and at least one stranger");
        }
        let none_passes = QueryOptions { threshold: Some(f64::INFINITY), skip_recent: 0 };
        let mut answers = self.query_many(strangers, none_passes)?;
        // A new stranger is as likely to take any of the n + 1 ranks among these.
        let ranks = (false_accept * (answers.len() + 1) as f64) as usize;
        let rank = ranks.clamp(1, answers.len()) - 1;
        answers.select_nth_unstable_by(rank, |a, b| b.confidence.total_cmp(&a.confidence));
        // Clear of the rounding by which a single query may differ.
        let threshold = answers[rank].confidence + 1e-10;
        if threshold > 1.0 {
            return refuse(
                "some of the strangers are stored patterns, which every threshold accepts",
            );
        }
        self.settings.threshold = threshold;
        Ok(threshold)
    }
}

impl Finder<'_> {
    fn answer_rows(
        &self,
        queries: Matrix<'_, f64>,
        threads: Threads,
        room: &mut Room,
    ) -> Result<Vec<Match>, MemoryError> {
        let (rows, dimension) = (queries.rows(), queries.columns());
        let mut answers = Vec::with_capacity(rows);
        for first in (0..rows).step_by(PANEL) {
            let panel = queries.slice(first..rows.min(first + PANEL));
            let gathered = || (0..panel.rows()).flat_map(|row| panel.row(row)).collect();
            let values: Cow<'_, [f64]> = panel.as_slice().map_or_else(gathered, Cow::from);
            let leads = (panel.rows() >= FEWEST)
                .then(|| self.metric.lead(&values, self.stored, &mut room.chunks));
            for lane in 0..panel.rows() {
                let lead = leads.as_ref().map(|leads| &leads[lane]);
                if let Some(answer) = lead.and_then(|(lead, cosine)| self.settle(lead, *cosine)) {
                    answers.push(answer);
                    continue;
                }
                let query = Pattern::new(&values[lane * dimension..][..dimension], None)
                    .map_err(|flaw| MemoryError::Pattern { row: Some(first + lane), flaw })?;
                answers.push(self.search(&query.values, threads, room).answer());
            }
        }
        Ok(answers)
    }
}
