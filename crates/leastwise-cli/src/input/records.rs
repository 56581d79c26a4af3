//! Cutting a block of text into rows, and saying why a line is not one.

use std::ops::Range;

use memchr::memrchr2;

use super::cells::{self, Broken, SPACES, bare, is_comment, shell_word};
use super::flags::SkipOrKeep;
use super::numbers::{NumberFormat, looks_like_marker};
use super::piece::{Numbering, Piece};

/// A second table's title is at most this many lines above the line that gives it away.
const TITLE_LINES: usize = 4;

/// How one file's lines are cut into rows.
#[derive(Clone, Copy)]
pub struct RowFormat {
    pub separator: u8,
    pub width: usize,
    pub totals: Option<SkipOrKeep>,
    pub comments: Option<SkipOrKeep>,
}

/// A block and its rows' cells.
pub struct Records {
    pub text: Vec<u8>,
    pub separator: u8,
    pub numbering: Numbering,
    width: usize,
    cells: Vec<Range<u32>>,
    /// The rows that are labelled as totals, unless it has been said what to do with those.
    pub totals: Vec<usize>,
    /// For each line that had separators and nothing else, the number of rows before it.
    pub empty: Vec<usize>,
    /// The record that could not be cut into a row. The rows end before it.
    bad_record: Option<BadRecord>,
}

struct BadRecord {
    start: usize,
    flaw: Flaw,
}

#[derive(Clone, Copy)]
enum Flaw {
    Quotes(Broken),
    Width(usize),
    CouldBeComment,
}

impl Records {
    /// Cuts the block into rows, as far as it can.
    pub fn split(text: Vec<u8>, numbering: Numbering, format: RowFormat) -> Self {
        let RowFormat { separator, width, .. } = format;
        let mut ranges = Vec::with_capacity(text.len() / 8);
        let mut totals = Vec::new();
        let mut empty = Vec::new();
        let mut bad_record = None;
        let mut at = 0;
        while at < text.len() {
            let known = ranges.len();
            let end = cells::split(&text, at, separator, &mut ranges);
            let row = &ranges[known..];
            let row_cells = || row.iter().map(|range| bare(cells::cell(&text, range)));
            let first = row_cells().find(|cell| !cell.is_empty());
            let is_whole = end.is_ok() && row.len() == width;
            let mut flaw = match end {
                Err(broken) => Some(Flaw::Quotes(broken)),
                Ok(_) => (!is_whole).then_some(Flaw::Width(row.len())),
            };
            if is_comment(&text[at..]) {
                // Without a space, the sign is part of an id such as #7.
                let is_spaced = text[at + 1..].starts_with(b" ");
                let has_numbers = row_cells()
                    .map(|cell| cell.strip_prefix(b"# ").unwrap_or(cell))
                    .any(NumberFormat::could_be_number);
                let could_be_row = is_whole && (has_numbers || !is_spaced);
                if !could_be_row || format.comments == Some(SkipOrKeep::Skip) {
                    ranges.truncate(known);
                    at = cells::next_line(&text, cells::line_end(&text, at));
                    continue;
                }
                flaw = (is_spaced && format.comments.is_none()).then_some(Flaw::CouldBeComment);
            }
            let is_blank = end.is_ok() && first.is_none();
            let is_total = first.is_some_and(is_total) && format.totals != Some(SkipOrKeep::Keep);
            if is_blank || (is_total && end.is_ok() && format.totals.is_some()) {
                empty.extend((is_blank && row.len() > 1).then(|| known / width));
                ranges.truncate(known);
            } else if let Some(flaw) = flaw {
                ranges.truncate(known);
                bad_record = Some(BadRecord { start: at, flaw });
                break;
            } else if is_total {
                totals.push(known / width);
            }
            at = cells::next_line(&text, end.unwrap_or(at));
        }
        Self { text, separator, numbering, width, cells: ranges, totals, empty, bad_record }
    }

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

    /// A column's cells, without their quotes and spaces.
    #[inline]
    pub fn column(&self, column: usize) -> impl Iterator<Item = &[u8]> + Clone {
        (0..self.len()).map(move |row| bare(self.cell(row, column)))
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
        self.numbering_at(self.cells[row * self.width].start as usize).first
    }

    /// Each row's line.
    pub fn lines(&self) -> impl Iterator<Item = u64> {
        let mark = self.line_mark();
        let mut numbering = self.numbering;
        let mut at = 0;
        self.cells.iter().step_by(self.width.max(1)).map(move |first| {
            let passed = &self.text[std::mem::replace(&mut at, first.start as usize)..at];
            numbering = numbering.after(memchr::memchr_iter(mark, passed).count() as u64);
            numbering.first
        })
    }

    /// The text after a bad row, in pieces of so many records.
    pub fn pieces_after(&self, bad_row: usize, records: usize) -> Vec<Piece> {
        let text = &self.text[..];
        let next_record = |at: usize| cells::next_record(text, at, self.separator);
        let bad_start = match (self.cells.get(bad_row * self.width), &self.bad_record) {
            (Some(cell), _) => cell.start as usize,
            (None, Some(record)) => record.start,
            (None, None) => text.len(),
        };
        let mut start = next_record(bad_start);
        let mut lines = self.numbering_at(start);
        let mut pieces = Vec::new();
        while start < text.len() {
            let end = (0..records).fold(start, |at, _| next_record(at));
            pieces.push(Piece::Text { text: text[start..end].to_vec(), lines });
            lines = lines.after(cells::count_lines(&text[start..end]));
            start = end;
        }
        pieces
    }

    fn numbering_at(&self, at: usize) -> Numbering {
        self.numbering.after(memchr::memchr_iter(self.line_mark(), &self.text[..at]).count() as u64)
    }

    fn line_mark(&self) -> u8 {
        if self.text.contains(&b'\n') { b'\n' } else { b'\r' }
    }

    /// The line of the record that ended the rows, if one did, and what is wrong with it.
    pub fn trouble(&self) -> Option<String> {
        let BadRecord { start, flaw } = *self.bad_record.as_ref()?;
        let cause = match flaw {
            Flaw::Quotes(Broken::OpenQuote) => "a quote opens here and is never closed".to_owned(),
            Flaw::Quotes(Broken::AfterQuote) => {
                "a quoted cell goes on after its closing quote. Double any quote within a cell"
                    .to_owned()
            }
            Flaw::CouldBeComment => {
                "this could be a comment or a row. Pass --comments skip or --comments keep"
                    .to_owned()
            }
            Flaw::Width(cells) => {
                let advice =
                    self.end_of_table(start).or_else(|| self.advice_on_width(start, cells));
                let advice = advice.map_or(String::new(), |advice| format!(". {advice}"));
                format!("the header has {} columns, but this row has {cells}{advice}", self.width)
            }
        };
        Some(format!("line {}: {cause}", self.numbering_at(start).first))
    }

    fn advice_on_width(&self, start: usize, cells: usize) -> Option<String> {
        let are_all_wider = || {
            let lines = self.lines_from(start).map(|at| self.cells_at(at).len());
            self.len() == 0 && lines.filter(|&count| count > 1).all(|count| count == cells)
        };
        let advice = match self.separator {
            SPACES => "Between spaces, a cell with spaces needs quotes and an empty one needs NA",
            _ if cells == self.width + 1 && are_all_wider() => {
                "If every row starts with a name that has no heading, pass --row-names; if a cell \
                 holds the separator, quote it"
            }
            _ if cells > self.width => "If a cell holds the separator, quote it",
            _ => return None,
        };
        Some(advice.to_owned())
    }

    /// What to do about a line that has a row's width, if it seems to be something else.
    pub fn advice_for_row(&self, row: usize, names: &[String]) -> Option<String> {
        let start = self.line_start(self.cells[row * self.width].start as usize);
        if is_comment(&self.text[start..]) {
            return Some("If it is a comment, pass --comments skip".to_owned());
        }
        let is_header = self.cells(row).map(bare).eq(names.iter().map(String::as_bytes));
        self.end_of_table(start).or_else(|| {
            let advice = "It repeats the header, so give each table as a file of its own";
            is_header.then(|| advice.to_owned())
        })
    }

    /// How to stop before the line at `start`, if it is a footer or part of a second table.
    fn end_of_table(&self, start: usize) -> Option<String> {
        let cells = self.cells_at(start);
        let filled = || cells.iter().filter(|cell| !cell.is_empty());
        let is_lone = cells.len() < self.width || (self.width > 1 && filled().count() == 1);
        let is_header = filled().count() > 1 && !filled().any(|cell| looks_like_marker(cell));
        if !self.is_prose(start) || !(is_lone || is_header) {
            return None;
        }
        // Read from its end, a file has the lines that follow before those that precede.
        let first = if self.numbering.counts_down {
            let prose = self.lines_from(start).take_while(|&at| self.is_prose(at));
            prose.last().filter(|_| is_lone || self.len() > 0)?
        } else {
            let is_last =
                || self.lines_from(start).all(|at| self.is_blank(at) || self.is_prose(at));
            let is_footer = || is_lone && start > 0 && is_last();
            self.title_above(start).or_else(|| is_footer().then_some(start))?
        };
        let line = String::from_utf8_lossy(&self.text[first..cells::line_end(&self.text, first)]);
        let opening = line.trim_start_matches([' ', '\t', '"']).chars();
        let opening: String = opening.take_while(|&c| c != '\u{fffd}').take(40).collect();
        let opening = opening.trim_end_matches([char::from(self.separator), ' ', '"']);
        (!opening.is_empty()).then(|| {
            let number = self.numbering_at(first).first;
            format!("If the table ends above line {number}, pass --stop-at {}", shell_word(opening))
        })
    }

    /// The first of the lines of prose that lead from a blank line to the one at `start`.
    fn title_above(&self, mut start: usize) -> Option<usize> {
        for _ in 0..TITLE_LINES {
            let line_break = 1 + usize::from(self.text[..start].ends_with(b"\r\n"));
            let above = self.line_start(start.checked_sub(line_break)?);
            if self.is_blank(above) {
                return Some(start);
            }
            start = Some(above).filter(|&above| self.is_prose(above))?;
        }
        None
    }

    /// Whether a line begins with words, and has no numbers that would make it a row.
    fn is_prose(&self, start: usize) -> bool {
        let cells = self.cells_at(start);
        let numbers = cells.iter().filter(|cell| NumberFormat::could_be_number(cell)).count();
        // Spaces cut a title such as "Table 2" into a word and a number.
        let most_numbers = if self.separator == SPACES { usize::from(cells.len() > 1) } else { 0 };
        let first = cells.iter().find(|cell| !cell.is_empty());
        let has_letters =
            |cell: &&[u8]| String::from_utf8_lossy(cell).contains(char::is_alphabetic);
        first.is_some_and(has_letters) && numbers <= most_numbers
    }

    fn is_blank(&self, start: usize) -> bool {
        self.cells_at(start).iter().all(|cell| cell.is_empty())
    }

    fn line_start(&self, at: usize) -> usize {
        memrchr2(b'\n', b'\r', &self.text[..at]).map_or(0, |end| end + 1)
    }

    /// Where each record begins, from the one at `start`.
    fn lines_from(&self, start: usize) -> impl Iterator<Item = usize> {
        cells::record_starts(&self.text, start, self.separator)
    }

    fn cells_at(&self, start: usize) -> Vec<&[u8]> {
        cells::bare_cells(&self.text, start, self.separator)
    }
}

#[inline]
fn is_total(label: &[u8]) -> bool {
    const LABELS: [&str; 6] = ["total", "totals", "grand total", "subtotal", "sum", "total:"];
    label[0].is_ascii_alphabetic()
        && LABELS.iter().any(|known| known.as_bytes().eq_ignore_ascii_case(label))
}
