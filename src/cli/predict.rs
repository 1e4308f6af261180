use std::path::{Path, PathBuf};

use super::output;
use crate::Result;
use crate::checkpoint::{Checkpoint, Prediction};
use crate::data::{CsvText, Reading, Table};
use crate::study::Compute;
use crate::tensor::{Device, JobSize};

const ADDED: [&str; 4] = ["prediction", "lower", "upper", "note"];

/// Print a table as CSV, with a saved model's prediction beside each row
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  subgrade predict cbr.safetensors new-soils.csv > predicted.csv"
)]
pub struct Arguments {
    /// A file that `train` or `run` saved
    model: PathBuf,
    /// A file, `-` for standard input, or a built-in table; columns are matched by name
    data: PathBuf,
    /// Tested specimens with their results, by which predictions for the same soils are adjusted
    #[arg(long, value_name = "DATA")]
    known: Option<PathBuf>,
    #[command(flatten)]
    reading: Reading,
    #[command(flatten)]
    compute: Compute,
}

fn csv(table: &Table, predictions: Vec<Prediction>) -> Vec<u8> {
    // An input that has one of our names gives way, so that no two columns are named alike.
    let rename = |name: &String| {
        let mut free = name.clone();
        while ADDED.contains(&free.as_str()) || (free != *name && table.headers.contains(&free)) {
            free.insert_str(0, "input_");
        }
        free
    };
    let mut text = CsvText::new(table.headers.iter().map(rename).chain(ADDED.map(String::from)));
    for (row, Prediction { prediction, lower, upper, note }) in predictions.into_iter().enumerate()
    {
        let numbers = [Some(prediction), lower, upper]
            .map(|number| number.map(|number| number.to_string()).unwrap_or_default());
        let cells = (0..table.headers.len()).map(|column| table.cell(row, column));
        text.row(cells.chain(numbers.iter().map(String::as_str)).chain([note.as_str()]));
    }
    text.into_bytes()
}

/// Says so if the model's table was synthetic.
pub fn load(path: &Path) -> Result<Checkpoint> {
    let checkpoint = Checkpoint::load(path)?;
    if checkpoint.origin.synthetic {
        output::remark(
            "note",
            "this model learned from a synthetic table, and says nothing of real specimens",
        );
    }
    Ok(checkpoint)
}

impl Arguments {
    pub fn run(self, json: bool) -> Result<()> {
        let checkpoint = load(&self.model)?;
        let table = Table::open(&self.data, &self.reading)?;
        table.notices.iter().for_each(|notice| output::remark("note", notice));
        // `auto` stays on the CPU: one pass over the rows is over before a GPU has started.
        let device = Device::open(self.compute.device.unwrap_or_default(), JobSize::default())?;
        if let Some(notice) =
            checkpoint.model.kind.fallback_notice(&checkpoint.model.params, &device)
        {
            output::remark("note", &notice);
        }
        let predictions = self.compute.install(|| {
            let known = self
                .known
                .as_ref()
                .map(|path| checkpoint.known(&Table::open(path, &self.reading)?, &table, &device));
            checkpoint.estimate(
                &table,
                checkpoint.schema.bind(&table)?,
                known.transpose()?.as_ref(),
                &device,
            )
        })?;
        if json {
            output::print_json(
                &serde_json::json!({ "target": checkpoint.schema.target, "predictions": predictions }),
            )
        } else {
            output::print(csv(&table, predictions))
        }
    }
}
