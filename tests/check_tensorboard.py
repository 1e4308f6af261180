"""Serves a run's logs with real TensorBoard, on loopback, and reads them back through its API."""

import json
import subprocess
import sys
import tempfile
import time
import urllib.request
from pathlib import Path
from typing import Any

from tensorboard import program

EPOCHS = 6
QUERY = {
    "experimentName": "",
    "startIndex": 0,
    "sliceSize": 99,
    "allowedStatuses": ["STATUS_UNKNOWN"],
}


def fetch(url: str, body: object = None) -> Any:  # noqa: ANN401
    data = None if body is None else json.dumps(body).encode()
    request = urllib.request.Request(url, data, {"Content-Type": "text/plain"})
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as response:
        return json.load(response)


def serve(folder: str) -> str:
    board = program.TensorBoard()
    board.configure(logdir=f"{folder}/tensorboard", host="127.0.0.1", port=0, load_fast="false")
    return f"{board.launch()}data/plugin"


def check_sweep() -> None:
    with tempfile.TemporaryDirectory() as folder:
        grid = ["--search=grid", "--set=xgb.max_depth=1,2,3", "--out", folder]
        subprocess.run([sys.argv[1], "tune", "cbr", *grid], check=True)
        url = serve(folder)
        for _ in range(60):
            if len(fetch(f"{url}/scalars/tags")) == 3:
                break
            time.sleep(0.5)
        groups = fetch(f"{url}/hparams/session_groups", QUERY)["sessionGroups"]
        assert sorted(group["hparams"]["max_depth"] for group in groups) == [1, 2, 3], groups
        assert all(group["metricValues"] for group in groups), groups


def main() -> None:
    check_sweep()
    with tempfile.TemporaryDirectory() as folder:
        models = ["--model", "ann,linear", "--set", f"ann.epochs={EPOCHS}", "--set", "ann.hidden=9"]
        subprocess.run(
            [sys.argv[1], "cv", "cbr", "--folds", "3", "--group", "none", *models, "--out", folder],
            check=True,
        )
        url = serve(folder)

        runs = {f"{model}/fold-0{fold}" for model in ("ann", "linear") for fold in (1, 2, 3)}
        for _ in range(60):
            tags = fetch(f"{url}/scalars/tags")
            if set(tags) == runs and all("held_out/r2" in own for own in tags.values()):
                break
            time.sleep(0.5)
        assert set(tags) == runs, tags
        for tag in ("loss/train", "loss/valid", "learning_rate"):
            points = fetch(f"{url}/scalars/scalars?run=ann/fold-02&tag={tag}")
            assert [step for _, step, _ in points] == list(range(1, EPOCHS + 1)), points
            assert points[-1][2] < points[0][2], points

        stored = (Path(folder) / "folds.csv").read_text().splitlines()[1].split(",")[5]
        shown = fetch(f"{url}/scalars/scalars?run=ann/fold-01&tag=held_out/rmse")[0][2]
        assert abs(shown - float(stored)) < 1e-5, (shown, stored)

        groups = fetch(f"{url}/hparams/session_groups", QUERY)["sessionGroups"]
        settings = {group["name"]: group["hparams"] for group in groups}
        assert set(settings) == runs, settings
        assert settings["ann/fold-03"]["hidden"] == 9, settings
    print("TensorBoard shows the curves, the scores and the hyperparameters")


if __name__ == "__main__":
    main()
