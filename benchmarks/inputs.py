"""Benchmark cases: directories with an input.yaml and a kustomization.yaml that does not list input.yaml."""

import json
import re
import shutil
from collections.abc import Container
from pathlib import Path
from typing import Any

import yaml

from postrender.manifest.files import read_manifests
from postrender.manifest.stream import Stream, format_stream

SIDECAR_PATCH = {"spec": {"template": {"spec": {"containers": [{"name": "log", "image": "example.com/log:1"}]}}}}
ANNOTATION_PATCH = [{"op": "add", "path": "/metadata/annotations/example.com~1owner", "value": "platform"}]
VAR_SOURCE = "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: var-source, annotations: {own: $(OWN)}}}\n"
VARS = [{"name": "OWN", "objref": {"apiVersion": "v1", "kind": "ConfigMap", "name": "var-source"}}]
PODS_ENTRY = {
    "labels": {"team": "shop"},
    "merge": {"tolerations": [{"key": "corp", "operator": "Exists"}]},
    "restartOnChange": True,
    "containers": [
        {"merge": {"env": [{"name": "TZ", "value": "UTC"}]}, "default": {"resources": {"requests": {"cpu": "1m"}}}}
    ],
}


def dump_documents(*documents: Any) -> str:
    return yaml.dump_all(documents, Dumper=yaml.CSafeDumper, explicit_start=True, sort_keys=False)


def create_application(name: str) -> str:
    """Return the manifests of a Deployment called `name`, with its Service, ConfigMap and ServiceAccount."""

    def create_header(kind: str, version: str = "v1") -> dict[str, Any]:
        labels = {f"app.kubernetes.io/{key}": name for key in ("name", "instance", "component", "part-of")}
        return {"apiVersion": version, "kind": kind, "metadata": {"name": name, "namespace": "apps", "labels": labels}}

    keys = [f"setting_{index}" for index in range(20)]
    container = {
        "name": "app",
        "image": "example.com/shop/app:1.0",
        "args": ["serve", "--port=8080"],
        "ports": [{"name": "http", "containerPort": 8080}],
        "env": [{"name": key.upper(), "valueFrom": {"configMapKeyRef": {"name": name, "key": key}}} for key in keys],
    }
    pod = {"metadata": {"labels": {"app": name}}, "spec": {"serviceAccountName": name, "containers": [container]}}
    return dump_documents(
        create_header("ServiceAccount"),
        {
            **create_header("ConfigMap"),
            "data": {**dict.fromkeys(keys, "100"), "app.yaml": "# tuned\nlog:\n  level: info\n"},
        },
        {
            **create_header("Service"),
            "spec": {"selector": {"app": name}, "ports": [{"port": 80, "targetPort": "http"}]},
        },
        {
            **create_header("Deployment", "apps/v1"),
            "spec": {"selector": {"matchLabels": {"app": name}}, "template": pod},
        },
    )


def create_applications(resource_count: int) -> str:
    template = create_application("NAME")
    return "".join(template.replace("NAME", f"app-{index}") for index in range(resource_count // 4))


def create_crd(name: str) -> str:
    """Return a CustomResourceDefinition of about 1 MB, whose schema is five levels deep."""

    def create_schema(depth: int) -> dict[str, Any]:
        description = {
            "description": f"The {name}'s setting at level {depth}.\nIt may be left out, and has no default.\n"
        }
        fields = {f"field{index}": create_schema(depth + 1) for index in range(5)} if depth < 5 else {}
        return {**description, "type": "object", "properties": fields} if fields else {**description, "type": "string"}

    version = {"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": create_schema(0)}}
    spec = {"group": "example.com", "names": {"kind": name.title(), "plural": name}, "versions": [version]}
    metadata = {"name": f"{name}.example.com"}
    return dump_documents(
        {
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": metadata,
            "spec": spec,
        }
    )


def create_patch(target: dict[str, str], body: Any) -> dict[str, Any]:
    document = {"kind": "Any", "metadata": {"name": "any"}, **body} if isinstance(body, dict) else body
    return {"target": target, "patch": json.dumps(document)}


def create_platform_config() -> dict[str, Any]:
    patches = [create_patch({"kind": "Deployment"}, SIDECAR_PATCH), create_patch({"kind": "Service"}, ANNOTATION_PATCH)]
    return {"patches": patches, "images": [{"name": "example.com/log", "newName": "mirror.example.com/log"}]}


def write_case(directory: Path, manifests: str, config: dict[str, Any]) -> Path:
    directory.mkdir(parents=True)
    (directory / "input.yaml").write_text(manifests)
    (directory / "kustomization.yaml").write_text(dump_documents(config))
    return directory


def create_variant(chart: Path, directory: Path, **fields: Any) -> Path:
    """Copy the case `chart` to `directory`, and add `fields` to its kustomization. Lists are appended to."""
    shutil.copytree(chart, directory, copy_function=shutil.copyfile).chmod(0o755)
    config = yaml.safe_load((chart / "kustomization.yaml").read_text())
    lists = {key: [*config.get(key, []), *value] for key, value in fields.items() if isinstance(value, list)}
    (directory / "kustomization.yaml").write_text(dump_documents({**config, **fields, **lists}))
    return directory


def read_documents(cases: list[Path], kinds: Container[str]) -> list[str]:
    """Return the text of each object in the inputs of `cases` that has one of `kinds`."""
    resources = read_manifests(str(case / "input.yaml") for case in cases)
    return [format_stream(Stream([item])) for item in resources if item.kind in kinds]


def repeat_documents(manifests: str, resource_count: int, with_definitions: bool = False) -> str:
    """Repeat the documents of `manifests` under new names until there are at least `resource_count`."""
    documents = [text for text in re.split(r"(?m)^(?=---$)", manifests) if "\nkind: " in text]
    documents = [text for text in documents if with_definitions or "\nkind: CustomResourceDefinition" not in text]
    name = re.compile(r"""(?m)^(metadata:\n(?:(?: .*)?\n)*?  name: ["']?)""")
    copy_indexes = range(-(-resource_count // len(documents)))
    return "".join(
        name.sub(rf"\g<1>c{copy}-" if copy else r"\1", text, count=1) for copy in copy_indexes for text in documents
    )


def write_helm_chart(directory: Path, manifests: str) -> Path:
    """Write a chart to `directory` with one template for each document of `manifests`."""
    (directory / "templates").mkdir(parents=True)
    (directory / "Chart.yaml").write_text("{apiVersion: v2, name: bench, version: 1.0.0}")
    for index, text in enumerate(re.split(r"(?m)^---\n", manifests)):
        (directory / "templates" / f"{index:05}.yaml").write_text(text.replace("{{", '{{ "{{" }}'))
    return directory


def select_sized_cases(cases: list[Path], temporary_directory: Path) -> list[Path]:
    """Return the smallest and the largest of `cases`, and a case ten times the size of the largest."""
    text = (cases[-1] / "input.yaml").read_text()
    scaled_case = temporary_directory / f"10 x {cases[-1].name}"
    if not scaled_case.exists():
        manifests = repeat_documents(text, 10 * text.count("\nkind: "), with_definitions=True)
        (create_variant(cases[-1], scaled_case) / "input.yaml").write_text(manifests)
    return [cases[0], cases[-1], scaled_case]
