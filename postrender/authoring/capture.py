"""Capturing an edit: appending entries to a config, and proving that the config then gives the edited objects."""

from collections.abc import Callable

from postrender.authoring.alignment import pair_objects, revert_references
from postrender.authoring.captured_entries import CapturedEntries
from postrender.authoring.config_text import append_items, escape_variables, format_config, set_field
from postrender.authoring.mismatches import create_mismatch_error, find_mismatches
from postrender.authoring.secret_texts import SecretTexts
from postrender.authoring.stages import Stages, find_stages
from postrender.config.discovery import parse_config_text
from postrender.config.raw_config import RawConfig
from postrender.config.settings import Settings
from postrender.core.errors import PostrenderError, warn
from postrender.engine.pipeline import BuildResult, render_stream
from postrender.manifest.resource import Resource
from postrender.manifest.secrets import SecretValues
from postrender.manifest.stream import Stream
from postrender.yamltree.scalars import Quoted
from postrender.yamltree.types import Node

_EMPTY_CONFIG = "patches: []\n"


def capture_config(original: list[Resource], edited: list[Resource], settings: Settings) -> str:
    """Return the text of a guarded config that turns `original` into `edited`."""
    return Capture(Stream(original), settings).append_edits(edited) or _EMPTY_CONFIG


class Capture:
    """The result of the config `config_text` for `manifests`, and the capture of edits to that result.

    `parse_config` parses that text, and later versions of it. With no `config_text`, the result is `manifests`.
    """

    def __init__(
        self,
        manifests: Stream,
        settings: Settings,
        config_text: str = "",
        parse_config: Callable[[str], RawConfig] = lambda text: parse_config_text(text)[0],
    ) -> None:
        self._manifests = manifests
        self._settings = settings.replace(operation="filter")
        self._text = config_text
        self._parse_config = parse_config
        self._config = parse_config(config_text) if config_text else None
        self._fields = self._config.fields if self._config else {}
        self._secret_values = SecretValues()
        self.result = manifests
        if self._config or settings.variables:
            result = self._render(config_text or _EMPTY_CONFIG)
            self.result, self._secret_values = Stream(result.resources), result.secrets

    def append_edits(self, edited: list[Resource]) -> str:
        """Return the config's text with the entries that turn `result` into `edited`, if any are needed."""
        secrets = SecretTexts([*dict.fromkeys(self._manifests.resources + self.result.resources)], self._secret_values)
        try:
            return self._find_verified_text(edited, secrets)
        except PostrenderError as error:
            raise error.redact(secrets.redact_message) from None

    def _find_verified_text(self, edited: list[Resource], secrets: SecretTexts) -> str:
        resources = self.result.resources
        stages = [Stages(item.root, item.root) for item in resources]
        if self._config:
            stages = find_stages(self._manifests, self._config, self._settings)
        pairs = pair_objects(resources, edited, detects_renames=True)
        roots = revert_references(pairs)
        late: set[Resource] = set()
        error = None
        while True:
            entries = CapturedEntries(dict(zip(resources, stages, strict=True)), self._fields, secrets)
            try:
                entries.add_edits({item: roots.get(item, item.root) for item in edited}, pairs, late)
                text, result = self._render_entries(entries.fields)
                if not (mismatches := list(find_mismatches(result, edited))):
                    for warning in entries.warnings:
                        warn("incomplete-result", warning)
                    return text
                failed = {item for item, _ in mismatches if item}
                attempt_error = create_mismatch_error([message for _, message in mismatches])
            except PostrenderError as build_error:
                failed, attempt_error = set(edited), build_error
            # Each attempt gives less pleasant entries than the one before: explicit references to a renamed object,
            # then patches that run later in the build, then a removal and an addition in place of a rename.
            if not failed.isdisjoint(roots):
                roots = {item: root for item, root in roots.items() if item not in failed}
                continue
            error = error or attempt_error
            if self._config and not failed <= late:
                late |= failed
            elif len(unrenamed := pair_objects(resources, edited, detects_renames=False)) < len(pairs):
                pairs, roots, late = unrenamed, {}, set()
            else:
                raise error

    def _render_entries(self, fields: dict[str, list[Node]]) -> tuple[str, list[Resource]]:
        """Return the config's text with the entries in `fields` appended, and the result of that config."""
        has_variables = self._settings.variables is not None or any(
            self._fields.get(field) for field in ("substitute", "substituteFrom")
        )
        entries = {field: _copy_values(items) for field, items in fields.items() if items}
        if not entries:
            return self._text, self.result.resources
        entries = escape_variables(entries) if has_variables else entries
        text = self._text
        for field, items in entries.items() if text else ():
            text = append_items(text, (field,), items)
        text = str(text) or format_config(entries)
        try:
            return text, self._render(text).resources
        except PostrenderError as error:
            if has_variables or all(item.code != "unresolved-variable" for item in error.diagnostics):
                raise
        # In a config without variables, this declares that a placeholder is not a forgotten variable.
        text = str(set_field(text, ("streamVariables",), []))
        return text, self._render(text).resources

    def _render(self, config_text: str) -> BuildResult:
        return render_stream(self._manifests, [self._parse_config(config_text)], self._settings)


def _copy_values(node: Node) -> Node:
    """Return `node` without its comments and layout. A string with `$` is quoted, so that it stays a string."""
    if isinstance(node, dict):
        return {key: _copy_values(value) for key, value in node.items()}
    if isinstance(node, list):
        return list(map(_copy_values, node))
    return (Quoted(node) if "$$" in node or "${" in node else str.__str__(node)) if isinstance(node, str) else node
