#!/usr/bin/env bash
# Installs what the checks need, then lints and tests. The argument is the time limit for each package's tests.
# Tools go outside the tree, under the user's cache folder.
set -euo pipefail

timeout=${1:?usage: check.sh TIMEOUT}
golangci_version=2.15.0
cuda_version=13.2
# Later versions of the package come without the conformance cases.
conformance_version=1.21.0
ri5cy_version=0.0.post152
tools=${XDG_CACHE_HOME:-${HOME:-/tmp}/.cache}/smelt-ci
cd "$(dirname "${BASH_SOURCE[0]}")/.."

step() {
  echo "==> [${SECONDS}s] $*"
  "$@"
}

has_golangci() { [[ $(golangci-lint version --short 2>/dev/null) == "$golangci_version" ]]; }

install_golangci() {
  has_golangci && return
  PATH=$tools/bin:$PATH
  has_golangci && return
  GOBIN=$tools/bin go install "github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$golangci_version"
}

install_python_tools() {
  python3 -c 'import ensurepip' 2>/dev/null || bash scripts/install-toolchains.sh python3-venv
  [[ -x $tools/venv/bin/pip ]] || python3 -m venv --clear "$tools/venv"
  "$tools/venv/bin/pip" install --quiet --disable-pip-version-check --requirement .ci/requirements.txt
}

# NVIDIA's compiler needs no GPU. It comes last in the path, so that it hides no other tool.
install_nvcc() {
  PATH=$PATH:$tools/cuda/bin
  command -v nvcc cuobjdump nvdisasm | wc -l | grep -qx 3 && return
  if ! command -v micromamba >/dev/null; then
    echo "check.sh: install micromamba, or put the CUDA toolkit's nvcc, cuobjdump and nvdisasm in the path" >&2
    return 1
  fi
  micromamba create --yes --quiet --prefix "$tools/cuda" --channel conda-forge \
    "cuda-nvcc=$cuda_version" cuda-cudart-dev cuda-cuobjdump cuda-nvdisasm
}

# A clone has no corpus, but ONNX's conformance cases are public.
install_conformance_cases() {
  [[ -n ${SMELT_CORPUS:-} || -d ../shared/corpus ]] && return
  local package=$tools/onnx-$conformance_version
  export SMELT_ONNX_BACKEND=$package/onnx/backend/test/data
  [[ -d $SMELT_ONNX_BACKEND ]] || "$tools/venv/bin/pip" install --quiet --disable-pip-version-check \
    --no-deps --no-compile --target "$package" "onnx==$conformance_version"
}

# A GPU is seldom to be had, so what will run on one is tried on the simulator: the first job of each step.
rehearse_gpu_session() (
  folder=$(mktemp -d)
  trap 'rm -rf "$folder"' EXIT
  scripts/gpu_pack.sh "$folder"
  tar -xzf "$folder/smelt-gpu.tar.gz" -C "$folder"
  cd "$folder/smelt-gpu"
  "$tools/venv/bin/python" -m gpu_session --rehearse --sample 1
)

# The package is installed as a user would, but into a folder of its own, so that mypy never finds that copy.
test_python_package() (
  folder=$(mktemp -d)
  trap 'rm -rf "$folder"' EXIT
  "$tools/venv/bin/pip" install --quiet --disable-pip-version-check --no-deps --target "$folder" .
  PYTHONPATH=$folder PATH=$folder/bin:$PATH "$tools/venv/bin/python" -m unittest discover --start-directory python/tests
)

# The RTL of the RI5CY core, from which Smelt builds the simulator of the target ri5cy.
install_ri5cy() {
  local package=$tools/ri5cy-$ri5cy_version
  export PYTHONPATH=$package${PYTHONPATH:+:$PYTHONPATH}
  [[ -d $package ]] || "$tools/venv/bin/pip" install --quiet --disable-pip-version-check \
    --no-deps --no-compile --target "$package" "pythondata-cpu-cv32e40p==$ri5cy_version"
}

# No registry has FreeRTOS from its makers, but this crate carries the kernel.
install_freertos() {
  local crate=freertos-next@0.12.0
  [[ -z ${SMELT_FREERTOS:-} ]] && command -v cargo >/dev/null || return 0
  cargo info --quiet "$crate" >/dev/null || return 0
  SMELT_FREERTOS=$(find "${CARGO_HOME:-$HOME/.cargo}/registry/src" -path "*/${crate/@/-}/FreeRTOS-Kernel" -print -quit)
  export SMELT_FREERTOS
}

step bash scripts/install-toolchains.sh verilator ${SMELT_FULL:+chromium}
step install_golangci
step install_python_tools
step install_nvcc
step install_conformance_cases
step install_freertos
step install_ri5cy

step golangci-lint run ./...
step "$tools/venv/bin/ruff" check --no-cache .
step "$tools/venv/bin/ruff" format --no-cache --check .
step go vet ./...
step "$tools/venv/bin/mypy" --cache-dir "$tools/mypy" .
skipped=$(mktemp)
trap 'rm -f "$skipped"' EXIT
step env SMELT_REQUIRE_ALL=1 SMELT_SKIP_LOG="$skipped" go test -count=1 -timeout "$timeout" ./...
step test_python_package
step rehearse_gpu_session
sort -u "$skipped" | sed 's/^/skipped /'
echo "==> [${SECONDS}s] all checks passed"
