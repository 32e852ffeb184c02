//! Floods of connections, clients that stall, and running out of file descriptors.

use std::fs;
use std::io::{ErrorKind, Read, Write};
use std::process::Command;

use kampa_harness::{Client, Server, output_of, requests, soon};
use kampa_protocol::ErrorCode;
use kampa_protocol::messages::create_topics::CreateTopicsRequest;
use kampa_protocol::messages::fetch::FetchRequest;
use kampa_protocol::messages::metadata::MetadataRequest;

use crate::fixture::*;

const SMALLEST_BUDGET: &str = "memory.budget.bytes=33554432";
const STORAGE_WAITS: &str = "storage is waiting for a file descriptor";

/// A broker that may have 256 descriptors, once it has raised its soft limit.
fn with_few_descriptors(settings: &str) -> Broker {
    let (mut server, mut prlimit) = (server(settings), Command::new("prlimit"));
    prlimit.arg("--nofile=64:256");
    server.run_through(prlimit);
    server.start();
    Broker { client: server.client(), server }
}

fn await_log(server: &Server, text: &str) {
    soon(&format!("the log to say {text:?}"), || server.log().contains(text).then_some(()));
}

fn deleted_files_held(server: &Server) -> usize {
    let open = fs::read_dir(format!("/proc/{}/fd", server.pid())).unwrap();
    let paths = open.filter_map(|entry| fs::read_link(entry.ok()?.path()).ok());
    paths.filter(|path| path.to_string_lossy().ends_with("(deleted)")).count()
}

/// A client that has sent the size of a request, and no more.
fn claiming(server: &Server, size: u32) -> Client {
    let mut client = server.client();
    client.stream().write_all(&[&size.to_be_bytes()[..], &[0; 2]].concat()).unwrap();
    client
}

/// A client that asks for far more than its socket holds, and reads none of it.
fn not_reading(server: &Server, request: &FetchRequest) -> Client {
    let mut client = server.client();
    (0..20).for_each(|_| _ = client.send(12, request).unwrap());
    client.stream().peek(&mut [0]).unwrap();
    client
}

#[test]
fn a_flood_of_connections_leaves_storage_and_earlier_clients_alone() {
    let mut broker = with_few_descriptors("socket.listen.backlog.size=1000");
    assert!(broker.client.lists_a_broker());
    let mut flood = Vec::from_iter((0..400).map(|_| broker.server.client()));
    assert!(is_closed(&mut flood[300]), "those that have waited longest make way");

    broker.create(TOPIC, 300, &[]);
    let records = batch(&[[7; 300_000]]);
    for partition in (0..300).step_by(3) {
        assert_eq!(broker.offer(TOPIC, partition, &records), Ok(0));
    }
    let log = broker.server.log();
    assert_eq!(log.matches("file descriptors for, so new ones wait or are closed; raise `ulimit -n`").count(), 1);
    assert!(!log.contains(STORAGE_WAITS));

    drop(flood);
    assert!(broker.server.client().has_a_record(TOPIC));
}

#[test]
fn storage_outlasts_a_process_with_no_descriptor_at_all() {
    let mut broker = with_few_descriptors("");
    let pid = broker.server.pid().to_string();
    let limit = |soft: u32| output_of(Command::new("prlimit").args(["--pid", &pid, &format!("--nofile={soft}:")]));
    assert!(broker.client.lists_a_broker());
    limit(3);
    let asked = broker.client.send(7, &requests::create_topic(TOPIC, 1, &[])).unwrap();
    await_log(&broker.server, STORAGE_WAITS);
    let mut newcomer = broker.server.client();
    await_log(&broker.server, "no descriptor or memory for another connection");

    limit(256);
    assert_eq!(broker.client.receive::<CreateTopicsRequest>(7, asked).unwrap().topics[0].error_code, ErrorCode::NONE);
    broker.append(&batch(&["kept"]));
    assert!(newcomer.has_a_record(TOPIC));
}

#[test]
fn a_client_past_max_connections_waits_for_another_to_leave() {
    let mut broker = Broker::start("max.connections=1");
    assert!(broker.client.lists_a_broker());
    let mut second = broker.server.client();
    let asked = second.send(1, &MetadataRequest::default()).unwrap();
    await_log(&broker.server, "raise max.connections");
    assert!(broker.client.lists_a_broker());
    second.stream().set_nonblocking(true).unwrap();
    assert_eq!(second.stream().read(&mut [0]).unwrap_err().kind(), ErrorKind::WouldBlock);
    second.stream().set_nonblocking(false).unwrap();

    drop(broker.client);
    assert_eq!(second.receive::<MetadataRequest>(1, asked).unwrap().brokers.len(), 1);
}

#[test]
fn a_client_that_falls_silent_is_closed_wherever_it_stops() {
    let mut broker = Broker::with_topic(1, &[]);
    broker.append(&batch(&[vec![7; 1_000_000]]));
    broker.server.configure("connections.max.idle.ms=1000");
    broker.restart(Stop::Clean);
    let Broker { server, mut client } = broker;
    assert!(client.lists_a_broker());
    let silent = [server.client(), client, claiming(&server, 100), claiming(&server, 1 << 20)];
    let _reader = not_reading(&server, &requests::fetch(TOPIC, &[(0, 0)]));

    let mut broker = Broker { client: server.client(), server };
    assert_eq!(broker.delete(TOPIC), ErrorCode::NONE);
    assert!(silent.into_iter().all(|mut client| is_closed(&mut client)));
    soon("the deleted segment to be let go", || (deleted_files_held(&broker.server) == 0).then_some(()));
}

#[test]
fn senders_that_stall_stay_within_the_budget_and_hold_nobody_up() {
    let mut broker = Broker::start(SMALLEST_BUDGET);
    broker.create(TOPIC, 1, &[]);
    let records = batch(&[[7; 100_000]]);
    broker.append(&records);
    let before = broker.server.mebibytes("RssAnon:");

    // Each sends as much as the broker and the kernel will take, of three quarters of its request.
    let mut senders = Vec::from_iter((0..100).map(|_| (claiming(&broker.server, 4 << 20), 3 << 20)));
    senders.iter_mut().for_each(|(client, _)| client.stream().set_nonblocking(true).unwrap());
    let (filler, mut peak) = (vec![0; 3 << 20], before);
    soon("a sender to be closed", || {
        peak = peak.max(broker.server.mebibytes("RssAnon:"));
        let has_failed = |(client, left): &mut (Client, usize)| {
            *left -= client.stream().write(&filler[..*left]).unwrap_or(0);
            is_closed(client)
        };
        senders.iter_mut().any(has_failed).then_some(())
    });
    assert!(peak - before < 16.0, "it has grown from {before} to {peak} MiB");
    assert_eq!(broker.append(&records), 1);
    // One at a time, they would take minutes to go.
    soon("nearly all to be closed", || {
        senders.retain_mut(|(client, _)| !is_closed(client));
        (senders.len() < 5).then_some(())
    });
    assert_eq!(broker.server.log().matches("raise memory.budget.bytes").count(), 1);
}

#[test]
fn a_request_that_could_never_fit_the_budget_is_refused_at_once() {
    let broker = Broker::start(SMALLEST_BUDGET);
    assert!(is_closed(&mut claiming(&broker.server, (4 << 20) + 1)));
    await_log(&broker.server, "send smaller ones, or raise memory.budget.bytes");
}

#[test]
fn consumers_that_stop_reading_are_closed_before_their_files_run_the_broker_out() {
    const PARTITIONS: i32 = 200;
    let mut broker = with_few_descriptors("socket.send.buffer.bytes=4096");
    broker.create(TOPIC, PARTITIONS, &[]);
    let records = batch(&[[7; 40_000]]);
    (0..PARTITIONS).for_each(|partition| assert_eq!(broker.offer(TOPIC, partition, &records), Ok(0)));
    // Now every record comes from its file.
    broker.restart(Stop::Clean);
    let from = |first: i32| requests::fetch(TOPIC, &Vec::from_iter((first..PARTITIONS).map(|it| (it, 0))));
    let _stalled = Vec::from_iter((0..12).map(|number| not_reading(&broker.server, &from(number * 10))));

    for partition in 0..4 {
        assert_eq!(requests::records_of(&broker.read(TOPIC, partition, 0)).len(), 1);
    }
    await_log(&broker.server, "clients that have stopped reading are closed");
    assert_eq!(broker.delete(TOPIC), ErrorCode::NONE);
    soon("most deleted segments to be let go", || (deleted_files_held(&broker.server) < 12).then_some(()));
    assert!(!broker.server.log().contains(STORAGE_WAITS));
}
