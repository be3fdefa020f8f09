"""The config and the options that use each feature of the filter."""

import os
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import postrender
from benchmarks import inputs
from benchmarks.measure import POSTRENDER, time_call, time_command
from postrender.image import lock, reference

_SECRET = "apiVersion: v1\nkind: Secret\nmetadata: {name: own}\nstringData: {password: generated-password}\n"
_OPERATOR_RESOURCE = "apiVersion: monitoring.coreos.com/v1\nkind: Prometheus\nmetadata: {name: own}\nspec: {}\n"


@dataclass
class FeatureCase:
    """A case's `directory`, with the command's `flags` and the equivalent keyword `options` of the library."""

    directory: Path
    flags: list[str]
    options: dict[str, Any]

    @property
    def arguments(self) -> list[str]:
        return [f"--config={self.directory}", *self.flags]

    def time_library_render(self) -> float:
        manifests = (self.directory / "input.yaml").read_text()
        options: dict[str, Any] = {"config": self.directory, **self.options}
        return time_call(partial(postrender.render, manifests, **options))


def create_feature_cases(case: Path, temporary_directory: Path) -> dict[str, FeatureCase]:
    """Return a variant of `case` for each feature. The first is `case` unchanged."""
    wildcard_patch = [{"op": "add", "path": "/spec/template/spec/containers/*/tty", "value": True}]
    embedded_patch = [{"op": "replace", "path": "/data/app.yaml/log/level", "value": "warn"}]
    text_patch = [{"op": "replaceText", "path": "/metadata/name", "pattern": "$", "value": "-a"}]
    port_path = "spec.template.spec.containers[name=app].args[flag=--port][only]"
    filter_patch = [{"op": "replace", "path": port_path, "value": "--port=80"}]
    own_target, secret_target = ({"kind": kind, "name": "own"} for kind in ("Deployment", "Secret"))
    config_map_target = {"kind": "ConfigMap", "name": "own"}
    mirrors = [{"from": "*", "to": "m.example"}]
    fields: dict[str, dict[str, Any]] = {
        "plain render": {},
        "a variable": {"substitute": {"REGION": "north"}},
        "`*` in a path": {"patches": [inputs.create_patch({"kind": "Deployment"}, wildcard_patch)]},
        "a path into YAML": {
            "resources": ["own.yaml"],
            "patches": [inputs.create_patch(config_map_target, embedded_patch)],
        },
        "`when` and `replaceText`": {
            "patches": [{**inputs.create_patch({"kind": "Service"}, text_patch), "when": ["spec.ports"]}]
        },
        "filters and `expect`": {
            "resources": ["own.yaml"],
            "patches": [{**inputs.create_patch(own_target, filter_patch), "expect": [{port_path: "--port=8080"}]}],
        },
        "`pods`": {"pods": [inputs.PODS_ENTRY]},
        "`pods` with an operator's resource": {"resources": ["operator.yaml"], "pods": [inputs.PODS_ENTRY]},
        "`preserve`": {"resources": ["secret.yaml"], "preserve": [{"target": secret_target, "paths": ["stringData"]}]},
        "`--decrypt`": {"resources": ["encrypted.yaml"]},
        "`--pipe-through cat`": {},
        "`--kube-version`": {},
        "`--strict`": {},
        "`mirrors`": {"mirrors": mirrors},
        "with the lock and `allowedRegistries`": {
            "mirrors": mirrors,
            "imageLock": "images.lock",
            "allowedRegistries": ["m.example"],
        },
        "`vars`": {"resources": ["var-source.yaml"], "vars": inputs.VARS},
        "origin annotations": {"buildMetadata": ["originAnnotations"]},
    }
    images = time_command([POSTRENDER, "images", "-f", case], case / "input.yaml").output.split()
    digests = {lock.get_lock_key(*reference.split_reference(image)[:2]): "sha256:" + "0" * 64 for image in images}
    files = {
        "own.yaml": inputs.create_application("own"),
        "operator.yaml": _OPERATOR_RESOURCE,
        "secret.yaml": _SECRET,
        "live.yaml": _SECRET.replace("generated", "earlier"),
        "encrypted.yaml": _encrypt_secret(temporary_directory),
        "var-source.yaml": inputs.VAR_SOURCE,
        "images.lock": lock.format_lock(digests),
    }
    directories = {
        name: inputs.create_variant(case, temporary_directory / case.name / str(index), **fields[name])
        for index, name in enumerate(fields)
    }
    for directory in directories.values():
        for name, text in files.items():
            (directory / name).write_text(text)
    live_file = directories["`preserve`"] / "live.yaml"
    flags_and_options: dict[str, tuple[list[str], dict[str, Any]]] = {
        "`preserve`": ([f"--objects={live_file}"], {"objects": [live_file]}),
        "`--decrypt`": (["--decrypt"], {"decrypt": True}),
        "`--pipe-through cat`": (["--pipe-through=cat"], {"config": [case, postrender.PipeThrough("cat")]}),
        "`--kube-version`": (["--kube-version=1.36"], {"kube_version": "1.36"}),
        "`--strict`": (["--strict"], {"strict": True}),
    }
    return {name: FeatureCase(path, *flags_and_options.get(name, ([], {}))) for name, path in directories.items()}


def _encrypt_secret(directory: Path) -> str:
    """Return a Secret that sops encrypted for an age key in `directory`, and point sops at that key."""
    if not (key_file := directory / "age-key").exists():
        directory.mkdir(parents=True, exist_ok=True)
        time_command(["age-keygen", "-o", key_file])
    os.environ["SOPS_AGE_KEY_FILE"] = str(key_file)
    recipient = time_command(["age-keygen", "-y", key_file]).output.strip()
    (file := directory / "secret.yaml").write_text(_SECRET)
    return time_command(["sops", "encrypt", f"--age={recipient}", "--encrypted-regex=^stringData$", file]).output
