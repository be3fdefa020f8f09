"""The image search of `postrender images`, `mirrors`, `everywhere`, `imageLock` and `allowedRegistries`."""

lazy from fnmatch import fnmatchcase

from postrender.image import reference
from postrender.image.classifier import CONFIRMED, LIKELY, SECRET, TAG_ONLY
from postrender.image.search import find_occurrences
from postrender.manifest.pods import is_custom_resource
from postrender.yamltree.paths import format_path
lazy from postrender.image.incomplete import find_incomplete_references
lazy from postrender.image.occurrences import ImageOccurrence
lazy from postrender.kustomize.build_context import BuildContext
lazy from postrender.kustomize.field_specs import FieldSpecSelection
lazy from postrender.kustomize.operator_images import add_mapped_images, find_versions_without_image
lazy from postrender.kustomize.resource_set import ResourceSet
lazy from postrender.manifest.resource import Resource


class ClassifiedImages:
    """The image occurrences in `resources`, less those of `ignoreImages`, as confirmed or ambiguous.

    A likely image is confirmed if a container or a mirror rule names its registry.
    """

    def __init__(self, resources: ResourceSet, context: BuildContext) -> None:
        self.confirmed: dict[Resource, list[ImageOccurrence]] = {}
        self.ambiguous: list[tuple[Resource, ImageOccurrence]] = []
        self._resources = resources
        self._occurrences = occurrences = _find_all_occurrences(resources, context)
        known_registries = {
            reference.get_registry(occurrence.image) for _, occurrence in occurrences if occurrence.is_container
        }
        known_registries |= {
            reference.canonicalize_prefix(prefix).partition("/")[0] for prefix in resources.mirror_prefixes - {"*"}
        }
        for resource, occurrence in occurrences:
            if _is_ignored(occurrence.image, resources.ignored_images):
                continue
            if occurrence.classification == CONFIRMED or (
                occurrence.classification == LIKELY and reference.get_registry(occurrence.image) in known_registries
            ):
                self.confirmed.setdefault(resource, []).append(occurrence)
            else:
                self.ambiguous.append((resource, occurrence))

    def list_confirmed(self) -> list[tuple[Resource, ImageOccurrence]]:
        return [
            (resource, occurrence) for resource, occurrences in self.confirmed.items() for occurrence in occurrences
        ]

    def list_unconfirmed(self) -> list[tuple[Resource, ImageOccurrence]]:
        """Return the references that no step changes. This searches for incomplete references too.

        The text of one that is classified SECRET must not be printed: use `describe_unconfirmed`.
        """
        occurrences_by_resource: dict[Resource, list[ImageOccurrence]] = {resource: [] for resource in self._resources}
        for resource, occurrence in self._occurrences:
            occurrences_by_resource[resource].append(occurrence)
        container_tags = {
            reference.split_reference(item.image)[1] for _, item in self._occurrences if item.is_container
        }
        unconfirmed = list(self.ambiguous)
        for resource, occurrences in occurrences_by_resource.items():
            incomplete = find_incomplete_references(resource.root, occurrences, container_tags)
            if is_custom_resource(resource.root):
                incomplete += find_versions_without_image(resource.root, self._resources.pod_fields)
            unconfirmed += [
                (resource, item) for item in incomplete if not _is_ignored(item.image, self._resources.ignored_images)
            ]
        return unconfirmed


def describe_unconfirmed(resource: Resource, occurrence: ImageOccurrence) -> str:
    """Return the printable text of `occurrence`, the reason that no step changes it, and its location."""
    if occurrence.classification == SECRET:
        description = "an image (a Secret's value, so never shown or mirrored)"
    elif occurrence.classification == TAG_ONLY:
        description = f"{occurrence.image} (only a tag, so the program's default repository applies)"
    else:
        description = f"{occurrence.image} (ambiguous image, so never mirrored)"
    return f"{description} in {format_occurrence(resource, occurrence)}"


def format_occurrence(resource: Resource, occurrence: ImageOccurrence) -> str:
    return f"{resource.id} at {format_path(occurrence.path)}"


def _find_all_occurrences(resources: ResourceSet, context: BuildContext) -> list[tuple[Resource, ImageOccurrence]]:
    specs = None
    if resources.configurations:
        specs = FieldSpecSelection("images").resolve(resources)
    occurrences = []
    for resource in resources:
        root = resource.root
        configured_paths = tuple(specs.find_string_paths(resource)) if specs else ()
        if (key := (id(root), configured_paths)) not in context.images.search_cache:
            context.images.search_cache[key] = root, find_occurrences(root, configured_paths)
        resource_occurrences = context.images.search_cache[key][1]
        if is_custom_resource(root):
            resource_occurrences = add_mapped_images(root, resources.pod_fields, resource_occurrences)
        occurrences += [(resource, occurrence) for occurrence in resource_occurrences]
    return occurrences


def _is_ignored(image: str, patterns: list[str]) -> bool:
    """Return True if a glob in `patterns` matches any equivalent form of `image`, with or without its tag."""
    if not patterns:
        return False
    equivalents = {image} if image.startswith(":") else reference.list_equivalent_names(image)
    names = [name for equivalent in equivalents for name in (equivalent, reference.split_reference(equivalent)[0])]
    return any(fnmatchcase(name, pattern) for pattern in patterns for name in names)
