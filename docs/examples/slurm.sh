#!/usr/bin/env bash
# Usage: slurm.sh FOLDER DATA [OPTIONS]. A random search in four shards as a Slurm job array.
# FOLDER and DATA must be on a file system that the nodes share. Running it again fits only what is missing.
set -euo pipefail
folder=$1
shift
sbatch --wait --array=0-3 --output="$folder-%a.log" /dev/stdin "$@" --out "$folder" >&2 <<'TASK'
#!/bin/sh
exec subgrade tune "$@" --search random --device cpu --shard "$SLURM_ARRAY_TASK_ID/4"
TASK
subgrade merge "$folder" --json
