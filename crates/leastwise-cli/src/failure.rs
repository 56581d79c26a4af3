//! How a command ends when it cannot finish.

use std::fmt::Display;
use std::io::{self, Write};
use std::path::Path;

use leastwise::{Error, TableError, escaped};

pub enum Failure {
    /// The flags are wrong.
    Usage(String),
    /// A file is wrong, or cannot be read or written.
    Data(String),
    /// One row is wrong, and those after it may be right.
    BadRow(String),
    /// Whoever was reading the results has stopped.
    ClosedPipe,
    /// This signal stopped the command before the end of its files. It has said what it kept.
    Interrupted(u8),
}

impl Failure {
    pub fn usage(message: impl Display) -> Self {
        Self::Usage(message.to_string())
    }

    pub fn in_file(path: impl AsRef<Path>, cause: impl Display) -> Self {
        Self::Data(format!("{}: {cause}", path.as_ref().display()))
    }

    pub fn of_table(path: impl AsRef<Path>, error: TableError) -> Self {
        match error {
            TableError::Usage(_)
            | TableError::Refused(Error::Setting { .. } | Error::Incompatible(_)) => {
                Self::usage(error)
            }
            _ => Self::in_file(path, error),
        }
    }

    /// The failure to write results.
    pub fn writing(path: Option<&Path>, error: &io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::BrokenPipe => Self::ClosedPipe,
            _ => Self::in_file(path.unwrap_or("standard output".as_ref()), error),
        }
    }

    /// Says what went wrong, and returns the exit status.
    pub fn report(self) -> u8 {
        let (status, message) = match self {
            Self::Usage(message) => (2, message),
            Self::Data(message) | Self::BadRow(message) => (1, message),
            Self::ClosedPipe => return 0,
            Self::Interrupted(signal) => return 128 + signal,
        };
        note(format_args!("error: {message}"));
        status
    }
}

/// Tells the user something. If standard error is closed, there is nobody to tell.
pub fn note(message: impl Display) {
    let _ = io::stderr().write_all(escaped(&format!("{message}\n")).as_bytes());
}
