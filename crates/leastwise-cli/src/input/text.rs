//! Turning a block of text into columns.

use std::ops::Range;
use std::sync::Arc;

use super::cells::{self, Broken, SPACES, bare};
use super::chunk::{Chunk, Heading, Origin, Texts, Use, Values};
use super::dialect::is_comment;
use super::flags::TotalRows;
use super::formulas::without_apostrophe;
use super::numbers::NumberFormat;
use super::raw::Piece;
use crate::failure::Failure;

/// A block and its rows' cells.
pub struct Records {
    pub text: Vec<u8>,
    pub separator: u8,
    first_line: u64,
    width: usize,
    cells: Vec<Range<u32>>,
    /// The rows that are labelled as totals, unless it has been said what to do with those.
    pub totals: Vec<usize>,
    /// For each line that had separators and nothing else, the number of rows before it.
    pub empty: Vec<usize>,
    /// Where the record begins that could not be cut into a row, or else the end of the text.
    split_end: usize,
}

impl Records {
    #[inline]
    pub fn cells(&self, row: usize) -> impl Iterator<Item = &[u8]> {
        self.cells[row * self.width..][..self.width]
            .iter()
            .map(|range| cells::cell(&self.text, range))
    }

    #[inline]
    pub fn cell(&self, row: usize, column: usize) -> &[u8] {
        cells::cell(&self.text, &self.cells[row * self.width + column])
    }

    /// The row as it was written, without its line break.
    #[inline]
    pub fn whole(&self, row: usize) -> &[u8] {
        let range = self.cells[row * self.width].start..self.cells[(row + 1) * self.width - 1].end;
        cells::cell(&self.text, &range)
    }

    pub fn len(&self) -> usize {
        self.cells.len() / self.width.max(1)
    }

    pub fn line(&self, row: usize) -> u64 {
        self.line_at(self.cells[row * self.width].start as usize)
    }

    /// Each row's line.
    pub fn lines(&self) -> impl Iterator<Item = u64> {
        let (mut line, mut at, mark) = (self.first_line, 0, self.line_mark());
        self.cells.iter().step_by(self.width.max(1)).map(move |first| {
            let passed = &self.text[std::mem::replace(&mut at, first.start as usize)..at];
            line += memchr::memchr_iter(mark, passed).count() as u64;
            line
        })
    }

    /// The text after a bad row, in pieces of so many records. Where quotes do not match, a record
    /// is one line.
    pub fn pieces_after(&self, bad_row: usize, records: usize) -> Vec<Piece> {
        let text = &self.text[..];
        let next_record = |at: usize| {
            let end = cells::split(text, at, self.separator, &mut Vec::new());
            cells::next_line(text, end.unwrap_or_else(|_| cells::line_end(text, at)))
        };
        let first_cell = self.cells.get(bad_row * self.width);
        let mut start = next_record(first_cell.map_or(self.split_end, |cell| cell.start as usize));
        let mut first_line = self.line_at(start);
        let mut pieces = Vec::new();
        while start < text.len() {
            let end = (0..records).fold(start, |at, _| next_record(at));
            pieces.push(Piece::Text { text: text[start..end].to_vec(), first_line });
            first_line += cells::count_lines(&text[start..end]);
            start = end;
        }
        pieces
    }

    fn line_at(&self, at: usize) -> u64 {
        self.first_line + memchr::memchr_iter(self.line_mark(), &self.text[..at]).count() as u64
    }

    fn line_mark(&self) -> u8 {
        if self.text.contains(&b'\n') { b'\n' } else { b'\r' }
    }

    /// Cuts the block into rows of `width` cells, as far as it can. An error has the line.
    pub fn split(
        (text, first_line): (Vec<u8>, u64),
        (separator, width): (u8, usize),
        totals: Option<TotalRows>,
    ) -> (Self, Option<(u64, String)>) {
        let cells = Vec::with_capacity(text.len() / 8);
        let split_end = text.len();
        let mut records = Self {
            text,
            separator,
            first_line,
            width,
            cells,
            totals: Vec::new(),
            empty: Vec::new(),
            split_end,
        };
        let (text, mut at) = (&records.text[..], 0);
        while at < text.len() {
            let known = records.cells.len();
            let end = cells::split(text, at, separator, &mut records.cells);
            let row = &records.cells[known..];
            let first = row
                .iter()
                .map(|range| bare(cells::cell(text, range)))
                .find(|cell| !cell.is_empty());
            let is_whole = end.is_ok() && row.len() == width;
            // A commented-out row is as wide as any, and cannot be told from an id such as #7.
            let is_note =
                is_comment(&text[at..]) && (!is_whole || text[at + 1..].starts_with(b" "));
            let is_blank = end.is_ok() && first.is_none();
            let is_total = first.is_some_and(is_total) && totals != Some(TotalRows::Keep);
            let end = if is_note { Ok(cells::line_end(text, at)) } else { end };
            match end {
                Ok(_) if is_note || is_blank || (is_total && totals.is_some()) => {
                    records.empty.extend((is_blank && row.len() > 1).then(|| known / width));
                    records.cells.truncate(known);
                }
                Ok(_) if is_whole => records.totals.extend(is_total.then(|| known / width)),
                _ => {
                    let cause = explain(end.map(|_| row.len()), width, separator);
                    records.cells.truncate(known);
                    records.split_end = at;
                    let line = records.line_at(at);
                    return (records, Some((line, cause)));
                }
            }
            at = cells::next_line(text, end.unwrap_or(at));
        }
        (records, None)
    }

    pub fn into_chunk(
        self,
        heading: Arc<Heading>,
        numbers: &NumberFormat,
        trouble: Option<(u64, String)>,
    ) -> Chunk {
        let (rows, mut bad_cells) = (self.len(), Vec::new());
        let columns = heading.picks.iter().map(|pick| {
            let mut cells = (0..rows).map(|row| (row, self.cell(row, pick.position)));
            let (mut values, mut texts) = (Vec::new(), Texts::default());
            let read = if pick.usage == Use::Number {
                values.reserve_exact(rows);
                cells.try_for_each(|(row, cell)| {
                    values.push(numbers.read(bare(cell)).map_err(|cause| (row, cause))?);
                    Ok(())
                })
            } else {
                cells.try_for_each(|(row, cell)| {
                    let cause = "the text is not UTF-8. Save the file as UTF-8";
                    let cell = cells::unquoted(cell);
                    let text = std::str::from_utf8(&cell).map_err(|_| (row, cause.into()))?;
                    texts.push(Some(without_apostrophe(text)).filter(|text| !text.is_empty()));
                    Ok(())
                })
            };
            bad_cells.extend(read.err().map(|(row, cause)| (row, pick.position, cause)));
            if pick.usage == Use::Number { Values::Numbers(values) } else { Values::Texts(texts) }
        });
        let columns = columns.collect();
        let trouble = trouble.map(|(line, cause)| {
            Failure::BadRow(format!("{}, line {line}: {cause}", heading.file))
        });
        let mut chunk =
            Chunk { heading: heading.clone(), rows, columns, origin: Origin::Text(self), trouble };
        for (row, position, cause) in bad_cells {
            chunk.cut(row, &heading.names[position], cause);
        }
        chunk
    }
}

#[inline]
fn is_total(label: &[u8]) -> bool {
    const LABELS: [&str; 6] = ["total", "totals", "grand total", "subtotal", "sum", "total:"];
    label[0].is_ascii_alphabetic()
        && LABELS.iter().any(|known| known.as_bytes().eq_ignore_ascii_case(label))
}

fn explain(cells: Result<usize, Broken>, width: usize, separator: u8) -> String {
    let cells = match cells {
        Ok(cells) => cells,
        Err(Broken::OpenQuote) => return "a quote opens here and is never closed".to_owned(),
        Err(Broken::AfterQuote) => {
            return "a quoted cell goes on after its closing quote. Double any quote within a cell"
                .to_owned();
        }
    };
    let advice = match separator {
        SPACES => ". Between spaces, a cell with spaces needs quotes and an empty one needs NA",
        _ if cells == width + 1 => {
            ". If every row starts with a name that has no heading, pass --row-names; if a cell \
             holds the separator, quote it"
        }
        _ => "",
    };
    format!("the header has {width} columns, but this row has {cells}{advice}")
}
