#!/usr/bin/env bash
# Builds an archive with a static smelt for each platform, a Python wheel that carries it, and SHA256SUMS.
# The version is the commit's tag.
# Usage: scripts/release.sh FOLDER [OS/ARCH...]
set -euo pipefail

folder=${1:?usage: release.sh FOLDER [OS/ARCH...]}
shift
(($# > 0)) || set -- linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64

mkdir -p -- "$folder"
folder=$(cd -- "$folder" && pwd)
cd "$(dirname "${BASH_SOURCE[0]}")/.."
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT

# wheel_platform prints the tag of the oldest system on which Go's binaries run, or nothing.
wheel_platform() {
  case $1 in
  linux/amd64) echo manylinux2014_x86_64 ;;
  linux/arm64) echo manylinux2014_aarch64 ;;
  darwin/amd64) echo macosx_12_0_x86_64 ;;
  darwin/arm64) echo macosx_12_0_arm64 ;;
  windows/amd64) echo win_amd64 ;;
  windows/arm64) echo win_arm64 ;;
  esac
}

python3 -m venv "$stage/venv"
archives=()
for platform in "$@"; do
  os=${platform%/*} arch=${platform#*/}
  name=smelt-$os-$arch
  mkdir "$stage/$name"
  CGO_ENABLED=0 GOOS=$os GOARCH=$arch \
    go build -buildvcs=true -trimpath -ldflags='-s -w' -o "$stage/$name/" ./cmd/smelt
  tag=$(wheel_platform "$platform")
  if [[ -n $tag ]]; then
    binary=("$stage/$name"/smelt*)
    SMELT_BINARY=${binary[0]} SMELT_WHEEL_PLATFORM=$tag \
      "$stage/venv/bin/pip" wheel --quiet --disable-pip-version-check --no-deps --wheel-dir "$stage" .
  fi
  git archive HEAD LICENSE NOTICE README.md docs examples | tar -x -C "$stage/$name"
  if [[ $os == windows ]]; then
    archives+=("$name.zip")
    (cd "$stage" && python3 -m zipfile -c "$name.zip" "$name")
  else
    archives+=("$name.tar.gz")
    tar -czf "$stage/$name.tar.gz" -C "$stage" "$name"
  fi
done

cd "$stage"
shopt -s nullglob
archives+=(*.whl)
shasum -a 256 "${archives[@]}" >SHA256SUMS
mv "${archives[@]}" SHA256SUMS "$folder"
ls "$folder"
