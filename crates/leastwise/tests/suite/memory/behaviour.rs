//! Labels, forgetting, loop closure, calibration and bad input.

use leastwise::{Label, Match, Matrix, Memory, MemoryError, MemorySettings, QueryOptions};

use super::{ALWAYS, filled, noisy, number, patterns, query_all, share};
use crate::random::Random;

fn forgetting(forgetting: f64) -> MemorySettings {
    MemorySettings { forgetting, ..MemorySettings::default() }
}

#[test]
fn an_empty_memory_answers_unknown() {
    let (mut memory, unknown) = (Memory::default(), Match { label: None, confidence: 0.0 });
    for _ in 0..2 {
        assert_eq!(memory.query_with(&[1.0, 2.0], ALWAYS), Ok(unknown.clone()));
        assert_eq!(query_all(&mut memory, &[vec![1.0, 2.0]], ALWAYS)[0], unknown);
        assert_eq!(memory.follow().query(&mut memory, &[1.0, 2.0], ALWAYS), Ok(unknown.clone()));
        assert_eq!(memory.nearest(&[1.0, 2.0], 3, ALWAYS), Ok(vec![]));
        assert_eq!((memory.scores(&[1.0, 2.0]), memory.weights()), (Ok(vec![]), vec![]));
        let label = memory.add(&[1.0, 2.0]).unwrap();
        memory.remove(&label).unwrap();
    }
}

#[test]
fn numbers_are_never_reused() {
    let mut memory = Memory::default();
    assert_eq!([memory.add(&[1.0]), memory.add(&[2.0])], [Ok(0.into()), Ok(1.into())]);
    memory.remove(&1.into()).unwrap();
    assert_eq!(memory.add(&[1.0]), Ok(2.into()));
    for label in [Label::from(7), "8".into(), (-3).into(), 7.into()] {
        memory.add_as(&[1.0], label).unwrap();
    }
    assert_eq!((memory.count(&7.into()), memory.count(&8.into())), (2, 0));
    memory.remove(&7.into()).unwrap();
    assert_eq!(memory.add(&[1.0]), Ok(8.into()));
    memory.add_as(&[1.0], i64::MAX).unwrap();
    assert!(memory.add(&[1.0]).unwrap_err().to_string().contains("give each new pattern its own"));
    assert_eq!(memory.remove(&"7".into()), Err(MemoryError::Absent("7".into())));
}

#[test]
fn a_stored_pattern_has_confidence_1_at_any_scale() {
    for common in [0.0, 5.0] {
        let stored = patterns(&mut Random::new(0), 40, 19, common);
        let mut memory = filled(MemorySettings { threshold: 1.0, ..Default::default() }, &stored);
        for scale in [1.0, 1e-310, 1e-40, 1e70, 1e306] {
            let scaled = |pattern: &Vec<f64>| pattern.iter().map(|value| value * scale).collect();
            let queries: Vec<Vec<f64>> = stored.iter().map(scaled).collect();
            let answers = query_all(&mut memory, &queries, QueryOptions::default());
            for (index, (query, answer)) in queries.iter().zip(answers).enumerate() {
                assert_eq!(answer, Match { label: Some((index as i64).into()), confidence: 1.0 });
                assert_eq!(memory.query(query), Ok(answer));
            }
        }
    }
}

#[test]
fn a_place_with_most_of_the_patterns_is_still_recognised() {
    let mut random = Random::new(1);
    for (common, own, others) in [(0.0, 1, 0), (5.0, 1, 0), (0.0, 9, 0), (0.0, 9, 2), (5.0, 9, 2)] {
        let places = patterns(&mut random, 1 + others, 64, common);
        let mut memory = filled(MemorySettings::default(), &places);
        (1..own).for_each(|_| memory.add_as(&noisy(&mut random, &places[0], 0.3), 0).unwrap());
        for stranger in patterns(&mut random, 100, 64, common) {
            let revisit = noisy(&mut random, &places[0], 0.3);
            assert_eq!(number(&memory.query(&revisit).unwrap()), Some(0));
            assert_eq!(memory.query(&stranger).unwrap().label, None);
        }
    }
}

#[test]
fn with_forgetting_a_place_seen_again_outranks_its_stale_self() {
    let mut random = Random::new(2);
    let mut stored = patterns(&mut random, 30, 128, 0.0);
    stored.push(noisy(&mut random, &stored[3], 0.3));
    let best = |settings| number(&filled(settings, &stored).query(&stored[3]).unwrap());
    assert_eq!((best(forgetting(1.0)), best(forgetting(0.9))), (Some(3), Some(30)));
}

#[test]
fn with_forgetting_patterns_are_recalled_as_well_as_without() {
    let mut random = Random::new(3);
    // The oldest weights underflow.
    let stored = patterns(&mut random, 8000, 128, 0.0);
    let asked: Vec<usize> = (0..20).chain(7900..8000).collect();
    let queries: Vec<_> = asked.iter().map(|&i| noisy(&mut random, &stored[i], 0.3)).collect();
    let answers = query_all(&mut filled(forgetting(0.9), &stored), &queries, Default::default());
    assert!(answers.iter().map(number).eq(asked.into_iter().map(Some)));
}

#[test]
fn skipping_recent_patterns_closes_a_loop() {
    let mut random = Random::new(4);
    let mut stored = patterns(&mut random, 40, 32, 0.0);
    let here = noisy(&mut random, &stored[2], 0.3);
    stored.extend((0..4).map(|_| noisy(&mut random, &here, 0.05)));
    let mut memory = filled(MemorySettings::default(), &stored);
    memory.remove(&42.into()).unwrap();
    let mut best = |skip_recent| {
        number(&memory.query_with(&here, QueryOptions { threshold: None, skip_recent }).unwrap())
    };
    assert_eq!(
        [2, 3, 40, 41, 43, usize::MAX].map(&mut best),
        [Some(40), Some(2), Some(2), None, None, None]
    );
}

#[test]
fn calibration_gives_the_false_accept_rate_asked_for() {
    let mut random = Random::new(5);
    let stored = patterns(&mut random, 300, 16, 0.0);
    let mut memory = filled(MemorySettings::default(), &stored);
    let (strangers, fresh) = (random.normals(5000 * 16), patterns(&mut random, 20_000, 16, 0.0));
    for rate in [0.0, 0.01, 0.2] {
        let threshold = memory.calibrate(Matrix::row_major(&strangers, 5000, 16).unwrap(), rate);
        assert_eq!(threshold, Ok(memory.settings().threshold));
        let seen = share(strangers.chunks(16).map(|q| memory.query(q).unwrap().label.is_some()));
        let answers = query_all(&mut memory, &fresh, QueryOptions::default());
        let unseen = share(answers.iter().map(|answer| answer.label.is_some()));
        assert!(seen <= rate && seen >= rate - 0.001, "{seen} for {rate}");
        // Three standard errors.
        assert!(
            (unseen - rate).abs() < 3.0 * ((rate + 2e-4) / 4000.0).sqrt(),
            "{unseen} for {rate}"
        );
    }
    let before = memory.to_bytes();
    assert!(memory.calibrate(Matrix::row_major(&stored[0], 1, 16).unwrap(), 0.01).is_err());
    assert!(memory.calibrate(Matrix::row_major(&[], 0, 16).unwrap(), 0.01).is_err());
    assert!(memory.calibrate(Matrix::row_major(&strangers, 5000, 16).unwrap(), 1.0).is_err());
    assert_eq!(memory.to_bytes(), before);
}

#[test]
fn bad_patterns_are_named_and_change_nothing() {
    let settings = MemorySettings { normalize: false, ..MemorySettings::default() };
    let mut memory = filled(settings, &[vec![1.0, 2.0, 3.0], vec![0.0, 1.0, 0.0]]);
    memory.query(&[1.0, 1.0, 1.0]).unwrap();
    let (before, mut tracker) = (memory.to_bytes(), memory.follow());
    for (pattern, message) in [
        (&[0.0, -0.0, 0.0][..], "is all zeros, so it has no direction to compare"),
        (&[1.0, f64::NAN, 0.0], "has NaN in column 1; every value must be finite"),
        (&[1.0, 0.0, f64::NEG_INFINITY], "has -inf in column 2; every value must be finite"),
        (&[1.0, 2.0], "has the wrong length: expected 3 values, got 2"),
    ] {
        let errors = [
            memory.add(pattern).err(),
            memory.add_as(pattern, 9).err(),
            memory.query(pattern).err(),
            memory.nearest(pattern, 1, ALWAYS).err(),
            memory.scores(pattern).err(),
            tracker.query(&mut memory, pattern, ALWAYS).err(),
        ];
        assert!(
            errors
                .iter()
                .all(|e| e.as_ref().unwrap().to_string() == format!("the pattern {message}"))
        );
        let good = if pattern.len() == 3 { 21 } else { 0 };
        let values = [&vec![1.0; 3 * good], pattern, &[1.0; 30][..10 * pattern.len()]].concat();
        let error = memory
            .query_many(Matrix::row_major(&values, good + 11, pattern.len()).unwrap(), ALWAYS);
        assert_eq!(error.unwrap_err().to_string(), format!("row {good}: the pattern {message}"));
    }
    assert!(memory.add(&[1e40, 0.0, 0.0]).unwrap_err().to_string().contains("leave normalize on"));
    assert_eq!(memory.to_bytes(), before);

    let mut fresh = Memory::default();
    assert_eq!(fresh.add(&[]).unwrap_err().to_string(), "the pattern is empty");
    assert!(fresh.add(&vec![1.0; 20_000]).unwrap_err().to_string().contains("the limit is 16384"));
    assert_eq!(fresh.add(&[1.0]), Ok(0.into()));
}

#[test]
fn bad_settings_are_named() {
    let usual = MemorySettings::default();
    for (name, settings) in [
        ("ridge", MemorySettings { ridge: 0.0, ..usual }),
        ("ridge", MemorySettings { ridge: f64::NAN, ..usual }),
        ("forgetting", forgetting(0.0)),
        ("forgetting", forgetting(1.1)),
        ("threshold", MemorySettings { threshold: 80.0, ..usual }),
        ("threshold", MemorySettings { threshold: f64::NAN, ..usual }),
    ] {
        assert!(Memory::new(&settings).unwrap_err().to_string().starts_with(name));
    }
}

#[test]
fn extreme_settings_still_find_what_is_stored() {
    let mut random = Random::new(6);
    for ridge in [1e-60, 1e-20, 1e60] {
        for (fade, size) in [(1.0, 1.0), (1.0, 1e29), (1.0, 1e-29), (1e-300, 1.0), (0.01, 1e29)] {
            let stored: Vec<_> = (0..200).map(|_| noisy(&mut random, &[0.0; 9], size)).collect();
            let settings =
                MemorySettings { ridge, normalize: false, threshold: 1.0, ..forgetting(fade) };
            let mut memory = filled(settings, &stored);
            (0..120).for_each(|label| memory.remove(&label.into()).unwrap());
            let answers = query_all(&mut memory, &stored[150..], QueryOptions::default());
            assert!(answers.iter().map(number).eq((150..200).map(Some)), "{settings:?}, {size}");
        }
    }
}

#[test]
fn space_is_in_proportion_to_what_is_stored() {
    let (stored, mut memory) = (patterns(&mut Random::new(7), 16_000, 64, 0.0), Memory::default());
    memory.set_threads(leastwise::Threads::ONE);
    let mut live = |keep: usize| {
        let usage = allocation_counter::measure(|| {
            for pattern in &stored {
                memory.add(pattern).unwrap();
                while memory.len() > keep {
                    let oldest = memory.labels().next().unwrap().clone();
                    memory.remove(&oldest).unwrap();
                }
            }
            memory.query(&stored[0]).unwrap();
        });
        usage.bytes_current as f64 / (16_000.0 * 64.0 * 8.0)
    };
    let (sliding, growing) = (live(100), live(usize::MAX));
    assert!(sliding < 0.1 && growing < 2.5, "{sliding} and {growing} times the patterns' size");
}
