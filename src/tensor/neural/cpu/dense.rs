//! Layers and heads: `out[j] = Σₖ w[k][j] in[k]` per sample, where unit 0 of `in` is 1.
//!
//! A block of inputs may be shorter than the matrix, which then leaves its last rows out.

use fearless_simd::{f32x8, prelude::*};

use super::lanes::{LANES, Line, Vector, floats, floats_mut};
use super::product::{Product, transpose};
use super::tile::{Gradient, Outputs, SPAN, Tile};
use crate::numeric::simd::vectorized;
use crate::tensor::Matrix;
use crate::tensor::neural::network::{PAD, TILE};

impl<S: Simd> Tile<'_, S> {
    #[inline(always)]
    fn units(&self, block: &[Line]) -> usize {
        if self.span == 1 { block.len() } else { block.len() / SPAN }
    }

    #[inline(always)]
    pub fn layer(&self, matrix: &Matrix, inputs: &[Line], outputs: &mut [Line]) {
        let lanes = self.span * LANES;
        Product {
            extents: [matrix.columns, lanes, self.units(inputs)],
            a: (self.matrix(matrix), [1, matrix.stride]),
            b: (floats(inputs), [lanes, LANES]),
            c: (floats_mut(outputs), lanes),
            add: false,
        }
        .run(self.simd);
    }

    /// Replaces the inputs from unit `first` on with the loss's gradient in them.
    #[inline(always)]
    pub fn layer_backward(
        &self,
        matrix: &Matrix,
        first: usize,
        deltas: &[Line],
        inputs: &mut [Line],
    ) {
        let lanes = self.span * LANES;
        Product {
            extents: [self.units(inputs) - first, lanes, matrix.columns],
            a: (&self.matrix(matrix)[first * matrix.stride..], [matrix.stride, 1]),
            b: (floats(deltas), [lanes, LANES]),
            c: (floats_mut(&mut inputs[first * self.span..]), lanes),
            add: false,
        }
        .run(self.simd);
    }

    /// Adds `Σ in[k] delta[j]` over the samples to the gradient of `w[k][j]`.
    #[inline(always)]
    pub fn layer_gradient(
        &self,
        matrix: &Matrix,
        inputs: &[Line],
        deltas: &[Line],
        gradient: &mut Gradient,
    ) {
        self.by_sample(&deltas[..matrix.columns * self.span], gradient.transposed);
        Product {
            extents: [self.units(inputs), matrix.columns.next_multiple_of(PAD), self.rows],
            a: (floats(inputs), [self.span * LANES, 1]),
            b: (floats(gradient.transposed), [LANES, TILE * LANES]),
            c: (&mut gradient.weights[matrix.range()], matrix.stride),
            add: true,
        }
        .run(self.simd);
    }

    /// Lays a block out as `[units / 16][samples][16]`, with zeros up to a multiple of 8 units.
    #[inline(never)]
    fn by_sample(&self, block: &[Line], transposed: &mut [Line]) {
        let (simd, lanes) = (self.simd, self.span * LANES);
        vectorized!(simd, {
            for (group, units) in floats(block).chunks(PAD * lanes).enumerate() {
                let targets = transposed[group / 2 * TILE..][..TILE].as_chunks_mut::<PAD>().0;
                for (targets, lane) in targets.iter_mut().zip((0..self.rows).step_by(PAD)) {
                    let mut square = [f32x8::splat(simd, 0.0); PAD];
                    for (unit, values) in square.iter_mut().enumerate() {
                        if let Some(source) =
                            units.get(unit * lanes + lane..unit * lanes + lane + PAD)
                        {
                            *values = f32x8::from_slice(simd, source);
                        }
                    }
                    for (target, values) in targets.iter_mut().zip(transpose(square)) {
                        values.store_slice(&mut target.0[group % 2 * PAD..][..PAD]);
                    }
                }
            }
        });
    }

    /// The network's output from the head's inputs.
    #[inline(always)]
    pub fn head(&self, inputs: &[Line]) -> Outputs {
        let head = self.network.head();
        let weights = &self.matrix(head)[..head.columns];
        let mut sums = [Vector::splat(self.simd, 0.0); SPAN];
        for (&weight, lines) in weights.iter().zip(inputs.chunks_exact(self.span)) {
            for (line, sum) in sums.iter_mut().enumerate() {
                if let Some(values) = lines.get(line) {
                    *sum = values.get(self.simd).mul_add(weight, *sum);
                }
            }
        }
        [Line(sums[0].to_array()), Line(sums[1].to_array())]
    }

    /// Adds the head's gradient, and replaces its inputs with the loss's gradient in them.
    #[inline(always)]
    pub fn head_backward(&self, inputs: &mut [Line], deltas: &Outputs, gradient: &mut Gradient) {
        let head = self.network.head();
        let weights = &self.matrix(head)[..head.columns];
        let slopes = &mut gradient.weights[head.range()];
        let deltas = [deltas[0].get(self.simd), deltas[1].get(self.simd)];
        for ((&weight, slope), lines) in
            weights.iter().zip(slopes).zip(inputs.chunks_exact_mut(self.span))
        {
            let mut sum = Vector::splat(self.simd, 0.0);
            for (line, delta) in deltas.into_iter().enumerate() {
                if let Some(values) = lines.get_mut(line) {
                    sum = values.get(self.simd).mul_add(delta, sum);
                    values.set(delta * weight);
                }
            }
            *slope += sum.reduce_sum();
        }
    }
}
