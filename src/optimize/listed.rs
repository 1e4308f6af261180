//! The searches that never look at a score: grid and random.

use super::{Cube, Optimiser, Point};
use crate::numeric::random::Seed;

pub(super) struct Listed {
    points: Box<dyn Iterator<Item = Point>>,
    generation: usize,
}

impl Optimiser for Listed {
    fn ask(&mut self) -> Vec<Point> {
        self.points.by_ref().take(self.generation).collect()
    }

    fn tell(&mut self, _: &[f64]) {}
}

pub(super) fn random(cube: &Cube, generation: usize, seed: Seed) -> Listed {
    let cube = cube.clone();
    let points = (0..).map(move |trial| cube.draw(&mut seed.child("trial", trial).stream()));
    Listed { points: Box::new(points), generation }
}

impl Cube {
    /// Every combination that differs in what matters. `None` if they are more than `most`.
    pub fn grid(&self, most: usize) -> Option<Vec<Point>> {
        self.0.iter().try_fold(vec![Point::new()], |starts, dimension| {
            let grow = |start: &Point| {
                let with = |&step: &f64| [&start[..], &[step]].concat();
                let matters = self.effective(&with(&0.0))[start.len()].is_some();
                dimension
                    .steps
                    .iter()
                    .take(if matters { usize::MAX } else { 1 })
                    .map(with)
                    .collect::<Vec<_>>()
            };
            Some(starts.iter().flat_map(grow).take(most + 1).collect::<Vec<_>>())
                .filter(|all| all.len() <= most)
        })
    }
}

/// A budget below the grid's size takes a random part of it.
pub(super) fn grid(cube: &Cube, trials: usize, generation: usize, seed: Seed) -> Listed {
    let mut all = cube.grid(usize::MAX - 1).unwrap_or_default();
    let chosen = seed.sample(&Vec::from_iter(0..all.len()), trials);
    Listed {
        points: Box::new(chosen.into_iter().map(move |place| std::mem::take(&mut all[place]))),
        generation,
    }
}
