"""Finding placeholders, and distinguishing plain values from scripts and documents, which may use `${...}` too."""

import re
lazy from collections.abc import Collection, Iterator

from postrender.core.errors import format_pointer
from postrender.yamltree import tree
lazy from postrender.manifest.resource import Resource
lazy from postrender.yamltree.types import Map, Node, Path

_MAX_LISTED_USES = 20
_PLACEHOLDER = r"(?<!\$)(?:\$\$)*\$\{#?([A-Za-z_]\w*)(?=[-}:=^,#%/])"
# As in `sh -c`, `bash -euc` and `sh -ce`.
_SCRIPT_OPTION = r"-[aeiluvx]*c[aeiluvx]*"


def find_variable_names(text: str) -> list[str]:
    return re.findall(_PLACEHOLDER, text) if "${" in text else []


def may_contain_placeholder(text: str, only: Collection[str] | None) -> bool:
    """Return True if the YAML `text` may contain a placeholder, for a name in `only` unless that is None."""
    if only is None or "$" not in text:
        return tree.may_contain(text, "$")
    return any(tree.may_contain(text, name) for name in only)


def find_placeholders(node: Node, only: Collection[str] | None, path: Path = ()) -> Iterator[tuple[Path, str, bool]]:
    """Yield (path, name, is_embedded) for each placeholder in `node`. `is_embedded` means in a script or document."""
    if isinstance(node, str):
        is_embedded = "\n" in node or node.startswith("{")
        yield from (
            (path, name, is_embedded)
            for name in dict.fromkeys(find_variable_names(node))
            if only is None or name in only
        )
    elif isinstance(node, list):
        for index, item in enumerate(node):
            yield from find_placeholders(item, only, (*path, index))
    elif isinstance(node, dict):
        for key in tree.filter_keys_by_source(
            node, lambda text: tree.may_contain(text, "${") and may_contain_placeholder(text, only)
        ):
            yield from find_placeholders(key, only, (*path, key))
            script_indexes = _find_script_indexes(node, key)
            for placeholder_path, name, is_embedded in find_placeholders(node[key], only, (*path, key)):
                yield placeholder_path, name, is_embedded or placeholder_path[-1] in script_indexes


def _find_script_indexes(parent: Map, key: str) -> set[int]:
    """Return the indexes in `parent[key]` of scripts that follow `-c`. A container's `args` continue its `command`."""
    command = tree.get_list(parent, "command") if key == "args" else []
    indexes, expects_script = set(), False
    for index, argument in enumerate(map(tree.get_text, [*command, *tree.get_list(parent, key)]), -len(command)):
        if expects_script and not argument.startswith("-"):
            indexes.add(index)
            expects_script = False
        expects_script = expects_script or (
            argument.startswith("-") and re.fullmatch(_SCRIPT_OPTION, argument) is not None
        )
    return indexes


def format_placeholder_lines(uses: list[tuple[Resource, Path, str]]) -> Iterator[str]:
    """Yield a message line for each (resource, path, name) in `uses`, up to a limit."""
    for resource, path, name in uses[:_MAX_LISTED_USES]:
        yield f"  {resource.location}: {resource}: ${{{name}}} at {format_pointer(path)}"
    if len(uses) > _MAX_LISTED_USES:
        yield f"  and {len(uses) - _MAX_LISTED_USES} more"
