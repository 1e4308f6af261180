//! The vocabulary of training, and the arithmetic of an epoch that every back end shares.

use std::ops::Range;
use std::sync::Arc;

use super::network::TILE;
use super::{Device, Network, Samples};
use crate::Result;

pub(super) const BETA1: f32 = 0.9;
pub(super) const EPSILON: f32 = 1e-8;

/// What stays fixed while one network trains.
#[derive(Clone, Copy, Debug, Default)]
pub struct Settings {
    pub batch_size: usize,
    pub dropout: f32,
    pub weight_decay: f32,
    pub beta2: f32,
}

/// One network about to be trained on mean squared error by AdamW.
#[derive(Clone, Debug)]
pub struct Trainee {
    pub network: Arc<Network>,
    pub weights: Vec<f32>,
    pub samples: Arc<Samples>,
    /// The samples to learn from.
    pub train: Vec<u32>,
    /// The samples that pick the best epoch. With none, the last epoch stands.
    pub valid: Vec<u32>,
    pub settings: Settings,
}

/// An order to take one trainee through its training samples once.
#[derive(Clone, Copy, Debug)]
pub struct Epoch {
    pub trainee: usize,
    /// How many epochs the trainee has had.
    pub index: usize,
    /// Draws the shuffle and the dropout masks.
    pub key: u32,
    /// The learning rate moves in a line between these, and each step takes it at its middle.
    pub rates: [f32; 2],
}

/// Mean squared errors after an epoch.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Losses {
    /// Over the epoch's batches, as each was met.
    pub train: f32,
    /// 0 without validation samples.
    pub valid: f32,
    /// Whether `valid` is the lowest so far, so that the device kept these weights.
    pub improved: bool,
}

#[derive(Clone, Debug)]
pub struct Trained {
    /// Those of the best epoch.
    pub weights: Vec<f32>,
    /// AdamW's running mean of the gradient, through which checks see a kernel's gradient.
    pub momentum: Vec<f32>,
}

/// Trainees on a device.
pub trait Trainer: Send {
    /// Runs the orders, which are in ascending order of trainee, and reads back once.
    fn run(&mut self, epochs: &[Epoch]) -> Result<Vec<Losses>>;
    fn finish(&mut self) -> Result<Vec<Trained>>;
}

/// A trained network and the samples to evaluate it on.
#[derive(Clone, Debug)]
pub struct Query<'a> {
    pub network: Arc<Network>,
    pub weights: &'a [f32],
    pub samples: Arc<Samples>,
}

/// An epoch's batches. Their sizes differ by one at most, since a last batch of a row or two
/// would weigh as much as a full one.
#[derive(Clone, Copy, Debug)]
pub(super) struct Batches {
    pub count: usize,
    size: usize,
    longer: usize,
}

impl Batches {
    pub fn new(rows: usize, batch_size: usize) -> Self {
        let count = rows.div_ceil(batch_size.max(1)).max(1);
        Self { count, size: rows / count, longer: rows % count }
    }

    /// The positions in the epoch's shuffle that a step learns from.
    pub fn positions(self, step: usize) -> Range<usize> {
        let start = |step: usize| step * self.size + step.min(self.longer);
        start(step)..start(step + 1)
    }

    pub fn longest(self) -> usize {
        self.positions(0).len()
    }
}

/// The scalars of one AdamW step: `w = shrink w - size m / (boost √v + ε)`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Step {
    pub shrink: f32,
    pub size: f32,
    pub boost: f32,
}

impl Epoch {
    pub(super) fn steps(
        &self,
        settings: Settings,
        count: usize,
    ) -> impl Iterator<Item = Step> + use<> {
        let [from, to] = self.rates.map(f64::from);
        let betas = [BETA1, settings.beta2].map(f64::from);
        let mut powers = betas.map(|beta| power(beta, self.index * count));
        (0..count).map(move |step| {
            powers = [powers[0] * betas[0], powers[1] * betas[1]];
            let rate = from + (to - from) * (step as f64 + 0.5) / count as f64;
            Step {
                shrink: (1.0 - rate * f64::from(settings.weight_decay)) as f32,
                size: (rate / (1.0 - powers[0])) as f32,
                boost: (1.0 / (1.0 - powers[1]).sqrt()) as f32,
            }
        })
    }
}

/// By repeated squaring: `powi` may differ between platforms.
fn power(base: f64, exponent: usize) -> f64 {
    match exponent {
        0 => 1.0,
        _ => power(base * base, exponent / 2) * if exponent % 2 == 1 { base } else { 1.0 },
    }
}

/// The shares of a device's memory and of one launch's work that something takes.
#[derive(Clone, Copy, Debug, Default)]
pub struct Load {
    memory: f64,
    work: f64,
}

impl Load {
    /// Of one network that meets `rows` samples at a time. An error if the device cannot run it.
    pub fn of_network(device: &Device, network: &Network, rows: usize) -> Result<Self> {
        let mut floats = 5 * network.size();
        let mut work = 0.0;
        #[cfg(feature = "gpu")]
        if device.is_gpu() {
            use super::gpu;
            gpu::admit(network, device.memory())?;
            let slices = gpu::slices(network, rows.div_ceil(TILE));
            floats += slices * gpu::slice_floats(network);
            work = gpu::launch_share(network, slices);
        }
        Ok(Self { memory: (4 * floats) as f64 / device.memory() as f64, work })
    }

    pub fn of_samples(device: &Device, rows: usize, inputs: usize) -> Self {
        let bytes = 4 * rows * Samples::stride(inputs);
        Self { memory: bytes as f64 / device.memory() as f64, work: 0.0 }
    }

    pub fn fits(self) -> bool {
        self.memory <= 1.0 && self.work <= 1.0
    }
}

impl std::ops::Add for Load {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { memory: self.memory + other.memory, work: self.work + other.work }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn batches_cover_the_rows_evenly() {
        let batches = Batches::new(65, 32);
        let positions: Vec<_> = (0..batches.count).map(|step| batches.positions(step)).collect();
        assert_eq!(positions, [0..22, 22..44, 44..65]);
    }

    #[test]
    fn steps_follow_adamw() {
        // Step 6 of the run, at a rate of 0.25: the bias corrections are 1 - β⁶.
        let settings = Settings { weight_decay: 0.1, beta2: 0.5, ..Settings::default() };
        let epoch = Epoch { trainee: 0, index: 2, key: 0, rates: [0.1, 0.3] };
        let step = epoch.steps(settings, 2).last().unwrap();
        assert!((step.shrink - 0.975).abs() < 1e-6);
        assert!((step.size - 0.25 / (1.0 - 0.531_441)).abs() < 1e-6);
        assert!((step.boost - (64.0f32 / 63.0).sqrt()).abs() < 1e-6);
    }
}
