"""The driver for librdkafka."""

import select
import sys
from contextlib import closing

from confluent_kafka import Consumer, KafkaException, Producer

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
    contract.main(produce, consume, member)
