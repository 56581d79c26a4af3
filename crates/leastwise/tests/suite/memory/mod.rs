//! The associative memory's tests.

mod behaviour;
mod direct;
mod exactness;
mod gaze;
mod quality;
mod routes;
mod saved;

use leastwise::{Label, Match, Matrix, Memory, MemorySettings, QueryOptions};

use crate::random::Random;

/// Options under which a place is always named.
const ALWAYS: QueryOptions = QueryOptions { threshold: Some(0.0), skip_recent: 0 };

/// Normal patterns about `common`.
fn patterns(random: &mut Random, count: usize, dimension: usize, common: f64) -> Vec<Vec<f64>> {
    (0..count).map(|_| noisy(random, &vec![common; dimension], 1.0)).collect()
}

fn noisy(random: &mut Random, pattern: &[f64], noise: f64) -> Vec<f64> {
    pattern.iter().map(|value| value + noise * random.normal()).collect()
}

/// A memory of the patterns, under the labels 0, 1, 2 and so on.
fn filled(settings: MemorySettings, patterns: &[Vec<f64>]) -> Memory {
    let mut memory = Memory::new(&settings).unwrap();
    for pattern in patterns {
        memory.add(pattern).unwrap();
    }
    memory
}

/// The same, with the default settings.
fn usual(stored: &[Vec<f64>]) -> Memory {
    filled(MemorySettings::default(), stored)
}

type Walk = Vec<Vec<f64>>;

/// The Gardens Point walk by day on the right, by day on the left, and by night: 200 frames of 384
/// features, with frame i of each at the same place.
fn gardens() -> Option<[Walk; 3]> {
    let read = |name: &str| {
        let bytes = crate::data::external_bytes(&format!("memory/gardens_{name}.npy"))?;
        let numbers = bytes[bytes.len() - 200 * 384 * 4..].as_chunks().0;
        let frame =
            |frame: &[[u8; 4]]| frame.iter().map(|x| f32::from_le_bytes(*x).into()).collect();
        Some(numbers.chunks(384).map(frame).collect())
    };
    Some([read("day_right")?, read("day_left")?, read("night_right")?])
}

/// Which of those is stored, and which is walked.
const PAIRS: [(usize, usize); 3] = [(0, 1), (0, 2), (1, 2)];

fn query_all(memory: &mut Memory, queries: &[Vec<f64>], options: QueryOptions) -> Vec<Match> {
    let values = queries.concat();
    let rows = Matrix::row_major(&values, queries.len(), queries[0].len()).unwrap();
    memory.query_many(rows, options).unwrap()
}

fn number(found: &Match) -> Option<usize> {
    found.label.as_ref().map(|label| match label {
        Label::Number(number) => *number as usize,
        Label::Text(text) => panic!("{text} is not a number"),
    })
}

/// The share of these that are true.
fn share(outcomes: impl IntoIterator<Item = bool>) -> f64 {
    let outcomes: Vec<bool> = outcomes.into_iter().collect();
    outcomes.iter().filter(|&&outcome| outcome).count() as f64 / outcomes.len() as f64
}

/// How many times the usual number of seeds to run.
fn rounds() -> u64 {
    std::env::var("LEASTWISE_SEEDS").map_or(1, |rounds| rounds.parse().unwrap())
}
