use std::path::PathBuf;

use crate::{Result, study};

/// Join the shards of a sweep
#[derive(clap::Args)]
#[command(after_help = "Example:\n  subgrade merge shard-0 shard-1 --out sweep")]
pub struct Arguments {
    /// The folders that `tune --shard` wrote
    #[arg(required = true, value_name = "DIR")]
    folders: Vec<PathBuf>,
    /// The folder of the joined sweep [default: the shards' own, if they share one]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

impl Arguments {
    pub fn run(self, json: bool) -> Result<()> {
        super::tune::print(&study::merge(&self.folders, self.out.as_deref())?, json)
    }
}
