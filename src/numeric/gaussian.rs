//! Gaussian-process algebra for the Matérn 5/2 kernel with a length per input:
//! `k = (1 + s + s²/3) e⁻ˢ`, where s is √5 times the distance in lengths.
//!
//! The signal's variance is profiled out, so the noise is given as a ratio to it.

use super::cholesky::{Cholesky, Dense};
use super::lanes::decay;
use super::minimise::Minimiser;
use super::simd::with_simd;
use super::stats::dot;

/// Added to the noise, so that replicates leave the matrix positive definite.
const JITTER: f64 = 1e-9;

/// A search for the lengths stops when less than this is left to gain, in nats.
const TOLERANCE: f64 = 0.05;

/// Points in units of `length / √5`, as a vector per input.
pub struct Scaled {
    inputs: Vec<Vec<f64>>,
    count: usize,
}

/// The kernel at `s²`, and its slope in an input's log length per squared gap in that input.
#[inline(always)]
fn matern(square: f64) -> (f64, f64) {
    // Beyond this the kernel is 0 for every purpose, and its products would turn subnormal.
    let square = if square < 6400.0 { square } else { 6400.0 };
    let s = square.sqrt();
    let decayed = decay(s);
    ((1.0 + s + square * (1.0 / 3.0)) * decayed, (1.0 + s) * decayed * (1.0 / 3.0))
}

impl Scaled {
    /// `points` is row-major.
    pub fn new<'a>(points: impl Iterator<Item = &'a [f64]> + Clone, lengths: &[f64]) -> Self {
        let input = |(input, length): (usize, &f64)| {
            points.clone().map(|point| point[input] * (5f64.sqrt() / length)).collect()
        };
        Self {
            inputs: lengths.iter().enumerate().map(input).collect(),
            count: points.clone().count(),
        }
    }

    /// The squared distances from one of `others` to the first of these points.
    #[inline(always)]
    fn squares(&self, others: &Self, other: usize, out: &mut [f64]) {
        out.fill(0.0);
        for (own, theirs) in self.inputs.iter().zip(&others.inputs) {
            let at = theirs[other];
            out.iter_mut().zip(own).for_each(|(sum, value)| *sum += (value - at) * (value - at));
        }
    }

    /// The kernel between one of `others` and as many of these points as `out` holds.
    pub fn kernel(&self, others: &Self, other: usize, out: &mut [f64]) {
        with_simd!(_simd => {
            self.squares(others, other, out);
            for value in out.iter_mut() {
                *value = matern(*value).0;
            }
        });
    }

    /// The lower triangle of `scale K + ridge I`.
    fn covariance(&self, scale: f64, ridge: f64) -> Dense {
        let mut matrix = Dense::zeros(self.count, self.count);
        for row in 0..self.count {
            let entries = &mut matrix.row_mut(row)[..=row];
            self.kernel(self, row, entries);
            entries.iter_mut().for_each(|entry| *entry *= scale);
            entries[row] += ridge;
        }
        matrix
    }

    /// The weights on these points' kernels whose sum is the posterior mean.
    pub fn weights(&self, targets: &[f64], noise: f64) -> Option<Vec<f64>> {
        Some(Cholesky::new(self.covariance(1.0, noise + JITTER))?.solve(targets))
    }

    /// The same with these points inducing the process for many more: the subset of regressors
    /// (Rasmussen and Williams 2006, section 8.3.1).
    pub fn induced_weights(&self, all: &Self, targets: &[f64], noise: f64) -> Option<Vec<f64>> {
        const CHUNK: usize = 512;
        let mut normal = self.covariance(noise, 0.0);
        let (mut projected, mut chunk) = (vec![0.0; self.count], Dense::zeros(self.count, CHUNK));
        for (index, targets) in targets.chunks(CHUNK).enumerate() {
            let inputs = all
                .inputs
                .iter()
                .map(|values| values[index * CHUNK..][..targets.len()].to_vec())
                .collect();
            let part = Self { inputs, count: targets.len() };
            for (point, projected) in projected.iter_mut().enumerate() {
                let (kernels, spare) = chunk.row_mut(point).split_at_mut(targets.len());
                part.kernel(self, point, kernels);
                spare.fill(0.0);
                *projected += dot(kernels, targets);
            }
            chunk.add_gram(&mut normal);
        }
        (0..self.count)
            .for_each(|point| normal.row_mut(point)[point] *= 1.0 + 1e-12 * self.count as f64);
        Some(Cholesky::new(normal)?.solve(&projected))
    }
}

/// The negative log marginal likelihood of one set of targets, with its matrices kept between calls.
pub struct Evidence<'a> {
    targets: &'a [f64],
    matrix: Option<Dense>,
    slopes: Dense,
    room: Dense,
}

impl<'a> Evidence<'a> {
    pub fn new(targets: &'a [f64]) -> Self {
        let square = || Dense::zeros(targets.len(), targets.len());
        Self { targets, matrix: None, slopes: square(), room: square() }
    }

    /// Its value up to a constant, and its gradient in the logs of the lengths and then of the noise.
    pub fn at(&mut self, points: &Scaled, noise: f64) -> Option<(f64, Vec<f64>)> {
        let count = self.targets.len();
        let mut matrix = self.matrix.take().unwrap_or_else(|| Dense::zeros(count, count));
        with_simd!(_simd => for row in 0..count {
            let entries = &mut matrix.row_mut(row)[..=row];
            points.squares(points, row, entries);
            for (entry, slope) in entries.iter_mut().zip(self.slopes.row_mut(row)) {
                (*entry, *slope) = matern(*entry);
            }
            entries[row] += noise + JITTER;
        });
        let factor = Cholesky::new(matrix)?;
        let weights = factor.solve(self.targets);
        let variance = dot(&weights, self.targets) / count as f64;
        let value = 0.5 * (count as f64 * libm::log(variance) + factor.log_determinant());
        let mut inverse = factor.into_inverse(&mut self.room);

        let (mut gradient, mut trace) = (vec![0.0; points.inputs.len()], 0.0);
        let mut gaps = vec![0.0; count];
        with_simd!(_simd => for row in 0..count {
            let (pulls, own) = (&mut inverse.row_mut(row)[..=row], weights[row] / variance);
            trace += pulls[row] - own * weights[row];
            for ((pull, weight), slope) in pulls.iter_mut().zip(&weights).zip(self.slopes.row(row)) {
                *pull = (*pull - own * weight) * slope;
            }
            for (total, values) in gradient.iter_mut().zip(&points.inputs) {
                let at = values[row];
                gaps[..=row].iter_mut().zip(values).for_each(|(gap, value)| *gap = (value - at) * (value - at));
                *total += dot(pulls, &gaps[..=row]);
            }
        });
        gradient.push(0.5 * trace * noise);
        self.matrix = Some(inverse);
        value.is_finite().then_some((value, gradient))
    }
}

/// Moves the logs of the lengths, then of the noise, towards their most probable values under
/// normal `priors`, each a mean and a deviation.
pub fn fit_lengths<'a>(
    minimiser: &mut Minimiser,
    points: impl Iterator<Item = &'a [f64]> + Clone,
    targets: &[f64],
    priors: &[(f64, f64)],
    most_calls: usize,
) {
    let (mut evidence, inputs) = (Evidence::new(targets), priors.len() - 1);
    minimiser.descend(most_calls, TOLERANCE, |logs| {
        let values: Vec<f64> = logs.iter().map(|&log| libm::exp(log)).collect();
        let (mut value, mut gradient) =
            evidence.at(&Scaled::new(points.clone(), &values[..inputs]), values[inputs])?;
        for ((slope, log), (centre, deviation)) in gradient.iter_mut().zip(logs).zip(priors) {
            let score = (log - centre) / deviation;
            value += 0.5 * score * score;
            *slope += score / deviation;
        }
        Some((value, gradient))
    });
}

/// A process of mean 0 that has seen some points.
pub struct Posterior {
    points: Scaled,
    lengths: Vec<f64>,
    factor: Cholesky,
    weights: Vec<f64>,
    variance: f64,
}

impl Posterior {
    /// `logs` are as [`fit_lengths`] leaves them.
    pub fn new(points: &[Vec<f64>], targets: &[f64], logs: &[f64]) -> Option<Self> {
        let mut lengths: Vec<f64> = logs.iter().map(|&log| libm::exp(log)).collect();
        let (noise, points) =
            (lengths.pop()?, Scaled::new(points.iter().map(Vec::as_slice), &lengths));
        let factor = Cholesky::new(points.covariance(1.0, noise + JITTER))?;
        let weights = factor.solve(targets);
        Some(Self {
            variance: dot(&weights, targets) / targets.len() as f64,
            points,
            lengths,
            factor,
            weights,
        })
    }

    /// The mean and the standard deviation.
    pub fn at(&self, point: &[f64]) -> (f64, f64) {
        let mut kernels = vec![0.0; self.weights.len()];
        self.points.kernel(&Scaled::new([point].into_iter(), &self.lengths), 0, &mut kernels);
        let unexplained = 1.0 - dot(&kernels, &self.factor.solve(&kernels));
        (dot(&kernels, &self.weights), (self.variance * unexplained.max(0.0)).sqrt())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::numeric::random::Seed;

    #[test]
    fn the_evidences_gradient_matches_finite_differences() {
        let mut stream = Seed(2).stream();
        let points: Vec<f64> = (0..2 * 23).map(|_| stream.normal()).collect();
        let targets: Vec<f64> =
            points.chunks(2).map(|point| libm::sin(point[0]) + 0.1 * stream.normal()).collect();
        let mut evidence = Evidence::new(&targets);
        let mut at = |logs: [f64; 3]| {
            evidence
                .at(&Scaled::new(points.chunks(2), &logs.map(libm::exp)[..2]), libm::exp(logs[2]))
                .unwrap()
        };
        let logs = [0.3, 1.0, -3.0];
        for (index, slope) in at(logs).1.into_iter().enumerate() {
            let moved = |step: f64| {
                std::array::from_fn(|other| logs[other] + if other == index { step } else { 0.0 })
            };
            assert!(
                ((at(moved(1e-5)).0 - at(moved(-1e-5)).0) / 2e-5 - slope).abs() < 1e-6,
                "{index}"
            );
        }
    }
}
