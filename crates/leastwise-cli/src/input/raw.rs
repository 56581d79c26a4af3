//! Rows that have been read and not yet parsed, which any thread may do.

use std::sync::Arc;

use super::cells::count_lines;
use super::chunk::{Chunk, Origin};
use super::piece::Piece;
use crate::failure::Failure;

/// The rows after a bad one are parsed again in pieces of this many, so that a further bad row
/// costs little, however many there are.
const RETRIED_ROWS: usize = 32;

pub type Raws = Box<dyn Iterator<Item = Result<Raw, Failure>> + Send>;

/// Parses any piece of one file, any number of times.
pub type Parser = Arc<dyn Fn(Piece) -> Chunk + Send + Sync>;

pub struct Raw {
    piece: Piece,
    pub parser: Parser,
    /// Whether it comes from a pipe, whose writer may have stopped in the middle of a line.
    pub is_live: bool,
}

impl Raw {
    pub fn new(piece: Piece, parser: Parser) -> Self {
        Self { piece, parser, is_live: false }
    }

    /// Adds a further step to the parsing.
    pub fn map(self, step: impl Fn(Chunk) -> Chunk + Send + Sync + 'static) -> Self {
        let parser = self.parser;
        Self { parser: Arc::new(move |piece| step(parser(piece))), ..self }
    }

    /// Takes off a pipe's last line if it has no line break, and returns its number.
    pub fn drop_unfinished_line(&mut self) -> Option<u64> {
        let Piece::Text { text, lines } = &mut self.piece else { return None };
        let whole = memchr::memrchr2(b'\n', b'\r', text).map_or(0, |end| end + 1);
        (self.is_live && whole < text.len()).then(|| {
            text.truncate(whole);
            lines.after(count_lines(text)).first
        })
    }

    pub fn parse(self) -> Chunk {
        (self.parser)(self.piece)
    }
}

/// What follows the bad row that has cut a chunk short.
pub fn pieces_after_bad_row(chunk: &Chunk) -> Vec<Piece> {
    match &chunk.origin {
        Origin::Text(records) => records.pieces_after(chunk.rows, RETRIED_ROWS),
        Origin::Batch(batch, numbering) => {
            let piece = |first: usize| Piece::Batch {
                batch: batch.slice(first, RETRIED_ROWS.min(batch.num_rows() - first)),
                rows: numbering.after(first as u64),
            };
            (chunk.rows + 1..batch.num_rows()).step_by(RETRIED_ROWS).map(piece).collect()
        }
    }
}
