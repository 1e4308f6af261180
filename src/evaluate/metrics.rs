//! How far predictions lie from observations.

use serde::Serialize;

use crate::data::Dataset;
use crate::numeric::stats::{mean, variance};

/// In the target's units. A figure that is undefined is `None`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Metrics {
    pub rmse: f64,
    pub mae: f64,
    /// `1 - MSE / variance of the observations`.
    pub r2: Option<f64>,
}

impl Metrics {
    /// Of predictions for some rows of a dataset.
    pub fn of_rows(data: &Dataset, rows: &[usize], predicted: &[f64]) -> Self {
        Self::new(&data.target.at(rows).collect::<Vec<_>>(), predicted)
    }

    pub fn new(observed: &[f64], predicted: &[f64]) -> Self {
        let errors =
            || observed.iter().zip(predicted).map(|(observed, predicted)| observed - predicted);
        let mse = mean(&errors().map(|error| error * error).collect::<Vec<_>>());
        Self {
            rmse: mse.sqrt(),
            mae: mean(&errors().map(f64::abs).collect::<Vec<_>>()),
            r2: Some(1.0 - mse / variance(observed)).filter(|r2| r2.is_finite()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn metrics_follow_their_definitions() {
        // Errors of 1, 0 and -2 against a variance of 8/3.
        let metrics = Metrics::new(&[1.0, 3.0, 5.0], &[0.0, 3.0, 7.0]);
        assert!((metrics.rmse - (5.0f64 / 3.0).sqrt()).abs() < 1e-12);
        assert!((metrics.mae - 1.0).abs() < 1e-12);
        assert!((metrics.r2.unwrap() - 0.375).abs() < 1e-12);
    }

    #[test]
    fn r2_is_undefined_for_a_constant_target() {
        assert_eq!(Metrics::new(&[0.1; 3], &[0.0, 0.1, 0.2]).r2, None);
    }
}
