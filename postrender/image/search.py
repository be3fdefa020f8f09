"""The traversal that finds and classifies every image reference in an object."""

import re
lazy from collections.abc import Iterable, Iterator

from postrender.image import classifier, reference
from postrender.image.classifier import (
    AMBIGUOUS,
    CONFIRMED,
    IMAGE_LIST,
    IMAGE_RELATED,
    NOT_IMAGE,
    SECRET,
    SINGLE_IMAGE,
    UNRELATED,
)
from postrender.image.containers import find_container_images
from postrender.image.occurrences import ImageOccurrence, Span, SplitImageOccurrence
from postrender.image.siblings import Setting, find_sibling_images, is_reference_part, may_name_repository
from postrender.image.source_filter import SourceFilter
from postrender.manifest.pods import is_policy
from postrender.yamltree import tree
from postrender.yamltree.scalar_spans import parse_scalar_spans
lazy from postrender.image.ini_spans import parse_ini_spans
lazy from postrender.image.secret_keys import find_secret_images
lazy from postrender.yamltree.types import Map, Node, Path

# Knative's `_example` is documentation, and its webhook rejects changes to that key.
SKIPPED_KEYS = frozenset(("_example", "binaryData", "labels", "matchLabels", "openAPIV3Schema", "selector", "status"))
_IMAGE_KEY_PATTERN = r"""(?:im(?:age|g)[\w.-]*|hub|registry|repo(?:sitory)?)["']? *[:=]"""
_SOURCE_NAME = re.compile(r"re(?:gistry|po(?:sitory)?(?![\w.-]))")
_MAX_EMBEDDING_DEPTH = 4


def find_occurrences(root: Map, configured_images: Iterable[tuple[Path, str]] = ()) -> list[ImageOccurrence]:
    """Return the images in `root`. `configured_images` has the path and value of each user-declared image field."""
    # A schema only describes images.
    if root.get("kind") == "CustomResourceDefinition":
        return []
    if root.get("kind") == "Secret":
        return find_secret_images(root, ())
    is_custom_resource = "." in tree.get_text(root, "apiVersion").partition("/")[0]
    occurrences = _ImageSearch(None, is_custom_resource, 0).search_document(root, (), configured_images)
    if is_policy(root):
        # A policy's images are mostly patterns that match the images of other objects.
        occurrences = [
            occurrence for occurrence in occurrences if classifier.classify_reference(occurrence.image, SINGLE_IMAGE)
        ]
        for occurrence in occurrences:
            if occurrence.classification != SECRET:
                occurrence.classification, occurrence.is_container = AMBIGUOUS, False
    return occurrences


def _may_contain_image(text: str) -> bool:
    lowercase = text.lower()
    return (
        tree.may_contain(lowercase, "image")
        or "img" in lowercase
        or ("hub" in lowercase and re.search(r"hub(?![\w.-])", lowercase) is not None)
        or _SOURCE_NAME.search(lowercase) is not None
        or classifier.has_tagged_reference(text)
    )


def _get_setting_name(item: Node) -> str:
    """Return the name of the list item `item` if it is an option or a variable with a value, and otherwise ""."""
    if isinstance(item, str):
        return item.partition("=")[0] if item.startswith("-") else ""
    return tree.get_text(item, "name") if isinstance(item, dict) and "value" in item else ""


def _parse_embedded_documents(text: str) -> list[Node]:
    """Return the YAML, JSON, TOML or INI documents in `text`, or [] if they cannot contain an image."""
    if not classifier.has_tagged_reference(text) and not re.search(_IMAGE_KEY_PATTERN, text.lower()):
        return []
    may_be_yaml = "\n" in text or text.lstrip("\ufeff ").startswith(("{", "[")) or ": " in text
    documents = parse_scalar_spans(text) if may_be_yaml else []
    return documents or (parse_ini_spans(text) if "=" in text and ("\n" in text or " = " in text) else [])


class _ImageSearch:
    def __init__(self, embedding_path: Path | None, is_custom_resource: bool, depth: int) -> None:
        """Create a search. For an embedded document, `embedding_path` is the path of the field that contains it."""
        self._embedding_path = embedding_path
        self._is_custom_resource = is_custom_resource
        self._depth = depth
        self._source_filter = SourceFilter(None, ())

    def search_document(
        self, root: Node, path: Path, configured_images: Iterable[tuple[Path, str]] = ()
    ) -> list[ImageOccurrence]:
        declared = {}
        for is_container, images in (
            (False, configured_images),
            (True, find_container_images(root) if tree.get_map(root) else ()),
        ):
            for image_path, image in images:
                # `auto` is a placeholder that a webhook replaces.
                if image != "auto" and reference.is_valid_reference(reference.split_reference(image)[0]):
                    full_path = (*path, *image_path)
                    declared[full_path] = ImageOccurrence(
                        full_path, self._create_span(full_path, image), CONFIRMED, is_container
                    )
        self._source_filter = SourceFilter(root, declared.values() if self._depth == 0 else ())
        # Every value of a ConfigMap such as `csi-images` counts as image-related.
        is_image_table = tree.get(root, "kind") == "ConfigMap" and "image" in tree.get_text(root, "metadata", "name")
        detected = self._search_node(root, path, IMAGE_RELATED if is_image_table else UNRELATED)
        return [*declared.values(), *(occurrence for occurrence in detected if occurrence.path not in declared)]

    def _create_span(self, path: Path, value: Node, start: int = 0, end: int | None = None) -> Span:
        return Span(self._embedding_path or path, value, start, end)

    def _search_node(self, node: Node, path: Path, name_class: int) -> Iterator[ImageOccurrence]:
        if isinstance(node, str):
            yield from self._search_string(node, path, name_class)
        elif isinstance(node, dict) and node.get("kind") == "Secret" and ("data" in node or "stringData" in node):
            yield from find_secret_images(node, path)
        elif isinstance(node, dict):
            yield from self._search_mapping(node, path, name_class)
        elif isinstance(node, list):
            yield from self._search_list(node, path, name_class)

    def _search_list(self, items: list[Node], path: Path, name_class: int) -> Iterator[ImageOccurrence]:
        used_indices: set[str | int] = set()
        if any(may_name_repository(_get_setting_name(item)) for item in items):
            for occurrence, parts in find_sibling_images(self._iter_list_settings(items, path)):
                used_indices.update(part.path[len(path)] for part in parts)
                yield occurrence
        option_class = UNRELATED
        for index, item in enumerate(items):
            if index not in used_indices:
                yield from self._search_node(item, (*path, index), option_class or name_class)
            is_option = isinstance(item, str) and item.startswith("-") and "=" not in item
            option_class = classifier.classify_field_name(_get_setting_name(item)) if is_option else UNRELATED

    def _iter_list_settings(self, items: list[Node], path: Path) -> Iterator[Setting]:
        """Yield the variables (`name` and `value`) and options (`--name=value` or `--name value`) in `items`."""
        for index, item in enumerate(items):
            if not (name := _get_setting_name(item)):
                continue
            value_path: Path
            if isinstance(item, dict):
                value_path, value, start = (*path, index, "value"), item["value"], 0
            elif item != name:
                value_path, value, start = (*path, index), item, len(name) + 1
            elif index + 1 < len(items) and not _get_setting_name(items[index + 1]):
                value_path, value, start = (*path, index + 1), items[index + 1], 0
            else:
                continue
            if isinstance(value, str):
                yield Setting(name, value_path, self._create_span(value_path, value, start))

    def _iter_field_settings(self, node: Map, path: Path, excluded_keys: set[str | int]) -> Iterator[Setting]:
        # `_find_split_image` has the rules for these keys.
        excluded_keys = excluded_keys | {"image", "repository"}
        for key in node:
            if key in excluded_keys or not is_reference_part(key):
                continue
            if not isinstance(value := node[key], dict | list | bool | None):
                yield Setting(key, (*path, key), self._create_span((*path, key), value))

    def _search_mapping(self, node: Map, path: Path, name_class: int) -> Iterator[ImageOccurrence]:
        keys = [
            key
            for key in (node if name_class else self._source_filter.filter_keys(node, path, _may_contain_image))
            if key not in SKIPPED_KEYS
        ]
        if not keys:
            return
        used_keys: set[str | int] = set()
        if split_image := self._find_split_image(node, path, name_class):
            yield split_image[0]
            used_keys.update(split_image[1])
        if any(key != "image" and may_name_repository(key) for key in keys):
            settings = list(self._iter_field_settings(node, path, used_keys))
            for occurrence, parts in find_sibling_images(settings, self._is_custom_resource):
                used_keys.update(part.name for part in parts)
                yield occurrence
        keys = [key for key in keys if key not in used_keys]
        # A variable's `name` may be the only indication that its `value` is an image.
        if "value" in node and "value" not in keys:
            keys.append("value")
        for key in keys:
            value, value_path = node[key], (*path, key)
            if key == "annotations" and isinstance(value, dict):
                for name, text in value.items():
                    yield from self._search_free_text(tree.get_text(text), (*value_path, name), [])
                continue
            key_class = classifier.classify_field_name(tree.get_text(node, "name") if key == "value" else key)
            if key_class == UNRELATED and IMAGE_RELATED <= name_class <= SINGLE_IMAGE:
                key_class = IMAGE_RELATED
            occurrences = list(self._search_node(value, value_path, key_class))
            is_image_field = (
                key == "image" and isinstance(value, str) and value != "auto" and reference.is_valid_reference(value)
            )
            if is_image_field and self._is_custom_resource and not occurrences:
                occurrences = [ImageOccurrence(value_path, self._create_span(value_path, value), AMBIGUOUS)]
            yield from occurrences

    def _find_split_image(
        self, node: Map, path: Path, name_class: int
    ) -> tuple[ImageOccurrence, tuple[str, ...]] | None:
        """Return the image that is split across several fields of `node`, and the keys of those fields."""

        def find_first_key(*keys: str) -> str:
            return next((key for key in keys if key in node and tree.get_text(node, key)), "")

        name_keys = ("image", "repository", "name") if name_class == SINGLE_IMAGE else ("image", "repository")
        if not (key := find_first_key(*name_keys)):
            return None
        if (
            key == "repository"
            and name_class == SINGLE_IMAGE
            and find_first_key("name")
            and classifier.is_registry_prefix(str(node[key]))
        ):
            # Next to a complete repository, `name` is the container's name.
            key = key if str(node[key]).endswith(f"/{node['name']}") else "name"
        registry = ""
        if not reference.has_registry(tree.get_text(node, key)):
            registry = find_first_key(*(other for other in ("registry", "imageRegistry", "repository") if other != key))
            registry = registry if classifier.is_registry_prefix(tree.get_text(node, registry)) else ""
        tag = find_first_key("tag", "imageTag", "version") if registry else find_first_key("tag", "imageTag")
        digest = "digest" if isinstance(node.get("digest"), str) else ""
        if not (registry or tag or (key == "repository" and name_class == SINGLE_IMAGE)):
            return None
        name_span, *other_spans = (
            self._create_span((*path, field), node[field]) if field else None for field in (key, registry, tag, digest)
        )
        assert name_span
        occurrence = SplitImageOccurrence((*path, key), name_span, *other_spans)
        # A `repository` and a `tag` alone may refer to a git repository or a chart.
        has_image_name = key == "image" or name_class in (SINGLE_IMAGE, IMAGE_LIST)
        occurrence.classification = classifier.classify_reference(
            occurrence.image, SINGLE_IMAGE if has_image_name else UNRELATED
        )
        if (
            occurrence.classification == NOT_IMAGE
            and key == "repository"
            and has_image_name
            and reference.is_valid_reference(occurrence.image)
        ):
            occurrence.classification = AMBIGUOUS
        return (occurrence, (key, registry, tag, digest)) if occurrence.classification else None

    def _search_string(self, text: str, path: Path, name_class: int) -> Iterator[ImageOccurrence]:
        if not name_class and not _may_contain_image(text):
            return
        if images := classifier.find_images_in_list(text, name_class):
            yield from (
                ImageOccurrence(path, self._create_span(path, text, start, end), classification)
                for start, end, classification in images
            )
            return
        occurrences: list[ImageOccurrence] = []
        if self._depth < _MAX_EMBEDDING_DEPTH:
            embedded_search = _ImageSearch(self._embedding_path or path, False, self._depth + 1)
            occurrences = [
                occurrence
                for document in _parse_embedded_documents(text)
                for occurrence in embedded_search.search_document(document, path)
            ]
        yield from occurrences
        yield from self._search_free_text(text, path, occurrences)

    def _search_free_text(self, text: str, path: Path, occurrences: list[ImageOccurrence]) -> Iterator[ImageOccurrence]:
        used_offsets = {span.start for occurrence in occurrences for span in occurrence.get_spans()}
        classification = NOT_IMAGE
        for start, end in classifier.find_images_in_text(text):
            classification = classification or classifier.classify_free_text(text)
            if (span := self._create_span(path, text, start, end)).start not in used_offsets:
                yield ImageOccurrence(path, span, classification)
