"""The config entries for the differences between a result and its edited version."""

import re
from collections.abc import Container

from postrender.authoring.patch_builder import PatchBuilder
from postrender.authoring.secret_texts import SecretTexts
from postrender.authoring.stages import Stages, create_patch_transformer, rebase_edit
from postrender.core.errors import InputError, PostrenderError
from postrender.manifest.resource import Resource
from postrender.match.selector import Selector
from postrender.patch.stable_path import contains_text
from postrender.yamltree import tree
from postrender.yamltree.types import Map, Node
lazy from postrender.authoring.image_entries import extract_image_entries

_HOOK = "helm.sh/hook"


class CapturedEntries:
    """The entries to append to a config that has `config_fields`, and whose result has the objects in `stages`."""

    def __init__(self, stages: dict[Resource, Stages], config_fields: Map, secrets: SecretTexts) -> None:
        self._stages = stages
        self._config_fields = config_fields
        self._secrets = secrets
        self._namesakes: dict[tuple[str, str], list[Resource]] = {}
        self.fields: dict[str, list[Node]] = {"resources": [], "patches": [], "images": [], "transformers": []}
        self.warnings: list[str] = []

    def add_edits(
        self, edited: dict[Resource, Map], pairs: dict[Resource, Resource], late: Container[Resource]
    ) -> None:
        """Add the entries that give the trees in `edited`. `pairs` maps its keys, unless new, to the result's objects.

        The objects in `late` are changed by `transformers`, as are those whose edits a later field would undo.
        """
        additions = [self._remove_affixes(root) for item, root in edited.items() if item not in pairs]
        for root in (*(root for stages in self._stages.values() for root in stages), *additions):
            resource = Resource(root)
            self._namesakes.setdefault((resource.kind, resource.id.name), []).append(resource)
        for root in additions:
            self._add_object(root)
        retained = set(pairs.values())
        for resource, stages in self._stages.items():
            if resource not in retained:
                self.fields["patches"].append({**self._select(stages.after_patches), "patch": {"$patch": "delete"}})
        old_roots = [self._stages[resource].after_transformers for resource in pairs.values()]
        roots = [
            rebase_edit(old, resource.root, edited[item], [])
            for old, (item, resource) in zip(old_roots, pairs.items(), strict=True)
        ]
        self.fields["images"], roots = extract_image_entries(
            [*zip(old_roots, roots, strict=True), *(({}, root) for root in additions)]
        )
        for entry in self.fields["images"]:
            self._validate_public(entry, "an image")
        for (item, resource), root in zip(pairs.items(), roots, strict=False):
            try:
                self._add_patches(self._stages[resource], root, item in late)
            except PostrenderError as error:
                raise error.add_context(resource) from None

    def _remove_affixes(self, root: Map) -> Map:
        """Return the new or renamed object `root` without the name prefix and suffix that the config adds to it."""
        prefix, suffix = (tree.get_text(self._config_fields, field) for field in ("namePrefix", "nameSuffix"))
        name = tree.get_text(root, "metadata", "name")
        return (
            tree.set_path(root, ("metadata", "name"), name.removeprefix(prefix).removesuffix(suffix)) if name else root
        )

    def _add_object(self, root: Map) -> None:
        resource = Resource(root)
        self._validate_public(root, str(resource))
        self.fields["resources"].append(root)
        if resource.kind == "Secret":
            self._warn_about_secret(resource)

    def _add_patches(self, stages: Stages, edited: Map, is_late: bool) -> None:
        """Add the entries that turn `stages.after_transformers` into `edited`."""
        if edited is stages.after_transformers:
            return
        conflicts: list[str] = []
        old, new = stages.after_patches, rebase_edit(*stages, edited, conflicts)
        if tree.get(edited, "metadata", "name") != tree.get(stages.after_transformers, "metadata", "name"):
            new = self._remove_affixes(new)
        if is_late := is_late or bool(conflicts):
            old, new = stages.after_transformers, edited
        builder, resource = PatchBuilder(old, self._secrets.may_be_in), Resource(old)
        builder.add_changes(old, new)
        for patch in filter(lambda patch: patch.operations, builder.patches):
            for operation in patch.operations:
                self._validate_public(operation.get("value"), operation["path"])
            entry = self._select(patch.root)
            entry |= (
                {"expect": [item.to_condition() for item in patch.expectations.values()]} if patch.expectations else {}
            )
            entry["patch"] = patch.operations
            if is_late:
                number = len(tree.get_list(self._config_fields, "transformers")) + len(self.fields["transformers"]) + 1
                self.fields["transformers"].append(create_patch_transformer(entry, f"edit-{number}"))
            else:
                self.fields["patches"].append(entry)
        if builder.writes_secret:
            self._warn_about_secret(resource)
        self.warnings += [
            f"{resource}: {path} has an index that is not guarded, because only a Secret's value identifies its item"
            for path in builder.unguarded_paths
        ]

    def _select(self, root: Map) -> Map:
        """Return the `target` and the `when` with the fewest fields that select only the object `root`."""
        resource = Resource(root)
        resource_id, hook = resource.id, tree.get_text(resource.annotations, _HOOK)
        target = {"kind": resource.kind} | ({"name": _escape_name(resource_id.name)} if resource_id.name else {})
        others = self._namesakes.get((resource.kind, resource_id.name), [])
        for field, value in (
            ("namespace", resource_id.scope),
            ("group", resource_id.group),
            ("version", resource_id.version),
            ("annotationSelector", _HOOK if hook else f"!{_HOOK}"),
            ("hook", hook.partition(",")[0].strip()),
        ):
            matches = list(filter(Selector({field: value}).matches, others)) if len(others) > 2 else others
            if len(matches) < len(others):
                target[field], others = value, matches
        name_prefix = "" if resource_id.name else tree.get_text(root, "metadata", "generateName")
        return {"target": target} | ({"when": [{"metadata.generateName": name_prefix}]} if name_prefix else {})

    def _validate_public(self, node: Node, label: str) -> None:
        if contains_text(node, self._secrets.is_in):
            raise InputError(
                f"{label}: the edit contains a value of a Secret in the input, which must not go into a config; "
                "refer to the Secret, or copy the value with `replacements`"
            )

    def _warn_about_secret(self, resource: Resource) -> None:
        self.warnings.append(f"{resource}: the config now has the value that you entered; replace it with a variable")


def _escape_name(name: str) -> str:
    """Return the regular expression for `name`. A dot stays as it is, for readability."""
    return re.sub(r"[\\+*?()|\[\]{}^$]", r"\\\g<0>", name)
