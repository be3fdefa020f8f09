"""The renders of one deploy: the dry runs that precede it, and the post-rendering of the real upgrade."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property, partial

from postrender.checks.ciphertext import raise_if_encrypted
from postrender.core.errors import ConflictError, PostrenderError
from postrender.core.warning_scope import WarningScope
from postrender.helm.client import Helm
from postrender.helm.values.layers import Values
from postrender.manifest import stream
from postrender.manifest.resource import Resource
from postrender.manifest.secrets import SecretValues
from postrender.release.client_validation import NO_VALIDATION_FLAG, ValidationNeeded, needs_client_validation
from postrender.release.deploy_options import DeployOptions
from postrender.release.hooks import HookReconciler
from postrender.release.post_renderer import PostRender
from postrender.release.release_lock import ReleaseLock
from postrender.release.upgrade import HELM_OUTPUT_NAME, RenderFunction, Upgrade
from postrender.tools.api_session import ApiSession
from postrender.tools.process import ProgramError
from postrender.yamltree.types import Map
lazy from postrender.release.manifest_keys import compute_key_digest, has_key_from_secret


@dataclass(frozen=True)
class DeploymentRenderer:
    """A renderer that caches its results, which are valid only until the cluster's CRDs change."""

    helm: Helm
    upgrade: Upgrade
    values: Values
    post_render: PostRender | None
    options: DeployOptions
    session: ApiSession
    secrets: SecretValues
    """The values that came from a Secret. Each render adds to them."""
    _streams_by_input: dict[str, stream.Stream] = field(default_factory=dict, init=False)

    def run_initial_dry_run(self) -> None:
        """Run and cache Helm's part of `planned_resources`. An error is raised again by the call that needs it."""
        with suppress(PostrenderError):
            _ = self._manifests_and_hooks if self.post_render else self.planned_resources

    def validate_output(self) -> None:
        """Raise if the chart's output contains ciphertext, or if Helm 3 would run a hook without its changes."""
        with self.redact_errors():
            if self.post_render is None:
                # `post_render` checks its own result. Without it, the chart's values or files may still be encrypted.
                raise_if_encrypted(self.planned_resources or ())
            elif self.helm.major == 3 and not self.options.allow_unpatched_hooks and self.planned_resources is not None:
                self._raise_if_hooks_changed()
            if (self.post_render is None or self.helm.major == 3) and "--no-hooks" not in self.options.extra_flags:
                # These hooks run as the chart renders them. The dry run for `planned_resources` has read them.
                _ = self.planned_resources
                raise_if_encrypted(stream.parse_stream(self.upgrade.hooks_text, "the chart's hooks").resources)

    @cached_property
    def planned_resources(self) -> list[Resource] | None:
        """The objects that the deploy will apply, or None if only the real run can determine them."""
        try:
            if self.post_render is None:
                # If an object needs Helm's validation, the real run does it before it changes anything.
                return self.upgrade.dry_run(self.values, None, NO_VALIDATION_FLAG, warns=False)
            text, _ = self._manifests_and_hooks
            rendered = self._streams_by_input[text] = self._render_text(self.post_render, text)
        except PostrenderError:
            # The chart may render differently once its CRDs are installed. Without a config, Helm reports the error.
            if self.post_render and not self.upgrade.crds:
                raise
            return None
        return self._select_manifest(rendered)

    @cached_property
    def is_secret_free(self) -> bool:
        """Whether the manifest is known to contain no value from a Secret."""
        return (self.post_render is None or self.planned_resources is not None) and not self.secrets

    def dry_run(self, values: Values, post_render: PostRender | None, warns: bool) -> list[Resource]:
        with self.redact_errors():
            return self.upgrade.dry_run(values, post_render and partial(self._render_text, post_render), warns=warns)

    def render_preview(self) -> list[Resource]:
        """Return what `dry_run` gives for the deploy's values. Helm loads OpenAPI documents only if it needs them."""
        resources = None
        with self.redact_errors(), suppress(ProgramError):  # Helm's validation may have a more specific error.
            if self.post_render:
                render = partial(self._render_text, self.post_render)
                resources = self.upgrade.dry_run(self.values, render, NO_VALIDATION_FLAG, warns=False)
            else:
                resources = self.planned_resources
        excluded = set(self.upgrade.excluded_resources)
        if resources is None or needs_client_validation(set(resources) - excluded, self.session):
            return self.dry_run(self.values, self.post_render, warns=True)
        self.upgrade.emit_warnings(self.values)
        return resources

    def find_public_key_digest(self, canary_values: Values, canary_post_render: PostRender | None) -> str:
        """Return the digest of the planned mapping keys, or "" if one of them may have come from a Secret."""
        if (resources := self.planned_resources) is None:
            return ""
        # The deploy does not depend on this render, so its errors and warnings are not reported.
        with suppress(PostrenderError), WarningScope(lambda _: None):
            is_unchanged = self.post_render and canary_values == self.values
            text, _ = self._manifests_and_hooks if is_unchanged else self.upgrade.capture_manifests(canary_values)
            if canary_post_render:
                canaries = self._render_text(canary_post_render, text)
            else:
                canaries = stream.parse_stream(text, HELM_OUTPUT_NAME)
            if not has_key_from_secret(resources, self._select_manifest(canaries), self.secrets):
                return compute_key_digest(resources)
        return ""

    def run_upgrade(self, lock: ReleaseLock | None, *flags: str) -> Map:
        """Run the real upgrade with `flags`, and return the release that Helm prints."""
        render = None
        if self.post_render:
            _ = self._hook_reconciler  # If the hooks cannot be read, fail before Helm installs any CRD.
            render = partial(self._render_for_upgrade, self.post_render, lock)
        if self.planned_resources is not None and not needs_client_validation(self.planned_resources, self.session):
            with suppress(ValidationNeeded):
                checked_render = render and partial(self._render_without_validation, render)
                return self.upgrade.run(self.values, checked_render, *flags, NO_VALIDATION_FLAG)
        return self.upgrade.run(self.values, render, *flags)

    @contextmanager
    def redact_errors(self) -> Iterator[None]:
        try:
            yield
        except PostrenderError as error:
            error.redact(lambda text: self.upgrade.redact_message(text, self.values))
            raise

    @cached_property
    def _manifests_and_hooks(self) -> tuple[str, str]:
        return self.upgrade.capture_manifests(self.values)

    @cached_property
    def _hook_reconciler(self) -> HookReconciler | None:
        if self.helm.major > 3:
            return None
        try:
            return HookReconciler(self._manifests_and_hooks[1])
        except ProgramError:
            if self.options.allow_unpatched_hooks:
                return None
            raise

    def _raise_if_hooks_changed(self) -> None:
        if self._hook_reconciler and not self.options.allow_unpatched_hooks:
            self._hook_reconciler.raise_if_changed(hooks_run="--no-hooks" not in self.options.extra_flags)

    def _select_manifest(self, rendered: stream.Stream) -> list[Resource]:
        """Return the resources of `rendered` that Helm does not treat as hooks."""
        return [resource for resource in rendered.resources if self.helm.major == 3 or not resource.is_hook]

    def _render_text(self, post_render: PostRender, text: str) -> stream.Stream:
        manifests = stream.parse_stream(text, HELM_OUTPUT_NAME)
        reconciler = self._hook_reconciler
        result = reconciler.render(post_render, manifests) if reconciler else post_render(manifests)
        self.secrets.update(result.secrets)
        return stream.Stream(result.resources, manifests.trailing_text, is_for_helm_4=self.helm.major > 3)

    def _render_for_upgrade(self, post_render: PostRender, lock: ReleaseLock | None, text: str) -> stream.Stream:
        if lock:
            lock.renew()  # Helm has read the latest revision, so from here it fails if another run adds one.
        if text not in self._streams_by_input:
            self._streams_by_input[text] = self._render_text(post_render, text)
            self._raise_if_hooks_changed()
            if self.is_secret_free and self.secrets:
                raise ConflictError("the config used a Secret that it did not use in the dry run; deploy again")
        return self._streams_by_input[text]

    def _render_without_validation(self, render: RenderFunction, text: str) -> stream.Stream:
        """Call `render`, and stop Helm if the result has an object to validate that the dry run did not have."""
        if needs_client_validation(self._select_manifest(rendered := render(text)), self.session):
            raise ValidationNeeded
        return rendered
