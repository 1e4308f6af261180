//! The folder of a sweep: whose it is, and what is written to it. `docs/formats.md` specifies it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Instant;

use serde::{Deserialize, Serialize};

use super::Swept;
use crate::data::figure_cell as cell;
use crate::data::{CsvText, json_bytes, read_json, write_atomically, write_new};
use crate::evaluate::Metrics;
use crate::study::{Study, folder};
use crate::tune::{Findings, Score, Shard, Sweep, Trial};
use crate::{Error, Result};

pub(super) const FORMAT_VERSION: u32 = 1;

pub(in crate::study) const BEST: &str = "best.toml";
pub(in crate::study) const SCORES: &str = "scores";
const MANIFEST: &str = "sweep.json";
pub(super) const SHARDS: &str = "shards";
const RESULTS: &str = "results.json";

/// What makes a sweep this one and no other.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Manifest {
    pub format_version: u32,
    /// Hashes of the columns, and of the folds with the target's transform.
    pub data: String,
    pub split: String,
    pub folds: usize,
    pub device: String,
    /// With `trials` as 0 where the budget may grow.
    #[serde(flatten)]
    pub sweep: Sweep,
}

/// A shard's mark in its folder.
#[derive(Serialize, Deserialize)]
pub(super) struct Claim {
    #[serde(flatten)]
    pub shard: Shard,
    pub trials: usize,
}

pub(super) fn claims(folder: &Path) -> Result<Vec<Claim>> {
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

impl Manifest {
    pub fn read(folder: &Path) -> Result<Self> {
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
    pub fn difference(&self, other: &Self) -> Option<String> {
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
    pub fn claim(&self, folder: &Path, trials: usize) -> Result<()> {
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

    pub fn conclude(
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
