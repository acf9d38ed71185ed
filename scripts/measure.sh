#!/usr/bin/env bash
# Takes the GPU figures of docs/comparison.md, in about six minutes.
# Usage: scripts/measure.sh PROGRAMS RESULTS
# PROGRAMS is a folder with release builds of gpunap, miner and anneal.
set -euo pipefail
programs=$1 results=$2
traces=$(dirname "$0")/../traces
bench=("$programs/gpunap" bench --device cuda --json)
unkeyed=$(mktemp -d)
trap 'rm -r "$unkeyed"; jobs -p | xargs -r kill' EXIT
mkdir -p "$results"

"${bench[@]}" --strategy block,poll100,cudaminer,oracle,gpunap --seconds 1.5 >"$results/steady.json"

for _ in 1 2 3; do
  for example in "miner --passes 2" "anneal --steps 400"; do
    read -ra command <<<"$example"
    for way in spin block gpunap; do
      echo "== $example --wait $way"
      "$programs/${command[0]}" "${command[@]:1}" --wait "$way"
    done
  done
done >"$results/examples.txt"

"${bench[@]}" "$traces"/*.csv --seconds 1.5 --plot "$results/traces.svg" >"$results/traces.json"
"$programs/gpunap" calibrate >"$results/host.json"

for trace in three-phase resnet-mixed-batch; do
  cut -d, -f2 "$traces/$trace.csv" >"$unkeyed/$trace.csv"
done
"${bench[@]}" "$unkeyed"/*.csv --strategy block,gpunap --seconds 1.5 >"$results/unkeyed.json"

taskset -c 1 sh -c 'while :; do :; done' &
taskset -c 1 "${bench[@]}" "$traces"/*.csv --strategy block,poll100,gpunap --seconds 0.7 >"$results/busy.json"
