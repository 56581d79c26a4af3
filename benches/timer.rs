//! Times jobs for `run.py`: each line of standard input is a job's flags, and is answered with its
//! best time in nanoseconds a row.

use std::error::Error;
use std::hint::black_box;
use std::time::{Duration, Instant};

use clap::{Parser, ValueEnum};
use leastwise::{Backend, Real, Rls, Rows, Settings, Threads};
use rand::prelude::*;
use rand_distr::StandardNormal;

#[derive(Clone, Copy, ValueEnum)]
enum Call {
    Filter,
    Fit,
    Update,
}

/// It is for the baselines' model: ridge 1 and no intercept.
#[derive(Parser)]
#[command(no_binary_name = true)]
struct Job {
    call: Call,
    features: usize,
    rows: usize,
    #[arg(long, default_value_t = f64::INFINITY)]
    half_life: f64,
    #[arg(long)]
    f32: bool,
    #[arg(long)]
    backend: Option<String>,
    /// How long to keep repeating, in seconds.
    #[arg(long, default_value_t = 0.15)]
    seconds: f64,
}

fn time<T: Real>(job: &Job) -> Result<f64, Box<dyn Error>> {
    let (k, n, mut rng) = (job.features, job.rows, StdRng::seed_from_u64(1));
    let mut values = |count| (0..count).map(|_| T::narrow(rng.sample(StandardNormal))).collect();
    let (x, y): (Vec<T>, Vec<T>) = (values(n * k), values(n));
    let backend = Backend::available()
        .find(|backend| job.backend.as_ref().is_none_or(|name| name == backend.name()));
    let settings = Settings::new(k).half_life(job.half_life).intercept(false).ridge(1.0);
    let settings = settings.backend(backend.ok_or("this processor lacks that back end")?);

    let (began, mut best) = (Instant::now(), Duration::MAX);
    while began.elapsed().as_secs_f64() < job.seconds {
        let start = Instant::now();
        let mut model = Rls::new(&settings)?;
        model.set_threads(Threads::ONE);
        match job.call {
            Call::Filter => drop(black_box(model.filter(Rows::new(&x, &y))?)),
            Call::Fit => drop(black_box(model.fit(Rows::new(&x, &y))?.coef())),
            Call::Update => {
                for (x, y) in x.chunks(k).zip(y.chunks(1)) {
                    black_box(model.update(Rows::new(x, y))?);
                }
            }
        }
        best = best.min(start.elapsed());
    }
    Ok(best.as_secs_f64() * 1e9 / n as f64)
}

fn main() -> Result<(), Box<dyn Error>> {
    for line in std::io::stdin().lines() {
        let line = line?;
        if line == "backend" {
            println!("{}", Backend::best());
            continue;
        }
        let job = Job::try_parse_from(line.split_whitespace())?;
        let nanoseconds = if job.f32 { time::<f32>(&job) } else { time::<f64>(&job) };
        println!("{:.2}", nanoseconds?);
    }
    Ok(())
}
