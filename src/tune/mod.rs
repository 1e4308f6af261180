//! Searching hyperparameters. `docs/tuning.md` describes it.
//!
//! A search is a function of its seed and of the scores that it is told. So scores are stored by
//! configuration alone, and resuming or merging a sweep is running it again against its store.

mod judge;
mod nested;
mod space;
mod store;
mod sweep;

pub use judge::{Folds, Judge, Score, Task};
pub use nested::Tuner;
pub use space::{Ranges, Space};
pub use store::Store;
pub use sweep::{Findings, Metric, Shard, Sweep, Trial};
