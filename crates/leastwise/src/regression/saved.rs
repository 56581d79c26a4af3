//! The body of a model file that holds a [`Regression`].

use super::keys::Key;
use super::plan::Plan;
use super::store::{Packer, Slot};
use super::times::TimeKind;
use super::{Length, Regression, Spec};
use crate::model_file::{Part, Reader, Writer, saved};

const TIME_KINDS: [Option<TimeKind>; 4] =
    [None, Some(TimeKind::Number), Some(TimeKind::Naive), Some(TimeKind::Zoned)];

saved!(Regression, 5);

impl Regression {
    /// Whether the model was loaded, and some group still refuses rows at its last time; see
    /// [`Regression::continue_step`].
    pub fn is_sealed(&self) -> bool {
        self.slots.values().any(|slot| slot.sealed)
    }

    fn write(&self, writer: &mut Writer) {
        write_spec(&self.spec, writer);
        writer.word(self.plan.is_some().into());
        let Some(plan) = &self.plan else { return };
        writer.texts(plan.spec.x.as_deref().unwrap_or_default());
        writer.word(TIME_KINDS.iter().position(|&kind| kind == plan.time).unwrap_or(0) as u64);
        plan.numeric_keys.iter().for_each(|&numeric| writer.word(numeric.into()));
        writer.word(self.slots.len() as u64);
        let mut packer = Packer::default();
        for (key, slot) in &self.slots {
            writer.bytes(key);
            let valid = slot.read(plan, &mut packer).clone().visit(plan, writer, usize::MAX);
            debug_assert!(
                valid.is_ok(),
                "a group reached a state that cannot be loaded: {valid:?}"
            );
        }
    }

    fn read(reader: &mut Reader<'_>) -> Result<Self, Part> {
        let mut model =
            read_spec(reader).and_then(|spec| Self::new(spec).ok()).ok_or("settings")?;
        if reader.word() == 0 {
            return Ok(model);
        }
        let plan = read_plan(&model.spec, reader).ok_or("settings")?;
        let (shape, mut packer) = (plan.shape(), Packer::default());
        for index in 0..reader.length().ok_or("size")? {
            let key = reader.bytes().filter(|key| Key(key).is_valid(plan.spec.by.len()));
            let (key, words) = (key.ok_or("group key")?, reader.words_left());
            // The sizes must be backed by as much file before they decide any allocation.
            if shape.terms() * (shape.terms() / 2 + shape.outputs) > words {
                return Err("size");
            }
            let mut slot = Slot::new(&plan, index);
            slot.change(&plan, &mut packer, |group| group.visit(&plan, reader, words))?;
            slot.sealed = plan.time.is_some();
            if model.slots.insert(key.into(), slot).is_some() {
                return Err("group key");
            }
        }
        model.plan = Some(plan);
        Ok(model)
    }
}

fn write_spec(spec: &Spec, writer: &mut Writer) {
    let x = spec.x.as_deref().unwrap_or_default();
    [&spec.y, x, &spec.by, spec.time.as_slice(), spec.weight.as_slice()]
        .into_iter()
        .for_each(|names| writer.texts(names));
    writer.texts(&spec.lags.iter().map(|lags| lags.0.clone()).collect::<Vec<_>>());
    let lags = spec.lags.iter().map(|lags| lags.1.iter().map(|&lag| lag as u64).collect());
    let reals = [&spec.ridge, &spec.prior].map(|list| list.iter().map(|v| v.to_bits()).collect());
    for list in lags.chain::<[Vec<u64>; 2]>(reals) {
        [list.len() as u64].into_iter().chain(list).for_each(|word| writer.word(word));
    }
    for length in [spec.forgetting.map(Length::Number), spec.half_life, spec.window, spec.delay] {
        writer.word(length.map_or(0, |length| 1 + u64::from(length.is_duration())));
        writer.word(length.map_or(0, |length| length.value().to_bits()));
    }
    let flags = [spec.x.is_some(), spec.lasting_ridge, spec.intercept, spec.guard].map(u64::from);
    flags.into_iter().chain([spec.min_rows, spec.batch_size as u64]).for_each(|w| writer.word(w));
}

fn read_spec(reader: &mut Reader<'_>) -> Option<Spec> {
    let [y, x, by, time, weight, lagged] = [(); 6].map(|()| reader.texts());
    let mut list = || Some((0..reader.length()?).map(|_| reader.word()).collect::<Vec<u64>>());
    let lags = lagged?.into_iter().map(|name| {
        Some((name, list()?.into_iter().map(|lag| lag.try_into().ok()).collect::<Option<_>>()?))
    });
    let lags = lags.collect::<Option<_>>()?;
    let [ridge, prior] = [(); 2].map(|()| Some(list()?.into_iter().map(f64::from_bits).collect()));
    let [forgetting, half_life, window, delay] =
        [(); 4].map(|()| match (reader.word(), f64::from_bits(reader.word())) {
            (0, _) => Some(None),
            (1, value) => Some(Some(Length::Number(value))),
            (2, value) => Some(Some(Length::Nanoseconds(value))),
            _ => None,
        });
    let [has_x, lasting_ridge, intercept, guard] = [(); 4].map(|()| reader.word() != 0);
    Some(Spec {
        y: y?,
        x: has_x.then_some(x?),
        by: by?,
        time: time?.pop(),
        weight: weight?.pop(),
        lags,
        delay: delay?,
        min_rows: reader.word(),
        batch_size: reader.word().try_into().ok()?,
        forgetting: forgetting?.map(Length::value),
        half_life: half_life?,
        window: window?,
        ridge: ridge?,
        prior: prior?,
        lasting_ridge,
        intercept,
        guard,
    })
}

fn read_plan(spec: &Spec, reader: &mut Reader<'_>) -> Option<Plan> {
    let (x, time) = (reader.texts()?, *TIME_KINDS.get(usize::try_from(reader.word()).ok()?)?);
    let numeric_keys = spec.by.iter().map(|_| reader.word() != 0).collect();
    let plan = Plan::new(Spec { x: Some(x), ..spec.clone() }, time, numeric_keys).ok();
    plan.filter(|_| time.is_some() == spec.time.is_some())
}
