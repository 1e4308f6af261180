//! The three kernels that are launched: a pass over a tile, AdamW, and the verdict on an epoch.

use cubecl::prelude::*;

use super::table::*;
use super::tile::{HEADER, QUADS, Quad, THREADS, Tile, shuffled, splat, total};
use super::{ann, lstm, soft_gbdt};
use crate::tensor::Form;
use crate::tensor::neural::network::TILE;
use crate::tensor::neural::ops::RECORD;
use crate::tensor::neural::training::{BETA1, EPSILON};

// A pass's mode is an argument and not a specialisation, so that a network compiles one shader.
pub const LEARN: u32 = 0;
pub const VALIDATE: u32 = 1;
pub const PREDICT: u32 = 2;

/// In a slice's header. The tally sums the errors in training and validation, and the samples met.
const SQUARES: usize = QUADS;
const TALLY: usize = 2 * QUADS;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kernel {
    Ann,
    Lstm,
    SoftGbdt,
}

impl Kernel {
    pub fn of(form: Form) -> Self {
        match form {
            Form::Ann { .. } => Self::Ann,
            Form::Lstm { .. } => Self::Lstm,
            Form::SoftGbdt { .. } => Self::SoftGbdt,
            Form::Plain => unreachable!("a network without a kernel takes the plain path"),
        }
    }
}

#[cube]
fn field(table: &[u32], network: usize, name: usize) -> usize {
    table[network * FIELDS + name] as usize
}

#[cube]
fn slice_at(table: &[u32], network: usize, slice: usize) -> usize {
    field(table, network, SCRATCH) + slice * field(table, network, SLICE_SIZE)
}

#[cube]
fn open_tile(table: &[u32], network: usize, slice: usize, position: usize, learning: bool) -> Tile {
    let output = slice_at(table, network, slice);
    let sample = output + HEADER + field(table, network, SIZE);
    Tile {
        matrices: field(table, network, MATRICES),
        embeddings: field(table, network, EMBEDDINGS),
        layers: field(table, network, LAYERS),
        variant: field(table, network, VARIANT),
        weights: field(table, network, STATE),
        output,
        gradient: output + HEADER,
        sample,
        activations: sample + field(table, network, SAMPLE_STRIDE) * QUADS,
        key: table[network * FIELDS + KEY],
        position: position as u32,
        threshold: select(learning, table[network * FIELDS + DROP_THRESHOLD], 0u32),
        scale: f32::reinterpret(table[network * FIELDS + DROP_SCALE]),
    }
}

/// Where the tile's sample in lane `lane` starts.
#[cube]
fn locate(
    table: &[u32],
    numbers: &[u32],
    tile: &Tile,
    network: usize,
    lane: usize,
    learning: bool,
) -> usize {
    let position = tile.position + lane as u32;
    let mut listed = field(table, network, VALID) + position as usize;
    if learning {
        let at = network * FIELDS;
        let item = shuffled(
            tile.key,
            position,
            table[at + TRAIN_ROWS],
            table[at + SHUFFLE_BITS],
            table[at + SHUFFLE_HIGH],
        );
        listed = field(table, network, TRAIN) + item as usize;
    }
    field(table, network, SAMPLES) + numbers[listed] as usize * field(table, network, SAMPLE_STRIDE)
}

/// Turns the output into the gradient of `weight Σ error²`, 0 in idle lanes, and keeps the squares.
#[cube]
fn compare(scratch: &mut [Quad], tile: &Tile, targets: usize, rows: usize, weight: f32) {
    let quad = UNIT_POS as usize;
    if quad < QUADS {
        let mut error = scratch[tile.output + quad] - scratch[targets + quad];
        #[unroll]
        for lane in 0..4usize {
            let own = error.extract(lane);
            error.insert(lane, select(4 * quad + lane < rows, own, 0.0f32));
        }
        scratch[tile.output + SQUARES + quad] = error * error;
        scratch[tile.output + quad] = error * splat(2.0f32 * weight);
    }
    sync_storage();
}

/// Workgroup g takes tile `round slices + slice` of its network's batch, or of its `valid` samples.
#[cube(launch_unchecked)]
pub fn pass(
    table: &[u32],
    numbers: &[u32],
    samples: &[f32],
    state: &[Quad],
    scratch: &mut [Quad],
    outputs: &mut [Quad],
    groups_at: u32,
    mode: u32,
    step: u32,
    round: u32,
    #[comptime] kernel: Kernel,
) {
    let thread = UNIT_POS as usize;
    let group = (groups_at + 2 * CUBE_POS_X) as usize;
    let (network, slice) = (table[group] as usize, table[group + 1] as usize);
    let learning = mode == LEARN;
    let mut start = 0usize;
    let mut length = field(table, network, VALID_ROWS);
    if learning {
        let at = field(table, network, STEPS) + step as usize * STEP_FIELDS;
        start = table[at + START] as usize;
        length = table[at + LENGTH] as usize;
    }
    let first = (round as usize * field(table, network, SLICES) + slice) * TILE;
    if first < length {
        let rows = (length - first).min(TILE);
        let tile = open_tile(table, network, slice, start + first, learning);
        let targets = 1 + field(table, network, INPUTS);

        let mut sources = Shared::<[u32]>::new_slice(TILE);
        if thread < TILE {
            sources[thread] =
                locate(table, numbers, &tile, network, thread.min(rows - 1), learning) as u32;
        }
        sync_cube();
        for item in range_stepped(thread, (targets + 1) * QUADS, THREADS) {
            let mut values = splat(0.0f32);
            #[unroll]
            for lane in 0..4usize {
                values.insert(
                    lane,
                    samples[sources[item % QUADS * 4 + lane] as usize + item / QUADS],
                );
            }
            scratch[tile.sample + item] = values;
        }
        sync_storage();

        match comptime!(kernel) {
            Kernel::Ann => ann::forward(table, state, scratch, &tile),
            Kernel::Lstm => lstm::forward(table, state, scratch, &tile),
            Kernel::SoftGbdt => soft_gbdt::forward(table, state, scratch, &tile),
        }
        if mode != PREDICT {
            compare(scratch, &tile, tile.sample + targets * QUADS, rows, 1.0f32 / length as f32);
        }
        if learning {
            match comptime!(kernel) {
                Kernel::Ann => ann::backward(table, state, scratch, &tile),
                Kernel::Lstm => lstm::backward(table, state, scratch, &tile),
                Kernel::SoftGbdt => soft_gbdt::backward(table, state, scratch, &tile),
            }
        }

        // Results leave through a last loop of the busiest thread, so that the host can tell if
        // a driver cut loops short.
        if thread == 0 {
            let mut tally = scratch[tile.output + TALLY];
            for quad in 0..rows.div_ceil(4) {
                if mode == PREDICT {
                    outputs[field(table, network, OUTPUT) + first / 4 + quad] =
                        scratch[tile.output + quad];
                }
                let squares = total(scratch[tile.output + SQUARES + quad]);
                let mut part = splat(0.0f32);
                part.insert(0usize, select(learning, squares, 0.0f32));
                part.insert(1usize, select(learning, 0.0f32, squares));
                part.insert(3usize, (rows - 4 * quad).min(4) as f32);
                tally += part;
            }
            scratch[tile.output + TALLY] = tally;
        }
    }
}

/// Workgroups `(network, ..)` sum and clear the slices' gradients, and step the weights.
#[cube(launch_unchecked)]
pub fn adamw(table: &[u32], state: &mut [Quad], scratch: &mut [Quad], step: u32) {
    let network = CUBE_POS_X as usize;
    let size = field(table, network, SIZE);
    let scalars = field(table, network, STEPS) + step as usize * STEP_FIELDS;
    let shrink = splat(f32::reinterpret(table[scalars + SHRINK]));
    let step_size = splat(f32::reinterpret(table[scalars + STEP_SIZE]));
    let boost = splat(f32::reinterpret(table[scalars + BOOST]));
    let beta2 = splat(f32::reinterpret(table[network * FIELDS + BETA2]));
    for item in range_stepped(
        CUBE_POS_Y as usize * THREADS + UNIT_POS as usize,
        size,
        CUBE_COUNT_Y as usize * THREADS,
    ) {
        let mut slope = splat(0.0f32);
        for slice in 0..field(table, network, SLICES) {
            let part = slice_at(table, network, slice) + HEADER + item;
            slope += scratch[part];
            scratch[part] = splat(0.0f32);
        }
        let at = field(table, network, STATE) + item;
        let mean = fma(state[at + size], splat(BETA1), slope * splat(comptime!(1.0 - BETA1)));
        let square = fma(state[at + 2 * size], beta2, slope * slope * (splat(1.0f32) - beta2));
        state[at] =
            state[at] * shrink - step_size * mean / fma(square.sqrt(), boost, splat(EPSILON));
        state[at + size] = mean;
        state[at + 2 * size] = square;
    }
}

/// Workgroup `network` reports its epoch, and keeps the weights if they set a record.
#[cube(launch_unchecked)]
pub fn judge(table: &[u32], state: &mut [Quad], scratch: &[Quad], reports: &mut [Quad]) {
    let network = CUBE_POS_X as usize;
    let (weights, size) = (field(table, network, STATE), field(table, network, SIZE));
    let record = weights + 3 * size;
    let mut report = splat(0.0f32);
    for slice in 0..field(table, network, SLICES) {
        report += scratch[slice_at(table, network, slice) + TALLY];
    }
    let loss = report.extract(1usize);
    // Shader compilers may assume that no float is NaN, so the bits are compared: those of a
    // loss rise with it, and a NaN's lie above them all.
    let lowest = u32::reinterpret(loss) < u32::reinterpret(state[record].extract(0usize));
    let improved = lowest && field(table, network, VALID_ROWS) > 0;
    sync_storage();
    if improved {
        for item in range_stepped(UNIT_POS as usize, size, THREADS) {
            state[record + comptime!(RECORD / 4) + item] = state[weights + item];
        }
    }
    if UNIT_POS == 0 {
        if improved {
            state[record] = splat(loss);
        }
        report.insert(2usize, select(improved, 1.0f32, 0.0f32));
        reports[field(table, network, OUTPUT)] = report;
    }
}
