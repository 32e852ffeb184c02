//! Nodes that are set up wrongly say what is wrong, and harm nothing.

use std::fs;
use std::process::Command;

use kampa_harness::{Server, output_of, soon};

use crate::fixture::{TOPIC, assert_refuses, await_log, combined, create, folders, separate};
use crate::router::Router;

/// Whichever notices first stops, and may be gone before the other has asked it.
#[track_caller]
fn assert_one_refuses(nodes: &mut [Server], cause: &str) {
    let index = soon("a node to complain", || nodes.iter().position(|node| node.log().contains(cause)));
    assert!(!nodes[index].wait().success());
}

#[test]
fn a_broker_cannot_take_the_id_of_a_running_one() {
    let mut cluster = separate(1, 1).started();
    create(&cluster[0], TOPIC, &[&[1]], &[]);
    let mut router = Router::new(&cluster);
    router.append("before");

    let twin = cluster.add_broker();
    twin.configure("node.id=1");
    assert_refuses(twin, "node.id");
    router.append("after");
    assert_eq!(router.read(0, 2), ["before", "after"]);

    twin.configure("node.id=2");
    twin.start();
}

#[test]
fn a_broker_with_the_folder_of_another_cluster_stops_and_keeps_it() {
    let mut other = separate(1, 1).started();
    create(&other[0], TOPIC, &[&[1]], &[]);
    Router::new(&other).append("precious");
    assert!(other[0].stop().success());

    let mut cluster = separate(1, 1);
    cluster.controllers[0].launch();
    cluster[0].configure(&format!("log.dirs={}", other[0].data_dir().display()));
    assert_refuses(&mut cluster[0], "belongs to cluster");

    other.start();
    assert_eq!(Router::new(&other).read(0, 1), ["precious"]);
}

#[test]
fn a_broker_whose_controller_was_wiped_stops_and_keeps_its_records() {
    let mut cluster = separate(1, 1).started();
    create(&cluster[0], TOPIC, &[&[1]], &[]);
    cluster.controllers[0].kill();
    fs::remove_dir_all(cluster.controllers[0].data_dir()).unwrap();
    cluster.controllers[0].launch();

    assert!(!cluster[0].wait().success());
    assert!(cluster[0].log().contains("belongs to cluster"));
    assert_eq!(folders(&cluster[0], TOPIC), [0].into());
}

#[test]
fn new_voters_must_list_the_same_controllers() {
    let mut cluster = combined(3);
    let [first, second] = [0, 1].map(|index| cluster[index].controller_address());
    cluster[1].configure(&format!("controller.quorum.voters=1@{first},2@{second}"));
    cluster[0].launch();
    cluster[1].launch();
    assert_one_refuses(&mut cluster, "the same controller.quorum.voters");
}

#[test]
fn a_voter_says_whom_it_waits_for_and_can_be_stopped() {
    let mut cluster = combined(2);
    cluster[0].launch();
    await_log(&cluster[0], &format!("waiting for {}", cluster[1].controller_address()));
    assert!(cluster[0].stop().success());
}

#[test]
fn a_broker_says_whom_it_waits_for_and_can_be_stopped() {
    let mut cluster = separate(1, 1);
    cluster[0].launch();
    await_log(&cluster[0], &format!("the controllers at {}", cluster.controllers[0].controller_address()));
    assert!(cluster[0].stop().success());
}

#[test]
fn new_voters_cannot_share_an_id() {
    let mut cluster = combined(2);
    let addresses = Vec::from_iter(cluster.iter().map(Server::controller_address)).join(",");
    for node in cluster.nodes() {
        node.configure(&format!(
            "node.id=1\ncontroller.quorum.voters=\ncontroller.quorum.bootstrap.servers={addresses}"
        ));
        node.launch();
    }
    assert_one_refuses(&mut cluster, "has node.id 1; give each node its own");
}

#[test]
fn a_voter_with_the_folder_of_another_cluster_stops_and_keeps_it() {
    let mut other = combined(3).started();
    create(&other[2], TOPIC, &[&[3]], &[]);
    other.iter_mut().for_each(Server::kill);

    let mut cluster = combined(3).started();
    cluster[2].kill();
    cluster[2].configure(&format!("log.dirs={}", other[2].data_dir().display()));
    assert_refuses(&mut cluster[2], "belongs to cluster");
    assert_eq!(folders(&other[2], TOPIC), [0].into());

    create(&cluster[0], TOPIC, &[&[1, 2]], &[]);
    assert_eq!(Router::new(&cluster).append("unharmed"), 0);
}

#[test]
fn a_broker_that_lists_another_broker_as_its_controller_is_told() {
    let mut cluster = separate(1, 1).started();
    let wrong = cluster[0].address();
    let broker = cluster.add_broker();
    broker.configure(&format!("controller.quorum.voters=101@{wrong}"));
    broker.launch();
    await_log(broker, &format!("{wrong} is a broker's listener"));
}

#[test]
fn a_stray_controller_of_another_cluster_stops_no_broker() {
    let (stray, mut cluster) = (separate(1, 1).started(), separate(3, 1).started());
    let ours = Vec::from_iter(cluster.controllers.iter().map(Server::controller_address));
    let servers = [&*ours[0], &stray.controllers[0].controller_address(), &ours[1], &ours[2]].join(",");
    cluster[0].kill();
    cluster[0].configure(&format!("controller.quorum.voters=\ncontroller.quorum.bootstrap.servers={servers}"));
    cluster.start();
    create(&cluster[0], TOPIC, &[&[1]], &[]);
    assert_eq!(folders(&stray[0], TOPIC), [].into());
}

#[test]
fn metadata_from_a_backup_deletes_nothing() {
    let mut cluster = separate(1, 1).started();
    let (folder, data) = (cluster.controllers[0].folder().to_owned(), cluster.controllers[0].data_dir());
    output_of(Command::new("cp").args(["-a", "data", "backup"]).current_dir(&folder));
    for topic in [TOPIC, "second", "third"] {
        create(&cluster[0], topic, &[&[1]], &[]);
    }
    cluster.controllers[0].kill();
    fs::remove_dir_all(&data).unwrap();
    fs::rename(folder.join("backup"), data).unwrap();
    cluster.controllers[0].launch();
    assert!(!cluster[0].wait().success());
    assert!(cluster[0].log().contains("older than what this node has seen"));

    cluster.start();
    let mut names = fs::read_dir(cluster[0].data_dir()).unwrap().map(|entry| entry.unwrap().file_name());
    assert!(names.any(|name| name.to_str().is_some_and(|name| name.starts_with(TOPIC) && name.ends_with("-stray"))));
}

#[test]
fn a_copy_of_a_running_brokers_folder_or_of_its_address_is_refused() {
    let mut cluster = separate(1, 1).started();
    create(&cluster[0], TOPIC, &[&[1]], &[]);
    let (mut router, data, address) = (Router::new(&cluster), cluster[0].data_dir(), cluster[0].address());
    cluster.add_broker().configure("node.id=1");
    output_of(Command::new("cp").arg("-a").arg(data).arg(cluster[1].data_dir()));
    cluster.add_broker().configure(&format!("advertised.listeners=PLAINTEXT://{address}"));

    cluster[1..].iter_mut().for_each(Server::launch);
    for (copy, cause) in cluster[1..].iter_mut().zip(["already has the id 1", "broker 1 advertises the same address"]) {
        assert!(!copy.wait().success() && copy.log().contains(cause), "{cause}");
    }
    assert_eq!(router.append("unharmed"), 0);
}

#[test]
fn nodes_that_each_began_alone_say_that_they_are_no_cluster() {
    let mut cluster = combined(2);
    for node in cluster.nodes() {
        let file = fs::read_to_string(node.properties()).unwrap();
        node.configure("controller.quorum.voters=");
        node.start();
        node.kill();
        node.configure_anew(&file);
        node.launch();
    }
    await_log(&cluster[0], "the listed controllers belong to different clusters");
}
