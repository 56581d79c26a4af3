//! Saved models carry on exactly, keep opening, and are refused when damaged.

use leastwise::{
    AnyRls, Complex, FileError, Names, Real, Rls, Rows, Scalar, Settings, Stat, Window,
};

use crate::random::Random;

const KINDS: [&str; 5] = ["guarded", "window", "timed", "batches", "lasting"];

/// Rows `rows` of a stream that is the same in every release. Its second input sticks at row 60.
fn feed<T: Scalar>(kind: &str, model: &mut Rls<T>, rows: std::ops::Range<usize>) -> Vec<T> {
    let value = |t: usize, j: usize| {
        let part = |salt: usize| {
            T::Real::narrow(((t * t * (j + 3) + t * salt + j) % 101) as f64 / 32.0 - 1.5)
        };
        if j == 1 && t >= 60 { T::from_f64(0.75) } else { T::from_parts(part(7), part(29)) }
    };
    let x: Vec<T> = rows.clone().flat_map(|t| [value(t, 0), value(t, 1)]).collect();
    let y: Vec<T> =
        rows.clone().flat_map(|t| [value(t, 0) - value(t, 1) + value(t, 2), value(t, 3)]).collect();
    let times: Vec<f64> = rows.map(|t| (t / 3) as f64 * 1.5).collect();
    let rows = match kind {
        "timed" => Rows::new(&x, &y).times(&times),
        "batches" => Rows::new(&x, &y).batch_size(7),
        _ => Rows::new(&x, &y),
    };
    let trace = model.filter_with(rows, &[Stat::Sigma]).unwrap();
    [trace.prediction(), trace.stat(Stat::Sigma).unwrap()].concat()
}

/// A model that has learned 200 rows, which leaves a step open where there are times or batches.
fn example<T: Scalar>(kind: &str) -> Rls<T> {
    let prior = [1.0, 0.0, -1.0, 0.5].map(T::from_f64);
    let settings = Settings::new(2).outputs(2).forgetting(0.9);
    let settings = match kind {
        "window" => settings.window(Window::Steps(12)),
        "timed" => settings.window(Window::Span(9.0)),
        "lasting" => settings
            .ridges(&[0.5, 2.0])
            .prior(&prior)
            .lasting_ridge(true)
            .intercept(false)
            .guard(false),
        _ => settings,
    };
    let mut model = Rls::new(&settings).unwrap();
    let [features, targets] =
        [["température", "x, \"2\""], ["y", "z"]].map(|names| names.map(String::from).to_vec());
    model
        .set_names(Names { features, targets, weight: Some("w".into()), target_table: true })
        .unwrap();
    feed(kind, &mut model, 0..200);
    model
}

#[test]
fn saving_and_loading_equals_never_having_stopped() {
    let directory = tempfile::tempdir().unwrap();
    for kind in KINDS {
        let (mut model, path) = (example::<f64>(kind), directory.path().join("model.lw"));
        model.save(&path).unwrap();
        let mut loaded = Rls::<f64>::load(&path).unwrap();
        assert_eq!(feed(kind, &mut loaded, 200..500), feed(kind, &mut model, 200..500), "{kind}");
        assert_eq!(loaded.to_bytes(), model.to_bytes());
    }
    assert_eq!(std::fs::read_dir(&directory).unwrap().count(), 1);
    assert_eq!(example::<f64>("guarded").held(), [false, true]);
}

fn check_fixture<T: Scalar>(number: &str, kind: &str, tolerance: f64) {
    let path = format!("{}/tests/models/v1-{number}-{kind}.lw", env!("CARGO_MANIFEST_DIR"));
    let mut fresh = example::<T>(kind);
    let mut loaded = Rls::<T>::load(&path).unwrap();
    assert!(AnyRls::load(&path).is_ok());
    let facts = |model: &Rls<T>| {
        format!(
            "{:?}",
            (
                model.names(),
                model.ridge(),
                model.prior(),
                model.n_rows(),
                model.held(),
                model.config().window
            )
        )
    };
    assert_eq!(facts(&loaded), facts(&fresh));
    for (loaded, fresh) in
        feed(kind, &mut loaded, 200..260).into_iter().zip(feed(kind, &mut fresh, 200..260))
    {
        assert!(
            (loaded - fresh).modulus().widen() < tolerance,
            "{path}: {loaded:?} against {fresh:?}"
        );
    }
}

/// The files in `tests/models` are never rewritten.
#[test]
fn version_1_files_still_open_whole() {
    KINDS.into_iter().for_each(|kind| check_fixture::<f64>("f64", kind, 1e-10));
    check_fixture::<f32>("f32", "guarded", 1e-3);
    check_fixture::<Complex<f32>>("c32", "window", 1e-3);
    check_fixture::<Complex<f64>>("c64", "lasting", 1e-10);
}

#[test]
fn damage_is_refused_with_its_cause() {
    let (bytes, open) = (example::<f64>("window").to_bytes(), |bytes: &[u8]| {
        Rls::<f64>::from_bytes(bytes).unwrap_err()
    });
    assert!(matches!(open(&[]), FileError::Empty));
    assert!(matches!(open(b"year,value\n1700,5\n"), FileError::NotAModel));
    assert!(
        (1..bytes.len()).all(|length| open(&bytes[..length]).to_string().contains("cut short"))
    );
    assert!(matches!(open(&[&bytes[..], &[0]].concat()), FileError::Length { .. }));
    for at in 0..bytes.len() {
        let mut changed = bytes.clone();
        changed[at] ^= 0x10;
        let error = open(&changed);
        match at {
            0..8 => assert!(matches!(error, FileError::NotAModel)),
            8..12 => assert!(
                matches!(error, FileError::Newer(_)) && error.to_string().contains("Upgrade")
            ),
            16..24 => assert!(matches!(error, FileError::Length { .. })),
            _ => assert!(matches!(error, FileError::Checksum)),
        }
    }
    assert_eq!(
        Rls::<f32>::from_bytes(&bytes).unwrap_err().to_string(),
        "the file holds a model of f64 numbers, not f32"
    );
}

#[test]
fn a_failed_save_leaves_the_earlier_file_whole() {
    let (directory, model) = (tempfile::tempdir().unwrap(), example::<f64>("guarded"));
    let path = directory.path().join("model.lw");
    model.save(&path).unwrap();
    let mut abandoned = leastwise::PendingFile::create(&path).unwrap();
    std::io::Write::write_all(&mut abandoned, b"half of a model").unwrap();
    drop(abandoned);
    assert!(
        model.save(directory.path().join("absent/model.lw")).is_err()
            && model.save(directory.path()).is_err()
    );
    assert_eq!(
        (std::fs::read(&path).unwrap(), std::fs::read_dir(&directory).unwrap().count()),
        (model.to_bytes(), 1)
    );
}

pub fn forgeries() -> u64 {
    4000 * std::env::var("LEASTWISE_SEEDS").map_or(1, |rounds| rounds.parse().unwrap())
}

pub fn fixture(name: &str) -> Vec<u8> {
    std::fs::read(format!("{}/tests/models/{name}.lw", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

/// A section, as `docs/model-file.md` lays it out.
fn section(tag: &[u8; 3], body: &[u8]) -> Vec<u8> {
    [&tag[..], &(body.len() as u64 / 8).to_le_bytes()[..5], body].concat()
}

/// The file, once `edit` has had its outermost sections.
fn with_sections(file: &[u8], edit: impl FnOnce(&mut Vec<Vec<u8>>)) -> Vec<u8> {
    let mut rest = &file[24..file.len() - 4];
    let mut sections = Vec::new();
    while let Some(header) = rest.first_chunk() {
        let words = (u64::from_le_bytes(*header) >> 24) as usize;
        sections.push(rest.split_off(..8 + 8 * words).unwrap().to_vec());
    }
    edit(&mut sections);
    let body = sections.concat();
    let mut bytes = [&file[..16], &(body.len() as u64).to_le_bytes(), &body].concat();
    bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
    bytes
}

#[test]
fn sections_are_found_in_any_order_and_may_be_absent() {
    for kind in KINDS {
        let file = example::<f64>(kind).to_bytes();
        let reversed = with_sections(&file, |sections| sections.reverse());
        assert_eq!(Rls::<f64>::from_bytes(&reversed).unwrap().to_bytes(), file);
    }
    let file = example::<f64>("lasting").to_bytes();
    let without = |tag: &[u8]| {
        let bytes = with_sections(&file, |all| all.retain(|section| !section.starts_with(tag)));
        Rls::<f64>::from_bytes(&bytes)
    };
    assert_eq!(without(b"nam").unwrap().names(), &Names::default());
    assert!(matches!(without(b"fit"), Err(FileError::Invalid("fit"))));
}

#[test]
fn what_only_a_later_release_knows_is_refused_by_name() {
    let file = example::<f64>("guarded").to_bytes();
    let extended = |place: usize, is_inside: bool, extra: &[u8]| {
        let bytes = with_sections(&file, |sections| {
            if is_inside {
                let (header, body) = sections[place].split_at(8);
                sections[place] = section(header.first_chunk().unwrap(), &[body, extra].concat());
            } else {
                sections.insert(place, extra.to_vec());
            }
        });
        Rls::<f64>::from_bytes(&bytes).unwrap_err().to_string()
    };
    for (place, is_inside) in [(0, false), (3, false), (5, false), (4, true)] {
        let error = extended(place, is_inside, &section(b"new", &[7; 16]));
        assert!(error.contains("section, \"new\"") && error.contains("Upgrade"), "{error}");
    }
    // A new name, a value of a new type, and a setting that only tables have so far.
    for (name, code) in [(b"novelty\0", 1), (b"window\0\0", 1), (b"min_rows", 2)] {
        let length = name.iter().filter(|&&byte| byte != 0).count();
        let words = [length as u64, u64::from_le_bytes(*name), code, 1];
        let error = extended(0, true, words.map(u64::to_le_bytes).as_flattened());
        let name = str::from_utf8(&name[..length]).unwrap();
        assert!(error.contains(&format!("sets {name:?}")) && error.contains("Upgrade"), "{error}");
    }
}

/// Changes words and then mends the checksum, so that the reader itself has to cope.
pub fn forge(original: &[u8], random: &mut Random) -> Vec<u8> {
    let mut bytes = original.to_vec();
    for _ in 0..=random.below(3) {
        let reach = random.pick(&[12, 60, bytes.len() / 8 - 3]);
        let (at, noise) = (8 * (3 + random.below(reach)), rand::Rng::random::<u64>(&mut random.0));
        let numbers = [f64::NAN, f64::INFINITY, -1.0, 1e300, 1e-300, 0.5].map(f64::to_bits);
        let word = random.pick(
            &[&numbers[..], &[0, 1, 2, 16_000, 30_000_000, 1 << 40, u64::MAX, noise]].concat(),
        );
        bytes[at..at + 8].copy_from_slice(&word.to_le_bytes());
    }
    let end = bytes.len() - 4;
    let checksum = crc32fast::hash(&bytes[..end]);
    bytes[end..].copy_from_slice(&checksum.to_le_bytes());
    bytes
}

#[test]
fn forged_files_never_panic_or_allocate_much() {
    let originals =
        KINDS.map(|kind| [example::<f64>(kind).to_bytes(), fixture(&format!("v1-f64-{kind}"))]);
    let mut opened = [0; 2];
    for seed in 0..2 * forgeries() {
        let mut random = Random::new(seed);
        let which = random.below(KINDS.len());
        let version = seed as usize % 2;
        let bytes = forge(&originals[which][version], &mut random);
        let mut result = None;
        let allocated =
            allocation_counter::measure(|| result = Rls::<f64>::from_bytes(&bytes).ok()).bytes_max;
        assert!(allocated < 17 << 20, "seed {seed}: {allocated} bytes");
        if let Some(mut model) = result {
            let (x, y) = (random.normals(600), random.normals(600));
            let rows = if KINDS[which] == "timed" {
                Rows::new(&x, &y).time(1e3)
            } else {
                Rows::new(&x, &y)
            };
            if let Ok(trace) = model.filter(rows) {
                assert!(
                    trace.prediction().iter().all(|prediction| prediction.is_finite()),
                    "seed {seed}"
                );
            }
            opened[version] += model.summary().to_string().len().min(1);
        }
    }
    assert!(opened.iter().all(|&count| count > 100), "{opened:?}");
}
