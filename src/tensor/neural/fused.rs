//! Packs a cohort into the flat tensors that the fused ops take, and unpacks what they return.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use burn::backend::Dispatch;
use burn::tensor::{DType, Int, Tensor, TensorData};

use super::network::TILE;
use super::ops::{NetworkOps, RECORD, REPORT, Seat, UNWRITTEN};
use super::{Device, Epoch, Losses, Query, Samples, Settings, Trained, Trainee, Trainer};
use crate::Result;
use crate::tensor::device::CUT_SHORT;

#[derive(Default)]
struct Packer {
    state: Vec<f32>,
    samples: Vec<f32>,
    numbers: Vec<u32>,
    /// Networks that share samples on the host share them on the device.
    placed: HashMap<*const Samples, usize>,
}

struct Packed {
    state: Tensor<1>,
    samples: Tensor<1>,
    numbers: Tensor<1, Int>,
}

impl Packer {
    fn samples(&mut self, samples: &Arc<Samples>) -> usize {
        *self
            .placed
            .entry(Arc::as_ptr(samples))
            .or_insert_with(|| append(&mut self.samples, &samples.values).start)
    }

    fn upload(self, device: &Device) -> Packed {
        let flat = |values: Vec<f32>| {
            let length = values.len();
            device.upload(values, [length])
        };
        let length = self.numbers.len();
        let numbers =
            Tensor::from_data(TensorData::new(self.numbers, [length]), (&device.burn, DType::U32));
        Packed { state: flat(self.state), samples: flat(self.samples), numbers }
    }
}

fn append<T: Copy>(all: &mut Vec<T>, part: &[T]) -> Range<usize> {
    all.extend_from_slice(part);
    all.len() - part.len()..all.len()
}

pub(super) struct FusedTrainer {
    device: Device,
    seats: Vec<Seat>,
    /// Taken while an op runs, so that the op holds the only handle and works in place.
    state: Option<Tensor<1>>,
    samples: Tensor<1>,
    numbers: Tensor<1, Int>,
}

impl FusedTrainer {
    pub fn new(device: &Device, trainees: Vec<Trainee>) -> Self {
        let mut packer = Packer::default();
        let seat = |trainee: &Trainee| {
            let start = append(&mut packer.state, &trainee.weights).start;
            packer.state.resize(start + 3 * trainee.weights.len(), 0.0);
            packer.state.extend([f32::MAX; RECORD]);
            if !trainee.valid.is_empty() {
                packer.state.extend(&trainee.weights);
            }
            Seat {
                network: trainee.network.clone(),
                settings: trainee.settings,
                state: start..packer.state.len(),
                samples: packer.samples(&trainee.samples),
                train: append(&mut packer.numbers, &trainee.train),
                valid: append(&mut packer.numbers, &trainee.valid),
            }
        };
        let seats = trainees.iter().map(seat).collect();
        drop(trainees);
        let Packed { state, samples, numbers } = packer.upload(device);
        Self { device: device.clone(), seats, state: Some(state), samples, numbers }
    }

    fn take_state(&mut self) -> Result<Tensor<1>> {
        self.state.take().ok_or_else(|| self.device.failure("training has already ended"))
    }
}

impl Trainer for FusedTrainer {
    fn run(&mut self, epochs: &[Epoch]) -> Result<Vec<Losses>> {
        let (state, reports) = Dispatch::train_epoch(
            self.take_state()?.into_dispatch(),
            self.samples.clone().into_dispatch(),
            self.numbers.clone().into_dispatch(),
            &self.seats,
            epochs,
        );
        self.state = Some(Tensor::from_dispatch(state));
        let reports = self.device.download(Tensor::<1>::from_dispatch(reports))?;
        let read = |(epoch, &[train, valid, record, met]): (&Epoch, &[f32; REPORT])| {
            let seat = &self.seats[epoch.trainee];
            if met != (seat.train.len() + seat.valid.len()) as f32 {
                return Err(self.device.failure(CUT_SHORT));
            }
            let valid = valid / seat.valid.len().max(1) as f32;
            Ok(Losses { train: train / seat.train.len() as f32, valid, improved: record > 0.0 })
        };
        epochs.iter().zip(reports.as_chunks().0).map(read).collect()
    }

    fn finish(&mut self) -> Result<Vec<Trained>> {
        let state = self.take_state()?;
        let state = self.device.download(state)?;
        let unpack = |seat: &Seat| {
            let (own, size) = (&state[seat.state.clone()], seat.network.size());
            let best = if seat.valid.is_empty() { 0 } else { own.len() - size };
            Trained {
                weights: own[best..best + size].to_vec(),
                momentum: own[size..2 * size].to_vec(),
            }
        };
        Ok(self.seats.iter().map(unpack).collect())
    }
}

pub(super) fn predict(device: &Device, queries: &[Query]) -> Result<Vec<Vec<f32>>> {
    let longest = queries.iter().map(|query| query.samples.rows()).max().unwrap_or(0);
    if longest == 0 {
        return Ok(vec![Vec::new(); queries.len()]);
    }
    let mut packer = Packer { numbers: (0..longest as u32).collect(), ..Packer::default() };
    let seat = |query: &Query| Seat {
        network: query.network.clone(),
        settings: Settings::default(),
        state: append(&mut packer.state, query.weights),
        samples: packer.samples(&query.samples),
        train: 0..0,
        valid: 0..query.samples.rows(),
    };
    let seats: Vec<Seat> = queries.iter().map(seat).collect();
    let Packed { state, samples, numbers } = packer.upload(device);
    let outputs = Dispatch::predict(
        state.into_dispatch(),
        samples.into_dispatch(),
        numbers.into_dispatch(),
        &seats,
    );
    let outputs = device.download(Tensor::<1>::from_dispatch(outputs))?;
    let mut rest = &outputs[..];
    let unpack = |seat: &Seat| {
        let own = rest[..seat.valid.len()].to_vec();
        rest = &rest[own.len().next_multiple_of(TILE)..];
        if own.contains(&UNWRITTEN) { Err(device.failure(CUT_SHORT)) } else { Ok(own) }
    };
    seats.iter().map(unpack).collect()
}
