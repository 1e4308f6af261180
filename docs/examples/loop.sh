#!/usr/bin/env bash
# Usage: loop.sh DATA [OPTIONS]. Cross-validates a few settings, and prints them from the best down.
set -euo pipefail
for depth in 2 4 6; do
    for rate in 0.05 0.2; do
        subgrade cv "$@" --model xgb --set xgb.max_depth=$depth --set xgb.learning_rate=$rate --json |
            jq -r '.models[0] | [.cv.rmse, .params.max_depth, .params.learning_rate] | @tsv'
    done
done | sort -g
