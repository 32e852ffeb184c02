"""The driver for librdkafka."""

import select
import sys
from contextlib import closing

from confluent_kafka import Consumer, KafkaError, KafkaException, Producer, TopicPartition

import contract


def produce(address, topic, partition, codec, records, headers):
    producer = Producer({"bootstrap.servers": address, "compression.type": codec, "enable.idempotence": True})
    for key, value in records:
        producer.produce(topic, value, key, partition, headers=headers, on_delivery=lambda error, _: _check(error))
    producer.flush()


def consume(address, topic, group, count):
    with _consumer(address, group, {}) as consumer:
        consumer.subscribe([topic])
        for _ in range(count):
            record = consumer.poll()
            _check(record.error())
            contract.print_record(record.partition(), record.offset(), record.headers(), record.key(), record.value())
        consumer.commit(asynchronous=False)


def member(address, topic, group, settings):
    with _consumer(address, group, settings) as consumer:
        consumer.subscribe([topic], on_assign=_reporter("assigned"), on_revoke=_reporter("revoked"))
        while not _input_has_ended():
            if (record := consumer.poll(0.05)) is not None:
                _check(record.error())


def transact(address, topic, steps):
    producers = {}
    settings = {"bootstrap.servers": address, "transactional.id": "ledger", "transaction.timeout.ms": 600_000}
    for name, *step in steps:
        if step[0] == "read":
            print(name, ",".join(_read_committed(address, topic, name, step[1])), sep="\t")
            continue
        if name not in producers:
            producers[name] = Producer(settings)
        try:
            _take_step(address, topic, producers[name], step)
        except KafkaException as error:
            if error.args[0].code() != KafkaError._FENCED:
                raise
            print(name, "fenced", sep="\t")


def _take_step(address, topic, producer, step):
    match step:
        case ["init"]:
            producer.init_transactions()
        case ["begin"]:
            producer.begin_transaction()
        case ["send", value]:
            producer.produce(topic, value, partition=0, on_delivery=lambda error, _: _check(error))
            producer.flush()
        case ["offset", group, offset]:
            with _consumer(address, group, {}) as consumer:
                offsets = [TopicPartition(topic, 0, int(offset))]
                producer.send_offsets_to_transaction(offsets, consumer.consumer_group_metadata())
        case ["commit"]:
            producer.commit_transaction()
        case ["abort"]:
            producer.abort_transaction()
        case _:
            sys.exit(f"cannot understand {step}")


def _read_committed(address, topic, group, last):
    values = []
    with _consumer(address, group, {"isolation.level": "read_committed"}) as consumer:
        consumer.assign([TopicPartition(topic, 0)])
        while last not in values:
            record = consumer.poll()
            _check(record.error())
            values.append(record.value().decode())
    return values


def _consumer(address, group, settings):
    position = {"group.id": group, "auto.offset.reset": "earliest", "enable.auto.commit": False}
    return closing(Consumer({"bootstrap.servers": address, **position, **settings}))


def _reporter(change):
    def report(_consumer, partitions):
        print(change, ",".join(str(each.partition) for each in partitions), sep="\t", flush=True)

    return report


def _input_has_ended():
    readable, _, _ = select.select([sys.stdin], [], [], 0)
    return bool(readable)


def _check(error):
    if error is not None:
        raise KafkaException(error)


if __name__ == "__main__":
    contract.main(produce, consume, member, transact)
