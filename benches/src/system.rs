//! What Linux says of processes, and what it does to files.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::Instant;

use kampa_harness::Server;

/// The unit of the CPU times in `/proc`.
const TICKS_PER_SECOND: f64 = 100.0;

pub(crate) fn cpu_seconds(server: &Server) -> f64 {
    let stat = fs::read_to_string(format!("/proc/{}/stat", server.pid())).expect("the broker is running");
    let user_and_system = stat.rsplit(')').next().unwrap_or_default().split_whitespace().skip(11).take(2);
    user_and_system.filter_map(|ticks| ticks.parse::<f64>().ok()).sum::<f64>() / TICKS_PER_SECOND
}

pub(crate) fn seconds_of(work: impl FnOnce()) -> f64 {
    let started = Instant::now();
    work();
    started.elapsed().as_secs_f64()
}

pub(crate) fn mebibytes(server: &Server, field: &str) -> f64 {
    let status = fs::read_to_string(format!("/proc/{}/status", server.pid())).expect("the broker is running");
    let kibibytes = status.lines().find_map(|line| line.strip_prefix(field)?.split_whitespace().next()?.parse().ok());
    kibibytes.map(|kibibytes: f64| kibibytes / 1024.0).expect("Linux reports resident memory")
}

pub(crate) fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

/// Drops every partition's files from the page cache.
pub(crate) fn evict(data_dir: &Path) {
    rustix::fs::sync();
    for file in entries(data_dir).flat_map(|partition| entries(&partition)).filter_map(|path| File::open(path).ok()) {
        rustix::fs::fadvise(file, 0, None, rustix::fs::Advice::DontNeed).expect("the kernel takes advice");
    }
}
