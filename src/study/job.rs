//! What every job starts with: its data, its models and its device. And the simplest job, `train`.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{Options, folder};
use crate::checkpoint::Checkpoint;
use crate::data::split::{self, Fold};
use crate::data::{Dataset, Table};
use crate::models::{DEFAULT_MODEL, Member, Observer, Recipe, Silent};
use crate::numeric::random::Seed;
use crate::tensor::{Device, JobSize};
use crate::{Error, Result};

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
    pub table: Table,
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
        Ok(Self { options, progress, table, data, recipes, seed: Seed(options.splitting.seed()) })
    }

    pub fn all_rows(&self) -> Vec<usize> {
        (0..self.data.rows()).collect()
    }

    pub fn folds(&self, rows: &[usize]) -> Result<Vec<Fold>> {
        let splitting = &self.options.splitting;
        if self.data.folds.is_some() && splitting.folds.is_some() {
            self.progress.notice("--folds is not used, since --fold-column gives the folds");
        }
        split::folds(&self.data, rows, splitting.folds()?, splitting.repeats()?, self.seed)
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

    /// The member behind a saved model.
    pub fn final_member(&self, recipe: &Recipe, rows: &[usize]) -> Member {
        Member {
            rows: rows.into(),
            params: recipe.params.clone(),
            seed: self.seed.child("final", 0),
        }
    }
}

/// Fits one model on all rows and saves it. Returns it and where it lies.
pub fn train(
    source: &Path,
    options: &Options,
    progress: &dyn Progress,
) -> Result<(Checkpoint, PathBuf)> {
    options.out.as_deref().map(Checkpoint::check_target).transpose()?;
    let job = Job::new(source, options, &[DEFAULT_MODEL], progress)?;
    let [recipe] = &job.recipes[..] else {
        return Err(Error::Usage("train saves one model; give --model one name".into()));
    };
    let (device, rows) = (job.device(1)?, job.all_rows());
    let members = [job.final_member(recipe, &rows)];
    let model = recipe
        .kind
        .fit(&job.data, &members, &device, &progress.fitting(recipe.kind.name()))?
        .remove(0)?;
    let checkpoint = Checkpoint::new(model, &job.data, &rows, job.seed.0, &device);
    let path = match &options.out {
        Some(path) => path.clone(),
        None => {
            let stem = source
                .file_stem()
                .filter(|&stem| stem != "-")
                .map_or("stdin".into(), |stem| stem.to_string_lossy());
            let stem = format!("{stem}-{}", recipe.kind.name());
            folder::claim("checkpoints", &stem, ".safetensors", |path| {
                std::fs::File::create_new(path).map(drop)
            })?
        }
    };
    checkpoint.save(&path)?;
    Ok((checkpoint, path))
}
