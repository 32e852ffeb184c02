# shellcheck shell=bash
# What the examples' scripts share. Each sources this from its own folder.

# shellcheck disable=SC2034 # The scripts install into it.
deps=$PWD/.deps
run=$PWD/.run
# Not 9092, which a broker of your own may have.
port=${PORT:-19092}
export BROKER=127.0.0.1:$port
# The names of what runs in the background, the newest first, and the process of each, which is empty once stopped.
started=()
declare -A processes

step() {
  printf '\n== %s\n' "$*"
}

fail() {
  echo "FAILED: $*. The logs are in $run." >&2
  exit 1
}

# eventually WHAT COMMAND...: repeats the command until it succeeds, for up to five minutes.
eventually() {
  local what=$1 deadline=$((SECONDS + 300))
  shift
  until "$@"; do
    ((SECONDS < deadline)) || fail "gave up waiting for $what"
    sleep 0.3
  done
}

listening() {
  (: <>"/dev/tcp/127.0.0.1/$1") 2>/dev/null
}

# Without this check, an example could write to somebody else's server.
require_free() {
  local each
  for each; do
    if listening "$each"; then
      echo "Port $each is taken. Set PORT to the first of a run of free ones." >&2
      exit 1
    fi
  done
}

# background NAME COMMAND...: runs the command until the script ends, with its output in NAME.log.
background() {
  # A process group of its own lets its children be stopped with it, such as Spark's Python.
  set -m
  "${@:2}" </dev/null >>"$run/$1.log" 2>&1 &
  set +m
  [[ -v processes[$1] ]] || started=("$1" "${started[@]}")
  processes[$1]=$!
}

# stop NAME SIGNAL: ends what runs in the background under that name, and waits until it has gone.
stop() {
  kill -s "$2" -- "-${processes[$1]}" || fail "$1 had ended by itself"
  wait "${processes[$1]}" 2>/dev/null || true
  processes[$1]=
}

# The newest goes first, so that clients still have a broker to take leave of. A restart changes nothing in that.
stop_all() {
  local name
  for name in "${started[@]}"; do
    [[ ${processes[$name]} ]] || continue
    kill -- "-${processes[$name]}" 2>/dev/null || true
    wait "${processes[$name]}" || true
  done
}
trap stop_all EXIT

# kafka TOOL OPTION...: runs the installation's kafka-TOOL.sh against the broker.
kafka() {
  "$run/kafka/bin/kafka-$1.sh" --bootstrap-server "$BROKER" "${@:2}"
}

# from_maven: downloads what pom.xml lists into $deps/libs, once.
from_maven() {
  [[ ! -f $deps/installed ]] || return 0
  step "Downloading from Maven"
  mvn --batch-mode --quiet dependency:copy-dependencies -DincludeScope=runtime -DoutputDirectory="$deps/libs"
  touch "$deps/installed"
}

# A JVM with those libraries, that starts quickly and stays small.
# shellcheck disable=SC2034 # The scripts run it.
jvm=(java -Xmx512m -XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Dorg.slf4j.simpleLogger.showDateTime=true
  -Dorg.slf4j.simpleLogger.dateTimeFormat=HH:mm:ss.SSS -cp "$deps/libs/*:$run")

# Makes a new installation, with no data.
install_kampa() {
  local kampa=("${KAMPA:-}")
  [[ ${KAMPA:-} ]] || kampa=(cargo run --quiet --locked --release --manifest-path ../../Cargo.toml --bin kampa --)
  rm -rf "$run"
  mkdir "$run"
  "${kampa[@]}" init "$run/kafka" >/dev/null
}

# start_node NAME PORT [SETTING=VALUE]...: starts a node, or starts it again. Its controller has the next port. It is a
# cluster of its own unless the settings say otherwise.
start_node() {
  local controller=127.0.0.1:$(($2 + 1)) setting overrides=()
  require_free "$2" $(($2 + 1))
  for setting in "listeners=PLAINTEXT://127.0.0.1:$2,CONTROLLER://$controller" "log.dirs=$run/kafka/data/$1" \
    "controller.quorum.bootstrap.servers=$controller" "${@:3}"; do
    overrides+=(--override "$setting")
  done
  background "$1" "$run/kafka/bin/kafka-server-start.sh" "$run/kafka/config/server.properties" "${overrides[@]}"
}

# Starts an empty broker in a new installation.
start_kampa() {
  step "Starting Kampa on $BROKER"
  install_kampa
  start_node kampa "$port"
  eventually Kampa listening "$port"
}

# committed TOPIC [OPTION]...: prints what a consumer with read_committed finds there.
committed() {
  kafka console-consumer --topic "$1" --from-beginning --isolation-level read_committed --timeout-ms 2000 "${@:2}" \
    2>/dev/null
}

# Whether some transaction has begun, and has no outcome yet.
in_a_transaction() {
  kafka transactions list | grep -w Ongoing >/dev/null
}

# crash_in_a_transaction NAME: kills a client, once it has been frozen at a moment when its transaction is open.
crash_in_a_transaction() {
  eventually "a transaction of $1" frozen_in_a_transaction "$1"
  stop "$1" KILL
}

frozen_in_a_transaction() {
  kill -s STOP -- "-${processes[$1]}"
  # A commit that has been sent gets the time to arrive.
  sleep 0.2
  in_a_transaction || ! kill -s CONT -- "-${processes[$1]}"
}
