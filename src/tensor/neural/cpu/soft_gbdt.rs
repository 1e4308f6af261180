//! Soft oblivious trees. Each level of a tree has one gate, `g = 3u² - 2u³` with
//! `u = clamp(w · [1, x] + 1/2, 0, 1)`: the share that goes right. A node's value is
//! `left + g (right - left)`, and `y = bias + Σ dropout(root) / √trees`.
//!
//! The scratch holds the gates and their slopes. The head holds the bias and then each tree's
//! leaves from left to right. A tree is folded again in the backward pass, which is cheaper than
//! keeping its nodes, and the code is compiled per depth so that they stay in registers.

use fearless_simd::prelude::*;

use super::lanes::{Line, Vector, carve};
use super::tile::{Gradient, Outputs, SPAN, Tile};
use crate::numeric::simd::vectorized;

/// Calls a function for the number of leaves that a depth gives.
macro_rules! at_depth {
    ($depth:expr, $function:ident $arguments:tt) => {
        match $depth {
            1 => $function::<S, 2> $arguments,
            2 => $function::<S, 4> $arguments,
            3 => $function::<S, 8> $arguments,
            4 => $function::<S, 16> $arguments,
            5 => $function::<S, 32> $arguments,
            6 => $function::<S, 64> $arguments,
            7 => $function::<S, 128> $arguments,
            _ => $function::<S, 256> $arguments,
        }
    };
}

/// One line of samples in one tree.
struct Descent<'a, S: Simd, const LEAVES: usize> {
    tile: &'a Tile<'a, S>,
    leaves: &'a [f32; LEAVES],
    tree: usize,
    line: usize,
}

impl<S: Simd, const LEAVES: usize> Descent<'_, S, LEAVES> {
    const DEPTH: usize = LEAVES.ilog2() as usize;

    /// Where a level's gate lies in a block of gates.
    #[inline(always)]
    fn at(&self, level: usize) -> usize {
        (self.tree * Self::DEPTH + level) * self.tile.span + self.line
    }

    /// The root's value. Leaves `right - left` of each node in `gaps`, as a heap from index 1.
    #[inline(always)]
    fn fold(
        &self,
        gates: &[Line],
        values: &mut [Vector<S>; LEAVES],
        gaps: &mut [Vector<S>; LEAVES],
    ) -> Vector<S> {
        let simd = self.tile.simd;
        let gate = gates[self.at(Self::DEPTH - 1)].get(simd);
        for pair in 0..LEAVES / 2 {
            gaps[LEAVES / 2 + pair] =
                Vector::splat(simd, self.leaves[2 * pair + 1] - self.leaves[2 * pair]);
            values[pair] = gate.mul_add(gaps[LEAVES / 2 + pair], self.leaves[2 * pair]);
        }
        for level in (0..Self::DEPTH - 1).rev() {
            let gate = gates[self.at(level)].get(simd);
            for pair in 0..1 << level {
                gaps[(1 << level) + pair] = values[2 * pair + 1] - values[2 * pair];
                values[pair] = gate.mul_add(gaps[(1 << level) + pair], values[2 * pair]);
            }
        }
        values[0]
    }

    #[inline(always)]
    fn dropped(&self, values: Vector<S>) -> Vector<S> {
        match &self.tile.dropout {
            Some(masks) => values * masks.factors(self.tile.simd, self.tree, self.line),
            None => values,
        }
    }
}

#[inline(always)]
fn trees<'a, S: Simd, const LEAVES: usize>(tile: &'a Tile<S>) -> (&'a [[f32; LEAVES]], f32) {
    let head = tile.network.head();
    let trees = tile.matrix(head)[1..head.columns].as_chunks().0;
    (trees, 1.0 / (trees.len() as f32).sqrt())
}

#[inline(never)]
fn sum_trees<S: Simd, const LEAVES: usize>(tile: &Tile<S>, gates: &[Line]) -> Outputs {
    let (trees, scale) = trees::<S, LEAVES>(tile);
    let bias = tile.matrix(tile.network.head())[0];
    vectorized!(tile.simd, {
        let zero = Vector::splat(tile.simd, 0.0);
        let (mut values, mut gaps, mut outputs) =
            ([zero; LEAVES], [zero; LEAVES], [Line::ZERO; SPAN]);
        for (line, output) in outputs.iter_mut().enumerate().take(tile.span) {
            let mut sum = zero;
            for (tree, leaves) in trees.iter().enumerate() {
                let descent = Descent { tile, leaves, tree, line };
                sum += descent.dropped(descent.fold(gates, &mut values, &mut gaps));
            }
            output.set(sum.mul_add(scale, bias));
        }
        outputs
    })
}

/// Adds the leaves' gradient, and multiplies each slope by the loss's gradient in its gate.
#[inline(never)]
fn spread<S: Simd, const LEAVES: usize>(
    tile: &Tile<S>,
    gates: &[Line],
    slopes: &mut [Line],
    deltas: &Outputs,
    leaf_gradient: &mut [f32],
) {
    let (simd, (trees, scale)) = (tile.simd, trees::<S, LEAVES>(tile));
    vectorized!(simd, {
        let zero = Vector::splat(simd, 0.0);
        let (mut shares, mut gaps) = ([zero; LEAVES], [zero; LEAVES]);
        for (tree, (leaves, leaf_gradient)) in
            trees.iter().zip(leaf_gradient.as_chunks_mut::<LEAVES>().0).enumerate()
        {
            let mut totals = [zero; LEAVES];
            for (line, delta) in deltas.iter().enumerate().take(tile.span) {
                let descent = Descent { tile, leaves, tree, line };
                descent.fold(gates, &mut shares, &mut gaps);
                shares[0] = descent.dropped(delta.get(simd) * scale);
                for level in 0..LEAVES.ilog2() as usize {
                    let (at, mut sum) = (descent.at(level), zero);
                    let gate = gates[at].get(simd);
                    for node in (0..1 << level).rev() {
                        let share = shares[node];
                        sum = share.mul_add(gaps[(1 << level) + node], sum);
                        shares[2 * node + 1] = share * gate;
                        shares[2 * node] = share - shares[2 * node + 1];
                    }
                    let slope = slopes[at].get(simd);
                    slopes[at].set(slope * sum);
                }
                for (total, share) in totals.iter_mut().zip(&shares) {
                    *total += *share;
                }
            }
            for (slope, total) in leaf_gradient.iter_mut().zip(&totals) {
                *slope += total.reduce_sum();
            }
        }
    });
}

#[inline(never)]
pub(super) fn forward<S: Simd>(tile: &Tile<S>, depth: usize, scratch: &mut [Line]) -> Outputs {
    let (simd, matrix) = (tile.simd, &tile.network.matrices[0]);
    let [gates, slopes] = carve(scratch, [matrix.columns * tile.span; 2]);
    tile.layer(matrix, &tile.sample[..matrix.rows * tile.span], gates);
    vectorized!(simd, {
        for (gate, slope) in gates.iter_mut().zip(slopes) {
            let u = (gate.get(simd) + 0.5).max(0.0).min(1.0);
            gate.set(u * u * u.mul_add(-2.0, 3.0));
            slope.set(u * u.mul_add(-6.0, 6.0));
        }
    });
    at_depth!(depth, sum_trees(tile, gates))
}

#[inline(never)]
pub(super) fn backward<S: Simd>(
    tile: &Tile<S>,
    depth: usize,
    scratch: &mut [Line],
    deltas: &Outputs,
    gradient: &mut Gradient,
) {
    let matrix = &tile.network.matrices[0];
    let [gates, slopes] = carve(scratch, [matrix.columns * tile.span; 2]);
    let head = &mut gradient.weights[tile.network.head().range()];
    head[0] += deltas[..tile.span].iter().flat_map(|line| line.0).sum::<f32>();
    at_depth!(depth, spread(tile, gates, slopes, deltas, &mut head[1..]));
    tile.layer_gradient(matrix, &tile.sample[..matrix.rows * tile.span], slopes, gradient);
}
