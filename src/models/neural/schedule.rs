//! One network's course of training: its learning rate, and when it stops.

use std::f64::consts::PI;

use crate::Error;
use crate::models::{EpochReport, Params};
use crate::numeric::random::Seed;
use crate::tensor::{Epoch, Losses};

const WARM_UP: f64 = 0.05;

/// Losses in units of the target's variance, where the mean alone scores 1. A network has diverged
/// once it passes the first, or if it ends above the second.
const RUNAWAY_LOSS: f32 = 1e8;
const USELESS_LOSS: f32 = 100.0;

#[derive(Clone, Copy, Debug)]
enum Decay {
    Cosine,
    Linear,
    Constant,
}

#[derive(Clone, Debug)]
pub(super) struct Course {
    pub member: usize,
    network: usize,
    seed: Seed,
    /// The target's variance, which turns losses back into its units.
    variance: f64,
    peak: f64,
    decay: Decay,
    pub epochs: usize,
    /// `None` without validation rows.
    patience: Option<usize>,
    done: usize,
    /// The epoch whose weights stand, and its loss.
    kept: (usize, f32),
    running: bool,
}

impl Course {
    pub fn new(
        [member, network]: [usize; 2],
        params: &Params,
        seed: Seed,
        variance: f64,
        validated: bool,
    ) -> Self {
        let decay = match params.text("schedule") {
            "cosine" => Decay::Cosine,
            "linear" => Decay::Linear,
            _ => Decay::Constant,
        };
        let (peak, epochs) = (params.real("learning_rate"), params.count("epochs"));
        let patience = validated.then(|| params.count("patience"));
        Self {
            member,
            network,
            seed,
            variance,
            peak,
            decay,
            epochs,
            patience,
            done: 0,
            kept: (0, f32::NAN),
            running: true,
        }
    }

    /// The rate once that many epochs are done.
    fn rate(&self, done: usize) -> f64 {
        let warm = (WARM_UP * self.epochs as f64).floor();
        let late = (done as f64 - warm) / (self.epochs as f64 - warm);
        self.peak
            * match self.decay {
                Decay::Constant => 1.0,
                _ if late < 0.0 => done as f64 / warm,
                Decay::Cosine => 0.5 + 0.5 * libm::cos(PI * late),
                Decay::Linear => 1.0 - late,
            }
    }

    /// The next epoch, unless the course has ended.
    pub fn next(&self, trainee: usize) -> Option<Epoch> {
        self.running.then(|| Epoch {
            trainee,
            index: self.done,
            key: self.seed.child("epoch", self.done).0 as u32,
            rates: [self.done, self.done + 1].map(|done| self.rate(done) as f32),
        })
    }

    pub fn record(&mut self, losses: Losses) -> EpochReport {
        self.done += 1;
        let is_sound = losses.train <= RUNAWAY_LOSS && losses.valid <= RUNAWAY_LOSS;
        if !is_sound {
            self.kept = (self.done, f32::NAN);
        } else if self.patience.is_none() {
            self.kept = (self.done, losses.train);
        } else if losses.improved {
            self.kept = (self.done, losses.valid);
        }
        let is_stale = self.patience.is_some_and(|patience| self.done - self.kept.0 >= patience);
        self.running = is_sound && !is_stale && self.done < self.epochs;
        EpochReport {
            member: self.member,
            network: self.network,
            epoch: self.done,
            train_loss: f64::from(losses.train) * self.variance,
            valid_loss: self.patience.map(|_| f64::from(losses.valid) * self.variance),
            learning_rate: (self.rate(self.done - 1) + self.rate(self.done)) / 2.0,
        }
    }

    /// The share of the course that is behind it.
    pub fn progress(&self) -> f64 {
        if self.running { self.done as f64 / self.epochs as f64 } else { 1.0 }
    }

    /// The weights that it ended with, unless it diverged.
    pub fn verdict(&self, weights: Vec<f32>) -> crate::Result<Vec<f32>> {
        let is_sound =
            self.kept.1 <= USELESS_LOSS && weights.iter().all(|weight| weight.is_finite());
        if is_sound { Ok(weights) } else { Err(Error::Diverged { epoch: self.done }) }
    }
}
