//! Comparing models: ranks over several metrics, paired tests, and intervals over families.

use serde::{Deserialize, Serialize};

use super::{Metrics, Validation};
use crate::data::Dataset;
use crate::numeric::inference::{Test, paired_t};
use crate::numeric::random::Seed;
use crate::numeric::stats::{mean, quantile, ranks, sorted};

const RESAMPLES: usize = 2000;

/// Each model's ranks on R², MAE, MSE and MRE, summed, with the worst ranked 1. A metric that any
/// model lacks is left out.
pub fn rank_scores(all: &[Metrics]) -> Vec<f64> {
    let merits: [fn(&Metrics) -> Option<f64>; 4] =
        [|own| own.r2, |own| Some(-own.mae), |own| Some(-own.mse), |own| own.mre.map(|mre| -mre)];
    let ranked: Vec<Vec<f64>> = merits
        .iter()
        .filter_map(|merit| Some(ranks(&all.iter().map(merit).collect::<Option<Vec<_>>>()?)))
        .collect();
    (0..all.len()).map(|model| ranked.iter().map(|ranks| ranks[model]).sum()).collect()
}

/// Whether two models' RMSE differs over the same folds.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PairedTest {
    pub models: [String; 2],
    /// The mean over folds of the first's RMSE less the second's.
    pub difference: f64,
    pub plain: Option<Test>,
    /// Allows for the folds' shared training rows, and is the one to quote.
    pub corrected: Option<Test>,
}

impl PairedTest {
    /// Whether the corrected test finds a difference at the 5% level.
    pub fn is_clear(&self) -> bool {
        self.corrected.is_some_and(|test| test.p_value < 0.05)
    }

    pub fn new(data: &Dataset, models: [(&str, &Validation); 2]) -> Self {
        let [ours, theirs] = models.map(|(_, validation)| validation.per_fold(data));
        let differences: Vec<f64> =
            ours.iter().zip(theirs).map(|(ours, theirs)| ours.rmse - theirs.rmse).collect();
        let (test, train) =
            models[0].1.folds.iter().fold((0, 0), |(test, train), fold| {
                (test + fold.test.len(), train + fold.train.len())
            });
        Self {
            models: models.map(|(name, _)| name.into()),
            difference: mean(&differences),
            plain: paired_t(&differences, 0.0),
            corrected: paired_t(&differences, test as f64 / train as f64),
        }
    }
}

/// 95% intervals of a score on unseen families, from resampling the families.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct FamilyInterval {
    pub rmse: [f64; 2],
    pub r2: Option<[f64; 2]>,
    /// Whether the error is below the yardstick's in at least 97.5% of the resamples.
    pub beats_mean: bool,
}

impl FamilyInterval {
    /// `families` gives each row's.
    pub fn new(
        data: &Dataset,
        families: &[usize],
        model: &Validation,
        yardstick: &Validation,
        seed: Seed,
    ) -> Self {
        // Per family: rows, the sums of the centred target and its square, and both models' squared errors.
        let (mut sums, centre) =
            (std::collections::BTreeMap::<usize, [f64; 5]>::new(), mean(&data.target.values));
        for ((fold, ours), (_, theirs)) in model.fitted().zip(yardstick.fitted()) {
            for ((&row, ours), theirs) in fold.test.iter().zip(ours).zip(theirs) {
                let (y, square) = (data.target.values[row], |x: f64| x * x);
                let parts =
                    [1.0, y - centre, square(y - centre), square(y - ours), square(y - theirs)];
                sums.entry(families[row])
                    .or_default()
                    .iter_mut()
                    .zip(parts)
                    .for_each(|(sum, part)| *sum += part);
            }
        }
        let (sums, mut stream): (Vec<[f64; 5]>, _) =
            (sums.into_values().collect(), seed.child("families", 0).stream());
        let resample = |_| {
            let drawn = (0..sums.len()).map(|_| sums[stream.below(sums.len())]);
            drawn.fold([0.0; 5], |total: [f64; 5], own| {
                std::array::from_fn(|index| total[index] + own[index])
            })
        };
        let totals: Vec<[f64; 5]> = (0..RESAMPLES).map(resample).collect();
        let interval = |figure: fn(&[f64; 5]) -> f64| {
            let all = sorted(totals.iter().map(figure).filter(|figure| figure.is_finite()));
            [0.025, 0.975].map(|share| quantile(&all, share))
        };
        Self {
            rmse: interval(|[rows, _, _, errors, _]| (errors / rows).sqrt()),
            r2: Some(interval(|[rows, sum, squares, errors, _]| {
                1.0 - errors / (squares - sum * sum / rows)
            }))
            .filter(|ends| ends[0].is_finite()),
            beats_mean: interval(|[.., ours, theirs]| theirs - ours)[0] > 0.0,
        }
    }
}
