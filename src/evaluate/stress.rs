//! Cross-validating again under other conditions: shuffled labels, fewer rows, other numbers of folds.
//! Each study is one cohort of variants × folds.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Metrics, Validation};
use crate::Result;
use crate::data::Dataset;
use crate::data::split::{Fold, Plan, gather};
use crate::models::{Member, Observer, Recipe, fold_members};
use crate::numeric::random::Seed;
use crate::tensor::Device;

/// Rows of all members that are fitted at once, which bounds the memory that their models take.
const COHORT_ROWS: usize = 1_000_000;
const CURVE_SHARES: [f64; 5] = [0.2, 0.4, 0.6, 0.8, 1.0];

/// One model on one table.
pub struct Subject<'a> {
    pub data: &'a Dataset,
    pub recipe: &'a Recipe,
    pub seed: Seed,
    pub device: &'a Device,
    pub observer: Arc<dyn Observer>,
}

/// Folds, and the labels to use instead of the target.
type Variant = (Vec<Fold>, Option<Arc<[f64]>>);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PermutationTest {
    /// The share of runs, the real one included, whose error is as low as the real one's.
    pub p_value: f64,
    /// The pooled R² of each run with shuffled labels.
    pub null_r2: Vec<Option<f64>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CurvePoint {
    /// The mean over the folds.
    pub training_rows: f64,
    pub cv: Metrics,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FoldCount {
    pub folds: usize,
    pub cv: Metrics,
}

impl Subject<'_> {
    fn scores(&self, variants: &[Variant]) -> Result<Vec<Metrics>> {
        let Self { data, recipe, seed, device, ref observer } = *self;
        let members = |(folds, labels): &Variant| -> Vec<Member> {
            fold_members(folds, &recipe.params, seed)
                .into_iter()
                .map(|member| Member { labels: labels.clone(), ..member })
                .collect()
        };
        let rows = variants.iter().map(|(folds, _)| folds.len() * data.rows()).max().unwrap_or(1);
        let mut all = Vec::new();
        for cohort in variants.chunks((COHORT_ROWS / rows).max(1)) {
            let mut fits = recipe.fit(
                data,
                &cohort.iter().flat_map(members).collect::<Vec<_>>(),
                device,
                observer,
            )?;
            for (folds, labels) in cohort {
                let own: Vec<_> = fits.drain(..folds.len()).collect();
                let (observed, predicted) = Validation::new(data, folds, &own, device)?
                    .pairs(labels.as_deref().unwrap_or(&data.target.values))?;
                all.push(Metrics::new(&observed, &predicted));
            }
        }
        Ok(all)
    }

    /// Shuffles the targets among the folds' rows `runs` times, keeping the folds.
    pub fn permutation_test(
        &self,
        folds: &[Fold],
        real: &Metrics,
        runs: usize,
    ) -> Result<PermutationTest> {
        let rows = [&folds[0].train, &folds[0].test[..]].concat();
        let variant = |run: usize| {
            let (mut labels, mut sources) = (self.data.target.values.clone(), rows.clone());
            self.seed.child("permutation", run).stream().shuffle(&mut sources);
            rows.iter()
                .zip(sources)
                .for_each(|(&row, source)| labels[row] = self.data.target.values[source]);
            (folds.to_vec(), Some(labels.into()))
        };
        let null = self.scores(&(0..runs).map(variant).collect::<Vec<_>>())?;
        let as_good = null.iter().filter(|own| own.rmse <= real.rmse).count();
        Ok(PermutationTest {
            p_value: (1 + as_good) as f64 / (1 + runs) as f64,
            null_r2: null.iter().map(|own| own.r2).collect(),
        })
    }

    /// Scores the same test rows after fitting nested shares of each fold's training blocks.
    pub fn learning_curve(&self, folds: &[Fold]) -> Result<Vec<CurvePoint>> {
        let thinned = |fold: &Fold, share: f64| {
            let mut blocks = gather(&self.data.blocks, &fold.train);
            self.seed
                .child("curve", fold.repeat)
                .child("fold", fold.index)
                .stream()
                .shuffle(&mut blocks);
            let mut kept = blocks[..(share * blocks.len() as f64).ceil() as usize].concat();
            kept.sort_unstable();
            Fold {
                train: kept.into_iter().map(|position| fold.train[position]).collect(),
                ..fold.clone()
            }
        };
        let variants = CURVE_SHARES
            .map(|share| (folds.iter().map(|fold| thinned(fold, share)).collect::<Vec<_>>(), None));
        let point = |((folds, _), cv): (&Variant, _)| CurvePoint {
            training_rows: folds.iter().map(|fold| fold.train.len() as f64).sum::<f64>()
                / folds.len() as f64,
            cv,
        };
        Ok(variants.iter().zip(self.scores(&variants)?).map(point).collect())
    }

    pub fn fold_counts(
        &self,
        plan: Plan,
        rows: &[usize],
        counts: &[usize],
    ) -> Result<Vec<FoldCount>> {
        let variants: Vec<Variant> = counts
            .iter()
            .map(|&folds| Ok((Plan { folds, ..plan }.folds(self.data, rows)?, None)))
            .collect::<Result<_>>()?;
        Ok(counts
            .iter()
            .zip(self.scores(&variants)?)
            .map(|(&folds, cv)| FoldCount { folds, cv })
            .collect())
    }
}
