//! Buffers on the device of another.

use burn::tensor::{DType, Element, Shape};
use burn_cubecl::tensor::CubeTensor;
use cubecl::prelude::*;
use cubecl::server::Handle;

use super::tile::{Quad, THREADS, splat};

/// Workgroups that clear a buffer, at most.
const CLEARING_GROUPS: usize = 4096;

fn wrap(beside: &CubeTensor, length: usize, handle: Handle, dtype: DType) -> CubeTensor {
    CubeTensor::new_contiguous(
        beside.client.clone(),
        beside.device.clone(),
        Shape::new([length]),
        handle,
        dtype,
    )
}

pub(super) fn upload<T: Element + bytemuck::Pod>(beside: &CubeTensor, values: &[T]) -> CubeTensor {
    wrap(
        beside,
        values.len(),
        beside.client.create_from_slice(bytemuck::cast_slice(values)),
        T::dtype(),
    )
}

#[cube(launch_unchecked)]
fn clear(buffer: &mut [Quad], quads: u32) {
    for item in range_stepped(ABSOLUTE_POS, quads as usize, CUBE_COUNT_X as usize * THREADS) {
        buffer[item] = splat(0.0f32);
    }
}

/// Burn's own `zeros` sizes its workgroups by the card, which may pass the portable limit.
pub(super) fn zeros(beside: &CubeTensor, floats: usize) -> CubeTensor {
    let quads = floats.div_ceil(4);
    let buffer = wrap(beside, 4 * quads, beside.client.empty(16 * quads), DType::F32);
    let groups = CubeCount::new_1d(quads.div_ceil(16 * THREADS).min(CLEARING_GROUPS) as u32);
    // SAFETY: the buffer was just made with that many quads.
    unsafe {
        clear::launch_unchecked(
            &beside.client,
            groups,
            CubeDim::new_1d(THREADS as u32),
            buffer.clone().into_buffer_arg(),
            quads as u32,
        );
    }
    buffer
}
