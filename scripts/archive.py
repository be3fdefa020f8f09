"""Build a signed Helm 4 plugin archive that contains its wheels, and therefore installs with no network."""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from scripts.make_venv import MINIMUM_PYTHON, ROOT, TARGET, WHEELS, read_requirements

_PLUGIN_FILES = "CHANGELOG.md README.md bin/postrender install.sh plugin.yaml scripts/make_venv.py setup.cfg"
# For each platform, the tags of the wheels that run on it, the oldest systems first.
_PLATFORMS = {
    "linux/amd64": "manylinux2014_x86_64 manylinux_2_28_x86_64",
    "linux/arm64": "manylinux2014_aarch64 manylinux_2_28_aarch64",
    "alpine/amd64": "musllinux_1_1_x86_64 musllinux_1_2_x86_64",
    "alpine/arm64": "musllinux_1_1_aarch64 musllinux_1_2_aarch64",
    "darwin/amd64": "macosx_11_0_x86_64",
    "darwin/arm64": "macosx_11_0_arm64",
}


def _parse_python_version(text: str) -> str:
    if not re.fullmatch(r"3\.[1-9][0-9]", text) or tuple(map(int, text.split("."))) < MINIMUM_PYTHON:
        raise argparse.ArgumentTypeError(f"expected 3.{MINIMUM_PYTHON[1]} or later, as 3.MINOR; got {text!r}")
    return text


def _parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/package", description=__doc__)
    parser.add_argument("--platform", required=True, choices=_PLATFORMS, help="the target platform")
    parser.add_argument(
        "--python", required=True, type=_parse_python_version, metavar="3.MINOR", help="the target Python version"
    )
    parser.add_argument("--key", required=True, metavar="NAME", help="the key to sign with")
    parser.add_argument("--keyring", required=True, metavar="FILE", help="a secret keyring that contains the key")
    parser.add_argument("--passphrase-file", metavar="FILE", help="a file with the key's passphrase, or - for stdin")
    parser.add_argument(
        "--destination", default="dist", metavar="DIR", help="the directory to write to (default: dist)"
    )
    return parser.parse_args()


def _populate_plugin_directory(plugin_directory: Path, platform: str, python_version: str) -> None:
    shutil.copytree(ROOT / "postrender", plugin_directory / "postrender", ignore=shutil.ignore_patterns("__pycache__"))
    for name in _PLUGIN_FILES.split():
        (plugin_directory / name).parent.mkdir(exist_ok=True)
        shutil.copy(ROOT / name, plugin_directory / name)
    wheel_directory = plugin_directory / WHEELS.name
    pip = [sys.executable, "-m", "pip", "download", "--quiet", "--disable-pip-version-check", "--only-binary=:all:"]
    platform_flags = [f"--platform={tag}" for tag in _PLATFORMS[platform].split()]
    subprocess.run(
        [
            *pip,
            *platform_flags,
            f"--python-version={python_version}",
            f"--dest={wheel_directory}",
            *read_requirements([]),
        ],
        check=True,
    )
    (wheel_directory / TARGET).write_text(f"{python_version} {platform}\n")


def main() -> None:
    options = _parse_options()
    signing_flags = [f"--key={options.key}", f"--keyring={options.keyring}"]
    signing_flags += [f"--passphrase-file={options.passphrase_file}"] if options.passphrase_file else []
    helm = [os.environ.get("HELM_BIN") or "helm", "plugin", "package"]
    try:
        with tempfile.TemporaryDirectory() as temporary_directory:
            plugin_directory, signed_directory = (
                Path(temporary_directory, "postrender"),
                Path(temporary_directory, "signed"),
            )
            _populate_plugin_directory(plugin_directory, options.platform, options.python)
            subprocess.run(
                [*helm, plugin_directory, f"--destination={signed_directory}", *signing_flags],
                check=True,
                stdout=subprocess.DEVNULL,
            )
            os.makedirs(options.destination, exist_ok=True)
            for file in sorted(signed_directory.iterdir()):
                print(shutil.copy(file, options.destination))
    except (OSError, subprocess.CalledProcessError) as error:
        reason = error if isinstance(error, OSError) else "the step above failed"
        sys.exit(f"scripts/package: {reason}. It needs pip, Helm 4 (on PATH or as HELM_BIN) and the key's keyring")
