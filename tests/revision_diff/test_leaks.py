"""No marker from a Secret or from a file that is not in the repository reaches a report or stderr."""

import json
import os
import random
import shutil
import warnings
from base64 import b64encode
from itertools import product
from string import ascii_lowercase

import pytest
import yaml

import postrender
from tests.support import (
    COMMAND,
    commit_files,
    create_config_map,
    create_flux_object,
    create_helm_release,
    get_cli_error,
    load_objects,
    only_helm_4,
    run_command,
    write_files,
)
from tests.support.repositories import ROOT_SOURCE, create_flux_kustomization

pytestmark = only_helm_4
CHART_SPEC = {"spec": {"chart": "chart", "sourceRef": {**ROOT_SOURCE, "namespace": "flux-system"}}}
TEMPLATE = """\
apiVersion: v1
kind: ConfigMap
metadata: {name: app}
data:
  size: {{ .Values.size | quote }}
  url: "db://app:{{ .Values.password }}@db"
  upper: {{ upper .Values.password | quote }}
  encoded: {{ b64enc .Values.password | quote }}
  decoded: {{ b64dec .Values.token | b64enc | quote }}
  {{- range $name, $_ := .Values.users }}
  {{ $name }}: enabled
  list-{{ $name }}: {{ $name }}
  {{- end }}
"""
FAILURES = [
    '{{ fail (printf "invalid %s" (upper .Values.password)) }}',
    '{{ fail (printf "invalid %s" (b64dec .Values.token)) }}',
    "{{ fail (toJson .Values | upper) }}",
    "{{ if eq .Values.password (.Files.Get `expected`) }}{{ fail (upper .Values.password) }}{{ end }}",
    '{{ required "set host" .Values.host }}',
]


def encode(text):
    return b64encode(text.encode()).decode()


def format_secret(name, namespace="shop", **fields):
    metadata = {"name": name, "namespace": namespace}
    return yaml.safe_dump({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, **fields}, explicit_start=True)


class Markers:
    """Seeded markers, which can be found in plain, uppercase and base64 form."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self._markers = []

    def create_marker(self):
        self._markers.append("zq" + "".join(self.random.choices(ascii_lowercase, k=self.random.randint(4, 14))))
        return self._markers[-1]

    def find_markers(self, text):
        def get_forms(marker):
            return [marker, marker.upper(), *(encode(marker[offset:][:6]) for offset in range(min(3, len(marker) - 5)))]

        return [form for marker in self._markers for form in get_forms(marker) if form in text]


def create_release_files(markers, route, size):
    """Return a repository whose chart receives markers through `route`."""
    values = {"password": markers.create_marker(), "token": encode(markers.create_marker())}
    source, spec, secrets, post_build = {"kind": "Secret", "name": "values"}, {"values": {"size": size}}, "", {}
    files = {"chart/expected": values["password"]}
    if route == "inline":
        spec["values"] |= values
    elif route == "valuesFrom":
        values["users"] = {markers.create_marker(): True}
        spec["valuesFrom"] = [source]
        secrets = format_secret("values", data={"values.yaml": encode(yaml.safe_dump(values))})
    elif route == "targetPath":
        spec["valuesFrom"] = [{**source, "valuesKey": key, "targetPath": key} for key in values]
        secrets = format_secret("values", stringData=values)
    else:
        spec["values"] |= {key: f"${{{key}}}" for key in values}
        secrets, post_build = format_secret("values", "flux-system", stringData=values), {"substituteFrom": [source]}
    misspelt_field = markers.random.choice(["stringdata", "Data", "spec"])
    return files | {
        "chart/Chart.yaml": "{apiVersion: v2, name: app, version: 1.0.0}",
        "chart/templates/app.yaml": TEMPLATE,
        "entry/apps.yaml": create_flux_kustomization("apps", "./apps", postBuild=post_build) + secrets,
        "apps/release.yaml": create_helm_release(chart=CHART_SPEC, **spec),
        "apps/misspelt.yaml": format_secret("misspelt", **{misspelt_field: {"entry": markers.create_marker()}}),
        "apps/embedded.yaml": create_config_map(
            "embedded", text=format_secret("inner", data={"a": encode(markers.create_marker())})
        ),
    }


def collect_output(capfd, entry="entry", use_cli=False):
    """Return every format of the full report on `entry`, its warnings, and what subprocesses wrote to `capfd`.

    With `use_cli`, which doubles the time, also return the command's Markdown report and stderr.
    """
    with warnings.catch_warnings(record=True, action="always") as caught:
        try:
            report = postrender.diff_base("main", entry, full=True)
            outputs = [report.to_text(), report.to_markdown(), json.dumps(report.changes), *report.failures]
        except postrender.PostrenderError as error:
            outputs = [str(error)]
    outputs += [*(str(warning.message) for warning in caught), *capfd.readouterr()]
    if use_cli:
        process = run_command(*COMMAND, "diff", "--base=main", entry, "-o", "markdown", check=False)
        assert "internal error" not in process.stderr
        outputs += [process.stdout, process.stderr]
    return "\n".join(outputs)


ROUTES = ["inline", "valuesFrom", "targetPath", "substituteFrom"]


@pytest.mark.parametrize("route", ROUTES)
def test_secret_markers_are_absent_when_render_succeeds(route, helm, tmp_path, capfd):
    markers = Markers(route)
    commit_files(tmp_path, create_release_files(markers, route, "small"))
    write_files(tmp_path, create_release_files(markers, route, "large"))
    output = collect_output(capfd, use_cli=True)
    assert markers.find_markers(output) == []
    assert '~ data.size: "small" -> "large"' in output


@pytest.mark.parametrize("seed", range(10))
def test_secret_markers_are_absent_when_render_fails(seed, helm, tmp_path, capfd):
    markers, route = Markers(seed), ROUTES[seed % len(ROUTES)]
    versions = [create_release_files(markers, route, size) for size in ("small", "large")]
    markers.random.choice(versions)["chart/templates/app.yaml"] += FAILURES[seed % len(FAILURES)]
    commit_files(tmp_path, versions[0])
    write_files(tmp_path, versions[1])
    output = collect_output(capfd, use_cli=seed == 0)
    assert markers.find_markers(output) == []
    assert "Failed, and not compared" in output


@pytest.mark.parametrize("route", ROUTES)
def test_template_error_keeps_its_text_without_the_decoded_value(route, helm, tmp_path):
    files = create_release_files(Markers(route), route, "small")
    commit_files(tmp_path, files | {"chart/templates/app.yaml": FAILURES[1]})
    assert "invalid ***\n" in get_cli_error("template", "entry")


ONLY_DATA = "--encrypted-regex=^(data|stringData|values)$"


@pytest.fixture
def find_disk_markers(helm, tmp_path, tmp_path_factory, monkeypatch):
    """Return a function that searches the files on disk, and what helm, kubectl and sops were called with.

    Each call logs its arguments, its environment and the temporary files that exist at that time.
    """
    directory = tmp_path_factory.mktemp("programs")
    run_command("git", "init", tmp_path)
    (temporary_directory := tmp_path / ".tmp").mkdir()
    log = f'{{ echo "$@"; env; find {temporary_directory} -type f -exec cat {{}} +; }} >>{tmp_path}/.calls 2>/dev/null'
    for name, program in {"helm": helm, "kubectl": shutil.which("kubectl"), "sops": shutil.which("sops")}.items():
        (directory / name).write_text(f'#!/bin/sh\n{log}\nexec {program} "$@"\n')
        (directory / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{directory}:{os.environ['PATH']}")
    monkeypatch.setenv("HELM_BIN", str(directory / "helm"))
    monkeypatch.setenv("TMPDIR", str(temporary_directory))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / ".cache"))

    def find_markers(markers):
        assert "decrypt --input-type" in (tmp_path / ".calls").read_text(errors="replace")
        paths = [path for path in tmp_path.rglob("*") if path.is_file() and path.name != "expected"]
        return markers.find_markers("\n".join(path.read_text(errors="replace") for path in paths))

    return find_markers


def run_with_decrypt(*arguments, **options):
    """Return the stdout and stderr of the command with --decrypt."""
    process = run_command(*COMMAND, *arguments, "--decrypt", check=False, **options)
    assert "internal error" not in process.stderr
    return process.stdout + process.stderr


@pytest.mark.parametrize("route", ["patch", "resource", "stdin", "var-file", "objects", "envs", "files"])
def test_decrypted_markers_are_absent_from_diff_and_guard(route, encrypt_file, find_disk_markers, tmp_path):
    markers = Markers(route)
    values = {"first": markers.create_marker(), "second": markers.create_marker()}
    manifests, flags, arguments = create_config_map(size="small"), markers.random.choice([[], [ONLY_DATA]]), []
    config = {"patches": [{"target": {"name": "a"}, "patch": "- {op: replace, path: /data/size, value: large}"}]}
    if route == "patch":
        encrypt_file("patch.yaml", create_config_map(**values), *flags)
        config["patches"].append({"path": "patch.yaml"})
    elif route == "resource":
        encrypt_file("other.yaml", create_config_map("other", **values), *flags)
        config["resources"] = ["other.yaml"]
    elif route == "stdin":
        manifests += "---\n" + encrypt_file("other.yaml", create_config_map("other", **values), *flags)
    elif route in ("envs", "files"):
        encrypt_file("other.env", "".join(f"{key}={value}\n" for key, value in values.items()))
        config["configMapGenerator"] = [{"name": "other", route: ["other.env"]}]
    else:
        encrypt_file("other.yaml", values if route == "var-file" else create_config_map("other", **values))
        config["substituteFrom"] = [{"kind": "ConfigMap", "name": "other", "optional": True}]
        config["commonAnnotations"], arguments = {"a": "${first^^}", "b": "x${second}"}, [f"--{route}=other.yaml"]
    write_files(tmp_path, {"postrender.yaml": config})
    report = run_with_decrypt("diff", "--full", *arguments, stdin=manifests)
    output = run_with_decrypt("guard", "--write", *arguments, stdin=manifests)
    assert markers.find_markers(report + output) == find_disk_markers(markers) == []
    assert "~ data.size: small -> large" in report
    assert "guarded postrender.yaml" in output


@pytest.mark.parametrize("seed", range(8))
def test_decrypted_markers_are_absent_from_deploy(seed, namespace, encrypt_file, find_disk_markers, tmp_path):
    markers, route, fails = Markers(seed), ROUTES[seed % len(ROUTES)], seed >= len(ROUTES)
    files = create_release_files(markers, route, "small")
    files["chart/templates/app.yaml"] += FAILURES[seed % len(FAILURES)] if fails else ""
    if route == "inline":
        encrypt_file("values.yaml", yaml.safe_load(files["apps/release.yaml"])["spec"]["values"])
        arguments = ["web", "chart", "--values=values.yaml", f"--namespace={namespace}"]
    else:
        kustomization, secret = load_objects(files["entry/apps.yaml"])
        release = yaml.safe_load(files["apps/release.yaml"])
        release["spec"] |= {"targetNamespace": namespace, "storageNamespace": namespace}
        encrypt_file("entry/secret.yaml", secret, ONLY_DATA)
        write_files(tmp_path, {"entry/apps.yaml": kustomization, "apps/release.yaml": release})
        arguments = ["entry"]
    write_files(tmp_path, {name: text for name, text in files.items() if name.startswith("chart/")})
    run_command("kubectl", "create", "namespace", namespace)
    output = run_with_decrypt("deploy", *arguments, *([] if fails else ["--dry-run", "--full"]))
    assert markers.find_markers(output) == find_disk_markers(markers) == []
    assert ("execution error" in output or "the render fails" in output) if fails else "ConfigMap" in output


def test_decrypted_integer_is_absent_from_helm_arguments(encrypt_file, find_disk_markers, tmp_path):
    source = {"kind": "Secret", "name": "values", "valuesKey": "size", "targetPath": "size"}
    encrypt_file("apps/secret.yaml", format_secret("values", data={"size": encode("48213")}), ONLY_DATA)
    files = {
        "apps/release.yaml": create_helm_release(chart=CHART_SPEC, valuesFrom=[source]),
        "chart/Chart.yaml": "{apiVersion: v2, name: app, version: 1.0.0}",
        "chart/templates/app.yaml": create_config_map(size="{{ .Values.size }}"),
    }
    write_files(tmp_path, files)
    assert "48213" in run_with_decrypt("template", "apps")
    assert "size=48213" not in (tmp_path / ".calls").read_text(errors="replace")


def test_decrypted_marker_is_absent_from_warning(helm, encrypt_file, tmp_path):
    markers = Markers("warning")
    host = f"{markers.create_marker()}.example"
    encrypt_file("variables.env", f"HOST={host}\n")
    write_files(tmp_path, {"postrender.yaml": {"mirrors": [{"from": "${HOST}s", "to": "mirror.example"}]}})
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a"}}
    manifests = json.dumps(pod | {"spec": {"containers": [{"name": "a", "image": f"{host}/web:1"}]}})
    stderr = run_command(*COMMAND, "--decrypt", "--var-file=variables.env", stdin=manifests).stderr
    assert markers.find_markers(stderr) == []
    assert "no image is on ***" in stderr


# The directories that `diff --base` must not read, relative to the parent of the repository.
PRIVATE_DIRECTORIES = {"ignored": "repository/private", "git": "repository/.git", "outside": "home"}


@pytest.fixture(scope="module")
def private_file_template(tmp_path_factory):
    """A directory that each test copies, with a committed `repository`, and the markers in `PRIVATE_DIRECTORIES`."""
    markers, root_directory = Markers("private files"), tmp_path_factory.mktemp("template")
    base_files = {
        "entry/apps.yaml": create_flux_kustomization("apps", "./apps"),
        "apps/a.yaml": create_config_map(),
        ".gitignore": "private/\n",
    }
    repository = root_directory / "repository"
    commit_files(repository, base_files)
    for directory in PRIVATE_DIRECTORIES.values():
        files = {
            "settings.env": f"NAME={markers.create_marker()}\n",
            "manifests/object.yaml": create_config_map(markers.create_marker(), entry=markers.create_marker()),
            "manifests/kustomization.yaml": {"resources": ["object.yaml"]},
            "chart/Chart.yaml": "{apiVersion: v2, name: app, version: 1.0.0}",
            "chart/templates/object.yaml": create_config_map(entry=markers.create_marker()),
        }
        write_files(root_directory / directory, files)
    commit_files(root_directory / PRIVATE_DIRECTORIES["outside"], {})
    run_command("git", "-C", repository, "config", "http.extraHeader", markers.create_marker())
    return root_directory, markers


def create_file_route(route, owner, directory, repository, is_relative):
    """Return the files and the symbolic links through which `repository` refers to `directory`.

    A route that needs a kustomization has it in the directory `owner`.
    """

    def get_path(name, start):
        return os.path.relpath(directory / name, repository / start) if is_relative else str(directory / name)

    def create_kustomization(resources=(), **fields):
        local_resources = {"apps": [], "entry": ["visible.yaml", "apps.yaml"], "plain": ["visible.yaml"]}
        return {f"{owner}/kustomization.yaml": {"resources": [*local_resources[owner], *resources], **fields}}

    text_file = "config" if directory.name == ".git" else "settings.env"
    chart = {
        "apps/release.yaml": create_helm_release(chart=CHART_SPEC),
        "chart/Chart.yaml": "{apiVersion: v2, name: app, version: 1.0.0}",
    }
    file_reading_template = (
        '{kind: ConfigMap, apiVersion: v1, metadata: {name: a}, data: {a: {{ .Files.Get "a" | quote }} }}'
    )
    match route:
        case "generator":
            generator = {"name": "a", "files": [get_path(text_file, owner)]}
            return create_kustomization(configMapGenerator=[generator]), {}
        case "generator symlink":
            files = create_kustomization(configMapGenerator=[{"name": "a", "files": ["link"]}])
            return files, {f"{owner}/link": get_path(text_file, owner)}
        case "resource":
            return create_kustomization(resources=[get_path("manifests", owner)]), {}
        case "manifest symlink":
            return {}, {f"{owner}/link.yaml": get_path("manifests/object.yaml", owner)}
        case "directory symlink":
            return {"entry/more.yaml": create_flux_kustomization("more", "./link")}, {
                "link": get_path("manifests", ".")
            }
        case "resource URL":
            return create_kustomization(resources=[f"file://{directory}//manifests?ref=main"]), {}
        case "source URL":
            source = create_flux_object(
                "GitRepository", "other", "flux-system", url=f"file://{directory}", ref={"branch": "main"}
            )
            reference = {"kind": "GitRepository", "name": "other"}
            return {
                "entry/more.yaml": source + create_flux_kustomization("more", "./manifests", sourceRef=reference)
            }, {}
        case "chart symlink":
            return {"apps/release.yaml": chart["apps/release.yaml"]}, {"chart": get_path("chart", ".")}
        case "chart file symlink":
            return chart | {"chart/templates/a.yaml": file_reading_template}, {"chart/a": get_path(text_file, "chart")}
        case "chart dependency":
            dependency = {"name": "app", "version": "1.0.0", "repository": f"file://{get_path('chart', 'chart')}"}
            metadata = {"apiVersion": "v2", "name": "outer", "version": "1.0.0", "dependencies": [dependency]}
            return chart | {"chart/Chart.yaml": metadata}, {}
    raise AssertionError(route)


# `apps` is built by a Flux Kustomization, `entry` is the Flux entry, and `plain` is a kustomization without Flux.
FILE_ROUTES = [
    *product(["generator", "generator symlink", "resource", "resource URL"], ["apps", "entry", "plain"]),
    *product(["manifest symlink"], ["apps", "entry"]),
    *product(["directory symlink", "source URL", "chart symlink", "chart file symlink", "chart dependency"], ["apps"]),
]


@pytest.mark.parametrize("location", PRIVATE_DIRECTORIES)
@pytest.mark.parametrize(("route", "owner"), FILE_ROUTES)
def test_private_file_markers_are_absent(
    route, owner, location, private_file_template, helm, tmp_path, monkeypatch, capfd
):
    template_directory, markers = private_file_template
    shutil.copytree(template_directory, tmp_path, dirs_exist_ok=True)
    repository, directory = tmp_path / "repository", tmp_path / PRIVATE_DIRECTORIES[location]
    rng = random.Random(route + owner + location)
    files, links = create_file_route(route, owner, directory, repository, is_relative=rng.random() < 0.8)
    write_files(
        repository, files | {f"{name}/visible.yaml": create_config_map("visible-change") for name in ("entry", "plain")}
    )
    for name, target in links.items():
        (repository / name).symlink_to(target)
    if rng.random() < 0.5:
        run_command("git", "-C", repository, "switch", "--quiet", "--create", "branch")
        commit_files(repository, {})
    monkeypatch.chdir(repository)
    output = collect_output(capfd, "plain" if owner == "plain" else "entry", use_cli=route == "generator")
    assert markers.find_markers(output) == []
    assert "visible-change" in output or "Failed, and not compared" in output
