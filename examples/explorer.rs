//! An agent walks round a small world, notices when it is back where it has been, and learns to
//! predict its own gaze. It never knows its position: it has only what it sees.

use std::f64::consts::TAU;

use chart::{Outcome, Panel};
use leastwise::{GazeMemory, GazeRule, GazeSettings, Label, Memory, QueryOptions};

/// The steps in a lap, and in the whole walk.
const LAP: usize = 60;
const STEPS: usize = 90;
const FEATURES: usize = 128;
const FIXATIONS: usize = 6;

type Point = (f64, f64);

/// Features that vary smoothly over the ground, about a large part that every view shares.
struct World {
    waves: Vec<[f64; 3]>,
}

impl World {
    fn view(&self, (x, y): Point, noise: &mut impl FnMut() -> f64) -> Vec<f64> {
        let feature = |[a, b, phase]: &[f64; 3]| (5.0 * (a * x + b * y) + TAU * phase).cos();
        self.waves.iter().map(|wave| 3.0 + feature(wave) + 0.1 * noise()).collect()
    }
}

/// A loop that comes round a little inside where it began.
fn position(step: usize) -> Point {
    let laps = step as f64 / LAP as f64;
    let radius = 1.0 - 0.25 * (3.0 * TAU * laps).sin() - 0.05 * laps;
    (1.3 * radius * (TAU * laps).cos(), radius * (TAU * laps).sin())
}

/// For each step, the earlier step that its view is recognised as.
fn close_loops(views: &[Vec<f64>]) -> Outcome<Vec<Option<usize>>> {
    let mut memory = Memory::default();
    // The last few views always look like this one.
    let options = QueryOptions { skip_recent: 10, ..QueryOptions::default() };
    let recognise = |view: &Vec<f64>| {
        let found = memory.query_with(view, options)?;
        memory.add(view)?;
        Ok(if let Some(Label::Number(step)) = found.label { Some(step as usize) } else { None })
    };
    views.iter().map(recognise).collect()
}

/// The root mean square miss so far, after each predicted saccade.
fn predict_gaze(rule: GazeRule, views: &[Vec<f64>]) -> Outcome<Vec<Point>> {
    let mut memory = GazeMemory::new(&GazeSettings { rule, ..GazeSettings::default() })?;
    let (mut noise, mut squares, mut misses) = (chart::noise(), 0.0, Vec::new());
    for view in views {
        let mut gaze = [noise(), noise()];
        memory.observe(view, &gaze, true)?;
        for _ in 1..FIXATIONS {
            // The eye circles in towards the middle of the scene.
            let [x, y] = gaze;
            gaze = [0.4 * x - 0.8 * y, 0.8 * x + 0.4 * y].map(|aim| aim + 0.1 * noise());
            let next = memory.predict(view)?;
            if !next.exploratory {
                let miss = (x + next.saccade[0] - gaze[0]).hypot(y + next.saccade[1] - gaze[1]);
                squares += miss * miss;
                let count = misses.len() as f64 + 1.0;
                misses.push((count, (squares / count).sqrt()));
            }
            memory.observe(view, &gaze, false)?;
        }
    }
    Ok(misses)
}

struct Walk {
    matches: Vec<Option<usize>>,
    /// The final miss with the bare rule and with the learned one.
    misses: [f64; 2],
    picture: String,
}

fn run() -> Outcome<Walk> {
    let mut noise = chart::noise();
    let world = World { waves: (0..FEATURES).map(|_| [noise(), noise(), noise()]).collect() };
    let views: Vec<_> = (0..STEPS).map(|step| world.view(position(step), &mut noise)).collect();
    let matches = close_loops(&views)?;
    let bare = predict_gaze(GazeRule::Repeat, &views)?;
    let learned = predict_gaze(GazeRule::Learned, &views)?;
    let misses = [&bare, &learned].map(|misses| misses[misses.len() - 1].1);

    let steps = |known: bool| {
        let matches = &matches;
        (0..STEPS).filter(move |&step| matches[step].is_some() == known).map(position)
    };
    let map = Panel::new("Closing the loop", "x", "y")
        .line("path", (0..STEPS).map(position))
        .dots("unknown", steps(false))
        .dots("recognised", steps(true));
    let gaze = Panel::new("Predicting the gaze", "saccades", "rms miss so far")
        .line("repeat the last saccade", bare)
        .line("with the learned correction", learned);
    Ok(Walk { matches, misses, picture: chart::draw(&[map, gaze])? })
}

fn main() -> Outcome<()> {
    let Walk { matches, misses: [bare, learned], picture } = run()?;
    if let Some((step, earlier)) = (0..).zip(matches).find_map(|(step, found)| Some((step, found?)))
    {
        println!("A lap is {LAP} steps. The loop closed at step {step}, on step {earlier}");
    }
    println!("Saccades were missed by {learned:.2} rms; repeating the last misses by {bare:.2}");
    chart::save("explorer", &picture)
}

#[test]
fn the_second_lap_is_recognised_and_the_gaze_is_learned() {
    let Walk { matches, misses: [bare, learned], picture } = run().unwrap();
    // Two steps short of a lap, the start is in sight.
    assert!(matches[..LAP - 2].iter().all(Option::is_none), "{matches:?}");
    let is_found = |step: usize| matches[step].is_some_and(|seen| step.abs_diff(seen + LAP) <= 1);
    assert!((LAP..STEPS).all(is_found), "{matches:?}");
    assert!(learned < bare / 2.0 && picture.contains("Closing the loop"), "{learned}, {bare}");
}
