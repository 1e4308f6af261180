//! Compiling plain loops for the processor at hand.

/// Compiles its body for the instructions that `simd` stands for.
macro_rules! vectorized {
    ($simd:expr, $body:block) => {
        $simd.vectorize(
            #[inline(always)]
            || $body,
        )
    };
}
pub(crate) use vectorized;

/// Runs its body with the best instructions that this processor has.
macro_rules! with_simd {
    ($simd:ident => $body:expr) => {
        fearless_simd::dispatch!(fearless_simd::Level::new(), $simd => $body)
    };
}
pub(crate) use with_simd;
