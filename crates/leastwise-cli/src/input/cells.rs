//! Cutting text into records and cells, without copying it.

use std::borrow::Cow;
use std::ops::Range;

use memchr::{memchr, memchr2, memchr3};

/// Stands for any run of spaces and tabs.
pub const SPACES: u8 = b' ';

pub const SPREADSHEET_ERRORS: [&[u8]; 7] =
    [b"#N/A", b"#DIV/0!", b"#VALUE!", b"#REF!", b"#NUM!", b"#NAME?", b"#NULL!"];

/// Why the text at some place is not a record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Broken {
    /// The text ends inside a quoted cell.
    OpenQuote,
    /// A closing quote is followed by more of its cell.
    AfterQuote,
}

/// Appends the cells of the record that begins at `at`, with their quotes and spaces. Returns where
/// it ends: at a CR, an LF or the end of the text.
#[inline]
pub fn split(
    text: &[u8],
    mut at: usize,
    separator: u8,
    cells: &mut Vec<Range<u32>>,
) -> Result<usize, Broken> {
    let is_padding = |byte: u8| byte == b' ' || (byte == b'\t' && separator != b'\t');
    let skip = |at: usize| at + text[at..].iter().take_while(|&&byte| is_padding(byte)).count();
    let is_end = |at: usize| matches!(text.get(at), None | Some(b'\n' | b'\r'));
    loop {
        let first = skip(at);
        let end = if separator == SPACES && is_end(first) {
            return Ok(first);
        } else if text.get(first) == Some(&b'"') {
            let closed = closing_quote(text, first).ok_or(Broken::OpenQuote)? + 1;
            let end = if separator == SPACES { closed } else { skip(closed) };
            if !is_end(end) && text[end] != separator && !is_padding(text[end]) {
                return Err(Broken::AfterQuote);
            }
            end
        } else if separator == SPACES {
            first + text[first..].iter().take_while(|byte| !b" \t\r\n".contains(byte)).count()
        } else {
            memchr3(separator, b'\n', b'\r', &text[first..])
                .map_or(text.len(), |length| first + length)
        };
        cells.push(if separator == SPACES { first } else { at } as u32..end as u32);
        if is_end(end) {
            return Ok(end);
        }
        at = end + 1;
    }
}

fn closing_quote(text: &[u8], opening: usize) -> Option<usize> {
    let mut at = opening + 1;
    loop {
        at += memchr(b'"', &text[at..])?;
        if text.get(at + 1) != Some(&b'"') {
            return Some(at);
        }
        at += 2;
    }
}

/// Where the line that `at` is in ends.
pub fn line_end(text: &[u8], at: usize) -> usize {
    memchr2(b'\n', b'\r', &text[at..]).map_or(text.len(), |length| at + length)
}

/// Where the next line begins, after one that ends at `end`.
#[inline]
pub fn next_line(text: &[u8], end: usize) -> usize {
    text.len().min(end + 1 + usize::from(text[end..].starts_with(b"\r\n")))
}

/// Where the record after the one at `at` begins. Where quotes do not match, a record is one line.
pub fn next_record(text: &[u8], at: usize, separator: u8) -> usize {
    let end = split(text, at, separator, &mut Vec::new());
    next_line(text, end.unwrap_or_else(|_| line_end(text, at)))
}

/// Where each record begins, from the one at `start`.
pub fn record_starts(text: &[u8], start: usize, separator: u8) -> impl Iterator<Item = usize> {
    std::iter::successors(Some(start), move |&at| Some(next_record(text, at, separator)))
        .take_while(|&at| at < text.len())
}

/// The cells of the record at `at`, without their quotes and spaces, as far as any broken quote.
pub fn bare_cells(text: &[u8], at: usize, separator: u8) -> Vec<&[u8]> {
    let mut ranges = Vec::new();
    let _ = split(text, at, separator, &mut ranges);
    ranges.iter().map(|range| bare(cell(text, range))).collect()
}

/// Whether a line starts with `#`, and not as a spreadsheet's `#N/A` or `#DIV/0!` does.
#[inline]
pub fn is_comment(line: &[u8]) -> bool {
    line.starts_with(b"#") && !SPREADSHEET_ERRORS.iter().any(|error| line.starts_with(error))
}

/// The line breaks in the text, whichever of LF, CRLF and CR it uses.
pub fn count_lines(text: &[u8]) -> u64 {
    let feeds = memchr::memchr_iter(b'\n', text).count();
    let returns = match feeds {
        0 => memchr::memchr_iter(b'\r', text).count(),
        _ => usize::from(text.ends_with(b"\r")),
    };
    (feeds + returns) as u64
}

#[inline]
pub fn cell<'a>(text: &'a [u8], range: &Range<u32>) -> &'a [u8] {
    &text[range.start as usize..range.end as usize]
}

/// A cell without the spaces and quotes around it. Quotes within it are still doubled.
#[inline]
pub fn bare(cell: &[u8]) -> &[u8] {
    match cell.trim_ascii() {
        [b'"', inner @ .., b'"'] => inner.trim_ascii(),
        cell => cell,
    }
}

/// What a cell says.
#[inline]
pub fn unquoted(cell: &[u8]) -> Cow<'_, [u8]> {
    let inner = bare(cell);
    if inner.len() == cell.len() || !cell.trim_ascii().starts_with(b"\"") || !inner.contains(&b'"')
    {
        return inner.into();
    }
    let mut is_second = false;
    let kept = inner.iter().filter(|&&byte| {
        is_second = byte == b'"' && !is_second;
        byte != b'"' || is_second
    });
    kept.copied().collect()
}

/// The start of a cell, for a message.
pub fn shown(cell: &[u8]) -> String {
    String::from_utf8_lossy(&cell[..cell.len().min(160)]).chars().take(40).collect()
}

/// The text in quotes, as a shell needs it.
pub fn shell_word(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}
