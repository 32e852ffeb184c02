//! What a dropped broker leaves behind. The test has a process to itself, so that it can count threads and files.

#![cfg(target_os = "linux")]

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

use kampa_broker::EmbeddedBroker;
use kampa_client::consumer::{Consumer, ConsumerConfig, Event, GroupConfig, Subscription};
use kampa_client::producer::{Message, Producer, ProducerConfig};
use kampa_client::{Client, Position};
use kampa_harness::soon;

fn listing(folder: &str) -> BTreeSet<PathBuf> {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect()
}

/// Drops a broker whose clients are still connected, and returns the folder that it had.
#[tokio::main(flavor = "current_thread")]
async fn drop_one_in_use() -> PathBuf {
    let broker = EmbeddedBroker::start().unwrap();
    let client = Client::connect(broker.address()).await.unwrap();
    let mut producer = Producer::new(client.clone(), ProducerConfig::default());
    producer.send("doors", Message::of(b"open")).await.unwrap();
    producer.flush().await.unwrap();
    let config = ConsumerConfig { reset: Some(Position::Earliest), ..ConsumerConfig::default() };
    let doors = Subscription::Topics(vec!["doors".into()]);
    let mut consumer = Consumer::subscribe(client, config, GroupConfig::new("guards"), doors);
    while !matches!(consumer.next().await.unwrap(), Event::Records(_)) {}

    let files = listing("/proc/self/fd").into_iter().filter_map(|link| fs::read_link(link).ok());
    let folder = files.map(|file| file.with_file_name("")).find(|folder| folder.join("doors-0").is_dir()).unwrap();
    drop(broker);
    folder
}

#[test]
fn a_broker_leaves_no_folder_thread_file_or_socket() {
    // tokio opens a pipe for signals with its first runtime, and keeps it.
    drop(tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap());
    let (threads, files) = (listing("/proc/self/task"), listing("/proc/self/fd"));

    assert!(!drop_one_in_use().exists());
    EmbeddedBroker::start_with([("log.dirs", "/dev/null/data")]).unwrap_err();

    assert_eq!(listing("/proc/self/fd"), files);
    // The kernel lists a thread for a moment after it has been joined.
    soon("the threads to leave the list", || (listing("/proc/self/task") == threads).then_some(()));
}
