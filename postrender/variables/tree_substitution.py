"""Substitution on a parsed tree, so that a variable's value can never add a sibling field."""

import re
lazy from collections.abc import Collection

from postrender.core.errors import ConfigError, PostrenderError, find_closest_matches, format_pointer
from postrender.variables.grammar import UnsetVariableError, expand_variables
from postrender.variables.placeholders import may_contain_placeholder
from postrender.yamltree import tree
from postrender.yamltree.parse import YamlError, parse_all
from postrender.yamltree.scalars import PlainScalar, Quoted, resolve_scalar
lazy from postrender.core.limits import GrowthBudget
lazy from postrender.manifest.secrets import SecretValues
lazy from postrender.yamltree.types import Map, Node, Path


class SecretString(str):
    """A variable's value that came from a Secret."""

    __slots__ = ()


def is_variable_name(name: str) -> bool:
    return name.isascii() and name.isidentifier()


def validate_variable_name(name: str, location: object = "") -> None:
    """Raise an error, prefixed with `location`, unless `name` is an ASCII identifier."""
    if not is_variable_name(name):
        suggested_name = re.sub(r"\W|^(?=\d)", "_", name, flags=re.ASCII)
        error = ConfigError(
            f"{name!r} is not a valid variable name: use letters, digits and '_', and no digit first, "
            f"as in {suggested_name!r}"
        )
        raise error.add_context(location) if location else error


class TreeSubstitution:
    _UNSET_REMEDY = "declare it, give it a default with :-, or escape ${ as $${"
    _HAS_SHELL_CONDITIONS = True

    def __init__(self, values: dict[str, str], secrets: SecretValues, growth: GrowthBudget) -> None:
        self.values = values
        self._secrets = secrets
        self._growth = growth
        self._used_secret = self._reading_secret = False

    def apply(self, node: Node, only: Collection[str] | None = None, path: Path = ()) -> Node:
        """Return `node` with its variables replaced. `only` restricts them to those names, as a chart's text
        requires.
        """
        if isinstance(node, str):
            return self._substitute_text(node, only, path) if "$" in node else node
        if isinstance(node, dict):
            return self._apply_to_mapping(node, only, path)
        if isinstance(node, list):
            return tree.set_items(
                node, [(index, self.apply(item, only, (*path, index))) for index, item in enumerate(node)]
            )
        return node

    def _substitute_text(self, node: str, only: Collection[str] | None, path: Path) -> Node:
        """Return the value of the string `node`, which contains a `$`."""
        if (text := self._expand_text(node, only, path)) is node:
            return node
        return self._track_secret(type(node)(text) if isinstance(node, Quoted) else _parse_unquoted_value(text))

    def _apply_to_mapping(self, mapping: Map, only: Collection[str] | None, path: Path) -> Map:
        values, renamed = [], []
        for key in tree.filter_keys_by_source(mapping, lambda text: may_contain_placeholder(text, only)):
            if (new_value := self.apply(value := mapping[key], only, (*path, key))) is not value:
                values.append((key, new_value))
            if "$" in key and (name := self._substitute_key(key, only, path)) is not key:
                renamed.append((key, name))
        if not values and not renamed:
            return mapping
        result = tree.rename_keys(tree.set_items(mapping, values), renamed)
        if len(result) < len(mapping):
            raise ConfigError(f"at {format_pointer(path)}: substitution produces duplicate keys")
        return result

    def _substitute_key(self, key: str, only: Collection[str] | None, path: Path) -> str:
        return self._expand_text(key, only, path)

    def _track_secret(self, result: Node) -> Node:
        """Return `result`, recorded for redaction if its expansion used a Secret, whose format parsing may have
        changed.
        """
        if self._used_secret and isinstance(result, tree.COLLECTIONS):
            self._secrets.add(result)
        return result

    def _expand_text(self, text: str, only: Collection[str] | None, path: Path) -> str:
        self._used_secret = False
        try:
            return expand_variables(
                text, self._get_value, self._growth, only, self._record_expansion, self._HAS_SHELL_CONDITIONS
            )
        except PostrenderError as error:
            if isinstance(error, UnsetVariableError):
                suggestions = "".join(
                    f"did you mean {name}? " for name in find_closest_matches(error.name, self.values, cutoff=0.4)
                )
                error.add_suffix(f"; {suggestions}{self._UNSET_REMEDY}")
            raise error.add_context(f"at {format_pointer(path)}") from None

    def _get_value(self, name: str) -> str | None:
        value = self.values.get(name)
        if isinstance(value, SecretString) or (value and self._secrets.has_value(value)):
            self._reading_secret = True
            return str(self._secrets.track_value(value))
        return value

    def _record_expansion(self, value: str) -> None:
        if self._reading_secret:
            self._secrets.add([value, value.strip("'\"")])
            self._used_secret, self._reading_secret = True, False


def _parse_unquoted_value(text: str) -> Node:
    """Return the value of an unquoted placeholder: `text` parsed as one YAML value, or else the exact string."""
    closing_character = {"[": "]", "{": "}", '"': '"', "'": "'"}.get(text[:1])
    if closing_character is None:
        node = resolve_scalar(text)
        return text if node is None or type(node) is PlainScalar else node
    try:
        (items,) = parse_all(f"[{text}]")
    except YamlError, ValueError:
        return text
    expected_type = {"]": list, "}": dict}.get(closing_character, str)
    is_single_value = text.rstrip().endswith(closing_character) and isinstance(items, list) and len(items) == 1
    return items[0] if is_single_value and isinstance(items[0], expected_type) else text
