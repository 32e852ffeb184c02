//! Nothing that was acknowledged is lost, repeated or reordered, whichever node fails and however.

use std::fs;
use std::process::Command;

use kampa_harness::{Cluster, Server, Signal, output_of, soon};

use crate::fixture::{TOPIC, combined, create, separate, zookeeper};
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

#[test]
fn each_node_is_stopped_in_turn() {
    survives(combined(3).started(), |node| assert!(node.stop().success()), Server::start);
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
    for harm in [roll_back, remove_folder] {
        let mut cluster = separate(1, 2).started();
        create(&cluster[0], TOPIC, &[&[1, 2]], &[("min.insync.replicas", "2")]);
        let mut router = Router::new(&cluster);
        router.append("old");
        assert!(cluster[0].stop().success());
        output_of(Command::new("cp").args(["-a", "data", "backup"]).current_dir(cluster[0].folder()));
        cluster.start();
        router.append("new");

        cluster.iter_mut().for_each(|broker| assert!(broker.stop().success()));
        harm(&cluster[0]);
        cluster[0].start();
        let leader = || Some(router.partitions(1, TOPIC)?[0].leader_id).filter(|&leader| leader != 2);
        assert_eq!(soon("broker 2 to be fenced", leader), -1);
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
