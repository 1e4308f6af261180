#!/usr/bin/env bash
# Usage: add.sh BINARY FORMAT_VERSION
# Saves a small checkpoint, with its predictions, of each model that has none in that version,
# and a lock of a run with every model and a sweep's folder if the version has none.
# Files that exist are never rewritten: they stand for what users hold.
set -euo pipefail
binary=$(realpath "$1")
cd "$(dirname "$0")"
small=(--set={lstm,ann}.hidden=4 --set={lstm,ann}.layers=2 --set=soft-gbdt.trees=3
       --set={forest,extra-trees,gb,xgb}.n_estimators=3 --set=catb.{iterations=4,one_hot_max_size=2}
       --set=auto.effort=0.01 --set=symbolic.evaluations=2000
    --set={lstm,ann,soft-gbdt}.{ensemble=2,epochs=20,embedding=2})
for model in $("$binary" models | sed -n 's/^\([a-z0-9-]*\): .*/\1/p'); do
    file="v$2/$model.safetensors"
    [ -e "$file" ] && continue
    "$binary" train specimens.csv --target CBR --model "$model" --device cpu --out "$file" "${small[@]}" 2> /dev/null
    "$binary" predict "$file" specimens.csv | cut -d, -f5-7 > "v$2/$model.csv"
done
[ -e "v$2/sweep" ] || "$binary" tune specimens.csv --target CBR --model knn --trials 6 --folds 3 --out "v$2/sweep"
if [ ! -e "v$2/subgrade.lock" ]; then
    models=$(basename --suffix .csv "v$2"/*.csv | paste -sd,)
    "$binary" run --data specimens.csv --target CBR --model "$models" --folds 3 --explain none --device cpu --out scratch "${small[@]}"
    mv scratch/subgrade.lock "v$2/"
    rm -r scratch
fi
