"""Comparing the working tree with its merge base. Each entry is compared alone, as it may be another cluster's."""

import os
from dataclasses import replace

from postrender.comparison.noise import NoiseFilter
from postrender.comparison.operations import DiffOptions
from postrender.comparison.report import Report
from postrender.core.errors import InputError, UsageError, format_suggestion
from postrender.flux.build_cache import BUILD_CACHE_KEY, BuildCache
from postrender.flux.repository_options import RepositoryOptions
from postrender.flux.repository_template import TemplateOptions
from postrender.flux.workspace import Workspace
from postrender.manifest.secrets import SecretValues
from postrender.revision_diff.base_checkout import BaseCheckout
from postrender.revision_diff.changed_files import ChangedFiles
from postrender.revision_diff.entry_report import create_entry_report
from postrender.revision_diff.inputs import get_changed_inputs
from postrender.revision_diff.snapshot_pair import SnapshotPair, load_snapshots
from postrender.sources.checkout import Checkout, find_repository_root
lazy from postrender.revision_diff.report_merge import merge_reports


def compare_with_base(
    revision: str, repository_options: RepositoryOptions, template_options: TemplateOptions, diff_options: DiffOptions
) -> Report:
    """Return the report on the entries in `repository_options.paths` against the merge base with `revision`."""
    paths = list({os.path.abspath(path): path for path in repository_options.paths}.values())
    noise_filters = {path: NoiseFilter(diff_options.ignore) for path in paths}
    working = Checkout(_find_common_root(paths), is_as_committed=True)
    with Workspace() as workspace:
        base = BaseCheckout(working, revision)
        workspace.cache[BUILD_CACHE_KEY] = BuildCache({f"{base.root_directory}/{path}" for path in base.changed_paths})
        pairs = {}
        for path in paths:
            options = replace(repository_options, paths=[path])
            old, new = load_snapshots(base, working, options, template_options, workspace)
            pairs[path] = SnapshotPair(options, template_options, workspace, noise_filters[path], old, new)
        _validate_release_selector(list(pairs.values()), template_options.release)
        secrets, read_paths = SecretValues(), set()
        for pair in pairs.values():
            pair.render_releases()
            read_paths |= get_changed_inputs(pair.old, pair.new)
            secrets.update(pair.old.secrets)
            secrets.update(pair.new.secrets)
        reports = {}
        for path, pair in pairs.items():
            files, old, new = ChangedFiles(base, working, path, read_paths), pair.old, pair.new
            if not (any((*old.objects.values(), *new.objects.values(), old.errors, new.errors)) or files.has_sources()):
                raise InputError(f"{path} contains no manifests; give a Flux entry directory or a kustomization")
            reports[path] = create_entry_report(pair, files, secrets, diff_options)
    return merge_reports(reports) if len(paths) > 1 else reports[paths[0]]


def _find_common_root(paths: list[str]) -> str:
    """Return the root of the git checkout that contains all of `paths`."""
    roots = [find_repository_root([path]) for path in paths]
    for path, root in zip(paths, roots, strict=True):
        if not root:
            raise UsageError(
                f"{path} is in no git checkout; to compare two directories of manifests, use `diff OLD NEW`"
            )
        if root != roots[0]:
            raise UsageError(f"{paths[0]} and {path} are in different git checkouts; compare each alone")
    return roots[0]


def _validate_release_selector(pairs: list[SnapshotPair], selector: str) -> None:
    """Raise unless `selector`, the value of --release, is empty or names one release in some entry."""
    if not selector:
        return
    snapshots = [snapshot for pair in pairs for snapshot in (pair.old, pair.new)]
    for snapshot in snapshots:
        if len(names := [owner.qualified_name for owner in filter(pairs[0].is_selected, snapshot.objects)]) > 1:
            raise InputError(f"--release: {selector} could be any of {', '.join(names)}; give NAMESPACE/NAME")
    if not any(pair.list_selected_releases() for pair in pairs):
        candidates = [owner.name for side in snapshots for owner in side.objects if owner.kind == "HelmRelease"]
        errors = dict.fromkeys(message for snapshot in snapshots for message in snapshot.errors.values())
        message = f"--release: found no HelmRelease {selector}{format_suggestion(selector, candidates)}"
        raise InputError("\n".join([*errors, message]))
