//! A data directory outlives a power cut, however its creation was interrupted.

use std::path::Path;

use kampa_storage::disk::{Disk, Fault, SimDisk, create_dirs};

#[test]
fn folders_that_a_killed_process_left_unsynced_are_made_durable() {
    let path = Path::new("/data/a/b");
    for (seed, calls) in (0..20).flat_map(|seed| (0..10).map(move |calls| (seed, calls))) {
        let killed = SimDisk::new(seed);
        killed.fail_after(calls, Fault::Halt);
        let _ = create_dirs(&killed, path);

        let disk = killed.restart();
        create_dirs(&disk, path).unwrap();
        assert!(disk.reboot().list(path).is_ok(), "seed {seed}, killed after {calls} calls");
    }
}
