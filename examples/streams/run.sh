#!/bin/bash
# Kafka Streams counts words exactly once, while it and the brokers are killed, and then rebuilds its lost state.
set -euo pipefail
[[ ${KAMPA:-} != */* ]] || KAMPA=$(realpath "$KAMPA")
cd "$(dirname "$0")"
# shellcheck source=examples/common.sh
source ../common.sh

BROKER=127.0.0.1:$port,127.0.0.1:$((port + 2)),127.0.0.1:$((port + 4))
voters=1@127.0.0.1:$((port + 1)),2@127.0.0.1:$((port + 3)),3@127.0.0.1:$((port + 5))
vocabulary=({red,green,blue,café,蓝}-{1..10})

start_broker() {
  start_node "node$1" $((port + 2 * ($1 - 1))) "node.id=$1" "controller.quorum.voters=$voters" \
    controller.quorum.bootstrap.servers= default.replication.factor=3
}

all_in_sync() {
  local lacking
  [[ $(kafka cluster list-endpoints --json 2>/dev/null | grep -c '"id"') == 3 ]] &&
    lacking=$(kafka topics --describe --under-replicated-partitions) && [[ ! $lacking ]]
}

start_streams() {
  background streams "${jvm[@]}" WordCount "$BROKER" state
}

# Sends standard input to the topic, and keeps a copy that never goes through a broker.
send() {
  tee -a all-lines.txt | kafka console-producer --topic lines
}

random_lines() {
  until [[ -e enough ]]; do
    for _ in {1..5}; do
      echo "${vocabulary[RANDOM % 50]} ${vocabulary[RANDOM % 50]} ${vocabulary[RANDOM % 50]}"
    done
    sleep 0.1
  done
}

feed() {
  random_lines | send
  touch fed
  sleep infinity
}

# Waits until Streams has committed counts of what it reads from now on.
await_progress() {
  eventually "Streams to go on" commits_past "$(wc -l <all-lines.txt)"
}

commits_past() {
  kafka consumer-groups --describe --group words 2>/dev/null |
    awk -v lines="$1" '$2 == "lines" { sum += $4 } END { exit sum <= lines }'
}

# Each word's counts must run 1, 2, 3 and so on, up to the number of times that it was sent.
is_exact() {
  committed counts --property print.key=true --value-deserializer LongDeserializer >counts.txt
  awk '$2 != ++seen[$1] { print "line " NR " of counts.txt is " $0 ", not " seen[$1]; exit 1 }' counts.txt ||
    fail "a count was skipped or repeated"
  cmp --silent <(cut -f1 counts.txt | LC_ALL=C sort) <(tr ' ' '\n' <all-lines.txt | LC_ALL=C sort)
}

check_counts() {
  eventually "every word to be counted" is_exact
  words=$(wc -l <counts.txt)
  echo "All $words words were counted once each"
}

# Only a new record closes a segment, and only closed ones are compacted.
is_compacted() {
  echo "${vocabulary[*]}" | send
  kept=$(committed words-totals-changelog --property print.key=true --property print.value=false | wc -l)
  ((kept > 0 && kept < words / 4))
}

from_maven
step "Starting three nodes on $BROKER"
install_kampa
javac -proc:none -cp "$deps/libs/*" -d "$run" WordCount.java
cd "$run"
for node in 1 2 3; do start_broker $node; done
eventually "three brokers" all_in_sync
kafka topics --create --topic lines --partitions 3
kafka topics --create --topic counts --partitions 3

step "Starting Streams, and a steady flow of lines"
touch all-lines.txt
start_streams
background feed feed
await_progress

for round in 1 2; do
  step "Killing Streams in a transaction ($round of 2)"
  crash_in_a_transaction streams
  start_streams
  await_progress
done

# Between them, the nodes are every leader, both coordinators and the controller.
for node in 1 2 3; do
  step "Killing node $node in a transaction"
  eventually "a transaction" in_a_transaction
  stop node$node KILL
  await_progress
  start_broker $node
  eventually "node $node to catch up" all_in_sync
done

step "Killing Streams and all three nodes in a transaction"
crash_in_a_transaction streams
for node in 1 2 3; do stop node$node KILL; done
for node in 1 2 3; do start_broker $node; done
eventually "the nodes to come back" all_in_sync
start_streams
await_progress

step "Checking the counts"
touch enough
eventually "the last line to be sent" test -e fed
check_counts
written=$(kafka console-consumer --topic counts --from-beginning --timeout-ms 2000 --property print.key=true \
  --property print.value=false 2>/dev/null | wc -l)
((written > words)) || fail "no crash caught a count that had been written"
echo "$((written - words)) more counts were written by transactions that aborted"

step "Waiting for the changelog to be compacted"
eventually "compaction" is_compacted
echo "It holds $kept records, of more than $words"
check_counts

step "Wiping the local state, and counting on from the changelog"
stop streams KILL
rm -r state
mv streams.log streams-before.log
start_streams
echo "${vocabulary[*]}" | send
check_counts
restored=$(awk '$1 == "restored" { sum += $2 } END { print sum + 0 }' streams.log)
((restored >= ${#vocabulary[@]} && restored < words / 2)) || fail "Streams restored $restored records"
echo "Streams restored its state from $restored records"

step OK
