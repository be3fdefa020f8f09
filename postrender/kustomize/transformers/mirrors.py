"""`mirrors`: every image under a prefix is rewritten to another registry."""

from postrender.core.errors import PostrenderError, warn
from postrender.image import reference
from postrender.image.classifier import AMBIGUOUS, LIKELY, SECRET
from postrender.image.mirror import MirrorHistory, MirrorRules
from postrender.image.occurrences import rewrite_images
from postrender.kustomize.image_finder import ClassifiedImages
lazy from postrender.config.plan import Entry
lazy from postrender.kustomize.build_context import BuildContext
lazy from postrender.kustomize.resource_set import ResourceSet


def create_steps(field: str, entries: list[Entry]) -> list[MirrorsStep]:
    """Return a single step for all `entries`, because the longest matching prefix among them takes precedence."""
    mirrors = MirrorRules()
    for entry in entries:
        try:
            mirrors.add(entry.value["from"], entry.value["to"], entry.origin)
        except PostrenderError as error:
            raise error.add_context(entry.origin) from None
    return [MirrorsStep(mirrors)]


class MirrorsStep:
    origin = None

    def __init__(self, mirrors: MirrorRules) -> None:
        self._mirrors = mirrors

    def apply(self, resources: ResourceSet, context: BuildContext) -> None:
        images = ClassifiedImages(resources, context)
        context.images.mirror_history = context.images.mirror_history or MirrorHistory()
        context.images.mirror_history.destinations |= self._mirrors.destinations
        for message in self._mirrors.find_misspelled_registries(
            {reference.get_registry(occurrence.image) for _, occurrence in images.list_confirmed()}
        ):
            warn("incomplete-result", message)
        context.images.unmirrored_images |= {
            occurrence.image
            for _, occurrence in images.ambiguous
            if occurrence.classification in (AMBIGUOUS, LIKELY, SECRET)
            and self._mirrors.rewrite_name(reference.split_reference(occurrence.image)[0])
        }
        for resource, occurrences in images.confirmed.items():
            changes = []
            rule_by_occurrence = {}
            for occurrence in occurrences:
                name, tag, digest = reference.split_reference(occurrence.image)
                if rewritten := self._mirrors.rewrite_name(name):
                    changes.append((occurrence, image := reference.join_reference(rewritten[0], tag, digest)))
                    context.images.mirror_history.record_mirroring(occurrence.image, image)
                    rule_by_occurrence[occurrence] = rewritten[1]
            # The occurrences refer to the tree before this step, so each rule's result is computed from that tree.
            root, applied_rules = resource.root, set()
            for rule in dict.fromkeys(rule_by_occurrence.values()):
                applied_rules.add(rule)
                resource.update(
                    rewrite_images(
                        root, (change for change in changes if rule_by_occurrence[change[0]] in applied_rules)
                    ),
                    rule,
                )
