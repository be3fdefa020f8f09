"""Flux's substitution, which serializes an object as YAML, replaces variables in that text, and parses it again.

Each string is processed separately, which has the same result and leaves the rest of the object unparsed.
"""

import re
from collections.abc import Callable, Collection

from postrender.core.errors import ConfigError, format_pointer
from postrender.core.limits import GrowthBudget
from postrender.manifest.secrets import SecretValues
from postrender.variables.grammar import UnsetVariableError
from postrender.variables.tree_substitution import TreeSubstitution
from postrender.yamltree import tree
from postrender.yamltree.parse import YamlError, parse_all
from postrender.yamltree.scalars import (
    Quoted,
    RawScalar,
    format_scalar,
    get_scalar_text,
    get_scalar_value,
    resolve_scalar,
)
from postrender.yamltree.types import Node, Path

# Go's YAML writer escapes these, and so quotes the string that has one.
_ESCAPED_CHARACTERS = r"[\0-\t\v-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufeff\ufffe\uffff\U00010000-\U0010ffff]"


class UnavailableValue(str):
    """A variable whose real value is unavailable. `on_use` warns or raises an error when the variable is read."""

    on_use: Callable[[], None]


class TextSubstitution(TreeSubstitution):
    _UNSET_REMEDY = "declare it, give it a default with :=, escape ${ as $${, or pass --allow-unset, as before Flux 2.9"
    _HAS_SHELL_CONDITIONS = False

    def __init__(
        self,
        values: dict[str, str],
        secrets: SecretValues,
        growth: GrowthBudget,
        get_unset_value: Callable[[str], str | None],
    ) -> None:
        """Store the arguments. `get_unset_value(name)` may supply a variable that has no value and no default."""
        super().__init__(values, secrets, growth)
        self._get_unset_value = get_unset_value

    def _substitute_text(self, node: str, only: Collection[str] | None, path: Path) -> Node:
        yaml_text = _format_as_go_yaml(node)
        if (text := self._expand_with_fallback(yaml_text, only, path)) == yaml_text:
            return node
        if re.fullmatch(r"\w[\w./-]*", text):
            return self._track_secret(_normalize_through_json(resolve_scalar(text)))
        is_item = bool(path) and isinstance(path[-1], int)
        parsed = _parse_single_entry(f"- {text}\n" if is_item else f"key: {text}\n", path)
        return self._track_secret(_normalize_through_json(parsed[0 if is_item else "key"]))

    def _substitute_key(self, key: str, only: Collection[str] | None, path: Path) -> str:
        if "\n" in key:
            return key
        (name,) = _parse_single_entry(f"{self._expand_with_fallback(_format_as_go_yaml(key), only, path)}: 0\n", path)
        return str(name if isinstance(name, Quoted) else get_scalar_text(get_scalar_value(resolve_scalar(name))))

    def _track_secret(self, result: Node) -> Node:
        if self._used_secret:
            self._secrets.add(result)
        return result

    def _expand_with_fallback(self, text: str, only: Collection[str] | None, path: Path) -> str:
        while True:
            try:
                return self._expand_text(text, only, path)
            except UnsetVariableError as error:
                if (value := self._get_unset_value(error.name)) is None:
                    raise
                self.values[error.name] = value

    def _get_value(self, name: str) -> str | None:
        if isinstance(value := self.values.get(name), UnavailableValue):
            value.on_use()
        return super()._get_value(name)


def _format_as_go_yaml(text: str) -> str:
    """Format `text`, which contains a `$`, as Go's YAML writer does: quoted only where necessary."""
    if re.search(_ESCAPED_CHARACTERS, text) or ("\n" in text and (" \n" in text or text.endswith(" "))):
        return format_scalar(Quoted(text))
    if "\n" in text:
        chomping_indicator = "+" if text.endswith("\n\n") else "" if text.endswith("\n") else "-"
        return f"|2{chomping_indicator}\n  " + text.removesuffix("\n").replace("\n", "\n  ")
    if re.search(r"""\A(?:[]#,[{}&*!|>'"%@` ]|[-?:] |---|\.\.\.)|: | #|[: ]\Z""", text):
        return "'" + text.replace("'", "''") + "'"
    return text


def _parse_single_entry(text: str, path: Path) -> Node:
    try:
        (parsed,) = parse_all(text)
        if isinstance(parsed, tree.COLLECTIONS) and len(parsed) == 1:
            return parsed
    except YamlError, ValueError:
        pass
    raise ConfigError(
        f"at {format_pointer(path)}: with its variables replaced, this is not YAML. Flux drops the quotes "
        "around a placeholder, so put them in the variable's value"
    )


def _normalize_through_json(node: Node) -> Node:
    """Return `node` as after a round trip through JSON: `yes` is true, and `0644` is 420."""
    return tree.from_python(tree.to_python(node)) if isinstance(node, (dict, list, RawScalar)) else node
