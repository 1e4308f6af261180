//! One figure per input: by permutation, by the trees' gain, by sensitivity and by gradient.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::Explainer;
use crate::Result;
use crate::data::{Dataset, Inputs};
use crate::numeric::stats::{mean, sample_deviation, variance};

const SHUFFLES: usize = 10;
const SENSITIVITY_DRAWS: usize = 20;

/// A rise in RMSE, over the shuffles and the folds.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Importance {
    pub mean: f64,
    pub sd: Option<f64>,
}

fn percentages(parts: Vec<f64>) -> Vec<f64> {
    let total: f64 = parts.iter().sum();
    parts.iter().map(|part| if total > 0.0 { 100.0 * part / total } else { 0.0 }).collect()
}

/// How far the RMSE of models on their held-out rows rises when a player is taken from other rows.
/// Those come from the whole table, since a fold may hold one row or one soil.
pub fn permutation_importance(
    folds: &[(Explainer, &[usize])],
    data: &Dataset,
) -> Result<Vec<Importance>> {
    let of_fold = |(number, &(explainer, rows)): (usize, &(Explainer, &[usize]))| {
        let (inputs, observed) = (data.inputs.select(rows), Vec::from_iter(data.target.at(rows)));
        let rmse = |predicted: Vec<f64>| {
            (observed.iter().zip(predicted).map(|(y, own)| (y - own) * (y - own)).sum::<f64>()
                / rows.len() as f64)
                .sqrt()
        };
        let (intact, mut rises) = (rmse(explainer.predict(&inputs)?), Vec::new());
        for shuffle in 0..SHUFFLES {
            let mut from = data.all_rows();
            explainer
                .seed
                .child("fold", number)
                .child("shuffle", shuffle)
                .stream()
                .shuffle(&mut from);
            let rise = |player| {
                Ok(rmse(explainer.predict_swapped(
                    &inputs,
                    player,
                    &data.inputs,
                    &from[..rows.len()],
                )?) - intact)
            };
            rises.push((0..explainer.players.count()).map(rise).collect::<Result<Vec<f64>>>()?);
        }
        Ok(rises)
    };
    let rises = folds.par_iter().enumerate().map(of_fold).collect::<Result<Vec<_>>>()?.concat();
    let of_player = |player: usize| {
        let all: Vec<f64> = rises.iter().map(|rises| rises[player]).collect();
        Importance { mean: mean(&all), sd: sample_deviation(&all) }
    };
    Ok((0..rises.first().map_or(0, Vec::len)).map(of_player).collect())
}

impl Explainer<'_> {
    /// Each player's per cent of the variance of the trees' values that the splits remove.
    pub fn gain(&self) -> Option<Vec<f64>> {
        let (ensemble, mut gains) = (self.model.trees()?, Vec::new());
        for tree in &ensemble.trees {
            let mut means: Vec<f64> = tree.iter().map(|node| node.value).collect();
            for (at, node) in tree.iter().enumerate().rev().filter(|(_, node)| !node.is_leaf()) {
                let [(a, left), (b, right)] = [0, 1]
                    .map(|side| node.left as usize + side)
                    .map(|child| (f64::from(tree[child].cover), means[child]));
                means[at] = (a * left + b * right) / (a + b).max(1.0);
                gains.push((
                    ensemble.predictors[node.feature as usize].column(),
                    a * b / (a + b).max(1.0) * (left - right) * (left - right),
                ));
            }
        }
        Some(percentages(self.players.totals(gains)))
    }

    /// Each player's per cent of the mean absolute change in the prediction when it alone varies.
    pub fn sensitivity(&self, rows: &Inputs, background: &Inputs) -> Result<Vec<f64>> {
        let intact = self.predict(rows)?;
        let change = |player: usize| {
            let (mut stream, mut total) = (self.seed.child("sensitivity", 0).stream(), 0.0);
            for _ in 0..SENSITIVITY_DRAWS {
                let from: Vec<usize> =
                    (0..rows.rows).map(|_| stream.below(background.rows)).collect();
                let varied = self.predict_swapped(rows, player, background, &from)?;
                total += varied
                    .iter()
                    .zip(&intact)
                    .map(|(varied, intact)| (varied - intact).abs())
                    .sum::<f64>();
            }
            Ok(total)
        };
        (0..self.players.count())
            .into_par_iter()
            .map(change)
            .collect::<Result<_>>()
            .map(percentages)
    }

    /// From slopes per row and column, each player's mean |slope| times its standard deviation.
    pub fn steepness(&self, slopes: &[Vec<f64>], background: &Inputs) -> Vec<f64> {
        self.players.totals(background.columns.iter().enumerate().map(|(column, own)| {
            let present: Vec<f64> =
                own.values.iter().copied().filter(|value| !value.is_nan()).collect();
            let deviation = if present.is_empty() { 0.0 } else { variance(&present).sqrt() };
            (
                column,
                deviation * mean(&slopes.iter().map(|row| row[column].abs()).collect::<Vec<_>>()),
            )
        }))
    }
}
