//! How far predictions lie from observations. `docs/evaluation.md` has the definitions.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::data::Dataset;
use crate::numeric::stats::{line, mean, pearson, sample_deviation, variance};

/// Errors are in the target's units. A figure that is undefined is `None`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Metrics {
    pub rmse: f64,
    pub mae: f64,
    /// `1 - MSE / variance of the observations`.
    pub r2: Option<f64>,
    pub r: Option<f64>,
    pub mse: f64,
    /// A fraction.
    pub mre: Option<f64>,
    pub rsd: Option<f64>,
    /// Per cent, as are `nrmse` and `a20`.
    pub vaf: Option<f64>,
    pub u95: f64,
    pub nrmse: Option<f64>,
    pub u: Option<f64>,
    pub a20: Option<f64>,
    /// Of the least-squares line of predicted on observed.
    pub slope: Option<f64>,
    pub intercept: Option<f64>,
}

/// A metric over folds. It is undefined if it is for any fold.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Spread {
    pub mean: Option<f64>,
    pub sd: Option<f64>,
}

impl Metrics {
    pub const NAMES: [&str; 14] = [
        "rmse",
        "mae",
        "r2",
        "r",
        "mse",
        "mre",
        "rsd",
        "vaf",
        "u95",
        "nrmse",
        "u",
        "a20",
        "slope",
        "intercept",
    ];

    /// Of predictions for some rows of a dataset.
    pub fn of_rows(data: &Dataset, rows: &[usize], predicted: &[f64]) -> Self {
        Self::new(&data.target.at(rows).collect::<Vec<_>>(), predicted)
    }

    pub fn new(observed: &[f64], predicted: &[f64]) -> Self {
        let errors: Vec<f64> = observed
            .iter()
            .zip(predicted)
            .map(|(observed, predicted)| observed - predicted)
            .collect();
        let average = |term: fn(f64, f64) -> f64| {
            mean(
                &errors
                    .iter()
                    .zip(observed)
                    .map(|(&error, &observed)| term(error, observed))
                    .collect::<Vec<_>>(),
            )
        };
        let defined = |figure: f64| Some(figure).filter(|figure| figure.is_finite());
        let (mse, spread, r, parity) = (
            average(|error, _| error * error),
            variance(observed),
            pearson(observed, predicted),
            line(observed, predicted),
        );
        let range = observed.iter().copied().fold(f64::MIN, f64::max)
            - observed.iter().copied().fold(f64::MAX, f64::min);
        let has_no_zero = !observed.contains(&0.0);
        Self {
            rmse: mse.sqrt(),
            mae: average(|error, _| error.abs()),
            r2: defined(1.0 - mse / spread),
            r,
            mse,
            mre: has_no_zero.then(|| average(|error, observed| (error / observed).abs())),
            rsd: defined((mse / spread).sqrt()),
            vaf: defined(100.0 * (1.0 - variance(&errors) / spread)),
            u95: 1.96 * (variance(&errors) + mse).sqrt(),
            nrmse: defined(100.0 * mse.sqrt() / range),
            u: r.map(|r| (1.0 - r * r).sqrt()),
            a20: has_no_zero.then(|| {
                100.0 * average(|error, observed| (error.abs() <= 0.2 * observed.abs()).into())
            }),
            slope: parity.map(|(_, slope)| slope),
            intercept: parity.map(|(intercept, _)| intercept),
        }
    }

    /// In the order of [`Self::NAMES`].
    pub fn figures(&self) -> [Option<f64>; Self::NAMES.len()] {
        let &Self { rmse, mae, r2, r, mse, mre, rsd, vaf, u95, nrmse, u, a20, slope, intercept } =
            self;
        [
            Some(rmse),
            Some(mae),
            r2,
            r,
            Some(mse),
            mre,
            rsd,
            vaf,
            Some(u95),
            nrmse,
            u,
            a20,
            slope,
            intercept,
        ]
    }

    pub fn spreads(folds: &[Self]) -> BTreeMap<String, Spread> {
        let spread = |index: usize| {
            let all: Option<Vec<f64>> = folds.iter().map(|fold| fold.figures()[index]).collect();
            Spread { mean: all.as_deref().map(mean), sd: all.as_deref().and_then(sample_deviation) }
        };
        Self::NAMES
            .into_iter()
            .enumerate()
            .map(|(index, name)| (name.into(), spread(index)))
            .collect()
    }
}
