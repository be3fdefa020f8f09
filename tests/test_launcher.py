"""The Python version check of bin/postrender, with a real older interpreter."""

import configparser
import os
import shutil
import sys
from pathlib import Path

import pytest

import postrender
from scripts.make_venv import MINIMUM_PYTHON, read_requirements
from tests.support import CHART, ROOT, copy_project, only_helm_4, require_programs, run_command

OLD_PYTHON = "python3.14"
VERSION_ERROR = "postrender: Python 3.15 or later is required, but "
VERSION_OUTPUT = f"postrender {postrender.__version__}\n"


@pytest.fixture
def clone(tmp_path):
    require_programs("git", OLD_PYTHON)
    return copy_project(tmp_path / "clone")


@pytest.fixture
def outdated_venv(clone):
    """A `.venv` as release 0.2.0 created it under an older Python, with a `ready` file newer than setup.cfg."""
    directory = clone / ".venv"
    run_command(OLD_PYTHON, "-m", "venv", "--without-pip", directory)
    (directory / "packages").symlink_to(f"lib/{OLD_PYTHON}/site-packages")
    (directory / "ready").write_text("\n".join(read_requirements([])))
    return directory


def run_launcher(clone, python):
    return run_command(clone / "bin" / "postrender", "--version", env={"PYTHON": python}, check=False)


def test_minimum_python_is_equal_in_every_file():
    expected = "{}.{}".format(*MINIMUM_PYTHON)
    setup = configparser.ConfigParser()
    setup.read(ROOT / "setup.cfg")
    assert setup["options"]["python_requires"] == f">={expected}"
    assert (ROOT / ".python-version").read_text() == f"{expected}\n"
    assert f"'python>={expected}'" in (ROOT / "bin" / "postrender").read_text()
    assert f"Python {expected} or later" in (ROOT / "README.md").read_text()


def test_launcher_with_old_python_reports_both_versions(clone):
    result = run_launcher(clone, OLD_PYTHON)
    assert (result.returncode, result.stdout) == (1, "")
    assert result.stderr.startswith(VERSION_ERROR)
    assert "is Python 3.14; " in result.stderr
    assert not (clone / ".venv").exists()


def test_launcher_with_old_python_and_outdated_venv_reports_version(clone, outdated_venv):
    result = run_launcher(clone, OLD_PYTHON)
    assert (result.returncode, result.stdout) == (1, "")
    assert result.stderr.startswith(VERSION_ERROR)


def test_launcher_with_outdated_venv_recreates_it(clone, outdated_venv):
    assert run_launcher(clone, sys.executable).stdout == VERSION_OUTPUT
    assert run_launcher(clone, sys.executable).stderr == ""


def test_launcher_with_interpreter_upgraded_in_place_reinstalls_packages(clone, outdated_venv):
    (outdated_venv / "bin" / "python").unlink()
    (outdated_venv / "bin" / "python").symlink_to(Path(sys.executable).resolve())
    assert run_launcher(clone, sys.executable).stdout == VERSION_OUTPUT
    assert (outdated_venv / "packages").resolve().parent.name == "python{}.{}".format(*sys.version_info)


def test_launcher_with_old_python_updates_supported_venv(clone):
    run_launcher(clone, sys.executable)
    os.utime(clone / ".venv" / "ready", (0, 0))
    assert run_launcher(clone, OLD_PYTHON).stdout == VERSION_OUTPUT


@only_helm_4
@pytest.mark.parametrize("redirection", ["2>&1 | cat >log", "2>log", "2>>log"])
def test_launcher_under_helm_4_shows_version_error(redirection, helm, clone, outdated_venv):
    shutil.copytree(clone, Path(os.environ["HELM_PLUGINS"], "postrender"), symlinks=True)
    command = (helm, "template", "web", CHART, "--post-renderer=postrender")
    run_command("sh", "-c", f'"$@" {redirection}', "sh", *command, env={"PYTHON": OLD_PYTHON}, check=False)
    assert VERSION_ERROR in Path("log").read_text()
    assert "exited with error" in Path("log").read_text()
