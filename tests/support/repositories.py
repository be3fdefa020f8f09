"""Flux repositories, and what the real `flux` program builds of them."""

import json
import re
import tempfile
from pathlib import Path

import yaml

from tests.support import (
    create_helm_release,
    get_config_map_data,
    parse_with_kubectl,
    require_programs,
    run_cli,
    run_command,
    write_files,
)

ROOT_SOURCE = {"kind": "GitRepository", "name": "flux-system"}


def create_flux_kustomization(name, path, namespace="flux-system", **spec):
    root = {
        "apiVersion": "kustomize.toolkit.fluxcd.io/v1",
        "kind": "Kustomization",
        "metadata": {"name": name, "namespace": namespace},
        "spec": {
            "interval": "1h",
            "prune": True,
            "path": path,
            "sourceRef": {**ROOT_SOURCE, "namespace": "flux-system"},
            **spec,
        },
    }
    return yaml.safe_dump(root, explicit_start=True)


def create_working_tree(directory, files):
    run_command("git", "init", "--quiet", write_files(directory, files))
    return directory


def list_config_map_names(*arguments, **options):
    """Return the names of the ConfigMaps that the Kustomizations apply."""
    return sorted(get_config_map_data(run_cli("template", "--no-charts", *arguments, **options)))


def build_with_flux(repository, entry="entry"):
    """Return the objects of every Kustomization that `entry` leads to, or None if `flux build` fails."""
    require_programs("flux")
    with tempfile.TemporaryDirectory() as temporary_directory:
        root = (
            write_files(Path(temporary_directory), {"root.yaml": create_flux_kustomization("flux-system", entry)})
            / "root.yaml"
        )
        result = run_command(
            *("flux", "build", "kustomization", "flux-system", "--dry-run", "--recursive", "--strict-substitute"),
            *(f"--path={repository / entry}", f"--kustomization-file={root}"),
            f"--local-sources=GitRepository/flux-system/flux-system={repository}",
            check=False,
        )
    return None if result.returncode else index_by_identity(result.stdout)


def index_by_identity(text):
    """Return the objects in `text` by identity, without the blank lines that kustomize adds to a folded scalar."""
    objects = {}
    for item in parse_with_kubectl(text):
        identity = (item["apiVersion"], item["kind"], item["metadata"].get("namespace"), item["metadata"]["name"])
        objects[identity] = json.loads(re.sub(r"(\\n)+ ", r"\\n ", json.dumps(item)))
    return objects


def create_object(api_version, kind, name, namespace="flux-system", **fields):
    root = {"apiVersion": api_version, "kind": kind, "metadata": {"name": name, "namespace": namespace}, **fields}
    return yaml.safe_dump(root, explicit_start=True)


def create_local_release(name, *templates, **spec):
    """Return the files of a chart with `templates`, and of its release in the entry directory."""
    chart = {"spec": {"chart": f"./charts/{name}", "sourceRef": {**ROOT_SOURCE, "namespace": "flux-system"}}}
    return {
        f"charts/{name}/Chart.yaml": {"apiVersion": "v2", "name": name, "version": "1.0.0"},
        **{f"charts/{name}/templates/{index}.yaml": text for index, text in enumerate(templates)},
        f"entry/{name}.yaml": create_helm_release(name, chart=chart, **spec),
    }


def create_monitor_crd(is_served=True):
    version = {"name": "v1", "served": is_served, "storage": True, "schema": {"openAPIV3Schema": {"type": "object"}}}
    names = {"kind": "Monitor", "plural": "monitors"}
    spec = {"group": "example.org", "scope": "Namespaced", "names": names, "versions": [version]}
    return create_object("apiextensions.k8s.io/v1", "CustomResourceDefinition", "monitors.example.org", spec=spec)
