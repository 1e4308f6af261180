//! A thread measures one query against one point, in f32.

use cubecl::prelude::*;
use rayon::prelude::*;

use super::{Metric, Neighbour, Probe};
use crate::Result;
use crate::tensor::launch::{Gpu, fields, thread};

fields!(0, QUERY, POINTS, POINT_COUNT, DIMENSIONS, SQUARED, QUERY_FIELDS);

/// Distances in one launch.
const LAUNCH: usize = 8 << 20;
/// Coordinates are clamped to this, so that no sum overflows. A query beyond it is measured on the host.
const LIMIT: f64 = 1e6;

#[cube(launch)]
fn measure(
    table: &[u32],
    queries: &[f32],
    points: &[f32],
    distances: &mut [f32],
    count: u32,
    width: u32,
) {
    let (record, point) = (thread() / width as usize * QUERY_FIELDS, thread() % width as usize);
    if thread() < count as usize {
        let point_count = table[record + POINT_COUNT] as usize;
        let mut sum = 0.0f32;
        for dimension in 0..table[record + DIMENSIONS] as usize {
            let coordinate = points[table[record + POINTS] as usize
                + dimension * point_count
                + point.min(point_count - 1)];
            let gap = (coordinate - queries[table[record + QUERY] as usize + dimension]).abs();
            sum += select(table[record + SQUARED] == 1, gap * gap, gap);
        }
        distances[thread()] = sum;
    }
}

/// Measures in f64 every point that could be among the nearest, given the rounding of `rough`.
fn shortlist(probe: &Probe, query: &[f64], rough: &[f32]) -> Vec<Neighbour> {
    let cutoff =
        f64::from(*rough.to_vec().select_nth_unstable_by(probe.count - 1, f32::total_cmp).1);
    let size: f64 = query.iter().map(|&value| probe.metric.part(value)).sum();
    let reach = if query.iter().all(|value| value.abs() < LIMIT) {
        cutoff + 1e-4 * (cutoff + size) + 1e-30
    } else {
        f64::INFINITY
    };
    let points = probe.points.chunks_exact(probe.dimensions).zip(rough).enumerate();
    let exact = |(point, (coordinates, _)): (usize, (&[f64], _))| Neighbour {
        distance: coordinates
            .iter()
            .zip(query)
            .map(|(coordinate, value)| probe.metric.part(coordinate - value))
            .sum(),
        point,
    };
    points.filter(|(_, (_, rough))| f64::from(**rough) <= reach).map(exact).collect()
}

pub(super) fn nearest<T: Send>(
    gpu: &Gpu,
    probes: &[Probe],
    visit: &(impl Fn(usize, usize, &[Neighbour]) -> T + Sync),
) -> Result<Vec<Vec<T>>> {
    let narrow = |value: &f64| value.clamp(-LIMIT, LIMIT) as f32;
    let point_count = |probe: &Probe| probe.points.len() / probe.dimensions;
    let (mut points, mut starts, mut asked) = (Vec::new(), Vec::new(), Vec::new());
    for (index, probe) in probes.iter().enumerate() {
        starts.push(points.len());
        points.extend((0..probe.dimensions).flat_map(|dimension| {
            probe.points[dimension..].iter().step_by(probe.dimensions).map(narrow)
        }));
        asked.extend((0..probe.queries.len() / probe.dimensions).map(|query| (index, query)));
    }
    let (points, width) = (gpu.write(&points), probes.iter().map(point_count).max().unwrap_or(1));
    let turns = probes.iter().map(|probe| probe.dimensions).max().unwrap_or(1);

    let mut answers: Vec<Vec<T>> = probes.iter().map(|_| Vec::new()).collect();
    for batch in asked.chunks((LAUNCH / width / turns.div_ceil(64)).max(1)) {
        let (mut table, mut queries) = (Vec::new(), Vec::new());
        for &(index, query) in batch {
            let probe = &probes[index];
            let record = [
                queries.len(),
                starts[index],
                point_count(probe),
                probe.dimensions,
                (probe.metric == Metric::Euclidean).into(),
            ];
            table.extend(record.map(|field| field as u32));
            queries.extend(probe.query(query).iter().map(narrow));
        }
        let count = batch.len() * width;
        let (groups, size) = gpu.grid(count, turns)?;
        let (table, queries, distances) =
            (gpu.write(&table), gpu.write(&queries), gpu.empty(count));
        measure::launch(
            &gpu.client,
            groups,
            size,
            table.arg(),
            queries.arg(),
            points.arg(),
            distances.arg(),
            count as u32,
            width as u32,
        );
        let answer = |(&(index, query), rough): (&(usize, usize), &[f32])| {
            let probe = &probes[index];
            let mut found = shortlist(probe, probe.query(query), &rough[..point_count(probe)]);
            probe.settle(&mut found);
            (index, visit(index, query, &found))
        };
        for (index, answer) in batch
            .par_iter()
            .zip(gpu.read::<f32>(distances)?.par_chunks(width))
            .map(answer)
            .collect::<Vec<_>>()
        {
            answers[index].push(answer);
        }
    }
    Ok(answers)
}
