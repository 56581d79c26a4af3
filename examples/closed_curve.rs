//! Learns both coordinates of a closed curve together, from noisy points and their angles.

use std::f64::consts::TAU;

use chart::{Outcome, Panel};
use leastwise::{Rls, Rows, Settings};

const HARMONICS: usize = 6;

fn curve(angle: f64) -> [f64; 2] {
    let radius = 1.0 + 0.35 * (5.0 * angle).cos();
    [radius * angle.cos(), radius * angle.sin()]
}

fn waves(angle: f64) -> impl Iterator<Item = f64> {
    (1..=HARMONICS).flat_map(move |harmonic| <[f64; 2]>::from((harmonic as f64 * angle).sin_cos()))
}

/// Returns the final fit's largest distance from the curve, and the picture. The noise has SD 0.1.
fn run() -> Outcome<(f64, String)> {
    let (mut noise, mut model) =
        (chart::noise(), Rls::new(&Settings::new(2 * HARMONICS).outputs(2))?);
    let grid: Vec<f64> = (0..=200).map(|step| f64::from(step) * TAU / 200.0).collect();
    let grid_waves: Vec<f64> = grid.iter().copied().flat_map(waves).collect();
    let (mut points, mut panels, mut distance) = (Vec::new(), Vec::new(), 0.0);
    for (count, title) in [(25, "After 25 points"), (400, "After 400 points")] {
        while points.len() < count {
            let angle = points.len() as f64 * TAU * 0.618_034;
            let point = curve(angle).map(|coordinate| coordinate + 0.1 * noise());
            model.update(Rows::new(&waves(angle).collect::<Vec<_>>(), &point))?;
            points.push((point[0], point[1]));
        }
        let fit: Vec<(f64, f64)> = model
            .predict(&grid_waves)?
            .prediction()
            .chunks(2)
            .map(|point| (point[0], point[1]))
            .collect();
        let truth = grid.iter().map(|&angle| curve(angle));
        distance =
            truth.zip(&fit).map(|([x, y], fit)| (x - fit.0).hypot(y - fit.1)).fold(0.0, f64::max);
        panels.push(
            Panel::new(title, "x", "y").dots("noisy points", points.clone()).line("fit", fit),
        );
    }
    Ok((distance, chart::draw(&panels)?))
}

fn main() -> Outcome<()> {
    let (distance, picture) = run()?;
    println!("The fit is within {distance:.3} of the curve; the noise has SD 0.1");
    chart::save("closed_curve", &picture)
}

#[test]
fn the_fit_is_closer_than_the_noise() {
    let (distance, picture) = run().unwrap();
    assert!(distance < 0.07 && picture.contains("After 400 points"), "{distance}");
}
