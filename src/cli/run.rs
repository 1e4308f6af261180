use std::path::PathBuf;

use super::output::Terminal;
use super::ranking;
use crate::Result;
use crate::study::{self, Study};

/// Run a whole study into runs/NAME/: cross-validation, a test part, and the saved models
#[derive(clap::Args)]
#[command(after_help = "Example:\n  subgrade run --data tests.csv --target CBR")]
pub struct Arguments {
    /// A TOML file, or the name of a built-in study; flags override it
    #[arg(default_value = "cbr")]
    study: PathBuf,
    #[command(flatten)]
    flags: Study,
}

impl Arguments {
    pub fn run(self, json: bool) -> Result<()> {
        let study = Study::open(&self.study, &self.flags)?;
        ranking::print(&study.options.compute.install(|| study::run(&study, &Terminal))?, json)
    }
}
