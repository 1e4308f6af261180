//! From options to results: the jobs behind `cv`, `train` and `run`.

mod compare;
mod config;
mod folder;
mod job;
mod options;
mod results;

pub use compare::{cv, run};
pub use config::Study;
pub use job::{Progress, Quiet, train};
pub use options::{Compute, Modelling, Options, Splitting};
pub use results::{Comparison, ModelResult};
