//! Scoring models on rows that they did not see.

mod fingerprint;
mod metrics;
mod validation;

pub use fingerprint::Fingerprint;
pub use metrics::Metrics;
pub use validation::{Validation, cross_validate};
