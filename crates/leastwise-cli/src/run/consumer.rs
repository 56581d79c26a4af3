//! The stage of a run that takes the rows in order, and what happens there to a bad row.

use leastwise::{Table, TableError};

use super::progress::Progress;
use crate::failure::{Failure, note};
use crate::input::{Chunk, InOrder, Origin, Parser, advise, pieces_after_bad_row};
use crate::output::Destination;

pub trait Consumer: Send {
    type Made;

    /// After an error, the consumer is as it was.
    fn take(&mut self, chunk: &Chunk, table: &Table<'_>) -> Result<Self::Made, TableError>;

    /// The rows that it is to be given, unless that is all of them.
    fn select(&self, _: &Table<'_>) -> Result<Option<Vec<usize>>, TableError> {
        Ok(None)
    }

    /// The model as it is now, if a checkpoint is due. It is committed once the results of its rows
    /// are safe. Called after each chunk, and now and then while there is no input.
    fn checkpoint(&mut self) -> Result<Option<Destination>, Failure> {
        Ok(None)
    }
}

/// A function as a consumer.
pub struct Each<F>(pub F);

impl<M, F: FnMut(&Table<'_>) -> Result<M, TableError> + Send> Consumer for Each<F> {
    type Made = M;

    fn take(&mut self, _: &Chunk, table: &Table<'_>) -> Result<M, TableError> {
        self.0(table)
    }
}

/// Rows that the consumer has taken, and what it made of them.
pub struct Taken<M> {
    pub chunk: Chunk,
    pub made: M,
}

/// Gives chunks to a consumer, and counts their rows.
pub struct Feeder<'a, C> {
    pub consumer: &'a mut C,
    pub progress: Progress,
    pub in_order: InOrder,
    pub skips_bad_rows: bool,
}

impl<C: Consumer> Feeder<'_, C> {
    /// Feeds the chunk as far as its first bad row or, if those are skipped, in the parts between
    /// them. `parser` is the one that made it.
    pub fn feed(&mut self, chunk: Chunk, parser: &Parser) -> Vec<Taken<C::Made>> {
        let mut taken = Vec::new();
        let mut next = Some(chunk);
        // The earliest is last.
        let mut pieces = Vec::new();
        while let Some(mut chunk) = next {
            self.in_order.check(&mut chunk);
            let made = take_good_rows(self.consumer, &mut chunk);
            self.progress.rows += chunk.rows as u64;
            self.progress.seen += (chunk.rows - chunk.kept_rows()) as u64;
            if let Origin::Text(records) = &chunk.origin {
                self.progress.empty +=
                    records.empty.partition_point(|&before| before <= chunk.rows) as u64;
            }
            match chunk.trouble.take() {
                Some(Failure::BadRow(cause)) if self.skips_bad_rows => {
                    note(format_args!("Left out {cause}"));
                    self.progress.bad_rows += 1;
                    pieces.extend(pieces_after_bad_row(&chunk).into_iter().rev());
                }
                trouble => self.progress.failure = trouble,
            }
            taken.extend(made.map(|made| Taken { chunk, made }));
            next = pieces.pop().filter(|_| self.progress.failure.is_none()).map(&**parser);
        }
        taken
    }
}

/// Has the consumer take the chunk's rows, as far as any that it refuses.
fn take_good_rows<C: Consumer>(consumer: &mut C, chunk: &mut Chunk) -> Option<C::Made> {
    while chunk.rows > 0 {
        let taken = chunk.with_table(|table| consumer.select(table)).and_then(|kept| {
            chunk.kept = kept;
            chunk.with_table(|table| match &chunk.kept {
                Some(rows) => table.with_rows(rows, |some| consumer.take(chunk, some)),
                None => consumer.take(chunk, table),
            })
        });
        chunk.kept.take_if(|_| taken.is_err());
        let failure = match taken {
            Ok(made) => return Some(made),
            Err(TableError::Cell { row, column, cause }) if row < chunk.rows => {
                chunk.cut(row, &column, advise(chunk, row, &column, cause));
                continue;
            }
            Err(TableError::SameStep { row, column, step }) if row < chunk.rows => {
                chunk.cut(row, &column, format_args!(
                    "the saved model already has rows at {step}. If these are further rows of that \
                     step, and not the same ones, pass --continue-step. To leave them out, pass \
                     --skip-seen"
                ));
                continue;
            }
            Err(error) => Failure::of_table(&chunk.heading.file, error),
        };
        (chunk.rows, chunk.trouble) = (0, Some(failure));
    }
    None
}
