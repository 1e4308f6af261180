//! Scoring models on rows that they did not see, and telling how far those scores can be trusted.

pub mod contrast;
mod external;
mod fingerprint;
pub mod intervals;
pub mod known;
mod metrics;
pub mod stress;
mod validation;

pub use external::read_predictions;
pub use fingerprint::Fingerprint;
pub use metrics::{Metrics, Spread};
pub use validation::{Validation, cross_validate};
