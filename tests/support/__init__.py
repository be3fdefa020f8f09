"""Running postrender and the real tools, and reading what they print."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from textwrap import dedent

import pytest
import yaml

import postrender

ROOT = Path(__file__).resolve().parents[2]
FIXTURES = ROOT / "fixtures"
COMMAND = [sys.executable, "-c", f"import sys; sys.path[0] = {str(ROOT)!r}; from postrender.cli import main; main()"]
CHART = FIXTURES / "chart"
HELMS = {3: "helm3", 4: "helm"}
only_helm_3, only_helm_4 = (pytest.mark.parametrize("helm", [major], indirect=True) for major in HELMS)


def require_programs(*programs):
    """Skip the test where a real tool is missing. CI must have them all."""
    if missing := [program for program in programs if not shutil.which(program)]:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {', '.join(missing)}")


def run_command(*command, stdin="", check=True, env=None, **options):
    result = subprocess.run(
        list(map(str, command)),
        input=stdin if isinstance(stdin, bytes) else stdin.encode(),
        capture_output=True,
        env={**os.environ, **{key: str(value) for key, value in (env or {}).items()}},
        timeout=300,
        check=False,
        **options,
    )
    result.stdout, result.stderr = result.stdout.decode(), result.stderr.decode()
    assert not check or result.returncode == 0, result.stderr
    return result


def run_cli(*arguments, **options):
    return run_command(*COMMAND, *arguments, **options).stdout


def get_cli_error(*arguments, status=1, **options):
    """Return the stderr of a run that must fail with `status`, one clean message and no stdout."""
    result = run_command(*COMMAND, *arguments, check=False, **options)
    assert (result.returncode, result.stdout) == (status, ""), result.stderr
    assert result.stderr.startswith("postrender: ")
    assert "Traceback" not in result.stderr
    assert "internal error" not in result.stderr
    return result.stderr


def render_text(manifests, config, **options):
    """Render `manifests` with `config`, both dedented."""
    return postrender.render(dedent(manifests), dedent(config) + "\n" if isinstance(config, str) else config, **options)


def get_render_error(manifests, config, **options):
    with pytest.raises(postrender.PostrenderError) as error_info:
        render_text(manifests, config, **options)
    return str(error_info.value)


def load_objects(text):
    """Parse `text`, a stream whose scalars mean the same to every parser."""
    return [document for document in yaml.load_all(dedent(text), yaml.CSafeLoader) if document is not None]


def parse_with_kubectl(text):
    require_programs("kubectl")
    command = ("kubectl", "patch", "--local", "--type=merge", "--patch={}", "--output=json", "--filename=-")
    output, objects = run_command(*command, stdin="---\n" + text).stdout.strip(), []
    while output:
        value, end = json.JSONDecoder().raw_decode(output)
        objects.append(value)
        output = output[end:].lstrip()
    return objects


def write_files(directory, files):
    """Write `files` under `directory`: a string dedented, and a mapping as YAML."""
    for name, content in files.items():
        path = directory / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(dedent(content) if isinstance(content, str) else yaml.safe_dump(content, sort_keys=False))
    return directory


def commit_files(directory, files, tag=None):
    """Commit `files` to the repository in `directory`, which may be new, and return the commit's id."""
    write_files(directory, files)
    git = ("git", "-C", directory, "-c", "user.name=test", "-c", "user.email=test@example.com")
    for command in (
        ("init", "--quiet", "--initial-branch=main"),
        ("add", "."),
        ("commit", "--quiet", "--message=test"),
    ):
        run_command(*git, *command)
    if tag:
        run_command(*git, "tag", tag)
    return run_command(*git, "rev-parse", "HEAD").stdout.strip()


def copy_project(directory):
    """Copy the project to `directory` as a fresh clone has it, and commit it there."""
    ignored = shutil.ignore_patterns(".*", "__pycache__", "*.egg-info", "dist")
    shutil.copytree(ROOT, directory, ignore=ignored)
    commit_files(directory, {".gitignore": (ROOT / ".gitignore").read_text()})
    return directory


def get_live_object(kind, name, namespace):
    """Return the object from the test cluster, or None."""
    output = run_command(
        "kubectl", "get", kind, name, f"--namespace={namespace}", "--ignore-not-found", "--output=json"
    ).stdout
    return json.loads(output) if output else None


def create_config_map(name="a", **data):
    return yaml.safe_dump({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": data})


def create_flux_object(kind, name, namespace="shop", **spec):
    version = "helm.toolkit.fluxcd.io/v2" if kind == "HelmRelease" else "source.toolkit.fluxcd.io/v1"
    return yaml.safe_dump(
        {"apiVersion": version, "kind": kind, "metadata": {"name": name, "namespace": namespace}, "spec": spec},
        explicit_start=True,
    )


def create_helm_release(name="web", **spec):
    return create_flux_object("HelmRelease", name, **spec)


def get_config_map_data(output):
    """Return the `data` of each ConfigMap in `output`, by name."""
    return {item["metadata"]["name"]: item["data"] for item in load_objects(output) if item["kind"] == "ConfigMap"}
