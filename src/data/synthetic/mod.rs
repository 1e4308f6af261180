//! The generators of the synthetic tables. Their mechanics are plausible, and not measured.

mod cbr;
mod strength;

pub(super) use cbr::cbr;
pub use cbr::true_cbr;
pub(super) use strength::{housing, sand, sludge, ucs};

fn rounded(value: f64, per_unit: f64) -> f64 {
    (value * per_unit).round() / per_unit
}
