//! What the commands that learn files have in common: the model before, the rows, and the saving.

use std::path::Path;
use std::time::Instant;

use leastwise::{Regression, Results, Stat, Table, TableError, Threads, Totals};

use super::listing::{Listing, numeric, printed, request, result_names};
use super::pipeline::{self, Consumer, Progress};
use super::summary;
use crate::args::Learning;
use crate::failure::Failure;
use crate::input::{Chunk, Input, Request};
use crate::model::{self, OneStepErrors, Saved, TableModel};
use crate::output::{Destination, OutputFlags, Sheet, check_apart};
use crate::report::Report;
use crate::signals::Stop;

/// A model that is learning, and everything that follows its progress.
pub struct Run<'a> {
    pub model: Box<dyn TableModel>,
    flags: &'a Learning,
    threads: Threads,
    stop: Stop,
    is_live: bool,
    /// Those for the results, and then any more that the report needs.
    stats: Vec<Stat>,
    /// Each target's result columns. With none, predictions are made only where they cost little.
    shown: usize,
    before: Totals,
    errors: OneStepErrors,
    report: Option<(Report, Destination)>,
    /// When the model was last saved or the run began, whether it has learned since, and whether
    /// there has been a checkpoint.
    saving: (Instant, bool, bool),
}

impl<'a> Run<'a> {
    pub fn start(
        flags: &'a Learning,
        output: Option<&Path>,
        threads: Threads,
    ) -> Result<(Self, Input), Failure> {
        let save = flags.save.as_deref();
        let report = flags.report.as_deref();
        check_apart(&[output, report, save], &flags.table.files)?;
        check_apart(&[output, report], &flags.resume)?;
        // A place that cannot be saved to must show before the work is done.
        save.map(Destination::file).transpose()?;
        let (model, input) = if let Some(path) = &flags.resume {
            let mut saved = model::load(path)?;
            if let (Saved::Table(model), true) = (&mut saved, flags.continue_step) {
                model.continue_step();
            }
            let model = saved.agreeing(&flags.table, &flags.settings, true, threads)?;
            if model.spec().x.is_none() {
                return Err(Failure::in_file(
                    path,
                    "the model has seen no data, so it has no features yet",
                ));
            }
            let input = model::open(model.spec(), &flags.table)?;
            (model, input)
        } else {
            let (spec, input) = model::plan(&flags.table, &flags.settings)?;
            let mut model = Regression::new(spec).map_err(Failure::usage)?;
            model.set_threads(threads);
            (Box::new(model) as Box<dyn TableModel>, input)
        };
        let report = report.map(|path| {
            Ok((Report::new(model.spec(), &flags.report_group), Destination::file(path)?))
        });
        let run = Self {
            flags,
            threads,
            stop: Stop::default(),
            is_live: input.is_live(),
            stats: Vec::new(),
            shown: 0,
            before: model.totals(),
            errors: OneStepErrors::new(model.spec()),
            report: report.transpose()?,
            saving: (Instant::now(), false, false),
            model,
        };
        Ok((run, input))
    }

    /// Has each chunk give these statistics. Returns the result columns' names, and what to read.
    pub fn ask(&mut self, stats: &[Stat]) -> Result<(Vec<String>, Request), Failure> {
        let spec = self.model.spec();
        let names = result_names(spec, stats, true)?;
        let further = self
            .report
            .iter()
            .flat_map(|(report, _)| report.stats())
            .filter(|stat| !stats.contains(stat));
        (self.stats, self.shown) =
            (stats.iter().copied().chain(further).collect(), names.len() / spec.y.len());
        let request =
            request(&*self.model, result_names(spec, &self.stats, true)?.len(), &self.stop);
        Ok((names, request))
    }

    /// Learns the input, and writes each row's results.
    pub fn filter(
        mut self,
        input: Input,
        stats: &[Stat],
        output: &OutputFlags,
    ) -> Result<(), Failure> {
        let (names, request) = self.ask(stats)?;
        let is_single = self.model.is_single();
        let listing = Listing::open(input, request, &numeric(&names), output)?;
        let (progress, sheet) =
            listing.run(self.threads, &mut self, |results| printed(results, is_single));
        self.finish(progress, Some(sheet)).map(drop)
    }

    /// Learns the input, and passes each chunk's results to `keep`.
    pub fn learn(
        &mut self,
        input: Input,
        request: Request,
        keep: impl FnMut(&Chunk, Results) + Send,
    ) -> Result<Progress, Failure> {
        self.stop.listen();
        pipeline::drain(input, request, self.threads, &mut Keeping(self, keep))
    }

    /// Learns the input for the sake of the final fit.
    pub fn fit(mut self, input: Input, as_json: bool) -> Result<(), Failure> {
        let (_, request) = self.ask(&[])?;
        self.shown = 0;
        let progress = self.learn(input, request, |_, _| ())?;
        self.finish(progress, None)?.show(as_json)
    }

    /// Puts the results, the report and the model in place once all have been written, and sums up.
    pub fn finish(
        self,
        mut progress: Progress,
        sheet: Option<Sheet>,
    ) -> Result<Box<dyn TableModel>, Failure> {
        let Self { model, flags, errors, before, .. } = self;
        let has_files = flags.save.is_some() || self.report.is_some();
        let signal = if has_files { progress.stopped_by(&self.stop) } else { self.stop.signal() };
        progress.check(if self.saving.2 {
            "The model is as at its last checkpoint."
        } else {
            "No file was changed."
        })?;

        let mut files: Vec<Destination> =
            sheet.map(Sheet::finish).into_iter().collect::<Result<_, _>>()?;
        if let Some((report, mut file)) = self.report {
            file.send(report.page(&*model, &flags.table.files, &errors).as_bytes())?;
            files.push(file);
        }
        files.extend(flags.save.as_deref().map(|path| written(&*model, path)).transpose()?);
        files.into_iter().try_for_each(Destination::commit)?;

        let (spec, totals) = (model.spec(), model.totals());
        summary::rows(spec, &progress, &before, &totals);
        errors.tell(spec);
        summary::groups(&*model);
        summary::cautions(spec, &totals);
        Failure::after(signal, progress.rows, self.is_live).map(|()| model)
    }
}

impl Consumer for Run<'_> {
    type Made = Results;

    fn take(&mut self, _: &Chunk, table: &Table<'_>) -> Result<Results, TableError> {
        let spec = self.model.spec();
        // Each prediction would cost O(k³) there, or a removal that the final fit does not need.
        let is_costly = spec.lasting_ridge || spec.window.is_some();
        if self.shown == 0 && self.stats.is_empty() && is_costly && spec.features().len() > 32 {
            self.model.partial_fit(table)?;
            self.saving.1 = true;
            return Ok(Results::default());
        }
        let mut results = self.model.filter(table, &self.stats)?;
        let (spec, groups) = (self.model.spec(), self.model.groups_of(table)?);
        self.saving.1 = true;
        self.errors.add(spec, table, &groups, &results);
        self.report.iter_mut().for_each(|(report, _)| report.add(spec, table, &groups, &results));
        let (each, mut index) = (results.columns.len() / spec.y.len(), 0..);
        results.columns.retain(|_| index.next().is_some_and(|index| index % each < self.shown));
        Ok(results)
    }

    fn pause(&mut self) -> Result<(), Failure> {
        let (since, has_learned, _) = self.saving;
        let is_due = has_learned
            && self.flags.checkpoint.is_some_and(|interval| since.elapsed() >= interval);
        if let Some(path) = self.flags.save.as_deref().filter(|_| is_due) {
            written(&*self.model, path)?.commit()?;
            self.saving = (Instant::now(), false, true);
        }
        Ok(())
    }
}

/// A run whose results are kept and not printed.
struct Keeping<'a, 'b, F>(&'a mut Run<'b>, F);

impl<F: FnMut(&Chunk, Results) + Send> Consumer for Keeping<'_, '_, F> {
    type Made = ();

    fn take(&mut self, chunk: &Chunk, table: &Table<'_>) -> Result<(), TableError> {
        self.0.take(chunk, table).map(|results| self.1(chunk, results))
    }

    fn pause(&mut self) -> Result<(), Failure> {
        self.0.pause()
    }
}

/// The model's file, ready to commit.
pub fn written(model: &dyn TableModel, path: &Path) -> Result<Destination, Failure> {
    let mut file = Destination::file(path)?;
    file.send(&model.to_bytes()).map(|()| file)
}
