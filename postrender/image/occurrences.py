"""Occurrences of images in an object, and the edits that replace them."""

lazy from collections.abc import Iterable

from postrender.image import reference
from postrender.yamltree import tree
from postrender.yamltree.scalar_spans import ScalarSpan
from postrender.yamltree.scalars import get_scalar_value, resolve_scalar
lazy from postrender.yamltree.types import Map, Node, Path


class Span:
    """The characters from `start` to `end` of `value`, which is the scalar at `path` or a substring of that scalar."""

    def __init__(self, path: Path, value: Node, start: int = 0, end: int | None = None) -> None:
        self.path = path
        self.text = tree.get_text(value)[start:end]
        self.start = start + (value.start if isinstance(value, ScalarSpan) else 0)
        self.end = self.start + len(self.text)
        self._is_plain = isinstance(value, ScalarSpan) and value.is_plain and self.text == value

    def format_replacement(self, text: str) -> str:
        """Return `text`, quoted if needed: for a tag such as 1.20, an IPv6 host, or to replace a number in JSON."""
        if self._is_plain and not all(_is_plain_string(item) for item in (text, self.text)):
            return f'"{text}"'
        return text


def _is_plain_string(text: str) -> bool:
    return isinstance(get_scalar_value(resolve_scalar(text)), str) and not text.startswith("[")


class ImageOccurrence:
    """An image reference in an object.

    `classification` is a constant from `classifier`. `path` continues into an embedded document, whereas `span.path`
    ends at the string that contains the document.
    """

    def __init__(self, path: Path, span: Span, classification: int, is_container: bool = False) -> None:
        self.path = path
        self.span = span
        self.image = span.text
        self.classification = classification
        self.is_container = is_container

    def get_spans(self) -> list[Span]:
        return [self.span]

    def get_edits(self, image: str) -> list[tuple[Span, str]]:
        return [(self.span, image)]


class SplitImageOccurrence(ImageOccurrence):
    """An image whose registry, tag or digest is in a separate field."""

    def __init__(self, path: Path, span: Span, registry: Span | None, tag: Span | None, digest: Span | None) -> None:
        super().__init__(path, span, 0)
        self._inline_name, inline_tag, inline_digest = reference.split_reference(span.text)
        self._registry, self._tag, self._digest = (
            registry,
            None if inline_tag else tag,
            None if inline_digest else digest,
        )
        name = f"{registry.text.rstrip('/')}/{self._inline_name}" if registry else self._inline_name
        tag_text, _, digest_in_tag = (self._tag.text if self._tag else inline_tag).partition("@")
        if tag_text.startswith("sha256:"):
            tag_text, digest_in_tag = "", tag_text
        self.image = reference.join_reference(
            name, tag_text, inline_digest or digest_in_tag or (digest.text if digest else "")
        )

    def get_spans(self) -> list[Span]:
        return [span for span in (self.span, self._registry, self._tag, self._digest) if span]

    def get_edits(self, image: str) -> list[tuple[Span, str]]:
        name, tag, digest = reference.split_reference(image)
        edits = []
        if self._registry:
            name = name if reference.has_registry(name) else reference.canonicalize_name(name)
            registry = (
                name.removesuffix(f"/{self._inline_name}")
                if name.endswith(f"/{self._inline_name}")
                else name.rpartition("/")[0]
            )
            edits.append((self._registry, registry + "/" * self._registry.text.endswith("/")))
            name = name.removeprefix(f"{registry}/")
        if reference.split_reference(self.image)[1:] == (tag, digest):
            return [*edits, (self.span, name + self.span.text[len(self._inline_name) :])]
        if self._digest:
            edits.append((self._digest, digest))
            digest = ""
        if self._tag:
            edits.append((self._tag, reference.join_reference(tag, "", digest) if tag else digest))
            tag = digest = ""
        return [*edits, (self.span, reference.join_reference(name, tag, digest))]


class SiblingImageOccurrence(SplitImageOccurrence):
    """An image in sibling variables or options, which the program joins as `NAME:TAG`."""

    def get_edits(self, image: str) -> list[tuple[Span, str]]:
        # A digest alone is not valid after the colon, so the old tag stays in front of it.
        name, tag, digest = reference.split_reference(image)
        return super().get_edits(
            reference.join_reference(name, tag or reference.split_reference(self.image)[1], digest)
        )


def rewrite_images(root: Map, changes: Iterable[tuple[ImageOccurrence, str]]) -> Map:
    """Return `root` with the new image at each occurrence in `changes`. All other characters are preserved."""
    edits_by_path: dict[Path, dict[int, tuple[int, str]]] = {}
    for occurrence, image in changes:
        for span, text in occurrence.get_edits(image):
            if text != span.text:
                edits_by_path.setdefault(span.path, {})[span.start] = span.end, span.format_replacement(text)
    new_values = []
    for path, edits in edits_by_path.items():
        old_text, parts, offset = tree.get_text(tree.get_path(root, path)), [], 0
        for start, (end, text) in sorted(edits.items()):
            parts += [old_text[offset:start], text]
            offset = end
        new_values.append((path, "".join(parts) + old_text[offset:]))
    result: Map = tree.set_paths(root, new_values)
    return result
