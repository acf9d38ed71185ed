#!/usr/bin/env bash
# Makes the GPU runs of docs/comparison.md, in about four minutes.
# Usage: scripts/measure.sh GPUNAP RESULTS
set -euo pipefail
bench=("$1" bench --device cuda --json) results=$2
traces=$(dirname "$0")/../traces
mkdir -p "$results"

"${bench[@]}" --strategy block,gpunap --seconds 1.2 >"$results/steady.json"
"${bench[@]}" "$traces"/*.csv --strategy block,poll100,cudaminer,john,reactor,silentarmy,gpunap \
  --seconds 0.6 >"$results/traces.json"
tails=(--strategy "poll100,gpunap@100us,gpunap@300us" --target-percentile 99 --seconds 0.45)
"${bench[@]}" "$traces"/*.csv "${tails[@]}" --target-latency 100us >"$results/tails-traces.json"
"${bench[@]}" --shapes "${tails[@]}" --target-latency 100us >"$results/tails-shapes.json"
"${bench[@]}" "$traces"/sized/*.csv --strategy block,oracle,gpunap-unsized,gpunap --seconds 1 >"$results/sized.json"
"${bench[@]}" --depth 2 --strategy spin-deep,block,gpunap --seconds 0.5 >"$results/depth.json"
# With the default of 8 hardware queues, streams would hold each other up.
CUDA_DEVICE_MAX_CONNECTIONS=32 "${bench[@]}" --streams 16 --strategy block,gpunap --seconds 1 >"$results/streams.json"
