//! What `cv` and `run` found. These types are also their JSON.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::Explanation;
use crate::data::describe::FamilySummary;
use crate::data::split::Scheme;
use crate::data::{Dataset, LeftOut};
use crate::evaluate::contrast::{FamilyInterval, PairedTest};
use crate::evaluate::intervals::{Coverage, Method};
use crate::evaluate::stress::{CurvePoint, FoldCount, PermutationTest};
use crate::evaluate::{Metrics, Spread, Validation};
use crate::explain::{Reduction, Stability};
use crate::models::{Configuration, Value};
use crate::numeric::inference::{InformationCriteria, Test, breusch_pagan};
use crate::tune::Metric;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum RankBy {
    #[default]
    Cv,
    Unseen,
}

/// Held-out predictions on each split of a protocol.
#[derive(Clone, Debug, Default)]
pub struct HeldOut {
    pub cv: Validation,
    pub unseen: Option<Validation>,
    pub test: Option<Validation>,
}

impl HeldOut {
    pub const SPLITS: [&str; 3] = ["cv", "unseen", "test"];

    pub fn splits(&self) -> impl Iterator<Item = (&'static str, &Validation)> {
        Self::SPLITS
            .into_iter()
            .zip([Some(&self.cv), self.unseen.as_ref(), self.test.as_ref()])
            .filter_map(|(name, own)| Some((name, own?)))
    }
}

/// What a search within the training rows chose.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Tuned {
    /// For the final model, or without one for the first fold.
    pub chosen: Configuration,
    pub metric: Metric,
    /// That search's trials.
    pub trials: Vec<Option<f64>>,
    /// By split, each fold's own choice.
    pub folds: BTreeMap<String, Vec<Configuration>>,
}

impl Tuned {
    /// The chosen model, with the values in which it differs from `start`.
    pub fn summary(&self, start: &BTreeMap<String, Value>) -> String {
        let mut changed = self.chosen.clone();
        changed.params.retain(|name, value| start.get(name) != Some(value));
        changed.to_string()
    }
}

/// How a model's intervals did on the held-out rows of each split.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Coverages {
    pub method: Method,
    pub level: f64,
    pub cv: Option<Coverage>,
    pub unseen: Option<Coverage>,
    pub test: Option<Coverage>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ModelResult {
    pub model: String,
    /// Of a tuned model, those that its search started from.
    pub params: BTreeMap<String, Value>,
    pub tuned: Option<Tuned>,
    /// `None`, as are the seconds, for another tool's predictions.
    pub device: Option<String>,
    pub seconds: Option<f64>,
    pub cv: Option<Metrics>,
    pub cv_unseen_group: Option<Metrics>,
    pub test: Option<Metrics>,
    pub cv_per_fold: Vec<Metrics>,
    pub cv_spread: Option<BTreeMap<String, Spread>>,
    pub unseen_interval: Option<FamilyInterval>,
    /// The sum of its ranks on four metrics. Higher is better.
    pub rank_score: Option<f64>,
    pub intervals: Option<Coverages>,
    pub breusch_pagan: Option<Test>,
    pub information: Option<InformationCriteria>,
    pub permutation_test: Option<PermutationTest>,
    pub learning_curve: Vec<CurvePoint>,
    pub fold_counts: Vec<FoldCount>,
    /// What the folds' fits found out about themselves, averaged.
    pub diagnostics: BTreeMap<String, f64>,
    /// Why a score is missing.
    pub error: Option<String>,
    #[serde(skip)]
    pub held_out: HeldOut,
    /// Per epoch of the first fold's first network: the mean squared error in training and in validation.
    #[serde(skip)]
    pub losses: Vec<(f64, Option<f64>)>,
    /// With other seeds for the fits, as a run on a GPU measures it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rmse_by_seed: Vec<f64>,
}

impl ModelResult {
    /// With all that follows from the predictions alone.
    pub fn new(model: String, data: &Dataset, held_out: HeldOut) -> Self {
        let mut error = None;
        let mut score = |own: Option<&Validation>| {
            own?.pooled(data).map_err(|failure| _ = error.get_or_insert(failure.to_string())).ok()
        };
        let (cv, unseen, test) = (
            score(Some(&held_out.cv)),
            score(held_out.unseen.as_ref()),
            score(held_out.test.as_ref()),
        );
        let cv_per_fold = if cv.is_some() { held_out.cv.per_fold(data) } else { Vec::new() };
        // Only the first repeat, since later ones hold the same rows again.
        let first: usize = held_out
            .cv
            .folds
            .iter()
            .filter(|fold| fold.repeat == 0)
            .map(|fold| fold.test.len())
            .sum();
        let pairs = held_out.cv.pairs(&data.target.values).ok();
        Self {
            model,
            cv,
            cv_unseen_group: if data.folds_hold_out_families() { cv } else { unseen },
            test,
            cv_spread: cv.map(|_| Metrics::spreads(&cv_per_fold)),
            cv_per_fold,
            breusch_pagan: pairs.and_then(|(observed, predicted)| {
                breusch_pagan(&observed[..first], &predicted[..first])
            }),
            diagnostics: held_out.cv.diagnostics.clone(),
            error,
            held_out,
            ..Self::default()
        }
    }

    /// The score of that kind, with the predictions behind it.
    pub fn scored(&self, by: RankBy) -> Option<(Metrics, &Validation)> {
        match by {
            RankBy::Cv => Some((self.cv?, &self.held_out.cv)),
            RankBy::Unseen => Some((
                self.cv_unseen_group?,
                self.held_out.unseen.as_ref().unwrap_or(&self.held_out.cv),
            )),
        }
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Comparison {
    pub format_version: u32,
    pub data: String,
    pub synthetic: bool,
    pub rows: usize,
    pub test_rows: usize,
    pub target: String,
    pub features: Vec<String>,
    pub left_out: Vec<LeftOut>,
    pub families: Option<FamilySummary>,
    pub split: Scheme,
    pub folds: usize,
    pub repeats: usize,
    /// The rows of the first repeat and of the test part that have a row with equal inputs in training.
    pub cv_twins: usize,
    pub test_twins: usize,
    pub seed: u64,
    pub device: String,
    pub notices: Vec<String>,
    pub fingerprint: String,
    pub rank_by: RankBy,
    pub winner: Option<String>,
    /// Set where the winner does not clearly beat the mean on unseen families.
    pub warning: Option<String>,
    /// In the order asked for, then those of other tools.
    pub models: Vec<ModelResult>,
    /// Every pair, the better ranked first.
    pub paired_tests: Vec<PairedTest>,
    /// The mean, where it was not asked for.
    #[serde(skip)]
    pub yardstick: Option<ModelResult>,
    pub out: Option<PathBuf>,
    /// From `run`: the name of this target and feature set, and the others that the study has.
    pub part: Option<String>,
    pub parts: Vec<Comparison>,
    #[serde(serialize_with = "Explanation::briefly")]
    pub explanations: Vec<Explanation>,
    pub reduction: Vec<Reduction>,
    pub stability: Vec<Stability>,
}

impl Comparison {
    /// This part, and then the others.
    pub fn all_parts(&self) -> impl Iterator<Item = &Self> {
        [self].into_iter().chain(&self.parts)
    }

    pub fn best(&self) -> Option<&ModelResult> {
        self.models.iter().find(|result| Some(&result.model) == self.winner.as_ref())
    }

    /// The models and the yardstick by RMSE, with those that lack the score last. The test part has
    /// no say, or it would be no test.
    pub fn ranked(&self) -> Vec<&ModelResult> {
        let mut all: Vec<_> = self.models.iter().chain(&self.yardstick).collect();
        let rmse = |result: &ModelResult| {
            result.scored(self.rank_by).map_or(f64::INFINITY, |(metrics, _)| metrics.rmse)
        };
        all.sort_by(|a, b| rmse(a).total_cmp(&rmse(b)));
        all
    }
}
