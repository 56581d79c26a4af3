//! Rewrites the body of a version 1 file as version 2.
//!
//! Version 1 had no sections, so this works out where each part ends from the sizes in the file. It
//! uses nothing of today's models, and so stays right however they change. It checks no more than
//! it must to count words, since the reader of version 2 checks the result.

use leastwise_core::StateVisitor;

use super::body::{Reader, Writer};
use super::error::FileError;
use crate::SettingValue;

pub(super) fn migrate(kind: u32, body: &[u8]) -> Result<Vec<u8>, FileError> {
    let mut old = Reader::new(body);
    let mut new = Writer(Vec::with_capacity(body.len() + body.len() / 8));
    let migrated = match kind {
        1..=4 => rls(kind, &mut old, &mut new),
        5 => regression(&mut old, &mut new),
        _ => copy_section(b"mem", old.words_left(), &mut old, &mut new),
    };
    let is_whole = migrated.is_some() && old.finish().is_none();
    is_whole.then_some(new.0).ok_or(FileError::Invalid("size"))
}

/// What decides the number of words in a model.
#[derive(Clone, Copy)]
struct Sizes {
    features: usize,
    outputs: usize,
    intercept: bool,
    has_window: bool,
    has_delay: bool,
    /// The words in a number: 2 if it is complex.
    number: usize,
    /// The copies of the factor: 2 in single precision, which keeps its rounding errors.
    factors: usize,
    /// The words in a time.
    time: usize,
}

impl Sizes {
    /// Within the limit of version 1, no count of words overflows.
    fn checked(self) -> Option<Self> {
        (self.features.max(self.outputs) <= 16_384).then_some(self)
    }

    fn clock(self) -> usize {
        4 + 3 * self.time
    }

    fn fit(self) -> usize {
        let terms = self.features + usize::from(self.intercept);
        let triangle = terms * terms.saturating_sub(1) / 2 + terms * self.outputs;
        let (progress, pivots, squares) = (17, 4 * terms, 4 * self.outputs);
        let guard = terms * (7 + 5 * self.outputs);
        progress + pivots + triangle * self.number * self.factors + squares + guard
    }

    fn window_row(self) -> usize {
        (self.features + self.outputs) * self.number + 2 + self.time
    }

    fn waiting_row(self) -> usize {
        self.features + self.outputs + 2 + self.time
    }
}

fn rls(kind: u32, old: &mut Reader<'_>, new: &mut Writer) -> Option<()> {
    let (features, outputs) = old.length().zip(old.length())?;
    let [intercept, lasting_ridge, guard] = [(); 3].map(|()| old.word() != 0);
    let [window_kind, window] = [(); 2].map(|()| old.word());
    let window = match window_kind {
        0 => None,
        1 => Some(window as f64),
        2 => Some(f64::from_bits(window)),
        _ => return None,
    };
    let sizes = Sizes {
        features,
        outputs,
        intercept,
        has_window: window.is_some(),
        has_delay: false,
        number: if kind >= 3 { 2 } else { 1 },
        factors: if kind % 2 == 1 { 2 } else { 1 },
        time: 1,
    }
    .checked()?;
    new.section(b"set", |new| {
        new.setting("window", &window.into());
        new.setting("lasting_ridge", &lasting_ridge.into());
        new.setting("intercept", &intercept.into());
        new.setting("guard", &guard.into());
    });
    new.section(b"shp", |new| {
        new.word(features as u64);
        new.word(outputs as u64);
        new.word((window_kind == 2).into());
        copy(features + features * outputs * sizes.number, old, new)
    })??;
    new.section(b"nam", |new| {
        (0..3).try_for_each(|_| old.texts().map(|names| new.texts(&names)))?;
        copy(1, old, new)
    })??;
    model(sizes, old, new)
}

fn model(sizes: Sizes, old: &mut Reader<'_>, new: &mut Writer) -> Option<()> {
    let has_times = old.peek(1)? != 0;
    let batch_lacks_rows = old.peek(sizes.clock() - 1)? != 0;
    copy_section(b"clk", sizes.clock(), old, new)?;
    copy_section(b"fit", sizes.fit(), old, new)?;
    if has_times || batch_lacks_rows {
        // Rows mature in whole steps, so under a delay the fit from before a step was never used.
        match sizes.has_delay {
            true => old.words(sizes.fit()).map(drop)?,
            false => copy_section(b"opn", sizes.fit(), old, new)?,
        }
    }
    if sizes.has_window {
        let rows = old.peek(0)?.checked_mul(sizes.window_row())?;
        copy_section(b"win", rows.checked_add(2)?, old, new)?;
    }
    Some(())
}

/// What the rest of a regression's layout depends on among its settings.
struct TableSettings {
    targets: usize,
    keys: usize,
    lags: Vec<usize>,
    intercept: bool,
    has_window: bool,
    delay: SettingValue,
}

fn table_settings(old: &mut Reader<'_>, new: &mut Writer) -> Option<TableSettings> {
    let [y, x, by, time, weight, lagged] = [(); 6].map(|()| old.texts());
    let (y, by) = y.zip(by)?;
    let mut list = || Some((0..old.length()?).map(|_| old.word()).collect::<Vec<u64>>());
    let lags = lagged?.into_iter().map(|name| Some((name, list()?)));
    let lags = lags.collect::<Option<Vec<_>>>()?;
    let [ridge, prior] =
        [(); 2].map(|()| Some(list()?.into_iter().map(f64::from_bits).collect::<Vec<_>>()));
    let [forgetting, half_life, window, delay] =
        [(); 4].map(|()| match (old.word(), f64::from_bits(old.word())) {
            (0, _) => Some(SettingValue::None),
            (1, number) => Some(SettingValue::Number(number)),
            (2, count) => Some(SettingValue::Nanoseconds(count)),
            _ => None,
        });
    let [has_x, lasting_ridge, intercept, guard] = [(); 4].map(|()| old.word() != 0);
    let found = TableSettings {
        targets: y.len(),
        keys: by.len(),
        lags: lags.iter().flat_map(|(_, lags)| lags).map(|&lag| lag as usize).collect(),
        intercept,
        has_window: window != Some(SettingValue::None),
        delay: delay.clone()?,
    };
    let settings = [
        ("y", y.into()),
        ("x", has_x.then_some(x?).into()),
        ("by", by.into()),
        ("time", time?.pop().into()),
        ("weight", weight?.pop().into()),
        ("lags", lags.into()),
        ("delay", delay?),
        ("min_rows", old.word().into()),
        ("batch_size", old.word().into()),
        ("forgetting", forgetting?),
        ("half_life", half_life?),
        ("window", window?),
        ("ridge", ridge?.into()),
        ("prior", prior?.into()),
        ("lasting_ridge", lasting_ridge.into()),
        ("intercept", intercept.into()),
        ("guard", guard.into()),
    ];
    settings.iter().for_each(|(name, value)| new.setting(name, value));
    if found.delay != SettingValue::None {
        new.setting("cov_type", &SettingValue::Text("classical".into()));
    }
    Some(found)
}

fn regression(old: &mut Reader<'_>, new: &mut Writer) -> Option<()> {
    let settings = new.section(b"set", |new| table_settings(old, new))??;
    if old.word() == 0 {
        return Some(());
    }
    let x = old.texts()?;
    let numeric_times = old.peek(0)? == 1;
    new.section(b"tab", |new| {
        new.texts(&x);
        copy(1 + settings.keys, old, new)
    })??;
    let has_delay = match settings.delay {
        SettingValue::Number(1.0) => numeric_times,
        SettingValue::Number(length) | SettingValue::Nanoseconds(length) => length != 0.0,
        _ => false,
    };
    let sizes = Sizes {
        features: x.len() + settings.lags.len(),
        outputs: settings.targets,
        intercept: settings.intercept,
        has_window: settings.has_window,
        has_delay,
        number: 1,
        factors: 1,
        time: 2,
    }
    .checked()?;
    let has_lags = settings.lags.iter().any(|&lag| lag > 0);
    for _ in 0..old.length()? {
        new.section(b"grp", |new| {
            new.bytes(old.bytes()?);
            factors(sizes, old, new)?;
            if has_lags {
                copy_section(b"lag", old.peek(0)?.checked_add(1)?, old, new)?;
            }
            if has_delay {
                let rows = old.peek(sizes.clock())?.checked_mul(sizes.waiting_row())?;
                copy_section(b"dly", rows.checked_add(sizes.clock() + 1)?, old, new)?;
            }
            Some(())
        })??;
    }
    Some(())
}

/// A group's factors, each of which serves some of its targets.
fn factors(sizes: Sizes, old: &mut Reader<'_>, new: &mut Writer) -> Option<()> {
    // For each target, the targets whose factor it is the first of.
    let mut served = vec![0; sizes.outputs];
    if sizes.outputs > 1 {
        for target in 0..sizes.outputs {
            *served.get_mut(old.peek(target)?)? += 1;
        }
        copy_section(b"shr", sizes.outputs, old, new)?;
    } else {
        served.fill(1);
    }
    served.into_iter().filter(|&outputs| outputs > 0).try_for_each(|outputs| {
        new.section(b"fac", |new| {
            copy(1, old, new)?;
            // The rows before the latest step, which the open step's fit also counts.
            old.words(1)?;
            model(Sizes { outputs, ..sizes }, old, new)
        })?
    })
}

fn copy(words: usize, old: &mut Reader<'_>, new: &mut Writer) -> Option<()> {
    old.words(words).map(|words| new.0.extend(words))
}

fn copy_section(tag: &[u8; 3], words: usize, old: &mut Reader<'_>, new: &mut Writer) -> Option<()> {
    new.section(tag, |new| copy(words, old, new))?
}
