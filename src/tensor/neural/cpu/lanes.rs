//! The unit of the CPU kernels' memory, and the elementwise functions on it.

use bytemuck::{Pod, Zeroable};
use fearless_simd::{f32x16, prelude::*, u32x16};

use crate::tensor::neural::counter::FACTORS;
use crate::tensor::neural::network::{TANH_ABOVE, TANH_BELOW, TANH_LIMIT};

pub(super) const LANES: usize = 16;

pub(super) type Vector<S> = f32x16<S>;

/// One cache line: one unit's values for 16 samples.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C, align(64))]
pub(super) struct Line(pub [f32; LANES]);

impl Line {
    pub const ZERO: Self = Self([0.0; LANES]);
    pub const ONE: Self = Self([1.0; LANES]);

    #[inline(always)]
    pub fn get<S: Simd>(&self, simd: S) -> Vector<S> {
        Vector::load_array_ref(simd, &self.0)
    }

    #[inline(always)]
    pub fn set<S: Simd>(&mut self, values: Vector<S>) {
        values.store_array(&mut self.0);
    }
}

#[inline(always)]
pub(super) fn floats(lines: &[Line]) -> &[f32] {
    bytemuck::cast_slice(lines)
}

#[inline(always)]
pub(super) fn floats_mut(lines: &mut [Line]) -> &mut [f32] {
    bytemuck::cast_slice_mut(lines)
}

/// Cuts consecutive parts of the given lengths off the front of `lines`.
#[inline(always)]
pub(super) fn carve<const N: usize>(
    mut lines: &mut [Line],
    lengths: [usize; N],
) -> [&mut [Line]; N] {
    let mut parts: [&mut [Line]; N] = std::array::from_fn(|_| Default::default());
    for (part, length) in parts.iter_mut().zip(lengths) {
        (*part, lines) = lines.split_at_mut(length);
    }
    parts
}

#[inline(always)]
pub(super) fn tanh<S: Simd>(simd: S, x: Vector<S>) -> Vector<S> {
    let x = x.max(-TANH_LIMIT).min(TANH_LIMIT);
    let square = x * x;
    let above = Vector::splat(simd, TANH_ABOVE[2])
        .mul_add(square, TANH_ABOVE[1])
        .mul_add(square, TANH_ABOVE[0]);
    let below = Vector::splat(simd, TANH_BELOW[2])
        .mul_add(square, TANH_BELOW[1])
        .mul_add(square, TANH_BELOW[0]);
    x * above.mul_add(square, 1.0) / below.mul_add(square, 1.0)
}

#[inline(always)]
pub(super) fn sigmoid<S: Simd>(simd: S, x: Vector<S>) -> Vector<S> {
    tanh(simd, x * 0.5).mul_add(0.5, 0.5)
}

/// [`crate::tensor::neural::counter::mix`] in every lane.
#[inline(always)]
pub(super) fn mix<S: Simd>(x: u32x16<S>) -> u32x16<S> {
    let x = (x ^ (x >> 16)) * FACTORS[0];
    let x = (x ^ (x >> 15)) * FACTORS[1];
    x ^ (x >> 15)
}

#[cfg(test)]
mod tests {
    use fearless_simd::{Level, dispatch};

    use super::*;

    #[test]
    fn tanh_is_within_two_millionths_everywhere() {
        for x in (-2000..=2000).map(|step| step as f32 / 200.0).chain([-100.0, 100.0, 1e30]) {
            let ours = dispatch!(Level::new(), simd => tanh(simd, Vector::splat(simd, x))[0]);
            assert!((ours - x.tanh()).abs() < 2e-6, "tanh({x}) = {ours}");
        }
    }
}
