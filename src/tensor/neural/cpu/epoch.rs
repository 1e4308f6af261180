//! One network's epoch, or its predictions, on one thread.

use std::cell::RefCell;

use fearless_simd::{Level, dispatch, prelude::*};

use super::lanes::{LANES, Line, Vector, carve, floats, floats_mut};
use super::tile::{Gradient, Masks, Outputs, SPAN, Tile, gather};
use super::{ann, lstm, soft_gbdt};
use crate::tensor::neural::counter::Shuffle;
use crate::tensor::neural::network::TILE;
use crate::tensor::neural::ops::{RECORD, REPORT, Seat};
use crate::tensor::neural::training::{BETA1, EPSILON, Step};
use crate::tensor::{Epoch, Form, Samples};

/// Added to each gradient, so that the moments of an idle weight never turn subnormal and slow.
const FLOOR: f32 = 1e-17;

thread_local! {
    static SCRATCH: RefCell<(Vec<Line>, Vec<u32>)> = RefCell::default();
}

#[derive(Clone, Copy)]
pub(super) struct Job<'a> {
    pub level: Level,
    pub seat: &'a Seat,
    /// From the seat's first sample on.
    pub samples: &'a [f32],
    pub numbers: &'a [u32],
}

/// A thread's memory, cut up for one network.
struct Bench<'a> {
    sample: &'a mut [Line],
    activations: &'a mut [Line],
    gradient: Gradient<'a>,
    order: &'a mut Vec<u32>,
}

#[inline(always)]
fn forward<S: Simd>(tile: &Tile<S>, scratch: &mut [Line]) -> Outputs {
    match tile.network.form {
        Form::Ann { activation } => ann::forward(tile, activation, scratch),
        Form::Lstm { steps, .. } => lstm::forward(tile, steps, 0, scratch),
        Form::SoftGbdt { depth } => soft_gbdt::forward(tile, depth, scratch),
        Form::Plain => unreachable!("a network without a kernel takes the plain path"),
    }
}

#[inline(always)]
fn backward<S: Simd>(
    tile: &Tile<S>,
    scratch: &mut [Line],
    deltas: &Outputs,
    gradient: &mut Gradient,
) {
    match tile.network.form {
        Form::Ann { .. } => ann::backward(tile, scratch, deltas, gradient),
        Form::Lstm { steps, .. } => lstm::backward(tile, steps, scratch, deltas, gradient),
        Form::SoftGbdt { depth } => soft_gbdt::backward(tile, depth, scratch, deltas, gradient),
        Form::Plain => unreachable!("a network without a kernel takes the plain path"),
    }
}

/// Turns outputs into the gradient of `weight Σ error²`, 0 in idle lanes, and returns `Σ error²`.
#[inline(always)]
fn compare<S: Simd>(tile: &Tile<S>, outputs: &mut Outputs, weight: f32) -> f32 {
    let (simd, zero) = (tile.simd, Vector::splat(tile.simd, 0.0));
    let targets = &tile.sample[(1 + tile.network.inputs) * tile.span..][..tile.span];
    let (lanes, mut squares) = (Vector::from_fn(simd, |lane| lane as f32), zero);
    for (line, (output, target)) in outputs.iter_mut().zip(targets).enumerate() {
        let present = lanes.simd_lt((tile.rows - line * LANES) as f32);
        let error = present.select(output.get(simd) - target.get(simd), zero);
        squares = error.mul_add(error, squares);
        output.set(error * (2.0 * weight));
    }
    squares.reduce_sum()
}

/// Steps `[weights, mean, square]` and clears the gradient.
#[inline(always)]
fn adamw<S: Simd>(simd: S, step: Step, beta2: f32, state: [&mut [f32]; 3], gradient: &mut [f32]) {
    let [weights, means, squares] = state;
    let (weights, gradient) =
        (weights.as_chunks_mut::<LANES>().0, gradient.as_chunks_mut::<LANES>().0);
    let moments =
        means.as_chunks_mut::<LANES>().0.iter_mut().zip(squares.as_chunks_mut::<LANES>().0);
    for ((weight, slopes), (means, squares)) in weights.iter_mut().zip(gradient).zip(moments) {
        let slope = Vector::load_array_ref(simd, slopes) + FLOOR;
        let mean = Vector::load_array_ref(simd, means).mul_add(BETA1, slope * (1.0 - BETA1));
        let square =
            Vector::load_array_ref(simd, squares).mul_add(beta2, slope * slope * (1.0 - beta2));
        let direction = mean / square.sqrt().mul_add(step.boost, EPSILON);
        direction
            .mul_add(-step.size, Vector::load_array_ref(simd, weight) * step.shrink)
            .store_array(weight);
        mean.store_array(means);
        square.store_array(squares);
        *slopes = [0.0; LANES];
    }
}

impl<'a> Job<'a> {
    pub fn train(self, epoch: Epoch, state: &mut [f32]) -> [f32; REPORT] {
        self.with_bench(
            |bench| dispatch!(self.level, simd => self.epoch(simd, epoch, state, bench)),
        )
    }

    /// The outputs for `rows`, padded to whole tiles.
    pub fn predict(self, weights: &[f32], rows: &[u32]) -> Vec<f32> {
        let mut all = Vec::with_capacity(rows.len().next_multiple_of(TILE));
        let mut before = Vec::new();
        self.with_bench(|bench| {
            dispatch!(self.level, simd => for rows in rows.chunks(TILE) {
                let tile = self.tile(simd, weights, rows, None, bench.sample);
                all.extend(floats(&match tile.network.form {
                    Form::Lstm { steps, .. } if tile.span == SPAN => {
                        let shared = lstm::shared_steps(&tile, steps, &before);
                        tile.sample.clone_into(&mut before);
                        lstm::forward(&tile, steps, shared, bench.activations)
                    }
                    _ => forward(&tile, bench.activations),
                }));
            });
        });
        all
    }

    fn with_bench<T>(self, work: impl FnOnce(&mut Bench) -> T) -> T {
        let network = &self.seat.network;
        let widest = network
            .matrices
            .iter()
            .filter(|matrix| matrix.rows > 1)
            .map(|matrix| matrix.columns)
            .max();
        let lengths = [
            Samples::stride(network.inputs) * SPAN,
            network.activations() * SPAN,
            network.size() / LANES,
            widest.unwrap_or(0).div_ceil(LANES) * TILE,
        ];
        SCRATCH.with_borrow_mut(|(lines, order)| {
            lines.resize(lines.len().max(lengths.iter().sum()), Line::ZERO);
            let [sample, activations, gradient, transposed] = carve(lines, lengths);
            let gradient = Gradient { weights: floats_mut(gradient), transposed };
            work(&mut Bench { sample, activations, gradient, order })
        })
    }

    #[inline(always)]
    fn tile<'t, S: Simd>(
        self,
        simd: S,
        weights: &'t [f32],
        rows: &[u32],
        dropout: Option<Masks<S>>,
        sample: &'t mut [Line],
    ) -> Tile<'t, S>
    where
        'a: 't,
    {
        let network = &*self.seat.network;
        gather(simd, self.samples, Samples::stride(network.inputs), rows, sample);
        Tile {
            simd,
            network,
            weights,
            rows: rows.len(),
            span: rows.len().div_ceil(LANES),
            sample,
            dropout,
        }
    }

    #[inline(always)]
    fn epoch<S: Simd>(
        self,
        simd: S,
        epoch: Epoch,
        state: &mut [f32],
        bench: &mut Bench,
    ) -> [f32; REPORT] {
        let (seat, size) = (self.seat, self.seat.network.size());
        let (weights, rest) = state.split_at_mut(size);
        let (means, rest) = rest.split_at_mut(size);
        let (squares, rest) = rest.split_at_mut(size);
        let (record, best) = rest.split_at_mut(RECORD);

        Shuffle::new(seat.train.len()).apply(
            epoch.key,
            &self.numbers[seat.train.clone()],
            bench.order,
        );
        bench.gradient.weights.fill(0.0);
        let (batches, mut train) = (seat.batches(), 0.0);
        for (index, step) in epoch.steps(seat.settings, batches.count).enumerate() {
            let positions = batches.positions(index);
            let weight = 1.0 / positions.len() as f32;
            for (rows, position) in
                bench.order[positions.clone()].chunks(TILE).zip(positions.step_by(TILE))
            {
                let dropout = Masks::new(simd, seat.settings.dropout, epoch.key, position);
                let tile = self.tile(simd, weights, rows, dropout, bench.sample);
                let mut outputs = forward(&tile, bench.activations);
                train += compare(&tile, &mut outputs, weight);
                backward(&tile, bench.activations, &outputs, &mut bench.gradient);
            }
            adamw(
                simd,
                step,
                seat.settings.beta2,
                [weights, means, squares],
                bench.gradient.weights,
            );
        }

        let mut valid = 0.0;
        for rows in self.numbers[seat.valid.clone()].chunks(TILE) {
            let tile = self.tile(simd, weights, rows, None, bench.sample);
            valid += compare(&tile, &mut forward(&tile, bench.activations), 0.0);
        }
        let improved = !best.is_empty() && valid < record[0];
        if improved {
            record[0] = valid;
            best.copy_from_slice(weights);
        }
        [train, valid, f32::from(improved), (seat.train.len() + seat.valid.len()) as f32]
    }
}
