//! The frame of a model file, which is the same for every kind of model.
//!
//! `docs/model-file.md` describes the format.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;
use std::{error, fmt};

use leastwise_core::StateVisitor;

use crate::PendingFile;

const MAGIC: [u8; 8] = *b"\x89LEASTW\n";
const VERSION: u32 = 1;
/// The magic number, the version, the kind of model and the body's length.
const HEADER: usize = 24;
const CHECKSUM: usize = 4;
const WORD: usize = 8;

/// What a model file holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "each variant is named for its type")]
pub enum Kind {
    Rls,
    Regression,
    Memory,
    GazeMemory,
}

impl Kind {
    /// The kind of model in the contents of a file.
    ///
    /// # Errors
    /// If they are not a model's, are cut short, or are from a later release.
    pub fn of(bytes: &[u8]) -> Result<Self, FileError> {
        Self::numbered(check_header(bytes, bytes.len() as u64)?)
    }

    /// The kind of model in a file, and the file's contents.
    ///
    /// # Errors
    /// As [`Kind::of`], or if the file cannot be read.
    pub fn read(path: impl AsRef<Path>) -> Result<(Self, Vec<u8>), FileError> {
        let bytes = read(path.as_ref())?;
        Ok((Self::numbered(Reader::new(&bytes)?.kind)?, bytes))
    }

    fn numbered(kind: u32) -> Result<Self, FileError> {
        match kind {
            1..=4 => Ok(Self::Rls),
            5 => Ok(Self::Regression),
            6 => Ok(Self::Memory),
            7 => Ok(Self::GazeMemory),
            _ => Err(FileError::Invalid("kind of model")),
        }
    }
}

/// Why a model could not be saved or loaded.
#[derive(Debug)]
#[non_exhaustive]
pub enum FileError {
    /// The operating system reported an error.
    Io(io::Error),
    /// The file is empty.
    Empty,
    /// The file does not begin as a model file does.
    NotAModel,
    /// The file was written by a later release, in this format version.
    Newer(u32),
    /// The file is not as long as its header says.
    Length {
        /// The bytes that it should have.
        expected: u64,
        /// The bytes that it has.
        actual: u64,
    },
    /// The checksum does not match the contents.
    Checksum,
    /// The checksum matches, but this part of the contents makes no sense.
    Invalid(&'static str),
    /// The file holds another kind of model than was asked for.
    Kind {
        /// The kind in the file.
        saved: Kind,
        /// The kind asked for.
        asked: Kind,
    },
    /// The model is of another number type than was asked for.
    Type {
        /// The type in the file.
        saved: &'static str,
        /// The type asked for.
        asked: &'static str,
    },
}

impl fmt::Display for FileError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Io(error) => error.fmt(f),
            Self::Empty => f.write_str("the model file is empty"),
            Self::NotAModel => f.write_str("not a Leastwise model file"),
            Self::Newer(version) => write!(
                f,
                "the model file has format version {version}, and this release reads up to \
                 {VERSION}. Upgrade Leastwise"
            ),
            Self::Length { expected, actual } if actual < expected => {
                write!(f, "the model file is cut short: it has {actual} bytes of {expected}")
            }
            Self::Length { expected, actual } => write!(
                f,
                "the model file is damaged: it has {actual} bytes, and its header says {expected}"
            ),
            Self::Checksum => f.write_str("the model file is damaged: its checksum does not match"),
            Self::Invalid(part) => write!(f, "the model file is damaged: invalid {part}"),
            Self::Kind { saved, asked } => {
                write!(f, "the file holds a model of the kind {saved:?}, not {asked:?}")
            }
            Self::Type { saved, asked } => {
                write!(f, "the file holds a model of {saved} numbers, not {asked}")
            }
        }
    }
}

impl error::Error for FileError {}

impl From<io::Error> for FileError {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}

/// Builds a file: little-endian words between the header and the checksum.
pub(crate) struct Writer(Vec<u8>);

impl Writer {
    pub fn new(kind: u32) -> Self {
        Self([&MAGIC[..], &VERSION.to_le_bytes(), &kind.to_le_bytes(), &[0; WORD]].concat())
    }

    pub fn word(&mut self, word: u64) {
        self.0.extend(word.to_le_bytes());
    }

    pub fn bytes(&mut self, bytes: &[u8]) {
        self.word(bytes.len() as u64);
        self.0.extend(bytes);
        self.0.resize(self.0.len().next_multiple_of(WORD), 0);
    }

    pub fn texts(&mut self, texts: &[String]) {
        self.word(texts.len() as u64);
        texts.iter().for_each(|text| self.bytes(text.as_bytes()));
    }

    pub fn finish(mut self) -> Vec<u8> {
        let length = (self.0.len() - HEADER) as u64;
        self.0[HEADER - WORD..HEADER].copy_from_slice(&length.to_le_bytes());
        self.0.extend(crc32fast::hash(&self.0).to_le_bytes());
        self.0
    }
}

impl StateVisitor for Writer {
    fn real(&mut self, value: &mut f64) {
        self.word(value.to_bits());
    }

    fn count(&mut self, value: &mut u64) {
        self.word(*value);
    }
}

/// Reads the body of a file whose frame has been checked. Past the end it gives zeros, and is then
/// never [`finished`](Reader::finished).
pub(crate) struct Reader<'a> {
    pub kind: u32,
    body: &'a [u8],
    overran: bool,
}

impl<'a> Reader<'a> {
    pub fn new(bytes: &'a [u8]) -> Result<Self, FileError> {
        let kind = check_header(bytes, bytes.len() as u64)?;
        let (contents, checksum) = bytes.split_at(bytes.len() - CHECKSUM);
        if crc32fast::hash(contents).to_le_bytes() != checksum {
            return Err(FileError::Checksum);
        }
        Ok(Self { kind, body: &contents[HEADER..], overran: false })
    }

    /// The error for a file that is not of the kind `asked` for.
    pub fn other_kind(&self, asked: Kind) -> FileError {
        Kind::numbered(self.kind)
            .map_or_else(|error| error, |saved| FileError::Kind { saved, asked })
    }

    pub fn words_left(&self) -> usize {
        self.body.len() / WORD
    }

    pub fn finished(&self) -> bool {
        self.body.is_empty() && !self.overran
    }

    pub fn word(&mut self) -> u64 {
        let Some((word, rest)) = self.body.split_first_chunk() else {
            self.overran = true;
            return 0;
        };
        self.body = rest;
        u64::from_le_bytes(*word)
    }

    /// A count of things that each take at least a word of what follows.
    pub fn length(&mut self) -> Option<usize> {
        usize::try_from(self.word()).ok().filter(|&length| length <= self.words_left())
    }

    pub fn bytes(&mut self) -> Option<&'a [u8]> {
        let length = usize::try_from(self.word()).ok()?;
        self.body.split_off(..length.checked_next_multiple_of(WORD)?)?.get(..length)
    }

    pub fn texts(&mut self) -> Option<Vec<String>> {
        (0..self.length()?).map(|_| String::from_utf8(self.bytes()?.to_vec()).ok()).collect()
    }
}

impl StateVisitor for Reader<'_> {
    fn real(&mut self, value: &mut f64) {
        *value = f64::from_bits(self.word());
    }

    fn count(&mut self, value: &mut u64) {
        *value = self.word();
    }
}

/// Checks the start of a file of `actual` bytes, and returns the kind of model.
fn check_header(start: &[u8], actual: u64) -> Result<u32, FileError> {
    if actual == 0 {
        return Err(FileError::Empty);
    } else if !start.iter().zip(MAGIC).all(|(&byte, magic)| byte == magic) {
        return Err(FileError::NotAModel);
    }
    let frame = (HEADER + CHECKSUM) as u64;
    let body = start.get(WORD..HEADER).ok_or(FileError::Length { expected: frame, actual })?;
    let mut reader = Reader { kind: 0, body, overran: false };
    let (identity, expected) = (reader.word(), reader.word().saturating_add(frame));
    match identity as u32 {
        0 => Err(FileError::Invalid("version")),
        version if version > VERSION => Err(FileError::Newer(version)),
        _ if expected != actual => Err(FileError::Length { expected, actual }),
        _ => Ok((identity >> 32) as u32),
    }
}

/// Replaces the file at `path` atomically.
pub(crate) fn write(path: &Path, bytes: &[u8]) -> Result<(), FileError> {
    let mut file = PendingFile::create(path)?;
    file.write_all(bytes)?;
    Ok(file.commit()?)
}

/// Reads a model file, but only once its header has shown that it is one.
pub(crate) fn read(path: &Path) -> Result<Vec<u8>, FileError> {
    let (mut file, mut bytes) = (File::open(path)?, Vec::new());
    let metadata = file.metadata()?;
    (&mut file).take(HEADER as u64).read_to_end(&mut bytes)?;
    match check_header(&bytes, if metadata.is_file() { metadata.len() } else { bytes.len() as u64 })
    {
        // The length of a pipe is known only at its end.
        Err(FileError::Length { expected, .. }) if !metadata.is_file() => {
            file.take(expected).read_to_end(&mut bytes)?
        }
        checked => checked.and_then(|_| Ok(file.read_to_end(&mut bytes)?))?,
    };
    Ok(bytes)
}

/// The part of a body that is invalid.
pub(crate) type Part = &'static str;

/// Gives a type the four methods of a saved model, from its `write` and `read`.
macro_rules! saved {
    ($type:ident, $kind:literal) => {
        impl $type {
            /// Saves it. Loading and carrying on equals never having stopped. The file is replaced
            /// atomically, and every later release will open it.
            ///
            /// # Errors
            /// If the file cannot be written. An earlier file at `path` is then untouched.
            pub fn save(&self, path: impl AsRef<std::path::Path>) -> Result<(), $crate::FileError> {
                $crate::model_file::write(path.as_ref(), &self.to_bytes())
            }

            /// Opens a model file.
            ///
            /// # Errors
            /// If the file cannot be read, is damaged, is from a later release, or holds another
            /// kind of model.
            pub fn load(path: impl AsRef<std::path::Path>) -> Result<Self, $crate::FileError> {
                Self::from_bytes(&$crate::model_file::read(path.as_ref())?)
            }

            /// The contents of the file that [`Self::save`] writes.
            pub fn to_bytes(&self) -> Vec<u8> {
                let mut writer = Writer::new($kind);
                self.write(&mut writer);
                writer.finish()
            }

            /// Opens the contents of a model file.
            ///
            /// # Errors
            /// As [`Self::load`].
            pub fn from_bytes(bytes: &[u8]) -> Result<Self, $crate::FileError> {
                let reader = &mut Reader::new(bytes)?;
                if reader.kind != $kind {
                    return Err(reader.other_kind($crate::Kind::$type));
                }
                let model = Self::read(reader).map_err($crate::FileError::Invalid)?;
                reader.finished().then_some(model).ok_or($crate::FileError::Invalid("size"))
            }
        }
    };
}
pub(crate) use saved;
