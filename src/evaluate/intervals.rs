//! Prediction intervals, and how well they cover rows that had no part in them.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use super::Validation;
use crate::data::Dataset;
use crate::numeric::random::Seed;
use crate::numeric::stats::{line, mean, quantile, sorted};

/// No row's scale is below this share of the mean absolute residual.
const LEAST_SCALE: f64 = 0.4;
const BOOTSTRAP_DRAWS: usize = 2000;
/// Coverage is measured in this many turns, each calibrated on the others.
const TURNS: usize = 10;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Method {
    /// From out-of-fold residuals, wider where errors are larger and for a new family
    #[default]
    Conformal,
    /// From resampled training residuals, which is too narrow for a flexible model
    Bootstrap,
    /// No intervals, which spares `train` its cross-validation
    None,
}

/// One held-out prediction.
#[derive(Clone, Copy, Debug)]
pub struct Residual {
    row: usize,
    fold: usize,
    observed: f64,
    predicted: f64,
    /// Whether the fit had no row of its family.
    is_new: bool,
}

impl Residual {
    pub fn all(data: &Dataset, validation: &Validation) -> Vec<Self> {
        let (families, mut all) =
            (data.families.as_ref().filter(|families| !families.named), Vec::new());
        for (fold, predicted) in validation.fitted() {
            let trained: HashSet<usize> = families
                .iter()
                .flat_map(|families| fold.train.iter().map(|&row| families.of_rows[row]))
                .collect();
            for (&row, &predicted) in fold.test.iter().zip(predicted) {
                let is_new =
                    families.is_some_and(|families| !trained.contains(&families.of_rows[row]));
                all.push(Self {
                    row,
                    fold: fold.index,
                    observed: data.target.values[row],
                    predicted,
                    is_new,
                });
            }
        }
        all
    }

    fn size(&self) -> f64 {
        (self.observed - self.predicted).abs()
    }
}

fn first_of_each_row<'a>(
    residuals: impl Iterator<Item = &'a Residual>,
) -> impl Iterator<Item = &'a Residual> {
    let mut seen = Vec::new();
    residuals.filter(move |residual| {
        seen.resize(seen.len().max(residual.row + 1), false);
        !std::mem::replace(&mut seen[residual.row], true)
    })
}

/// The bounds `p + reach × scale(p)` around a prediction p.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Band {
    /// The scale is a line in p, held flat outside `span` and above `floor`.
    line: (f64, f64),
    span: [f64; 2],
    floor: f64,
    reach: [f64; 2],
}

impl Band {
    fn scale(&self, predicted: f64) -> f64 {
        (self.line.0 + self.line.1 * predicted.max(self.span[0]).min(self.span[1])).max(self.floor)
    }

    fn around(&self, predicted: f64) -> [f64; 2] {
        self.reach.map(|reach| predicted + reach * self.scale(predicted))
    }

    /// Reaches to the scaled residual of rank `⌈(n + 1) level⌉` among n rows, if there is one.
    fn conformal(residuals: &[&Residual], level: f64) -> Option<Self> {
        let rows = first_of_each_row(residuals.iter().copied()).count();
        let rank = ((rows + 1) as f64 * level - 1e-9).ceil() as usize;
        if rank > rows {
            return None;
        }
        let (predicted, sizes): (Vec<f64>, Vec<f64>) =
            residuals.iter().map(|residual| (residual.predicted, residual.size())).unzip();
        let (typical, all) = (mean(&sizes), || predicted.iter().copied());
        let mut band = Self {
            line: line(&predicted, &sizes).unwrap_or((typical, 0.0)),
            span: [all().reduce(f64::min)?, all().reduce(f64::max)?],
            floor: (LEAST_SCALE * typical).max(f64::MIN_POSITIVE),
            reach: [0.0; 2],
        };
        let mut scores: Vec<f64> =
            sizes.iter().zip(all()).map(|(size, predicted)| size / band.scale(predicted)).collect();
        // Repeats give each row several residuals, and add no rows.
        let place = (rank * scores.len()).div_ceil(rows).checked_sub(1)?;
        let reach = *scores.select_nth_unstable_by(place, f64::total_cmp).1;
        band.reach = [-reach, reach];
        Some(band)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Intervals {
    pub method: Method,
    pub level: f64,
    /// `None` where too few rows were there to calibrate on.
    known: Option<Band>,
    new_family: Option<Band>,
}

impl Intervals {
    /// From the residuals of the usual folds, and of folds that hold out whole families.
    pub fn conformal<'a>(
        usual: impl Iterator<Item = &'a Residual> + Clone,
        unseen: impl Iterator<Item = &'a Residual>,
        level: f64,
    ) -> Self {
        let familiar: Vec<_> = usual.clone().filter(|residual| !residual.is_new).collect();
        let known = Band::conformal(&familiar, level)
            .or_else(|| Band::conformal(&usual.collect::<Vec<_>>(), level));
        Self {
            method: Method::Conformal,
            level,
            known,
            new_family: Band::conformal(&unseen.collect::<Vec<_>>(), level),
        }
    }

    /// From a model's residuals on its own training rows.
    pub fn bootstrap(residuals: &[f64], level: f64, seed: Seed) -> Self {
        let mut stream = seed.child("bootstrap", 0).stream();
        let draws = sorted((0..BOOTSTRAP_DRAWS).map(|_| residuals[stream.below(residuals.len())]));
        let reach = [1.0 - level, 1.0 + level].map(|twice| quantile(&draws, twice / 2.0));
        Self {
            method: Method::Bootstrap,
            level,
            known: Some(Band { line: (1.0, 0.0), span: [0.0; 2], floor: 1.0, reach }),
            new_family: None,
        }
    }

    /// A new family's bounds are never the narrower. The error says why there are none.
    pub fn around(&self, predicted: f64, is_new: bool) -> Result<[f64; 2], String> {
        let needed = (self.level / (1.0 - self.level) - 1e-9).ceil();
        let lacking = || {
            format!(
                "no interval: a {}% one needs at least {needed} training rows",
                (1000.0 * self.level).round() / 10.0
            )
        };
        let [low, high] = self.known.ok_or_else(lacking)?.around(predicted);
        let wide =
            self.new_family.filter(|_| is_new).map_or([low, high], |band| band.around(predicted));
        Ok([low.min(wide[0]), high.max(wide[1])])
    }
}

/// How intervals did on held-out rows.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Coverage {
    /// The share of the observations within their bounds.
    pub coverage: f64,
    /// The mean width, in the target's units.
    pub width: f64,
}

impl Coverage {
    /// `None` if any row has no interval.
    pub fn new<'a>(pairs: impl Iterator<Item = (&'a Residual, &'a Intervals)>) -> Option<Self> {
        let judge = |(residual, intervals): (&Residual, &Intervals)| {
            let [low, high] = intervals.around(residual.predicted, residual.is_new).ok()?;
            Some((f64::from((low..=high).contains(&residual.observed)), high - low))
        };
        let (hits, widths): (Vec<f64>, Vec<f64>) = pairs.map(judge).collect::<Option<_>>()?;
        (!hits.is_empty()).then(|| Self { coverage: mean(&hits), width: mean(&widths) })
    }

    /// Of conformal intervals on `judged`, each fold's calibrated without any residual of its rows.
    pub fn crossed(
        judged: &[Residual],
        usual: &[Residual],
        unseen: &[Residual],
        level: f64,
    ) -> Option<Self> {
        let first = || first_of_each_row(judged.iter());
        let mut turn_of = vec![None; first().map(|residual| residual.row + 1).max()?];
        first().for_each(|residual| turn_of[residual.row] = Some(residual.fold % TURNS));
        let calibrate = |turn: usize| {
            let is_free = |residual: &&Residual| turn_of.get(residual.row) != Some(&Some(turn));
            Intervals::conformal(usual.iter().filter(is_free), unseen.iter().filter(is_free), level)
        };
        let turns: Vec<Intervals> = (0..TURNS).map(calibrate).collect();
        Self::new(first().map(|residual| (residual, &turns[residual.fold % TURNS])))
    }
}
