//! What every job starts with: its data, its models and its device.

use std::path::Path;
use std::sync::Arc;

use super::Options;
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
    pub is_builtin: bool,
    pub data: Dataset,
    pub recipes: Vec<Recipe>,
    pub seed: Seed,
}

impl<'a> Job<'a> {
    pub fn new(
        source: &Path,
        options: &'a Options,
        default_models: &[&str],
        progress: &'a dyn Progress,
    ) -> Result<Self> {
        let recipes = options.modelling.recipes(default_models)?;
        options.calibration.level()?;
        let table = Table::open(source, &options.reading)?;
        let data = Dataset::new(&table, &options.selection)?;
        recipes.iter().try_for_each(|recipe| recipe.kind.check(&recipe.params, &data.inputs))?;
        data.notices.iter().for_each(|notice| progress.notice(notice));
        for setting in &options.modelling.set {
            if !recipes
                .iter()
                .any(|recipe| setting.split('.').next().map(str::trim) == Some(recipe.kind.name()))
            {
                progress.notice(&format!(
                    "--set {setting} is not used, since that model is not fitted"
                ));
            }
        }
        Ok(Self {
            options,
            progress,
            is_builtin: table.builtin.is_some(),
            data,
            recipes,
            seed: Seed(options.splitting.seed()),
        })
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
