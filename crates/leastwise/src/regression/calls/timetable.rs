//! The times of the steps to come, for groups whose steps have been regular.

use crate::model::{Clock, Time};
use crate::regression::Regression;
use crate::regression::groups::store::Packer;
use crate::regression::table::times::TimeKind;

/// The times of each group's next steps.
///
/// ```
/// use leastwise::{Column, Regression, Spec, Table};
///
/// let months = Column::Texts(&[Some("2023-11-30"), Some("2023-12-31"), Some("2024-01-31")]);
/// let mut model = Regression::new(Spec { time: Some("t".into()), ..Spec::new(&["y"], &[]) })?;
/// model.fit(&Table::new(3).with("t", months).with("y", Column::Numbers(&[1.0; 3])))?;
/// assert_eq!(model.timetable().unwrap().text(0, 1).unwrap(), "2024-02-29");
/// # Ok::<(), leastwise::TableError>(())
/// ```
#[derive(Debug)]
pub struct Timetable {
    pub(super) kind: TimeKind,
    groups: Vec<Option<Cadence>>,
}

/// Steps that are evenly spaced.
#[derive(Clone, Copy, Debug)]
struct Cadence {
    start: Time,
    /// The steps after the first, so far.
    gaps: i64,
    gap: Gap,
}

#[derive(Clone, Copy, Debug)]
enum Gap {
    Months(i64),
    Whole(i128),
    Real(f64),
}

impl Cadence {
    /// A group counts as regular if its first step, its last two and their number all fit one gap.
    fn of(clock: &Clock, kind: TimeKind) -> Option<Self> {
        let gaps = Some(clock.steps as i64 - 1).filter(|&gaps| gaps > 0)?;
        let Clock { start, previous, now, .. } = *clock;
        let month =
            |time: Time| time.civil().map(|at| 12 * i64::from(at.year()) + i64::from(at.month()));
        let months = month(now).zip(month(previous)).map(|(now, previous)| now - previous);
        let months = months.filter(|&months| months > 0 && kind != TimeKind::Number);
        let is_whole = [start, previous, now].iter().all(|time| time.rounded.fract() == 0.0);
        let even = match is_whole {
            true => Gap::Whole(now.to_whole().saturating_sub(previous.to_whole())),
            false => Gap::Real(now.since(start) / gaps as f64),
        };
        let rounding = if is_whole { 0.0 } else { 1e-6 * now.since(previous) };
        let fits = |cadence: &Self| {
            let is_at =
                |step, time| cadence.at(step).is_some_and(|due| due.since(time).abs() <= rounding);
            is_at(0, now) && is_at(-1, previous)
        };
        months
            .map(Gap::Months)
            .into_iter()
            .chain([even])
            .map(|gap| Self { start, gaps, gap })
            .find(fits)
    }

    /// The time so many steps after the latest.
    fn at(&self, step: i64) -> Option<Time> {
        let gaps = self.gaps + step;
        match self.gap {
            Gap::Months(months) => self.start.add_months(months.checked_mul(gaps)?),
            Gap::Whole(gap) => {
                gap.checked_mul(gaps.into())?.checked_add(self.start.to_whole()).map(Time::wide)
            }
            // Fourteen digits leave out what rounding has added to a decimal.
            Gap::Real(gap) => format!("{:.13e}", self.start.rounded + gap * gaps as f64)
                .parse()
                .ok()
                .map(Time::of),
        }
    }
}

impl Timetable {
    pub(super) fn time(&self, group: usize, step: usize) -> Option<Time> {
        self.groups.get(group)?.as_ref()?.at(step as i64)
    }

    /// The time `step` steps after a group's latest, spelt as a [`Key`](crate::Key) would be, unless
    /// the group's steps have been irregular. Groups are numbered as in [`Regression::keys`].
    pub fn text(&self, group: usize, step: usize) -> Option<String> {
        self.time(group, step).map(|time| self.kind.show(time))
    }
}

impl Regression {
    /// The times of the steps to come, if there is a time column and some group's are regular.
    pub fn timetable(&self) -> Option<Timetable> {
        let plan = self.plan.as_ref()?;
        let kind = plan.time?;
        let mut packer = Packer::default();
        let cadences =
            self.slots.values().map(|slot| Cadence::of(slot.read(plan, &mut packer).clock(), kind));
        let groups: Vec<_> = cadences.collect();
        groups.iter().any(Option::is_some).then_some(Timetable { kind, groups })
    }
}
