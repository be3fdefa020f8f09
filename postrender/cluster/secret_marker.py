"""The annotation by which `apply` records that an object may contain a Secret's value.

A later dry run reads it, as that run's own input may no longer refer to the Secret.
"""

from postrender.yamltree import tree
lazy from postrender.yamltree.types import Map

SECRET_MARKER_ANNOTATION = "postrender/may-contain-secret"


def add_secret_marker(body: Map) -> Map:
    marked: Map = tree.set_path(body, ("metadata", "annotations", SECRET_MARKER_ANNOTATION), "true")
    return marked


def has_secret_marker(body: Map) -> bool:
    return SECRET_MARKER_ANNOTATION in tree.get_map(body, "metadata", "annotations")
