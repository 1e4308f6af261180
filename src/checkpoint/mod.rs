//! A saved model: everything that `predict` needs, in one file. `docs/formats.md` specifies it.

mod file;
mod predict;

use std::path::Path;

use crate::data::{Dataset, Inputs, Schema, write_atomically};
use crate::evaluate::intervals::Intervals;
use crate::evaluate::known::Adjustment;
use crate::formula::Formula;
use crate::models::{Fitted, KINDS};
use crate::numeric::random::Seed;
use crate::tensor::Device;
use crate::{Error, Result};

pub use file::FORMAT_VERSION;
pub use predict::{Known, Prediction};

const KEPT_ROWS: usize = 2000;

/// What a model was trained on.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct Origin {
    /// The table's name, without its folder.
    pub data: String,
    pub synthetic: bool,
    pub rows: usize,
    pub seed: u64,
    pub device: String,
    pub subgrade: String,
}

#[derive(Debug)]
pub struct Checkpoint {
    pub schema: Schema,
    pub origin: Origin,
    pub model: Fitted,
    pub intervals: Option<Intervals>,
    /// How a few tested specimens correct its predictions for their family.
    pub adjustment: Option<Adjustment>,
    /// The inputs of its training rows, or of a sample of them: the background of its explanations
    /// and the region in which a recipe may lie. Early checkpoints have none.
    pub training: Option<Inputs>,
}

impl Checkpoint {
    /// Of a model fitted on `rows`, without intervals.
    pub fn new(
        model: Fitted,
        data: &Dataset,
        rows: &[usize],
        seed: u64,
        device: &Device,
    ) -> Result<Self> {
        let origin = Origin {
            data: Path::new(&data.name).file_name().unwrap_or_default().to_string_lossy().into(),
            synthetic: data.synthetic,
            rows: rows.len(),
            seed,
            device: model.kind.device(&model.params, device).to_string(),
            subgrade: env!("CARGO_PKG_VERSION").into(),
        };
        let training =
            Some(data.inputs.select(&Seed(seed).child("kept", 0).sample(rows, KEPT_ROWS)));
        Ok(Self {
            schema: Schema::new(data, rows)?,
            origin,
            model,
            intervals: None,
            adjustment: None,
            training,
        })
    }

    /// Refuses a path that holds anything but an earlier model.
    pub fn check_target(path: &Path) -> Result<()> {
        let is_free = !path.exists()
            || std::fs::read(path)
                .is_ok_and(|bytes| bytes.is_empty() || file::is_checkpoint(&bytes));
        if is_free {
            Ok(())
        } else {
            Err(Error::Usage(format!(
                "{} exists and is not a saved model; choose another --out",
                path.display()
            )))
        }
    }

    pub fn save(&self, path: &Path) -> Result<()> {
        Self::check_target(path)?;
        write_atomically(path, &file::encode(self).map_err(Error::Failed)?)
    }

    pub fn load(path: &Path) -> Result<Self> {
        let bytes = std::fs::read(path).map_err(Error::reading(path))?;
        file::decode(&bytes).map_err(|problem| Error::Checkpoint { path: path.into(), problem })
    }

    pub fn formula(&self) -> Result<Formula> {
        let model = self.model.formula(&self.schema.columns().columns, &self.schema.target);
        let model = model.ok_or_else(|| {
            let able: Vec<&str> =
                KINDS.iter().filter(|kind| kind.has_formula).map(|kind| kind.name()).collect();
            Error::Usage(format!(
                "{} has no formula; these models do: {}",
                self.model.kind.name(),
                able.join(", ")
            ))
        })?;
        self.schema.formula(&model)
    }
}
