//! Minimisers over the unit cube, behind one ask-and-tell trait.

mod bayes;
mod cube;
mod listed;
mod swarm;
mod tpe;

pub use cube::{Cube, Dimension};
pub use swarm::{Species, Swarm};

use crate::numeric::random::Seed;

pub type Point = Vec<f64>;

/// What it asks depends only on its seed and on what it was told, so a search can be replayed.
pub trait Optimiser {
    /// The next generation. Empty when there is nothing left to try.
    fn ask(&mut self) -> Vec<Point>;

    /// The errors of that generation: never negative, and infinite for a failure.
    fn tell(&mut self, errors: &[f64]);
}

#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    clap::ValueEnum,
    serde::Serialize,
    serde::Deserialize,
)]
#[serde(rename_all = "lowercase")]
pub enum Search {
    /// Every combination of the lists, and of a few steps along each range
    Grid,
    Random,
    /// Tree-structured Parzen estimators
    #[default]
    Tpe,
    /// A Gaussian process and the expected improvement
    Bayes,
    /// Sparrow search
    Ssa,
    /// Dingo optimisation
    Doa,
    /// Osprey optimisation
    Ooa,
    /// Rime-ice optimisation
    Rime,
}

impl Search {
    /// Whether its trials do not depend on each other's scores.
    pub fn is_blind(self) -> bool {
        matches!(self, Self::Grid | Self::Random)
    }

    /// Whether a larger budget only adds trials to those of a smaller one.
    pub fn is_open_ended(self) -> bool {
        matches!(self, Self::Random | Self::Tpe | Self::Bayes)
    }

    pub fn usual_generation(self) -> usize {
        match self {
            Self::Grid | Self::Random => 16,
            Self::Tpe | Self::Bayes => 2,
            _ => 10,
        }
    }

    /// For a budget of `trials`, asked `generation` at a time.
    pub fn start(
        self,
        cube: Cube,
        trials: usize,
        generation: usize,
        seed: Seed,
    ) -> Box<dyn Optimiser> {
        let swarm = |species| Box::new(Swarm::new(species, cube.0.len(), generation, trials, seed));
        match self {
            Self::Grid => Box::new(listed::grid(&cube, trials, generation, seed)),
            Self::Random => Box::new(listed::random(&cube, generation, seed)),
            Self::Tpe => Box::new(cube::Guided::new(cube, generation, seed, tpe::propose)),
            Self::Bayes => Box::new(cube::Guided::new(cube, generation, seed, bayes::propose)),
            Self::Ssa => swarm(Species::Sparrow),
            Self::Doa => swarm(Species::Dingo),
            Self::Ooa => swarm(Species::Osprey),
            Self::Rime => swarm(Species::Rime),
        }
    }
}
