use crate::{NONE, assert_each_stops, load};

const VOTERS: &str = "controller.quorum.voters=1@a:1,2@b:1";
const CONTROLLER: &str = "controller.listener.names=C";

fn broker(file: &str) -> kampa_config::BrokerConfig {
    load(file).expect("the file is sound").0.resolve(NONE, NONE).broker
}

#[test]
fn each_kind_of_node_knows_its_roles_and_its_controllers() {
    let servers = "controller.quorum.bootstrap.servers=c:1";
    let cases = [
        (String::new(), (true, true), vec![]),
        (
            format!("{VOTERS}\n{servers}\n{CONTROLLER}\nlisteners=PLAINTEXT://:2,C://:1"),
            (true, true),
            vec![Some(1), Some(2)],
        ),
        (
            format!("process.roles=controller\n{VOTERS}\n{CONTROLLER}\nlisteners=C://:1"),
            (false, true),
            vec![Some(1), Some(2)],
        ),
        (format!("process.roles=broker\n{servers}\n{CONTROLLER}"), (true, false), vec![None]),
    ];
    for (file, roles, ids) in cases {
        let node = broker(&file);
        assert_eq!((node.is_broker, node.is_controller), roles, "{file}");
        assert_eq!(Vec::from_iter(node.controllers.iter().map(|controller| controller.id)), ids, "{file}");
    }
}

#[test]
fn brokers_meet_at_the_named_listener_or_plaintext_or_the_first() {
    let map = "listener.security.protocol.map=A:PLAINTEXT,C:PLAINTEXT,PLAINTEXT:PLAINTEXT";
    let cases = [
        ("listeners=C://:1,A://:2,PLAINTEXT://:3\ninter.broker.listener.name=a", "A"),
        ("listeners=C://:1,A://:2,PLAINTEXT://:3", "PLAINTEXT"),
        ("listeners=C://:1,A://:2", "A"),
    ];
    for (file, name) in cases {
        assert_eq!(broker(&format!("{file}\n{map}\n{CONTROLLER}")).inter_broker_listener, name, "{file}");
    }
}

#[test]
fn a_node_that_could_not_find_its_place_does_not_start() {
    assert_each_stops(&[
        ("process.roles=", "f:1: process.roles"),
        ("process.roles=broker", "f:1: process.roles: this node is only a broker, so it needs controllers"),
        ("controller.quorum.voters=2@a:1", "f:1: controller.quorum.voters: node 1 is a controller but is not listed"),
        (&format!("{VOTERS}\nprocess.roles=broker"), "f:1: controller.quorum.voters: node 1 is listed but"),
        ("controller.quorum.voters=1@a:1,1@b:1", "f:1: controller.quorum.voters: the id 1 appears twice"),
        ("controller.quorum.voters=1@a:1,2@a:1", "f:1: controller.quorum.voters: the address a:1 appears twice"),
        ("controller.quorum.voters=a:1", "f:1: controller.quorum.voters cannot be \"a:1\"; it must be ID@HOST:PORT"),
        (
            &format!("{VOTERS}\n{CONTROLLER}\nlisteners=PLAINTEXT://:1,C://:2"),
            "f:1: controller.quorum.voters: node 1 is listed at the port of a listener for clients",
        ),
        ("listeners=PLAINTEXT://:1\nprocess.roles=controller", "f:1: listeners: PLAINTEXT is for clients"),
        (
            &format!("listeners=PLAINTEXT://:1,C://:2\n{CONTROLLER}\n{VOTERS}\nprocess.roles=broker\nnode.id=3"),
            "f:1: listeners: C is for a controller",
        ),
    ]);
}

#[test]
fn the_old_host_and_port_keys_make_listeners() {
    let cases = [
        ("port=9093", ":9093", None),
        ("host.name=a", "a:9092", None),
        ("port=1\nadvertised.host.name=b", ":1", Some("b:0")),
        ("advertised.host.name=b\nadvertised.port=2", ":9092", Some("b:2")),
    ];
    for (file, bound, advertised) in cases {
        let listener = broker(file).listeners.remove(0);
        assert_eq!(listener.bind.to_string(), bound);
        assert_eq!(listener.advertised.map(|it| it.to_string()).as_deref(), advertised);
    }
}
