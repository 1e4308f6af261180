//! Dense least squares.

use super::simd::with_simd;
use super::stats::dot;

/// A column is dependent when less than this share of its length is new.
const RANK_TOLERANCE: f64 = 1e-7;

/// Minimises `|columns · x - target|` by modified Gram-Schmidt.
///
/// A column that earlier ones already span gets the coefficient 0, as in R's `lm`.
pub fn least_squares(columns: Vec<Vec<f64>>, mut target: Vec<f64>) -> Vec<f64> {
    let mut coefficients = vec![0.0; columns.len()];
    let mut basis: Vec<Vec<f64>> = Vec::new();
    let mut triangle = Vec::new();
    for (index, mut column) in columns.into_iter().enumerate() {
        let before = dot(&column, &column).sqrt();
        let overlaps = project_out(&basis, &mut column);
        let length = dot(&column, &column).sqrt();
        if length > RANK_TOLERANCE * before {
            column.iter_mut().for_each(|value| *value /= length);
            basis.push(column);
            triangle.push((index, overlaps, length));
        }
    }
    let mut remaining = project_out(&basis, &mut target);
    for (position, (index, overlaps, length)) in triangle.into_iter().enumerate().rev() {
        coefficients[index] = remaining[position] / length;
        for (rest, overlap) in remaining.iter_mut().zip(overlaps) {
            *rest -= overlap * coefficients[index];
        }
    }
    coefficients
}

/// Removes from `vector` its part along each orthonormal vector, and returns those parts.
pub fn project_out(basis: &[Vec<f64>], vector: &mut [f64]) -> Vec<f64> {
    let mut overlaps = Vec::with_capacity(basis.len());
    with_simd!(_simd => for direction in basis {
        let overlap = dot(direction, vector);
        for (value, along) in vector.iter_mut().zip(direction) {
            *value -= overlap * along;
        }
        overlaps.push(overlap);
    });
    overlaps
}

/// The weights, not negative and of sum 1, that minimise `wᵀ products w`. Weight moves between
/// two at a time, by as much as helps.
pub fn simplex_weights(products: &[Vec<f64>]) -> Vec<f64> {
    const SWEEPS: usize = 200;
    let count = products.len();
    let mut weights = vec![1.0 / count as f64; count];
    for (a, b) in (0..SWEEPS).flat_map(|_| (0..count).flat_map(|a| (0..a).map(move |b| (a, b)))) {
        let curvature = products[a][a] + products[b][b] - 2.0 * products[a][b];
        let step = (dot(&products[b], &weights) - dot(&products[a], &weights)) / curvature;
        let step = if step.is_finite() { step.max(-weights[a]).min(weights[b]) } else { 0.0 };
        (weights[a], weights[b]) = (weights[a] + step, weights[b] - step);
    }
    weights
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn independent_errors_are_weighted_by_their_precision_and_a_worse_copy_gets_nothing() {
        let found =
            simplex_weights(&[vec![1.0, 0.0, 2.0], vec![0.0, 3.0, 0.0], vec![2.0, 0.0, 5.0]]);
        assert!((found[0] - 0.75).abs() < 1e-9 && found[2] == 0.0, "{found:?}");
    }

    #[test]
    fn a_dependent_column_gets_zero_and_the_rest_fit_exactly() {
        let a = vec![1.0, 2.0, 4.0, 8.0, 3.0];
        let b = vec![1.0, 0.0, 5.0, 2.0, 7.0];
        let combine = |p: f64, q: f64| a.iter().zip(&b).map(|(a, b)| p * a + q * b).collect();
        let found =
            least_squares(vec![a.clone(), b.clone(), combine(1.0, -1.0)], combine(2.0, 3.0));
        assert!((found[0] - 2.0).abs() < 1e-12 && (found[1] - 3.0).abs() < 1e-12, "{found:?}");
        assert_eq!(found[2], 0.0);
    }
}
