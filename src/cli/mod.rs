//! The command line: a file for each command, and what they share.

mod compare;
mod compute_args;
mod data_args;
mod datasets;
mod decode;
mod devices;
mod eval;
mod evolve;
mod export;
mod locate;
mod output;
mod predict;
mod progress;
mod report;
mod resume;
mod run_args;
mod running;
mod sample;
mod scoring;
mod summary;
mod task;
mod train;

use std::io::{self, ErrorKind};
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use evocnn::Error;
use evocnn::data::DataError;

use output::Output;

const EXAMPLES: &str = "\
Examples:
  evocnn evolve --dataset mnist-basic    search, then train the winner at length
  evocnn decode best.json                show the winning network
  evocnn eval --split test               score the trained winner
  evocnn predict best.json digit.png     label an image
  evocnn export --out digits.onnx        take the model elsewhere";

/// Designs small, accurate convolutional networks by evolution.
#[derive(Parser)]
#[command(version, after_help = EXAMPLES, max_term_width = 110)]
struct Cli {
    /// Print the result as one JSON object
    #[arg(long, global = true, display_order = 900)]
    json: bool,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Search for a network, then train the winner at length
    Evolve(evolve::Args),
    /// Go on with a run that was stopped, or search further
    Resume(resume::Args),
    /// Show the network that a genome stands for
    Decode(decode::Args),
    /// Train one genome or architecture
    Train(train::Args),
    /// Score a trained model
    Eval(eval::Args),
    /// Label images with a trained model
    Predict(predict::Args),
    /// Write a trained model as ONNX
    Export(export::Args),
    /// Write a run's report.html
    Report(report::Args),
    /// Score runs, and sum up those that differ only in their seed
    Compare(compare::Args),
    /// Draw random networks from a search space, without training them
    Sample(sample::Args),
    /// List, show, fetch or export data sets
    #[command(
        subcommand,
        after_help = "Examples:\n  evocnn datasets list\n  evocnn datasets show photos/ --out sheet.png"
    )]
    Datasets(datasets::Command),
    /// List what --device can choose
    Devices,
    /// Print a shell's completions for evocnn
    #[command(after_help = "Examples:\n  source <(evocnn completions bash)")]
    Completions { shell: clap_complete::Shell },
    #[command(hide = true)]
    Task(task::Args),
}

fn completions(shell: clap_complete::Shell) -> Output {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "evocnn", &mut script);
    let text = String::from_utf8_lossy(&script).into_owned();
    Output { json: serde_json::json!({ "script": text }), text }
}

pub fn main() -> ExitCode {
    let Cli { json, command } = Cli::parse();
    let result = match command {
        Command::Evolve(args) => args.run(),
        Command::Resume(args) => args.run(),
        Command::Devices => Ok(devices::run()),
        Command::Predict(args) => args.run(json),
        Command::Export(args) => args.run(),
        Command::Report(args) => args.run(),
        Command::Completions { shell } => Ok(completions(shell)),
        Command::Task(args) => args.run(),
        Command::Decode(args) => args.run(),
        Command::Train(args) => args.run(),
        Command::Eval(args) => args.run(json),
        Command::Compare(args) => args.run(),
        Command::Sample(args) => args.run(),
        Command::Datasets(command) => command.run(),
    };
    let Err(error) = result.and_then(|output: Output| Ok(output.print(json)?)) else {
        return ExitCode::SUCCESS;
    };
    if error.downcast_ref::<io::Error>().is_some_and(|cause| cause.kind() == ErrorKind::BrokenPipe) {
        return ExitCode::SUCCESS;
    }
    output::note(format_args!("error: {error:#}"));
    let is_usage =
        matches!(error.downcast_ref(), Some(Error::Setting(_) | Error::Data(DataError::Setting(_))))
            || matches!(error.downcast_ref(), Some(DataError::Setting(_)));
    ExitCode::from(if is_usage { 2 } else { 1 })
}
