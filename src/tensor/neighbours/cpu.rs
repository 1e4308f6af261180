//! Distances with the points along the lanes. Many points are first halved into nested boxes, so
//! that a query skips those too far to matter.

use fearless_simd::{f64x8, prelude::*};

use super::{Metric, Neighbour, Probe};
use crate::numeric::simd::with_simd;

const LANES: usize = 8;
/// Lanes of points that are measured together.
const RUNS: usize = 4;
const BLOCK: usize = LANES * RUNS;
/// Points in a box that is not halved.
const LEAF: usize = 8 * BLOCK;
/// With more the boxes exclude few points, so all are measured, for this many queries a load.
const FEW_DIMENSIONS: usize = 16;
const TOGETHER: usize = 4;

struct Cell {
    /// Its blocks.
    span: std::ops::Range<usize>,
    /// Per dimension, the least and greatest coordinate.
    bounds: Vec<[f64; 2]>,
    halves: Option<[usize; 2]>,
}

pub(super) struct Boxes<'a> {
    probe: &'a Probe<'a>,
    /// The points in the order of the blocks.
    order: Vec<usize>,
    /// `[block, dimension]`, with the last point repeated to fill the last block.
    blocks: Vec<[[f64; LANES]; RUNS]>,
    /// The root is last.
    cells: Vec<Cell>,
}

/// Adds the cell of the points in `order`, which start at block `first`, and returns its place.
fn halve(probe: &Probe, order: &mut [usize], first: usize, cells: &mut Vec<Cell>) -> usize {
    let point = |index: usize| &probe.points[index * probe.dimensions..][..probe.dimensions];
    let mut bounds = vec![[f64::MAX, f64::MIN]; probe.dimensions];
    for &index in order.iter() {
        bounds
            .iter_mut()
            .zip(point(index))
            .for_each(|([low, high], &value)| (*low, *high) = (low.min(value), high.max(value)));
    }
    let blocks = order.len().div_ceil(BLOCK);
    let halves = (order.len() > LEAF).then(|| {
        let extent = |dimension: &usize| bounds[*dimension][1] - bounds[*dimension][0];
        let widest =
            (0..probe.dimensions).max_by(|a, b| extent(a).total_cmp(&extent(b))).unwrap_or(0);
        order.select_nth_unstable_by(blocks / 2 * BLOCK, |&a, &b| {
            point(a)[widest].total_cmp(&point(b)[widest])
        });
        let (lower, upper) = order.split_at_mut(blocks / 2 * BLOCK);
        [halve(probe, lower, first, cells), halve(probe, upper, first + blocks / 2, cells)]
    });
    cells.push(Cell { span: first..first + blocks, bounds, halves });
    cells.len() - 1
}

impl<'a> Boxes<'a> {
    pub fn new(probe: &'a Probe) -> Self {
        let (mut order, mut cells): (Vec<usize>, _) =
            ((0..probe.points.len() / probe.dimensions).collect(), Vec::new());
        halve(probe, &mut order, 0, &mut cells);
        let coordinates = |points: &[usize], dimension: usize| {
            let coordinate = |slot: usize| {
                probe.points[points[slot.min(points.len() - 1)] * probe.dimensions + dimension]
            };
            std::array::from_fn(|run| std::array::from_fn(|lane| coordinate(run * LANES + lane)))
        };
        let blocks = order
            .chunks(BLOCK)
            .flat_map(|points| {
                (0..probe.dimensions).map(move |dimension| coordinates(points, dimension))
            })
            .collect();
        Self { probe, order, blocks, cells }
    }

    /// No point of the cell is nearer than this.
    #[inline(always)]
    fn gap(&self, cell: usize, query: &[f64]) -> f64 {
        let parts =
            self.cells[cell].bounds.iter().zip(query).map(|([low, high], value)| {
                self.probe.metric.part(value - value.max(*low).min(*high))
            });
        parts.sum()
    }

    #[inline(always)]
    fn measure<S: Simd, const N: usize>(
        &self,
        simd: S,
        block: usize,
        queries: &[[f64; N]],
    ) -> [[f64x8<S>; RUNS]; N] {
        let mut sums = [[f64x8::splat(simd, 0.0); RUNS]; N];
        let is_manhattan = self.probe.metric == Metric::Manhattan;
        for (runs, values) in self.blocks[block * queries.len()..].iter().zip(queries) {
            for (run, coordinates) in runs.iter().enumerate() {
                let coordinates = f64x8::load_array_ref(simd, coordinates);
                for (sums, &value) in sums.iter_mut().zip(values) {
                    let gap = coordinates - value;
                    sums[run] += if is_manhattan { gap.abs() } else { gap * gap };
                }
            }
        }
        sums
    }

    /// Adds a block's points that lie within `reach`, which falls as the list fills.
    #[inline(always)]
    fn collect<S: Simd>(
        &self,
        block: usize,
        sums: [f64x8<S>; RUNS],
        (found, reach): (&mut Vec<Neighbour>, &mut f64),
    ) {
        if sums[0].min(sums[1]).min(sums[2].min(sums[3])).simd_le(*reach).any_true() {
            let distances =
                [sums[0].to_array(), sums[1].to_array(), sums[2].to_array(), sums[3].to_array()];
            let all = distances.as_flattened().iter().zip(&self.order[block * BLOCK..]);
            found.extend(
                all.filter(|(distance, _)| **distance <= *reach)
                    .map(|(&distance, &point)| Neighbour { distance, point }),
            );
            if found.len() >= 2 * self.probe.count {
                self.probe.shorten(found);
                *reach = found[found.len() - 1].distance;
            }
        }
    }

    fn descend(&self, query: &[f64], found: &mut Vec<Neighbour>) {
        let (mut reach, mut waiting) = (f64::INFINITY, vec![(self.cells.len() - 1, 0.0)]);
        with_simd!(simd => while let Some((cell, gap)) = waiting.pop() {
            match self.cells[cell].halves {
                _ if gap > reach => {}
                Some(halves) => {
                    let [a, b] = [(halves[0], self.gap(halves[0], query)), (halves[1], self.gap(halves[1], query))];
                    waiting.extend(if a.1 < b.1 { [b, a] } else { [a, b] });
                }
                None => for block in self.cells[cell].span.clone() {
                    let [sums] = self.measure(simd, block, query.as_chunks().0);
                    self.collect(block, sums, (found, &mut reach));
                },
            }
        });
    }

    /// Fills a list per query, from `first` on, that holds its nearest.
    pub fn search(&self, first: usize, lists: &mut [Vec<Neighbour>]) {
        let (probe, last) = (self.probe, first + lists.len() - 1);
        lists.iter_mut().for_each(Vec::clear);
        if probe.dimensions <= FEW_DIMENSIONS {
            return (first..)
                .zip(lists)
                .for_each(|(query, found)| self.descend(probe.query(query), found));
        }
        // `[group of queries, dimension]`. Every query meets a block while that is in the cache.
        let across = |start: usize| {
            (0..probe.dimensions).map(move |place| {
                std::array::from_fn(|own| probe.query((start + own).min(last))[place])
            })
        };
        let groups: Vec<[f64; TOGETHER]> =
            (first..=last).step_by(TOGETHER).flat_map(across).collect();
        let mut reaches = vec![f64::INFINITY; lists.len()];
        with_simd!(simd => for block in 0..self.order.len().div_ceil(BLOCK) {
            let mut each = lists.iter_mut().zip(&mut reaches);
            for group in groups.chunks(probe.dimensions) {
                for (sums, own) in self.measure(simd, block, group).into_iter().zip(&mut each) {
                    self.collect(block, sums, own);
                }
            }
        });
    }
}
