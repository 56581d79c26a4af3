//! Commands that write a row of results for each row of the input.

use leastwise::{Names, Results, Shape, Spec, Stat, Threads};

use super::pipeline::{self, Consumer, Progress};
use crate::failure::Failure;
use crate::input::{Chunk, Input, Raws, Request};
use crate::model::TableModel;
use crate::output::{self, Destination, Kind, OutputFlags, Printed, Printer, Sheet};
use crate::signals::Stop;

/// The most result values in a chunk, so that memory stays small however many columns they have.
const CHUNK_VALUES: usize = 1 << 18;

/// An input, and the table that has a row of results for each of its rows.
pub struct Listing {
    raws: Raws,
    stop: Stop,
    is_live: bool,
    bar: Option<indicatif::ProgressBar>,
    printer: Printer,
    sheet: Sheet,
}

pub fn numeric(names: &[String]) -> Vec<(String, Kind)> {
    names.iter().map(|name| (name.clone(), Kind::Number)).collect()
}

impl Listing {
    pub fn open(
        input: Input,
        request: Request,
        results: &[(String, Kind)],
        output: &OutputFlags,
    ) -> Result<Self, Failure> {
        let (destination, passed, stop) = (
            Destination::open(output.path.as_deref())?,
            input.passed().filter(|_| !output.drop_input),
            request.stop.clone(),
        );
        // A bar would get among rows that are printed to the terminal.
        let bar = (!destination.is_terminal()).then(|| input.show_progress());
        let is_live = input.is_live();
        let (heading, raws) = input.read(Request { keeps_input: passed.is_some(), ..request })?;
        stop.listen();
        let (printer, sheet) =
            output::open(destination, passed.as_ref().map(|passed| (passed, &*heading)), results)?;
        Ok(Self { raws, stop, is_live, bar, printer, sheet })
    }

    pub fn run<C: Consumer>(
        self,
        threads: Threads,
        consumer: &mut C,
        columns: impl Fn(C::Made) -> Vec<Printed> + Sync,
    ) -> (Progress, Sheet) {
        let Self { raws, stop, bar, printer, mut sheet, .. } = self;
        let print = |chunk: &Chunk, made| printer.print(chunk.rows, Some(chunk), columns(made));
        let progress =
            pipeline::run((raws, threads, &stop), consumer, print, |page| sheet.write(page));
        bar.iter().for_each(indicatif::ProgressBar::finish_and_clear);
        (progress, sheet)
    }

    /// Runs a command that writes nothing but this table.
    pub fn run_alone<C: Consumer>(
        self,
        threads: Threads,
        consumer: &mut C,
        columns: impl Fn(C::Made) -> Vec<Printed> + Sync,
    ) -> Result<(), Failure> {
        let (stop, is_live) = (self.stop.clone(), self.is_live);
        let (mut progress, sheet) = self.run(threads, consumer, columns);
        progress.check("No file was changed.")?;
        sheet.finish()?.commit()?;
        Failure::after(stop.signal(), progress.rows, is_live)
    }
}

pub fn printed(results: Results, is_single: bool) -> Vec<Printed> {
    results
        .columns
        .into_iter()
        .map(if is_single { Printed::Singles } else { Printed::Numbers })
        .collect()
}

pub fn result_names(spec: &Spec, stats: &[Stat], has_errors: bool) -> Result<Vec<String>, Failure> {
    let names = Names { features: spec.features(), targets: spec.y.clone(), ..Names::default() };
    let shape =
        Shape { features: names.features.len(), outputs: spec.y.len(), intercept: spec.intercept };
    Results::names_for((&names, shape), has_errors, stats).map_err(Failure::usage)
}

/// What to read for a model whose results have so many columns.
pub fn request(model: &dyn TableModel, columns: usize, stop: &Stop) -> Request {
    let mut request = Request::for_spec(model.spec(), &model.numeric_keys(), stop.clone());
    request.room.rows = (CHUNK_VALUES / columns.max(1)).max(1);
    request
}
