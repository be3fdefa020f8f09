"""`--pipe-through` as a stage of a run: the command's output, recorded as changes to the resources of its input."""

import re

from postrender.config.raw_config import RawConfig
from postrender.core.errors import ConfigError, PostrenderError
from postrender.core.origin import Origin
from postrender.engine.command_output import parse_output, run_command
from postrender.kustomize.build_context import BuildContext
from postrender.kustomize.resource_set import ResourceSet
from postrender.manifest import stream
from postrender.manifest.pairing import PairingKey, pair_resources
from postrender.manifest.resource import Resource
from postrender.manifest.secrets import iter_secret_values
from postrender.manifest.sensitive import SensitiveValues
from postrender.yamltree import tree
from postrender.yamltree.types import Node

# The references that secret injectors replace: `<path:...>`, `ref+vault://...`, `vault:...`, ciphertext and variables.
_PLACEHOLDER = re.compile(r"<[\w-]+(?::[^<>\n]{1,500})?>|\bref\+\w+://|\bvault:|\bop://|ENC\[|\$\{|\{\{")
# A Secret also holds words such as "admin". The redaction of a report finds short passwords by itself.
_MIN_TRACKED_LENGTH = 8
# A command may move or rename an object. The later keys pair what the earlier ones leave.
_NAME_KEYS: list[PairingKey] = [
    lambda item: (item.id.key, item.id.namespace, item.is_hook),
    lambda item: (item.id.group, item.kind, item.id.namespace, item.id.name),
    lambda item: (item.id.group, item.kind, item.id.name),
]
_FALLBACK_KEYS: list[PairingKey] = [
    lambda item: (item.id.group, item.kind, item.template_path) if item.template_path else None,
    lambda item: (item.id.group, item.kind) if item.is_hook else None,
]


def pipe_resources(config: RawConfig, resources: list[Resource], context: BuildContext) -> list[Resource]:
    """Return `resources` after the command of `config`. An object that the command did not change keeps its text."""
    assert config.command
    outputs_by_input, input_text = config.command.outputs_by_input, stream.format_stream(stream.Stream(resources))
    result = [resource.copy_for_build() for resource in resources]
    try:
        if input_text not in outputs_by_input:
            if context.use_canaries:
                # A command never gets canary values. Its changes then differ from this render, and are redacted.
                return result
            outputs_by_input[input_text] = run_command(config.command.arguments, input_text, bool(context.secrets))
        outputs = parse_output(outputs_by_input[input_text], result)
        result = _record_changes(result, outputs, config.origin, context)
        _replace_resource_set(result, context)
    except PostrenderError as error:
        raise error.add_context(config.origin) from None
    return result


def _record_changes(
    inputs: list[Resource], outputs: list[Resource], origin: Origin, context: BuildContext
) -> list[Resource]:
    """Return `outputs`, each replaced by the updated resource of `inputs` that it came from, if there is one."""
    pairs = _pair_outputs(outputs, inputs)
    kept_inputs = set(pairs.values())
    for resource in inputs:
        if resource in kept_inputs:
            continue
        if resource.preserved_by:
            raise ConfigError(
                f"the command removes or replaces {resource}, so {resource.preserved_by[0].origin} cannot keep its "
                "live values; put that config after the command"
            )
        context.edits.removed.append((resource, origin))
    for output in outputs:
        if output not in pairs:
            output.added_by = origin
            _track_secrets({}, output.root, context)
        elif not tree.is_equal((resource := pairs[output]).root, output.root):
            _track_secrets(resource.root, output.root, context)
            resource.update(_share_equal_nodes(resource.root, output.root, context), origin)
    return [pairs.get(output, output) for output in outputs]


def _pair_outputs(outputs: list[Resource], inputs: list[Resource]) -> dict[Resource, Resource]:
    """Map each of `outputs` to the resource of `inputs` that it came from, if that can be determined."""
    pairs = pair_resources(outputs, inputs, _NAME_KEYS)

    def list_unpaired() -> tuple[list[Resource], list[Resource]]:
        paired_inputs = set(pairs.values())
        return [item for item in outputs if item not in pairs], [item for item in inputs if item not in paired_inputs]

    # A common prefix or suffix keeps the order of names that are sorted by length first.
    by_length = (sorted(items, key=lambda item: (len(item.id.name), item.id.name)) for items in list_unpaired())
    candidates = pair_resources(next(by_length), next(by_length), [lambda item: (item.id.group, item.kind)])
    pairs |= {new: old for new, old in candidates.items() if old.id.name in new.id.name}
    return pairs | pair_resources(*list_unpaired(), _FALLBACK_KEYS)


def _share_equal_nodes(old: Node, new: Node, context: BuildContext) -> Node:
    """Return `new` with the nodes of `old` where they are equal, as the checks find changes by identity.

    A value that replaces a placeholder is recorded as a Secret's.
    """
    if tree.is_equal(old, new):
        return old
    if isinstance(old, dict) and isinstance(new, dict):
        return tree.set_items(
            new, [(key, _share_equal_nodes(old[key], new[key], context)) for key in new if key in old]
        )
    if isinstance(old, list) and isinstance(new, list):
        by_name = {name: item for item in old if (name := tree.get_text(item, "name"))}
        items = [
            _share_equal_nodes(by_name.get(tree.get_text(item, "name"), tree.get_path(old, (index,))), item, context)
            for index, item in enumerate(new)
        ]
        return tree.set_items(new, enumerate(items))
    if isinstance(old, str) and _PLACEHOLDER.search(old):
        context.secrets.add(new)
    return new


def _track_secrets(old_root: Node, new_root: Node, context: BuildContext) -> None:
    """Record the Secret values and the credentials that only `new_root` has."""
    if new_root.get("kind") == "Secret":
        old_values, new_values = (set(map(tree.get_text, iter_secret_values(root))) for root in (old_root, new_root))
        context.secrets.add(list(new_values - old_values), _MIN_TRACKED_LENGTH)
    elif new_root.get("kind") != "CustomResourceDefinition":
        old_values, new_values = (set(SensitiveValues().scan_values(root).credentials) for root in (old_root, new_root))
        context.secrets.add(list(new_values - old_values))


def _replace_resource_set(resources: list[Resource], context: BuildContext) -> None:
    """Make `resources` the run's current set, which keeps the `ignoreImages` and `podFields` of the last build."""
    resource_set = context.images.last_resource_set = context.images.last_resource_set or ResourceSet()
    for resource in resource_set:
        resource_set.remove(resource)
    resource_set.add(resources)
    resource_set.validate_unique_ids()
