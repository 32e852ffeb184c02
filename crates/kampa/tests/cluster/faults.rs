//! Nothing that was acknowledged is lost, repeated or reordered, whichever node fails and however.

use std::fs;
use std::os::unix::fs::symlink;
use std::process::Command;
use std::time::Duration;

use kampa_harness::{Client, Cluster, Server, Signal, output_of, requests, soon};
use kampa_protocol::ErrorCode;
use kampa_protocol::messages::metadata::MetadataRequest;

use crate::fixture::{BINARY, SETTINGS, TOPIC, await_log, combined, create, default, separate, zookeeper};
use crate::router::Router;
use crate::workload::Workload;

/// Takes each node away in turn. The active controller is among them: it moves only when its node is taken.
fn survives(mut cluster: Cluster, harm: impl Fn(&mut Server), heal: impl Fn(&mut Server)) {
    let mut workload = Workload::start(&cluster);
    for node in cluster.nodes() {
        harm(node);
        workload.await_progress();
        heal(node);
        workload.await_health();
    }
    workload.verify();
}

#[test]
fn each_node_is_killed_in_turn() {
    survives(combined(3).started(), Server::kill, Server::start);
}

#[test]
fn each_node_is_paused_in_turn() {
    survives(combined(3).started(), |node| node.signal(Signal::STOP), |node| node.signal(Signal::CONT));
}

/// With `KAMPA_EARLIER_BUILD`, the nodes begin on that binary, which makes this a rolling upgrade.
#[test]
fn each_node_is_stopped_in_turn() {
    let folder = tempfile::tempdir().unwrap();
    let link = folder.path().join("kampa");
    symlink(std::env::var_os("KAMPA_EARLIER_BUILD").unwrap_or(BINARY.into()), &link).unwrap();
    let cluster = Cluster::kampa(&link, 3, SETTINGS).started();
    fs::remove_file(&link).and_then(|()| symlink(BINARY, &link)).unwrap();
    survives(cluster, |node| assert!(node.stop().success()), Server::start);
}

#[test]
fn each_voter_loses_its_disk_in_turn() {
    let mut cluster = combined(3).started();
    let mut workload = Workload::start(&cluster);
    for index in 0..cluster.len() {
        cluster[index].kill();
        fs::remove_dir_all(cluster[index].data_dir()).unwrap();
        workload.await_progress();
        cluster.start();
        // Until then the quorum cannot spare another.
        let promotion = format!("controller {} has caught up, and now votes", index + 1);
        soon("the node to vote again", || cluster.iter().any(|node| node.log().contains(&promotion)).then_some(()));
        workload.await_health();
    }
    workload.verify();
}

#[test]
fn each_separate_controller_and_broker_is_killed_in_turn() {
    survives(separate(3, 3).started(), Server::kill, Server::launch);
}

#[test]
fn each_node_of_the_zookeeper_spelling_is_killed_in_turn() {
    survives(zookeeper(3, 3).started(), Server::kill, Server::launch);
}

#[test]
fn each_node_is_killed_in_turn_where_the_quorum_shares_the_brokers_ports() {
    let cluster = combined(3);
    let voters = Vec::from_iter((1..).zip(cluster.iter()).map(|(id, node)| format!("{id}@{}", node.address())));
    for node in cluster.iter() {
        let (voters, address) = (voters.join(","), node.address());
        node.configure(&format!(
            "controller.quorum.voters={voters}\nlisteners=PLAINTEXT://{address}\ncontroller.listener.names="
        ));
    }
    survives(cluster.started(), Server::kill, Server::start);
}

/// Ends every node at the same moment.
fn end_all(cluster: &mut Cluster, signal: Signal) {
    cluster.iter().for_each(|node| node.signal(signal));
    cluster.iter_mut().for_each(|node| assert_eq!(node.wait().success(), signal == Signal::TERM));
}

#[test]
fn every_broker_is_killed_at_once_and_the_first_to_return_is_empty() {
    let mut cluster = separate(1, 3).started();
    let mut workload = Workload::start(&cluster);
    for index in 0..cluster.len() {
        end_all(&mut cluster, Signal::KILL);
        fs::remove_dir_all(cluster[index].data_dir()).unwrap();
        cluster[index].start();
        cluster.start();
        workload.await_health();
    }
    workload.verify();
}

/// The first to return has its ids and a clean stop's mark, or all but the partition's folder.
#[test]
fn a_broker_that_returns_with_less_than_it_had_erases_nobody() {
    let roll_back: fn(&Server) = |broker| {
        fs::remove_dir_all(broker.data_dir()).unwrap();
        fs::rename(broker.folder().join("backup"), broker.data_dir()).unwrap();
    };
    let remove_folder = |broker: &Server| fs::remove_dir_all(broker.data_dir().join(format!("{TOPIC}-0"))).unwrap();
    for (harm, min_isr) in [(roll_back, "1"), (roll_back, "2"), (remove_folder, "1"), (remove_folder, "2")] {
        let mut cluster = separate(1, 2).started();
        create(&cluster[0], TOPIC, &[&[1, 2]], &[("min.insync.replicas", min_isr)]);
        let mut router = Router::new(&cluster);
        router.append("old");
        assert!(cluster[0].stop().success());
        output_of(Command::new("cp").args(["-a", "data", "backup"]).current_dir(cluster[0].folder()));
        cluster.start();
        router.await_isr(TOPIC, &[1, 2]);
        router.append("new");

        cluster.iter_mut().rev().for_each(|broker| assert!(broker.stop().success()));
        let mut controller = Client::connect(&cluster.controllers[0].controller_address()).unwrap();
        let no_topics = MetadataRequest { topics: Some(Vec::new()), ..default() };
        soon("both to be fenced", || controller.call(1, &no_topics).brokers.is_empty().then_some(()));
        harm(&cluster[0]);
        cluster[0].start();
        assert_eq!(soon("an answer", || router.partitions(1, TOPIC))[0].leader_id, -1);
        cluster.start();
        router.await_isr(TOPIC, &[1, 2]);
        assert_eq!(router.read(0, 2), ["old", "new"]);
    }
}

#[test]
fn every_node_ends_at_once() {
    let mut cluster = combined(3).started();
    let mut workload = Workload::start(&cluster);
    for signal in [Signal::KILL, Signal::TERM, Signal::KILL] {
        end_all(&mut cluster, signal);
        cluster.start();
        workload.await_health();
    }
    workload.verify();
}

#[test]
fn brokers_keep_serving_without_a_controller() {
    let mut cluster = separate(1, 3).started();
    let mut workload = Workload::start(&cluster);
    cluster.controllers[0].kill();
    workload.await_progress();

    // Only a controller can give the work of a dead broker to others.
    cluster[0].kill();
    cluster.controllers[0].launch();
    workload.await_progress();
    cluster.start();
    workload.await_health();
    workload.verify();
}

#[test]
fn a_controller_without_a_majority_stops_acting_as_one() {
    let mut cluster = separate(3, 1).started();
    let leader = cluster.quorum().leader_id as usize - 101;
    for follower in (0..3).filter(|&index| index != leader) {
        cluster.controllers[follower].kill();
    }
    await_log(&cluster[0], "waiting for a majority of the controllers");
    cluster.start();
    create(&cluster[0], TOPIC, &[&[1]], &[]);
}

#[test]
fn a_broker_whose_disk_hangs_loses_its_leaderships() {
    let mut cluster = separate(1, 2);
    // Only the journal is written in this way, and a new leader begins by journaling its epoch.
    let mut strace = Command::new("strace");
    strace.args(["--daemonize", "--follow-forks", "--seccomp-bpf", "--output=/dev/null", "--trace=pwritev2"]);
    strace.arg("--inject=pwritev2:delay_enter=20s");
    cluster[0].run_through(strace);
    cluster.start();
    create(&cluster[1], TOPIC, &[&[1, 2]], &[]);
    Router::new(&cluster).await_isr(TOPIC, &[2]);
}

#[test]
fn a_coordinator_gives_stable_offsets_only_once_its_followers_have_confirmed_it() {
    let cluster = combined(3).started();
    create(&cluster[0], TOPIC, &[&[1]], &[]);
    let mut router = Router::new(&cluster);
    router.commit("readers", 7);
    router.await_isr("__consumer_offsets", &[1, 2, 3]);
    let mut request = requests::committed("readers", TOPIC, 0);
    request.require_stable = true;
    let answers = |node: &Server| node.client().call(7, &request).error_code == ErrorCode::NONE;
    let coordinator = soon("a coordinator", || cluster.iter().position(answers));

    let others = || cluster.iter().enumerate().filter(|&(index, _)| index != coordinator).map(|(_, node)| node);
    others().for_each(|node| node.signal(Signal::STOP));
    let mut client = cluster[coordinator].client();
    client.stream().set_read_timeout(Some(Duration::from_millis(500))).unwrap();
    assert!(!client.try_call(7, &request).is_ok_and(|response| response.error_code == ErrorCode::NONE));
    others().for_each(|node| node.signal(Signal::CONT));
    assert_eq!(router.committed("readers"), 7);
}
