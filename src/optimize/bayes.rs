//! Bayesian optimisation: a Gaussian process of the log error, and the expected improvement.

use super::cube::{Effective, History};
use super::{Cube, Point};
use crate::numeric::gaussian::{Posterior, fit_lengths};
use crate::numeric::minimise::Minimiser;
use crate::numeric::stats::{mean, variance};

/// The process sees the best half of this many trials, and an even spread of the rest.
const MOST_TRIALS: usize = 160;
const FAR_CANDIDATES: usize = 200;
const NEAR_CANDIDATES: usize = 300;
/// Normal priors on the logs of a length and of the noise.
const LENGTH_PRIOR: (f64, f64) = (0.0, 1.0);
const NOISE_PRIOR: (f64, f64) = (-4.0, 2.0);

/// A choice is an input per value. What does not matter stands in the middle.
fn encode(cube: &Cube, point: &Effective) -> Vec<f64> {
    let mut inputs = Vec::new();
    for (dimension, place) in cube.0.iter().zip(point) {
        if dimension.is_choice {
            inputs.extend(
                (0..dimension.cells())
                    .map(|cell| place.map_or(0.5, |own| f64::from(dimension.cell(own) == cell))),
            );
        } else {
            inputs.push(place.unwrap_or(0.5));
        }
    }
    inputs
}

fn expected_improvement(gap: f64, deviation: f64) -> f64 {
    let z = gap / deviation;
    gap * 0.5 * libm::erfc(-z / std::f64::consts::SQRT_2)
        + deviation * libm::exp(-0.5 * z * z) / std::f64::consts::TAU.sqrt()
}

pub(super) fn propose(history: &mut History) -> Point {
    let (cube, all) = (&history.cube, &history.tried);
    let (best, rest) = all.split_at(all.len().min(MOST_TRIALS / 2));
    let known: Vec<_> =
        best.iter().chain(rest.iter().step_by(2 * rest.len() / MOST_TRIALS + 1)).collect();
    // The logarithm of the gap to the best spreads the good trials and tames the awful ones.
    let scored = &all[..all.partition_point(|own| own.1.is_finite())];
    let (least, worst) = (scored[0].1, scored[scored.len() - 1].1);
    let offset = (scored[scored.len() / 2].1 - least).max(1e-9 * least).max(f64::MIN_POSITIVE);
    let mut targets: Vec<f64> =
        known.iter().map(|own| libm::log(own.1.min(worst) - least + offset)).collect();
    let (centre, spread) = (mean(&targets), variance(&targets).sqrt().max(1e-12));
    targets.iter_mut().for_each(|target| *target = (*target - centre) / spread);
    let mut points: Vec<Vec<f64>> = known.iter().map(|own| encode(cube, &own.0)).collect();

    let priors: Vec<_> =
        std::iter::repeat_n(LENGTH_PRIOR, points[0].len()).chain([NOISE_PRIOR]).collect();
    if history.pending.is_empty() {
        let start = if history.memory.is_empty() {
            priors.iter().map(|own| own.0).collect()
        } else {
            history.memory.clone()
        };
        let mut minimiser = Minimiser::new(start, 4.0);
        fit_lengths(&mut minimiser, points.iter().map(Vec::as_slice), &targets, &priors, 12);
        history.memory = minimiser.point;
    }
    // Trials under way are taken to come out as the typical one, which keeps a generation apart.
    let (lowest, typical) = (targets[0], targets[targets.len() / 2]);
    points.extend(history.pending.iter().map(|own| encode(cube, own)));
    targets.resize(points.len(), typical);

    let stream = &mut history.stream;
    let mut candidates: Vec<Point> = (0..FAR_CANDIDATES).map(|_| cube.draw(stream)).collect();
    for turn in 0..NEAR_CANDIDATES {
        let (centre, step) =
            (&scored[stream.below(scored.len().min(4))].0, [0.03, 0.1, 0.3][turn % 3]);
        let near = |place: &Option<f64>| match place {
            Some(place) => (place + step * stream.normal()).clamp(0.0, 1.0),
            None => stream.unit(),
        };
        candidates.push(centre.iter().map(near).collect());
    }
    let posterior = Posterior::new(&points, &targets, &history.memory);
    history.best(candidates, |point| {
        posterior.as_ref().map_or(0.0, |posterior| {
            let (mean, deviation) = posterior.at(&encode(cube, point));
            expected_improvement(lowest - mean, deviation.max(1e-9))
        })
    })
}
