"""The live values for `preserve`. They are copied at the end of a run, when each object has its final name."""

from collections.abc import Iterator

from postrender.concurrency.build_lock import run_without_build_lock
from postrender.config.settings import Settings
from postrender.core.diagnostics import Diagnostic, ObjectIdentity
from postrender.core.errors import ConfigError, PostrenderError, format_suggestion
from postrender.core.origin import Origin
from postrender.manifest.credentials import is_credential_name, is_distinctive
from postrender.manifest.object_lookup import raise_if_encrypted
from postrender.manifest.preserve_rule import PreserveRule
from postrender.manifest.resource import Resource
from postrender.manifest.secrets import SecretValues, decode_secret_value, iter_whole_encodings
from postrender.manifest.short_secrets import MIN_SUBSTRING_LENGTH, ShortSecrets
from postrender.patch.live_values import LiveValueCopy
from postrender.yamltree import tree
from postrender.yamltree.paths import format_path
from postrender.yamltree.types import Map, Node, Path

type _Replacement = tuple[Origin, Resource, str]
"""A `preserve` entry, and the Secret and the key whose value it replaced."""


def preserve_live_values(resources: list[Resource], settings: Settings) -> None:
    """Copy the live values into those of `resources` that a `preserve` entry selected."""
    targets = [resource for resource in resources if resource.preserved_by]
    is_inventory = settings.allow_incomplete_lock and not settings.use_canaries and not settings.live_objects
    if settings.operation == "delete" or is_inventory:
        return
    found_paths: set[tuple[Origin, str]] = set()
    replacements: dict[str, _Replacement] = {}
    live_roots = _read_live_objects(targets, settings)
    for resource in targets:
        live_root = live_roots.get(resource)
        for rule in resource.preserved_by:
            for path, segments in rule.segments_by_path.items():
                copy = LiveValueCopy(segments, settings.use_canaries)
                try:
                    if live_root:
                        raise_if_encrypted(live_root, "the live object")
                    resource.update(copy.apply(resource.root, live_root), rule.origin)
                except PostrenderError as error:
                    raise error.add_context(resource).add_context(rule.origin) from None
                if copy.is_found:
                    found_paths.add((rule.origin, path))
                replacements |= {value: (rule.origin, resource, key) for key, value in copy.replaced_values}
    if not settings.allow_unmatched and (errors := list(_find_unmatched_paths(targets, found_paths))):
        raise PostrenderError.from_diagnostics(errors)
    if not settings.use_canaries and (errors := list(_find_stale_copies(resources, replacements))):
        raise PostrenderError.from_diagnostics(errors)


def _read_live_objects(targets: list[Resource], settings: Settings) -> dict[Resource, Map]:
    origin = targets[0].preserved_by[0].origin
    if (source := settings.live_objects) is None:
        raise ConfigError(
            "`preserve` needs the live objects: read them with --from-cluster, or give their files with --objects"
        ).add_context(origin)
    try:
        return run_without_build_lock(lambda: source(targets))
    except PostrenderError as error:
        # A new error, because a `ProgramError` has the objects that kubectl printed before it failed.
        failure = PostrenderError.from_diagnostics(error.diagnostics)
        raise failure.add_context("cannot read the live objects").add_context(origin) from None


def _find_unmatched_paths(targets: list[Resource], found_paths: set[tuple[Origin, str]]) -> Iterator[Diagnostic]:
    """Yield an error for each path that no selected object has. If it is misspelled, the value would be replaced."""
    targets_by_origin: dict[Origin, tuple[PreserveRule, list[Resource]]] = {}
    for resource in targets:
        for rule in resource.preserved_by:
            targets_by_origin.setdefault(rule.origin, (rule, []))[1].append(resource)
    for origin, (rule, resources) in targets_by_origin.items():
        for path, segments in rule.segments_by_path.items():
            if not rule.optional and (origin, path) not in found_paths:
                candidates = [item for resource in resources for item in _list_nearest_paths(resource.root, segments)]
                advice = format_suggestion(path, candidates) or "; correct it, or set `optional: true`"
                message = f"no selected object has this path, in the input or live{advice}"
                yield Diagnostic("error", "unmatched-entry", message, origin, path=path)


def _list_nearest_paths(root: Map, segments: list[str]) -> list[str]:
    """Return the paths of the keys in the deepest mapping of `root` that `segments` reach."""
    length = 0
    while length < len(segments) - 1 and isinstance(tree.get(root, *segments[: length + 1]), dict):
        length += 1
    return [format_path((*segments[:length], key)) for key in tree.get_map(root, *segments[:length])]


def _find_stale_copies(resources: list[Resource], replacements: dict[str, _Replacement]) -> Iterator[Diagnostic]:
    """Yield an error for each path that has a Secret's value which `preserve` replaced, as the two would differ."""
    keys_by_value = {value: key for value, (origin, _, key) in replacements.items() if origin.validate}
    finder = _CopyFinder(keys_by_value, resources)
    for resource in resources if keys_by_value else ():
        # A CRD's schema has no copies, but its conversion webhook has a CA bundle.
        start = ("spec", "conversion") if resource.kind == "CustomResourceDefinition" else ()
        for path, text in _iter_texts(tree.get_path(resource.root, start), start):
            if not (value := finder.find_value(text)):
                continue
            origin, secret, key = replacements[value]
            message = (
                f"this has the rendered value of the key {key} in {secret}, which keeps a different live value; "
                "preserve this path too, or set `validate: false` on the entry"
            )
            identity = ObjectIdentity.from_resource(resource)
            yield Diagnostic("error", "validation-failed", message, origin, identity, format_path(path))


class _CopyFinder:
    """A search for the values in `keys_by_value`, each of which a Secret in `resources` had under that key."""

    def __init__(self, keys_by_value: dict[str, str], resources: list[Resource]) -> None:
        # Whitespace is ignored, as a chart may indent a value or wrap its base64.
        self._values_by_encoding = {
            _remove_whitespace(encoding): value
            for value in keys_by_value
            if len(_remove_whitespace(value)) >= MIN_SUBSTRING_LENGTH
            for encoding in iter_whole_encodings(value)
        }
        self._index = SecretValues()
        self._index.add(list(self._values_by_encoding))
        # A short word that is no credential, such as a user's name, occurs elsewhere by chance.
        self._short_values = {
            value.strip(): value
            for value, key in keys_by_value.items()
            if is_credential_name(key, is_in_secret=True) or is_distinctive(value.strip())
        }
        self._short_secrets = ShortSecrets(self._short_values, resources)

    def find_value(self, text: str) -> str:
        """Return a value of which `text` contains a whole copy, or an empty string."""
        if short_values := self._short_secrets.find_values(text):
            return self._short_values[short_values[0]]
        text = _remove_whitespace(text)
        if self._index.redact_text(text) is text:
            return ""
        return next((value for encoding, value in self._values_by_encoding.items() if encoding in text), "")


def _remove_whitespace(text: str) -> str:
    return "".join(text.split())


def _iter_texts(node: Node, path: Path) -> Iterator[tuple[Path, str]]:
    """Yield each string below `node`, with a Secret's data decoded. Names and labels are omitted."""
    if isinstance(node, str):
        yield path, node
    elif isinstance(node, list):
        for index, item in enumerate(node):
            yield from _iter_texts(item, (*path, index))
    elif isinstance(node, dict):
        for key in node:
            if not path and key == "data" and node.get("kind") == "Secret":
                yield from (((key, name), decode_secret_value(item)) for name, item in tree.get_map(node, key).items())
            elif key not in ("name", "labels", "matchLabels"):
                yield from _iter_texts(node[key], (*path, key))
