//! Levenberg-Marquardt for a small feedforward network, on the host in f64.
//!
//! An epoch is one step on all training rows: `Δw = (JᵀJ + μI)⁻¹ Jᵀe`, with the damping μ raised
//! tenfold until the loss falls and lowered tenfold when it has (Hagan and Menhaj 1994).

use rayon::prelude::*;

use crate::Result;
use crate::numeric::cholesky::{Cholesky, Dense};
use crate::numeric::stats::dot;
use crate::tensor::{Activation, Epoch, Form, Losses, Network, Trained, Trainee, Trainer};

/// A step solves a system of this size, at most.
pub(super) const MOST_WEIGHTS: usize = 2000;

const FIRST_DAMPING: f64 = 1.0;
const MOST_DAMPING: f64 = 1e10;
/// Rows of the Jacobian that are held at once.
const CHUNK: usize = 256;

/// The value and the slope.
fn activate(activation: Activation, z: f64) -> (f64, f64) {
    match activation {
        Activation::Relu => (z.max(0.0), f64::from(z > 0.0)),
        Activation::Tanh => {
            let value = libm::tanh(z);
            (value, 1.0 - value * value)
        }
        Activation::Silu => {
            let gate = 1.0 / (1.0 + libm::exp(-z));
            (z * gate, gate + z * gate * (1.0 - gate))
        }
    }
}

/// The output for one sample. If `jacobian` is given, also its slope in each weight. Weights are
/// the matrices' entries in order, without padding.
fn evaluate(
    network: &Network,
    weights: &[f64],
    inputs: &[f32],
    jacobian: Option<&mut [f64]>,
) -> f64 {
    let Form::Ann { activation } = network.form else {
        unreachable!("only ann offers this optimiser")
    };
    let layers = &network.matrices[..network.matrices.len() - 1];
    let mut values = vec![
        [1.0].into_iter().chain(inputs.iter().map(|&input| f64::from(input))).collect::<Vec<f64>>(),
    ];
    let (mut slopes, mut start) = (Vec::new(), 0);
    for (index, layer) in layers.iter().enumerate() {
        let mut sums = vec![0.0; layer.columns];
        for (input, row) in values[index].iter().zip(weights[start..].chunks(layer.columns)) {
            sums.iter_mut().zip(row).for_each(|(sum, weight)| *sum += input * weight);
        }
        let (activated, own): (Vec<f64>, Vec<f64>) =
            sums.into_iter().map(|z| activate(activation, z)).unzip();
        values.push([vec![1.0], activated].concat());
        slopes.push(own);
        start += layer.rows * layer.columns;
    }
    let output = dot(&values[layers.len()], &weights[start..]);
    let Some(jacobian) = jacobian else { return output };
    jacobian[start..].copy_from_slice(&values[layers.len()]);
    let mut upstream = weights[start + 1..].to_vec();
    for (index, layer) in layers.iter().enumerate().rev() {
        start -= layer.rows * layer.columns;
        let deltas: Vec<f64> = upstream.iter().zip(&slopes[index]).map(|(a, b)| a * b).collect();
        for (input, row) in values[index].iter().zip(jacobian[start..].chunks_mut(layer.columns)) {
            row.iter_mut().zip(&deltas).for_each(|(entry, delta)| *entry = input * delta);
        }
        upstream = weights[start..]
            .chunks(layer.columns)
            .take(layer.rows)
            .skip(1)
            .map(|row| dot(row, &deltas))
            .collect();
    }
    output
}

struct Pupil {
    trainee: Trainee,
    weights: Vec<f64>,
    damping: f64,
    best: Option<(f64, Vec<f64>)>,
}

impl Pupil {
    fn squared_error(&self, weights: &[f64], rows: &[u32]) -> f64 {
        let error = |&row: &u32| {
            let (inputs, target) = self.trainee.samples.row(row as usize);
            evaluate(&self.trainee.network, weights, inputs, None) - f64::from(target)
        };
        rows.iter().map(error).map(|error| error * error).sum()
    }

    /// The lower triangle of `[J e]ᵀ[J e]` over the training rows.
    fn normal_equations(&self) -> Dense {
        let count = self.weights.len();
        let (mut gram, mut slopes) = (Dense::zeros(count + 1, count + 1), vec![0.0; count + 1]);
        for rows in self.trainee.train.chunks(CHUNK) {
            let mut chunk = Dense::zeros(count + 1, rows.len());
            for (place, &row) in rows.iter().enumerate() {
                let (inputs, target) = self.trainee.samples.row(row as usize);
                slopes[count] = f64::from(target)
                    - evaluate(
                        &self.trainee.network,
                        &self.weights,
                        inputs,
                        Some(&mut slopes[..count]),
                    );
                slopes
                    .iter()
                    .enumerate()
                    .for_each(|(weight, &slope)| chunk.row_mut(weight)[place] = slope);
            }
            chunk.add_gram(&mut gram);
        }
        gram
    }

    /// Returns the squared error that it leaves. Weight decay is an L2 penalty beside that sum.
    fn step(&mut self) -> f64 {
        let (gram, count, decay) = (
            self.normal_equations(),
            self.weights.len(),
            f64::from(self.trainee.settings.weight_decay),
        );
        let pull: Vec<f64> = gram
            .row(count)
            .iter()
            .zip(&self.weights)
            .map(|(pull, weight)| pull - decay * weight)
            .collect();
        let before = gram.row(count)[count];
        while self.damping < MOST_DAMPING {
            let mut damped = Dense::zeros(count, count);
            for row in 0..count {
                damped.row_mut(row).copy_from_slice(&gram.row(row)[..count]);
                damped.row_mut(row)[row] += self.damping + decay;
            }
            if let Some(factor) = Cholesky::new(damped) {
                let moved: Vec<f64> = factor
                    .solve(&pull)
                    .iter()
                    .zip(&self.weights)
                    .map(|(step, weight)| weight + step)
                    .collect();
                let after = self.squared_error(&moved, &self.trainee.train);
                if after + decay * dot(&moved, &moved)
                    < before + decay * dot(&self.weights, &self.weights)
                {
                    (self.weights, self.damping) = (moved, (self.damping / 10.0).max(1e-12));
                    return after;
                }
            }
            self.damping *= 10.0;
        }
        before
    }

    fn epoch(&mut self) -> Losses {
        let train = self.step() / self.trainee.train.len() as f64;
        let valid = self.squared_error(&self.weights, &self.trainee.valid)
            / self.trainee.valid.len().max(1) as f64;
        let improved =
            !self.trainee.valid.is_empty() && self.best.as_ref().is_none_or(|best| valid < best.0);
        if improved {
            self.best = Some((valid, self.weights.clone()));
        }
        Losses { train: train as f32, valid: valid as f32, improved }
    }
}

pub(super) struct Marquardt(Vec<Pupil>);

fn entries(network: &Network) -> impl Iterator<Item = usize> {
    network.matrices.iter().flat_map(|matrix| matrix.entries())
}

impl Marquardt {
    pub fn new(trainees: Vec<Trainee>) -> Self {
        let enrol = |trainee: Trainee| {
            let weights =
                entries(&trainee.network).map(|at| f64::from(trainee.weights[at])).collect();
            Pupil { trainee, weights, damping: FIRST_DAMPING, best: None }
        };
        Self(trainees.into_iter().map(enrol).collect())
    }
}

impl Trainer for Marquardt {
    fn run(&mut self, epochs: &[Epoch]) -> Result<Vec<Losses>> {
        let is_ordered =
            |index: usize| epochs.binary_search_by_key(&index, |epoch| epoch.trainee).is_ok();
        Ok(self
            .0
            .par_iter_mut()
            .enumerate()
            .filter(|(index, _)| is_ordered(*index))
            .map(|(_, pupil)| pupil.epoch())
            .collect())
    }

    fn finish(&mut self) -> Result<Vec<Trained>> {
        let read = |pupil: &Pupil| {
            let (kept, mut weights) = (
                pupil.best.as_ref().map_or(&pupil.weights, |best| &best.1),
                pupil.trainee.weights.clone(),
            );
            entries(&pupil.trainee.network)
                .zip(kept)
                .for_each(|(at, &weight)| weights[at] = weight as f32);
            Trained { weights, momentum: Vec::new() }
        };
        Ok(self.0.iter().map(read).collect())
    }
}
