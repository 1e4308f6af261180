#!/usr/bin/env bash
# Usage: with_slurm.sh check_sweeps.sh BINARY
# The example scripts, and Slurm with a task cancelled, must each give a local sweep's fingerprint.
set -euo pipefail
examples=$(realpath "$(dirname "$0")/../docs/examples")
PATH=$(dirname "$(realpath "$1")"):$PATH
cd "$(mktemp -d)"
trap 'rm -rf "$PWD"' EXIT
sweep=(concrete --trials 6 --folds 3 --set xgb.n_estimators=30)
expect() { [ "$(jq -er .fingerprint)" = "$1" ] || { echo "$2 gave another fingerprint" >&2; exit 1; }; }

[ "$("$examples/loop.sh" concrete --folds 3 | cut -f1 | sort -u | wc -l)" = 6 ]
random=$(subgrade tune "${sweep[@]}" --search random --json | jq -er .fingerprint)
"$examples/parallel.sh" parallel "${sweep[@]}" 2> /dev/null | expect "$random" "GNU parallel"
"$examples/slurm.sh" array "${sweep[@]}" | expect "$random" "a job array"

# The partition is down at first, so that the task is surely cancelled before it has run.
guided=(--search rime --generation 3)
scontrol update PartitionName=all State=DOWN
subgrade tune "${sweep[@]}" "${guided[@]}" --executor slurm --out cluster --json > cluster.json 2> notices &
for _ in $(seq 100); do
    task=$(squeue --noheader --array --name subgrade --format=%i | tail -1)
    [ -n "$task" ] && break || sleep 0.2
done
scancel "$task"
scontrol update PartitionName=all State=UP
wait $! || { cat notices >&2; exit 1; }
grep 'lost 1 of its tasks' notices
expect "$(subgrade tune "${sweep[@]}" "${guided[@]}" --json | jq -er .fingerprint)" Slurm < cluster.json
echo "the examples and Slurm give the local fingerprints"
