"""`apply` and `delete`."""

import os
from collections.abc import Mapping, Sequence
lazy from typing import Unpack

from postrender.api.builds import (
    ConfigFiles,
    ConfigLike,
    Options,
    StrPath,
    create_settings,
    load_config_argument,
    parse_manifests,
)
from postrender.api.warning_options import accept_warning_options
from postrender.cluster.apply import Applied
from postrender.cluster.manifests import Manifests
from postrender.cluster.outcomes import ApplyError, Outcome
from postrender.manifest.files import read_manifests
from postrender.tools.cluster_target import Cluster
from postrender.yamltree import tree
lazy from postrender.cluster.template_values import TemplateValues
lazy from postrender.comparison.operations import DiffOptions

__all__ = ["Applied", "ApplyError", "Outcome", "apply", "delete", "diff_apply"]


@accept_warning_options
def apply(
    *paths: StrPath,
    manifests: str | bytes = "",
    config: ConfigLike | None = None,
    files: ConfigFiles | None = None,
    template_values: StrPath | Mapping[str, object] | None = None,
    cluster: Cluster | None = None,
    from_cluster: bool = False,
    force_conflicts: bool = False,
    atomic: bool = False,
    **options: Unpack[Options],
) -> Applied:
    """Apply the files and directories `paths` and the YAML text `manifests` with server-side apply.

    Raises `ApplyError`, whose `results` list what was applied.
    """
    return _load_manifests(paths, manifests, config, files, template_values, cluster, from_cluster, options).apply(
        force_conflicts, atomic
    )


@accept_warning_options
def diff_apply(
    *paths: StrPath,
    manifests: str | bytes = "",
    config: ConfigLike | None = None,
    files: ConfigFiles | None = None,
    template_values: StrPath | Mapping[str, object] | None = None,
    cluster: Cluster | None = None,
    from_cluster: bool = False,
    force_conflicts: bool = False,
    full: bool = False,
    ignore: Sequence[str] = (),
    show_secrets: bool = False,
    **options: Unpack[Options],
) -> str:
    """Return the changes that `apply` would make, as `postrender apply --dry-run` prints them, or raise its error."""
    return (
        _load_manifests(paths, manifests, config, files, template_values, cluster, from_cluster, options)
        .preview(force_conflicts, DiffOptions(full, ignore, show_secrets, options.get("kube_version", "")))
        .format_text()
    )


@accept_warning_options
def delete(
    *paths: StrPath,
    manifests: str | bytes = "",
    config: ConfigLike | None = None,
    files: ConfigFiles | None = None,
    template_values: StrPath | Mapping[str, object] | None = None,
    cluster: Cluster | None = None,
    from_cluster: bool = False,
    cascade: str = "background",
    wait: str = "",
    **options: Unpack[Options],
) -> list[Outcome]:
    """Delete the objects that `apply` would apply for the same arguments, in reverse order."""
    return _load_manifests(paths, manifests, config, files, template_values, cluster, from_cluster, options).delete(
        cascade, wait
    )


def _load_manifests(
    paths: Sequence[StrPath],
    text: str | bytes,
    config: ConfigLike | None,
    files: ConfigFiles | None,
    template_values: StrPath | Mapping[str, object] | None,
    cluster: Cluster | None,
    from_cluster: bool,
    options: Options,
) -> Manifests:
    cluster = cluster or Cluster()
    settings = create_settings(options, cluster if from_cluster else None)
    if template_values is None:
        resources = read_manifests(os.fspath(path) for path in paths) + parse_manifests(text, "manifests").resources
    else:
        values = (
            TemplateValues.from_file(os.fspath(template_values), settings.decryptor)
            if isinstance(template_values, (str, os.PathLike))
            else TemplateValues(tree.from_python(template_values), "template_values")
        )
        resources = read_manifests((os.fspath(path) for path in paths), values.render_manifests)
        resources += values.render_manifests(text, "manifests")
    return Manifests(resources, load_config_argument(config, settings, files), settings, cluster)
