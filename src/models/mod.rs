//! The models, behind one contract: fit a cohort, predict, save and load.

mod ann;
mod cohort;
mod linear;
mod lstm;
mod mean;
pub mod neural;
mod out_of_fold;
mod params;
mod registry;
mod soft_gbdt;
mod state;

pub use cohort::{Cohort, EpochReport, Member, Observer, Silent};
pub use out_of_fold::{fold_members, out_of_fold};
pub use params::{Domain, Hyperparameter, Params, Value};
pub use registry::{
    DEFAULT_COMPARISON, DEFAULT_MODEL, Description, Fitted, KINDS, Kind, Model, Recipe, Request,
    YARDSTICK,
};
pub use state::{Array, State, Values};
