//! Feeding the input's rows to a model.

use csv::ByteRecord;
use leastwise::{Error, Matrix, Real, Rows};

use crate::columns::Roles;
use crate::failure::Failure;
use crate::input::Input;

/// The numbers in some consecutive rows.
#[derive(Clone, Copy)]
pub struct Piece<'a, T> {
    pub records: &'a [ByteRecord],
    pub x: Matrix<'a, T>,
    y: Matrix<'a, T>,
    weights: Option<&'a [T]>,
}

impl<'a, T: Real> Piece<'a, T> {
    pub fn rows(&self) -> Rows<'a, T> {
        let rows = Rows::new(self.x, self.y);
        self.weights.map_or(rows, |weights| rows.weights(weights))
    }

    /// How many of the rows are not learned.
    pub fn skipped(&self) -> u64 {
        let has_weight = |row: usize| self.weights.is_none_or(|weights| weights[row].widen() > 0.0);
        let is_whole = |row: usize| !self.x.row(row).chain(self.y.row(row)).any(T::is_missing);
        (0..self.records.len()).filter(|&row| !(has_weight(row) && is_whole(row))).count() as u64
    }

    fn slice(&self, rows: std::ops::Range<usize>) -> Self {
        let weights = self.weights.map(|weights| &weights[rows.clone()]);
        Self {
            records: &self.records[rows.clone()],
            x: self.x.slice(rows.clone()),
            y: self.y.slice(rows),
            weights,
        }
    }
}

/// Why a piece was not taken.
pub enum Stop {
    /// The model refused it, and is as it was.
    Refused(Error),
    Failed(Failure),
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Refused(error)
    }
}

impl From<Failure> for Stop {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}

/// Passes every row to `take`, at most `most` at a time, and returns how many there were. At a bad
/// row, the rows before it are taken first.
pub fn feed<T: Real>(
    mut input: Input,
    roles: &Roles,
    most: usize,
    mut take: impl FnMut(Piece<'_, T>) -> Result<(), Stop>,
) -> Result<u64, Failure> {
    let (mut numbers, mut done) = ([Vec::new(), Vec::new(), Vec::new()], 0);
    let mut run = |input: &Input, done: &mut u64| {
        let (chunk, unreadable) = parse(input, roles, &mut numbers)?;
        for first in (0..chunk.records.len()).step_by(most) {
            let piece = chunk.slice(first..chunk.records.len().min(first + most));
            let mut result = take(piece);
            if let Err(Stop::Refused(Error::Data { row, .. })) = result {
                result = take(piece.slice(0..row)).and(result);
                *done += row as u64;
            }
            result.map_err(|stop| explain(stop, input, roles, piece.records))?;
            *done += piece.records.len() as u64;
        }
        unreadable.map_or(Ok(()), Err)
    };
    input.show_progress();
    loop {
        match run(&input, &mut done).and_then(|()| input.trouble.take().map_or(Ok(()), Err)) {
            Err(Failure::Data(cause)) => {
                let rows = if done == 1 { "row" } else { "rows" };
                return Err(Failure::Data(format!(
                    "{cause}\nStopped after {done} {rows}. No file was changed."
                )));
            }
            Err(failure) => return Err(failure),
            Ok(()) if input.chunk().is_empty() => return Ok(done),
            Ok(()) => input.read_chunk(),
        }
    }
}

/// The chunk's rows as far as the first cell that is not a number, and the failure there.
fn parse<'a, T: Real>(
    input: &'a Input,
    roles: &Roles,
    numbers: &'a mut [Vec<T>; 3],
) -> Result<(Piece<'a, T>, Option<Failure>), Failure> {
    numbers.iter_mut().for_each(Vec::clear);
    let (columns, mut rows) = ([&roles.features[..], &roles.targets, roles.weight.as_slice()], 0);
    let parsed = input.chunk().iter().try_for_each(|record| {
        for (numbers, columns) in numbers.iter_mut().zip(columns) {
            for &column in columns {
                numbers.push(T::narrow(
                    input
                        .number(&record[column])
                        .ok_or_else(|| not_a_number(input, record, column))?,
                ));
            }
        }
        rows += 1;
        Ok(())
    });
    let matrix = |part: usize| {
        Matrix::strided(&numbers[part], rows, columns[part].len(), (columns[part].len(), 1))
            .map_err(Failure::usage)
    };
    let weights = roles.weight.map(|_| &numbers[2][..rows]);
    Ok((
        Piece { records: &input.chunk()[..rows], x: matrix(0)?, y: matrix(1)?, weights },
        parsed.err(),
    ))
}

fn not_a_number(input: &Input, record: &ByteRecord, column: usize) -> Failure {
    let cell = String::from_utf8_lossy(record[column].trim_ascii());
    let shown: String = cell.chars().take(40).collect();
    let advice =
        if input.number(cell.replace([',', '.', ' '], "").as_bytes()).is_some_and(f64::is_finite) {
            "Write numbers with a decimal point and no thousands separator".to_owned()
        } else {
            format!("To treat it as missing, pass --missing {shown:?}")
        };
    input.blame(record, column, format_args!("{shown:?} is not a number. {advice}"))
}

fn explain(stop: Stop, input: &Input, roles: &Roles, records: &[ByteRecord]) -> Failure {
    match stop {
        Stop::Failed(failure) => failure,
        Stop::Refused(Error::Data { row, place, fault }) if roles.position(place).is_some() => {
            input.blame(&records[row], roles.position(place).unwrap_or(0), fault)
        }
        Stop::Refused(error @ (Error::Setting { .. } | Error::Incompatible(_))) => {
            Failure::usage(error)
        }
        Stop::Refused(error) => Failure::in_file(&input.name, error),
    }
}
