#!/usr/bin/env bash
# Builds a wheel and an archive into dist/, for x86-64 and aarch64 Linux with glibc 2.17 or later.
# Usage: scripts/release.sh [x86_64|aarch64]...
# The archive holds the command, the C library and its header. It needs GCC for each architecture, as
# aarch64-linux-gnu-gcc. The other tools go into target/.
set -euo pipefail
cd "$(dirname "$0")/.."

tools=$PWD/target/release-tools
[ -x "$tools/bin/pip" ] || python3 -m venv "$tools"
"$tools/bin/pip" install --quiet --disable-pip-version-check -r scripts/release-requirements.txt
PATH=$(scripts/toolchain.sh):$tools/bin:$PATH
export CARGO_TARGET_DIR=$PWD/target/dist

# Wheel checkers do not look into the library that the command carries, and that enters others' containers.
check() {
  local newest
  newest=$(readelf --wide --version-info "$1" | grep -o 'GLIBC_2[.0-9]*' | sort -V | tail -n 1)
  if [ "$(printf '%s\n' "$newest" GLIBC_2.17 | sort -V | tail -n 1)" != GLIBC_2.17 ] ||
    readelf --dynamic "$1" | grep libgcc_s; then
    echo "release.sh: $1 needs more than glibc 2.17 ($newest)" >&2
    exit 1
  fi
}

[ $# -gt 0 ] || set -- x86_64 aarch64
version=$(cargo pkgid -p gpunap-cli)
version=${version##*[@#]}
for machine in "$@"; do
  target=$machine-unknown-linux-gnu name=gpunap-$version-$machine-linux
  maturin build --locked --release --zig --compatibility manylinux2014 --target "$target" --out dist
  cargo zigbuild --locked --release -p gpunap-capi --target "$target.2.17"

  stage=$CARGO_TARGET_DIR/stage
  rm -rf "$stage"
  python -m zipfile -e dist/gpunap-"$version"-*_"$machine".whl "$stage/wheel"
  install -D "$stage/wheel/gpunap-$version.data/scripts/gpunap" "$stage/$name/bin/gpunap"
  install -m 644 -t "$stage/$name" README.md LICENSE-*
  BUILT=$CARGO_TARGET_DIR/$target/release capi/install.sh "$stage/$name"
  # shellcheck disable=SC2016 # It is pkg-config's variable, and lets the archive be unpacked anywhere.
  sed -i 's|^prefix=.*|prefix=${pcfiledir}/../..|' "$stage/$name/lib/pkgconfig/gpunap.pc"
  for file in "$stage"/wheel/gpunap/libgpunap_{preload,python}.so "$stage/$name"/{bin/gpunap,lib/libgpunap.so.0}; do
    check "$file"
  done
  tar -czf "dist/$name.tar.gz" --owner=0 --group=0 -C "$stage" "$name"
done
ls -l dist
