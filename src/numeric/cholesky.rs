//! Dense symmetric algebra, all as dot products of rows in blocks of 4 × 4.
//!
//! It is written here because a general library picks its blocking by processor, and then results
//! differ in their last bits from one machine to the next.

use fearless_simd::{f64x4, prelude::*};

use super::simd::{vectorized, with_simd};
use super::stats::dot;

const BLOCK: usize = 4;
/// Rows that stay in the second cache while others stream past them.
const PANEL: usize = 32;

/// A row-major matrix, padded with zeros to multiples of 4 both ways.
#[derive(Clone, Debug, Default)]
pub struct Dense {
    pub rows: usize,
    pub columns: usize,
    stride: usize,
    values: Vec<f64>,
}

/// `out[i][j] = a[first.0 + i] · b[first.1 + j]` over `span`, whose ends are multiples of 4.
#[inline(always)]
fn products<S: Simd>(
    simd: S,
    a: &Dense,
    b: &Dense,
    first: (usize, usize),
    span: std::ops::Range<usize>,
) -> [[f64; BLOCK]; BLOCK] {
    let runs = span.len() / BLOCK;
    let left: [&[[f64; BLOCK]]; BLOCK] = std::array::from_fn(|i| {
        &a.values[(first.0 + i) * a.stride + span.start..].as_chunks().0[..runs]
    });
    let mut out = [[0.0; BLOCK]; BLOCK];
    for half in [0, 2] {
        let right: [&[[f64; BLOCK]]; 2] = std::array::from_fn(|j| {
            &b.values[(first.1 + half + j) * b.stride + span.start..].as_chunks().0[..runs]
        });
        let mut sums = [[f64x4::splat(simd, 0.0); 2]; BLOCK];
        let rows = left[0].iter().zip(left[1]).zip(left[2]).zip(left[3]);
        for ((((a0, a1), a2), a3), (b0, b1)) in rows.zip(right[0].iter().zip(right[1])) {
            let (b0, b1) = (f64x4::load_array_ref(simd, b0), f64x4::load_array_ref(simd, b1));
            for (sums, run) in sums.iter_mut().zip([a0, a1, a2, a3]) {
                let run = f64x4::load_array_ref(simd, run);
                *sums = [run.mul_add(b0, sums[0]), run.mul_add(b1, sums[1])];
            }
        }
        for (out, sums) in out.iter_mut().zip(sums) {
            (out[half], out[half + 1]) = (sums[0].reduce_sum(), sums[1].reduce_sum());
        }
    }
    out
}

/// The first row and column of each block on or below the diagonal, a panel of rows at a time.
/// A block comes after those to its left, and after every row of blocks above it up to its column.
fn lower_blocks(size: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..size).step_by(PANEL).flat_map(move |panel| {
        let end = size.min(panel + PANEL);
        (0..end).step_by(BLOCK).flat_map(move |column| {
            (panel.max(column)..end).step_by(BLOCK).map(move |row| (row, column))
        })
    })
}

impl Dense {
    pub fn zeros(rows: usize, columns: usize) -> Self {
        // Rows a multiple of 1 KiB apart would compete for a few cache sets.
        let stride = columns.next_multiple_of(BLOCK) | BLOCK;
        Self { rows, columns, stride, values: vec![0.0; rows.next_multiple_of(BLOCK) * stride] }
    }

    /// From rows of one length.
    pub fn from_rows(rows: &[Vec<f64>]) -> Self {
        let mut matrix = Self::zeros(rows.len(), rows.first().map_or(0, Vec::len));
        rows.iter().enumerate().for_each(|(index, row)| matrix.row_mut(index).copy_from_slice(row));
        matrix
    }

    #[inline(always)]
    pub fn row(&self, row: usize) -> &[f64] {
        &self.values[row * self.stride..][..self.columns]
    }

    #[inline(always)]
    pub fn row_mut(&mut self, row: usize) -> &mut [f64] {
        &mut self.values[row * self.stride..][..self.columns]
    }

    #[inline(always)]
    fn run(&mut self, row: usize, column: usize) -> &mut [f64; BLOCK] {
        &mut self.values[row * self.stride + column..].as_chunks_mut().0[0]
    }

    /// Adds the products of `self`'s rows to the lower triangle of `sums`. If `triangular`, row i
    /// is 0 before column i.
    fn add_products(&self, sums: &mut Self, triangular: bool) {
        #[inline(never)]
        fn run<S: Simd>(simd: S, rows: &Dense, sums: &mut Dense, triangular: bool) {
            vectorized!(simd, {
                for (row, column) in lower_blocks(rows.rows) {
                    let block = products(
                        simd,
                        rows,
                        rows,
                        (row, column),
                        if triangular { row } else { 0 }..rows.columns.next_multiple_of(BLOCK),
                    );
                    for (i, parts) in block.iter().enumerate() {
                        sums.run(row + i, column)
                            .iter_mut()
                            .zip(parts)
                            .for_each(|(sum, part)| *sum += part);
                    }
                }
            });
        }
        with_simd!(simd => run(simd, self, sums, triangular));
    }

    /// Adds `self selfᵀ` to the lower triangle of `sums`.
    pub fn add_gram(&self, sums: &mut Self) {
        self.add_products(sums, false);
    }

    /// The lower triangle of `self selfᵀ`.
    pub fn gram(&self) -> Self {
        let mut sums = Self::zeros(self.rows, self.rows);
        self.add_gram(&mut sums);
        sums
    }
}

/// The lower triangular L of `A = L Lᵀ`.
#[derive(Clone, Debug)]
pub struct Cholesky(Dense);

/// Solves `x Dᵀ = values` for the lower triangular block D whose diagonal's reciprocals are given.
#[inline(always)]
fn substitute(values: &mut [f64; BLOCK], diagonal: &[[f64; BLOCK]; BLOCK], reciprocals: &[f64]) {
    for j in 0..BLOCK {
        for k in 0..j {
            values[j] -= values[k] * diagonal[j][k];
        }
        values[j] *= reciprocals[j];
    }
}

#[inline(always)]
fn diagonal_block(lower: &Dense, first: usize) -> [[f64; BLOCK]; BLOCK] {
    std::array::from_fn(|i| lower.values[(first + i) * lower.stride + first..].as_chunks().0[0])
}

impl Cholesky {
    /// Factors a matrix in place, from its lower triangle. `None` unless it is positive definite.
    pub fn new(mut matrix: Dense) -> Option<Self> {
        let size = matrix.rows.next_multiple_of(BLOCK);
        (matrix.rows..size).for_each(|spare| matrix.values[spare * matrix.stride + spare] = 1.0);
        let mut reciprocals = vec![0.0; size];
        with_simd!(simd => for (row, column) in lower_blocks(size) {
            let known = products(simd, &matrix, &matrix, (row, column), 0..column);
            let mut diagonal = diagonal_block(&matrix, column);
            for (i, known) in known.iter().enumerate() {
                let mut values: [f64; BLOCK] = std::array::from_fn(|j| matrix.run(row + i, column)[j] - known[j]);
                let own = values[i];
                substitute(&mut values, &diagonal, &reciprocals[column..][..BLOCK]);
                if row == column {
                    values[i] = (own - values[..i].iter().map(|value| value * value).sum::<f64>()).sqrt();
                    values[i + 1..].fill(0.0);
                    (diagonal[i], reciprocals[row + i]) = (values, 1.0 / values[i]);
                }
                *matrix.run(row + i, column) = values;
            }
        });
        reciprocals.iter().all(|reciprocal| reciprocal.is_finite()).then_some(Self(matrix))
    }

    pub fn log_determinant(&self) -> f64 {
        2.0 * (0..self.0.rows).map(|row| libm::log(self.0.row(row)[row])).sum::<f64>()
    }

    /// `A⁻¹ values`.
    pub fn solve(&self, values: &[f64]) -> Vec<f64> {
        let mut x = values.to_vec();
        for row in 0..x.len() {
            x[row] = (x[row] - dot(&self.0.row(row)[..row], &x[..row])) / self.0.row(row)[row];
        }
        for row in (0..x.len()).rev() {
            let solved = x[row] / self.0.row(row)[row];
            x[row] = solved;
            x[..row]
                .iter_mut()
                .zip(self.0.row(row))
                .for_each(|(rest, entry)| *rest -= entry * solved);
        }
        x
    }

    /// The lower triangle of `A⁻¹`, as `U Uᵀ` with `U = L⁻ᵀ`. `upper` is room for U: zeros of the
    /// same size, or what an earlier call left.
    pub fn into_inverse(self, upper: &mut Dense) -> Dense {
        let Self(mut lower) = self;
        let size = lower.rows.next_multiple_of(BLOCK);
        let reciprocals: Vec<f64> =
            (0..size).map(|row| 1.0 / lower.values[row * lower.stride + row]).collect();
        with_simd!(simd => for panel in (0..size).step_by(PANEL) {
            for column in (panel..size).step_by(BLOCK) {
                let diagonal = diagonal_block(&lower, column);
                for row in (panel..(panel + PANEL).min(column + BLOCK)).step_by(BLOCK) {
                    for (i, known) in products(simd, upper, &lower, (row, column), row..column).iter().enumerate() {
                        let mut values: [f64; BLOCK] = std::array::from_fn(|j| f64::from(row + i == column + j) - known[j]);
                        substitute(&mut values, &diagonal, &reciprocals[column..][..BLOCK]);
                        *upper.run(row + i, column) = values;
                    }
                }
            }
        });
        lower.values.fill(0.0);
        upper.add_products(&mut lower, true);
        lower
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::numeric::random::Seed;

    #[test]
    fn solves_and_inverts_at_sizes_around_the_blocks() {
        for size in [1, 3, 4, 9, 37, 70] {
            let (mut stream, mut root) = (Seed(1).stream(), Dense::zeros(size, size + 5));
            (0..size).for_each(|row| root.row_mut(row).fill_with(|| stream.normal()));
            let matrix = root.gram();
            let entry = |matrix: &Dense, i: usize, j: usize| matrix.row(i.max(j))[i.min(j)];
            assert!(
                (entry(&matrix, size - 1, 0) - dot(root.row(size - 1), root.row(0))).abs() < 1e-10
            );

            let factor = Cholesky::new(matrix.clone()).unwrap();
            let solved = factor.solve(&vec![1.0; size]);
            let inverse = factor.into_inverse(&mut Dense::zeros(size, size));
            for i in 0..size {
                assert!(
                    ((0..size).map(|k| entry(&matrix, i, k) * solved[k]).sum::<f64>() - 1.0).abs()
                        < 1e-8
                );
                for j in 0..size {
                    let product: f64 =
                        (0..size).map(|k| entry(&matrix, i, k) * entry(&inverse, k, j)).sum();
                    assert!((product - f64::from(i == j)).abs() < 1e-8, "{size}: {i} {j}");
                }
            }
        }
    }

    #[test]
    fn a_matrix_that_is_not_positive_definite_has_no_factor() {
        let mut matrix = Dense::zeros(2, 2);
        matrix.row_mut(0)[0] = 1.0;
        matrix.row_mut(1).copy_from_slice(&[2.0, 1.0]);
        assert!(Cholesky::new(matrix).is_none());
    }
}
