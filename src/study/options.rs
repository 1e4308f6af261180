//! The options of a job, each declared once: as a flag, as a key of a study file, and as its help.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::data::split::{Plan, Scheme};
use crate::data::{Reading, Selection, limits};
use crate::evaluate::intervals::Method;
use crate::models::{Kind, Recipe};
use crate::numeric::random::Seed;
use crate::tensor::DeviceChoice;
use crate::{Error, Result};

const DEFAULT_SEED: u64 = 42;
pub(super) const DEFAULT_FOLDS: usize = 10;
const DEFAULT_LEVEL: f64 = 0.95;
const MOST_PERMUTATIONS: usize = 10_000;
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
    #[command(flatten, next_help_heading = "Intervals")]
    #[serde(flatten)]
    pub calibration: Calibration,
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
    /// How rows are dealt into folds and into a test part [default: random]
    #[arg(long, value_name = "SCHEME")]
    pub split: Option<Scheme>,
    /// Folds of the cross-validation [default: 10, or one per named family if they are fewer]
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

#[derive(Clone, Debug, Default, clap::Args, Serialize, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct Calibration {
    /// How prediction intervals are made [default: conformal]
    #[arg(long, value_name = "METHOD")]
    pub intervals: Option<Method>,
    /// The share of observations that an interval should hold [default: 0.95]
    #[arg(long, value_name = "SHARE")]
    pub level: Option<f64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum RankBy {
    #[default]
    Cv,
    Unseen,
}

/// What only a comparison of models takes.
#[derive(Clone, Debug, Default, clap::Args, Serialize, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct Scrutiny {
    /// The share of rows set aside for one look at the end [default: 0.25 for `run`, none for `cv`]
    #[arg(long, value_name = "SHARE")]
    pub test_share: Option<f64>,
    /// The score that ranks the models: the usual one, or that on unseen families [default: cv]
    #[arg(long, value_name = "SCORE")]
    pub rank_by: Option<RankBy>,
    /// Another tool's out-of-fold predictions to rank too, with the columns `row` and `predicted`
    #[arg(long, value_name = "FILE")]
    pub predictions: Vec<PathBuf>,
    /// Tests each model against this many runs with shuffled targets
    #[arg(long, value_name = "N")]
    pub permutations: Option<usize>,
    /// Also scores each model on 20% to 100% of its training rows
    #[arg(long)]
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub learning_curve: bool,
    /// Also cross-validates with these numbers of folds, such as 2,5,10
    #[arg(long, value_name = "KS", value_delimiter = ',')]
    pub compare_folds: Vec<usize>,
}

fn share(option: &str, value: f64) -> Result<f64> {
    if value > 0.0 && value < 1.0 {
        Ok(value)
    } else {
        Err(Error::Usage(format!("{option} must lie between 0 and 1, not {value}")))
    }
}

fn count(option: &str, value: usize, least: usize, most: usize) -> Result<usize> {
    if (least..=most).contains(&value) {
        Ok(value)
    } else {
        Err(Error::Usage(format!(
            "{option} must be at least {least} and at most {most}, not {value}"
        )))
    }
}

impl Calibration {
    pub fn method(&self) -> Method {
        self.intervals.unwrap_or_default()
    }

    pub fn level(&self) -> Result<f64> {
        share("--level", self.level.unwrap_or(DEFAULT_LEVEL))
    }
}

impl Scrutiny {
    pub(super) fn check(&self) -> Result<()> {
        self.test_share.map(|value| share("--test-share", value)).transpose()?;
        self.permutations
            .map(|runs| count("--permutations", runs, 1, MOST_PERMUTATIONS))
            .transpose()?;
        self.compare_folds
            .iter()
            .try_for_each(|&folds| count("--compare-folds", folds, 2, limits::ROWS).map(drop))
    }
}

impl Splitting {
    pub fn seed(&self) -> u64 {
        self.seed.unwrap_or(DEFAULT_SEED)
    }

    /// `most` bounds the default number of folds.
    pub(super) fn plan(&self, most: usize) -> Result<Plan> {
        Ok(Plan {
            scheme: self.split.unwrap_or_default(),
            folds: count(
                "--folds",
                self.folds.unwrap_or(DEFAULT_FOLDS.min(most).max(2)),
                2,
                limits::ROWS,
            )?,
            repeats: count("--repeats", self.repeats.unwrap_or(1), 1, MOST_REPEATS)?,
            seed: Seed(self.seed()),
        })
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
        let threads = self
            .threads
            .map_or(Ok(0), |threads| count("--threads", threads.get(), 1, MOST_THREADS))?;
        // Unoptimised dependencies have large frames.
        let pool =
            rayon::ThreadPoolBuilder::new().num_threads(threads).stack_size(16 << 20).build();
        pool.map_err(|cause| Error::Failed(format!("cannot start the threads: {cause}")))?
            .install(work)
    }
}
