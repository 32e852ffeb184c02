"""The command line of src/driver.rs, apart from any client library."""

import sys

NULL = b"NULL"


def main(produce, consume, member=None, transact=None):
    """Calls the function for the action on the command line."""
    match sys.argv[1:]:
        case ["produce", address, topic, codecs, headers]:
            records = [_parse_record(line) for line in sys.stdin.buffer.read().splitlines()]
            pairs = [(name, value.encode()) for name, value in _pairs(headers.split(","))]
            for partition, codec in enumerate(codecs.split(",")):
                produce(address, topic, partition, codec, records, pairs)
        case ["consume", address, topic, group, count]:
            consume(address, topic, group, int(count))
        case ["member", address, topic, group, *settings] if member:
            member(address, topic, group, dict(_pairs(settings)))
        case ["transact", address, topic] if transact:
            transact(address, topic, [line.split("\t") for line in sys.stdin.read().splitlines()])
        case arguments:
            sys.exit(f"cannot understand {arguments}")


def print_record(partition, offset, headers, key, value):
    """Prints a consumed record's line."""
    listed = b",".join(name.encode() + b"=" + content for name, content in headers)
    fields = [b"%d" % partition, b"%d" % offset, listed, key, value]
    sys.stdout.buffer.write(b"\t".join(NULL if field is None else field for field in fields) + b"\n")


def _parse_record(line):
    return [None if field == NULL else field for field in line.split(b"\t")]


def _pairs(items):
    return [item.split("=") for item in items]
