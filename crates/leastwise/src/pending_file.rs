//! Writing a file all at once or not at all.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

/// A file that replaces the one at its path only when it is [committed](PendingFile::commit). Until
/// then, and if it is dropped or the machine stops, the earlier file stays whole.
#[derive(Debug)]
pub struct PendingFile(Destination);

#[derive(Debug)]
enum Destination {
    Replacement(tempfile::NamedTempFile, PathBuf),
    /// A device or a pipe, which must be written to and not replaced.
    Stream(File),
}

impl PendingFile {
    /// Starts a file that will go to `path`, or to where `path` links.
    ///
    /// # Errors
    /// If no file can be made in that directory.
    pub fn create(path: impl AsRef<Path>) -> io::Result<Self> {
        let (path, earlier) = (path.as_ref(), fs::metadata(&path).ok());
        if earlier.as_ref().is_some_and(|earlier| !earlier.is_file()) {
            return Ok(Self(Destination::Stream(File::create(path)?)));
        }
        let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
        let create = |path: &Path| File::create_new(path);
        let file = tempfile::Builder::new()
            .prefix(".leastwise")
            .make_in(path.parent().unwrap_or(&path), create)?;
        if let Some(earlier) = earlier {
            file.as_file().set_permissions(earlier.permissions())?;
        }
        Ok(Self(Destination::Replacement(file, path)))
    }

    /// Flushes the file to disk and puts it in place.
    ///
    /// # Errors
    /// If the operating system reports one. The earlier file is then untouched.
    pub fn commit(self) -> io::Result<()> {
        if let Destination::Replacement(file, path) = self.0 {
            file.as_file().sync_all()?;
            file.persist(path)?;
        }
        Ok(())
    }
}

impl Write for PendingFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match &mut self.0 {
            Destination::Replacement(file, _) => file.as_file_mut().write(bytes),
            Destination::Stream(file) => file.write(bytes),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
