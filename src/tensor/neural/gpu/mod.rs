//! The fused ops on wgpu, as CubeCL kernels.
//!
//! A workgroup takes one tile of samples through one network, forward and back. A network whose
//! batch has several tiles gets several workgroups, its *slices*, each with a scratch and a
//! gradient of its own, which the optimiser sums in order. So a step is two launches for any
//! cohort, and no sum needs an atomic or depends on the company.

mod ann;
mod buffer;
mod dense;
mod kernels;
mod lstm;
mod soft_gbdt;
mod table;
#[cfg(test)]
mod tests;
mod tile;

use burn_cubecl::CubeBackend;
use burn_cubecl::tensor::CubeTensor;
use cubecl::{CubeCount, CubeDim};

use super::network::TILE;
use super::ops::{NetworkOps, REPORT, Seat};
use super::{Epoch, Form, Network, Samples};
use crate::{Error, Result};
use kernels::{Kernel, LEARN, PREDICT, VALIDATE};
use table::Table;
use tile::{HEADER, THREADS};

/// Operations in one launch: a tenth of a second on an integrated GPU, where a desktop's
/// watchdog allows two seconds.
const LAUNCH_COST: usize = 20_000_000_000;
/// Operations in one workgroup, which has only one compute unit to itself.
const TILE_COST: usize = 4_000_000_000;
const LAUNCH_GROUPS: usize = 32_768;
const MOST_SLICES: usize = 32;
/// Workgroups that share one network's optimiser step, at most.
const OPTIMISER_GROUPS: usize = 64;

/// Refuses a network whose single tile would run too long, or that would not fit in a buffer.
pub(super) fn admit(network: &Network, memory: usize) -> Result<()> {
    if network.tile_cost() > TILE_COST || 4 * slice_floats(network).max(4 * network.size()) > memory
    {
        return Err(Error::Usage(format!(
            "a network of {} weights over {} inputs is too large for the GPU kernels, \
             which are made for many small ones; use --device cpu",
            network.size(),
            network.inputs
        )));
    }
    Ok(())
}

/// How many workgroups share a network's batch of `tiles`. The order of sums follows from it, so
/// it depends on nothing else.
pub(super) fn slices(network: &Network, tiles: usize) -> usize {
    const SCRATCH_FLOATS: usize = 16 << 20;
    let affordable =
        (LAUNCH_COST / network.tile_cost()).min(SCRATCH_FLOATS / slice_floats(network));
    tiles.min(MOST_SLICES).min(affordable).max(1)
}

/// A slice's scratch: a header, the gradient, the sample and the activations.
pub(super) fn slice_floats(network: &Network) -> usize {
    4 * HEADER + network.size() + TILE * (Samples::stride(network.inputs) + network.activations())
}

/// The share of a launch that a network's slices take.
pub(super) fn launch_share(network: &Network, slices: usize) -> f64 {
    slices as f64
        * (network.tile_cost() as f64 / LAUNCH_COST as f64).max(1.0 / LAUNCH_GROUPS as f64)
}

/// The six buffers of an op, which is all that portable wgpu leaves a kernel.
struct Launcher {
    kernel: Kernel,
    plan: Table,
    table: CubeTensor,
    numbers: CubeTensor,
    samples: CubeTensor,
    state: CubeTensor,
    scratch: CubeTensor,
    outputs: CubeTensor,
    /// Operations queued since the last submission.
    queued: usize,
}

impl Launcher {
    fn new(
        [state, samples, numbers]: [CubeTensor; 3],
        form: Form,
        plan: Table,
        outputs: &[f32],
    ) -> Self {
        Self {
            kernel: Kernel::of(form),
            table: buffer::upload(&state, &plan.words),
            outputs: buffer::upload(&state, outputs),
            scratch: buffer::zeros(&state, plan.scratch),
            plan,
            numbers,
            samples,
            state,
            queued: 0,
        }
    }

    /// Takes one tile through each of the first `groups` slices.
    fn pass(&mut self, mode: u32, groups: usize, step: usize, round: usize) {
        // A watchdog may time a whole submission, so those are kept as short as a launch.
        if self.queued + self.plan.cost > LAUNCH_COST {
            // A failure stays with the buffers, and is reported when they are read.
            self.state.client.flush().ok();
            self.queued = 0;
        }
        self.queued += self.plan.cost;
        // SAFETY: every index comes from the table, which is built from the lengths of these buffers.
        unsafe {
            kernels::pass::launch_unchecked(
                &self.state.client,
                CubeCount::new_1d(groups as u32),
                CubeDim::new_1d(THREADS as u32),
                self.table.clone().into_buffer_arg(),
                self.numbers.clone().into_buffer_arg(),
                self.samples.clone().into_buffer_arg(),
                self.state.clone().into_buffer_arg(),
                self.scratch.clone().into_buffer_arg(),
                self.outputs.clone().into_buffer_arg(),
                self.plan.groups_at as u32,
                mode,
                step as u32,
                round as u32,
                self.kernel,
            );
        }
    }

    /// Takes every network through its `valid` samples.
    fn evaluate(&mut self, mode: u32) {
        let groups = self.plan.entries.iter().map(|entry| entry.slices).sum();
        let rounds = self.plan.entries.iter().map(|entry| entry.evaluation_rounds).max();
        for round in 0..rounds.unwrap_or(0) {
            self.pass(mode, groups, 0, round);
        }
    }

    fn step(&mut self, step: usize) {
        let active =
            &self.plan.entries[..self.plan.entries.partition_point(|entry| entry.steps > step)];
        let (networks, groups) = (active.len(), active.iter().map(|entry| entry.slices).sum());
        for round in 0..active.iter().map(|entry| entry.batch_rounds).max().unwrap_or(0) {
            self.pass(LEARN, groups, step, round);
        }
        let shares = self.plan.largest.div_ceil(16 * THREADS).min(OPTIMISER_GROUPS);
        // SAFETY: as in `pass`.
        unsafe {
            kernels::adamw::launch_unchecked(
                &self.state.client,
                CubeCount::new_2d(networks as u32, shares as u32),
                CubeDim::new_1d(THREADS as u32),
                self.table.clone().into_buffer_arg(),
                self.state.clone().into_buffer_arg(),
                self.scratch.clone().into_buffer_arg(),
                step as u32,
            );
        }
    }

    fn judge(&self) {
        // SAFETY: as in `pass`.
        unsafe {
            kernels::judge::launch_unchecked(
                &self.state.client,
                CubeCount::new_1d(self.plan.entries.len() as u32),
                CubeDim::new_1d(THREADS as u32),
                self.table.clone().into_buffer_arg(),
                self.state.clone().into_buffer_arg(),
                self.scratch.clone().into_buffer_arg(),
                self.outputs.clone().into_buffer_arg(),
            );
        }
    }
}

impl NetworkOps for CubeBackend {
    fn train_epoch(
        state: CubeTensor,
        samples: CubeTensor,
        numbers: CubeTensor,
        seats: &[Seat],
        epochs: &[Epoch],
    ) -> (CubeTensor, CubeTensor) {
        let (plan, reports) = (Table::training(seats, epochs), vec![0.0; REPORT * epochs.len()]);
        let mut launcher =
            Launcher::new([state, samples, numbers], seats[0].network.form, plan, &reports);
        for step in 0..launcher.plan.entries[0].steps {
            launcher.step(step);
        }
        launcher.evaluate(VALIDATE);
        launcher.judge();
        (launcher.state, launcher.outputs)
    }

    fn predict(
        state: CubeTensor,
        samples: CubeTensor,
        numbers: CubeTensor,
        seats: &[Seat],
    ) -> CubeTensor {
        let outputs = vec![
            super::ops::UNWRITTEN;
            seats.iter().map(|seat| seat.valid.len().next_multiple_of(TILE)).sum()
        ];
        let mut launcher = Launcher::new(
            [state, samples, numbers],
            seats[0].network.form,
            Table::predicting(seats),
            &outputs,
        );
        launcher.evaluate(PREDICT);
        launcher.outputs
    }
}
