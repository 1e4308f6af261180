//! The fused ops on Burn's flex backend: SIMD kernels, with a cohort's networks spread over threads.
//!
//! Every sum runs in an order that depends on neither the vector width nor the thread, so all
//! processors with fused multiply-add give the same bits.

mod ann;
mod dense;
mod epoch;
mod lanes;
mod lstm;
mod product;
mod soft_gbdt;
mod tile;

use burn::backend::Flex;
use burn::backend::flex::FlexTensor;
use burn::tensor::TensorData;
use fearless_simd::Level;
use rayon::prelude::*;

use super::Epoch;
use super::network::TILE;
use super::ops::{NetworkOps, Seat};
use epoch::Job;

/// Samples that a thread predicts at a time.
const PREDICTION_CHUNK: usize = 32 * TILE;

/// The SIMD instructions that the kernels use on this processor.
pub fn instruction_set() -> &'static str {
    match Level::new() {
        #[cfg(target_arch = "x86_64")]
        Level::Avx512(_) => "AVX-512",
        #[cfg(target_arch = "x86_64")]
        Level::Avx2(_) => "AVX2",
        #[cfg(target_arch = "aarch64")]
        Level::Neon(_) => "NEON",
        _ => "no fused multiply-add",
    }
}

fn flat(values: Vec<f32>) -> FlexTensor {
    let length = values.len();
    FlexTensor::from_data(TensorData::new(values, [length]))
}

impl NetworkOps for Flex {
    fn train_epoch(
        mut state: FlexTensor,
        samples: FlexTensor,
        numbers: FlexTensor,
        seats: &[Seat],
        epochs: &[Epoch],
    ) -> (FlexTensor, FlexTensor) {
        let (level, samples, numbers) =
            (Level::new(), samples.storage::<f32>(), numbers.storage::<u32>());
        let (mut rest, mut passed) = (state.storage_mut::<f32>(), 0);
        let claim = |epoch: &Epoch| {
            let seat = &seats[epoch.trainee];
            let (own, after) = std::mem::take(&mut rest)[seat.state.start - passed..]
                .split_at_mut(seat.state.len());
            (rest, passed) = (after, seat.state.end);
            (Job { level, seat, samples: &samples[seat.samples..], numbers }, *epoch, own)
        };
        let jobs: Vec<_> = epochs.iter().map(claim).collect();
        let reports: Vec<_> = jobs
            .into_par_iter()
            .with_max_len(1)
            .map(|(job, epoch, own)| job.train(epoch, own))
            .collect();
        (state, flat(reports.into_flattened()))
    }

    fn predict(
        state: FlexTensor,
        samples: FlexTensor,
        numbers: FlexTensor,
        seats: &[Seat],
    ) -> FlexTensor {
        let (level, samples, numbers) =
            (Level::new(), samples.storage::<f32>(), numbers.storage::<u32>());
        let state = state.storage::<f32>();
        let chunks: Vec<(&Seat, &[u32])> = seats
            .iter()
            .flat_map(|seat| {
                numbers[seat.valid.clone()].chunks(PREDICTION_CHUNK).map(move |rows| (seat, rows))
            })
            .collect();
        let predict = |(seat, rows): (&Seat, &[u32])| {
            Job { level, seat, samples: &samples[seat.samples..], numbers }
                .predict(&state[seat.state.clone()], rows)
        };
        flat(chunks.into_par_iter().map(predict).collect::<Vec<_>>().concat())
    }
}
