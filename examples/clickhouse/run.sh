#!/bin/bash
# ClickHouse reads a topic into a table, and then reads part of it again after a reset of its group's offset.
set -euo pipefail
[[ ${KAMPA:-} != */* ]] || KAMPA=$(realpath "$KAMPA")
cd "$(dirname "$0")"
# shellcheck source=examples/common.sh
source ../common.sh

export CLICKHOUSE_PORT=$((port + 2))

# Unpacking the packages takes no root, and leaves no service behind.
install_clickhouse() (
  step "Downloading ClickHouse"
  rm -rf "$deps"
  mkdir -p "$deps/download"
  cd "$deps/download"
  local own=(clickhouse-{server,client,common}) absent package
  absent=$(apt-get install --simulate --no-install-recommends "${own[@]}" | awk '$1 == "Inst" { print $2 }')
  printf '%s\n' "${own[@]}" "$absent" | sort -u | xargs apt-get download -qq
  for package in *.deb; do
    dpkg-deb --extract "$package" root
  done
  mv root "$deps/root"
)

sql() {
  "${unpacked[@]}" "$deps/root/usr/bin/clickhouse-client" --host 127.0.0.1 --port "$CLICKHOUSE_PORT" \
    --multiquery --query "$1" </dev/null
}

# produce FIRST LAST: the topic has one partition, so each event's id is also its offset.
produce() {
  seq --format '{"id": %.0f, "page": "/home"}' "$1" "$2" | kafka console-producer --topic events
}

# holds FIRST LAST: whether the table has those events, once each, and no other.
holds() {
  [[ $(sql 'SELECT id FROM events ORDER BY id') == "$(seq "$1" "$2")" ]]
}

group() {
  kafka consumer-groups --group clickhouse "$@"
}

# shows OFFSET LAG CLIENT: whether --describe gives these for the partition. A client's id may have spaces.
shows() {
  group --describe 2>/dev/null | grep -E "^clickhouse +events +0 +$1 +[0-9]+ +$2 .* $3 *$" >/dev/null
}

reset_to() {
  group --topic events --reset-offsets --to-offset "$1" --execute
}

[[ -d $deps/root ]] || install_clickhouse
libraries=("$deps"/root{,/usr}/lib/*-linux-gnu*)
unpacked=(env "LD_LIBRARY_PATH=$(IFS=: && echo "${libraries[*]}")")

require_free "$CLICKHOUSE_PORT"
start_kampa
kafka topics --create --topic events --partitions 1

step "Starting ClickHouse"
cp config.xml "$run"
cd "$run"
background clickhouse "${unpacked[@]}" "$deps/root/usr/sbin/clickhouse-server" --config-file=config.xml
eventually ClickHouse listening "$CLICKHOUSE_PORT"
client_id="ClickHouse $(sql 'SELECT version()')"
echo "$client_id"

step "Filling a table with 1000 events"
produce 0 999
sql "CREATE TABLE queue (id UInt64, page String) ENGINE = Kafka('$BROKER', 'events', 'clickhouse', 'JSONEachRow', '\n');
     CREATE TABLE events (id UInt64, page String) ENGINE = MergeTree ORDER BY id;
     CREATE MATERIALIZED VIEW feed TO events AS SELECT id, page FROM queue"
eventually "events 0 to 999" holds 0 999
eventually "a lag of 0" shows 1000 0 "$client_id"
group --describe

step "With the view detached, 200 more events are lag"
sql 'DETACH TABLE feed'
# A read that is under way would still take new events, until its flush interval ends.
sleep 3
produce 1000 1199
eventually "a lag of 200" shows 1000 200 "$client_id"
group --describe

step "A reset is refused while ClickHouse is in the group"
if reset_to 600 >refusal.log 2>&1; then
  fail "the reset was accepted"
fi
grep inactive refusal.log || fail "the reset failed for another reason"
shows 1000 200 "$client_id" || fail "the refused reset moved the offset"

step "After DETACH TABLE it is accepted"
sql 'DETACH TABLE queue'
eventually "ClickHouse to leave the group" shows 1000 200 -
reset_to 600

step "After ATTACH TABLE, ClickHouse reads from the new offset"
sql 'TRUNCATE TABLE events; ATTACH TABLE queue; ATTACH TABLE feed'
eventually "events 600 to 1199" holds 600 1199
eventually "a lag of 0" shows 1200 0 "$client_id"
group --describe
sql 'SELECT count() AS rows, min(id) AS first, max(id) AS last FROM events FORMAT TSKV'

step OK
