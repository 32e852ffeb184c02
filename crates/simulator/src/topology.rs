//! Which nodes there are, what each does, and how its settings say so.

use std::ops::RangeInclusive;

use kampa_config::{Properties, Settings};

/// Where a broker listens for clients and other brokers.
pub(crate) const PORT: u16 = 9092;
const CONTROLLER_PORT: u16 = 9093;
const ZOOKEEPER_PORT: u16 = 2181;

/// Node ids start at 1, and brokers come first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Topology {
    #[default]
    Lone,
    /// Three nodes that are both broker and controller.
    Combined,
    /// The same with no controller listener, so that the quorum uses the brokers' port.
    SharedPort,
    /// Three brokers and three controllers.
    Separate,
    /// The same, written as ZooKeeper's files and `zookeeper.connect`.
    ZooKeeper,
}

impl Topology {
    /// The clusters that seeds take in turn. Those of six nodes take longer, and come less often.
    pub(crate) fn cluster(seed: u64) -> Self {
        match seed % 8 {
            1 | 5 => Self::SharedPort,
            3 => Self::Separate,
            7 => Self::ZooKeeper,
            _ => Self::Combined,
        }
    }

    pub(crate) fn is_cluster(self) -> bool {
        self != Self::Lone
    }

    pub(crate) fn brokers(self) -> RangeInclusive<i32> {
        1..=self.replicas().into()
    }

    pub(crate) fn controllers(self) -> RangeInclusive<i32> {
        if matches!(self, Self::Separate | Self::ZooKeeper) { 4..=6 } else { self.brokers() }
    }

    pub(crate) fn nodes(self) -> RangeInclusive<i32> {
        1..=*self.controllers().end()
    }

    /// A new partition has a replica on every broker.
    pub(crate) fn replicas(self) -> i16 {
        if self.is_cluster() { 3 } else { 1 }
    }

    /// A node's settings. ZooKeeper's file has no room for the `tuning`, and only for one of the `log_dirs`.
    pub(crate) fn settings_of(self, node: i32, log_dirs: &[&str], tuning: &[String]) -> Settings {
        let parse = |lines: &[String]| Properties::parse(&lines.join("\n"), "simulated").expect("the file is sound");
        let loaded = if self == Self::ZooKeeper && self.controllers().contains(&node) {
            let mut lines = vec![format!("dataDir={}", log_dirs[0]), format!("clientPort={ZOOKEEPER_PORT}")];
            lines.extend(self.controllers().map(|id| format!("server.{id}={}:2888:3888", name_of(id))));
            Settings::load_zookeeper(&parse(&lines), |_| Ok(node.to_string()))
        } else {
            let own = [format!("node.id={node}"), format!("log.dirs={}", log_dirs.join(","))];
            Settings::load(&parse(&[&own, &self.place_of(node)[..], tuning].concat()))
        };
        loaded.expect("the settings are valid").0
    }

    /// The lines that give a node its roles, and lead it to the others.
    fn place_of(self, node: i32) -> Vec<String> {
        let listener = |name, port| format!("{name}://{}:{port}", name_of(node));
        let (clients, quorum) = (listener("PLAINTEXT", PORT), listener("CONTROLLER", CONTROLLER_PORT));
        let list = |entry: &dyn Fn(i32) -> String| Vec::from_iter(self.controllers().map(entry)).join(",");
        let kraft = |roles, listeners, port| {
            let voters = list(&|id| format!("{id}@{}:{port}", name_of(id)));
            let mut lines = vec![
                format!("process.roles={roles}"),
                format!("listeners={listeners}"),
                format!("controller.quorum.voters={voters}"),
            ];
            lines.extend((port == CONTROLLER_PORT).then(|| "controller.listener.names=CONTROLLER".to_owned()));
            lines
        };
        match self {
            Self::Lone => vec![format!("listeners={clients}")],
            Self::Combined => kraft("broker,controller", format!("{clients},{quorum}"), CONTROLLER_PORT),
            Self::SharedPort => kraft("broker,controller", clients, PORT),
            Self::Separate if self.brokers().contains(&node) => kraft("broker", clients, CONTROLLER_PORT),
            Self::Separate => kraft("controller", quorum, CONTROLLER_PORT),
            Self::ZooKeeper => {
                let servers = list(&|id| format!("{}:{ZOOKEEPER_PORT}", name_of(id)));
                vec![format!("listeners={clients}"), format!("zookeeper.connect={servers}/kafka")]
            }
        }
    }
}

/// A node's host name.
pub(crate) fn name_of(node: i32) -> String {
    format!("node{node}")
}
