"""Redacting the values in a report that came from a Secret, by their paths and by their text."""

from collections.abc import Callable, Collection, Container, Iterable, Mapping

from postrender.comparison.differences import Difference, PathResolver
from postrender.comparison.pairing import get_unhashed_name, pair_renders
from postrender.comparison.secret_scan import scan_resources
from postrender.comparison.sensitive_lookup import SensitiveLookup
from postrender.core.errors import PostrenderError, warn
from postrender.image.occurrences import Span
from postrender.manifest import credentials
from postrender.manifest.resource import Resource
from postrender.manifest.secrets import MIN_REDACTED_LENGTH, REDACTED, SecretValues
from postrender.manifest.short_secrets import MIN_SUBSTRING_LENGTH, ShortSecrets
from postrender.yamltree import tree
from postrender.yamltree.paths import ItemKey
from postrender.yamltree.types import Map, Node, Path

ALL_REDACTED_WARNING = "all values are redacted, as those from a Secret cannot be identified; --show-secrets shows them"


class Redactor:
    """The redaction of a report's identities, paths, values and images.

    The canary of a resource is the same resource, rendered with canary values in place of the Secrets' values.
    A value is shown only if the canary has it too, so every value of a resource without a canary is redacted.
    The values in `secrets` are also redacted wherever their text occurs.
    """

    def __init__(
        self,
        secrets: SecretValues,
        resources: Collection[Resource],
        canaries: Mapping[Resource, Resource],
        public_keys: Mapping[Resource, Container[str]] | None = None,
        worker_count: int = 1,
    ) -> None:
        """Collect `secrets` and the values of the Secrets in `resources`. `canaries` maps a resource to its canary.

        `public_keys` has the only keys that may be shown of each resource whose Secrets are not in `secrets`.
        `worker_count` > 1 permits forking.
        """
        self._public_keys = public_keys or {}
        self._secrets = SecretValues()
        self._secrets.update(secrets)
        self._secret_key_names = SecretValues()
        self._secret_key_names.add(list(secrets.keys))
        self._canaries = canaries
        self._path_resolver = PathResolver()
        self._lookups: dict[Resource | None, SensitiveLookup] = {None: SensitiveLookup({}, ())}
        secret_entries, inline_credentials = scan_resources(resources, worker_count)
        passwords = [value for key, value in secret_entries if credentials.is_credential_name(key, True)]
        for _, text in secret_entries:
            passwords += [text[start:end] for _, start, end in credentials.find_assignments(text)]
        passwords = [value.strip() for value in (*passwords, *inline_credentials)]
        secret_data = [value for _, value in secret_entries]
        self._secret_values = {*secrets.get_values(), *map(str.strip, secret_data), *passwords}
        self._secrets.add(secret_data, MIN_SUBSTRING_LENGTH)
        # A password that may be an ordinary word is searched for as a whole word, and in the form of MySQL's option.
        self._secrets.add(
            [
                value if credentials.is_distinctive(value) else f"-p{value}"
                for value in passwords
                if len(value) >= MIN_REDACTED_LENGTH and not credentials.is_placeholder(value)
            ]
        )
        self._short_passwords = ShortSecrets(passwords, resources)

    def get_canary(self, resource: Resource) -> Resource | None:
        return self._canaries.get(resource)

    def redact_text(self, text: str) -> str:
        return self._short_passwords.redact_text(self._secrets.redact_text(text))

    def redact_identity(self, resource: Resource, identity: dict[str, str]) -> dict[str, str]:
        """Return `identity`, the kind, namespace and name of `resource`, with any part from a Secret redacted."""
        redacted = {key: self._secrets.redact_text(text) for key, text in identity.items()}
        if canary := self.get_canary(resource):
            for key in ("kind", "namespace", "name"):
                if getattr(resource.id, key) != getattr(canary.id, key):
                    is_hashed = key == "name" and get_unhashed_name(resource) == get_unhashed_name(canary) != ""
                    redacted[key] = (
                        f"{self.redact_text(get_unhashed_name(resource))}-{REDACTED}" if is_hashed else REDACTED
                    )
        else:
            redacted |= {key: self._secret_key_names.redact_text(redacted[key]) for key in ("namespace", "name")}
        return redacted

    def redact_difference(self, before: Resource | None, after: Resource, difference: Difference) -> Difference:
        """Return `difference` between `before` and `after`, with its path and values redacted."""
        path, new_canary_node = self._redact_path(difference.path, before if difference.change == "removed" else after)
        if difference.change == "reordered":
            orders = (
                self._redact_item_keys(difference.path, resource, names)
                for resource, names in ((before, difference.old), (after, difference.new))
            )
            return Difference(path, difference.change, *orders)
        key = _get_nearest_key(difference.path)
        new = self._redact_node(difference.new, new_canary_node, key, self._get_lookup(after))
        # An old resource that is its own canary has no value from a Secret, wherever a list's items have moved.
        old_canary_node = (
            difference.old
            if before and self.get_canary(before) is before
            else self._redact_path(difference.path, before)[1]
        )
        old = self._redact_node(difference.old, old_canary_node, key, self._get_lookup(before))
        is_partly_redacted = all(
            isinstance(value, str) and REDACTED in value and value != REDACTED for value in (old, new)
        )
        if difference.change == "changed" and not tree.is_equal(new, difference.new):
            # The value that a secret replaced is probably the previous secret.
            old = old if is_partly_redacted and self._has_redacted_text(before, key, difference.old) else REDACTED
        elif difference.change == "changed" and after.kind == "HelmRelease" and self._is_secret_value(difference.old):
            new = REDACTED  # If the new render failed, no Secret shows that the chart treats this value as a secret.
        elif (
            difference.change == "changed"
            and isinstance(difference.old, str)
            and "\n" in tree.get_text(new)
            and old is REDACTED
        ):
            visible_lines = set(new.split("\n"))
            old = "\n".join(line if line in visible_lines else REDACTED for line in difference.old.split("\n"))
        return Difference(path, difference.change, old, new)

    def redact_state(self, resource: Resource, root: Map, public_root: Map) -> Map:
        """Return `root`, a tree that `resource` had during a build, with only the values that `public_root` has too."""
        state = Resource(root)
        state.original, state.history = resource.original, resource.history
        redacted: Map = self._redact_node(root, public_root, "", self._get_lookup(state))
        return redacted

    def redact_image(self, resource: Resource, image: str, spans: Iterable[Span]) -> str:
        """Return `image` redacted, entirely if one of its `spans` in `resource` is part of a sensitive value."""
        lookup = self._get_lookup(resource)
        for span in spans:
            text = tree.get_text(tree.get_path(resource.root, span.path))
            redaction = lookup.find_redaction(_get_nearest_key(span.path), text)
            if redaction and span.text not in redaction.replacement:
                return REDACTED
        return self.redact_text(image)

    def _get_lookup(self, resource: Resource | None) -> SensitiveLookup:
        """Return the lookup for `resource`, which counts as a Secret if it was one at any build step."""
        if resource and resource not in self._lookups:
            states = (resource.original, *(root for _, root in resource.history))
            was_secret = any(root.get("kind") == "Secret" for root in states)
            root = tree.set_item(resource.root, "kind", "Secret") if was_secret else resource.root
            self._lookups[resource] = SensitiveLookup(root, self._secret_values, self._public_keys.get(resource))
        return self._lookups[resource]

    def _has_redacted_text(self, resource: Resource | None, key: str, node: Node) -> bool:
        return self._get_lookup(resource).find_redaction(key, tree.get_text(node)) is not None

    def _is_secret_value(self, node: Node) -> bool:
        return self.redact_text(tree.get_text(node)) == REDACTED

    def _redact_item_keys(self, path: Path, resource: Resource | None, names: list[str]) -> list[str]:
        return [str(self._redact_path((*path, name), resource)[0][-1]) for name in names]

    def _redact_node(self, node: Node, canary_node: Node, key: str, sensitive: SensitiveLookup) -> Node:
        """Return `node` redacted where it differs from `canary_node`. `key` is the nearest key above `node`."""
        if isinstance(node, dict):
            canary_children = tree.get_map(canary_node)
            secret_keys = self._find_secret_keys(node, canary_children)
            mapping = {}
            for name, value in node.items():
                is_secret_key = name in secret_keys or sensitive.is_sensitive_key(key, name)
                redacted_name = REDACTED if is_secret_key else self.redact_text(name)
                mapping[redacted_name] = self._redact_node(value, canary_children.get(name), name, sensitive)
            return mapping
        if isinstance(node, list):
            canary_items = tree.get_list(canary_node)
            return [
                self._redact_node(item, canary_items[index] if index < len(canary_items) else None, key, sensitive)
                for index, item in enumerate(node)
            ]
        if node is None:
            return None
        if not tree.is_equal(node, canary_node):
            return REDACTED
        text = tree.get_text(node)
        redaction = sensitive.find_redaction(key, text)
        redacted = self.redact_text(redaction.replacement if redaction else text)
        return REDACTED if redacted == REDACTED else node if redacted == text else redacted

    def _redact_path(self, path: Path, resource: Resource | None) -> tuple[Path, Node]:
        """Return `path` with its keys redacted, and the node at `path` in the canary of `resource`."""
        canary = resource and self.get_canary(resource)
        node = resource.root if resource else None
        canary_node = canary.root if canary else None
        segments: list[str | int] = []
        sensitive = self._get_lookup(resource)
        key = ""
        for segment in path:
            if isinstance(segment, int):
                segments.append(segment)
            elif sensitive.is_sensitive_key(key, segment) or (
                node is not canary_node and self._is_secret_key(segment, node, canary_node)
            ):
                segments.append(ItemKey(REDACTED, segment.field) if isinstance(segment, ItemKey) else REDACTED)
            elif isinstance(segment, ItemKey):
                redaction = sensitive.find_redaction(segment.field, segment)
                text = self.redact_text(redaction.replacement if redaction else segment)
                segments.append(ItemKey(text, segment.field))
            else:
                segments.append(self.redact_text(segment))
            key = key if isinstance(segment, int | ItemKey) else segment
            child = self._path_resolver.get_child(node, segment)
            node, canary_node = (
                child,
                child if canary_node is node else self._path_resolver.get_child(canary_node, segment),
            )
        return tuple(segments), canary_node

    def _is_secret_key(self, key: str, node: Node, canary_node: Node) -> bool:
        children, canary_children = (self._path_resolver.get_children(parent, key) for parent in (node, canary_node))
        return (
            key in children and key not in canary_children and key in self._find_secret_keys(children, canary_children)
        )

    def _find_secret_keys(self, mapping: Map, canary_mapping: Map) -> set[str]:
        """Return the keys that only `mapping` has, if `canary_mapping` has others instead or a Secret has them."""
        keys = mapping.keys() - canary_mapping.keys()
        return keys if canary_mapping.keys() - mapping.keys() else set(filter(self._secret_key_names.is_in_text, keys))


def _get_nearest_key(path: Path) -> str:
    return next(
        (segment for segment in reversed(path) if isinstance(segment, str) and not isinstance(segment, ItemKey)), ""
    )


def map_to_self(resources: Iterable[Resource]) -> dict[Resource, Resource]:
    """Return the canaries of `resources` that use no Secret's value: each resource is its own canary."""
    return {resource: resource for resource in resources}


def render_canary_resources(
    resources: list[Resource], render_with_canaries: Callable[[], list[Resource]]
) -> dict[Resource, Resource]:
    """Map `resources` to their canaries in the result of `render_with_canaries`. If that fails, warn and map none."""
    try:
        return pair_renders(resources, render_with_canaries())
    except PostrenderError:
        warn("incomplete-result", ALL_REDACTED_WARNING)
        return {}
