//! Disks that fill up, fail or hang, on real filesystems.

use std::fs::{self, File};
use std::io::Write;

use kampa_harness::{Image, Server, requests, soon};
use kampa_protocol::ErrorCode;
use kampa_protocol::messages::delete_topics::DeleteTopicsRequest;
use kampa_protocol::messages::describe_log_dirs::DescribeLogDirsRequest;

use crate::fixture::*;
use crate::router::Router;

const SMALL: u64 = 256 << 20;

fn keep_on(node: &Server, images: &[&Image]) {
    let dirs: Vec<_> = images.iter().map(|image| image.root().join("data").display().to_string()).collect();
    node.configure(&format!("log.dirs={}", dirs.join(",")));
}

fn await_reserve(image: &Image) {
    soon("the reserve", || fs::metadata(image.root().join("data/kampa-reserve")).ok().filter(|file| file.len() > 0));
}

/// Takes every free block, as another program might.
fn fill(image: &Image) {
    let mut file = File::options().create(true).append(true).open(image.root().join("other")).unwrap();
    for size in [1 << 20, 1 << 12] {
        while file.write_all(&vec![0; size]).is_ok() {}
    }
}

/// Writes until the disk is reported to be full, and returns how many records were acknowledged.
fn write_until_full(node: &Server, topic: &str, value: &str) -> usize {
    let refusal = (0..).find_map(|count| offer(node, &produce(topic, 0, value)).err().map(|code| (count, code)));
    let (count, code) = refusal.unwrap();
    assert_eq!(code, ErrorCode::KAFKA_STORAGE_ERROR);
    count
}

fn count_records(node: &Server, topic: &str) -> usize {
    let mut count = 0;
    loop {
        let data =
            node.client().call(12, &requests::fetch(topic, &[(0, count)])).responses.remove(0).partitions.remove(0);
        assert_eq!(data.error_code, ErrorCode::NONE);
        match requests::records_of(&data).len() {
            0 => return count as usize,
            found => count += found as i64,
        }
    }
}

#[test]
fn a_disk_that_producers_have_filled_is_read_restarted_and_freed() {
    let (image, mut cluster) = (Image::format(SMALL), combined(1));
    keep_on(&cluster[0], &[&image]);
    cluster.start();
    let mut router = Router::new(&cluster);
    [TOPIC, "bulk"].iter().for_each(|topic| create(&cluster[0], topic, &[&[1]], &[]));
    router.append("first");
    await_reserve(&image);

    let acknowledged = write_until_full(&cluster[0], "bulk", &"x".repeat(900_000));
    assert!(acknowledged > 200, "only {acknowledged} records fitted");
    await_log(&cluster[0], "is full, so producers are refused");
    router.commit("readers", 1);
    cluster[0].kill();
    cluster[0].start();
    assert_eq!((count_records(&cluster[0], "bulk"), router.committed("readers")), (acknowledged, 1));
    assert_eq!(offer(&cluster[0], &produce(TOPIC, 0, "refused")), Err(ErrorCode::KAFKA_STORAGE_ERROR));

    let deletion = DeleteTopicsRequest { topic_names: vec!["bulk".into()], timeout_ms: 30_000, ..default() };
    assert_eq!(cluster[0].client().call(5, &deletion).responses[0].error_code, ErrorCode::NONE);
    router.append("second");
    assert_eq!(router.read(0, 2), ["first", "second"]);
}

#[test]
fn a_disk_that_another_program_has_filled_takes_commits_and_restarts() {
    let (image, mut cluster) = (Image::format(SMALL), combined(1));
    keep_on(&cluster[0], &[&image]);
    cluster.start();
    let mut router = Router::new(&cluster);
    create(&cluster[0], TOPIC, &[&[1]], &[]);
    await_reserve(&image);
    fs::remove_file(image.root().join("data/kampa-reserve")).unwrap();
    await_reserve(&image);

    fill(&image);
    let acknowledged = write_until_full(&cluster[0], TOPIC, "record");
    router.commit("readers", 7);
    assert!(cluster[0].stop().success());
    fill(&image);
    cluster[0].start();
    assert_eq!((count_records(&cluster[0], TOPIC), router.committed("readers")), (acknowledged, 7));

    fs::remove_file(image.root().join("other")).unwrap();
    assert_eq!(router.append("again"), acknowledged as i64);
}

#[test]
fn a_leader_whose_disk_is_full_hands_over() {
    let (image, mut cluster) = (Image::format(SMALL), combined(3));
    keep_on(&cluster[0], &[&image]);
    cluster.start();
    let mut router = Router::new(&cluster);
    create(&cluster[0], TOPIC, &[&[1, 2, 3]], &[]);
    await_reserve(&image);
    fill(&image);
    // Enough to use up what a follower may take of the reserve.
    let value = "x".repeat(900_000);
    (0..30).for_each(|_| _ = router.deliver(&produce(TOPIC, 0, &value)));
    router.await_isr(TOPIC, &[2, 3]);

    fs::remove_file(image.root().join("other")).unwrap();
    router.await_isr(TOPIC, &[1, 2, 3]);
}

#[test]
fn a_failed_directory_costs_only_its_own_replicas() {
    let mut cluster = combined(2);
    cluster[0].configure("log.dirs=one,two");
    cluster.start();
    let mut router = Router::new(&cluster);
    create(&cluster[0], "spared", &[&[1]], &[]);
    create(&cluster[0], TOPIC, &[&[1, 2]], &[]);
    let (folder, aside) = (cluster[0].folder().join("two"), cluster[0].folder().join("aside"));
    fs::rename(&folder, &aside).unwrap();

    router.append("first");
    await_log(&cluster[0], "is offline until the broker starts again");
    router.await_isr(TOPIC, &[2]);
    router.append("second");
    assert_eq!(router.partitions(2, TOPIC).unwrap()[0].offline_replicas[..], [1]);
    create(&cluster[0], "later", &[&[1]], &[]);
    assert_eq!(["spared", "later"].map(|topic| offer(&cluster[0], &produce(topic, 0, "kept"))), [Ok(0); 2]);
    let dirs = cluster[0].client().call(4, &DescribeLogDirsRequest { topics: None, ..default() }).results;
    assert_eq!(
        Vec::from_iter(dirs.iter().map(|dir| dir.error_code)),
        [ErrorCode::NONE, ErrorCode::KAFKA_STORAGE_ERROR]
    );

    assert!(cluster[0].stop().success());
    fs::rename(&aside, &folder).unwrap();
    cluster[0].start();
    router.await_isr(TOPIC, &[1, 2]);
    assert_eq!(router.read(0, 2), ["first", "second"]);
}

#[test]
fn a_directory_that_will_not_open_is_offline_and_its_replicas_are_not_made_anew() {
    // The first cannot be read, and the second only cannot be written to.
    for obstacle in ["two", "two/kampa-catalog.tmp"] {
        let mut cluster = combined(1);
        cluster[0].configure("log.dirs=one,two");
        cluster.start();
        let (node, mut router) = (&cluster[0], Router::new(&cluster));
        ["spared", TOPIC].iter().for_each(|topic| create(node, topic, &[&[1]], &[]));
        router.append("first");
        let (obstacle, aside) = (node.folder().join(obstacle), node.folder().join("aside"));
        cluster[0].kill();
        let has_moved = fs::rename(&obstacle, &aside).is_ok();
        std::os::unix::fs::symlink(&obstacle, &obstacle).unwrap();

        cluster[0].start();
        let node = &cluster[0];
        await_log(node, "\"two\" is offline until the broker starts again");
        soon("the replica to be offline", || {
            (router.partitions(1, TOPIC)?[0].offline_replicas[..] == [1]).then_some(())
        });
        assert!(!node.log().lines().any(|line| line.contains("spared-0") && line.contains("unclean")));
        create(node, "later", &[&[1]], &[]);
        let offers = ["spared", "later", TOPIC].map(|topic| offer(node, &produce(topic, 0, "kept")));
        assert_eq!(offers, [Ok(0), Ok(0), Err(ErrorCode::KAFKA_STORAGE_ERROR)]);
        let dirs = node.client().call(4, &DescribeLogDirsRequest { topics: None, ..default() }).results;
        assert!(dirs[1].log_dir.ends_with("/two") && dirs[1].error_code == ErrorCode::KAFKA_STORAGE_ERROR);

        assert!(cluster[0].stop().success());
        fs::remove_file(&obstacle).unwrap();
        has_moved.then(|| fs::rename(&aside, &obstacle).unwrap());
        cluster[0].configure("log.dirs=one");
        assert_refuses(&mut cluster[0], "is no longer in log.dirs");
        cluster[0].configure("log.dirs=one,two");
        cluster[0].start();
        assert_eq!(router.read(0, 1), ["first"]);
    }
}

#[test]
fn a_directory_that_is_kafkas_stops_the_start_although_there_is_another() {
    let mut cluster = combined(1).started();
    assert!(cluster[0].stop().success());
    let foreign = cluster[0].folder().join("foreign");
    fs::create_dir(&foreign).and_then(|()| fs::write(foreign.join("meta.properties"), "version=1")).unwrap();
    cluster[0].configure(&format!("log.dirs={},foreign", cluster[0].data_dir().display()));
    assert_refuses(&mut cluster[0], "holds Apache Kafka's data");
}

#[test]
fn a_partition_whose_folder_cannot_be_created_is_led_elsewhere() {
    let cluster = combined(2).started();
    fs::write(cluster[0].data_dir().join(format!("{TOPIC}-0")), "in the way").unwrap();
    create(&cluster[0], TOPIC, &[&[1, 2]], &[]);
    assert_eq!(Router::new(&cluster).append("first"), 0);
}

#[test]
fn a_hung_directory_is_offline_until_its_disk_answers() {
    let mut cluster = combined(2);
    // Declared last, so that it is thawed before the nodes are killed.
    let image = Image::format(SMALL);
    cluster[0].configure(&format!("log.dirs=one,{}", image.root().join("data").display()));
    cluster.start();
    let mut router = Router::new(&cluster);
    create(&cluster[0], "spared", &[&[1]], &[]);
    create(&cluster[0], TOPIC, &[&[2, 1]], &[]);
    router.append("first");

    image.set_frozen(true);
    cluster[1].client().send(12, &produce(TOPIC, 0, "second")).unwrap();
    router.await_isr(TOPIC, &[2]);
    assert_eq!(offer(&cluster[0], &produce("spared", 0, "kept")), Ok(0));
    image.set_frozen(false);
    router.await_isr(TOPIC, &[1, 2]);
    assert_eq!(router.read(0, 2), ["first", "second"]);
}
