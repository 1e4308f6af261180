//! The knot scan in f32, with a thread per pair. `cpu` names the sums.

use cubecl::prelude::*;

use super::{Knot, Scan};
use crate::Result;
use crate::tensor::launch::{Gpu, fields, thread};

#[rustfmt::skip]
fields!(0, ROWS, COLUMNS, BASIS, RESIDUAL, PARENT, ORDER, VALUES, COVERED, MIN_SPAN, END_SPAN, SCRATCH, PAIR_FIELDS);

/// Wider than the CPU's, for the sums' rounding in f32.
const TOLERANCE: f32 = 2e-5;
const NO_KNOT: u32 = u32::MAX;

#[cube(launch)]
fn sweep(
    table: &[u32],
    floats: &[f32],
    orders: &[u32],
    scratch: &mut [f32],
    knots: &mut [u32],
    count: u32,
) {
    if thread() < count as usize {
        let pair = thread() * PAIR_FIELDS;
        let (columns, basis) = (table[pair + COLUMNS] as usize, table[pair + BASIS] as usize);
        let (residual, parent) = (table[pair + RESIDUAL] as usize, table[pair + PARENT] as usize);
        let (order, values) = (table[pair + ORDER] as usize, table[pair + VALUES] as usize);
        let linear = table[pair + SCRATCH] as usize;
        let (slope, hinge) = (linear + columns, linear + 2 * columns);
        for at in 0..3 * columns {
            scratch[linear + at] = 0.0f32;
        }

        let mut ll = 0.0f32;
        let mut lr = 0.0f32;
        for position in 0..table[pair + ROWS] as usize {
            let row = orders[order + position] as usize;
            let l = floats[parent + row] * floats[values + position];
            for column in 0..columns {
                scratch[linear + column] += l * floats[basis + row * columns + column];
            }
            ll += l * l;
            lr += l * floats[residual + row];
        }
        let mut outside = ll;
        for column in 0..columns {
            outside -= scratch[linear + column] * scratch[linear + column];
        }
        let per_linear = select(outside > TOLERANCE * ll, 1.0f32 / outside, 0.0f32);

        let mut best = NO_KNOT.runtime();
        let mut extra = 0.0f32;
        let mut bb = 0.0f32;
        let mut br = 0.0f32;
        let mut bl = 0.0f32;
        let mut cb = 0.0f32;
        let mut cr = 0.0f32;
        let mut cl = 0.0f32;
        let mut cc = 0.0f32;
        let mut knot = floats[values];
        let mut seen = 0u32;
        let mut due = table[pair + END_SPAN];
        for position in 0..table[pair + ROWS] as usize {
            let row = orders[order + position] as usize;
            let (b, x) = (floats[parent + row], floats[values + position]);
            if b != 0.0f32 && seen + table[pair + END_SPAN] < table[pair + COVERED] {
                let fall = knot - x;
                let mut own = 0.0f32;
                let mut shared = 0.0f32;
                for column in 0..columns {
                    let grown = scratch[hinge + column] + fall * scratch[slope + column];
                    scratch[hinge + column] = grown;
                    scratch[slope + column] += b * floats[basis + row * columns + column];
                    own += grown * grown;
                    shared += grown * scratch[linear + column];
                }
                cc += fall * (2.0f32 * cb + fall * bb);
                cb += fall * bb;
                cr += fall * br;
                cl += fall * bl;
                knot = x;
                if fall > 0.0f32 && seen >= due {
                    due = seen + table[pair + MIN_SPAN];
                    let overlap = cl - shared;
                    let new = cc - own - overlap * overlap * per_linear;
                    let reach = cr - overlap * lr * per_linear;
                    if new > TOLERANCE * cc && reach * reach > extra * new {
                        best = position as u32;
                        extra = reach * reach / new;
                    }
                }
                bb += b * b;
                br += b * floats[residual + row];
                bl += b * b * x;
                seen += 1;
            }
        }
        knots[2 * thread()] = u32::reinterpret(lr * lr * per_linear + extra);
        knots[2 * thread() + 1] = best;
    }
}

pub(super) fn scan(gpu: &Gpu, scans: &mut [&mut Scan]) -> Result<()> {
    let (mut table, mut floats, mut orders, mut scratch, mut turns) =
        (Vec::<u32>::new(), Vec::<f32>::new(), Vec::<u32>::new(), 0, 0);
    for scan in scans.iter() {
        let (rows, columns) = (scan.residual.len(), scan.terms.len());
        let mut send = |values: &mut dyn Iterator<Item = &f64>| {
            let start = floats.len();
            floats.extend(values.map(|&value| value as f32));
            start
        };
        let mut record = [0; PAIR_FIELDS];
        (record[ROWS], record[COLUMNS]) = (rows, columns);
        record[BASIS] =
            send(&mut scan.basis.chunks_exact(scan.stride).flat_map(|row| &row[..columns]));
        record[RESIDUAL] = send(&mut scan.residual.iter());
        let terms = send(&mut scan.terms.iter().flatten());
        let values = send(&mut scan.predictors.iter().flat_map(|predictor| &predictor.values));
        for pair in &scan.pairs {
            (record[PARENT], record[VALUES]) =
                (terms + pair.parent * rows, values + pair.predictor * rows);
            (record[ORDER], record[SCRATCH]) = (orders.len() + pair.predictor * rows, scratch);
            (record[COVERED], record[MIN_SPAN], record[END_SPAN]) =
                (pair.covered, pair.min_span, pair.end_span);
            table.extend(record.map(|field| field as u32));
            scratch += 3 * columns;
        }
        orders.extend(scan.predictors.iter().flat_map(|predictor| &predictor.rows));
        turns = turns.max(2 * (rows + 2) * (columns + 2));
    }
    let count = table.len() / PAIR_FIELDS;
    let (groups, size) = gpu.grid(count, turns)?;
    let (table, floats, orders) = (gpu.write(&table), gpu.write(&floats), gpu.write(&orders));
    let (scratch, knots) = (gpu.empty(scratch), gpu.empty(2 * count));
    sweep::launch(
        &gpu.client,
        groups,
        size,
        table.arg(),
        floats.arg(),
        orders.arg(),
        scratch.arg(),
        knots.arg(),
        count as u32,
    );
    let read = |[gain, position]: [u32; 2]| Knot {
        gain: f32::from_bits(gain).into(),
        position: (position != NO_KNOT).then_some(position as usize),
    };
    let mut knots = gpu.read(knots)?.into_iter().map(read);
    for scan in scans {
        scan.knots = knots.by_ref().take(scan.pairs.len()).collect();
    }
    Ok(())
}
