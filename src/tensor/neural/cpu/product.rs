//! The one matrix product behind every layer: `c[i][j] = Σₖ a[i][k] b[k][j]`.
//!
//! Lanes run along j and entries of `a` are broadcast, so `a` may have any strides and no matrix
//! of weights is ever transposed or packed. Each sum runs in the order of k, whatever the blocking.

use fearless_simd::{f32x8, f32x16, prelude::*};

use super::lanes::LANES;
use crate::numeric::simd::vectorized;
use crate::tensor::neural::network::PAD;

/// Rows of `c` held in registers. With 16 columns they take 12 of AVX2's 16.
const BLOCK: usize = 6;

pub(super) struct Product<'a> {
    /// `[i, j, k]`. The extent of j is a multiple of [`PAD`].
    pub extents: [usize; 3],
    /// With the strides of i and of k.
    pub a: (&'a [f32], [usize; 2]),
    /// With the strides of k and of each run of 16 columns.
    pub b: (&'a [f32], [usize; 2]),
    /// With the stride of i.
    pub c: (&'a mut [f32], usize),
    /// Adds to `c` instead of replacing it.
    pub add: bool,
}

impl Product<'_> {
    #[inline(never)]
    pub fn run<S: Simd>(mut self, simd: S) {
        let [rows, columns, depth] = self.extents;
        if rows == 0 || columns == 0 || depth == 0 {
            return;
        }
        let (last_run, last_lane) = ((columns - 1) / LANES, (columns - 1) % LANES);
        assert!(columns.is_multiple_of(PAD) && self.b.1[1] >= LANES);
        assert!((rows - 1) * self.a.1[0] + (depth - 1) * self.a.1[1] < self.a.0.len());
        assert!((depth - 1) * self.b.1[0] + last_run * self.b.1[1] + last_lane < self.b.0.len());
        assert!((rows - 1) * self.c.1 + columns <= self.c.0.len());
        vectorized!(simd, {
            let mut row = 0;
            while row < rows {
                // The last blocks share their rows out, since a thin one waits on its own sums.
                let height = match rows - row {
                    left @ ..=BLOCK => left,
                    7 | 8 => 4,
                    9 | 10 | 13..=15 => 5,
                    _ => BLOCK,
                };
                // SAFETY: the rows lie within the extents, which the assertions held to the slices.
                unsafe {
                    match height {
                        1 => self.strip::<S, 1>(simd, row),
                        2 => self.strip::<S, 2>(simd, row),
                        3 => self.strip::<S, 3>(simd, row),
                        4 => self.strip::<S, 4>(simd, row),
                        5 => self.strip::<S, 5>(simd, row),
                        _ => self.strip::<S, BLOCK>(simd, row),
                    }
                }
                row += height;
            }
        });
    }

    /// # Safety
    /// `row..row + ROWS` lies within the extents, and `run` has checked those.
    #[inline(always)]
    unsafe fn strip<S: Simd, const ROWS: usize>(&mut self, simd: S, row: usize) {
        let (columns, mut column) = (self.extents[1], 0);
        // SAFETY: each block ends at or before `columns`.
        unsafe {
            while S::f32s::LEN == LANES && column + 2 * LANES <= columns {
                self.block::<S, f32x16<S>, ROWS, 2>(simd, row, column);
                column += 2 * LANES;
            }
            while column + LANES <= columns {
                self.block::<S, f32x16<S>, ROWS, 1>(simd, row, column);
                column += LANES;
            }
            if column < columns {
                self.block::<S, f32x8<S>, ROWS, 1>(simd, row, column);
            }
        }
    }

    /// # Safety
    /// The block lies within the extents, `run` has checked those, and `column` starts a run.
    #[inline(always)]
    unsafe fn block<
        S: Simd,
        V: SimdFloat<S, Element = f32>,
        const ROWS: usize,
        const RUNS: usize,
    >(
        &mut self,
        simd: S,
        row: usize,
        column: usize,
    ) {
        let ([a_row, a_depth], [b_depth, b_run], c_row) = (self.a.1, self.b.1, self.c.1);
        let mut sums = [[V::splat(simd, 0.0); RUNS]; ROWS];
        // SAFETY: every offset is at most the last one that `run` checked. Bounds checks here
        // would cost a third of the kernel's time.
        unsafe {
            let a = self.a.0.as_ptr().add(row * a_row);
            let b = self.b.0.as_ptr().add(column / LANES * b_run);
            let c = self.c.0.as_mut_ptr().add(row * c_row + column);
            let (mut a, mut b) = (a, b);
            for _ in 0..self.extents[2] {
                let mut runs = [V::splat(simd, 0.0); RUNS];
                for (run, values) in runs.iter_mut().enumerate() {
                    *values =
                        V::from_slice(simd, std::slice::from_raw_parts(b.add(run * b_run), V::LEN));
                }
                for (i, sums) in sums.iter_mut().enumerate() {
                    let factor = V::splat(simd, *a.add(i * a_row));
                    for (sum, values) in sums.iter_mut().zip(runs) {
                        *sum = factor.mul_add(values, *sum);
                    }
                }
                (a, b) = (a.wrapping_add(a_depth), b.wrapping_add(b_depth));
            }
            for (i, sums) in sums.into_iter().enumerate() {
                for (run, sum) in sums.into_iter().enumerate() {
                    let target =
                        std::slice::from_raw_parts_mut(c.add(i * c_row + run * LANES), V::LEN);
                    let total = if self.add { sum + V::from_slice(simd, target) } else { sum };
                    total.store_slice(target);
                }
            }
        }
    }
}

/// Rows become columns.
#[inline(always)]
pub(super) fn transpose<S: Simd>(mut block: [f32x8<S>; PAD]) -> [f32x8<S>; PAD] {
    // Three perfect shuffles of 8 rows transpose them.
    for _ in 0..3 {
        let before = block;
        for pair in 0..PAD / 2 {
            (block[2 * pair], block[2 * pair + 1]) =
                before[pair].interleave(before[pair + PAD / 2]);
        }
    }
    block
}
