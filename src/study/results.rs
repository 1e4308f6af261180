//! What `cv` and `run` found. These types are also their JSON.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::Serialize;

use super::RankBy;
use super::trial::HeldOut;
use crate::data::describe::FamilySummary;
use crate::data::split::Scheme;
use crate::data::{Dataset, LeftOut};
use crate::evaluate::contrast::{FamilyInterval, PairedTest};
use crate::evaluate::intervals::{Coverage, Method};
use crate::evaluate::stress::{CurvePoint, FoldCount, PermutationTest};
use crate::evaluate::{Metrics, Spread, Validation};
use crate::models::Params;
use crate::numeric::inference::{InformationCriteria, Test, breusch_pagan};

/// How a model's intervals did on the held-out rows of each split.
#[derive(Clone, Debug, Serialize)]
pub struct Coverages {
    pub method: Method,
    pub level: f64,
    pub cv: Option<Coverage>,
    pub unseen: Option<Coverage>,
    pub test: Option<Coverage>,
}

#[derive(Clone, Debug, Serialize)]
pub struct ModelResult {
    pub model: String,
    pub params: Params,
    /// `None`, as are the seconds, for another tool's predictions.
    pub device: Option<String>,
    pub seconds: Option<f64>,
    pub cv: Option<Metrics>,
    pub cv_unseen_group: Option<Metrics>,
    pub test: Option<Metrics>,
    pub cv_per_fold: Vec<Metrics>,
    pub cv_spread: Option<BTreeMap<&'static str, Spread>>,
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
    pub diagnostics: BTreeMap<&'static str, f64>,
    /// Why a score is missing.
    pub error: Option<String>,
    #[serde(skip)]
    pub held_out: HeldOut,
}

impl ModelResult {
    /// With all that follows from the predictions alone.
    pub(super) fn new(model: String, data: &Dataset, held_out: HeldOut) -> Self {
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
            params: Params::default(),
            device: None,
            seconds: None,
            cv,
            cv_unseen_group: if data.folds_hold_out_families() { cv } else { unseen },
            test,
            cv_spread: cv.map(|_| Metrics::spreads(&cv_per_fold)),
            cv_per_fold,
            unseen_interval: None,
            rank_score: None,
            intervals: None,
            breusch_pagan: pairs.and_then(|(observed, predicted)| {
                breusch_pagan(&observed[..first], &predicted[..first])
            }),
            information: None,
            permutation_test: None,
            learning_curve: Vec::new(),
            fold_counts: Vec::new(),
            diagnostics: held_out.cv.diagnostics.clone(),
            error,
            held_out,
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
}

impl Comparison {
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
