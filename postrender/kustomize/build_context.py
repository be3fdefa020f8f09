"""The state that the builds of one run share, apart from the resources."""

lazy from collections.abc import Callable

from postrender.core import limits
from postrender.kustomize.match_tracker import MatchTracker
from postrender.manifest.secrets import SecretValues
lazy from postrender.config.lock_file import LockFile
lazy from postrender.core.origin import Origin
lazy from postrender.image.mirror import MirrorHistory
lazy from postrender.image.occurrences import ImageOccurrence
lazy from postrender.kustomize.entry_trace import EntryTrace
lazy from postrender.kustomize.resource_set import ResourceSet
lazy from postrender.manifest.resource import Resource
lazy from postrender.yamltree.types import Map, Node


class BuildContext:
    """The argument that every step gets beside the resources."""

    def __init__(self, use_canaries: bool, allow_incomplete_lock: bool = False, is_filter: bool = False) -> None:
        self.use_canaries = use_canaries
        self.is_filter = is_filter
        """True if the configs run on input manifests, and not as in `kustomize build`."""
        self.growth = limits.GrowthBudget(
            limits.MAX_BUILD_GROWTH, "patches, replacements, variables and repeated files"
        )
        self.secrets = SecretValues(use_canaries)
        self.matches = MatchTracker()
        self.edits = EditLog()
        self.images = ImageState(allow_incomplete_lock)
        self.trace: EntryTrace | None = None
        """If set, failed entries and checks are recorded there and do not stop the run."""
        self.live_objects: Callable[[list[Resource]], dict[Resource, Map]] | None = None
        """The source of the objects that pods name and the build lacks, if the run has one."""
        self.release_name = ""
        self.referenced_objects: dict[tuple[str, str, str], list[Map]] = {}
        """The results from `live_objects`, by kind, namespace and name."""


class EditLog:
    """The effects of entries that the checks need and the resulting resources do not show."""

    def __init__(self) -> None:
        self.removed: list[tuple[Resource, Origin]] = []
        """Each deleted resource, with the entry that deleted it."""
        self.unmapped_pods: list[tuple[Origin, Resource, list[str]]] = []
        """Each custom resource with the fields that a `pods` entry could not set; none if its kind has no row."""
        self.unused_removals: list[tuple[Origin, str, str, tuple[str, ...]]] = []
        """Each path under `remove` that removed nothing: the `pods` entry, the type, the path and its segments."""
        self.chart_values: list[tuple[Origin, Map]] = []
        """Each rendered entry of `helmCharts`, with its values by source: `valuesInline` or the path of a file."""
        self.inserted_values: list[tuple[Origin, Node]] = []
        """The values that JSON patches and replacements write, possibly into an embedded document."""


class ImageState:
    """The state that the image steps share with each other and with the image inventory."""

    def __init__(self, allow_incomplete_lock: bool) -> None:
        self.search_cache: dict[object, tuple[Map, list[ImageOccurrence]]] = {}
        """The images in each searched tree. The key has the tree's `id`, so the value keeps the tree alive."""
        self.locks: list[LockFile] | None = [] if allow_incomplete_lock else None
        """Each use of a lock file, or None if an image that is missing from a lock is an error."""
        self.mirror_history: MirrorHistory | None = None
        """The images that `mirrors` rewrote, or None before the first `mirrors` step."""
        self.unmirrored_images: set[str] = set()
        """The unconfirmed references that a mirror rule matches. Some may be a Secret's values."""
        self.last_resource_set: ResourceSet | None = None
        """The result of the latest build, with the field specs and patterns that control the image search."""
