//! Minimising a smooth function of a few variables, by BFGS.

use super::stats::dot;

/// The longest move of any variable in one step.
const REACH: f64 = 2.0;

/// A search that can go on with another, similar function.
pub struct Minimiser {
    pub point: Vec<f64>,
    /// Estimates the inverse of the Hessian.
    inverse: Vec<Vec<f64>>,
}

impl Minimiser {
    /// `curvature` guesses the function's second derivatives.
    pub fn new(point: Vec<f64>, curvature: f64) -> Self {
        let row = |i| (0..point.len()).map(|j| f64::from(i == j) / curvature).collect();
        Self { inverse: (0..point.len()).map(row).collect(), point }
    }

    /// Descends until the estimated gain that is left, and the last one, are under `tolerance`.
    /// `function` gives a value and a gradient, or `None` where it is undefined.
    pub fn descend(
        &mut self,
        most_calls: usize,
        tolerance: f64,
        mut function: impl FnMut(&[f64]) -> Option<(f64, Vec<f64>)>,
    ) {
        let Some((mut value, mut gradient)) = function(&self.point) else { return };
        let (mut share, mut last_gain) = (1.0, f64::INFINITY);
        for _ in 1..most_calls {
            let direction: Vec<f64> = self.inverse.iter().map(|row| -dot(row, &gradient)).collect();
            if last_gain.max(-dot(&direction, &gradient)) < tolerance || share < 1e-4 {
                return;
            }
            let length = share
                * (REACH / direction.iter().fold(REACH, |longest, step| longest.max(step.abs())));
            let step: Vec<f64> = direction.iter().map(|step| length * step).collect();
            let trial: Vec<f64> =
                self.point.iter().zip(&step).map(|(at, step)| at + step).collect();
            match function(&trial) {
                Some((lower, slope)) if lower <= value + 1e-4 * dot(&step, &gradient) => {
                    let change: Vec<f64> =
                        slope.iter().zip(&gradient).map(|(new, old)| new - old).collect();
                    self.learn(&step, &change);
                    (last_gain, share) = (value - lower, 1.0);
                    (self.point, value, gradient) = (trial, lower, slope);
                }
                _ => share *= 0.3,
            }
        }
    }

    fn learn(&mut self, step: &[f64], change: &[f64]) {
        let curvature = dot(step, change);
        if curvature <= 1e-12 {
            return;
        }
        let mapped: Vec<f64> = self.inverse.iter().map(|row| dot(row, change)).collect();
        let stretch = 1.0 + dot(&mapped, change) / curvature;
        for (i, row) in self.inverse.iter_mut().enumerate() {
            for (j, entry) in row.iter_mut().enumerate() {
                *entry += (stretch * step[i] * step[j] - mapped[i] * step[j] - step[i] * mapped[j])
                    / curvature;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_the_floor_of_rosenbrocks_valley() {
        let mut search = Minimiser::new(vec![-1.2, 1.0], 100.0);
        search.descend(300, 1e-12, |at| {
            let (x, gap) = (at[0], at[1] - at[0] * at[0]);
            Some((
                (1.0 - x) * (1.0 - x) + 100.0 * gap * gap,
                vec![2.0 * (x - 1.0) - 400.0 * x * gap, 200.0 * gap],
            ))
        });
        assert!(search.point.iter().all(|at| (at - 1.0).abs() < 1e-4), "{:?}", search.point);
    }
}
