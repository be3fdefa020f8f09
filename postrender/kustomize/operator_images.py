"""The images that the rows of `podFields` and of the built-in table locate in a custom resource."""

lazy from collections.abc import Iterator, Sequence

from postrender.image import reference
from postrender.image.classifier import CONFIRMED, TAG_ONLY
from postrender.image.occurrences import ImageOccurrence, Span, SplitImageOccurrence
from postrender.kustomize.pod_fields import expand_path, find_components, find_rows, matches_conditions, resolve_path
from postrender.yamltree import tree
lazy from postrender.kustomize.operator_pods import find_operator_pods
lazy from postrender.kustomize.pod_projection import PodProjection
lazy from postrender.yamltree.types import Map, Path


def add_mapped_images(
    root: Map, configured_rows: Sequence[Map], occurrences: list[ImageOccurrence]
) -> list[ImageOccurrence]:
    """Return `occurrences`, which the search found in `root`, corrected and completed by the rows for its kind."""
    mapped = {item.path: item for row in find_rows(root, configured_rows) for item in _find_row_images(root, row)}
    return [mapped.pop(occurrence.path, occurrence) for occurrence in occurrences] + list(mapped.values())


def find_versions_without_image(root: Map, configured_rows: Sequence[Map]) -> list[ImageOccurrence]:
    """Return the version of each component of `root` that sets no image: the tag of the operator's default image."""
    occurrences = {}
    for row in find_rows(root, configured_rows):
        version_paths = [path for image in row.get("images", ()) for path in image.get("version", ())]
        for base in find_components(root, row) if version_paths else ():
            versions = (Span(*match) for path in version_paths for match in expand_path(root, resolve_path(base, path)))
            version = next((span for span in versions if span.text), None)
            if (
                version
                and reference.is_valid_reference(f"x:{version.text}")
                and not _has_image(root, row, base, version)
            ):
                occurrence = occurrences[version.path] = ImageOccurrence(version.path, version, TAG_ONLY)
                occurrence.image = f":{version.text}"
    return list(occurrences.values())


def _has_image(root: Map, row: Map, base: Path, version: Span) -> bool:
    """Return True if the component at `base` sets a part of its image other than `version`."""
    bases = [base, *([resolve_path((), row["fallback"])] if "fallback" in row else [])]
    paths = [image[key] for image in _list_images(row) for key in ("name", "tag") if key in image]
    for pattern in (resolve_path(start, path) for start in bases for path in paths):
        for path, value in expand_path(root, pattern):
            # In a field for either a version or an image, only an image has a slash or a colon.
            if value and (path != version.path or not {"/", ":"}.isdisjoint(version.text)):
                return True
    projections = (PodProjection(pod, root) for pod in find_operator_pods(root, [row]) if pod.base == base)
    return any(tree.get(projection.main_container, "image") for projection in projections)


def _list_images(row: Map) -> list[Map]:
    main_path = tree.get(row, "fields", "container.image")
    return [*([{"name": main_path}] if main_path else []), *row.get("images", ())]


def _find_row_images(root: Map, row: Map) -> Iterator[ImageOccurrence]:
    images = _list_images(row)
    for base in find_components(root, row) if images else ():
        for image in images:
            if matches_conditions(root, base, image.get("when", {})):
                for path, name in expand_path(root, resolve_path(base, image["name"])):
                    if isinstance(name, str) and reference.is_valid_reference(name):
                        yield _create_occurrence(root, base, image, Span(path, name))


def _create_occurrence(root: Map, base: Path, image: Map, name: Span) -> ImageOccurrence:
    def create_span(text: str) -> Span:
        # Each `*` stands for the same index or key as in the path of the name.
        pattern = enumerate(resolve_path(base, text))
        path = tuple(name.path[index] if key == "*" and index < len(name.path) else key for index, key in pattern)
        return Span(path, tree.get_path(root, path))

    tag = create_span(image["tag"]) if "tag" in image else None
    occurrence = SplitImageOccurrence(name.path, name, None, tag, None) if tag else ImageOccurrence(name.path, name, 0)
    occurrence.classification = CONFIRMED
    # The operator parses a version, so an edit never changes that field: it writes the tag to `tag`, or else to `name`.
    version = next((span.text for span in map(create_span, image.get("version", ())) if span.text), "")
    versioned_image = reference.join_reference(occurrence.image, version, "")
    if not any(reference.split_reference(occurrence.image)[1:]) and reference.is_valid_reference(versioned_image):
        occurrence.image = versioned_image
    return occurrence
