"""`images`: new names, tags and digests."""

lazy from collections.abc import Iterable, Iterator

from postrender.config.dialect import Dialect
from postrender.core.errors import ConfigError, PostrenderError
from postrender.image import reference
from postrender.image.containers import (
    find_container_images,
    is_reached_by_kustomize,
    is_standard_image_path,
    replace_null_lists,
)
from postrender.match.pattern import Pattern, is_literal
from postrender.yamltree import tree
lazy from postrender.config.plan import Entry
lazy from postrender.core.origin import Origin
lazy from postrender.image.occurrences import rewrite_images
lazy from postrender.kustomize.build_context import BuildContext
lazy from postrender.kustomize.expectation_errors import create_expectation_error
lazy from postrender.kustomize.field_specs import FieldSpecSelection
lazy from postrender.kustomize.image_finder import ClassifiedImages, format_occurrence
lazy from postrender.kustomize.resource_set import ResourceSet
lazy from postrender.kustomize.step_protocols import Step
lazy from postrender.manifest.resource import Resource
lazy from postrender.patch.conditions import Condition
lazy from postrender.yamltree.types import Map, Path

# As in kustomize, the name is a regular expression, and is not grouped.
_NAME_TEMPLATE = r"^%s(?::[\w.{}-]*)?(?:@sha256:[\w.{}-]*)?\Z"
_IMAGE_PARTS = ("name", "tag", "digest")


def create_steps(field: str, entries: list[Entry]) -> Iterator[Step]:
    """Yield one step for each sequence of `entries` without `everywhere`, so that it searches the resources once."""
    rules: list[ImageRule] = []
    dialect = entries[0].owner.reader.dialect
    for entry in entries:
        if entry.value.get("everywhere"):
            yield from (ImagesStep(rules, dialect), ImagesEverywhereStep(ImageRule(entry.origin, entry.value)))
            rules = []
        else:
            rules.append(ImageRule(entry.origin, entry.value))
    yield ImagesStep(rules, dialect)


class ImageRule:
    """One entry of `images`."""

    def __init__(self, origin: Origin, entry: Map) -> None:
        self.origin = origin
        self.name: str = entry["name"]
        self._pattern: Pattern | None = None
        self.optional: bool = entry.get("optional", False)
        self._new_name: str = entry.get("newName", "")
        self._tag: str = entry.get("newTag", "")
        self._tag_suffix: str = entry.get("tagSuffix", "")
        self._digest: str = entry.get("digest", "")
        self._expect: list[tuple[str, str]] = [pair for item in entry.get("expect", ()) for pair in item.items()]
        for field, _ in self._expect:
            if field not in _IMAGE_PARTS:
                message = f"`expect` has the unknown field {field!r}; the fields are {', '.join(_IMAGE_PARTS)}"
                raise ConfigError(message).add_context(origin)

    def validate_image(self, image: str, resource: Resource, resources: ResourceSet, context: BuildContext) -> None:
        """Record that this rule matches `image`, which is in `resource`. Raise an error if it fails `expect`."""
        context.matches.matched_images.append((self.origin, image))
        if not self._expect or context.use_canaries:
            return
        parts = dict(zip(_IMAGE_PARTS, reference.split_reference(image), strict=True))
        for field, expected in self._expect:
            if parts[field] != expected:
                condition = Condition(field, expected or None)
                error = create_expectation_error(condition, parts[field] or None, resource, resources, context.secrets)
                raise error.add_context(resource)

    def select_images(self, images: Iterable[str]) -> list[str]:
        """Return those of `images` that this rule matches."""
        required_text = max(self.name.split("."), key=len) if is_literal(self.name.replace(".", "")) else ""
        candidates = [image for image in images if required_text in image]
        if required_text and not candidates:
            return []
        self._pattern = self._pattern or Pattern(self.name, _NAME_TEMPLATE)
        return list(filter(self._pattern.matches, candidates))

    def select_equivalent_images(self, images_by_name: dict[str, list[str]]) -> set[str]:
        """Return the images that this rule matches with `everywhere: true`, given `_index_equivalent_names`."""
        return {image for name in self.select_images(images_by_name) for image in images_by_name[name]}

    def record_outcome(self, context: BuildContext, is_matched: bool, images: Iterable[str]) -> None:
        """Record whether this rule matched. `images` are the candidates to report if it did not."""
        if is_matched:
            context.matches.record_match(self.origin)
        elif not self.optional:
            context.matches.record_unmatched(self.origin, (self.name, _iter_image_names(list(images))))

    def rewrite_image(self, image: str) -> str:
        """Return `image` with this rule's name, tag and digest."""
        name, tag, digest = reference.split_reference(image)
        if self._tag or self._digest:
            tag, digest = self._tag, self._digest
        elif self._tag_suffix:
            tag, digest = tag + self._tag_suffix, ""
        return reference.join_reference(self._new_name or name, tag, digest)


def _iter_image_names(images: list[str]) -> Iterator[str]:
    yield from sorted({reference.split_reference(image)[0] for image in images})


def _index_equivalent_names(images: Iterable[str]) -> dict[str, list[str]]:
    """Return `images` by each of their equivalent forms."""
    images_by_name: dict[str, list[str]] = {}
    for image in images:
        for name in reference.list_equivalent_names(image):
            images_by_name.setdefault(name, []).append(image)
    return images_by_name


class ImagesStep:
    origin = None

    def __init__(self, rules: list[ImageRule], dialect: Dialect, field_specs: FieldSpecSelection | None = None) -> None:
        """Apply `rules` to container images and to `field_specs`, which defaults to the configured `images` specs."""
        self._rules = rules
        self._dialect = dialect
        self._field_specs = field_specs

    def apply(self, resources: ResourceSet, context: BuildContext) -> None:
        locations_by_image = self._find_locations(resources) if self._rules else {}
        for resource in resources if self._rules and not self._field_specs else ():
            if self._dialect is Dialect.FLUX or resource.added_by:
                resource.update(replace_null_lists(resource.root), self._rules[0].origin)
        unmatched_rules = []
        for rule in self._rules:
            try:
                matched = {image: locations_by_image.pop(image) for image in rule.select_images(locations_by_image)}
                for image, locations in matched.items():
                    rule.validate_image(image, locations[0][0], resources, context)
            except PostrenderError as error:
                raise error.add_context(rule.origin) from None
            changes: dict[Resource, list[tuple[Path, str]]] = {}
            for image, locations in matched.items():
                rewritten = rule.rewrite_image(image)
                # kustomize processes the standard image paths a second time, which appends `tagSuffix` again.
                rewritten_twice = (
                    rule.rewrite_image(rewritten)
                    if self._dialect is Dialect.FLUX and rule.select_images([rewritten])
                    else rewritten
                )
                context.growth.charge(len(rewritten_twice) * len(locations))
                for resource, path in locations:
                    new_image = (
                        rewritten_twice
                        if rewritten_twice is not rewritten and is_standard_image_path(path)
                        else rewritten
                    )
                    changes.setdefault(resource, []).append((path, new_image))
                    locations_by_image.setdefault(new_image, []).append((resource, path))
            for resource, edits in changes.items():
                resource.update(tree.set_paths(resource.root, edits), rule.origin)
            rule.record_outcome(context, bool(matched), locations_by_image)
            if not matched and not rule.optional and not rule.origin.is_remote:
                unmatched_rules.append(rule)
        if unmatched_rules and self._dialect is not Dialect.FLUX and not self._field_specs:
            _suggest_everywhere(unmatched_rules, resources, context)

    def _find_locations(self, resources: ResourceSet) -> dict[str, list[tuple[Resource, Path]]]:
        """Return the resources and paths at which each image occurs in `resources`."""
        specs = None
        if self._field_specs or resources.configurations:
            specs = (self._field_specs or FieldSpecSelection("images")).resolve(resources)
        locations_by_image: dict[str, list[tuple[Resource, Path]]] = {}
        for resource in resources:
            images_by_path = dict(find_container_images(resource.root))
            if self._dialect is Dialect.FLUX:
                images_by_path = {
                    path: image for path, image in images_by_path.items() if is_reached_by_kustomize(path)
                }
            if specs and resource.kind != "CustomResourceDefinition":
                images_by_path.update(specs.find_string_paths(resource))
            for path, image in images_by_path.items():
                locations_by_image.setdefault(image, []).append((resource, path))
        return locations_by_image


def _suggest_everywhere(rules: list[ImageRule], resources: ResourceSet, context: BuildContext) -> None:
    """Record a hint for each of the unmatched `rules` that would match with `everywhere: true`."""
    uses = {use[1].image: use for use in reversed(ClassifiedImages(resources, context).list_confirmed())}
    images_by_name = _index_equivalent_names(uses)
    indexes = {image: index for index, image in enumerate(uses)}
    for rule in rules:
        if images := rule.select_equivalent_images(images_by_name):
            location = format_occurrence(*uses[max(images, key=indexes.__getitem__)])
            context.matches.hints[rule.origin] = f"with `everywhere: true`, it would match the image in {location}"


class ImagesEverywhereStep:
    """An entry with `everywhere: true`, which applies to every confirmed image."""

    def __init__(self, rule: ImageRule) -> None:
        self.origin = rule.origin
        self._rule = rule

    def apply(self, resources: ResourceSet, context: BuildContext) -> None:
        found_images = ClassifiedImages(resources, context)
        images = {occurrence.image for _, occurrence in found_images.list_confirmed()}
        matched_images = self._rule.select_equivalent_images(_index_equivalent_names(images))
        new_images = {image: self._rule.rewrite_image(image) for image in matched_images}
        for resource, occurrences in found_images.confirmed.items():
            changes = [
                (occurrence, new_images[occurrence.image])
                for occurrence in occurrences
                if occurrence.image in new_images
            ]
            for occurrence, _ in changes:
                self._rule.validate_image(occurrence.image, resource, resources, context)
            context.growth.charge(sum(len(image) for _, image in changes))
            resource.update(rewrite_images(resource.root, changes), self.origin)
        self._rule.record_outcome(context, bool(new_images), images)
