"""Separating the failures that a branch may have caused from those that the base has with the same inputs."""

import os
from contextlib import suppress

from postrender.comparison.owner import Owner
from postrender.comparison.report import Failure
from postrender.core.errors import PostrenderError
from postrender.flux.kustomization_state import KustomizationState
from postrender.revision_diff.changed_files import ChangedFiles
from postrender.revision_diff.flux_snapshot import FluxSnapshot
from postrender.revision_diff.inputs import list_changed_chart_files
from postrender.revision_diff.new_warnings import remove_positions
from postrender.revision_diff.snapshot import PlainSnapshot, Snapshot, are_resources_equal
from postrender.vfs.file_tree import normalize_source_path
from postrender.yamltree import tree


def partition_failures(old: Snapshot, new: Snapshot, files: ChangedFiles) -> tuple[list[Failure], list[Failure]]:
    """Return the failures that make the report incomplete, and those of both snapshots whose inputs are unchanged."""
    failures, base_failures = [], []
    for owner, message in new.errors.items():
        if owner not in old.errors:
            failures.append(Failure(owner, message))
        elif _has_changed_inputs(owner, old, new, files):
            failures.append(Failure(owner, f"{message}\n(it fails at the base too, and its inputs changed)"))
        else:
            base_failures.append(Failure(owner, message))
    failures += [
        Failure(owner, f"at the base: {message}") for owner, message in old.errors.items() if owner not in new.errors
    ]
    return failures, base_failures


def _has_changed_inputs(owner: Owner, old: Snapshot, new: Snapshot, files: ChangedFiles) -> bool:
    if remove_positions(old.errors[owner]) != remove_positions(new.errors[owner]):
        return True
    if not are_resources_equal(old.objects.get(owner, []), new.objects.get(owner, [])):
        return True
    if isinstance(new, PlainSnapshot):
        has_read_change = bool(old.get_changed_inputs(owner) or new.get_changed_inputs(owner))
        return has_read_change or any(map(files.has_changed_input, new.list_kustomization_directories(owner)))
    assert isinstance(old, FluxSnapshot) and isinstance(new, FluxSnapshot)
    if not tree.is_equal(old.inputs.list_input_objects(owner), new.inputs.list_input_objects(owner)):
        return True
    if owner in old.releases and owner in new.releases:
        return old.get_input_fingerprint(owner) != new.get_input_fingerprint(owner) or any(
            list_changed_chart_files(snapshot, owner) for snapshot in (old, new)
        )
    return any(
        snapshot.inputs.get_changed_build_inputs(owner)
        or any(map(files.has_changed_input, _list_unfinished_directories(snapshot, owner)))
        for snapshot in (old, new)
    )


def _list_unfinished_directories(snapshot: FluxSnapshot, owner: Owner) -> list[str]:
    """Return the real path of each directory whose build for `owner` stopped before it read every input."""
    repository = snapshot.repository
    directories = [
        os.path.dirname(file.path)
        for file in repository.reconciler.root_files
        if file.error and file.kustomization_directory and owner not in snapshot.parents
    ]
    state = repository.kustomization_states.get(owner.qualified_name)
    if state and not state.built_resources:
        with suppress(PostrenderError):
            directories += _list_source_directories(snapshot, state)
    return directories


def _list_source_directories(snapshot: FluxSnapshot, state: KustomizationState) -> list[str]:
    """Return the real paths of `spec.path` and `spec.components` of `state`, if its source is a local directory."""
    spec = state.kustomization.raw_spec
    source = snapshot.repository.sources.find_source(tree.get_map(spec, "sourceRef"), state.kustomization.namespace)
    directory = os.path.join(source.local_path, normalize_source_path(tree.get_text(spec, "path")))
    names = ["", *map(tree.get_text, tree.get_list(spec, "components"))] if source.local_path else []
    return [os.path.normpath(os.path.join(directory, name)) for name in names]
