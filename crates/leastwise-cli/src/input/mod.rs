//! Reading tables, as people save them, a chunk of rows at a time.

mod blocks;
pub mod cells;
mod chunk;
mod dates;
mod dialect;
mod file;
mod flags;
mod formulas;
mod npy;
mod numbers;
mod parquet;
mod raw;
mod text;
mod totals;

use std::path::PathBuf;
use std::sync::Arc;

use arrow_schema::SchemaRef;
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};
use leastwise::{Role, Spec};

pub use self::blocks::Room;
pub use self::chunk::{Chunk, Heading, Origin, Use, Values};
use self::dates::{Order, TimeFormat};
pub use self::dialect::is_named;
use self::file::{Body, Opened};
pub use self::flags::Reading;
pub use self::formulas::needs_apostrophe;
use self::numbers::Decimal;
pub use self::raw::{Parser, Raw, Raws, pieces_after_bad_row};
pub use self::text::Records;
pub use self::totals::TotalsCheck;
use crate::failure::{Failure, note};

/// What a command wants of its input.
#[derive(Clone)]
pub struct Request {
    /// Each name comes once.
    pub columns: Vec<(String, Use)>,
    /// The names among those that a file may lack.
    pub optional: Vec<String>,
    /// Whether every column is passed through.
    pub keeps_input: bool,
    /// Whether a setting is a duration, and whether one is a bare number.
    pub lengths: (bool, bool),
    pub room: Room,
}

impl Request {
    pub fn new(columns: Vec<(String, Use)>) -> Self {
        let room = Room { bytes: 256 << 10, rows: usize::MAX, quoted_lines: u64::MAX };
        Self { columns, optional: Vec::new(), keeps_input: false, lengths: (false, false), room }
    }

    /// `numeric_keys` is as [`leastwise::Regression::numeric_keys`] gives it, or empty.
    pub fn for_spec(spec: &Spec, numeric_keys: &[bool]) -> Self {
        let is_numeric =
            |name: &str| spec.by.iter().zip(numeric_keys).any(|key| key.0 == name && *key.1);
        let mut columns: Vec<(String, Use)> = Vec::new();
        for (name, role) in spec.roles() {
            let usage = match role {
                Role::Key if is_numeric(name) => Use::NumericKey,
                Role::Key => Use::Key,
                Role::Time => Use::Time,
                Role::Feature | Role::Target | Role::Weight => Use::Number,
            };
            match columns.iter_mut().find(|column| column.0 == name) {
                Some(column) => column.1 = column.1.min(usage),
                None => columns.push((name.to_owned(), usage)),
            }
        }
        let mut request = Self::new(columns);
        let lengths = || [spec.half_life, spec.window, spec.delay].into_iter().flatten();
        let is_bare = |length| matches!(length, leastwise::Length::Number(_));
        request.lengths =
            (!lengths().all(is_bare), lengths().any(is_bare) || spec.forgetting.is_some());
        // Each group should get several rows of a chunk.
        request.room.bytes *= if spec.by.is_empty() { 1 } else { 4 };
        request
    }
}

/// The input's columns, for passing them through.
pub enum Passed {
    Text(Vec<Vec<u8>>),
    Parquet(SchemaRef),
}

/// Files in order, the first of which is open.
pub struct Input {
    first: Opened,
    paths: Vec<PathBuf>,
    wanted: Vec<String>,
    flags: Reading,
    progress: ProgressBar,
}

impl Input {
    /// `wanted` has names that the files should have, which help to find their headers.
    pub fn open(paths: &[PathBuf], flags: &Reading, wanted: Vec<String>) -> Result<Self, Failure> {
        if paths.iter().filter(|path| path.as_os_str() == "-").count() > 1 {
            return Err(Failure::usage("standard input can be read only once"));
        }
        let mut length = Some(0);
        for path in paths {
            let about = if path.as_os_str() == "-" {
                same_file::Handle::stdin().and_then(|stdin| stdin.as_file().metadata()).ok()
            } else {
                Some(path.metadata().map_err(|error| Failure::in_file(path, error))?)
            };
            length = length
                .zip(about.filter(|about| about.is_file()))
                .map(|(sum, about)| sum + about.len());
        }
        let progress = progress_bar(length);
        let first = Opened::new(&paths[0], &wanted, flags, &progress)?;
        Ok(Self { first, paths: paths.to_vec(), wanted, flags: flags.clone(), progress })
    }

    pub fn name(&self) -> &str {
        &self.first.name
    }

    pub fn columns(&self) -> &[String] {
        &self.first.columns
    }

    /// Whether any of it comes from a pipe or a device, and so may not be there to read again.
    pub fn is_live(&self) -> bool {
        self.progress.length().is_none()
    }

    pub fn skips_bad_rows(&self) -> bool {
        self.flags.skip_bad_rows
    }

    pub fn has_header(&self) -> bool {
        match &self.first.body {
            Body::Text(_, dialect, _) => {
                dialect.header_line.is_some() || !self.flags.columns.is_empty()
            }
            Body::Parquet(_) => true,
            Body::Array(_) => false,
        }
    }

    /// An array has nothing to pass through.
    pub fn passed(&self) -> Option<Passed> {
        match &self.first.body {
            Body::Text(_, dialect, _) => Some(Passed::Text(dialect.header.clone())),
            Body::Parquet(reader) => Some(Passed::Parquet(reader.schema().clone())),
            Body::Array(_) => None,
        }
    }

    /// The numeric columns apart from those `taken`, and the rest.
    pub fn other_numbers<'a>(
        &self,
        taken: impl Iterator<Item = &'a str>,
    ) -> Result<(Vec<String>, Vec<String>), Failure> {
        let taken = taken.map(|name| self.first.find(name)).collect::<Result<Vec<_>, _>>()?;
        let others = (0..self.columns().len())
            .filter(|c| !taken.contains(c) && !self.columns()[*c].is_empty());
        let (numeric, rest): (Vec<_>, Vec<_>) =
            others.partition(|&column| self.first.is_numeric(column));
        let [numeric, rest] = [numeric, rest].map(|columns| {
            columns.into_iter().map(|c| self.columns()[c].clone()).collect::<Vec<_>>()
        });
        Ok((numeric, rest))
    }

    /// Draws a progress bar from now on, if standard error is a terminal.
    pub fn show_progress(&self) -> ProgressBar {
        if self.first.schema().is_none() {
            self.progress.set_draw_target(ProgressDrawTarget::stderr());
        }
        self.progress.clone()
    }

    /// The first file's heading, and the rows of all the files.
    pub fn read(mut self, mut request: Request) -> Result<(Arc<Heading>, Raws), Failure> {
        if self.flags.skip_bad_rows {
            // A stray quote must not swallow the rows after it.
            request.room.quoted_lines = 64;
        }
        let heading = self.first.heading(&request)?;
        let format = Arc::new(self.time_format(&heading, &request)?);
        let Self { first, paths, wanted, flags, progress } = self;
        let (schema, earlier, mut first) = (first.schema(), heading.clone(), Some(first));

        let mut open = move |path: PathBuf| {
            let mut file =
                first.take().map_or_else(|| Opened::new(&path, &wanted, &flags, &progress), Ok)?;
            let heading = file.heading(&request)?;
            let same_names = heading.names.len() == earlier.names.len()
                && heading.names.iter().zip(&earlier.names).all(|(a, b)| is_named(a, b));
            let types = |schema: &Option<SchemaRef>| {
                schema
                    .as_ref()
                    .map(|s| s.fields().iter().map(|f| f.data_type().clone()).collect::<Vec<_>>())
            };
            if request.keeps_input && !(same_names && types(&file.schema()) == types(&schema)) {
                return Err(Failure::in_file(
                    &file.name,
                    format_args!(
                        "its columns differ from those of {}, so they cannot be passed through \
                         together. Pass --drop-input",
                        earlier.file
                    ),
                ));
            }
            describe(&file);
            let (numbers, format) = (Arc::new(file.numbers.clone()), format.clone());
            Ok(Box::new(file.read(heading, &request, &flags)?.map(move |raw| {
                let (raw, numbers, format) = (raw?, numbers.clone(), format.clone());
                Ok(raw.map(move |chunk| with_times(chunk, &format, &numbers)))
            })) as Raws)
        };
        let raws = paths.into_iter().flat_map(move |path| {
            open(path).unwrap_or_else(|failure| Box::new(std::iter::once(Err(failure))))
        });
        Ok((heading, Box::new(raws)))
    }

    fn time_format(&self, heading: &Heading, request: &Request) -> Result<TimeFormat, Failure> {
        let Some(pick) = heading.picks.iter().find(|pick| pick.usage == Use::Time) else {
            return Ok(TimeFormat::Numbers);
        };
        match self.flags.date_format.as_deref() {
            Some("number") => return Ok(TimeFormat::Numbers),
            Some(format) => return Ok(TimeFormat::Given(format.to_owned())),
            None => {}
        }
        let ahead = || self.texts_ahead(&pick.name);
        let mut sample: Vec<String> = self
            .first
            .sample(pick.position)
            .map(|cell| String::from_utf8_lossy(cell).into_owned())
            .collect();
        if sample.is_empty() {
            sample.extend(ahead().take(1000));
        }
        let Some(first) = sample.first() else {
            return Ok(if request.lengths.0 {
                TimeFormat::Dates(None)
            } else {
                TimeFormat::Numbers
            });
        };
        match request.lengths {
            _ if !sample.iter().all(|text| dates::is_compact_date(text)) => {}
            (false, true) => {
                return Err(Failure::in_file(
                    self.name(),
                    format_args!(
                        "{first} in the column {:?} could be a date or a number. Pass \
                         --date-format {} or --date-format number",
                        pick.name,
                        dates::COMPACT
                    ),
                ));
            }
            _ => return Ok(TimeFormat::Given(dates::COMPACT.to_owned())),
        }
        Ok(match (self.flags.day_first, self.flags.month_first) {
            _ if numbers::NumberFormat::could_be_number(first.as_bytes()) => TimeFormat::Numbers,
            (true, _) => TimeFormat::Dates(Some(Order::DayFirst)),
            (_, true) => TimeFormat::Dates(Some(Order::MonthFirst)),
            _ if !Order::matters_for(first) => TimeFormat::Dates(None),
            _ => {
                let mut texts = sample.into_iter().chain(ahead());
                TimeFormat::Dates(texts.find_map(|text| Order::shown_by(&text)))
            }
        })
    }

    /// A column's texts without their immediate repeats, from the files that can be read twice.
    fn texts_ahead(&self, name: &str) -> impl Iterator<Item = String> {
        let request = Request::new(vec![(name.to_owned(), Use::Key)]);
        let files = self.paths.iter().filter(|path| path.as_os_str() != "-" && path.is_file());
        let raws = files.filter_map(move |path| {
            let mut file =
                Opened::new(path, &self.wanted, &self.flags, &ProgressBar::hidden()).ok()?;
            let heading = file.heading(&request).ok()?;
            Some(file.read(heading, &request, &self.flags).ok()?.map_while(Result::ok))
        });
        let columns = raws.flatten().map_while(|raw| match raw.parse().columns.pop() {
            Some(Values::Texts(texts)) => Some(texts),
            _ => None,
        });
        columns.flat_map(|texts| {
            let mut texts: Vec<&str> = texts.iter().flatten().collect();
            texts.dedup();
            texts.into_iter().map(String::from).collect::<Vec<_>>()
        })
    }
}

/// Reads the times and the numeric keys that are still text.
fn with_times(mut chunk: Chunk, format: &TimeFormat, numbers: &numbers::NumberFormat) -> Chunk {
    let heading = chunk.heading.clone();
    for (index, pick) in heading.picks.iter().enumerate() {
        if let (Use::Time | Use::NumericKey, Values::Texts(texts)) =
            (pick.usage, &chunk.columns[index])
        {
            let format = if pick.usage == Use::Time { format } else { &TimeFormat::Numbers };
            let trouble;
            (chunk.columns[index], trouble) = format.read(texts, numbers);
            trouble
                .into_iter()
                .for_each(|(row, cause)| chunk.cut(row, &heading.names[pick.position], cause));
        }
    }
    chunk
}

/// Says how a file is being read, unless that is as plain CSV.
fn describe(file: &Opened) {
    let Body::Text(blocks, dialect, _) = &file.body else { return };
    let separator = match dialect.separator {
        _ if dialect.header.len() == 1 => None,
        b',' => None,
        b'\t' => Some("tabs between cells".to_owned()),
        cells::SPACES => Some("spaces between cells".to_owned()),
        other => Some(format!("\"{}\" between cells", char::from(other))),
    };
    let header = match dialect.header_line {
        Some(1) => None,
        Some(line) => Some(format!("its header on line {line}")),
        None => Some(format!("no header, and rows from line {}", blocks.line)),
    };
    let commas =
        (file.numbers.decimal == Some(Decimal::Comma)).then(|| "decimal commas".to_owned());
    let traits: Vec<String> = [separator, commas, header].into_iter().flatten().collect();
    if !traits.is_empty() {
        note(format_args!("Reading {} with {}.", file.name, traits.join(", ")));
    }
}

/// It starts hidden.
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
