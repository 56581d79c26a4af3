//! Printing text and JSON to standard output.

use leastwise::escaped;
use serde_json::Value;

use super::destination::Destination;
use crate::failure::Failure;

/// Prints a list with an entry a line.
pub fn print_json(entries: impl Iterator<Item = Value>) -> Result<(), Failure> {
    let lines = entries
        .enumerate()
        .map(|(index, entry)| format!("{}\n  {entry}", if index > 0 { "," } else { "" }));
    print(["[".to_owned()].into_iter().chain(lines).chain(["\n]\n".to_owned()]))
}

/// Prints text that is meant for people, whose pager may be a terminal too.
pub fn print(texts: impl IntoIterator<Item = String>) -> Result<(), Failure> {
    let mut out = Destination::open(None)?;
    let mut gathered = String::new();
    for text in texts {
        gathered += &escaped(&text);
        if gathered.len() > 1 << 16 {
            out.send(std::mem::take(&mut gathered).as_bytes())?;
        }
    }
    out.send(gathered.as_bytes())
}
