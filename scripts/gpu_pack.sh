#!/usr/bin/env bash
# Packs a static smelt, a few small test cases and scripts/gpu_session for a GPU machine with no Go and no network.
# There: tar -xzf smelt-gpu.tar.gz && cd smelt-gpu && python3 -m gpu_session
# Usage: scripts/gpu_pack.sh FOLDER [ARCH]     ARCH is Go's name for that machine's processor: amd64 or arm64
set -euo pipefail

folder=${1:?usage: gpu_pack.sh FOLDER [ARCH]}
most_bytes=64000000
corpus_cases=(
  mlperf-tiny/kws_int8 mlperf-tiny/vww_f32 exported/resnet_bn_f16 exported/vit_qdq_int8 exported/llama_step_int4
  exported/llama_step_opset23_f32 exported/yolo_nms_f32 exported/gru_f32 exported/unet_f32 exported/moe_f32
)

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
corpus=${SMELT_CORPUS:-$root/../shared/corpus}
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
pack=$stage/smelt-gpu
mkdir -p -- "$folder" "$pack/cases" "$pack/gpu_session"

CGO_ENABLED=0 GOOS=linux GOARCH=${2:-$(go env GOARCH)} go build -C "$root" -ldflags='-s -w' -o "$pack/" ./cmd/smelt
cp "$root"/scripts/gpu_session/*.{py,cu} "$pack/gpu_session"
cp -R "$root/examples/digits/float" "$pack/cases/digits_f32"
cp -R "$root/examples/digits/int8" "$pack/cases/digits_int8"
for case in "${corpus_cases[@]}"; do
  if [[ -d $corpus/$case ]]; then
    cp -RL --no-preserve=mode -- "$corpus/$case" "$pack/cases"
  else
    echo "gpu_pack.sh: leaving out $case, which is not in $corpus" >&2
  fi
done

tar -czf "$pack.tar.gz" -C "$stage" smelt-gpu
bytes=$(wc -c <"$pack.tar.gz")
if ((bytes > most_bytes)); then
  echo "gpu_pack.sh: the pack has $bytes bytes, and may have $most_bytes; list fewer cases" >&2
  exit 1
fi
mv -- "$pack.tar.gz" "$folder"
echo "$folder/smelt-gpu.tar.gz: $bytes bytes"
