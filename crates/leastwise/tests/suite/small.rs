//! Fixed-size models, and single precision over very long runs.

use leastwise::{Rls, Rows, Settings, TapLine, Window};
use leastwise_core::{Fixed, fixed_chunks};

use crate::random::Random;
use crate::{assert_close, terms};

#[test]
fn a_fixed_model_equals_the_heap_model_and_never_allocates() {
    let (mut random, settings) = (Random::new(0), Settings::new(4).outputs(2).forgetting(0.95));
    let signal: Vec<f64> =
        (0..3000).map(|t| if (500..2500).contains(&t) { 0.0 } else { random.normal() }).collect();
    let (noise, mut heap) = (random.normals(3000), Rls::new(&settings).unwrap());
    let mut coefficients = [0.0; 5];
    let allocations = allocation_counter::measure(|| {
        let mut fixed = Fixed::<f64, { fixed_chunks::<f64>(4, 2) }>::new(&settings).unwrap();
        let mut line = TapLine::<f64, 4>::new();
        for (&sample, noise) in signal.iter().zip(&noise) {
            let x = *line.push(sample);
            let y = [x[0] - 0.5 * x[3] + 0.01 * noise, *noise];
            let predicted = fixed.predict(&x).unwrap().prediction[0];
            let (step, expected) = (
                fixed.update_weighted(&x, &y, 2.0).unwrap(),
                heap.update(Rows::new(&x, &y).weights(&[2.0])).unwrap(),
            );
            assert_eq!(
                (step.prediction, step.error, step.determined),
                (expected.prediction(), expected.error(), expected.determined()[0])
            );
            assert_close(&[predicted], &step.prediction[..1], 1e-13);
        }
        assert!(
            fixed.engine().guard_actions() > 0
                && fixed.update(&[f64::INFINITY; 4], &[0.0; 2]).is_err()
        );
        fixed.coefficients(0, &mut coefficients).unwrap();
    });
    assert_eq!(allocations.count_total, 0);
    assert_close(&coefficients, &[0.0, 1.0, 0.0, 0.0, -0.5], 0.01);
}

#[test]
fn a_fixed_model_refuses_what_it_has_no_room_for() {
    type Small = Fixed<f32, { fixed_chunks::<f32>(2, 1) }>;
    assert!(Small::new(&Settings::new(2)).is_ok());
    assert!(
        Small::new(&Settings::new(20)).is_err()
            && Small::new(&Settings::new(2).window(Window::Steps(5))).is_err()
    );
}

/// Learns a slope of 1 for three quarters of the rows and of 5 for the rest, from the same inputs
/// over and over, so the exact fit has a slope of 2. Sums that had stopped growing would miss that.
fn long_run(k: usize, rounds: usize, mut learn: impl FnMut(&[f32], &[f32])) {
    let x: Vec<f32> = Random::new(0).normals(10_000 * k).into_iter().map(|x| x as f32).collect();
    let [early, late] = [1.0, 5.0]
        .map(|slope| x.chunks(k).map(|row| 3.0 + slope * row[k - 1]).collect::<Vec<f32>>());
    (0..rounds).for_each(|round| learn(&x, if round < rounds / 4 * 3 { &early } else { &late }));
}

#[test]
fn a_fixed_f32_model_is_still_learning_after_a_hundred_million_rows() {
    let (mut model, mut coefficients) =
        (Fixed::<f32, { fixed_chunks::<f32>(1, 1) }>::new(&Settings::new(1)).unwrap(), [0.0; 2]);
    long_run(1, 10_000, |x, y| {
        x.chunks(1).zip(y.chunks(1)).for_each(|(x, y)| assert!(model.update(x, y).is_ok()))
    });
    model.coefficients(0, &mut coefficients).unwrap();
    assert_close(&coefficients.map(f64::from), &[3.0, 2.0], 1e-4);
}

#[test]
fn f32_blocks_are_still_learning_after_a_hundred_million_rows() {
    // The wider model reaches the tiles.
    for k in [2, 33] {
        let mut model = Rls::<f32>::new(&Settings::new(k)).unwrap();
        long_run(k, 10_000, |x, y| assert!(model.partial_fit(Rows::new(x, y)).is_ok()));
        let expected = [vec![3.0], vec![0.0; k - 1], vec![2.0]].concat();
        assert_close(
            &terms(&model).into_iter().map(f64::from).collect::<Vec<_>>(),
            &expected,
            1e-4,
        );
    }
}
