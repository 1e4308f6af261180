//! Forest prediction: the sum over trees of the leaf that each row reaches.
//!
//! Thresholds are f64 in raw units. The host turns them and the rows' values into ranks, and the
//! kernels compare ranks, so every device reaches the same leaf.

mod cpu;
#[cfg(feature = "gpu")]
mod gpu;

use rayon::prelude::*;

use super::Device;
#[cfg(feature = "gpu")]
use super::launch::Gpu;
use crate::Result;
use crate::numeric::stats::sorted;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Node {
    /// A leaf's value, or the greatest value that a split sends left.
    pub value: f64,
    /// The left child, which the right one follows. 0 for a leaf.
    pub left: u32,
    pub feature: u32,
    pub missing_left: bool,
    /// The weight of the training rows that reached it.
    pub cover: u32,
}

impl Node {
    pub fn is_leaf(&self) -> bool {
        self.left == 0
    }

    #[inline(always)]
    pub fn sends_right(&self, value: f64) -> bool {
        if value.is_nan() { !self.missing_left } else { value > self.value }
    }
}

/// Trees, each with its root first and children after their parent.
pub type Forest = [Vec<Node>];

/// The place of the leaf that a row reaches: the definition that the kernels are held to.
#[inline(always)]
pub fn leaf(tree: &[Node], value_of: impl Fn(usize) -> f64) -> usize {
    let mut at = 0;
    while !tree[at].is_leaf() {
        at = tree[at].left as usize
            + usize::from(tree[at].sends_right(value_of(tree[at].feature as usize)));
    }
    at
}

/// A forest and the rows to send through it, as a vector per feature.
pub struct Lookup<'a> {
    pub forest: &'a Forest,
    pub features: Vec<Vec<f64>>,
    pub rows: usize,
}

/// A row moves to `left + (rank > cut)`. A leaf leads to itself.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(super) struct Step {
    /// In a row's ranks.
    pub column: u32,
    pub cut: u32,
    left: u32,
}

pub(super) struct Ranked<'a> {
    pub lookup: &'a Lookup<'a>,
    /// Per feature, the rows' distinct values.
    distinct: Vec<Vec<f64>>,
    /// `[row, feature, 2]`: the rank with a missing value as the least, and as the greatest.
    pub ranks: Vec<u32>,
}

impl<'a> Ranked<'a> {
    pub fn new(lookup: &'a Lookup) -> Self {
        let width = 2 * lookup.features.len();
        let (mut distinct, mut ranks) = (Vec::new(), vec![0; lookup.rows * width]);
        for (feature, values) in lookup.features.iter().enumerate() {
            let mut own = sorted(values.iter().copied());
            own.dedup();
            for (value, ranks) in values.iter().zip(ranks.chunks_exact_mut(width)) {
                let rank = own.partition_point(|other| other <= value) as u32;
                ranks[2 * feature..][..2].copy_from_slice(&if value.is_nan() {
                    [0, u32::MAX]
                } else {
                    [rank; 2]
                });
            }
            distinct.push(own);
        }
        Self { lookup, distinct, ranks }
    }

    pub fn steps(&self, tree: &'a [Node]) -> impl Iterator<Item = Step> {
        tree.iter().enumerate().map(|(at, node)| match node.is_leaf() {
            true => Step { column: 0, cut: u32::MAX, left: at as u32 },
            false => Step {
                column: 2 * node.feature + u32::from(!node.missing_left),
                cut: self.distinct[node.feature as usize]
                    .partition_point(|&value| value <= node.value) as u32,
                left: node.left,
            },
        })
    }
}

/// Each lookup's sums. A GPU adds in f32.
pub fn sum_leaves(device: &Device, lookups: &[Lookup]) -> Result<Vec<Vec<f64>>> {
    let ranked = lookups.par_iter().map(Ranked::new);
    #[cfg(feature = "gpu")]
    if let Some(gpu) = Gpu::of(device) {
        return gpu::sum_leaves(&gpu, &ranked.collect::<Vec<_>>());
    }
    Ok(ranked.map(|ranked| cpu::sum_leaves(&ranked)).collect())
}
