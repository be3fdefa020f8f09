"""`imageLock`: every confirmed image gets its digest from a lock file."""

from postrender.config.lock_file import LockFile
from postrender.core.errors import ConfigError
from postrender.image import lock, reference
from postrender.image.occurrences import rewrite_images
from postrender.kustomize.image_finder import ClassifiedImages, format_occurrence
lazy from postrender.config.plan import Entry
lazy from postrender.kustomize.build_context import BuildContext
lazy from postrender.kustomize.resource_set import ResourceSet


def create_steps(field: str, entries: list[Entry]) -> list[ImageLockStep]:
    """Return a step for the last of `entries` only: a kustomization's lock overrides its components' locks."""
    return [ImageLockStep(entries[-1])]


class ImageLockStep:
    def __init__(self, entry: Entry) -> None:
        self.origin = entry.origin
        self._lock_file = LockFile(entry.owner.reader.directory, entry.value)

    def apply(self, resources: ResourceSet, context: BuildContext) -> None:
        digests, errors = self._lock_file.read_digests(), {}
        for resource, occurrences in ClassifiedImages(resources, context).confirmed.items():
            changes = []
            for occurrence in occurrences:
                name, tag, digest = reference.split_reference(occurrence.image)
                if digest:
                    continue
                if not tag and not occurrence.is_container:
                    # The consumer of this field appends a tag, so `latest` would be a different image.
                    advice = "set a tag with an `images` entry and `everywhere: true`, or list it in `ignoreImages`"
                    errors[occurrence.image] = (
                        f"{occurrence.image} has no tag to pin, in {format_occurrence(resource, occurrence)}; {advice}"
                    )
                    continue
                source = (
                    context.images.mirror_history.get_source(occurrence.image)
                    if context.images.mirror_history
                    else name
                )
                self._lock_file.required_images.add(key := lock.get_lock_key(source, tag))
                if key in digests:
                    changes.append((occurrence, reference.join_reference(name, tag or "latest", digests[key])))
                elif context.images.locks is None:
                    errors.setdefault(
                        key, f"{key} is not in the lock, but is in {format_occurrence(resource, occurrence)}"
                    )
            resource.update(rewrite_images(resource.root, changes), self.origin)
        if context.images.locks is not None:
            context.images.locks.append(self._lock_file)
        if errors:
            advice = f"Pipe the same input into `postrender images --lock` to complete {self._lock_file.display_path}."
            raise ConfigError(
                "\n".join([*errors.values(), *([advice] if self._lock_file.required_images & errors.keys() else [])])
            )
