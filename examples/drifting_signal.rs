//! Predicts a resonance from its own last two samples while its pitch drifts.

use chart::{Outcome, Panel};
use leastwise::{Matrix, Rls, Rows, Settings, Stat};

const SAMPLES: usize = 4000;

/// Returns the one-step RMSE with and without forgetting, and the picture. The noise has SD 1.
fn run() -> Outcome<([f64; 2], String)> {
    let mut noise = chart::noise();
    let truth = |t: usize| 1.94 * (0.9 + 0.6 * (t as f64 / 500.0).sin()).cos();
    let mut signal = vec![0.0, 0.0];
    for t in 0..SAMPLES {
        signal.push(truth(t) * signal[t + 1] - 0.94 * signal[t] + noise());
    }

    // Overlapping rows make the lags without a copy: row t is (signal[t], signal[t + 1]).
    let rows = Rows::new(Matrix::strided(&signal, SAMPLES, 2, (1, 1))?, &signal[2..]);
    let settings = Settings::new(2).intercept(false);
    let forgetful = Rls::new(&settings.half_life(30.0))?.filter_with(rows, &[Stat::Coef])?;
    let steadfast = Rls::new(&settings)?.filter_with(rows, &[Stat::Coef])?;

    let traces = [&forgetful, &steadfast];
    let rmse = traces.map(|trace| {
        (trace.error()[50..].iter().map(|error| error * error).sum::<f64>() / (SAMPLES - 50) as f64)
            .sqrt()
    });
    let [tracked, averaged] = traces.map(|trace| trace.stat(Stat::Coef).unwrap_or_default());
    let shown = || (50..SAMPLES).step_by(8);
    let picture = chart::draw(&[
        Panel::new("Coefficient of the last sample", "sample", "coefficient")
            .line("truth", shown().map(|t| (t as f64, truth(t))))
            .line("half-life 30", shown().map(|t| (t as f64, tracked[2 * t + 1])))
            .line("no forgetting", shown().map(|t| (t as f64, averaged[2 * t + 1]))),
        Panel::new("One step ahead", "sample", "value")
            .line("signal", (3900..3980).map(|t| (t as f64, signal[t + 2])))
            .dots(
                "prediction, half-life 30",
                (3900..3980).map(|t| (t as f64, forgetful.prediction()[t])),
            ),
    ])?;
    Ok((rmse, picture))
}

fn main() -> Outcome<()> {
    let ([forgetful, steadfast], picture) = run()?;
    println!("RMSE {forgetful:.2} with forgetting, {steadfast:.2} without; the noise alone is 1");
    chart::save("drifting_signal", &picture)
}

#[test]
fn forgetting_tracks_the_drift() {
    let ([forgetful, steadfast], picture) = run().unwrap();
    assert!(
        forgetful < 1.15 && steadfast > 2.0 && picture.contains("half-life 30"),
        "{forgetful} {steadfast}"
    );
}
