"""The report of a server-side dry run: each live object compared with what the API server would store."""

import base64
from collections.abc import Container, Mapping
from dataclasses import dataclass, field

from postrender.cluster.dry_run import Prediction
from postrender.cluster.run_id import remove_run_id
from postrender.cluster.secret_marker import add_secret_marker, has_secret_marker
from postrender.comparison.compare import Comparison
from postrender.comparison.differences import index_by_key
from postrender.comparison.output import formats
from postrender.comparison.public_keys import PublicKeys
from postrender.comparison.report import Report
from postrender.core.errors import escape_control_characters
from postrender.manifest.resource import Resource
from postrender.manifest.secrets import LAST_APPLIED_ANNOTATION
from postrender.yamltree import tree
from postrender.yamltree.scalars import Quoted
from postrender.yamltree.types import Map, Node

_SERVER_METADATA = ("creationTimestamp", "generation", "managedFields", "resourceVersion", "uid")


@dataclass
class DryRunReport(Report):
    unverified: list[tuple[dict[str, str], str]] = field(default_factory=list)
    """The identity of each object for which the outcome is unknown, with the reason."""

    @property
    def has_changes(self) -> bool:
        return bool(self.unverified) or super().has_changes

    def add_unverified(self, comparison: Comparison, entries: list[tuple[Resource, str]]) -> None:
        self.unverified += [(comparison.get_identity(resource), reason) for resource, reason in entries]

    def format_text(self, use_color: bool = False) -> str:
        names_by_reason: dict[str, list[str]] = {}
        for identity, reason in self.unverified:
            name = "/".join(filter(None, (identity["namespace"], identity["name"])))
            names_by_reason.setdefault(reason, []).append(f"    {identity['kind']} {name}".replace("\n", " "))
        sections = [
            line
            for reason, names in names_by_reason.items()
            for line in (
                f"Not fully verified by the API server ({reason}):",
                *map(escape_control_characters, names),
                "",
            )
        ]
        *lines, summary = formats.format_text(self, use_color).removesuffix("\n").split("\n")
        return "\n".join([*lines, *sections, summary, ""])

    def create_records(self) -> list[Map]:
        unverified = [{**identity, "change": "not-verified", "reason": reason} for identity, reason in self.unverified]
        return formats.create_records(self) + unverified


class LiveComparison:
    """The resources before and after `predictions`, without the fields that the API server maintains or defaults."""

    def __init__(self, predictions: list[Prediction]) -> None:
        self.old: list[Resource] = []
        self.new: list[Resource] = []
        self._manifests: dict[Resource, Resource] = {}
        self._new_by_old: dict[Resource, Resource] = {}
        for target, result, previous in predictions:
            if target.live is None:
                self.new.append(target.resource)
                self._manifests[target.resource] = target.resource
                continue
            string_keys = list(tree.get_map(target.body, "stringData") | tree.get_map(previous, "stringData"))
            live = _normalize_body(target.live, target.resource, string_keys)
            if result is None:
                self.old.append(Resource(_remove_defaults(live, target.body, None)))
                continue
            result = _normalize_body(result, target.resource, string_keys)
            before, after = _remove_defaults(live, previous, result, True), _remove_defaults(result, target.body, live)
            # If nothing else differs, the difference is from an admission webhook or from a manual edit.
            bodies = (live, result) if before == after else (before, after)
            old, new = (Resource(_copy_quoting(body, target.resource.root)) for body in bodies)
            self.old.append(old)
            self.new.append(new)
            self._manifests[new] = target.resource
            if not has_secret_marker(target.live):
                self._new_by_old[old] = new

    @property
    def manifests(self) -> list[Resource]:
        """The resources from which `new` was made."""
        return list(self._manifests.values())

    def map_new_to_canaries(self, canaries: Mapping[Resource, Resource]) -> dict[Resource, Resource]:
        """Return the canary of each of `new`, given the `canaries` of the manifests."""
        return {
            new: canary if new is manifest else Resource(_insert_canaries(new.root, manifest.root, canary.root))
            for new, manifest in self._manifests.items()
            if (canary := canaries.get(manifest))
        }

    def map_old_to_public_keys(
        self, canaries: Mapping[Resource, Resource], mapping_keys: Container[str]
    ) -> dict[Resource, PublicKeys]:
        """Return the keys that may be shown of each of `old` that is not in `canaries`.

        A key that the new objects lack may be an earlier value of a Secret, as an Ingress rule's host often is.
        `mapping_keys` are known not to be one.
        """
        public_roots = [add_secret_marker({}), *(canaries.get(new, new).root for new in self.new)]
        public_keys = PublicKeys(public_roots, mapping_keys)
        return {old: public_keys for old in self.old if old not in canaries}

    def map_old_to_retained_fields(self) -> dict[Resource, Resource]:
        """Return canaries for `old` with which a changed value is shown, and a removed value is redacted.

        An object that has the marker of a Secret's value gets no canary, so all of its values are redacted.
        """
        return {old: Resource(_remove_defaults(old.root, None, new.root)) for old, new in self._new_by_old.items()}


def _normalize_body(body: Map, manifest: Resource, string_keys: list[str]) -> Map:
    """Return `body` without the server's fields, and with the namespace and `stringData` as `manifest` has them."""
    body = remove_run_id(body)
    metadata = tree.remove_keys(body["metadata"], *_SERVER_METADATA, *(() if manifest.id.namespace else ("namespace",)))
    if "annotations" in metadata:
        metadata["annotations"] = tree.remove_keys(tree.get_map(metadata, "annotations"), LAST_APPLIED_ANNOTATION)
    result = {**tree.remove_keys(body, "status"), "metadata": metadata}
    if manifest.kind == "Secret" and string_keys:
        data = tree.get_map(body, "data")
        decoded = {
            key: base64.b64decode(data[key] or "").decode(errors="replace") for key in string_keys if key in data
        }
        result["stringData"] = decoded | tree.get_map(body, "stringData")
        result["data"] = tree.remove_keys(data, *string_keys)
    return result


def _pair_items(items: list[Node], other: Node) -> list[Node]:
    """Return the item of the list `other` that corresponds to each of `items`, or None where there is none."""
    others = tree.get_list(other)
    if indexes := index_by_key(items, others):
        return [others[indexes[1][key]] if key in indexes[1] else None for key in indexes[0]]
    return [others[index] if index < len(others) else None for index in range(len(items))]


def _remove_defaults(node: Node, manifest: Node, counterpart: Node, keeps_removed: bool = False) -> Node:
    """Return `node` with only the fields that `manifest` or `counterpart`, its other version, has too.

    With `keeps_removed`, a field that is missing from a mapping of `counterpart` is kept, as it is being removed.
    """
    if keeps_removed and manifest is None and counterpart is None:
        return node
    if isinstance(node, dict):
        declared, other = tree.get_map(manifest), tree.get_map(counterpart)
        return {
            key: _remove_defaults(value, declared.get(key), other.get(key), keeps_removed)
            for key, value in node.items()
            if key in declared or key in other or (keeps_removed and counterpart is not None)
        }
    if isinstance(node, list):
        triples = zip(node, _pair_items(node, manifest), _pair_items(node, counterpart), strict=True)
        return [
            item
            if declared is None and other is None and manifest is not None
            else _remove_defaults(item, declared, other, keeps_removed)
            for item, declared, other in triples
        ]
    return node


def _copy_quoting(node: Node, manifest: Node) -> Node:
    """Return `node` with quotes on each string that `manifest` quotes, so that the report prints both alike."""
    if isinstance(node, dict) and isinstance(manifest, dict):
        return {key: _copy_quoting(value, manifest.get(key)) for key, value in node.items()}
    if isinstance(node, list) and isinstance(manifest, list):
        return list(map(_copy_quoting, node, _pair_items(node, manifest), strict=True))
    return Quoted(node) if isinstance(node, str) and isinstance(manifest, Quoted) else node


def _insert_canaries(node: Node, manifest: Node, canary: Node) -> Node:
    """Return `node`, which was made from `manifest`, with the values of `canary` wherever those two differ."""
    if tree.is_equal(manifest, canary):
        return node
    if isinstance(node, dict) and isinstance(manifest, dict) and isinstance(canary, dict):
        public = {key: value for key, value in node.items() if key not in manifest and key not in canary}
        shared = {key: _insert_canaries(node[key], manifest.get(key), canary[key]) for key in node if key in canary}
        return public | {key: value for key, value in canary.items() if key not in manifest} | shared
    are_lists = all(isinstance(item, list) for item in (node, manifest, canary))
    if are_lists and len(node) == len(manifest) == len(canary) and _pair_items(node, manifest) == manifest:
        return list(map(_insert_canaries, node, manifest, canary, strict=True))
    return canary
