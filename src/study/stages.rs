//! What a run has finished so far, kept in its folder so that it can resume.

use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::protocol::Protocol;
use crate::Result;
use crate::data::{json_bytes, read_json, write_atomically};
use crate::evaluate::Validation;
use crate::report::{HeldOut, ModelResult};

/// Without a folder it keeps nothing.
pub(super) struct Stages(pub Option<PathBuf>);

/// A model's result, with what its JSON leaves out.
#[derive(Serialize, Deserialize)]
struct Scored {
    result: ModelResult,
    /// By split and fold.
    predictions: [Option<Vec<Vec<f64>>>; 3],
    losses: Vec<(f64, Option<f64>)>,
}

impl Stages {
    fn path(&self, name: &str) -> Option<PathBuf> {
        self.0.as_deref().map(|folder: &Path| folder.join(format!("{name}.json")))
    }

    fn recall<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        read_json(&self.path(name)?).ok()
    }

    fn keep(&self, name: &str, value: &impl Serialize) -> Result<()> {
        self.path(name).map_or(Ok(()), |path| write_atomically(&path, &json_bytes(value)?))
    }

    /// What `work` gave before, or else gives now.
    pub fn once<T: Serialize + DeserializeOwned>(
        &self,
        name: &str,
        work: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        self.recall(name)
            .map_or_else(|| work().and_then(|value| self.keep(name, &value).map(|()| value)), Ok)
    }

    /// The same for a model. One that failed is tried again.
    pub fn model(
        &self,
        name: &str,
        protocol: &Protocol,
        work: impl FnOnce() -> Result<ModelResult>,
    ) -> Result<ModelResult> {
        let name = format!("model-{name}");
        if let Some(Scored { result, predictions, losses }) = self.recall(&name) {
            let mut splits = protocol.splits().into_iter().zip(predictions).map(|(folds, own)| {
                Some(Validation::of(folds, own?.into_iter().map(Ok).collect()))
            });
            let [cv, unseen, test] = [(); 3].map(|()| splits.next().flatten());
            return Ok(ModelResult {
                held_out: HeldOut { cv: cv.unwrap_or_default(), unseen, test },
                losses,
                ..result
            });
        }
        let result = work()?;
        if result.error.is_none() && self.0.is_some() {
            let HeldOut { cv, unseen, test } = &result.held_out;
            let predictions = [Some(cv), unseen.as_ref(), test.as_ref()]
                .map(|own| Some(own?.fitted().map(|(_, all)| all.to_vec()).collect()));
            self.keep(
                &name,
                &Scored { result: result.clone(), predictions, losses: result.losses.clone() },
            )?;
        }
        Ok(result)
    }
}
