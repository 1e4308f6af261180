//! The split scan: for each open node of a tree's level and each feature, the best cut.
//!
//! Gradients are whole numbers, so their sums are exact in any order. Two features that part a
//! node's rows alike therefore tie exactly, and a histogram may be had by subtraction.
//!
//! With G and W the sums of gradient and weight on a side, a side scores `T(G)² / (W + λ)`, where
//! T shrinks towards 0 by α. A cut's gain is its sides' scores less the node's.

pub(super) mod definition;
mod gain;
#[cfg(feature = "gpu")]
mod gpu;
mod histogram;
mod ranks;
mod sorted;

use std::ops::Range;
use std::sync::Arc;

pub use ranks::{MISSING, Ranks};

#[cfg(feature = "gpu")]
use super::launch::Gpu;
use super::{Device, Search, search};
use crate::Result;
use crate::numeric::simd::with_simd;

/// Features that the CPU scans at once.
const LANES: usize = 8;

/// Low bits of a [`Word`] that hold the weight.
const WEIGHT_BITS: u32 = 4;
pub const MOST_WEIGHT: u8 = (1 << WEIGHT_BITS) - 1;

/// A row's weighted gradient and its weight.
#[derive(Clone, Copy, Debug, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(transparent)]
pub struct Word(i32);

impl Word {
    /// The factor that makes the most of 32 bits, for weighted gradients whose magnitudes have
    /// this sum and this maximum.
    pub fn scale(sum: f64, largest: f64) -> f64 {
        if sum > 0.0 { (1e9 / sum).min(1e8 / largest) } else { 1.0 }
    }

    #[inline(always)]
    pub fn new(scaled_gradient: f64, weight: u8) -> Self {
        // Adding 1.5 × 2⁵² leaves the nearest whole number in the low bits.
        let rounded = (scaled_gradient + 6_755_399_441_055_744.0).to_bits() as i32;
        Self((rounded << WEIGHT_BITS) | i32::from(weight))
    }

    /// `gradient << 32 | weight`, which can be summed as one number.
    #[inline(always)]
    pub fn wide(self) -> i64 {
        (i64::from(self.gradient()) << 32) | i64::from(self.weight())
    }

    #[inline(always)]
    pub fn gradient(self) -> i32 {
        self.0 >> WEIGHT_BITS
    }

    #[inline(always)]
    pub fn weight(self) -> i32 {
        self.0 & i32::from(MOST_WEIGHT)
    }
}

#[derive(Clone, Debug, Default)]
pub struct Rules {
    pub lambda: f32,
    /// In the gradients' scale.
    pub alpha: f32,
    /// Per feature: 1 if the right side's value may not be the lower, -1 for the reverse, else 0.
    pub signs: Vec<f32>,
    /// All nodes take one cut, which is scored by the sum of their gains.
    pub oblivious: bool,
    /// The CPU sums rows into histograms, and does not keep them sorted. Oblivious trees need it.
    pub histograms: bool,
    /// If not 0, the gain is the fall in this root of the variance, as in model trees. Weights
    /// must be 1, and `histograms` off.
    pub variance_root: u32,
}

#[derive(Clone, Debug, Default)]
pub struct OpenNode {
    /// Its part of [`Level::rows`].
    pub span: Range<usize>,
    pub gradient: i32,
    pub weight: i32,
    /// Of the gradients. Only `variance_root` reads it.
    pub squares: f32,
    /// That each side must have. At least 1.
    pub least_weight: i32,
    /// The parent's place among the last level's nodes, and where its rows start, part and end.
    pub parent: (usize, [usize; 3]),
}

/// Ranks up to `rank` go left.
#[derive(Clone, Copy, Debug, PartialEq, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Candidate {
    /// [`Candidate::NONE`]'s where the feature has no cut.
    pub gain: f32,
    code: u32,
}

impl Candidate {
    pub const NONE: Self = Self { gain: f32::MIN, code: 0 };

    pub fn exists(self) -> bool {
        self.gain > Self::NONE.gain
    }

    pub fn rank(self) -> u16 {
        (self.code >> 1) as u16
    }

    pub fn missing_goes_left(self) -> bool {
        self.code & 1 == 0
    }
}

/// One level of one tree. Levels are asked in order from the root's, since the CPU carries its
/// sorted rows or its histograms from one to the next.
#[derive(Clone, Debug)]
pub struct Level {
    pub ranks: Arc<Ranks>,
    pub rules: Rules,
    pub depth: usize,
    /// The tree's rows, gathered by node. Without `histograms` none may have a weight of 0.
    pub rows: Vec<u32>,
    /// Per row of the table. At the root, those not in `rows` have a weight of 0.
    pub words: Vec<Word>,
    /// Per row of the table: 1 if its last split sent it left. Histograms do without.
    pub went_left: Vec<i32>,
    /// In the order of their spans.
    pub nodes: Vec<OpenNode>,
    /// If not empty, `[node, feature]`: only the cut between this rank and the next is scored.
    /// `histograms` must be off.
    pub forced: Vec<u16>,
    /// The answer, `[node, feature]`, or `[feature]` if oblivious. Of equal gains the lowest cut
    /// wins, and then the one that sends missing values left.
    pub candidates: Vec<Candidate>,
}

impl Level {
    pub fn new(ranks: Arc<Ranks>, rules: Rules) -> Self {
        let (words, went_left) = (vec![Word::default(); ranks.rows], vec![0; ranks.rows]);
        let (rows, nodes, forced, candidates) = Default::default();
        Self { ranks, rules, depth: 0, rows, words, went_left, nodes, forced, candidates }
    }

    /// Moves the rows of a span that a cut sends left to its front. Returns how many they are, the
    /// sum of their [`Word::wide`], and the least rank above the cut. `spare` is room for the span.
    #[inline(never)]
    pub fn part(
        &mut self,
        span: Range<usize>,
        feature: usize,
        cut: Candidate,
        spare: &mut [u32],
    ) -> (usize, i64, usize) {
        let (column, rows) = (&self.ranks.columns[feature][..], &mut self.rows[span]);
        let (words, went_left) = (&self.words[..column.len()], &mut self.went_left[..column.len()]);
        // With missing values on the right, ranks less 1 put theirs past every cut.
        let shift = u32::from(!cut.missing_goes_left());
        let (last, mut lefts, mut rights) = (u32::from(cut.rank()) - shift, 0, 0);
        let (spare, is_sorted) = (&mut spare[..rows.len()], !self.rules.histograms);
        for place in 0..rows.len() {
            let row = rows[place];
            let is_left = u32::from(column[row as usize]).wrapping_sub(shift) <= last;
            if is_sorted {
                went_left[row as usize] = is_left.into();
            }
            // SAFETY: neither count can pass `place`.
            unsafe {
                (*rows.get_unchecked_mut(lefts), *spare.get_unchecked_mut(rights)) = (row, row)
            };
            (lefts, rights) = (lefts + usize::from(is_left), rights + usize::from(!is_left));
        }
        let mut next = u32::MAX;
        for (place, &row) in rows[lefts..].iter_mut().zip(&*spare) {
            (*place, next) = (row, next.min(u32::from(column[row as usize]).wrapping_sub(1)));
        }
        (
            lefts,
            rows[..lefts].iter().map(|&row| words[row as usize].wide()).sum(),
            next as usize + 1,
        )
    }

    fn answers(&self) -> usize {
        self.ranks.features() * if self.rules.oblivious { 1 } else { self.nodes.len() }
    }
}

/// Grows trees to their end.
pub fn run<S: Search<Question = Level>>(device: &Device, searches: &mut [S]) -> Result<()> {
    #[cfg(feature = "gpu")]
    if let Some(gpu) = Gpu::of(device) {
        let mut scanner = gpu::Scanner::new(gpu);
        return search::in_step(searches, |levels| scanner.scan(levels));
    }
    search::one_by_one(
        searches,
        |level, (lists, histograms): &mut (sorted::Lists, histogram::Histograms)| {
            let mut candidates = std::mem::take(&mut level.candidates);
            candidates.resize(level.answers(), Candidate::NONE);
            with_simd!(simd => if level.rules.histograms {
                histograms.scan(simd, level, &mut candidates);
            } else {
                lists.scan(simd, level, &mut candidates);
            });
            level.candidates = candidates;
        },
    );
    Ok(())
}
