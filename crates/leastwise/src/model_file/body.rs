//! The body of a model file: little-endian words, in sections that may hold further sections.

use std::collections::{BTreeMap, VecDeque};
use std::mem;

use leastwise_core::StateVisitor;

use super::error::FileError;

pub(super) const WORD: usize = 8;

/// A section starts with one word: its tag, and then the number of words that follow in 5 bytes.
type Tag = [u8; 3];

/// Appends words to a file.
pub(crate) struct Writer(pub(super) Vec<u8>);

impl Writer {
    pub fn word(&mut self, word: u64) {
        self.0.extend(word.to_le_bytes());
    }

    pub fn bytes(&mut self, bytes: &[u8]) {
        self.word(bytes.len() as u64);
        self.0.extend(bytes);
        self.0.resize(self.0.len().next_multiple_of(WORD), 0);
    }

    pub fn texts(&mut self, texts: &[String]) {
        self.word(texts.len() as u64);
        texts.iter().for_each(|text| self.bytes(text.as_bytes()));
    }
}

impl StateVisitor for Writer {
    fn real(&mut self, value: &mut f64) {
        self.word(value.to_bits());
    }

    fn count(&mut self, value: &mut u64) {
        self.word(*value);
    }

    fn section<R>(&mut self, tag: &Tag, body: impl FnOnce(&mut Self) -> R) -> Option<R> {
        let start = self.0.len();
        self.word(0);
        let result = body(self);
        let words = ((self.0.len() - start) / WORD - 1) as u64;
        let header = &mut self.0[start..start + WORD];
        header[..3].copy_from_slice(tag);
        header[3..].copy_from_slice(&words.to_le_bytes()[..5]);
        if words == 0 {
            self.0.truncate(start);
        }
        Some(result)
    }
}

/// Reads a body. Past the end of a section it gives zeros, and notes a [fault](Reader::finish).
pub(crate) struct Reader<'a> {
    /// What is left of the current section.
    rest: &'a [u8],
    /// The sections within it that were passed in looking for others, and are still unread.
    passed: BTreeMap<Tag, VecDeque<&'a [u8]>>,
    fault: Option<FileError>,
}

impl<'a> Reader<'a> {
    pub(super) fn new(body: &'a [u8]) -> Self {
        Self { rest: body, passed: BTreeMap::new(), fault: None }
    }

    /// The words left in the current section, not counting any that a lookup has passed.
    pub fn words_left(&self) -> usize {
        self.rest.len() / WORD
    }

    pub fn word(&mut self) -> u64 {
        let Some((word, rest)) = self.rest.split_first_chunk() else {
            self.refuse(FileError::Invalid("size"));
            return 0;
        };
        self.rest = rest;
        u64::from_le_bytes(*word)
    }

    /// A count of things that each take at least a word of what follows.
    pub fn length(&mut self) -> Option<usize> {
        usize::try_from(self.word()).ok().filter(|&length| length <= self.words_left())
    }

    pub fn bytes(&mut self) -> Option<&'a [u8]> {
        let length = usize::try_from(self.word()).ok()?;
        self.words(length.div_ceil(WORD))?.get(..length)
    }

    pub fn texts(&mut self) -> Option<Vec<String>> {
        (0..self.length()?).map(|_| String::from_utf8(self.bytes()?.to_vec()).ok()).collect()
    }

    /// The bytes of the next so many words.
    pub(super) fn words(&mut self, count: usize) -> Option<&'a [u8]> {
        self.rest.split_off(..count.checked_mul(WORD)?)
    }

    /// The count that comes after so many other words.
    pub(super) fn peek(&self, ahead: usize) -> Option<usize> {
        let word = self.rest.get(ahead * WORD..)?.first_chunk()?;
        usize::try_from(u64::from_le_bytes(*word)).ok()
    }

    /// Notes why the file cannot be opened, unless there is a reason already.
    pub(super) fn refuse(&mut self, fault: FileError) {
        self.fault.get_or_insert(fault);
    }

    /// The first fault. Anything that was left unread is one, so that no state is ever dropped.
    pub(super) fn finish(mut self) -> Option<FileError> {
        self.refuse_unread();
        self.fault
    }

    fn refuse_unread(&mut self) {
        let passed = self.passed.iter().find(|(_, bodies)| !bodies.is_empty()).map(|(tag, _)| *tag);
        if let Some(tag) = passed.or_else(|| self.next_section().map(|(tag, _)| tag)) {
            self.refuse(FileError::UnknownSection(tag.escape_ascii().to_string()));
        } else if !self.rest.is_empty() {
            self.refuse(FileError::Invalid("size"));
        }
    }

    /// Takes the section that comes next, unless what comes next is not one.
    fn next_section(&mut self) -> Option<(Tag, &'a [u8])> {
        let (header, mut rest) = self.rest.split_first_chunk::<WORD>()?;
        let tag: Tag = *header.first_chunk()?;
        let bytes = usize::try_from((u64::from_le_bytes(*header) >> 24) * WORD as u64).ok()?;
        let body = rest.split_off(..bytes)?;
        tag.iter().all(u8::is_ascii_alphanumeric).then(|| {
            self.rest = rest;
            (tag, body)
        })
    }

    /// Takes the first unread section with this tag.
    fn find(&mut self, wanted: &Tag) -> Option<&'a [u8]> {
        if let Some(body) = self.passed.get_mut(wanted).and_then(VecDeque::pop_front) {
            return Some(body);
        }
        loop {
            let (tag, body) = self.next_section()?;
            if tag == *wanted {
                return Some(body);
            }
            self.passed.entry(tag).or_default().push_back(body);
        }
    }
}

impl StateVisitor for Reader<'_> {
    fn real(&mut self, value: &mut f64) {
        *value = f64::from_bits(self.word());
    }

    fn count(&mut self, value: &mut u64) {
        *value = self.word();
    }

    fn section<R>(&mut self, tag: &Tag, body: impl FnOnce(&mut Self) -> R) -> Option<R> {
        let inner = self.find(tag)?;
        let outer_rest = mem::replace(&mut self.rest, inner);
        let outer_passed = mem::take(&mut self.passed);
        let result = body(self);
        self.refuse_unread();
        self.rest = outer_rest;
        self.passed = outer_passed;
        Some(result)
    }
}
