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

    /// Fills each of `found` with a list that holds its query's nearest. Several queries share
    /// each load of the points, which pays where the boxes exclude little.
    pub fn search<const N: usize>(&self, queries: [&[f64]; N], found: &mut [Vec<Neighbour>; N]) {
        found.iter_mut().for_each(Vec::clear);
        let across =
            Vec::from_iter((0..self.probe.dimensions).map(|place| queries.map(|own| own[place])));
        let (mut reaches, mut waiting) =
            ([f64::INFINITY; N], vec![(self.cells.len() - 1, [0.0; N])]);
        with_simd!(simd => while let Some((cell, gaps)) = waiting.pop() {
            match self.cells[cell].halves {
                _ if gaps.iter().zip(&reaches).all(|(gap, reach)| gap > reach) => {}
                Some(halves) => {
                    let [a, b] = halves.map(|half| (half, queries.map(|own| self.gap(half, own))));
                    waiting.extend(if a.1[0] < b.1[0] { [b, a] } else { [a, b] });
                }
                None => for block in self.cells[cell].span.clone() {
                    let all = self.measure(simd, block, &across);
                    for ((sums, found), reach) in all.into_iter().zip(&mut *found).zip(&mut reaches) {
                        if sums[0].min(sums[1]).min(sums[2].min(sums[3])).simd_le(*reach).any_true() {
                            let distances = [sums[0].to_array(), sums[1].to_array(), sums[2].to_array(), sums[3].to_array()];
                            let all = distances.as_flattened().iter().zip(&self.order[block * BLOCK..]);
                            found.extend(all.filter(|(distance, _)| **distance <= *reach).map(|(&distance, &point)| Neighbour { distance, point }));
                            if found.len() >= 2 * self.probe.count {
                                self.probe.shorten(found);
                                *reach = found[found.len() - 1].distance;
                            }
                        }
                    }
                },
            }
        });
    }
}
