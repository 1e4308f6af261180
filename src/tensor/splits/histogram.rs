//! The scan over histograms. A cell is `gradient << 32 | weight`, so a row costs one addition per
//! feature. Of two siblings the smaller is summed, and the other is what their parent has left.

use fearless_simd::{f32x8, i32x8, prelude::*};

use super::gain::{Best, FULL, PLAIN, Scorer, Sums, mode};
use super::{Candidate, LANES, Level, OpenNode};
use crate::numeric::simd::vectorized;

/// One rank of eight features.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, align(64))]
struct Bin([i64; LANES]);

/// `[group of features, rank]`, with as many ranks as the group's richest feature has.
type Histogram = Vec<Bin>;

#[derive(Default)]
pub(super) struct Histograms {
    /// Where each group starts, and then the end.
    starts: Vec<usize>,
    /// Per open node.
    current: Vec<Histogram>,
    free: Vec<Histogram>,
    /// Of a block's rows that have a weight: where their ranks start, and their cells.
    active: Vec<(usize, i64)>,
    /// For an oblivious level, laid out as a histogram: gains with missing values left and right.
    totals: Vec<[[f32; LANES]; 2]>,
}

#[inline(always)]
fn add<const WIDTH: usize>(bins: &mut [Bin], ranks: &[u16; LANES], cell: i64) {
    for (lane, rank) in (*ranks).into_iter().enumerate().take(WIDTH) {
        // SAFETY: a group has a bin for every rank of each of its features, and spare lanes hold 0.
        unsafe { bins.get_unchecked_mut(usize::from(rank)).0[lane] += cell };
    }
}

/// The sums of a bin.
#[inline(always)]
fn unpack<S: Simd>(simd: S, bin: &Bin) -> (i32x8<S>, i32x8<S>) {
    let halves: &[[i32; LANES]; 2] = bytemuck::cast_ref(bin);
    let (low, high) = i32x8::load_array_ref(simd, &halves[0])
        .deinterleave(i32x8::load_array_ref(simd, &halves[1]));
    if cfg!(target_endian = "little") { (high, low) } else { (low, high) }
}

impl Histograms {
    #[inline(never)]
    fn build(&mut self, level: &Level, node: &OpenNode) -> Histogram {
        // Rows go by in blocks, so that one group's bins stay in the first cache for a while.
        const BLOCK: usize = 2048;
        let mut histogram = self.free.pop().unwrap_or_default();
        histogram.clear();
        histogram.resize(self.starts[self.starts.len() - 1], Bin([0; LANES]));
        let (table, groups) = (level.ranks.by_row(), level.ranks.groups());
        for rows in level.rows[node.span.clone()].chunks(BLOCK) {
            self.active.resize(BLOCK, (0, 0));
            let mut count = 0;
            for &row in rows {
                let word = level.words[row as usize];
                self.active[count] = (row as usize * groups, word.wide());
                count += usize::from(word.weight() > 0);
            }
            for (group, span) in self.starts.windows(2).enumerate() {
                let bins = &mut histogram[span[0]..span[1]];
                let cells =
                    self.active[..count].iter().map(|&(first, cell)| (&table[first + group], cell));
                match level.ranks.features() - group * LANES {
                    ..=2 => cells.for_each(|(ranks, cell)| add::<2>(bins, ranks, cell)),
                    3..=4 => cells.for_each(|(ranks, cell)| add::<4>(bins, ranks, cell)),
                    5..=6 => cells.for_each(|(ranks, cell)| add::<6>(bins, ranks, cell)),
                    _ => cells.for_each(|(ranks, cell)| add::<LANES>(bins, ranks, cell)),
                }
            }
        }
        histogram
    }

    #[inline(always)]
    fn descend(&mut self, level: &Level) {
        let mut parents = std::mem::take(&mut self.current);
        for siblings in level.nodes.chunk_by(|a, b| a.parent.0 == b.parent.0) {
            let [left, right] = siblings else {
                let alone = self.build(level, &siblings[0]);
                self.current.push(alone);
                continue;
            };
            let left_is_smaller = left.span.len() <= right.span.len();
            let smaller = self.build(level, if left_is_smaller { left } else { right });
            let mut larger = std::mem::take(&mut parents[left.parent.0]);
            let parts: &[i64] = bytemuck::cast_slice(&smaller);
            bytemuck::cast_slice_mut::<_, i64>(&mut larger)
                .iter_mut()
                .zip(parts)
                .for_each(|(cell, part)| *cell -= part);
            self.current.extend(if left_is_smaller {
                [smaller, larger]
            } else {
                [larger, smaller]
            });
        }
        self.free.extend(parents.into_iter().filter(|parent| !parent.is_empty()));
    }

    #[inline(never)]
    fn scan_all<S: Simd, const MODE: u8>(
        &mut self,
        simd: S,
        level: &Level,
        candidates: &mut [Candidate],
    ) {
        let sides = if MODE != PLAIN && level.ranks.has_missing { 2 } else { 1 };
        self.totals.clear();
        self.totals.resize(
            if level.rules.oblivious { self.starts[self.starts.len() - 1] } else { 0 },
            [[0.0; LANES]; 2],
        );
        vectorized!(simd, {
            let zero = f32x8::splat(simd, 0.0);
            for (group, span) in self.starts.windows(2).enumerate() {
                for (index, (node, histogram)) in level.nodes.iter().zip(&self.current).enumerate()
                {
                    let (scorer, bins) = (
                        Scorer::<S, MODE>::new(simd, level, node, group),
                        &histogram[span[0]..span[1]],
                    );
                    let (mut best, mut left) = (Best::new(simd), Sums::splat(simd, 0, 0, 0.0));
                    let mut missing = left;
                    (missing.gradient, missing.weight) = unpack(simd, &bins[0]);
                    let totals = self.totals.get_mut(span[0]..span[1]).unwrap_or_default();
                    for (rank, bin) in bins.iter().enumerate() {
                        let (gradient, weight) = unpack(simd, bin);
                        (left.gradient, left.weight) =
                            (left.gradient + gradient, left.weight + weight);
                        for side in 0..sides {
                            let (gain, allowed) =
                                scorer.gain(if side == 0 { left } else { left.less(missing) });
                            match totals.get_mut(rank) {
                                Some(totals) => (f32x8::load_array_ref(simd, &totals[side])
                                    + allowed.select(gain, zero))
                                .store_array(&mut totals[side]),
                                None => best.offer(
                                    (gain, allowed),
                                    weight.simd_gt(0) & left.weight.simd_lt(node.weight),
                                    i32x8::splat(simd, rank as i32),
                                    side == 1,
                                ),
                            }
                        }
                    }
                    if !level.rules.oblivious {
                        best.store(
                            &mut candidates[index * level.ranks.features()..]
                                [..level.ranks.features()],
                            group,
                        );
                    }
                }
                if level.rules.oblivious {
                    let last = |lane: usize| {
                        level
                            .ranks
                            .bounds
                            .get(group * LANES + lane)
                            .map_or(0, |bounds| bounds.len() as i32 - 1)
                    };
                    let (mut best, last) = (Best::new(simd), i32x8::from_fn(simd, last));
                    for (rank, totals) in self.totals[span[0]..span[1]].iter().enumerate() {
                        for (side, total) in totals.iter().enumerate().take(sides) {
                            let total = f32x8::load_array_ref(simd, total);
                            let gains = total.simd_gt(zero);
                            best.offer(
                                (total, gains),
                                last.simd_gt(rank as i32),
                                i32x8::splat(simd, rank as i32),
                                side == 1,
                            );
                        }
                    }
                    best.store(candidates, group);
                }
            }
        });
    }

    #[inline(always)]
    pub fn scan<S: Simd>(&mut self, simd: S, level: &Level, candidates: &mut [Candidate]) {
        self.starts.clear();
        self.starts.push(0);
        for bounds in level.ranks.bounds.chunks(LANES) {
            self.starts.push(
                self.starts[self.starts.len() - 1] + bounds.iter().map(Vec::len).max().unwrap_or(0),
            );
        }
        self.descend(level);
        if mode(level) == PLAIN {
            self.scan_all::<S, PLAIN>(simd, level, candidates)
        } else {
            self.scan_all::<S, FULL>(simd, level, candidates)
        }
    }
}
