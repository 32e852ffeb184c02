//! Races Kampa and Apache Kafka on the same loads, and prints the tables of `docs/performance.md`.

#![expect(clippy::disallowed_methods, reason = "a benchmark measures real time")]

mod figures;
mod race;
mod report;
mod soak;
mod system;
mod tools;

use std::process::{Command, ExitCode};

use clap::Parser;
use kampa_harness::{Kafka, Profile, build_kampa, output_of, target_dir, workspace_dir};

use crate::figures::Figures;
use crate::race::{Contender, Race};
use crate::soak::Soak;

/// Races Kampa and Apache Kafka on this machine, which should be otherwise idle.
#[derive(Parser)]
#[command(args_conflicts_with_subcommands = true)]
struct Options {
    #[command(subcommand)]
    instead: Option<Instead>,
    /// Run only these; by default, all but endurance.
    #[arg(value_parser = clap::builder::PossibleValuesParser::new(race::event_names()))]
    events: Vec<String>,
    /// The sizes of cluster to race.
    #[arg(long, value_delimiter = ',', default_values_t = [1, 3], value_parser = clap::value_parser!(u8).range(1..=3))]
    nodes: Vec<u8>,
    /// Reuse Kafka's figures from earlier runs. For tuning, not for publishing.
    #[arg(long)]
    quick: bool,
    /// How long each load is measured.
    #[arg(long, default_value_t = 10)]
    seconds: u32,
}

#[derive(clap::Subcommand)]
enum Instead {
    Soak(Soak),
}

fn main() -> ExitCode {
    let options = Options::parse();
    system::kill_children_on_panic();
    if let Some(Instead::Soak(soak)) = options.instead {
        return soak.run();
    }
    let scratch = target_dir().join("race");
    eprintln!("Building Kampa and the load generator, and installing Kafka {}", Kafka::REFERENCE);
    let (binary, kafka, load) = (build_kampa(Profile::Release), Kafka::install(Kafka::REFERENCE), scratch.join("load"));
    output_of(Command::new("go").args(["build", "-o"]).arg(&load).current_dir(workspace_dir().join("benches/load")));

    let race = Race { load, kafka, seconds: options.seconds, events: options.events };
    for nodes in options.nodes.into_iter().map(usize::from) {
        let saved = scratch.join(format!("kafka-{nodes}.tsv"));
        let mut theirs = Figures::load(&saved);
        if !options.quick {
            theirs.extend(race.run(&Contender::Kafka, nodes));
            theirs.save(&saved);
        }
        let tables = report::tables(&race.run(&Contender::Kampa(binary.clone()), nodes), &theirs);
        print!("## {nodes} {}\n\n{tables}", if nodes == 1 { "node" } else { "nodes" });
    }
    ExitCode::SUCCESS
}
