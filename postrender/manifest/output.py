"""Output of objects to a file, or to a directory with one file per object."""

import os
import re
from collections.abc import Callable, Container, Iterable
lazy from hashlib import sha256

from postrender.core.errors import FileAccessError, abort_if_warned, warn
from postrender.manifest import stream
from postrender.manifest.atomic_file import replace_file
from postrender.manifest.resource import NOT_NAMESPACED, Resource, ResourceId

_MAX_NAME_BYTES = 240


def sanitize_file_name(text: str) -> str:
    """Return a file name for `text` that cannot escape its directory or exceed the length limit."""
    name = re.sub(r"[\x00-\x1f\x7f/\\]|^\.", "_", text) or "_"
    if len(name.encode()) <= _MAX_NAME_BYTES:
        return name
    return f"{name.encode()[:200].decode(errors='ignore')}-{sha256(name.encode()).hexdigest()[:12]}"


def write_resources(path: str, resources: list[Resource]) -> None:
    """Write `resources` as `kustomize build -o` does: one file per object if `path` is a directory, else one file."""
    if os.path.isdir(path) or path.endswith(os.sep):
        scopes = {resource.id.scope for resource in resources} - {NOT_NAMESPACED}
        prefixed_scopes = scopes if len(scopes) > 1 else set()
        files = group_by_file(
            resources, path, lambda resource_id: resource_id.scope if resource_id.scope in prefixed_scopes else ""
        )
        warn_stale_files(path, _list_object_files(path), files)
        write_files(files)
        return
    abort_if_warned()
    text = stream.format_stream(stream.Stream(resources))
    if os.path.exists(path) and not os.path.isfile(path):
        with open(path, "wb") as device:
            device.write(text.encode())
    else:
        replace_file(os.path.realpath(path), text, path, is_private=_has_secret(resources))


def group_by_file(
    resources: Iterable[Resource],
    output_directory: str,
    get_prefix: Callable[[ResourceId], str] = lambda resource_id: resource_id.namespace,
) -> dict[str, list[Resource]]:
    """Group `resources` by output path, with kustomize's file names. Objects with the same ID share a file."""
    files: dict[str, list[Resource]] = {}
    for resource in resources:
        resource_id = resource.id
        name = "_".join(
            filter(
                None,
                (get_prefix(resource_id), resource_id.group, resource_id.version, resource_id.kind, resource_id.name),
            )
        )
        files.setdefault(os.path.join(output_directory, f"{sanitize_file_name(name.lower())}.yaml"), []).append(
            resource
        )
    return files


def write_files(files: dict[str, list[Resource]]) -> None:
    abort_if_warned()
    texts = {path: stream.format_stream(stream.Stream(resources)) for path, resources in files.items()}
    for path, text in texts.items():
        try:
            os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
        except OSError as error:
            raise FileAccessError(f"cannot create the directory {os.path.dirname(path)}: {error.strerror}") from None
        replace_file(path, text, path, is_private=_has_secret(files[path]))


def warn_stale_files(output_directory: str, existing_paths: Iterable[str], written_paths: Container[str]) -> None:
    """Warn about each of `existing_paths` that is not in `written_paths`.

    No file is deleted: the user or another build into `output_directory` may have written it.
    """
    if stale_paths := sorted(path for path in existing_paths if path not in written_paths):
        warn(
            "incomplete-result",
            f"{output_directory} contains files that this run did not write. Delete those of removed objects, "
            "or they will still be applied:" + "".join(f"\n  {path}" for path in stale_paths),
        )


def _list_object_files(directory: str) -> list[str]:
    """Return the paths in `directory` whose names have the form that `group_by_file` generates."""
    try:
        names = os.listdir(directory)
    except FileNotFoundError, NotADirectoryError:
        return []
    except OSError as error:
        raise FileAccessError(f"cannot check {directory} for stale files: {error.strerror}") from None
    return [os.path.join(directory, name) for name in names if "_" in name and name.endswith(".yaml")]


def _has_secret(resources: list[Resource]) -> bool:
    return any(resource.kind == "Secret" for resource in resources)
