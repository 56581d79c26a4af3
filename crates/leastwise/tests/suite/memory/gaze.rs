//! Predicting saccades.

use leastwise::{GazeMemory, GazeRule, GazeSettings};

use super::{noisy, patterns};
use crate::random::Random;
use crate::{assert_close, data};

const VIEW: [f64; 4] = [1.0, -2.0, 0.5, 0.0];

fn gaze(rule: GazeRule) -> GazeMemory {
    GazeMemory::new(&GazeSettings { rule, ..GazeSettings::default() }).unwrap()
}

#[test]
fn a_saccade_needs_two_positions_of_one_visit() {
    let mut gaze = gaze(GazeRule::Learned);
    let status = |gaze: &mut GazeMemory| {
        gaze.predict(&VIEW).map(|next| (next.place, next.exploratory)).unwrap()
    };
    assert_eq!(status(&mut gaze), (None, true));
    for (position, new_visit, exploratory) in
        [(1.0, false, true), (2.0, false, false), (50.0, true, true), (53.0, false, false)]
    {
        assert_eq!(gaze.observe(&VIEW, &[position, 0.0], new_visit), Ok(0.into()));
        assert_eq!(status(&mut gaze), (Some(0.into()), exploratory));
    }
    assert_eq!(gaze.predict(&VIEW).unwrap().saccade, [3.0, 0.0]);
    assert_eq!(gaze.history(&0.into()).unwrap(), [1.0, 0.0, 2.0, 0.0, 50.0, 0.0, 53.0, 0.0]);
    gaze.remove(&0.into()).unwrap();
    assert_eq!((status(&mut gaze), gaze.history(&0.into())), ((None, true), None));
}

#[test]
fn exploration_is_normal_and_seeded() {
    let draws = |seed, exploration| {
        let settings = GazeSettings { seed, exploration, ..GazeSettings::default() };
        let mut gaze = GazeMemory::new(&settings).unwrap();
        (0..20_000).flat_map(|_| gaze.predict(&VIEW).unwrap().saccade).collect::<Vec<f64>>()
    };
    let values = draws(0, GazeSettings::default().exploration);
    let moment = |power| values.iter().map(|x| (x / 0.1).powi(power)).sum::<f64>() / 40_000.0;
    let across = values.chunks(2).map(|pair| pair[0] * pair[1]).sum::<f64>() / 200.0;
    assert_close(&[moment(1), moment(2), moment(4) / 3.0, across], &[0.0, 1.0, 1.0, 0.0], 0.04);
    assert_close(&draws(0, 2.0), &values.iter().map(|x| 20.0 * x).collect::<Vec<_>>(), 1e-14);
    assert_ne!(draws(1, 0.1), values);
}

#[test]
fn steady_scans_stay_exact_beside_an_erratic_one() {
    let mut random = Random::new(0);
    for (common, erratic) in [(0.0, false), (5.0, false), (0.0, true)] {
        let (views, mut gaze) = (patterns(&mut random, 4, 64, common), gaze(GazeRule::Learned));
        let scans: Vec<_> = (0..4).map(|_| random.normals(4)).collect();
        for step in 0..200 {
            for (place, (view, scan)) in views.iter().zip(&scans).enumerate() {
                let is_erratic = erratic && place == 0;
                let along = |axis: usize| 100.0 * scan[axis] + f64::from(step) * scan[2 + axis];
                let position =
                    if is_erratic { random.normals(2) } else { vec![along(0), along(1)] };
                let view = noisy(&mut random, view, 0.2);
                assert_eq!(gaze.observe(&view, &position, false), Ok((place as i64).into()));
                if step > 0 && !is_erratic {
                    assert_close(&gaze.predict(&view).unwrap().saccade, &scan[2..], 1e-11);
                }
            }
        }
    }
}

#[test]
fn a_scan_to_and_fro_is_learned_unless_the_rule_is_bare() {
    for (rule, expected) in
        [(GazeRule::Learned, [4.0, 0.0, -1.0]), (GazeRule::Repeat, [-4.0, 0.0, 1.0])]
    {
        let mut gaze = gaze(rule);
        for step in 0..=40 {
            let side = f64::from(step % 2);
            gaze.observe(&VIEW, &[4.0 * side, 7.0, -side], false).unwrap();
        }
        assert_close(&gaze.predict(&VIEW).unwrap().saccade, &expected, 1e-9);
    }
}

/// The root mean square miss over fixations of (place, new visit, position), each predicted before
/// it is observed, and the largest miss.
fn misses(
    rule: GazeRule,
    fixations: &[(usize, bool, [f64; 2])],
    (scale, origin): (f64, f64),
) -> [f64; 2] {
    let (views, mut gaze) = (patterns(&mut Random::new(0), 200, 64, 0.0), gaze(rule));
    let (mut squares, mut last) = (Vec::new(), [0.0; 2]);
    for &(place, new_visit, position) in fixations {
        let next = gaze.predict(&views[place]).unwrap();
        if !new_visit && !next.exploratory {
            let miss = |axis: usize| next.saccade[axis] / scale - (position[axis] - last[axis]);
            squares.push(miss(0).powi(2) + miss(1).powi(2));
        }
        gaze.observe(&views[place], &position.map(|x| origin + scale * x), new_visit).unwrap();
        last = position;
    }
    let mean = squares.iter().sum::<f64>() / squares.len() as f64;
    [mean, squares.into_iter().fold(0.0, f64::max)].map(f64::sqrt)
}

#[test]
fn the_correction_is_the_same_in_any_units_and_never_wild() {
    for seed in 0..30 {
        let mut random = Random::new(seed);
        let fixation =
            |i: usize| (i / 50, i.is_multiple_of(10), [random.normal(), random.normal()]);
        let fixations: Vec<_> = (0..400).map(fixation).collect();
        let (learned, bare) = (
            misses(GazeRule::Learned, &fixations, (1.0, 0.0)),
            misses(GazeRule::Repeat, &fixations, (1.0, 0.0)),
        );
        assert!(learned[0] < 0.6 * bare[0] && learned[1] < 1.2 * bare[1], "{learned:?}, {bare:?}");
        for units in [(1e-9, 0.0), (1e12, 0.0), (1.0, 1e5)] {
            assert_close(&misses(GazeRule::Learned, &fixations, units), &learned, 1e-7);
        }
    }
}

#[test]
fn real_eyes_are_predicted_better_than_by_staying_still() {
    let Some(text) = data::external("memory/scene_fixations.csv") else { return };
    let fixation = |row: &Vec<f64>| (row[0] as usize, row[2] == 0.0, [row[3], row[4]]);
    let fixations: Vec<_> = data::table(&text).iter().map(fixation).collect();
    let [learned, bare] =
        [GazeRule::Learned, GazeRule::Repeat].map(|rule| misses(rule, &fixations, (1.0, 0.0))[0]);
    println!("fixations: missed by {learned} px, and by {bare} px with the bare rule");
    assert!(learned < 195.0 && (bare - 280.3).abs() < 0.1);
}

#[test]
fn bad_observations_are_named_and_change_nothing() {
    let mut gaze = gaze(GazeRule::Learned);
    assert!(gaze.observe(&[0.0; 4], &[1.0; 3], false).is_err());
    assert!(gaze.observe(&VIEW, &[1.0; 65], false).is_err());
    gaze.observe(&VIEW, &[1.0, 2.0], false).unwrap();
    let before = gaze.to_bytes();
    for (position, message) in [
        (&[1.0][..], "the position has the wrong length: expected 2 values, got 1"),
        (&[1.0, f64::NAN], "the position has NaN in column 1; every value must be finite"),
        (&[1e200, 0.0], "the position has 1e200 in column 0, which is too large. Use larger units"),
    ] {
        let error = gaze.observe(&[0.0, 0.0, 0.0, 1.0], position, true).unwrap_err();
        assert_eq!(error.to_string(), message);
    }
    assert_eq!(gaze.to_bytes(), before);
    assert!(GazeMemory::new(&GazeSettings { exploration: -1.0, ..Default::default() }).is_err());
}
