//! What the networks share: their hyperparameters, their ensembles and the cohort learner.
//!
//! A new network implements [`Architecture`]. With [`Form::Plain`](crate::tensor::Form::Plain) it
//! needs only a Burn `forward` to train on every device.

pub mod check;
mod ensemble;
mod layers;
mod learner;
mod marquardt;
mod schedule;
mod teacher;
mod waves;

use std::marker::PhantomData;

pub use layers::{Dense, Start, Teacher, head};

use super::{
    Cohort, Description, Domain, Gradients, Hyperparameter, Model, Params, Recipe, Request, State,
};
use crate::Result;
use crate::data::{Encoder, Encoding, Inputs};
use crate::tensor::{Device, Network, Path};
use ensemble::Ensemble;

pub const PATHS: &[Path] = &[Path::Cpu, Path::Gpu, Path::Ndarray];

pub const HIDDEN: Hyperparameter =
    Hyperparameter::new("hidden", "48", Domain::Count(1, 4096), "Units in each layer");
pub const LAYERS: Hyperparameter =
    Hyperparameter::new("layers", "1", Domain::Count(1, 64), "Hidden layers");
pub const PIECES: Hyperparameter = Hyperparameter::new(
    "pieces",
    "8",
    Domain::Count(0, 64),
    "Ramps between quantiles that join each number; 0 gives the plain scalar",
);

// The learner reads the rest, so every network declares them.
pub const EPOCHS: Hyperparameter = Hyperparameter::new(
    "epochs",
    "200",
    Domain::Count(1, 1_000_000),
    "Passes over the training rows",
);
pub const BATCH_SIZE: Hyperparameter = Hyperparameter::new(
    "batch_size",
    "32",
    Domain::Count(1, 1_000_000),
    "Most rows in a step; an epoch's batches are made equal",
);
pub const LEARNING_RATE: Hyperparameter =
    Hyperparameter::new("learning_rate", "0.01", Domain::Real(1e-9, 1e9), "AdamW's peak rate");
pub const SCHEDULE: Hyperparameter = Hyperparameter::new(
    "schedule",
    "cosine",
    Domain::Choice(&["cosine", "linear", "constant"]),
    "How the rate falls to 0 after warming up for 5% of the epochs; constant does neither",
);
pub const BETA2: Hyperparameter = Hyperparameter::new(
    "beta2",
    "0.95",
    Domain::Real(0.0, 0.9999),
    "AdamW's decay of squared gradients",
);
pub const WEIGHT_DECAY: Hyperparameter = Hyperparameter::new(
    "weight_decay",
    "0.05",
    Domain::Real(0.0, 100.0),
    "AdamW's decoupled decay, on biases too",
);
pub const DROPOUT: Hyperparameter = Hyperparameter::new(
    "dropout",
    "0.1",
    Domain::Real(0.0, 0.95),
    "Share of hidden units, or of trees, dropped per row",
);
pub const PATIENCE: Hyperparameter = Hyperparameter::new(
    "patience",
    "100",
    Domain::Count(0, 1_000_000),
    "Epochs without a better inner loss before a network stops at its best; 0 trains on all rows for all epochs",
);
pub const VALIDATION: Hyperparameter = Hyperparameter::new(
    "validation",
    "0.125",
    Domain::Real(0.01, 0.5),
    "Share of the training rows that patience watches, another for each network",
);
pub const ENSEMBLE: Hyperparameter = Hyperparameter::new(
    "ensemble",
    "8",
    Domain::Count(1, 1024),
    "Networks with different seeds, averaged",
);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Optimiser {
    AdamW,
    /// Only for [`Form::Ann`](crate::tensor::Form::Ann), and only on the CPU.
    LevenbergMarquardt,
}

/// A kind of network.
pub trait Architecture: 'static {
    const DESCRIPTION: Description;

    fn encoding(params: &Params, inputs: &Inputs) -> Encoding;

    fn network(params: &Params, encoder: &Encoder) -> Network;

    /// Draws the weights, which start as zeros.
    fn initialise(start: &mut Start);

    /// A model that each network starts from, fitted on that network's own training rows.
    fn teacher(_params: &Params) -> Option<Result<Recipe>> {
        None
    }

    fn optimiser(_params: &Params) -> Optimiser {
        Optimiser::AdamW
    }
}

/// An [`Architecture`] without its type, so that the learner is compiled once.
#[derive(Clone, Copy)]
struct Blueprint {
    encoding: fn(&Params, &Inputs) -> Encoding,
    network: fn(&Params, &Encoder) -> Network,
    initialise: fn(&mut Start),
    teacher: fn(&Params) -> Option<Result<Recipe>>,
    optimiser: fn(&Params) -> Optimiser,
}

/// A fitted ensemble of networks.
pub struct Neural<A>(Ensemble, PhantomData<fn() -> A>);

impl<A: Architecture> Neural<A> {
    const BLUEPRINT: Blueprint = Blueprint {
        encoding: A::encoding,
        network: A::network,
        initialise: A::initialise,
        teacher: A::teacher,
        optimiser: A::optimiser,
    };
}

impl<A: Architecture> Model for Neural<A> {
    const DESCRIPTION: Description = A::DESCRIPTION;

    fn fit(cohort: &Cohort) -> Result<Vec<Result<Self>>> {
        Ok(waves::fit(cohort, Self::BLUEPRINT)?
            .into_iter()
            .map(|ensemble| Ok(Self(ensemble?, PhantomData)))
            .collect())
    }

    fn predict(
        requests: &[Request<Self>],
        inputs: &Inputs,
        device: &Device,
    ) -> Result<Vec<Vec<f64>>> {
        let requests: Vec<_> = requests.iter().map(|&(model, rows)| (&model.0, rows)).collect();
        waves::predict(&requests, inputs, device)
    }

    fn save(&self, state: State) -> State {
        self.0.save(state)
    }

    fn load(state: &State, params: &Params, columns: usize) -> std::result::Result<Self, String> {
        Ok(Self(Ensemble::load(state, params, columns, Self::BLUEPRINT)?, PhantomData))
    }

    fn breadth(params: &Params) -> usize {
        params.count("ensemble")
    }

    fn paths(params: &Params) -> &'static [Path] {
        if A::optimiser(params) == Optimiser::AdamW { A::DESCRIPTION.paths } else { &[Path::Cpu] }
    }

    fn diagnostics(&self) -> Vec<(&'static str, f64)> {
        Vec::from_iter(self.0.fidelity.map(|fidelity| ("teacher_fidelity_r2", fidelity)))
    }

    fn input_gradients(&self, inputs: &Inputs, rows: &[usize]) -> Option<Result<Gradients>> {
        Some(self.0.input_gradients(inputs, rows))
    }
}
