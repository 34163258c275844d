#!/usr/bin/env bash
# Installs the compilers and emulators that Smelt's targets use, on Debian or Ubuntu.
# Arguments name further packages. Does nothing if all are there.
set -euo pipefail

packages=(
  gcc g++ clang make cmake
  gcc-arm-none-eabi libnewlib-arm-none-eabi qemu-system-arm
  gcc-riscv64-unknown-elf picolibc-riscv64-unknown-elf qemu-system-misc
  clang-19 lld-19 libc6-dev-riscv64-cross libgcc-12-dev-riscv64-cross
  gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user
  gcc-arm-linux-gnueabihf libc6-dev-armhf-cross
  lld llvm wasi-libc libclang-rt-dev-wasm32
  libopenmpi-dev openmpi-bin
  ${SMELT_FULL:+gcc-mingw-w64-x86-64-win32}
  "$@"
)

command -v node >/dev/null || packages+=(nodejs)

fail() {
  echo "install-toolchains: $*" >&2
  exit 1
}

command -v apt-get >/dev/null || fail "this needs Debian or Ubuntu; install your system's equivalents of: ${packages[*]}"

missing=()
for package in "${packages[@]}"; do
  [[ $(dpkg-query --show --showformat='${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
    missing+=("$package")
done
if ((${#missing[@]} == 0)); then
  echo "All toolchains are installed."
  exit 0
fi

apt=(env DEBIAN_FRONTEND=noninteractive apt-get --quiet -o DPkg::Lock::Timeout=300 -o Acquire::Retries=3)
if ((EUID != 0)); then
  command -v sudo >/dev/null || fail "there is no sudo; run this as root to install: ${missing[*]}"
  apt=(sudo "${apt[@]}")
fi

echo "Installing ${missing[*]}"
# One broken third-party source fails the update, though Debian's own lists may be fine.
"${apt[@]}" update || echo "install-toolchains: apt-get update failed; trying the lists at hand" >&2
"${apt[@]}" install --yes --no-install-recommends "${missing[@]}"
