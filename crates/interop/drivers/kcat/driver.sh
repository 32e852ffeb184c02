#!/bin/bash
# The command line of src/driver.rs, on kcat. With -Z, kcat sends an empty field as null and prints null as NULL.
set -euo pipefail
action=$1 address=$2 topic=$3

case $action in
  produce)
    IFS=, read -ra codecs <<<"$4"
    IFS=, read -ra headers <<<"$5"
    records=$(sed 's/^NULL\t/\t/; s/\tNULL$/\t/')
    for partition in "${!codecs[@]}"; do
      kcat -P -b "$address" -t "$topic" -p "$partition" -X "compression.type=${codecs[partition]}" \
        -X enable.idempotence=true -Z -K $'\t' "${headers[@]/#/-H}" <<<"$records"
    done
    ;;
  consume)
    exec kcat -b "$address" -G "$4" -c "$5" -X auto.offset.reset=earliest -Z -f '%p\t%o\t%h\t%k\t%s\n' "$topic"
    ;;
  *)
    echo "unknown action $action" >&2
    exit 2
    ;;
esac
