"""What a reader of a guide types, and checks."""

import json
import os
import re
import socket
import subprocess
import time

ZK, B0 = "--zookeeper localhost:2181", "localhost:9092"
BROKER = {  # A whole server.properties of the period.
    "num.network.threads": 3,
    "num.io.threads": 8,
    "socket.send.buffer.bytes": 102400,
    "socket.receive.buffer.bytes": 102400,
    "socket.request.max.bytes": 104857600,
    "num.partitions": 1,
    "num.recovery.threads.per.data.dir": 1,
    "offsets.topic.replication.factor": 1,
    "transaction.state.log.replication.factor": 1,
    "transaction.state.log.min.isr": 1,
    "log.retention.hours": 168,
    "log.segment.bytes": 1073741824,
    "log.retention.check.interval.ms": 300000,
    "delete.topic.enable": "true",
    "zookeeper.connect": "localhost:2181",
    "zookeeper.connection.timeout.ms": 6000,
    "group.initial.rebalance.delay.ms": 0,
}


def expect(holds, what):
    if not holds:
        raise AssertionError(what)


def same(got, wanted):
    expect(got == wanted, f"wanted {wanted!r}, got {got!r}")


def has(text, part):
    expect(part in text, f"wanted {part!r} in {text!r}")


def soon(check, seconds=40):
    deadline = time.monotonic() + seconds
    while True:
        try:
            return check()
        except (AssertionError, OSError):
            if time.monotonic() > deadline:
                raise
            time.sleep(0.2)


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Terminal:
    """A shell in an empty folder, with a ZooKeeper-era installation on its path."""

    def __init__(self, kampa, folder):
        self.kampa, self.home, self.dir, self.started = kampa, folder / "kafka", folder, []
        self.env = os.environ | {"PATH": f"{self.home}/bin:{os.environ['PATH']}", "LOG_DIR": str(self.dir / "logs")}
        self.run(f"{kampa} init --zookeeper kafka")

    def run(self, command, typed="", both=False):
        """Standard output of a command that must succeed; with `both`, all that it printed, whatever its status."""
        done = subprocess.run(
            ["bash", "-c", f"exec {command}"],
            input=typed,
            cwd=self.dir,
            env=self.env,
            timeout=60,
            check=False,
            capture_output=True,
            encoding="utf-8",
        )
        print(f"$ {command}\n{done.stdout}{done.stderr}", flush=True)
        expect(both or done.returncode == 0, f"`{command}` exited {done.returncode}: {done.stdout}{done.stderr}")
        return done.stdout + done.stderr * both

    def lines(self, command):
        return self.run(command).splitlines()

    def start(self, command, port=None):
        with open(self.dir / f"{len(self.started)}.out", "w") as out:
            self.started.append(
                subprocess.Popen(
                    ["bash", "-c", f"exec {command}"],
                    cwd=self.dir,
                    env=self.env,
                    stdin=subprocess.DEVNULL,
                    stdout=out,
                    stderr=out,
                )
            )
        if port:
            soon(lambda: expect(listening(port), f"`{command}` does not listen on {port}"))
        return self.started[-1]

    def config(self, name, settings, stock=""):
        """Writes a file as a user would: the shipped one, where there is one, with some settings changed."""
        shipped = self.home / "config" / stock
        text = shipped.read_text() + "\n" if shipped.is_file() else ""
        (self.dir / name).write_text(text + "".join(f"{key}={value}\n" for key, value in settings.items()))
        return name

    def zookeeper(self):
        settings = {"dataDir": self.dir / "zookeeper", "clientPort": 2181, "clientPortAddress": "127.0.0.1"}
        return self.start(
            "zookeeper-server-start.sh " + self.config("zk.properties", settings, "zookeeper.properties"), 2181
        )

    def broker(self, id, port, changes=None):
        settings = {
            "broker.id": id,
            "listeners": f"PLAINTEXT://localhost:{port}",
            "log.dirs": self.dir / f"kafka-logs-{id}",
        }
        settings = BROKER | settings | (changes or {})
        process = self.start(
            "kafka-server-start.sh " + self.config(f"server-{id}.properties", settings, "server.properties"), port
        )
        soon(lambda: has(self.shell(f"get /brokers/ids/{id}", settings["zookeeper.connect"]), str(port)))
        return process

    def shell(self, typed, address="localhost:2181"):
        return self.run(f"zookeeper-shell.sh {address}", typed + "\n", both=True)

    def create(self, topic, partitions=1, replicas=1, at=ZK):
        said = self.run(
            f"kafka-topics.sh --create {at} --replication-factor {replicas} --partitions {partitions} --topic {topic}"
        )
        has(said, f'Created topic "{topic}".')

    def describe(self, topic, at=ZK):
        """Leader, replicas and in-sync replicas of each partition."""
        head, *rows = self.lines(f"kafka-topics.sh --describe {at} --topic {topic}")
        shape = rf"\tTopic: {topic}\tPartition: \d+\tLeader: (-?\d+)\tReplicas: ([\d,]+)\tIsr: ([\d,]*)"
        found = [re.fullmatch(shape, row) for row in rows]
        expect(found and all(found), f"rows look wrong: {rows}")
        table = [(int(row[1]), json.loads(f"[{row[2]}]"), set(json.loads(f"[{row[3]}]"))) for row in found]
        same(head, f"Topic:{topic}\tPartitionCount:{len(table)}\tReplicationFactor:{len(table[0][1])}\tConfigs:")
        return table

    def produce(self, topic, text, more="", at=B0):
        self.run(f"kafka-console-producer.sh --broker-list {at} --topic {topic} {more}", text)

    def consume(self, topic, count, more="--from-beginning", at=f"--bootstrap-server {B0}"):
        return self.lines(f"kafka-console-consumer.sh {at} --topic {topic} {more} --max-messages {count}")
