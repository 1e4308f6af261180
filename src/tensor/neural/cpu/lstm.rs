//! The stacked LSTM. Per layer and step, with `[i, f, g, o] = W [1, below, h]`:
//! `c' = σ(f) c + σ(i) tanh(g)` and `h' = σ(o) tanh(c')`. `below` is the step's token, or the
//! lower layer's `h'` after dropout. The head reads the top layer's last `h'` after dropout.
//!
//! The scratch holds the units: per embedded step `[1, its inputs]`; per layer `steps + 1` frames
//! `[1, below, h, c, gates, tanh c']`, the next of which receives `h'` and `c'`; the head's
//! inputs. The backward pass overwrites each value with the loss's gradient in it.

use fearless_simd::prelude::*;

use super::lanes::{Line, Vector, carve, sigmoid, tanh};
use super::tile::{Gradient, Outputs, Tile};
use crate::numeric::simd::vectorized;
use crate::tensor::Matrix;

/// Lengths within one layer's frames, in lines.
#[derive(Clone, Copy)]
struct Frame {
    /// Of `[1, below]`, which is where `h` starts.
    fresh: usize,
    /// Of `h`.
    state: usize,
}

impl Frame {
    #[inline(always)]
    fn new(layer: &Matrix, span: usize) -> Self {
        let hidden = layer.columns / 4;
        Self { fresh: (layer.rows - hidden) * span, state: hidden * span }
    }

    #[inline(always)]
    fn len(self) -> usize {
        self.fresh + 7 * self.state
    }

    /// Of the matrix's inputs. At the first step `h` is zero and left out.
    #[inline(always)]
    fn joined(self, step: usize) -> usize {
        self.fresh + if step == 0 { 0 } else { self.state }
    }

    /// The `h'` of a step.
    #[inline(always)]
    fn output(self, frames: &mut [Line], step: usize) -> &mut [Line] {
        &mut frames[(step + 1) * self.len() + self.fresh..][..self.state]
    }

    /// `[1, below, h]`, `c`, the gates, `tanh c'`, `h'` and `c'` of a step.
    #[inline(always)]
    fn parts(self, frames: &mut [Line], step: usize) -> [&mut [Line]; 6] {
        let Self { fresh, state } = self;
        let lengths = [fresh + state, state, 4 * state, state, fresh, state, state];
        let [joined, cell, gates, squashed, _, output, next] =
            carve(&mut frames[step * self.len()..], lengths);
        [joined, cell, gates, squashed, output, next]
    }
}

#[inline(always)]
fn cell_forward<S: Simd>(simd: S, [_, cell, gates, squashed, output, next]: [&mut [Line]; 6]) {
    let length = cell.len();
    let [input, forget, candidate, expose] = carve(gates, [length; 4]);
    let (squashed, output, next) =
        (&mut squashed[..length], &mut output[..length], &mut next[..length]);
    // Short loops keep their constants in registers and let several lines overlap.
    for gate in [&mut *input, &mut *forget, &mut *expose] {
        for line in gate {
            line.set(sigmoid(simd, line.get(simd)));
        }
    }
    for at in 0..length {
        let proposed = tanh(simd, candidate[at].get(simd));
        candidate[at].set(proposed);
        next[at]
            .set(forget[at].get(simd).mul_add(cell[at].get(simd), input[at].get(simd) * proposed));
    }
    for at in 0..length {
        let value = tanh(simd, next[at].get(simd));
        squashed[at].set(value);
        output[at].set(expose[at].get(simd) * value);
    }
}

#[inline(always)]
fn cell_backward<S: Simd>(simd: S, [_, cell, gates, squashed, output, next]: [&mut [Line]; 6]) {
    let (length, one) = (cell.len(), Vector::splat(simd, 1.0));
    let [input, forget, candidate, expose] = carve(gates, [length; 4]);
    let (squashed, output, next) = (&squashed[..length], &output[..length], &next[..length]);
    for at in 0..length {
        let (o, value) = (expose[at].get(simd), squashed[at].get(simd));
        let exposed = output[at].get(simd) * o;
        expose[at].set(exposed * value * (one - o));
        let delta = exposed.mul_add((-value).mul_add(value, one), next[at].get(simd));
        let (i, g) = (input[at].get(simd), candidate[at].get(simd));
        input[at].set(delta * i * g * (one - i));
        candidate[at].set(delta * i * (-g).mul_add(g, one));
        let f = forget[at].get(simd);
        forget[at].set(delta * f * cell[at].get(simd) * (one - f));
        cell[at].set(delta * f);
    }
}

/// The scratch as the embeddings' inputs, the frames and the head's inputs.
#[inline(always)]
fn regions<'a, S: Simd>(
    tile: &Tile<S>,
    steps: usize,
    scratch: &'a mut [Line],
) -> [&'a mut [Line]; 3] {
    let ((embeddings, layers), span) = (tile.network.body(), tile.span);
    let columns: usize = embeddings.iter().map(|embedding| embedding.rows * span).sum();
    let frames: usize = layers.iter().map(|layer| Frame::new(layer, span).len()).sum();
    carve(scratch, [columns, (steps + 1) * frames, tile.network.head().columns * span])
}

/// The first steps in which a tile has the inputs of the one before it, as coalitions with a
/// common prefix do.
pub(super) fn shared_steps<S: Simd>(tile: &Tile<S>, steps: usize, before: &[Line]) -> usize {
    let same =
        |(ours, theirs): &(&Line, &Line)| bytemuck::bytes_of(*ours) == bytemuck::bytes_of(*theirs);
    let mut units =
        (tile.sample.iter().zip(before).take_while(same).count() / tile.span).checked_sub(1);
    let is_shared = |&step: &usize| {
        units = units.and_then(|left| {
            left.checked_sub(tile.network.body().0.get(step).map_or(1, |own| own.rows - 1))
        });
        units.is_some()
    };
    (0..steps).take_while(is_shared).count()
}

/// The frames of the first `shared` steps are left as the last tile made them.
#[inline(never)]
pub(super) fn forward<S: Simd>(
    tile: &Tile<S>,
    steps: usize,
    shared: usize,
    scratch: &mut [Line],
) -> Outputs {
    let ((embeddings, layers), span) = (tile.network.body(), tile.span);
    let hidden = layers[0].columns / 4;
    let [mut columns, mut rest, top] = regions(tile, steps, scratch);
    vectorized!(tile.simd, {
        let passed = &embeddings[..shared.min(embeddings.len())];
        let lines: usize = passed.iter().map(|embedding| embedding.rows * span).sum();
        columns = &mut columns[lines..];
        let mut inputs = &tile.sample[span + lines - passed.len() * span..];
        let mut lower: Option<(Frame, &mut [Line])> = None;
        for (index, layer) in layers.iter().enumerate() {
            let frame = Frame::new(layer, span);
            let frames;
            (frames, rest) = rest.split_at_mut((steps + 1) * frame.len());
            frame.parts(frames, 0)[1].fill(Line::ZERO);
            for step in shared..steps {
                let [joined, _, gates, ..] = frame.parts(frames, step);
                joined[..span].fill(Line::ONE);
                let below = &mut joined[span..frame.fresh];
                if let Some((lower, frames)) = &mut lower {
                    below.copy_from_slice(lower.output(frames, step));
                    tile.drop_out(below, ((index - 1) * steps + step) * hidden);
                } else if let Some(embedding) = embeddings.get(step) {
                    let (column, own);
                    (column, columns) = columns.split_at_mut(embedding.rows * span);
                    (own, inputs) = inputs.split_at(column.len() - span);
                    column[..span].fill(Line::ONE);
                    column[span..].copy_from_slice(own);
                    tile.layer(embedding, column, below);
                } else {
                    below.copy_from_slice(&inputs[step * span..][..span]);
                }
                tile.layer(layer, &joined[..frame.joined(step)], gates);
                cell_forward(tile.simd, frame.parts(frames, step));
            }
            top[span..].copy_from_slice(frame.output(frames, steps - 1));
            lower = Some((frame, frames));
        }
        top[..span].fill(Line::ONE);
        tile.drop_out(&mut top[span..], (layers.len() * steps - 1) * hidden);
        tile.head(top)
    })
}

#[inline(never)]
pub(super) fn backward<S: Simd>(
    tile: &Tile<S>,
    steps: usize,
    scratch: &mut [Line],
    deltas: &Outputs,
    gradient: &mut Gradient,
) {
    let (simd, (embeddings, layers), span) = (tile.simd, tile.network.body(), tile.span);
    let hidden = layers[0].columns / 4;
    let [mut columns, mut rest, top] = regions(tile, steps, scratch);
    vectorized!(simd, {
        tile.head_backward(top, deltas, gradient);
        let mut upper: Option<(Frame, &mut [Line])> = None;
        for (index, layer) in layers.iter().enumerate().rev() {
            let frame = Frame::new(layer, span);
            let frames;
            (rest, frames) = rest.split_at_mut(rest.len() - (steps + 1) * frame.len());
            frames[steps * frame.len() + frame.fresh..][..2 * frame.state].fill(Line::ZERO);
            for step in (0..steps).rev() {
                let from_above = match &mut upper {
                    Some((upper, frames)) => &mut frames[step * upper.len()..][span..upper.fresh],
                    None if step == steps - 1 => &mut top[span..],
                    None => &mut [],
                };
                tile.drop_out(from_above, (index * steps + step) * hidden);
                for (total, part) in frame.output(frames, step).iter_mut().zip(from_above) {
                    total.set(total.get(simd) + part.get(simd));
                }
                cell_backward(simd, frame.parts(frames, step));
                let [joined, _, gates, ..] = frame.parts(frames, step);
                let joined = &mut joined[..frame.joined(step)];
                tile.layer_gradient(layer, joined, gates, gradient);
                // Neither the 1 nor a plain scalar token needs a gradient.
                let first = if index == 0 && embeddings.is_empty() { 2 } else { 1 };
                tile.layer_backward(layer, first, gates, joined);
                if let (0, Some(embedding)) = (index, embeddings.get(step)) {
                    let column;
                    (columns, column) = columns.split_at_mut(columns.len() - embedding.rows * span);
                    tile.layer_gradient(embedding, column, &joined[span..], gradient);
                }
            }
            upper = Some((frame, frames));
        }
    });
}
