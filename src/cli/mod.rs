//! The command line: arguments in, a library call, text or JSON out.

mod cv;
mod describe;
mod devices;
mod models;
mod output;
mod predict;
mod ranking;
mod run;
mod train;

use std::process::ExitCode;

use clap::Parser;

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
    Describe(describe::Arguments),
    Models(models::Arguments),
    Devices(devices::Arguments),
}

/// Exits with 0 when done, 1 when a run failed, and 2 for bad usage or input.
pub fn main() -> ExitCode {
    let Arguments { command, json } = Arguments::parse();
    let outcome = match command {
        Command::Run(arguments) => arguments.run(json),
        Command::Cv(arguments) => arguments.run(json),
        Command::Train(arguments) => arguments.run(json),
        Command::Predict(arguments) => arguments.run(json),
        Command::Describe(arguments) => arguments.run(json),
        Command::Models(arguments) => arguments.run(json),
        Command::Devices(arguments) => arguments.run(json),
    };
    outcome.map_or_else(
        |failure| {
            output::remark("error", &failure.to_string());
            ExitCode::from(if failure.is_bad_input() { 2 } else { 1 })
        },
        |()| ExitCode::SUCCESS,
    )
}
