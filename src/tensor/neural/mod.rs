//! The ops of the networks.
//!
//! Networks are trained by [`trainer`] and evaluated by [`predict`]. Each picks the fused
//! kernels (`fused`, through the Burn backend extension in `ops`) or, on a device or for a
//! network without one, the plain modules under autodiff (`plain`).

mod counter;
mod cpu;
mod fused;
#[cfg(feature = "gpu")]
mod gpu;
mod network;
mod ops;
mod plain;
mod training;

pub use cpu::instruction_set;
pub use network::{Activation, Form, Forward, Matrix, Network, Samples};
pub use plain::Dropout;
pub use training::{Epoch, Load, Losses, Query, Settings, Trained, Trainee, Trainer};

use super::Device;
use crate::Result;

fn has_kernel<'a>(device: &Device, mut networks: impl Iterator<Item = &'a Network>) -> bool {
    device.is_fused() && networks.all(|network| network.form != Form::Plain)
}

/// Puts networks of one kind on the device, ready for their first epoch.
pub fn trainer(device: &Device, trainees: Vec<Trainee>) -> Result<Box<dyn Trainer>> {
    Ok(if has_kernel(device, trainees.iter().map(|trainee| &*trainee.network)) {
        Box::new(fused::FusedTrainer::new(device, trainees))
    } else {
        Box::new(plain::PlainTrainer::new(&device.for_plain_ops()?, trainees))
    })
}

/// The output of each network, all of one kind, for each of its samples.
pub fn predict(device: &Device, queries: &[Query]) -> Result<Vec<Vec<f32>>> {
    if has_kernel(device, queries.iter().map(|query| &*query.network)) {
        fused::predict(device, queries)
    } else {
        let device = device.for_plain_ops()?;
        queries.iter().map(|query| plain::predict(&device, query)).collect()
    }
}

/// The gradient of a network's output in its inputs, `[samples, inputs]`, by autodiff on the CPU.
pub fn input_gradients(query: &Query) -> Result<Vec<f32>> {
    plain::input_gradients(&Device::cpu(), query)
}
