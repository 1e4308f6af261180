//! The table of offsets through which a workgroup finds its network.
//!
//! It holds [`FIELDS`] words per network, then a pair (network, slice) per workgroup, then each
//! network's matrices and steps. Offsets into the state, scratch and outputs count quads of floats.

use super::{slice_floats, slices};
use crate::tensor::launch::fields;
use crate::tensor::neural::counter::{Shuffle, drop_threshold};
use crate::tensor::neural::network::TILE;
use crate::tensor::neural::ops::Seat;
use crate::tensor::{Epoch, Form, Samples};

#[rustfmt::skip]
fields!(
    0,
    STATE, SIZE, SCRATCH, SLICES, SLICE_SIZE, OUTPUT,
    SAMPLES, SAMPLE_STRIDE, INPUTS, TRAIN, TRAIN_ROWS, VALID, VALID_ROWS,
    KEY, SHUFFLE_BITS, SHUFFLE_HIGH, DROP_THRESHOLD, DROP_SCALE, BETA2, STEPS,
    MATRICES, EMBEDDINGS, LAYERS, VARIANT,
    FIELDS
);
fields!(0, OFFSET, STRIDE, ROWS, COLUMNS, MATRIX_FIELDS);
fields!(0, START, LENGTH, SHRINK, STEP_SIZE, BOOST, STEP_FIELDS);

/// What the host needs to know of a network to size a launch.
pub(super) struct Entry {
    pub steps: usize,
    pub slices: usize,
    /// Launches that a batch takes, and that the `valid` samples take.
    pub batch_rounds: usize,
    pub evaluation_rounds: usize,
}

#[derive(Default)]
pub(super) struct Table {
    pub words: Vec<u32>,
    /// Most steps first, so that the networks still in their epoch are a prefix.
    pub entries: Vec<Entry>,
    pub groups_at: usize,
    /// Floats of scratch.
    pub scratch: usize,
    /// Operations in a launch of every slice.
    pub cost: usize,
    /// The most weights that a network has.
    pub largest: usize,
}

/// A network, its order if it trains, and the quad where its results go.
type Row<'a> = (&'a Seat, Option<&'a Epoch>, usize);

impl Table {
    pub fn training(seats: &[Seat], epochs: &[Epoch]) -> Self {
        let row = |(index, epoch): (usize, _)| (&seats[epochs[index].trainee], Some(epoch), index);
        let mut rows: Vec<Row> = epochs.iter().enumerate().map(row).collect();
        rows.sort_by_key(|(seat, ..)| std::cmp::Reverse(seat.batches().count));
        Self::new(&rows)
    }

    pub fn predicting(seats: &[Seat]) -> Self {
        let mut output = 0;
        let mut rows = Vec::new();
        for seat in seats {
            rows.push((seat, None, output));
            output += seat.valid.len().next_multiple_of(TILE) / 4;
        }
        Self::new(&rows)
    }

    fn new(rows: &[Row]) -> Self {
        let groups_at = rows.len() * FIELDS;
        let mut table = Self { words: vec![0; groups_at], groups_at, ..Self::default() };
        for (index, &(seat, epoch, _)) in rows.iter().enumerate() {
            let (batch, valid) =
                (seat.batches().longest().div_ceil(TILE), seat.valid.len().div_ceil(TILE));
            let slices = slices(&seat.network, if epoch.is_some() { batch } else { valid });
            table.words.extend((0..slices).flat_map(|slice| [index as u32, slice as u32]));
            table.entries.push(Entry {
                steps: seat.batches().count,
                slices,
                batch_rounds: batch.div_ceil(slices),
                evaluation_rounds: valid.div_ceil(slices),
            });
        }
        for (index, &row) in rows.iter().enumerate() {
            let fields = table.describe(row, table.entries[index].slices);
            table.words[index * FIELDS..][..FIELDS]
                .copy_from_slice(&fields.map(|field| field as u32));
        }
        table
    }

    /// A network's fields. Appends its matrices and steps, and claims its scratch.
    fn describe(&mut self, (seat, epoch, output): Row, slices: usize) -> [usize; FIELDS] {
        let (network, settings) = (&seat.network, seat.settings);
        let bits = |value: f32| value.to_bits() as usize;
        let shuffle = Shuffle::new(seat.train.len());
        let mut fields = [0; FIELDS];
        fields[STATE] = seat.state.start / 4;
        fields[SIZE] = network.size() / 4;
        fields[SCRATCH] = self.scratch / 4;
        fields[SLICES] = slices;
        fields[SLICE_SIZE] = slice_floats(network) / 4;
        fields[OUTPUT] = output;
        fields[SAMPLES] = seat.samples;
        fields[SAMPLE_STRIDE] = Samples::stride(network.inputs);
        fields[INPUTS] = network.inputs;
        (fields[TRAIN], fields[TRAIN_ROWS]) = (seat.train.start, seat.train.len());
        (fields[VALID], fields[VALID_ROWS]) = (seat.valid.start, seat.valid.len());
        (fields[SHUFFLE_BITS], fields[SHUFFLE_HIGH]) =
            (shuffle.bits as usize, shuffle.high as usize);
        fields[DROP_THRESHOLD] = drop_threshold(settings.dropout) as usize;
        fields[DROP_SCALE] = bits(1.0 / (1.0 - settings.dropout));
        fields[BETA2] = bits(settings.beta2);
        (fields[EMBEDDINGS], fields[LAYERS]) = (network.body().0.len(), network.body().1.len());
        fields[VARIANT] = match network.form {
            Form::Ann { activation } => activation as usize,
            Form::Lstm { steps, .. } => steps,
            Form::SoftGbdt { depth } => depth,
            Form::Plain => 0,
        };

        fields[MATRICES] = self.words.len();
        for matrix in &network.matrices {
            self.words.extend(
                [matrix.offset / 4, matrix.stride / 4, matrix.rows, matrix.columns]
                    .map(|word| word as u32),
            );
        }
        if let Some(epoch) = epoch {
            (fields[KEY], fields[STEPS]) = (epoch.key as usize, self.words.len());
            let batches = seat.batches();
            for (index, step) in epoch.steps(settings, batches.count).enumerate() {
                let positions = batches.positions(index);
                self.words.extend([positions.start as u32, positions.len() as u32]);
                self.words.extend([step.shrink, step.size, step.boost].map(f32::to_bits));
            }
        }

        self.scratch += slices * slice_floats(network);
        self.cost += slices * network.tile_cost();
        self.largest = self.largest.max(network.size());
        fields
    }
}
