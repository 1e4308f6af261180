//! A saved model: everything that `predict` needs, in one file. `docs/formats.md` specifies it.

mod file;

use std::path::Path;

use crate::data::{Bound, Dataset, Schema, Table, write_atomically};
use crate::evaluate::intervals::Intervals;
use crate::models::Fitted;
use crate::tensor::Device;
use crate::{Error, Result};

pub use file::FORMAT_VERSION;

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
}

#[derive(Clone, Debug, PartialEq, serde::Serialize)]
pub struct Prediction {
    pub prediction: f64,
    pub lower: Option<f64>,
    pub upper: Option<f64>,
    /// Why this row deserves less trust. Empty if nothing does.
    pub note: String,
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
        Ok(Self { schema: Schema::new(data, rows)?, origin, model, intervals: None })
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

    /// A prediction for each row of a table, whose columns are matched by name.
    pub fn predict(&self, table: &Table, device: &Device) -> Result<Vec<Prediction>> {
        let Bound { inputs, notes, is_new } = self.schema.bind(table)?;
        let values = self.model.predict(&inputs, &table.all_rows(), device)?;
        let row = |((prediction, mut notes), is_new): ((f64, Vec<String>), bool)| {
            let bounds = self.intervals.as_ref().and_then(|intervals| {
                intervals.around(prediction, is_new).map_err(|reason| notes.push(reason)).ok()
            });
            Prediction {
                prediction,
                lower: bounds.map(|[low, _]| low),
                upper: bounds.map(|[_, high]| high),
                note: notes.join("; "),
            }
        };
        Ok(values.into_iter().zip(notes).zip(is_new).map(row).collect())
    }
}
