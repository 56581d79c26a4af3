//! Cutting many records at once. Cells are too short for a search of each to pay, so one pass
//! finds every byte that matters.

use std::ops::Range;

use crate::input::cells::{self, Broken, SPACES};

/// The bytes that one mask covers.
const WINDOW: usize = u64::BITS as usize;

/// A cursor over a text's separators, line breaks and quotes.
pub struct Marks<'a> {
    text: &'a [u8],
    separator: u8,
    /// Where the window starts.
    start: usize,
    /// A bit for each mark of the window that is still to come.
    mask: u64,
}

impl<'a> Marks<'a> {
    pub fn new(text: &'a [u8], separator: u8) -> Self {
        Self { text, separator, start: 0, mask: mask(text, separator) }
    }

    /// Does what [`cells::split`] does, and leaves the rest of a record to it from the first cell
    /// with a quote. Records must be taken in order.
    #[inline]
    pub fn split(&mut self, mut at: usize, cells: &mut Vec<Range<u32>>) -> Result<usize, Broken> {
        if self.separator != SPACES {
            self.skip_to(at);
            while let Some(end) = self.next().filter(|&end| self.text[end] != b'"') {
                cells.push(at as u32..end as u32);
                if self.text[end] != self.separator {
                    return Ok(end);
                }
                at = end + 1;
            }
        }
        cells::split(self.text, at, self.separator, cells)
    }

    #[inline]
    fn skip_to(&mut self, at: usize) {
        if (self.start..self.start + WINDOW).contains(&at) {
            self.mask &= u64::MAX << (at - self.start);
        } else {
            self.start = at;
            self.mask = mask(&self.text[at..], self.separator);
        }
    }

    #[inline]
    fn next(&mut self) -> Option<usize> {
        while self.mask == 0 {
            self.mask = mask(self.text.get(self.start + WINDOW..)?, self.separator);
            self.start += WINDOW;
        }
        let place = self.start + self.mask.trailing_zeros() as usize;
        self.mask &= self.mask - 1;
        Some(place)
    }
}

/// A bit for each mark in the text's first window. Less than a whole window is given no marks.
#[inline]
fn mask(text: &[u8], separator: u8) -> u64 {
    /// Multiplying by this brings the lowest bits of a word's bytes together in its top byte.
    const GATHER: u64 = 0x0102_0408_1020_4080;
    let Some(window) = text.first_chunk::<WINDOW>() else { return 0 };
    // With no branch in it, this compiles to vector comparisons.
    let mut flags = [0; WINDOW];
    for (flag, &byte) in flags.iter_mut().zip(window) {
        *flag = u8::from((byte == separator) | (byte == b'\n') | (byte == b'\r') | (byte == b'"'));
    }
    let words = flags.as_chunks().0.iter().map(|&bytes| u64::from_le_bytes(bytes));
    words.rev().fold(0, |mask, word| mask << 8 | word.wrapping_mul(GATHER) >> 56)
}
