"""The full parser, which builds trees from libyaml's events."""

import re
lazy from binascii import a2b_base64
lazy from collections.abc import Callable
lazy from typing import Any

from yaml._yaml import CParser
from yaml.error import YAMLError
from yaml.events import AliasEvent, MappingEndEvent, MappingStartEvent, ScalarEvent, SequenceEndEvent, StreamEndEvent

from postrender.core import limits
from postrender.core.errors import InputError, PostrenderError
from postrender.core.file_io import encode_chunks
from postrender.yamltree.scalars import (
    NULLS,
    BlockScalar,
    PlainScalar,
    Quoted,
    RawScalar,
    SingleQuoted,
    get_scalar_value,
    resolve_scalar,
)
from postrender.yamltree.source_map import SourceEntry, SourceMap
from postrender.yamltree.tree import estimate_size, is_equal
lazy from postrender.core.diagnostics import Diagnostic
lazy from postrender.core.origin import Origin
lazy from postrender.yamltree.types import Map, Node

_CLASSES_BY_STYLE = {'"': Quoted, "'": SingleQuoted, "|": BlockScalar, ">": BlockScalar}
_SURROGATE_PAIR = r"(?i)(?<!\\)((?:\\\\)*)\\u(d[89ab][0-9a-f]{2})\\u(d[c-f][0-9a-f]{2})"
_PLACEHOLDER, _ESCAPED_PLACEHOLDER = "\U0010fffd", "\\U0010fffd"
_STANDARD_TAG = "tag:yaml.org,2002:"

type RepeatedKey = tuple[dict[str, int], str, int, int]
"""The `lines` of a mapping, a key that the mapping repeats with another value, its line and its previous line."""


class YamlError(InputError):
    """Invalid YAML, or YAML that Kubernetes does not accept."""

    def __init__(self, problem: str, line: int, other_line: int = 0) -> None:
        """Create an error at `line`. A "{}" in `problem` is replaced with `other_line`."""
        super().__init__(problem.replace("{}", str(other_line)))
        self._problem = problem
        self._other_line = other_line
        self.line = line

    def add_location(self, source: str, first_line: int, detail: str = "", is_config: bool = False) -> PostrenderError:
        """Return this error with absolute line numbers, for text that starts at `first_line` of `source`."""
        problem = self._problem.replace("{}", str(first_line + self._other_line - 1))
        origin = Origin(source, first_line + self.line - 1)
        message = f"{detail.strip()}: {problem}" if detail else problem
        diagnostic = Diagnostic("error", "invalid-config" if is_config else "invalid-input", message, origin)
        return PostrenderError.from_diagnostics([diagnostic], f"{source}:{origin.line}{detail}: {problem}")


class UndefinedAliasError(YamlError):
    def __init__(self, anchor: str, line: int) -> None:
        super().__init__("an alias has no anchor before it; quote text that starts with '*'", line)
        self.anchor = anchor


class LocatedMap(dict[str, "Node"]):
    """A mapping from a config, with its own line number and that of each key."""

    __slots__ = ("line", "lines")
    line: int
    lines: dict[str, int]

    def copy(self) -> LocatedMap:
        duplicate = LocatedMap(self)
        duplicate.line, duplicate.lines = self.line, self.lines
        return duplicate


class Anchors:
    """The anchors in scope, and the budget for the expansion of their aliases."""

    def __init__(self, explicit_keys_override: bool = False) -> None:
        self.explicit_keys_override = explicit_keys_override
        """If True, `<<` does not override the keys before it, as in kustomize."""
        self.nodes: dict[str, Node] = {}
        self.budget = limits.GrowthBudget(limits.MAX_ALIAS_GROWTH, "YAML aliases")


class _TreeBuilder:
    def __init__(
        self,
        text: str,
        has_placeholders: bool,
        anchors: Anchors | None,
        records_lines: bool,
        repeated_keys: list[RepeatedKey] | None,
    ) -> None:
        get_event = CParser(text.encode()).get_event
        self._next_event: Callable[[], Any] = (
            (lambda: _remove_placeholders(get_event())) if has_placeholders else get_event
        )
        self._anchors = anchors or Anchors()
        self._records_lines = records_lines
        self._repeated_keys = repeated_keys

    def build_documents(self) -> list[Node]:
        self._next_event()
        documents = []
        while type(self._next_event()) is not StreamEndEvent:
            documents.append(self._build_node(self._next_event(), 0))
            self._next_event()
        return documents

    def _build_node(self, event: Any, depth: int) -> Node:
        event_type = type(event)
        if event_type is ScalarEvent:
            if event.tag is not None:
                node = _resolve_tagged_scalar(event)
            else:
                node = _CLASSES_BY_STYLE[event.style](event.value) if event.style else resolve_scalar(event.value)
        elif event_type is AliasEvent:
            return self._resolve_alias(event)
        elif depth >= limits.MAX_NESTING_DEPTH:
            raise YamlError(str(limits.create_nesting_error()), _get_line(event))
        elif event_type is MappingStartEvent:
            node = self._build_mapping(event, depth + 1)
        else:
            node = []
            while type(item := self._next_event()) is not SequenceEndEvent:
                node.append(self._build_node(item, depth + 1))
        if event.anchor is not None:
            self._anchors.nodes[event.anchor] = node
        return node

    def _resolve_alias(self, event: Any) -> Node:
        if event.anchor not in self._anchors.nodes:
            raise UndefinedAliasError(event.anchor, _get_line(event))
        node = self._anchors.nodes[event.anchor]
        try:
            self._anchors.budget.charge(estimate_size(node))
        except PostrenderError as error:
            raise YamlError(str(error), _get_line(event)) from None
        return node

    def _build_mapping(self, start_event: Any, depth: int) -> Map:
        mapping: Map = {}
        lines: dict[str, int] = {}
        has_nulls = False
        while type(event := self._next_event()) is not MappingEndEvent:
            key = self._build_node(event, depth)
            value = self._build_node(value_event := self._next_event(), depth)
            if type(key) is not str:
                if key == "<<" and type(key) is PlainScalar:
                    explicit_entries = dict(mapping) if self._anchors.explicit_keys_override else {}
                    _apply_merge_key(mapping, value, _get_line(event))
                    mapping.update(explicit_entries)
                    continue
                key = _convert_key(key, event)
            if self._records_lines:
                if key in lines and not is_equal(mapping[key], value):
                    if self._repeated_keys is None:
                        problem = f"{key!r} is already set on line {{}}, which would be lost; merge the two values"
                        raise YamlError(problem, _get_line(event), lines[key])
                    self._repeated_keys.append((lines, key, _get_line(event), lines[key]))
                lines[key] = event.start_mark.line + 1
            elif value is None and type(value_event) is ScalarEvent and value_event.value in NULLS:
                value, has_nulls = SourceEntry(value_event.value), True
            mapping[key] = value
        if self._records_lines:
            mapping = LocatedMap(mapping)
            mapping.line, mapping.lines = _get_line(start_event), lines
        elif has_nulls:
            mapping = SourceMap(mapping)
            mapping.indent, mapping.item_text = -1, ""
        return mapping


def _remove_placeholders(event: Any) -> Any:
    if type(event) is ScalarEvent:
        event.value = event.value.replace(_PLACEHOLDER, "").replace(_ESCAPED_PLACEHOLDER, "\\")
    return event


def _get_line(event: Any) -> int:
    return int(event.start_mark.line) + 1


def _convert_key(node: Node, event: Any) -> str:
    if isinstance(node, str):
        return node
    if node is None or isinstance(node, (dict, list)):
        raise YamlError("a key must be a string or a number; is a {{ template }} left unrendered?", _get_line(event))
    return PlainScalar(event.value if type(event) is ScalarEvent else str(node))


def _apply_merge_key(mapping: Map, value: Node, line: int) -> None:
    # As in Helm, `<<` overrides the preceding keys, and the first of several mappings takes precedence.
    for source in reversed(value) if isinstance(value, list) else [value]:
        if not isinstance(source, dict):
            raise YamlError("'<<' needs a mapping or a list of mappings", line)
        mapping.update(source)


def _resolve_tagged_scalar(event: Any) -> Node:
    name = event.tag.removeprefix(_STANDARD_TAG)
    if name == "binary":
        try:
            return RawScalar(event.value, a2b_base64(event.value).decode(errors="replace"), "!!binary")
        except ValueError:
            raise YamlError("a !!binary value is not base64", _get_line(event)) from None
    if name not in ("int", "float", "bool", "null", "merge"):
        return Quoted(event.value)
    node = resolve_scalar(event.value)
    if isinstance(get_scalar_value(node), str) and name != "merge":
        raise YamlError(f"the value does not match its tag !!{name}", _get_line(event))
    return node


def parse_all(
    text: str,
    anchors: Anchors | None = None,
    records_lines: bool = False,
    repeated_keys: list[RepeatedKey] | None = None,
) -> list[Node]:
    """Return every document in `text`.

    If `records_lines`, keep line numbers, and reject conflicting duplicate keys or append them to `repeated_keys`.
    """
    documents: list[Node] = _parse_leniently(
        text,
        lambda data, has_placeholders: _TreeBuilder(
            data, has_placeholders, anchors, records_lines, repeated_keys
        ).build_documents(),
    )
    return documents


def parse_file(text: str, source: str, first_line: int = 1, records_lines: bool = False) -> list[Node]:
    """Return the non-empty documents in `text`. Errors name the file `source`."""
    try:
        return [
            document
            for document in parse_all(merge_surrogate_escapes(text), records_lines=records_lines)
            if document is not None
        ]
    except YamlError as error:
        raise error.add_location(source, first_line, is_config=records_lines) from None


def merge_surrogate_escapes(text: str) -> str:
    """Replace each escaped surrogate pair, which YAML does not allow, with its character if `text` is JSON."""
    if not text.startswith(("{", "[")) or "\\ud" not in text.lower():
        return text
    return re.sub(_SURROGATE_PAIR, lambda pair: pair[1] + bytes.fromhex(pair[2] + pair[3]).decode("utf-16-be"), text)


def validate_syntax(text: str, allow_aliases: bool = True) -> None:
    """Raise `YamlError` if libyaml rejects `text`. No tree is built."""
    _parse_leniently(text, lambda data, _: CParser(_ChunkReader(data, allow_aliases)).raw_parse())


class _ChunkReader:
    """A file-like input for libyaml. Encoding a large text at once would add a fifth to the validation time."""

    def __init__(self, text: str, allow_aliases: bool) -> None:
        self._chunks = encode_chunks(text)
        # No token may start with "@", and in any other position "@" is equivalent to "*".
        self._alias_indicator = b"*" if allow_aliases else b"@"

    def read(self, _: int = 0) -> bytes:
        return next(self._chunks, b"").replace(b"*", self._alias_indicator)


def _parse_leniently(text: str, parse: Callable[[str, bool], Any]) -> Any:
    """Call `parse(text, has_placeholders)`, and accept the syntax that Helm accepts and libyaml rejects.

    That syntax is an escaped single quote in a double-quoted string, `{a:}` and `[::, a]`. A second attempt inserts
    placeholder characters there, which `parse` must remove.
    """
    try:
        try:
            return parse(text, False)
        except YAMLError as error:
            if getattr(error, "problem", "") not in ("found unknown escape character", "found unexpected ':'"):
                raise
        text = text.replace("\\'", f"{_ESCAPED_PLACEHOLDER}'")
        text = re.sub(r"""(?<=[^][\s"'{},]):(?=[]},?])""", f":{_PLACEHOLDER}", text)
        return parse(text, True)
    except (YAMLError, UnicodeError) as error:
        raise _convert_error(error, text) from None


def _convert_error(error: Any, text: str) -> YamlError:
    # PyYAML's message can quote the input, which may be a Secret.
    if isinstance(error, UnicodeEncodeError):
        return YamlError(
            "the text is not valid Unicode", text.count("\n", 0, text.index(error.object[error.start])) + 1
        )
    if hasattr(error, "position"):
        line = text.encode().count(b"\n", 0, error.position) + 1
        return YamlError(f"not YAML text: {error.reason} (U+{error.character:04X})", line)
    problem = f"invalid YAML: {error.problem}"
    context_line = (error.context_mark or error.problem_mark).line
    if context_line != error.problem_mark.line:
        problem += f", {error.context} that starts on line {{}}"
    nearby_text = text[max(0, error.problem_mark.index - 1) : error.problem_mark.index + 2]
    if "\t" in nearby_text:
        problem += "; indent with spaces, not tabs"
    elif "```" in text[error.problem_mark.index : error.problem_mark.index + 3]:
        problem += "; remove the Markdown fence"
    elif "\xa0" in text[max(0, error.problem_mark.index - 200) : error.problem_mark.index]:
        problem += "; there is a non-breaking space just before this"
    elif "${" in nearby_text:
        problem += "; quote a ${VARIABLE} that is inside [...] or {...}"
    return YamlError(problem, error.problem_mark.line + 1, context_line + 1)
