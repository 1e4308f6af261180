//! What a model is asked to fit, and whom it tells of its progress.

use std::sync::Arc;

use rayon::prelude::*;

use super::Params;
use crate::Result;
use crate::data::{Dataset, split};
use crate::numeric::random::Seed;
use crate::tensor::{Device, Path};

/// Cells of the members' tables that a GPU works on at once. An op sends a few words for each.
const GPU_WAVE_CELLS: usize = 2 << 20;

/// One fit. On a given device its result depends on these and on nothing else.
#[derive(Clone, Debug)]
pub struct Member {
    pub rows: Arc<[usize]>,
    pub params: Params,
    pub seed: Seed,
    /// Per row of the dataset, what to learn instead of its target, as in a permutation test.
    pub labels: Option<Arc<[f64]>>,
}

/// Fits of one kind of model on one table.
#[derive(Clone, Copy)]
pub struct Cohort<'a> {
    pub data: &'a Dataset,
    pub members: &'a [Member],
    pub device: &'a Device,
    pub observer: &'a Arc<dyn Observer>,
}

impl<'a> Cohort<'a> {
    /// What a member learns, per row of the dataset.
    pub fn labels(&self, member: &'a Member) -> &'a [f64] {
        member.labels.as_deref().unwrap_or(&self.data.target.values)
    }

    /// A member's targets, in the order of its rows.
    pub fn targets(&self, member: &Member) -> Vec<f64> {
        let labels = self.labels(member);
        member.rows.iter().map(|&row| labels[row]).collect()
    }

    /// Positions among a member's rows to learn from, and to stop by: the `turn`th part of about
    /// `share`, in whole blocks. Successive turns take the other parts of the same deal. With too
    /// few blocks none is set aside.
    pub(super) fn inner_split(
        &self,
        member: &Member,
        share: f64,
        turn: usize,
    ) -> (Vec<u32>, Vec<u32>) {
        let (positions, parts) = (0..member.rows.len() as u32, (1.0 / share).round() as usize);
        match split::deal(
            &self.data.blocks,
            &member.rows,
            parts,
            member.seed.child("validation", turn / parts),
        ) {
            Some(dealt) => {
                positions.partition(|&position| dealt[position as usize] != turn % parts)
            }
            None => (positions.collect(), Vec::new()),
        }
    }

    /// Fits members that call ops: on the CPU each by itself, spread over threads, and on a GPU as
    /// many together as it holds. `copies` tells how many times a member needs its table at once.
    pub(super) fn in_waves<T: Send>(
        &self,
        copies: impl Fn(&Member) -> usize,
        fit: impl Fn(&[Member]) -> Result<Vec<T>> + Sync,
    ) -> Result<Vec<Result<T>>> {
        if self.device.path() != Path::Gpu {
            return self.each(|member| Ok(fit(std::slice::from_ref(member))?.remove(0)));
        }
        let width: usize = self
            .data
            .inputs
            .columns
            .iter()
            .map(|column| column.levels.as_ref().map_or(1, Vec::len))
            .sum();
        let cells = self
            .members
            .iter()
            .map(|member| member.rows.len() * width * copies(member))
            .max()
            .unwrap_or(1);
        let mut all = Vec::new();
        for wave in self.members.chunks((GPU_WAVE_CELLS / cells.max(1)).max(1)) {
            all.extend(fit(wave)?.into_iter().map(Ok));
            self.observer.advance(wave.len() as f64 / self.members.len() as f64);
        }
        Ok(all)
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

/// Predictions on the CPU, a few hundred rows to a task.
pub(super) fn in_blocks<M: Sync>(
    requests: &[super::Request<M>],
    at: impl Fn(&M, &[usize]) -> Vec<f64> + Sync,
) -> Vec<Vec<f64>> {
    let answer = |(model, rows): &super::Request<M>| {
        rows.par_chunks(256).map(|rows| at(model, rows)).collect::<Vec<_>>().concat()
    };
    requests.par_iter().map(answer).collect()
}
