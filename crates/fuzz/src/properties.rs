//! A properties file. It can be written out and read again, and then serves as a node's settings or as live changes.

use std::fmt::Write;
use std::sync::LazyLock;

use kampa_config::{Config, Operation, Overrides, Properties, Resource, Settings, alter};

use crate::Verdict;

/// Opens a file whose first setting is a client's change.
const LIVE: &str = "!\n";

pub(crate) static DEFAULTS: LazyLock<Settings> = LazyLock::new(|| Settings::load(&Properties::default()).unwrap().0);

pub(crate) fn run(input: &[u8]) -> Verdict {
    let properties = Properties::parse(&String::from_utf8_lossy(input), "server.properties")?;
    let written: String = properties.iter().map(|(key, value)| escape(key) + "=" + &escape(value) + "\n").collect();
    assert!(Properties::parse(&written, "copy").unwrap().iter().eq(properties.iter()));

    if input.starts_with(LIVE.as_bytes()) {
        return properties.iter().take(1).try_for_each(|(key, value)| change_live(key, value));
    }

    let (settings, warnings) = if properties.is_zookeepers() {
        Settings::load_zookeeper(&properties, |_| Ok(properties.get("myid").unwrap_or("1").to_owned()))?
    } else {
        Settings::load(&properties)?
    };
    assert!(warnings.iter().all(|warning| !warning.to_string().is_empty()));
    use_for_a_topic(settings.config(), &Overrides::new());
    Ok(())
}

fn escape(text: &str) -> String {
    text.encode_utf16().fold(String::new(), |mut escaped, unit| {
        match u8::try_from(unit) {
            Ok(byte) if byte.is_ascii_alphanumeric() || byte == b'.' => escaped.push(byte.into()),
            _ => write!(escaped, "\\u{unit:04x}").unwrap(),
        }
        escaped
    })
}

/// What a client may set is stored in a form that can be set again, and means the same then.
fn change_live(key: &str, value: &str) -> Verdict {
    let change = |resource, current: &_, operation, value| alter(resource, current, [(key, operation, Some(value))]);
    let none = Overrides::new();
    let set = |resource| Some((resource, change(resource, &none, Operation::Set, value).ok()?));
    let (resource, stored) =
        [Resource::Topic, Resource::Broker, Resource::Group].into_iter().find_map(set).ok_or("nothing takes it")?;
    if let Some(value) = stored.get(key) {
        assert_eq!(change(resource, &none, Operation::Set, value).unwrap(), stored);
    }
    let _ = [Operation::Append, Operation::Subtract].map(|operation| change(resource, &stored, operation, value));
    match resource {
        Resource::Topic => use_for_a_topic(DEFAULTS.config(), &stored),
        Resource::Broker => use_for_a_topic(&DEFAULTS.resolve(&stored, &none), &none),
        Resource::Group => drop(DEFAULTS.config().describe_group(&stored)),
    }
    Ok(())
}

fn use_for_a_topic(config: &Config, overrides: &Overrides) {
    assert!(config.topic(overrides, 3).min_insync_replicas > 0);
    config.throttles(overrides);
}

pub(crate) fn seeds() -> Vec<Vec<u8>> {
    let files = [
        "# A comment\r\nlog.dirs : /a,\\\n  /b\\u00e9\nbroker.rack east\\tside\n",
        "process.roles=broker,controller\nnode.id=1\ncontroller.quorum.voters=1@localhost:9093,2@[::1]:9094\n\
         listeners=PLAINTEXT://:9092,CONTROLLER://:9093\ncontroller.listener.names=CONTROLLER\n\
         advertised.listeners=PLAINTEXT://localhost:9092\n\
         listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT\n",
        "broker.id=3\nzookeeper.connect=localhost:2181,localhost:2182/kafka\nhost.name=localhost\nport=9092\n",
        "dataDir=/data\nclientPort=2181\nserver.1=localhost:2888:3888\nserver.2=localhost:2889:3889;2182\n",
    ];
    let (config, none) = (DEFAULTS.config(), Overrides::new());
    let entries = [config.describe_broker(), config.describe_topic(&none, 3), config.describe_group(&none)];
    let lines = entries.into_iter().flatten().map(|it| format!("{}={}\n", it.name, it.value.unwrap_or_default()));
    let lines = lines.flat_map(|line| [format!("{LIVE}{line}"), line]).filter(|line| run(line.as_bytes()).is_ok());
    files.map(String::from).into_iter().chain(lines).map(String::into_bytes).collect()
}
