"""The post-renderer of a release, and the check that a deploy does not omit it by accident."""

import os
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial

from postrender.checks.ciphertext import raise_if_encrypted
from postrender.config.raw_config import RawConfig
from postrender.config.settings import Settings
from postrender.core.errors import ConflictError, UsageError
from postrender.engine import pipeline
from postrender.manifest.stream import Stream
from postrender.release.history import ReleaseHistory

type PostRender = Callable[[Stream], pipeline.BuildResult]

# The values of the label `postrender/rendered-with`, in ascending order of what they can change.
_DESCRIPTIONS_BY_LABEL = {
    "": "nothing",
    "variables": "variables",
    "options": "--patch, --image, --mirror or --pipe-through",
    "config": "a config",
}
# A suffix of that value records an option that the value alone does not imply.
_COMMAND_SUFFIX, _VARIABLES_SUFFIX = ".pipe-through", ".variables"


@dataclass(frozen=True)
class PostRenderer:
    post_render: PostRender | None
    """None runs Helm without a post-renderer, as Helm 4 alters block scalars around any post-renderer."""
    canary_post_render: PostRender | None
    record_label: str = "config"
    keeps_placeholders: bool = False
    """True if no variables apply, and --no-substitute does not say that this is intended."""

    def __post_init__(self) -> None:
        if self.post_render:
            object.__setattr__(self, "post_render", partial(_render_without_ciphertext, self.post_render))

    @classmethod
    def from_configs(cls, configs: list[RawConfig], settings: Settings) -> PostRenderer:
        if not configs and not settings.requests_changes:
            return cls(None, None, "")

        def post_render(manifests: Stream) -> pipeline.BuildResult:
            if not configs and settings.variables:
                settings.raise_if_variables_unused(manifests.resources)
            return pipeline.render_stream(manifests, configs, settings.replace(operation="deploy"))

        has_config = not all(config.command for config in configs)
        # --decrypt alone needs no label: a later deploy without it fails on the ciphertext.
        variables_label = "variables" if settings.variables else ""
        label = "config" if has_config else "options" if configs or settings.adds_entries else variables_label
        label += _COMMAND_SUFFIX if any(config.command for config in configs) else ""
        label += _VARIABLES_SUFFIX if settings.variables and label != variables_label else ""
        has_variables = settings.variables is not None or any(
            config.flux or config.fields.get("substitute") or config.fields.get("substituteFrom") for config in configs
        )
        return cls(
            post_render,
            lambda manifests: pipeline.render_stream(manifests, configs, settings.with_canaries()),
            label,
            keeps_placeholders=not (has_variables or settings.no_substitute),
        )

    def raise_if_config_dropped(self, history: ReleaseHistory, no_pipe_through: bool) -> None:
        """Raise if the release in `history` was post-rendered with more than this post-renderer provides."""
        for revision in filter(None, (history.latest_revision, history.deployed_revision)):
            if history.is_installed and (problem := self._describe_omission(revision.rendered_with, no_pipe_through)):
                raise ConflictError(f"revision {revision.number} was post-rendered with {problem}")

    def _describe_omission(self, previous_label: str, no_pipe_through: bool) -> str:
        """Return what `previous_label` records and this post-renderer lacks, with the remedies, or an empty string."""
        ordered_values = list(_DESCRIPTIONS_BY_LABEL)
        value, previous_value = (label.partition(".")[0] for label in (self.record_label, previous_label))
        previous_value = previous_value if previous_value in ordered_values else ordered_values[-1]
        if ordered_values.index(previous_value) > ordered_values.index(value):
            return (
                f"{_DESCRIPTIONS_BY_LABEL[previous_value]}, "
                "and this run has no config, so it would undo those changes. Pass the same options again "
                "(-f for a config), or pass --no-config (no_config=True) to deploy without them"
            )
        if _COMMAND_SUFFIX in previous_label and _COMMAND_SUFFIX not in self.record_label and not no_pipe_through:
            return (
                "--pipe-through, and this run has no such command, so it would undo that command's changes. "
                "Pass the command again, or pass --no-pipe-through (no_pipe_through=True) to deploy without it"
            )
        if self.keeps_placeholders and "variables" in previous_label.split("."):
            return (
                "variables, and no variable is declared now, so a placeholder could replace its value. "
                "Pass --var or --var-file again, or pass --no-substitute (no_substitute=True) to deploy without them"
            )
        return ""


def _render_without_ciphertext(post_render: PostRender, manifests: Stream) -> pipeline.BuildResult:
    """Call `post_render`, and reject ciphertext in its result. A HelmRelease's does not, as `template` shares it."""
    result = post_render(manifests)
    raise_if_encrypted(result.resources)
    return result


def raise_if_values_files(config_paths: Iterable[str], remedy: str) -> None:
    """Raise if one of `config_paths` is named like a values file, which is what -f means to Helm."""
    for path in config_paths:
        if re.fullmatch(r"values.*\.ya?ml", os.path.basename(path), re.IGNORECASE) and not os.path.isdir(path):
            raise UsageError(f"{path} is given as a config, but is named like a values file; {remedy}, or rename it")
