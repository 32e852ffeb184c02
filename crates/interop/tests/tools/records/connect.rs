//! `connect-standalone`, from its stock files.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;
use std::process::Command;

use kampa_harness::{Port, Signal, soon};
use kampa_interop::{Broker, Program, kafka_connect_standalone};

use super::{consume, numbered, produce, wait_for};
use crate::fixture::{Ran, subcommand};

const STOCK: [&str; 2] = ["config/connect-file-source.properties", "config/connect-file-sink.properties"];

/// A broker, with an installation in its folder.
struct Site(Broker);

impl Site {
    fn new(worker_settings: &str) -> Self {
        let site = Self(Broker::start());
        subcommand(&format!("init {}", site.0.folder().display())).succeeded();
        let settings = format!("bootstrap.servers={}\n{worker_settings}\n", site.0.address());
        site.append("config/connect-standalone.properties", &settings);
        site
    }

    fn append(&self, name: impl AsRef<Path>, text: &str) {
        let mut file = File::options().create(true).append(true).open(self.0.folder().join(name)).unwrap();
        file.write_all(text.as_bytes()).unwrap();
    }

    fn start(&self, connectors: &[&str]) -> Program {
        self.start_with(Command::new(self.0.folder().join("bin/connect-standalone.sh")), connectors)
    }

    fn start_with(&self, mut command: Command, connectors: &[&str]) -> Program {
        Program::start(
            command.arg("config/connect-standalone.properties").args(connectors).current_dir(self.0.folder()),
            "",
        )
    }

    /// The sink's file, once it ends with `last`.
    #[track_caller]
    fn sunk(&self, last: &str) -> String {
        soon(last, || {
            fs::read_to_string(self.0.folder().join("test.sink.txt")).ok().filter(|text| text.ends_with(last))
        })
    }
}

#[test]
fn a_file_is_copied_as_it_grows_and_a_restart_resumes_at_the_right_byte() {
    let site = Site::new("");
    let worker = site.start(&STOCK);
    wait_for(&worker, "Waiting for \"test.txt\"");
    site.append("test.txt", "中文\r\n\"quoted\"\n半");
    site.sunk("\"quoted\"\n");
    Ran::of(site.start(&STOCK)).failed_with("another worker");
    worker.signal(Signal::TERM);
    assert_eq!(Ran::of(worker).status, Some(143));

    site.append("test.txt", "行\n");
    let _worker = site.start(&STOCK);
    assert_eq!(site.sunk("行\n"), "中文\n\"quoted\"\n半行\n");
}

#[test]
fn the_stock_files_give_the_same_records_and_copy_as_with_kafkas_worker() {
    let rest = Port::reserve();
    let for_kafka = format!("listeners=http://127.0.0.1:{}", rest.number());
    let fields = r#"[{"field":"n","type":"int32"},{"field":"l","type":"array","items":{"type":"string"}}]"#;
    let structure = format!(r#"{{"schema":{{"type":"struct","fields":{fields}}},"payload":{{"l":["a","b"],"n":1}}}}"#);
    let [ours, kafkas] = [false, true].map(|is_kafkas| {
        let site = Site::new(&for_kafka);
        produce(&site.0, "--topic connect-test", &structure).succeeded();
        site.append("test.txt", "中文\r\n\n\"a\"\t\\/\u{1}\nlast\nunfinished");
        let _worker = if is_kafkas { site.start_with(kafka_connect_standalone(), &STOCK) } else { site.start(&STOCK) };
        (
            site.sunk("last\n"),
            consume(&site.0, "--topic connect-test --from-beginning --max-messages 5 --property print.key=true"),
        )
    });
    assert_eq!(ours, kafkas);
}

#[test]
fn crashes_lose_no_line() {
    const EACH: usize = 20_000;
    // A static member takes its partitions back at once, where another would wait for the dead one's session to end.
    let site = Site::new("offset.flush.interval.ms=5\nconsumer.group.instance.id=only\nproducer.batch.size=4000");
    for round in 0..4 {
        site.append("test.txt", &numbered(round * EACH..(round + 1) * EACH));
        let size = || fs::metadata(site.0.folder().join("test.sink.txt")).map_or(0, |file| file.len());
        let (before, _worker) = (size(), site.start(&STOCK));
        soon("the copy to be under way", || (size() > before).then_some(()));
    }
    site.append("test.txt", "end\n");
    let _worker = site.start(&STOCK);
    let sunk = site.sunk("end\n");
    let lines: std::collections::BTreeSet<_> = sunk.lines().collect();
    assert_eq!(numbered(0..4 * EACH).lines().find(|line| !lines.contains(line)), None);
}

#[test]
fn a_record_that_cannot_be_converted_stops_the_sink_unless_that_is_tolerated() {
    let site = Site::new("value.converter.schemas.enable=false");
    produce(&site.0, "--topic connect-test", "{\"a\":[1,2]}\nplain\n\"last\"\n").succeeded();
    Ran::of(site.start(&STOCK[1..])).failed_with("cannot convert offset 1 of connect-test-0");
    let config = r#""connector.class": "FileStreamSink", "topics.regex": "conn.*", "file": "test.sink.txt""#;
    let json = format!(
        "\u{feff}{{\"name\": \"local-file-sink\",\r\n\"config\": {{{config}, \"errors.tolerance\": \"all\"}}}}"
    );
    site.append("sink.json", &json);
    let _worker = site.start(&["sink.json"]);
    assert_eq!(site.sunk("last\n"), "{a=[1, 2]}\nlast\n");
}

#[test]
fn mistakes_get_their_cause() {
    let site = Site::new("");
    let cases = [
        ("connector.class=io.debezium.connector.mysql.MySqlConnector", "Kafka's own Connect worker runs any connector"),
        ("connector.class=FileStreamSource\ntopic=t\nproducer.override.security.protocol=SSL", "write PLAINTEXT"),
        ("connector.class=FileStreamSource\nfiel=x", "did you mean file?"),
        ("connector.class=FileStreamSource", "topic has no value"),
        ("connector.class=FileStreamSource\ntopic=t\nvalue.converter=AvroConverter", "has JsonConverter"),
        ("connector.class=FileStreamSource\ntopic=t\nfile=config", "cannot read \"config\""),
        ("connector.class=FileStreamSink\ntopics=t\nfile=nowhere/out", "cannot open \"nowhere/out\""),
    ];
    for (number, (settings, cause)) in cases.into_iter().enumerate() {
        let name = format!("{number}.properties");
        site.append(&name, &format!("name=wrong\n{settings}"));
        Ran::of(site.start(&[&name])).failed_with(cause);
    }
    site.append("sink.conf", "name=wrong\nconnector.class=Other");
    Ran::of(site.start(&["sink.conf"])).failed_with("error: sink.conf:2: connector.class");
    site.append("sink.json", "// A sink.\n{}");
    Ran::of(site.start(&["sink.json"])).failed_with("is not valid JSON");
    let mut kafkas = kafka_connect_standalone();
    let kafkas = Ran::of(Program::start(kafkas.args(["missing.properties", STOCK[0]]), ""));
    subcommand(&format!("connect-standalone missing.properties {}", STOCK[0])).fails_as(kafkas, 2);
    Ran::of(site.start(&[STOCK[0], STOCK[0]])).failed_with("two connectors are named local-file-source");
    site.append("shown.properties", "name=shown\nconnector.class=FileStreamSink\ntopics=t");
    Ran::of(site.start(&["--daemon", "shown.properties"])).failed_with("a daemon has no standard output");
    let swapped = format!("connect-standalone {} worker.properties", site.0.folder().join(STOCK[0]).display());
    subcommand(&swapped).failed_with("the worker's file goes first");
    site.append("config/connect-standalone.properties", "consumer.security.protocol=SSL");
    Ran::of(site.start(&STOCK)).failed_with("write PLAINTEXT");
}

#[test]
fn a_connector_can_have_a_cluster_of_its_own() {
    let (site, other) = (Site::new(""), Broker::start());
    produce(&other, "--topic connect-test", "elsewhere\n").succeeded();
    let settings = format!("value.converter=StringConverter\nconsumer.override.bootstrap.servers={}", other.address());
    site.append(STOCK[1], &format!("\n{settings}"));
    let _worker = site.start(&STOCK[1..]);
    site.sunk("elsewhere\n");
}

#[test]
fn a_closed_pipe_ends_the_worker_quietly_and_commits_nothing_unwritten() {
    let (site, (reader, closed)) = (Site::new(""), std::io::pipe().unwrap());
    drop(reader);
    site.append("test.txt", "line\n");
    site.append("shown.properties", "name=shown\nconnector.class=FileStreamSink\ntopics=connect-test");
    let mut worker = Command::new(site.0.folder().join("bin/connect-standalone.sh"));
    worker.args(["config/connect-standalone.properties", STOCK[0], "shown.properties"]);
    let output = worker.current_dir(site.0.folder()).stdout(closed).output().unwrap();
    assert!(output.status.success() && !String::from_utf8_lossy(&output.stderr).contains("ERROR"), "{output:?}");
    assert!(site.0.committed("connect-shown", "connect-test", 0).is_none_or(|offset| offset.0 == 0));
}
