use std::io::IsTerminal;
use std::path::PathBuf;

use super::output;
use crate::data::{Reading, Table, write_new};
use crate::{Error, Result};

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    Text,
    Latex,
    Python,
    Xlsx,
}

/// Export a saved model as an equation: text, LaTeX, Python or a spreadsheet
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  subgrade formula mars.safetensors --format xlsx --out calculator.xlsx"
)]
pub struct Arguments {
    /// A file that `train` or `run` saved
    model: PathBuf,
    /// [default: as the ending of --out says, else text]
    #[arg(long)]
    format: Option<Format>,
    /// Rounds the numbers of text and LaTeX to this many digits [default: exact]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(1..=17))]
    digits: Option<u8>,
    /// A table whose rows the spreadsheet starts with [default: one row, mid-range]
    #[arg(long, value_name = "DATA")]
    data: Option<PathBuf>,
    #[command(flatten)]
    reading: Reading,
    /// A new file to write [default: standard output]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
}

impl Arguments {
    pub fn run(self, json: bool) -> Result<()> {
        let checkpoint = super::predict::load(&self.model)?;
        let (formula, digits) = (checkpoint.formula()?, self.digits.map(usize::from));
        let format = self.format.unwrap_or(
            match self.out.as_ref().and_then(|out| out.extension()?.to_str()) {
                Some("tex") => Format::Latex,
                Some("py") => Format::Python,
                Some("xlsx") => Format::Xlsx,
                _ => Format::Text,
            },
        );
        let bytes = match format {
            Format::Text => formula.text(digits).into_bytes(),
            Format::Latex => formula.latex(digits).into_bytes(),
            Format::Python => formula.python().into_bytes(),
            Format::Xlsx if self.out.is_none() && (json || std::io::stdout().is_terminal()) => {
                return Err(Error::Usage("a workbook is no text; name its file with --out".into()));
            }
            Format::Xlsx => {
                let table =
                    self.data.as_ref().map(|path| Table::open(path, &self.reading)).transpose()?;
                let specimens = table.map(|table| table.specimens(&formula.inputs)).transpose()?;
                formula.workbook(&specimens.unwrap_or_default()).map_err(Error::Usage)?
            }
        };
        self.out.as_ref().map(|out| write_new(out, &bytes)).transpose()?;
        if json {
            output::print_json(&serde_json::json!({
                "model": checkpoint.model.kind.name(),
                "target": formula.target,
                "inputs": formula.inputs,
                "formula": (format != Format::Xlsx).then(|| String::from_utf8_lossy(&bytes)),
                "front": checkpoint.model.state().details.get("front"),
                "out": self.out.as_ref().map(|out| out.to_string_lossy()),
            }))
        } else {
            output::print(
                self.out.map_or(bytes, |out| format!("saved {}\n", out.display()).into_bytes()),
            )
        }
    }
}
