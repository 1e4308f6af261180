//! What `cv` and `run` found. These types are also their JSON.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::Serialize;

use crate::evaluate::{Metrics, Validation};
use crate::models::Params;

#[derive(Clone, Debug, Serialize)]
pub struct ModelResult {
    pub model: &'static str,
    pub params: Params,
    pub device: String,
    pub seconds: f64,
    pub cv: Option<Metrics>,
    pub cv_unseen_group: Option<Metrics>,
    /// On the test part of a run.
    pub test: Option<Metrics>,
    /// What the folds' fits found out about themselves, averaged.
    pub diagnostics: BTreeMap<&'static str, f64>,
    /// Why a score is missing.
    pub error: Option<String>,
    #[serde(skip)]
    pub validation: Validation,
    /// The test part, as one fold.
    #[serde(skip)]
    pub trial: Option<Validation>,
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
    pub folds: usize,
    pub repeats: usize,
    pub seed: u64,
    pub device: String,
    pub notices: Vec<String>,
    pub fingerprint: String,
    /// In the order asked for.
    pub models: Vec<ModelResult>,
    /// The mean, where it was not asked for.
    #[serde(skip)]
    pub yardstick: Option<ModelResult>,
    pub out: Option<PathBuf>,
}

impl Comparison {
    /// The models and the yardstick by cross-validated RMSE, with failures last. The test part has
    /// no say, or it would be no test.
    pub fn ranked(&self) -> Vec<&ModelResult> {
        let mut all: Vec<_> = self.models.iter().chain(&self.yardstick).collect();
        let rmse = |result: &ModelResult| result.cv.map_or(f64::INFINITY, |metrics| metrics.rmse);
        all.sort_by(|a, b| rmse(a).total_cmp(&rmse(b)));
        all
    }
}
