//! Times a row against the size of the batches that `update` is given. Run it with `--release`.
//!
//! There is no batch-by-batch matrix to invert, so a row costs no more in a large batch than in a
//! small.

use std::hint::black_box;
use std::time::Instant;

use chart::{Outcome, Panel};
use leastwise::{Rls, Rows, Settings};

const SIZES: [usize; 13] = [1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024, 4096, 16_384];

/// Returns the nanoseconds a row, and the coefficients, which no batch size changes.
fn time(x: &[f64], y: &[f64], size: usize) -> Outcome<(f64, Vec<f64>)> {
    let features = x.len() / y.len();
    let (mut model, mut best) = (Rls::new(&Settings::new(features))?, f64::MAX);
    for _ in 0..5 {
        model.reset();
        let start = Instant::now();
        for (x, y) in x.chunks(size * features).zip(y.chunks(size)) {
            black_box(model.update(Rows::new(x, y))?);
        }
        best = best.min(start.elapsed().as_secs_f64() * 1e9 / y.len() as f64);
    }
    Ok((best, model.coef()))
}

/// Returns the largest difference between two batch sizes' coefficients, and the picture.
fn run(rows: usize) -> Outcome<(f64, String)> {
    let (mut noise, mut difference) = (chart::noise(), 0.0f64);
    let mut panel =
        Panel::new("Time a row in update", "rows in a batch", "nanoseconds").logarithmic();
    for features in [64, 16, 4] {
        let [x, y] =
            [features, 1].map(|columns| (0..rows * columns).map(|_| noise()).collect::<Vec<_>>());
        let runs = SIZES.into_iter().map(|size| time(&x, &y, size)).collect::<Outcome<Vec<_>>>()?;
        let differences =
            runs.iter().flat_map(|run| run.1.iter().zip(&runs[0].1)).map(|(a, b)| (a - b).abs());
        difference = differences.fold(difference, f64::max);
        panel = panel.line(
            &format!("{features} features"),
            SIZES.iter().zip(&runs).map(|(&size, run)| (size as f64, run.0)),
        );
    }
    Ok((difference, chart::draw(&[panel])?))
}

fn main() -> Outcome<()> {
    let (difference, picture) = run(1 << 17)?;
    println!("The coefficients agree to {difference:.0e} at every batch size");
    chart::save("batch_size", &picture)
}

#[test]
fn every_batch_size_gives_the_same_fit() {
    let (difference, picture) = run(2000).unwrap();
    assert!(difference < 1e-13 && picture.contains("64 features"), "{difference}");
}
