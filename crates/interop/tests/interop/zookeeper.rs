//! Kampa beside a real ZooKeeper.

use std::fs;

use kampa_harness::{Port, Profile, Server, build_kampa};
use kampa_interop::{Program, Release};

#[test]
fn a_broker_that_is_pointed_at_a_real_zookeeper_says_so() {
    let port = Port::reserve();
    let mut broker = Server::kampa(&build_kampa(Profile::Dev), "");
    let (file, folder) = (broker.folder().join("zoo.cfg"), broker.folder().join("zookeeper"));
    let client = format!("clientPortAddress=127.0.0.1\nclientPort={}", port.number());
    fs::write(&file, format!("dataDir={}\n{client}", folder.display())).unwrap();
    let mut command = Release::V2_1.install().class("org.apache.zookeeper.server.ZooKeeperServerMain");
    let _zookeeper = Program::start(command.arg(file), "");

    let (listener, data) = (broker.address(), broker.data_dir());
    broker.configure_anew(&format!(
        "listeners=PLAINTEXT://{listener}\nlog.dirs={}\nzookeeper.connect=127.0.0.1:{}",
        data.display(),
        port.number()
    ));
    broker.launch();
    assert!(!broker.wait().success());
    assert!(broker.log().contains("is a real ZooKeeper") && !data.exists(), "{}", broker.log());
}
