//! The options of a job, each declared once: as a flag, as a key of a study file, and as its help.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::data::split::{Plan, Scheme};
use crate::data::{Reading, Selection, limits};
use crate::evaluate::intervals::Method;
use crate::numeric::random::Seed;
use crate::optimize::Search;
use crate::report::RankBy;
use crate::tensor::DeviceChoice;
use crate::tune::{Metric, Space, Sweep};
use crate::{Error, Result};

const DEFAULT_SEED: u64 = 42;
pub(super) const DEFAULT_FOLDS: usize = 10;
const DEFAULT_LEVEL: f64 = 0.95;
const DEFAULT_INNER_FOLDS: usize = 3;
const DEFAULT_TRIALS: usize = 50;
const MOST_TRIALS: usize = 1_000_000;
const MOST_GENERATION: usize = 10_000;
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
    #[command(flatten, next_help_heading = "Tuning")]
    #[serde(flatten)]
    pub tuning: Tuning,
    #[command(flatten, next_help_heading = "Intervals")]
    #[serde(flatten)]
    pub calibration: Calibration,
    #[command(flatten, next_help_heading = "Device")]
    #[serde(flatten)]
    pub compute: Compute,
    /// Where results go: a folder for `cv`, `tune` and `run`, a file for `train`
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
    /// The models; `subgrade models` lists them. NAME=MODEL makes a copy with its own settings, and "a|b" lets a search choose
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    pub model: Vec<String>,
    /// A hyperparameter; may be repeated, and the last setting of a key wins. A search also takes 16,32,64 or 2..7 or 0.01..0.3:log
    #[arg(long, value_name = "MODEL.KEY=VALUE")]
    pub set: Vec<String>,
    /// Takes the model and its hyperparameters from a sweep's folder, or from its best.toml
    #[arg(long, value_name = "PATH")]
    pub params: Option<PathBuf>,
}

#[derive(Clone, Debug, Default, clap::Args, Serialize, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct Tuning {
    /// Tunes every model, or those named, within the training rows of each fit
    #[arg(long, value_name = "NAMES", value_delimiter = ',', num_args = 0..=1, require_equals = true, default_missing_value = Self::ALL)]
    pub tune: Vec<String>,
    /// Folds on which such a search scores its trials [default: 3]
    #[arg(long, value_name = "N")]
    pub inner_folds: Option<usize>,
    /// How trials are chosen [default: tpe]
    #[arg(long)]
    pub search: Option<Search>,
    /// Configurations to try [default: 50, or a whole grid]
    #[arg(long, value_name = "N")]
    pub trials: Option<usize>,
    /// A TOML file with a table of ranges per model [default: each model's own; `subgrade models` shows them]
    #[arg(long, value_name = "FILE")]
    pub space: Vec<String>,
    /// What a search makes best [default: rmse]
    #[arg(long)]
    pub metric: Option<Metric>,
    /// Trials that are chosen and fitted together, or a swarm's agents [default: 16 for grid and random, 2 for tpe and bayes, else 10]
    #[arg(long, value_name = "N")]
    pub generation: Option<usize>,
    /// Successive halving: only one in N of a generation goes on from the first folds [default: none; N: 3]
    #[arg(long, value_name = "N", num_args = 0..=1, default_missing_value = "3")]
    pub halving: Option<usize>,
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
    /// The models that get those three studies; `winner` is the best one [default: all]
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    pub scrutinise: Vec<String>,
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

impl Tuning {
    /// What a bare `--tune` stands for.
    pub(super) const ALL: &str = "all";

    pub(super) fn inner_folds(&self) -> Result<usize> {
        count("--inner-folds", self.inner_folds.unwrap_or(DEFAULT_INNER_FOLDS), 2, limits::ROWS)
    }

    /// With the defaults written in.
    pub(super) fn resolved(&self) -> Result<Self> {
        let Sweep { search, metric, generation, trials, .. } =
            self.sweep(Space::default(), 0, false)?;
        let trials = if search == Search::Grid { self.trials } else { Some(trials) };
        Ok(Self {
            search: Some(search),
            metric: Some(metric),
            generation: Some(generation),
            trials,
            inner_folds: Some(self.inner_folds()?),
            ..self.clone()
        })
    }

    /// `is_timed` lifts the default number of trials.
    pub(super) fn sweep(&self, space: Space, seed: u64, is_timed: bool) -> Result<Sweep> {
        let search = self.search.unwrap_or_default();
        let size = (search == Search::Grid).then(|| {
            let size = space.cube().grid(MOST_TRIALS).map(|grid| grid.len());
            size.ok_or_else(|| {
                Error::Usage(format!(
                    "this grid has over {MOST_TRIALS} points; use fewer values, or --search random"
                ))
            })
        });
        let size = size.transpose()?;
        let usual = size.unwrap_or(if is_timed && search.is_open_ended() {
            MOST_TRIALS
        } else {
            DEFAULT_TRIALS
        });
        let halving = self.halving.map(|factor| count("--halving", factor, 2, 100)).transpose()?;
        // Halving needs trials to choose among.
        let generation = search.usual_generation().max(halving.map_or(0, |factor| factor * factor));
        Ok(Sweep {
            space,
            search,
            metric: self.metric.unwrap_or_default(),
            trials: count("--trials", self.trials.unwrap_or(usual), 1, MOST_TRIALS)?
                .min(size.unwrap_or(MOST_TRIALS)),
            generation: count(
                "--generation",
                self.generation.unwrap_or(generation),
                halving.unwrap_or(1),
                MOST_GENERATION,
            )?,
            halving,
            seed,
        })
    }
}

impl Compute {
    /// Runs `work` on a pool of the chosen size.
    pub fn install<T: Send>(&self, work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
        let threads = self
            .threads
            .map_or(Ok(0), |threads| count("--threads", threads.get(), 1, MOST_THREADS))?;
        // Once it has freed a large block, glibc keeps smaller ones, which saves page faults.
        drop(std::hint::black_box(Vec::<u8>::with_capacity(16 << 20)));
        // Unoptimised dependencies have large frames.
        let pool =
            rayon::ThreadPoolBuilder::new().num_threads(threads).stack_size(16 << 20).build();
        pool.map_err(|cause| Error::Failed(format!("cannot start the threads: {cause}")))?
            .install(work)
    }
}
