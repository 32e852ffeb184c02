//! Folders that earlier builds have written open whole. `released/record.sh` adds one.

use std::process::Command;

use kampa_harness::{output_of, workspace_dir};

use crate::fixture::*;

#[test]
fn every_released_format_opens_with_its_records_and_offsets() {
    let released = std::fs::read_dir(workspace_dir().join("crates/kampa/tests/broker/released")).unwrap();
    let archives =
        released.map(|entry| entry.unwrap().path()).filter(|path| path.extension().is_some_and(|it| it == "gz"));
    let archives = Vec::from_iter(archives);
    assert!(!archives.is_empty());
    for archive in archives {
        // The commit is as old as the archive.
        let server = server("offsets.retention.minutes=2147483647");
        output_of(Command::new("tar").arg("-xzf").arg(&archive).arg("--no-same-owner").current_dir(server.folder()));
        let server = server.started();
        let mut broker = Broker { client: server.client(), server };
        assert_eq!(broker.append(&batch(&["four"])), 4, "{archive:?}");
        for stop in [Stop::Kill, Stop::Clean] {
            broker.restart(stop);
            let read = (1..5).map(|offset| values(&broker.read(TOPIC, 0, offset)).remove(0));
            assert_eq!(Vec::from_iter(read), ["one", "two", "three", "four"], "{archive:?}");
            assert_eq!((broker.list_offset(TOPIC, EARLIEST).offset, broker.committed().committed_offset), (1, 2));
            assert!(broker.describe("deleted").error_code.is_error());
        }
    }
}
