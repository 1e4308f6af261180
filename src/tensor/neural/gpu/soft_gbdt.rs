//! Soft oblivious trees, as `cpu::soft_gbdt` defines them.
//!
//! The scratch holds the gates, their slopes, and the head's inputs: 1, then each leaf's share of
//! the sample. A thread takes one quad through one tree. A node's share lies at its leftmost leaf,
//! and on the way back up its value lies at its right child's.

use cubecl::prelude::*;

use super::dense::{head_forward, head_gradient, head_weight, layer, layer_gradient};
use super::tile::{QUADS, Quad, THREADS, Tile, fill, mask, matrix, splat};

#[cube]
pub fn forward(table: &[u32], state: &[Quad], scratch: &mut [Quad], tile: &Tile) {
    let weights = matrix(table, tile, 0usize);
    let (depth, gates) = (tile.variant, tile.activations);
    let (trees, leaves) = (weights.columns / depth, 1usize << depth);
    let (slopes, shares) = (gates + weights.columns * QUADS, gates + 2 * weights.columns * QUADS);
    fill(scratch, shares, 1usize, 1.0f32);
    layer(state, scratch, tile, &weights, weights.rows, tile.sample, gates);
    sync_storage();
    for item in range_stepped(UNIT_POS as usize, trees * QUADS, THREADS) {
        let (tree, quad) = (item / QUADS, item % QUADS);
        let root = shares + (1 + tree * leaves) * QUADS + quad;
        scratch[root] = mask(tile, 0usize, item) / splat((trees as f32).sqrt());
        for level in 0..depth {
            let at = (tree * depth + level) * QUADS + quad;
            let u = (scratch[gates + at] + splat(0.5f32)).clamp(splat(0.0f32), splat(1.0f32));
            let gate = u * u * (splat(3.0f32) - splat(2.0f32) * u);
            scratch[gates + at] = gate;
            scratch[slopes + at] = splat(6.0f32) * u * (splat(1.0f32) - u);
            let half = (leaves >> (level + 1)) * QUADS;
            for node in 0..1usize << level {
                let left = root + 2 * node * half;
                let share = scratch[left];
                scratch[left + half] = share * gate;
                scratch[left] = share - share * gate;
            }
        }
    }
    sync_storage();
    head_forward(state, scratch, tile, &matrix(table, tile, 1usize), shares);
}

#[cube]
pub fn backward(table: &[u32], state: &[Quad], scratch: &mut [Quad], tile: &Tile) {
    let weights = matrix(table, tile, 0usize);
    let head = matrix(table, tile, 1usize);
    let (depth, gates) = (tile.variant, tile.activations);
    let (trees, leaves) = (weights.columns / depth, 1usize << depth);
    let (slopes, shares) = (gates + weights.columns * QUADS, gates + 2 * weights.columns * QUADS);
    head_gradient(scratch, tile, &head, shares);
    sync_storage();
    for item in range_stepped(UNIT_POS as usize, trees * QUADS, THREADS) {
        let (tree, quad) = (item / QUADS, item % QUADS);
        let first_leaf = 1 + tree * leaves;
        for height in 0..depth {
            let at = (tree * depth + depth - 1 - height) * QUADS + quad;
            let (gate, half) = (scratch[gates + at], QUADS << height);
            let mut sum = splat(0.0f32);
            for node in 0..leaves >> (height + 1) {
                let left = shares + first_leaf * QUADS + quad + 2 * node * half;
                let mut low = head_weight(state, tile, &head, first_leaf + 2 * node);
                let mut high = head_weight(state, tile, &head, first_leaf + 2 * node + 1);
                if height > 0 {
                    low = scratch[left + half / 2];
                    high = scratch[left + half + half / 2];
                }
                let share = scratch[left] + scratch[left + half];
                sum = fma(share, high - low, sum);
                scratch[left] = share;
                scratch[left + half] = fma(gate, high - low, low);
            }
            let delta = scratch[tile.output + quad];
            scratch[slopes + at] *= sum * delta;
        }
    }
    sync_storage();
    layer_gradient(scratch, tile, &weights, weights.rows, tile.sample, slopes);
}
