//! A member's networks, with the preprocessing that they share.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Blueprint;
use crate::data::{Encoder, Inputs};
use crate::models::{Gradients, Params, State, Values};
use crate::numeric::stats::{mean, variance};
use crate::tensor::{self, Network, Query, Samples};

/// Networks learn the target's standard score.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct TargetScale {
    pub centre: f64,
    pub spread: f64,
}

impl TargetScale {
    pub fn fit(targets: &[f64]) -> Self {
        Self { centre: mean(targets), spread: variance(targets).sqrt() }
    }

    pub fn score(self, target: f64) -> f32 {
        if self.spread > 0.0 { ((target - self.centre) / self.spread) as f32 } else { 0.0 }
    }
}

#[derive(Clone)]
pub(super) struct Ensemble {
    pub encoder: Arc<Encoder>,
    pub target: TargetScale,
    pub network: Arc<Network>,
    /// Per network.
    pub weights: Vec<Vec<f32>>,
    /// The R² of the networks against their teachers, if they had any.
    pub fidelity: Option<f64>,
}

impl Ensemble {
    /// Encodes rows, with `target` giving the score of each by its position.
    pub fn samples(
        &self,
        inputs: &Inputs,
        rows: &[usize],
        target: impl Fn(usize) -> f32,
    ) -> Arc<Samples> {
        const BLOCK: usize = 256;
        let mut block = Vec::new();
        Arc::new(Samples::new(rows.len(), self.network.inputs, |position, slots| {
            if position % BLOCK == 0 {
                block =
                    self.encoder.matrix(inputs, &rows[position..rows.len().min(position + BLOCK)]);
            }
            let own = &block[position % BLOCK * slots.len()..];
            slots.iter_mut().zip(own).for_each(|(slot, &value)| *slot = value as f32);
            target(position)
        }))
    }

    pub fn input_gradients(&self, inputs: &Inputs, rows: &[usize]) -> crate::Result<Gradients> {
        let (samples, scale) =
            (self.samples(inputs, rows, |_| 0.0), self.target.spread / self.weights.len() as f64);
        let mut slots = vec![0.0; rows.len() * self.network.inputs];
        for weights in &self.weights {
            let own = tensor::input_gradients(&Query {
                network: self.network.clone(),
                weights,
                samples: samples.clone(),
            })?;
            slots.iter_mut().zip(own).for_each(|(sum, slope)| *sum += scale * f64::from(slope));
        }
        Ok(rows
            .iter()
            .zip(slots.chunks(self.network.inputs))
            .map(|(&row, slots)| self.encoder.pull_back(inputs, row, slots))
            .collect())
    }

    /// Each matrix is saved as `[networks, rows, columns]`, without the kernels' padding.
    pub fn save(&self, state: State) -> State {
        let state =
            state.with_detail("encoder", &*self.encoder).with_detail("target", &self.target);
        self.network.matrices.iter().fold(state, |state, matrix| {
            let values = self
                .weights
                .iter()
                .flat_map(|weights| matrix.entries().map(|at| weights[at]))
                .collect();
            state.with_array(
                &matrix.name,
                &[self.weights.len(), matrix.rows, matrix.columns],
                Values::F32(values),
            )
        })
    }

    pub fn load(
        state: &State,
        params: &Params,
        columns: usize,
        blueprint: Blueprint,
    ) -> Result<Self, String> {
        let (encoder, count) = (state.encoder(columns)?, params.count("ensemble"));
        let network = (blueprint.network)(params, &encoder);
        // Shapes are checked before anything is allocated on the hyperparameters' word.
        let arrays = network
            .matrices
            .iter()
            .map(|matrix| state.f32s(&matrix.name, &[count, matrix.rows, matrix.columns]));
        let arrays: Vec<&[f32]> = arrays.collect::<Result<_, _>>()?;
        let mut weights = vec![vec![0.0; network.size()]; count];
        for (matrix, values) in network.matrices.iter().zip(arrays) {
            for (weights, own) in
                weights.iter_mut().zip(values.chunks(matrix.rows * matrix.columns))
            {
                matrix.entries().zip(own).for_each(|(at, &value)| weights[at] = value);
            }
        }
        Ok(Self {
            encoder: Arc::new(encoder),
            target: state.detail("target")?,
            network: Arc::new(network),
            weights,
            fidelity: None,
        })
    }
}
