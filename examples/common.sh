# shellcheck shell=bash
# What the examples' scripts share. Each sources this from its own folder.

# shellcheck disable=SC2034 # The scripts install into it.
deps=$PWD/.deps
run=$PWD/.run
# Not 9092, which a broker of your own may have.
port=${PORT:-19092}
export BROKER=127.0.0.1:$port
started=()

step() {
  printf '\n== %s\n' "$*"
}

fail() {
  echo "FAILED: $*. The logs are in $run." >&2
  exit 1
}

# eventually WHAT COMMAND...: repeats the command until it succeeds, for up to two minutes.
eventually() {
  local what=$1 deadline=$((SECONDS + 120))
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
      echo "Port $each is taken. Set PORT to the first of three free ones." >&2
      exit 1
    fi
  done
}

# background NAME COMMAND...: runs the command until the script ends, with its output in NAME.log.
background() {
  # A process group of its own lets its children be stopped with it, such as Spark's Python.
  set -m
  "${@:2}" </dev/null >"$run/$1.log" 2>&1 &
  set +m
  started=("$!" "${started[@]}")
}

# The newest goes first, so that clients still have a broker to take leave of.
stop_all() {
  local pid
  for pid in "${started[@]}"; do
    kill -- "-$pid" 2>/dev/null || true
    wait "$pid" || true
  done
}
trap stop_all EXIT

# kafka TOOL OPTION...: runs the installation's kafka-TOOL.sh against the broker.
kafka() {
  "$run/kafka/bin/kafka-$1.sh" --bootstrap-server "$BROKER" "${@:2}"
}

# Starts an empty broker in a new installation.
start_kampa() {
  local kampa=("${KAMPA:-}") controller=127.0.0.1:$((port + 1))
  [[ ${KAMPA:-} ]] || kampa=(cargo run --quiet --locked --release --manifest-path ../../Cargo.toml --bin kampa --)
  require_free "$port" $((port + 1))
  step "Starting Kampa on $BROKER"
  rm -rf "$run"
  mkdir "$run"
  "${kampa[@]}" init "$run/kafka" >/dev/null
  background kampa "$run/kafka/bin/kafka-server-start.sh" "$run/kafka/config/server.properties" \
    --override "listeners=PLAINTEXT://$BROKER,CONTROLLER://$controller" \
    --override "controller.quorum.bootstrap.servers=$controller"
  eventually Kampa listening "$port"
}
