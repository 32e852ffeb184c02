//! Races Kampa and Apache Kafka on the same loads, and prints the tables of `docs/performance.md`.

#![expect(clippy::disallowed_methods, reason = "a benchmark measures real time")]

mod figures;
mod race;
mod report;

use std::process::Command;

use clap::Parser;
use kampa_harness::{Kafka, Profile, build_kampa, output_of, target_dir, workspace_dir};

use crate::figures::Figures;
use crate::race::{Contender, Race};

/// Races Kampa and Apache Kafka on this machine, which should be otherwise idle.
#[derive(Parser)]
struct Options {
    /// Run only these; by default, all.
    #[arg(value_parser = clap::builder::PossibleValuesParser::new(race::EVENTS))]
    events: Vec<String>,
    /// Reuse Kafka's figures from earlier runs. For tuning, not for publishing.
    #[arg(long)]
    quick: bool,
    /// How long each load is measured.
    #[arg(long, default_value_t = 10)]
    seconds: u32,
}

fn main() {
    let options = Options::parse();
    let scratch = target_dir().join("race");
    eprintln!("Building Kampa and the load generator, and installing Kafka {}", Kafka::REFERENCE);
    let (binary, kafka, load) = (build_kampa(Profile::Release), Kafka::install(Kafka::REFERENCE), scratch.join("load"));
    output_of(Command::new("go").args(["build", "-o"]).arg(&load).current_dir(workspace_dir().join("benches/load")));

    let race = Race { load, kafka, seconds: options.seconds, events: options.events };
    let saved = scratch.join("kafka.tsv");
    let mut theirs = Figures::load(&saved);
    if !options.quick {
        theirs.extend(race.run(&Contender::Kafka));
        theirs.save(&saved);
    }
    print!("{}", report::tables(&race.run(&Contender::Kampa(binary)), &theirs));
}
