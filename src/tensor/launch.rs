//! Buffers and launches for the ops whose results return to the host at once.

use burn::backend::DispatchDevice;
use bytemuck::Pod;
use cubecl::client::Client;
use cubecl::prelude::*;
use cubecl::server::Handle;

use super::Device;
use super::device::CUT_SHORT;
use crate::Result;

const THREADS: u32 = 64;
const GROUPS_PER_AXIS: u32 = 32_768;

/// Mesa 22's software Vulkan leaves a thread's loops after 65,535 turns, without a word.
const SAFE_TURNS: usize = 60_000;

/// Turns of one thread's loops that a launch may take: under a second on any card.
const MOST_TURNS: usize = 4_000_000;

/// 4-byte words on a GPU.
pub(super) struct Buffer(Handle, usize);

impl Buffer {
    pub fn arg(&self) -> BufferArg {
        // SAFETY: the handle was made for that many words.
        unsafe { BufferArg::from_raw_parts(self.0.clone(), self.1) }
    }
}

pub(super) struct Gpu<'a> {
    device: &'a Device,
    pub client: Client,
}

/// The place of a thread in a launch made with [`Gpu::grid`].
#[cube]
pub fn thread() -> usize {
    ((CUBE_POS_Y * CUBE_COUNT_X + CUBE_POS_X) * THREADS + UNIT_POS) as usize
}

#[cube(launch)]
fn spin(output: &mut [u32]) {
    let mut odd = 0u32;
    for turn in 0..output[0] {
        odd += turn & 1;
    }
    output[0] = odd;
}

impl<'a> Gpu<'a> {
    /// `None` for a device that is no GPU.
    pub fn of(device: &'a Device) -> Option<Self> {
        let DispatchDevice::Cube(cube) = device.burn.as_dispatch() else { return None };
        Some(Self { device, client: cube.client() })
    }

    pub fn write<T: Pod>(&self, values: &[T]) -> Buffer {
        // wgpu binds no empty buffer.
        let bytes: &[u8] = if values.is_empty() { &[0; 4] } else { bytemuck::cast_slice(values) };
        Buffer(self.client.create_from_slice(bytes), bytes.len() / 4)
    }

    pub fn empty(&self, words: usize) -> Buffer {
        Buffer(self.client.empty(4 * words.max(1)), words.max(1))
    }

    pub fn read<T: Pod>(&self, buffer: Buffer) -> Result<Vec<T>> {
        let bytes = self
            .client
            .read_one(buffer.0)
            .map_err(|cause| self.device.failure(&cause.to_string()))?;
        Ok(bytes.chunks_exact(size_of::<T>()).map(bytemuck::pod_read_unaligned).collect())
    }

    /// At least `threads` threads, of which the busiest loops `turns` times.
    pub fn grid(&self, threads: usize, turns: usize) -> Result<(CubeCount, CubeDim)> {
        if turns > MOST_TURNS {
            return Err(crate::Error::Usage(
                "this model and table are too large for the GPU kernels; use --device cpu".into(),
            ));
        }
        if turns > SAFE_TURNS && self.device.adapter().is_some_and(|adapter| !adapter.hardware) {
            let probe = self.write(&[2 * SAFE_TURNS as u32]);
            spin::launch(&self.client, CubeCount::new_single(), CubeDim::new_single(), probe.arg());
            if self.read::<u32>(probe)? != [SAFE_TURNS as u32] {
                return Err(self.device.failure(CUT_SHORT));
            }
        }
        let groups = (threads as u32).div_ceil(THREADS).max(1);
        Ok((
            CubeCount::new_2d(groups.min(GROUPS_PER_AXIS), groups.div_ceil(GROUPS_PER_AXIS)),
            CubeDim::new_1d(THREADS),
        ))
    }
}

/// Numbers the words of a record in a table of offsets. The last name is their count.
macro_rules! fields {
    ($at:expr, $count:ident) => { pub const $count: usize = $at; };
    ($at:expr, $name:ident, $($rest:ident),+) => {
        pub const $name: usize = $at;
        fields!($at + 1, $($rest),+);
    };
}
pub(super) use fields;
