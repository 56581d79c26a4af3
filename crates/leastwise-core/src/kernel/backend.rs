//! The choice of instruction set.

use core::fmt;

use fearless_simd::Level;

/// An instruction set that this processor can run the kernels on.
///
/// Models use [`Backend::best`] unless their settings name another.
///
/// ```
/// use leastwise_core::Backend;
///
/// assert_eq!(Backend::available().next().unwrap().name(), Backend::best().name());
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Backend(pub(super) Token);

#[derive(Clone, Copy, Debug)]
pub(super) enum Token {
    #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
    Avx512(fearless_simd::Avx512),
    #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
    Avx2(fearless_simd::Avx2),
    #[cfg(target_arch = "aarch64")]
    Neon(fearless_simd::Neon),
    Portable,
}

/// Every AArch64 processor has NEON, so nothing slower is compiled there.
pub(super) const HAS_PORTABLE: bool =
    cfg!(any(feature = "scalar", not(all(target_arch = "aarch64", target_feature = "neon"))));

/// The instructions that every processor of the target has.
#[inline(always)]
pub(super) fn portable() -> impl fearless_simd::Simd {
    #[cfg(all(target_arch = "x86_64", target_feature = "sse2", not(feature = "scalar")))]
    return Level::baseline().as_sse2().expect("the target has SSE2");
    #[cfg(all(target_arch = "aarch64", target_feature = "neon", not(feature = "scalar")))]
    return Level::baseline().as_neon().expect("the target has NEON");
    #[cfg(any(
        feature = "scalar",
        not(any(
            all(target_arch = "x86_64", target_feature = "sse2"),
            all(target_arch = "aarch64", target_feature = "neon")
        ))
    ))]
    return fearless_simd::Fallback::new();
}

impl Backend {
    /// Every back end that this processor has, fastest first. Without the `std` feature, those
    /// that the compilation target guarantees.
    pub fn available() -> impl Iterator<Item = Self> {
        #[allow(unused_variables, reason = "some targets have only the portable back end")]
        let level = Level::try_detect().unwrap_or(Level::baseline());
        let tokens = [
            #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
            level.as_avx512().map(Token::Avx512),
            #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
            level.as_avx2().map(Token::Avx2),
            #[cfg(target_arch = "aarch64")]
            level.as_neon().map(Token::Neon),
            HAS_PORTABLE.then_some(Token::Portable),
        ];
        tokens.into_iter().flatten().map(Self)
    }

    /// The fastest back end that this processor has.
    pub fn best() -> Self {
        Self::available().next().unwrap_or(Self(Token::Portable))
    }

    /// `"avx512"`, `"avx2"`, `"neon"` or `"portable"`.
    pub fn name(&self) -> &'static str {
        match self.0 {
            #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
            Token::Avx512(_) => "avx512",
            #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
            Token::Avx2(_) => "avx2",
            #[cfg(target_arch = "aarch64")]
            Token::Neon(_) => "neon",
            Token::Portable => "portable",
        }
    }
}

impl fmt::Display for Backend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// Evaluates `$body`, which must inline fully, with `$simd` bound to the back end's token.
macro_rules! dispatch {
    ($backend:expr, $simd:ident => $body:expr) => {{
        use $crate::kernel::backend::Token;
        match $backend.0 {
            #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
            Token::Avx512($simd) => $crate::kernel::backend::vectorized!($simd, $body),
            #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
            Token::Avx2($simd) => $crate::kernel::backend::vectorized!($simd, $body),
            #[cfg(target_arch = "aarch64")]
            Token::Neon($simd) => $crate::kernel::backend::vectorized!($simd, $body),
            Token::Portable if const { $crate::kernel::backend::HAS_PORTABLE } => {
                let $simd = $crate::kernel::backend::portable();
                $crate::kernel::backend::vectorized!($simd, $body)
            }
            Token::Portable => unreachable!(),
        }
    }};
}

/// Evaluates `$body` with the token's instructions.
macro_rules! vectorized {
    ($simd:ident, $body:expr) => {
        fearless_simd::Simd::vectorize(
            $simd,
            #[inline(always)]
            move || $body,
        )
    };
}

/// The same, in a function of its own.
macro_rules! outlined {
    ($simd:ident, $body:expr) => {
        $crate::kernel::backend::apart(move || $crate::kernel::backend::vectorized!($simd, $body))
    };
}
pub(super) use {dispatch, outlined, vectorized};

impl Backend {
    /// Runs plain code with this back end's instructions, so that its loops can use wider vectors.
    /// That reaches only code that is inlined, so the closure and what it calls should be
    /// `#[inline(always)]`.
    ///
    /// ```
    /// let mut values = [1.0f64, 4.0, 9.0];
    /// let roots = || values.iter_mut().for_each(|value| *value = value.sqrt());
    /// leastwise_core::Backend::best().vectorize(roots);
    /// assert_eq!(values, [1.0, 2.0, 3.0]);
    /// ```
    #[inline(always)]
    pub fn vectorize<R>(self, code: impl FnOnce() -> R) -> R {
        dispatch!(self, _simd => code())
    }

    /// The same for a loop over so many outputs. Over a few, it is quicker without the call.
    #[inline(always)]
    pub fn over_outputs<R>(self, outputs: usize, code: impl FnOnce() -> R) -> R {
        const FEWEST: usize = 32;
        if const { cfg!(feature = "std") } && outputs >= FEWEST {
            self.vectorize(code)
        } else {
            code()
        }
    }
}

/// Keeps a hot loop out of its caller, so that it has the registers to itself.
#[inline(never)]
pub(super) fn apart<R>(body: impl FnOnce() -> R) -> R {
    body()
}
