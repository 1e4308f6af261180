//! The stacked LSTM, with the formula and scratch of `cpu::lstm`, but for the order of its parts:
//! the head's inputs, the frames, and then the embeddings' inputs.

use cubecl::prelude::*;

use super::dense::{
    head_delta, head_forward, head_gradient, layer, layer_backward, layer_gradient,
};
use super::tile::{QUADS, Quad, THREADS, Tile, fill, mask, matrix, sigmoid, splat, tanh};

/// One layer's frames, in quads.
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
struct Frames {
    start: usize,
    length: usize,
    /// Of `[1, below]`, which is where `h` starts.
    fresh: usize,
    /// Of `h`.
    state: usize,
}

/// `index` may be the number of layers, which gives the end of the last.
#[cube]
fn frames(table: &[u32], tile: &Tile, index: usize) -> Frames {
    let first = matrix(table, tile, tile.embeddings);
    let state = first.columns / 4 * QUADS;
    let (bottom, above) = (first.rows * QUADS + 6 * state, QUADS + 8 * state);
    let before = select(index == 0, 0usize, bottom + (index.max(1) - 1) * above);
    let length = select(index == 0, bottom, above);
    Frames {
        start: tile.activations + QUADS + state + (tile.variant + 1) * before,
        length,
        fresh: length - 7 * state,
        state,
    }
}

/// Where a step's `h` lies. Its `c`, gates and `tanh c'` follow.
#[cube]
fn hidden_at(frames: &Frames, step: usize) -> usize {
    frames.start + step * frames.length + frames.fresh
}

/// Writes the first layer's tokens.
#[cube]
fn embed(table: &[u32], state: &[Quad], scratch: &mut [Quad], tile: &Tile) {
    let bottom = frames(table, tile, 0usize);
    let columns = frames(table, tile, tile.layers).start;
    if tile.embeddings == 0 {
        for item in range_stepped(UNIT_POS as usize, tile.variant * QUADS, THREADS) {
            scratch[bottom.start + item / QUADS * bottom.length + QUADS + item % QUADS] =
                scratch[tile.sample + QUADS + item];
        }
    }
    let mut passed = 0usize;
    for step in 0..tile.embeddings {
        let embedding = matrix(table, tile, step);
        for item in range_stepped(UNIT_POS as usize, embedding.rows * QUADS, THREADS) {
            let input = scratch[tile.sample + passed - step * QUADS + item];
            scratch[columns + passed + item] = select(item < QUADS, splat(1.0f32), input);
        }
        passed += embedding.rows * QUADS;
    }
    sync_storage();
    let mut column = columns;
    for step in 0..tile.embeddings {
        let embedding = matrix(table, tile, step);
        layer(
            state,
            scratch,
            tile,
            &embedding,
            embedding.rows,
            column,
            bottom.start + step * bottom.length + QUADS,
        );
        column += embedding.rows * QUADS;
    }
}

/// Gives a layer or the head its inputs: 1, and a step's `h'` of layer `index` after dropout.
#[cube]
fn hand_up(
    scratch: &mut [Quad],
    tile: &Tile,
    lower: &Frames,
    index: usize,
    step: usize,
    inputs: usize,
) {
    for item in range_stepped(UNIT_POS as usize, lower.state, THREADS) {
        let kept = mask(tile, (index * tile.variant + step) * (lower.state / QUADS), item);
        scratch[inputs + QUADS + item] = scratch[hidden_at(lower, step + 1) + item] * kept;
    }
}

#[cube]
pub fn forward(table: &[u32], state: &[Quad], scratch: &mut [Quad], tile: &Tile) {
    let steps = tile.variant;
    embed(table, state, scratch, tile);
    fill(scratch, tile.activations, 1usize, 1.0f32);
    for index in 0..tile.layers {
        let weights = matrix(table, tile, tile.embeddings + index);
        let own = frames(table, tile, index);
        let upper = frames(table, tile, index + 1);
        let (size, is_top) = (own.state, index + 1 == tile.layers);
        fill(scratch, hidden_at(&own, 0usize) + size, size / QUADS, 0.0f32);
        for item in range_stepped(UNIT_POS as usize, steps * QUADS, THREADS) {
            scratch[own.start + item / QUADS * own.length + item % QUADS] = splat(1.0f32);
        }
        sync_storage();
        for step in 0..steps {
            let hidden = hidden_at(&own, step);
            let units = select(step == 0, own.fresh / QUADS, weights.rows);
            layer(state, scratch, tile, &weights, units, hidden - own.fresh, hidden + 2 * size);
            sync_storage();
            for item in range_stepped(UNIT_POS as usize, size, THREADS) {
                let at = hidden + item;
                let input = sigmoid(scratch[at + 2 * size]);
                let forget = sigmoid(scratch[at + 3 * size]);
                let candidate = tanh(scratch[at + 4 * size]);
                let expose = sigmoid(scratch[at + 5 * size]);
                let cell = fma(forget, scratch[at + size], input * candidate);
                let squashed = tanh(cell);
                scratch[at + 2 * size] = input;
                scratch[at + 3 * size] = forget;
                scratch[at + 4 * size] = candidate;
                scratch[at + 5 * size] = expose;
                scratch[at + 6 * size] = squashed;
                scratch[at + own.length] = expose * squashed;
                scratch[at + own.length + size] = cell;
            }
            // A thread reads back only what it has just written, so no barrier is needed first.
            if !is_top || step + 1 == steps {
                hand_up(
                    scratch,
                    tile,
                    &own,
                    index,
                    step,
                    select(is_top, tile.activations, upper.start + step * upper.length),
                );
            }
            sync_storage();
        }
    }
    head_forward(
        state,
        scratch,
        tile,
        &matrix(table, tile, tile.embeddings + tile.layers),
        tile.activations,
    );
}

#[cube]
pub fn backward(table: &[u32], state: &[Quad], scratch: &mut [Quad], tile: &Tile) {
    let (steps, one) = (tile.variant, splat(1.0f32));
    let head = matrix(table, tile, tile.embeddings + tile.layers);
    head_gradient(scratch, tile, &head, tile.activations);
    for done in 0..tile.layers {
        let index = tile.layers - 1 - done;
        let weights = matrix(table, tile, tile.embeddings + index);
        let own = frames(table, tile, index);
        let upper = frames(table, tile, index + 1);
        let size = own.state;
        for later in 0..steps {
            let step = steps - 1 - later;
            let hidden = hidden_at(&own, step);
            for item in range_stepped(UNIT_POS as usize, size, THREADS) {
                let at = hidden + item;
                let mut output = splat(0.0f32);
                let mut carried = splat(0.0f32);
                if done > 0 {
                    output = scratch[upper.start + step * upper.length + QUADS + item];
                } else if later == 0 {
                    output = head_delta(state, scratch, tile, &head, item);
                }
                output *= mask(tile, (index * steps + step) * (size / QUADS), item);
                if later > 0 {
                    output += scratch[at + own.length];
                    carried = scratch[at + own.length + size];
                }
                let (input, forget) = (scratch[at + 2 * size], scratch[at + 3 * size]);
                let (candidate, expose) = (scratch[at + 4 * size], scratch[at + 5 * size]);
                let (cell, squashed) = (scratch[at + size], scratch[at + 6 * size]);
                let delta = fma(output * expose, one - squashed * squashed, carried);
                scratch[at + size] = delta * forget;
                scratch[at + 2 * size] = delta * input * candidate * (one - input);
                scratch[at + 3 * size] = delta * forget * cell * (one - forget);
                scratch[at + 4 * size] = delta * input * (one - candidate * candidate);
                scratch[at + 5 * size] = output * expose * squashed * (one - expose);
            }
            sync_storage();
            let units = select(step == 0, own.fresh / QUADS, weights.rows);
            layer_gradient(scratch, tile, &weights, units, hidden - own.fresh, hidden + 2 * size);
            sync_storage();
            layer_backward(
                state,
                scratch,
                tile,
                &weights,
                units,
                hidden - own.fresh,
                hidden + 2 * size,
            );
            sync_storage();
        }
    }
    let bottom = frames(table, tile, 0usize);
    let mut column = frames(table, tile, tile.layers).start;
    for step in 0..tile.embeddings {
        let embedding = matrix(table, tile, step);
        layer_gradient(
            scratch,
            tile,
            &embedding,
            embedding.rows,
            column,
            bottom.start + step * bottom.length + QUADS,
        );
        column += embedding.rows * QUADS;
    }
}
