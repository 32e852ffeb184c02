//! The chaos run: three real nodes and real clients, in namespaces of the run's own, through faults drawn from a seed.
//!
//! The seed fixes the faults and their order, but not how they fall between the clients' requests. So a failure is
//! studied in the files that the run leaves, rather than replayed.

#![expect(clippy::disallowed_methods, reason = "real processes live in real time")]

mod checker;
mod clients;
mod faults;
mod health;
mod network;
mod node;
mod run;

use std::fs;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use clap::Parser;
use kampa_harness::{Profile, as_root, build_kampa, target_dir};

use crate::faults::Fault;
use crate::run::Run;

/// Runs real nodes and clients through faults, and checks what the clients were told
#[derive(Parser)]
struct Arguments {
    /// How long to go on causing faults
    #[arg(long, default_value_t = 60)]
    seconds: u64,
    /// Chooses the faults
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// The kampa binary [default: a debug build of this checkout]
    #[arg(long)]
    kampa: Option<PathBuf>,
    /// Cause only these faults
    #[arg(long, value_delimiter = ',')]
    faults: Vec<Fault>,
    /// Given by the run to itself, once it is in its namespaces: the binary, and Python
    #[arg(long, hide = true, num_args = 2)]
    inside: Vec<PathBuf>,
}

fn main() -> ExitCode {
    let Arguments { seconds, seed, kampa, faults, inside } = Arguments::parse();
    let folder = target_dir().join(format!("chaos/seed-{seed}"));
    let [kampa, python] = &inside[..] else { enter_namespaces(kampa, &folder) };
    assert_eq!(std::process::id(), 1, "the run changes routes and mounts, so they must be its own");

    let duration = Duration::from_secs(seconds);
    let mut run = Run::new(kampa, python, &folder, duration);
    let verdict = run.perform(faults::plan(seed, &faults, duration), duration);
    run.checker.tally.iter().for_each(|(what, times)| println!("{times:>9} {what}"));
    match &verdict {
        Ok(()) => println!("seed {seed}: every promise was kept"),
        Err((breach, detail)) => println!("seed {seed}: {breach:?}: {detail}"),
    }
    println!("The history and the logs are in {}", folder.display());
    if verdict.is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

/// Builds what the run needs, and starts it again where all its processes, mounts and packets end with it.
fn enter_namespaces(kampa: Option<PathBuf>, folder: &Path) -> ! {
    let kampa = kampa.unwrap_or_else(|| build_kampa(Profile::Dev)).canonicalize().expect("--kampa names a file");
    let _ = fs::remove_dir_all(folder);
    fs::create_dir_all(folder).unwrap();
    let python = clients::install(folder);

    let mut unshare = as_root("env");
    unshare.arg(format!("CARGO_TARGET_DIR={}", target_dir().display()));
    unshare.args(["unshare", "--net", "--pid", "--kill-child", "--mount-proc"]).arg(std::env::current_exe().unwrap());
    let error = unshare.args(std::env::args_os().skip(1)).arg("--inside").args([kampa, python]).exec();
    panic!("cannot run {unshare:?}: {error}")
}
