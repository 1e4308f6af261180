//! The job behind `tune`.

mod manifest;
mod merge;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use serde::Serialize;

use super::cluster::Cluster;
use super::job::Job;
use super::protocol::Protocol;
use super::{Options, Progress, RankBy, lineup};
use crate::data::split::Fold;
use crate::data::{Dataset, Table, json_bytes, write_atomically};
use crate::evaluate::Fingerprint;
use crate::models::WORKHORSE;
use crate::optimize::Search;
use crate::tensor::DeviceChoice;
use crate::tune::{Folds, Judge, Metric, Shard, Store, Sweep, Trial};
use crate::{Error, Result};
pub(super) use manifest::{BEST, SCORES};
use manifest::{Claim, FORMAT_VERSION, Manifest, SHARDS};
pub use merge::merge;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Executor {
    #[default]
    Local,
    /// Each generation is a job array; --out must be on a file system that the nodes share
    Slurm,
}

/// What only `tune` takes.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct Sweeping {
    /// Starts no generation after this many seconds
    #[arg(long, value_name = "SECONDS", conflicts_with = "shard")]
    pub time: Option<f64>,
    /// The score to tune by: the usual one, or that on unseen families [default: cv]
    #[arg(long, value_name = "SCORE")]
    pub rank_by: Option<RankBy>,
    /// Runs only part I of N of a grid or random search, with I from 0; `merge` joins the parts
    #[arg(long, value_name = "I/N", requires = "out")]
    pub shard: Option<Shard>,
    /// Where the trials run [default: local]
    #[arg(long)]
    pub executor: Option<Executor>,
    /// An option for sbatch, such as --sbatch=--partition=gpu; may be repeated
    #[arg(long, value_name = "OPTION", allow_hyphen_values = true)]
    pub sbatch: Vec<String>,
}

/// What `tune` and `merge` found. This is also their JSON.
#[derive(Clone, Debug, Serialize)]
pub struct Swept {
    pub format_version: u32,
    pub search: Search,
    pub metric: Metric,
    pub device: String,
    pub shard: Option<Shard>,
    pub trials: usize,
    pub failed: usize,
    pub pruned: usize,
    /// Configurations that this command fitted: not the repeated ones, nor those that were stored.
    pub fitted: usize,
    pub seconds: f64,
    pub fingerprint: String,
    /// `None` only for a shard without a score.
    pub best: Option<Trial>,
    pub note: &'static str,
    pub searched: Vec<String>,
    pub out: Option<PathBuf>,
    #[serde(skip)]
    pub all: Vec<Trial>,
}

/// The rows and the folds that a sweep scores on.
pub(super) fn arena(job: &Job, rank_by: Option<RankBy>) -> Result<(Dataset, Vec<Fold>)> {
    let protocol = Protocol::new(job, None, false)?;
    protocol.check(&job.data, rank_by)?;
    Ok(protocol
        .unseen
        .filter(|_| rank_by == Some(RankBy::Unseen))
        .unwrap_or_else(|| (job.data.clone(), protocol.folds)))
}

pub(super) fn hash(data: &Dataset) -> String {
    Fingerprint::of_text(&format!("{:?}", Fingerprint::of_data(data)))
}

pub fn tune(
    source: &Path,
    options: &Options,
    sweeping: &Sweeping,
    progress: &dyn Progress,
) -> Result<Swept> {
    let (entries, notices) = lineup::entries(options, &[WORKHORSE], true)?;
    notices.iter().for_each(|notice| progress.notice(notice));
    let sweep = options.tuning.sweep(
        lineup::space(&entries)?,
        options.splitting.seed(),
        sweeping.time.is_some(),
    )?;
    let (out, is_remote) = (options.out.as_deref(), sweeping.executor == Some(Executor::Slurm));
    let time = sweeping
        .time
        .map(|seconds| {
            Duration::try_from_secs_f64(seconds)
                .map_err(|_| Error::Usage(format!("--time takes seconds, not {seconds}")))
        })
        .transpose()?;
    let conflict = [
        (
            !sweep.space.has_choice(),
            "there is nothing to search; give a range with --space or --set",
        ),
        (
            sweeping.shard.is_some() && !sweep.search.is_blind(),
            "--shard is for --search grid and random; --executor slurm spreads any search",
        ),
        (
            sweeping.shard.is_some() && sweep.halving.is_some(),
            "--halving compares the trials of a generation, so it cannot go with --shard",
        ),
        (
            is_remote && (out.is_none() || source == "-"),
            "--executor slurm needs --out and a data file that the nodes can read",
        ),
    ];
    conflict.iter().find(|own| own.0).map_or(Ok(()), |own| Err(Error::Usage(own.1.into())))?;

    let recipes =
        entries.iter().flat_map(|entry| &entry.choices).map(|(recipe, _)| recipe.clone()).collect();
    let job = Job::on(&Table::open(source, &options.reading)?, options, recipes, progress)?;
    let ((data, folds), started) = (arena(&job, sweeping.rank_by)?, Instant::now());
    // This machine's GPU says nothing of the nodes'.
    let device = (!is_remote).then(|| job.device(folds.len() * sweep.generation)).transpose()?;
    let remote = options
        .compute
        .device
        .filter(|&own| own != DeviceChoice::Auto)
        .unwrap_or(DeviceChoice::Cpu);
    let tests: Vec<&[usize]> = folds.iter().map(|fold| &fold.test[..]).collect();
    let manifest = Manifest {
        format_version: FORMAT_VERSION,
        data: hash(&data),
        split: Fingerprint::of_text(&format!("{tests:?} {:?}", data.transform)),
        folds: folds.len(),
        device: device.as_ref().map_or(remote.to_string(), |own| {
            own.adapter().map_or(own.to_string(), |adapter| format!("gpu ({})", adapter.name))
        }),
        sweep: Sweep {
            trials: if sweep.search.is_open_ended() { 0 } else { sweep.trials },
            ..sweep.clone()
        },
    };
    let mut store = Store::default();
    if let Some(out) = out {
        manifest.claim(out, sweep.trials)?;
        store = Store::open(&out.join(SCORES))?;
        if let Some(shard @ Shard { index, count }) = sweeping.shard {
            write_atomically(
                &out.join(SHARDS).join(format!("{index}-of-{count}.json")),
                &json_bytes(&Claim { shard, trials: sweep.trials })?,
            )?;
        }
    }
    let judge: Box<dyn Judge> = match (&device, out) {
        (Some(device), _) => {
            Box::new(Folds { data: &data, folds: &folds, labels: None, seed: job.seed, device })
        }
        (None, out) => {
            Box::new(Cluster::new(source, &job, sweeping, remote, out.unwrap_or(Path::new(".")))?)
        }
    };
    let findings = sweep.run(
        folds.len(),
        &*judge,
        &mut store,
        (sweeping.shard.unwrap_or(Shard::WHOLE), time),
        &*progress.fitting("trials"),
    )?;
    manifest.conclude(findings, sweeping.shard, out, started)
}
