//! Runs a seed or a range of seeds: `cargo run -p kampa-simulator -- [cluster] [plain] 0..10000`.

use std::ops::Range;
use std::process::ExitCode;

use kampa_simulator::{Scenario, run_seeds};

fn main() -> ExitCode {
    let mut arguments = std::env::args().skip(1).peekable();
    let scenario = if arguments.next_if_eq("cluster").is_some() { Scenario::cluster } else { Scenario::new };
    let is_plain = arguments.next_if_eq("plain").is_some();
    let scenario = |seed| if is_plain { scenario(seed).plain() } else { scenario(seed) };
    let Some(seeds) = arguments.next().as_deref().and_then(parse_seeds) else {
        eprintln!("give a seed, such as 7, or a range of seeds, such as 0..1000; `cluster` and `plain` may come first");
        return ExitCode::from(2);
    };
    let (tally, failures) = match seeds.clone().count() {
        1 => run_seeds(seeds.clone(), |seed| scenario(seed).printing_log()),
        _ => run_seeds(seeds.clone(), scenario),
    };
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
