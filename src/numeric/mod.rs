//! Host arithmetic in f64 whose bits are the same on every machine.

pub mod random;
pub mod solve;
pub mod stats;
