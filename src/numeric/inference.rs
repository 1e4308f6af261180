//! Classical tests and criteria.

use serde::{Deserialize, Serialize};
use statrs::distribution::{ChiSquared, ContinuousCDF, StudentsT};

use super::cholesky::Dense;
use super::stats::{mean, pearson, sample_deviation, variance};
use super::sweep::Sweep;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Test {
    pub statistic: f64,
    pub p_value: f64,
}

/// The two-sided t-test that paired differences have a mean of 0.
///
/// `overlap` is 0 for the plain test. Nadeau and Bengio (2003) put the ratio of test to training
/// rows there, since folds share their training rows and so vary less than independent trials.
pub fn paired_t(differences: &[f64], overlap: f64) -> Option<Test> {
    let count = differences.len() as f64;
    let statistic =
        Some(mean(differences) / (sample_deviation(differences)? * (1.0 / count + overlap).sqrt()))
            .filter(|t| t.is_finite())?;
    Some(Test {
        statistic,
        p_value: 2.0 * StudentsT::new(0.0, 1.0, count - 1.0).ok()?.sf(statistic.abs()),
    })
}

/// Koenker's form of the Breusch-Pagan test that the residuals' variance does not follow the
/// prediction: n R² of their squares on it.
pub fn breusch_pagan(observed: &[f64], predicted: &[f64]) -> Option<Test> {
    let squares: Vec<f64> =
        observed.iter().zip(predicted).map(|(a, b)| (a - b) * (a - b)).collect();
    let r = pearson(&squares, predicted)?;
    let statistic = squares.len() as f64 * r * r;
    Some(Test { statistic, p_value: ChiSquared::new(1.0).ok()?.sf(statistic) })
}

/// Of a least-squares fit under normal errors. As in statsmodels, the variance is not counted.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct InformationCriteria {
    pub parameters: usize,
    pub aic: f64,
    pub bic: f64,
}

impl InformationCriteria {
    /// `None` for a fit without error or without a degree of freedom.
    pub fn new(observed: &[f64], fitted: &[f64], parameters: usize) -> Option<Self> {
        let count = observed.len() as f64;
        let squares: f64 = observed.iter().zip(fitted).map(|(a, b)| (a - b) * (a - b)).sum();
        let deviance = count * (libm::log(std::f64::consts::TAU * squares / count) + 1.0);
        let penalised = |price: f64| deviance + price * parameters as f64;
        (deviance.is_finite() && parameters < observed.len()).then(|| Self {
            parameters,
            aic: penalised(2.0),
            bic: penalised(libm::log(count)),
        })
    }
}

/// Per column, `1 / (1 - R²)` of its regression on the others: infinite where they determine it,
/// and `None` for a constant.
pub fn variance_inflation(columns: &[Vec<f64>]) -> Vec<Option<f64>> {
    let standardise = |column: &Vec<f64>| {
        let (centre, length) =
            (mean(column), (variance(column) * column.len() as f64).sqrt().max(f64::MIN_POSITIVE));
        column.iter().map(|value| (value - centre) / length).collect()
    };
    let gram = Dense::from_rows(&columns.iter().map(standardise).collect::<Vec<_>>()).gram();
    let inflation = |column: usize| {
        // The same cross-products with this column last, as the target.
        let order: Vec<usize> =
            (0..columns.len()).filter(|&other| other != column).chain([column]).collect();
        let row = |&i: &usize| order.iter().map(|&j| gram.row(i.max(j))[i.min(j)]).collect();
        let unexplained =
            Sweep::full(&Dense::from_rows(&order.iter().map(row).collect::<Vec<_>>())).residual();
        (gram.row(column)[column] > 0.0)
            .then(|| if unexplained < 1e-10 { f64::INFINITY } else { 1.0 / unexplained })
    };
    (0..columns.len()).map(inflation).collect()
}
