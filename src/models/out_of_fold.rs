//! Fitting a model on each fold as one cohort, and predicting the rows that each left out.

use super::{Fitted, Member, Params};
use crate::Result;
use crate::data::Inputs;
use crate::data::split::Fold;
use crate::numeric::random::Seed;
use crate::tensor::Device;

/// A member per fold. Its seed comes from the run's seed and the fold's place, and nothing else.
pub fn fold_members(folds: &[Fold], params: &Params, seed: Seed) -> Vec<Member> {
    let member = |fold: &Fold| Member {
        rows: fold.train.clone(),
        params: params.clone(),
        seed: seed.child("repeat", fold.repeat).child("fold", fold.index),
        labels: None,
    };
    folds.iter().map(member).collect()
}

/// Each fold's predictions of its test rows, or why its fit failed.
pub fn out_of_fold(
    fits: &[Result<Fitted>],
    folds: &[Fold],
    inputs: &Inputs,
    device: &Device,
) -> Result<Vec<Result<Vec<f64>>>> {
    let requests: Vec<_> = fits
        .iter()
        .zip(folds)
        .filter_map(|(fit, fold)| Some((fit.as_ref().ok()?, &fold.test[..])))
        .collect();
    let mut predictions = Fitted::predict_mixed(&requests, inputs, device)?.into_iter();
    let own = |fit: &Result<Fitted>| {
        fit.as_ref().map(|_| predictions.next().unwrap_or_default()).map_err(Clone::clone)
    };
    Ok(fits.iter().map(own).collect())
}
