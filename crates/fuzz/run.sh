#!/bin/bash
# Fuzzes one target for ten minutes: run.sh TARGET [LIBFUZZER OPTION]...
#
# Its corpus grows in target/fuzzing/TARGET/corpus, and an input that fails is kept beside that.
set -euo pipefail
cd "$(dirname "$0")/../.."

export KAMPA_FUZZ_TARGET=${1:?name a target, as listed in docs/testing.md}
shift

# Naming the platform keeps the counters out of build scripts.
platform=$(rustc --print host-tuple)
counters=(level=4 inline-8bit-counters pc-table trace-compares)
RUSTFLAGS="--cfg fuzzing --cfg tokio_unstable -Cpasses=sancov-module ${counters[*]/#/-Cllvm-args=-sanitizer-coverage-}" \
  cargo build --locked --package kampa-fuzz --profile fuzz --target "$platform"

built=$(realpath "${CARGO_TARGET_DIR:-target}")
mkdir -p "$built/fuzzing/$KAMPA_FUZZ_TARGET/corpus"
cd "$built/fuzzing/$KAMPA_FUZZ_TARGET"
exec "$built/$platform/fuzz/kampa-fuzz" -max_total_time=600 -timeout=20 -print_final_stats=1 "$@" corpus
