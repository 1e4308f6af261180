//! Scores by configuration, in memory and perhaps in a folder.
//!
//! Each cohort's scores are a file that is named for its content and appears whole. So any number
//! of processes can share the folder without a lock, and two folders join by their union.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::Score;
use crate::data::{read_json, write_atomically};
use crate::evaluate::Fingerprint;
use crate::models::Configuration;
use crate::{Error, Result};

#[derive(Default)]
pub struct Store {
    scores: BTreeMap<(String, usize), Score>,
    folder: Option<PathBuf>,
    read: BTreeSet<PathBuf>,
}

impl Store {
    pub fn open(folder: &Path) -> Result<Self> {
        let mut store = Self::writing(folder);
        store.refresh().map(|()| store)
    }

    /// Without reading what the folder holds.
    pub fn writing(folder: &Path) -> Self {
        Self { folder: Some(folder.into()), ..Self::default() }
    }

    /// Takes in what other processes have stored.
    pub fn refresh(&mut self) -> Result<()> {
        let Some(folder) = self.folder.clone().filter(|folder| folder.exists()) else {
            return Ok(());
        };
        for entry in std::fs::read_dir(&folder).map_err(Error::reading(&folder))? {
            let path = entry.map_err(Error::reading(&folder))?.path();
            if path.extension().is_some_and(|ending| ending == "json")
                && self.read.insert(path.clone())
            {
                self.remember(read_json(&path)?);
            }
        }
        Ok(())
    }

    fn remember(&mut self, scores: Vec<Score>) {
        self.scores.extend(
            scores.into_iter().map(|score| ((score.configuration.to_string(), score.folds), score)),
        );
    }

    pub fn get(&self, configuration: &Configuration, folds: usize) -> Option<&Score> {
        self.scores.get(&(configuration.to_string(), folds))
    }

    pub fn add(&mut self, scores: Vec<Score>) -> Result<()> {
        if let Some(folder) = self.folder.as_ref().filter(|_| !scores.is_empty()) {
            let text = serde_json::to_string(&scores)
                .map_err(|cause| Error::Failed(format!("cannot write JSON: {cause}")))?;
            let path = folder.join(format!("{}.json", Fingerprint::of_text(&text)));
            write_atomically(&path, text.as_bytes())?;
            self.read.insert(path);
        }
        self.remember(scores);
        Ok(())
    }

    /// Adds the scores that only `other` has.
    pub fn absorb(&mut self, other: Self) -> Result<()> {
        let new = other.scores.into_iter().filter(|(key, _)| !self.scores.contains_key(key));
        self.add(new.map(|(_, score)| score).collect())
    }
}
