//! Standard output, and files that change only if the command succeeds.

use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};

use leastwise::PendingFile;

use crate::failure::Failure;

/// A file, or standard output.
pub struct Destination {
    file: Option<(PendingFile, PathBuf)>,
}

impl Destination {
    pub fn open(path: Option<&Path>) -> Result<Self, Failure> {
        let path = path.filter(|path| path.as_os_str() != "-");
        let create =
            |path: &Path| PendingFile::create(path).map_err(|error| Failure::in_file(path, error));
        Ok(Self { file: path.map(|path| Ok((create(path)?, path.to_owned()))).transpose()? })
    }

    /// A file for a model, or a report.
    pub fn file(path: &Path) -> Result<Self, Failure> {
        if path.as_os_str() == "-" {
            return Err(Failure::usage("models and reports go to files, not to standard output"));
        }
        Self::open(Some(path))
    }

    pub fn path(&self) -> Option<&Path> {
        self.file.as_ref().map(|file| file.1.as_path())
    }

    pub fn is_terminal(&self) -> bool {
        self.file.is_none() && io::stdout().is_terminal()
    }

    /// Writes all the bytes at once.
    pub fn send(&mut self, bytes: &[u8]) -> Result<(), Failure> {
        let sent = self.write_all(bytes).and_then(|()| self.flush());
        sent.map_err(|error| Failure::writing(self.path(), &error))
    }

    pub fn commit(self) -> Result<(), Failure> {
        self.file.map_or(Ok(()), |(file, path)| {
            file.commit().map_err(|error| Failure::in_file(path, error))
        })
    }
}

impl Write for Destination {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.as_mut().map_or_else(|| io::stdout().write(bytes), |(file, _)| file.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        if self.file.is_none() { io::stdout().flush() } else { Ok(()) }
    }
}

/// Refuses `outputs` that would replace one of the `inputs`, or each other. `-` is a standard
/// stream.
pub fn check_apart<'a>(
    outputs: &[Option<&'a Path>],
    inputs: impl IntoIterator<Item = &'a PathBuf>,
) -> Result<(), Failure> {
    let mut others: Vec<&Path> = inputs.into_iter().map(PathBuf::as_path).collect();
    let stdout = same_file::Handle::stdout().ok();
    let is_appended =
        |path: &&&Path| path.is_file() && same_file::Handle::from_path(path).ok() == stdout;
    let mut clash = others.iter().find(is_appended).copied();
    for path in outputs.iter().flatten().filter(|path| path.as_os_str() != "-") {
        clash = clash.or(others.iter().any(|other| is_same_file(path, other)).then_some(path));
        others.push(path);
    }
    clash.map_or(Ok(()), |path| {
        Err(Failure::Usage(format!(
            "{} is also used for something else here, so it cannot be written to",
            path.display()
        )))
    })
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
