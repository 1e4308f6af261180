//! The command line: arguments in, a library call, text or JSON out.

mod cv;
mod describe;
mod devices;
mod explain;
mod formula;
mod merge;
mod mix;
mod models;
mod output;
mod predict;
mod ranking;
mod run;
mod train;
mod tune;
mod verify;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{CommandFactory, Parser};

use crate::Error;

#[derive(Parser)]
#[command(name = "subgrade", version, about)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    /// Print one JSON object instead of text
    #[arg(long, global = true, help_heading = "Output")]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Command {
    Run(run::Arguments),
    Cv(cv::Arguments),
    Train(train::Arguments),
    Predict(predict::Arguments),
    Tune(tune::Arguments),
    Merge(merge::Arguments),
    Explain(explain::Arguments),
    Formula(formula::Arguments),
    Mix(mix::Arguments),
    Describe(describe::Arguments),
    Verify(verify::Arguments),
    Models(models::Arguments),
    Devices(devices::Arguments),
    /// Print a shell's completion script
    #[command(after_help = "Example:\n  source <(subgrade completions bash)")]
    Completions {
        shell: clap_complete::Shell,
    },
    /// One task of a sweep's job array
    #[command(hide = true)]
    Work {
        order: PathBuf,
        task: usize,
    },
}

/// Exits with 0 when done, 1 when a run failed, 2 for bad usage or input, and 3 when `verify`
/// found a difference.
pub fn main() -> ExitCode {
    let Arguments { command, json } = Arguments::parse();
    // Every file appears whole or not at all, so there is nothing to undo. Without a handler the
    // signal still ends the process.
    drop(ctrlc::set_handler(|| {
        output::remark(
            "\ninterrupted",
            "finished work is kept; the same `run`, or `tune --out`, resumes it",
        );
        std::process::exit(130);
    }));
    let outcome = match command {
        Command::Run(arguments) => arguments.run(json),
        Command::Cv(arguments) => arguments.run(json),
        Command::Train(arguments) => arguments.run(json),
        Command::Predict(arguments) => arguments.run(json),
        Command::Tune(arguments) => arguments.run(json),
        Command::Merge(arguments) => arguments.run(json),
        Command::Explain(arguments) => arguments.run(json),
        Command::Formula(arguments) => arguments.run(json),
        Command::Mix(arguments) => arguments.run(json),
        Command::Verify(arguments) => arguments.run(json),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "subgrade", &mut script);
            output::print(script)
        }
        Command::Work { order, task } => crate::study::work(&order, task),
        Command::Describe(arguments) => arguments.run(json),
        Command::Models(arguments) => arguments.run(json),
        Command::Devices(arguments) => arguments.run(json),
    };
    outcome.map_or_else(
        |failure| {
            output::remark("error", &failure.to_string());
            ExitCode::from(if matches!(failure, Error::Differs(_)) {
                3
            } else {
                1 + u8::from(failure.is_bad_input())
            })
        },
        |()| ExitCode::SUCCESS,
    )
}
