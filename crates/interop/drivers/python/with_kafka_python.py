"""The driver for kafka-python."""

from contextlib import closing
from itertools import islice

from kafka import KafkaConsumer, KafkaProducer

import contract


def produce(address, topic, partition, codec, records, headers):
    compression = None if codec == "none" else codec
    producer = KafkaProducer(bootstrap_servers=address, compression_type=compression, enable_idempotence=True)
    with closing(producer):
        acknowledgements = [producer.send(topic, value, key, headers, partition) for key, value in records]
        for acknowledgement in acknowledgements:
            acknowledgement.get()


def consume(address, topic, group, count):
    consumer = KafkaConsumer(
        topic, bootstrap_servers=address, group_id=group, auto_offset_reset="earliest", enable_auto_commit=False
    )
    with closing(consumer):
        for record in islice(consumer, count):
            contract.print_record(record.partition, record.offset, record.headers, record.key, record.value)
        consumer.commit()


if __name__ == "__main__":
    contract.main(produce, consume)
