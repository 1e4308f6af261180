"""Running the subgrade binary from a benchmark."""

import argparse
import csv
import json
import math
import os
import subprocess
import tempfile
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass
class Outcome:
    report: dict[str, Any]
    seconds: float
    cpu_seconds: float
    peak_megabytes: float


def parser(description: str | None) -> argparse.ArgumentParser:
    arguments = argparse.ArgumentParser(description=description)
    target = Path(os.environ.get("CARGO_TARGET_DIR", Path(__file__).parent.parent / "target"))
    arguments.add_argument("--binary", type=Path, default=target / "release" / "subgrade")
    return arguments


def run(binary: Path, *arguments: object, limit: int = 0) -> Outcome:
    """Runs one command with --json, and measures the whole process. `limit` is in seconds."""
    command = [str(part) for part in (binary, *arguments, "--json")]
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as errors:
        started, guard = time.perf_counter(), ["timeout", str(limit)] * (limit > 0)
        process = subprocess.Popen(guard + command, stdout=out, stderr=errors)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        process.returncode = os.waitstatus_to_exitcode(status)
        out.seek(0)
        errors.seek(0)
        if process.returncode == 124:
            raise TimeoutError
        if process.returncode != 0:
            raise RuntimeError(f"{' '.join(command)} failed:\n{errors.read()}{out.read()}")
        used = usage.ru_utime + usage.ru_stime
        return Outcome(json.load(out), seconds, used, usage.ru_maxrss / 1024)


def settings(model: str, values: Mapping[str, object]) -> list[str]:
    return [f"--set={model}.{key}={value}" for key, value in values.items()]


def write_table(path: Path, header: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([header, *rows])


def geometric_mean(values: Sequence[float]) -> float:
    return math.exp(sum(map(math.log, values)) / len(values))
