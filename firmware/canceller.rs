//! An echo canceller as a C library for a small device.
//!
//! It has a panic handler of its own and no allocator, so it builds only while the core needs
//! neither `std` nor `alloc`.

#![no_std]

use leastwise_core::{Fixed, Settings, TapLine, fixed_chunks};

const TAPS: usize = 16;
const BLOCK: usize = 256;

/// Removes the echo of `played` from `heard`. Returns whether every sample could be used.
#[unsafe(no_mangle)]
pub extern "C" fn cancel_echo(played: &[f32; BLOCK], heard: &mut [f32; BLOCK]) -> bool {
    let settings = Settings::new(TAPS).intercept(false).forgetting(0.999).ridge(1e-3);
    let Ok(mut model) = Fixed::<f32, { fixed_chunks::<f32>(TAPS, 1) }>::new(&settings) else {
        return false;
    };
    let mut taps = TapLine::<f32, TAPS>::new();
    played.iter().zip(heard).all(|(&played, heard)| {
        model.update(taps.push(played), &[*heard]).map(|step| *heard = step.error[0]).is_ok()
    })
}

#[panic_handler]
fn halt(_: &core::panic::PanicInfo<'_>) -> ! {
    loop {
        core::hint::spin_loop();
    }
}
