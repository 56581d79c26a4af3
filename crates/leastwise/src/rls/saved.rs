//! The body of a model file that holds an [`Rls`].

use std::path::Path;

use leastwise_core::{Complex, Scalar, Settings, StateVisitor, Window};

use super::Rls;
use super::model::Model;
use crate::Names;
use crate::model_file::{self, FileError, Kind, Reader, Writer};

/// The kinds of model, from 1, by their number type.
const TYPES: [&str; 4] = ["f32", "f64", "complex f32", "complex f64"];

fn kind<T: Scalar>() -> u32 {
    1 + u32::from(size_of::<T::Real>() == 8) + 2 * u32::from(T::COMPLEX)
}

/// A saved model of whichever number type.
#[derive(Clone, Debug)]
#[allow(missing_docs, reason = "each variant is named for its number type")]
pub enum AnyRls {
    F32(Rls<f32>),
    F64(Rls<f64>),
    Complex32(Rls<Complex<f32>>),
    Complex64(Rls<Complex<f64>>),
}

impl AnyRls {
    /// Opens a model file.
    ///
    /// # Errors
    /// If the file cannot be read, is damaged, or is from a later release.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, FileError> {
        Self::from_bytes(&model_file::read(path.as_ref())?)
    }

    /// Opens the contents of a model file.
    ///
    /// # Errors
    /// As [`AnyRls::load`].
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, FileError> {
        let reader = Reader::new(bytes)?;
        match reader.kind {
            1 => Rls::read(reader).map(Self::F32),
            3 => Rls::read(reader).map(Self::Complex32),
            4 => Rls::read(reader).map(Self::Complex64),
            _ => Rls::read(reader).map(Self::F64),
        }
    }
}

impl<T: Scalar> Rls<T> {
    /// Saves the model. Loading it and carrying on equals never having stopped. The file is
    /// replaced atomically, and every later release will open it.
    ///
    /// # Errors
    /// If the file cannot be written. An earlier file at `path` is then untouched.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<(), FileError> {
        model_file::write(path.as_ref(), &self.to_bytes())
    }

    /// Opens a model file. [`AnyRls`] opens one whose number type is not known.
    ///
    /// # Errors
    /// If the file cannot be read, is damaged, is from a later release, or has another number type.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, FileError> {
        Self::from_bytes(&model_file::read(path.as_ref())?)
    }

    /// The contents of the file that [`Rls::save`] writes.
    pub fn to_bytes(&self) -> Vec<u8> {
        let (mut writer, config) = (Writer::new(kind::<T>()), self.config());
        let window = match config.window {
            None => [0, 0],
            Some(Window::Steps(steps)) => [1, steps],
            Some(Window::Span(span)) => [2, span.to_bits()],
        };
        let sizes = [config.shape.features, config.shape.outputs].map(|size| size as u64);
        let flags = [config.shape.intercept, config.lasting_ridge, config.guard].map(u64::from);
        sizes.into_iter().chain(flags).chain(window).for_each(|word| writer.word(word));
        self.ridge().iter().for_each(|ridge| writer.word(ridge.to_bits()));
        self.prior().iter().for_each(|&(mut prior)| writer.scalar(&mut prior));
        writer.texts(&self.names.features);
        writer.texts(&self.names.targets);
        writer.texts(self.names.weight.as_slice());
        writer.word(self.names.target_table.into());
        let valid = self.model.clone().visit(&mut writer, usize::MAX, false);
        debug_assert!(valid.is_ok(), "a model reached a state that cannot be loaded: {valid:?}");
        writer.finish()
    }

    /// Opens the contents of a model file.
    ///
    /// # Errors
    /// As [`Rls::load`].
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, FileError> {
        Self::read(Reader::new(bytes)?)
    }

    fn read(mut reader: Reader<'_>) -> Result<Self, FileError> {
        let invalid = FileError::Invalid;
        let saved = match TYPES.get(reader.kind.wrapping_sub(1) as usize) {
            Some(saved) => *saved,
            None => return Err(reader.other_kind(Kind::Rls)),
        };
        if reader.kind != kind::<T>() {
            return Err(FileError::Type { saved, asked: TYPES[kind::<T>() as usize - 1] });
        }
        // The sizes must be backed by as much file before they decide any allocation.
        let (features, outputs) = reader.length().zip(reader.length()).ok_or(invalid("size"))?;
        if features.saturating_mul(features / 2 + outputs) > reader.words_left() {
            return Err(invalid("size"));
        }
        let [intercept, lasting_ridge, guard] = [(); 3].map(|()| reader.word() != 0);
        let window = [(); 2].map(|()| reader.word());
        let ridges: Vec<f64> = (0..features).map(|_| f64::from_bits(reader.word())).collect();
        let mut prior = vec![T::zero(); features * outputs];
        prior.iter_mut().for_each(|prior| reader.scalar(prior));
        let settings = Settings::new(features).outputs(outputs).intercept(intercept).guard(guard);
        let settings = settings.ridges(&ridges).prior(&prior).lasting_ridge(lasting_ridge);
        let settings = match window {
            [0, _] => settings,
            [1, steps] => settings.window(Window::Steps(steps)),
            [2, span] => settings.window(Window::Span(f64::from_bits(span))),
            _ => return Err(invalid("window")),
        };
        let mut model = Model::new(&settings).map_err(|_| invalid("settings"))?;

        let mut names = || {
            Some(Names {
                features: reader.texts()?,
                targets: reader.texts()?,
                weight: reader.texts()?.pop(),
                target_table: reader.word() != 0,
            })
        };
        let names = names()
            .filter(|names| names.check(model.engine.config().shape).is_ok())
            .ok_or(invalid("names"))?;
        let words = reader.words_left();
        model.visit(&mut reader, words, false).map_err(invalid)?;
        if reader.finished() { Ok(Self::around(model, names)) } else { Err(invalid("size")) }
    }
}

impl<T: Scalar> Model<T> {
    /// Visits everything learned, which takes at most `words` words. Each time takes two if it is
    /// `exact`. An error names the part that is afterwards invalid.
    pub fn visit(
        &mut self,
        visitor: &mut impl StateVisitor,
        words: usize,
        exact: bool,
    ) -> Result<(), &'static str> {
        let require = |valid: bool, part| if valid { Ok(()) } else { Err(part) };
        require(self.clock.visit(visitor, exact), "clock")?;
        require(self.engine.visit_state(visitor), "fit")?;
        require(!self.clock.is_open() || self.opening.visit_state(visitor), "open step")?;
        let (config, clock) = (self.engine.config(), &self.clock);
        require(
            self.queue
                .as_mut()
                .is_none_or(|queue| queue.visit(visitor, (words, exact), config, clock)),
            "rows in the window",
        )
    }
}
