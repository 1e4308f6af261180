//! What every job starts with: its data, its models and its device.

use std::path::Path;
use std::sync::Arc;

use super::lineup::{self, Entry};
use super::{Options, RankBy};
use crate::Result;
use crate::data::{Dataset, Table};
use crate::models::{Observer, Recipe, Silent};
use crate::numeric::random::Seed;
use crate::tensor::{Device, JobSize};

/// Where a job says what it is doing.
pub trait Progress: Sync {
    fn notice(&self, text: &str);

    /// Called before each model is fitted. The observer is dropped after it.
    fn fitting(&self, model: &str) -> Arc<dyn Observer>;
}

pub struct Quiet;

impl Progress for Quiet {
    fn notice(&self, _: &str) {}

    fn fitting(&self, _: &str) -> Arc<dyn Observer> {
        Silent::observer()
    }
}

pub(super) struct Job<'a> {
    pub options: &'a Options,
    pub progress: &'a dyn Progress,
    pub data: Dataset,
    pub recipes: Vec<Recipe>,
    pub seed: Seed,
}

/// The models of the options, with a search around those that are tuned.
pub(super) fn recipes(
    options: &Options,
    defaults: &[&str],
    rank_by: Option<RankBy>,
    progress: &dyn Progress,
) -> Result<(Vec<Entry>, Vec<Recipe>)> {
    let (entries, notices) = lineup::entries(options, defaults, false)?;
    notices.iter().for_each(|notice| progress.notice(notice));
    let recipes = entries
        .iter()
        .map(|entry| entry.recipe(options, rank_by == Some(RankBy::Unseen)))
        .collect::<Result<_>>()?;
    Ok((entries, recipes))
}

impl<'a> Job<'a> {
    pub fn new(
        source: &Path,
        options: &'a Options,
        defaults: &[&str],
        rank_by: Option<RankBy>,
        progress: &'a dyn Progress,
    ) -> Result<Self> {
        let (_, recipes) = recipes(options, defaults, rank_by, progress)?;
        Self::on(&Table::open(source, &options.reading)?, options, recipes, progress)
    }

    pub fn on(
        table: &Table,
        options: &'a Options,
        recipes: Vec<Recipe>,
        progress: &'a dyn Progress,
    ) -> Result<Self> {
        options.calibration.level()?;
        let data = Dataset::new(table, &options.selection)?;
        recipes.iter().try_for_each(|recipe| recipe.kind.check(&recipe.params, &data.inputs))?;
        data.notices.iter().for_each(|notice| progress.notice(notice));
        Ok(Self { options, progress, data, recipes, seed: Seed(options.splitting.seed()) })
    }

    /// Decides the device once, for that many fits of each model.
    pub fn device(&self, fits: usize) -> Result<Device> {
        let members = self.recipes.iter().map(|recipe| recipe.gpu_members(fits)).max().unwrap_or(0);
        let device = Device::open(
            self.options.compute.device.unwrap_or_default(),
            JobSize { members, rows: self.data.rows() },
        )?;
        if let Some(adapter) = device.adapter() {
            self.progress.notice(&format!("{device} is {}", adapter.name));
        }
        for notice in self
            .recipes
            .iter()
            .filter_map(|recipe| recipe.kind.fallback_notice(&recipe.params, &device))
        {
            self.progress.notice(&notice);
        }
        Ok(device)
    }
}
