//! `kampa check`, which reads a stopped node's files and says what is wrong with them.

use std::path::{Path, PathBuf};

use kampa_quorum::Quorum;
use kampa_storage::{Checked, Finding, OsDisk, check_directory};

use crate::tool::BlockingTool;
use crate::{Call, Error, Result, failure, say};

/// Verify a stopped node's files, and change nothing. Exits with 1 unless all are sound.
#[derive(clap::Args)]
pub(crate) struct Check {
    /// Folders from log.dirs or metadata.log.dir
    #[arg(value_name = "DIR", required = true)]
    dirs: Vec<PathBuf>,
}

impl BlockingTool for Check {
    fn run(self, _: &Call) -> Result {
        let faults = self.dirs.iter().map(|dir| check(dir)).sum::<Result<usize>>()?;
        if faults == 0 { Ok(()) } else { Err(Error::Reported) }
    }
}

/// Returns the number of faults.
fn check(dir: &Path) -> Result<usize> {
    let mut findings = Vec::new();
    let checked = check_directory(&OsDisk, dir, &mut |finding| findings.push(finding));
    let checked = checked.map_err(|error| match error {
        kampa_storage::Error::Locked { .. } => {
            failure!("{dir:?} is locked, since its node is running; stop that first")
        }
        error => failure!("cannot check {dir:?}: {error}"),
    })?;
    let has_metadata = Quorum::exists_in(&OsDisk, dir).unwrap_or(true);
    if checked.is_none() && !has_metadata {
        let cause = if dir.exists() { "has no meta.properties" } else { "does not exist" };
        return Err(failure!("{dir:?} {cause}; name a folder from log.dirs, which holds the partitions' folders"));
    }
    findings.iter().try_for_each(explain)?;
    let in_metadata = kampa_quorum::check(&OsDisk, dir);
    for error in &in_metadata {
        say!("METADATA  {error}")?;
    }

    let faults = in_metadata.len() + findings.iter().filter(|it| !matches!(it, Finding::KeptAside(_))).count();
    let mut covered = Vec::from_iter(has_metadata.then(|| "the metadata log".to_owned()));
    if let Some(Checked { was_clean, logs, bytes }) = checked {
        covered.push(format!("{} with {}", count(logs as usize, "partition"), count(bytes as usize, "byte")));
        if !was_clean {
            say!("The node did not stop cleanly, so its next start checks what it wrote after its last checkpoint.")?;
        }
    }
    let verdict = if faults == 0 { "nothing is wrong".to_owned() } else { count(faults, "fault") };
    say!("Checked {} in {dir:?}: {verdict}.", covered.join(" and "))?;
    Ok(faults)
}

fn explain(finding: &Finding) -> Result {
    match finding {
        Finding::Records(damage) => say!(
            "RECORDS   {damage}.\n          Once started, the node fetches them from another replica, if there is one."
        ),
        Finding::Derived(path) => {
            say!("DERIVED   {path:?} is damaged or missing.\n          Once started, the node makes it again.")
        }
        Finding::Vanished(path) => say!(
            "VANISHED  {path:?} is gone.\n          Once started, the node fetches it from another replica, if there is one."
        ),
        Finding::Catalog { path, reason } => say!(
            "CATALOG   {path:?} is damaged: {reason}.\n          \
             The partitions cannot be checked without it. The next start checks them, and makes it again."
        ),
        Finding::Journal { path, reason } => say!(
            "JOURNAL   {path:?} is damaged: {reason}.\n          \
             Any partition here may lack its last records. Once started, the node fetches them from other replicas."
        ),
        Finding::KeptAside(path) => say!("KEPT      {path:?} has been set aside, and may be removed."),
    }
}

fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
