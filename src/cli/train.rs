use std::path::PathBuf;

use super::output::{self, Terminal, figure, ratio};
use crate::Result;
use crate::study::{self, Options};

/// Fit one model on all rows, calibrate its intervals and save it, by default under checkpoints/
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  subgrade train tests.csv --target CBR --model ann --out cbr.safetensors"
)]
pub struct Arguments {
    /// A file, `-` for standard input, or a built-in table
    data: PathBuf,
    #[command(flatten)]
    options: Options,
}

impl Arguments {
    pub fn run(self, json: bool) -> Result<()> {
        let trained =
            self.options.compute.install(|| study::train(&self.data, &self.options, &Terminal))?;
        let (model, schema, origin) =
            (&trained.checkpoint.model, &trained.checkpoint.schema, &trained.checkpoint.origin);
        if json {
            return output::print_json(&serde_json::json!({
                "model": model.kind.name(),
                "params": model.params,
                "data": origin.data,
                "rows": origin.rows,
                "target": schema.target,
                "features": schema.features.iter().map(|feature| feature.name()).collect::<Vec<_>>(),
                "device": origin.device,
                "cv": trained.cv,
                "cv_unseen_group": trained.cv_unseen_group,
                "intervals": trained.intervals,
                "diagnostics": std::collections::BTreeMap::from_iter(model.diagnostics()),
                "notices": trained.notices,
                "out": trained.path.to_string_lossy(),
            }));
        }
        let (path, name) = (trained.path.display(), model.kind.name());
        let mut lines = vec![format!(
            "saved {path}: {name} for {}, fitted on {} rows of {} on {}",
            schema.target, origin.rows, origin.data, origin.device
        )];
        for (label, metrics) in
            [("cross-validated", trained.cv), ("on unseen families", trained.cv_unseen_group)]
        {
            lines.extend(metrics.map(|metrics| {
                format!("{label}: RMSE {}, R² {}", figure(Some(metrics.rmse)), ratio(metrics.r2))
            }));
        }
        lines.extend(trained.intervals.sentence());
        output::print(lines.join("\n") + "\n")
    }
}
