//! Building the programs in `drivers/`, with their pinned dependencies, below `target/`.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use kampa_harness::{output_of, target_dir};

/// The folder in which the shell command `build` has been run on a copy of `drivers/NAME`.
///
/// It runs again only when it or a source has changed.
pub(crate) fn installed(name: &str, build: &str) -> PathBuf {
    let sources = Path::new(env!("CARGO_MANIFEST_DIR")).join("drivers").join(name);
    let home = target_dir().join("interop").join(name);
    install(&sources, &home, build).unwrap_or_else(|error| panic!("cannot install into {home:?}: {error}"));
    home
}

fn install(sources: &Path, home: &Path, build: &str) -> io::Result<()> {
    fs::create_dir_all(home)?;
    let lock = File::create(home.with_extension("lock"))?;
    lock.lock()?;

    let files = files_in(sources)?;
    let receipt = home.join("built-with");
    let holds = |path: &Path, expected: &[u8]| fs::read(path).is_ok_and(|found| found == expected);
    if holds(&receipt, build.as_bytes()) && files.iter().all(|(name, bytes)| holds(&home.join(name), bytes)) {
        return Ok(());
    }

    fs::remove_dir_all(home)?;
    fs::create_dir(home)?;
    for (name, bytes) in files {
        fs::write(home.join(name), bytes)?;
    }
    output_of(Command::new("sh").args(["-c", build]).current_dir(home));
    fs::write(receipt, build)
}

/// Leaves out folders, which only an editor's or a linter's caches would be.
fn files_in(folder: &Path) -> io::Result<BTreeMap<OsString, Vec<u8>>> {
    let mut files = BTreeMap::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        if entry.file_type()?.is_file() {
            files.insert(entry.file_name(), fs::read(entry.path())?);
        }
    }
    Ok(files)
}
