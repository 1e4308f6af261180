//! What a model is asked to fit, and whom it tells of its progress.

use std::sync::Arc;

use rayon::prelude::*;

use super::Params;
use crate::Result;
use crate::data::Dataset;
use crate::numeric::random::Seed;
use crate::tensor::Device;

/// One fit. On a given device its result depends on these three and on nothing else.
#[derive(Clone, Debug)]
pub struct Member {
    pub rows: Arc<[usize]>,
    pub params: Params,
    pub seed: Seed,
}

/// Fits of one kind of model on one table.
#[derive(Clone, Copy)]
pub struct Cohort<'a> {
    pub data: &'a Dataset,
    pub members: &'a [Member],
    pub device: &'a Device,
    pub observer: &'a Arc<dyn Observer>,
}

impl Cohort<'_> {
    /// A member's targets, in the order of its rows.
    pub fn targets(&self, member: &Member) -> Vec<f64> {
        self.data.target.at(&member.rows).collect()
    }

    /// Fits each member by itself, spread over threads.
    pub(super) fn each<T: Send>(
        &self,
        fit: impl Fn(&Member) -> Result<T> + Sync,
    ) -> Result<Vec<Result<T>>> {
        let one = |member| {
            let fitted = fit(member);
            self.observer.advance(1.0 / self.members.len() as f64);
            fitted
        };
        Ok(self.members.par_iter().map(one).collect())
    }
}

/// One network's epoch. Losses are mean squared errors in the target's units.
#[derive(Clone, Copy, Debug)]
pub struct EpochReport {
    pub member: usize,
    /// The network's place in the member's ensemble.
    pub network: usize,
    /// Counted from 1.
    pub epoch: usize,
    pub train_loss: f64,
    pub valid_loss: Option<f64>,
    pub learning_rate: f64,
}

/// Hears how a cohort's fit goes. Models write nothing themselves.
pub trait Observer: Send + Sync {
    /// A further share of the cohort's work is done.
    fn advance(&self, _share: f64) {}
    fn epoch(&self, _reports: &[EpochReport]) {}
}

pub struct Silent;

impl Observer for Silent {}

impl Silent {
    pub fn observer() -> Arc<dyn Observer> {
        Arc::new(Self)
    }
}

impl Observer for [Arc<dyn Observer>; 2] {
    fn advance(&self, share: f64) {
        self.iter().for_each(|observer| observer.advance(share));
    }

    fn epoch(&self, reports: &[EpochReport]) {
        self.iter().for_each(|observer| observer.epoch(reports));
    }
}
