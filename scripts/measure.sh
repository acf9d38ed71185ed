#!/usr/bin/env bash
# Makes the runs of docs/comparison.md on a GPU, in about six minutes.
# Usage: scripts/measure.sh PROGRAMS RESULTS
# PROGRAMS is a folder with release builds of gpunap, miner and anneal, and of gpunap-bench's
# benchmarks as backlog-bench, sizes-bench and tasks-bench.
set -euo pipefail
programs=$1 results=$2
traces=$(dirname "$0")/../traces
bench=("$programs/gpunap" bench --device cuda --json)
scratch=$(mktemp -d)
trap 'rm -r "$scratch"; jobs -pr | xargs -r kill' EXIT
mkdir -p "$results"

"${bench[@]}" --strategy block,gpunap,gpunap-set --seconds 1.2 >"$results/steady.json"
# A waiter takes about a hundred waits to settle, which on the longest kernel needs a run of its own.
{ echo duration_us && printf '50000\n%.0s' {1..260}; } >"$scratch/50ms.csv"
"${bench[@]}" "$scratch/50ms.csv" --strategy block,gpunap --seconds 10 >"$results/settled.json"
"${bench[@]}" "$traces"/*.csv --strategy block,poll100,cudaminer,john,reactor,silentarmy,oracle,gpunap \
  --seconds 0.6 --plot "$results/traces.svg" >"$results/traces.json"
tails=(--strategy "poll100,gpunap@100us,gpunap@300us" --target-latency 100us --target-percentile 99 --seconds 0.45)
"${bench[@]}" "$traces"/*.csv "${tails[@]}" >"$results/tails-traces.json"
"${bench[@]}" --shapes "${tails[@]}" >"$results/tails-shapes.json"
"${bench[@]}" "$traces"/sized/*.csv --strategy block,oracle,gpunap-unsized,gpunap --seconds 1.5 >"$results/sized.json"
"$programs/sizes-bench" >"$results/sizes.txt"

{
  for example in "miner --passes 2 --depth 1" "anneal --steps 400"; do
    read -ra command <<<"$example"
    for way in spin block gpunap; do
      echo "== $example --wait $way"
      "$programs/${command[0]}" "${command[@]:1}" --wait "$way"
    done
  done
  echo "== miner --passes 2 --depth 2 --wait gpunap"
  "$programs/miner" --passes 2
} >"$results/examples.txt"

taskset -c 1 sh -c 'while :; do :; done' &
taskset -c 1 "${bench[@]}" "$traces"/*.csv --strategy block,poll100,gpunap --seconds 0.3 >"$results/busy.json"
kill %%

"${bench[@]}" --depth 2 --strategy spin-deep,block,gpunap --seconds 0.8 >"$results/depth.json"
(
  # With the default of 8 hardware queues, streams would hold each other up.
  export CUDA_DEVICE_MAX_CONNECTIONS=32
  "${bench[@]}" --streams 16 --strategy block,gpunap --seconds 1 >"$results/streams.json"
  "$programs/tasks-bench" >"$results/tasks.txt"
)
"$programs/backlog-bench" >"$results/backlog.txt"
