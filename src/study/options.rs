//! The options of a job, each declared once: as a flag, as a key of a study file, and as its help.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::data::{Reading, Selection};
use crate::models::{Kind, Recipe};
use crate::tensor::DeviceChoice;
use crate::{Error, Result};

const DEFAULT_SEED: u64 = 42;
const DEFAULT_FOLDS: usize = 10;
const MOST_REPEATS: usize = 1000;
const MOST_THREADS: usize = 1024;

#[derive(Clone, Debug, Default, clap::Args, Serialize, Deserialize)]
#[serde(default)]
pub struct Options {
    #[command(flatten, next_help_heading = "Data")]
    #[serde(flatten)]
    pub selection: Selection,
    #[command(flatten)]
    #[serde(flatten)]
    pub reading: Reading,
    #[command(flatten, next_help_heading = "Splits")]
    #[serde(flatten)]
    pub splitting: Splitting,
    #[command(flatten, next_help_heading = "Models")]
    #[serde(flatten)]
    pub modelling: Modelling,
    #[command(flatten, next_help_heading = "Device")]
    #[serde(flatten)]
    pub compute: Compute,
    /// Where results go: a folder for `cv` and `run`, a file for `train`
    #[arg(long, value_name = "PATH", help_heading = "Output")]
    pub out: Option<PathBuf>,
}

#[derive(Clone, Debug, Default, clap::Args, Serialize, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct Splitting {
    /// Folds of the cross-validation [default: 10]
    #[arg(long, value_name = "N")]
    pub folds: Option<usize>,
    /// Times that the cross-validation is repeated, each with new folds and seeds [default: 1]
    #[arg(long, value_name = "N")]
    pub repeats: Option<usize>,
    /// The seed of every random choice [default: 42]
    #[arg(long, value_name = "N")]
    pub seed: Option<u64>,
}

#[derive(Clone, Debug, Default, clap::Args, Serialize, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct Modelling {
    /// The models; `subgrade models` lists them
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    pub model: Vec<String>,
    /// A hyperparameter; may be repeated, and the last setting of a key wins
    #[arg(long, value_name = "MODEL.KEY=VALUE")]
    pub set: Vec<String>,
}

#[derive(Clone, Debug, Default, clap::Args, Serialize, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct Compute {
    /// auto, cpu, gpu, gpu:N or ndarray [default: auto]
    #[arg(long)]
    pub device: Option<DeviceChoice>,
    /// CPU threads; results do not depend on it [default: one per core]
    #[arg(long, value_name = "N")]
    pub threads: Option<NonZeroUsize>,
}

impl Splitting {
    pub fn seed(&self) -> u64 {
        self.seed.unwrap_or(DEFAULT_SEED)
    }

    pub(super) fn folds(&self) -> Result<usize> {
        match self.folds.unwrap_or(DEFAULT_FOLDS) {
            folds @ ..2 => Err(Error::Usage(format!("--folds must be at least 2, not {folds}"))),
            folds => Ok(folds),
        }
    }

    pub(super) fn repeats(&self) -> Result<usize> {
        match self.repeats.unwrap_or(1) {
            repeats @ 1..=MOST_REPEATS => Ok(repeats),
            repeats => Err(Error::Usage(format!(
                "--repeats must be from 1 to {MOST_REPEATS}, not {repeats}"
            ))),
        }
    }
}

impl Modelling {
    /// The models asked for, or else `defaults`, with their settings. Settings of other models are
    /// checked and not used, so that one list can serve several commands.
    pub(super) fn recipes(&self, defaults: &[&str]) -> Result<Vec<Recipe>> {
        let mut settings = Vec::new();
        for setting in &self.set {
            let parts = setting
                .split_once('=')
                .and_then(|(path, value)| Some((path.split_once('.')?, value)));
            let ((model, key), value) = parts.ok_or_else(|| {
                Error::Usage(format!(
                    "--set takes MODEL.KEY=VALUE, such as ann.hidden=32, not `{setting}`"
                ))
            })?;
            Kind::named(model.trim())?.params([(key, value)])?;
            settings.push((model.trim(), key, value));
        }
        let names: Vec<&str> = if self.model.is_empty() {
            defaults.into()
        } else {
            self.model.iter().map(|name| name.trim()).collect()
        };
        let recipe = |(position, name): (usize, &&str)| {
            if names[..position].contains(name) {
                return Err(Error::Usage(format!("--model names `{name}` twice")));
            }
            Recipe::new(
                name,
                settings
                    .iter()
                    .filter(|(model, ..)| model == name)
                    .map(|&(_, key, value)| (key, value)),
            )
        };
        names.iter().enumerate().map(recipe).collect()
    }
}

impl Compute {
    /// Runs `work` on a pool of the chosen size.
    pub fn install<T: Send>(&self, work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
        let threads = self.threads.map_or(0, NonZeroUsize::get);
        if threads > MOST_THREADS {
            return Err(Error::Usage(format!(
                "--threads must be from 1 to {MOST_THREADS}, not {threads}"
            )));
        }
        // Unoptimised dependencies have large frames.
        let pool =
            rayon::ThreadPoolBuilder::new().num_threads(threads).stack_size(16 << 20).build();
        pool.map_err(|cause| Error::Failed(format!("cannot start the threads: {cause}")))?
            .install(work)
    }
}
