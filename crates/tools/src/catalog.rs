//! The table of tools.

use crate::tool::Entry;
use crate::*;

/// In the order of `kampa --help`. A script runs its tool's first class.
pub(crate) const TOOLS: &[Entry] = &[
    // Servers and installations.
    Entry::of::<server::Serve>("serve"),
    Entry::of::<installation::Init>("init"),
    Entry::of::<server::Check>("check"),
    Entry::of::<server::Start>(server::BROKER[1]).scripts(&[server::BROKER[2]]).classes(&[server::BROKER[0]]),
    Entry::of::<server::StopBrokers>("server-stop").scripts(&["kafka-server-stop"]).classes(&["kampa.ServerStop"]),
    Entry::of::<server::Start>(server::CONTROLLER[1])
        .scripts(&[server::CONTROLLER[2]])
        .classes(&[server::CONTROLLER[0]])
        .zookeeper_era(),
    Entry::of::<server::StopControllers>("zookeeper-stop")
        .scripts(&["zookeeper-server-stop"])
        .classes(&["kampa.ZooKeeperStop"])
        .zookeeper_era(),
    Entry::of::<server::Storage>("storage").scripts(&["kafka-storage"]).classes(&["kafka.tools.StorageTool"]),
    Entry::of::<server::RecoverQuorum>("recover-quorum"),
    Entry::of::<installation::Completions>("completions"),
    // Records.
    Entry::of::<records::ConsoleProducer>("console-producer")
        .scripts(&["kafka-console-producer"])
        .classes(&["org.apache.kafka.tools.ConsoleProducer", "kafka.tools.ConsoleProducer"]),
    Entry::of::<records::ConsoleConsumer>("console-consumer")
        .scripts(&["kafka-console-consumer"])
        .classes(&["org.apache.kafka.tools.consumer.ConsoleConsumer", "kafka.tools.ConsoleConsumer"]),
    Entry::of::<records::SimpleConsumerShell>("simple-consumer-shell")
        .scripts(&["kafka-simple-consumer-shell"])
        .classes(&["kafka.tools.SimpleConsumerShell"])
        .zookeeper_era(),
    Entry::of::<records::ConnectStandalone>("connect-standalone")
        .scripts(&["connect-standalone"])
        .classes(&["org.apache.kafka.connect.cli.ConnectStandalone"]),
    Entry::of::<records::ProducerPerf>("producer-perf-test")
        .scripts(&["kafka-producer-perf-test"])
        .classes(&["org.apache.kafka.tools.ProducerPerformance"]),
    Entry::of::<records::ConsumerPerf>("consumer-perf-test")
        .scripts(&["kafka-consumer-perf-test"])
        .classes(&["org.apache.kafka.tools.ConsumerPerformance", "kafka.tools.ConsumerPerformance"]),
    Entry::of::<records::EndToEndLatency>("e2e-latency")
        .scripts(&["kafka-e2e-latency"])
        .classes(&["org.apache.kafka.tools.EndToEndLatency", "kafka.tools.EndToEndLatency"]),
    Entry::of::<records::VerifiableProducer>("verifiable-producer")
        .scripts(&["kafka-verifiable-producer"])
        .classes(&["org.apache.kafka.tools.VerifiableProducer"]),
    Entry::of::<records::VerifiableConsumer>("verifiable-consumer")
        .scripts(&["kafka-verifiable-consumer"])
        .classes(&["org.apache.kafka.tools.VerifiableConsumer"]),
    Entry::of::<records::DumpLog>("dump-log")
        .scripts(&["kafka-dump-log"])
        .classes(&["org.apache.kafka.tools.DumpLogSegments", "kafka.tools.DumpLogSegments"]),
    // Administration.
    Entry::of::<admin::Topics>("topics")
        .scripts(&["kafka-topics"])
        .classes(&["org.apache.kafka.tools.TopicCommand", "kafka.admin.TopicCommand"]),
    Entry::of::<admin::ConsumerGroups>("consumer-groups")
        .scripts(&["kafka-consumer-groups"])
        .classes(&["org.apache.kafka.tools.consumer.group.ConsumerGroupCommand", "kafka.admin.ConsumerGroupCommand"]),
    Entry::of::<admin::Configs>("configs")
        .scripts(&["kafka-configs"])
        .classes(&["org.apache.kafka.tools.ConfigCommand", "kafka.admin.ConfigCommand"]),
    Entry::of::<admin::GetOffsets>("get-offsets")
        .scripts(&["kafka-get-offsets"])
        .classes(&["org.apache.kafka.tools.GetOffsetShell", "kafka.tools.GetOffsetShell"]),
    Entry::of::<admin::Groups>("groups").scripts(&["kafka-groups"]).classes(&["org.apache.kafka.tools.GroupsCommand"]),
    Entry::of::<admin::Transactions>("transactions")
        .scripts(&["kafka-transactions"])
        .classes(&["org.apache.kafka.tools.TransactionsCommand"]),
    Entry::of::<admin::DeleteRecords>("delete-records")
        .scripts(&["kafka-delete-records"])
        .classes(&["org.apache.kafka.tools.DeleteRecordsCommand", "kafka.admin.DeleteRecordsCommand"]),
    Entry::of::<admin::LogDirs>("log-dirs")
        .scripts(&["kafka-log-dirs"])
        .classes(&["org.apache.kafka.tools.LogDirsCommand", "kafka.admin.LogDirsCommand"]),
    Entry::of::<admin::LeaderElection>("leader-election")
        .scripts(&["kafka-leader-election"])
        .classes(&["org.apache.kafka.tools.LeaderElectionCommand", "kafka.admin.LeaderElectionCommand"]),
    Entry::of::<admin::PreferredReplicaElection>("preferred-replica-election")
        .scripts(&["kafka-preferred-replica-election"])
        .classes(&["kafka.admin.PreferredReplicaLeaderElectionCommand"])
        .zookeeper_era(),
    Entry::of::<admin::Reassign>("reassign-partitions").scripts(&["kafka-reassign-partitions"]).classes(&[
        "org.apache.kafka.tools.reassign.ReassignPartitionsCommand",
        "kafka.admin.ReassignPartitionsCommand",
    ]),
    Entry::of::<admin::MetadataQuorum>("metadata-quorum")
        .scripts(&["kafka-metadata-quorum"])
        .classes(&["org.apache.kafka.tools.MetadataQuorumCommand"]),
    Entry::of::<admin::Cluster>("cluster")
        .scripts(&["kafka-cluster"])
        .classes(&["org.apache.kafka.tools.ClusterTool", "kafka.tools.ClusterTool"]),
    Entry::of::<admin::Features>("features")
        .scripts(&["kafka-features"])
        .classes(&["org.apache.kafka.tools.FeatureCommand"]),
    Entry::of::<admin::ApiVersions>("broker-api-versions")
        .scripts(&["kafka-broker-api-versions"])
        .classes(&["org.apache.kafka.tools.BrokerApiVersionsCommand", "kafka.admin.BrokerApiVersionsCommand"]),
    Entry::of::<admin::ZooKeeperShell>("zookeeper-shell")
        .scripts(&["zookeeper-shell", "zkCli"])
        .classes(&["org.apache.zookeeper.ZooKeeperMain", "kafka.tools.ZooKeeperMainWrapper"])
        .zookeeper_era(),
    Entry::of::<admin::UpdateOffsets>("update-offsets").classes(&["kafka.tools.UpdateOffsetsInZK"]),
];

/// Classes that old guides name and that Kafka has since removed, with what does their job now.
pub(crate) const RETIRED: &[(&[&str], &str)] = &[
    (&["ConsumerOffsetChecker"], "use kafka-consumer-groups.sh --describe --group GROUP"),
    (&["VerifyConsumerRebalance"], "use kafka-consumer-groups.sh --describe --members --verbose --group GROUP"),
    (&["ExportZkOffsets"], "use kafka-consumer-groups.sh --reset-offsets --all-topics --to-current --export"),
    (&["ImportZkOffsets"], "use kafka-consumer-groups.sh --reset-offsets --from-file FILE --execute"),
    (&["CreateTopicCommand"], "use kafka-topics.sh --create"),
    (&["ListTopicCommand"], "use kafka-topics.sh --list or --describe"),
    (&["DeleteTopicCommand"], "use kafka-topics.sh --delete"),
    (&["AddPartitionsCommand"], "use kafka-topics.sh --alter --partitions COUNT"),
    (&["CheckReassignmentStatus"], "use kafka-reassign-partitions.sh --verify"),
    (&["ShutdownBroker"], "use kafka-server-stop.sh, which moves the broker's leaderships away first"),
    (&["SimpleConsumerPerformance"], "use kafka-consumer-perf-test.sh"),
    (&["TestEndToEndLatency"], "use kafka-e2e-latency.sh"),
    (
        &["MirrorMaker", "ReplayLogProducer"],
        "pipe kafka-console-consumer.sh into kafka-console-producer.sh to copy lines",
    ),
    (&["StateChangeLogMerger"], "look for changes of leader with kafka-dump-log.sh --cluster-metadata-decoder"),
];
