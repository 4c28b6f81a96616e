"""Background processes, awaited by what they print."""

import os
import re
import subprocess
import sys
import threading
from collections.abc import Mapping, Sequence
from typing import Self

PATIENCE = 30.0
"""Seconds to wait for something that should happen at once, on a busy machine."""


def environment(**extra: str) -> dict[str, str]:
    """A bare environment: the caller's `ASSENT_*`, `OTEL_*`, proxies and secrets stay out."""
    return {name: os.environ[name] for name in ("HOME", "PATH") if name in os.environ} | extra


class Process:
    """Runs until its `with` block ends. Its output is shown with a failing test."""

    def __init__(self, command: Sequence[str], env: Mapping[str, str] | None = None) -> None:
        self._child = subprocess.Popen(
            command,
            env=environment(**(env or {})),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
        )
        self.output = ""
        self._ended = False
        self._changed = threading.Condition()
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def _read(self) -> None:
        assert self._child.stdout
        for line in self._child.stdout:
            sys.stderr.write(line)
            with self._changed:
                self.output += line
                self._changed.notify_all()
        with self._changed:
            self._ended = True
            self._changed.notify_all()

    def expect(self, pattern: str) -> re.Match[str]:
        """Wait until the output matches `pattern`."""
        with self._changed:
            self._changed.wait_for(lambda: self._ended or re.search(pattern, self.output), PATIENCE)
            found = re.search(pattern, self.output)
        assert found, f"{self._child.args!r} never printed /{pattern}/:\n{self.output}"
        return found

    def type(self, line: str) -> None:
        assert self._child.stdin
        print(line, file=self._child.stdin, flush=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._child:
            self._child.terminate()
            try:
                self._child.wait(PATIENCE)
            finally:
                self._child.kill()
                self._reader.join(PATIENCE)
