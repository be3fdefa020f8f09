"""The variables of a Flux object that is used as a config."""

from functools import partial

from postrender.config.raw_config import RawConfig
from postrender.config.settings import Settings
from postrender.config.variable_sources import collect_flux_variables, read_object_variables
from postrender.core.limits import GrowthBudget
from postrender.manifest.object_lookup import ObjectIndex
from postrender.manifest.resource import Resource
from postrender.manifest.secrets import SecretValues
from postrender.variables.text_substitution import TextSubstitution
from postrender.yamltree import tree


def create_flux_substitution(
    config: RawConfig, settings: Settings, secrets: SecretValues, growth: GrowthBudget
) -> TextSubstitution | None:
    """Return the substitution for the variables of `config` and `settings`, or None if Flux would run none."""
    assert config.flux is not None
    objects = ObjectIndex(map(Resource, config.flux.sibling_objects), settings.objects)
    read_variables = partial(read_object_variables, objects, tree.get_text(config.fields, "metadata", "namespace"))
    values = collect_flux_variables(
        config.flux.post_build or {}, config.origin, read_variables, dict(settings.variables or {})
    )
    return (
        None
        if values is None
        else TextSubstitution(values, secrets, growth, lambda _: "" if settings.allow_unset else None)
    )
