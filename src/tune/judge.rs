//! Scoring configurations: a generation of trials × folds is one cohort.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Store;
use crate::Result;
use crate::data::Dataset;
use crate::data::split::Fold;
use crate::evaluate::{Metrics, Validation};
use crate::models::{Configuration, Member, Silent, fit_mixed, fold_members, out_of_fold};
use crate::numeric::random::Seed;
use crate::tensor::Device;

/// Rows of all members that are fitted at once, which bounds the memory that their models take.
const COHORT_ROWS: usize = 400_000;

/// A configuration to score on the first `folds`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Task {
    pub configuration: Configuration,
    pub folds: usize,
    /// The predictions of the folds that an earlier rung of halving has fitted.
    pub earlier: Vec<Vec<f64>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Score {
    #[serde(flatten)]
    pub configuration: Configuration,
    pub folds: usize,
    pub cv: Option<Metrics>,
    pub error: Option<String>,
    /// Kept only while folds remain.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub predictions: Vec<Vec<f64>>,
}

pub trait Judge {
    /// Puts a score for each task into the store, as soon as it has one.
    fn judge(&self, tasks: &[Task], store: &mut Store) -> Result<()>;
}

/// Fits here and now.
pub struct Folds<'a> {
    pub data: &'a Dataset,
    pub folds: &'a [Fold],
    /// What to learn instead of the target.
    pub labels: Option<Arc<[f64]>>,
    pub seed: Seed,
    pub device: &'a Device,
}

impl Folds<'_> {
    fn score(&self, task: &Task, fresh: impl Iterator<Item = Result<Vec<f64>>>) -> Score {
        let validation = Validation::of(
            &self.folds[..task.folds],
            task.earlier.iter().cloned().map(Ok).chain(fresh).collect(),
        );
        let pairs = validation.pairs(self.labels.as_deref().unwrap_or(&self.data.target.values));
        let cv = pairs.map_err(|failure| failure.to_string()).and_then(|(observed, predicted)| {
            Some(Metrics::new(&observed, &predicted))
                .filter(|cv| cv.u95.is_finite())
                .ok_or("its error is not finite".into())
        });
        let is_partial = task.folds < self.folds.len() && cv.is_ok();
        Score {
            configuration: task.configuration.clone(),
            folds: task.folds,
            predictions: validation
                .predictions
                .into_iter()
                .flatten()
                .filter(|_| is_partial)
                .collect(),
            error: cv.as_ref().err().cloned(),
            cv: cv.ok(),
        }
    }
}

impl Judge for Folds<'_> {
    fn judge(&self, tasks: &[Task], store: &mut Store) -> Result<()> {
        let rows: usize = self.folds.iter().map(|fold| fold.train.len()).sum();
        for cohort in tasks.chunks((COHORT_ROWS / rows).max(1)) {
            let (mut members, mut folds) = (Vec::new(), Vec::new());
            for task in cohort {
                let (recipe, own) =
                    (task.configuration.recipe()?, &self.folds[task.earlier.len()..task.folds]);
                let labelled =
                    |member| (recipe.kind, Member { labels: self.labels.clone(), ..member });
                members
                    .extend(fold_members(own, &recipe.params, self.seed).into_iter().map(labelled));
                folds.extend_from_slice(own);
            }
            let fits = fit_mixed(self.data, &members, self.device, &Silent::observer())?;
            let mut predictions =
                out_of_fold(&fits, &folds, &self.data.inputs, self.device)?.into_iter();
            store.add(
                cohort
                    .iter()
                    .map(|task| {
                        self.score(task, predictions.by_ref().take(task.folds - task.earlier.len()))
                    })
                    .collect(),
            )?;
        }
        Ok(())
    }
}
