//! Pairwise distances, and from them each query's nearest points.
//!
//! Every device gives the same neighbours: a GPU's f32 distances only shortlist them, and the
//! host measures the shortlist in f64.

mod cpu;
#[cfg(feature = "gpu")]
mod gpu;

use rayon::prelude::*;

use super::Device;
#[cfg(feature = "gpu")]
use super::launch::Gpu;
use crate::Result;

/// Queries that a thread takes at a time.
const LOT: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Metric {
    Manhattan,
    Euclidean,
}

impl Metric {
    /// One coordinate's part of a distance, which for the Euclidean one is squared until the end.
    #[inline(always)]
    fn part(self, gap: f64) -> f64 {
        if self == Self::Manhattan { gap.abs() } else { gap * gap }
    }
}

/// Points and queries are row-major, `dimensions` wide.
pub struct Probe<'a> {
    pub points: &'a [f64],
    pub queries: Vec<f64>,
    pub dimensions: usize,
    pub metric: Metric,
    /// How many neighbours, from 1 to the number of points.
    pub count: usize,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Neighbour {
    pub distance: f64,
    pub point: usize,
}

impl Neighbour {
    /// Of points equally far, the earlier is the nearer. The bits of a distance order as it does.
    fn key(&self) -> (u64, usize) {
        (self.distance.to_bits(), self.point)
    }
}

impl Probe<'_> {
    pub fn query(&self, index: usize) -> &[f64] {
        &self.queries[index * self.dimensions..][..self.dimensions]
    }

    /// Cuts a list down to the nearest, with the farthest of them last.
    fn shorten(&self, found: &mut Vec<Neighbour>) {
        found.select_nth_unstable_by_key(self.count - 1, Neighbour::key);
        found.truncate(self.count);
    }

    /// The nearest in order, with their true distances.
    fn settle(&self, found: &mut Vec<Neighbour>) {
        self.shorten(found);
        found.sort_unstable_by_key(Neighbour::key);
        if self.metric == Metric::Euclidean {
            found.iter_mut().for_each(|neighbour| neighbour.distance = neighbour.distance.sqrt());
        }
    }
}

/// Per probe and query, what `visit(probe, query, neighbours)` makes of the nearest points.
pub fn nearest<T: Send>(
    device: &Device,
    probes: &[Probe],
    visit: impl Fn(usize, usize, &[Neighbour]) -> T + Sync,
) -> Result<Vec<Vec<T>>> {
    #[cfg(feature = "gpu")]
    if let Some(gpu) = Gpu::of(device) {
        return gpu::nearest(&gpu, probes, &visit);
    }
    let answer = |(index, probe): (usize, &Probe)| {
        let (boxes, count) = (cpu::Boxes::new(probe), probe.queries.len() / probe.dimensions);
        let lot = |lists: &mut Vec<Vec<Neighbour>>, first: usize| {
            lists.resize(LOT.min(count - first), Vec::new());
            boxes.search(first, lists);
            let one = |(query, found): (usize, &mut Vec<Neighbour>)| {
                probe.settle(found);
                visit(index, query, found)
            };
            (first..).zip(lists).map(one).collect::<Vec<T>>()
        };
        (0..count).into_par_iter().step_by(LOT).map_init(Vec::new, lot).flatten_iter().collect()
    };
    Ok(probes.par_iter().enumerate().map(answer).collect())
}
