//! Reading the public data sets.

use std::path::{Path, PathBuf};

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

pub fn bundled(name: &str) -> String {
    std::fs::read_to_string(root().join("data").join(name)).unwrap()
}

/// A data set that may not be redistributed. Without it the test is skipped, and says so.
pub fn external(name: &str) -> Option<String> {
    external_bytes(name).map(|bytes| String::from_utf8(bytes).unwrap())
}

pub fn external_bytes(name: &str) -> Option<Vec<u8>> {
    let directory =
        std::env::var_os("LEASTWISE_DATA").map_or(root().join("../shared/data"), PathBuf::from);
    let text = std::fs::read(directory.join(name)).ok();
    if text.is_none() {
        assert!(std::env::var_os("LEASTWISE_DATA").is_none(), "{name} is not in LEASTWISE_DATA");
        // Straight to the stream, which the test harness does not capture.
        std::io::Write::write_all(
            &mut std::io::stderr(),
            format!("skipped: {name} is absent\n").as_bytes(),
        )
        .unwrap();
    }
    text
}

/// The rows below the header, with NaN for cells that are not numbers.
pub fn table(text: &str) -> Vec<Vec<f64>> {
    let cells =
        |line: &str| line.split(',').map(|cell| cell.trim().parse().unwrap_or(f64::NAN)).collect();
    text.lines().skip(1).map(cells).collect()
}

pub fn column(table: &[Vec<f64>], index: usize) -> Vec<f64> {
    table.iter().map(|row| row[index]).collect()
}
