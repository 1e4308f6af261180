//! Cross-validation of one model.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::Metrics;
use crate::data::Dataset;
use crate::data::split::Fold;
use crate::models::{Configuration, Fitted, Observer, Recipe, fold_members, out_of_fold};
use crate::numeric::random::Seed;
use crate::numeric::stats::mean;
use crate::tensor::Device;
use crate::{Error, Result};

#[derive(Clone, Debug, Default)]
pub struct Validation {
    pub folds: Vec<Fold>,
    /// Per fold, of its test rows.
    pub predictions: Vec<Result<Vec<f64>>>,
    /// The mean over the folds of each.
    pub diagnostics: BTreeMap<String, f64>,
    /// Per fold, what a search chose for it. Empty without one.
    pub chosen: Vec<Configuration>,
}

/// Fits every fold as one cohort.
pub fn cross_validate(
    data: &Dataset,
    recipe: &Recipe,
    folds: &[Fold],
    seed: Seed,
    device: &Device,
    observer: &Arc<dyn Observer>,
) -> Result<Validation> {
    let fits = recipe.fit(data, &fold_members(folds, &recipe.params, seed), device, observer)?;
    Validation::new(data, folds, &fits, device)
}

impl Validation {
    /// From a fit per fold.
    pub fn new(
        data: &Dataset,
        folds: &[Fold],
        fits: &[Result<Fitted>],
        device: &Device,
    ) -> Result<Self> {
        // Every member would refuse alike, so this is the caller's fault and not one fold's.
        if let Some(refusal) =
            fits.iter().find_map(|fit| fit.as_ref().err().filter(|failure| failure.is_bad_input()))
        {
            return Err(refusal.clone());
        }
        let mut figures: BTreeMap<_, Vec<f64>> = BTreeMap::new();
        for (name, figure) in fits.iter().flatten().flat_map(Fitted::diagnostics) {
            figures.entry(name).or_default().push(figure);
        }
        Ok(Self {
            diagnostics: figures.into_iter().map(|(name, all)| (name.into(), mean(&all))).collect(),
            chosen: fits
                .iter()
                .flatten()
                .filter(|fit| !fit.search.is_empty())
                .map(|fit| Configuration::new(fit.kind, &fit.params))
                .collect(),
            folds: folds.into(),
            predictions: out_of_fold(fits, folds, &data.inputs, device)?,
        })
    }

    pub fn of(folds: &[Fold], predictions: Vec<Result<Vec<f64>>>) -> Self {
        Self { folds: folds.into(), predictions, diagnostics: BTreeMap::new(), chosen: Vec::new() }
    }

    /// The folds that were fitted, with their predictions.
    pub fn fitted(&self) -> impl Iterator<Item = (&Fold, &[f64])> {
        self.folds
            .iter()
            .zip(&self.predictions)
            .filter_map(|(fold, own)| Some((fold, own.as_deref().ok()?)))
    }

    /// The score of each fold that was fitted.
    pub fn per_fold(&self, data: &Dataset) -> Vec<Metrics> {
        self.fitted().map(|(fold, own)| Metrics::of_rows(data, &fold.test, own)).collect()
    }

    /// The score over all out-of-fold predictions.
    pub fn pooled(&self, data: &Dataset) -> Result<Metrics> {
        let (observed, predicted) = self.pairs(&data.target.values)?;
        Ok(Metrics::new(&observed, &predicted))
    }

    /// The labels of the held-out rows and their predictions, fold after fold. A failed fold
    /// leaves none, since a score without the folds that broke a model would flatter it.
    pub fn pairs(&self, labels: &[f64]) -> Result<(Vec<f64>, Vec<f64>)> {
        let mut failures = self
            .folds
            .iter()
            .zip(&self.predictions)
            .filter_map(|(fold, own)| Some((fold, own.as_ref().err()?)));
        if let Some((fold, cause)) = failures.next() {
            let (count, all) = (1 + failures.count(), self.folds.len());
            return Err(Error::Failed(format!(
                "{count} of {all} folds failed; in fold {}, {cause}",
                fold.label
            )));
        }
        Ok(self
            .fitted()
            .flat_map(|(fold, own)| {
                fold.test.iter().map(|&row| labels[row]).zip(own.iter().copied())
            })
            .unzip())
    }
}
