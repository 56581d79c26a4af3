//! Standard output, and files that change only if the command succeeds.

use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};

use leastwise::{PendingFile, escaped};

use crate::failure::Failure;

/// A file, or standard output.
pub struct Destination {
    file: Option<PendingFile>,
    path: Option<PathBuf>,
}

impl Destination {
    pub fn open(path: Option<&Path>) -> Result<Self, Failure> {
        let Some(path) = path.filter(|path| path.as_os_str() != "-") else {
            return Ok(Self { file: None, path: None });
        };
        let file = PendingFile::create(path).map_err(|error| Failure::in_file(path, error))?;
        Ok(Self::of_file(file, path))
    }

    pub fn of_file(file: PendingFile, path: &Path) -> Self {
        Self { file: Some(file), path: Some(path.to_owned()) }
    }

    pub fn path(&self) -> Option<&Path> {
        self.path.as_deref()
    }

    pub fn is_terminal(&self) -> bool {
        match &self.file {
            Some(file) => file.stream().is_some_and(IsTerminal::is_terminal),
            None => io::stdout().is_terminal(),
        }
    }

    /// Writes all the text at once. A terminal gets no character that it would obey.
    pub fn send(&mut self, text: &[u8]) -> Result<(), Failure> {
        let sent = if self.is_terminal() {
            self.write_all(escaped(&String::from_utf8_lossy(text)).as_bytes())
        } else {
            self.write_all(text)
        };
        sent.and_then(|()| self.flush()).map_err(|error| Failure::writing(self.path(), &error))
    }

    /// Puts the file in place, with what it has so far.
    pub fn publish(&mut self) -> Result<(), Failure> {
        let published = self.file.as_mut().map_or(Ok(()), PendingFile::publish);
        published.map_err(|error| Failure::writing(self.path(), &error))
    }

    pub fn commit(mut self) -> Result<(), Failure> {
        self.publish()
    }
}

impl Write for Destination {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.as_mut().map_or_else(|| io::stdout().write(bytes), |file| file.write(bytes))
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

/// `other` may be `-`, for whatever standard input comes from, or a folder of files.
fn is_same_file(path: &Path, other: &Path) -> bool {
    let in_full = |path: &Path| {
        let path = std::path::absolute(path).ok()?;
        Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?))
    };
    if !path.exists() {
        in_full(path).is_some_and(|path| Some(path) == in_full(other))
    } else if other.is_dir() {
        let resolved = path.canonicalize().ok().zip(other.canonicalize().ok());
        resolved.is_some_and(|(path, folder)| path.starts_with(folder))
    } else if other.as_os_str() == "-" {
        path.is_file() && same_file::Handle::stdin().ok() == same_file::Handle::from_path(path).ok()
    } else {
        path.is_file() && other.is_file() && same_file::is_same_file(path, other).unwrap_or(false)
    }
}
