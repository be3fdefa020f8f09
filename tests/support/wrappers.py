"""Shell wrappers that intercept selected calls of a real program."""

import os
import shutil
from pathlib import Path

from tests.support import write_files


def wrap_program(directory, program, script):
    """Return the path of a wrapper that runs `script`, in which `$REAL` is `program`, and then runs `program`."""
    path = directory / "bin" / Path(program).name
    write_files(path.parent, {path.name: f'#!/bin/sh\nREAL={shutil.which(program)}\n{script}\nexec "$REAL" "$@"\n'})
    path.chmod(0o755)
    return path


def wrap_kubectl(directory, script):
    """Return the environment variables that put a kubectl wrapper, which runs `script`, first on PATH."""
    return {"PATH": f"{wrap_program(directory, 'kubectl', script).parent}:{os.environ['PATH']}"}
