#!/bin/bash
# Kafka's distributed Connect worker copies a file through a topic, across crashes of itself and of the broker.
set -euo pipefail
[[ ${KAMPA:-} != */* ]] || KAMPA=$(realpath "$KAMPA")
cd "$(dirname "$0")"
# shellcheck source=examples/common.sh
source ../common.sh

rest=http://127.0.0.1:$((port + 2))

start_worker() {
  background worker "${jvm[@]}" org.apache.kafka.connect.cli.ConnectDistributed worker.properties
}

# put NAME JSON: creates a connector.
put() {
  curl --silent --fail --noproxy '*' --request PUT --header 'Content-Type: application/json' --data "$2" \
    --output /dev/null "$rest/connectors/$1/config"
}

# Appends the next number to the source's file, twenty times a second.
feed() {
  local number=0
  until [[ -e enough ]]; do
    echo $((++number)) >>in.txt
    sleep 0.05
  done
  touch fed
  sleep infinity
}

has_arrived() {
  grep -qx "$1" out.txt 2>/dev/null
}

# Waits until a line that is written from now on has come out at the other end.
await_progress() {
  eventually "the connectors to go on" has_arrived $(($(wc -l <in.txt) + 1))
}

from_maven
require_free $((port + 2))
start_kampa
printf '%s\n' "bootstrap.servers=$BROKER" "listeners=$rest" | cat worker.properties - >"$run/worker.properties"
cd "$run"
kafka topics --create --topic numbers --partitions 1

step "Starting the worker, and creating a source and a sink"
touch in.txt
start_worker
eventually "the source to be created" put source \
  '{"connector.class": "FileStreamSource", "file": "in.txt", "topic": "numbers", "transaction.boundary": "interval"}'
eventually "the sink to be created" put sink \
  '{"connector.class": "FileStreamSink", "file": "out.txt", "topics": "numbers"}'
background feed feed
await_progress

step "Killing the worker in a transaction. The next one finds its connectors and their places in Kampa"
crash_in_a_transaction worker
start_worker
await_progress

step "Killing the broker in a transaction"
eventually "a transaction" in_a_transaction
stop kampa KILL
start_node kampa "$port"
await_progress

step "Stopping both in good order, and starting them again"
stop worker TERM
stop kampa TERM
start_node kampa "$port"
start_worker
await_progress

step "Checking the topic and the sink's file"
touch enough
eventually "the last line to be written" test -e fed
eventually "the last line to arrive" has_arrived "$(tail -1 in.txt)"
committed numbers | cmp - in.txt || fail "the topic does not hold each line once"
# A sink's file is outside any transaction, so a crash repeats the lines since its last commit.
awk '!seen[$0]++' out.txt | cmp - in.txt || fail "the sink has lost a line"
echo "The topic holds all $(wc -l <in.txt) lines once each, and the sink wrote them in $(wc -l <out.txt) lines"

step OK
