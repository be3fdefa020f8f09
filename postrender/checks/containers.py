"""The validator for containers: missing images, malformed digests and mounts with no volume."""

lazy from collections.abc import Iterator

from postrender.checks.violations import (
    add_item_keys,
    collect_diagnostics,
    get_modified_keys,
    has_only_metadata_changes,
    is_placeholder,
)
from postrender.core.errors import format_suggestion
from postrender.manifest.pods import find_pod_specs, is_complete_pod, iter_containers
from postrender.yamltree import tree
lazy from postrender.checks.validation import ValidationInput
lazy from postrender.checks.violations import Violation
lazy from postrender.core.diagnostics import Diagnostic
lazy from postrender.kustomize.pod_projection import is_main_container
lazy from postrender.yamltree.types import Map, Node, Path

_MISSING_IMAGE_REMEDY = "Correct the name, narrow the target, or give an image"
_DIGEST_LENGTHS = {"sha256": 64, "sha384": 96, "sha512": 128}


def validate(validation_input: ValidationInput) -> Iterator[Diagnostic]:
    return collect_diagnostics(validation_input, _find_violations)


def _find_violations(baseline: Map, root: Map) -> Iterator[Violation]:
    for path, spec in () if has_only_metadata_changes(baseline, root) else find_pod_specs(root):
        if spec is not tree.get_path(baseline, path) or _get_claim_templates(root, path) is not _get_claim_templates(
            baseline, path
        ):
            change = _PodSpecChange(baseline, root, path)
            for field, index, container in iter_containers(spec):
                for subpath, message in change.find_violations(field, container):
                    yield add_item_keys(root, (*path, field, index, *subpath)), message


class _PodSpecChange:
    """The pod spec at `path`, in the `baseline` tree and in the current `root`."""

    def __init__(self, baseline: Map, root: Map, path: Path) -> None:
        self._baseline, self._root, self._path = baseline, root, path
        old, new = tree.get_map(tree.get_path(baseline, path)), tree.get_path(root, path)
        self._old_containers = {(field, tree.get_text(item, "name")): item for field, _, item in iter_containers(old)}
        self._is_complete = is_complete_pod(root, path)
        self._has_changed_volumes = "volumes" in get_modified_keys(old, new) or _get_claim_templates(
            root, path
        ) is not _get_claim_templates(baseline, path)

    def find_violations(self, field: str, container: Map) -> Iterator[Violation]:
        old_container = self._old_containers.get((field, tree.get_text(container, "name")), {})
        changed_keys = get_modified_keys(old_container, container)
        if (
            changed_keys
            and not container.get("image")
            and (not old_container or old_container.get("image"))
            and self._requires_images()
            and not is_main_container(self._root, self._path, tree.get_text(container, "name"))
        ):
            old_names = ", ".join(name for old_field, name in self._old_containers if old_field == field) or "none"
            remedy = f"the {field} were {old_names}. {_MISSING_IMAGE_REMEDY}" if self._baseline else "add one"
            yield (), f"the container has no image; {remedy}"
        if "image" in changed_keys and not _has_valid_digest(container) and _has_valid_digest(old_container):
            yield ("image",), "the digest is malformed; write sha256: and 64 lower-case hexadecimal digits"
        if self._is_complete and ("volumeMounts" in changed_keys or self._has_changed_volumes):
            already_missing = _find_missing_volumes(old_container, _list_volume_names(self._baseline, self._path))
            volumes = _list_volume_names(self._root, self._path)
            for name in (name for name in _find_missing_volumes(container, volumes) if name not in already_missing):
                hint = format_suggestion(name, volumes) or "; add it to `volumes`, or remove the mount"
                yield ("volumeMounts",), f"there is no volume {name!r}{hint}"

    def _requires_images(self) -> bool:
        """Return False if an operator may supply the images, unless every container of the template had an image."""
        had_all_images = bool(self._old_containers) and all(item.get("image") for item in self._old_containers.values())
        return self._is_complete or (had_all_images and self._path[-2:] == ("template", "spec"))


def _has_valid_digest(container: Map) -> bool:
    image = tree.get_text(container, "image")
    if "@" not in image or is_placeholder(image):
        return True
    algorithm, _, digits = image.partition("@")[2].partition(":")
    return len(digits) == _DIGEST_LENGTHS.get(algorithm) and not digits.strip("0123456789abcdef")


def _get_claim_templates(root: Map, path: Path) -> Node:
    return tree.get_path(root, (*path[:-2], "volumeClaimTemplates"))


def _list_volume_names(root: Map, path: Path) -> list[str]:
    """Return the volume names of the pod spec at `path`, including a StatefulSet's `volumeClaimTemplates`."""
    claims = tree.get_list(_get_claim_templates(root, path))
    volumes = tree.get_list(tree.get_path(root, path), "volumes")
    return [tree.get_text(item, "name") for item in (*volumes, *(tree.get(claim, "metadata") for claim in claims))]


def _find_missing_volumes(container: Map, volumes: list[str]) -> list[str]:
    if any(map(is_placeholder, volumes)):
        return []
    names = (tree.get_text(mount, "name") for mount in tree.get_list(container, "volumeMounts"))
    return [name for name in dict.fromkeys(names) if name and name not in volumes and not is_placeholder(name)]
