"""Runs `cv` with a pseudo-terminal as stderr, where it must draw a progress bar."""

import contextlib
import os
import pty
import subprocess
import sys
import termios


def main() -> None:
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 80))
    command = [sys.argv[1], "cv", "cbr", "--model", "ann", "--set", "ann.ensemble=2"]
    environment = {**os.environ, "TERM": "xterm"}
    process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=terminal, env=environment)
    os.close(terminal)
    drawn = b""
    # Linux ends a terminal's output with an error.
    with contextlib.suppress(OSError):
        while chunk := os.read(screen, 4096):
            drawn += chunk
    results, _ = process.communicate()
    assert process.returncode == 0 and "█".encode() not in results, results
    assert b"ann" in drawn and "█".encode() in drawn, drawn
    print("a terminal shows the progress bar, and stdout does not")


if __name__ == "__main__":
    main()
