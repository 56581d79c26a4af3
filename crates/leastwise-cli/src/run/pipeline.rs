//! Taking the input through four stages: parsing, learning, printing and writing.
//!
//! Each thread takes one chunk through all four. Learning and writing go in the order of the input,
//! while parsing and printing overlap with anything.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Condvar, Mutex, PoisonError};
use std::time::Duration;

use leastwise::{Table, TableError, Threads};

use crate::failure::Failure;
use crate::input::{Chunk, Input, Origin, Raws, Request, TotalsCheck};
use crate::signals::Stop;

/// How often a thread that waits for input looks up.
const TICK: Duration = Duration::from_millis(50);
/// More threads would only wait their turns, and each holds a chunk.
const MOST_THREADS: usize = 6;

/// The stage that takes the rows in order.
pub trait Consumer: Send {
    type Made;

    /// After an error, the consumer is as it was.
    fn take(&mut self, chunk: &Chunk, table: &Table<'_>) -> Result<Self::Made, TableError>;

    /// Called after each chunk, and now and then while there is no input.
    fn pause(&mut self) -> Result<(), Failure> {
        Ok(())
    }
}

/// A function as a consumer.
pub struct Each<F>(pub F);

impl<M, F: FnMut(&Table<'_>) -> Result<M, TableError> + Send> Consumer for Each<F> {
    type Made = M;

    fn take(&mut self, _: &Chunk, table: &Table<'_>) -> Result<M, TableError> {
        self.0(table)
    }
}

/// How far a run got.
#[derive(Default)]
pub struct Progress {
    pub rows: u64,
    /// The lines that had separators and nothing else.
    pub empty: u64,
    /// What stopped it. The rows before that have been written.
    pub failure: Option<Failure>,
}

impl Progress {
    /// The signal that stopped a run which has something to save. A closed pipe counts as one.
    pub fn stopped_by(&mut self, stop: &Stop) -> Option<u8> {
        const SIGPIPE: u8 = 13;
        let closed = self.failure.take_if(|failure| matches!(failure, Failure::ClosedPipe));
        stop.signal().or(closed.map(|_| SIGPIPE))
    }

    /// The failure, if there was one, with how far the run got.
    pub fn check(&mut self, outcome: &str) -> Result<(), Failure> {
        match self.failure.take() {
            Some(Failure::Data(cause)) => {
                let rows = if self.rows == 1 { "row" } else { "rows" };
                Err(Failure::Data(format!(
                    "{cause}\nStopped after {} {rows}. {outcome}",
                    self.rows
                )))
            }
            failure => failure.map_or(Ok(()), Err),
        }
    }
}

/// A state that threads use one at a time, in the order of their tickets.
struct Turns<S>(Mutex<(u64, S)>, Condvar);

impl<S> Turns<S> {
    fn new(state: S) -> Self {
        Self(Mutex::new((0, state)), Condvar::new())
    }

    fn take<R>(&self, ticket: u64, run: impl FnOnce(&mut S) -> R) -> R {
        let held = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let mut held = self
            .1
            .wait_while(held, |held| held.0 != ticket)
            .unwrap_or_else(PoisonError::into_inner);
        let result = run(&mut held.1);
        held.0 += 1;
        drop(held);
        self.1.notify_all();
        result
    }

    fn into_state(self) -> S {
        self.0.into_inner().unwrap_or_else(PoisonError::into_inner).1
    }
}

/// Runs until the input ends, something fails or `stop` is raised.
pub fn run<C: Consumer, P>(
    (raws, threads, stop): (Raws, Threads, &Stop),
    consumer: &mut C,
    print: impl Fn(&Chunk, C::Made) -> Result<P, Failure> + Sync,
    write: impl FnMut(P) -> Result<(), Failure> + Send,
) -> Progress {
    // The reader is left behind if it is waiting on a pipe when the run ends.
    let (sender, receiver) = mpsc::sync_channel(1);
    std::thread::spawn(move || raws.into_iter().try_for_each(|raw| sender.send(raw)).is_ok());
    let (queue, has_failed) = (Mutex::new((0, receiver)), AtomicBool::new(false));
    let learning = Turns::new((consumer, TotalsCheck::default(), Progress::default()));
    let writing = Turns::new((write, None));

    let next = || {
        let (tickets, receiver) = &mut *queue.lock().ok()?;
        let is_over = stop.is_raised() || has_failed.load(Relaxed);
        let raw = match (!is_over).then(|| receiver.recv_timeout(TICK))? {
            Ok(raw) => Some(raw),
            Err(RecvTimeoutError::Timeout) => None,
            Err(RecvTimeoutError::Disconnected) => return None,
        };
        Some((std::mem::replace(tickets, *tickets + 1), raw))
    };
    let work = || {
        while let Some((ticket, raw)) = next() {
            let chunk = raw.map(|raw| raw.map(|parse| parse()));
            let taken = learning.take(ticket, |(consumer, totals, progress)| {
                (!has_failed.load(Relaxed)).then_some(())?;
                let taken = match chunk {
                    Some(Ok(mut chunk)) => {
                        totals.check(&mut chunk);
                        let made = take(&mut **consumer, &mut chunk);
                        progress.rows += chunk.rows as u64;
                        progress.empty +=
                            if let Origin::Text(text) = &chunk.origin { text.empty } else { 0 };
                        progress.failure = chunk.trouble.take();
                        made.map(|made| (chunk, made))
                    }
                    unread => {
                        progress.failure = unread.and_then(Result::err);
                        None
                    }
                };
                progress.failure = progress.failure.take().or_else(|| consumer.pause().err());
                has_failed.fetch_or(progress.failure.is_some(), Relaxed);
                taken
            });
            let printed = taken.map(|(chunk, made)| print(&chunk, made));
            writing.take(ticket, |(write, failure)| {
                if let (Some(printed), None) = (printed, &failure) {
                    *failure = printed.and_then(write).err();
                    has_failed.fetch_or(failure.is_some(), Relaxed);
                }
            });
        }
    };
    // These wait for each other, so they cannot share the library's pool with the jobs they start.
    std::thread::scope(|scope| {
        (1..threads.count().min(MOST_THREADS)).for_each(|_| drop(scope.spawn(work)));
        work();
    });
    let (_, _, progress) = learning.into_state();
    let failure = match (writing.into_state().1, progress.failure) {
        (Some(Failure::ClosedPipe), Some(bad_data)) => Some(bad_data),
        (writing, learning) => writing.or(learning),
    };
    Progress { failure, ..progress }
}

/// Gives the input's rows to a consumer, and returns how many there were.
pub fn consume<C: Consumer>(
    input: Input,
    request: Request,
    threads: Threads,
    consumer: &mut C,
) -> Result<u64, Failure> {
    let mut progress = drain(input, request, threads, consumer)?;
    progress.check("No file was changed.").map(|()| progress.rows)
}

/// Runs with nothing to print.
pub fn drain<C: Consumer>(
    input: Input,
    request: Request,
    threads: Threads,
    consumer: &mut C,
) -> Result<Progress, Failure> {
    let (bar, stop) = (input.show_progress(), request.stop.clone());
    let progress = run((input.read(request)?.1, threads, &stop), consumer, |_, _| Ok(()), Ok);
    bar.finish_and_clear();
    Ok(progress)
}

/// Has the consumer take the chunk's rows, as far as any that it refuses.
fn take<C: Consumer>(consumer: &mut C, chunk: &mut Chunk) -> Option<C::Made> {
    while chunk.rows > 0 {
        let failure = match chunk.with_table(|table| consumer.take(chunk, table)) {
            Ok(made) => return Some(made),
            Err(TableError::Cell { row, column, cause }) if row < chunk.rows => {
                chunk.cut(row, &column, cause);
                continue;
            }
            Err(TableError::SameStep { row, column, step }) if row < chunk.rows => {
                chunk.cut(row, &column, format_args!(
                    "the saved model already has rows at {step}. If these are further rows of that \
                     step, and not the same ones, pass --continue-step"
                ));
                continue;
            }
            Err(error) => Failure::of_table(&chunk.heading.file, error),
        };
        (chunk.rows, chunk.trouble) = (0, Some(failure));
    }
    None
}
