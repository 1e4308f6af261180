//! From options to results: the jobs behind `cv`, `train` and `run`.

mod compare;
mod config;
mod folder;
mod job;
mod options;
mod protocol;
mod results;
mod train;
mod trial;

pub use compare::{cv, run};
pub use config::Study;
pub use job::{Progress, Quiet};
pub use options::{Calibration, Compute, Modelling, Options, RankBy, Scrutiny, Splitting};
pub use results::{Comparison, Coverages, ModelResult};
pub use train::{Trained, train};
pub use trial::HeldOut;
