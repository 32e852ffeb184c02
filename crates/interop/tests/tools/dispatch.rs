//! Finding a tool.

use crate::fixture::{ours, subcommand};

#[test]
fn a_mistyped_name_gets_a_suggestion() {
    subcommand("serv").failed_with("'serve'");
    subcommand("serve --overide a=b").failed_with("'--override'");
    ours("com.example.Main").failed_with("Kampa runs no Java");
    ours("kafka.tools.ProducerPerformance").failed_with("did you mean org.apache.kafka.tools.ProducerPerformance?");
    ours("kafka.tools.ConsumerOffsetChecker --group g").failed_with("use kafka-consumer-groups.sh --describe");
}

#[test]
fn a_typeset_dash_is_named() {
    for (line, option) in [
        ("topics –list", "--list"),
        ("topics —replication‑factor=1", "--replication-factor"),
        ("server-start –daemon server.properties", "--daemon"),
        ("metadata-quorum describe –-status", "--status"),
    ] {
        subcommand(line).failed_with(&format!("type it as {option}"));
    }
    subcommand("topics --topic –a --help").succeeded();
}

#[test]
fn an_alias_may_have_one_dash() {
    for line in ["console-consumer -whitelist a -property a=b", "console-producer -producer.config a"] {
        assert!(subcommand(&format!("{line} --help")).succeeded().contains("Usage:"), "{line}");
    }
}
