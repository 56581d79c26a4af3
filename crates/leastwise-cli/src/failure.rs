//! How a command ends when it cannot finish.

use std::fmt::Display;
use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

pub enum Failure {
    /// The flags are wrong.
    Usage(String),
    /// A file is wrong, or cannot be read or written.
    Data(String),
    /// Whoever was reading standard output has stopped.
    ClosedPipe,
}

impl Failure {
    pub fn usage(message: impl Display) -> Self {
        Self::Usage(message.to_string())
    }

    pub fn in_file(path: impl AsRef<Path>, cause: impl Display) -> Self {
        Self::Data(format!("{}: {cause}", path.as_ref().display()))
    }

    pub fn writing(path: Option<&Path>, error: &io::Error) -> Self {
        match path {
            None if error.kind() == io::ErrorKind::BrokenPipe => Self::ClosedPipe,
            _ => Self::in_file(path.unwrap_or("standard output".as_ref()), error),
        }
    }

    pub fn report(self) -> ExitCode {
        let (status, message) = match self {
            Self::Usage(message) => (2, message),
            Self::Data(message) => (1, message),
            Self::ClosedPipe => return ExitCode::SUCCESS,
        };
        note(format_args!("error: {message}"));
        ExitCode::from(status)
    }
}

/// Tells the user something. If standard error is closed, there is nobody to tell.
pub fn note(message: impl Display) {
    let _ = writeln!(io::stderr(), "{message}");
}

/// Names in quotes, with commas between, and cut short if there are many.
pub fn list(names: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    const MOST: usize = 20;
    let names: Vec<String> = names.into_iter().map(|name| format!("{:?}", name.as_ref())).collect();
    match names.len() {
        0..=MOST => names.join(", "),
        count => format!("{} and {} more", names[..MOST].join(", "), count - MOST),
    }
}
