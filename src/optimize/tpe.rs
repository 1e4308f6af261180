//! The multivariate tree-structured Parzen estimator (Bergstra et al. 2011; Watanabe 2023).
//!
//! The best trials and the rest each give a mixture with a kernel per trial and a uniform prior.
//! Of some draws from the first, the one with the highest ratio of the two densities is tried.

use super::cube::{Effective, History};
use super::{Cube, Dimension, Point};
use crate::numeric::random::Stream;

const GOOD_SHARE: f64 = 0.12;
const MOST_GOOD: usize = 25;
const MOST_BAD: usize = 400;
const CANDIDATES: usize = 32;
/// The kernels' width for one trial. It shrinks as the trials grow, by Scott's rule.
const WIDTH: f64 = 0.22;

struct Mixture<'a> {
    cube: &'a Cube,
    /// With their weights, and per dimension the reciprocal of the kernel's mass inside the cube.
    kernels: Vec<(&'a Effective, f64, Vec<f64>)>,
    prior: f64,
    width: f64,
    /// The share of a choice's kernel that is spread over all its values.
    blur: f64,
}

impl<'a> Mixture<'a> {
    fn new(cube: &'a Cube, centres: Vec<(&'a Effective, f64)>, trials: usize) -> Self {
        let width = WIDTH * libm::pow(trials as f64, -1.0 / (cube.0.len() + 4) as f64);
        let (total, count) = (centres.iter().map(|own| own.1).sum::<f64>(), centres.len() as f64);
        let inside = |centre: f64| {
            let reach = |gap: f64| libm::erf(gap / (width * std::f64::consts::SQRT_2));
            0.5 * (reach(centre) + reach(1.0 - centre)) * width * std::f64::consts::TAU.sqrt()
        };
        let kernel = |(centre, weight): (&'a Effective, f64)| {
            (
                centre,
                weight / total * count / (count + 1.0),
                centre.iter().map(|place| 1.0 / place.map_or(1.0, inside)).collect(),
            )
        };
        Self {
            cube,
            kernels: centres.into_iter().map(kernel).collect(),
            prior: 1.0 / (count + 1.0),
            width,
            blur: 1.5 * width,
        }
    }

    fn density(&self, point: &Effective) -> f64 {
        let of_kernel = |(centre, weight, scales): &(&Effective, f64, Vec<f64>)| {
            let (mut factor, mut squares) = (*weight, 0.0);
            for (((own, centre), dimension), scale) in
                point.iter().zip(*centre).zip(&self.cube.0).zip(scales)
            {
                let (Some(own), Some(centre)) = (own, centre) else { continue };
                if dimension.is_choice {
                    factor *= self.blur
                        + f64::from(own == centre) * (1.0 - self.blur) * dimension.cells() as f64;
                } else {
                    (factor, squares) = (factor * scale, squares + (own - centre) * (own - centre));
                }
            }
            factor * libm::exp(-0.5 * squares / (self.width * self.width))
        };
        self.prior + self.kernels.iter().map(of_kernel).sum::<f64>()
    }

    fn draw(&self, stream: &mut Stream) -> Point {
        let mut left = stream.unit();
        let chosen = self.kernels.iter().find(|kernel| {
            left -= kernel.1;
            left < 0.0
        });
        let Some((centre, ..)) = chosen else { return self.cube.draw(stream) };
        let near = |(centre, dimension): (&Option<f64>, &Dimension)| match *centre {
            Some(centre) if dimension.is_choice && stream.unit() >= self.blur => centre,
            Some(centre) if !dimension.is_choice => loop {
                if let place @ 0.0..1.0 = centre + self.width * stream.normal() {
                    break place;
                }
            },
            _ => stream.unit(),
        };
        centre.iter().zip(&self.cube.0).map(near).collect()
    }
}

pub(super) fn propose(history: &mut History) -> Point {
    let (trials, scored) =
        (history.tried.len(), history.tried.partition_point(|own| own.1.is_finite()));
    let (good, bad) = history
        .tried
        .split_at(((GOOD_SHARE * trials as f64).ceil() as usize).min(MOST_GOOD).min(scored));
    // The better a trial, the more it counts.
    let ranked = good.iter().zip((1..=good.len()).rev()).map(|(own, rank)| (&own.0, rank as f64));
    let good = Mixture::new(&history.cube, ranked.collect(), trials);
    // Trials under way count as bad, which keeps a generation apart.
    let bad =
        bad.iter().step_by(bad.len() / MOST_BAD + 1).map(|own| &own.0).chain(&history.pending);
    let bad = Mixture::new(&history.cube, bad.map(|own| (own, 1.0)).collect(), trials);
    let candidates = (0..CANDIDATES).map(|_| good.draw(&mut history.stream)).collect();
    history.best(candidates, |point| good.density(point) / bad.density(point))
}
