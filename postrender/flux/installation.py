"""The Flux installation that a repository declares: its rule for unset variables, and what the Flux Operator syncs."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field

from postrender.config.flux_objects import KUSTOMIZE_GROUP, is_helm_release
from postrender.core.errors import PostrenderError
from postrender.core.origin import NO_ORIGIN, Origin
from postrender.flux.object_index import FluxObjectIndex
from postrender.manifest.files import is_manifest_name
from postrender.manifest.resource import Resource
from postrender.vfs.file_tree import FileTree, normalize_source_path
from postrender.yamltree import tree
from postrender.yamltree.scalars import get_scalar_value
from postrender.yamltree.types import Map
lazy from postrender.helm.values.layers import merge_values, parse_values

_FIRST_STRICT_MINOR_VERSION = 9
"""Flux 2.9 has kustomize-controller 1.9, which enables `StrictPostBuildSubstitutions` by default."""
_GATE_PATTERN = r"\bStrictPostBuildSubstitutions *= *(\w+)"
_MUTATING_KINDS = ("MutatingAdmissionPolicy", "MutatingWebhookConfiguration")
_INSTANCE_CHART = "flux-instance"
_INSTANCE_KIND = "FluxInstance"
_TRUE_TEXTS = ("1", "t", "true")


@dataclass(frozen=True)
class FluxInstance:
    """The spec of a FluxInstance, which may exist only as the values of the flux-instance chart."""

    spec: Map = field(default_factory=dict)
    namespace: str = "flux-system"
    origin: Origin = NO_ORIGIN

    @property
    def sync(self) -> Map:
        return tree.get_map(self.spec, "sync")

    @property
    def sync_name(self) -> str:
        """The name of the root Kustomization and of its source."""
        return tree.get_text(self.sync, "name") or self.namespace

    @property
    def patches(self) -> list[Map]:
        return tree.get_list(self.spec, "kustomize", "patches")

    def get_submodule_setting(self, spec: Map | None) -> bool | None:
        """Return `recurseSubmodules` of a GitRepository with `spec`, or None if that is unknown.

        `spec` is None for a root source that no manifest declares. The Flux Operator may create it from `sync`.
        """
        if spec is not None:
            return get_scalar_value(spec.get("recurseSubmodules")) is True
        if not self.sync:
            return None
        pattern = r"""recurseSubmodules["']?\s*(?::|,?\s*["']?value["']?\s*:)\s*true"""
        texts = [tree.get_text(patch, "patch") for patch in self.patches]
        if any(re.search(pattern, text) for text in texts):
            return True
        return None if any("recurseSubmodules" in text for text in texts) else False


def find_instance(resources: Iterable[Resource], objects: FluxObjectIndex) -> FluxInstance:
    """Return the FluxInstance among `resources`, or one with an empty spec."""
    instance = FluxInstance()
    for resource in resources:
        namespace = resource.id.namespace or "flux-system"
        if resource.kind == _INSTANCE_KIND and resource.id.group == "fluxcd.controlplane.io":
            return FluxInstance(tree.get_map(resource.root, "spec"), namespace, resource.origin)
        if _is_release_of(resource, _INSTANCE_CHART):
            target_namespace = tree.get_text(resource.root, "spec", "targetNamespace") or namespace
            spec = tree.get_map(_merge_public_values(resource, objects), "instance")
            instance = FluxInstance(spec, target_namespace, resource.origin) if spec else instance
    return instance


def mentions_instance(files: FileTree, path: str) -> bool:
    """Return True if a manifest under `path` in `files` names the kind or the chart that `find_instance` looks for."""
    directory = files.get(normalize_source_path(path))
    manifests = directory.walk() if isinstance(directory, FileTree) else ()
    contents = (file.read() for name, file in manifests if is_manifest_name(name.rpartition("/")[2]))
    return any(name.encode() in content for content in contents for name in (_INSTANCE_KIND, _INSTANCE_CHART))


def find_kustomization_mutator(resources: Iterable[Resource]) -> str:
    """Return the name of an admission webhook or policy that may add variables to Kustomizations, or ""."""
    for resource in resources:
        if resource.kind in _MUTATING_KINDS:
            rule_lists = [tree.get_list(webhook, "rules") for webhook in tree.get_list(resource.root, "webhooks")]
            rule_lists.append(tree.get_list(resource.root, "spec", "matchConstraints", "resourceRules"))
            if any(KUSTOMIZE_GROUP in tree.get_list(rule, "apiGroups") for rules in rule_lists for rule in rules):
                return str(resource)
        elif _is_release_of(resource, "kustomize-mutating-webhook"):
            return str(resource)
    return ""


def has_strict_substitution(resources: list[Resource], instance: FluxInstance) -> bool:
    """Return False if the installed kustomize-controller substitutes an empty string for an unset variable."""
    return next(_iter_strictness_settings(resources, instance), True)


def _iter_strictness_settings(resources: list[Resource], instance: FluxInstance) -> Iterator[bool]:
    """Yield what each declaration says of strict substitution, the most authoritative first."""
    if instance.spec:
        yield from _iter_gate_values(tree.get_text(patch, "patch") for patch in instance.patches)
        yield _is_strict_version(tree.get_text(instance.spec, "distribution", "version"), major_version=2)
    for resource in resources:
        if resource.kind == "Deployment" and resource.id.name == "kustomize-controller":
            for container in tree.get_list(resource.root, "spec", "template", "spec", "containers"):
                yield from _iter_gate_values(map(tree.get_text, tree.get_list(container, "args")))
                if match := re.search(r"kustomize-controller:(v\d[^@]*)", tree.get_text(container, "image")):
                    yield _is_strict_version(match[1], major_version=1)
    for resource in resources:
        if resource.kind == "Namespace" and resource.labels.get("app.kubernetes.io/part-of") == "flux":
            yield _is_strict_version(tree.get_text(resource.labels, "app.kubernetes.io/version"), major_version=2)


def _iter_gate_values(texts: Iterable[str]) -> Iterator[bool]:
    """Yield each value that `texts` give the feature gate, last first, as the last one takes effect."""
    return (value.lower() in _TRUE_TEXTS for value in reversed(re.findall(_GATE_PATTERN, "\n".join(texts))))


def _is_strict_version(constraint: str, major_version: int) -> bool:
    """Return True unless the highest version that `constraint` allows is known to precede strict substitution."""
    first_strict_version = major_version, _FIRST_STRICT_MINOR_VERSION, 0
    if match := re.fullmatch(r"(?:[^|]*<=|[~= ]*) *v?(\d+)\.(\d+)(?:[.+-][\w.*+-]*)?", constraint.strip()):
        return (int(match[1]), int(match[2]), 0) >= first_strict_version
    if match := re.fullmatch(r"[^|]*< *v?(\d+)\.(\d+)(?:\.(\d+)[\w.+-]*|\.[x*])?", constraint.strip()):
        return (int(match[1]), int(match[2]), int(match[3] or 0)) > first_strict_version
    return True


def _is_release_of(resource: Resource, chart_name: str) -> bool:
    """Return True if `resource` is a HelmRelease whose name, chart or source is named after `chart_name`."""
    if resource.kind != "HelmRelease" or not is_helm_release(resource.root):
        return False
    paths = (("chartRef", "name"), ("chart", "spec", "chart"), ("chart", "spec", "url"))
    names = [resource.id.name, *(tree.get_text(resource.root, "spec", *path) for path in paths)]
    return any(name.endswith(chart_name) for name in names)


def _merge_public_values(release: Resource, objects: FluxObjectIndex) -> Map:
    """Return the inline values of `release`, over those from ConfigMaps. Rendering the release reports any error."""
    values: Map = {}
    for entry in tree.get_list(release.root, "spec", "valuesFrom"):
        if tree.get_text(entry, "kind") == "ConfigMap" and not tree.get_text(entry, "targetPath"):
            with suppress(PostrenderError):
                config_map = objects.find_object("ConfigMap", tree.get_text(entry, "name"), release.id.namespace)
                text = tree.get_text(config_map, "data", tree.get_text(entry, "valuesKey") or "values.yaml")
                values = merge_values(values, parse_values(text, ""))
    return merge_values(values, tree.to_python(tree.get_map(release.root, "spec", "values")))
