use std::path::PathBuf;

use super::output::{self, Terminal};
use super::ranking;
use crate::Result;
use crate::study::{self, Study};

/// Run a whole study into runs/NAME/: cross-validation, a test part, explanations and a report
#[derive(clap::Args)]
#[command(after_help = "Example:\n  subgrade run --data tests.xlsx --target CBR")]
pub struct Arguments {
    /// A TOML file, or a built-in study: cbr, ucs-reduction, ucs-sparrow, housing or sludge; flags override it [default: cbr]
    study: Option<PathBuf>,
    /// Prints the study with every default filled in, for editing, and runs nothing
    #[arg(long, conflicts_with = "json")]
    print_config: bool,
    #[command(flatten)]
    flags: Study,
}

impl Arguments {
    pub fn run(self, json: bool) -> Result<()> {
        let study = Study::open(self.study.as_deref(), &self.flags)?;
        if self.print_config {
            return output::print(study::resolve(&study, &Terminal)?);
        }
        ranking::print(&study.options.compute.install(|| study::run(&study, &Terminal))?, json)
    }
}
