//! Up to 32 samples on their way through a network.
//!
//! Activations are stored by unit, with the samples along the lanes: unit u of a block is its
//! lines `u span..(u + 1) span`. So a layer of any width wastes no lane.

use fearless_simd::{f32x8, prelude::*, u32x16};

use super::lanes::{LANES, Line, Vector, floats_mut, mix};
use super::product::transpose;
use crate::numeric::simd::vectorized;
use crate::tensor::neural::counter::{STEP, drop_threshold};
use crate::tensor::neural::network::{PAD, TILE};
use crate::tensor::{Matrix, Network};

/// Lines that a unit takes at most.
pub(super) const SPAN: usize = TILE / LANES;

/// One value per sample of a tile.
pub(super) type Outputs = [Line; SPAN];

pub(super) struct Tile<'a, S: Simd> {
    pub simd: S,
    pub network: &'a Network,
    pub weights: &'a [f32],
    pub rows: usize,
    pub span: usize,
    /// The units 1, inputs and target.
    pub sample: &'a [Line],
    pub dropout: Option<Masks<S>>,
}

/// Where a backward pass adds its gradient, and its room to transpose.
pub(super) struct Gradient<'a> {
    pub weights: &'a mut [f32],
    pub transposed: &'a mut [Line],
}

#[derive(Clone, Copy)]
pub(super) struct Masks<S: Simd> {
    keys: [u32x16<S>; SPAN],
    threshold: u32,
    scale: f32,
}

impl<S: Simd> Masks<S> {
    /// For the samples from `position` on, as [`crate::tensor::neural::counter::sample_key`] keys them.
    #[inline(always)]
    pub fn new(simd: S, rate: f32, epoch_key: u32, position: usize) -> Option<Self> {
        if rate == 0.0 {
            return None;
        }
        let mut keys = [u32x16::splat(simd, 0); SPAN];
        for (line, keys) in keys.iter_mut().enumerate() {
            let positions = u32x16::from_fn(simd, |lane| (position + line * LANES + lane) as u32);
            *keys = mix(positions * STEP + !epoch_key);
        }
        Some(Self { keys, threshold: drop_threshold(rate), scale: 1.0 / (1.0 - rate) })
    }

    /// The factors of one line of a unit: 0 where it is dropped.
    #[inline(always)]
    pub fn factors(&self, simd: S, unit: usize, line: usize) -> Vector<S> {
        let draws = mix(self.keys[line] + (unit as u32).wrapping_mul(STEP));
        draws
            .simd_ge(self.threshold)
            .select(Vector::splat(simd, self.scale), Vector::splat(simd, 0.0))
    }
}

impl<S: Simd> Tile<'_, S> {
    #[inline(always)]
    pub fn matrix(&self, matrix: &Matrix) -> &[f32] {
        &self.weights[matrix.range()]
    }

    /// Applies dropout to a block whose units are numbered from `first`.
    #[inline(always)]
    pub fn drop_out(&self, block: &mut [Line], first: usize) {
        let Some(masks) = &self.dropout else { return };
        for (unit, lines) in block.chunks_exact_mut(self.span).enumerate() {
            for (line, values) in lines.iter_mut().enumerate() {
                values.set(values.get(self.simd) * masks.factors(self.simd, first + unit, line));
            }
        }
    }
}

/// Turns the listed samples into a block of `stride` units. Lanes past the last repeat it.
#[inline(never)]
pub(super) fn gather<S: Simd>(
    simd: S,
    samples: &[f32],
    stride: usize,
    rows: &[u32],
    block: &mut [Line],
) {
    let lanes = rows.len().next_multiple_of(LANES);
    let block = floats_mut(block);
    vectorized!(simd, {
        for lane in (0..lanes).step_by(PAD) {
            let mut sources: [&[[f32; PAD]]; PAD] = [&[]; PAD];
            for (offset, source) in sources.iter_mut().enumerate() {
                let row = rows[(lane + offset).min(rows.len() - 1)] as usize;
                *source = samples[row * stride..][..stride].as_chunks().0;
            }
            for (group, units) in block.chunks_exact_mut(PAD * lanes).take(stride / PAD).enumerate()
            {
                let mut square = [f32x8::splat(simd, 0.0); PAD];
                for (values, source) in square.iter_mut().zip(sources) {
                    *values = f32x8::load_array_ref(simd, &source[group]);
                }
                for (unit, values) in transpose(square).into_iter().enumerate() {
                    values.store_slice(&mut units[unit * lanes + lane..][..PAD]);
                }
            }
        }
    });
}
