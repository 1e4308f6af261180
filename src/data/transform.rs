//! The scale on which a model learns its target. Predictions and scores are always in the target's own units.

use crate::formula::Expression;
use crate::formula::Operation::{Exp, Min, Subtract};

#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    clap::ValueEnum,
    serde::Serialize,
    serde::Deserialize,
)]
#[serde(rename_all = "lowercase")]
pub enum Transform {
    #[default]
    None,
    /// ln y, for a target above 0
    Log,
    /// ln(1 + y), for a target with zeros
    Log1p,
}

/// Keeps a wild prediction, and its square, finite.
const LARGEST_LOG: f64 = 230.0;

impl Transform {
    pub fn apply(self, target: f64) -> f64 {
        match self {
            Self::None => target,
            Self::Log => libm::log(target),
            Self::Log1p => libm::log1p(target),
        }
    }

    pub fn undo(self, value: f64) -> f64 {
        match self {
            Self::None => value,
            Self::Log => libm::exp(value.min(LARGEST_LOG)),
            Self::Log1p => libm::expm1(value.min(LARGEST_LOG)),
        }
    }

    /// [`Self::undo`] of a model of `target`.
    pub fn undone(self, model: Expression, target: &str) -> Expression {
        let power = || {
            Exp.of([Min.of([
                model.clone().named(format!("ln_{target}")),
                Expression::Number(LARGEST_LOG),
            ])])
        };
        match self {
            Self::None => model,
            Self::Log => power(),
            Self::Log1p => Subtract.of([power(), Expression::Number(1.0)]),
        }
    }

    /// The slope of [`Self::undo`] where it gives `target`.
    pub fn undoing_slope(self, target: f64) -> f64 {
        match self {
            Self::None => 1.0,
            Self::Log => target,
            Self::Log1p => target + 1.0,
        }
    }
}
