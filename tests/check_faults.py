"""Kills, interrupts, races and starves the commands that write, and sees what is left.

Usage, as root: unshare --mount python check_faults.py BINARY. It mounts a small disk of its own.
"""

import json
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

BINARY = str(Path(sys.argv[1]).resolve())
LINES = {
    "run": "run --data cbr --model xgb,mars,forest --folds 4 --explain xgb",
    "tune": "tune cbr --model xgb --trials 24 --folds 4",
    "train": "train cbr --model forest",
    "cv": "cv cbr --model forest,xgb",
}


def start(name: str, out: Path) -> subprocess.Popen[str]:
    line = [BINARY, *LINES[name].split(), "--device=cpu", "--json", f"--out={out}"]
    return subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def finish(process: subprocess.Popen[str]) -> tuple[int, str]:
    """The exit code, with the results' fingerprint or the last message."""
    out, errors = process.communicate()
    assert "panicked" not in errors, errors
    if process.returncode:
        return process.returncode, errors.strip().rpartition("\n")[2]
    return 0, json.loads(out).get("fingerprint", "")


def is_whole(model: Path) -> bool:
    return subprocess.run([BINARY, "predict", model, "cbr"], capture_output=True).returncode == 0


def stop_at_random(folder: Path) -> None:
    draw = random.Random(0)
    for name in ("run", "tune", "train"):
        started, first = time.monotonic(), folder / f"{name}-whole"
        expected, seconds, stopped = finish(start(name, first)), time.monotonic() - started, 0
        for turn, how in enumerate([signal.SIGKILL, signal.SIGKILL, signal.SIGINT] * 3):
            out = first if name == "train" else folder / f"{name}-{turn}"
            process = start(name, out)
            time.sleep(draw.uniform(0.05, 0.95) * seconds)
            process.send_signal(how)
            code, message = finish(process)
            stopped += code != 0
            assert code in (0, -how) or (code == 130 and "interrupted" in message), message
            if name == "train":
                assert is_whole(out)
            elif not (out / "results.json").exists():
                assert finish(start(name, out)) == expected, (name, turn)
                assert all(map(is_whole, out.glob("models/*.safetensors")))
        assert stopped >= 3, f"{name} was seldom stopped in time"


def race(folder: Path) -> None:
    for name in LINES:
        out = folder / f"{name}-raced"
        alone = finish(start(name, folder / f"{name}-alone"))
        outcomes = sorted(map(finish, [start(name, out), start(name, out)]))
        assert outcomes[0] == alone, outcomes
        # Two equal sweeps share their folder, and the later of two checkpoints stays.
        if name in ("tune", "train"):
            assert outcomes[1] == alone and (name == "tune" or is_whole(out)), outcomes
        else:
            assert outcomes[1][0] == 2 and str(out) in outcomes[1][1], outcomes


def starve(folder: Path) -> None:
    disk = folder / "disk"
    disk.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=40m", "tmpfs", disk], check=True)
    try:
        model = disk / "train"
        assert finish(start("train", model))[0] == 0
        before = model.read_bytes()
        for fault, cause in (("ro", "Read-only"), ("rw", "No space left")):
            subprocess.run(["mount", "-o", f"remount,{fault}", disk], check=True)
            if fault == "rw":
                (disk / "filler").write_bytes(bytes(shutil.disk_usage(disk).free - 30_000))
            for name in LINES:
                code, message = finish(start(name, disk / name))
                assert code == 1 and cause in message and str(disk) in message, (name, message)
            assert model.read_bytes() == before
        (disk / "filler").unlink()
        for name in ("run", "tune"):
            assert finish(start(name, disk / name)) == finish(start(name, folder / f"{name}-fed"))
    finally:
        subprocess.run(["umount", disk], check=True)
    with open("/dev/full", "w") as full:
        done = subprocess.run([BINARY, "models"], stdout=full, stderr=subprocess.PIPE, text=True)
    assert done.returncode == 1 and "No space left" in done.stderr, done.stderr


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as spare:
        for check in (stop_at_random, race, starve):
            check(Path(spare))
    print("Signals, races, a full disk and a read-only one left every result whole")
