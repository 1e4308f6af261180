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

/// With more, the boxes of the CPU kernel exclude few points.
const FEW_DIMENSIONS: usize = 16;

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

    /// N queries at a time.
    fn on_cpu<const N: usize, T: Send>(
        &self,
        visit: impl Fn(usize, &[Neighbour]) -> T + Sync,
    ) -> Vec<T> {
        let (boxes, count) = (cpu::Boxes::new(self), self.queries.len() / self.dimensions);
        let some = |found: &mut [Vec<Neighbour>; N], first: usize| {
            boxes
                .search(std::array::from_fn(|own| self.query((first + own).min(count - 1))), found);
            let one = |(query, found): (usize, &mut Vec<Neighbour>)| {
                self.settle(found);
                visit(query, found)
            };
            (first..count).zip(found).map(one).collect::<Vec<T>>()
        };
        let firsts = (0..count).into_par_iter().step_by(N).with_min_len(16 / N);
        firsts.map_init(|| std::array::from_fn(|_| Vec::new()), some).flatten_iter().collect()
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
        let visit = |query: usize, found: &[Neighbour]| visit(index, query, found);
        if probe.dimensions > FEW_DIMENSIONS {
            probe.on_cpu::<4, T>(visit)
        } else {
            probe.on_cpu::<1, T>(visit)
        }
    };
    Ok(probes.par_iter().enumerate().map(answer).collect())
}
