//! Starting, refusing to start, and stopping.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use kampa_harness::{Client, Server, Signal, soon};
use kampa_protocol::messages::metadata::MetadataRequest;

use crate::fixture::*;

/// Everything under a folder, with the bytes of each file.
fn contents(folder: &Path) -> BTreeMap<PathBuf, Option<Vec<u8>>> {
    let paths = fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| contents(&path).into_iter().chain([(path.clone(), fs::read(&path).ok())])).collect()
}

fn rewrite(server: &Server, edit: impl FnOnce(String) -> String) {
    fs::write(server.properties(), edit(fs::read_to_string(server.properties()).unwrap())).unwrap();
}

#[track_caller]
fn assert_refuses(server: &mut Server, folder: &Path, words: &[&str]) {
    let before = (folder.exists(), contents(folder));
    server.launch();
    assert_eq!(server.wait().code(), Some(1));
    assert!(words.iter().all(|word| server.log().contains(word)), "the message should have {words:?}");
    assert!(before == (folder.exists(), contents(folder)), "{folder:?} has been touched");
}

#[test]
fn a_bad_or_unsafe_setting_stops_the_start_and_says_where_it_is() {
    let cases = [
        ("num.partitions=many", "a whole number from 1"),
        ("compression.type=brotli", "zstd"),
        ("authorizer.class.name=org.example.Authorizer", "lacks"),
        ("listeners=SSL://127.0.0.1:0,CONTROLLER://127.0.0.1:0", "SSL"),
    ];
    for (setting, explanation) in cases {
        let mut server = server(setting);
        let (line, data) = (fs::read_to_string(server.properties()).unwrap().lines().count(), server.data_dir());
        assert_refuses(&mut server, &data, &[&format!("server.properties:{line}"), explanation]);
    }
}

#[test]
fn an_unknown_key_warns_and_suggests_the_nearest() {
    assert!(server("num.partitons=3").started().log().contains("did you mean num.partitions?"));
}

#[test]
fn a_taken_port_is_refused() {
    let (first, mut second) = (server("").started(), server(""));
    rewrite(&second, |text| text.replace(&second.address(), &first.address()));
    let data = second.data_dir();
    assert_refuses(&mut second, &data, &[&first.address(), "already in use"]);
}

#[test]
fn a_locked_folder_is_refused() {
    let first = server("").started();
    // Frozen, it keeps its lock and cannot be the one that writes.
    first.signal(Signal::STOP);
    let mut second = server(&format!("log.dirs={}", first.data_dir().display()));
    assert_refuses(&mut second, &first.data_dir(), &["another process"]);
}

#[test]
fn a_folder_of_apache_kafka_is_refused() {
    let mut server = server("");
    let data = server.data_dir();
    let files = [
        (
            "meta.properties",
            "version=1\nnode.id=1\ncluster.id=a2FtcGEtdGVzdC1jbHVzdA\ndirectory.id=a2FtcGEtdGVzdC1mb2xkZQ\n",
        ),
        ("__cluster_metadata-0/00000000000000000000.log", ""),
        ("orders-0/00000000000000000000.log", "precious"),
    ];
    for (name, text) in files {
        fs::create_dir_all(data.join(name).parent().unwrap()).unwrap();
        fs::write(data.join(name), text).unwrap();
    }
    assert_refuses(&mut server, &data, &["Apache Kafka"]);
}

#[test]
fn data_without_its_metadata_log_is_refused() {
    let Broker { mut server, .. } = Broker::with_topic(1, &[]);
    assert!(server.stop().success());
    rewrite(&server, |text| text + "metadata.log.dir=elsewhere\n");
    let data = server.data_dir();
    assert_refuses(&mut server, &data, &["no metadata log"]);
}

#[test]
fn the_keys_that_kafka_ships_start_without_a_warning() {
    let shipped = "inter.broker.listener.name=PLAINTEXT
        listener.security.protocol.map=CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,SSL:SSL,SASL_SSL:SASL_SSL
        num.network.threads=3
        num.io.threads=8
        num.recovery.threads.per.data.dir=2
        socket.send.buffer.bytes=102400
        socket.receive.buffer.bytes=102400
        socket.request.max.bytes=104857600
        share.coordinator.state.topic.replication.factor=1
        share.coordinator.state.topic.min.isr=1
        transaction.state.log.replication.factor=1
        transaction.state.log.min.isr=1
        log.retention.hours=168
        log.segment.bytes=1073741824
        log.retention.check.interval.ms=300000";
    for quorum in ["voters=1@", "bootstrap.servers="] {
        let server = server(shipped);
        rewrite(&server, |text| text.replace("voters=1@", quorum));
        assert!(!server.started().log().contains("WARN"), "{quorum}");
    }
}

#[test]
fn clients_are_sent_to_the_advertised_address_or_the_one_that_they_reached() {
    for advertised in [None, Some("broker.example:1234")] {
        let setting = advertised.map(|address| format!("advertised.listeners=PLAINTEXT://{address}"));
        let mut broker = Broker::start(&setting.unwrap_or_default());
        let listed = broker.call(12, &MetadataRequest::default()).brokers.remove(0);
        assert_eq!(format!("{}:{}", listed.host, listed.port), advertised.unwrap_or(&broker.server.address()));
    }
}

#[test]
fn either_signal_stops_the_broker_cleanly_with_a_client_connected() {
    let mut server = server("");
    for signal in [Signal::TERM, Signal::INT] {
        server.start();
        let mut client = server.client();
        assert!(client.lists_a_broker());
        server.signal(signal);
        assert_eq!(server.wait().code(), Some(0));
    }
    let log = server.log();
    assert!(log.contains(&server.address()) && log.contains("\"on disk\"") && !log.contains("unclean"));
}

#[test]
fn a_lone_node_starts_again_on_another_port() {
    let Broker { mut server, .. } = Broker::with_topic(1, &[]);
    for address in [server.controller_address(), server.address()] {
        server.kill();
        server.configure(&format!(
            "listeners=PLAINTEXT://{address}\ncontroller.listener.names=\ncontroller.quorum.voters="
        ));
        server.launch();
        soon("the new port to serve", || Client::connect(&address).ok()?.lists_a_broker().then_some(()));
    }
}
