"""The ExternalArtifacts that an ArtifactGenerator assembles from other sources."""

import os
import re
from collections.abc import Iterator, Mapping

from postrender.config.flux_fields import create_open_schema, create_string_fields
from postrender.config.schema import TEXT
from postrender.core.errors import InputError, PostrenderError
from postrender.core.file_io import decode_text
from postrender.match import glob
from postrender.vfs.file_tree import FileTree, TreeFile, create_tree, normalize_contained_path
from postrender.yamltree.types import Map
lazy from postrender.helm.values.layers import format_values, merge_values, parse_values
lazy from postrender.vfs import archives

_COPY_SCHEMA = create_open_schema(
    {
        **create_string_fields("from to"),
        "exclude": [TEXT],
        "optional": bool,
        "strategy": ("Overwrite", "Merge", "Extract"),
    },
    "from",
    "to",
)
GENERATOR_SPEC = create_open_schema(
    {
        "sources": [create_open_schema(create_string_fields("alias kind name namespace"), "alias", "kind", "name")],
        "artifacts": [create_open_schema({"name": TEXT, "namespace": TEXT, "copy": [_COPY_SCHEMA]}, "name")],
        "pathPattern": TEXT,
    }
)
_TARBALL_SUFFIXES = (".tar.gz", ".tgz")
_MAX_BRACE_EXPANSIONS = 256
_CAPTURE = re.compile(r"\{(\w+)\}")
_WILDCARD_CHARACTERS = frozenset("[]*?")


def expand_path_pattern(artifacts: list[Map], pattern: str, source: FileTree) -> dict[tuple[str, str], list[Map]]:
    """Instantiate `artifacts` for each directory of `source` that matches `pattern`, a `pathPattern`.

    Return the copy operations by the explicit namespace and the name of their artifact.
    """
    regex = re.escape(pattern.strip("/")).replace(r"\{", "(?P<").replace(r"\}", ">[^/]+)").replace(r"\*", "[^/]*")
    operations_by_name = {}
    for path, node in _iter_glob_matches(source, _CAPTURE.sub("*", pattern).strip("/").split("/")):
        try:
            match = re.fullmatch(regex, path) if isinstance(node, FileTree) else None
        except re.error:
            raise InputError(f"pathPattern {pattern}: each {{capture}} needs a unique name") from None
        if match is None:
            continue
        for artifact in artifacts:
            namespace, name = (
                _substitute_captures(artifact.get(key, ""), match).lower() for key in ("namespace", "name")
            )
            operations_by_name[namespace, name] = [
                {**operation, **{key: _substitute_captures(operation[key], match) for key in ("from", "to")}}
                for operation in artifact.get("copy", ())
            ]
    return operations_by_name


def _substitute_captures(text: str, match: re.Match[str]) -> str:
    return _CAPTURE.sub(lambda placeholder: match.groupdict().get(placeholder[1], placeholder[0]), text)


def split_alias(text: str, aliases: Mapping[str, object]) -> tuple[str, str]:
    """Split `text`, of the form `@ALIAS/PATH`, into the alias, which must be in `aliases`, and the path."""
    alias, slash, path = text.removeprefix("@").partition("/")
    if not text.startswith("@") or not slash or alias not in aliases:
        raise InputError(f"{text} must start with {' or '.join(f'@{name}/' for name in aliases) or 'an alias'}")
    return alias, path


def assemble_artifact(operations: list[Map], sources: Mapping[str, FileTree], display_path: str) -> FileTree:
    """Return the files that the copy `operations` take from `sources`, which are keyed by alias."""
    files: dict[str, TreeFile] = {}
    for operation in operations:
        alias, pattern = split_alias(operation["from"], sources)
        destination = normalize_contained_path(split_alias(operation["to"], {"artifact": None})[1])
        try:
            _copy_files(operation, sources[alias], pattern, destination, files)
        except PostrenderError as error:
            raise error.add_context(f"copy from {operation['from']}") from None
    return create_tree(files, display_path)


def _copy_files(operation: Map, source: FileTree, pattern: str, destination: str, files: dict[str, TreeFile]) -> None:
    """Add to `files`, at `destination`, the files of `source` that match `pattern`."""
    segments, strategy = normalize_contained_path(pattern).split("/"), operation.get("strategy")
    wildcard_index = next(
        (index for index, segment in enumerate(segments) if not _WILDCARD_CHARACTERS.isdisjoint(segment)), None
    )
    base_path, exclusions = "/".join(segments[:wildcard_index]), operation.get("exclude", [])
    matches = list(_iter_glob_matches(source, segments, is_recursive=strategy == "Extract"))
    if not matches and not operation.get("optional"):
        raise InputError("no file in the source matches")
    for path, node in matches:
        if _is_excluded(path, base_path, exclusions):
            continue
        if wildcard_index is not None:
            target = os.path.join(destination, path.removeprefix(pattern[:-2]) if pattern.endswith("/**") else path)
        else:
            is_directory_destination = (
                isinstance(node, FileTree)
                or operation["to"].endswith("/")
                or any(name.startswith(f"{destination}/") for name in files)
            )
            target = os.path.join(destination, os.path.basename(path)) if is_directory_destination else destination
        if strategy == "Extract":
            if isinstance(node, TreeFile) and path.endswith(_TARBALL_SUFFIXES):
                for name, file in _extract_archive(node):
                    files[normalize_contained_path(os.path.join(destination, name))] = file
            elif wildcard_index is None:
                raise InputError("`Extract` needs a .tar.gz or .tgz file")
        elif isinstance(node, FileTree):
            source_prefix, target_prefix = path and f"{path}/", os.path.join(target, "")
            for name, file in node.walk():
                if not (exclusions and _is_excluded(source_prefix + name, base_path, exclusions)):
                    files[target_prefix + name] = file
        else:
            files[target] = _merge_files(files[target], node) if strategy == "Merge" and target in files else node


def _iter_glob_matches(
    node: FileTree | TreeFile, segments: list[str], is_recursive: bool = False, path: str = ""
) -> Iterator[tuple[str, FileTree | TreeFile]]:
    """Yield the paths and nodes under `node` that match the glob `segments`.

    Unless `is_recursive`, `**` acts as `*`, because a matched directory is copied with all its contents.
    """
    if not segments or segments == [""]:
        yield path, node
    elif isinstance(node, FileTree):
        is_globstar = is_recursive and segments[0] == "**"
        if is_globstar:
            yield from _iter_glob_matches(node, segments[1:], is_recursive, path)
        is_literal, prefix = glob.is_literal(segments[0]), path and f"{path}/"
        for name in segments[:1] if is_literal else node.items:
            if (is_literal or glob.match_glob(segments[0], name)) and (child := node.get(name)):
                remaining_segments = segments if is_globstar and isinstance(child, FileTree) else segments[1:]
                yield from _iter_glob_matches(child, remaining_segments, is_recursive, prefix + name)


def _is_excluded(path: str, base_path: str, patterns: list[str]) -> bool:
    """Return True if any of `patterns` matches `path` or a parent directory.

    A pattern may match the base name, the path from the source's root, or the path from `base_path`.
    """
    if not patterns:
        return False
    names, base_depth = path.split("/"), len(base_path.split("/")) if base_path else 0
    ends = range(min(base_depth + 1, len(names)), len(names) + 1)
    return any(
        _match_segments(segments, names[start:end])
        for segments in (alternative.split("/") for pattern in patterns for alternative in _expand_braces(pattern))
        for end in ends
        for start in (0, base_depth, end - 1 if len(segments) == 1 else 0)
        if start < end
    )


def _expand_braces(pattern: str) -> list[str]:
    match = re.search(r"\{([^{}]*)\}", pattern)
    if not match:
        return [pattern]
    prefix, suffixes = pattern[: match.start()], _expand_braces(pattern[match.end() :])
    return [prefix + choice + suffix for choice in match[1].split(",") for suffix in suffixes][:_MAX_BRACE_EXPANSIONS]


def _match_segments(segments: list[str], names: list[str]) -> bool:
    """Return True if the glob `segments` match all of the path components `names`."""
    indices = {0}
    for segment in segments:
        if segment == "**":
            indices = set(range(min(indices, default=len(names) + 1), len(names) + 1))
        else:
            indices = {index + 1 for index in indices if index < len(names) and glob.match_glob(segment, names[index])}
    return len(names) in indices


def _merge_files(base: TreeFile, overlay: TreeFile) -> TreeFile:
    layers = [parse_values(decode_text(file.read(), file.display_path), file.display_path) for file in (base, overlay)]
    return TreeFile(
        overlay.path, f"{base.display_path} with {overlay.display_path}", format_values(merge_values(*layers)).encode()
    )


def _extract_archive(archive: TreeFile) -> list[tuple[str, TreeFile]]:
    try:
        members = archives.unpack_archive(archive.read())
    except PostrenderError as error:
        raise error.add_context(archive.display_path) from None
    return [(name, TreeFile(archive.path, f"{archive.display_path}/{name}", data)) for name, data in members.items()]
