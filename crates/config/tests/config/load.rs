use crate::{NONE, assert_each_stops, load, resolve};

const COMBINED_NODE: &str = "
process.roles=broker,controller
node.id=1
controller.quorum.bootstrap.servers=localhost:9093
listeners=PLAINTEXT://:9092,CONTROLLER://:9093
inter.broker.listener.name=PLAINTEXT
advertised.listeners=PLAINTEXT://localhost:9092,CONTROLLER://localhost:9093
controller.listener.names=CONTROLLER
listener.security.protocol.map=CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,SSL:SSL,SASL_SSL:SASL_SSL
num.network.threads=3
num.io.threads=8
num.recovery.threads.per.data.dir=1
socket.send.buffer.bytes=102400
log.dirs=data
log.retention.hours=168
offsets.topic.replication.factor=1
share.coordinator.state.topic.replication.factor=1
share.coordinator.state.topic.min.isr=1
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
";

#[test]
fn ordinary_files_load_without_a_word() {
    let files = [
        COMBINED_NODE,
        "",
        "broker.id=0\ncontroller.quorum.voters=0@[::1]:9093\nzookeeper.connection.timeout.ms=6000",
        "broker.id=-1\nnode.id=3\nprocess.roles=Controller, BROKER",
        "authorizer.class.name=\nsecurity.inter.broker.protocol=plaintext\nmax.connections.per.ip=2147483647",
    ];
    for file in files {
        assert_eq!(load(file).map(|(_, warnings)| warnings), Ok(vec![]), "{file}");
    }
}

#[test]
fn an_untidy_file_means_the_same_as_a_clean_one() {
    let untidy = format!(
        "\u{feff}{}",
        COMBINED_NODE.trim().replace('=', " = ").replace(',', " , ").replace('\n', " \t\r\n\r\n ")
    );
    assert_eq!(load(&untidy).unwrap().1, []);
    let [untidy, clean] = [&untidy, COMBINED_NODE].map(|file| resolve(file, "", ""));
    assert_eq!((&untidy.broker, untidy.topic(NONE, 1)), (&clean.broker, clean.topic(NONE, 1)));
}

#[test]
fn keys_that_do_nothing_get_one_warning() {
    let cases = [
        ("log.retension.hours=1", "f:1: unknown setting log.retension.hours; did you mean log.retention.hours?"),
        ("retention.ms=1", "f:1: unknown setting retention.ms; did you mean log.retention.ms?"),
        ("authoriser.class.name=x", "f:1: unknown setting authoriser.class.name; did you mean authorizer.class.name?"),
        ("colour=blue", "f:1: unknown setting colour"),
        ("group.share.max.size=1", "f:1: group.share.max.size has no effect: this build has no share groups"),
        (
            "listener.name.a.plain.sasl.jaas.config=x",
            "f:1: listener.name.a.plain.sasl.jaas.config has no effect: this build has no SASL",
        ),
        ("log.preallocate=true", "f:1: log.preallocate is accepted, but has no effect yet"),
        (
            "port=1\nlisteners=PLAINTEXT://:1",
            "f:1: port is an old setting that has no effect here; remove it and use listeners",
        ),
    ];
    for (file, warning) in cases {
        assert_eq!(load(file).unwrap().1.iter().map(ToString::to_string).collect::<Vec<_>>(), [warning]);
    }
}

#[test]
fn bad_values_stop_the_start() {
    assert_each_stops(&[
        ("\nnum.partitions=0", "f:2: num.partitions cannot be \"0\"; it must be a whole number from 1 to 2147483647"),
        ("num.partitions=", "f:1: num.partitions cannot be \"\""),
        ("log.retention.ms=99999999999999999999", "f:1: log.retention.ms cannot be"),
        ("delete.topic.enable=yes", "f:1: delete.topic.enable cannot be \"yes\"; it must be true or false"),
        ("compression.gzip.level=0", "f:1: compression.gzip.level cannot be \"0\""),
        ("log.retention.hours=0", "f:1: log.retention.hours cannot be \"0\"; it must be at least 1, or -1"),
        ("Log.Dirs=x", "f:1: Log.Dirs is not a setting, since letter case matters in keys; write log.dirs"),
        ("log.dirs=", "f:1: log.dirs: it is empty"),
        ("log.dirs=a,b,a/", "f:1: log.dirs: a/ appears twice"),
        ("node.id=1\nbroker.id=2", "f:2: broker.id: it is 2 while node.id is 1"),
        ("node.id=two\ncontroller.quorum.voters=2@a:1", "f:1: node.id cannot be \"two\""),
        ("group.min.session.timeout.ms=2000000", "f:1: group.min.session.timeout.ms: it is above"),
    ]);
}

#[test]
fn a_protection_is_never_dropped_silently() {
    assert_each_stops(&[
        ("authorizer.class.name=x", "f:1: authorizer.class.name asks for access control"),
        ("Authorizer.Class.Name=x", "f:1: Authorizer.Class.Name asks for access control"),
        ("create.topic.policy.class.name=x", "f:1: create.topic.policy.class.name asks for"),
        ("config.providers=env", "f:1: config.providers asks for"),
        ("max.connections.per.ip=10", "f:1: max.connections.per.ip asks for"),
        ("listener.name.a.max.connections=10", "f:1: listener.name.a.max.connections asks for"),
        ("listener.name.a.principal.builder.class=x", "f:1: listener.name.a.principal.builder.class asks for"),
        ("security.inter.broker.protocol=SSL", "f:1: security.inter.broker.protocol asks for"),
        ("log.message.timestamp.difference.max.ms=1", "f:1: log.message.timestamp.difference.max.ms is an old setting"),
    ]);
}

#[test]
fn all_errors_are_reported_in_the_order_of_the_file() {
    let error = load("process.roles=broker\nnum.partitions=x\nlisteners=x\nauthorizer.class.name=x").unwrap_err();
    let keys: Vec<_> = error.errors.iter().filter_map(|error| error.problem.key()).collect();
    assert_eq!(keys, ["process.roles", "num.partitions", "listeners", "authorizer.class.name"]);
}

#[test]
fn secrets_are_neither_kept_nor_quoted() {
    let file = "ssl.key.password=hunter2\nssl.key.pasword=hunter2\nsasl.jaas.config=x password=\"hunter2\";";
    let properties = kampa_config::Properties::parse(file, "f").unwrap();
    let everything = format!("{properties:?} {:?} {:?}", load(file).unwrap(), resolve(file, "", "").describe_broker());
    assert!(!everything.contains("hunter2"));
}

#[test]
fn a_log_dir_that_log_dirs_overrules_gets_a_warning() {
    let warnings = |file| Vec::from_iter(load(file).unwrap().1.iter().map(ToString::to_string));
    let said = "f:2: log.dir: it has no effect beside log.dirs; remove it, and name the folder there";
    assert_eq!(warnings("log.dirs=a\nlog.dir=b"), [said]);
    assert!(warnings("log.dirs=a\nlog.dir=a").is_empty() && warnings("log.dir=b").is_empty());
}
