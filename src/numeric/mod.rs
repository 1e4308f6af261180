//! Host arithmetic in f64 whose bits are the same on every processor with fused multiply-add.

pub mod cholesky;
mod digits;
pub mod games;
pub mod gaussian;
pub mod inference;
pub mod lanes;
pub mod minimise;
pub mod random;
pub(crate) mod simd;
pub mod solve;
pub mod stats;
pub mod sweep;

pub use digits::{figure, ratio};
