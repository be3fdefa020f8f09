"""The examples in the docs, run as a reader would run them in a clone."""

import os
import re
import shlex
import shutil
import sys

import pytest
import yaml

from postrender.config.fields import KUSTOMIZATION
from tests.support import (
    COMMAND,
    ROOT,
    copy_project,
    create_config_map,
    only_helm_4,
    require_programs,
    run_cli,
    run_command,
    write_files,
)

PAGES = {page.name: page for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))}


def find_code_blocks(name, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```$", PAGES[name].read_text())


@pytest.fixture
def clone(helm, tmp_path, monkeypatch):
    require_programs("git", "helmfile")
    write_files(tmp_path, {"bin/postrender": f'#!/bin/sh\nexec {shlex.join(COMMAND)} "$@"\n'})
    (tmp_path / "bin" / "postrender").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}:{os.environ['PATH']}")
    monkeypatch.setenv("HELMFILE_CACHE_HOME", str(tmp_path / "helmfile"))
    monkeypatch.chdir(copy_project(tmp_path / "clone"))
    run_cli("install-plugin")
    return tmp_path / "clone"


@only_helm_4
@pytest.mark.parametrize(
    "name", [name for name in PAGES if find_code_blocks(name, "console") or find_code_blocks(name, "python")]
)
def test_documented_examples_print_documented_output(name, clone, request):
    if name in ("apply.md", "deploy.md", "python.md"):
        request.getfixturevalue("namespace")
    write_files(clone, {text.split()[1]: text for text in find_code_blocks(name, "yaml") if text.startswith("# ")})
    for block in find_code_blocks(name, "console"):
        command = r"(?m)^\$ ((?:.*\\\n)*.*\n)"
        script = "exec 2>&1\n" + "".join(re.findall(command, block))  # A terminal shows stderr too.
        assert run_command("bash", "-ec", script).stdout == re.sub(command, "", block)
    run_command(sys.executable, "-c", "\n".join(find_code_blocks(name, "python")))


@only_helm_4
@pytest.mark.parametrize("name", ["web", "team_web"])
def test_argo_cd_recipe_renders_with_cluster_capabilities(clone, name):
    generate = yaml.safe_load(find_code_blocks("recipes.md", "yaml")[-1])["spec"]["generate"]
    capabilities = '{{ .Capabilities.KubeVersion.Minor }} {{ .Capabilities.APIVersions.Has "example.com/v1/Widget" }}'
    files = {
        "postrender.yaml": "nameSuffix: -x",
        "templates/seen.yaml": f"kind: Seen\nmetadata: {{name: a}}\ncluster: {capabilities}",
    }
    env = {"ARGOCD_APP_NAME": name, "ARGOCD_APP_NAMESPACE": "shop", "KUBE_VERSION": "1.29"}
    env["KUBE_API_VERSIONS"] = "apps/v1,example.com/v1/Widget"
    chart = write_files(clone / "fixtures" / "chart", files)
    output = run_command(*generate["command"], *generate["args"], env=env, cwd=chart).stdout
    assert "name: web-x" in output
    assert "cluster: 29 true" in output


def test_baseline_recipe_meets_restricted_pod_security(namespace, tmp_path):
    baseline = find_code_blocks("recipes.md", "yaml")[0]
    assert len(baseline.splitlines()) <= 25
    run_command("kubectl", "create", "namespace", namespace)
    run_command("kubectl", "label", "namespace", namespace, "pod-security.kubernetes.io/warn=restricted")
    manifests = (ROOT / "examples" / "shop" / "manifests.yaml").read_text()
    dry_run = ("kubectl", "apply", "--server-side", "--dry-run=server", "-n", namespace, "--filename=-")
    assert "PodSecurity" in run_command(*dry_run, stdin=manifests).stderr
    assert (
        run_command(
            *dry_run, stdin=run_cli("-f", write_files(tmp_path, {"b.yaml": baseline}) / "b.yaml", stdin=manifests)
        ).stderr
        == ""
    )


def test_readme_first_command_renders_in_fresh_clone(tmp_path):
    require_programs("git")
    command = find_code_blocks("README.md", "sh")[0].splitlines()[0]
    assert "replicas: 3" in run_command("sh", "-c", command, cwd=copy_project(tmp_path / "clone")).stdout


def test_every_field_is_documented():
    text = PAGES["config.md"].read_text()
    assert [field for field in KUSTOMIZATION.fields if f"`{field}`" not in text] == ["metadata"]


@pytest.mark.parametrize("name", PAGES)
def test_links_resolve(name):
    for target, anchor in re.findall(r"\]\((?!https://)([^)#]*)#?([^)]*)\)", PAGES[name].read_text()):
        text = (PAGES[name].parent / (target or name)).read_text()
        assert not anchor or re.search(rf"(?mi)^#+ {anchor.replace('-', '[- ]')}$", text)


def install_recipe(directory, index, registry_path, anchor, row):
    """Copy the package to `directory`, add the recipe module at `index`, and insert `row` after `anchor`."""
    registry = shutil.copytree(ROOT / "postrender", directory / "postrender") / registry_path
    module = find_code_blocks("contributing.md", "py")[index]
    write_files(directory, {module.split()[1]: module})
    registry.write_text(registry.read_text().replace(anchor, f"{anchor} {row}"))


def test_contributing_recipe_adds_check(tmp_path):
    row = '"replica_limit": lambda run: run.selected_resources,'
    install_recipe(tmp_path, 1, "checks/validation.py", '"fields": lambda run: run.selected_resources,', row)
    write_files(tmp_path, {"postrender.yaml": "replicas: [{name: web, count: 1001}]"})
    manifest = "{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {replicas: 1}}"
    result = run_command(sys.executable, "-m", "postrender", stdin=manifest, check=False)
    assert "postrender.yaml:1: replicas[0]: Deployment web: spec.replicas: is above 1000" in result.stderr


def test_contributing_recipe_adds_config_field(tmp_path):
    install_recipe(tmp_path, 0, "config/fields.py", '"namePrefix": str,', '"finalizer": str,')
    write_files(tmp_path, {"postrender.yaml": "finalizer: example.com/keep"})
    output = run_command(sys.executable, "-m", "postrender", "diff", stdin=create_config_map()).stdout
    assert "# postrender.yaml:1: finalizer\n    + metadata.finalizers:\n    +   - example.com/keep" in output


def test_contributing_names_only_existing_modules():
    paths = re.findall(r"`([a-z_]+/[a-z_/]+\.py)`", (ROOT / "docs" / "contributing.md").read_text())
    assert paths
    assert [path for path in paths if not (ROOT / "postrender" / path).exists() and not (ROOT / path).exists()] == []
