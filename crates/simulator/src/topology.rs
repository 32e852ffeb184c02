//! Which nodes there are, and what each does.

use std::ops::RangeInclusive;

/// Where a broker listens for clients and other brokers.
pub(crate) const PORT: u16 = 9092;
const CONTROLLER_PORT: u16 = 9093;

/// Node ids start at 1, and brokers come first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Topology {
    #[default]
    Lone,
    /// Three nodes that are both broker and controller.
    Combined,
    /// Three brokers and three controllers.
    Separate,
}

impl Topology {
    pub(crate) fn is_cluster(self) -> bool {
        self != Self::Lone
    }

    pub(crate) fn brokers(self) -> RangeInclusive<i32> {
        1..=self.replicas().into()
    }

    pub(crate) fn nodes(self) -> RangeInclusive<i32> {
        1..=*self.controllers().end()
    }

    /// Every broker has a replica of every partition.
    pub(crate) fn replicas(self) -> i16 {
        if self.is_cluster() { 3 } else { 1 }
    }

    /// The settings that give a node its place.
    pub(crate) fn settings_of(self, node: i32) -> Vec<String> {
        let listener = |name, port| format!("{name}://{}:{port}", name_of(node));
        let (mut roles, mut listeners) = (Vec::new(), Vec::new());
        if self.brokers().contains(&node) {
            roles.push("broker");
            listeners.push(listener("PLAINTEXT", PORT));
        }
        if self.is_cluster() && self.controllers().contains(&node) {
            roles.push("controller");
            listeners.push(listener("CONTROLLER", CONTROLLER_PORT));
        }
        let mut settings = vec![format!("node.id={node}"), format!("listeners={}", listeners.join(","))];
        if self.is_cluster() {
            let voters = Vec::from_iter(self.controllers().map(|id| format!("{id}@{}:{CONTROLLER_PORT}", name_of(id))));
            settings.extend([
                format!("process.roles={}", roles.join(",")),
                format!("controller.quorum.voters={}", voters.join(",")),
                "controller.listener.names=CONTROLLER".to_owned(),
            ]);
        }
        settings
    }

    fn controllers(self) -> RangeInclusive<i32> {
        if self == Self::Separate { 4..=6 } else { self.brokers() }
    }
}

/// A node's host name.
pub(crate) fn name_of(node: i32) -> String {
    format!("node{node}")
}
