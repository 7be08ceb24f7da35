#!/usr/bin/env bash
# Builds a release archive for this platform, with its checksum, and prints its path.
# Usage: ./package.sh [--binary FILE] [FOLDER]
# FOLDER is target/dist by default. --binary packs that build of wt, and compiles nothing.
set -euo pipefail

source=$(CDPATH='' cd -- "$(dirname -- "$0")" && pwd)
work=$(mktemp -d "${TMPDIR:-/tmp}/wt-package.XXXXXX")
trap 'rm -rf "$work"' EXIT

if [ "${1:-}" = --binary ]; then
    binary=${2:?--binary needs a file}
    shift 2
else
    # With its own zlib, the binary needs nothing but the system's C library.
    LIBZ_SYS_STATIC=1 cargo install --locked --profile archive --path "$source" --root "$work" --bin wt
    binary=$work/bin/wt
fi
folder=${1:-$source/target/dist}

checksum() {
    if command -v sha256sum >/dev/null; then sha256sum "$@"; else shasum -a 256 "$@"; fi
}

platform=$("$source/install.sh" --platform)
version=$("$binary" --version)
name=wt-${version##* }-$platform

mkdir "$work/$name"
cp "$source/install.sh" "$source/LICENSE" "$work/$name/"
cp "$binary" "$work/$name/wt"
echo "$platform" >"$work/$name/PLATFORM"
(cd "$work/$name" && checksum install.sh LICENSE PLATFORM wt >SHA256SUMS)

mkdir -p "$folder"
cd "$folder"
# The binary comes last, so that the installer of a download that was cut off can say so.
# COPYFILE_DISABLE keeps a Mac's tar from adding files of its own.
COPYFILE_DISABLE=1 tar -C "$work" -czf "$name.tar.gz" "$name"/{install.sh,PLATFORM,SHA256SUMS,LICENSE,wt}
checksum "$name.tar.gz" >"$name.tar.gz.sha256"
echo "$PWD/$name.tar.gz"
