//! How well the defaults recognise places. `--nocapture` prints the figures.

use leastwise::{Memory, MemorySettings, QueryOptions};

use super::direct::{dot, unit};
use super::{ALWAYS, filled, noisy, number, patterns, query_all, share};
use crate::data;
use crate::random::Random;

type Walk = Vec<Vec<f64>>;

fn usual(stored: &[Vec<f64>]) -> Memory {
    filled(MemorySettings::default(), stored)
}

/// The nearest neighbour by plain cosine, and that cosine.
fn neighbours(stored: &[Vec<f64>], queries: &[Vec<f64>]) -> Vec<(usize, f64)> {
    let stored: Vec<_> = stored.iter().map(|pattern| unit(pattern)).collect();
    let nearest = |query: Vec<f64>| {
        let cosines = stored.iter().map(|pattern| dot(pattern, &query));
        cosines.enumerate().max_by(|a, b| a.1.total_cmp(&b.1)).unwrap()
    };
    queries.iter().map(|query| unit(query)).map(nearest).collect()
}

#[test]
fn random_patterns_are_recalled_and_strangers_refused() {
    let plain = [20, 50, 10_000].map(|count| (count, 32, 0.0));
    for (count, dimension, common) in plain.into_iter().chain([5, 50, 2000].map(|n| (n, 64, 5.0))) {
        let (mut recalled, mut accepted, mut by_cosine) = (vec![], vec![], vec![]);
        for seed in 0..5 {
            let mut random = Random::new(seed);
            let stored = patterns(&mut random, count, dimension, common);
            let (mut memory, options) = (usual(&stored), QueryOptions::default());
            let queries: Vec<_> =
                (0..1000).map(|i| noisy(&mut random, &stored[i % count], 0.3)).collect();
            let answers = query_all(&mut memory, &queries, options);
            recalled.extend((0..).zip(&answers).map(|(i, found)| number(found) == Some(i % count)));
            let strangers = patterns(&mut random, 1000, dimension, common);
            let answers = query_all(&mut memory, &strangers, options);
            accepted.extend(answers.iter().map(|found| found.label.is_some()));
            by_cosine
                .extend(neighbours(&stored, &strangers[..40]).iter().map(|found| found.1 >= 0.8));
        }
        let [recalled, accepted, by_cosine] = [recalled, accepted, by_cosine].map(share);
        println!(
            "{count} + {common}: recalled {recalled}, strangers {accepted} (cosine {by_cosine})"
        );
        assert!(recalled >= 0.99 && accepted < 0.01);
        assert!(common == 0.0 || by_cosine == 1.0);
    }
}

#[test]
fn digits_are_classified_and_new_ones_refused() {
    let table = data::table(&data::bundled("digits.csv"));
    let part = |held: bool| table.iter().enumerate().filter(move |(i, _)| (i % 3 == 0) == held);
    let split = |held| part(held).map(|(_, row)| (row[0] as usize, row[1..].to_vec())).unzip();
    let ((labels, stored), (truths, queries)): ((Vec<_>, Walk), (Vec<_>, Walk)) =
        (split(false), split(true));
    let answers = |below: usize, options| {
        let mut memory = Memory::default();
        for (&label, pattern) in labels.iter().zip(&stored).filter(|(label, _)| **label < below) {
            memory.add_as(pattern, label as i64).unwrap();
        }
        query_all(&mut memory, &queries, options)
            .iter()
            .map(number)
            .zip(&truths)
            .collect::<Vec<_>>()
    };
    let right = share(answers(10, ALWAYS).into_iter().map(|(found, truth)| found == Some(*truth)));
    let nearest = neighbours(&stored, &queries);
    let by_cosine =
        share(nearest.iter().zip(&truths).map(|(found, truth)| labels[found.0] == *truth));
    let (known, new): (Vec<_>, Vec<_>) =
        answers(7, QueryOptions::default()).into_iter().partition(|(_, truth)| **truth < 7);
    let [known, new] =
        [known, new].map(|part| share(part.iter().map(|(found, _)| found.is_some())));
    println!(
        "digits: right {right} ({by_cosine} by cosine); accepted {known} of 0-6, {new} of 7-9"
    );
    assert!(right >= 0.985 && known >= 0.9 && new <= 0.05);
}

/// The Gardens Point walk by day on the right, by day on the left, and by night: 200 frames of 384
/// features, with frame i of each at the same place.
fn gardens() -> Option<[Walk; 3]> {
    let read = |name: &str| {
        let bytes = data::external_bytes(&format!("memory/gardens_{name}.npy"))?;
        let numbers = bytes[bytes.len() - 200 * 384 * 4..].as_chunks().0;
        let frame =
            |frame: &[[u8; 4]]| frame.iter().map(|x| f32::from_le_bytes(*x).into()).collect();
        Some(numbers.chunks(384).map(frame).collect())
    };
    Some([read("day_right")?, read("day_left")?, read("night_right")?])
}

const PAIRS: [(usize, usize); 3] = [(0, 1), (0, 2), (1, 2)];

/// Whether a tracker is within 2 frames at each frame of a route.
fn followed(memory: &mut Memory, walk: &Walk, route: impl Iterator<Item = usize>) -> Vec<bool> {
    let mut tracker = memory.follow();
    let mut place = |frame: usize| number(&tracker.query(memory, &walk[frame], ALWAYS).unwrap());
    route.map(|frame| place(frame).unwrap().abs_diff(frame) <= 2).collect()
}

#[test]
fn gardens_point_is_recognised_and_followed() {
    let Some(walks) = gardens() else { return };
    let mut lead = 0.0;
    for (stored, asked) in PAIRS.map(|(stored, asked)| (&walks[stored], &walks[asked])) {
        let mut memory = usual(stored);
        let recall = |found: Vec<usize>| share((0..).zip(found).map(|(i, j)| j.abs_diff(i) <= 2));
        let ours = recall(query_all(&mut memory, asked, ALWAYS).iter().flat_map(number).collect());
        let theirs = recall(neighbours(stored, asked).iter().map(|found| found.0).collect());
        let forwards = share(followed(&mut memory, asked, 0..200));
        let backwards = share(followed(&mut memory, asked, (0..200).rev()));
        println!(
            "gardens: query {ours}, cosine {theirs}, follow {forwards}, backwards {backwards}"
        );
        assert!(ours >= theirs - 0.01);
        assert!(1.0 - forwards.min(backwards) <= (1.0 - theirs) / 2.0);
        lead += ours - theirs;
    }
    assert!(lead >= 0.0);
}

#[test]
fn the_tracker_recovers_from_jumps() {
    let Some(walks) = gardens() else { return };
    let mut delays = Vec::new();
    for (stored, asked) in PAIRS {
        let mut memory = usual(&walks[stored]);
        for from in (40..200).step_by(30) {
            for to in (0..170).step_by(13) {
                let route = (from - 40..from).chain(to..to + 30);
                let hits = followed(&mut memory, &walks[asked], route);
                delays.push(hits[40..].iter().position(|&hit| hit).unwrap());
            }
        }
    }
    let (worst, total) = (*delays.iter().max().unwrap(), delays.iter().sum::<usize>() as f64);
    println!(
        "{} jumps: {} frames missed on average, {worst} at most",
        delays.len(),
        total / delays.len() as f64
    );
    assert!(worst < 10);
}

#[test]
fn stretches_that_were_never_stored_are_mostly_unknown() {
    let Some([right, left, _]) = gardens() else { return };
    for parity in [0, 1] {
        let kept: Vec<usize> = (0..200).filter(|frame| frame / 25 % 2 == parity).collect();
        let stored: Walk = kept.iter().map(|&frame| right[frame].clone()).collect();
        let answers = query_all(&mut usual(&stored), &left, QueryOptions::default());
        let accepted = |wanted: fn(usize) -> bool| {
            let distance = |frame: usize| kept.iter().map(|k| k.abs_diff(frame)).min().unwrap();
            share((0..200).filter(|&i| wanted(distance(i))).map(|i| answers[i].label.is_some()))
        };
        let (revisits, strangers) = (accepted(|gap| gap == 0), accepted(|gap| gap > 4));
        println!(
            "gardens, blocks {parity}: accepted {revisits} of revisits, {strangers} of strangers"
        );
        assert!(revisits >= 0.5 && strangers <= 0.15);
    }
}

#[test]
fn the_route_helps_vague_views_and_yields_to_clear_ones() {
    let mut random = Random::new(0);
    let stored = patterns(&mut random, 300, 32, 0.0);
    let mut memory = usual(&stored[..200]);
    let (mut tracker, mut alone, mut along) = (memory.follow(), vec![], vec![]);
    for place in 0..200 {
        // The memory changes under the tracker, and is compacted on the way.
        memory.add(&stored[200 + place / 2]).unwrap();
        if place >= 10 {
            memory.remove(&(place as i64 - 10).into()).unwrap();
            memory.remove(&(place as i64 + 190).into()).unwrap();
        }
        let view = noisy(&mut random, &stored[place], 1.8);
        alone.push(number(&memory.query_with(&view, ALWAYS).unwrap()) == Some(place));
        along.push(number(&tracker.query(&mut memory, &view, ALWAYS).unwrap()) == Some(place));
    }
    let (alone, along) = (share(alone), share(along));
    assert!(1.0 - along < (1.0 - alone) / 2.0, "{along} against {alone}");

    let mut memory = usual(&stored);
    let mut tracker = memory.follow();
    for place in (0..300).map(|step| step * 77 % 300) {
        let view = noisy(&mut random, &stored[place], 0.3);
        assert_eq!(tracker.query(&mut memory, &view, Default::default()), memory.query(&view));
    }
}
