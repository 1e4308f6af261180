//! TreeSHAP by quadrature, which is stable at any depth.
//!
//! On the path to a leaf of value v, let o_j be 1 where the row meets every condition on player j,
//! and z_j the share of the cover (or, for a background row, 1 or 0) that does. With
//! `F_j = t o_j + (1 - t) z_j`, `g_j = (o_j - z_j) / F_j` and `C = Π F_j`, the leaf gives player i
//! `v ∫ C g_i dt` and the pair i, j `v ∫ C g_i g_j dt / 2`, over t from 0 to 1.
//!
//! The host flattens each tree into a walk over its edges. A kernel carries C down the walk and
//! `H = Σ v C` back up, and each edge credits H times its own change of g.

mod cpu;
#[cfg(feature = "gpu")]
mod gpu;
mod walk;

use rayon::prelude::*;

use super::Device;
use super::forest::{Lookup, Ranked};
#[cfg(feature = "gpu")]
use super::launch::Gpu;
use crate::Result;
use walk::Walk;

/// Nodes whose walks are held at once. On the CPU they stay in the second cache.
const CPU_LOT: usize = 4096;
const GPU_LOT: usize = 1 << 18;
const FEWEST_TREES: usize = 4;

pub struct Game<'a> {
    pub lookup: Lookup<'a>,
    /// Per feature, its player.
    pub owners: Vec<usize>,
    pub players: usize,
    /// Per feature, the values of the rows that stand in for absent players. Without them the
    /// trees' own covers do.
    pub background: Option<Vec<Vec<f64>>>,
    pub pairs: bool,
}

impl Game<'_> {
    /// Of a row's sums: one per player, then one per ordered pair.
    pub fn width(&self) -> usize {
        self.players * if self.pairs { 1 + self.players } else { 1 }
    }
}

/// The worth of no player, and `[row, width]` sums. A pair's value is the mean of its two.
pub fn attribute(device: &Device, game: &Game) -> Result<(f64, Vec<f64>)> {
    let (ranked, forest) = (Ranked::new(&game.lookup), game.lookup.forest);
    let nodes = forest.iter().map(Vec::len).max().unwrap_or(1)
        * if game.background.is_some() { 16 } else { 1 };
    let lot = (if device.is_gpu() { GPU_LOT } else { CPU_LOT } / nodes).max(FEWEST_TREES);
    let mut blocks = if device.is_gpu() { Vec::new() } else { cpu::Block::all(game, &ranked) };
    let (mut base, mut sums) = (0.0, vec![0.0; game.lookup.rows * game.width()]);
    for trees in forest.chunks(lot) {
        let walks: Vec<Walk> =
            trees.par_iter().map(|tree| Walk::new(game, &ranked, tree)).collect();
        base = walks.iter().fold(base, |sum, walk| sum + walk.mean);
        #[cfg(feature = "gpu")]
        if let Some(gpu) = Gpu::of(device) {
            gpu::add(&gpu, game, &ranked, &walks, &mut sums)?;
            continue;
        }
        cpu::add(game, &walks, &mut blocks);
    }
    cpu::collect(&blocks, game.width(), &mut sums);
    Ok((base, sums))
}
