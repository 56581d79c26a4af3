//! Undoes a radio channel's echoes with a complex equaliser. It trains on 100 known symbols, and
//! then follows the channel's turning phase by its own decisions.

use chart::{Outcome, Panel};
use leastwise::{Complex, Rls, Rows, Settings, TapLine};

const TAPS: usize = 11;
/// The equaliser's output is the symbol sent this long ago.
const DELAY: usize = 3;
const TRAINING: usize = 100;
const SYMBOLS: usize = 5000;

fn nearest_symbol(value: Complex<f32>) -> Complex<f32> {
    Complex::new(value.re.signum(), value.im.signum())
}

/// Returns the symbols decided wrongly without the equaliser and with it, and the picture.
fn run() -> Outcome<([usize; 2], String)> {
    let mut normal = chart::noise();
    let mut noise = || Complex::new(normal() as f32, normal() as f32);
    let echoes = [
        Complex::new(0.9, 0.2),
        Complex::new(-0.3, 0.45),
        Complex::new(0.2, -0.1),
        Complex::new(0.0, 0.1),
    ];
    let (mut sent, mut taps) = (TapLine::<_, 4>::new(), TapLine::<_, TAPS>::new());
    let mut equaliser =
        Rls::new(&Settings::new(TAPS).intercept(false).forgetting(0.99).ridge(0.01))?;
    let (mut wrong, mut before, mut after) = ([0, 0], Vec::new(), Vec::new());
    for t in 0..SYMBOLS {
        let symbols = *sent.push(nearest_symbol(noise()));
        let (sin, cos) = (t as f32 * 1e-3).sin_cos();
        let echoed: Complex<f32> =
            symbols.iter().zip(echoes).map(|(symbol, echo)| symbol * echo).sum();
        let received = echoed * Complex::new(cos, sin) + noise() * 0.05;

        let x = taps.push(received);
        let output = equaliser.predict(x)?.prediction()[0];
        let target = if t < TRAINING { symbols[DELAY] } else { nearest_symbol(output) };
        equaliser.update(Rows::new(x, &[target]))?;

        if t >= TRAINING {
            wrong[0] += usize::from(nearest_symbol(received) != symbols[0]);
            wrong[1] += usize::from(target != symbols[DELAY]);
            before.push((f64::from(received.re), f64::from(received.im)));
            after.push((f64::from(output.re), f64::from(output.im)));
        }
    }
    let panel = |title, label, points: Vec<_>| {
        Panel::new(title, "in phase", "quadrature").dots(label, points.into_iter().step_by(12))
    };
    Ok((
        wrong,
        chart::draw(&[panel("Received", "samples", before), panel("Equalised", "outputs", after)])?,
    ))
}

fn main() -> Outcome<()> {
    let ([raw, equalised], picture) = run()?;
    println!(
        "Wrong symbols in {}: {raw} as received, {equalised} once equalised",
        SYMBOLS - TRAINING
    );
    chart::save("equaliser", &picture)
}

#[test]
fn no_symbol_is_lost_once_equalised() {
    let ([raw, equalised], picture) = run().unwrap();
    assert!(raw > 1000 && equalised == 0 && picture.contains("Equalised"), "{raw} {equalised}");
}
