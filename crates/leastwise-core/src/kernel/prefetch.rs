//! Fetching the next block's rows while this one is being worked on. Without it, a narrow model
//! spends half its time waiting for memory and the other half leaving memory idle.

use crate::Matrix;

/// Beyond this many bytes, the next block would push the current one out of the cache.
const MOST: usize = 300 << 10;

/// A matrix that is being fetched in equal parts.
pub(super) struct Prefetch<'a, T> {
    rest: &'a [T],
    /// Each part is so many runs, of this length and this far apart.
    runs: usize,
    length: usize,
    stride: usize,
}

impl<'a, T: Copy> Prefetch<'a, T> {
    #[inline(always)]
    pub fn new(matrix: &Matrix<'a, T>, parts: usize) -> Self {
        let runs = if matrix.reads_along_rows() { *matrix } else { matrix.transposed() };
        if runs.column_stride != 1 || runs.rows * runs.columns * size_of::<T>() > MOST {
            Self { rest: &[], runs: 0, length: 0, stride: 0 }
        } else if let Some(rest) = runs.as_slice() {
            let length = rest.len().div_ceil(parts);
            Self { rest, runs: 1, length, stride: length }
        } else {
            Self {
                rest: runs.data,
                runs: runs.rows.div_ceil(parts),
                length: runs.columns,
                stride: runs.row_stride,
            }
        }
    }

    #[inline(always)]
    pub fn next_part(&mut self) {
        for _ in 0..self.runs {
            fetch(self.rest, self.length);
            self.rest = self.rest.get(self.stride..).unwrap_or_default();
        }
    }
}

#[inline(always)]
fn fetch<T>(values: &[T], count: usize) {
    for value in values.iter().take(count).step_by(64 / size_of::<T>()) {
        fetch_line(value);
    }
}

/// Asks for the start of some values, which are about to be needed, to be brought into the cache.
#[inline]
pub fn prefetch<T>(values: &[T]) {
    const MOST_BYTES: usize = 2048;
    let start = values.as_ptr().cast::<u8>();
    let first_line = start.wrapping_sub(start.addr() % 64);
    for offset in (0..size_of_val(values).min(MOST_BYTES) + start.addr() % 64).step_by(64) {
        fetch_line(first_line.wrapping_add(offset));
    }
}

/// Asks for what a loop that has reached these values will load a little later.
#[inline(always)]
pub(super) fn fetch_ahead<T>(values: &[T]) {
    const BYTES: usize = 4096;
    fetch_line(values.as_ptr().wrapping_byte_add(BYTES));
}

/// Asks for the cache line at `address`, which need not be valid.
#[inline(always)]
pub(super) fn fetch_line<T>(address: *const T) {
    fetch_to::<T, true>(address);
}

/// The same, but only as far as the second-level cache, which can wait for more lines at once.
#[inline(always)]
pub(super) fn fetch_for_later<T>(address: *const T) {
    fetch_to::<T, false>(address);
}

#[inline(always)]
#[allow(unused_variables, reason = "Rust has a stable prefetch only on x86")]
fn fetch_to<T, const FIRST_LEVEL: bool>(address: *const T) {
    // SAFETY: every x86-64 processor has the instruction, and it accesses nothing.
    #[cfg(target_arch = "x86_64")]
    #[allow(unsafe_code, unused_unsafe)]
    unsafe {
        use core::arch::x86_64::{_MM_HINT_T0, _MM_HINT_T1, _mm_prefetch};
        if FIRST_LEVEL {
            _mm_prefetch::<_MM_HINT_T0>(address.cast());
        } else {
            _mm_prefetch::<_MM_HINT_T1>(address.cast());
        }
    }
}
