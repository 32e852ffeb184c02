//! Runs a seed or a range of seeds: `cargo run -p kampa-simulator -- 0..10000`.

use std::ops::Range;
use std::process::ExitCode;

fn main() -> ExitCode {
    let Some(seeds) = std::env::args().nth(1).as_deref().and_then(parse_seeds) else {
        eprintln!("give a seed, such as 7, or a range of seeds, such as 0..1000");
        return ExitCode::from(2);
    };
    let (tally, failures) = kampa_simulator::run_seeds(seeds.clone());
    print!("{tally}");
    failures.iter().for_each(|failure| println!("{failure}"));
    println!("{} of {} seeds failed", failures.len(), seeds.count());
    if failures.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn parse_seeds(text: &str) -> Option<Range<u64>> {
    match text.split_once("..") {
        Some((start, end)) => Some(start.parse().ok()?..end.parse().ok()?),
        None => text.parse().ok().and_then(|seed: u64| Some(seed..seed.checked_add(1)?)),
    }
}
