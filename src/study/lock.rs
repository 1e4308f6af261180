//! A run in brief, small enough to commit: its study, and a hash of each column and of each fold's
//! predictions. `docs/formats.md` specifies it.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::Study;
use crate::data::write_atomically;
use crate::evaluate::Fingerprint;
use crate::models::Configuration;
use crate::report::{Comparison, ModelResult};
use crate::{Error, Result};

const FORMAT_VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) struct Lock {
    format_version: u32,
    pub subgrade: String,
    pub device: String,
    /// Where the table may be: from the lock's folder, then from where the run was started.
    pub data: Vec<PathBuf>,
    /// Of `study`, which shows an edit by hand.
    pub study_hash: String,
    pub study: toml::Table,
    pub parts: Vec<PartLock>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct PartLock {
    pub name: Option<String>,
    pub rows: usize,
    pub columns: Vec<(String, String)>,
    pub models: Vec<ModelLock>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) struct ModelLock {
    pub model: String,
    pub device: String,
    /// Of the cross-validation. Absent if the model failed.
    pub rmse: Option<f64>,
    /// By split, a word per fold.
    pub hashes: BTreeMap<String, String>,
    /// Only from a GPU: the same with other seeds, and what a search chose for each fold.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rmse_by_seed: Vec<f64>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub chosen: Vec<Configuration>,
    /// Only from a GPU: see [`early_loss`].
    pub early_loss: Option<f64>,
}

/// The first network's training loss in its fifth epoch. Rounding has not yet parted the devices
/// there, so it shows a change that the spread of the final score would hide.
pub(super) fn early_loss(losses: &[(f64, Option<f64>)]) -> Option<f64> {
    losses.iter().take(5).next_back().map(|own| own.0)
}

impl ModelLock {
    pub fn new(result: &ModelResult) -> Self {
        let word = |own: &Result<Vec<f64>>| {
            own.as_ref()
                .map_or("failed".into(), |all| Fingerprint::of_values("", all)[..8].to_owned())
        };
        let hashes = result.held_out.splits().map(|(split, own)| {
            (split.into(), own.predictions.iter().map(word).collect::<Vec<_>>().join(" "))
        });
        let chosen = result
            .tuned
            .as_ref()
            .filter(|_| !result.rmse_by_seed.is_empty())
            .and_then(|tuned| tuned.folds.get("cv"));
        Self {
            model: result.model.clone(),
            device: result.device.clone().unwrap_or_default(),
            rmse: result.cv.map(|cv| cv.rmse),
            hashes: hashes.collect(),
            rmse_by_seed: result.rmse_by_seed.clone(),
            early_loss: early_loss(&result.losses)
                .filter(|_| !result.rmse_by_seed.is_empty() && result.tuned.is_none()),
            chosen: chosen.cloned().unwrap_or_default(),
        }
    }
}

/// `path` as seen from `folder`, both being absolute.
fn relative(path: &Path, folder: &Path) -> PathBuf {
    let shared = path.components().zip(folder.components()).take_while(|(a, b)| a == b).count();
    folder
        .components()
        .skip(shared)
        .map(|_| Component::ParentDir)
        .chain(path.components().skip(shared))
        .collect()
}

/// A study's keys, without those that only say where files are or what they are called.
pub(super) fn essence(study: &Study) -> Result<toml::Table> {
    let mut table = study.document()?;
    table.retain(|key, _| !["data", "predictions", "name", "out", "threads"].contains(&key));
    Ok(table)
}

impl Lock {
    pub fn new<'a>(
        resolved: &Study,
        folder: &Path,
        parts: impl Iterator<Item = (&'a Comparison, Vec<(String, String)>)>,
    ) -> Result<Self> {
        let (study, source) = (essence(resolved)?, resolved.data.clone().unwrap_or_default());
        let bases =
            [folder, Path::new(".")].into_iter().filter_map(|base| base.canonicalize().ok());
        let mut data: Vec<PathBuf> = bases
            .map(
                |base| if source.is_absolute() { relative(&source, &base) } else { source.clone() },
            )
            .collect();
        data.dedup();
        let mut device = String::new();
        let part = |(comparison, columns): (&Comparison, _)| {
            device.clone_from(&comparison.device);
            // Another tool's predictions have no device, and cannot be made again.
            let models = comparison
                .models
                .iter()
                .filter(|own| own.device.is_some())
                .map(ModelLock::new)
                .collect();
            PartLock { name: comparison.part.clone(), rows: comparison.rows, columns, models }
        };
        let parts = parts.map(part).collect();
        Ok(Self {
            format_version: FORMAT_VERSION,
            subgrade: env!("CARGO_PKG_VERSION").into(),
            device,
            data,
            study_hash: Self::hash(&study),
            study,
            parts,
        })
    }

    /// Of the values, so that the layout of the file does not count.
    pub fn hash(study: &toml::Table) -> String {
        let mut values = serde_json::json!(study);
        values.sort_all_objects();
        Fingerprint::of_text(&values.to_string())
    }

    pub fn save(&self, path: &Path) -> Result<()> {
        let text = toml::to_string(self)
            .map_err(|cause| Error::Failed(format!("cannot write the lock: {cause}")))?;
        write_atomically(
            path,
            format!("# `subgrade verify` repeats this run and compares.\n{text}").as_bytes(),
        )
    }

    pub fn load(path: &Path) -> Result<Self> {
        let fault = |problem: &dyn std::fmt::Display| {
            Error::Usage(format!(
                "{} is no lock that this subgrade reads: {problem}",
                path.display()
            ))
        };
        let table: toml::Table = std::fs::read_to_string(path)
            .map_err(Error::reading(path))?
            .parse()
            .map_err(|cause| fault(&cause))?;
        if table.get("format-version").and_then(toml::Value::as_integer)
            > Some(FORMAT_VERSION.into())
        {
            return Err(fault(&"its format is a later one; upgrade subgrade"));
        }
        table.try_into().map_err(|cause| fault(&cause))
    }
}
