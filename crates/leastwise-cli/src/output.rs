//! Writing result columns as CSV, and files that change only if the command succeeds.

use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};

use csv::ByteRecord;
use leastwise::{Names, PendingFile, Real, Shape, Stat};

use crate::columns::repeated;
use crate::failure::Failure;
use crate::input::Input;

/// A file, or standard output.
pub struct Destination {
    file: Option<(PendingFile, PathBuf)>,
}

impl Destination {
    /// Refuses a path that would replace one of `others`.
    pub fn open(path: Option<&Path>, others: &[Option<&Path>]) -> Result<Self, Failure> {
        let Some(path) = path.filter(|path| path.as_os_str() != "-") else {
            return Ok(Self { file: None });
        };
        if others.iter().flatten().any(|other| is_same_file(path, other)) {
            return Err(Failure::Usage(format!(
                "{} is also used for something else here, so it cannot be written to",
                path.display()
            )));
        }
        let file = PendingFile::create(path).map_err(|error| Failure::in_file(path, error))?;
        Ok(Self { file: Some((file, path.to_owned())) })
    }

    pub fn is_terminal(&self) -> bool {
        self.file.is_none() && io::stdout().is_terminal()
    }

    pub fn write(&mut self, bytes: &[u8]) -> Result<(), Failure> {
        match &mut self.file {
            Some((file, path)) => {
                file.write_all(bytes).map_err(|error| Failure::writing(Some(path), &error))
            }
            None => io::stdout()
                .write_all(bytes)
                .and_then(|()| io::stdout().flush())
                .map_err(|error| Failure::writing(None, &error)),
        }
    }

    pub fn commit(self) -> Result<(), Failure> {
        self.file.map_or(Ok(()), |(file, path)| {
            file.commit().map_err(|error| Failure::in_file(path, error))
        })
    }
}

/// `other` may be `-`, for whatever standard input comes from.
fn is_same_file(path: &Path, other: &Path) -> bool {
    let in_full = |path: &Path| {
        let path = std::path::absolute(path).ok()?;
        Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?))
    };
    if !path.exists() {
        in_full(path).is_some_and(|path| Some(path) == in_full(other))
    } else if other.as_os_str() == "-" {
        path.is_file() && same_file::Handle::stdin().ok() == same_file::Handle::from_path(path).ok()
    } else {
        path.is_file() && other.is_file() && same_file::is_same_file(path, other).unwrap_or(false)
    }
}

/// A result column: element `offset` of each row of one of the lists that [`Sheet::write`] is
/// given.
pub struct Column {
    pub name: String,
    pub list: usize,
    pub offset: usize,
}

/// Each target's columns in turn: those in `plain`, which have a value a target, and then `stats`.
pub fn columns(names: &Names, shape: Shape, plain: &[&str], stats: &[Stat]) -> Vec<Column> {
    let mut columns = Vec::new();
    for (output, target) in names.outputs(shape).iter().enumerate() {
        let plain = plain.iter().map(|name| vec![((*name).to_owned(), output)]);
        for (list, labels) in
            plain.chain(stats.iter().map(|stat| stat.labels(names, shape, output))).enumerate()
        {
            columns.extend(labels.into_iter().map(|(label, offset)| Column {
                name: format!("{target}_{label}"),
                list,
                offset,
            }));
        }
    }
    columns
}

/// A CSV table of results.
pub struct Sheet {
    destination: Destination,
    columns: Vec<Column>,
    keeps_input: bool,
    buffer: Vec<u8>,
}

impl Sheet {
    /// Writes the header. The columns of `input`, if any, come first.
    pub fn new(
        destination: Destination,
        input: Option<&Input>,
        columns: Vec<Column>,
    ) -> Result<Self, Failure> {
        let names = || columns.iter().map(|column| &column.name);
        if let Some(name) = repeated(names()) {
            return Err(Failure::Usage(format!("two result columns would be named {name:?}")));
        } else if let Some(name) =
            names().find(|name| input.is_some_and(|input| input.columns.contains(name)))
        {
            return Err(Failure::Usage(format!(
                "the input already has a column {name:?}. Rename it, or pass --drop-input"
            )));
        }
        let header: ByteRecord = input
            .iter()
            .flat_map(|input| &input.header)
            .chain(names().map(String::as_bytes))
            .collect();
        let mut sheet =
            Self { destination, columns, keeps_input: input.is_some(), buffer: Vec::new() };
        sheet.send(1, |_, _, record| record.clone_from(&header))?;
        Ok(sheet)
    }

    /// Writes `rows` rows. Each list has the same number of values for each row, with NaN for null.
    pub fn write<T: Real>(
        &mut self,
        rows: usize,
        input: &[ByteRecord],
        lists: &[&[T]],
    ) -> Result<(), Failure> {
        let (widths, mut digits): (Vec<usize>, _) =
            (lists.iter().map(|list| list.len() / rows.max(1)).collect(), zmij::Buffer::new());
        self.send(rows, |sheet, row, record| {
            if sheet.keeps_input {
                record.extend(&input[row]);
            }
            for column in &sheet.columns {
                let value = lists[column.list][row * widths[column.list] + column.offset].widen();
                let text = match size_of::<T>() {
                    _ if value.is_nan() => "",
                    4 => digits.format(value as f32),
                    _ => digits.format(value),
                };
                record.push_field(text.as_bytes());
            }
        })
    }

    fn send(
        &mut self,
        rows: usize,
        mut fill: impl FnMut(&Self, usize, &mut ByteRecord),
    ) -> Result<(), Failure> {
        let (mut writer, mut record) =
            (csv::Writer::from_writer(std::mem::take(&mut self.buffer)), ByteRecord::new());
        for row in 0..rows {
            record.clear();
            fill(self, row, &mut record);
            writer.write_byte_record(&record).map_err(Failure::usage)?;
        }
        self.buffer = writer.into_inner().map_err(Failure::usage)?;
        self.destination.write(&self.buffer)?;
        self.buffer.clear();
        Ok(())
    }

    pub fn commit(self) -> Result<(), Failure> {
        self.destination.commit()
    }
}
