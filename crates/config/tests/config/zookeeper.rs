use std::io::ErrorKind;

use kampa_config::{BrokerConfig, LoadError, Properties, Settings};

use crate::{NONE, assert_each_stops, load};

const ENSEMBLE: &str =
    "dataDir=/d\nserver.1=a:2888:3888\nserver.2=0.0.0.0:2889:3889:participant;2182\nserver.3=[::1]:2890:3890";

fn coordinator(file: &str, myid: Option<&str>) -> Result<(BrokerConfig, Vec<String>), LoadError> {
    let properties = Properties::parse(file, "f")?;
    assert!(properties.is_zookeepers());
    let read = |_: &_| myid.map(String::from).ok_or(ErrorKind::NotFound.into());
    let (settings, warnings) = Settings::load_zookeeper(&properties, read)?;
    Ok((settings.resolve(NONE, NONE).broker, warnings.iter().map(ToString::to_string).collect()))
}

fn bound(node: &BrokerConfig) -> Vec<String> {
    node.listeners.iter().map(|listener| listener.bind.to_string()).collect()
}

fn listed(node: &BrokerConfig) -> Vec<String> {
    node.controllers.iter().map(|controller| controller.endpoint.to_string()).collect()
}

#[test]
fn zookeeper_connect_makes_a_broker_that_looks_for_those_controllers() {
    let cases = [
        ("localhost:2181", &["localhost:2181"][..], "/"),
        ("zk_1, zk_2:2182 ,[::1]:2183/kafka/one/ ", &["zk_1:2181", "zk_2:2182", "[::1]:2183"], "/kafka/one"),
    ];
    for (connect, controllers, chroot) in cases {
        for (id, generates_id) in [("broker.id=0", false), ("broker.id=-1", true), ("", true)] {
            let node = load(&format!("zookeeper.connect={connect}\n{id}")).unwrap().0.resolve(NONE, NONE).broker;
            assert_eq!((node.is_broker, node.is_controller), (true, false));
            assert_eq!(listed(&node), controllers);
            assert_eq!(
                node.zookeeper.map(|link| (link.chroot, link.generates_id)),
                Some((chroot.into(), generates_id))
            );
        }
    }
}

#[test]
fn a_brokers_mistakes_stop_the_start() {
    assert_each_stops(&[
        ("zookeeper.connect=a:1/kafka,b:1/kafka", "f:1: zookeeper.connect cannot be"),
        ("zookeeper.connect=zk://a:1", "f:1: zookeeper.connect cannot be"),
        (
            "zookeeper.connect=a:1\ncontroller.quorum.voters=2@b:1",
            "f:1: zookeeper.connect: the cluster is also described",
        ),
        ("zookeeper.connect=a:1\nbroker.id.generation.enable=false", "f:2: broker.id.generation.enable: it is false"),
        ("zookeeper.connect=a:1\nzookeeper.ssl.client.enable=true", "f:2: zookeeper.ssl.client.enable asks for TLS"),
    ]);
}

#[test]
fn one_server_is_a_controller_on_its_client_port() {
    let (node, warnings) = coordinator("dataDir=/tmp/zk \nclientPort=2181\nmaxClientCnxns=0\ntickTme=1", None).unwrap();
    assert_eq!((node.is_broker, node.is_controller), (false, true));
    assert_eq!((bound(&node), node.metadata_log_dir), (vec![":2181".into()], Some("/tmp/zk".into())));
    assert_eq!(warnings, ["f:4: unknown setting tickTme; did you mean tickTime?"]);
}

#[test]
fn myid_says_which_of_several_servers_this_is() {
    let (node, _) = coordinator(ENSEMBLE, Some("\u{feff}2\r\n")).unwrap();
    assert_eq!(bound(&node), [":2182", "0.0.0.0:2889"]);
    assert_eq!(listed(&node), ["a:2888", "0.0.0.0:2889", "[::1]:2890"]);
    assert_eq!(node.controllers[1].id, Some(node.node_id));
}

#[test]
fn a_controllers_mistakes_stop_the_start() {
    let cases = [
        ("clientPort=2181", None, "dataDir: it is not set"),
        ("dataDir=/d", None, "clientPort: it is not set"),
        ("dataDir=/d\nclientPort=x", None, "f:2: clientPort cannot be"),
        ("datadir=/d\nclientPort=1", None, "f:1: datadir: letter case matters in keys; write dataDir"),
        ("dataDir=/d\nclientPort=1\nsecureClientPort=2", None, "f:3: secureClientPort asks for TLS or SASL"),
        ("dataDir=/d\nserver.1=a:1:2:observer", None, "f:2: server.1: Kampa has no observers"),
        ("dataDir=/d\nserver.1=a:1:2\nserver.2=a:1:2", None, "f:3: server.2: another server has the same address"),
        (ENSEMBLE, None, "f:1: dataDir: \"/d/myid\" cannot be read"),
        (
            ENSEMBLE,
            Some("4"),
            "f:1: dataDir: \"/d/myid\" names none of the servers; write in it which of the servers 1, 2, 3",
        ),
    ];
    for (file, myid, wanted) in cases {
        let error = coordinator(file, myid).unwrap_err().to_string();
        assert!(error.starts_with(wanted), "{error}");
    }
}
