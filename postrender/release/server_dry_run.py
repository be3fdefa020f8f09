"""The requests that Helm would send for a deploy, as a server-side dry run.

They follow Helm's pkg/action (install.go, upgrade.go, hooks.go) and pkg/kube/client.go. Helm's own dry run has
already refused an object that another release owns.
"""

import os
import tempfile
from pathlib import Path

from postrender.cluster.dry_run import Prediction, ServerDryRun, Target, WriteResult
from postrender.core.errors import ClusterError
from postrender.helm.crd_files import read_crd_directory
from postrender.manifest.api_groups import CRD_KIND
from postrender.manifest.helm_ownership import RESOURCE_POLICY_ANNOTATION
from postrender.manifest.resource import Resource
from postrender.patch.three_way import create_three_way_patch, get_builtin_type
from postrender.release.adoption import add_ownership
from postrender.release.deployment import Deployment
from postrender.release.records import get_record_kind
from postrender.release.release_namespace import create_namespace_body, format_missing_namespace
from postrender.release.rollback import Rollback, needs_deletion_protection
from postrender.yamltree import tree
from postrender.yamltree.types import Map

FIELD_MANAGER = "helm"
_KEEP_PATCH: Map = {"metadata": {"annotations": {RESOURCE_POLICY_ANNOTATION: "keep"}}}


class ReleaseDryRun:
    def __init__(self, deployment: Deployment, server: ServerDryRun) -> None:
        self._deployment = deployment
        self._server = server
        self._history = deployment.history
        self._options = deployment.options
        self._rollback = Rollback(deployment.helm, deployment.name, deployment.cluster, self._history, (), None)
        self._created_hooks: set[tuple[str, str]] = set()

    def run(self, resources: list[Resource], hooks: list[Resource]) -> list[Prediction]:
        """Return the predictions for the chart's CRDs and for `resources`. Raise if the deploy would be rejected."""
        action = "upgrade" if self._history.is_installed else "install"
        baseline = self._rollback.baseline
        previous = [self._server.locate(resource) for resource in (baseline.parse_resources() if baseline else ())]
        predictions = self._install_crds()
        self._create_namespace(resources)
        self._create_record()
        self._run_hooks(hooks, f"pre-{action}")
        start_index = len(self._server.predictions)
        self._update_objects(resources, {target.reference.key: target for target in previous})
        predictions += self._server.predictions[start_index:]
        self._check_wait_permissions(resources)
        self._run_hooks(hooks, f"post-{action}")
        self._server.raise_if_rejected()
        return predictions

    def _install_crds(self) -> list[Prediction]:
        if installer := self._deployment.crd_installer:
            for target in map(self._server.read, installer.pending.values()):
                self._server.apply(target, force=True)
            return []  # The installer reports its own changes.
        for target in map(self._server.read, self._read_chart_crds()):
            if self._deployment.is_server_side:
                self._server.apply(target, self._options.force_conflicts)
            else:
                self._server.create(target, may_exist=True)
        return list(self._server.predictions)

    def _read_chart_crds(self) -> list[Resource]:
        deployment = self._deployment
        if "--skip-crds" in self._options.extra_flags or self._history.is_installed or not deployment.upgrade.crds:
            return []
        if os.path.isfile(deployment.chart):
            return read_crd_directory(deployment.helm, deployment.chart, deployment.values)
        with tempfile.TemporaryDirectory(prefix="postrender-") as directory:
            command = ["package"] if os.path.isdir(deployment.chart) else ["pull", *self._options.to_chart_flags()]
            deployment.helm.run(*command, f"--destination={directory}", "--", deployment.chart)
            return read_crd_directory(deployment.helm, str(next(Path(directory).iterdir())), deployment.values)

    def _create_namespace(self, resources: list[Resource]) -> None:
        namespace = self._deployment.namespace
        if self._history.latest_revision or ("Namespace", namespace) in self._server.pending.created:
            return
        resource = Resource(create_namespace_body(namespace, self._deployment.name, resources))
        try:
            target = self._server.read(resource)
        except ClusterError:
            # The user may not read namespaces. The dry run of the record shows whether this one is still absent.
            if self._options.creates_namespace:
                self._server.create_if_permitted(self._server.locate(resource))
            return
        if target.live is None and not self._options.creates_namespace:
            raise ClusterError(format_missing_namespace(namespace))
        if target.live is None:
            self._server.create(target)
            self._server.raise_if_rejected()

    def _create_record(self) -> None:
        if kind := get_record_kind():
            name = f"sh.helm.release.v1.{self._deployment.name}.v{self._history.next_number}"
            record = Resource(
                {"apiVersion": "v1", "kind": kind, "metadata": {"name": name, "labels": {"owner": "helm"}}}
            )
            if kind == "Secret":
                record.root["type"] = "helm.sh/release.v1"
            self._server.create(self._server.locate(record))
            self._server.unverified = [entry for entry in self._server.unverified if entry[0] is not record]

    def _run_hooks(self, hooks: list[Resource], event: str) -> None:
        if "--no-hooks" in self._options.extra_flags:
            return
        selected = [hook for hook in hooks if event in _split_annotation(hook, "helm.sh/hook")]
        for hook in sorted(selected, key=_get_hook_order):
            target = self._server.read(hook)
            policies = _split_annotation(hook, "helm.sh/hook-delete-policy") or ["before-hook-creation"]
            is_recreated = hook.kind != CRD_KIND and (
                "before-hook-creation" in policies
                or ("hook-succeeded" in policies and target.reference.key in self._created_hooks)
            )
            is_deleted = hook.kind != CRD_KIND and (is_recreated or "hook-succeeded" in policies)
            if is_deleted and target.plural and hook.id.name and (error := self._server.find_deletion_error(target)):
                self._server.reject(hook, error)
            elif self._deployment.is_server_side and not (is_recreated and target.live):
                self._server.apply(target, force=False)
            else:
                self._server.create(target, may_exist=is_recreated)
            self._created_hooks.add(target.reference.key)
            self._server.unverified.append((hook, f"a {event} hook, which a dry run does not execute"))

    def _update_objects(self, resources: list[Resource], previous: dict[tuple[str, str], Target]) -> None:
        deployment = self._deployment
        baseline = self._rollback.baseline
        migrates = baseline is None or not baseline.server_side
        is_server_side = deployment.is_server_side

        def send_update(target: Target) -> WriteResult:
            original = previous[target.reference.key].body if target.reference.key in previous else None
            if is_server_side:
                return self._server.send_apply(target, self._options.force_conflicts, original, migrates)
            if target.live is None:
                return self._server.send_create(target)
            if {"--force", "--force-replace"} & set(self._options.extra_flags):
                return self._server.send_replace(target, original)
            return self._server.send_patch(target, self._create_patch(target, original), original)

        targets = [
            target._replace(body=add_ownership(target.body, deployment.name, deployment.namespace))
            for target in self._server.read_all(resources)
        ]
        self._server.write_all(targets, send_update)
        retained_keys = {target.reference.key for target in targets}
        for key, target in previous.items():
            if key not in retained_keys:
                self._delete_object(target.resource)

    def _check_wait_permissions(self, resources: list[Resource]) -> None:
        """Reject each kind that Helm 4 could not list, as it does to wait for any object but a paused Deployment."""
        if self._deployment.helm.major == 3 or not self._options.waits or self._options.wait_strategy:
            return
        awaited = [item for item in resources if item.kind != "Deployment" or not tree.get(item.root, "spec", "paused")]
        for resource in {(item.id.group, item.kind, item.id.namespace): item for item in awaited}.values():
            if (target := self._server.locate(resource)).plural and (error := self._server.find_list_error(target)):
                self._server.reject(resource, f"Helm could not wait for it: {error}")

    def _create_patch(self, target: Target, original: Map | None) -> Map:
        """Return the patch of client-side apply. `original` is None for an object that Helm adopts."""
        if type_name := get_builtin_type(target.body):
            return create_three_way_patch(original or {}, target.body, target.live or {}, type_name)
        if original is None:
            return target.body if self._options.takes_ownership else {}  # See adoption.py.
        # For a custom resource Helm ignores the live object, so a manual edit stays.
        return create_three_way_patch(original, target.body, original)

    def _delete_object(self, resource: Resource) -> None:
        try:
            target = self._server.read(resource)
        except ClusterError:
            self._server.unverified.append((resource, "it leaves the release and cannot be read, so Helm keeps it"))
            return
        if target.live is None:
            return
        is_protected = needs_deletion_protection(resource, target.live)
        if tree.get(target.live, "metadata", "annotations", RESOURCE_POLICY_ANNOTATION) == "keep":
            self._server.warnings.append(f"{resource} would leave the release, and stay in the cluster by its policy")
        elif is_protected and (error := self._server.find_patch_error(target, _KEEP_PATCH)):
            self._server.reject(resource, f"it could not be protected from deletion during the upgrade: {error}")
        elif not (error := self._server.find_deletion_error(target)):
            self._server.predictions.append(Prediction(target, None))
        elif self._deployment.helm.major == 3 or is_protected:
            self._server.unverified.append((resource, "it leaves the release, but its deletion would be refused"))
        else:
            self._server.reject(resource, error)


def _split_annotation(hook: Resource, name: str) -> list[str]:
    return tree.get_text(hook.annotations, name).lower().replace(",", " ").split()


def _get_hook_order(hook: Resource) -> tuple[int, str]:
    try:
        return int(tree.get_text(hook.annotations, "helm.sh/hook-weight")), hook.id.name
    except ValueError:
        return 0, hook.id.name
