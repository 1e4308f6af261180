//! From options to results: the job behind each command.

mod cluster;
mod compare;
mod config;
mod explanation;
mod folder;
mod job;
mod lineup;
mod lock;
mod methods;
mod options;
mod parts;
mod protocol;
mod run;
mod stages;
mod sweep;
mod train;
mod trial;
mod verify;

pub use crate::report::{Comparison, Coverages, Explanation, HeldOut, ModelResult, RankBy, Ranked};
pub use cluster::work;
pub use compare::cv;
pub use config::Study;
pub use explanation::{Explaining, Measure, explain};
pub use job::{Progress, Quiet};
pub use options::{Calibration, Compute, Modelling, Options, Scrutiny, Splitting, Tuning};
pub use run::{resolve, run};
pub use sweep::{Executor, Sweeping, Swept, merge, tune};
pub use train::{Trained, train};
pub use verify::{Checked, Verdict, Verifying, verify};
