//! Several processes on loopback that form one cluster.

use std::fs;
use std::ops::{Deref, DerefMut};
use std::path::{Path, PathBuf};

use kampa_protocol::messages::describe_quorum::{DescribeQuorumRequest, PartitionData, RequestedTopic};
use kampa_protocol::messages::metadata::MetadataRequest;

use crate::{Kafka, Server, soon};

/// The `node.id` of the first controller that is not also a broker.
const FIRST_CONTROLLER_ID: usize = 101;

/// A cluster, which is indexed and iterated as its brokers. The broker at index `i` has `node.id` `i + 1`.
pub struct Cluster {
    brokers: Vec<Server>,
    /// The nodes that are only controllers. In a list of voters, their ids begin at 101.
    pub controllers: Vec<Server>,
    /// Kampa's, unless this is a cluster of Kafka.
    binary: Option<PathBuf>,
    /// The lines that every node has.
    shared: String,
}

impl Cluster {
    /// Nodes that are both broker and controller, ready to [`start`](Self::start).
    pub fn kampa(binary: &Path, nodes: usize, settings: &str) -> Self {
        let (brokers, shared) = voters(|own| Server::kampa(binary, own), 1, nodes, settings);
        Self { brokers, controllers: Vec::new(), binary: Some(binary.into()), shared }
    }

    /// The same of Apache Kafka.
    pub fn kafka(kafka: &Kafka, nodes: usize, settings: &str) -> Self {
        let (brokers, shared) = voters(|own| Server::unformatted_kafka(kafka, own), 1, nodes, settings);
        brokers.iter().for_each(|broker| broker.format(kafka));
        Self { brokers, controllers: Vec::new(), binary: None, shared }
    }

    /// Nodes that have one role each, ready to [`start`](Self::start).
    pub fn with_controllers(binary: &Path, controllers: usize, brokers: usize, settings: &str) -> Self {
        let (controllers, shared) =
            voters(|own| Server::kampa(binary, own), FIRST_CONTROLLER_ID, controllers, settings);
        for controller in &controllers {
            let address = controller.controller_address();
            controller.configure(&format!("process.roles=controller\nlisteners=CONTROLLER://{address}"));
        }
        Self::around(controllers, binary, brokers, shared)
    }

    /// Controllers that run from ZooKeeper's file, and brokers that have `zookeeper.connect`, ready to
    /// [`start`](Self::start). `chroot` ends that setting.
    pub fn with_zookeeper(binary: &Path, controllers: usize, brokers: usize, chroot: &str, settings: &str) -> Self {
        let controllers: Vec<_> = (0..controllers).map(|_| Server::kampa(binary, "")).collect();
        let server = |(id, node): (usize, &Server)| format!("server.{id}={}:1\n", node.controller_address());
        let servers: String = (1..).zip(&controllers).map(server).filter(|_| controllers.len() > 1).collect();
        for (id, controller) in (1..).zip(&controllers) {
            let (dir, port) = (controller.data_dir(), controller.port());
            fs::create_dir(&dir).unwrap();
            fs::write(dir.join("myid"), format!("{id}\n")).unwrap();
            let client = format!("clientPort={port}\nclientPortAddress=127.0.0.1");
            controller.configure_anew(&format!("dataDir={}\n{client}\n{servers}", dir.display()));
        }
        let addresses = Vec::from_iter(controllers.iter().map(Server::address)).join(",");
        let shared = format!(
            "process.roles=broker\ncontroller.quorum.voters=\nzookeeper.connect={addresses}{chroot}\n{settings}"
        );
        Self::around(controllers, binary, brokers, shared)
    }

    fn around(controllers: Vec<Server>, binary: &Path, brokers: usize, shared: String) -> Self {
        let mut cluster = Self { brokers: Vec::new(), controllers, binary: Some(binary.into()), shared };
        for _ in 0..brokers {
            cluster.add_broker();
        }
        cluster
    }

    /// Starts a controller that knows only the first node and is listed nowhere, and waits until it follows the quorum.
    pub fn start_unlisted_controller(&mut self) -> &mut Server {
        let first = self[0].controller_address();
        let newcomer = self.add_broker();
        newcomer.configure(&format!(
            "process.roles=controller\nlisteners=CONTROLLER://{}\n\
             controller.quorum.voters=\ncontroller.quorum.bootstrap.servers={first}",
            newcomer.controller_address()
        ));
        newcomer.launch();
        soon("the controller to follow", || newcomer.log().contains("is ready").then_some(()));
        newcomer
    }

    /// Adds a node that is only a broker, and does not start it.
    pub fn add_broker(&mut self) -> &mut Server {
        let binary = self.binary.as_ref().expect("the cluster is Kampa's");
        let (broker, index) = (Server::kampa(binary, &self.shared), self.brokers.len());
        let (id, address) = (index + 1, broker.address());
        broker.configure(&format!("process.roles=broker\nnode.id={id}\nlisteners=PLAINTEXT://{address}"));
        self.brokers.push(broker);
        &mut self.brokers[index]
    }

    /// Starts every node that is not running, and waits until each broker lists them all.
    pub fn start(&mut self) {
        self.nodes().filter(|node| !node.is_running()).for_each(Server::launch);
        let count = self.brokers.len();
        for broker in &mut self.brokers {
            broker.wait_until_ready();
            let (mut client, no_topics) =
                (broker.client(), MetadataRequest { topics: Some(Vec::new()), ..Default::default() });
            soon("every broker to be listed", || (client.call(1, &no_topics).brokers.len() == count).then_some(()));
        }
    }

    /// This cluster, [started](Self::start).
    pub fn started(mut self) -> Self {
        self.start();
        self
    }

    /// The controllers, then the brokers.
    pub fn nodes(&mut self) -> impl Iterator<Item = &mut Server> {
        self.controllers.iter_mut().chain(&mut self.brokers)
    }

    /// The quorum, as the first broker describes it.
    pub fn quorum(&self) -> PartitionData {
        let partitions = vec![Default::default()];
        let log = RequestedTopic { topic_name: "__cluster_metadata".into(), partitions, ..Default::default() };
        let request = DescribeQuorumRequest { topics: vec![log], ..Default::default() };
        self[0].client().call(2, &request).topics.remove(0).partitions.remove(0)
    }

    /// What a client gives as `bootstrap.servers`.
    pub fn bootstrap(&self) -> String {
        self.iter().map(Server::address).collect::<Vec<_>>().join(",")
    }
}

/// The members of a quorum, and the settings that name them followed by `settings`.
fn voters(node: impl Fn(&str) -> Server, first_id: usize, count: usize, settings: &str) -> (Vec<Server>, String) {
    let servers: Vec<_> = (first_id..first_id + count).map(|id| node(&format!("node.id={id}"))).collect();
    let listed = (first_id..).zip(&servers).map(|(id, server)| format!("{id}@{}", server.controller_address()));
    let shared = format!("controller.quorum.voters={}\n{settings}", listed.collect::<Vec<_>>().join(","));
    servers.iter().for_each(|server| server.configure(&shared));
    (servers, shared)
}

impl Deref for Cluster {
    type Target = [Server];

    fn deref(&self) -> &[Server] {
        &self.brokers
    }
}

impl DerefMut for Cluster {
    fn deref_mut(&mut self) -> &mut [Server] {
        &mut self.brokers
    }
}
