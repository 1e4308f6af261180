//! The split scan on wgpu. A thread takes one feature of one tree down its sorted rows once, and
//! keeps running sums for each open node. The sorted rows stay on the device; a level sends each
//! row's node and gradient.

use std::collections::HashMap;
use std::sync::Arc;

use cubecl::prelude::*;

use super::{Candidate, LANES, Level, MOST_WEIGHT, Ranks, WEIGHT_BITS};
use crate::Result;
use crate::tensor::launch::{Buffer, Gpu, fields, thread};

// A level's record in the table, and an open node's.
#[rustfmt::skip]
fields!(0, LISTS, ROWS, ROW_BITS, FEATURES, WORDS, SLOTS, NODES, NODE_COUNT, SIGNS, FORCED, LAMBDA, ALPHA, OBLIVIOUS, ROOT, SCRATCH, OUTPUT, LEVEL_FIELDS);
fields!(0, GRADIENT, WEIGHT, SQUARES, LEAST_WEIGHT, NODE_FIELDS);
/// Running sums start as a node's do. Those of its missing values follow, and then its last rank.
const MISSING_SUMS: usize = 3;
fields!(2 * MISSING_SUMS, LAST_RANK, RUNNING_FIELDS);

/// The slot of a row in no open node.
const CLOSED: u32 = u32::MAX;
const NO_GAIN: f32 = Candidate::NONE.gain;

#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
struct Sums {
    gradient: i32,
    weight: i32,
    squares: f32,
}

#[cube]
fn sums_at(words: &[u32], at: usize) -> Sums {
    Sums {
        gradient: i32::reinterpret(words[at + GRADIENT]),
        weight: i32::reinterpret(words[at + WEIGHT]),
        squares: f32::reinterpret(words[at + SQUARES]),
    }
}

#[cube]
fn less(a: &Sums, b: &Sums) -> Sums {
    Sums {
        gradient: a.gradient - b.gradient,
        weight: a.weight - b.weight,
        squares: a.squares - b.squares,
    }
}

/// A side's gradient after α.
#[cube]
fn shrunk(table: &[u32], level: usize, sums: &Sums) -> f32 {
    let size = ((sums.gradient as f32).abs() - f32::reinterpret(table[level + ALPHA])).max(0.0f32);
    select(sums.gradient < 0, -size, size)
}

#[cube]
fn value(table: &[u32], level: usize, sums: &Sums) -> f32 {
    shrunk(table, level, sums)
        / (sums.weight.max(1) as f32 + f32::reinterpret(table[level + LAMBDA]))
}

#[cube]
fn score(table: &[u32], level: usize, sums: &Sums) -> f32 {
    let (mean, weight) = (value(table, level, sums), sums.weight.max(1) as f32);
    let mut score = shrunk(table, level, sums) * mean;
    if table[level + ROOT] > 0 {
        score = -weight
            * (sums.squares / weight - mean * mean)
                .max(1e-6f32)
                .powf(1.0f32 / table[level + ROOT] as f32);
    }
    score
}

/// The gain of cutting a node after the rows summed at `running`, or `otherwise` where not allowed.
#[cube]
fn gain(
    table: &[u32],
    scratch: &[u32],
    level: usize,
    feature: usize,
    node: usize,
    running: usize,
    side: u32,
    otherwise: f32,
) -> f32 {
    let record = table[level + NODES] as usize + node * NODE_FIELDS;
    let total = sums_at(table, record);
    let passed = sums_at(scratch, running);
    let missing = sums_at(scratch, running + MISSING_SUMS);
    let moved = Sums {
        gradient: missing.gradient * side as i32,
        weight: missing.weight * side as i32,
        squares: missing.squares * side as f32,
    };
    let left = less(&passed, &moved);
    let right = less(&total, &left);
    let sign = f32::reinterpret(table[table[level + SIGNS] as usize + feature]);
    let heavy_enough = left.weight.min(right.weight) >= table[record + LEAST_WEIGHT] as i32;
    let in_order = (value(table, level, &right) - value(table, level, &left)) * sign >= 0.0f32;
    select(
        heavy_enough && in_order,
        score(table, level, &left) + score(table, level, &right) - score(table, level, &total),
        otherwise,
    )
}

#[cube]
fn offer(candidates: &mut [u32], at: usize, gain: f32, rank: u32, side: u32) {
    if gain > f32::reinterpret(candidates[at]) {
        candidates[at] = u32::reinterpret(gain);
        candidates[at + 1] = 2 * rank + side;
    }
}

#[cube(launch)]
fn scan(
    table: &[u32],
    lists: &[u32],
    scratch: &mut [u32],
    candidates: &mut [u32],
    threads: u32,
    threads_at: u32,
) {
    if thread() < threads as usize {
        let level = table[threads_at as usize + 2 * thread()] as usize;
        let feature = table[threads_at as usize + 2 * thread() + 1] as usize;
        let (rows, features) = (table[level + ROWS] as usize, table[level + FEATURES] as usize);
        let (nodes, oblivious) =
            (table[level + NODE_COUNT] as usize, table[level + OBLIVIOUS] == 1);
        let own = table[level + SCRATCH] as usize + feature * nodes * RUNNING_FIELDS;
        let output = table[level + OUTPUT] as usize + 2 * feature;
        for word in 0..nodes * RUNNING_FIELDS {
            scratch[own + word] = 0;
        }
        for node in 0..select(oblivious, 1usize, nodes) {
            candidates[output + 2 * node * features] = u32::reinterpret(NO_GAIN);
            candidates[output + 2 * node * features + 1] = 0;
        }

        let list = table[level + LISTS] as usize + feature / LANES * rows * LANES + feature % LANES;
        let mut previous = lists[list] >> table[level + ROW_BITS];
        for position in 0..rows {
            let entry = lists[list + position * LANES];
            let rank = entry >> table[level + ROW_BITS];
            let row = (entry - (rank << table[level + ROW_BITS])) as usize;
            if oblivious && rank > previous {
                for side in 0..2u32 {
                    let mut total = 0.0f32;
                    for node in 0..nodes {
                        total += gain(
                            table,
                            &*scratch,
                            level,
                            feature,
                            node,
                            own + node * RUNNING_FIELDS,
                            side,
                            0.0f32,
                        );
                    }
                    offer(
                        candidates,
                        output,
                        select(total > 0.0f32, total, NO_GAIN),
                        previous,
                        side,
                    );
                }
            }
            previous = rank;

            let slot = table[table[level + SLOTS] as usize + row];
            if slot != CLOSED {
                let node = slot as usize;
                let running = own + node * RUNNING_FIELDS;
                let last = scratch[running + LAST_RANK];
                let mut possible = !oblivious && rank > last;
                if table[level + FORCED] > 0 {
                    let forced = table[table[level + FORCED] as usize + node * features + feature];
                    possible = last <= forced && rank > forced;
                }
                if possible {
                    for side in 0..select(scratch[running + MISSING_SUMS + WEIGHT] > 0, 2u32, 1u32)
                    {
                        let found =
                            gain(table, &*scratch, level, feature, node, running, side, NO_GAIN);
                        offer(candidates, output + 2 * node * features, found, last, side);
                    }
                }
                let word = i32::reinterpret(table[table[level + WORDS] as usize + row]);
                let (gradient, weight) =
                    (word >> comptime!(WEIGHT_BITS as i32), word & comptime!(MOST_WEIGHT as i32));
                // A missing value also counts in the second set of sums.
                for set in 0..select(rank == 0, 2usize, 1usize) {
                    let at = running + set * MISSING_SUMS;
                    scratch[at + GRADIENT] += u32::reinterpret(gradient);
                    scratch[at + WEIGHT] += u32::reinterpret(weight);
                    let squares =
                        f32::reinterpret(scratch[at + SQUARES]) + gradient as f32 * gradient as f32;
                    scratch[at + SQUARES] = u32::reinterpret(squares);
                }
                if weight > 0 {
                    scratch[running + LAST_RANK] = rank;
                }
            }
        }
    }
}

pub(super) struct Scanner<'a> {
    gpu: Gpu<'a>,
    /// Every table's sorted rows, sent with the first level, and where each lies.
    lists: Option<(Buffer, HashMap<*const Ranks, usize>)>,
}

/// Appends a level's record and arrays.
fn describe(level: &Level, table: &mut Vec<u32>, [lists, scratch, output]: [usize; 3]) {
    let (ranks, rules, at) = (&level.ranks, &level.rules, table.len());
    let mut record = [0; LEVEL_FIELDS];
    table.extend(record.map(|_| 0));
    (record[LISTS], record[SCRATCH], record[OUTPUT]) = (lists, scratch, output);
    (record[ROWS], record[ROW_BITS]) = (ranks.rows, Ranks::row_bits(ranks.rows) as usize);
    (record[FEATURES], record[NODE_COUNT]) = (ranks.features(), level.nodes.len());
    (record[LAMBDA], record[ALPHA]) =
        (rules.lambda.to_bits() as usize, rules.alpha.to_bits() as usize);
    (record[OBLIVIOUS], record[ROOT]) = (rules.oblivious.into(), rules.variance_root as usize);
    record[WORDS] = table.len();
    table.extend(bytemuck::cast_slice(&level.words));
    record[SLOTS] = table.len();
    table.resize(table.len() + ranks.rows, CLOSED);
    record[NODES] = table.len();
    for (slot, node) in level.nodes.iter().enumerate() {
        level.rows[node.span.clone()]
            .iter()
            .for_each(|&row| table[record[SLOTS] + row as usize] = slot as u32);
        table.extend([
            node.gradient as u32,
            node.weight as u32,
            node.squares.to_bits(),
            node.least_weight as u32,
        ]);
    }
    record[SIGNS] = table.len();
    table.extend(
        (0..ranks.features())
            .map(|feature| rules.signs.get(feature).map_or(0, |sign| sign.to_bits())),
    );
    if !level.forced.is_empty() {
        record[FORCED] = table.len();
        table.extend(level.forced.iter().map(|&rank| u32::from(rank)));
    }
    table[at..][..LEVEL_FIELDS].copy_from_slice(&record.map(|field| field as u32));
}

impl<'a> Scanner<'a> {
    pub fn new(gpu: Gpu<'a>) -> Self {
        Self { gpu, lists: None }
    }

    pub fn scan(&mut self, levels: &mut [&mut Level]) -> Result<()> {
        let gpu = &self.gpu;
        let (lists, places) = &*self.lists.get_or_insert_with(|| {
            let (mut words, mut places) = (Vec::new(), HashMap::new());
            for level in levels.iter() {
                places.entry(Arc::as_ptr(&level.ranks)).or_insert_with(|| {
                    words.extend(level.ranks.sorted().as_flattened());
                    words.len() - level.ranks.sorted().len() * LANES
                });
            }
            (gpu.write::<u32>(&words), places)
        });

        let (mut table, mut threads, mut scratch, mut answers, mut turns) =
            (Vec::new(), Vec::new(), 0, 0, 0);
        for level in levels.iter() {
            let (ranks, nodes) = (&level.ranks, level.nodes.len());
            threads.extend(
                (0..ranks.features() as u32).flat_map(|feature| [table.len() as u32, feature]),
            );
            describe(level, &mut table, [places[&Arc::as_ptr(ranks)], scratch, 2 * answers]);
            scratch += ranks.features() * nodes * RUNNING_FIELDS;
            answers += level.answers();
            let cuts = if level.rules.oblivious {
                ranks.bounds.iter().map(Vec::len).max().unwrap_or(0)
            } else {
                0
            };
            turns = turns.max(4 * ranks.rows + nodes * (RUNNING_FIELDS + 1 + 2 * cuts));
        }
        let (count, threads_at) = (threads.len() / 2, table.len() as u32);
        table.extend(threads);
        let (groups, size) = gpu.grid(count, turns)?;
        let (table, scratch, output) =
            (gpu.write(&table), gpu.empty(scratch), gpu.empty(2 * answers));
        scan::launch(
            &gpu.client,
            groups,
            size,
            table.arg(),
            lists.arg(),
            scratch.arg(),
            output.arg(),
            count as u32,
            threads_at,
        );
        let mut found = gpu.read::<Candidate>(output)?.into_iter();
        for level in levels {
            level.candidates = found.by_ref().take(level.answers()).collect();
        }
        Ok(())
    }
}
