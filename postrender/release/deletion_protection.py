"""Temporary protection of objects from deletion by Helm's upgrade and rollback.

Both skip an object whose live copy has `helm.sh/resource-policy: keep`. One patch sets that policy together with a
marker annotation, which distinguishes it from the user's. The lock's journal lists the object before the patch is
sent, so that the next run finds the protection if this one is killed.
"""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
lazy from concurrent.futures import ThreadPoolExecutor

from postrender.cluster.lookup import fetch_objects, find_remaining
from postrender.cluster.references import (
    ObjectReference,
    create_references,
    format_labels,
    subtract_references,
)
from postrender.core.errors import PostrenderError, warn
from postrender.manifest.helm_ownership import RESOURCE_POLICY_ANNOTATION
from postrender.release.history import ReleaseHistory
from postrender.release.release_lock import ReleaseLock
from postrender.tools.process import ProgramError
from postrender.yamltree import tree
from postrender.yamltree.types import Map

_MARKER_ANNOTATION = "postrender/temporary-keep"
_FIELD_MANAGER = "postrender-protection"
_MAX_ATTEMPTS = 5
_WORKER_COUNT = 8

type AnnotationPatch = dict[str, str | None]


class DeletionProtection:
    def __init__(self, lock: ReleaseLock, read_history: Callable[[], ReleaseHistory]) -> None:
        self._lock = lock
        self._read_history = read_history
        self._owner = f"{lock.namespace}/{lock.release_name}"

    def remove_stale(self) -> None:
        """Remove the protection that an earlier run left. Helm must not be running."""
        if not (journal := self._lock.journal):
            return
        try:
            self._remove_protection(journal)
            deployed = self._read_history().deployed_revision
            members = create_references(deployed.parse_resources(), self._lock.namespace) if deployed else []
            orphans = find_remaining(subtract_references(journal, members), self._lock.kubectl)
        except PostrenderError as error:
            self._warn_still_protected(journal, error)
            return
        if orphans:
            warn(
                "cluster-error",
                f"{self._lock.release_name}: an interrupted deploy left {format_labels(orphans)} outside the "
                "deployed revision; delete them with kubectl if they are not needed",
            )
        self._lock.journal = []

    @contextmanager
    def protect(
        self, references: list[ObjectReference], on_success: Callable[[list[Map]], None] | None = None
    ) -> Iterator[None]:
        """Protect `references` within the block. Then `on_success` gets the objects with no other `keep` policy."""
        bodies = self._fetch_objects(references)
        references = list(map(ObjectReference.from_body, bodies))
        inherited_journal = self._lock.journal
        self._lock.journal = list(dict.fromkeys([*inherited_journal, *references]))
        is_successful = False
        try:
            self._lock.renew()
            self._patch_annotations(bodies, self._create_protection_patch)
            yield
            is_successful = True
        finally:
            try:
                unprotected = self._remove_protection(references)
            except PostrenderError as error:
                self._warn_still_protected(references, error)
            else:
                if is_successful and on_success:
                    on_success(unprotected)
                self._lock.journal = inherited_journal

    def _warn_still_protected(self, references: list[ObjectReference], error: PostrenderError) -> None:
        warn(
            "cluster-error",
            f"{format_labels(references)} may still have the temporary annotation {RESOURCE_POLICY_ANNOTATION}=keep, "
            f"which the next deploy or uninstall of {self._lock.release_name} removes: {error}",
        )

    def _create_protection_patch(self, body: Map) -> AnnotationPatch:
        annotations = tree.get_map(body, "metadata", "annotations")
        if annotations.get(RESOURCE_POLICY_ANNOTATION) == "keep":
            return {}
        return {
            RESOURCE_POLICY_ANNOTATION: "keep",
            _MARKER_ANNOTATION: json.dumps(
                {"release": self._owner, "previous": annotations.get(RESOURCE_POLICY_ANNOTATION)}
            ),
        }

    def _remove_protection(self, references: list[ObjectReference]) -> list[Map]:
        """Remove this release's protection from `references`, and return the objects that are now unprotected."""
        if not references:
            return []
        self._lock.renew()
        history = self._read_history()
        # With client-side apply, a chart that sets the value already there does not become a manager of the field.
        resources = [
            resource
            for revision in (history.latest_revision, history.deployed_revision)
            if revision
            for resource in revision.parse_resources()
        ]
        kept_by_chart = create_references(
            [resource for resource in resources if resource.annotations.get(RESOURCE_POLICY_ANNOTATION) == "keep"],
            self._lock.namespace,
        )

        def create_patch(body: Map) -> AnnotationPatch:
            marker = _parse_marker(body)
            if marker.get("release") != self._owner:
                return {}
            if _has_other_policy_manager(body) or not subtract_references(
                [ObjectReference.from_body(body)], kept_by_chart
            ):
                return {_MARKER_ANNOTATION: None}
            return {_MARKER_ANNOTATION: None, RESOURCE_POLICY_ANNOTATION: marker.get("previous")}

        patched = self._patch_annotations(self._fetch_objects(references), create_patch)
        return [
            body
            for body in patched
            if tree.get_text(body, "metadata", "annotations", RESOURCE_POLICY_ANNOTATION) != "keep"
        ]

    def _patch_annotations(self, bodies: list[Map], create_patch: Callable[[Map], AnnotationPatch]) -> list[Map]:
        """Patch `bodies`, each conditional on its resourceVersion, and return the objects that were patched."""

        def patch_object(body: Map) -> Map | None:
            reference = ObjectReference.from_body(body)
            attempt_count = 0
            while annotations := create_patch(body):
                attempt_count += 1
                metadata = {"resourceVersion": body["metadata"]["resourceVersion"], "annotations": annotations}
                flags = ("--type=merge", f"--field-manager={_FIELD_MANAGER}", "--filename=-")
                patch = f"--patch={json.dumps({'metadata': metadata})}"
                try:
                    return self._lock.kubectl.get_objects(
                        "patch", *flags, patch, stdin=json.dumps(reference.to_stub())
                    )[0]
                except ProgramError:
                    current = self._fetch_objects([reference])
                    if not current:
                        break
                    if current == [body] or attempt_count == _MAX_ATTEMPTS:
                        raise
                    (body,) = current
            return None

        if not bodies:
            return []
        with ThreadPoolExecutor(_WORKER_COUNT) as executor:
            return list(filter(None, executor.map(patch_object, bodies)))

    def _fetch_objects(self, references: list[ObjectReference]) -> list[Map]:
        return fetch_objects(references, self._lock.kubectl, has_managed_fields=True)


def _parse_marker(body: Map) -> Map:
    try:
        marker = json.loads(tree.get_text(body, "metadata", "annotations", _MARKER_ANNOTATION))
    except ValueError:
        return {}
    return marker if isinstance(marker, dict) else {}


def _has_other_policy_manager(body: Map) -> bool:
    return any(
        entry.get("manager") != _FIELD_MANAGER
        and f"f:{RESOURCE_POLICY_ANNOTATION}" in tree.get_map(entry, "fieldsV1", "f:metadata", "f:annotations")
        for entry in tree.get_list(body, "metadata", "managedFields")
    )
