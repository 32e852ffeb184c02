//! Guides as their readers type them, on the default ports. The steps are in `guides/`.

use std::fs;
use std::process::Command;

use kampa_harness::{output_of, target_dir};
use tempfile::TempDir;

use crate::fixture::kampa;

/// The guide has a network and process ids of its own, so its ports are free, and its daemons end with it.
fn follow(guide: &str) {
    let scratch = target_dir().join("tmp");
    fs::create_dir_all(&scratch).unwrap();
    let folder = TempDir::new_in(scratch).unwrap();
    let mut unshare = Command::new("unshare");
    unshare.args((output_of(Command::new("id").arg("-u")).trim() != "0").then_some("--map-root-user"));
    unshare.args(["--net", "--pid", "--kill-child", "--mount-proc", "python3", "-B"]);
    unshare.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/tools/guides/main.py"));
    output_of(unshare.arg(kampa()).arg(folder.path().canonicalize().unwrap()).arg(guide));
}

macro_rules! guides {
    ($($name:ident),+) => {$(
        #[test]
        fn $name() {
            follow(stringify!($name));
        }
    )+};
}

guides!(quickstart, operations, lifecycle, placement, offsets);
guides!(stock, stock_with_zookeeper, scripts, stopping, deletion);
