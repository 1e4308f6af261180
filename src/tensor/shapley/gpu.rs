//! A thread takes one row along a run of walks, once for each point of the quadrature. Its scratch
//! and its sums are strided by the number of threads.

use cubecl::prelude::*;

use super::Game;
use super::walk::Walk;
use crate::Result;
use crate::tensor::forest::Ranked;
use crate::tensor::launch::{Gpu, fields, thread};

fields!(
    0,
    LEVEL,
    PREVIOUS,
    PLAYER,
    COLUMN,
    CUT,
    RIGHT,
    PARENT,
    END,
    TABLE,
    FIRST_PARTNER,
    LAST_PARTNER,
    EDGE_FIELDS
);
fields!(0, EDGES, COUNT, PARTNERS, POINTS, WEIGHTS, SHARES, TABLES, WALK_FIELDS);
fields!(0, ROWS, THREADS, COLUMNS, PLAYERS, WIDTH, WALKS, RUN, SHAPE_FIELDS);
fields!(0, MET, CHAIN, HARVEST, SLOPE, LEVEL_FIELDS);

/// Threads that fill a card, the turns that one should take, and the words of scratch and sums.
const ENOUGH_THREADS: usize = 1 << 15;
const RUN_TURNS: usize = 1 << 19;
const MOST_WORDS: usize = 1 << 24;

#[cube(launch)]
fn take_walks(words: &[u32], reals: &[f32], ranks: &[u32], scratch: &mut [f32], sums: &mut [f32]) {
    let threads = words[THREADS] as usize;
    let own = thread();
    if own < threads {
        let row = own % words[ROWS] as usize * words[COLUMNS] as usize;
        let stride = LEVEL_FIELDS * threads;
        for slot in 0..words[WIDTH] as usize {
            sums[slot * threads + own] = 0.0;
        }
        let first = own as u32 / words[ROWS] * words[RUN];
        for number in first..min(first + words[RUN], words[WALKS]) {
            let walk = SHAPE_FIELDS + number as usize * WALK_FIELDS;
            for point in 0..words[walk + POINTS] {
                scratch[MET * threads + own] = 1.0;
                scratch[SLOPE * threads + own] = 0.0;
                scratch[CHAIN * threads + own] = reals[(words[walk + WEIGHTS] + point) as usize];
                let mut at = 0u32;
                let mut top = 0u32;
                let mut level = 0u32;
                while at < words[walk + COUNT] || level > 0 {
                    let mut leaves = true;
                    if at < words[walk + COUNT] {
                        leaves = level
                            >= words
                                [words[walk + EDGES] as usize + at as usize * EDGE_FIELDS + LEVEL];
                    }
                    let place = select(leaves, top, at);
                    let edge = words[walk + EDGES] as usize + place as usize * EDGE_FIELDS;
                    let table = (words[walk + TABLES]
                        + 4 * (words[edge + TABLE] * words[walk + POINTS] + point))
                        as usize;
                    let here = words[edge + LEVEL] as usize * stride + own;
                    let previous = words[edge + PREVIOUS] as usize * stride + own;
                    let before = scratch[previous + MET * threads];
                    let goes = select(
                        ranks[row + words[edge + COLUMN] as usize] > words[edge + CUT],
                        1u32,
                        0u32,
                    );
                    let after = select(goes == words[edge + RIGHT], before, 0.0f32);
                    let change = before * reals[table + 2] + after * reals[table + 3];
                    if leaves {
                        let harvest = scratch[here + HARVEST * threads];
                        let player = words[edge + PLAYER];
                        scratch[here - stride + HARVEST * threads] += harvest;
                        sums[player as usize * threads + own] += harvest * change;
                        for partner in words[edge + FIRST_PARTNER]..words[edge + LAST_PARTNER] {
                            let entry = (words[walk + PARTNERS] + 2 * partner) as usize;
                            let slope =
                                scratch[words[entry + 1] as usize * stride + SLOPE * threads + own];
                            sums[((1 + player) * words[PLAYERS] + words[entry]) as usize
                                * threads
                                + own] += harvest * change * slope;
                        }
                        top = words[edge + PARENT];
                        level -= 1;
                    } else {
                        let shares = (words[walk + SHARES] + 2 * place) as usize;
                        let factor =
                            reals[shares] + before * reals[table] + after * reals[table + 1];
                        let chain = scratch[here - stride + CHAIN * threads] * factor;
                        scratch[here + MET * threads] = after;
                        scratch[here + CHAIN * threads] = chain;
                        scratch[here + HARVEST * threads] = chain * reals[shares + 1];
                        scratch[here + SLOPE * threads] =
                            scratch[previous + SLOPE * threads] + change;
                        top = at;
                        level += 1;
                        at = select(chain == 0.0, words[edge + END], at + 1);
                    }
                }
            }
        }
    }
}

pub(super) fn add(
    gpu: &Gpu,
    game: &Game,
    ranked: &Ranked,
    walks: &[Walk],
    sums: &mut [f64],
) -> Result<()> {
    let values = || walks.iter().flat_map(|walk| &walk.shares).map(|[_, value]| value.abs());
    let unit = values().fold(f64::MIN_POSITIVE, f64::max);
    let (mut words, mut reals) =
        (vec![0; SHAPE_FIELDS + walks.len() * WALK_FIELDS], Vec::<f32>::new());
    for (number, walk) in walks.iter().enumerate() {
        let (edges, weights) = (words.len(), reals.len());
        words.extend(bytemuck::cast_slice::<_, u32>(&walk.edges));
        let partners = words.len();
        words.extend(walk.partners.as_flattened());
        reals.extend(walk.weights.iter().map(|&weight| weight as f32));
        let shares = reals.len();
        reals.extend(
            walk.shares.iter().flat_map(|&[share, value]| [share as f32, (value / unit) as f32]),
        );
        let record =
            [edges, walk.edges.len(), partners, walk.weights.len(), weights, shares, reals.len()];
        words[SHAPE_FIELDS + number * WALK_FIELDS..][..WALK_FIELDS]
            .copy_from_slice(&record.map(|word| word as u32));
        reals.extend(walk.tables.as_flattened().iter().map(|&entry| entry as f32));
    }
    let turns = walks
        .iter()
        .map(|walk| 1 + 2 * (walk.edges.len() + walk.partners.len()) * walk.weights.len())
        .max()
        .unwrap_or(1);
    let (columns, width) = (2 * game.lookup.features.len(), game.width());
    let room = LEVEL_FIELDS * walks.iter().map(|walk| walk.levels).max().unwrap_or(1);
    let run = (walks.len() * game.lookup.rows / ENOUGH_THREADS)
        .min(RUN_TURNS / turns)
        .clamp(1, walks.len());
    let (runs, reals) = (walks.len().div_ceil(run), gpu.write(&reals));
    let batch = (MOST_WORDS / (runs * (room + width))).max(1);
    for (ranks, sums) in ranked.ranks.chunks(batch * columns).zip(sums.chunks_mut(batch * width)) {
        let rows = ranks.len() / columns;
        let shape = [rows, rows * runs, columns, game.players, width, walks.len(), run];
        words[..SHAPE_FIELDS].copy_from_slice(&shape.map(|word| word as u32));
        let (groups, size) = gpu.grid(rows * runs, run * turns + width)?;
        let (words, ranks) = (gpu.write(&words), gpu.write(ranks));
        let (scratch, parts) = (gpu.empty(rows * runs * room), gpu.empty(rows * runs * width));
        take_walks::launch(
            &gpu.client,
            groups,
            size,
            words.arg(),
            reals.arg(),
            ranks.arg(),
            scratch.arg(),
            parts.arg(),
        );
        for (index, part) in gpu.read::<f32>(parts)?.chunks(rows).enumerate() {
            part.iter()
                .zip(sums.chunks_mut(width))
                .for_each(|(&part, sums)| sums[index / runs] += unit * f64::from(part));
        }
    }
    Ok(())
}
