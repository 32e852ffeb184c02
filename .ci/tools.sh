# shellcheck shell=bash
# The system's programs that the tests and the linters run.

# Only root has mkfs.ext4 and losetup on the path.
PATH=$PATH:/usr/sbin:/sbin

# The packages whose program is absent, one to a line. A program from elsewhere does as well as Debian's.
missing_packages() {
  local -A package_of=(
    [cc]=build-essential [git]=git [go]=golang-go [ip]=iproute2 [javac]=default-jdk-headless [kcat]=kcat
    [mkfs.ext4]=e2fsprogs [mvn]=maven [node]=nodejs [npm]=npm [shellcheck]=shellcheck [strace]=strace
  )
  local program
  for program in "${!package_of[@]}"; do
    command -v "$program" >/dev/null || echo "${package_of[$program]}"
  done
  python3 -c 'import ensurepip' 2>/dev/null || echo python3-venv
}

install_tools() {
  local packages apt=(env DEBIAN_FRONTEND=noninteractive apt-get --quiet --yes)
  mapfile -t packages < <(missing_packages)
  if ((${#packages[@]})); then
    echo "Installing ${packages[*]}"
    ((EUID == 0)) || apt=(sudo "${apt[@]}")
    "${apt[@]}" update
    "${apt[@]}" install --no-install-recommends ca-certificates "${packages[@]}"
  fi

  # A distribution's Go is older than the Go clients need. From 1.21 on, it can fetch the release that go.mod names.
  export GOTOOLCHAIN=auto
  if [[ $(go env GOTOOLCHAIN) != auto ]]; then
    echo "The tests need Go 1.21 or newer, as in Debian 13 and Ubuntu 24.04, but this is $(go version)." >&2
    return 1
  fi
}
