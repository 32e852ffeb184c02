"""Plays one role of src/clients.rs with librdkafka, and prints the lines of src/checker.rs."""

import itertools
import os
import random
import sys
import time

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, KafkaException, Producer, TopicPartition

TOPIC = "chaos"
PARTITIONS = 4
BOOTSTRAP, ROLE, NAME = sys.argv[1:]
CONNECTION = {
    "bootstrap.servers": BOOTSTRAP,
    "reconnect.backoff.max.ms": 300,
    "retry.backoff.max.ms": 300,
    "socket.connection.setup.timeout.ms": 1000,
    "topic.metadata.refresh.interval.ms": 1000,
    "log_level": 2,
}


def producer():
    # Its timeouts are shorter than a fault, so that it repeats requests that may have been carried out.
    timeouts = {"message.timeout.ms": 0, "request.timeout.ms": 1000, "socket.timeout.ms": 2000}
    client = Producer({**CONNECTION, **timeouts, "enable.idempotence": True, "compression.type": "lz4"})
    for serial in itertools.count():
        _send(client, NAME, serial)
        client.poll(0)
        time.sleep(0.02)


def transactor():
    client = Producer({**CONNECTION, "transactional.id": "librdkafka", "transaction.timeout.ms": 3000})
    client.init_transactions()
    for number in itertools.count():
        transaction = f"{NAME}#{number}"
        client.begin_transaction()
        for serial in range(random.randint(1, 5)):
            _send(client, transaction, serial)
        client.flush()
        time.sleep(random.uniform(0, 0.2))
        ending = time.monotonic()
        if random.randrange(3) == 0:
            client.abort_transaction()
            _note("aborted", transaction)
        else:
            _note("committing", transaction)
            client.commit_transaction()
            _note("committed", transaction)
        # A slow EndTxn may have been sent twice, and the first may yet arrive. In the old protocol only a new epoch,
        # which a successor gets, keeps that from ending a later transaction.
        if time.monotonic() - ending > 0.3:
            os._exit(0)


def reader():
    client = _consumer({"group.id": "unused"})
    client.assign([TopicPartition(TOPIC, partition, OFFSET_BEGINNING) for partition in range(PARTITIONS)])
    while True:
        _read(client, {})


def member():
    """A member of a group of the consumer protocol."""
    unsaved = {}

    def report(change):
        def callback(_client, changed):
            for each in changed:
                unsaved.pop(each.partition, None)
                _note(change, each.partition)

        return callback

    client = _consumer({"group.id": "librdkafka", "group.protocol": "consumer"})
    client.subscribe([TOPIC], on_assign=report("assigned"), on_revoke=report("revoked"), on_lost=report("revoked"))
    while True:
        until = time.monotonic() + 0.2
        while time.monotonic() < until:
            _read(client, unsaved)
        if unsaved and _save(client, unsaved):
            _note("saved")
            unsaved.clear()


def _note(*words):
    """Adds a line to the history, in one write."""
    os.write(1, f"{NAME} {' '.join(map(str, words))}\n".encode())


def _send(client, transaction, serial):
    stamp = f"{transaction}/{serial}"

    def delivered(error, record):
        if error is not None:
            raise KafkaException(error)
        _note("acked", record.partition(), record.offset(), stamp)

    client.produce(TOPIC, stamp, stamp, random.randrange(PARTITIONS), on_delivery=delivered)


def _consumer(settings):
    checks = {"isolation.level": "read_committed", "check.crcs": True, "auto.offset.reset": "earliest"}
    return Consumer({**CONNECTION, **checks, "enable.auto.commit": False, "fetch.wait.max.ms": 200, **settings})


def _read(client, positions):
    if (record := client.poll(0.1)) is None:
        return
    if (error := record.error()) is None:
        _note("read", record.partition(), record.offset(), record.key().decode())
        positions[record.partition()] = record.offset() + 1
    elif error.code() == KafkaError._BAD_MSG:
        _note("corrupt", record.partition())
    else:
        print(NAME, error, file=sys.stderr)


def _save(client, positions):
    _note("saving", *itertools.chain(*positions.items()))
    try:
        saved = client.commit(offsets=[TopicPartition(TOPIC, *each) for each in positions.items()], asynchronous=False)
    except KafkaException:
        return False
    return all(each.error is None for each in saved)


if __name__ == "__main__":
    try:
        {"producer": producer, "transactor": transactor, "reader": reader, "member": member}[ROLE]()
    except KafkaException as failure:
        print(NAME, failure, file=sys.stderr, flush=True)
        # An orderly exit would wait for brokers that may be out of reach.
        os._exit(1)
