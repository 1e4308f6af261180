//! The jobs behind `tune` and `merge`, and the folder of a sweep. `docs/formats.md` specifies it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::cluster::Cluster;
use super::job::Job;
use super::protocol::Protocol;
use super::{Options, Progress, RankBy, Study, folder, lineup};
use crate::data::figure_cell as cell;
use crate::data::split::Fold;
use crate::data::{CsvText, Dataset, Table, json_bytes, read_json, write_atomically, write_new};
use crate::evaluate::{Fingerprint, Metrics};
use crate::models::{Silent, WORKHORSE};
use crate::optimize::Search;
use crate::tensor::DeviceChoice;
use crate::tune::{Findings, Folds, Judge, Metric, Score, Shard, Store, Sweep, Task, Trial};
use crate::{Error, Result};

const FORMAT_VERSION: u32 = 1;

pub(super) const BEST: &str = "best.toml";
pub(super) const SCORES: &str = "scores";
const MANIFEST: &str = "sweep.json";
const SHARDS: &str = "shards";
const RESULTS: &str = "results.json";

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

/// What makes a sweep this one and no other.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Manifest {
    format_version: u32,
    /// Hashes of the columns, and of the folds with the target's transform.
    data: String,
    split: String,
    folds: usize,
    device: String,
    /// With `trials` as 0 where the budget may grow.
    #[serde(flatten)]
    sweep: Sweep,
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

impl Manifest {
    fn read(folder: &Path) -> Result<Self> {
        let path = folder.join(MANIFEST);
        if !path.is_file() {
            return Err(Error::Usage(format!("{} holds no sweep", folder.display())));
        } else if read_json::<serde_json::Value>(&path)?["format_version"].as_u64()
            > Some(FORMAT_VERSION.into())
        {
            return Err(Error::Usage(format!(
                "{} is of a later format; upgrade subgrade",
                folder.display()
            )));
        }
        read_json(&path)
    }

    /// In words, the first thing that differs.
    fn difference(&self, other: &Self) -> Option<String> {
        let [ours, theirs] = [self, other].map(|own| serde_json::json!(own));
        let keys = [
            "data",
            "seed",
            "folds",
            "split",
            "search",
            "metric",
            "space",
            "trials",
            "generation",
            "halving",
            "device",
        ];
        keys.into_iter().find(|key| ours[key] != theirs[key]).map(|key| match key {
            "data" | "split" | "space" => format!("its {key} differs"),
            _ => format!("its {key} is {}, not {}", theirs[key], ours[key]),
        })
    }

    /// Takes a folder that is empty or holds this sweep.
    fn claim(&self, folder: &Path, trials: usize) -> Result<()> {
        let path = folder.join(MANIFEST);
        // Another shard may get there first, at any moment.
        let made =
            folder::require_empty(folder).and_then(|()| write_new(&path, &json_bytes(self)?));
        if made.is_ok() || !path.exists() {
            return made;
        }
        let finished = read_json::<serde_json::Value>(&folder.join(RESULTS))
            .ok()
            .and_then(|results| results["trials"].as_u64());
        let problem = match (self.difference(&Self::read(folder)?), finished) {
            (Some(difference), _) => format!("another sweep: {difference}"),
            (None, Some(finished)) if finished > trials as u64 => {
                format!("{finished} trials of this sweep, more than --trials")
            }
            _ => return Ok(()),
        };
        Err(Error::Usage(format!("{} holds {problem}; choose another --out", folder.display())))
    }

    fn conclude(
        &self,
        findings: Findings,
        shard: Option<Shard>,
        out: Option<&Path>,
        started: Instant,
    ) -> Result<Swept> {
        let count =
            |is: fn(&Trial) -> bool| findings.trials.iter().filter(|trial| is(trial)).count();
        let swept = Swept {
            format_version: FORMAT_VERSION,
            search: self.sweep.search,
            metric: self.sweep.metric,
            device: self.device.clone(),
            shard,
            trials: findings.trials.len(),
            failed: count(|trial| trial.score.error.is_some()),
            pruned: count(|trial| trial.pruned),
            fitted: findings.fitted,
            seconds: started.elapsed().as_secs_f64(),
            fingerprint: findings.fingerprint(),
            best: if shard.is_some() { findings.best().ok() } else { Some(findings.best()?) }
                .cloned(),
            note: "the best trial's score is optimistic, since it was chosen on these folds; `cv --tune` gives the nested score",
            searched: self.sweep.space.searched().into_iter().map(String::from).collect(),
            out: out.map(Into::into),
            all: Vec::new(),
        };
        out.filter(|_| shard.is_none()).map(|out| write(out, &swept, &findings)).transpose()?;
        Ok(Swept { all: findings.trials, ..swept })
    }
}

fn write(out: &Path, swept: &Swept, findings: &Findings) -> Result<()> {
    let lead = ["trial", "model", "state", "folds"]
        .into_iter()
        .chain(swept.searched.iter().map(String::as_str));
    let (mut trials, mut curve) = (
        CsvText::new(lead.chain(Metrics::NAMES).chain(["error"])),
        CsvText::new(["trial", "score", "best", "best_trial"]),
    );
    for (trial, leader) in findings.trials.iter().zip(findings.leaders()) {
        let Score { configuration, folds, cv, error, .. } = &trial.score;
        let state = if error.is_some() {
            "failed"
        } else if trial.pruned {
            "pruned"
        } else {
            "complete"
        };
        let lead =
            [trial.trial.to_string(), configuration.model.clone(), state.into(), folds.to_string()];
        let values = swept.searched.iter().map(|name| {
            configuration.params.get(name).map(ToString::to_string).unwrap_or_default()
        });
        trials.row(
            lead.into_iter()
                .chain(values)
                .chain(folder::scores(*cv))
                .chain([error.clone().unwrap_or_default()]),
        );
        let best =
            [leader.and_then(|own| own.figure(swept.metric)), leader.map(|own| own.trial as f64)];
        curve.row(
            [Some(trial.trial as f64), trial.figure(swept.metric)]
                .into_iter()
                .chain(best)
                .map(cell),
        );
        if let Some(cv) = cv.filter(|_| !trial.pruned) {
            crate::tensorboard::write_trial(
                &out.join(folder::LOGS).join(format!("trial-{:04}", trial.trial)),
                configuration,
                cv,
            )?;
        }
    }
    trials.save(&out.join("trials.csv"))?;
    curve.save(&out.join("convergence.csv"))?;
    let figures: Vec<_> = findings.trials.iter().map(|trial| trial.figure(swept.metric)).collect();
    write_atomically(
        &out.join("convergence.svg"),
        crate::report::convergence(&figures, swept.metric).as_bytes(),
    )?;
    let (winner, mut best) = (&findings.best()?.score.configuration, Study::default());
    best.options.modelling.model.push(winner.model.clone());
    best.options
        .modelling
        .set
        .extend(winner.params.iter().map(|(key, value)| format!("{}.{key}={value}", winner.model)));
    write_atomically(&out.join(BEST), best.to_toml()?.as_bytes())?;
    write_atomically(&out.join(RESULTS), &json_bytes(swept)?)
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

/// A shard's mark in its folder.
#[derive(Serialize, Deserialize)]
struct Claim {
    #[serde(flatten)]
    shard: Shard,
    trials: usize,
}

/// Fits nothing, so that a sweep runs only as far as its store answers.
struct Absent;

impl Judge for Absent {
    fn judge(&self, _: &[Task], _: &mut Store) -> Result<()> {
        Ok(())
    }
}

fn claims(folder: &Path) -> Result<Vec<Claim>> {
    let paths = std::fs::read_dir(folder.join(SHARDS))
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path());
    let sorted: BTreeSet<PathBuf> =
        paths.filter(|path| path.extension().is_some_and(|ending| ending == "json")).collect();
    let all: Vec<Claim> = sorted.iter().map(|path| read_json(path)).collect::<Result<_>>()?;
    if all.is_empty() {
        Err(Error::Usage(format!("{} holds no shard of a sweep", folder.display())))
    } else {
        Ok(all)
    }
}

/// Joins shards, from one folder or several, as if one command had run them.
pub fn merge(folders: &[PathBuf], out: Option<&Path>) -> Result<Swept> {
    let (started, first) = (
        Instant::now(),
        folders.first().ok_or_else(|| Error::Usage("name the shards' folders".into()))?,
    );
    let (manifest, mut store) = (Manifest::read(first)?, Store::default());
    let Claim { shard: Shard { count, .. }, trials } = claims(first)?.remove(0);
    let (mut present, mut foreign) = (BTreeSet::new(), Vec::new());
    for folder in folders {
        let (own, claims) = (Manifest::read(folder)?, claims(folder)?);
        let odd = claims.iter().find(|own| (own.shard.count, own.trials) != (count, trials));
        let odd = odd.map(|own| {
            format!(
                "it has shard {}/{} of {} trials, not one of {count} of {trials}",
                own.shard.index, own.shard.count, own.trials
            )
        });
        foreign.extend(
            manifest.difference(&own).or(odd).map(|why| {
                format!("{} is foreign to {}: {why}", folder.display(), first.display())
            }),
        );
        present.extend(claims.iter().map(|own| own.shard.index));
        store.absorb(Store::open(&folder.join(SCORES))?)?;
    }
    foreign
        .into_iter()
        .reduce(|all, next| all + "\n" + &next)
        .map_or(Ok(()), |all| Err(Error::Usage(all)))?;
    let sweep = Sweep { trials, ..manifest.sweep.clone() };
    let mut replay = |shard| sweep.run(manifest.folds, &Absent, &mut store, (shard, None), &Silent);
    let lacking = |index| match present.contains(&index) {
        false => Some(format!("shard {index}/{count} is missing")),
        true => replay(Shard { index, count })
            .err()
            .map(|_| format!("shard {index}/{count} is not finished")),
    };
    (0..count)
        .filter_map(lacking)
        .reduce(|all, next| all + "; " + &next)
        .map_or(Ok(()), |all| Err(Error::Usage(all)))?;
    let findings = replay(Shard::WHOLE)?;
    // Shards that share a folder are joined in it.
    let out = out.or((folders.len() == 1).then_some(first));
    if let Some(out) = out {
        manifest.claim(out, trials)?;
        Store::open(&out.join(SCORES))?.absorb(store)?;
    }
    manifest.conclude(findings, None, out, started)
}
