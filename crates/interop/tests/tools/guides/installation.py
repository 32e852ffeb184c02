"""An installation's stock files, unedited, and its scripts."""

import os
import shutil
import signal

from terminal import B0, ZK, expect, has, listening, same, soon


def use_stock_clients(t, home):
    """Runs the clients from their stock files, and checks that nothing has warned."""
    same(
        t.run(f"{home}/bin/kafka-topics.sh --create --topic events --bootstrap-server {B0}"), "Created topic events.\n"
    )
    producer = (
        f"{home}/bin/kafka-console-producer.sh --topic events --producer.config {home}/config/producer.properties"
    )
    same(t.run(f"{producer} --bootstrap-server {B0}", "one\n", both=True), "")
    consumer = (
        f"{home}/bin/kafka-console-consumer.sh --topic events --consumer.config {home}/config/consumer.properties"
    )
    said = t.run(f"{consumer} --bootstrap-server {B0} --from-beginning --max-messages 1", both=True)
    same(said, "one\nProcessed a total of 1 messages\n")
    same(t.lines(f"{t.kampa} consumer-groups --list"), ["test-consumer-group"])

    (t.dir / "test.txt").write_text("foo\nbar\n")
    files = " ".join(f"{home}/config/connect-{name}.properties" for name in ("standalone", "file-source", "file-sink"))
    connect = t.start(f"{home}/bin/connect-standalone.sh {files}")
    soon(lambda: same((t.dir / "test.sink.txt").read_text(), "foo\nbar\n"))
    connect.terminate()
    connect.wait(60)
    for log in [*t.dir.glob("*.out"), t.dir / home / "logs/server.log"]:
        text = log.read_text()
        expect("WARN" not in text.upper() and "ERROR" not in text, text)


def stock(t):
    """Kafka 4's quickstart, which formats first."""
    del t.env["LOG_DIR"]
    has(t.run(f"{t.kampa} init four"), f"The data goes in {t.dir}/four/data.")
    expect(not (t.dir / "four/bin/zkCli.sh").exists(), "Kafka 4 has no ZooKeeper")
    cluster = t.run("four/bin/kafka-storage.sh random-uuid").strip()
    storage, file = "four/bin/kafka-storage.sh", "four/config/server.properties"
    t.run(f"{storage} format --standalone -t {cluster} -c {file}")
    has(t.run(f"{storage} format -t {cluster} -c {file}", both=True), "is already formatted")
    t.start(f"four/bin/kafka-server-start.sh {file}", 9092)
    soon(lambda: has((t.dir / "0.out").read_text(), f"change `listeners` at {file}:9 to open it"))
    same(t.run(f"{t.kampa} cluster cluster-id"), f"Cluster ID: {cluster}\n")
    has(t.run(f"{storage} info -c {file}"), f"cluster.id={cluster}")
    use_stock_clients(t, "four")

    same(t.run("kafka/bin/kafka-server-stop.sh", both=True), "No kafka server to stop\n")
    same(t.run("four/bin/kafka-server-stop.sh --node-id=7", both=True), "No kafka server to stop\n")
    t.run("four/bin/kafka-server-stop.sh --node-id=1")
    expect(not listening(9092), "the stop script has returned too soon")


def stock_with_zookeeper(t):
    """Kafka 2.1's quickstart, in the background."""
    del t.env["LOG_DIR"]
    t.run("zookeeper-server-start.sh -daemon kafka/config/zookeeper.properties")
    broker = t.start("nohup kafka-server-start.sh kafka/config/server.properties", 9092)
    soon(lambda: has(t.shell("ls /brokers/ids"), "[0]"))
    broker.send_signal(signal.SIGHUP)
    with open(f"/proc/{broker.pid}/cmdline") as shown_by_ps:
        has(shown_by_ps.read(), "kafka.Kafka\0kafka/config/server.properties")
    use_stock_clients(t, "kafka")
    t.run("kafka-server-stop.sh")
    same((broker.wait(60), listening(2181)), (0, True))
    t.run("zookeeper-server-stop.sh")
    expect(not listening(2181), "the controller still listens")


def scripts(t):
    """Scripts through a link and with an edited LOG_DIR; the log's settings; a second init."""
    del t.env["LOG_DIR"]
    run_class, log4j = t.home / "bin/kafka-run-class.sh", t.home / "config/log4j.properties"
    run_class.write_text(run_class.read_text().replace("\n", f"\nLOG_DIR={t.dir}/elsewhere\n", 1))
    log4j.write_text(log4j.read_text().replace("100MB", "1").replace("Index=10", "Index=2").replace("INFO\n", "WARN\n"))
    has(t.run(f"{t.kampa} init --zookeeper kafka"), "have been kept")
    (t.dir / "start").symlink_to(t.home / "bin/kafka-server-start.sh")
    for attempt in range(4):
        said = t.run(f"./start kafka/config/server.properties --override num.partitions=x{attempt}", both=True)
        has(said, f'num.partitions cannot be "x{attempt}"')
    same(sorted(os.listdir(t.dir / "elsewhere")), ["server.log", "server.log.1", "server.log.2"])
    has((t.dir / "elsewhere/server.log").read_text(), "x3")
    has((t.dir / "elsewhere/server.log.2").read_text(), "x1")
    t.run("./start -daemon nowhere.properties", both=True)
    soon(lambda: has((t.dir / "elsewhere/server.log").read_text(), "nowhere.properties"))

    t.run(f"{t.kampa} init --listen 0.0.0.0 'open house'")
    has((t.dir / "open house/config/server.properties").read_text(), "\nlisteners=PLAINTEXT://:9092,")
    has(t.run("'open house/bin/kafka-topics.sh' --list", both=True), "--bootstrap-server")
    has(t.run(f"{t.kampa} topics --list", both=True), "cannot reach localhost:9092")
    has(t.run(f"kafka-topics.sh --list {ZK}", both=True), "use --bootstrap-server")


def stopping(t):
    """Only the caller's own servers are stopped, however they were started."""
    t.run(f"{t.kampa} init four")
    file, nothing = t.dir / "four/config/server.properties", "No kafka server to stop"
    (t.dir / "kafka-server-start").symlink_to(t.kampa)
    for start, stop in [
        ("./kafka-server-start", f"{t.kampa} server-stop"),
        (f"{t.kampa} server-start", f"env -C kafka {t.kampa} server-stop {file}"),
        (f"env KAMPA_HOME={t.dir}/kafka/../four {t.kampa} server-start", "four/bin/kafka-server-stop.sh"),
    ]:
        server = t.start(f"{start} {file}", 9092)
        has(t.run(f"env -C kafka {t.kampa} server-stop", both=True), nothing)
        has(t.run("kafka/bin/kafka-server-stop.sh", both=True), nothing)
        t.run(stop)
        same(server.wait(60), 0)

    # As in a container, where the same path names another folder.
    inside = "mount --bind four kafka && exec kafka/bin/kafka-server-start.sh kafka/config/server.properties"
    t.start(f"unshare --mount sh -c '{inside}'", 9092)
    has(t.run("kafka/bin/kafka-server-stop.sh", both=True), nothing)


def deletion(t):
    """A marked topic outlasts restarts, and goes once deletion is on. The data shares a folder with the log."""
    zookeeper, data = t.zookeeper(), t.dir / "logs"
    broker = t.broker(0, 9092, {"delete.topic.enable": "false", "log.dirs": data})
    for topic in ("by-hand", "marked", "spared"):
        t.create(topic)
        t.run(f"kafka-topics.sh --delete {ZK} --topic {topic}")
    has(t.shell("ls /admin/delete_topics"), "[by-hand, marked, spared]")
    has(t.run(f"kafka-topics.sh --delete --bootstrap-server {B0} --topic marked", both=True), "deletion is disabled")
    t.run("zookeeper-shell.sh localhost:2181 deleteall /admin/delete_topics/spared")
    broker.terminate()
    broker.wait(60)
    t.run("zkCli.sh -server localhost:2181 rmr /brokers/topics/by-hand")
    shutil.rmtree(data / "by-hand-0")
    zookeeper.kill()
    zookeeper.wait()

    t.zookeeper()
    soon(lambda: same(t.lines(f"kafka-topics.sh --list {ZK}"), ["marked - marked for deletion", "spared"]))
    t.broker(0, 9092, {"log.dirs": data})
    same(t.lines(f"kafka-topics.sh --list {ZK}"), ["spared"])
    soon(lambda: same([path.name for path in data.glob("*-0")], ["spared-0"]))
    has((data / "server.log").read_text(), "9092")
