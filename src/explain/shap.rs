//! SHAP values by the best route that a model allows.

use serde::{Deserialize, Serialize};

use super::{Explainer, closed, coalitions};
use crate::data::{Inputs, Transform};
use crate::models::{Ensemble, Observer};
use crate::numeric::stats::mean;
use crate::tensor::forest::Lookup;
use crate::tensor::shapley::{self, Game};
use crate::{Error, Result};

pub const DEFAULT_BACKGROUND: usize = 100;
const DEFAULT_EVALUATIONS: usize = 8192;
/// Values in one result, at most.
const MOST_VALUES: usize = 1 << 27;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum TreeShap {
    /// An absent input follows the training rows down the trees, as in shap and XGBoost
    #[default]
    PathDependent,
    /// An absent input is taken from each background row, as for every other model
    Interventional,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Method {
    TreePathDependent,
    TreeInterventional,
    ClosedForm,
    Exact,
    Sampled,
}

impl std::fmt::Display for Method {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str(match self {
            Self::TreePathDependent => "path-dependent TreeSHAP",
            Self::TreeInterventional => "interventional TreeSHAP",
            Self::ClosedForm => "interventional SHAP in closed form",
            Self::Exact => "interventional SHAP over every coalition",
            Self::Sampled => "interventional SHAP from sampled orders",
        })
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Settings {
    pub trees: TreeShap,
    /// Of the model, per explained row.
    pub evaluations: usize,
    pub interactions: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self { trees: TreeShap::default(), evaluations: DEFAULT_EVALUATIONS, interactions: false }
    }
}

/// In the target's units. `base_value` plus a row's `shap` is its prediction.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Attribution {
    pub method: Method,
    pub features: Vec<String>,
    pub base_value: f64,
    pub predictions: Vec<f64>,
    pub shap: Vec<Vec<f64>>,
    /// Of each sampled value.
    pub standard_error: Option<Vec<Vec<f64>>>,
    /// Per row, a symmetric matrix whose rows add up to its SHAP values.
    pub interactions: Option<Vec<Vec<Vec<f64>>>>,
}

/// What a route finds. Each row has the sums of [`Game::width`].
pub(super) struct Sums {
    pub method: Method,
    pub base: f64,
    pub values: Vec<f64>,
    pub errors: Option<Vec<Vec<f64>>>,
}

impl Attribution {
    pub fn mean_absolute(&self) -> Vec<f64> {
        let of = |player: usize| {
            mean(&self.shap.iter().map(|row| row[player].abs()).collect::<Vec<_>>())
        };
        (0..self.features.len()).map(of).collect()
    }

    /// The players, from the largest mean |SHAP| down.
    pub fn ranking(&self) -> Vec<usize> {
        let (sizes, mut order) = (self.mean_absolute(), Vec::from_iter(0..self.features.len()));
        order.sort_by(|&a, &b| sizes[b].total_cmp(&sizes[a]));
        order
    }

    /// The mean over the rows of each entry's size.
    pub fn mean_interactions(&self) -> Option<Vec<Vec<f64>>> {
        let (rows, players) = (self.interactions.as_ref()?, 0..self.features.len());
        let of = |a: usize, b: usize| {
            rows.iter().map(|row| row[a][b].abs()).sum::<f64>() / rows.len() as f64
        };
        Some(players.clone().map(|a| players.clone().map(|b| of(a, b)).collect()).collect())
    }
}

fn matrix(sums: &[f64], players: usize) -> Vec<Vec<f64>> {
    let row = |a: usize| {
        let mut row: Vec<f64> = (0..players)
            .map(|b| sums[(1 + a) * players + b].midpoint(sums[(1 + b) * players + a]))
            .collect();
        row[a] = sums[a] - row.iter().sum::<f64>();
        row
    };
    (0..players).map(row).collect()
}

impl Explainer<'_> {
    fn through_trees(
        &self,
        trees: &Ensemble,
        rows: &Inputs,
        background: &Inputs,
        settings: Settings,
    ) -> Result<Sums> {
        let features = |inputs: &Inputs| {
            let all = inputs.all_rows();
            trees.predictors.iter().map(|predictor| predictor.raw_at(inputs, &all)).collect()
        };
        let is_interventional = settings.trees == TreeShap::Interventional;
        let game = Game {
            lookup: Lookup { forest: &trees.trees, features: features(rows), rows: rows.rows },
            owners: trees
                .predictors
                .iter()
                .map(|predictor| self.players.of_columns[predictor.column()])
                .collect(),
            players: self.players.count(),
            background: is_interventional.then(|| features(background)),
            pairs: settings.interactions,
        };
        let (base, mut values) = shapley::attribute(self.device, &game)?;
        values.iter_mut().for_each(|value| *value /= trees.divisor);
        let method =
            if is_interventional { Method::TreeInterventional } else { Method::TreePathDependent };
        Ok(Sums { method, base: trees.base + base / trees.divisor, values, errors: None })
    }

    /// `background` stands in for the absent inputs, unless a tree's own covers do.
    pub fn shap(
        &self,
        rows: &Inputs,
        background: &Inputs,
        settings: Settings,
        observer: &dyn Observer,
    ) -> Result<Attribution> {
        let players = self.players.count();
        let width = players * if settings.interactions { 1 + players } else { 1 };
        if rows.rows == 0 || background.rows == 0 {
            return Err(Error::Usage("SHAP needs a row to explain and a background row".into()));
        }
        if rows.rows.saturating_mul(width) > MOST_VALUES {
            return Err(Error::Usage(format!(
                "{} rows of {width} values each are too many; explain a sample with --rows",
                rows.rows
            )));
        }
        // Shares of a logarithm would not be in the target's units.
        let sums = match self.model.trees().filter(|_| self.model.transform == Transform::None) {
            Some(trees) => self.through_trees(trees, rows, background, settings)?,
            None => match closed::sums(self, rows, background, width)? {
                Some(sums) => sums,
                None => coalitions::sums(self, [rows, background], settings, width, observer)?,
            },
        };
        let each = || sums.values.chunks(width);
        Ok(Attribution {
            method: sums.method,
            features: self.players.names.clone(),
            base_value: sums.base,
            predictions: self.predict(rows)?,
            shap: each().map(|sums| sums[..players].into()).collect(),
            interactions: settings
                .interactions
                .then(|| each().map(|sums| matrix(sums, players)).collect()),
            standard_error: sums.errors,
        })
    }
}

/// Adds a small game among some of the players to a row's sums, with its pairs if those have room.
pub(super) fn credit(
    sums: &mut [f64],
    players: usize,
    among: &[usize],
    worth: &[f64],
    weight: f64,
) {
    use crate::numeric::games::{interaction, shapley};
    among.iter().zip(shapley(worth)).for_each(|(&player, value)| sums[player] += weight * value);
    if sums.len() > players {
        for (a, b) in (0..among.len()).flat_map(|a| (0..a).map(move |b| (a, b))) {
            sums[(1 + among[a]) * players + among[b]] += 2.0 * weight * interaction(worth, [a, b]);
        }
    }
}
