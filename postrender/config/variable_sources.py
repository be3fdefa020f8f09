"""The variables that `substituteFrom` and `substitute` declare."""

lazy from collections.abc import Callable

from postrender.config.schema import get_line
from postrender.core.errors import PostrenderError
from postrender.variables.tree_substitution import SecretString, validate_variable_name
lazy from postrender.core.origin import Origin
lazy from postrender.manifest.object_lookup import ObjectIndex, ObjectSource, get_object_data
lazy from postrender.yamltree.types import Map


def collect_variables(fields: Map, origin: Origin, read_variables: Callable[[Map], dict[str, str]]) -> dict[str, str]:
    """Return the variables of `fields`: those of each `substituteFrom` entry, overridden by `substitute`."""
    values: dict[str, str] = {}
    for entry in fields.get("substituteFrom") or ():
        entry_origin = origin.create_child(get_line(entry), "substituteFrom")
        try:
            entry_values = read_variables(entry)
        except PostrenderError as error:
            raise error.add_context(entry_origin) from None
        location = f"{entry_origin}: {entry['kind']} {entry['name']}"
        for name in entry_values:
            validate_variable_name(name, location)
        values |= entry_values
    for name, value in (fields.get("substitute") or {}).items():
        validate_variable_name(name, origin.create_child(get_line(fields["substitute"], name), "substitute"))
        values[name] = value
    return values


def read_object_variables(objects: ObjectSource | None, namespace: str, entry: Map) -> dict[str, str]:
    """Return the data of the ConfigMap or Secret that the `substituteFrom` item `entry` names."""
    data = get_object_data(
        objects or ObjectIndex(()), entry["kind"], entry["name"], namespace, entry.get("optional", False)
    )
    value_type = SecretString if entry["kind"] == "Secret" else str
    return {str(name): value_type(value.removesuffix("\n")) for name, value in (data or {}).items()}


def collect_flux_variables(
    post_build: Map, origin: Origin, read_variables: Callable[[Map], dict[str, str]], overrides: dict[str, str]
) -> dict[str, str] | None:
    """Return the variables of `post_build`, with `overrides` applied, or None if Flux would substitute nothing."""
    for name in overrides:
        validate_variable_name(name)
    values = collect_variables(post_build, origin, read_variables) | overrides
    if not values and post_build.get("substituteStrategy") != "Always":
        return None
    return {name: type(value)(value.replace("\n", "")) if "\n" in value else value for name, value in values.items()}
