//! The scales on which a blend's parts see the inputs and the target.

use serde::{Deserialize, Serialize};

use crate::data::{Column, Inputs, Transform};
use crate::models::{Cohort, Fitted, Member};
use crate::numeric::stats::{mean, range, skewness, variance};

/// As a share of the mean, what is added before a logarithm so that values near 0 do not rule it.
const SHIFT: f64 = 0.05;
const SKEWED: f64 = 0.5;

/// What a member decides from its rows before any fit.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Scales {
    /// Per column that enters as its logarithm, the least value that it is taken as.
    pub(super) floors: Vec<Option<f64>>,
    /// Added to the target before its logarithm.
    pub(super) shift: f64,
    /// What each part's predictions are held to.
    pub(super) limits: [f64; 2],
}

fn floor(column: &Column, rows: &[usize]) -> Option<f64> {
    let values: Vec<f64> = column.at(rows).filter(|value| !value.is_nan()).collect();
    let least = Some(range(&values)[0]).filter(|&least| least > 0.0 && column.levels.is_none())?;
    let (plain, logged) = (
        skewness(&values)?,
        skewness(&values.iter().map(|&value| libm::log(value)).collect::<Vec<_>>())?,
    );
    (plain > SKEWED && logged.abs() < plain).then_some(least / 4.0)
}

impl Scales {
    pub(super) fn new(cohort: &Cohort, member: &Member) -> Self {
        let targets = cohort.targets(member);
        let ([low, high], spread) = (range(&targets), variance(&targets).sqrt());
        Self {
            floors: cohort
                .data
                .inputs
                .columns
                .iter()
                .map(|column| floor(column, &member.rows))
                .collect(),
            shift: (SHIFT * (mean(&targets) - low.min(0.0))).max(1e-300) - low.min(0.0),
            limits: [(low - spread).max(if low >= 0.0 { 0.0 } else { f64::MIN }), high + spread],
        }
    }

    pub(super) fn apply(&self, inputs: &Inputs, rows: &[usize]) -> Inputs {
        inputs.with_values(rows.len(), |column| {
            let scaled = |value: f64| {
                self.floors[column]
                    .filter(|_| !value.is_nan())
                    .map_or(value, |floor| libm::log(value.max(floor)))
            };
            inputs.columns[column].at(rows).map(scaled).collect()
        })
    }

    pub(super) fn restored(&self, part: &Fitted, predicted: f64) -> f64 {
        let shift = if part.transform == Transform::Log { self.shift } else { 0.0 };
        (predicted - shift).max(self.limits[0]).min(self.limits[1])
    }
}
