"""The input sets of a ResourceSet: its own, those of its providers, and their combination.

https://github.com/controlplaneio-fluxcd/flux-operator/tree/main/internal/inputs
"""

import itertools
import math
import re
import zlib
from typing import NamedTuple

from postrender.core.errors import InputError, LimitError
from postrender.flux.not_followed import NotFollowedError
from postrender.flux.reconcile_context import ReconcileContext
from postrender.flux.resource_sets.names import OPERATOR_GROUP, PROVIDER_KIND
from postrender.flux.unavailable_values import UnavailableValues, is_encrypted_resource, replace_ciphertext
from postrender.manifest.resource import Resource
from postrender.match.labels import LabelSelector
from postrender.yamltree import tree
from postrender.yamltree.json_values import to_json_value
from postrender.yamltree.types import Map

_MAX_PERMUTATION_COUNT = 10_000
"""The operator's own limit."""
_SELECTOR_FORMATS = {"In": "{} in ({})", "NotIn": "{} notin ({})", "Exists": "{}", "DoesNotExist": "!{}"}


class Provider(NamedTuple):
    """A ResourceSetInputProvider, or the ResourceSet itself, with the input sets that it exports."""

    kind: str
    name: str
    input_sets: list[Map]
    is_static: bool = False


def read_spec(resource: Resource, context: ReconcileContext, warnings: list[str]) -> Map:
    """Return the spec of `resource` as JSON values. If it is encrypted, use stand-ins and append to `warnings`."""
    root = resource.root
    if resource.substitution and resource.substitution.error:
        raise InputError(resource.substitution.error)
    if is_encrypted_resource(resource):
        values = UnavailableValues(str(resource), "is encrypted with SOPS", {})
        warnings.append(values.require_stand_ins(context.stand_ins))
        root = replace_ciphertext(root)
    spec: Map = to_json_value(root.get("spec") or {})
    return spec


def list_providers(
    references: list[Map], set_name: str, namespace: str, context: ReconcileContext, warnings: list[str]
) -> list[Provider]:
    """Return the providers that `references`, the `inputsFrom` of the ResourceSet `set_name`, select, by name."""
    objects, names = context.sources.objects, set()
    input_sets = context.settings.provider_inputs.get(f"{namespace}/{set_name}")
    if references and input_sets is not None:
        # --inputs names the ResourceSet itself only if no provider has that name.
        is_provider_name = any(reference.get("name") == set_name for reference in references)
        if not is_provider_name and not objects.find_resource(PROVIDER_KIND, set_name, namespace):
            return [Provider(PROVIDER_KIND, set_name, input_sets)]
    for reference in references:
        if reference.get("name"):
            names.add(reference["name"])
        elif "selector" in reference:
            selector = _create_selector(reference["selector"])
            candidates = objects.list_by_kind(PROVIDER_KIND, namespace)
            if not (matching_names := {item.id.name for item in candidates if selector.matches(item.labels)}):
                warnings.append(f"a selector in inputsFrom matches no {PROVIDER_KIND} in the repository")
            names |= matching_names
        else:
            raise InputError("each item of spec.inputsFrom needs a name or a selector")
    return [_load_provider(name, namespace, context, warnings) for name in sorted(names)]


def combine_inputs(providers: list[Provider], namespace: str, strategy: Map) -> list[Map]:
    """Return the input sets of `providers`, concatenated or permuted as `strategy`, the `inputStrategy`, says."""
    labelled_providers = [_add_provider_field(provider, namespace) for provider in providers]
    if strategy.get("name") != "Permute":
        return [input_set for provider in labelled_providers for input_set in provider.input_sets]
    factors = [item for item in labelled_providers if item.input_sets or strategy.get("includeEmptyProviders")]
    if math.prod(len(provider.input_sets) for provider in factors) > _MAX_PERMUTATION_COUNT:
        raise LimitError(f"the inputs have more than the limit of {_MAX_PERMUTATION_COUNT:,} permutations")
    keys = ["_".join(re.findall("[a-z0-9]+", provider.name.lower())) for provider in factors]
    return [
        {key: provider.input_sets[index] for key, provider, index in zip(keys, factors, indexes, strict=True)}
        | {"id": compute_id("/".join(f"{key}={index}" for key, index in zip(keys, indexes, strict=True)))}
        for indexes in itertools.product(*(range(len(provider.input_sets)) for provider in factors))
        if indexes
    ]


def compute_id(text: str) -> str:
    return str(zlib.adler32(text.encode()))


def _add_provider_field(provider: Provider, namespace: str) -> Provider:
    field = {"apiVersion": f"{OPERATOR_GROUP}/v1", "kind": provider.kind, "name": provider.name, "namespace": namespace}
    return provider._replace(input_sets=[input_set | {"provider": field} for input_set in provider.input_sets])


def _load_provider(name: str, namespace: str, context: ReconcileContext, warnings: list[str]) -> Provider:
    objects, qualified_name = context.sources.objects, f"{namespace}/{name}"
    resource = objects.find_resource(PROVIDER_KIND, name, namespace)
    spec = read_spec(resource, context, warnings) if resource else {}
    defaults = tree.get_map(spec, "defaultValues")
    if (input_sets := context.settings.provider_inputs.get(qualified_name)) is not None:
        return Provider(PROVIDER_KIND, name, [defaults | input_set for input_set in input_sets])
    advice = f"give its input sets with --inputs {qualified_name}=FILE"
    if resource is None:
        hint = objects.get_missing_hint(PROVIDER_KIND, name)
        raise InputError(f"the {PROVIDER_KIND} {qualified_name} is missing: {hint}; add it, or {advice}")
    if (provider_type := tree.get_text(spec, "type")) != "Static":
        raise NotFollowedError(f"only the cluster can query its {provider_type or 'remote'} provider; {advice}")
    # The cluster derives the ID from the provider's UID. The operator's command line uses the name, as here.
    return Provider(PROVIDER_KIND, name, [defaults | {"id": compute_id(name)}], is_static=True)


def _create_selector(selector: Map) -> LabelSelector:
    requirements = [f"{key}={value}" for key, value in selector.get("matchLabels", {}).items()]
    requirements += (
        _SELECTOR_FORMATS[item["operator"]].format(item["key"], ",".join(item.get("values", ())))
        for item in selector.get("matchExpressions", ())
    )
    return LabelSelector(",".join(requirements))
