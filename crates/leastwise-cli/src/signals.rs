//! Being asked to stop.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

/// Raised by Ctrl-C or SIGTERM.
#[derive(Clone, Default)]
pub struct Stop(Arc<AtomicUsize>);

impl Stop {
    /// From now on the first signal only raises this, and a second ends the process at once.
    pub fn listen(&self) {
        let is_second = Arc::new(AtomicBool::new(false));
        for signal in [SIGINT, SIGTERM] {
            // Where a handler cannot be set, the signal ends the process as it otherwise would.
            let _ = flag::register_conditional_default(signal, is_second.clone())
                .and_then(|_| flag::register(signal, is_second.clone()))
                .and_then(|_| flag::register_usize(signal, self.0.clone(), signal as usize));
        }
    }

    pub fn is_raised(&self) -> bool {
        self.signal().is_some()
    }

    pub fn signal(&self) -> Option<u8> {
        Some(self.0.load(Ordering::Relaxed) as u8).filter(|&signal| signal != 0)
    }
}
