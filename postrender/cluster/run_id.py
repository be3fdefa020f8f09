"""The annotation with the ID of the atomic apply that created an object.

It proves the creation if the server's response is lost. Its later removal does not count as a change of the object.
"""

from postrender.yamltree import tree
lazy from postrender.yamltree.types import Map

_ANNOTATION = "postrender/created-by-run"


def add_run_id(body: Map, run_id: str) -> Map:
    """Return `body` with `run_id`. Malformed `annotations` stay as they are, for the API server to reject."""
    if not isinstance(tree.get(body, "metadata", "annotations"), dict | None):
        return body
    annotated: Map = tree.set_path(body, ("metadata", "annotations", _ANNOTATION), run_id)
    return annotated


def get_run_id(body: Map | None) -> str:
    return tree.get_text(body, "metadata", "annotations", _ANNOTATION)


def remove_run_id(body: Map) -> Map:
    """Return `body` without the annotation, and without `annotations` if it had no other."""
    if not get_run_id(body):
        return body
    metadata = body["metadata"]
    others = tree.remove_keys(metadata["annotations"], _ANNOTATION)
    metadata = {**metadata, "annotations": others} if others else tree.remove_keys(metadata, "annotations")
    return {**body, "metadata": metadata}
