"""`diff`, `diff_base` and `diff_config`."""

from collections.abc import Sequence
from typing import Any
lazy from typing import Unpack

from postrender.api.builds import (
    ConfigFiles,
    ConfigLike,
    Options,
    StrPath,
    create_settings,
    load_config_argument,
    parse_manifests,
    read_render_argument,
)
from postrender.api.repositories import FluxOptions, create_repository_options
from postrender.api.warning_options import accept_warning_options
from postrender.comparison import operations
from postrender.comparison.operations import DiffOptions
from postrender.comparison.output import formats
from postrender.comparison.output.markdown import format_markdown
from postrender.comparison.report import Report
from postrender.comparison.upgrade import compare_upgrade
from postrender.core.errors import UsageError
from postrender.flux.repository_template import TemplateOptions
from postrender.revision_diff.base_comparison import compare_with_base


class Diff:
    """The result of a comparison, in the formats that `postrender diff` prints."""

    def __init__(self, report: Report) -> None:
        self._report = report
        self.has_changes = report.has_changes
        self.failures = [failure.message for failure in report.failures]
        """A message for each comparison that failed. If there are any, the report is incomplete."""
        self.base_failures = [failure.message for failure in report.base_failures]
        """A message for each failure that the base has too, with the same inputs."""
        self.risks = [f"{change}: {risk}" for change in report.changes for risk in change.risks]
        """A message for each risk to an object."""
        self.not_compared = [*(file.path for file in report.uncompared_files), *map(str, report.generators)]
        """The changed files that no build read, then the generators that were not followed."""
        self.entry_risks = [f"{risk.subject}: {risk.message}" for risk in report.entry_risks]
        """A message for each risk of a config entry, in `diff` with a `config`."""
        self.idle_entries = list(map(str, report.idle_entries))

    @property
    def changes(self) -> list[dict[str, Any]]:
        """The records that `postrender diff -o json` prints."""
        return formats.create_records(self._report)

    def to_text(self) -> str:
        return formats.format_text(self._report)

    def to_markdown(self) -> str:
        return format_markdown(self._report)


@accept_warning_options
def diff(
    old: bytes | StrPath,
    new: bytes | StrPath,
    *,
    config: ConfigLike | None = None,
    files: ConfigFiles | None = None,
    full: bool = False,
    ignore: Sequence[str] = (),
    show_secrets: bool = False,
    **options: Unpack[Options],
) -> Diff:
    """Compare the renders `old` and `new`: each a file, a directory, or YAML as bytes or a string with a newline.

    With `config`, compare them after it, and report each entry whose effect differs between them.
    """
    settings = create_settings(options)
    diff_options = DiffOptions(full, ignore, show_secrets, settings.kube_version)
    configs = load_config_argument(config, settings, files)
    old_resources, new_resources = read_render_argument(old, "old"), read_render_argument(new, "new")
    if config is not None or settings.adds_entries:
        return Diff(compare_upgrade(old_resources, new_resources, configs, settings, diff_options))
    if unused_names := [name for name in options if name != "kube_version"]:
        raise UsageError(f"`{unused_names[0]}` has no use in `diff` without `config`")
    return Diff(operations.compare_renders(old_resources, new_resources, diff_options))


@accept_warning_options
def diff_base(
    revision: str,
    path: StrPath = ".",
    *other_paths: StrPath,
    no_charts: bool = False,
    release: str = "",
    full: bool = False,
    ignore: Sequence[str] = (),
    show_secrets: bool = False,
    api_versions: Sequence[str] = (),
    **options: Unpack[FluxOptions],
) -> Diff:
    """Compare the Flux entries or kustomizations at `path` and `other_paths` with the merge base of `revision`."""
    if options.get("decrypt"):
        raise UsageError("decrypt=True cannot be used with diff_base: anyone may write a branch")
    template_options = TemplateOptions(
        render_charts=not no_charts,
        release=release,
        kube_version=options.get("kube_version", ""),
        api_versions=api_versions,
    )
    return Diff(
        compare_with_base(
            revision,
            create_repository_options([path, *other_paths], options),
            template_options,
            DiffOptions(full, ignore, show_secrets, options.get("kube_version", "")),
        )
    )


@accept_warning_options
def diff_config(
    manifests: str | bytes,
    config: ConfigLike,
    *,
    files: ConfigFiles | None = None,
    full: bool = False,
    ignore: Sequence[str] = (),
    show_secrets: bool = False,
    **options: Unpack[Options],
) -> Diff:
    """Return the changes that `config` makes to `manifests`, each with the entry that causes it."""
    settings = create_settings(options)
    input_stream, configs = parse_manifests(manifests, settings.stdin_as), load_config_argument(config, settings, files)
    return Diff(
        operations.compare_with_config(
            input_stream, configs, settings, DiffOptions(full, ignore, show_secrets, settings.kube_version)
        )
    )
