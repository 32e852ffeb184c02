#!/bin/bash
# Has a build of Kampa write the folder that tests/broker/upgrades.rs expects, and packs it: record.sh KAMPA NAME
#
# Run it with the last build before any format changes. The folder is left as by a crash, so that the journal counts.
set -euo pipefail
kampa=$(realpath "$1")
archive=$(realpath "$(dirname "$0")")/$2.tar.gz
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
cd "$folder"

address=127.0.0.1:29092
printf 'node.id=1\nlisteners=PLAINTEXT://%s\nlog.dirs=data\noffsets.topic.num.partitions=2\n' "$address" >settings
start() {
  "$kampa" serve settings 2>>log &
  broker=$!
  until "$kampa" topics --bootstrap-server "$address" --list >/dev/null 2>&1; do sleep 0.1; done
}
run() { "$kampa" "$1" --bootstrap-server "$address" "${@:2}" >/dev/null; }

start
run topics --create --topic events --config retention.ms=-1 --config segment.ms=1
run topics --create --topic deleted
run topics --delete --topic deleted
for value in dropped one two; do run console-producer --topic events <<<"$value"; done
echo '{"partitions": [{"topic": "events", "partition": 0, "offset": 1}], "version": 1}' >start.json
run delete-records --offset-json-file start.json
kill "$broker"
wait "$broker"

start
run console-producer --topic events <<<three
run consumer-groups --group readers --topic events --reset-offsets --to-offset 2 --execute
kill -KILL "$broker"
wait "$broker" || true
tar --create --gzip --file "$archive" --owner 0 --group 0 --numeric-owner --exclude kampa-reserve data
