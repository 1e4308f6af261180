use std::path::PathBuf;

use super::output::{self, Terminal};
use crate::Result;
use crate::study::{self, Options};

/// Fit one model on all rows and save it, by default under checkpoints/
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  subgrade train tests.csv --target CBR --model ann --out cbr.safetensors"
)]
pub struct Arguments {
    /// A file, `-` for standard input, or a built-in table: cbr (synthetic) or concrete
    data: PathBuf,
    #[command(flatten)]
    options: Options,
}

impl Arguments {
    pub fn run(self, json: bool) -> Result<()> {
        let (checkpoint, path) =
            self.options.compute.install(|| study::train(&self.data, &self.options, &Terminal))?;
        let (model, target, origin) =
            (checkpoint.model.kind.name(), &checkpoint.schema.target, &checkpoint.origin);
        if json {
            return output::print_json(&serde_json::json!({
                "model": model,
                "params": checkpoint.model.params,
                "data": origin.data,
                "rows": origin.rows,
                "target": target,
                "features": checkpoint.schema.features.iter().map(|feature| feature.name()).collect::<Vec<_>>(),
                "device": origin.device,
            "diagnostics": std::collections::BTreeMap::from_iter(checkpoint.model.diagnostics()),
                "out": path.to_string_lossy(),
            }));
        }
        output::print(format!(
            "saved {}: {model} for {target}, fitted on {} rows of {} on {}\n",
            path.display(),
            origin.rows,
            origin.data,
            origin.device
        ))
    }
}
