//! Inputs in their raw units, for models that print or cut them: a number, or one level of a category.

use serde::{Deserialize, Serialize};

use super::Inputs;
use crate::numeric::stats::median;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Predictor {
    /// `median` stands in for a missing value where a model has no better way.
    Number { column: usize, median: f64 },
    /// 1 for a level, with `None` for a missing cell, else 0.
    Level { column: usize, level: Option<usize> },
    /// A number per level, in the order of the levels, and one for any level not listed.
    Statistic { column: usize, levels: Vec<(Option<usize>, f64)>, otherwise: f64 },
}

/// A category's value as a level.
pub fn level(value: f64) -> Option<usize> {
    (!value.is_nan()).then_some(value as usize)
}

impl Predictor {
    /// Each number, and each level that the rows have.
    pub fn all(inputs: &Inputs, rows: &[usize]) -> Vec<Self> {
        let mut all = Vec::new();
        for (column, own) in inputs.columns.iter().enumerate() {
            if own.levels.is_none() {
                all.push(Self::Number { column, median: median(own.at(rows)).unwrap_or(0.0) });
            } else {
                all.extend(
                    own.level_counts(rows)
                        .into_iter()
                        .map(|(level, _)| Self::Level { column, level }),
                );
            }
        }
        all
    }

    pub fn column(&self) -> usize {
        let (Self::Number { column, .. }
        | Self::Level { column, .. }
        | Self::Statistic { column, .. }) = self;
        *column
    }

    /// NaN for a missing number.
    #[inline]
    pub fn raw(&self, inputs: &Inputs, row: usize) -> f64 {
        let value = inputs.columns[self.column()].values[row];
        match self {
            Self::Number { .. } => value,
            Self::Level { level: own, .. } => f64::from(level(value) == *own),
            Self::Statistic { levels, otherwise, .. } => levels
                .binary_search_by_key(&level(value), |(level, _)| *level)
                .map_or(*otherwise, |at| levels[at].1),
        }
    }

    /// With the median for a missing number.
    #[inline]
    pub fn filled(&self, inputs: &Inputs, row: usize) -> f64 {
        match (self.raw(inputs, row), self) {
            (value, Self::Number { median, .. }) if value.is_nan() => *median,
            (value, _) => value,
        }
    }

    pub fn raw_at(&self, inputs: &Inputs, rows: &[usize]) -> Vec<f64> {
        rows.iter().map(|&row| self.raw(inputs, row)).collect()
    }

    pub fn filled_at(&self, inputs: &Inputs, rows: &[usize]) -> Vec<f64> {
        rows.iter().map(|&row| self.filled(inputs, row)).collect()
    }
}
