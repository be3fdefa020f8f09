"""The input of `apply` and `delete`: plain manifests, and the configs that post-render them."""

from postrender.cluster.delete import delete_objects
from postrender.cluster.kubectl_arguments import get_apply_arguments, get_delete_arguments
from postrender.cluster.live_versions import LiveVersions
from postrender.cluster.lookup import resolve_references
from postrender.cluster.outcomes import Outcome
from postrender.cluster.secret_marker import add_secret_marker
from postrender.config.raw_config import RawConfig
from postrender.config.settings import Settings
from postrender.core.origin import NO_ORIGIN
from postrender.engine import pipeline
from postrender.manifest.resource import Resource
from postrender.manifest.stream import Stream
from postrender.tools.cluster_target import Cluster
from postrender.tools.kubectl import Kubectl, open_api_session
lazy from postrender.cluster.apply import Applied, ApplyOperation
lazy from postrender.cluster.apply_preview import preview_apply
lazy from postrender.cluster.live_comparison import DryRunReport
lazy from postrender.comparison.operations import DiffOptions


class Manifests:
    def __init__(
        self, resources: list[Resource], configs: list[RawConfig], settings: Settings, cluster: Cluster
    ) -> None:
        self._cluster = cluster
        self._resources = resources
        self._configs = configs
        live_versions = LiveVersions(cluster, forced_namespace=cluster.namespace)
        self._settings = settings.replace(live_objects=live_versions.find_objects)

    def apply(self, force_conflicts: bool, atomic: bool) -> Applied:
        with open_api_session(self._cluster, *get_apply_arguments(force_conflicts)):
            kubectl, result = Kubectl(self._cluster), self._render_manifests("apply")
            objects = resolve_references(result.resources, kubectl, self._cluster.namespace)
            return ApplyOperation(objects, kubectl, result.secrets, force_conflicts).run(atomic)

    def preview(self, force_conflicts: bool, options: DiffOptions) -> DryRunReport:
        """Return the changes that `apply` would make, or raise where it would. This changes nothing."""
        kubectl = Kubectl(self._cluster)

        def resolve_resources(result: pipeline.BuildResult) -> list[Resource]:
            return list(resolve_references(result.resources, kubectl, self._cluster.namespace).values())

        result = self._render_manifests("apply")
        return preview_apply(
            resolve_resources(result),
            kubectl,
            result.secrets,
            lambda: resolve_resources(self._render_manifests("apply", use_canaries=True)),
            force_conflicts,
            options,
        )

    def delete(self, cascade: str, wait: str) -> list[Outcome]:
        with open_api_session(self._cluster, *get_delete_arguments(cascade, wait)):
            kubectl, result = Kubectl(self._cluster), self._render_manifests("delete")
            objects = resolve_references(result.resources, kubectl, self._cluster.namespace)
            return delete_objects(list(objects), kubectl, cascade, wait)

    def _render_manifests(self, operation: str, use_canaries: bool = False) -> pipeline.BuildResult:
        settings = self._settings.replace(substitute_all=True, operation=operation)
        # A template may have put decrypted values into the input.
        is_input_public = not (settings.decryptor and settings.decryptor.secrets)
        public_roots = {id(resource.root): resource.root for resource in self._resources if is_input_public}
        result = pipeline.render_stream(
            Stream(self._resources), self._configs, settings.with_canaries() if use_canaries else settings
        )
        if result.secrets and operation == "apply":
            for resource in result.resources:
                if resource.kind != "Secret" and id(resource.root) not in public_roots:
                    resource.update(add_secret_marker(resource.root), NO_ORIGIN)
        return result
