#!/bin/bash
# MirrorMaker 2 copies a topic from one Kampa cluster to another, across crashes of itself and of both brokers.
set -euo pipefail
[[ ${KAMPA:-} != */* ]] || KAMPA=$(realpath "$KAMPA")
cd "$(dirname "$0")"
# shellcheck source=examples/common.sh
source ../common.sh

declare -A ports=([east]=$port [west]=$((port + 2)))

# in_west COMMAND...: the others go to the east.
in_west() {
  BROKER=127.0.0.1:${ports[west]} "$@"
}

start_mirror() {
  background mirror "${jvm[@]}" org.apache.kafka.connect.mirror.MirrorMaker mm2.properties
}

numbers() {
  local number=0
  until [[ -e enough ]]; do
    echo "customer-$((++number % 7)):$number"
    sleep 0.05
  done
}

feed() {
  numbers | tee sent.txt | kafka console-producer --topic orders --property parse.key=true --property key.separator=:
  touch fed
  sleep infinity
}

# listing TOPIC: each partition's records, in their order.
listing() {
  committed "$1" --property print.partition=true --property print.timestamp=true --property print.key=true |
    sort --stable --key 2,2
}

# has_mirrored COUNT: whether the west has that many records.
has_mirrored() {
  (($(in_west committed east.orders --max-messages "$1" --property print.key=true | wc -l) == $1))
}

# Waits until the west has more than has been sent so far.
await_progress() {
  eventually "the mirror to go on" has_mirrored $(($(wc -l <sent.txt) + 1))
}

# Whether the group has been placed in both of the copy's partitions, and past their starts.
has_moved() {
  in_west kafka consumer-groups --describe --group billing 2>/dev/null |
    awk '$2 == "east.orders" && $4 > 0 { placed++ } END { exit placed != 2 }'
}

from_maven
require_free $((port + 4))
step "Starting two clusters, east and west"
install_kampa
cp mm2.properties "$run"
cd "$run"
echo "listeners=http://127.0.0.1:$((port + 4))" >>mm2.properties
for cluster in east west; do
  start_node $cluster "${ports[$cluster]}"
  eventually "the $cluster" listening "${ports[$cluster]}"
  echo "$cluster.bootstrap.servers=127.0.0.1:${ports[$cluster]}" >>mm2.properties
done
kafka topics --create --topic orders --partitions 2 --config retention.ms=86400000

step "Starting MirrorMaker, and a steady flow of orders"
touch sent.txt
start_mirror
background feed feed
await_progress

step "Killing MirrorMaker"
stop mirror KILL
start_mirror
await_progress

for cluster in east west; do
  step "Killing the $cluster"
  stop $cluster KILL
  start_node $cluster "${ports[$cluster]}"
  await_progress
done

step "Comparing the two topics"
touch enough
eventually "the last order to be sent" test -e fed
orders=$(wc -l <sent.txt)
eventually "the last order to be mirrored" has_mirrored "$orders"
listing orders >east.txt
in_west listing east.orders >west.txt
cmp east.txt west.txt || fail "the copy differs"
cut -f3,4 --output-delimiter=: west.txt | sort | cmp - <(sort sent.txt) || fail "the copy is not what was sent"
in_west kafka configs --describe --topic east.orders | grep retention.ms=86400000 >/dev/null ||
  fail "the topic's setting was not copied"
echo "The west has all $orders orders once each, with their partitions, times and order"

step "Moving a group that has read them all from east to west"
committed orders --group billing >/dev/null
eventually "the group's offsets in the west" has_moved
in_west kafka consumer-groups --describe --group billing 2>/dev/null

step OK
