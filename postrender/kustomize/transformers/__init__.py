"""One module for each transformation, and the lookup of a config field's module.

A module has a step class with `origin` and `apply(resources, context)`. If a config field uses the module, it also
has `create_steps(field, entries)`. See step_protocols.py.
"""

lazy from postrender.kustomize.step_protocols import Transformer

# A field's module has the field's name in snake case, except for these fields.
_MODULE_BY_FIELD = {
    field: module
    for module, fields in {
        "generators": ("configMapGenerator", "secretGenerator"),
        "images": ("imageTags",),
        "labels": ("commonLabels", "commonAnnotations"),
        "name_affixes": ("namePrefix", "nameSuffix"),
        "namespace": ("targetNamespace",),
        "patches": ("patchesStrategicMerge", "patchesJson6902"),
    }.items()
    for field in fields
}


def import_transformer(field: str) -> Transformer:
    """Import and return the module for `field`. Most runs need few of the modules, so each loads on first use."""
    name = _MODULE_BY_FIELD.get(field) or "".join(f"_{char.lower()}" if char.isupper() else char for char in field)
    module: Transformer = __import__(f"{__name__}.{name}", fromlist=["create_steps"])
    return module
