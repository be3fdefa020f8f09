"""`allowedRegistries`: the run fails if an image is from any other registry."""

from postrender.core.errors import PostrenderError, ValidationError
from postrender.image import reference
from postrender.image.classifier import PREFIX, TAG_ONLY
from postrender.kustomize.image_finder import ClassifiedImages, describe_unconfirmed, format_occurrence
lazy from postrender.config.plan import Entry
lazy from postrender.core.diagnostics import Diagnostic, ObjectIdentity
lazy from postrender.image.occurrences import ImageOccurrence
lazy from postrender.kustomize.build_context import BuildContext
lazy from postrender.kustomize.resource_set import ResourceSet


def create_steps(field: str, entries: list[Entry]) -> list[AllowedRegistriesStep]:
    return [AllowedRegistriesStep(entries)]


class AllowedRegistriesStep:
    def __init__(self, entries: list[Entry]) -> None:
        self.origin = entries[-1].owner.get_field_origin("allowedRegistries")
        self._prefixes: tuple[str, ...] = ()
        for entry in entries:
            try:
                self._prefixes += tuple(f"{prefix}/" for prefix in reference.expand_prefix(entry.value, "an entry"))
            except PostrenderError as error:
                raise error.add_context(entry.origin) from None

    def apply(self, resources: ResourceSet, context: BuildContext) -> None:
        images = ClassifiedImages(resources, context)
        lines = [
            (f"{occurrence.image} in {format_occurrence(resource, occurrence)}", resource)
            for resource, occurrence in images.list_confirmed()
            if not self._is_allowed(occurrence)
        ]
        lines += [
            (describe_unconfirmed(resource, occurrence), resource)
            for resource, occurrence in images.list_unconfirmed()
            if not self._is_allowed(occurrence)
        ]
        if lines:
            advice = "Move each with `mirrors`, a patch or the chart's values, or list it in `ignoreImages`."
            resources_by_line = dict(lines)
            diagnostics = [
                Diagnostic(
                    "error",
                    "validation-failed",
                    f"outside the allowed registries: {line}. {advice}",
                    identity=ObjectIdentity.from_resource(resource),
                )
                for line, resource in resources_by_line.items()
            ]
            items = "".join(f"  {line}\n" for line in resources_by_line)
            raise ValidationError.from_diagnostics(
                diagnostics, f"these images are outside the allowed registries:\n{items}{advice}"
            )

    def _is_allowed(self, occurrence: ImageOccurrence) -> bool:
        if occurrence.classification == PREFIX:
            return f"{reference.canonicalize_prefix(occurrence.image)}/".startswith(self._prefixes)
        name = reference.split_reference(occurrence.image)[0]
        return occurrence.classification != TAG_ONLY and f"{reference.canonicalize_name(name)}/".startswith(
            self._prefixes
        )
