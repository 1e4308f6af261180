//! The feedforward network, with the formula and scratch of `cpu::ann`.

use cubecl::prelude::*;

use super::dense::{
    head_delta, head_forward, head_gradient, layer, layer_backward, layer_gradient,
};
use super::tile::{QUADS, Quad, THREADS, Tile, fill, mask, matrix, sigmoid, splat, tanh};
use crate::tensor::Activation;

const RELU: usize = Activation::Relu as usize;
const TANH: usize = Activation::Tanh as usize;

/// Where the inputs of layer `index` lie. Those of the head follow the last layer.
#[cube]
fn inputs_of(tile: &Tile, hidden: usize, index: usize) -> usize {
    select(
        index == 0,
        tile.sample,
        tile.activations + (index.max(1) - 1) * (1 + 2 * hidden) * QUADS,
    )
}

#[cube]
pub fn forward(table: &[u32], state: &[Quad], scratch: &mut [Quad], tile: &Tile) {
    let head = matrix(table, tile, tile.layers);
    let (hidden, one) = (head.columns - 1, splat(1.0f32));
    for index in 0..tile.layers {
        let weights = matrix(table, tile, index);
        let values = inputs_of(tile, hidden, index + 1) + QUADS;
        fill(scratch, values - QUADS, 1usize, 1.0f32);
        layer(state, scratch, tile, &weights, weights.rows, inputs_of(tile, hidden, index), values);
        sync_storage();
        for item in range_stepped(UNIT_POS as usize, hidden * QUADS, THREADS) {
            let mut value = scratch[values + item];
            let mut slope = select_many(value.greater_than(&splat(0.0f32)), one, splat(0.0f32));
            if tile.variant == RELU {
                value *= slope;
            } else if tile.variant == TANH {
                value = tanh(value);
                slope = one - value * value;
            } else {
                let gate = sigmoid(value);
                value *= gate;
                slope = fma(value, one - gate, gate);
            }
            let kept = mask(tile, index * hidden, item);
            scratch[values + item] = value * kept;
            scratch[values + hidden * QUADS + item] = slope * kept;
        }
        sync_storage();
    }
    head_forward(state, scratch, tile, &head, inputs_of(tile, hidden, tile.layers));
}

/// Each layer's deltas take the place of its slopes.
#[cube]
pub fn backward(table: &[u32], state: &[Quad], scratch: &mut [Quad], tile: &Tile) {
    let head = matrix(table, tile, tile.layers);
    let hidden = head.columns - 1;
    head_gradient(scratch, tile, &head, inputs_of(tile, hidden, tile.layers));
    for done in 0..tile.layers {
        let index = tile.layers - 1 - done;
        let weights = matrix(table, tile, index);
        let (inputs, values) =
            (inputs_of(tile, hidden, index), inputs_of(tile, hidden, index + 1) + QUADS);
        let deltas = values + hidden * QUADS;
        for item in range_stepped(UNIT_POS as usize, hidden * QUADS, THREADS) {
            let from_head = head_delta(state, scratch, tile, &head, item);
            let upstream = select(done == 0, from_head, scratch[values + item]);
            scratch[deltas + item] *= upstream;
        }
        sync_storage();
        layer_gradient(scratch, tile, &weights, weights.rows, inputs, deltas);
        if index > 0 {
            sync_storage();
            layer_backward(state, scratch, tile, &weights, weights.rows, inputs, deltas);
            sync_storage();
        }
    }
}
