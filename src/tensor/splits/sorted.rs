//! The exact scan. Each feature's rows stay sorted within each node, with eight features side by
//! side, so that one pass down a node's span scores every cut of them all.

use fearless_simd::{f32x8, i32x8, prelude::*, u32x8};

use super::gain::{Best, FULL, PLAIN, Scorer, Sums, VARIANCE, lanes_of, mode};
use super::{Candidate, LANES, Level, MOST_WEIGHT, OpenNode, Ranks, WEIGHT_BITS};
use crate::numeric::simd::vectorized;

const BLOCK: usize = 32;

type List = [[u32; LANES]];

/// This level's lists and the last's, laid out as [`Ranks::sorted`].
#[derive(Default)]
pub(super) struct Lists {
    current: Vec<[u32; LANES]>,
    spare: Vec<[u32; LANES]>,
    /// Of the table that the entries come from.
    rows: usize,
}

/// Moves a span's entries to `target`, the `left` that went left first, keeping their order.
#[inline(always)]
fn partition<S: Simd, const WIDTH: usize>(
    simd: S,
    source: &List,
    target: &mut List,
    left: usize,
    went_left: &[i32],
    mask: u32,
) {
    // Places count words, so that each lane's cursor is also its address.
    let (step, target) = (LANES as i32, target.as_flattened_mut());
    let mut lefts = i32x8::from_fn(simd, |lane| lane as i32);
    let (mut rights, last) =
        (lefts + left as i32 * step, u32x8::splat(simd, (target.len() - 1) as u32));
    let mut places = [[0; LANES]; BLOCK];
    // A block's places are all found before any is written to. Where a processor may not load past
    // a store whose address is unknown, as under many hypervisors, each row would wait on the last.
    for block in source.chunks(BLOCK) {
        for (places, entries) in places.iter_mut().zip(block) {
            // SAFETY: entries hold rows of the table, and `Lists::scan` checked the length.
            let side =
                |lane: usize| unsafe { *went_left.get_unchecked((entries[lane] & mask) as usize) };
            let is_left =
                i32x8::from_fn(simd, |lane| if lane < WIDTH { side(lane) } else { 0 }).simd_gt(0);
            is_left.select(lefts, rights).bitcast::<u32x8<S>>().min(last).store_array(places);
            (lefts, rights) =
                (is_left.select(lefts + step, lefts), is_left.select(rights, rights + step));
        }
        for (&places, &entries) in places.iter().zip(block) {
            for lane in 0..WIDTH {
                // SAFETY: places are clamped to the last.
                unsafe { *target.get_unchecked_mut(places[lane] as usize) = entries[lane] };
            }
        }
    }
}

#[inline(always)]
fn scan_node<S: Simd, const MODE: u8>(
    simd: S,
    level: &Level,
    index: usize,
    group: usize,
    list: &List,
) -> Best<S> {
    let (bits, features) = (Ranks::row_bits(level.ranks.rows), level.ranks.features());
    let scorer = Scorer::<S, MODE>::new(simd, level, &level.nodes[index], group);
    let forced =
        level.forced.get(index * features..(index + 1) * features).filter(|_| MODE != PLAIN);
    let forced =
        forced.map(|forced| i32x8::load_array(simd, lanes_of(forced, group, 0).map(i32::from)));
    let (mut best, mut left, mask) =
        (Best::new(simd), Sums::splat(simd, 0, 0, 0.0), (1 << bits) - 1);
    let mut missing = left;
    let mut rank: i32x8<S> = (u32x8::load_array_ref(simd, &list[0]) >> bits).bitcast();
    for (entries, following) in list.iter().zip(&list[1..]) {
        // SAFETY: as in `partition`.
        let words = i32x8::from_fn(simd, |lane| unsafe {
            level.words.get_unchecked((entries[lane] & mask) as usize).0
        });
        left.gradient += words >> WEIGHT_BITS;
        left.weight += words & i32::from(MOST_WEIGHT);
        if MODE == VARIANCE {
            let gradient: f32x8<S> = (words >> WEIGHT_BITS).to_float();
            left.squares += gradient * gradient;
        }
        let next: i32x8<S> = (u32x8::load_array_ref(simd, following) >> bits).bitcast();
        let mut possible = next.simd_gt(rank);
        if let Some(forced) = forced {
            possible = rank.simd_le(forced) & next.simd_gt(forced);
        }
        best.offer(scorer.gain(left), possible, rank, false);
        if MODE != PLAIN && level.ranks.has_missing {
            // Missing values come first.
            missing = left.blend(rank.simd_eq(0), missing);
            best.offer(
                scorer.gain(left.less(missing)),
                possible & missing.weight.simd_gt(0),
                rank,
                true,
            );
        }
        rank = next;
    }
    best
}

impl Lists {
    /// Keeps the root's rows.
    fn start(&mut self, level: &Level) {
        let (ranks, mask) = (&level.ranks, (1 << Ranks::row_bits(level.ranks.rows)) - 1);
        self.rows = ranks.rows;
        self.current.clear();
        self.spare.clear();
        self.spare.resize(ranks.sorted().len(), [0; LANES]);
        if level.rows.len() == ranks.rows {
            return self.current.extend_from_slice(ranks.sorted());
        }
        self.current.resize(ranks.sorted().len(), [0; LANES]);
        for (source, target) in
            ranks.sorted().chunks_exact(ranks.rows).zip(self.current.chunks_exact_mut(ranks.rows))
        {
            let mut kept = [0; LANES];
            for entries in source {
                for lane in 0..LANES {
                    target[kept[lane]][lane] = entries[lane];
                    kept[lane] +=
                        usize::from(level.words[(entries[lane] & mask) as usize].weight() > 0);
                }
            }
        }
    }

    /// Splits the spans of the open nodes' parents.
    #[inline(never)]
    fn descend<S: Simd>(&mut self, simd: S, level: &Level) {
        std::mem::swap(&mut self.current, &mut self.spare);
        let (rows, mask) = (level.ranks.rows, (1 << Ranks::row_bits(level.ranks.rows)) - 1);
        vectorized!(simd, {
            for (group, (source, target)) in
                self.spare.chunks_exact(rows).zip(self.current.chunks_exact_mut(rows)).enumerate()
            {
                let width = level.ranks.features() - group * LANES;
                for siblings in level.nodes.chunk_by(|a: &OpenNode, b| a.parent.0 == b.parent.0) {
                    let [start, middle, end] = siblings[0].parent.1;
                    let (source, target, left) =
                        (&source[start..end], &mut target[start..end], middle - start);
                    match width {
                        ..=2 => {
                            partition::<S, 2>(simd, source, target, left, &level.went_left, mask)
                        }
                        3..=4 => {
                            partition::<S, 4>(simd, source, target, left, &level.went_left, mask)
                        }
                        5..=6 => {
                            partition::<S, 6>(simd, source, target, left, &level.went_left, mask)
                        }
                        _ => partition::<S, LANES>(
                            simd,
                            source,
                            target,
                            left,
                            &level.went_left,
                            mask,
                        ),
                    }
                }
            }
        });
    }

    #[inline(never)]
    fn scan_all<S: Simd, const MODE: u8>(
        &self,
        simd: S,
        level: &Level,
        candidates: &mut [Candidate],
    ) {
        vectorized!(simd, {
            for (group, list) in self.current.chunks_exact(level.ranks.rows).enumerate() {
                for (index, (node, own)) in level
                    .nodes
                    .iter()
                    .zip(candidates.chunks_exact_mut(level.ranks.features()))
                    .enumerate()
                {
                    scan_node::<S, MODE>(simd, level, index, group, &list[node.span.clone()])
                        .store(own, group);
                }
            }
        });
    }

    pub fn scan<S: Simd>(&mut self, simd: S, level: &Level, candidates: &mut [Candidate]) {
        if level.depth == 0 {
            self.start(level)
        }
        let rows = level.ranks.rows;
        assert!(level.words.len() == rows && level.went_left.len() == rows && self.rows == rows);
        if level.depth > 0 {
            self.descend(simd, level)
        }
        match mode(level) {
            PLAIN => self.scan_all::<S, PLAIN>(simd, level, candidates),
            FULL => self.scan_all::<S, FULL>(simd, level, candidates),
            _ => self.scan_all::<S, VARIANCE>(simd, level, candidates),
        }
    }
}
