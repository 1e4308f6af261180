//! Sixteen rows descend a tree together, so that their loads overlap and none waits on a branch.

use fearless_simd::{prelude::*, u32x16};

use super::{Ranked, Step};
use crate::numeric::simd::with_simd;

const LANES: usize = 16;

pub(super) fn sum_leaves(ranked: &Ranked) -> Vec<f64> {
    let (rows, width) = (ranked.lookup.rows, 2 * ranked.lookup.features.len());
    let (mut sums, mut steps) = (vec![0.0; rows], Vec::<Step>::new());
    with_simd!(simd => for tree in ranked.lookup.forest {
        steps.clear();
        steps.extend(ranked.steps(tree));
        for (block, sums) in sums.chunks_mut(LANES).enumerate() {
            let starts: [usize; LANES] = std::array::from_fn(|lane| (block * LANES + lane).min(rows - 1) * width);
            let mut places = u32x16::splat(simd, 0);
            while !tree[0].is_leaf() {
                let (mut ranks, mut cuts, mut lefts) = ([0; LANES], [0; LANES], [0; LANES]);
                for (lane, place) in places.to_array().into_iter().enumerate() {
                    let step = steps[place as usize];
                    (ranks[lane], cuts[lane], lefts[lane]) = (ranked.ranks[starts[lane] + step.column as usize], step.cut, step.left);
                }
                let lefts = u32x16::load_array(simd, lefts);
                let next = u32x16::load_array(simd, ranks).simd_gt(u32x16::load_array(simd, cuts)).select(lefts + 1, lefts);
                if next.simd_eq(places).all_true() {
                    break;
                }
                places = next;
            }
            sums.iter_mut().zip(places.to_array()).for_each(|(sum, place)| *sum += tree[place as usize].value);
        }
    });
    sums
}
