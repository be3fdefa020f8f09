"""Calls of `helm upgrade --install` for one release, including dry runs."""

import contextlib
import json
import os
import re
from collections.abc import Callable, Sequence
from functools import cached_property

from postrender.core.errors import PostrenderError, warn
from postrender.core.file_io import decode_text
from postrender.helm.client import Helm, parse_warnings
from postrender.helm.message_codes import classify_error, get_warning_code
from postrender.helm.post_render_bridge import run_with_post_renderer
from postrender.helm.secret_integers import add_integer_conversion
from postrender.helm.values.layers import Values, format_for_helm
from postrender.manifest import stream
from postrender.manifest.resource import HELM_FILENAME, Resource
from postrender.manifest.secrets import SecretValues
from postrender.tools.process import ProgramError
from postrender.yamltree import tree
from postrender.yamltree.types import Map

type RenderFunction = Callable[[str], stream.Stream]
"""A function from the text that Helm passes to a post-renderer to the manifests that Helm receives back."""

HELM_OUTPUT_NAME = "helm-output.yaml"
# When interrupted, Helm rolls back; killing it meanwhile would leave the release pending.
_ROLLBACK_GRACE_SECONDS = 600
_DRY_RUN_FLAG = "--dry-run=server"


class Upgrade:
    def __init__(
        self,
        helm: Helm,
        name: str,
        chart: str,
        chart_flags: Sequence[str],
        flags: Sequence[str],
        secrets: SecretValues,
        get_crds: Callable[[], str | None],
    ) -> None:
        """Prepare the calls. `get_crds` returns the CRDs to apply first, or None if Helm installs the chart's."""
        self._helm = helm
        self._name = name
        self._chart = chart
        self._chart_flags = chart_flags
        self._flags = flags
        self._secrets = secrets
        self._get_crds = get_crds
        self._rendered_resources: list[Resource] = []
        self._captured_text = ""
        self._stderr = ""
        self.excluded_resources: list[Resource] = []
        """The objects in the result of the latest `dry_run` that Helm did not see, as their CRD is not installed."""
        self.hooks_text = ""
        """The hooks that the latest successful call rendered."""
        self.namespace = ""
        """The release's namespace, as Helm resolved it. Empty until a call has succeeded."""

    def run(self, values: Values, render: RenderFunction | None, *flags: str, warns: bool = True) -> Map:
        """Run the upgrade, and return the release that Helm prints. Pass any error's text through `redact_message`."""
        stdin, integer_flags = format_for_helm(values)
        arguments = [
            *("upgrade", "--install", "--values=-", "--output=json"),
            *(*self._chart_flags, *self._flags, *integer_flags, *flags, "--", self._name),
        ]
        stderr_chunks: list[str] = []

        def run_helm(*extra_arguments: str, env: dict[str, str] | None = None) -> str:
            command = (arguments[0], *extra_arguments, *arguments[1:])
            try:
                with add_integer_conversion(self._chart, values) as chart:
                    return self._helm.run(
                        *command,
                        chart,
                        stdin=stdin,
                        env=env,
                        grace_seconds=_ROLLBACK_GRACE_SECONDS,
                        on_stderr=stderr_chunks.append,
                    )
            except ProgramError as error:
                raise classify_error(error) from None

        def handle_manifests(manifests: bytes) -> str:
            assert render is not None
            rendered = render(decode_text(manifests, HELM_OUTPUT_NAME))
            self._rendered_resources += rendered.resources
            return stream.format_stream(rendered)

        stdout = (
            run_with_post_renderer(self._helm, run_helm, handle_manifests, self._is_chart_local)
            if render
            else run_helm()
        )
        # Helm may print the chart that it pulled before it prints the release.
        release: Map = json.loads(stdout[stdout.index('{"name"') :])
        self.namespace, self.hooks_text = release["namespace"], _format_hooks(release)
        self._stderr = "".join(stderr_chunks)
        if warns:
            self.emit_warnings(values)
        return release

    def emit_warnings(self, values: Values) -> None:
        """Emit the warnings of the latest successful call, which had `values`."""
        for warning in parse_warnings(self._stderr):
            warn(get_warning_code(warning), f"{self._name}: {self.redact_message(warning, values)}")

    def capture_manifests(self, values: Values) -> tuple[str, str]:
        """Return the text that Helm passes to a post-renderer, and the hooks that it omits. Helm validates neither."""
        inputs: list[str] = []

        def record_input(text: str) -> stream.Stream:
            inputs.append(text)
            return stream.Stream([])

        release = self.run(values, record_input, _DRY_RUN_FLAG, warns=False)
        manifests, hooks = "".join(inputs), _format_hooks(release)
        self._captured_text += f"---\n{manifests}\n{hooks}"
        return manifests, hooks

    def dry_run(self, values: Values, render: RenderFunction | None, *flags: str, warns: bool) -> list[Resource]:
        """Return the manifest that Helm would store, after Helm has validated it against the cluster."""
        self.excluded_resources = []
        try:
            return self._parse_manifest(self.run(values, render, _DRY_RUN_FLAG, *flags, warns=warns))
        except ProgramError as error:
            unknown_kinds = set(re.findall(r'no matches for kind "([^"]+)" in version "([^"]+)"', str(error)))
            if not unknown_kinds or not all(self._has_crd(kind, version) for kind, version in unknown_kinds):
                raise
        # A dry run installs no CRD, so Helm must not see the objects that need one.
        excluded: list[Resource] = []

        def exclude_unknown_kinds(text: str) -> stream.Stream:
            included: list[Resource] = []
            for resource in (render(text) if render else stream.parse_stream(text, HELM_OUTPUT_NAME)).resources:
                needs_crd = (
                    resource.kind,
                    tree.get_text(resource.root, "apiVersion"),
                ) in unknown_kinds and not resource.is_hook
                (excluded if needs_crd else included).append(resource)
            return stream.Stream(included)

        release = self.run(values, exclude_unknown_kinds, _DRY_RUN_FLAG, *flags, warns=warns)
        self.excluded_resources = list(map(_remove_filename_annotation, excluded))
        return self._parse_manifest(release) + self.excluded_resources

    @cached_property
    def crds(self) -> str:
        """The text of the CRDs that a real run installs before it renders the chart."""
        if (crds := self._get_crds()) is None:
            with contextlib.suppress(ProgramError):
                return self._helm.run(*self._show_crds_arguments).strip()
        return crds or ""

    def prefetch_crds(self) -> contextlib.AbstractContextManager[None]:
        """Start the process that `crds` reads, unless it would download the chart to the same cache as a dry run."""
        return self._helm.prestart(*self._show_crds_arguments) if self._is_chart_local else contextlib.nullcontext()

    def redact_message(self, text: str, values: Values) -> str:
        """Redact `text`, including the values of the chart's own Secrets, as Helm and the API server quote objects."""
        secrets = SecretValues()
        secrets.update(self._secrets)
        with contextlib.suppress(PostrenderError):
            if not self._rendered_resources and not self._captured_text:
                self.capture_manifests(values)
            secrets.add_resources(self._rendered_resources)
            secrets.add_resources(stream.parse_stream(self._captured_text, HELM_OUTPUT_NAME).resources)
        return secrets.redact_message(text)

    @property
    def _is_chart_local(self) -> bool:
        return not self._chart_flags and os.path.exists(self._chart)

    @property
    def _show_crds_arguments(self) -> tuple[str, ...]:
        return "show", "crds", *self._chart_flags, "--", self._chart

    def _parse_manifest(self, release: Map) -> list[Resource]:
        resources = stream.parse_stream(release.get("manifest", ""), "the new release").resources
        self._rendered_resources += (
            resources + stream.parse_stream(_format_hooks(release), "the chart's hooks").resources
        )
        return resources

    def _has_crd(self, kind: str, api_version: str) -> bool:
        # Helm 3 prints the files with nothing between them, so they cannot be parsed.
        fields = {"kind": kind, "group": api_version.rpartition("/")[0]}
        return all(
            re.search(rf"""\b{key}["']?:\s*["']?{re.escape(value)}(?![\w.-])""", self.crds)
            for key, value in fields.items()
        )


def _format_hooks(release: Map) -> str:
    return "".join(f"---\n{hook['manifest']}\n" for hook in release.get("hooks") or ())


def _remove_filename_annotation(resource: Resource) -> Resource:
    annotations = tree.remove_keys(resource.annotations, HELM_FILENAME)
    metadata = tree.remove_keys(tree.get_map(resource.root, "metadata"), "annotations")
    return Resource(
        {**resource.root, "metadata": {**metadata, "annotations": annotations} if annotations else metadata}
    )
