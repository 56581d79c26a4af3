//! The sections of a model file that hold what a model has learned.

use leastwise_core::{Scalar, StateVisitor};

use super::state::Model;
use crate::model_file::Part;

impl<T: Scalar> Model<T> {
    /// Visits everything learned, which takes at most `words` words. Each time takes two if it is
    /// `exact`. An error names the part that is afterwards invalid.
    #[inline(never)]
    pub fn visit(
        &mut self,
        visitor: &mut impl StateVisitor,
        words: usize,
        exact: bool,
    ) -> Result<(), Part> {
        let require = |valid, part| if valid == Some(true) { Ok(()) } else { Err(part) };
        let is_delayed = self.is_delayed();
        let Self { engine, opening, clock, queue, observers, screens, entered: _, min_rows: _ } =
            self;
        let ranges = visitor
            .section(b"rng", |visitor| screens.iter_mut().all(|screen| screen.visit(visitor)));
        require(ranges.or(Some(true)), "range of the targets")?;
        require(visitor.section(b"clk", |visitor| clock.visit(visitor, exact)), "clock")?;
        require(visitor.section(b"fit", |visitor| engine.visit_state(visitor)), "fit")?;
        require(Some(engine.visit_sections(visitor)), "fit")?;
        if clock.is_open() && !is_delayed {
            let opening = opening.get_or_insert_with(|| Box::new(engine.clone()));
            require(visitor.section(b"opn", |visitor| opening.visit_state(visitor)), "open step")?;
            require(Some(opening.visit_sections(visitor)), "open step")?;
        }
        if let Some(queue) = queue.as_mut().filter(|_| engine.config().window.is_some()) {
            let rows = visitor.section(b"win", |visitor| {
                queue.visit_window(visitor, words, exact, engine.config(), clock)
            });
            require(rows, "rows in the window")?;
        }
        let is_open = clock.is_open() && !is_delayed;
        observers.as_mut().map_or(Ok(()), |all| all.visit(visitor, words, clock, is_open))
    }
}
