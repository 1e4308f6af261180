//! The feedforward network: `h₀ = x`, `hₗ = dropout(f(Wₗ [1, hₗ₋₁]))`, `y = w · [1, h]`.
//!
//! Per layer the scratch holds the units `[1, h, slope]`, where slope is `∂h/∂z` with its mask.

use fearless_simd::prelude::*;

use super::lanes::{Line, Vector, carve, sigmoid, tanh};
use super::tile::{Gradient, Outputs, Tile};
use crate::numeric::simd::vectorized;
use crate::tensor::Activation;

#[inline(always)]
fn activate<S: Simd>(simd: S, activation: Activation, values: &mut [Line], slopes: &mut [Line]) {
    let (zero, one) = (Vector::splat(simd, 0.0), Vector::splat(simd, 1.0));
    let pairs = values.iter_mut().zip(slopes);
    match activation {
        Activation::Relu => {
            for (value, slope) in pairs {
                let positive = value.get(simd).simd_gt(zero);
                slope.set(positive.select(one, zero));
                value.set(positive.select(value.get(simd), zero));
            }
        }
        Activation::Tanh => {
            for (value, slope) in pairs {
                let squashed = tanh(simd, value.get(simd));
                slope.set((-squashed).mul_add(squashed, one));
                value.set(squashed);
            }
        }
        Activation::Silu => {
            for (value, slope) in pairs {
                let gate = sigmoid(simd, value.get(simd));
                let gated = value.get(simd) * gate;
                slope.set(gated.mul_add(one - gate, gate));
                value.set(gated);
            }
        }
    }
}

#[inline(never)]
pub(super) fn forward<S: Simd>(
    tile: &Tile<S>,
    activation: Activation,
    scratch: &mut [Line],
) -> Outputs {
    let (layers, span) = (tile.network.body().1, tile.span);
    let hidden = layers[0].columns;
    vectorized!(tile.simd, {
        let mut below = &tile.sample[..layers[0].rows * span];
        let frames = scratch.chunks_exact_mut((1 + 2 * hidden) * span);
        for (index, (layer, frame)) in layers.iter().zip(frames).enumerate() {
            let [values, slopes] = carve(frame, [(1 + hidden) * span, hidden * span]);
            values[..span].fill(Line::ONE);
            tile.layer(layer, below, &mut values[span..]);
            activate(tile.simd, activation, &mut values[span..], slopes);
            tile.drop_out(&mut values[span..], index * hidden);
            tile.drop_out(slopes, index * hidden);
            below = values;
        }
        tile.head(below)
    })
}

#[inline(never)]
pub(super) fn backward<S: Simd>(
    tile: &Tile<S>,
    scratch: &mut [Line],
    deltas: &Outputs,
    gradient: &mut Gradient,
) {
    let (simd, layers, span) = (tile.simd, tile.network.body().1, tile.span);
    let hidden = layers[0].columns;
    let (frame, joined) = ((1 + 2 * hidden) * span, (1 + hidden) * span);
    vectorized!(simd, {
        tile.head_backward(&mut scratch[(layers.len() - 1) * frame..][..joined], deltas, gradient);
        for (index, layer) in layers.iter().enumerate().rev() {
            let [lower, _, deltas, slopes] =
                carve(scratch, [index * frame, span, hidden * span, hidden * span]);
            for (delta, slope) in deltas.iter_mut().zip(slopes) {
                delta.set(delta.get(simd) * slope.get(simd));
            }
            if index == 0 {
                tile.layer_gradient(layer, &tile.sample[..layer.rows * span], deltas, gradient);
            } else {
                let below = &mut lower[(index - 1) * frame..][..joined];
                tile.layer_gradient(layer, below, deltas, gradient);
                tile.layer_backward(layer, 1, deltas, below);
            }
        }
    });
}
