//! Text that a spreadsheet would run as a formula. CSV results put an apostrophe before it, and
//! reading a key or a column's name takes that off again.

use super::numbers::NumberFormat;

/// Whether the text needs an apostrophe before it. A formula that already has apostrophes needs one
/// more, so that reading gives back the same text.
#[inline]
pub fn needs_apostrophe(text: &str) -> bool {
    let rest = text.trim_start_matches('\'').trim_start();
    rest.len() > 1
        && rest.starts_with(['=', '+', '-', '@'])
        && !NumberFormat::could_be_number(rest.trim_end().as_bytes())
}

#[inline]
pub fn without_apostrophe(text: &str) -> &str {
    text.strip_prefix('\'').filter(|rest| needs_apostrophe(rest)).unwrap_or(text)
}
