//! Controllers whose files are damaged, restored or lost. The commands are those of `docs/backup.md`.

use std::fs;
use std::path::Path;
use std::process::Command;

use kampa_harness::{Cluster, Server, output_of, soon, workspace_dir};
use kampa_protocol::Uuid;

use crate::fixture::{BINARY, TOPIC, assert_refuses, await_log, combined, create, offer, produce, separate};
use crate::router::Router;
use crate::workload::{Workload, producer_id};

pub(crate) const RESTORES: [fn(&mut Server); 2] = [restore, restore_image];

/// Runs the manual's first line that has `words`, in a node's folder.
#[track_caller]
fn run_documented(node: &Server, words: &str) -> String {
    let manual = fs::read_to_string(workspace_dir().join("docs/backup.md")).unwrap();
    let blocks = manual.split("```").skip(1).step_by(2);
    let line = blocks.flat_map(str::lines).find(|line| line.contains(words)).expect("the manual has the command");
    let script = format!("kampa() {{ '{BINARY}' \"$@\"; }}; {}", line.replace("localhost:9092", &node.address()));
    output_of(Command::new("sh").args(["-c", &script]).current_dir(node.folder()))
}

pub(crate) fn back_up(node: &mut Server) {
    assert!(node.stop().success());
    run_documented(node, "tar -czf");
}

fn kill_if_running(node: &mut Server) {
    if node.is_running() {
        node.kill();
    }
}

fn restore(node: &mut Server) {
    kill_if_running(node);
    run_documented(node, "tar -xzf");
}

/// As from an image of the disk: the folders stay the same, so nothing on the node shows what has happened.
fn restore_image(node: &mut Server) {
    kill_if_running(node);
    let script = "find data -mindepth 1 ! -name kampa-metadata -delete && tar -xzf backup.tar.gz";
    output_of(Command::new("sh").args(["-c", script]).current_dir(node.folder()));
}

fn wipe(node: &mut Server) {
    kill_if_running(node);
    fs::remove_dir_all(node.data_dir()).unwrap();
}

fn metadata_file(node: &Server, name: &str) -> std::path::PathBuf {
    node.data_dir().join("kampa-metadata").join(name)
}

/// The ids of the voters' folders, once there are so many and all of them have caught up.
#[track_caller]
fn await_voters(cluster: &Cluster, count: usize) -> Vec<Uuid> {
    soon("the voters to catch up", || {
        let quorum = cluster.quorum();
        let voters = &quorum.current_voters;
        (voters.len() == count && voters.iter().all(|voter| voter.log_end_offset >= quorum.high_watermark))
            .then(|| voters.iter().map(|voter| voter.replica_directory_id).collect())
    })
}

#[track_caller]
fn await_new_voter(cluster: &Cluster, before: &[Uuid], index: usize) {
    soon("the node to vote as a new one", || {
        (await_voters(cluster, before.len())[index] != before[index]).then_some(())
    });
}

/// The size of the records that a broker has set aside of a topic.
fn stray_bytes(broker: &Server, topic: &str) -> u64 {
    let is_stray = |path: &Path| path.to_str().is_some_and(|path| path.contains(topic) && path.ends_with("-stray"));
    let strays = fs::read_dir(broker.data_dir()).unwrap().map(|it| it.unwrap().path()).filter(|path| is_stray(path));
    strays.map(|folder| fs::metadata(folder.join(format!("{:020}.log", 0))).unwrap().len()).sum()
}

#[test]
fn each_voter_is_damaged_in_turn_and_keeps_the_file_aside() {
    let mut cluster = combined(3).started();
    let mut workload = Workload::start(&cluster);
    for index in 0..3 {
        let (before, path) = (await_voters(&cluster, 3), metadata_file(&cluster[index], "log"));
        if index == 0 {
            cluster[index].kill()
        } else {
            assert!(cluster[index].stop().success())
        }
        let mut log = fs::read(&path).unwrap();
        let middle = log.len() / 2;
        if index == 1 {
            log.truncate(middle)
        } else {
            log[middle] ^= 1
        }
        fs::write(&path, &log).unwrap();

        cluster.start();
        await_new_voter(&cluster, &before, index);
        assert!(cluster[index].log().contains("log\" is damaged"));
        assert_eq!(fs::read(metadata_file(&cluster[index], "log.1-aside")).unwrap(), log);
        workload.await_health();
    }
    workload.verify();
}

#[test]
fn voters_that_are_all_damaged_form_no_new_cluster() {
    let mut cluster = separate(3, 1).started();
    await_voters(&cluster, 3);
    cluster.controllers.iter_mut().for_each(Server::kill);
    for controller in &mut cluster.controllers {
        fs::write(metadata_file(controller, "log"), "junk").unwrap();
        controller.launch();
    }
    cluster.controllers.iter().for_each(|controller| await_log(controller, "if most of their folders are lost"));
    await_log(&cluster.controllers[0], "waiting for a majority");
}

#[test]
fn each_voter_is_restored_in_turn_whether_it_led_or_followed() {
    let mut cluster = combined(3).started();
    let mut workload = Workload::start(&cluster);
    let voters = await_voters(&cluster, 3);
    for (round, restore) in RESTORES.into_iter().enumerate() {
        // The backup is of a leader that was killed, or of a follower.
        let leader = cluster.quorum().leader_id as usize - 1;
        for (index, topic) in [(leader, format!("first-{round}")), ((leader + 1) % 3, format!("second-{round}"))] {
            cluster[index].kill();
            run_documented(&cluster[index], "tar -czf");
            cluster.start();
            create(&cluster[index], &topic, &[&[1, 2, 3]], &[]);
            workload.await_health();
            await_voters(&cluster, 3);

            restore(&mut cluster[index]);
            workload.await_progress();
            cluster.start();
            workload.await_health();
            assert_eq!(await_voters(&cluster, 3), voters);
            assert!(Router::new(&cluster).partitions(index as i32 + 1, &topic).is_some());
        }
    }
    workload.verify();
}

#[test]
fn a_voter_that_is_restored_from_before_it_was_replaced_joins_as_a_new_one() {
    let mut cluster = separate(3, 1).started();
    let first = await_voters(&cluster, 3);
    back_up(&mut cluster.controllers[2]);
    wipe(&mut cluster.controllers[2]);
    cluster.start();
    await_new_voter(&cluster, &first, 2);
    let second = await_voters(&cluster, 3);
    restore(&mut cluster.controllers[2]);
    cluster.start();
    await_new_voter(&cluster, &second, 2);
}

/// Only the first controller is left with a topic that the first two have committed, and none of them runs.
fn restored_while_another_was_down(restore: fn(&mut Server)) -> (Cluster, Vec<Uuid>) {
    let mut cluster = separate(3, 1).started();
    let voters = await_voters(&cluster, 3);
    back_up(&mut cluster.controllers[1]);
    cluster.controllers[2].kill();
    cluster.controllers[1].launch();
    create(&cluster[0], TOPIC, &[&[1]], &[]);
    Router::new(&cluster).append("acknowledged");
    assert!(cluster[0].stop().success());
    // It learns that its last entry is committed a moment after the leader.
    soon("the first controller to have the topic", || {
        let changes = Command::new(BINARY)
            .args(["dump-log", "--cluster-metadata-decoder", "--files"])
            .arg(metadata_file(&cluster.controllers[0], "log"))
            .output();
        String::from_utf8_lossy(&changes.unwrap().stdout).contains("Fenced").then_some(())
    });
    cluster.controllers[0].kill();
    restore(&mut cluster.controllers[1]);
    (cluster, voters)
}

#[test]
fn a_restored_voter_waits_for_one_that_may_have_what_it_has_forgotten() {
    let (mut cluster, voters) = restored_while_another_was_down(restore);
    cluster.controllers[1..].iter_mut().for_each(Server::launch);
    await_log(&cluster.controllers[1], &format!("promised to {}", cluster.controllers[0].controller_address()));
    cluster.start();
    assert_eq!(Router::new(&cluster).read(0, 1), ["acknowledged"]);
    assert_eq!(await_voters(&cluster, 3), voters);
}

#[test]
fn a_voter_restored_from_an_image_serves_with_the_one_that_has_what_it_has_forgotten() {
    let (mut cluster, _) = restored_while_another_was_down(restore_image);
    cluster.controllers[..2].iter_mut().for_each(Server::launch);
    cluster[0].start();
    assert_eq!(Router::new(&cluster).read(0, 1), ["acknowledged"]);
}

#[test]
fn a_voter_whose_changes_the_others_have_lost_gives_way_and_no_record_is_erased() {
    let (mut cluster, voters) = restored_while_another_was_down(restore_image);
    // An election more, so that the history that goes on is the later by its term.
    for _ in 0..3 {
        cluster.controllers[1..].iter_mut().for_each(kill_if_running);
        cluster.controllers[1..].iter_mut().for_each(Server::launch);
        kill_if_running(&mut cluster[0]);
        cluster[0].start();
    }
    cluster.start();
    await_new_voter(&cluster, &voters, 0);
    assert!(cluster.controllers[0].log().contains("have lost changes that it holds"));
    assert!(stray_bytes(&cluster[0], TOPIC) > 0);
}

#[test]
fn a_survivor_that_is_behind_the_brokers_becomes_the_quorum_and_the_old_voters_give_way() {
    let mut cluster = separate(3, 3).started();
    create(&cluster[0], TOPIC, &[&[1, 2]], &[]);
    create(&cluster[0], "moved", &[&[2]], &[]);
    let (mut router, voters) = (Router::new(&cluster), await_voters(&cluster, 3));
    router.append("everywhere");
    cluster.controllers[0].kill();

    // The survivor hears nothing of these elections, producer ids, topics and moves.
    assert!(cluster[0].stop().success());
    cluster[1].kill();
    cluster[1].start();
    router.append("only on the second");
    let used = producer_id(&cluster[1]);
    create(&cluster[1], "late", &[&[2]], &[]);
    ["late", "moved"]
        .iter()
        .for_each(|topic| _ = soon("a leader", || offer(&cluster[1], &produce(topic, 0, "kept")).ok()));
    let plan = r#"{"version":1,"partitions":[{"topic":"moved","partition":0,"replicas":[3]}]}"#;
    fs::write(cluster[1].folder().join("plan.json"), plan).unwrap();
    let reassign = ["reassign-partitions", "--execute", "--reassignment-json-file", "plan.json", "--bootstrap-server"];
    output_of(Command::new(BINARY).args(reassign).arg(cluster[1].address()).current_dir(cluster[1].folder()));
    soon("the move to end", || router.partitions(3, "moved").filter(|all| all[0].replica_nodes == [3]));
    cluster.controllers[1..].iter_mut().for_each(Server::kill);
    cluster[1].kill();

    let survivor = &mut cluster.controllers[0];
    let log = fs::read(metadata_file(survivor, "log")).unwrap();
    assert!(run_documented(survivor, "recover-quorum").contains("will be lost"));
    assert_eq!(fs::read(metadata_file(survivor, "log")).unwrap(), log);
    run_documented(survivor, "--execute");
    survivor.launch();

    // The replica that the survivor takes for the leader is the first back. The third broker has run all along.
    cluster[0].start();
    assert_eq!(soon("an answer", || router.partitions(1, TOPIC))[0].leader_id, -1);
    cluster[1].start();
    router.await_isr(TOPIC, &[1, 2]);
    router.append("after");
    assert_eq!(router.read(0, 3), ["everywhere", "only on the second", "after"]);
    assert!(producer_id(&cluster[0]) > used);
    assert!(stray_bytes(&cluster[1], "late") > 0);
    soon("the moved replica to be kept", || (stray_bytes(&cluster[2], "moved") > 0).then_some(()));

    // They are a majority of the old quorum.
    cluster.start();
    assert!(await_voters(&cluster, 3).iter().all(|voter| !voters.contains(voter)));
    cluster.controllers[0].kill();
    create(&cluster[0], "late", &[&[1]], &[]);
}

#[test]
fn the_last_of_three_nodes_goes_on_with_one_new_node_and_without_the_other() {
    let mut cluster = combined(3).started();
    create(&cluster[0], TOPIC, &[&[2, 3, 1]], &[]);
    let mut router = Router::new(&cluster);
    router.append("before");
    cluster[0].kill();
    let too_soon =
        Command::new(BINARY).args(["recover-quorum", "--execute"]).arg(cluster[0].properties()).output().unwrap();
    assert!(!too_soon.status.success() && String::from_utf8_lossy(&too_soon.stderr).contains("is running"));
    cluster[1..].iter_mut().for_each(wipe);

    run_documented(&cluster[0], "--execute");
    cluster[..2].iter_mut().for_each(Server::start);
    run_documented(&cluster[0], "unregister");
    router.await_isr(TOPIC, &[1, 2]);
    router.append("after");
    assert_eq!(router.read(0, 2), ["before", "after"]);
    await_voters(&cluster, 2);
}

#[test]
fn a_whole_cluster_is_restored_from_backups_of_different_times() {
    for is_recovered in [true, false] {
        let mut cluster = combined(3).started();
        create(&cluster[0], TOPIC, &[&[1, 2, 3]], &[]);
        let mut router = Router::new(&cluster);
        for (index, record) in ["first", "second", "third"].into_iter().enumerate() {
            router.append(record);
            back_up(&mut cluster[index]);
            cluster.start();
            router.await_isr(TOPIC, &[1, 2, 3]);
        }
        router.append("in no backup");
        cluster.iter_mut().for_each(restore);
        if is_recovered {
            run_documented(&cluster[2], "--execute");
        }
        cluster.start();
        let mut router = Router::new(&cluster);
        router.await_isr(TOPIC, &[1, 2, 3]);
        router.append("after");
        assert_eq!(router.read(0, 4), ["first", "second", "third", "after"]);
        await_voters(&cluster, 3);
    }
}

#[test]
fn a_lone_node_with_damaged_metadata_is_refused_until_that_is_restored_and_recovered() {
    let mut cluster = combined(1).started();
    create(&cluster[0], TOPIC, &[&[1]], &[]);
    back_up(&mut cluster[0]);
    for record in ["first", "second"] {
        cluster.start();
        Router::new(&cluster).append(record);
        assert!(cluster[0].stop().success());
    }
    fs::write(metadata_file(&cluster[0], "log"), "junk").unwrap();
    assert_refuses(&mut cluster[0], "a sole one needs that folder restored from a backup");
    run_documented(&cluster[0], "data/kampa-metadata");
    assert_refuses(&mut cluster[0], "later leader epoch than the metadata knows");

    run_documented(&cluster[0], "--execute");
    cluster.start();
    let mut router = Router::new(&cluster);
    router.append("third");
    assert_eq!(router.read(0, 3), ["first", "second", "third"]);
}
