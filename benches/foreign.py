"""Calling R and Weka on a table of numbers."""

import subprocess
import tempfile
from pathlib import Path

import numpy as np
import numpy.typing as npt

Array = npt.NDArray[np.float64]


def _run(command: list[str], header: str, x: Array, y: Array, *after: str) -> str:
    with tempfile.NamedTemporaryFile("w") as file:
        table = np.column_stack([x, y])
        np.savetxt(file, table, delimiter=",", header=header, comments="", fmt="%.17g")
        file.flush()
        return subprocess.check_output([*command, file.name, *after], text=True)


def names(x: Array) -> list[str]:
    return [*(f"x{column}" for column in range(x.shape[1])), "y"]


def r(code: str, x: Array, y: Array) -> str:
    """Runs R code that finds the table in `d`, with the columns x0, x1, ... and y."""
    prelude = "suppressMessages(library(earth)); options(digits = 17);"
    prelude += "d <- read.csv(commandArgs(TRUE)[1]);"
    return _run(["Rscript", "-e", f"{prelude} {' '.join(code.split())}"], ",".join(names(x)), x, y)


def weka(action: str, number: int, x: Array, y: Array) -> str:
    """Runs peers/M5.java."""
    header = ["@relation table", *(f"@attribute {name} numeric" for name in names(x)), "@data"]
    source = Path(__file__).parent / "peers" / "M5.java"
    command = ["java", "-XX:+UseSerialGC", "-cp", "/usr/share/java/weka.jar", str(source), action]
    return _run(command, "\n".join(header), x, y, str(number))
