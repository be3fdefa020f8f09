"""Each way to install, from a fresh copy of the project, used from outside it."""

import os
import platform
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
import yaml

import postrender
from tests.support import CHART, ROOT, commit_files, copy_project, require_programs, run_command, write_files

TEMPLATE = ("template", "web", CHART, "--post-renderer=postrender")
ARCHITECTURE = "arm64" if platform.machine() in ("aarch64", "arm64") else "amd64"


@pytest.fixture
def source(tmp_path):
    require_programs("git")
    patch = {"target": {"kind": "ConfigMap"}, "patch": "data: {patched: here}"}
    write_files(tmp_path, {"postrender.yaml": {"patches": [patch]}})
    return copy_project(tmp_path / "a directory" / "helm-postrender")


def test_plugin_version_equals_package_version():
    assert yaml.safe_load((ROOT / "plugin.yaml").read_text())["version"] == postrender.__version__


@pytest.mark.parametrize("method", ["wheel", "git"])
def test_pip_install_renders_under_helm_3_and_4(method, source, tmp_path):
    require_programs("helm", "helm3")
    package = f"git+{source.as_uri()}"
    if method == "wheel":
        run_command(sys.executable, "-m", "build", "--outdir", tmp_path / "dist", source)
        (package,) = tmp_path.glob("dist/*.whl")
    run_command(sys.executable, "-m", "venv", tmp_path / "venv")
    run_command(tmp_path / "venv/bin/pip", "install", "--quiet", package)
    source.rename(tmp_path / "gone")
    assert list(tmp_path.glob("venv/lib/*/site-packages/postrender/py.typed"))
    env = {"PATH": f"{tmp_path}/venv/bin:{os.environ['PATH']}", "HELM_PLUGINS": tmp_path / "plugins"}
    assert "patched: here" in run_command("helm3", *TEMPLATE, env=env).stdout
    run_command("postrender", "install-plugin", env=env)
    assert "patched: here" in run_command("helm", *TEMPLATE, env=env).stdout


@pytest.mark.parametrize("helm", [4], indirect=True)
def test_helm_plugin_lifecycle_updates_and_leaves_no_files(helm, source, tmp_path):
    run_command(helm, "plugin", "install", f"file://{source}", "--verify=false")
    assert "patched: here" in run_command(helm, *TEMPLATE).stdout
    assert (
        "no image is named" in run_command(helm, *TEMPLATE, "--post-renderer-args=--image=absent:1", check=False).stderr
    )
    module = source / "postrender" / "__init__.py"
    commit_files(source, {"postrender/__init__.py": module.read_text().replace(postrender.__version__, "99.10.0")})
    run_command(helm, "plugin", "update", "postrender")
    assert run_command(helm, "postrender", "--version").stdout == "postrender 99.10.0\n"
    run_command(helm, "plugin", "uninstall", "postrender")
    assert not list((tmp_path / ".plugins").iterdir())


def test_concurrent_first_runs_share_one_reusable_installation(source, tmp_path):
    require_programs("helm3")
    manifests = write_files(tmp_path, {"input.yaml": "kind: ConfigMap\ndata:\n  k: ${N}\n"}) / "input.yaml"
    processes = []
    for index in range(50):
        with manifests.open() as stdin:
            command = [source / "bin" / "postrender", f"--var=N={index}"]
            processes.append(subprocess.Popen(command, stdin=stdin, stdout=subprocess.PIPE, stderr=subprocess.PIPE))
    outputs, messages = zip(*(process.communicate(timeout=600) for process in processes), strict=True)
    assert outputs == tuple(b"kind: ConfigMap\ndata:\n  k: %d\n  patched: here\n" % index for index in range(50))
    assert b"".join(messages).count(b"installing") == 1
    assert not any(process.returncode for process in processes)

    # A read-only copy with new times could not compile them again.
    cached = {file: file.read_bytes() for file in source.rglob("*.pyc")}
    for file in source.rglob("*.py"):
        os.utime(file, (1, 1))
    run_command(source / "bin" / "postrender", "--var=N=1", stdin=manifests.read_text())
    assert [file.name for file in cached if file.read_bytes() != cached[file]] == []

    run_command(source / "install.sh", env={"HOME": tmp_path})
    assert (
        "patched: here"
        in run_command("helm3", *TEMPLATE, env={"PATH": f"{tmp_path}/.local/bin:{os.environ['PATH']}"}).stdout
    )


@pytest.fixture
def keys(helm, tmp_path, monkeypatch):
    """The secret and the public keyring of a new key, in the old format that Helm reads."""
    require_programs("gpg")
    # Helm unpacks an archive there, whatever HELM_PLUGINS says.
    monkeypatch.setenv("HELM_DATA_HOME", str(tmp_path / "data"))
    monkeypatch.delenv("HELM_PLUGINS")
    # The agent's socket needs a short path.
    with tempfile.TemporaryDirectory() as home:
        gpg = ("gpg", "--homedir", home, "--batch", "--passphrase=", "--pinentry-mode=loopback")
        run_command(*gpg, "--quick-generate-key", "Test key", "rsa2048", "sign")
        run_command(*gpg, "--output", tmp_path / "secret.gpg", "--export-secret-keys")
        run_command(*gpg, "--output", tmp_path / "public.gpg", "--export")
        run_command("gpgconf", "--homedir", home, "--kill", "gpg-agent")
    return tmp_path / "secret.gpg", tmp_path / "public.gpg"


def create_plugin_archive(keys, architecture):
    system, python = f"{sys.platform}/{architecture}", "{}.{}".format(*sys.version_info)
    options = (f"--platform={system}", f"--python={python}", "--key=Test key", f"--keyring={keys[0]}")
    return run_command(ROOT / "scripts" / "package", *options).stdout.splitlines()[0]


@pytest.mark.parametrize("helm", [4], indirect=True)
def test_signed_archive_installs_without_package_index(helm, keys, source, tmp_path):
    archive = create_plugin_archive(keys, ARCHITECTURE)
    install = (helm, "plugin", "install", archive, f"--keyring={keys[1]}")
    assert "Signed by: Test key" in run_command(*install, env={"PIP_NO_INDEX": "1", "PYTHON": sys.executable}).stdout
    assert "patched: here" in run_command(helm, *TEMPLATE).stdout
    assert run_command(helm, "postrender", "--version").stdout == f"postrender {postrender.__version__}\n"
    run_command(helm, "plugin", "uninstall", "postrender")
    with open(archive, "ab") as file:
        file.write(b"\0")
    assert "sum does not match" in run_command(*install, check=False).stderr


@pytest.mark.parametrize("helm", [4], indirect=True)
def test_archive_for_other_platform_is_rejected(helm, keys):
    other = "arm64" if ARCHITECTURE == "amd64" else "amd64"
    install = (helm, "plugin", "install", create_plugin_archive(keys, other), f"--keyring={keys[1]}")
    assert (
        f"/{other}, and does not run on " in run_command(*install, env={"PYTHON": sys.executable}, check=False).stderr
    )


def test_package_for_unsupported_python_is_rejected():
    result = run_command(ROOT / "scripts" / "package", "--python=3.14", check=False)
    assert result.returncode == 2
    assert "expected 3.15 or later" in result.stderr


def test_read_only_copy_with_stale_timestamps_starts():
    """Root may write to any file, so it runs as a user that owns none."""
    with tempfile.TemporaryDirectory() as temporary_directory:
        copy = write_files(
            Path(temporary_directory), {".venv/ready": "python>=3.15\n", ".venv/bin/python": "#!/bin/sh\necho started"}
        )
        shutil.copytree(ROOT / "bin", copy / "bin")
        shutil.copy(ROOT / "setup.cfg", copy)
        os.utime(copy / ".venv" / "ready", (0, 0))
        run_command("chmod", "-R", "a=rx", copy)
        user = {"user": 65534} if os.getuid() == 0 else {}
        assert run_command(copy / "bin" / "postrender", cwd=copy, **user).stdout == "started\n"
