use kampa_config::{Config, Listener, Properties, Settings};

use crate::{NONE, assert_each_stops, resolve};

fn summary(config: &Config) -> String {
    let one = |Listener { name, bind, advertised, is_controller }: &Listener| {
        let advertised = advertised.as_ref().map(|endpoint| format!(" as {endpoint}")).unwrap_or_default();
        format!("{name} {bind}{advertised}{}", if *is_controller { " (controller)" } else { "" })
    };
    config.broker.listeners.iter().map(one).collect::<Vec<_>>().join(", ")
}

#[test]
fn with_no_file_only_loopback_is_open() {
    let mut properties = Properties::default();
    let listeners = |properties: &Properties| summary(&Settings::load(properties).unwrap().0.resolve(NONE, NONE));
    properties.set_override("num.partitions=2").unwrap();
    assert_eq!(listeners(&properties), "PLAINTEXT 127.0.0.1:9092");
    properties.set_override("listeners=PLAINTEXT://localhost:0").unwrap();
    assert_eq!(listeners(&properties), "PLAINTEXT localhost:0");
}

#[test]
fn listeners_are_read_as_kafka_reads_them() {
    let cases = [
        ("", "PLAINTEXT :9092"),
        ("listeners=plaintext://my_host:1,", "PLAINTEXT my_host:1"),
        ("listeners=PLAINTEXT://[fe80::1%eth0]:1", "PLAINTEXT [fe80::1%eth0]:1"),
        ("listeners=PLAINTEXT://0.0.0.0:1\nadvertised.listeners=PLAINTEXT://a:2", "PLAINTEXT 0.0.0.0:1 as a:2"),
        ("listeners=PLAINTEXT://:0,C://:0\ncontroller.listener.names=c", "PLAINTEXT :0, C :0 (controller)"),
        (
            "listeners=V_4://127.0.0.1:1,SSL://[::1]:1\nlistener.security.protocol.map=v_4:plaintext, SSL:PLAINTEXT",
            "V_4 127.0.0.1:1, SSL [::1]:1",
        ),
    ];
    for (file, wanted) in cases {
        assert_eq!(summary(&resolve(file, "", "")), wanted);
    }
}

#[test]
fn listeners_that_cannot_work_stop_the_start() {
    assert_each_stops(&[
        ("listeners=localhost:9092", "f:1: listeners cannot be \"localhost:9092\"; it must be NAME://HOST:PORT"),
        ("listeners=PLAINTEXT://:65536", "f:1: listeners cannot be"),
        ("listeners=PLAINTEXT://[::1:1", "f:1: listeners cannot be"),
        ("listeners=", "f:1: listeners: there is no listener for clients"),
        ("listeners=PLAINTEXT://:1,plaintext://:2", "f:1: listeners: PLAINTEXT appears twice"),
        (
            "listeners=PLAINTEXT://:1,C://:1\ncontroller.listener.names=C",
            "f:1: listeners: PLAINTEXT and C both use port 1",
        ),
        ("listeners=A://:1", "f:1: listeners: A has no security protocol; add A:PLAINTEXT"),
        ("listeners=SASL_SSL://:1", "f:1: listeners: SASL_SSL uses SASL_SSL, but this build has no TLS or SASL"),
        (
            "listeners=A://:1,C://:2\ncontroller.listener.names=C\nlistener.security.protocol.map=A:PLAINTEXT,C:SSL",
            "f:1: listeners: C uses SSL",
        ),
        ("listener.security.protocol.map=A:TLS", "f:1: listener.security.protocol.map cannot be \"A:TLS\""),
        ("listener.security.protocol.map=A:SSL,A:PLAINTEXT", "f:1: listener.security.protocol.map: A appears twice"),
        ("advertised.listeners=A://a:1", "f:1: advertised.listeners: there is no listener named A"),
        ("advertised.listeners=PLAINTEXT://0.0.0.0:1", "f:1: advertised.listeners: clients cannot connect to 0.0.0.0"),
        ("controller.listener.names=C", "f:1: controller.listener.names: there is no listener named C"),
        ("inter.broker.listener.name=A", "f:1: inter.broker.listener.name: A must be in listeners"),
    ]);
}
