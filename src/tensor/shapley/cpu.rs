//! Sixteen rows take a walk together. C, H and g are `[level, point]` lines of a value per row.

use fearless_simd::{f64x8, prelude::*};
use rayon::prelude::*;

use super::Game;
use super::walk::{Edge, Walk};
use crate::numeric::simd::{vectorized, with_simd};
use crate::tensor::forest::Ranked;

const LANES: usize = 16;

#[derive(Clone, Copy, Default)]
#[repr(C, align(64))]
struct Line([[f64; LANES / 2]; 2]);

/// A line in registers.
#[derive(Clone, Copy)]
struct Lanes<S: Simd>(f64x8<S>, f64x8<S>);

impl Line {
    #[inline(always)]
    fn get<S: Simd>(&self, simd: S) -> Lanes<S> {
        Lanes(f64x8::load_array_ref(simd, &self.0[0]), f64x8::load_array_ref(simd, &self.0[1]))
    }

    #[inline(always)]
    fn set<S: Simd>(&mut self, lanes: Lanes<S>) {
        lanes.0.store_array(&mut self.0[0]);
        lanes.1.store_array(&mut self.0[1]);
    }
}

impl<S: Simd> Lanes<S> {
    #[inline(always)]
    fn all(simd: S, value: f64) -> Self {
        Self(f64x8::splat(simd, value), f64x8::splat(simd, value))
    }

    #[inline(always)]
    fn times(self, other: Self) -> Self {
        Self(self.0 * other.0, self.1 * other.1)
    }

    #[inline(always)]
    fn plus(self, other: Self) -> Self {
        Self(self.0 + other.0, self.1 + other.1)
    }

    #[inline(always)]
    fn mul_add(self, factor: Self, term: Self) -> Self {
        Self(self.0.mul_add(factor.0, term.0), self.1.mul_add(factor.1, term.1))
    }
}

/// The ranks and the sums of sixteen rows.
pub(super) struct Block {
    ranks: Vec<Line>,
    sums: Vec<Line>,
}

impl Block {
    pub fn all(game: &Game, ranked: &Ranked) -> Vec<Self> {
        let columns = 2 * game.lookup.features.len();
        let block = |rows: &[u32]| {
            let mut ranks = vec![Line::default(); columns];
            for (column, line) in ranks.iter_mut().enumerate() {
                let own = rows.iter().skip(column).step_by(columns).cycle();
                line.0
                    .as_flattened_mut()
                    .iter_mut()
                    .zip(own)
                    .for_each(|(lane, &rank)| *lane = rank.into());
            }
            Self { ranks, sums: vec![Line::default(); game.width()] }
        };
        ranked.ranks.par_chunks(LANES * columns).map(block).collect()
    }
}

#[derive(Default)]
struct Scratch {
    /// Per level, o.
    met: Vec<Line>,
    /// Per level and point: C, H and g.
    chain: Vec<Line>,
    harvest: Vec<Line>,
    slopes: Vec<Line>,
    /// Per point, H times the change of g at the edge that is being left.
    credits: Vec<Line>,
}

/// The factor on C, and the change of g.
#[inline(always)]
fn effects<S: Simd>(
    simd: S,
    [before, after]: [Lanes<S>; 2],
    share: f64,
    &[a, b, c, d]: &[f64; 4],
) -> [Lanes<S>; 2] {
    [
        after.mul_add(
            Lanes::all(simd, b),
            before.mul_add(Lanes::all(simd, a), Lanes::all(simd, share)),
        ),
        after.mul_add(Lanes::all(simd, d), before.times(Lanes::all(simd, c))),
    ]
}

impl Scratch {
    /// Gives an edge's credits to its pairs.
    #[inline(always)]
    fn pair<S: Simd>(&self, simd: S, walk: &Walk, edge: &Edge, sums: &mut [Line]) {
        let points = walk.weights.len();
        for &[partner, level] in
            &walk.partners[edge.partners[0] as usize..edge.partners[1] as usize]
        {
            let mut sum = sums[partner as usize].get(simd);
            for (credit, slope) in
                self.credits.iter().zip(&self.slopes[level as usize * points..][..points])
            {
                sum = credit.get(simd).mul_add(slope.get(simd), sum);
            }
            sums[partner as usize].set(sum);
        }
    }

    /// Leaves an edge: hands its H up, and credits its player. A leaf's H is made on the way.
    #[inline(always)]
    fn leave<S: Simd, const PAIRS: bool, const LEAF: bool>(
        &mut self,
        simd: S,
        walk: &Walk,
        at: usize,
        met: [Lanes<S>; 2],
        (sums, players): (&mut [Line], usize),
    ) {
        let (edge, points, [share, value]) = (&walk.edges[at], walk.weights.len(), walk.shares[at]);
        let above = (edge.level as usize - 1) * points;
        let (upper, own) = self.harvest[above..].split_at_mut(points);
        let (sources, mut sum) = (
            if LEAF { &self.chain[above..][..points] } else { &own[..points] },
            Lanes::all(simd, 0.0),
        );
        let (table, credits) =
            (&walk.tables[edge.table as usize * points..][..points], &mut self.credits[..points]);
        for point in 0..points {
            let ([a, b, c, d], source) = (table[point], sources[point].get(simd));
            let [factor, change] = effects(simd, met, share * value, &[a * value, b * value, c, d]);
            let harvest = if LEAF { source.times(factor) } else { source };
            let total = upper[point].get(simd).plus(harvest);
            upper[point].set(total);
            sum = harvest.mul_add(change, sum);
            if PAIRS {
                credits[point].set(harvest.times(change));
            }
        }
        let player = edge.player as usize;
        let total = sums[player].get(simd).plus(sum);
        sums[player].set(total);
        if PAIRS {
            self.pair(simd, walk, edge, &mut sums[(1 + player) * players..]);
        }
    }

    /// Carries C and g down an edge. False where C is 0 for every row, so that nothing below counts.
    #[inline(always)]
    fn enter<S: Simd, const PAIRS: bool>(
        &mut self,
        simd: S,
        walk: &Walk,
        at: usize,
        met: [Lanes<S>; 2],
    ) -> bool {
        let (edge, points, share) = (&walk.edges[at], walk.weights.len(), walk.shares[at][0]);
        let (level, zero) = (edge.level as usize, Lanes::all(simd, 0.0));
        let (upper, own) = self.chain[(level - 1) * points..][..2 * points].split_at_mut(points);
        let (table, harvest) = (
            &walk.tables[edge.table as usize * points..][..points],
            &mut self.harvest[level * points..][..points],
        );
        self.met[level].set(met[1]);
        for point in 0..points {
            let [factor, change] = effects(simd, met, share, &table[point]);
            own[point].set(upper[point].get(simd).times(factor));
            harvest[point].set(zero);
            if PAIRS {
                let slope =
                    self.slopes[edge.previous as usize * points + point].get(simd).plus(change);
                self.slopes[level * points + point].set(slope);
            }
        }
        share > 0.0 || {
            let middle = own[points / 2].get(simd);
            (middle.0 + middle.1).simd_gt(zero.0).any_true()
        }
    }

    #[inline(never)]
    fn walk<S: Simd, const PAIRS: bool>(
        &mut self,
        simd: S,
        walk: &Walk,
        block: &mut Block,
        players: usize,
    ) {
        let (points, blank) = (walk.weights.len(), Line::default());
        for lines in
            [&mut self.met, &mut self.chain, &mut self.harvest, &mut self.slopes, &mut self.credits]
        {
            lines.resize(lines.len().max((walk.levels + 1) * points.max(1)), blank);
        }
        vectorized!(simd, {
            self.met[0].set(Lanes::all(simd, 1.0));
            self.slopes[..points].fill(blank);
            for (line, &weight) in self.chain.iter_mut().zip(&walk.weights) {
                line.set(Lanes::all(simd, weight));
            }
            let (mut at, mut top, mut level) = (0, 0, 0);
            loop {
                let next = walk.edges.get(at);
                while level >= next.map_or(1, |edge| edge.level) {
                    let edge = &walk.edges[top];
                    let met = [
                        self.met[edge.previous as usize].get(simd),
                        self.met[level as usize].get(simd),
                    ];
                    self.leave::<S, PAIRS, false>(simd, walk, top, met, (&mut block.sums, players));
                    (top, level) = (edge.parent as usize, level - 1);
                }
                let Some(edge) = next else { break };
                let (before, ranks) = (
                    self.met[edge.previous as usize].get(simd),
                    block.ranks[edge.column as usize].get(simd),
                );
                // Ranks are whole, so this distance from the cut is above 0 on the edge's side.
                let sign = 2.0 * f64::from(edge.right) - 1.0;
                let side = ranks.mul_add(
                    Lanes::all(simd, sign),
                    Lanes::all(simd, -sign * (f64::from(edge.cut) + 0.5)),
                );
                let zero = f64x8::splat(simd, 0.0);
                let met = [
                    before,
                    Lanes(
                        side.0.simd_gt(zero).select(before.0, zero),
                        side.1.simd_gt(zero).select(before.1, zero),
                    ),
                ];
                if edge.end as usize == at + 1 {
                    self.leave::<S, PAIRS, true>(simd, walk, at, met, (&mut block.sums, players));
                    at += 1;
                } else if self.enter::<S, PAIRS>(simd, walk, at, met) {
                    (top, level, at) = (at, level + 1, at + 1);
                } else {
                    at = edge.end as usize;
                }
            }
        });
    }
}

pub(super) fn add(game: &Game, walks: &[Walk], blocks: &mut [Block]) {
    blocks.par_iter_mut().for_each_init(Scratch::default, |scratch, block| {
        with_simd!(simd => for walk in walks {
            if game.pairs {
                scratch.walk::<_, true>(simd, walk, block, game.players);
            } else {
                scratch.walk::<_, false>(simd, walk, block, game.players);
            }
        });
    });
}

pub(super) fn collect(blocks: &[Block], width: usize, sums: &mut [f64]) {
    for (block, rows) in blocks.iter().zip(sums.chunks_mut(LANES * width)) {
        for (lane, row) in rows.chunks_mut(width).enumerate() {
            row.iter_mut()
                .zip(&block.sums)
                .for_each(|(sum, line)| *sum = line.0.as_flattened()[lane]);
        }
    }
}
