"""Lists with two merge keys, where a patch item matches an existing item's first key but not its second.

kubectl compares only the first key, and merges the items. kustomize compares both, and adds an item. Adding is
correct only if the list is valid with both items.
"""

from postrender.yamltree.tree import get, get_text
lazy from postrender.yamltree.types import Node


def can_coexist(new_item: Node, existing_item: Node, keys: list[str]) -> bool:
    """Return True if `new_item` is valid and effective beside `existing_item`, which has the same first of `keys`."""
    if keys == ["topologyKey", "whenUnsatisfiable"]:
        # Without a selector, a constraint counts no pods.
        has_selector = get(new_item, "labelSelector") is not None or get(existing_item, "labelSelector") is None
        return get(new_item, "maxSkew") is not None and has_selector
    name = get_text(new_item, "name")
    has_protocol = get(new_item, "protocol") is not None
    if keys == ["port", "protocol"]:
        # A Service's ports differ in name. Still, `protocol: UDP` with no name must not replace TCP.
        return name != get_text(existing_item, "name") if name else has_protocol
    if keys == ["containerPort", "protocol"]:
        # With the port's name and no protocol, `new_item` can only refer to the existing port.
        return not name or name != get_text(existing_item, "name") or has_protocol
    return True
