"""The steps of a deploy: validate, lock, install or upgrade, and roll back on failure."""

import re
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

from postrender.cluster.live_versions import LiveVersions
from postrender.cluster.lookup import is_namespace_missing
from postrender.config.raw_config import RawConfig
from postrender.config.settings import Settings
from postrender.core.errors import (
    FIELD_CONFLICT_HINT,
    FIELD_CONFLICT_TEXT,
    ClusterError,
    ConflictError,
    PostrenderError,
    UsageError,
    warn,
)
from postrender.helm.client import Helm
from postrender.helm.values.layers import Values
from postrender.manifest.resource import Resource
from postrender.manifest.secrets import SecretValues
from postrender.release.adoption import patch_adopted_objects
from postrender.release.deploy_options import DeployOptions
from postrender.release.deployment_renderer import DeploymentRenderer
from postrender.release.history import PUBLIC_KEYS_LABEL, RENDERED_WITH_LABEL, SECRET_FREE_LABEL, ReleaseHistory
from postrender.release.post_renderer import PostRender, PostRenderer
from postrender.release.release_lock import LockConflictError, MissingNamespaceError, ReleaseLock
from postrender.release.release_namespace import create_namespace, format_missing_namespace
from postrender.release.rollback import Rollback
from postrender.release.upgrade import Upgrade
from postrender.tools.cluster_target import Cluster
from postrender.tools.kubectl import Kubectl, get_api_session, open_api_session
from postrender.tools.process import ProgramError
from postrender.yamltree.types import Map
lazy from postrender.cluster.crd_installer import CrdInstaller
lazy from postrender.manifest.canary_redaction import replace_credentials, replace_secret_values
lazy from postrender.release.manifest_keys import collect_mapping_keys, compute_key_digest

# `--labels` and `--dry-run=server` were added in 3.13.0, but a rollback lost the labels before this version.
_MIN_HELM_VERSION = (3, 13, 2)


@dataclass(frozen=True)
class Deployed:
    """The result of a successful deploy."""

    name: str
    namespace: str
    revision: int
    action: str
    """Either "installed" or "upgraded"."""

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name} {self.action} (revision {self.revision})"


@dataclass(frozen=True)
class DeployedManifest:
    resources: list[Resource]
    is_secret_free: bool
    """Whether the manifest is known to contain no value from a Secret. True if nothing is deployed."""
    public_keys: set[str]
    """The mapping keys of the manifest, if none of them came from a Secret."""


@dataclass(frozen=True)
class Deployment:
    """One deploy of a release, or one preview of a deploy."""

    helm: Helm
    name: str
    chart: str
    cluster: Cluster
    values: Values
    post_renderer: PostRenderer
    options: DeployOptions = field(default_factory=DeployOptions)
    secrets: SecretValues = field(default_factory=SecretValues)
    """The values that came from a Secret, in `values` and in each render so far."""
    get_canary_values: Callable[[], Values] | None = None
    """A function that returns `values` with a canary value in place of each value from a Secret."""
    crd_installer: CrdInstaller | None = None
    """The installer of the chart's CRDs, if Helm runs with `--skip-crds`."""
    pending_crds: str = ""
    """In a preview, the text of the CRDs that the earlier releases of the run would have installed."""

    @classmethod
    def from_chart(
        cls,
        name: str,
        chart: str,
        cluster: Cluster,
        values: Values,
        configs: list[RawConfig],
        settings: Settings,
        options: DeployOptions,
    ) -> Deployment:
        if options.no_config and not all(config.command for config in configs):
            raise UsageError("--no-config (no_config=True) contradicts the config that is given; leave one out")
        settings = settings.replace(live_objects=LiveVersions(cluster).find_objects, release_name=name)
        deployment = cls(Helm(), name, chart, cluster, values, PostRenderer.from_configs(configs, settings), options)
        if not (secrets := settings.decryptor and settings.decryptor.secrets):
            return deployment
        deployment.secrets.update(secrets)
        return replace(
            deployment, get_canary_values=lambda: replace_credentials(replace_secret_values(values, secrets))
        )

    @cached_property
    def history(self) -> ReleaseHistory:
        self.helm.require_version(_MIN_HELM_VERSION, "deploy")
        return ReleaseHistory(self.helm, self.name, self.cluster)

    @property
    def namespace(self) -> str:
        """The release's namespace. Empty until a dry run has succeeded."""
        return self.upgrade.namespace

    def render_preview(self) -> list[Resource]:
        """Return the manifest, or raise if the release must not be deployed. This changes nothing in the cluster."""
        with self.history.prefetch_latest():
            try:
                self._renderer.validate_output()
                resources = self._renderer.render_preview()
            except PostrenderError:
                self._validate_history()  # Its error comes first in a deploy, and may be the cause of this one.
                raise
        self._validate_history()
        return resources

    def _validate_history(self) -> None:
        self._raise_if_pending()
        if not self.options.no_config:
            self.post_renderer.raise_if_config_dropped(self.history, self.options.no_pipe_through)

    def find_namespace_error(self) -> str:
        """Return an error message if the namespace is absent and will not be created, or else an empty string."""
        if self.options.creates_namespace or self.history.latest_revision or not is_namespace_missing(self.cluster):
            return ""
        return format_missing_namespace(self.cluster.namespace)

    def deploy(self) -> Deployed:
        with open_api_session(self.cluster):
            with self.history.prefetch_latest() as is_concurrent:
                if is_concurrent:
                    self._renderer.run_initial_dry_run()
            return self._validate_and_deploy()

    def _validate_and_deploy(self) -> Deployed:
        self._validate_history()
        self._renderer.validate_output()
        if namespace_error := self.find_namespace_error():
            raise ClusterError(namespace_error)
        if self.crd_installer and self.crd_installer.pending:
            self.crd_installer.apply()
            # The chart may render differently now, so continue with a copy that has no cached render.
            return replace(self, crd_installer=None).deploy()
        with self._renderer.redact_errors():
            resources = self._renderer.planned_resources
            lock = self._acquire_lock()
            with lock or nullcontext():
                self._raise_if_history_changed()
                release = self._deploy_with_recovery(resources, lock)
        action = "installed" if release["info"]["description"].startswith("Install") else "upgraded"
        return Deployed(release["name"], release["namespace"], release["version"], action)

    def _deploy_with_recovery(self, resources: list[Resource] | None, lock: ReleaseLock | None) -> Map:
        flags = [f"--timeout={self.options.timeout}"] if self.options.timeout else []
        flags += [flag for flag in self.options.extra_flags if flag == "--no-hooks"]
        rollback = Rollback(self.helm, self.name, self.cluster, self.history, flags, lock)
        rollback.inspect_cluster(resources, self._resolved_namespace)
        uses_helm_rollback = self.options.waits and rollback.can_delegate_to_helm

        def recover_release() -> str:
            if not self.options.waits:
                return ""
            history_max = self.options.history_max
            rollback_flags = self.options.rollback_flags if history_max is None else (f"--history-max={history_max}",)
            message = (
                "" if uses_helm_rollback else rollback.recover_release(self.options.force_conflicts, rollback_flags)
            )
            rollback.warn_if_incomplete()
            return message

        try:
            release = rollback.run_with_deferred_deletions(
                partial(self._run_upgrade, self._get_upgrade_flags(uses_helm_rollback), lock)
            )
        except KeyboardInterrupt:
            recovery_message = recover_release() or f"`helm history {self.name}` shows the state of the release."
            raise KeyboardInterrupt(
                self.upgrade.redact_message(f"interrupted. {recovery_message}", self.values)
            ) from None
        except ProgramError as error:
            has_conflicts = FIELD_CONFLICT_TEXT in str(error) and not self.options.force_conflicts
            hint = FIELD_CONFLICT_HINT if has_conflicts else ""
            raise error.with_message("\n".join(filter(None, (str(error), recover_release(), hint)))) from None
        if self.options.takes_ownership and not self.is_server_side:
            patch_adopted_objects(rollback.adopted, release, self.cluster)
        return release

    @property
    def _resolved_namespace(self) -> str:
        """The release's namespace. Empty if the release has no record and its dry run failed."""
        return self.history.latest_revision.namespace if self.history.latest_revision else self.namespace

    def _acquire_lock(self) -> ReleaseLock | None:
        """Acquire the release's lock. Return None if kubectl is unavailable or is not permitted to write the lock."""
        try:
            kubectl = Kubectl(self.cluster)
            lock = ReleaseLock(kubectl, self.name, self._resolved_namespace or kubectl.namespace)
            lock.acquire()
        except LockConflictError:
            raise
        except MissingNamespaceError:
            self._create_namespace(kubectl, lock.namespace)
            lock.acquire()
        except PostrenderError as error:
            warn("cluster-error", f"{self.name}: continuing without the lock that excludes concurrent deploys: {error}")
            return None
        return lock

    def _create_namespace(self, kubectl: Kubectl, namespace: str) -> None:
        if not self.options.creates_namespace:
            raise ClusterError(format_missing_namespace(namespace))
        resources = self._renderer.planned_resources
        if (resources is None or self.post_renderer.post_render is None) and not self.upgrade.crds:
            resources = self.dry_run(self.values, None, warns=False)  # Raises the chart's error, or the schema's.
        create_namespace(kubectl, namespace, self.name, resources or [])

    def _raise_if_history_changed(self) -> None:
        """Raise if the latest revision is not the one that the validation and the dry run read before the lock."""
        if self.history.has_changed():
            raise ConflictError(f"another run changed release {self.name} while this one was preparing; deploy again")

    def dry_run(self, values: Values, post_render: PostRender | None, warns: bool = True) -> list[Resource]:
        """Return the manifest, without hooks, that the chart renders with `values` and `post_render`."""
        return self._renderer.dry_run(values, post_render, warns)

    def get_deployed_manifest(self) -> DeployedManifest:
        if not (revision := self.history.deployed_revision):
            return DeployedManifest([], True, set())
        resources, is_secret_free = revision.parse_resources(), self.history.is_secret_free(revision)
        has_public_keys = is_secret_free or revision.public_keys_label == compute_key_digest(resources)
        return DeployedManifest(resources, is_secret_free, collect_mapping_keys(resources if has_public_keys else ()))

    @cached_property
    def upgrade(self) -> Upgrade:
        flags = [*self.options.to_flags(), *self.cluster.to_flags("--kube-context")]

        def get_crds() -> str | None:
            if not self.history.is_installed and "--skip-crds" not in flags:
                return None
            return self.pending_crds + (self.crd_installer.format_pending() if self.crd_installer else "")

        return Upgrade(self.helm, self.name, self.chart, self.options.to_chart_flags(), flags, self.secrets, get_crds)

    @property
    def is_server_side(self) -> bool:
        return self.history.is_server_side if self.options.server_side is None else self.options.server_side

    @cached_property
    def _renderer(self) -> DeploymentRenderer:
        post_render, options = self.post_renderer.post_render, self.options
        session = get_api_session(self.cluster)
        return DeploymentRenderer(self.helm, self.upgrade, self.values, post_render, options, session, self.secrets)

    def _raise_if_pending(self) -> None:
        latest = self.history.latest_revision
        if latest is None or not latest.status.startswith("pending"):
            return
        remedy = f"`kubectl delete secret sh.helm.release.v1.{self.name}.v{latest.number} -n {latest.namespace}`"
        remedy += ", which deletes the record of that revision and keeps its objects"
        if deployed := self.history.deployed_revision:
            remedy = (
                f"`helm rollback {self.name} {deployed.number} -n {latest.namespace}`, which deletes the objects "
                f"that only revision {latest.number} has, or {remedy}"
            )
        else:
            remedy += f", or `helm uninstall {self.name} -n {latest.namespace}`, which deletes them"
        raise ConflictError(
            f"revision {latest.number} of {self.name} is {latest.status}. If another deploy is running, wait for it. "
            f"If a deploy was interrupted, run {remedy}; then deploy again"
        )

    def _get_upgrade_flags(self, uses_helm_rollback: bool) -> list[str]:
        wait_flag = f"--wait={self.options.wait_strategy}" if self.options.wait_strategy else "--wait"
        flags = [wait_flag] if self.options.waits else []
        if uses_helm_rollback:
            flags.append("--atomic" if self.helm.major == 3 else "--rollback-on-failure")
        # Client-side apply always overwrites conflicting fields, and Helm rejects the flag with it.
        if self.options.force_conflicts and self.is_server_side:
            flags.append("--force-conflicts")
        if self.post_renderer.record_label or self.history.is_installed:
            # An upgrade inherits each label that it does not set to null.
            flags.append(f"--labels={RENDERED_WITH_LABEL}={self.post_renderer.record_label or 'null'}")
        if self._renderer.is_secret_free:
            flags.append(f"--labels={SECRET_FREE_LABEL}={self.history.next_number}")
        elif digest := self._find_public_key_digest():
            flags.append(f"--labels={PUBLIC_KEYS_LABEL}={digest}")
        return flags

    def _find_public_key_digest(self) -> str:
        canary_values = self.get_canary_values() if self.get_canary_values else self.values
        return self._renderer.find_public_key_digest(canary_values, self.post_renderer.canary_post_render)

    def _run_upgrade(self, flags: list[str], lock: ReleaseLock | None) -> Map:
        try:
            return self._renderer.run_upgrade(lock, *flags)
        except ProgramError as error:
            # Helm could not store its record, which precedes every object. Only this error proves that the namespace
            # is absent under any permissions, and Helm 4's --create-namespace overwrites one that exists.
            if not re.search(r'create: failed to create: namespaces "[^"]+" not found', str(error)):
                raise
        if not self.options.creates_namespace:
            raise ClusterError(format_missing_namespace(self.cluster.namespace))
        return self._renderer.run_upgrade(lock, *flags, "--create-namespace")
