//! Giving gathered rows to the models of some groups, and writing out what they say.

use std::cell::RefCell;

use leastwise_core::{Config, Error, Shape};

use super::models::{SharedModel, TargetModels};
use crate::Stat;
use crate::model::{ByLane, Lesson, Withheld, Workspace, learn_together, models_in_bank};
use crate::regression::plan::Plan;
use crate::regression::rows::gather::Gathered;
use crate::regression::rows::source::Purpose;
use crate::regression::rows::writer::{Place, ResultWriter, Sink};

/// A group's models, their next rows, and the first of those in the result columns.
pub(crate) struct GroupRows<'a> {
    pub models: &'a mut TargetModels,
    pub rows: &'a Gathered<'a>,
    pub first: usize,
}

/// The same for one model, which can take the rows as they are.
struct Stretch<'a> {
    shared: &'a mut SharedModel,
    rows: Gathered<'a>,
    first: usize,
}

/// Working memory, which every group of one thread shares.
pub(crate) struct GroupWorkspace<'a> {
    plan: &'a Plan,
    pub stats: &'a [Stat],
    /// One for each of the most models that have taken rows together.
    seats: Vec<Seat<'a>>,
    /// The predictions that have been withheld, by their rows in the result columns and their targets.
    pub withheld: Vec<Withheld>,
}

/// The working memory of one model.
struct Seat<'a> {
    space: Workspace<f64>,
    writer: ResultWriter<'a>,
    /// Its targets, if they are not neighbours.
    targets: Vec<f64>,
}

impl<'a> Seat<'a> {
    fn new(plan: &'a Plan, stats: &'a [Stat]) -> Self {
        Self {
            space: Workspace::new(plan.shape()),
            writer: ResultWriter::new(plan, stats),
            targets: Vec::new(),
        }
    }

    /// Writes out what its model has just said of some rows, and adds to the predictions that are `withheld`.
    #[inline]
    fn write(
        &mut self,
        rows: &Gathered<'_>,
        place: Place<'_, '_, '_>,
        withheld: &mut Vec<Withheld>,
    ) {
        self.writer.write(rows, place, &self.space.withheld);
        let Place { first, targets, .. } = place;
        withheld.extend(
            self.space
                .withheld
                .iter()
                .map(|it| Withheld { row: first + it.row, output: targets[it.output] }),
        );
    }
}

impl<'a> GroupWorkspace<'a> {
    pub fn new(plan: &'a Plan, stats: &'a [Stat]) -> Self {
        Self { plan, stats, seats: vec![Seat::new(plan, stats)], withheld: Vec::new() }
    }

    /// The values that the statistics of so many targets have for each row.
    #[inline]
    pub fn width(&self, outputs: usize) -> usize {
        self.seats[0].writer.width(Shape { outputs, ..self.plan.shape() })
    }

    /// How many models of so many targets are best taught together, if each is to give results for so many rows.
    #[inline]
    pub fn company(&self, outputs: usize, rows: usize) -> usize {
        let Plan { config, delay, .. } = self.plan;
        let needs_lanes = !self.stats.is_empty() || config.window.is_some() || delay.is_some();
        if !needs_lanes || self.plan.is_series() {
            return 1;
        }
        let shape = Shape { outputs, ..config.shape };
        models_in_bank(&Config { shape, ..*config }, rows, self.width(outputs))
    }

    /// Gives each group's models their rows for a purpose, and writes what they say of them to any `columns`.
    #[inline]
    pub fn advance<'r>(
        &mut self,
        groups: impl IntoIterator<Item = GroupRows<'r>>,
        purpose: Purpose,
        columns: &mut [&mut [f64]],
    ) -> Result<(), Error> {
        let is_filtering = purpose == Purpose::Learn && !columns.is_empty();
        let mut waiting = ByLane::<Stretch<'_>>::new();
        for GroupRows { models, rows, first } in groups {
            let last_stretches = models.split_at_gaps(rows.y, &mut |shared, own| {
                self.advance_alone(
                    shared,
                    &rows.slice(own.clone()),
                    purpose,
                    Sink { columns, first: first + own.start },
                )
            })?;
            for (shared, own) in last_stretches {
                let (outputs, first, rows) =
                    (shared.targets.len(), first + own.start, rows.slice(own));
                let company = if is_filtering { self.company(outputs, rows.len()) } else { 1 };
                if company == 1
                    || waiting.first().is_some_and(|it| it.shared.targets.len() != outputs)
                {
                    self.advance_alone(shared, &rows, purpose, Sink { columns, first })?;
                    continue;
                }
                waiting.push(Stretch { shared, rows, first });
                if waiting.len() == company {
                    self.learn_in_bank(&mut waiting, columns)?;
                    waiting.clear();
                }
            }
        }
        match &mut waiting[..] {
            [] => Ok(()),
            [Stretch { shared, rows, first }] => {
                self.advance_alone(shared, rows, purpose, Sink { columns, first: *first })
            }
            several => self.learn_in_bank(several, columns),
        }
    }

    #[inline(always)]
    fn advance_alone(
        &mut self,
        shared: &mut SharedModel,
        rows: &Gathered<'_>,
        purpose: Purpose,
        Sink { columns, first }: Sink<'_, '_>,
    ) -> Result<(), Error> {
        let Seat { space, writer, targets } = &mut self.seats[0];
        let batch = &shared.batch(rows, targets)?;
        let SharedModel { targets, model } = shared;
        if purpose == Purpose::Remove {
            return model.remove(batch, &mut space.scratch);
        } else if columns.is_empty() {
            return model.learn(batch, rows.stepping, None, space);
        }
        let place = Place { columns: &RefCell::new(columns), first, targets };
        let room = &mut writer.room(rows, place);
        match purpose {
            Purpose::Learn => model.learn(batch, rows.stepping, Some(room.answers()), space)?,
            _ => model.predict_in_turn(batch, rows.stepping, room.answers(), space)?,
        }
        self.seats[0].write(rows, place, &mut self.withheld);
        Ok(())
    }

    /// Has several models of one shape learn their rows side by side.
    #[inline(never)]
    fn learn_in_bank(
        &mut self,
        stretches: &mut [Stretch<'_>],
        columns: &mut [&mut [f64]],
    ) -> Result<(), Error> {
        let Self { plan, stats, seats, withheld } = self;
        seats.resize_with(seats.len().max(stretches.len()), || Seat::new(plan, stats));
        let columns = &RefCell::new(columns);
        let mut rooms = ByLane::new();
        for (Stretch { shared, rows, first }, Seat { space, writer, targets }) in
            stretches.iter_mut().zip(&mut *seats)
        {
            let batch = shared.batch(rows, targets)?;
            let room =
                writer.room(rows, Place { columns, first: *first, targets: &shared.targets });
            rooms.push((&mut shared.model, batch, rows.stepping, room, space));
        }
        let lessons = rooms.iter_mut().map(|(model, rows, stepping, room, space)| Lesson {
            model,
            rows: *rows,
            stepping: *stepping,
            answers: room.answers(),
            space,
        });
        learn_together(&mut lessons.collect::<ByLane<_>>())?;
        drop(rooms);
        for (Stretch { shared, rows, first }, seat) in stretches.iter().zip(seats) {
            seat.write(rows, Place { columns, first: *first, targets: &shared.targets }, withheld);
        }
        Ok(())
    }

    /// Writes what the models as they stand say of the rows.
    #[inline]
    pub fn predict(
        &mut self,
        models: &TargetModels,
        rows: &Gathered<'_>,
        Sink { columns, first }: Sink<'_, '_>,
    ) -> Result<(), Error> {
        let (seat, columns) = (&mut self.seats[0], &RefCell::new(columns));
        for shared in &models.list {
            let batch = &shared.batch(rows, &mut seat.targets)?;
            let place = Place { columns, first, targets: &shared.targets };
            shared.model.predict(
                batch,
                seat.writer.room(rows, place).answers(),
                &mut seat.space,
            )?;
            seat.write(rows, place, &mut self.withheld);
        }
        Ok(())
    }
}
