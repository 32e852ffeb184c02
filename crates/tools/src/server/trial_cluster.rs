//! The settings of `kampa serve --nodes N`: a cluster on loopback, for trying things out.

/// Node 1 listens here, and each later node on the next port.
const FIRST_PORT: u16 = 9092;

/// Each node's controller listener is this far above its client one.
const CONTROLLER_PORT_OFFSET: u16 = 100;

/// The properties of one of `nodes` nodes, counted from 1.
pub(crate) fn properties(node: u8, nodes: u8) -> String {
    let port = |node: u8| FIRST_PORT + u16::from(node) - 1;
    let controller = |node: u8| format!("127.0.0.1:{}", port(node) + CONTROLLER_PORT_OFFSET);
    let voters: Vec<_> = (1..=nodes).map(|voter| format!("{voter}@{}", controller(voter))).collect();
    // A dash in the folder's name would make it look like a partition's.
    format!(
        "node.id={node}\nlog.dirs=./kampa-data/node{node}\ndefault.replication.factor={}\n\
         listeners=PLAINTEXT://127.0.0.1:{},CONTROLLER://{}\n\
         controller.listener.names=CONTROLLER\ncontroller.quorum.voters={}\n",
        nodes.min(3),
        port(node),
        controller(node),
        voters.join(","),
    )
}

#[cfg(test)]
mod tests {
    use kampa_config::{Properties, Settings};

    use super::*;

    #[test]
    fn the_example_files_are_this_cluster_and_load_without_a_warning() {
        let examples = [
            include_str!("../../../../examples/three-nodes/node1.properties"),
            include_str!("../../../../examples/three-nodes/node2.properties"),
            include_str!("../../../../examples/three-nodes/node3.properties"),
        ];
        for (node, example) in (1..).zip(examples) {
            let [generated, example] =
                [&properties(node, 3), example].map(|text| Properties::parse(text, "file").unwrap());
            assert!(generated.iter().all(|(key, value)| example.get(key) == Some(value)), "node {node}");
            assert_eq!(Settings::load(&example).unwrap().1, []);
        }
    }
}
