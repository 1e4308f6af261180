//! Adjusting to a new family from a few tested specimens of it, without retraining.
//!
//! Within a family, a model's residuals are taken as a Gaussian process: a shared offset, a slope
//! in the prediction, a part that only similar mixes share, and noise. Its settings and its
//! intervals come from the families that cross-validation held out, by playing the same game there.

use std::collections::BTreeMap;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::Validation;
use crate::data::{Dataset, Inputs};
use crate::numeric::cholesky::{Cholesky, Dense};
use crate::numeric::random::Seed;
use crate::numeric::stats::{dot, mean, range, sorted, variance};

/// Intervals are calibrated for up to this many specimens. More take the last.
const MOST_KNOWN: usize = 3;
/// Per number of specimens: the games that are played, and the rows that each predicts at most.
const GAMES: usize = 2000;
const OTHERS: usize = 8;
/// Of those, the ones that choose the process. A tail quantile needs them all.
const CHOOSING_GAMES: usize = 300;
/// The steps by which the best of the grid is then moved, one setting at a time.
const POLISH: [f64; 5] = [2.5, 2.0, 1.4, 1.2, 1.1];
const FEWEST_FAMILIES: usize = 4;
const FEWEST_ROWS: usize = 20;

/// A row: its inputs, what the model predicts, and for a specimen what was observed.
#[derive(Clone)]
pub struct Specimen {
    pub inputs: Vec<f64>,
    pub predicted: f64,
    pub observed: f64,
}

impl Specimen {
    pub fn new(inputs: &Inputs, row: usize, predicted: f64, observed: f64) -> Self {
        Self {
            inputs: inputs.columns.iter().map(|column| column.values[row]).collect(),
            predicted,
            observed,
        }
    }
}

/// The process. Variances are in units of the offset's.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct Process {
    /// Residuals are those of `ln(y + shift)`, which for a large shift is a plain difference.
    shift: f64,
    slope: f64,
    local: f64,
    length: f64,
    noise: f64,
    /// The factor on the last two parts' deviation, per unit of [`Adjustment::level`].
    tilt: f64,
}

impl Process {
    const SETTINGS: usize = 5;

    fn scaled(mut self, setting: usize, factor: f64) -> Self {
        *[&mut self.slope, &mut self.local, &mut self.length, &mut self.noise, &mut self.tilt]
            [setting] *= factor;
        self
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Adjustment {
    /// The columns that name a family, and the inputs that are constant within each.
    pub columns: Vec<String>,
    pub constants: Vec<usize>,
    /// Per input, the reciprocal of its spread within families. `None` for a category.
    scales: Vec<Option<f64>>,
    /// The target's mean, and what predictions are held to.
    centre: f64,
    limits: [f64; 2],
    /// The process that predicts best, and the one that best knows its own error.
    sharpest: Process,
    likeliest: Process,
    /// Per number of specimens, the deviations that an interval reaches to either side.
    reaches: Vec<f64>,
}

/// A process that has seen some specimens.
struct Informed<'a> {
    frame: &'a Adjustment,
    process: Process,
    known: &'a [Specimen],
    factor: Cholesky,
    weights: Vec<f64>,
}

impl Adjustment {
    fn bend(&self, process: Process, value: f64) -> f64 {
        libm::log(value.max(self.limits[0]) + process.shift)
    }

    /// How far above the mean a row's prediction lies, in quarters of the range.
    fn level(&self, process: Process, own: &Specimen) -> f64 {
        let [low, high] = self.limits.map(|limit| self.bend(process, limit));
        4.0 * (self.bend(process, own.predicted) - self.bend(process, self.centre)) / (high - low)
    }

    fn kernel(&self, process: Process, [a, b]: [&Specimen; 2]) -> f64 {
        let gap = |((a, b), scale): ((&f64, &f64), &Option<f64>)| match scale {
            Some(scale) if !(a - b).is_nan() => (a - b) * (a - b) * scale * scale,
            _ => f64::from(a.to_bits() != b.to_bits()),
        };
        let distance: f64 = a.inputs.iter().zip(&b.inputs).zip(&self.scales).map(gap).sum();
        let levels = [a, b].map(|own| self.level(process, own));
        let local = libm::log(process.tilt) * (levels[0] + levels[1]) - distance / process.length;
        1.0 + process.slope * levels[0] * levels[1] + process.local * libm::exp(local)
    }

    fn noise(&self, process: Process, own: &Specimen) -> f64 {
        process.noise * libm::pow(process.tilt, 2.0 * self.level(process, own))
    }

    fn informed<'a>(&'a self, process: Process, known: &'a [Specimen]) -> Option<Informed<'a>> {
        let mut matrix = Dense::zeros(known.len(), known.len());
        for (a, b) in (0..known.len()).flat_map(|a| (0..=a).map(move |b| (a, b))) {
            matrix.row_mut(a)[b] = self.kernel(process, [&known[a], &known[b]])
                + if a == b { self.noise(process, &known[a]) } else { 0.0 };
        }
        let residuals: Vec<f64> = known
            .iter()
            .map(|own| self.bend(process, own.observed) - self.bend(process, own.predicted))
            .collect();
        let factor = Cholesky::new(matrix)?;
        Some(Informed { frame: self, process, known, weights: factor.solve(&residuals), factor })
    }

    /// The adjusted prediction and its bounds for each row of one family. `None` without specimens.
    pub fn apply(&self, known: &[Specimen], rows: &[Specimen]) -> Option<Vec<[f64; 3]>> {
        let reach = self.reaches.get(known.len().min(self.reaches.len()).checked_sub(1)?)?;
        let (sharpest, likeliest) =
            (self.informed(self.sharpest, known)?, self.informed(self.likeliest, known)?);
        let adjusted = |row| {
            let (prediction, (centre, deviation)) =
                (sharpest.restored(sharpest.at(row).0).min(self.limits[1]), likeliest.at(row));
            let [low, high] =
                [-reach, *reach].map(|reach| likeliest.restored(centre + reach * deviation));
            [prediction, low.min(prediction), high.max(prediction)]
        };
        Some(rows.iter().map(adjusted).collect())
    }

    /// From folds that hold out whole families. `None` where those are too few.
    pub fn calibrate(data: &Dataset, unseen: &Validation, level: f64, seed: Seed) -> Option<Self> {
        let (families, targets, mut held) =
            (data.families.as_ref()?, &data.target.values, BTreeMap::<_, Vec<Specimen>>::new());
        for (fold, predicted) in unseen.fitted() {
            for (&row, &predicted) in fold.test.iter().zip(predicted) {
                held.entry((fold.repeat, families.of_rows[row])).or_default().push(Specimen::new(
                    &data.inputs,
                    row,
                    predicted,
                    targets[row],
                ));
            }
        }
        held.retain(|_, rows| rows.len() > 1);
        let first: Vec<&Vec<Specimen>> =
            held.iter().filter(|(key, _)| key.0 == 0).map(|(_, rows)| rows).collect();
        let observed: Vec<f64> = first.iter().copied().flatten().map(|own| own.observed).collect();
        let ([low, high], spread, centre) =
            (range(&observed), variance(&observed).sqrt(), mean(&observed));
        if first.len() < FEWEST_FAMILIES || observed.len() < FEWEST_ROWS || spread == 0.0 {
            return None;
        }
        let within = |column: usize| {
            let of = |rows: &&Vec<Specimen>| {
                variance(&Vec::from_iter(
                    rows.iter().map(|own| own.inputs[column]).filter(|value| !value.is_nan()),
                ))
                .max(0.0)
            };
            mean(&first.iter().map(of).collect::<Vec<_>>()).sqrt()
        };
        let spreads: Vec<f64> = (0..data.inputs.columns.len()).map(within).collect();
        let varying = spreads.iter().filter(|&&spread| spread > 0.0).count().max(1) as f64;
        let floor = if low >= 0.0 { 0.0 } else { low - spread };
        let mut processes = Vec::new();
        for (share, slope, noise) in [0.02, 0.3, 100.0].into_iter().flat_map(|a| {
            [0.0, 0.3, 1.5].into_iter().flat_map(move |b| [0.02, 0.15, 0.8].map(|c| (a, b, c)))
        }) {
            let shift = share * (centre - floor) - floor;
            processes.extend([(0.0, 1.0), (0.5, 2.0), (0.5, 8.0), (3.0, 2.0), (3.0, 8.0)].map(
                |(local, length)| Process {
                    shift,
                    slope,
                    local,
                    length: length * varying,
                    noise: noise * (1.0 + local),
                    tilt: 1.0,
                },
            ));
        }
        let mut frame = Self {
            columns: families.names(),
            constants: (0..spreads.len()).filter(|&column| spreads[column] == 0.0).collect(),
            scales: data
                .inputs
                .columns
                .iter()
                .zip(&spreads)
                .map(|(own, &spread)| {
                    own.levels.is_none().then(|| if spread > 0.0 { 1.0 / spread } else { 0.0 })
                })
                .collect(),
            centre,
            limits: [floor, high + 2.0 * spread],
            sharpest: processes[0],
            likeliest: processes[0],
            reaches: Vec::new(),
        };

        // A family is drawn by its rows, as it counts in a pooled score.
        let (pool, mut stream): (Vec<&Vec<Specimen>>, _) = (
            held.values().flat_map(|rows| std::iter::repeat_n(rows, rows.len())).collect(),
            seed.child("known", 0).stream(),
        );
        let mut deal = |count: usize| {
            let family = pool[stream.below(pool.len())];
            let mut rows: Vec<Specimen> =
                (0..count + OTHERS).map(|_| family[stream.below(family.len())].clone()).collect();
            let mut others = rows.split_off(count);
            let is_twin = |a: &Specimen, b: &Specimen| {
                a.inputs.iter().zip(&b.inputs).all(|(a, b)| a.to_bits() == b.to_bits())
            };
            others.retain(|own| !rows.iter().any(|known| is_twin(own, known)));
            rows.dedup_by(|a, b| is_twin(a, b));
            (rows, others)
        };
        let games: Vec<Vec<_>> =
            (1..=MOST_KNOWN).map(|count| (0..GAMES).map(|_| deal(count)).collect()).collect();
        let judged = |&process: &Process| {
            let plays =
                frame.play(process, games[..2].iter().flat_map(|all| &all[..CHOOSING_GAMES]));
            let over =
                |part: &dyn Fn(&[f64; 3]) -> f64| mean(&plays.iter().map(part).collect::<Vec<_>>());
            // With a Laplace error, since one odd family should not choose the scale.
            (
                over(&|own| own[0] * own[0]),
                libm::log(over(&|own| own[1])) + over(&|own| own[2]),
                process,
            )
        };
        let all: Vec<_> = processes.par_iter().map(judged).collect();
        let mut likeliest = *all.iter().min_by(|a, b| a.1.total_cmp(&b.1))?;
        for factor in POLISH {
            for step in 0..2 * Process::SETTINGS {
                let tried = judged(&likeliest.2.scaled(step / 2, [factor, 1.0 / factor][step % 2]));
                likeliest = if tried.1 < likeliest.1 { tried } else { likeliest };
            }
        }
        frame.sharpest =
            all.iter().min_by(|a, b| a.0.total_cmp(&b.0)).filter(|best| best.0.is_finite())?.2;
        frame.likeliest = likeliest.2;
        // The games reuse the rows, so the rank is that which the rows themselves allow.
        let size = observed.len() as f64;
        let share = ((size + 1.0) * level / size).min(1.0);
        let reach = |games: &Vec<_>| {
            let scores = sorted(frame.play(frame.likeliest, games.iter()).iter().map(|own| own[1]));
            scores.get(((share * scores.len() as f64).ceil() as usize).checked_sub(1)?).copied()
        };
        frame.reaches = games.iter().map_while(reach).collect();
        Some(frame)
    }

    /// Per predicted row: its error, that error in deviations, and the log of a deviation in the target's units.
    fn play<'a>(
        &self,
        process: Process,
        games: impl Iterator<Item = &'a (Vec<Specimen>, Vec<Specimen>)>,
    ) -> Vec<[f64; 3]> {
        let mut plays = Vec::new();
        for (informed, others) in
            games.filter_map(|(known, others)| Some((self.informed(process, known)?, others)))
        {
            plays.extend(others.iter().map(|row| {
                let ((centre, deviation), actual) =
                    (informed.at(row), self.bend(process, row.observed));
                [
                    informed.restored(centre).min(self.limits[1]) - row.observed,
                    (actual - centre).abs() / deviation,
                    libm::log(deviation) + actual,
                ]
            }));
        }
        plays
    }
}

impl Informed<'_> {
    /// The mean and the deviation, on the bent scale.
    fn at(&self, row: &Specimen) -> (f64, f64) {
        let kernels: Vec<f64> =
            self.known.iter().map(|known| self.frame.kernel(self.process, [row, known])).collect();
        let left = self.frame.kernel(self.process, [row, row])
            - dot(&kernels, &self.factor.solve(&kernels));
        (
            self.frame.bend(self.process, row.predicted) + dot(&kernels, &self.weights),
            (left.max(0.0) + self.frame.noise(self.process, row)).sqrt(),
        )
    }

    fn restored(&self, bent: f64) -> f64 {
        (libm::exp(bent.min(700.0)) - self.process.shift).max(self.frame.limits[0])
    }
}
