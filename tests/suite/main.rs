//! The integration tests, in one binary because each would link all of Burn.

mod builtin;
mod checkpoints;
mod columns;
mod commands;
mod conformance;
mod devices;
mod explaining;
mod families;
mod formulas;
mod fuzzing;
mod intervals;
#[cfg(feature = "gpu")]
mod launches;
mod locks;
mod mixes;
mod networks;
mod peers;
mod reading;
mod sandbox;
mod smooth;
mod splits;
mod statistics;
mod studies;
mod surrogate;
mod sweeps;
mod tables;
mod trees;
mod workbooks;
