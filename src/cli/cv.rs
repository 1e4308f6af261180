use std::path::PathBuf;

use super::output::Terminal;
use super::ranking;
use crate::Result;
use crate::study::{self, Options, Scrutiny};

/// Cross-validate models and rank them; writes files only with --out
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  subgrade cv tests.csv --target CBR --model ann,linear --set ann.hidden=32"
)]
pub struct Arguments {
    /// A file, `-` for standard input, or a built-in table: cbr (synthetic) or concrete
    data: PathBuf,
    #[command(flatten)]
    options: Options,
    #[command(flatten, next_help_heading = "Scrutiny")]
    scrutiny: Scrutiny,
}

impl Arguments {
    pub fn run(self, json: bool) -> Result<()> {
        ranking::print(
            &self
                .options
                .compute
                .install(|| study::cv(&self.data, &self.options, &self.scrutiny, &Terminal))?,
            json,
        )
    }
}
