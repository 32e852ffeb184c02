//! What Linux says of processes, and what it does to files.

use std::fs::{self, File};
use std::panic;
use std::path::{Path, PathBuf};
use std::time::Instant;

use kampa_harness::{Server, Signal};
use rustix::process::{Pid, getpid, kill_process};

/// The unit of the CPU times in `/proc`.
const TICKS_PER_SECOND: f64 = 100.0;

/// Fields of `/proc/PID/stat`, counted from the one after the process's name.
const PARENT: usize = 1;
const USER_TICKS: usize = 11;
const SYSTEM_TICKS: usize = 12;

pub(crate) fn cpu_seconds(server: &Server) -> f64 {
    let ticks = |field| stat(server.pid(), field).expect("the broker is running") as f64;
    (ticks(USER_TICKS) + ticks(SYSTEM_TICKS)) / TICKS_PER_SECOND
}

fn stat(pid: u32, field: usize) -> Option<i64> {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    stat.rsplit(')').next()?.split_whitespace().nth(field)?.parse().ok()
}

/// A release build aborts on a panic, so nothing drops the brokers, and they would spoil the next run's figures.
pub(crate) fn kill_children_on_panic() {
    let explain = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        explain(panic);
        let pids = entries(Path::new("/proc")).filter_map(|path| path.file_name()?.to_str()?.parse().ok());
        for child in pids.filter(|&pid| stat(pid, PARENT) == Some(getpid().as_raw_pid().into())) {
            let folder = fs::read_link(format!("/proc/{child}/cwd")).unwrap_or_default();
            if Pid::from_raw(child as i32).is_some_and(|child| kill_process(child, Signal::KILL).is_ok()) {
                eprintln!("Killed process {child}, which ran in {folder:?}");
            }
        }
    }));
}

pub(crate) fn seconds_of(work: impl FnOnce()) -> f64 {
    let started = Instant::now();
    work();
    started.elapsed().as_secs_f64()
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

#[cfg(test)]
mod tests {
    use std::os::unix::process::ExitStatusExt;
    use std::process::Command;

    use super::*;

    #[test]
    fn a_panic_kills_a_child_that_nothing_drops() {
        kill_children_on_panic();
        let mut child = Command::new("sleep").arg("30").spawn().unwrap();
        panic::catch_unwind(|| panic!("an event has failed")).unwrap_err();
        assert_eq!(child.wait().unwrap().signal(), Some(Signal::KILL.as_raw()));
    }
}
