//! The `kampa` binary: picks a subcommand and assembles the crates that it needs.

mod logging;
mod serve;
mod trial_cluster;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// Apache Kafka rebuilt in Rust, as one small binary.
#[derive(Parser)]
#[command(name = "kampa", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Serve(serve::Serve),
}

fn main() -> ExitCode {
    let outcome = match Cli::parse().command {
        Command::Serve(serve) => serve.run(),
    };
    let Err(error) = outcome else { return ExitCode::SUCCESS };
    error.to_string().lines().for_each(|line| eprintln!("error: {line}"));
    ExitCode::FAILURE
}
