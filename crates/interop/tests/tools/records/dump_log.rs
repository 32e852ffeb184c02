//! `kafka-dump-log`.

use std::fs;

use kampa_interop::Broker;

use super::{consume, produce};
use crate::fixture::{compare, ours};

const TOOL: &str = "org.apache.kafka.tools.DumpLogSegments";
const FIRST: &str = "00000000000000000000";

#[test]
fn files_are_shown_as_by_kafkas_tool_and_damage_is_found() {
    let mut broker = Broker::start();
    broker.create_topic("t", 1, &[("index.interval.bytes", "50")]);
    let options = "--topic t --property parse.key=true --property parse.headers=true --property null.marker=N";
    for codec in ["none", "gzip", "zstd"] {
        produce(&broker, &format!("{options} --compression-codec {codec}"), "a:1,b:2\tk\t中文\nN\tN\tN\n").succeeded();
    }
    consume(&broker, "--topic t --group g --from-beginning --max-messages 6");
    broker.stop();

    let folder = broker.data_dir().join("t-0");
    let [log, index, times] = ["log", "index", "timeindex"].map(|kind| format!("{}/{FIRST}.{kind}", folder.display()));
    let offsets = broker.data_dir().join(format!("__consumer_offsets-3/{FIRST}.log"));
    let lines = [
        format!("{log},{index},{times},{}/00000000000000000006.snapshot --print-data-log", folder.display()),
        format!("{log},{index},{times} --deep-iteration --max-bytes 150 --index-sanity-check"),
        format!("{} --offsets-decoder --skip-record-metadata", offsets.display()),
    ];
    for line in lines {
        compare(&format!("{TOOL} --files {line}")).succeeded();
    }

    let metadata = broker.data_dir().join("kampa-metadata/log");
    let shown = ours(&format!("{TOOL} --cluster-metadata-decoder --files {}", metadata.display())).succeeded();
    assert!(shown.contains(r#"name: "t""#) && shown.contains(r#""index.interval.bytes": "50""#), "{shown}");
    ours(&format!("{TOOL} --cluster-metadata-decoder --files {log}")).failed_with("name kampa-metadata/log");

    let mut bytes = fs::read(&log).unwrap();
    bytes[70] ^= 1;
    fs::write(&log, &bytes[..bytes.len() - 5]).unwrap();
    let damaged = compare(&format!("{TOOL} --files {log}")).succeeded();
    assert!(damaged.contains("isvalid: false") && damaged.contains("invalid bytes at the end"));
    ours(&format!("{TOOL} --files {index} --verify-index-only")).failed_with("its segment has no such offset");
    compare(&format!("{TOOL} --files missing/{FIRST}.log")).failed_with("cannot read");
}
