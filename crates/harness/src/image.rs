//! An ext4 filesystem in a file, which holds only what the kernel has sent to the device.

use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::{output_of, soon, target_dir};
use rustix::fs::{major, minor};
use rustix::process::{getegid, geteuid};
use tempfile::TempDir;

/// A mounted image. Dropping it unmounts it, which also detaches its loop device, and removes the file.
pub struct Image {
    folder: TempDir,
}

impl Image {
    /// An empty filesystem on a device of this size.
    pub fn format(bytes: u64) -> Self {
        Self::mount(|file| {
            File::create(file).unwrap().set_len(bytes).unwrap();
            // Left lazy, the kernel would go on formatting while the test runs.
            let owner = format!("{}:{}", geteuid().as_raw(), getegid().as_raw());
            let options = format!("lazy_itable_init=0,lazy_journal_init=0,root_owner={owner}");
            output_of(as_root("mkfs.ext4").args(["-q", "-m", "0", "-b", "4096", "-E", &options]).arg(file));
        })
    }

    /// What a machine would find on this device after losing power now.
    pub fn after_power_cut(&self) -> Self {
        Self::mount(|file| {
            // A copy that overlaps a write may mix two moments, which no power cut does.
            soon("the device to be quiet for a whole copy", || {
                let before = self.writes_if_idle()?;
                output_of(Command::new("cp").arg("--sparse=always").arg(self.folder.path().join("image")).arg(file));
                (self.writes_if_idle()? == before).then_some(())
            });
        })
    }

    /// Makes every write wait, as on a disk that has hung, or lets them go on.
    pub fn set_frozen(&self, is_frozen: bool) {
        output_of(as_root("fsfreeze").arg(if is_frozen { "--freeze" } else { "--unfreeze" }).arg(self.root()));
    }

    /// Where it is mounted.
    pub fn root(&self) -> PathBuf {
        self.folder.path().join("root")
    }

    fn mount(fill: impl FnOnce(&Path)) -> Self {
        let scratch = target_dir().join("tmp");
        fs::create_dir_all(&scratch).unwrap();
        let folder = TempDir::new_in(scratch).unwrap();
        let (file, root) = (folder.path().join("image"), folder.path().join("root"));
        fill(&file);
        fs::create_dir(&root).unwrap();
        // Without the periodic commit, a missing sync cannot be made up for by luck.
        output_of(as_root("mount").args(["-o", "loop,commit=600"]).arg(file).arg(root));
        Self { folder }
    }

    /// How many writes the device has completed, unless it has a request in flight.
    fn writes_if_idle(&self) -> Option<u64> {
        let device = fs::metadata(self.root()).unwrap().dev();
        let stat = fs::read_to_string(format!("/sys/dev/block/{}:{}/stat", major(device), minor(device))).unwrap();
        let fields: Vec<u64> = stat.split_whitespace().map(|field| field.parse().unwrap()).collect();
        let (writes, in_flight) = (fields[4], fields[8]);
        (in_flight == 0).then_some(writes)
    }
}

impl Drop for Image {
    fn drop(&mut self) {
        // This fails unless it is frozen.
        let _ = as_root("fsfreeze").arg("--unfreeze").arg(self.root()).output();
        // Lazily, so that it goes even if something still has a file open.
        let status = as_root("umount").arg("--lazy").arg(self.root()).status();
        let unmounted = status.is_ok_and(|status| status.success());
        assert!(unmounted || std::thread::panicking(), "cannot unmount {:?}", self.root());
    }
}

/// A command that runs as root, through `sudo` if it must.
pub fn as_root(program: &str) -> Command {
    if geteuid().is_root() {
        return Command::new(program);
    }
    let may_sudo = Command::new("sudo").args(["-n", "true"]).status().is_ok_and(|status| status.success());
    assert!(may_sudo, "this test mounts a filesystem, so run it as root or where sudo asks for no password");
    let mut sudo = Command::new("sudo");
    sudo.args(["-n", program]);
    sudo
}
