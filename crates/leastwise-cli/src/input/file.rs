//! One input file: telling its format, finding its columns, and reading it piece by piece.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;
use std::sync::Arc;

use ::parquet::arrow::ProjectionMask;
use ::parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use arrow_schema::SchemaRef;
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::bufread::MultiGzDecoder;
use indicatif::ProgressBar;
use leastwise::TableError;

use super::blocks::{Blocks, Room};
use super::cells::bare;
use super::chunk::{Heading, Pick, Use};
use super::dialect::{self, Dialect, is_named};
use super::flags::Reading;
use super::numbers::NumberFormat;
use super::raw::{Parser, Piece, Raw, Raws};
use super::text::Records;
use super::{Request, npy, parquet};
use crate::failure::Failure;

/// A file's first bytes, from which its dialect is worked out.
const SAMPLE_BYTES: usize = 1 << 16;
/// A pipe's dialect is guessed from this many lines, if nothing has settled it sooner.
const PATIENCE: u64 = 64;

pub struct Opened {
    /// The file's name in messages.
    pub name: String,
    pub columns: Vec<String>,
    pub numbers: NumberFormat,
    pub body: Body,
}

pub enum Body {
    /// With the first rows.
    Text(Blocks, Dialect, Box<Records>),
    Parquet(Box<ParquetRecordBatchReaderBuilder<File>>),
    Array(npy::Array),
}

impl Opened {
    pub fn new(
        path: &Path,
        wanted: &[String],
        flags: &Reading,
        progress: &ProgressBar,
    ) -> Result<Self, Failure> {
        let is_stdin = path.as_os_str() == "-";
        let name = if is_stdin { "standard input".to_owned() } else { path.display().to_string() };
        Self::open((!is_stdin).then_some(path), name.clone(), (wanted, flags), progress)
            .map_err(|error| Failure::in_file(name, error))
    }

    fn open(
        path: Option<&Path>,
        name: String,
        (wanted, flags): (&[String], &Reading),
        progress: &ProgressBar,
    ) -> io::Result<Self> {
        let file = path.map(File::open).transpose()?;
        let is_live =
            !file.as_ref().is_some_and(|file| file.metadata().is_ok_and(|about| about.is_file()));
        let source: Box<dyn Read + Send> = match &file {
            Some(file) => Box::new(file.try_clone()?),
            None => Box::new(io::stdin()),
        };
        let mut source = BufReader::new(progress.wrap_read(source));
        let source: Box<dyn Read + Send> = match source.fill_buf()? {
            [b'P', b'A', b'R', b'1', 0x15, ..] => {
                let file = file.filter(|_| !is_live).ok_or_else(|| {
                    io::Error::other("Parquet must be read from a file, not a pipe")
                })?;
                let reader = ParquetRecordBatchReaderBuilder::try_new(file)?;
                return Ok(Self::typed(
                    name,
                    &reader.schema().clone(),
                    Body::Parquet(Box::new(reader)),
                    flags,
                ));
            }
            start if start.starts_with(npy::MAGIC) => {
                let array = npy::Array::open(Box::new(source))?;
                return Ok(Self::typed(name, &array.schema.clone(), Body::Array(array), flags));
            }
            [b'P', b'K', 3, 4, ..] | [0xd0, 0xcf, 0x11, 0xe0, ..] => {
                return Err(io::Error::other(
                    "this is a workbook or a zip archive. Save it as CSV",
                ));
            }
            [0x1f, 0x8b, ..] => Box::new(MultiGzDecoder::new(source)),
            _ => Box::new(source),
        };
        let text =
            DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(source);
        let mut blocks = Blocks::new(Box::new(text), is_live);
        let dialect = loop {
            let line = blocks.line + super::cells::count_lines(blocks.lines());
            blocks
                .read(SAMPLE_BYTES.max(blocks.unread().len()))
                .map_err(|error| at_line(line, &error))?;
            if blocks.unread().contains(&0) {
                return Err(io::Error::other(
                    "this is not text in UTF-8, nor in UTF-16 with a byte-order mark",
                ));
            }
            let is_enough = blocks.has_ended
                || super::cells::count_lines(blocks.lines())
                    > PATIENCE + flags.header_line.unwrap_or(0);
            match dialect::sniff(blocks.lines(), wanted, flags) {
                Ok(dialect) if dialect.is_sure => break dialect,
                guess if is_enough => break guess.map_err(io::Error::other)?,
                _ => {}
            }
        };
        blocks.skip(dialect.start);
        let shape = (dialect.separator, dialect.header.len());
        let (sample, _) =
            Records::split((blocks.lines().to_vec(), blocks.line), shape, flags.totals);
        let numbers = NumberFormat::new(dialect.separator, flags.decimal, &flags.missing);
        Ok(Self {
            name,
            columns: dialect.names(),
            numbers,
            body: Body::Text(blocks, dialect, Box::new(sample)),
        })
    }

    fn typed(name: String, schema: &SchemaRef, body: Body, flags: &Reading) -> Self {
        let columns = schema.fields().iter().map(|field| field.name().clone()).collect();
        Self {
            name,
            columns,
            numbers: NumberFormat::new(b',', flags.decimal, &flags.missing),
            body,
        }
    }

    pub fn schema(&self) -> Option<SchemaRef> {
        match &self.body {
            Body::Text(..) => None,
            Body::Parquet(reader) => Some(reader.schema().clone()),
            Body::Array(array) => Some(array.schema.clone()),
        }
    }

    /// A text column's first cells that are not missing.
    pub fn sample(&self, column: usize) -> impl Iterator<Item = &[u8]> {
        let sample = if let Body::Text(_, _, sample) = &self.body { Some(sample) } else { None };
        let cells = sample
            .into_iter()
            .flat_map(move |rows| (0..rows.len()).map(move |row| bare(rows.cell(row, column))));
        cells.filter(|cell| !self.numbers.is_missing(cell))
    }

    /// Whether a column holds numbers, going by most of its first values.
    pub fn is_numeric(&self, column: usize) -> bool {
        let votes = self
            .sample(column)
            .take(100)
            .map(|cell| if NumberFormat::could_be_number(cell) { 1 } else { -1 });
        let starts_so = self.sample(column).next().is_some_and(NumberFormat::could_be_number);
        match self.schema() {
            Some(schema) => parquet::is_numeric(schema.field(column).data_type()),
            None => starts_so || votes.sum::<i32>() > 0,
        }
    }

    /// The position of the column with this name or, failing that, with it in other letter case.
    pub fn find(&self, name: &str) -> Result<usize, Failure> {
        let those = |is_it: &dyn Fn(&str) -> bool| -> Vec<usize> {
            (0..self.columns.len()).filter(|&column| is_it(&self.columns[column])).collect()
        };
        let exact = those(&|column| column == name.trim());
        match if exact.is_empty() { those(&|column| is_named(column, name)) } else { exact }[..] {
            [position] => Ok(position),
            [] => {
                let error = TableError::no_column(name, self.columns.iter().map(String::as_str));
                let is_garbled = self.columns.iter().any(|column| column.contains('\u{fffd}'));
                let advice = if is_garbled {
                    " (the header is not UTF-8; save the file as UTF-8)"
                } else {
                    ""
                };
                Err(Failure::Usage(format!("{}: {error}{advice}", self.name)))
            }
            _ => Err(Failure::in_file(
                &self.name,
                format_args!("more than one column is named {name:?}"),
            )),
        }
    }

    /// Finds the columns of a request, and settles the decimal mark from those that are numbers.
    pub fn heading(&mut self, request: &Request) -> Result<Arc<Heading>, Failure> {
        let mut picks: Vec<Pick> = Vec::new();
        for (name, usage) in &request.columns {
            match self.find(name) {
                Ok(position) => picks.push(Pick { name: name.clone(), position, usage: *usage }),
                Err(Failure::Usage(_)) if request.optional.contains(name) => {}
                Err(failure) => return Err(failure),
            }
        }
        let mut seen = std::collections::HashMap::new();
        if let Some((a, b)) = picks
            .iter()
            .find_map(|pick| Some((seen.insert(pick.position, &pick.name)?, &pick.name)))
        {
            return Err(Failure::Usage(format!(
                "{a:?} and {b:?} are the same column of {}",
                self.name
            )));
        }
        let (mut numbers, numeric) =
            (self.numbers.clone(), picks.iter().filter(|pick| pick.usage != Use::Key));
        numbers.settle(numeric.flat_map(|pick| self.sample(pick.position).take(2000)));
        self.numbers = numbers;
        Ok(Arc::new(Heading { file: self.name.clone(), names: self.columns.clone(), picks }))
    }

    pub fn read(
        self,
        heading: Arc<Heading>,
        request: &Request,
        flags: &Reading,
    ) -> Result<Raws, Failure> {
        let (name, numbers, totals) = (self.name, Arc::new(self.numbers), flags.totals);
        let batch_rows = |columns: usize| {
            (request.room.bytes / (4 * columns.max(1))).max(256).min(request.room.rows)
        };
        match self.body {
            Body::Text(mut blocks, dialect, sample) => {
                // Wide rows need larger blocks to reach the block kernels.
                let bytes = (256 * sample.text.len() / sample.len().max(1)).min(4 << 20);
                let room = Room { bytes: bytes.max(request.room.bytes), ..request.room };
                let shape = (dialect.separator, dialect.header.len());
                let parser: Parser = Arc::new(move |piece| {
                    let Piece::Text { text, first_line } = piece else {
                        unreachable!("the pieces of text are text")
                    };
                    let (records, trouble) = Records::split((text, first_line), shape, totals);
                    records.into_chunk(heading.clone(), &numbers, trouble)
                });
                Ok(Box::new(std::iter::from_fn(move || {
                    let (text, first_line) = match blocks.next(dialect.separator, room) {
                        Ok(block) => block?,
                        Err(error) => {
                            return Some(Err(Failure::Data(format!(
                                "{name}, {}",
                                at_line(blocks.line, &error)
                            ))));
                        }
                    };

                    let mut raw = Raw::new(Piece::Text { text, first_line }, parser.clone());
                    raw.is_live = blocks.is_live;
                    Some(Ok(raw))
                })))
            }
            Body::Parquet(reader) => {
                let is_kept = |&position: &usize| {
                    request.keeps_input
                        || heading.picks.iter().any(|pick| pick.position == position)
                };
                let kept: Arc<[usize]> = (0..heading.names.len()).filter(is_kept).collect();
                let mask = ProjectionMask::roots(reader.parquet_schema(), kept.iter().copied());
                let batches =
                    reader.with_projection(mask).with_batch_size(batch_rows(kept.len())).build();
                let batches = batches.map_err(|error| Failure::in_file(&name, error))?;
                Ok(parquet::raws(batches, (heading, kept), numbers))
            }
            Body::Array(array) => {
                let kept: Arc<[usize]> = (0..heading.names.len()).collect();
                Ok(parquet::raws(array.batches(batch_rows(kept.len())), (heading, kept), numbers))
            }
        }
    }
}

fn at_line(line: u64, error: &io::Error) -> io::Error {
    io::Error::other(format!("line {line}: {error}"))
}
