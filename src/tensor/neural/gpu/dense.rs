//! Layers and heads: `out[j] = Σₖ w[k][j] in[k]` per sample, where unit 0 of `in` is 1.
//!
//! A thread keeps a block of 4 × 4 sums in registers. Callers place the barriers.

use cubecl::prelude::*;

use super::tile::{Matrix, QUADS, Quad, THREADS, Tile, splat, total};

#[cube]
fn zeros() -> Array<Quad> {
    let mut sums = Array::<Quad>::new(4usize);
    #[unroll]
    for index in 0..4usize {
        sums[index] = splat(0.0f32);
    }
    sums
}

/// One quad of each of the four units from `first`, with zeros for those past `units`.
#[cube]
fn four_units(
    scratch: &mut [Quad],
    block: usize,
    first: usize,
    units: usize,
    quad: usize,
) -> Array<Quad> {
    let mut values = Array::<Quad>::new(4usize);
    #[unroll]
    for index in 0..4usize {
        let unit = first + index;
        values[index] = select(
            unit < units,
            scratch[block + unit.min(units - 1) * QUADS + quad],
            splat(0.0f32),
        );
    }
    values
}

/// From the first `units` inputs.
#[cube]
pub fn layer(
    state: &[Quad],
    scratch: &mut [Quad],
    tile: &Tile,
    matrix: &Matrix,
    units: usize,
    inputs: usize,
    outputs: usize,
) {
    for item in range_stepped(UNIT_POS as usize, matrix.columns.div_ceil(4) * QUADS, THREADS) {
        let (group, quad) = (item / QUADS, item % QUADS);
        let mut sums = zeros();
        for unit in 0..units {
            let values = scratch[inputs + unit * QUADS + quad];
            let weights = state[tile.weights + matrix.offset + unit * matrix.stride + group];
            #[unroll]
            for column in 0..4usize {
                sums[column] = fma(values, splat(weights.extract(column)), sums[column]);
            }
        }
        #[unroll]
        for column in 0..4usize {
            if 4 * group + column < matrix.columns {
                scratch[outputs + (4 * group + column) * QUADS + quad] = sums[column];
            }
        }
    }
}

/// Replaces the first `units` inputs, but for the leading 1, with the loss's gradient in them.
#[cube]
pub fn layer_backward(
    state: &[Quad],
    scratch: &mut [Quad],
    tile: &Tile,
    matrix: &Matrix,
    units: usize,
    inputs: usize,
    deltas: usize,
) {
    for item in range_stepped(UNIT_POS as usize, (units - 1).div_ceil(4) * QUADS, THREADS) {
        let (first, quad) = (1 + item / QUADS * 4, item % QUADS);
        let mut sums = zeros();
        for group in 0..matrix.columns.div_ceil(4) {
            let delta = four_units(scratch, deltas, 4 * group, matrix.columns, quad);
            #[unroll]
            for row in 0..4usize {
                let weights = state[tile.weights
                    + matrix.offset
                    + (first + row).min(units - 1) * matrix.stride
                    + group];
                #[unroll]
                for column in 0..4usize {
                    sums[row] = fma(delta[column], splat(weights.extract(column)), sums[row]);
                }
            }
        }
        #[unroll]
        for row in 0..4usize {
            if first + row < units {
                scratch[inputs + (first + row) * QUADS + quad] = sums[row];
            }
        }
    }
}

/// Adds `Σ in[k] delta[j]` over the samples to the gradient of `w[k][j]`, for the first `units` k.
#[cube]
pub fn layer_gradient(
    scratch: &mut [Quad],
    tile: &Tile,
    matrix: &Matrix,
    units: usize,
    inputs: usize,
    deltas: usize,
) {
    let (row_groups, groups) = (units.div_ceil(4), matrix.columns.div_ceil(4));
    // Neighbouring threads cover a patch 8 groups wide, each starting at another quad, so that
    // together they touch few cache lines and distinct banks.
    for item in
        range_stepped(UNIT_POS as usize, groups.div_ceil(QUADS) * row_groups * QUADS, THREADS)
    {
        let first = item / QUADS % row_groups * 4;
        let group = item / QUADS / row_groups * QUADS + item % QUADS;
        if group < groups {
            let mut sums = zeros();
            for turn in 0..QUADS {
                let quad = (turn + item) % QUADS;
                let values = four_units(scratch, inputs, first, units, quad);
                let delta = four_units(scratch, deltas, 4 * group, matrix.columns, quad);
                #[unroll]
                for lane in 0..4usize {
                    let mut across = splat(0.0f32);
                    #[unroll]
                    for column in 0..4usize {
                        across.insert(column, delta[column].extract(lane));
                    }
                    #[unroll]
                    for row in 0..4usize {
                        sums[row] = fma(across, splat(values[row].extract(lane)), sums[row]);
                    }
                }
            }
            #[unroll]
            for row in 0..4usize {
                if first + row < units {
                    scratch
                        [tile.gradient + matrix.offset + (first + row) * matrix.stride + group] +=
                        sums[row];
                }
            }
        }
    }
}

#[cube]
pub fn head_weight(state: &[Quad], tile: &Tile, head: &Matrix, unit: usize) -> Quad {
    splat(state[tile.weights + head.offset + unit / 4].extract_dynamic(unit % 4))
}

/// Writes the network's output, and ends on a barrier.
#[cube]
pub fn head_forward(
    state: &[Quad],
    scratch: &mut [Quad],
    tile: &Tile,
    head: &Matrix,
    inputs: usize,
) {
    let mut parts = Shared::<[Quad]>::new_slice(THREADS);
    let thread = UNIT_POS as usize;
    let mut part = splat(0.0f32);
    for item in range_stepped(thread, head.columns * QUADS, THREADS) {
        part = fma(scratch[inputs + item], head_weight(state, tile, head, item / QUADS), part);
    }
    parts[thread] = part;
    sync_cube();
    if thread < QUADS {
        let mut sum = splat(0.0f32);
        for other in range_stepped(thread, THREADS, QUADS) {
            sum += parts[other];
        }
        scratch[tile.output + thread] = sum;
    }
    sync_storage();
}

#[cube]
pub fn head_gradient(scratch: &mut [Quad], tile: &Tile, head: &Matrix, inputs: usize) {
    for group in range_stepped(UNIT_POS as usize, head.columns.div_ceil(4), THREADS) {
        let mut sums = zeros();
        for turn in 0..QUADS {
            let quad = (turn + group) % QUADS;
            let values = four_units(scratch, inputs, 4 * group, head.columns, quad);
            #[unroll]
            for unit in 0..4usize {
                sums[unit] = fma(values[unit], scratch[tile.output + quad], sums[unit]);
            }
        }
        let mut slopes = splat(0.0f32);
        #[unroll]
        for unit in 0..4usize {
            slopes.insert(unit, total(sums[unit]));
        }
        scratch[tile.gradient + head.offset + group] += slopes;
    }
}

/// The loss's gradient in quad `item` of the head's inputs after the leading 1.
#[cube]
pub fn head_delta(
    state: &[Quad],
    scratch: &mut [Quad],
    tile: &Tile,
    head: &Matrix,
    item: usize,
) -> Quad {
    scratch[tile.output + item % QUADS] * head_weight(state, tile, head, 1 + item / QUADS)
}
