"""Create a virtual environment with the packages in setup.cfg. Concurrent runs are safe.

Usage: make_venv.py DIRECTORY [EXTRA]...

Any `python3` may run this script, so it uses no syntax newer than Python 3.7.
"""

import compileall
import configparser
import fcntl
import os
import shutil
import subprocess
import sys
import venv
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
WHEELS = ROOT / "wheels"
"""The bundled wheels, present only in a plugin archive. The file `TARGET` there names their Python and platform."""
TARGET = "target.txt"
MINIMUM_PYTHON = (3, 15)
PYTHON_REQUIREMENT = "python>={}.{}".format(*MINIMUM_PYTHON)
"""The first line of the `ready` file, which bin/postrender checks. The installed requirements follow it."""


def read_requirements(extras: "list[str]") -> "list[str]":
    setup = configparser.ConfigParser()
    setup.read(ROOT / "setup.cfg")
    requirement_lists = [
        setup["options"]["install_requires"],
        *(setup["options.extras_require"][extra] for extra in extras),
    ]
    return " ".join(requirement_lists).split()


def unpack_wheels(directory: Path) -> None:
    """Extract the bundled wheels into the environment in `directory`, without pip, which a minimal image may lack."""
    for wheel in WHEELS.glob("*.whl"):
        with zipfile.ZipFile(wheel) as archive:
            archive.extractall(directory / "packages")
    if subprocess.run(
        [directory / "bin" / "python", "-I", "-c", "import regex, yaml._yaml"], capture_output=True
    ).returncode:
        python, platform = (WHEELS / TARGET).read_text().split()
        for library_directory in directory.glob("lib/python*"):
            shutil.rmtree(library_directory)
        sys.exit(
            f"postrender: this archive is for Python {python} on {platform}, and does not run on {sys.executable}; "
            "set PYTHON to that version, or make an archive for this machine"
        )
    compileall.compile_dir(directory / "packages", quiet=2, force=True)


def has_supported_python(directory: Path) -> bool:
    """Return True if the environment in `directory` runs a supported Python, and its packages are for that version."""
    python, packages = directory / "bin" / "python", directory / "packages"
    if not python.exists():
        return False
    # The interpreter is a symlink, whose target may have been upgraded since the packages were installed.
    check = (
        "import sys; "
        f"sys.exit(sys.version_info < {MINIMUM_PYTHON} or sys.argv[1] != 'python%d.%d' % sys.version_info[:2])"
    )
    return subprocess.run([python, "-I", "-S", "-c", check, packages.resolve().parent.name]).returncode == 0


def create_venv(directory: Path, requirements: "list[str]") -> None:
    """Create or update the environment in `directory`, under a file lock, unless `requirements` are installed."""
    directory.mkdir(parents=True, exist_ok=True)
    python, ready_file = directory / "bin" / "python", directory / "ready"
    with (directory / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        installed = ready_file.read_text().split() if ready_file.exists() and has_supported_python(directory) else []
        if not {PYTHON_REQUIREMENT, *requirements} <= set(installed):
            print(f"postrender: installing its Python packages into {directory}", file=sys.stderr)
            if not installed:
                ready_file.unlink(missing_ok=True)
                for stale_link in directory.glob("bin/python*"):
                    stale_link.unlink()
                venv.create(directory, symlinks=True, with_pip=not WHEELS.is_dir())
                (directory / "packages").unlink(missing_ok=True)
                (directory / "packages").symlink_to("lib/python{}.{}/site-packages".format(*sys.version_info))
            if WHEELS.is_dir():
                unpack_wheels(directory)
            else:
                pip = [str(python), "-I", "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
                subprocess.run(
                    [*pip, *requirements], check=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
                )
            compileall.compile_dir(ROOT / "postrender", quiet=2, force=True)
            ready_file.write_text("\n".join([PYTHON_REQUIREMENT, *requirements]))
        os.utime(ready_file)


def main() -> None:
    directory = Path(sys.argv[1]).resolve()
    if sys.version_info < MINIMUM_PYTHON:
        if has_supported_python(directory):
            # PYTHON was set when the environment was created; an update must not need it again.
            python = str(directory.joinpath("bin", "python").resolve())
            os.execv(python, [python, "-I", *sys.argv])
        sys.exit(
            "postrender: Python {}.{} or later is required, but {} is Python {}.{}; "
            "install a newer version, and set PYTHON to its path".format(
                *MINIMUM_PYTHON, sys.executable, *sys.version_info[:2]
            )
        )
    # With this set, bytecode is tied to its source's hash and not its mtime, so it stays valid in a read-only copy.
    os.environ.setdefault("SOURCE_DATE_EPOCH", "315532800")
    try:
        create_venv(directory, read_requirements(sys.argv[2:]))
    except subprocess.CalledProcessError as error:
        sys.exit(f"postrender: cannot set up {directory}:\n{error.stdout or error}")
    except OSError as error:
        sys.exit(
            f"postrender: cannot set up {directory}: {error.strerror}; set POSTRENDER_VENV to a writable directory"
        )


if __name__ == "__main__":
    main()
