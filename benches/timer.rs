//! Times jobs for `run.py`: each line of standard input is a job's flags, and is answered with its
//! best time in nanoseconds a row.

use std::error::Error;
use std::hint::black_box;
use std::time::{Duration, Instant};

use clap::{Parser, ValueEnum};
use leastwise::{Backend, Complex, Matrix, Real, Rls, Rows, Scalar, Settings, Stat, Window};
use rand::prelude::*;
use rand_distr::StandardNormal;

#[derive(Clone, Copy, ValueEnum)]
enum Call {
    Filter,
    Fit,
    Update,
    Predict,
}

/// By default the baselines' model: ridge 1 and no intercept.
#[derive(Parser)]
#[command(no_binary_name = true)]
struct Job {
    call: Call,
    features: usize,
    rows: usize,
    #[arg(long, default_value_t = 1)]
    outputs: usize,
    #[arg(long, default_value_t = f64::INFINITY)]
    half_life: f64,
    #[arg(long)]
    f32: bool,
    #[arg(long)]
    complex: bool,
    /// An intercept and no ridge.
    #[arg(long)]
    defaults: bool,
    #[arg(long)]
    no_guard: bool,
    #[arg(long)]
    column_major: bool,
    /// The last feature is 0 after the first 1% of the rows.
    #[arg(long)]
    idle: bool,
    #[arg(long)]
    weights: bool,
    /// The share of rows with a missing feature.
    #[arg(long, default_value_t = 0.0)]
    missing: f64,
    #[arg(long)]
    window: Option<u64>,
    #[arg(long)]
    coef: bool,
    #[arg(long, default_value_t = 1)]
    batch_size: usize,
    #[arg(long)]
    backend: Option<String>,
    /// How long to keep repeating, in seconds.
    #[arg(long, default_value_t = 0.15)]
    seconds: f64,
}

fn time<T: Scalar>(job: &Job) -> Result<f64, Box<dyn Error>> {
    let (k, n, mut rng) = (job.features, job.rows, StdRng::seed_from_u64(1));
    let mut normal = || T::Real::narrow(rng.sample(StandardNormal));
    let mut values =
        |count: usize| (0..count).map(|_| T::from_parts(normal(), normal())).collect::<Vec<T>>();
    let (mut x, y) = (values(n * k), values(n * job.outputs));
    let weights: Vec<T::Real> = values(n).into_iter().map(T::modulus).collect();
    let strides = if job.column_major { (1, n) } else { (k, 1) };
    for row in 0..n {
        if job.idle && row > n / 100 {
            x[row * strides.0 + (k - 1) * strides.1] = T::zero();
        }
        if rng.random_bool(job.missing) {
            x[row * strides.0] = T::from_f64(f64::NAN);
        }
    }
    let matrix = Matrix::strided(&x, n, k, strides)?;
    let rows = Rows::new(matrix, &y).batch_size(job.batch_size);
    let rows = if job.weights { rows.weights(&weights) } else { rows };

    let backend = Backend::available()
        .find(|backend| job.backend.as_ref().is_none_or(|name| name == backend.name()));
    let settings =
        Settings::new(k).outputs(job.outputs).half_life(job.half_life).guard(!job.no_guard);
    let settings = settings.backend(backend.ok_or("this processor lacks that back end")?);
    let settings = if job.defaults { settings } else { settings.intercept(false).ridge(1.0) };
    let settings = job.window.map_or(settings, |steps| settings.window(Window::Steps(steps)));
    let stats: &[Stat] = if job.coef { &[Stat::Coef] } else { &[] };
    let mut fitted = Rls::new(&settings)?;
    if matches!(job.call, Call::Predict) {
        fitted.fit(rows)?;
    }

    let (began, mut best) = (Instant::now(), Duration::MAX);
    while began.elapsed().as_secs_f64() < job.seconds {
        let start = Instant::now();
        let mut model = Rls::new(&settings)?;
        match job.call {
            Call::Filter => drop(black_box(model.filter_with(rows, stats)?)),
            Call::Fit => drop(black_box(model.fit(rows)?.coef())),
            Call::Predict => drop(black_box(fitted.predict(matrix)?)),
            Call::Update => {
                for (x, y) in
                    x.chunks(k * job.batch_size).zip(y.chunks(job.outputs * job.batch_size))
                {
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
        let nanoseconds = match (job.f32, job.complex) {
            (false, false) => time::<f64>(&job),
            (true, false) => time::<f32>(&job),
            (false, true) => time::<Complex<f64>>(&job),
            (true, true) => time::<Complex<f32>>(&job),
        };
        println!("{:.2}", nanoseconds?);
    }
    Ok(())
}
