#!/bin/bash
# Builds the release archives, one in each layout of `kampa init`, and their checksums: archive.sh [TARGET]
#
# The default target links musl statically, so that the archives need no libc. The binary lays out its own archives, so
# the target must be one that this machine can run.
set -euo pipefail
cd -P "$(dirname "$0")/../../.."

target=${1:-$(uname -m)-unknown-linux-musl}
build=${CARGO_TARGET_DIR:-target}
cargo_home=${CARGO_HOME:-$HOME/.cargo}
sysroot=$(rustc --print sysroot)

if [[ ! -d $sysroot/lib/rustlib/$target ]]; then
  echo "Rust cannot build for $target; run: rustup target add $target" >&2
  exit 1
fi
if [[ $target == *-musl ]] && ! command -v musl-gcc >/dev/null; then
  echo "zstd needs musl-gcc; install Debian's or Ubuntu's musl-tools, or name a target with glibc" >&2
  exit 1
fi

# Panics name their source files. These flags take the place of those in .cargo/config.toml, which only tests need.
remaps=(--remap-path-prefix={"$PWD=kampa","$cargo_home=cargo","$sysroot=rust"})
CARGO_ENCODED_RUSTFLAGS=$(IFS=$'\x1f' && echo "${remaps[*]}") cargo build --locked --release --target "$target"
kampa=$build/$target/release/kampa
version=$("$kampa" --version)

stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT

# The licences of the crates that are linked in ask to be passed on with them.
copy_licences() {
  local crate crate_version file
  cargo tree --locked --target "$target" --edges normal,no-proc-macro --prefix none --format '{p}: {l}' |
    grep -v '^kampa' | sed 's/ (\*)$//' | sort -u >"$1/crates.txt"
  while IFS=' :' read -r crate crate_version _; do
    for file in "$cargo_home"/registry/src/*/"$crate-${crate_version#v}"/{,zstd/}{LICEN[CS]E,COPYING,COPYRIGHT,NOTICE}*; do
      [[ ! -f $file ]] || cat "$file" >>"$1/$crate-${crate_version#v}.txt"
    done
  done <"$1/crates.txt"
}

# pack NAME [OPTION OF INIT]
pack() {
  local name=$1-${version##* }-$target
  "$kampa" init --portable "${@:2}" "$stage/$name" >/dev/null
  cp -R README.md LICENSE CHANGELOG.md docs "$stage/licenses" crates/kampa/dist/kampa.service "$stage/$name"
  if grep -rlF -e "$stage" -e "$PWD/crates" -e "$cargo_home/registry" -e "$sysroot/lib" "$stage/$name"; then
    echo "Those files hold a path of this machine." >&2
    exit 1
  fi
  tar --owner=0 --group=0 --numeric-owner -czf "$build/dist/$name.tar.gz" -C "$stage" "$name"
  (cd "$build/dist" && shasum -a 256 "$name.tar.gz" >"$name.tar.gz.sha256")
  echo "$build/dist/$name.tar.gz"
}

umask 022
mkdir -p "$build/dist" "$stage/licenses"
copy_licences "$stage/licenses"
pack kampa
pack kampa-zookeeper --zookeeper
