//! Keeping very many groups in little memory.
//!
//! A group that is ready for use is padded for the vector kernels, and holds records that are
//! mostly idle. Past a budget, groups are therefore packed between calls: they keep only those
//! words of their state that cannot be guessed.

use leastwise_core::StateVisitor;

use super::group::Group;
use crate::regression::plan::Plan;

/// A group to unpack into, made when it is first needed.
#[derive(Default)]
pub(crate) struct Packer {
    group: Option<Group>,
    /// A small group that has seen no rows, which is quicker to copy than to make.
    prototype: Option<Box<Group>>,
    /// The words of a group that has seen no rows. They are the guess for any group's first words.
    fresh: Vec<u64>,
    /// The words in an engine. Later words are guessed to repeat those so far back, since the
    /// engine of an open step is much like the one that it follows.
    period: usize,
    words: Words,
    packed: Vec<u32>,
}

impl Packer {
    /// A group that is ready for use, and has seen no rows.
    pub fn new_group(&mut self, plan: &Plan) -> Box<Group> {
        const MOST_COPIED_CHUNKS: usize = 256;
        let make = || Box::new(Group::new(plan));
        match plan.shape().chunks::<f64>() <= MOST_COPIED_CHUNKS {
            true => self.prototype.get_or_insert_with(make).clone(),
            false => make(),
        }
    }

    /// No words stand for a fresh group.
    pub fn unpack(&mut self, plan: &Plan, packed: &[u32]) -> &mut Group {
        let group = self.group.get_or_insert_with(|| {
            let (mut group, mut words) = (Group::new(plan), Words::default());
            let engine = &mut group.models.list[0].model.fit.latest;
            let valid = engine.visit_state(&mut words) & engine.visit_sections(&mut words);
            self.period = std::mem::take(&mut words.0).len();
            let valid = valid & group.visit(plan, &mut words, usize::MAX).is_ok();
            debug_assert!(valid);
            self.fresh = words.0;
            group
        });
        let words = &mut self.words.0;
        words.clone_from(&self.fresh);
        if let Some((&count, rest)) = packed.split_first() {
            let count = count as usize;
            let (mask, mut kept) = rest.split_at(count.div_ceil(32));
            words.resize(count, 0);
            for index in 0..count {
                if mask[index / 32] >> (index % 32) & 1 == 1 {
                    words[index] = read_word(&mut kept);
                } else if index >= self.fresh.len() {
                    words[index] = words[index - self.period];
                }
            }
        }
        let valid = group.visit(plan, &mut Unread(words.iter()), usize::MAX);
        debug_assert!(valid.is_ok());
        group
    }

    /// Packs the group that was unpacked last.
    pub fn pack(&mut self, plan: &Plan) -> Box<[u32]> {
        self.words.0.clear();
        let valid = self.group.as_mut().map(|group| group.visit(plan, &mut self.words, usize::MAX));
        debug_assert_eq!(valid, Some(Ok(())));
        let (words, packed) = (&self.words.0, &mut self.packed);
        packed.clear();
        packed.resize(1 + words.len().div_ceil(32), 0);
        packed[0] = words.len() as u32;
        for (index, &word) in words.iter().enumerate() {
            if word != self.fresh.get(index).copied().unwrap_or_else(|| words[index - self.period])
            {
                packed[1 + index / 32] |= 1 << (index % 32);
                write_word(word, packed);
            }
        }
        packed[..].into()
    }
}

/// A word under this, as most counts are, takes one half. The upper half of a real number is larger,
/// and where another word's is not, this comes first.
const SMALL: u32 = 1 << 19;

#[inline]
fn write_word(word: u64, packed: &mut Vec<u32>) {
    let (high, low) = ((word >> 32) as u32, word as u32);
    match high {
        0 if low < SMALL => packed.push(low),
        0..=SMALL => packed.extend([SMALL, high, low]),
        _ => packed.extend([high, low]),
    }
}

#[inline]
fn read_word(packed: &mut &[u32]) -> u64 {
    let (high, low, length) = match packed[0] {
        small @ 0..SMALL => (0, small, 1),
        SMALL => (packed[1], packed[2], 3),
        high => (high, packed[1], 2),
    };
    *packed = &packed[length..];
    u64::from(high) << 32 | u64::from(low)
}

#[derive(Default)]
struct Words(Vec<u64>);

impl StateVisitor for Words {
    #[inline]
    fn real(&mut self, value: &mut f64) {
        self.0.push(value.to_bits());
    }

    #[inline]
    fn count(&mut self, value: &mut u64) {
        self.0.push(*value);
    }
}

struct Unread<'a>(std::slice::Iter<'a, u64>);

impl StateVisitor for Unread<'_> {
    #[inline]
    fn real(&mut self, value: &mut f64) {
        *value = f64::from_bits(self.0.next().copied().unwrap_or(0));
    }

    #[inline]
    fn count(&mut self, value: &mut u64) {
        *value = self.0.next().copied().unwrap_or(0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_kind_of_word_comes_back() {
        let small = u64::from(SMALL);
        let words = [0, 7, small - 1, small, 1 << 32, small << 32, 1.5f64.to_bits(), u64::MAX];
        let mut packed = Vec::new();
        words.iter().for_each(|&word| write_word(word, &mut packed));
        let rest = &mut &packed[..];
        assert_eq!(words.map(|_| read_word(rest)), words);
        assert!(rest.is_empty());
    }
}
