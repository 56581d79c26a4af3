//! Reading a CSV file a chunk of rows at a time.

use std::fs::File;
use std::io::{self, Read};

use csv::ByteRecord;
use encoding_rs_io::DecodeReaderBytesBuilder;
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};

use crate::args::Table;
use crate::failure::Failure;

const MARKERS: [&str; 6] = ["", "NA", "N/A", "#N/A", "NaN", "null"];
/// A chunk ends at whichever of these it reaches first.
pub const CHUNK_ROWS: usize = 2048;
const CHUNK_BYTES: usize = 4 << 20;

pub struct Input {
    /// The file's name in messages.
    pub name: String,
    pub header: ByteRecord,
    /// The header's names, without the spaces around them.
    pub columns: Vec<String>,
    reader: csv::Reader<Recent>,
    progress: ProgressBar,
    /// Whether rows are being printed to the terminal, where a progress bar would get among them.
    pub prints_rows: bool,
    markers: Vec<String>,
    /// Kept from chunk to chunk for their memory. The first `filled` are the current chunk.
    records: Vec<ByteRecord>,
    filled: usize,
    /// What stopped the current chunk short. It is reported once the rows before it are done.
    pub trouble: Option<Failure>,
}

impl Input {
    /// Opens the file, and reads its header and first chunk.
    pub fn open(table: &Table) -> Result<Self, Failure> {
        let (name, source, length): (_, Box<dyn Read>, _) = if table.file.as_os_str() == "-" {
            ("standard input".to_owned(), Box::new(io::stdin()), None)
        } else {
            let file =
                File::open(&table.file).map_err(|error| Failure::in_file(&table.file, error))?;
            let length = file
                .metadata()
                .ok()
                .filter(|metadata| metadata.is_file())
                .map(|metadata| metadata.len());
            (table.file.display().to_string(), Box::new(file), length)
        };
        let progress = progress_bar(length);
        let text = DecodeReaderBytesBuilder::new().build(progress.wrap_read(source));
        let mut reader = csv::ReaderBuilder::new()
            .flexible(true)
            .buffer_capacity(1 << 16)
            .from_reader(Recent { source: Box::new(text), bytes: Vec::new(), start: 0 });
        let header = reader.byte_headers().map_err(|error| Failure::in_file(&name, error))?.clone();
        if header.is_empty() {
            return Err(Failure::in_file(&name, "there is no header line: the input is empty"));
        }
        let columns =
            header.iter().map(|name| String::from_utf8_lossy(name).trim().to_owned()).collect();
        let markers = table.missing.iter().map(|marker| marker.trim().to_owned()).collect();
        let mut input = Self {
            name,
            header,
            columns,
            reader,
            progress,
            prints_rows: false,
            markers,
            records: Vec::new(),
            filled: 0,
            trouble: None,
        };
        input.read_chunk();
        Ok(input)
    }

    /// Draws the progress bar from now on, if standard error is a terminal.
    pub fn show_progress(&self) {
        if !self.prints_rows {
            self.progress.set_draw_target(ProgressDrawTarget::stderr());
        }
    }

    /// The current chunk, which is empty at the end of the input.
    pub fn chunk(&self) -> &[ByteRecord] {
        &self.records[..self.filled]
    }

    pub fn read_chunk(&mut self) {
        let mut bytes = 0;
        self.filled = 0;
        while self.filled < CHUNK_ROWS && bytes < CHUNK_BYTES && self.trouble.is_none() {
            if self.filled == self.records.len() {
                self.records.push(ByteRecord::new());
            }
            let record = &mut self.records[self.filled];
            let result = self.reader.read_byte_record(record);
            // The reader's own position is from before any blank lines, and before the LF of a
            // CRLF.
            let mut end = self.reader.position().clone();
            end.set_line(
                (end.line() - u64::from(self.reader.get_ref().is_newline_before(end.byte())))
                    .max(1),
            );
            record.set_position(Some(end));
            match result {
                Ok(false) => break,
                // A line of spaces is a blank line.
                Ok(true)
                    if record.len() == 1
                        && self.header.len() > 1
                        && record[0].trim_ascii().is_empty() => {}
                Ok(true) if record.len() == self.header.len() => {
                    bytes += record.as_slice().len() + record.len() * size_of::<usize>();
                    self.filled += 1;
                }
                Ok(true) => {
                    let (line, cells, names) = (line(record), record.len(), self.header.len());
                    let message = format!(
                        "{}, line {line}: the header has {names} columns, but this row has {cells}",
                        self.name
                    );
                    self.trouble = Some(Failure::Data(message));
                }
                Err(error) => self.trouble = Some(Failure::in_file(&self.name, error)),
            }
        }
    }

    /// A cell's number, which is NaN if it is missing, or `None` if the cell is text.
    #[inline]
    pub fn number(&self, cell: &[u8]) -> Option<f64> {
        let cell = cell.trim_ascii();
        if self.markers.iter().any(|marker| marker.as_bytes() == cell) {
            return Some(f64::NAN);
        }
        let is_marker =
            || MARKERS.iter().any(|marker| marker.as_bytes().eq_ignore_ascii_case(cell));
        match fast_float2::parse::<f64, _>(cell) {
            // A marker such as -999 must match -999.0 too.
            Ok(number) if self.markers.iter().any(|marker| marker.parse() == Ok(number)) => {
                Some(f64::NAN)
            }
            Ok(number) => Some(number),
            Err(_) => is_marker().then_some(f64::NAN),
        }
    }

    /// A failure at one cell.
    pub fn blame(
        &self,
        record: &ByteRecord,
        column: usize,
        cause: impl std::fmt::Display,
    ) -> Failure {
        Failure::Data(format!(
            "{}, line {}, column {:?}: {cause}",
            self.name,
            line(record),
            self.columns[column]
        ))
    }
}

/// The line that a record starts on.
pub fn line(record: &ByteRecord) -> u64 {
    let within = record.as_slice().iter().filter(|&&byte| byte == b'\n').count() as u64;
    // Lines that end in a bare CR are not counted, but there are at least as many lines as records.
    record.position().map_or(0, |end| end.line().saturating_sub(within).max(end.record()))
}

/// A reader that remembers the bytes that it gave last, so that a record's terminator can be seen.
struct Recent {
    source: Box<dyn Read>,
    bytes: Vec<u8>,
    start: u64,
}

impl Recent {
    fn is_newline_before(&self, offset: u64) -> bool {
        offset.checked_sub(self.start + 1).and_then(|index| self.bytes.get(index as usize))
            == Some(&b'\n')
    }
}

impl Read for Recent {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.source.read(buffer)?;
        if count > 0 {
            self.start += self.bytes.len() as u64;
            buffer[..count].clone_into(&mut self.bytes);
        }
        Ok(count)
    }
}

/// It starts hidden, and is cleared when the input is dropped.
fn progress_bar(length: Option<u64>) -> ProgressBar {
    let bar = ProgressBar::with_draw_target(length, ProgressDrawTarget::hidden());
    let template = match length {
        Some(_) => "{wide_bar} {bytes}/{total_bytes}, {eta} left",
        None => "{spinner} {bytes} read, {bytes_per_sec}",
    };
    let style =
        ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
    bar.with_style(style).with_finish(ProgressFinish::AndClear)
}
