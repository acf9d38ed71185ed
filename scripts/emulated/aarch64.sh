#!/usr/bin/env bash
# Builds everything for aarch64 Linux, and runs the tests that use the stand-in driver under qemu.
# Usage: scripts/emulated/aarch64.sh [COMMAND...]
# A command, such as `cargo test -p gpunap`, runs in place of the checks, set up for aarch64.
# It needs qemu and a cross compiler, which it installs if it runs as root, and Linux 6.7. On a kernel that
# cannot run such programs in a namespace, it only builds, and ends with status 3.
set -euo pipefail
script=$(realpath "$0")
cd "$(dirname "$script")/../.."

tools=$PWD/target/emulated/aarch64
prefix=aarch64-linux-gnu
mount=(mount -t binfmt_misc none /proc/sys/fs/binfmt_misc)
export CARGO_TARGET_DIR=$tools/target CARGO_BUILD_TARGET=aarch64-unknown-linux-gnu
export CARGO_TARGET_X86_64_UNKNOWN_LINUX_GNU_LINKER=gcc CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER=$prefix-gcc

if [ ! -v IN_OWN_NAMESPACE ]; then
  packages=(qemu-user-static busybox-static "g++-$prefix")
  if ! dpkg -s "${packages[@]}" >/dev/null 2>&1; then
    [ "$(id -u)" = 0 ] || { echo "aarch64.sh: first run apt-get install ${packages[*]}" >&2 && exit 1; }
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${packages[@]}"
  fi
  if [ ! -e "$tools/dash/bin/dash" ]; then
    mkdir -p "$tools/lists/partial"
    apt=(apt-get -qq -oAPT::Architecture=arm64 -oAPT::Architectures=arm64 -oDir::State::Lists="$tools/lists")
    (cd "$tools" && "${apt[@]}" update && "${apt[@]}" download dash:arm64 && dpkg -x dash_*.deb dash)
  fi
  PATH=$(scripts/toolchain.sh):$PATH
  namespace=(unshare --user --map-root-user --mount)
  if "${namespace[@]}" "${mount[@]}"; then
    IN_OWN_NAMESPACE=1 exec "${namespace[@]}" "$script" "$@"
  fi
  cargo test --locked --workspace --no-run
  echo "aarch64.sh: built, but NOT RUN: this kernel gives a namespace no binfmt_misc of its own" >&2
  exit 3
fi

# The tests start aarch64 programs themselves. This has qemu run those, in this namespace only.
"${mount[@]}"
cat /usr/lib/binfmt.d/qemu-aarch64.conf >/proc/sys/fs/binfmt_misc/register
export QEMU_LD_PREFIX=/usr/$prefix

# What the tests find on their path: compilers and a shell for aarch64, and static helpers, which ignore its LD_PRELOAD.
mkdir -p "$tools/bin"
ln -sf "$(command -v $prefix-gcc)" "$tools/bin/cc"
ln -sf "$(command -v $prefix-g++)" "$tools/bin/c++"
ln -sf "$tools/dash/bin/dash" "$tools/bin/sh"
for helper in env cat grep sleep true false; do
  ln -sf "$(command -v busybox)" "$tools/bin/$helper"
done

printf '#!/bin/sh\nPATH="%s:%s" exec "$@"\n' "$tools/bin" "\$PATH" >"$tools/runner"
chmod +x "$tools/runner"
export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER=$tools/runner

if [ $# -gt 0 ]; then
  exec "$@"
fi
set -x
# Tests of what qemu itself changes are left out:
# - It renumbers real-time signals.
# - It writes the files of /proc that it makes up, so any Rust program dies of a limit on file sizes before its main.
# - It gives a process a new start time at each exec, and an orphan knows its job by that time.
cargo test --locked --workspace --no-run
cargo test --locked --workspace --no-fail-fast --lib --test api --test linux --test contract --test c --test run \
  -- --skip the_command_inherits_the_callers_signal_settings --skip a_signal_arrives_once \
  --skip output_past_a_limit_on_file_sizes --skip a_trace_can_be_added_to_after_its_disk_was_full \
  --skip an_orphan_stays_in_its_job
cargo test --locked --workspace --test bench -- with_a_driver
