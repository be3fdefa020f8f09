"""Incomplete references: a repository with no tag, and a tag with no repository. They are reported, never changed."""

import re
lazy from collections.abc import Iterator

from postrender.image import classifier, reference
from postrender.image.classifier import SINGLE_IMAGE, TAG_ONLY
from postrender.image.occurrences import ImageOccurrence, Span
from postrender.image.search import SKIPPED_KEYS
from postrender.image.source_filter import SourceFilter
from postrender.manifest.pods import is_policy
from postrender.yamltree import tree
lazy from postrender.yamltree.types import Map, Node, Path

# A repository with a host, and the key or option before it. A variable or a template may follow as its tag.
_REPOSITORY_IN_TEXT = (
    r"""(?<![\w.-])(?:(?P<name>[\w.-]++)\\?["']?(?:[ \t]*+[:=][ \t]*+|[ \t]++)\\?["']?)?"""
    r"(?<![/@$}])(?P<repository>[a-z0-9-]++(?:\.[a-z0-9-]++)++(?::\d++)?(?:/[\w.-]*\w)++)(?![*@]|:[\w*]|/[*\w]|/?\.[*+])"
)
_END_OF_HOST = re.compile(r"\.(?<!kubernetes\.)[a-z]++(?::\d++)?/")
_REPOSITORY_WORDS = frozenset("image img name repo repository registry hub ref reference url".split())


def find_incomplete_references(
    root: Map, occurrences: list[ImageOccurrence], container_tags: set[str]
) -> list[ImageOccurrence]:
    """Return the incomplete references in `root` that are not part of `occurrences`, which are its other images.

    A program is often told the tag of its own image, so a setting such as `IMAGE_TAG` may have one of `container_tags`.
    """
    # A schema describes images, and a policy has patterns that match them.
    is_admission_policy = tree.get_text(root, "apiVersion").startswith("admissionregistration.k8s.io/")
    if root.get("kind") == "CustomResourceDefinition" or is_admission_policy or is_policy(root):
        return []
    return list(_IncompleteReferenceSearch(root, occurrences, container_tags).search_node(root, (), ""))


class _IncompleteReferenceSearch:
    def __init__(self, root: Map, occurrences: list[ImageOccurrence], container_tags: set[str]) -> None:
        self._used_offsets = {(span.path, span.start) for item in occurrences for span in item.get_spans()}
        self._container_tags = container_tags
        self._source_filter = SourceFilter(root, occurrences)

    def search_node(self, node: Node, path: Path, name: str) -> Iterator[ImageOccurrence]:
        """Search `node`, which is the value of the field, variable or option `name`."""
        if isinstance(node, str):
            yield from self._search_text(node, path, name)
        elif isinstance(node, list):
            yield from self._find_variable_tags(node, path)
            option = ""
            for index, item in enumerate(node):
                yield from self.search_node(item, (*path, index), option or name)
                option = item if isinstance(item, str) and item.startswith("-") and "=" not in item else ""
        elif isinstance(node, dict) and node.get("kind") != "Secret":
            yield from self._find_field_tags(node, path, name)
            named_keys = set(self._source_filter.filter_keys(node, path, _may_contain_named_reference))
            # A variable's `name` may be the only indication that its `value` is a reference.
            keys = tree.filter_keys_by_source(node, _may_contain_reference) if "value" in node else node
            for key in (key for key in keys if key in named_keys or key == "value"):
                # Beside `newName`, `name` selects the image that a kustomization replaces.
                if key not in SKIPPED_KEYS and key != "apiVersion" and not (key == "name" and "newName" in node):
                    child_name = tree.get_text(node, "name") if key == "value" else key
                    # A Helm dependency or an Argo CD source names its chart next to the repository.
                    child_name = f"chart {child_name}" if "chart" in node and "repo" in key else child_name
                    yield from self.search_node(node[key], (*path, key), child_name)

    def _search_text(self, text: str, path: Path, name: str) -> Iterator[ImageOccurrence]:
        if not _END_OF_HOST.search(text):
            return
        classification = classifier.classify_free_text(text)
        offset = 0
        for line in text.splitlines(keepends=True):
            is_skipped = "/" not in line or classifier.is_comment(line)
            for match in () if is_skipped else re.finditer(_REPOSITORY_IN_TEXT, line):
                start, end = (offset + index for index in match.span("repository"))
                owner = match["name"] or (name if start == 0 else "")
                if (path, start) not in self._used_offsets and classifier.is_image_repository(owner, text[start:end]):
                    yield ImageOccurrence(path, Span(path, text, start, end), classification)
            offset += len(line)

    def _find_field_tags(self, node: Map, path: Path, name: str) -> Iterator[ImageOccurrence]:
        """Yield the tag of `image: {tag: TAG}` or of `imageTag: TAG`, if no field of `node` has the repository."""
        is_image = classifier.classify_field_name(name) == SINGLE_IMAGE
        keys = [key for key in node if _is_image_tag_name(key) or (is_image and key == "tag")]
        if keys and name != "annotations" and not any(_is_repository_name(key, is_image) and node[key] for key in node):
            for key in keys:
                if is_image or tree.get_text(node, key) not in self._container_tags:
                    yield from self._create_tag_occurrence((*path, key), node[key])

    def _find_variable_tags(self, items: list[Node], path: Path) -> Iterator[ImageOccurrence]:
        """Yield the tag of `A_IMAGE_TAG` or `--a-image-tag=TAG`, if none of `items` can have the repository."""
        settings: list[tuple[str, Path, str, int]] = []
        for index, item in enumerate(items):
            if isinstance(item, dict):
                settings.append((tree.get_text(item, "name"), (*path, index, "value"), tree.get_text(item, "value"), 0))
            elif isinstance(item, str) and item.startswith("-"):
                name = item.partition("=")[0]
                settings.append((name, (*path, index), item, len(name) + 1))
        tags = [setting for setting in settings if _is_image_tag_name(setting[0])]
        if tags and not any(_is_repository_name(setting[0], False) for setting in settings):
            for _, tag_path, text, start in tags:
                if text[start:] not in self._container_tags:
                    yield from self._create_tag_occurrence(tag_path, text, start)

    def _create_tag_occurrence(self, path: Path, value: Node, start: int = 0) -> Iterator[ImageOccurrence]:
        span = Span(path, value, start)
        if (path, start) not in self._used_offsets and reference.is_valid_reference(f"x:{span.text}"):
            occurrence = ImageOccurrence(path, span, TAG_ONLY)
            occurrence.image = f":{span.text}"
            yield occurrence


def _may_contain_reference(yaml_text: str) -> bool:
    """Return False only if the unparsed `yaml_text` cannot contain an incomplete reference."""
    return tree.may_contain(yaml_text.lower(), "tag") or _END_OF_HOST.search(yaml_text) is not None


def _may_contain_named_reference(yaml_text: str) -> bool:
    """Return False only if no field, variable or option whose name is in `yaml_text` has an incomplete reference."""
    lowercase = yaml_text.lower()
    if tree.may_contain(lowercase, "image") or "img" in lowercase or "repo" in lowercase:
        return _may_contain_reference(yaml_text)
    # Without such a name, only a repository on a public registry counts.
    return any(
        classifier.has_public_registry(yaml_text[max(match.start() - 255, 0) : match.end()].rpartition(" ")[2])
        for match in _END_OF_HOST.finditer(yaml_text)
    )


def _is_image_tag_name(name: str) -> bool:
    return name[-3:].lower() == "tag" and classifier.split_words(name)[-2:] == ["image", "tag"]


def _is_repository_name(name: str, is_inside_image: bool) -> bool:
    """Return True if the setting `name` can hold the repository or the registry for a sibling's tag."""
    words = classifier.split_words(name)[-1:]
    if is_inside_image:
        return not _REPOSITORY_WORDS.isdisjoint(words)
    return words in (["repo"], ["repository"]) or classifier.classify_field_name(name) >= SINGLE_IMAGE
