//! The recipes that a model's training data covers.
//!
//! Each input must lie in its training range. Some training row must have had all of the recipe's
//! additives together, and its doses must be about as near as the training recipes are to each other.

use super::brief::Variable;
use crate::Result;
use crate::checkpoint::Checkpoint;
use crate::data::{Column, Feature, Inputs};
use crate::numeric::stats::{quantile, sorted};

/// In ranges of the varied inputs: the least radius, and its factor on the training recipes' spacing.
const LEAST_RADIUS: f64 = 0.2;
const SPACINGS: f64 = 1.2;
/// A soil with known specimens is itself data, so its properties may lie this share of a range
/// outside. The held-out soils that calibrated its intervals lay outside just as often.
const TESTED_SLACK: f64 = 0.5;

pub(super) struct Region<'a> {
    features: &'a [Feature],
    training: Option<&'a Inputs>,
    /// The features that the variables move.
    moving: Vec<usize>,
    /// Each distinct training recipe: which inputs it has none of, and its moving values.
    anchors: Vec<(Vec<usize>, Vec<f64>)>,
    radius: f64,
}

/// `slack` widens a range by that share of it on each side.
fn holds(feature: &Feature, value: f64, slack: f64) -> bool {
    match feature {
        Feature::Number { range, .. } => range.is_none_or(|[low, high]| {
            !(value < low - slack * (high - low) || value > high + slack * (high - low))
        }),
        Feature::Category { levels, .. } => {
            value.is_nan() || levels.get(value as usize).is_some_and(Option::is_some)
        }
    }
}

impl<'a> Region<'a> {
    pub fn new(checkpoint: &'a Checkpoint, variables: &[Variable]) -> Result<Self> {
        let (schema, mut moved) = (&checkpoint.schema, Vec::new());
        for own in variables {
            moved.extend(
                schema.preparation.descendants(&own.name)?.into_iter().chain([own.name.clone()]),
            );
        }
        let moving = (0..schema.features.len())
            .filter(|&place| {
                moved.iter().any(|name| name.eq_ignore_ascii_case(schema.features[place].name()))
            })
            .collect();
        let mut region = Self {
            features: &schema.features,
            training: checkpoint.training.as_ref(),
            moving,
            anchors: Vec::new(),
            radius: f64::INFINITY,
        };
        let Some(training) = &checkpoint.training else { return Ok(region) };
        for row in 0..training.rows {
            let is_absent = |&place: &usize| {
                training.columns[place].levels.is_none()
                    && training.columns[place].values[row] == 0.0
            };
            let anchor = (
                (0..training.columns.len()).filter(is_absent).collect(),
                region.point(training, row),
            );
            if !region.anchors.contains(&anchor) {
                region.anchors.push(anchor);
            }
        }
        let spacing = |(_, own): &(_, Vec<f64>)| {
            region
                .anchors
                .iter()
                .map(|(_, other)| region.distance(own, other))
                .filter(|&gap| gap > 0.0)
                .reduce(f64::min)
        };
        // Half a range reaches between any two doses, and never to another level of a category.
        let spacings = sorted(region.anchors.iter().filter_map(spacing));
        let usual = if spacings.is_empty() { 0.0 } else { quantile(&spacings, 0.9) };
        region.radius = (SPACINGS * usual).clamp(LEAST_RADIUS, 0.5);
        Ok(region)
    }

    /// The moving inputs that are blank in some training rows, which then vouch for no recipe.
    pub fn blanks(&self) -> impl Iterator<Item = &'a Column> {
        let columns = self
            .training
            .into_iter()
            .flat_map(|all| self.moving.iter().map(|&place| &all.columns[place]));
        columns.filter(|own| own.levels.is_none() && own.missing() > 0)
    }

    pub fn point(&self, inputs: &Inputs, row: usize) -> Vec<f64> {
        self.moving.iter().map(|&place| inputs.columns[place].values[row]).collect()
    }

    /// The same of a row's values of every feature.
    pub fn projected(&self, values: &[f64]) -> Vec<f64> {
        self.moving.iter().map(|&place| values[place]).collect()
    }

    pub fn distance(&self, a: &[f64], b: &[f64]) -> f64 {
        let gap = |((a, b), &place): ((&f64, &f64), &usize)| match self.features[place] {
            _ if a.to_bits() == b.to_bits() => 0.0,
            Feature::Number { range: Some([low, high]), .. } if high > low && !(a - b).is_nan() => {
                (a - b) / (high - low)
            }
            _ => 1.0,
        };
        a.iter().zip(b).zip(&self.moving).map(gap).map(|gap| gap * gap).sum::<f64>().sqrt()
    }

    /// The fixed inputs of a row that lie outside the training data.
    pub fn strangers(&self, inputs: &Inputs, row: usize, is_tested: bool) -> Vec<&'a str> {
        let slack = if is_tested { TESTED_SLACK } else { 0.0 };
        let fixed =
            self.features.iter().enumerate().filter(|(place, _)| !self.moving.contains(place));
        let is_strange = |&(place, own): &(usize, &Feature)| {
            let value = inputs.columns[place].values[row];
            let has_no_blanks = |all: &Inputs| all.columns[place].missing() == 0;
            !holds(own, value, slack)
                || (value.is_nan() && self.training.is_some_and(has_no_blanks))
        };
        fixed.filter(is_strange).map(|(_, own)| own.name()).collect()
    }

    pub fn covers(&self, inputs: &Inputs, row: usize) -> bool {
        let point = self.point(inputs, row);
        let is_near = |(absent, anchor): &(Vec<usize>, Vec<f64>)| {
            absent.iter().all(|&place| inputs.columns[place].values[row].abs().max(0.0) == 0.0)
                && self.distance(&point, anchor) <= self.radius
        };
        self.moving
            .iter()
            .zip(&point)
            .all(|(&place, &value)| holds(&self.features[place], value, 0.0))
            && (self.anchors.is_empty() || self.anchors.iter().any(is_near))
    }
}
