//! What the commands that learn a file have in common: the model before, the rows, and the saving.

use std::path::Path;

use leastwise::{AnyRls, Real, Rls, Rows};

use crate::args::Learning;
use crate::columns::{self, Roles};
use crate::failure::{Failure, note};
use crate::input::Input;
use crate::model;
use crate::output::{Destination, Sheet};
use crate::stream::{self, Piece, Stop};

pub fn start(learning: &Learning) -> Result<(AnyRls, Input), Failure> {
    let saved = learning.resume.as_deref().map(model::load).transpose()?;
    let input = Input::open(&learning.table)?;
    let model = match saved {
        Some(saved) => saved,
        None => AnyRls::F64(model::new(
            &learning.settings,
            columns::new_names(&learning.table, &input)?,
        )?),
    };
    Ok((model, input))
}

/// A model that is about to learn a file.
pub struct Run<'a, T: Real> {
    pub model: Rls<T>,
    pub input: Input,
    roles: Roles,
    learning: &'a Learning,
    save: Option<Destination>,
}

/// A model that has learned a file.
pub struct Learned<T: Real> {
    model: Rls<T>,
    save: Option<Destination>,
}

impl<'a, T: Real> Run<'a, T> {
    pub fn new(mut model: Rls<T>, input: Input, learning: &'a Learning) -> Result<Self, Failure> {
        if learning.resume.is_some() {
            model::adopt_names(&mut model, &learning.table, true)?;
            model::check_settings(&model, &learning.settings)?;
        }
        let roles = Roles::new(&input, model.names())?;
        let save = learning
            .save
            .as_deref()
            .map(|path| open_model_file(path, &learning.table.file))
            .transpose()?;
        Ok(Self { model, input, roles, learning, save })
    }

    pub fn destination(&self, path: Option<&Path>) -> Result<Destination, Failure> {
        let Learning { table, save, resume, .. } = self.learning;
        Destination::open(path, &[Some(&table.file), save.as_deref(), resume.as_deref()])
    }

    /// Has `take` teach the model each piece of at most `most` rows.
    pub fn learn(
        self,
        most: usize,
        mut take: impl FnMut(&mut Rls<T>, Rows<'_, T>, &Piece<'_, T>) -> Result<(), Stop>,
    ) -> Result<Learned<T>, Failure> {
        let Self { mut model, input, roles, learning, save } = self;
        let (batch_size, mut skipped) =
            (learning.settings.batch_size.map_or(model.batch_size(), |size| size as usize), 0);
        let rows = stream::feed(input, &roles, most, |piece| {
            take(&mut model, piece.rows().batch_size(batch_size), &piece)
                .inspect(|()| skipped += piece.skipped())
        });
        let rows = match rows {
            Err(Failure::ClosedPipe) if save.is_some() => Err(Failure::Data(
                "standard output was closed early, so the model was not saved".into(),
            )),
            rows => rows,
        }?;
        note(format_args!(
            "Rows: {} learned, {skipped} skipped. Kernels: {}.",
            rows - skipped,
            model.config().backend
        ));
        Ok(Learned { model, save })
    }
}

impl<T: Real> Learned<T> {
    /// Puts the results and the model in place, once both have been written.
    pub fn finish(mut self, sheet: Option<Sheet>) -> Result<Rls<T>, Failure> {
        self.save.as_mut().map(|file| file.write(&self.model.to_bytes())).transpose()?;
        sheet.map(Sheet::commit).transpose()?;
        self.save.map(Destination::commit).transpose()?;
        Ok(self.model)
    }
}

pub fn open_model_file(path: &Path, input: &Path) -> Result<Destination, Failure> {
    if path.as_os_str() == "-" {
        return Err(Failure::usage("a model is saved to a file, not to standard output"));
    }
    Destination::open(Some(path), &[Some(input)])
}
