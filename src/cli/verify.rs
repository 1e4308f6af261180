use std::path::PathBuf;

use super::output::{self, Terminal};
use crate::study::{self, Verifying};
use crate::{Error, Result};

/// Repeat a run and compare it with its lock; exits with 3 if anything differs
#[derive(clap::Args)]
#[command(after_help = "Example:\n  subgrade verify runs/cbr --model xgb,ann")]
pub struct Arguments {
    /// A run's folder, or its subgrade.lock
    run: PathBuf,
    #[command(flatten)]
    options: Verifying,
}

impl Arguments {
    pub fn run(self, json: bool) -> Result<()> {
        let verdict =
            self.options.compute.install(|| study::verify(&self.run, &self.options, &Terminal))?;
        let lines = verdict.checked.iter().map(|own| {
            format!(
                "{}{}: {}\n",
                own.model,
                own.part.as_ref().map_or(String::new(), |part| format!(" ({part})")),
                own.verdict
            )
        });
        let closing = match (verdict.updated, &verdict.difference) {
            (true, _) => format!("rewrote {}\n", verdict.lock.display()),
            (_, None) => format!(
                "The run that subgrade {} made on {} reproduces.\n",
                verdict.made_by, verdict.made_on
            ),
            _ => String::new(),
        };
        if json {
            output::print_json(&verdict)
        } else {
            output::print(lines.chain([closing]).collect::<String>())
        }?;
        verdict.difference.map_or(Ok(()), |difference| Err(Error::Differs(difference)))
    }
}
