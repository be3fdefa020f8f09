"""Finding the releases that may already have an object which a branch adds."""

from collections.abc import Mapping

from postrender.comparison.owner import Owner
from postrender.manifest.resource import Resource
from postrender.revision_diff.inventory import InventoryIndex


def find_possible_co_owners(
    old: InventoryIndex, new: InventoryIndex, second_render: Mapping[Resource, Resource]
) -> set[Owner]:
    """Return the releases of `new` that install into the namespace of an added object, or whose name is in its name.

    Flux's own objects are left out, as the charts that render them are followed. So is an object with a random name,
    which has another name in `second_render`.
    """
    added_keys = [
        key
        for key, inventories in new.by_object.items()
        if key not in old.by_object
        and "fluxcd." not in key.group
        and second_render.get(resource := inventories[0].objects[key], resource).id.name == key.name
    ]
    namespaces = {key.namespace for key in added_keys}
    names = "\n".join(key.name for key in added_keys)
    return {
        owner
        for owner, inventory in new.by_owner.items()
        if (release := inventory.release) and (release.target_namespace in namespaces or release.name in names)
    }
