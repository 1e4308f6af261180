//! The models, behind one contract: fit a cohort, predict, save and load.

mod ann;
mod auto;
mod cohort;
mod contract;
mod gaussian_process;
mod kind;
mod knn;
mod linear;
mod lstm;
mod lwp;
mod m5p;
mod mars;
mod mean;
mod memory;
pub mod neural;
mod out_of_fold;
mod params;
mod quadratic;
mod recipe;
mod registry;
mod ridge;
mod soft_gbdt;
mod state;
mod symbolic;
mod trees;

use cohort::in_blocks;
pub use cohort::{Cohort, EpochReport, Member, Observer, Silent};
pub use contract::{Description, Gradients, Model, Request};
pub use kind::{Fitted, Kind};
pub use out_of_fold::{fold_members, out_of_fold};
pub use params::{Domain, Hyperparameter, Params, Value};
pub use recipe::{Configuration, Recipe, Wrapper, fit_mixed};
pub use registry::{DEFAULT_COMPARISON, DEFAULT_MODEL, KINDS, WORKHORSE, YARDSTICK};
pub use state::{Array, State, Values};
pub use trees::Ensemble;
