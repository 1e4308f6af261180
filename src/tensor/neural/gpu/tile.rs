//! A workgroup's view of its tile, and the elementwise functions on it.
//!
//! Activations are stored by unit as on the CPU: unit u of a block is the [`QUADS`] quads from
//! `block + u QUADS`. They live in a storage buffer, since 16 KiB of shared memory would hold no
//! LSTM, so stages are parted by `sync_storage`.

use cubecl::prelude::*;

use super::table::{COLUMNS, MATRIX_FIELDS, OFFSET, ROWS, STRIDE};
use crate::tensor::neural::counter::{FACTORS, ROUNDS, STEP};
use crate::tensor::neural::network::{TANH_ABOVE, TANH_BELOW, TANH_LIMIT, TILE};

pub type Quad = Vector<f32, Const<4>>;

pub const THREADS: usize = 128;
pub const QUADS: usize = TILE / 4;
/// Quads that open a slice's scratch: the output or its gradient, the squared errors, the tally.
pub const HEADER: usize = 3 * QUADS;

#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
pub struct Tile {
    /// Where the network's matrices are described, and how many are embeddings and layers.
    pub matrices: usize,
    pub embeddings: usize,
    pub layers: usize,
    /// The activation, the steps or the depth.
    pub variant: usize,
    /// In the state.
    pub weights: usize,
    /// In the scratch.
    pub output: usize,
    pub gradient: usize,
    pub sample: usize,
    pub activations: usize,
    /// Dropout: the epoch's key, the first sample's position, and a threshold of 0 for none.
    pub key: u32,
    pub position: u32,
    pub threshold: u32,
    pub scale: f32,
}

#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
pub struct Matrix {
    pub offset: usize,
    pub stride: usize,
    pub rows: usize,
    pub columns: usize,
}

#[cube]
pub fn matrix(table: &[u32], tile: &Tile, index: usize) -> Matrix {
    let at = tile.matrices + index * MATRIX_FIELDS;
    Matrix {
        offset: table[at + OFFSET] as usize,
        stride: table[at + STRIDE] as usize,
        rows: table[at + ROWS] as usize,
        columns: table[at + COLUMNS] as usize,
    }
}

#[cube]
pub fn splat(value: f32) -> Quad {
    Vector::new(value)
}

#[cube]
pub fn total(values: Quad) -> f32 {
    (values.extract(0usize) + values.extract(1usize))
        + (values.extract(2usize) + values.extract(3usize))
}

#[cube]
pub fn tanh(x: Quad) -> Quad {
    let x = x.clamp(splat(comptime!(-TANH_LIMIT)), splat(TANH_LIMIT));
    let square = x * x;
    x * cubic(square, comptime!(TANH_ABOVE.map(f32::to_bits)))
        / cubic(square, comptime!(TANH_BELOW.map(f32::to_bits)))
}

/// `1 + c₀x + c₁x² + c₂x³`.
#[cube]
fn cubic(x: Quad, #[comptime] coefficients: [u32; 3]) -> Quad {
    let inner = fma(
        x,
        splat(comptime!(f32::from_bits(coefficients[2]))),
        splat(comptime!(f32::from_bits(coefficients[1]))),
    );
    fma(fma(inner, x, splat(comptime!(f32::from_bits(coefficients[0])))), x, splat(1.0f32))
}

#[cube]
pub fn sigmoid(x: Quad) -> Quad {
    fma(tanh(x * splat(0.5f32)), splat(0.5f32), splat(0.5f32))
}

// The next three follow `counter`, in arithmetic that wraps.

#[cube]
fn mix(x: u32) -> u32 {
    let once = (x ^ (x >> 16)) * comptime!(FACTORS[0]);
    let twice = (once ^ (once >> 15)) * comptime!(FACTORS[1]);
    twice ^ (twice >> 15)
}

#[cube]
fn draw(key: u32, index: u32) -> u32 {
    mix(key + index * STEP)
}

/// The item at a position of the epoch's shuffle of `rows` items.
#[cube]
pub fn shuffled(key: u32, position: u32, rows: u32, bits: u32, highs: u32) -> u32 {
    let mask = (1u32 << bits) - 1;
    let mut cell = position;
    loop {
        let mut high = cell >> bits;
        let mut low = cell & mask;
        for round in 0..ROUNDS {
            low ^= mix(draw(key, 2 * round) ^ high) & mask;
            high = (high + (((mix(draw(key, 2 * round + 1) ^ low) >> 16) * highs) >> 16)) % highs;
        }
        cell = (high << bits) | low;
        if cell < rows {
            break;
        }
    }
    cell
}

/// The dropout factors of quad `item` of a block whose units are numbered from `first`.
#[cube]
pub fn mask(tile: &Tile, first: usize, item: usize) -> Quad {
    let mut factors = splat(1.0f32);
    if tile.threshold > 0 {
        #[unroll]
        for lane in 0..4usize {
            let key =
                draw(tile.key ^ 0xffff_ffffu32, tile.position + (item % QUADS * 4 + lane) as u32);
            let kept = draw(key, (first + item / QUADS) as u32) >= tile.threshold;
            factors.insert(lane, select(kept, tile.scale, 0.0f32));
        }
    }
    factors
}

/// Sets `units` units to one value.
#[cube]
pub fn fill(scratch: &mut [Quad], block: usize, units: usize, value: f32) {
    for item in range_stepped(UNIT_POS as usize, units * QUADS, THREADS) {
        scratch[block + item] = splat(value);
    }
}
