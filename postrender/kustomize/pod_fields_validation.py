"""The rules for a row of `podFields` that its schema cannot state."""

import re
lazy from collections.abc import Iterator

from postrender.core.errors import ConfigError, PostrenderError, format_suggestion
from postrender.kustomize.custom_pods import POD_SPEC_FIELDS
from postrender.match.pattern import Pattern
lazy from postrender.config.plan import Entry
lazy from postrender.yamltree.types import Map

_CONTAINER_FIELDS = """args command env envFrom image imagePullPolicy lifecycle livenessProbe ports readinessProbe
    resizePolicy resources restartPolicy restartPolicyRules securityContext startupProbe stdin stdinOnce
    terminationMessagePath terminationMessagePolicy tty volumeDevices volumeMounts workingDir""".split()
_FIELD_NAMES = frozenset(
    (*POD_SPEC_FIELDS, "labels", "annotations", "sidecars", *(f"container.{name}" for name in _CONTAINER_FIELDS))
)
_PATH_PATTERN = r"(\$\.)?[^.\[\]\s$]+(\[\*\])?(\.[^.\[\]\s$]+(\[\*\])?)*"


def validate_row(entry: Entry) -> Map:
    """Return the row in `entry`, or raise PostrenderError for an unknown field, a malformed path or expression."""
    row: Map = entry.value
    try:
        for field in _list_field_names(row):
            name = ".".join(field.split(".")[: 2 if field.startswith("container.") else 1])
            if name not in _FIELD_NAMES:
                hint = format_suggestion(name, _FIELD_NAMES) or (
                    "; expected a field of the pod spec, `labels`, `annotations` or `container.FIELD`"
                )
                raise ConfigError(f"unknown pod field {field!r}{hint}")
        conditions = [item.get("when", {}) for item in (row, *row.get("defaults", ()), *row.get("images", ()))]
        for path in (*_list_paths(row), *(path for condition in conditions for path in condition)):
            if not re.fullmatch(_PATH_PATTERN, path) or path.startswith("/"):
                raise ConfigError(f"invalid path {path!r}; expected keys or `*` joined by dots, as in spec.pools.*.env")
        for path in (*row.get("fields", {}).values(), *row.get("overrideFields", {}).values()):
            if any(segment.isdigit() for segment in path.split(".")):
                raise ConfigError(f"the path {path!r} has a list index; use `*` for the items of a list")
        if "*" in row.get("template", ""):
            raise ConfigError("`template` cannot contain `*`; put the part up to the `*` in `path`")
        for expression in (*row.get("ignore", ()), *(text for condition in conditions for text in condition.values())):
            Pattern(expression)
    except PostrenderError as error:
        raise error.add_context(entry.origin) from None
    return row


def _list_field_names(row: Map) -> Iterator[str]:
    for key in ("fields", "overrideFields", "presets", "unsupported"):
        yield from row.get(key, ())
    for defaults in row.get("defaults", ()):
        yield from defaults["values"]


def _list_paths(row: Map) -> Iterator[str]:
    yield from (row[key] for key in ("path", "template", "fallback") if key in row)
    yield from row.get("required", ())
    for key in ("fields", "overrideFields"):
        yield from row.get(key, {}).values()
    for pair in row.get("inherits", {}).get("paths", {}).items():
        yield from pair
    for image in row.get("images", ()):
        yield from (image["name"], image.get("tag", image["name"]), *image.get("version", ()))
