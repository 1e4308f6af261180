//! The knot scan in f64, with the basis's columns along the lanes.

use fearless_simd::{f64x8, prelude::*};

use super::{Knot, Pair, RUN, Scan};
use crate::numeric::simd::with_simd;

/// A column is new if this share of its squared length lies outside the basis.
const TOLERANCE: f64 = 1e-8;

#[inline(always)]
fn add_scaled<S: Simd>(simd: S, sums: &mut [f64x8<S>], factor: f64, row: &[[f64; RUN]]) {
    for (sum, run) in sums.iter_mut().zip(row) {
        *sum = f64x8::load_array_ref(simd, run).mul_add(factor, *sum);
    }
}

#[inline(always)]
fn best_knot<S: Simd>(
    simd: S,
    scan: &Scan,
    pair: &Pair,
    scratch: &mut [f64x8<S>],
    covered: &mut Vec<u32>,
) -> Knot {
    let (parent, predictor) = (&scan.terms[pair.parent], &scan.predictors[pair.predictor]);
    let (zero, runs) = (f64x8::splat(simd, 0.0), scratch.len() / 3);
    scratch.fill(zero);
    let (linear, rest) = scratch.split_at_mut(runs);
    let (slope, hinge) = rest.split_at_mut(runs);
    let basis = |row: usize| &scan.basis[row * scan.stride..][..runs * RUN];

    covered.resize(predictor.rows.len(), 0);
    let mut count = 0;
    for (position, &row) in predictor.rows.iter().enumerate() {
        covered[count] = position as u32;
        count += usize::from(parent[row as usize] != 0.0);
    }
    let covered = covered[..count]
        .iter()
        .map(|&position| (position as usize, predictor.rows[position as usize] as usize));

    // With l = b x: Qᵀl, l·l and l·r.
    let (mut ll, mut lr) = (0.0, 0.0);
    for (position, row) in covered.clone() {
        let l = parent[row] * predictor.values[position];
        add_scaled(simd, linear, l, basis(row).as_chunks().0);
        (ll, lr) = (ll + l * l, lr + l * scan.residual[row]);
    }
    let mut inside = zero;
    for part in linear.iter() {
        inside = part.mul_add(*part, inside);
    }
    let outside = ll - inside.reduce_sum();
    let per_linear = if outside > TOLERANCE * ll { 1.0 / outside } else { 0.0 };
    let (mut best, mut extra) = (None, 0.0);

    // Sums over the rows above the knot: of b times b, r and l, and of c times b, r, l and c.
    let ([mut bb, mut br, mut bl], [mut cb, mut cr, mut cl, mut cc]) = ([0.0; 3], [0.0; 4]);
    let (mut knot, mut due) = (predictor.values[0], pair.end_span);
    for (seen, (position, row)) in covered.enumerate().take(count.saturating_sub(pair.end_span)) {
        let (b, x) = (parent[row], predictor.values[position]);
        if x < knot {
            let fall = knot - x;
            for (hinge, slope) in hinge.iter_mut().zip(slope.iter()) {
                *hinge = slope.mul_add(fall, *hinge);
            }
            cc += fall * (2.0 * cb + fall * bb);
            (cb, cr, cl, knot) = (cb + fall * bb, cr + fall * br, cl + fall * bl, x);
            if seen >= due {
                due = seen + pair.min_span;
                let (mut own, mut shared) = (zero, zero);
                for (hinge, linear) in hinge.iter().zip(linear.iter()) {
                    (own, shared) = (hinge.mul_add(*hinge, own), hinge.mul_add(*linear, shared));
                }
                let overlap = cl - shared.reduce_sum();
                let new = cc - own.reduce_sum() - overlap * overlap * per_linear;
                let reach = cr - overlap * lr * per_linear;
                if new > TOLERANCE * cc && reach * reach > extra * new {
                    (best, extra) = (Some(position), reach * reach / new);
                }
            }
        }
        add_scaled(simd, slope, b, basis(row).as_chunks().0);
        (bb, br, bl) = (bb + b * b, br + b * scan.residual[row], bl + b * b * x);
    }
    Knot { gain: lr * lr * per_linear + extra, position: best }
}

pub(super) fn scan(scan: &Scan) -> Vec<Knot> {
    let (mut knots, mut covered) = (Vec::new(), Vec::new());
    with_simd!(simd => {
        let mut scratch = vec![f64x8::splat(simd, 0.0); 3 * scan.terms.len().div_ceil(RUN)];
        for pair in &scan.pairs {
            knots.push(best_knot(simd, scan, pair, &mut scratch, &mut covered));
        }
    });
    knots
}
