#!/usr/bin/env bash
# Usage: parallel.sh FOLDER DATA [OPTIONS]. A random search in four shards under GNU parallel.
# Running it again fits only what is missing.
set -euo pipefail
folder=$1
shift
parallel --quote --halt now,fail=1 \
    subgrade tune "$@" --search random --device cpu --threads 1 --shard {}/4 --out "$folder" ::: 0 1 2 3 >&2
subgrade merge "$folder" --json
