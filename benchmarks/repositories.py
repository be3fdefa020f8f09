"""Flux repositories, rendered and diffed, compared with `flux` and, if it is on PATH, `flux-local`."""

import contextlib
import os
import shutil
import threading
from collections.abc import Iterator
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import postrender
from benchmarks import inputs
from benchmarks.measure import (
    POSTRENDER,
    Command,
    print_row,
    print_table_header,
    time_call,
    time_command,
    time_interleaved,
)

_SOURCE = {"kind": "GitRepository", "name": "flux-system", "namespace": "flux-system"}
_GIT = ("git", "-c", "user.name=bench", "-c", "user.email=bench@example.com")


def _create_flux_object(version: str, kind: str, name: str, **spec: Any) -> dict[str, Any]:
    metadata = {"name": name, "namespace": "flux-system"}
    return {
        "apiVersion": f"{version}.toolkit.fluxcd.io/v{1 + (kind == 'HelmRelease')}",
        "kind": kind,
        "metadata": metadata,
        "spec": {"interval": "1h", **spec},
    }


def _create_kustomization(name: str, path: str, **spec: Any) -> dict[str, Any]:
    return _create_flux_object("kustomize", "Kustomization", name, prune=True, path=path, sourceRef=_SOURCE, **spec)


def _write_repository(root_directory: Path, count: int, url: str) -> Path:
    """Write a git repository of `count` applications to `root_directory`, with its charts at `url`.

    Each application has a Kustomization with a release, four other objects, a variable and a parent's patch.
    """
    defaults = inputs.create_patch({"kind": "HelmRelease"}, {"spec": {"maxHistory": 3}})
    chart = {
        "spec": {
            "chart": "bench",
            "version": "1.0.0",
            "sourceRef": {**_SOURCE, "kind": "HelmRepository", "name": "charts"},
        }
    }
    parent_patch = inputs.create_patch({"kind": "Kustomization"}, {"spec": {"patches": [defaults]}})
    files = {
        "root.yaml": inputs.dump_documents(_create_kustomization("flux-system", "./entry")),
        "entry/apps.yaml": inputs.dump_documents(_create_kustomization("apps", "./apps", patches=[parent_patch])),
        "apps/charts.yaml": inputs.dump_documents(_create_flux_object("source", "HelmRepository", "charts", url=url)),
    }
    for name in (f"app-{index}" for index in range(count)):
        variables = {"substitute": {"APP": name}}
        files[f"apps/{name}.yaml"] = inputs.dump_documents(
            _create_kustomization(name, f"./each/{name}", targetNamespace="flux-system", postBuild=variables)
        )
        files[f"each/{name}/kustomization.yaml"] = inputs.dump_documents({"resources": ["release.yaml", "more.yaml"]})
        files[f"each/{name}/release.yaml"] = inputs.dump_documents(
            _create_flux_object("helm", "HelmRelease", name, chart=chart, values={"host": "${APP}.old"})
        )
        files[f"each/{name}/more.yaml"] = inputs.create_application(name)
    return _commit_files(root_directory, files)


def _commit_files(root_directory: Path, files: dict[str, str]) -> Path:
    for name, text in files.items():
        (root_directory / name).parent.mkdir(parents=True, exist_ok=True)
        (root_directory / name).write_text(text)
    for command in (("init", "--quiet"), ("add", "."), ("commit", "--quiet", "--message=bench")):
        time_command([*_GIT, "-C", root_directory, *command])
    return root_directory


@contextlib.contextmanager
def _serve_directory(directory: Path) -> Iterator[str]:
    class Handler(SimpleHTTPRequestHandler):
        def log_message(self, *_: Any) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=directory)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def _create_command_in_directory(directory: Path, *command: str) -> Command:
    return ["sh", "-c", 'cd "$0" && exec "$@"', directory, *command]


def measure_repository(_: list[Path], temporary_directory: Path) -> None:
    columns = ("`flux build` ms", "postrender ms", "Times faster", "ms per 100", "postrender MiB", "Library ms")
    print_table_header("A Flux repository, with `--no-charts`", "Kustomizations", *columns)
    for count in (100, 1000):
        root_directory = _write_repository(temporary_directory / f"repository-{count}", count, "http://127.0.0.1:1")
        flux = ("flux", "build", "kustomization", "flux-system", "--dry-run", "--recursive", "--path=entry")
        flux_timing, postrender_timing = time_interleaved(
            _create_command_in_directory(
                root_directory,
                *flux,
                "--kustomization-file=root.yaml",
                "--local-sources=GitRepository/flux-system/flux-system=.",
            ),
            _create_command_in_directory(root_directory, POSTRENDER, "template", "entry", "--no-charts"),
        )
        ratio, ms_per_hundred = (
            flux_timing.milliseconds / postrender_timing.milliseconds,
            postrender_timing.milliseconds * 100 / count,
        )
        library_milliseconds = time_call(partial(postrender.template, root_directory / "entry", no_charts=True))
        print_row(
            f"{count:,}",
            flux_timing.milliseconds,
            postrender_timing.milliseconds,
            ratio,
            ms_per_hundred,
            postrender_timing.mebibytes,
            library_milliseconds,
        )


def _create_resource_set(count: int) -> str:
    """Return a ResourceSet that generates a Namespace and an application for each of `count` input sets."""
    namespace = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "<< inputs.name | slugify >>"}}
    spec = {
        "inputs": [{"name": f"app-{index}"} for index in range(count)],
        "resources": [namespace],
        "resourcesTemplate": inputs.create_application("tenant-name").replace("tenant-name", "<< inputs.name >>"),
    }
    metadata = {"name": "tenants", "namespace": "flux-system"}
    return inputs.dump_documents(
        {"apiVersion": "fluxcd.controlplane.io/v1", "kind": "ResourceSet", "metadata": metadata, "spec": spec}
    )


def measure_resource_sets(_: list[Path], temporary_directory: Path) -> None:
    columns = ("The same objects in a file ms", "`template` ms", "Ratio", "MiB", "Library ms", "`diff --base` ms")
    print_table_header("A ResourceSet of five objects, with `--no-charts`", "Input sets", *columns)
    for count in (10, 1000):
        files = {
            f"{name}-entry/apps.yaml": inputs.dump_documents(_create_kustomization("apps", f"./{name}"))
            for name in ("plain", "sets")
        }
        files["sets/tenants.yaml"] = _create_resource_set(count)
        files["plain/tenants.yaml"] = "".join(
            inputs.dump_documents({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})
            + inputs.create_application(name)
            for name in (f"app-{index}" for index in range(count))
        )
        root_directory = _commit_files(temporary_directory / f"resource-sets-{count}", files)
        (root_directory / "sets-entry" / "added.yaml").write_text(inputs.create_application("added"))
        commands = (("template", "plain-entry"), ("template", "sets-entry"), ("diff", "--base=HEAD", "sets-entry"))
        plain, expanded, diff = time_interleaved(
            *(_create_command_in_directory(root_directory, POSTRENDER, *item, "--no-charts") for item in commands)
        )
        library_milliseconds = time_call(partial(postrender.template, root_directory / "sets-entry", no_charts=True))
        print_row(
            f"{count:,}",
            plain.milliseconds,
            expanded.milliseconds,
            expanded.milliseconds / plain.milliseconds,
            expanded.mebibytes,
            library_milliseconds,
            diff.milliseconds,
        )


def measure_base_comparison(_: list[Path], temporary_directory: Path) -> None:
    columns = ("`template` ms", "`diff --base` ms", "Ratio", "`check` ms")
    print_table_header("Reviewing a one-line change, with `--no-charts`", "Kustomizations", *columns)
    for count in (100, 1000):
        root_directory = _write_repository(temporary_directory / f"review-{count}", count, "http://127.0.0.1:1")
        _change_release(root_directory)
        template_ms, diff_ms, check_ms = (
            timing.milliseconds
            for timing in time_interleaved(
                *(
                    _create_command_in_directory(root_directory, POSTRENDER, *command, "entry", "--no-charts")
                    for command in (["template"], ["diff", "--base=HEAD"], ["check"])
                )
            )
        )
        print_row(f"{count:,}", template_ms, diff_ms, diff_ms / template_ms, check_ms)


def _change_release(root_directory: Path) -> None:
    release_file = root_directory / "each" / "app-0" / "release.yaml"
    release_file.write_text(release_file.read_text().replace(".old", ".new"))


def measure_repository_charts(cases: list[Path], temporary_directory: Path) -> None:
    config_map = "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {host: HOST}}\n"
    chart = inputs.write_helm_chart(temporary_directory / "repository-chart", (cases[0] / "input.yaml").read_text())
    (chart / "templates" / "own.yaml").write_text(config_map.replace("HOST", "{{ .Values.host }} "))
    time_command(["helm", "package", chart, f"--destination={temporary_directory / 'served'}"])
    time_command(["helm", "repo", "index", temporary_directory / "served"])
    os.environ["XDG_CACHE_HOME"] = str(temporary_directory / "cache")
    print_table_header("70 releases, with a warm cache", "Work", "`flux-local` ms", "postrender ms", "Times faster")
    with _serve_directory(temporary_directory / "served") as url:
        root_directory = _write_repository(temporary_directory / "repository-70", 70, url)
        _change_release(root_directory)
        scenarios = {
            "Render all": (("template", "entry", "--all"), ("build", "all", "--enable-helm", "entry")),
            "Compare a one-line change": (
                ("diff", "--base=HEAD", "entry"),
                ("diff", "helmrelease", "--all-namespaces", "--path=entry", "--branch-orig=HEAD"),
            ),
        }
        for name, (postrender_arguments, flux_local_arguments) in scenarios.items():
            time_command(_create_command_in_directory(root_directory, POSTRENDER, *postrender_arguments))
            commands = [
                _create_command_in_directory(root_directory, POSTRENDER, *postrender_arguments),
                _create_command_in_directory(root_directory, "flux-local", *flux_local_arguments),
            ]
            postrender_ms, *flux_local_ms = (
                run.milliseconds for run in time_interleaved(*commands[: 1 + bool(shutil.which("flux-local"))])
            )
            print_row(
                name,
                flux_local_ms[0] if flux_local_ms else "",
                postrender_ms,
                flux_local_ms[0] / postrender_ms if flux_local_ms else "",
            )


def measure_diff(cases: list[Path], temporary_directory: Path) -> None:
    """Time the diff of a chart upgrade that changes a label of every object and some descriptions in each schema."""
    print_table_header("Two renders", "Input", "A plain render ms", "`diff OLD NEW` ms", "Ratio", "Library ms")
    for case in inputs.select_sized_cases(cases, temporary_directory):
        new = time_command([POSTRENDER, "-f", case], case / "input.yaml").output.replace(
            "helm.sh/chart: ", "helm.sh/chart: new-"
        )
        (file := temporary_directory / f"upgraded {case.name}.yaml").write_text(
            new.replace("description: port ", "description: The port ")
        )
        plain, postrender_timing = time_interleaved(
            [POSTRENDER, "-f", case], [POSTRENDER, "diff", case / "input.yaml", file], stdin=case / "input.yaml"
        )
        library_milliseconds = time_call(partial(_format_diff_report, case / "input.yaml", file))
        print_row(
            case.name,
            plain.milliseconds,
            postrender_timing.milliseconds,
            postrender_timing.milliseconds / plain.milliseconds,
            library_milliseconds,
        )


def _format_diff_report(old: Path, new: Path) -> str:
    return postrender.diff(old, new).to_text()
