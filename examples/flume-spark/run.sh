#!/bin/bash
# Flume ships log files to a topic, and Spark counts their words as they come.
set -euo pipefail
[[ ${KAMPA:-} != */* ]] || KAMPA=$(realpath "$KAMPA")
cd "$(dirname "$0")"
# shellcheck source=examples/common.sh
source ../common.sh

here=$PWD

install_flume_and_spark() {
  step "Downloading Flume and Spark"
  python3 -m venv "$deps/venv"
  # The same version as the Kafka source in pom.xml.
  "$deps/venv/bin/pip" install --quiet --disable-pip-version-check pyspark==3.5.3
  local profile
  for profile in flume spark; do
    mvn --batch-mode --quiet --activate-profiles "$profile" dependency:copy-dependencies \
      -DincludeScope=runtime -DoutputDirectory="$deps/$profile"
  done
  touch "$deps/installed"
}

# write_log NAME: the lines are random, and not all ASCII. Flume wants a file whole, so it is moved in at the end.
write_log() {
  local levels=(INFO INFO INFO WARN ERROR) pages=(/ /cart /search /café /订单) line
  for ((line = 0; line < 5000; line++)); do
    echo "${levels[RANDOM % 5]} user$((RANDOM % 500)) GET ${pages[RANDOM % 5]} $((RANDOM % 100))ms"
  done >"$1"
  cat "$1" >>all-lines.txt
  mv "$1" logs/
}

# Compares Spark's counts with those of sort and uniq, which never went through the broker.
check_counts() {
  tr ' ' '\n' <all-lines.txt | LC_ALL=C sort | LC_ALL=C uniq -c | awk '{ print $2, $1 }' >expected.txt
  eventually "counts.txt to equal expected.txt" cmp --silent counts.txt expected.txt
  awk '{ words += $2 } END { print "Spark agrees on", words, "words,", NR, "of them distinct" }' counts.txt
}

[[ -f $deps/installed ]] || install_flume_and_spark
start_kampa
kafka topics --create --topic logs --partitions 3
cd "$run"
mkdir logs

step "Starting Flume and Spark"
background flume java -Xmx256m -cp "$deps/flume/*" org.apache.flume.node.Application \
  --name agent --conf-file "$here/flume.properties" --no-reload-conf
background spark env "PATH=$deps/venv/bin:$PATH" SPARK_LOCAL_IP=127.0.0.1 SPARK_LOCAL_HOSTNAME=localhost \
  spark-submit --master 'local[2]' --jars "$deps/spark/*.jar" \
  --conf spark.ui.enabled=false --conf spark.sql.shuffle.partitions=2 \
  --conf spark.sql.streaming.checkpointLocation=checkpoints \
  "$here/word_count.py" "$BROKER" logs counts.txt

step "Shipping two log files"
write_log web-1.log
write_log web-2.log
check_counts

step "Shipping a third, while both keep running"
write_log web-3.log
check_counts

step "The topic's end offsets, and the commonest words"
kafka get-offsets --topic logs
sort -k2,2nr counts.txt | sed -n 1,8p

step OK
