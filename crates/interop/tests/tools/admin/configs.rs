use super::{file, one_node, roughened};

#[test]
fn settings_are_changed_and_described_as_by_kafka() {
    let (server, shell) = one_node();
    shell.fill("a", 1, 0);
    shell
        .compare("ConfigCommand --alter --topic a --add-config 'cleanup.policy=[compact,delete],flush.ms=5'")
        .succeeded();
    shell.compare("ConfigCommand --alter --broker-defaults --add-config log.retention.ms=7000000").succeeded();
    let settings = file(&server, "a.properties", &roughened("segment.ms = 9000000\nretention.ms=8000000"));
    shell
        .ours(&format!("ConfigCommand --alter --topic a --add-config-file {settings} --delete-config flush.ms"))
        .succeeded();
    shell.ours("ConfigCommand --alter --broker 1 --add-config log.retention.ms=6000000").succeeded();

    shell.compare("ConfigCommand --describe --entity-type topics --all").succeeded();
    shell.compare("ConfigCommand --describe --entity-type brokers").succeeded();
    let described = shell.json("ConfigCommand --describe --topic a");
    let configs = described[0]["configs"].as_object().unwrap();
    let values = Vec::from_iter(configs.iter().map(|(key, it)| format!("{key}={}", it["value"].as_str().unwrap())));
    assert_eq!(values, ["cleanup.policy=compact,delete", "retention.ms=8000000", "segment.ms=9000000"]);

    shell.compare("ConfigCommand --alter --topic a --add-config retention.m=1").failed_with("retention.ms");
    shell.compare_failure("ConfigCommand --describe --topic b");
    shell.ours("ConfigCommand --alter --topic a --add-config cleanup.policy=compact,delete").failed_with("brackets");
}
