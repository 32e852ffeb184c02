"""Five guides of the ZooKeeper era, step by step. Each names the release that it was written for."""

import os
import re
from collections import Counter

from terminal import B0, ZK, expect, has, listening, same, soon


def quickstart(t):
    """0.11.0.0: one broker, then three; a broker is killed; files through Connect."""
    t.zookeeper()
    first = t.broker(0, 9092)
    t.create("notes")
    has(t.lines(f"kafka-topics.sh --list {ZK}"), "notes")
    t.produce("notes", "hello\n中文\n")
    same(t.consume("notes", 2), ["hello", "中文"])
    same(t.describe("notes"), [(0, [0], {0})])

    worker = t.config(
        "worker.properties",
        {
            "bootstrap.servers": B0,
            "offset.storage.file.filename": "connect.offsets",
            "offset.flush.interval.ms": 1000,
            "rest.host.name": "localhost",
            **{
                f"{side}.converter": "org.apache.kafka.connect.json.JsonConverter"
                for side in ("key", "value", "internal.key", "internal.value")
            },
            **{f"internal.{side}.converter.schemas.enable": "false" for side in ("key", "value")},
        },
        "connect-standalone.properties",
    )
    source = t.config(
        "source.properties",
        {
            "name": "local-file-source",
            "connector.class": "FileStreamSource",
            "tasks.max": 1,
            "file": "test.txt",
            "topic": "connect-test",
        },
    )
    sink = t.config(
        "sink.properties",
        {
            "name": "local-file-sink",
            "connector.class": "FileStreamSink",
            "tasks.max": 1,
            "file": "test.sink.txt",
            "topics": "connect-test",
        },
    )
    connect = t.start(f"connect-standalone.sh {worker} {source} {sink}")
    for added, whole in (("foo\nbar\n", "foo\nbar\n"), ("中文\n", "foo\nbar\n中文\n")):
        with open(t.dir / "test.txt", "a", encoding="utf-8") as file:
            file.write(added)
        soon(lambda whole=whole: same((t.dir / "test.sink.txt").read_text("utf-8"), whole))
    same(
        t.consume("connect-test", 3),
        ['{"schema":{"type":"string","optional":false},"payload":"' + word + '"}' for word in ("foo", "bar", "中文")],
    )
    connect.terminate()

    t.broker(1, 9093), t.broker(2, 9094)
    t.create("copied", 3, 3)
    soon(lambda: same({leader for leader, _, isr in t.describe("copied") if isr == {0, 1, 2}}, {0, 1, 2}))
    t.produce("copied", "第一个消息\nsecond\n", "--request-required-acks -1")
    same(sorted(t.consume("copied", 2)), ["second", "第一个消息"])
    soon(
        lambda: has(
            t.run("kafka-topics.sh --describe --bootstrap-server localhost:9093 --topic __consumer_offsets"),
            "ReplicationFactor: 3",
        )
    )
    soon(
        lambda: same(
            t.run("kafka-topics.sh --describe --bootstrap-server localhost:9093 --under-replicated-partitions"), ""
        )
    )
    first.kill()
    soon(
        lambda: same(
            [(leader in isr, len(replicas), isr) for leader, replicas, isr in t.describe("copied")],
            [(True, 3, {1, 2})] * 3,
        )
    )
    # Kafka gives nothing here, since its only copy of the groups' offsets was on broker 0.
    same(sorted(t.consume("copied", 2, at="--bootstrap-server localhost:9093")), ["second", "第一个消息"])
    t.broker(0, 9092)
    soon(lambda: same([isr for _, _, isr in t.describe("copied")], [{0, 1, 2}] * 3))
    same(t.consume("notes", 2), ["hello", "中文"])


def operations(t):
    """2.1.1: groups, lag, resetting offsets, the controller, running as a daemon."""
    zookeeper = t.zookeeper()
    broker = t.broker(0, 9092)
    t.create("orders")
    t.produce("orders", "".join(f"order {n}\n" for n in range(20)))
    same(t.consume("orders", 1, "--partition 0 --offset 7"), ["order 7"])
    has(t.shell("get /controller"), '"brokerid":0')

    groups = f"kafka-consumer-groups.sh --bootstrap-server {B0}"
    reset = "--group billing --topic orders --execute --reset-offsets --to-offset"
    consumer = t.start(
        f"kafka-console-consumer.sh --bootstrap-server {B0} --topic orders --from-beginning --group billing"
        " --consumer-property client.id=till"
    )

    def describe(row):
        expect(re.search(row, said := t.run(f"{groups} --group billing --describe", both=True)), said)

    soon(
        lambda: describe(
            r"TOPIC +PARTITION +CURRENT-OFFSET +LOG-END-OFFSET +LAG +CONSUMER-ID +HOST +CLIENT-ID\s+"
            r"(billing +)?orders +0 +20 +20 +0 +till-\S+ +/\S+ +till"
        )
    )
    same(t.lines(f"{groups} --list"), ["billing"])
    has(
        t.run(f"{groups} {reset} 5", both=True),
        "Assignments can only be reset if the group 'billing' is inactive, but the current state is Stable",
    )
    has(t.run(f"{groups} --delete --group billing", both=True), "could not be deleted")
    consumer.terminate(), consumer.wait()
    t.run(f"{groups} {reset} 5")
    describe(r"orders +0 +5 +20 +15 ")
    same(t.consume("orders", 1, "--group billing"), ["order 5"])
    t.run(f"kafka-consumer-groups.sh {ZK} {reset} 9")
    same(t.consume("orders", 1, "--group billing"), ["order 9"])
    has(t.run(f"{groups} --delete --group billing"), "was successful")
    same(t.lines(f"{groups} --list"), [])
    has(t.run(f"kafka-topics.sh --delete --topic orders {ZK}"), "Topic orders is marked for deletion.")
    soon(lambda: same(t.lines(f"kafka-topics.sh {ZK} --list"), ["__consumer_offsets"]))

    expect(re.search(r"\d+\.\d+\.\d+", t.run("kafka-server-start.sh --version")), "--version shows no version")
    t.create("kept")
    t.run("kafka-server-stop.sh server-0.properties")
    broker.wait(20)
    t.run("kafka-server-start.sh -daemon server-0.properties")
    try:
        soon(lambda: has(t.lines(f"kafka-topics.sh --list --bootstrap-server {B0}"), "kept"))
        t.run(f"kafka-topics.sh --delete --topic kept --bootstrap-server {B0}")
        same(t.lines(f"kafka-topics.sh --list --bootstrap-server {B0}"), ["__consumer_offsets"])
        has((t.dir / "logs/server.log").read_text(), "9092")
    finally:
        t.run("kafka-server-stop.sh")
    soon(lambda: expect(not listening(9092), "the daemon still listens"))
    t.run("zookeeper-server-stop.sh zk.properties")
    zookeeper.wait(20)


def lifecycle(t):
    """0.11.0.0: three coordinators under a chroot; order and keys; more partitions; a topic marked for deletion."""
    servers = {f"server.{n}": f"127.0.0.1:{2887 + n}:{3887 + n}" for n in (1, 2, 3)}
    coordinators = []
    for n in (1, 2, 3):
        (t.dir / f"zk-{n}").mkdir()
        (t.dir / f"zk-{n}/myid").write_text(f"{n}\n")
        settings = {
            "dataDir": t.dir / f"zk-{n}",
            "clientPort": 2180 + n,
            "clientPortAddress": "127.0.0.1",
            "tickTime": 2000,
            "initLimit": 10,
            "syncLimit": 5,
        } | servers
        coordinators.append(t.start("zookeeper-server-start.sh " + t.config(f"zk-{n}.properties", settings), 2180 + n))
    address = "localhost:2181,localhost:2182,localhost:2183/kafka"
    at, settings = f"--zookeeper {address}", {"zookeeper.connect": address, "delete.topic.enable": "false"}
    brokers = [t.broker(n, 9091 + n, settings) for n in (1, 2, 3)]
    t.create("test", 3, 3, at)
    soon(lambda: same(sorted(leader for leader, _, _ in t.describe("test", at)), [1, 2, 3]))

    sent = [f"{key}:{n}" for n in range(30) for key in "abcdef"]
    t.produce(
        "test",
        "\n".join(sent) + "\n",
        "--property parse.key=true --property key.separator=: --request-required-acks -1",
    )
    got = t.consume("test", len(sent), "--from-beginning --property print.key=true --property key.separator=:", at)
    same(sorted(got, key=lambda line: line[0]), sorted(sent, key=lambda line: line[0]))
    keys = t.consume("test", 90, "--partition 2 --offset 0 --property print.key=true")  # Where Java's hash puts them.
    same(Counter(line[0] for line in keys), Counter({"b": 30, "d": 30, "e": 30}))
    for name in ("00000000000000000000.log", "00000000000000000000.index"):
        has(os.listdir(t.dir / "kafka-logs-1/test-0"), name)

    brokers[0].kill()
    soon(lambda: same([(leader in isr, isr) for leader, _, isr in t.describe("test", at)], [(True, {2, 3})] * 3))
    t.broker(1, 9092, settings)
    soon(lambda: same([isr for _, _, isr in t.describe("test", at)], [{1, 2, 3}] * 3))
    coordinators[2].kill()
    before = soon(lambda: [replicas for _, replicas, _ in t.describe("test", at)])
    has(t.run(f"kafka-topics.sh --alter {at} --topic test --partitions 4"), "Adding partitions succeeded!")
    after = [replicas for _, replicas, _ in t.describe("test", at)]
    same((after[:3], sorted(after[3])), (before, [1, 2, 3]))

    has(
        t.run(f"kafka-topics.sh --delete {at} --topic test"),
        "Topic test is marked for deletion.\nNote: This will have no impact if delete.topic.enable is not set to true.",
    )
    # As 0.10 does. The data stays until the topic's node is removed.
    has(t.lines(f"kafka-topics.sh --list {at}"), "test - marked for deletion")
    same(len(t.consume("test", len(sent))), len(sent))
    t.run(
        "zkCli.sh",
        "".join(f"rmr /kafka/{node}/test\n" for node in ("admin/delete_topics", "config/topics", "brokers/topics")),
        both=True,
    )
    soon(lambda: same(t.lines(f"kafka-topics.sh --list {at}"), ["__consumer_offsets"]))


def placement(t):
    """0.11.0.0: topics created by writing to them; the data folder; replicas spread evenly."""
    t.zookeeper()
    t.broker(1, 9092)
    t.produce("implicit", "Test Msg 1001\nTest Msg 1002\n")
    has(t.lines(f"kafka-run-class.sh kafka.admin.TopicCommand {ZK} --list"), "implicit")
    same(t.describe("implicit"), [(1, [1], {1})])
    folder = {".lock", "meta.properties", "implicit-0"}
    folder |= {f"{name}-offset-checkpoint" for name in ("cleaner", "log-start", "recovery-point", "replication")}
    same(folder - set(os.listdir(t.dir / "kafka-logs-1")), set())
    t.broker(2, 9093), t.broker(3, 9094)
    for topic, copies in (("single", 1), ("double", 2)):
        t.create(topic, 3, copies)
        soon(lambda topic=topic: same(sorted(leader for leader, _, _ in t.describe(topic)), [1, 2, 3]))
        table = t.describe(topic)
        same(Counter(id for _, replicas, _ in table for id in replicas), Counter({1: copies, 2: copies, 3: copies}))
        for id in (1, 2, 3):
            soon(
                lambda id=id, topic=topic, table=table: same(
                    {path.name for path in (t.dir / f"kafka-logs-{id}").glob(f"{topic}-*")},
                    {f"{topic}-{n}" for n, (_, replicas, _) in enumerate(table) if id in replicas},
                )
            )


def offsets(t):
    """0.10.0.0: keys, offset tools, and a group whose offsets are read and reset through the coordinator's tree."""
    t.zookeeper()
    t.broker(0, 9092)
    t.create("earth")
    t.produce("earth", "The first record\n")
    t.produce(
        "earth", '00000,{"name":"Steve", "title":"Captain"}\n', "--property parse.key=true --property key.separator=,"
    )
    both = ["The first record", '{"name":"Steve", "title":"Captain"}']
    same(
        t.consume("earth", 2, "--from-beginning --property print.key=true --property key.separator=,", ZK),
        ["null," + both[0], "00000," + both[1]],
    )
    for when, offset in ((-1, 2), (-2, 0)):
        same(
            t.lines(f"kafka-run-class.sh kafka.tools.GetOffsetShell --broker-list {B0} --topic earth --time {when}"),
            [f"earth:0:{offset}"],
        )
    same(
        t.lines(
            f"kafka-simple-consumer-shell.sh --broker-list {B0} --topic earth --partition 0 --print-offsets --offset 1"
            " --clientId test --property print.key=true --max-messages 1"
        ),
        ["next offset = 2", "00000\t" + both[1]],
    )

    group = "--consumer.config " + t.config(
        "consumer.properties", {"group.id": "Avengers", "zookeeper.connect": "localhost:2181"}
    )
    same(t.consume("earth", 2, f"--from-beginning {group}", ZK), both)
    said = t.shell("get /consumers/Avengers/offsets/earth/0")
    expect(re.search(r"(^|\s)2\n", said), f"no offset 2 in {said!r}")
    has(said, "dataLength = 1"), has(said, "numChildren = 0")
    same(t.run(f"kafka-console-consumer.sh {ZK} --topic earth {group} --timeout-ms 2000"), "")
    same(
        t.lines("kafka-run-class.sh kafka.tools.UpdateOffsetsInZK earliest consumer.properties earth"),
        ["updating partition 0 with new offset: 0", "updated the offset for 1 partitions"],
    )
    same(t.consume("earth", 2, group, ZK), both)
    has(
        t.run(f"kafka-console-consumer.sh {ZK} --topic earth --from-beginning {group}", both=True),
        "Found previous offset information for this group Avengers. Please use --delete-consumer-offsets to delete previous offsets metadata",
    )
    same(t.consume("earth", 2, f"--delete-consumer-offsets --from-beginning {group}", ZK), both)

    t.config("new.properties", {"group.id": "Shield"})
    same(t.consume("earth", 2, "--new-consumer --from-beginning --consumer.config new.properties"), both)
    t.config("internal.properties", {"exclude.internal.topics": "false"})
    has(
        t.run(
            f"kafka-console-consumer.sh {ZK} --topic __consumer_offsets --from-beginning --consumer.config internal.properties"
            " --timeout-ms 3000 --formatter 'kafka.coordinator.GroupMetadataManager$OffsetsMessageFormatter'"
        ),
        "[Shield,earth,0]::[OffsetMetadata[2,NO_METADATA],CommitTime ",
    )
