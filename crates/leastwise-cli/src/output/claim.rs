//! The place where a model or a report will be saved.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use leastwise::{FileLock, PendingFile};

use super::destination::Destination;
use crate::failure::{Failure, note};
use crate::signals;

/// A place that no other command saves to while this lives. It is claimed before anything is
/// loaded or learned, so that no rows are lost and a bad path shows before the work is done.
pub struct Claim {
    path: PathBuf,
    /// `None` for a pipe or a device.
    lock: Option<FileLock>,
    /// That pipe or device, until it has been written to. It is opened just once, as a pipe's
    /// reader stops when it is closed.
    stream: Option<PendingFile>,
}

impl Claim {
    /// Waits for any other command that has claimed the place.
    pub fn new(path: &Path) -> Result<Self, Failure> {
        if path.as_os_str() == "-" {
            return Err(Failure::usage("models and reports go to files, not to standard output"));
        }
        let name = path.display();
        let on_wait = || note(format_args!("Waiting for another command that saves {name}."));
        let failure = |error| Failure::in_file(path, error);
        let lock = FileLock::acquire(path, on_wait).map_err(failure)?;
        let stream = lock.is_none().then(|| PendingFile::create(path));
        Ok(Self { path: path.to_owned(), lock, stream: stream.transpose().map_err(failure)? })
    }

    pub fn is_stream(&self) -> bool {
        self.lock.is_none()
    }

    /// Writes the whole file, ready to commit.
    pub fn prepare(&mut self, bytes: &[u8]) -> Result<Destination, Failure> {
        let write = |mut file: PendingFile| file.write_all(bytes).map(|()| file);
        let written = match (&self.lock, self.stream.take()) {
            (Some(lock), _) => lock.replace().and_then(write),
            (None, Some(stream)) => signals::interruptibly(|| write(stream)),
            (None, None) => Err(io::Error::other("a pipe or a device can be saved to only once")),
        };
        let file = written.map_err(|error| Failure::in_file(&self.path, error))?;
        Ok(Destination::of_file(file, &self.path))
    }

    pub fn save(&mut self, bytes: &[u8]) -> Result<(), Failure> {
        self.prepare(bytes)?.commit()
    }
}
