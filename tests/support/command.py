"""Running the real command, as a process."""

import json
import os
import subprocess
import sys
from typing import NamedTuple

COMMAND = [sys.executable, "-m", "veilface"]


class Ran(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def records(self):
        return [json.loads(line) for line in self.out.splitlines()]


def veilface(*arguments, stdin="", cwd=None, **environment):
    """An environment variable given as None is unset."""
    merged = {k: str(v) for k, v in (os.environ | environment).items() if v is not None}
    done = subprocess.run(
        [*COMMAND, *arguments], input=stdin, capture_output=True, text=True, env=merged, cwd=cwd
    )
    assert "Traceback" not in done.stderr, done.stderr
    return Ran(done.returncode, done.stdout, done.stderr)
